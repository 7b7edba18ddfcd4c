"""Bayesian calibration: θ from targets on a model's own outputs."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from ...core.arguments import Floats, choice, count
from ...core.errors import InputError, ModelWarning
from ...economic.evaluation.parameters import parameters_of
from ...statistical.streams import DEFAULT_DRAWS, stream
from . import record
from .samplers import grid, resampling
from .sequential import sequential
from .space import EVALUATED_AT_ONCE, Constraint, Space, by_draw
from .targets import Target, Z, outputs

METHODS = {"smc": sequential, "grid": grid, "sir": resampling}
MOST_DRAWS = 1_000_000
MOST_EVALUATIONS = 10**10
EVALUATIONS_PER_DRAW = 1_500
FAR = 4.5  # standard errors between a target and the calibrated model

Likelihood = Callable[[xr.DataArray], Any]


def calibrate(
    model: Callable[[Any], Any],
    priors: Any,
    targets: Mapping[str, Target | Likelihood],
    *,
    method: Literal["smc", "grid", "sir"] = "smc",
    draws: int = DEFAULT_DRAWS,
    constraint: Constraint | None = None,
    max_evaluations: int | None = None,
    seed: int = 1,
) -> xr.Dataset:
    """Equally weighted posterior draws of θ, given independent targets on the outputs of a black-box model.

    Args:
        model: `model(p)` returns a dict of outputs, each over `draw` and any dimensions of its target.
        priors: A dict of `hta.dist` distributions and constants, or a list of sources as `hta.combine` takes.
            Parameters that come as draws can only take the values among those draws.
        targets: By output: `normal`, `lognormal`, `binomial` or `poisson`, or a function from the output to
            its log-likelihood in each draw.
        method: "smc" (sequential Monte Carlo) suits any problem, "grid" up to four parameters, and "sir"
            (sampling-importance-resampling) targets that are not much sharper than the priors.
        constraint: `constraint(p)` is True for the draws that the prior allows. The model sees no others.
        max_evaluations: Of the model. By default 1,500 for each draw asked for, and 6 million at least.

    `summary(theta)` gives the effective sample size and `target_fit(theta)` the fit to the targets.
    """
    sample, size = (
        METHODS[choice("method", method, METHODS)],
        count("draws", draws, least=10, most=MOST_DRAWS),
    )
    budget = evaluation_budget(max_evaluations, EVALUATIONS_PER_DRAW * max(size, DEFAULT_DRAWS))
    if (
        not isinstance(targets, Mapping)
        or not targets
        or not all(isinstance(each, Target) or callable(each) for each in targets.values())
    ):
        raise InputError(
            "targets must be a dict by output, such as {'ill': hta.calibration.binomial(12, 200)}."
        )
    space = Space(priors, seed, constraint)
    log_likelihood = partial(space.score, partial(_log_likelihood, model, targets))
    particles = sample(space, log_likelihood, size, budget, stream(seed, "calibration", *space.distributions))
    remedy = "Use method='smc', or raise max_evaluations."
    if method == "smc":
        remedy = "The posterior is hard to explore: narrow the priors, or fix parameters that trade off."
    effective = record.effective_draws(space, particles, remedy)
    theta = space.theta(particles.position)
    shown = space.theta(particles.position[:: -(-size // EVALUATED_AT_ONCE)])
    modelled, fit = outputs(model(parameters_of(shown)), list(targets), shown), []
    for name, target in targets.items():
        if isinstance(target, Target):
            observed = target.observed.values, target.lower, target.upper
            fit += record.fit_rows(name, target.labels, observed, target.matched(modelled[name], name))
    _warn_of_misfit(fit)
    facts = {
        "effective_draws": effective,
        "evaluations": space.evaluations,
        "log_marginal_likelihood": particles.log_evidence,
    }
    return record.attached(theta, method, **facts, fit=fit)


def evaluation_budget(asked: int | None, default: int) -> int:
    return default if asked is None else count("max_evaluations", asked, least=100, most=MOST_EVALUATIONS)


def _log_likelihood(
    model: Callable[[Any], Any], targets: Mapping[str, Target | Likelihood], theta: xr.Dataset
) -> Floats:
    total = np.zeros(theta.sizes["draw"])
    for name, output in outputs(model(parameters_of(theta)), list(targets), theta).items():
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


def _warn_of_misfit(fit: list[list[Any]]) -> None:
    for name, label, observed, lower, upper, modelled, *_ in fit:
        reach = upper - observed if modelled > observed else observed - lower
        if abs(modelled - observed) > FAR / Z * reach > 0:
            where = f" at {label}" if label != "" else ""
            warnings.warn(
                f"The calibrated model gives {modelled:.4g} for {name!r}{where}, far from its target of "
                f"{observed:.4g} ({lower:.4g} to {upper:.4g}). The targets conflict with each other, "
                "the priors or the model's structure: see hta.calibration.target_fit.",
                ModelWarning,
                stacklevel=3,
            )
            return
