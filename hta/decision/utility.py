"""Decisions beyond expected net benefit: utility functions, risk aversion and mixed strategies.

"Utility" here is the decision maker's utility of a cost and an effect, not that of a health state. Where
lower effects are better, a utility is given them negated, so that more is always better.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core import arguments
from ..core.arguments import Floats
from ..core.draws import require_finite
from ..core.errors import InputError, listing
from ..core.psa import PSA
from ..core.weights import effective_sample_size
from .acceptability import expected_loss
from .losses import exponential_mean

# utility(cost, effect, wtp), element by element on arrays of (draw, strategy). A loss is its negative.
Utility = Callable[[Floats, Floats, float], ArrayLike]
Shares: TypeAlias = Mapping[str, float] | pd.Series | Sequence[float]

LARGEST_EXPONENT = 300  # The square of exp(300), which a standard error needs, is still finite.


def exponential(r: float) -> "Exponential":
    """The utility of a decision maker with constant absolute risk aversion (Pratt 1964).

    The utility is (1 − exp(−r × NB)) / r, where NB is net monetary benefit, wtp × effect − cost.

    Args:
        r: The risk aversion, per unit of money. At 0 the utility is net benefit itself, and below 0 the
            decision maker seeks risk.

    Returns:
        A function `utility(cost, effect, wtp)`, for `expected_utility`, `eib` and `evpi` in `hta.utility`.

    Examples:
        A net benefit of 1,000 is worth 1,000 × (1 − exp(−1)) to this decision maker.

        >>> cautious = hta.utility.exponential(0.001)
        >>> cautious(cost=np.array([1_000]), effect=np.array([0.1]), wtp=20_000).round().tolist()
        [632.0]
    """
    if not isinstance(r, Real) or not np.isfinite(r):
        raise InputError(f"The risk aversion r must be a finite number, such as 0.0001, not {r!r}.")
    return Exponential(float(r))


@dataclass(frozen=True)
class Exponential:
    """The utility (1 − exp(−r × net benefit)) / r."""

    r: float

    def __call__(self, cost: Floats, effect: Floats, wtp: float) -> Floats:
        return self.gain(wtp * effect - cost, np.zeros(1))

    def gain(self, benefit: Floats, reference: Floats) -> Floats:
        """The utility of one net benefit minus that of another, exact even where both round to 1 / r."""
        difference = benefit - reference
        if self.r == 0:
            return difference
        exponent = np.maximum(-self.r * benefit, -self.r * reference)
        if abs(exponent.max()) > LARGEST_EXPONENT:
            raise InputError(
                f"With r = {self.r:g}, utilities are near exp({exponent.max():.0f}), which cannot be "
                "averaged. hta.utility.certainty_equivalent and risk_aversion work in money, at any r."
            )
        # For a ≥ b, exp(a) − exp(b) = exp(a) × (1 − exp(b − a)), and expm1 gives the bracket accurately.
        bracket = -np.expm1(-np.abs(self.r * difference))
        return np.sign(difference) * np.exp(exponent) * bracket / abs(self.r)


def expected_utility(psa: PSA, utility: Utility, wtp: ArrayLike) -> xr.Dataset:
    """What is each strategy worth under a utility function other than net benefit?

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        utility: A result of `exponential`, or any function `utility(cost, effect, wtp)` that works element by
            element on arrays of (draw, strategy). For a loss, return its negative.
        wtp: One or more thresholds, in money for a unit of effect.

    Returns:
        The mean utility `estimate` and its Monte Carlo standard error `se`, over `wtp` and `strategy`.

    Examples:
        In these invented draws the risky strategy has the higher mean, but the lower mean square root.

        >>> psa = hta.PSA(cost={"Safe": [0, 0], "Risky": [0, 0]}, effect={"Safe": [4, 4], "Risky": [0, 9]})
        >>> def root(cost, effect, wtp):
        ...     return np.sqrt(wtp * effect - cost)
        >>> hta.utility.expected_utility(psa, root, 100).estimate.to_series().to_dict()
        {'Safe': 20.0, 'Risky': 15.0}
    """
    return _over_thresholds(psa, wtp, lambda k: _mean_and_se(psa, _utilities(psa, utility, k)))


def eib(
    psa: PSA, utility: Utility, wtp: ArrayLike, comparator: str | None = None, *, level: float | None = None
) -> xr.Dataset:
    """The expected incremental benefit (EIB) on the scale of utility: each strategy minus the comparator.

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        utility: A result of `exponential`, or any function `utility(cost, effect, wtp)` of arrays.
        wtp: One or more thresholds, in money for a unit of effect.
        comparator: The strategy to compare with; by default the first. It is in the result, with zeros.
        level: If given, such as 0.95, the result also has a credible interval, as that of `hta.eib` does.

    Returns:
        `estimate` and its Monte Carlo standard error `se`, over `wtp` and `strategy`, with the coordinate
        `comparator`. With a `level`, `lower` and `upper` bound the incremental utility.

    Examples:
        >>> psa = hta.PSA(cost={"Safe": [0, 0], "Risky": [0, 0]}, effect={"Safe": [4, 4], "Risky": [0, 9]})
        >>> def root(cost, effect, wtp):  # an invented utility, for invented draws
        ...     return np.sqrt(wtp * effect - cost)
        >>> hta.utility.eib(psa, root, 100, comparator="Safe").estimate.to_series().to_dict()
        {'Safe': 0.0, 'Risky': -5.0}
    """
    base = psa.index(comparator, "comparator")

    def at_threshold(k: float) -> dict[str, Floats]:
        gains = _gains(psa, utility, k, base)
        summary = _mean_and_se(psa, gains)
        if level is not None:
            bounds = psa.sampling.quantile(gains, arguments.tails(level))
            summary["lower"], summary["upper"] = bounds if psa.draws > 1 else np.full_like(bounds, np.nan)
        return summary

    result = _over_thresholds(psa, wtp, at_threshold).assign_coords(comparator=psa.strategies[base])
    return result if level is None else result.assign_coords(level=level)


def evpi(psa: PSA, utility: Utility, wtp: ArrayLike) -> xr.Dataset:
    """The expected value of perfect information (EVPI) per person, on the scale of utility.

    This is the mean over draws of the highest utility, less the highest mean. For an EVPI in money under risk
    aversion, see `risk_aversion`.

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        utility: A result of `exponential`, or any function `utility(cost, effect, wtp)` of arrays.
        wtp: One or more thresholds, in money for a unit of effect.

    Returns:
        `estimate` and its Monte Carlo standard error `se`, over `wtp`.

    Examples:
        The safe strategy gives a utility of 20. In one of two invented draws, the risky one gives 30.

        >>> psa = hta.PSA(cost={"Safe": [0, 0], "Risky": [0, 0]}, effect={"Safe": [4, 4], "Risky": [0, 9]})
        >>> def root(cost, effect, wtp):
        ...     return np.sqrt(wtp * effect - cost)
        >>> float(hta.utility.evpi(psa, root, 100).estimate)
        5.0
    """

    def at_threshold(k: float) -> dict[str, Floats]:
        losses = -_gains(psa, utility, k, None)
        best = psa.sampling.mean(losses).argmin()
        return _mean_and_se(psa, losses[:, best])

    return _over_thresholds(psa, wtp, at_threshold)


def certainty_equivalent(psa: PSA, r: float, wtp: ArrayLike) -> xr.Dataset:
    """What sure net benefit is worth as much as each strategy, to a risk-averse decision maker?

    Under the `exponential` utility this is −log E[exp(−r × net benefit)] / r. It holds at any `r`, even where
    the utilities themselves are too large or too small to compute.

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        r: The risk aversion, per unit of money.
        wtp: One or more thresholds, in money for a unit of effect.

    Returns:
        `estimate`, in money, and its Monte Carlo standard error `se` by the delta method, over `wtp` and
        `strategy`.

    Examples:
        An invented even chance of 0 or 900 is worth −log((1 + exp(−0.9)) / 2) / 0.001 for sure.

        >>> psa = hta.PSA(cost={"Safe": [0, 0], "Risky": [0, 0]}, effect={"Safe": [4, 4], "Risky": [0, 9]})
        >>> hta.utility.certainty_equivalent(psa, 0.001, 100).estimate.round().to_series().to_dict()
        {'Safe': 400.0, 'Risky': 352.0}
    """

    def at_threshold(k: float) -> dict[str, Floats]:
        equivalents = _certainty_equivalents(psa, _net_benefit(psa, k), r)
        return {"estimate": equivalents.value, "se": psa.sampling.se(equivalents.influence)}

    return _over_thresholds(psa, wtp, at_threshold)


def risk_aversion(psa: PSA, r: ArrayLike, wtp: float, comparator: str | None = None) -> pd.DataFrame:
    """How does the decision change with the decision maker's aversion to risk? All results are in money.

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        r: One or more degrees of risk aversion, per unit of money, as in `exponential`.
        wtp: One threshold, in money for a unit of effect.
        comparator: The strategy that increments are against; by default the first.

    Returns:
        A row for each `r` and `strategy`. The `certainty_equivalent` falls short of mean net benefit by the
        `risk_premium`, and exceeds that of the `comparator` by `incremental`, whose Monte Carlo standard
        error is `se`. `best` marks the strategy to choose, and `evpi` is the most worth paying for perfect
        information. `effective_draws` is the number of draws on which the certainty equivalent rests.

    Examples:
        An invented even chance of 0 or 900 beats a sure 400, unless the decision maker is averse to risk.

        >>> psa = hta.PSA(cost={"Safe": [0, 0], "Risky": [0, 0]}, effect={"Safe": [4, 4], "Risky": [0, 9]})
        >>> table = hta.utility.risk_aversion(psa, [0, 0.001], 100)
        >>> table.xs("Risky", level="strategy")[["risk_premium", "incremental", "best"]].round()
               risk_premium  incremental   best
        r
        0.000           0.0         50.0   True
        0.001          98.0        -48.0  False
    """
    base = psa.index(comparator, "comparator")
    benefit = _net_benefit(psa, arguments.threshold(wtp))
    with_perfect_information = benefit.max(axis=1, keepdims=True)
    tables = {}
    for rate in np.atleast_1d(r).tolist():
        equivalents, influence = _certainty_equivalents(psa, benefit, rate)
        informed = _certainty_equivalents(psa, with_perfect_information, rate).value[0]
        # These are the draws' shares in the mean of exp(−r × net benefit).
        shares = (1 - rate * influence) * _weights(psa)[:, None]
        columns = {
            "certainty_equivalent": equivalents,
            "risk_premium": psa.sampling.mean(benefit) - equivalents if rate else 0.0,
            "incremental": equivalents - equivalents[base],
            "se": psa.sampling.se(influence - influence[:, [base]]),
            "best": equivalents == equivalents.max(),
            "evpi": informed - equivalents.max(),
            "effective_draws": [effective_sample_size(column) for column in shares.T],
            "comparator": psa.strategies[base],
        }
        tables[rate] = pd.DataFrame(columns, index=psa.strategies)
    return pd.concat(tables, names=["r", "strategy"])


def with_mix(psa: PSA, shares: Shares, *, name: str = "Mixed") -> PSA:
    """Add a mixed strategy, in which each of the others treats its share of the patients.

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        shares: Market shares that add up to one, as a list in the order of the strategies or as a dict by
            name. A strategy that a dict leaves out has no share.
        name: The name of the new strategy.

    Returns:
        The same draws with one more strategy, which comes last.

    Examples:
        >>> psa = hta.PSA({"Old": 1_000, "New": 5_000}, {"Old": 2.0, "New": 3.0})  # invented totals
        >>> hta.utility.with_mix(psa, {"Old": 0.75, "New": 0.25}).means().loc["Mixed"].to_dict()
        {'cost': 2000.0, 'effect': 2.25}
    """
    if name in psa.strategies:
        raise InputError(f"There is already a strategy called {name!r}. Give the mix another name.")
    weights = xr.DataArray(market_shares(psa, shares), dims="strategy")

    def extended(values: xr.DataArray) -> xr.DataArray:
        mix = values.dot(weights).expand_dims(strategy=[name])
        return xr.concat([values, mix], "strategy", join="exact")

    return PSA(extended(psa.cost), extended(psa.effect), psa.parameters, better=psa.better)


def mixed_loss(psa: PSA, shares: Shares, wtp: ArrayLike) -> xr.Dataset:
    """What is lost per person while several strategies share the market?

    This is the mean over draws of the highest net monetary benefit, less the mean of the mix. It is at least
    the expected value of perfect information, and the excess is what moving everyone to the best strategy
    would gain.

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        shares: Market shares, as in `with_mix`.
        wtp: One or more thresholds, in money for a unit of effect.

    Returns:
        `estimate` and its Monte Carlo standard error `se`, in money, over `wtp`.

    Examples:
        In these invented draws the old strategy's expected loss is 150, and the new one's is 50.

        >>> cost = pd.DataFrame({"Old": [0, 0], "New": [100, 100]})
        >>> effect = pd.DataFrame({"Old": [0, 0], "New": [0, 0.02]})
        >>> loss = hta.utility.mixed_loss(hta.PSA(cost, effect), {"Old": 0.75, "New": 0.25}, 20_000)
        >>> round(float(loss.estimate))
        125
    """
    unused_name = max(psa.strategies, key=len) + " mixed"
    losses = expected_loss(with_mix(psa, shares, name=unused_name), wtp)
    return losses.isel(strategy=-1, drop=True)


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


def _net_benefit(psa: PSA, wtp: float) -> Floats:
    return wtp * psa.benefit_for(wtp).values - psa.cost.values


def _weights(psa: PSA) -> Floats:
    return np.full(psa.draws, 1 / psa.draws) if psa.sampling.weights is None else psa.sampling.weights


def _utilities(psa: PSA, utility: Utility, wtp: float) -> Floats:
    """The checked result of a user's utility function, by (draw, strategy)."""
    if not callable(utility):
        raise InputError(f"utility must be a function of cost, effect and wtp, not {utility!r}.")
    values = np.asarray(utility(psa.cost.values, psa.benefit.values, wtp), dtype=float)
    if values.shape != psa.cost.shape:
        raise InputError("utility(cost, effect, wtp) must return one value for each draw and strategy.")
    require_finite(psa.cost.copy(data=values), f"At a threshold of {wtp:g}, the utility")
    return values


