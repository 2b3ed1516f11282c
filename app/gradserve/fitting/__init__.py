"""From rows to a fitted model, with no database, HTTP or storage.

rows       the one way to read rows: a reduction over their pieces
spec       what is asked, and what can be refused before any row is read
outcome    the target's family
splits     which rows are held out together
search     the terms that `auto_terms` adds
passes     the encoding, the summary and a sample
solvers    descent, which gives an estimate
shrinking  curves and pooled levels
judging    its error on unseen rows, its standard errors and its intervals
advice     all of that in words
fit        the steps in order
gate       whether the result may replace a live model
"""

from gradserve.fitting.fit import Fit, fit
from gradserve.fitting.progress import Progress, Stopped
from gradserve.fitting.rows import Rows
from gradserve.fitting.spec import Spec, check

__all__ = ["Fit", "Progress", "Rows", "Spec", "Stopped", "check", "fit"]
