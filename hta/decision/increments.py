"""Comparisons of means: incremental cost-effectiveness ratios, dominance and the efficiency frontier."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arguments import Floats
from ..core.direction import sign_of
from ..core.psa import PSA
from ..core.rounding import ROUNDING
from . import envelope

STANDARD_ERRORS = ["incremental_cost_se", "incremental_effect_se", "icer_se"]
INCREMENTAL_COLUMNS = [
    "cost",
    "effect",
    "icer",
    "status",
    "comparator",
    "incremental_cost",
    "incremental_effect",
    "dominated_by",
    "cost_se",
    "effect_se",
    *STANDARD_ERRORS,
]
PAIRWISE_COLUMNS = [
    "comparator",
    "incremental_cost",
    "incremental_effect",
    "icer",
    "quadrant",
    "dominance",
    *STANDARD_ERRORS,
]
WORD_FOR_SIGN = {-1: "less", 0: "equally", 1: "more"}


def incremental(psa: PSA) -> pd.DataFrame:
    """The fully incremental analysis: which strategies are efficient, and at what cost per unit of effect?

    A strategy is dominated if another costs no more and achieves no less, and is better in one of the two. It
    is extendedly dominated if a mix of two others does that. The rest make up the efficiency frontier, along
    which each has an incremental cost-effectiveness ratio (ICER) against the one before. Where lower
    effects are better, a gain is a negative `incremental_effect`, and the ICER is the cost of a unit averted.

    Args:
        psa: The result of a probabilistic sensitivity analysis. A single draw will do.

    Returns:
        A row for each strategy, in the PSA's order, with its mean `cost` and `effect`. `status` is
        "frontier", "dominated" or "extendedly dominated", and `dominated_by` names a dominating strategy.
        On the frontier, `incremental_cost`, `incremental_effect` and `icer` are against the `comparator`,
        which is the previous strategy on it; the cheapest has none. Columns that end in `_se` hold Monte
        Carlo standard errors.

    Examples:
        With these invented totals, surgery buys health more cheaply than the drug does.

        >>> cost = {"Usual care": 1_000, "Drug": 9_000, "Surgery": 11_000}
        >>> effect = {"Usual care": 5.0, "Drug": 5.25, "Surgery": 6.0}
        >>> table = hta.incremental(hta.PSA(cost, effect))
        >>> table["status"].tolist()
        ['frontier', 'extendedly dominated', 'frontier']
        >>> table.loc["Surgery", "comparator"], float(table.loc["Surgery", "icer"])
        ('Usual care', 10000.0)
    """
    means = _Means(psa)
    names = psa.strategies
    rows: list[dict[str, object]] = []
    for strategy in range(len(names)):
        dominant = means.dominated_by(strategy)
        if dominant is None:
            rows.append({"status": "extendedly dominated"})  # unless it turns out to be on the frontier
        else:
            rows.append({"status": "dominated", "dominated_by": names[dominant]})

    cheapest = envelope.cheapest(means.cost, means.benefit)
    for strategy in means.identical_to(cheapest):
        rows[strategy] = {"status": "frontier"}
    for switch in envelope.switches(means.cost, means.benefit, cheapest, keep_collinear=True):
        for strategy in means.identical_to(switch.above):
            increments = means.increments(strategy, switch.below)
            rows[strategy] = {"status": "frontier", "comparator": names[switch.below], **increments._asdict()}

    table = pd.DataFrame(rows, index=pd.Index(names, name="strategy"), columns=INCREMENTAL_COLUMNS)
    return table.assign(
        cost=means.cost,
        effect=sign_of(psa.better) * means.benefit,
        cost_se=psa.sampling.se(psa.cost.values),
        effect_se=psa.sampling.se(psa.effect.values),
    )


def pairwise(psa: PSA, comparator: str | None = None) -> pd.DataFrame:
    """How does each strategy compare with one of them? Increments are the strategy minus the comparator.

    The incremental cost-effectiveness ratio (ICER) is given only where there is a trade-off, so it is never
    negative or infinite. For a strategy that is less costly and less effective, it is the saving for each
    unit of effect given up.

    Args:
        psa: The result of a probabilistic sensitivity analysis. A single draw will do.
        comparator: The strategy to compare with; by default the first.

    Returns:
        A row for each other strategy, with the `comparator`, the mean `incremental_cost` and
        `incremental_effect`, and the `icer`. `quadrant` says in words where the mean increments lie, and
        `dominance` is "trade-off", "dominant", "dominated" or "equal". Columns that end in `_se` hold Monte
        Carlo standard errors; that of the ICER is by the delta method.

    Examples:
        >>> cost = {"Usual care": 1_000, "Drug": 9_000, "Exercise": 800}  # invented totals
        >>> effect = {"Usual care": 5.0, "Drug": 5.25, "Exercise": 5.1}
        >>> hta.pairwise(hta.PSA(cost, effect))[["incremental_cost", "icer", "dominance"]]
                  incremental_cost     icer  dominance
        strategy
        Drug                8000.0  32000.0  trade-off
        Exercise            -200.0      NaN   dominant
    """
    base = psa.index(comparator, "comparator")
    means = _Means(psa)
    names = psa.strategies
    rows = {}
    for strategy, name in enumerate(names):
        if strategy == base:
            continue
        increments = means.increments(strategy, base)
        cost_sign = int(np.sign(increments.incremental_cost))
        effect_sign = sign_of(psa.better) * int(np.sign(increments.incremental_effect))
        rows[name] = {
            "comparator": names[base],
            "quadrant": f"{WORD_FOR_SIGN[cost_sign]} costly, {WORD_FOR_SIGN[effect_sign]} effective",
            "dominance": _dominance(cost_sign, effect_sign),
            **increments._asdict(),
        }
    index = pd.Index(list(rows), name="strategy")
    return pd.DataFrame(list(rows.values()), index=index, columns=PAIRWISE_COLUMNS)


def break_even(psa: PSA) -> pd.DataFrame:
    """At which thresholds does the strategy with the highest expected net benefit change?

    These are the incremental cost-effectiveness ratios along the efficiency frontier. They are exact, and do
    not come from a grid of thresholds.

    Args:
        psa: The result of a probabilistic sensitivity analysis. A single draw will do.

    Returns:
        A row for each change, in ascending order: the threshold `wtp` in money for a unit of effect, its
        Monte Carlo standard error `se`, and the strategies that are best just `below` and `above` it. There
        are no rows if one strategy is best at every threshold.

    Examples:
        >>> cost = {"Usual care": 1_000, "Drug": 3_000, "Surgery": 18_000}  # invented totals
        >>> effect = {"Usual care": 5.0, "Drug": 5.5, "Surgery": 6.0}
        >>> hta.break_even(hta.PSA(cost, effect))[["wtp", "below", "above"]]
               wtp       below    above
        0   4000.0  Usual care     Drug
        1  30000.0        Drug  Surgery
    """
    means = _Means(psa)
    names = psa.strategies
    cheapest = envelope.cheapest(means.cost, means.benefit)
    rows = []
    for switch in envelope.switches(means.cost, means.benefit, cheapest):
        se = means.increments(switch.above, switch.below).icer_se
        rows.append((switch.wtp, se, names[switch.below], names[switch.above]))
    return pd.DataFrame(rows, columns=["wtp", "se", "below", "above"])


class _Increments(NamedTuple):
    """One strategy minus another. The fields are columns of the tables."""

    incremental_cost: float
    incremental_effect: float
    icer: float
    incremental_cost_se: float
    incremental_effect_se: float
    icer_se: float


class _Means:
    """The mean cost and benefit of each strategy, and comparisons of strategies given by position."""

    def __init__(self, psa: PSA) -> None:
        self._sampling = psa.sampling
        self._cost_draws = psa.cost.values
        self._benefit_draws = psa.benefit.values
        self._sign = sign_of(psa.better)
        self.cost = _merge_rounding(psa.sampling.mean(self._cost_draws))
        self.benefit = _merge_rounding(psa.sampling.mean(self._benefit_draws))

    def identical_to(self, strategy: int) -> list[int]:
        """The strategies with the same cost and effect as this one, itself included."""
        same = (self.cost == self.cost[strategy]) & (self.benefit == self.benefit[strategy])
        return np.flatnonzero(same).tolist()

    def dominated_by(self, strategy: int) -> int | None:
        """The most effective of the strategies that dominate this one, if any does."""
        no_worse = (self.cost <= self.cost[strategy]) & (self.benefit >= self.benefit[strategy])
        better = (self.cost < self.cost[strategy]) | (self.benefit > self.benefit[strategy])
        rivals = np.flatnonzero(no_worse & better)
        if not len(rivals):
            return None
        return int(rivals[envelope.most_effective(self.cost[rivals], self.benefit[rivals])])

    def increments(self, strategy: int, comparator: int) -> _Increments:
        extra_cost = float(self.cost[strategy] - self.cost[comparator])
        extra_benefit = float(self.benefit[strategy] - self.benefit[comparator])
        cost_by_draw = self._cost_draws[:, strategy] - self._cost_draws[:, comparator]
        benefit_by_draw = self._benefit_draws[:, strategy] - self._benefit_draws[:, comparator]
        icer = icer_se = np.nan
        if extra_benefit != 0 and np.sign(extra_cost) == np.sign(extra_benefit):
            icer = extra_cost / extra_benefit
            # This is the delta method for a ratio of two means.
            icer_se = float(self._sampling.se(cost_by_draw - icer * benefit_by_draw)) / abs(extra_benefit)
        return _Increments(
            incremental_cost=extra_cost,
            incremental_effect=self._sign * extra_benefit,
            icer=icer,
            incremental_cost_se=float(self._sampling.se(cost_by_draw)),
            incremental_effect_se=float(self._sampling.se(benefit_by_draw)),
            icer_se=icer_se,
        )


def _merge_rounding(means: Floats) -> Floats:
    """Make equal the means that differ by rounding alone, so that rounding never counts as a gain."""
    for lower, higher in itertools.pairwise(np.argsort(means)):
        if means[higher] - means[lower] <= ROUNDING * abs(means[lower]):
            means[higher] = means[lower]
    return means


def _dominance(cost_sign: int, effect_sign: int) -> str:
    """The verdict on a strategy, from the signs of its incremental cost and effect."""
    if effect_sign > cost_sign:
        return "dominant"
    if effect_sign < cost_sign:
        return "dominated"
    return "equal" if effect_sign == 0 else "trade-off"
