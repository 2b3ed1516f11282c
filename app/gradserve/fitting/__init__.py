"""From rows to a fitted model, with no database, HTTP or storage.

rows         the one way to read rows: a reduction over their pieces
spec         what is asked, and what can be refused before any row is read
splits       which rows are held out together
search       the options that `auto_terms` chooses
surveying    the passes that fix an encoding
summarising  those that make a summary and a sample (`reading` encodes a piece)
least_squares  descent on that summary, which gives an `estimate`
shrinking    the strengths of curves and pooled levels; `pools` has levels too many for a summary
validation   its error on rows that it has not seen
assessment   its intervals, and its `covariance`
advice       all of that in words
fit          the steps in order
gate         whether the result may replace a live model
"""

from gradserve.fitting.fit import Fit, fit
from gradserve.fitting.progress import Progress, Stopped
from gradserve.fitting.rows import Rows
from gradserve.fitting.spec import Spec, check

__all__ = ["Fit", "Progress", "Rows", "Spec", "Stopped", "check", "fit"]
