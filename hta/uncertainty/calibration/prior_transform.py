"""The prior as a map from independent standard normal coordinates to θ.

The samplers work on these coordinates, in which no parameter has a bound or an awkward scale, and a draw from
the prior is simply a draw from a standard normal. Their `points` are arrays by (draw, coordinate).
"""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

import numpy as np
import scipy
import xarray as xr

from ...core.arguments import Floats
from ...core.draws import WEIGHT, draw_weights
from ...core.errors import InputError, listing
from ...core.origin import attach_all, lasting_origin
from ...core.psa import PSA
from ...core.weights import Positions, positions_at
from ...economic.evaluation.parameters import parameters_of
from ...statistical.dist.base import Distribution
from ...statistical.dist.joint import Dirichlet, MultivariateNormal
from ...statistical.sources import combine

MOST_COORDINATES = 2_000
EVALUATED_AT_ONCE = 20_000
FURTHEST = 8.2  # Beyond this, a normal probability rounds to 1.
TINY = 1e-300  # This stands for 0 where a division or a logarithm would fail.

Constraint = Callable[[Any], Any]


class PriorTransform:
    """Turns points into θ, and counts those at which the model is evaluated.

    Each scalar with a distribution has a coordinate of its own. Parameters that come as draws share one more,
    the last, which picks a *row* of those draws.

    Attributes:
        distributions: The priors that are distributions, by name.
        continuous: The number of coordinates that those take.
        coordinates: The number of all coordinates.
        row_weights: The prior probability of each row.
        evaluations: How many points `batches` has handed out to be evaluated.
    """

    def __init__(self, priors: Any, seed: int, constraint: Constraint | None = None) -> None:
        self._constraint = constraint
        self.evaluations = 0
        self.distributions, other_sources = split_evidence(priors)
        given = combine(*other_sources, seed=seed) if other_sources else xr.Dataset()
        drawn = [str(name) for name, values in given.data_vars.items() if "draw" in values.dims]

        self.continuous = sum(prod(prior.shape) for prior in self.distributions.values())
        self.has_rows = bool(drawn)
        self.coordinates = self.continuous + 1 if self.has_rows else self.continuous
        if not 0 < self.coordinates <= MOST_COORDINATES:
            raise InputError(
                f"There are {self.coordinates:,} uncertain parameters. Give from 1 to {MOST_COORDINATES:,}, "
                "as in {'risk': hta.dist.uniform(0, 1)}."
            )

        weights = draw_weights(given)
        if weights is None:
            weights = np.ones(given.sizes.get("draw", 1))
        self.row_weights = weights / weights.sum()
        # Calibration resamples the draws, so their records are checked now, while they can be.
        given = attach_all(given, {name: lasting_origin(given[name]) for name in drawn})
        self._given = given.drop_vars(["draw", "chain", WEIGHT], errors="ignore")

        # One draw from each distribution shows its dimensions, its labels and its record.
        self._examples = {name: prior.sample(1, name=name) for name, prior in self.distributions.items()}
        # Sources may list the labels of a shared dimension in different orders. `combine` settles on one.
        one_row = self._given.head(draw=1) if self.has_rows else self._given
        self._layout = combine(self.distributions, one_row, draws=1)

    def random_points(self, number: int, rng: np.random.Generator) -> Floats:
        """Points from the prior, before any constraint."""
        return rng.standard_normal((number, self.coordinates))

    def continuous_part(self, points: Floats) -> Floats:
        """A view of the points without the coordinate that picks a row."""
        return points[:, : self.continuous]

    def rows(self, points: Floats) -> Positions:
        """The row of the given draws that each point picks."""
        return positions_at(self.row_weights, scipy.special.ndtr(points[:, -1]))

    def theta(self, points: Floats) -> xr.Dataset:
        """The parameters at some points, each with the record of its prior."""
        variables = {}
        first = 0
        for name, prior in self.distributions.items():
            last = first + prod(prior.shape)
            normal = points[:, first:last].reshape(len(points), *prior.shape)
            first = last
            example = self._examples[name]
            values = _from_normal(prior, normal)
            variables[name] = xr.DataArray(values, example.coords, example.dims, attrs=example.attrs)
        given = self._given.isel(draw=self.rows(points)) if self.has_rows else self._given
        variables |= {str(name): values for name, values in given.data_vars.items()}
        in_order = {name: self._in_order(values) for name, values in variables.items()}
        return xr.Dataset(in_order, {"draw": np.arange(len(points))})

    def batches(self, points: Floats) -> Iterator[tuple[Positions, xr.Dataset]]:
        """The points that meet the constraint, in batches that fit in memory: their positions and their θ."""
        for first in range(0, len(points), EVALUATED_AT_ONCE):
            theta = self.theta(points[first : first + EVALUATED_AT_ONCE])
            allowed = np.arange(theta.sizes["draw"])
            if self._constraint is not None:
                allowed = allowed[_meets(self._constraint, theta)]
                theta = theta.isel(draw=allowed).assign_coords(draw=np.arange(len(allowed)))
            if len(allowed):
                self.evaluations += len(allowed)
                yield first + allowed, theta

    def evaluate(self, function: Callable[[xr.Dataset], Floats], points: Floats) -> Floats:
        """A function of θ at each point. It is −∞ where the constraint fails."""
        values = np.full(len(points), -np.inf)
        for positions, theta in self.batches(points):
            values[positions] = function(theta)
        return values

    def _in_order(self, values: xr.DataArray) -> xr.DataArray:
        if not values.indexes:
            return values
        return values.sel({dim: self._layout[dim] for dim in values.indexes})


def split_evidence(evidence: Any) -> tuple[dict[str, Distribution], list[Any]]:
    """The named distributions among one source or a list of them, and the remaining sources."""
    sources = evidence if isinstance(evidence, list | tuple) else [evidence]
    distributions: dict[str, Distribution] = {}
    others = []
    for source in sources:
        if not isinstance(source, dict):
            others.append(source.parameters if isinstance(source, PSA) else source)
            continue
        stated = {name: value for name, value in source.items() if isinstance(value, Distribution)}
        repeated = [name for name in stated if name in distributions]
        if repeated:
            raise InputError(f"More than one source has a parameter called {listing(repeated)}. Keep one.")
        distributions |= stated
        rest = {name: value for name, value in source.items() if name not in stated}
        if rest:
            others.append(rest)
    return distributions, others


def _meets(constraint: Constraint, theta: xr.Dataset) -> np.ndarray:
    holds = np.asarray(constraint(parameters_of(theta)))
    if holds.dtype != bool or holds.shape != (theta.sizes["draw"],):
        raise InputError("constraint must give True or False for each draw, as in lambda p: p.a < p.b.")
    return holds


def _from_normal(prior: Distribution, normal: Floats) -> Floats:
    """The values of a prior at standard normal coordinates."""
    if isinstance(prior, MultivariateNormal):
        correlation = prior.cov / np.outer(prior.sd, prior.sd)
        variances, axes = np.linalg.eigh(correlation)
        square_root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
        return prior.mu + prior.sd * (normal @ square_root)
    probability = scipy.special.ndtr(np.clip(normal, -FURTHEST, FURTHEST))
    if isinstance(prior, Dirichlet):
        # A Dirichlet vector is independent gamma variables over their sum.
        gammas = np.maximum(scipy.special.gammaincinv(prior.a, probability), TINY)
        gammas = np.where(prior.a > 0, gammas, 0)
        return gammas / gammas.sum(axis=-1, keepdims=True)
    return prior.quantile(probability)
