"""Could this model, or this prior, have produced the data?"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.arguments import tails
from ...core.draws import element_names, scalar_table
from ...core.errors import InputError
from ..built_in import is_model
from ..conjugate import summary
from ..density import arrays_of
from ..dist.base import Univariate
from ..fitted import fit_of
from ..fitting import Fit, fit
from ..streams import DEFAULT_DRAWS

# A floor on the share of a prior's variance that the data remove. Below it, the z of `conflict` is noise.
LEAST_VARIANCE_REMOVED = 0.1


def prior_predictive(model: Any, *, draws: int = DEFAULT_DRAWS, seed: int = 1) -> xr.Dataset:
    """What data does a model expect, before it has seen any?

    Args:
        model: A PyMC model with observed variables.
        draws: The number of data sets to simulate from the prior.
        seed: Fixes the random numbers.

    Returns:
        A variable for each observed one, with one simulated data set in each `draw`.

    Examples:
        Under a uniform prior, half of 10 people are expected to have the event.

        >>> model = hta.models.proportions(pd.DataFrame({"events": [9], "n": [10]}))  # invented
        >>> round(float(hta.priors.prior_predictive(model)["p_events"].mean()))
        5
    """
    return _replicated(fit_of(fit(model, observed=False, draws=draws, seed=seed)), seed)


def posterior_predictive(theta: Any, *, seed: int = 1) -> xr.Dataset:
    """What data does a fitted model expect, if the same study were done again?

    Args:
        theta: The result of `hta.fit` in this process, or a PSA that has it.
        seed: Fixes the random numbers.

    Returns:
        A variable for each observed one, with one data set simulated from each `draw` of θ.

    Examples:
        After 9 events among 10 people the mean risk is 10 / 12, so 8.3 events are expected.

        >>> theta = hta.fit(hta.models.proportions(pd.DataFrame({"events": [9], "n": [10]})))  # invented
        >>> round(float(hta.priors.posterior_predictive(theta)["p_events"].mean()))
        8
    """
    return _replicated(fit_of(theta), seed)


def predictive_check(
    source: Any, statistic: Callable[..., Any] | None = None, *, level: float = 0.95, seed: int = 1
) -> pd.DataFrame:
    """Could the model have produced the data? This sets each observation beside what was predicted.

    Args:
        source: A PyMC model, to check its prior. Or its θ from `hta.fit`, to check its posterior.
        statistic: A function such as `np.mean` or `np.max`, which must take `axis`. Each observed variable
            is summarised by it first.
        level: The probability inside the predictive interval.
        seed: Fixes the random numbers.

    Returns:
        A row for each observation: `observed`, the mean `predicted`, the interval's `lower` and `upper`
        ends, and `p_value`, which is twice the smaller tail probability.

    Examples:
        A prior that expects a risk near 0.1 did not predict 30 events among 40 people.

        >>> trial = pd.DataFrame({"events": [30], "n": [40]})  # invented
        >>> model = hta.models.proportions(trial, priors={"p": hta.dist.uniform(0.05, 0.15)})
        >>> check = hta.priors.predictive_check(model).iloc[0]
        >>> round(check["predicted"]), bool(check["p_value"] < 0.01)
        (4, True)
    """
    fitted = fit_of(fit(source, observed=False, seed=seed) if is_model(source) else source)
    copies = _replicated(fitted, seed)
    tables = []
    for name, data in fitted.structure.observed_data().items():
        # Both have a column for each observation. `simulated` has a row for each draw.
        observed = data.values.reshape(1, -1).astype(float)
        simulated = copies[name].values.reshape(copies.sizes["draw"], -1).astype(float)
        if statistic is None:
            names = element_names(str(name), data)
        else:
            names = [f"{getattr(statistic, '__name__', 'statistic')}({name})"]
            observed = np.asarray(statistic(observed, axis=1))[:, None]
            simulated = np.asarray(statistic(simulated, axis=1))[:, None]

        in_smaller_tail = np.minimum((simulated <= observed).sum(axis=0), (simulated >= observed).sum(axis=0))
        lower, upper = np.quantile(simulated, tails(level), axis=0)
        columns = {
            "observed": observed[0],
            "predicted": simulated.mean(axis=0),
            "lower": lower,
            "upper": upper,
            "p_value": np.minimum(2 * (in_smaller_tail + 1) / (len(simulated) + 1), 1),
        }
        tables.append(pd.DataFrame(columns, names, dtype=float))
    return pd.concat(tables).rename_axis("observation")


def conflict_probability(prior: Univariate, **data: float) -> float:
    """Does a study conflict with a conjugate prior?

    This is the exact prior probability of a result that is no more likely than the study's (Box 1980).

    Args:
        prior: The prior, as `update` takes it.
        **data: The study, as `update` takes it.

    Returns:
        The probability. A small one means conflict.

    Examples:
        The estimate is predicted with a standard deviation of √(3² + 4²) = 5, and lies two of them out.

        >>> round(hta.priors.conflict_probability(hta.dist.normal(0, sd=3), mean=10, se=4), 2)
        0.05
    """
    return summary(prior, **data).conflict_probability(prior)


def conflict(theta: Any, parameters: list[str] | None = None, *, level: float = 0.95) -> pd.DataFrame:
    """Did the data pull any parameter further than its prior expected? This serves any fitted model.

        z = (posterior mean − prior mean) / √(prior variance − posterior variance)

    For a normal prior and likelihood, that is exactly the standardised prior-predictive error.

    Args:
        theta: The result of `hta.fit` in this process, or a PSA that has it.
        parameters: The names to check. By default they are the free variables that data inform.
        level: A row is flagged if its p-value is below (1 − level) / the number of rows.

    Returns:
        A row for each element: its prior and posterior mean and sd, `z`, the two-sided `p_value`, and the
        flag `conflict`.

    Examples:
        The prior is for a mean near 1, but the estimate is 10 ± 1.

        >>> study = pd.DataFrame({"value": [10.0], "se": [1.0]})  # invented
        >>> model = hta.models.means(study, se="se", priors={"mu": hta.dist.lognormal(median=1, sigma=0.2)})
        >>> hta.priors.conflict(hta.fit(model))["conflict"].to_dict()
        {'mu': True}
    """
    fitted = fit_of(theta)
    sampled = [each.name for each in fitted.structure.sampled if each.name in fitted.theta]
    names = parameters or sampled or list(map(str, fitted.theta))
    prior = scalar_table(prior_draws(fitted), names)
    varies = prior.std() > 0
    prior = prior.loc[:, varies]
    posterior = scalar_table(fitted.theta, names).loc[:, varies]

    variance_removed = np.maximum(prior.var() - posterior.var(), LEAST_VARIANCE_REMOVED * prior.var())
    z = (posterior.mean() - prior.mean()) / np.sqrt(variance_removed)
    p_value = 2 * scipy.special.ndtr(-z.abs())
    one_tail, _ = tails(level)
    columns = {
        "prior_mean": prior.mean(),
        "prior_sd": prior.std(),
        "posterior_mean": posterior.mean(),
        "posterior_sd": posterior.std(),
        "z": z,
        "p_value": p_value,
        "conflict": p_value * len(z) < 2 * one_tail,
    }
    return pd.DataFrame(columns).rename_axis("parameter")


def prior_draws(fitted: Fit) -> xr.Dataset:
    """θ from the prior of a fitted model."""
    return fitted.refit(observed=False, draws=max(fitted.settings["draws"], DEFAULT_DRAWS))


def _replicated(fitted: Fit, seed: int) -> xr.Dataset:
    """A simulated copy of the data for each draw of a fit."""
    structure = fitted.structure
    draws = fitted.posterior.sizes["draw"]
    if not structure.observed:
        raise InputError("Only observed variables can be simulated, and this model has none.")
    known = arrays_of(fitted)
    with structure.using_data():
        for each in structure.observed:
            known[each.name] = fitted.forward.draw(each, known, draws, seed, replicate=True)
    replicas = structure.labelled({each.name: known[each.name] for each in structure.observed})
    return replicas.assign_coords(fitted.posterior["draw"].coords)
