"""Tables of a fitted network. Each takes θ, and `name` if θ holds several networks.

Log ratios are shown as ratios; everything else is on the scale of the data.
"""

from collections.abc import Hashable
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.arguments import Floats, choice, tails
from ...core.draws import draw_weights
from ...core.errors import InputError, unknown
from ...core.monte_carlo import Sampling
from ..fitted import evidence_of
from . import counts
from .effects import contrast
from .evidence import Network


def draws_of(theta: Any, network: Network, variable: str) -> xr.DataArray:
    """One of the network's variables, with the draws and weights that θ has."""
    theta, name = theta if isinstance(theta, xr.Dataset) else theta.parameters, network.variable(variable)
    if name not in theta:
        raise unknown("parameter", name, theta.data_vars)
    return theta[name].transpose("draw", ...)


def sampling_of(draws: xr.DataArray) -> Sampling:
    values: Floats = draws.values
    return Sampling.of(values, weights=draw_weights(draws), mcmc=True)


def summary(draws: xr.DataArray, level: float) -> pd.DataFrame:
    """Mean, its Monte Carlo error, sd, median and interval: a row for each element of a variable."""
    index = draws.indexes[draws.dims[1]] if draws.ndim > 1 else [draws.name]
    sampling, values = sampling_of(draws), draws.values.reshape(len(draws), -1)
    quantiles = sampling.quantile(values, [0.5, *tails(level)])
    columns = [sampling.mean(values), sampling.se(values), sampling.sd(values), *quantiles]
    return pd.DataFrame(np.transpose(columns), index, ["mean", "se", "sd", "median", "lower", "upper"])


def relative_effects(
    theta: Any,
    *,
    versus: Hashable | None = None,
    predictive: bool = False,
    level: float = 0.95,
    name: str | None = None,
) -> pd.DataFrame:
    """Each treatment against `versus`, by default the reference; in a new study if `predictive`."""
    network = evidence_of(theta, Network, name)
    comparator = network.treatments[0 if versus is None else network.position(versus)]
    effects = contrast(draws_of(theta, network, "d_new" if predictive else "d"), versus=comparator)
    table = summary(network.shown(effects), level).drop(index=comparator)
    return table.rename_axis(index="treatment", columns=f"{network.shown_measure} against {comparator}")


def league_table(theta: Any, *, level: float = 0.95, name: str | None = None) -> pd.DataFrame:
    """Every treatment against every other: `table.loc[treatment, versus]`, as in `relative_effects`."""
    treatments = evidence_of(theta, Network, name).treatments
    tables = {x: relative_effects(theta, versus=x, level=level, name=name) for x in treatments}
    table = pd.concat({x: each.rename_axis(columns=None) for x, each in tables.items()}, names=["versus"])
    return table.swaplevel().loc[[(a, b) for a in treatments for b in treatments if a != b]]


def rank_probabilities(theta: Any, *, better: str | None = None, name: str | None = None) -> pd.DataFrame:
    """The probability of each rank (columns) for each treatment. Rank 1 is the best."""
    ranks = _ranks(theta, better, name)
    weights, size = sampling_of(ranks).weights, ranks.shape[1]
    totals = np.array([np.bincount(each - 1, weights, size) for each in ranks.values.T])
    treatments = ranks.indexes[ranks.dims[1]].rename("treatment")
    return pd.DataFrame(totals / totals[0].sum(), treatments, pd.RangeIndex(1, size + 1, name="rank"))


def rank_table(
    theta: Any, *, better: str | None = None, level: float = 0.95, name: str | None = None
) -> pd.DataFrame:
    """The probability of being best, the mean rank and its interval, and SUCRA: (T - mean) / (T - 1)."""
    ranks = _ranks(theta, better, name)
    best, size = summary(1.0 * (ranks == 1), level), ranks.shape[1]
    rank = summary(1.0 * ranks, level)
    return pd.DataFrame(
        {
            "probability_best": best["mean"],
            "probability_best_se": best["se"],
            "mean_rank": rank["mean"],
            "mean_rank_se": rank["se"],
            "lower": np.floor(rank["lower"]).astype(int),
            "upper": np.ceil(rank["upper"]).astype(int),
            "sucra": (size - rank["mean"]) / (size - 1),
        }
    ).rename_axis("treatment")


def study_estimates(
    source: Any, *, versus: Hashable | None = None, level: float = 0.95, name: str | None = None
) -> pd.DataFrame:
    """What each study that has `versus` shows by itself, with a normal interval. `source` may be the model.

    They are not adjusted for bias or covariates. For counts, half an event is added to each cell of a study
    that has an empty one; the model needs no such correction.
    """
    network = evidence_of(source, Network, name)
    arms, comparator = network.arms, 0 if versus is None else network.position(versus)
    if network.family == "normal":
        mean, variance = arms["mean"], arms["variance"]
    else:
        mean, variance = counts.empirical(network.family, arms)
        mean = mean - arms["offset"]
    base = np.full(len(network.studies), -1)
    base[arms.study[arms.treatment == comparator]] = np.flatnonzero(arms.treatment == comparator)
    rows = np.flatnonzero((base[arms.study] >= 0) & (arms.treatment != comparator))
    base = base[arms.study[rows]]
    estimate = mean[rows] - mean[base]
    margin = NormalDist().inv_cdf(tails(level)[1]) * np.sqrt(variance[rows] + variance[base])
    index = [network.treatments[arms.treatment[rows]], network.studies[arms.study[rows]]]
    return pd.DataFrame(
        network.shown(np.column_stack([estimate, estimate - margin, estimate + margin])),
        pd.MultiIndex.from_arrays(index, names=["treatment", "study"]),
        ["estimate", "lower", "upper"],
    )


def _ranks(theta: Any, better: str | None, name: str | None) -> xr.DataArray:
    network = evidence_of(theta, Network, name)
    direction = better or network.better
    if direction is None:
        raise InputError(f"Say whether a lower or a higher {network.shown_measure} is better, as better=.")
    d = draws_of(theta, network, "d")
    sign = 1 if choice("direction for better", direction, ("lower", "higher")) == "lower" else -1
    return d.copy(data=(sign * d.values).argsort(axis=1).argsort(axis=1) + 1)
