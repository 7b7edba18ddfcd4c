"""The expected value of partial perfect information (EVPPI), from the PSA sample alone."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import Floats, like_wtp, threshold, thresholds
from ...core.errors import InputError
from ...core.psa import PSA
from ...decision.acceptability import evpi
from .policy import contrast_variance, cost_and_effect, current_choice
from .regression import Fit
from .sample import Sample, Target
from .threads import one_thread

Names = str | Sequence[str]


@one_thread()
def evppi(psa: PSA, parameters: Names | Mapping[str, Names], wtp: ArrayLike) -> xr.Dataset:
    """The value per person of learning some parameters exactly: E[max E(NB | φ)] − max E[NB].

    Args:
        psa: A PSA with parameters.
        parameters: One name, or a list of names that are learnt together. A vector parameter's name stands
            for all its elements. A dict of such groups gives one result for each, along `group`.
        wtp: One threshold or many; the regression is the same for all.

    Returns:
        `estimate` and `se` by `wtp`, with `evpi` as a coordinate. The standard error covers both the
        sampling of the draws and the regression.
    """
    values = thresholds(wtp)
    sample = Sample.of(psa)
    groups = parameters if isinstance(parameters, Mapping) else {"": parameters}
    if not groups:
        raise InputError("Name at least one group of parameters.")
    scalars = [sample.scalars(names) for names in groups.values()]
    distinct, order = np.unique(values, return_inverse=True)
    ceiling = evpi(psa, distinct)["estimate"].values
    estimate, se = np.transpose([_estimate(sample, names, distinct) for names in scalars], (1, 0, 2))
    dims = ("group", "wtp")
    result = xr.Dataset(
        {"estimate": (dims, np.minimum(estimate, ceiling)[:, order]), "se": (dims, se[:, order])},
        {
            "group": np.array(list(map(str, groups)), dtype=object),
            "wtp": values,
            "evpi": ("wtp", ceiling[order]),
        },
    )
    return like_wtp(result if isinstance(parameters, Mapping) else result.isel(group=0, drop=True), wtp)


def ranking(psa: PSA, wtp: float, *, groups: Mapping[str, Names] | None = None) -> pd.DataFrame:
    """Every scalar parameter, or each of `groups`, by falling EVPPI: `evppi`, `se` and `share_of_evpi`.

    Values do not add up: parameters learnt together can be worth more or less than their sum.
    """
    wtp = threshold(wtp)
    groups = {name: name for name in Sample.of(psa).names} if groups is None else groups
    return ranked(evppi(psa, groups, wtp))


def ranked(values: xr.Dataset) -> pd.DataFrame:
    """The table of `ranking` from the EVPPI of several groups at one threshold."""
    estimate, whole = values["estimate"].values, float(values["evpi"])
    columns = {"evppi": estimate, "se": values["se"].values, "share_of_evpi": estimate / (whole or np.nan)}
    table = pd.DataFrame(columns, pd.Index(values["group"].values, name="parameter"))
    return table.sort_values("evppi", ascending=False, kind="stable")


def diagnostics(psa: PSA, parameters: Names, wtp: float) -> xr.Dataset:
    """The regression behind `evppi`, for net benefit over the strategy that is best now.

    Returns:
        `fitted` (held out) and `residual` by `draw` and `strategy`; `explained`, the share of the variance
        that the parameters account for; and `control_explained`, the share removed as due to independent
        parameters. Residuals should show no trend against the fitted values or any of the parameters.
        `attrs` name the `constant` parameters, the number of `terms` and the `interactions` found.
    """
    k = np.array([threshold(wtp)])
    sample = Sample.of(psa)
    target = sample.target(parameters)
    fit = sample.value(target.variables, target, k)[2]
    current = current_choice(target.outcomes, sample.sampling, k)
    mean = np.broadcast_to((target.outcomes @ sample.weights)[:, None], target.outcomes.shape)
    fitted = mean if fit is None else fit.held_out()
    others = np.flatnonzero(np.arange(len(psa.strategies)) != current[0])

    def benefit(increments: Floats) -> tuple[tuple[str, str], Floats]:
        cost, effect = cost_and_effect(increments)
        net = k * effect - cost
        return ("draw", "strategy"), (net[others] - net[current]).T

    total, controlled, left = (
        contrast_variance(each, current, sample.weights, k)[0, others]
        for each in (sample.increments, target.outcomes, target.outcomes - fitted)
    )
    total = np.where(total > 0, total, np.nan)
    return xr.Dataset(
        {
            "fitted": benefit(fitted),
            "residual": benefit(target.outcomes - fitted),
            "explained": ("strategy", np.clip((controlled - left) / total, 0, 1)),
            "control_explained": ("strategy", np.clip(1 - controlled / total, 0, 1)),
        },
        {"draw": psa.cost["draw"].values[sample.rows], "strategy": psa.cost["strategy"].values[others]},
        {
            "comparator": psa.strategies[current[0]],
            "constant": [name for name in sample.scalars(parameters) if name not in target.names],
            "terms": 0 if fit is None else len(fit.terms),
            "interactions": [] if fit is None else _interactions(fit, target),
        },
    )


def _estimate(sample: Sample, names: list[str], wtp: Floats) -> tuple[Floats, Floats]:
    target = sample.target(names)
    estimate, se, fit = sample.value(target.variables, target, wtp)
    sample.warn_if_unexplained(fit)
    return estimate, se


def _interactions(fit: Fit, target: Target) -> list[str]:
    names = dict(enumerate(target.names))
    products = (term for term in fit.terms if len(term) > 1 or term[0][0] not in names)
    return list(
        dict.fromkeys(" × ".join(names.get(j, "(combination)") for j, _ in term) for term in products)
    )
