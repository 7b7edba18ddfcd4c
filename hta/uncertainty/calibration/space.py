"""The prior as a map from independent standard normal coordinates, in which every method works.

No parameter then has a bound or an awkward scale. A `position` is an array (draw, coordinate).
"""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

import numpy as np
import scipy
import xarray as xr

from ...core.arguments import Floats
from ...core.draws import WEIGHT, draw_weights, scalar_table
from ...core.errors import InputError, listing
from ...core.origin import attach_all, lasting_origin
from ...economic.evaluation.parameters import parameters_of
from ...statistical.dist.base import Distribution
from ...statistical.dist.joint import Dirichlet, MultivariateNormal
from ...statistical.sources import combine

MOST_COORDINATES = 2_000
EVALUATED_AT_ONCE = 20_000
FURTHEST = 8.2  # beyond this a normal probability rounds to 1

Constraint = Callable[[Any], Any]


class Space:
    """Distributions take the first `smooth` coordinates. A last one picks a row of any draws given."""

    def __init__(self, priors: Any, seed: int, constraint: Constraint | None = None) -> None:
        self.distributions, others = split_evidence(priors)
        self._constraint = constraint
        self._given = combine(*others, seed=seed) if others else xr.Dataset()
        self._drawn = [str(name) for name, values in self._given.data_vars.items() if "draw" in values.dims]
        self.smooth = sum(prod(each.shape) for each in self.distributions.values())
        self.size = self.smooth + bool(self._drawn)
        if not 0 < self.size <= MOST_COORDINATES:
            raise InputError(
                f"There are {self.size:,} uncertain parameters. Give from 1 to {MOST_COORDINATES:,}, as in "
                "{'risk': hta.dist.uniform(0, 1)}."
            )
        # Calibration resamples the draws, so their records are checked now, while they can be.
        self._given = attach_all(
            self._given, {name: lasting_origin(self._given[name]) for name in self._drawn}
        )
        weights = draw_weights(self._given)
        self.row_weights = np.ones(self._given.sizes.get("draw", 1)) if weights is None else weights
        self.row_weights = self.row_weights / self.row_weights.sum()
        self._given = self._given.drop_vars(["draw", "chain", WEIGHT], errors="ignore")
        self._own = {name: prior.sample(1, name=name) for name, prior in self.distributions.items()}
        # Sources may list the labels of a shared dimension in different orders; combine settles on one.
        self._layout = combine(
            self.distributions, self._given.head(draw=1) if self._drawn else self._given, draws=1
        )
        self.evaluations = 0

    @property
    def has_rows(self) -> bool:
        return self.size > self.smooth

    def rows(self, position: Floats) -> np.ndarray:
        """The row of the given draws that each position picks."""
        return np.searchsorted(np.cumsum(self.row_weights)[:-1], scipy.special.ndtr(position[:, -1]), "right")

    def theta(self, position: Floats) -> xr.Dataset:
        variables, first = {}, 0
        for name, prior in self.distributions.items():
            block = position[:, first : (first := first + prod(prior.shape))]
            values = _from_normal(prior, block.reshape(len(position), *prior.shape))
            own = self._own[name]
            variables[name] = self._in_order(xr.DataArray(values, own.coords, own.dims, attrs=own.attrs))
        given = self._given.isel(draw=self.rows(position)) if self.has_rows else self._given
        variables |= {str(name): self._in_order(values) for name, values in given.data_vars.items()}
        return xr.Dataset(variables, {"draw": np.arange(len(position))})

    def _in_order(self, values: xr.DataArray) -> xr.DataArray:
        return values.sel({dim: self._layout[dim] for dim in values.indexes}) if values.indexes else values

    def chunks(self, position: Floats) -> Iterator[tuple[np.ndarray, xr.Dataset]]:
        """θ in pieces that fit in memory, with their places in `position`, where the constraint holds."""
        for first in range(0, len(position), EVALUATED_AT_ONCE):
            theta = self.theta(position[first : first + EVALUATED_AT_ONCE])
            allowed = np.arange(theta.sizes["draw"])
            if self._constraint is not None:
                holds = np.asarray(self._constraint(parameters_of(theta)))
                if holds.dtype != bool or holds.shape != allowed.shape:
                    raise InputError(
                        "constraint must give True or False for each draw, as in lambda p: p.a < p.b."
                    )
                allowed = allowed[holds]
                theta = theta.isel(draw=allowed).assign_coords(draw=np.arange(len(allowed)))
            if len(allowed):
                self.evaluations += len(allowed)
                yield first + allowed, theta

    def score(self, function: Callable[[xr.Dataset], Floats], position: Floats) -> Floats:
        """A number for each position; −∞ where the constraint fails."""
        scores = np.full(len(position), -np.inf)
        for places, theta in self.chunks(position):
            scores[places] = function(theta)
        return scores


def split_evidence(evidence: Any) -> tuple[dict[str, Distribution], list[Any]]:
    """The named distributions among one source or a list of them, and the remaining sources."""
    distributions: dict[str, Distribution] = {}
    others = []
    for source in evidence if isinstance(evidence, list | tuple) else [evidence]:
        if isinstance(source, dict):
            stated = {name: value for name, value in source.items() if isinstance(value, Distribution)}
            if repeated := set(stated) & set(distributions):
                raise InputError(
                    f"More than one source has a parameter called {listing(repeated)}. Keep one."
                )
            distributions |= stated
            if len(stated) < len(source):
                others.append({name: value for name, value in source.items() if name not in stated})
        else:
            others.append(source)
    return distributions, others


def by_draw(values: Any, theta: xr.Dataset, what: str) -> xr.DataArray:
    """What a user's function returned, with draws first. A NaN is an error that names the parameters."""
    draws = theta.sizes["draw"]
    try:
        if not isinstance(values, xr.DataArray):
            plain = np.asarray(values, dtype=float)
            values = xr.DataArray(
                plain, dims=["draw", *(f"dim_{i}" for i in range(plain.ndim))][: plain.ndim]
            )
        values = values.astype(float, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers, not {type(values).__name__}.") from None
    if values.sizes.get("draw") != draws:
        raise InputError(
            f"{what} must have one row for each of the {draws:,} draws, not the shape {dict(values.sizes)}. "
            "Compute it from p, with no sum or mean across draws."
        )
    values = values.transpose("draw", ...)
    if (missing := np.isnan(values.values).reshape(draws, -1).any(axis=1)).any():
        point = scalar_table(theta.isel(draw=[missing.argmax()])).iloc[0].head(12)
        raise InputError(
            f"{what} is NaN at {', '.join(f'{name} = {value:.6g}' for name, value in point.items())}. "
            "Correct the function, or keep such parameters out with narrower priors or a constraint."
        )
    return values


def _from_normal(prior: Distribution, normal: Floats) -> Floats:
    if isinstance(prior, MultivariateNormal):
        variance, axes = np.linalg.eigh(prior.cov / np.outer(prior.sd, prior.sd))
        return prior.mu + prior.sd * (normal @ (axes * np.sqrt(np.maximum(variance, 0)) @ axes.T))
    probability = scipy.special.ndtr(np.clip(normal, -FURTHEST, FURTHEST))
    if isinstance(prior, Dirichlet):
        amounts = np.where(
            prior.a > 0, np.maximum(scipy.special.gammaincinv(prior.a, probability), 1e-300), 0
        )
        return amounts / amounts.sum(axis=-1, keepdims=True)
    return prior.quantile(probability)
