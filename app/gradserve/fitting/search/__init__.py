"""`auto_terms`: a search, on a sample, for the options that predict held-out rows best.

sample      the rows, in the cells of the model's own split
scales      what a model is linear on
attempts    options fitted and scored on the folds
candidates  what to try
greedy      which of those to keep
nesting     the options that were found, and how much finding them flatters their score
flattery    that, taken out of the model's own figures
"""

from gradserve.fitting.search.flattery import without_luck
from gradserve.fitting.search.nesting import search

__all__ = ["search", "without_luck"]
