"""Results by subgroup, and the value of deciding for each on its own."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import Floats, like_wtp, threshold, thresholds
from ...core.direction import sign_of
from ...core.errors import InputError
from ...core.psa import PSA
from .summary import side_by_side


def by_subgroup(psa: PSA) -> dict[Any, PSA]:
    """A probabilistic sensitivity analysis (PSA) for each subgroup, for use with any decision function.

    Args:
        psa: The PSA of a model that was given `subgroups`.

    Returns:
        A PSA by subgroup. Its costs and effects are per person in that subgroup.

    Examples:
        >>> gain = xr.DataArray([0.25, 0.75], coords={"subgroup": ["Mild", "Severe"]})  # invented
        >>> def economics(p):
        ...     year = {"start": "alive", "cycles": 1, "subgroups": {"Mild": 0.6, "Severe": 0.4}}
        ...     return {
        ...         "Old": hta.markov({"alive": {}}, **year, utilities={"alive": 0}),
        ...         "New": hta.markov({"alive": {}}, **year, utilities={"alive": gain}, entry_cost=p.price),
        ...     }
        >>> psa = hta.evaluate(economics, {"price": [9_000, 11_000]})
        >>> round(hta.incremental(hta.sensitivity.by_subgroup(psa)["Mild"]).loc["New", "icer"])
        40000
    """
    cost = _totals(psa, "cost")
    effect = _totals(psa, "effect")
    psas = {}
    for position, label in enumerate(cost["subgroup"].values.tolist()):
        own = {"subgroup": position}
        psas[label] = PSA(
            cost.isel(own, drop=True), effect.isel(own, drop=True), psa.parameters, better=psa.better
        )
    return psas


def subgroups(psa: PSA, wtp: float, *, comparator: str | None = None) -> pd.DataFrame:
    """Which strategy is best in each subgroup?

    Args:
        psa: The probabilistic sensitivity analysis of a model that was given `subgroups`.
        wtp: One threshold, in money for a unit of effect.
        comparator: The strategy that increments are against; by default the first.

    Returns:
        A row for each `subgroup` and `strategy`, for `hta.plots.scenarios`. `weight` is the subgroup's mean
        share of the population, and `cost` and `effect` are means per person in it.

        - Against the `comparator` there are `incremental_cost`, `incremental_effect`, `icer` and `dominance`,
          as in `hta.pairwise`. `incremental_net_benefit` is at the threshold `wtp`, and `se` is its Monte
          Carlo standard error.
        - Among all the strategies there are the `status` of `hta.incremental`, `probability_best`, and
          whether the strategy is `best` in expected net benefit.

    Examples:
        >>> gain = xr.DataArray([0.25, 0.75], coords={"subgroup": ["Mild", "Severe"]})  # invented
        >>> def economics(p):
        ...     year = {"start": "alive", "cycles": 1, "subgroups": {"Mild": 0.6, "Severe": 0.4}}
        ...     return {
        ...         "Old": hta.markov({"alive": {}}, **year, utilities={"alive": 0}),
        ...         "New": hta.markov({"alive": {}}, **year, utilities={"alive": gain}, entry_cost=p.price),
        ...     }
        >>> psa = hta.evaluate(economics, {"price": [9_000, 11_000]})
        >>> table = hta.sensitivity.subgroups(psa, 20_000).xs("New", level="strategy")
        >>> table[["weight", "incremental_net_benefit", "best"]]
                  weight  incremental_net_benefit   best
        subgroup
        Mild         0.6                  -5000.0  False
        Severe       0.4                   5000.0   True
    """
    table = side_by_side(by_subgroup(psa), "subgroup", threshold(wtp), comparator)
    mean_shares = psa.sampling.mean(_population_shares(psa))
    table.insert(0, "weight", np.repeat(mean_shares, len(psa.strategies)))
    return table


def value_of_stratification(psa: PSA, wtp: ArrayLike) -> xr.Dataset:
    """What is gained by giving each subgroup its own best strategy, rather than one strategy to all?

    With E[NB] for the expected net benefit in a subgroup, this is Σ share × max E[NB] − max Σ share × E[NB].
    It leaves out the cost of telling the subgroups apart.

    Args:
        psa: The probabilistic sensitivity analysis of a model that was given `subgroups`.
        wtp: One or more thresholds, in money for a unit of effect.

    Returns:
        The gain `estimate`, in money per person of the whole population, and its Monte Carlo standard error
        `se`, over `wtp`. The error takes the chosen strategies as given.

    Examples:
        The new drug is not worth its price for everyone, but gains 5,000 for each of the 40% who are severe.

        >>> gain = xr.DataArray([0.25, 0.75], coords={"subgroup": ["Mild", "Severe"]})  # invented
        >>> def economics(p):
        ...     year = {"start": "alive", "cycles": 1, "subgroups": {"Mild": 0.6, "Severe": 0.4}}
        ...     return {
        ...         "Old": hta.markov({"alive": {}}, **year, utilities={"alive": 0}),
        ...         "New": hta.markov({"alive": {}}, **year, utilities={"alive": gain}, entry_cost=p.price),
        ...     }
        >>> psa = hta.evaluate(economics, {"price": [9_000, 11_000]})
        >>> round(float(hta.sensitivity.value_of_stratification(psa, 20_000).estimate))
        2000
    """
    values = thresholds(wtp)
    sampling = psa.sampling
    # These are each subgroup's part of the population's totals, by draw, subgroup and strategy.
    shares = _population_shares(psa)[..., None]
    cost = _totals(psa, "cost").values * shares
    effect = sign_of(psa.better) * _totals(psa, "effect").values * shares
    mean_cost = sampling.mean(cost)
    mean_effect = sampling.mean(effect)

    # Many thresholds lead to the same choices, so the increments are worked out once for each set of them.
    increments: dict[tuple[int, ...], tuple[Floats, Floats]] = {}
    estimates = []
    errors = []
    for value in values:
        benefit = value * mean_effect - mean_cost
        own_best = benefit.argmax(axis=1)
        best_for_all = benefit.sum(axis=0).argmax()
        choices = (best_for_all, *own_best)
        if choices not in increments:
            increments[choices] = (
                _increment(cost, own_best, best_for_all),
                _increment(effect, own_best, best_for_all),
            )
        extra_cost, extra_effect = increments[choices]
        gain = value * extra_effect - extra_cost
        estimates.append(sampling.mean(gain))
        errors.append(sampling.se(gain))
    return like_wtp(xr.Dataset({"estimate": ("wtp", estimates), "se": ("wtp", errors)}, {"wtp": values}), wtp)


def _increment(parts: Floats, own_best: np.ndarray, best_for_all: int) -> Floats:
    """In each draw, the total when each subgroup has its own best strategy, less that with one for all."""
    every_subgroup = np.arange(len(own_best))
    return (parts[:, every_subgroup, own_best] - parts[:, :, best_for_all]).sum(axis=1)


def _totals(psa: PSA, measure: str) -> xr.DataArray:
    """The "cost" or the "effect" by draw, subgroup and strategy."""
    _require_subgroups(psa)
    totals = psa.details[f"{measure}_by_subgroup"]
    return totals.reset_coords(drop=True).transpose("draw", "subgroup", "strategy")


def _population_shares(psa: PSA) -> Floats:
    """The shares by draw and subgroup, since they may be uncertain."""
    _require_subgroups(psa)
    return np.broadcast_to(psa.details["subgroup_weight"].values, (psa.draws, psa.details.sizes["subgroup"]))


def _require_subgroups(psa: PSA) -> None:
    if "cost_by_subgroup" not in psa.details:
        raise InputError(
            "This PSA has no results by subgroup. Give the model subgroups= and values over 'subgroup'."
        )
