"""Least squares on given terms, in memory that does not grow with terms × draws."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....core.arguments import Floats
from .variable import Term, Variable, product

DRAWS_AT_ONCE = 16_384
COLLINEAR = 1e-11  # A combination of standardised terms with less variance than this is dropped.
MOST_LEVERAGE = 0.5
TINY = 1e-300  # This is added to a denominator that can be 0.


class _Solution(NamedTuple):
    coefficients: Floats  # (outcome, term), with the constant first
    orthonormaliser: Floats  # turns the terms into uncorrelated ones, each with a mean square of 1


@dataclass(frozen=True, eq=False)
class Fit:
    """Weighted least squares of `outcomes` (outcome, draw) on a constant and `terms`.

    `inflation` is the factor by which autocorrelation raises the variance of the coefficients.
    `excess_chi_square` is the sum, over the selected terms, of the χ² statistic less its degrees of freedom.
    """

    variables: list[Variable]
    terms: list[Term]
    outcomes: Floats
    weights: Floats
    inflation: float = 1.0
    excess_chi_square: float = 0.0

    @cached_property
    def _solution(self) -> _Solution:
        """Solve the normal equations."""
        size = len(self.terms) + 1
        gram = np.zeros((size, size))
        moments = np.zeros((len(self.outcomes), size))
        for rows, design in self._design_matrices():
            weighted = design * self.weights[rows]
            gram += weighted @ design.T
            moments += self.outcomes[:, rows] @ weighted.T
        scale = np.sqrt(gram.diagonal()) + TINY
        variance, axes = np.linalg.eigh(gram / np.outer(scale, scale))
        kept = variance > COLLINEAR
        orthonormaliser = (axes[:, kept] / np.sqrt(variance[kept])).T / scale
        return _Solution(moments @ orthonormaliser.T @ orthonormaliser, orthonormaliser)

    @property
    def coefficients(self) -> Floats:
        """The coefficients by (outcome, term), without the constant."""
        return self._solution.coefficients[:, 1:]

    @cached_property
    def fitted(self) -> Floats:
        """The fitted values by (outcome, draw)."""
        return np.hstack([self._solution.coefficients @ design for _, design in self._design_matrices()])

    @property
    def explained(self) -> Floats:
        """The share of each outcome's variance that the fit explains."""
        residual_variance = np.square(self.outcomes - self.fitted) @ self.weights
        means = self.outcomes @ self.weights
        total_variance = np.square(self.outcomes - means[:, None]) @ self.weights
        varies = np.ptp(self.outcomes, axis=1) > 0  # Rounding gives a constant a variance.
        return np.where(varies, 1 - residual_variance / (total_variance + TINY), 0)

    def held_out(self, share: float = 1.0) -> Floats:
        """Fitted values with `share` of the pull of each draw's own noise removed; 1 is leave-one-out."""
        parts = []
        for _, design in self._design_matrices():
            parts.append(np.square(self._solution.orthonormaliser @ design).sum(axis=0))
        squared_distance = np.concatenate(parts) - 1  # The 1 is the constant's part.
        leverage = np.clip(squared_distance * self.weights * self.inflation, 0, MOST_LEVERAGE)
        return self.fitted - share * leverage / (1 - leverage) * (self.outcomes - self.fitted)

    def _design_matrices(self) -> Iterator[tuple[slice, Floats]]:
        """The constant and the terms by (term, draw), for some of the draws at a time."""
        for first in range(0, len(self.weights), DRAWS_AT_ONCE):
            rows = slice(first, first + DRAWS_AT_ONCE)
            yield rows, np.array([product(self.variables, term, rows) for term in [(), *self.terms]])
