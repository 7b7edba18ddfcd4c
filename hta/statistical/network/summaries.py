"""Tables of a fitted network. Each takes θ, and `name` if θ holds several networks.

Log ratios are shown as ratios; everything else is on the scale of the data.
"""

from collections.abc import Hashable
from itertools import permutations
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.arguments import choice, tails
from ...core.draws import draw_weights
from ...core.errors import InputError, unknown
from ...core.monte_carlo import Sampling
from ...core.psa import PSA
from ..fitted import evidence_of
from ..regression.draws import theta_of
from . import counts
from .effects import contrast
from .evidence import Network

# A ratio's mean is set by its far tail. With sparse data it is unstable, and may lie outside the interval.
RATIO_COLUMNS = ["median", "lower", "upper", "mean", "se", "sd"]


def draws_of(theta: xr.Dataset | PSA, network: Network, variable: str) -> xr.DataArray:
    """One of the network's variables, with the draws and weights that θ has."""
    parameters = theta_of(theta)
    name = network.variable(variable)
    if name not in parameters:
        raise unknown("parameter", name, parameters.data_vars)
    return parameters[name].transpose("draw", ...)


def _sampling(draws: xr.DataArray) -> Sampling:
    return Sampling.of(draws.values, weights=draw_weights(draws), mcmc=True)


def summary(draws: xr.DataArray, level: float = 0.95) -> pd.DataFrame:
    """Mean, its Monte Carlo error, sd, median and interval: a row for each element of a variable."""
    sampling = _sampling(draws)
    values = draws.values.reshape(len(draws), -1)
    median, lower, upper = sampling.quantile(values, [0.5, *tails(level)])
    columns = {
        "mean": sampling.mean(values),
        "se": sampling.se(values),
        "sd": sampling.sd(values),
        "median": median,
        "lower": lower,
        "upper": upper,
    }
    return pd.DataFrame(columns, draws.indexes[draws.dims[1]] if draws.ndim > 1 else [draws.name])


def relative_effects(
    theta: Any,
    *,
    versus: Hashable | None = None,
    predictive: bool = False,
    level: float = 0.95,
    name: str | None = None,
) -> pd.DataFrame:
    """How does each treatment compare with one of them?

    Args:
        theta: The network's θ from `hta.fit` in this process, or a θ or PSA that includes it.
        versus: The comparator; by default the reference.
        predictive: Give the effects in a new study. The network must have been built with `predictive=True`.
        level: The probability inside each interval.
        name: The network's name, if there are several.

    Returns:
        A row for each other treatment: the `mean` and its Monte Carlo standard error `se`, the `sd`, the
        `median`, and the interval's `lower` and `upper` ends. Log ratios are shown as ratios, whose median
        and interval come first: those are the figures to report. The name of the columns says what the
        measure and the comparator are.

    Examples:
        In these invented studies B is 2 above A, and C is 3 above B.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": list("ABBC"), "mean": [5, 7, 4, 7]})
        >>> theta = hta.fit(hta.network_meta_analysis(arms.assign(se=0.1), effects="fixed"))
        >>> hta.network.relative_effects(theta, versus="B")["mean"].round(1).to_dict()
        {'A': -2.0, 'C': 3.0}
    """
    network = evidence_of(theta, Network, name)
    comparator = network.treatments[0 if versus is None else network.position(versus)]
    effects = contrast(draws_of(theta, network, "d_new" if predictive else "d"), versus=comparator)
    table = summary(network.shown(effects), level).drop(index=comparator)
    if network.is_ratio:
        table = table[RATIO_COLUMNS]
    return table.rename_axis(index="treatment", columns=f"{network.shown_measure} against {comparator}")


def league_table(theta: Any, *, level: float = 0.95, name: str | None = None) -> pd.DataFrame:
    """How does every treatment compare with every other?

    Args:
        theta: The network's θ from `hta.fit` in this process, or a θ or PSA that includes it.
        level: The probability inside each interval.
        name: The network's name, if there are several.

    Returns:
        A row for each `treatment` and `versus`, with the columns of `relative_effects`.

    Examples:
        No invented study here compares C with A, but by way of B it is 2 + 3 above it.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": list("ABBC"), "mean": [5, 7, 4, 7]})
        >>> theta = hta.fit(hta.network_meta_analysis(arms.assign(se=0.1), effects="fixed"))
        >>> round(float(hta.network.league_table(theta).loc[("C", "A"), "mean"]), 1)
        5.0
    """
    treatments = evidence_of(theta, Network, name).treatments
    by_comparator = {
        versus: relative_effects(theta, versus=versus, level=level, name=name).rename_axis(columns=None)
        for versus in treatments
    }
    table = pd.concat(by_comparator, names=["versus"]).swaplevel()
    return table.loc[list(permutations(treatments, 2))]


