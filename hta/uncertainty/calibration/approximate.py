"""Approximate Bayesian computation, for models that can simulate data but have no likelihood."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ...core.arguments import Floats
from ...core.errors import ConvergenceError, InputError, ModelWarning
from ...core.origin import Calibration
from ...economic.evaluation.parameters import parameters_of
from ...statistical.dist.base import Stated
from ...statistical.streams import DEFAULT_DRAWS, stream
from . import record
from .outputs import named_outputs
from .particles import Particles, nothing_possible
from .prior_transform import EVALUATED_AT_ONCE, Constraint, PriorTransform
from .run import checked_draws, evaluation_budget
from .targets import Target

EVALUATIONS_PER_DRAW = 500
# The nearest simulations are adjusted only if there were at least this many for each one that is kept.
FEWEST_PER_ADJUSTED_DRAW = 20
MOST_SHRINKAGE = 4.0  # of a variance by the adjustment, before it is worth a warning


def abc(
    simulate: Callable[[Any, np.random.Generator], Any],
    priors: Any,
    observed: Mapping[str, Any],
    *,
    tolerance: float | None = None,
    draws: int = DEFAULT_DRAWS,
    constraint: Constraint | None = None,
    max_evaluations: int | None = None,
    seed: int = 1,
) -> xr.Dataset:
    """Approximate Bayesian computation (ABC): which parameters simulate data like those observed?

    Parameters are drawn from their priors, and those whose simulated data come nearest are kept. By default
    it looks for exact matches, which give the exact posterior given the summaries. If there are too few, as
    with continuous data, it keeps the nearest draws and removes the parameters' linear trend in the
    remaining mismatch (Beaumont, Zhang and Balding 2002).

    Args:
        simulate: `simulate(p, rng)` returns a dict of summaries of one data set for each draw.
        priors: A dict of `hta.dist` distributions and constants, or a list of sources as `hta.combine` takes.
            Parameters that come as draws can only take the values among those draws.
        observed: The same summaries of the real data: numbers, lists, dicts by label or DataArrays.
        tolerance: Use plain rejection instead, in which every summary must be within this of its observed
            value, in its own units.
        draws: The number of draws in θ.
        constraint: `constraint(p)` is True for the draws that the prior allows. No others are simulated.
        max_evaluations: The most data sets that are simulated. By default it is 500 for each draw asked for,
            and 2 million at least.
        seed: Fixes the random numbers.

    Returns:
        θ, as equally weighted draws. `summary(theta)` gives the largest mismatch among them, and
        `target_fit(theta)` sets new simulations beside the data.

    Raises:
        ConvergenceError: If too few simulations come near the data.

    Examples:
        With a uniform prior, an invented 5 responses among 18 people give a posterior mean of 6 / 20.

        >>> def simulate(p, rng):
        ...     return {"responses": rng.binomial(18, p.chance)}
        >>> theta = hta.calibration.abc(simulate, {"chance": hta.dist.uniform(0, 1)}, {"responses": 5})
        >>> round(float(theta["chance"].mean()), 1)
        0.3
    """
    draws = checked_draws(draws)
    budget = evaluation_budget(max_evaluations, draws, EVALUATIONS_PER_DRAW)
    if not isinstance(observed, Mapping) or not observed:
        raise InputError("observed must be a dict of summaries by name, such as {'signups': 6}.")
    if tolerance is not None and not tolerance >= 0:
        raise InputError(f"tolerance must be at least 0, not {tolerance!r}.")
    targets = {name: _exact_target(name, value) for name, value in observed.items()}
    observed_values = np.concatenate([target.observed.values.ravel() for target in targets.values()])
    prior = PriorTransform(priors, seed, constraint)
    rng = stream(seed, "abc", *prior.distributions)

    def simulated(theta: xr.Dataset) -> dict[str, Floats]:
        """Each summary by (draw, element)."""
        outputs = named_outputs(simulate(parameters_of(theta), rng), list(targets), theta)
        matched = {name: target.matched(outputs[name], name) for name, target in targets.items()}
        return {name: values.reshape(len(values), -1) for name, values in matched.items()}

    nearest = _Nearest(draws, tolerance, prior.coordinates, len(observed_values))
    for tried in range(0, budget, EVALUATED_AT_ONCE):
        batch = prior.random_points(min(EVALUATED_AT_ONCE, budget - tried), rng)
        for positions, theta in prior.batches(batch):
            nearest.offer(batch[positions], np.hstack(list(simulated(theta).values())) - observed_values)
        if nearest.matches == draws:
            break
    points = nearest.points if nearest.matches == draws else _adjusted(prior, nearest, budget)

    particles = Particles(rng.permutation(points), parent=np.arange(draws))
    effective_draws = record.checked_effective_draws(prior, particles)
    fit = []
    for name, summaries in simulated(prior.theta(particles.points[:EVALUATED_AT_ONCE])).items():
        fit += record.fit_rows(name, targets[name], summaries)
    theta = prior.theta(particles.points)
    calibration = Calibration(
        method="abc",
        parameters=record.drawn_parameters(theta),
        draws=draws,
        effective_draws=effective_draws,
        evaluations=prior.evaluations,
        tolerance=float(np.abs(nearest.mismatch).max()),
        fit=fit,
    )
    return record.attached(theta, calibration)


class _Nearest:
    """The simulations that have come nearest to the data so far, no more than `wanted` of them.

    Attributes:
        points: Their points.
        mismatch: Their summaries less the observed ones, by (simulation, summary).
        distance: How far each is from the data, as one number.
        scale: The typical spread of each summary, which is set by the first batch.
    """

    def __init__(self, wanted: int, tolerance: float | None, coordinates: int, summaries: int) -> None:
        self.wanted = wanted
        self.tolerance = tolerance
        self.points = np.empty((0, coordinates))
        self.mismatch = np.empty((0, summaries))
        self.distance = np.empty(0)
        self.scale: Floats | None = None

    @property
    def matches(self) -> int:
        """How many are within the tolerance, or exact if there is none."""
        return int((self.distance <= (self.tolerance or 0)).sum())

    def offer(self, points: Floats, mismatch: Floats) -> None:
        """Keep any of a new batch of simulations that are nearer than those kept so far."""
        if self.scale is None:
            self.scale = _typical_spread(mismatch)
        if self.tolerance is None:
            distance = np.linalg.norm(mismatch / self.scale, axis=1)
        else:
            distance = np.abs(mismatch).max(axis=1)
        distance = np.concatenate([self.distance, distance])
        # All within the tolerance rank alike, since preferring the nearest would narrow the tolerance.
        kept = np.argsort(np.maximum(distance, self.tolerance or 0), kind="stable")[: self.wanted]
        self.points = np.concatenate([self.points, points])[kept]
        self.mismatch = np.concatenate([self.mismatch, mismatch])[kept]
        self.distance = distance[kept]


def _exact_target(name: str, value: Any) -> Target:
    """An observed summary as a target with no interval and no likelihood, so that its labels are matched."""
    observed = Stated(f"The observed {name!r}", None, value=value).arrays["value"]
    return Target(observed, lower=observed.values, upper=observed.values, log_likelihood=np.zeros_like)


def _typical_spread(values: Floats) -> Floats:
    """The median absolute deviation of each column's finite values. Where that is 0, it is their mean one."""
    finite = np.ma.masked_invalid(values)
    deviations = np.abs(finite - np.ma.median(finite, axis=0))
    median = np.ma.median(deviations, axis=0).filled(0)
    mean = deviations.mean(axis=0).filled(0)
    spread = np.where(median > 0, median, mean)
    return np.where(spread > 0, spread, 1)


