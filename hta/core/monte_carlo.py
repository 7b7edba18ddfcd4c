"""Averages over draws, with standard errors that allow for weights and autocorrelation."""

from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arguments import Floats
from .weights import effective_sample_size, normalised

FEWEST_BATCHES = 20


@dataclass(frozen=True, eq=False)
class Sampling:
    """How a set of draws is averaged. Every method takes arrays whose first axis is the draw.

    Standard errors are batch means: `batches` runs of consecutive draws are taken as independent.
    Independent draws are one batch each, which gives the textbook sd / √n.
    """

    draws: int
    batches: int
    weights: Floats | None = None

    @classmethod
    def of(cls, values: Floats, *, weights: ArrayLike | None = None, mcmc: bool = False) -> "Sampling":
        """Choose batches for `values`. Serial correlation counts even where no chain is recorded."""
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
        """Kish's effective sample size of the weights."""
        return self.draws if self.weights is None else effective_sample_size(self.weights)

    def mean(self, values: Floats) -> Floats:
        return values.mean(axis=0) if self.weights is None else np.tensordot(self.weights, values, 1)

    def sd(self, values: Floats) -> Floats:
        if self.effective_draws <= 1:
            return np.full(values.shape[1:], np.nan)
        return np.sqrt(self.mean(np.square(values - self.mean(values))) / (1 - 1 / self.effective_draws))

    def se(self, values: Floats) -> Floats:
        """Monte Carlo standard error of `mean(values)`; NaN for a single draw."""
        return self.se_of_totals(self.batch_totals(values - self.mean(values)))

    def batch_totals(self, values: Floats) -> Floats:
        """Each batch's contribution to `mean(values)`."""
        weighted = values / self.draws if self.weights is None else (values.T * self.weights).T
        return weighted if self.batches == self.draws else np.add.reduceat(weighted, self.starts, axis=0)

    def se_of_totals(self, centred: Floats) -> Floats:
        """The standard error from the batch totals of centred values."""
        if self.batches < 2:
            return np.full(centred.shape[1:], np.nan)
        return np.sqrt(np.einsum("i...,i...->...", centred, centred) * self.batches / (self.batches - 1))

    def quantile(self, values: Floats, q: ArrayLike) -> Floats:
        levels = np.asarray(q, dtype=float)
        if self.weights is None:
            return np.quantile(values, levels, axis=0)
        return np.quantile(values, levels, axis=0, weights=self.weights, method="inverted_cdf")


def _serially_correlated(values: Floats) -> bool:
    """Whether any column's lag-one correlation is four standard errors from zero."""
    for series in values.T:
        centred = series - series.mean()
        varies = np.ptp(series) > 1e-12 * np.abs(series[0])
        lagged, spread = np.einsum("i,i", centred[1:], centred[:-1]), np.einsum("i,i", centred, centred)
        if varies and abs(lagged) > 4 * spread / np.sqrt(len(series)):
            return True
    return False
