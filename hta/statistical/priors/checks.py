"""Could this model, or this prior, have produced the data?"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.arguments import tails
from ...core.draws import element_names, scalar_table
from ...core.errors import InputError, unknown
from ..built_in import is_model
from ..conjugate import summary
from ..density import arrays_of
from ..dist.base import Univariate
from ..fitted import fit_of
from ..fitting import Fit, fit
from ..streams import DEFAULT_DRAWS

LEAST_LEARNT = (
    0.1  # a floor on the share of prior variance that the data remove, below which z would be noise
)


def prior_predictive(model: Any, *, draws: int = DEFAULT_DRAWS, seed: int = 1) -> xr.Dataset:
    """Data simulated from the prior: one data set in each draw, with a variable for each observed one."""
    return _replicated(fit_of(fit(model, observed=False, draws=draws, seed=seed)), seed)


def posterior_predictive(theta: Any, *, seed: int = 1) -> xr.Dataset:
    """Data simulated from each draw of a fit."""
    return _replicated(fit_of(theta), seed)


def predictive_check(
    source: Any, statistic: Callable[..., Any] | None = None, *, level: float = 0.95, seed: int = 1
) -> pd.DataFrame:
    """Each observation beside what was predicted: by the prior for a model, by the posterior for a fitted θ.

    Columns: `observed`, `predicted` (the mean), `lower`, `upper`, and `p_value`, twice the smaller tail
    probability. With a `statistic` such as `np.mean` or `np.max`, which must take `axis`, each observed
    variable is summarised first.
    """
    table: dict[str, np.ndarray] = {}
    for name, (observed, simulated) in observed_and_simulated(source, seed).items():
        names, actual = element_names(name, observed), observed.values.reshape(1, -1).astype(float)
        replicas = simulated.values.reshape(len(simulated), -1).astype(float)
        if statistic is not None:
            names = [f"{getattr(statistic, '__name__', 'statistic')}({name})"]
            actual, replicas = (np.asarray(statistic(each, axis=1))[:, None] for each in (actual, replicas))
        beyond = np.minimum((replicas <= actual).sum(axis=0), (replicas >= actual).sum(axis=0))
        p_value = np.minimum(2 * (beyond + 1) / (len(replicas) + 1), 1)
        rows = np.vstack(
            [actual, replicas.mean(axis=0), np.quantile(replicas, tails(level), axis=0), p_value]
        )
        table |= dict(zip(names, rows.T, strict=True))
    columns = ["observed", "predicted", "lower", "upper", "p_value"]
    return pd.DataFrame.from_dict(table, "index", columns=columns).rename_axis("observation")


def conflict_probability(prior: Univariate, **data: float) -> float:
    """The exact prior probability of a result no more likely than the study's. A small one means conflict.

    The study is stated as for `update`.
    """
    return summary(prior, **data).surprise(prior)


def conflict(theta: Any, parameters: list[str] | None = None, *, level: float = 0.95) -> pd.DataFrame:
    """Whether the data pulled each parameter further than its prior expected; for any fitted model.

    z = (posterior mean − prior mean) / √(prior variance − posterior variance), which for a normal prior and
    likelihood is exactly the standardised prior-predictive error. `conflict` is True where its two-sided
    `p_value` is below (1 − level) / the number of rows. By default the rows are the free variables that data
    inform.
    """
    found = fit_of(theta)
    sampled = [each.name for each in found.structure.sampled if each.name in found.theta]
    names = parameters or sampled or list(map(str, found.theta))
    before, after = scalar_table(prior_of(found), names), scalar_table(found.theta, names)
    before, after = before.loc[:, before.std() > 0], after.loc[:, before.std() > 0]
    learnt = np.maximum(before.var() - after.var(), LEAST_LEARNT * before.var())
    z = (after.mean() - before.mean()) / np.sqrt(learnt)
    p_value = 2 * scipy.special.ndtr(-z.abs())
    moments = {
        "prior_mean": before.mean(),
        "prior_sd": before.std(),
        "posterior_mean": after.mean(),
        "posterior_sd": after.std(),
    }
    flags = {"z": z, "p_value": p_value, "conflict": p_value * len(z) < 2 * tails(level)[0]}
    return pd.DataFrame(moments | flags).rename_axis("parameter")


def prior_of(found: Fit) -> xr.Dataset:
    return found.refit(observed=False, draws=max(found.settings["draws"], DEFAULT_DRAWS))


def observed_and_simulated(
    source: Any, seed: int, name: str | None = None
) -> dict[str, tuple[xr.DataArray, xr.DataArray]]:
    """The data and their replicas, from a model's prior or a fit's posterior; all variables, or one."""
    found = fit_of(fit(source, observed=False, seed=seed) if is_model(source) else source)
    simulated, observed = _replicated(found, seed), found.structure.observed_data()
    if name is not None and name not in observed:
        raise unknown("observed variable", name, observed)
    return {str(each): (observed[each], simulated[each]) for each in ([name] if name else observed)}


def _replicated(found: Fit, seed: int) -> xr.Dataset:
    structure, draws = found.structure, found.posterior.sizes["draw"]
    if not structure.observed:
        raise InputError("Only observed variables can be simulated, and this model has none.")
    known = arrays_of(found)
    with structure.using_data():
        for each in structure.observed:
            known[each.name] = found.forward.draw(each, known, draws, seed, replicate=True)
    replicas = structure.labelled({each.name: known[each.name] for each in structure.observed})
    return replicas.assign_coords(found.posterior["draw"].coords)
