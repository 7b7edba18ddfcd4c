"""Averages over draws, with standard errors that allow for weights and autocorrelation."""

from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arguments import Floats
from .rounding import varies
from .weights import effective_sample_size, normalised

FEWEST_BATCHES = 20
# Draws count as serially correlated if their lag-one correlation is this many standard errors from zero.
CORRELATION_STANDARD_ERRORS = 4


@dataclass(frozen=True, eq=False)
class Sampling:
    """How a set of draws is averaged. Every method takes arrays whose first axis is the draw.

    Standard errors come from batch means: the draws are cut into runs, and the runs are taken as independent.
    Independent draws are one batch each, which gives the textbook sd / √n.

    Attributes:
        draws: The number of draws.
        batches: The number of runs of consecutive draws.
        weights: Importance weights that add up to 1, or None if all draws count equally.
    """

    draws: int
    batches: int
    weights: Floats | None = None

    @classmethod
    def of(cls, values: Floats, *, weights: ArrayLike | None = None, mcmc: bool = False) -> "Sampling":
        """The sampling that suits `values`.

        They are put in batches if they come from `mcmc`, or if they show serial correlation anyway, as MCMC
        draws that were read from a file may.
        """
        draws = len(values)
        batches = draws
        if mcmc or _serially_correlated(values.reshape(draws, -1)):
            batches = min(draws, max(FEWEST_BATCHES, isqrt(draws) // 2))
        return cls(draws, batches, None if weights is None else normalised(weights, draws))

    @property
    def starts(self) -> NDArray[np.intp]:
        """The first draw of each batch."""
        return np.arange(self.batches) * self.draws // self.batches

    @property
    def effective_draws(self) -> float:
        """How many equally weighted draws these are worth, by Kish's formula."""
        return self.draws if self.weights is None else effective_sample_size(self.weights)

    def mean(self, values: Floats) -> Floats:
        """The mean over draws, by their weights."""
        if self.weights is None:
            return values.mean(axis=0)
        return np.tensordot(self.weights, values, 1)

    def sd(self, values: Floats) -> Floats:
        """The standard deviation over draws, with n − 1 as its divisor. It is NaN for a single draw."""
        if self.effective_draws <= 1:
            return np.full(values.shape[1:], np.nan)
        mean_square = self.mean(np.square(values - self.mean(values)))
        return np.sqrt(mean_square / (1 - 1 / self.effective_draws))

    def se(self, values: Floats) -> Floats:
        """The Monte Carlo standard error of `mean(values)`. It is NaN for a single draw."""
        return self.se_of_totals(self.batch_totals(values - self.mean(values)))

    def batch_totals(self, values: Floats) -> Floats:
        """Each batch's contribution to `mean(values)`."""
        # Transposing puts the draws last, where the weights broadcast against them.
        weighted = values / self.draws if self.weights is None else (values.T * self.weights).T
        if self.batches == self.draws:
            return weighted
        return np.add.reduceat(weighted, self.starts, axis=0)

    def se_of_totals(self, centred: Floats) -> Floats:
        """The standard error of a mean, from the `batch_totals` of the values less that mean."""
        if self.batches < 2:
            return np.full(centred.shape[1:], np.nan)
        sum_of_squares = np.einsum("i...,i...->...", centred, centred)  # This makes no array of squares.
        return np.sqrt(sum_of_squares * self.batches / (self.batches - 1))

    def quantile(self, values: Floats, q: ArrayLike) -> Floats:
        """The quantiles over draws, by their weights, at the levels `q` from 0 to 1."""
        levels = np.asarray(q, dtype=float)
        if self.weights is None:
            return np.quantile(values, levels, axis=0)
        return np.quantile(values, levels, axis=0, weights=self.weights, method="inverted_cdf")


def _serially_correlated(values: Floats) -> bool:
    """Whether any column's draws are clearly correlated with the draws before them."""
    for series in values.T:
        if not varies(series, tolerance=1e-12):
            continue
        centred = series - series.mean()
        lagged_products = np.einsum("i,i", centred[1:], centred[:-1])
        squares = np.einsum("i,i", centred, centred)
        # The correlation is the ratio of these sums. For independent draws its standard error is 1 / √n.
        if abs(lagged_products) > CORRELATION_STANDARD_ERRORS * squares / np.sqrt(len(series)):
            return True
    return False
