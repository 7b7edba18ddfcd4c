"""How well models predict data they have not seen: leave-one-out cross-validation (LOO) and stacking."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.arguments import Floats
from ...core.draws import scalar_table
from ...core.errors import InputError, ModelWarning, listing
from ...core.weights import effective_sample_size, from_logs
from ..built_in import is_model
from ..density import log_likelihood, sums_likelihood
from ..fitted import fit_of
from ..fitting import Fit, fit
from ..importance import most_k, pareto_smooth
from .checks import observed_values, require_models, require_same_data

MOST_REFITS = 50
FEWEST_USEFUL_DRAWS = 10
# A stacking weight is kept above 0 during the search, so that the logarithm exists, and rounded afterwards.
LEAST_WEIGHT_SOUGHT = 1e-12
LEAST_WEIGHT_KEPT = 1e-9


@dataclass(frozen=True, eq=False)
class LOO:
    """The result of leave-one-out cross-validation (LOO), as `loo` gives it.

    Attributes:
        elpd: The expected log predictive density, summed over the observations. Higher is better.
        se: Its standard error, from the variation between observations.
        effective_parameters: How much better the model predicts data that it was fitted to.
        unreliable: The observations whose importance weights failed, and that were not refitted.
        refitted: The observations for which the model was fitted again without them.
        pointwise: Each observation's part of `elpd`.
        pareto_k: The Pareto k of each observation's importance weights. Above 0.7 they are unreliable.
        observations: The data, if they are known, so that models of different data can be refused.
    """

    elpd: float
    se: float
    effective_parameters: float
    unreliable: tuple[str, ...]
    refitted: tuple[str, ...]
    pointwise: pd.Series = field(repr=False)
    pareto_k: pd.Series = field(repr=False)
    observations: Floats | None = field(default=None, repr=False)


def loo(source: Any, *, refit: bool = True, seed: int = 1) -> LOO:
    """How well would the model predict each observation, had it been fitted to all the others?

    This is leave-one-out cross-validation (LOO). It needs only one fit, whose draws are reweighted for each
    observation by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017). Where the Pareto k of
    the weights is too high, the model is fitted again without the observation, for up to 50 of them. Any
    that remain are named in a warning.

    Args:
        source: A PyMC model, its θ from `hta.fit` in this process, or an array or DataFrame of log
            likelihoods with a row for each draw and a column for each observation.
        refit: False never fits the model again.
        seed: Fixes the random numbers, if a model is given.

    Returns:
        The expected log predictive density `elpd`, where higher is better, with its standard error and its
        parts.

    Examples:
        If every draw gives each of three observations a probability of one half, `elpd` is 3 × log 0.5.

        >>> log_likelihoods = np.full((100, 3), np.log(0.5))
        >>> round(hta.comparison.loo(log_likelihoods).elpd, 2)
        -2.08
    """
    return _loo(source, refit, seed, "LOO")


def _loo(source: Any, refit: bool, seed: int, title: str) -> LOO:
    """`title` names the result in a warning."""
    if isinstance(source, LOO):
        return source
    table, fitted = _log_likelihood_table(source, seed)
    names = table.columns.map(str).rename("observation")
    log_likelihoods = table.to_numpy(dtype=float)

    # To leave an observation out, each draw is weighted by one over its likelihood.
    log_weights, pareto_k = pareto_smooth(-log_likelihoods)
    elpd = scipy.special.logsumexp(log_weights + log_likelihoods, axis=0)
    doubtful = np.flatnonzero(pareto_k > most_k(len(table)))

    refitted = {}
    if refit and fitted is not None and 0 < len(doubtful) <= MOST_REFITS:
        refitted = _elpd_by_refitting(fitted, doubtful, len(names))
    for position, value in refitted.items():
        elpd[position] = value

    unreliable = tuple(names[position] for position in doubtful if position not in refitted)
    if unreliable:
        warnings.warn(
            f"{title} is unreliable, and probably too high, for {len(unreliable)} of {len(names)} "
            f"observations: {listing(unreliable)}. Each has a strong influence on the fit.",
            ModelWarning,
            stacklevel=3,
        )
    return LOO(
        elpd=float(elpd.sum()),
        se=_se_of_sum(elpd),
        effective_parameters=float((_log_of_mean(log_likelihoods) - elpd).sum()),
        unreliable=unreliable,
        refitted=tuple(names[position] for position in refitted),
        pointwise=pd.Series(elpd, names, name="elpd"),
        pareto_k=pd.Series(pareto_k, names, name="pareto_k"),
        observations=None if fitted is None else observed_values(fitted.structure),
    )


def compare(models: Mapping[str, Any], *, refit: bool = True, seed: int = 1) -> pd.DataFrame:
    """Which model best predicts observations that it has not seen, and which mixture of them would?

    Each model is scored by leave-one-out cross-validation, as in `loo`. The stacking weights are those of the
    mixture that predicts best (Yao and others 2018). They are not probabilities that a model is true.

    Args:
        models: Two or more, by name, for the same observations in the same order. Each is anything that `loo`
            takes, or its result.
        refit: False never fits a model again without an influential observation.
        seed: Fixes the random numbers of any model that has to be fitted.

    Returns:
        A row for each model, in the order given: the expected log predictive density `elpd` and its standard
        error `se`, `effective_parameters`, the `difference` in `elpd` from the best model and its standard
        error `difference_se`, the stacking `weight`, and the number of `unreliable` observations.

    Examples:
        Each of two invented models can explain only its own observations: three for A and one for B.

        >>> a = np.log(np.tile([0.9, 0.9, 0.9, 1e-9], (100, 1)))
        >>> b = np.log(np.tile([1e-9, 1e-9, 1e-9, 0.9], (100, 1)))
        >>> hta.comparison.compare({"A": a, "B": b})["weight"].round(2).tolist()
        [0.75, 0.25]
    """
    require_models(models)
    return loo_table(models, refit=refit, seed=seed)


def loo_table(models: Mapping[str, Any], *, refit: bool = True, seed: int = 1) -> pd.DataFrame:
    """The table of `compare`, for one model or more."""
    results = {name: _loo(model, refit, seed, f"For {name!r}, LOO") for name, model in models.items()}
    sizes = {name: len(result.pointwise) for name, result in results.items()}
    if len(set(sizes.values())) > 1:
        counts = ", ".join(f"{name!r} has {size:,}" for name, size in sizes.items())
        raise InputError(f"Models can be compared only on the same observations, but {counts}.")
    require_same_data({name: result.observations for name, result in results.items()}, in_order=True)

    pointwise = np.array([result.pointwise for result in results.values()])  # by model and observation
    elpd = pointwise.sum(axis=1)
    differences = pointwise - pointwise[elpd.argmax()]
    columns = {
        "elpd": elpd,
        "se": [result.se for result in results.values()],
        "effective_parameters": [result.effective_parameters for result in results.values()],
        "difference": differences.sum(axis=1),
        "difference_se": [_se_of_sum(row) for row in differences],
        "weight": _stacking_weights(pointwise),
        "unreliable": [len(result.unreliable) for result in results.values()],
    }
    return pd.DataFrame(columns, pd.Index(list(models), name="model"))


def _log_likelihood_table(source: Any, seed: int) -> tuple[pd.DataFrame, Fit | None]:
    """A row for each draw and a column for each observation; and the fit that gave them, if there is one."""
    fitted = None
    if isinstance(source, xr.DataArray):
        table = pd.DataFrame(source.transpose("draw", ...).values)
    elif isinstance(source, np.ndarray | pd.DataFrame):
        table = pd.DataFrame(source)
    else:
        fitted = fit_of(fit(source, seed=seed) if is_model(source) else source)
        table = scalar_table(log_likelihood(fitted))
    if len(table.columns) < 2:
        raise InputError("LOO needs two or more observations. A likelihood Potential must not be summed.")
    is_finite = np.isfinite(table.to_numpy(dtype=float)).all(axis=0)
    if not is_finite.all():
        raise InputError(f"No finite log likelihood for {listing(table.columns[~is_finite])}.")
    return table, fitted


def _elpd_by_refitting(fitted: Fit, positions: np.ndarray, observations: int) -> dict[int, float]:
    """log p(observation | the others) at each position, from a fit without it, where that fit is sound."""
    from ..engine.densities import LeavingOut
    from ..engine.forward import ForwardSampler
    from ..mcmc.posterior import sample_posterior
    from ..mcmc.samplers import Sampler

    # One observation cannot be taken out of a sum, and PyMC's step methods always use the whole model.
    if sums_likelihood(fitted) or fitted.sampled is None or not fitted.sampled.has_gradient:
        return {}
    plan = replace(fitted.sampled.plan, thin=1)
    elpd = {}
    with fitted.structure.using_data():
        structure = LeavingOut(fitted.model, observations)
        sampler = Sampler(structure, progress=False)
        forward = ForwardSampler(structure)
        for position in positions:
            structure.omit(position)
            without = sample_posterior(sampler, forward, plan, fitted.settings["seed"], retry=True)
            by_variable = fitted.densities.pointwise(without.arrays).values()
            log_likelihoods = np.hstack([each.reshape(len(each), -1) for each in by_variable])
            held_out = log_likelihoods[:, position]
            # The mean of p(observation | θ) over these draws must not rest on a handful of them.
            useful_draws = effective_sample_size(from_logs(held_out))
            if without.convergence.passed and useful_draws > FEWEST_USEFUL_DRAWS:
                elpd[position] = float(_log_of_mean(held_out))
    return elpd


def _stacking_weights(pointwise: Floats) -> Floats:
    """The weights that maximise Σ log Σ weight × p(observation | the others, model)."""
    density = np.exp(pointwise - pointwise.max(axis=0))
    models = len(density)

    # With the sum of the weights added to the loss, they come to 1 at its minimum without a constraint.
    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        mixed = weights @ density
        return weights.sum() - np.log(mixed).mean(), 1 - (density / mixed).mean(axis=1)

    weights = scipy.optimize.minimize(
        loss_and_gradient,
        np.full(models, 1 / models),
        jac=True,
        bounds=[(LEAST_WEIGHT_SOUGHT, None)] * models,
        options={"ftol": 1e-15, "gtol": 1e-10},
    ).x
    weights[weights < LEAST_WEIGHT_KEPT] = 0
    return weights / weights.sum()


def _log_of_mean(logs: Floats) -> Floats:
    """The log of the mean over the draws, from the log at each."""
    return scipy.special.logsumexp(logs, axis=0) - np.log(len(logs))


def _se_of_sum(values: Floats) -> float:
    return float(np.sqrt(len(values) * values.var(ddof=1)))
