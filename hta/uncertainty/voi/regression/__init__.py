"""Conditional means from draws alone, by a sparse regression that chooses its own terms.

Start at `search.regress`. `variable` defines the terms, `proposals` looks for promising ones, `selection`
tests them, and `fit` is the least-squares fit on those that pass. `indices` and `edges` make one variable
out of several, `patches` finds bands of a few draws, and `steps` places each step exactly. `unequal_noise`
gives the weights for a second regression.
"""

from .fit import Fit
from .search import regress
from .unequal_noise import by_precision
from .variable import Term, Variable, is_constant

__all__ = ["Fit", "Term", "Variable", "by_precision", "is_constant", "regress"]
