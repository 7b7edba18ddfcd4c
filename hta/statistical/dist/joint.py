"""Distributions whose elements depend on each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import Floats, shares
from ...core.errors import InputError, listing
from .base import Distribution, Stated
from .families import Normal

ROUNDING = 1e-8


@dataclass(frozen=True, eq=False, repr=False)
class Dirichlet(Distribution):
    """Shares along the last axis, with density ∝ Π x^(a − 1). Where `a` is 0 the share is always 0."""

    a: Any

    @property
    def _total(self) -> Any:
        return self.a.sum(axis=-1, keepdims=True)

    @property
    def mean(self) -> Any:
        return self.a / self._total

    @property
    def sd(self) -> Any:
        return np.sqrt(self.mean * (1 - self.mean) / (self._total + 1))

    def quantile(self, q: ArrayLike) -> Any:
        varies = scipy.special.betaincinv(self.a, self._total - self.a, q)
        return np.where(self.sd > 0, varies, self.mean)

    def logpdf(self, x: ArrayLike) -> Any:
        a = np.where(self.a > 0, self.a, 1)
        terms = scipy.special.xlogy(a - 1, x) - scipy.special.gammaln(a)
        return terms.sum(axis=-1) + scipy.special.gammaln(self.a.sum(axis=-1))

    def random(self, rng: np.random.Generator, draws: int) -> Floats:
        values = np.zeros((draws, *self.shape))
        for row in np.ndindex(self.shape[:-1]):
            possible = self.a[row] > 0
            values[(slice(None), *row)][:, possible] = rng.dirichlet(self.a[row][possible], draws)
        return values

    def _pymc_parameters(self, name: str) -> dict[str, Any]:
        if not self.a.all():
            raise InputError(f"The Dirichlet prior for {name!r} needs a count above 0 in every category.")
        return super()._pymc_parameters(name)


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateNormal(Distribution):
    """Mean vector `mu` and covariance matrix `cov`."""

    mu: Any
    cov: Any

    @property
    def mean(self) -> Any:
        return self.mu

    @property
    def sd(self) -> Any:
        return np.sqrt(np.diag(self.cov))

    def quantile(self, q: ArrayLike) -> Any:
        return Normal(self.mu, self.sd).quantile(q)

    def logpdf(self, x: ArrayLike) -> Any:
        standard = scipy.stats.multivariate_normal(cov=self._correlation, allow_singular=True)
        return standard.logpdf(np.subtract(x, self.mu) / self.sd) - np.log(self.sd).sum()

    def random(self, rng: np.random.Generator, draws: int) -> Floats:
        # The symmetric root is unique, so draws do not depend on the signs that LAPACK gives eigenvectors.
        values, vectors = np.linalg.eigh(self._correlation)
        root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
        return self.mu + self.sd * (rng.standard_normal((draws, len(self.mu))) @ root)

    def _pymc_family(self) -> Any:
        import pymc as pm

        return pm.MvNormal

    @property
    def _correlation(self) -> Floats:
        return self.cov / np.outer(self.sd, self.sd)


def dirichlet(
    counts: Any = None,
    *,
    mean: Any = None,
    n: Any = None,
    dim: str | None = None,
    source: str = "",
    label: str = "",
    unit: str = "",
) -> Dirichlet:
    """Shares that add up to 1: from `counts` by category, or `mean` shares and a sample size `n`.

    The counts are the concentration parameters, so the means are the observed shares and a count of 0 is a
    share of exactly 0. Add a prior count to each category that is possible but was not seen. A DataFrame
    or DataArray holds one distribution for each row, along its last dimension.
    """
    if isinstance(counts, pd.DataFrame):
        named = counts.rename_axis(index=counts.index.name or "from", columns=counts.columns.name or "to")
        counts = xr.DataArray(named)
    given = Stated("dirichlet", dim, counts=counts, mean=mean, n=n)
    if given.are("mean", "n") and np.ndim(given["mean"]) == 1 and np.ndim(n) == 0:
        a = shares("dirichlet: the mean shares", given["mean"]) * given.positive("n")
    elif given.are("counts") and np.ndim(given["counts"]):
        a = given["counts"]
        given.require(a >= 0, "counts", "at least 0")
        given.require(np.broadcast_to(a.any(axis=-1, keepdims=True), a.shape), "counts", "above 0 somewhere")
    else:
        raise InputError("dirichlet needs counts by category, or mean shares by category and one n.")
    return Dirichlet(a, labels=given.labels, source=source, label=label, unit=unit)


def multivariate_normal(
    mean: Any,
    covariance: Any = None,
    *,
    se: Any = None,
    correlation: Any = None,
    dim: str | None = None,
    source: str = "",
    label: str = "",
    unit: str = "",
) -> MultivariateNormal:
    """Correlated estimates, such as regression coefficients: from `covariance`, or `se` and `correlation`.

    A DataFrame is matched to the labels of `mean`. One number serves as the correlation of every pair.
    """
    given = Stated("multivariate_normal", dim, mean=mean, se=se)
    if len(given.labels) != 1 or not (covariance is None) == (se is not None) == (correlation is not None):
        raise InputError("multivariate_normal needs a vector of means, and covariance or se and correlation.")
    (labels,) = given.labels.values()
    if covariance is None:
        if np.ndim(correlation) == 0:
            correlation = np.where(np.eye(len(labels), dtype=bool), 1, correlation)
        matrix = _matrix("correlation", correlation, labels)
        if not np.allclose(np.diag(matrix), 1):
            raise InputError("multivariate_normal: correlation must have 1 all along its diagonal.")
        matrix = matrix * np.outer(given.positive("se"), given["se"])
    else:
        matrix = _matrix("covariance", covariance, labels)
    return MultivariateNormal(
        given["mean"], matrix, labels=given.labels, source=source, label=label, unit=unit
    )


def _matrix(name: str, given: Any, labels: np.ndarray) -> Floats:
    what = f"multivariate_normal: {name}"
    if isinstance(given, pd.DataFrame):
        if not set(given.index) == set(given.columns) == set(labels.tolist()):
            raise InputError(f"{what} must have the rows and columns {listing(labels)}, as mean does.")
        given = given.loc[labels, labels]
    matrix = np.array(given, dtype=float)
    if matrix.shape != (len(labels),) * 2 or not np.isfinite(matrix).all() or (np.diag(matrix) <= 0).any():
        raise InputError(f"{what} must be {len(labels)} × {len(labels)}, finite, with a positive diagonal.")
    scaled = matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    if not np.allclose(scaled, scaled.T, rtol=0, atol=ROUNDING):
        raise InputError(f"{what} must be symmetric. For a Cholesky factor L, give L @ L.T.")
    if np.linalg.eigvalsh(scaled)[0] < -ROUNDING:
        raise InputError(
            f"{what} is not positive semi-definite, so no distribution has it. "
            "Check for a typing error, or take it from the source with more decimals."
        )
    return matrix