def _gains(psa: PSA, utility: Utility, wtp: float, comparator: int | None) -> Floats:
    """Each strategy's utility minus the comparator's or, with no comparator, minus the best in each draw."""

    def reference(values: Floats) -> Floats:
        return values.max(axis=1, keepdims=True) if comparator is None else values[:, [comparator]]

    if isinstance(utility, Exponential):
        benefit = _net_benefit(psa, wtp)
        return utility.gain(benefit, reference(benefit))
    utilities = _utilities(psa, utility, wtp)
    return utilities - reference(utilities)


class _CertaintyEquivalents(NamedTuple):
    value: Floats  # for each strategy
    influence: Floats  # each draw's first-order effect on the value, from which its standard error follows


def _certainty_equivalents(psa: PSA, benefit: Floats, r: float) -> _CertaintyEquivalents:
    """The certainty equivalent of each column of net benefits by (draw, strategy)."""
    r = exponential(r).r
    weights = _weights(psa)
    kept = weights > 0
    value = np.array([exponential_mean(column, r, weights[kept]) for column in benefit[kept].T])
    excess = np.where(kept[:, None], benefit - value, 0)
    influence = excess if r == 0 else -np.expm1(-r * excess) / r
    return _CertaintyEquivalents(value, influence)


def _mean_and_se(psa: PSA, values: Floats) -> dict[str, Floats]:
    return {"estimate": psa.sampling.mean(values), "se": psa.sampling.se(values)}


def _over_thresholds(
    psa: PSA, wtp: ArrayLike, at_threshold: Callable[[float], dict[str, Floats]]
) -> xr.Dataset:
    """Gather the variables that `at_threshold` gives, each a number or an array by strategy, over `wtp`."""
    thresholds = arguments.thresholds(wtp)
    results = [at_threshold(k) for k in thresholds.tolist()]
    coords: dict[str, ArrayLike] = {"wtp": thresholds}
    if np.ndim(results[0]["estimate"]) == 1:
        coords["strategy"] = psa.strategies
    variables = {}
    for name in results[0]:
        variables[name] = (list(coords), np.array([result[name] for result in results]))
    return arguments.like_wtp(xr.Dataset(variables, coords), wtp)
