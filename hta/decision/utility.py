"""Decisions beyond expected net benefit: utility functions, risk aversion, mixed strategies and losses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core import arguments
from ..core.arguments import Floats
from ..core.draws import require_finite
from ..core.errors import InputError, listing
from ..core.psa import PSA
from .acceptability import expected_loss
from .losses import exponential_mean

# utility(cost, effect, wtp), element by element on arrays of (draw, strategy). A loss is its negative.
Utility = Callable[[Floats, Floats, float], ArrayLike]
Shares: TypeAlias = Mapping[str, float] | pd.Series | Sequence[float]

LARGEST_EXPONENT = 300


def exponential(r: float) -> "Exponential":
    """Constant risk aversion: u = (1 − exp(−r NB)) / r, where NB = wtp × effect − cost.

    `r` is per unit of money. At 0 the utility is net benefit itself, and below 0 it seeks risk.
    """
    if not isinstance(r, Real) or not np.isfinite(r):
        raise InputError(f"The risk aversion r must be a finite number, such as 0.0001, not {r!r}.")
    return Exponential(float(r))


@dataclass(frozen=True)
class Exponential:
    r: float

    def __call__(self, cost: Floats, effect: Floats, wtp: float) -> Floats:
        return self.gain(wtp * effect - cost, np.zeros(1))

    def gain(self, benefit: Floats, reference: Floats) -> Floats:
        """u(benefit) − u(reference), which stays exact where both utilities round to 1 / r."""
        if self.r == 0:
            return benefit - reference
        ours, theirs = -self.r * benefit, -self.r * reference
        larger = np.maximum(ours, theirs)
        if abs(larger.max()) > LARGEST_EXPONENT:
            raise InputError(
                f"With r = {self.r:g}, utilities are near exp({larger.max():.0f}), which cannot be "
                "averaged. hta.utility.certainty_equivalent and risk_aversion work in money, at any r."
            )
        gap = benefit - reference
        return np.sign(gap) * np.exp(larger) * -np.expm1(-np.abs(self.r * gap)) / abs(self.r)


def expected_utility(psa: PSA, utility: Utility, wtp: ArrayLike) -> xr.Dataset:
    """The mean of `utility(cost, effect, wtp)` for each strategy."""
    return _by_threshold(psa, wtp, lambda k: _averaged(psa, _utilities(psa, utility, k)))


def eib(psa: PSA, utility: Utility, wtp: ArrayLike, *, comparator: str | None = None) -> xr.Dataset:
    """Expected utility of each strategy minus that of the comparator."""
    reference = psa.index(comparator, "comparator")
    result = _by_threshold(psa, wtp, lambda k: _averaged(psa, _gains(psa, utility, k, reference)))
    return result.assign_attrs(comparator=psa.strategies[reference])


def evpi(psa: PSA, utility: Utility, wtp: ArrayLike) -> xr.Dataset:
    """The expected utility that perfect information would add: E[max u] − max E[u]."""

    def at(k: float) -> tuple[Floats, Floats]:
        losses = -_gains(psa, utility, k, None)
        return _averaged(psa, losses[:, psa.sampling.mean(losses).argmin()])

    return _by_threshold(psa, wtp, at)


def certainty_equivalent(psa: PSA, r: float, wtp: ArrayLike) -> xr.Dataset:
    """The sure net benefit that is worth as much as each strategy: −log E[exp(−r NB)] / r."""

    def at(k: float) -> tuple[Floats, Floats]:
        equivalents, influence = _equivalents(psa, _benefit(psa, k), r)
        return equivalents, psa.sampling.se(influence)

    return _by_threshold(psa, wtp, at)


def risk_aversion(psa: PSA, r: ArrayLike, wtp: float, *, comparator: str | None = None) -> pd.DataFrame:
    """The decision at each degree of risk aversion `r`, all in money.

    Columns: `certainty_equivalent`; `risk_premium`, the mean net benefit less that; `incremental`, against
    the comparator, with its `se`; `best`; `evpi`, the most worth paying for perfect information; and
    `effective_draws`, the number of draws on which the certainty equivalent rests.
    """
    reference = psa.index(comparator, "comparator")
    benefit = _benefit(psa, arguments.threshold(wtp))
    with_foresight = np.column_stack([benefit, benefit.max(axis=1)])
    tables = {}
    for rate in np.atleast_1d(r).tolist():
        equivalents, influence = _equivalents(psa, with_foresight, rate)
        equivalents, informed, influence = equivalents[:-1], equivalents[-1], influence[:, :-1]
        tilted = (1 - rate * influence) * _weights(psa)[:, None]
        columns = {
            "certainty_equivalent": equivalents,
            "risk_premium": psa.sampling.mean(benefit) - equivalents if rate else 0.0,
            "incremental": equivalents - equivalents[reference],
            "se": psa.sampling.se(influence - influence[:, [reference]]),
            "best": equivalents == equivalents.max(),
            "evpi": informed - equivalents.max(),
            "effective_draws": 1 / np.square(tilted).sum(axis=0),
        }
        tables[rate] = pd.DataFrame(columns, index=psa.strategies)
    table = pd.concat(tables, names=["r", "strategy"])
    table.attrs["comparator"] = psa.strategies[reference]
    return table


def with_mix(psa: PSA, shares: Shares, *, name: str = "Mixed") -> PSA:
    """The PSA with one more strategy, in which each of the others treats its share of the patients.

    `shares` add up to one. They are a list in the order of the strategies, or by name; one left out has none.
    """
    if name in psa.strategies:
        raise InputError(f"There is already a strategy called {name!r}. Give the mix another name.")
    weights = xr.DataArray(market_shares(psa, shares), dims="strategy")
    cost, effect = (
        xr.concat([each, each.dot(weights).expand_dims(strategy=[name])], "strategy", join="exact")
        for each in (psa.cost, psa.effect)
    )
    return PSA(cost, effect, psa.parameters)


def mixed_loss(psa: PSA, shares: Shares, wtp: ArrayLike) -> xr.Dataset:
    """The expected loss of a market shared between strategies: E[max NB] − Σ share × E[NB].

    It is at least the EVPI, and the excess is what moving everyone to the best strategy would gain.
    """
    mixed = with_mix(psa, shares, name=max(psa.strategies, key=len) + " mixed")
    return expected_loss(mixed, wtp)[["estimate", "se"]].isel(strategy=-1, drop=True)


def market_shares(psa: PSA, shares: Shares) -> Floats:
    """A checked share for each strategy, in their order."""
    if isinstance(shares, Mapping | pd.Series):
        ordered = np.zeros(len(psa.strategies))
        for name, share in shares.items():
            ordered[psa.index(str(name))] += share
        return arguments.shares("Market shares", ordered)
    if np.shape(shares) != (len(psa.strategies),):
        raise InputError(f"Give one market share for each of {listing(psa.strategies)}, not {shares!r}.")
    return arguments.shares("Market shares", shares)


def _benefit(psa: PSA, wtp: float) -> Floats:
    return wtp * psa.effect.values - psa.cost.values


def _weights(psa: PSA) -> Floats:
    return np.full(psa.draws, 1 / psa.draws) if psa.sampling.weights is None else psa.sampling.weights


def _utilities(psa: PSA, utility: Utility, wtp: float) -> Floats:
    if not callable(utility):
        raise InputError(f"utility must be a function of cost, effect and wtp, not {utility!r}.")
    values = np.asarray(utility(psa.cost.values, psa.effect.values, wtp), dtype=float)
    if values.shape != psa.cost.shape:
        raise InputError("utility(cost, effect, wtp) must return one value for each draw and strategy.")
    require_finite(psa.cost.copy(data=values), f"At a threshold of {wtp:g}, the utility")
    return values


def _gains(psa: PSA, utility: Utility, wtp: float, reference: int | None) -> Floats:
    """Utility over that of a reference strategy or, with none, of the best in each draw."""
    exact = isinstance(utility, Exponential)
    values = _benefit(psa, wtp) if exact else _utilities(psa, utility, wtp)
    base = values.max(axis=1, keepdims=True) if reference is None else values[:, [reference]]
    return utility.gain(values, base) if isinstance(utility, Exponential) else values - base


def _equivalents(psa: PSA, benefit: Floats, r: float) -> tuple[Floats, Floats]:
    """The certainty equivalent of each column, and each draw's first-order influence on it."""
    utility, weights = exponential(r), _weights(psa)
    kept = weights > 0
    equivalents = np.array([exponential_mean(column, r, weights[kept]) for column in benefit[kept].T])
    gap = np.where(kept[:, None], benefit - equivalents, 0)
    return equivalents, -np.expm1(-utility.r * gap) / utility.r if utility.r else gap


def _averaged(psa: PSA, values: Floats) -> tuple[Floats, Floats]:
    return psa.sampling.mean(values), psa.sampling.se(values)


def _by_threshold(psa: PSA, wtp: ArrayLike, at: Callable[[float], tuple[Floats, Floats]]) -> xr.Dataset:
    thresholds = arguments.thresholds(wtp)
    estimate, se = map(np.array, zip(*map(at, thresholds.tolist()), strict=True))
    coords = dict(list({"wtp": thresholds, "strategy": psa.strategies}.items())[: estimate.ndim])
    dims = list(coords)
    return arguments.like_wtp(xr.Dataset({"estimate": (dims, estimate), "se": (dims, se)}, coords), wtp)
