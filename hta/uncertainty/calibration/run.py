"""Bayesian calibration: θ from targets on a model's own outputs."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import xarray as xr

from ...core.arguments import Floats, choice, count
from ...core.errors import InputError, ModelWarning
from ...core.origin import Calibration
from ...economic.evaluation.parameters import parameters_of
from ...statistical.streams import DEFAULT_DRAWS, stream
from . import record
from .direct import importance_resampling, on_grid
from .outputs import by_draw, named_outputs
from .particles import thinned
from .prior_transform import EVALUATED_AT_ONCE, Constraint, PriorTransform
from .sequential import sequential_monte_carlo
from .targets import Target, Z

SAMPLERS = {"smc": sequential_monte_carlo, "grid": on_grid, "sir": importance_resampling}
FEWEST_DRAWS = 10
MOST_DRAWS = 1_000_000
FEWEST_EVALUATIONS = 100
MOST_EVALUATIONS = 10**10
EVALUATIONS_PER_DRAW = 1_500
# A calibrated mean that is more standard errors than this from its target gives a warning.
MOST_STANDARD_ERRORS = 4.5

Model = Callable[[Any], Any]
Targets = Mapping[str, Target | Callable[[xr.DataArray], Any]]


def calibrate(
    model: Model,
    priors: Any,
    targets: Targets,
    *,
    method: Literal["smc", "grid", "sir"] = "smc",
    draws: int = DEFAULT_DRAWS,
    constraint: Constraint | None = None,
    max_evaluations: int | None = None,
    seed: int = 1,
) -> xr.Dataset:
    """Which values of a model's parameters agree with observations of its outputs, such as prevalence?

    The model may be any function of θ, and needs no gradients. The posterior is the prior times the
    likelihood of each target, so the targets are taken as independent.

    Args:
        model: `model(p)` returns a dict of outputs, each over `draw` and any dimensions of its target. A
            single output may be returned bare.
        priors: A dict of `hta.dist` distributions and constants, or a list of sources as `hta.combine` takes.
            Parameters that come as draws can only take the values among those draws.
        targets: By output: `normal`, `lognormal`, `binomial` or `poisson`, or a function from the output to
            its log likelihood in each draw.
        method: "smc" (sequential Monte Carlo) suits any problem, "grid" up to four parameters, and "sir"
            (sampling-importance-resampling) targets that are not much sharper than the priors.
        draws: The number of draws in θ.
        constraint: `constraint(p)` is True for the draws that the prior allows. The model sees no others.
        max_evaluations: The most draws at which the model is evaluated. By default it is 1,500 for each draw
            asked for, and 6 million at least.
        seed: Fixes the random numbers.

    Returns:
        θ, as equally weighted draws from the posterior. `summary(theta)` gives their effective sample size,
        and `target_fit(theta)` their fit to the targets.

    Raises:
        ConvergenceError: If the evaluations run out, or the draws are worth too few independent ones.

    Examples:
        In an invented cohort, 360 of 1,000 people die within two years. That is a yearly risk of 0.2.

        >>> def model(p):
        ...     return {"dead": 1 - (1 - p.risk) ** 2}
        >>> targets = {"dead": hta.calibration.binomial(events=360, n=1_000)}
        >>> theta = hta.calibration.calibrate(model, {"risk": hta.dist.uniform(0, 1)}, targets)
        >>> round(float(theta["risk"].mean()), 2)
        0.2
    """
    sampler = SAMPLERS[choice("method", method, SAMPLERS)]
    draws = checked_draws(draws)
    budget = evaluation_budget(max_evaluations, draws, EVALUATIONS_PER_DRAW)
    _check_targets(targets)
    prior = PriorTransform(priors, seed, constraint)

    def log_likelihood(points: Floats) -> Floats:
        return prior.evaluate(lambda theta: _log_likelihood(model, targets, theta), points)

    rng = stream(seed, "calibration", *prior.distributions)
    particles = sampler(prior, log_likelihood, draws, budget, rng)
    if method == "smc":
        remedy = "The posterior is hard to explore: narrow the priors, or fix parameters that trade off."
    else:
        remedy = "Use method='smc', or raise max_evaluations."
    effective_draws = record.checked_effective_draws(prior, particles, remedy)

    fit = _fit_to_targets(model, targets, prior.theta(thinned(particles.points, EVALUATED_AT_ONCE)))
    _warn_of_misfit(fit)
    theta = prior.theta(particles.points)
    calibration = Calibration(
        method=method,
        parameters=record.drawn_parameters(theta),
        draws=draws,
        effective_draws=effective_draws,
        evaluations=prior.evaluations,
        log_marginal_likelihood=particles.log_marginal_likelihood,
        fit=fit,
    )
    return record.attached(theta, calibration)


def checked_draws(draws: int) -> int:
    """The `draws` argument of a calibration."""
    return count("draws", draws, least=FEWEST_DRAWS, most=MOST_DRAWS)


def evaluation_budget(asked: int | None, draws: int, per_draw: int) -> int:
    """The `max_evaluations` asked for. By default it grows with any draws beyond the usual number."""
    if asked is None:
        return per_draw * max(draws, DEFAULT_DRAWS)
    return count("max_evaluations", asked, least=FEWEST_EVALUATIONS, most=MOST_EVALUATIONS)


def _check_targets(targets: Any) -> None:
    given = list(targets.values()) if isinstance(targets, Mapping) else []
    if not given or not all(isinstance(target, Target) or callable(target) for target in given):
        raise InputError(
            "targets must be a dict by output, such as {'ill': hta.calibration.binomial(12, 200)}."
        )


def _log_likelihood(model: Model, targets: Targets, theta: xr.Dataset) -> Floats:
    """The log likelihood of all the targets in each draw."""
    total = np.zeros(theta.sizes["draw"])
    for name, output in named_outputs(model(parameters_of(theta)), list(targets), theta).items():
        target = targets[name]
        if isinstance(target, Target):
            values = target.matched(output, name)
            with np.errstate(all="ignore"):
                terms = np.where(np.isfinite(values), target.log_likelihood(values), -np.inf)
        else:
            terms = by_draw(target(output), theta, f"The log-likelihood of {name!r}").values
            if np.isposinf(terms).any():
                raise InputError(
                    f"The log-likelihood of {name!r} is +∞ in some draws. It must be finite or −∞."
                )
        total += terms.reshape(len(total), -1).sum(axis=1)
    return total


def _fit_to_targets(model: Model, targets: Targets, theta: xr.Dataset) -> list[record.FitRow]:
    outputs = named_outputs(model(parameters_of(theta)), list(targets), theta)
    rows = []
    for name, target in targets.items():
        if isinstance(target, Target):
            rows += record.fit_rows(name, target, target.matched(outputs[name], name))
    return rows


def _warn_of_misfit(fit: list[record.FitRow]) -> None:
    """Warn of the first target that the calibrated model is far from."""
    for row in fit:
        # The interval may be skewed, so the standard error is judged from the model's side of it.
        end = row.upper if row.model > row.observed else row.lower
        se = abs(end - row.observed) / Z
        if se > 0 and abs(row.model - row.observed) > MOST_STANDARD_ERRORS * se:
            where = f" at {row.label}" if row.label != "" else ""
            warnings.warn(
                f"The calibrated model gives {row.model:.4g} for {row.target!r}{where}, far from its target "
                f"of {row.observed:.4g} ({row.lower:.4g} to {row.upper:.4g}). The targets conflict with each "
                "other, the priors or the model's structure: see hta.calibration.target_fit.",
                ModelWarning,
                stacklevel=3,
            )
            return
