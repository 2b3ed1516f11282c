"""From rows to a fitted model, with no database, HTTP or storage.

rows         the one way to read rows: a reduction over their pieces
spec         what is asked, and what can be refused before any row is read
summarising  the passes that fix an encoding and a summary
validation   the error on rows that a fit has not seen, and the penalty that it favours
covariance   how far the coefficients could be off
advice       all of that in words
fit          the steps in order
"""

from gradserve.fitting.fit import Fit, fit
from gradserve.fitting.progress import Progress, Stopped
from gradserve.fitting.rows import Rows
from gradserve.fitting.spec import Spec, check

__all__ = ["Fit", "Progress", "Rows", "Spec", "Stopped", "check", "fit"]
