"""The kinds of variable that terms are made of. A block of terms is a product of variables.

Every kind has the same members:

coded      whether its cells are level codes, and not numbers
sparse     whether a row touches only some of its basis
shrunk     whether terms that have it are penalised, and `roughness`, what of them is
basis      the names of the functions that it turns a cell into; a block may skip the first
values     for each row, which of those functions are not zero, and their values
factors    the same functions in the JSON export, and `exported`, the variable itself
sql        a sum over those functions, each times a coefficient, as an expression
described  what a form needs to know to ask for it
"""

from gradserve.features.terms.category import Category
from gradserve.features.terms.curve import Curve
from gradserve.features.terms.quantity import Quantity

Variable = Curve | Quantity | Category  # a curve first, or it would be stored as its base class

__all__ = ["Category", "Curve", "Quantity", "Variable"]
