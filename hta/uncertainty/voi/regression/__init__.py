"""Conditional means from draws alone, by a sparse regression that chooses its own terms.

Start at `search.regress`. `variable` defines the terms, `proposals` looks for promising ones, `selection`
tests them, and `fit` is the least-squares fit on those that pass. `indices` narrows down many variables.
"""

from .fit import Fit
from .search import regress
from .variable import Term, Variable, is_constant

__all__ = ["Fit", "Term", "Variable", "is_constant", "regress"]