def _adjusted(prior: PriorTransform, nearest: _Nearest, budget: int) -> Floats:
    """The nearest points, each moved by a linear regression to where it would lie had its data matched."""
    if nearest.scale is None:
        raise nothing_possible(budget)
    has_enough = prior.evaluations >= FEWEST_PER_ADJUSTED_DRAW * nearest.wanted
    if nearest.tolerance is not None or not has_enough or not np.isfinite(nearest.distance).all():
        raise ConvergenceError(
            f"Only {nearest.matches:,} of {prior.evaluations:,} simulations matched, and {nearest.wanted:,} "
            "are needed. Raise max_evaluations or the tolerance, or ask for fewer draws."
        )
    mismatch = nearest.mismatch / nearest.scale
    # The regression is not trusted further beyond the simulations than half of their range.
    reach = np.ptp(mismatch, axis=0) / 2
    if ((mismatch.min(axis=0) > reach) | (mismatch.max(axis=0) < -reach)).any():
        raise ConvergenceError(
            "No simulation from the priors comes near the data. Check their units, and widen the priors."
        )

    before = prior.continuous_part(nearest.points)
    slopes = np.linalg.lstsq(mismatch - mismatch.mean(axis=0), before - before.mean(axis=0))[0]
    after = before - mismatch @ slopes
    if (before.var(axis=0) > MOST_SHRINKAGE * after.var(axis=0)).any():
        warnings.warn(
            "Few simulations came near the data, so the posterior rests mostly on a linear adjustment. Raise "
            "max_evaluations, narrow the priors or use fewer summaries.",
            ModelWarning,
            stacklevel=3,
        )

    # A point stays where it was if moving it would break the constraint.
    moved = nearest.points.copy()
    moved[:, : prior.continuous] = after
    points = nearest.points.copy()
    for allowed, _ in prior.batches(moved):
        points[allowed] = moved[allowed]
    return points