def rank_probabilities(theta: Any, *, better: str | None = None, name: str | None = None) -> pd.DataFrame:
    """How probable is it that each treatment is the best, the second best, and so on?

    Args:
        theta: The network's θ from `hta.fit` in this process, or a θ or PSA that includes it.
        better: Whether "lower" or "higher" effects are better; by default as the network was told.
        name: The network's name, if there are several.

    Returns:
        A row for each treatment and a column for each rank. Rank 1 is the best.

    Examples:
        In these invented studies C is clearly the highest.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": list("ABBC"), "mean": [5, 7, 4, 7]})
        >>> theta = hta.fit(hta.network_meta_analysis(arms.assign(se=0.1), effects="fixed"))
        >>> hta.network.rank_probabilities(theta, better="higher")[1].to_dict()
        {'A': 0.0, 'B': 0.0, 'C': 1.0}
    """
    ranks = _ranks(theta, better, name)
    treatments = ranks.indexes[ranks.dims[1]].rename("treatment")
    weights = _sampling(ranks).weights
    totals = np.array([np.bincount(own - 1, weights, len(treatments)) for own in ranks.values.T])
    all_ranks = pd.RangeIndex(1, len(treatments) + 1, name="rank")
    return pd.DataFrame(totals / totals[0].sum(), treatments, all_ranks)


def rank_table(
    theta: Any, *, better: str | None = None, level: float = 0.95, name: str | None = None
) -> pd.DataFrame:
    """Where does each treatment rank on this outcome?

    Args:
        theta: The network's θ from `hta.fit` in this process, or a θ or PSA that includes it.
        better: Whether "lower" or "higher" effects are better; by default as the network was told.
        level: The probability inside each interval.
        name: The network's name, if there are several.

    Returns:
        A row for each treatment: `probability_best` and `mean_rank`, each with its Monte Carlo standard
        error, the `lower` and `upper` ends of the rank's interval, and `sucra`. That is the surface under the
        cumulative ranking curve: (T − mean rank) / (T − 1) for T treatments, so 1 is certainly the best.

    Examples:
        In these invented studies the order is beyond doubt.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": list("ABBC"), "mean": [5, 7, 4, 7]})
        >>> theta = hta.fit(hta.network_meta_analysis(arms.assign(se=0.1), effects="fixed"))
        >>> hta.network.rank_table(theta, better="higher")["sucra"].to_dict()
        {'A': 0.0, 'B': 0.5, 'C': 1.0}
    """
    ranks = _ranks(theta, better, name)
    treatments = ranks.shape[1]
    best = summary((ranks == 1).astype(float), level)
    rank = summary(ranks.astype(float), level)
    columns = {
        "probability_best": best["mean"],
        "probability_best_se": best["se"],
        "mean_rank": rank["mean"],
        "mean_rank_se": rank["se"],
        "lower": np.floor(rank["lower"]).astype(int),
        "upper": np.ceil(rank["upper"]).astype(int),
        "sucra": (treatments - rank["mean"]) / (treatments - 1),
    }
    return pd.DataFrame(columns).rename_axis("treatment")


def study_estimates(
    source: Any, *, versus: Hashable | None = None, level: float = 0.95, name: str | None = None
) -> pd.DataFrame:
    """What does each study show by itself?

    The estimates are not adjusted for bias or covariates, and have normal intervals. For counts, half an
    event is added to each cell of a study that has an empty one; the model needs no such correction.

    Args:
        source: The model from `hta.network_meta_analysis`, or its θ or PSA.
        versus: The comparator; by default the reference. Studies that lack it are left out.
        level: The probability inside each interval.
        name: The network's name, if there are several.

    Returns:
        A row for each `treatment` and `study`: the `estimate`, and its interval's `lower` and `upper` ends.
        Log ratios are shown as ratios.

    Examples:
        The odds in this invented study are 20 / 80 against 50 / 50.

        >>> arms = pd.DataFrame({"study": 1, "treatment": ["A", "B"], "events": [50, 20], "n": 100})
        >>> model = hta.network_meta_analysis(arms, likelihood="binomial", effects="fixed")
        >>> hta.network.study_estimates(model)["estimate"].round(2).tolist()
        [0.25]
    """
    network = evidence_of(source, Network, name)
    arms = network.arms
    if network.family == "normal":
        mean, variance = arms["mean"], arms["variance"]
    else:
        eta, variance = counts.empirical(network.family, arms)
        mean = eta - arms["offset"]

    is_comparator = arms.treatment == (0 if versus is None else network.position(versus))
    comparator_of_study = np.full(len(network.studies), -1)  # the position of its arm, if it has one
    comparator_of_study[arms.study[is_comparator]] = np.flatnonzero(is_comparator)
    treated = np.flatnonzero((comparator_of_study[arms.study] >= 0) & ~is_comparator)
    control = comparator_of_study[arms.study[treated]]

    estimate = mean[treated] - mean[control]
    _, upper_level = tails(level)
    margin = NormalDist().inv_cdf(upper_level) * np.sqrt(variance[treated] + variance[control])
    labels = [network.treatments[arms.treatment[treated]], network.studies[arms.study[treated]]]
    return pd.DataFrame(
        network.shown(np.column_stack([estimate, estimate - margin, estimate + margin])),
        pd.MultiIndex.from_arrays(labels, names=["treatment", "study"]),
        ["estimate", "lower", "upper"],
    )


def _ranks(theta: Any, better: str | None, name: str | None) -> xr.DataArray:
    """Each treatment's rank in each draw, from 1 for the best."""
    network = evidence_of(theta, Network, name)
    direction = better or network.better
    if direction is None:
        raise InputError(f"Say whether a lower or a higher {network.shown_measure} is better, as better=.")
    d = draws_of(theta, network, "d")
    sign = 1 if choice("direction for better", direction, ("lower", "higher")) == "lower" else -1
    best_first = (sign * d.values).argsort(axis=1)
    return d.copy(data=best_first.argsort(axis=1) + 1)
