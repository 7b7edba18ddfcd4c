"""The net-benefit envelope: which strategy is best as the threshold rises.

A strategy's net benefit, wtp × effect − cost, is a straight line in the threshold `wtp`. The envelope is the
highest of those lines. It is walked from left to right by repeating one step: the strategy that leads now
keeps the lead until the threshold reaches the lowest incremental cost-effectiveness ratio (ICER) of a more
effective strategy against it.

`switches` takes that step for one set of lines, such as the means, and gives exact thresholds.
`winning_ranges` takes it for many draws side by side, and gives positions in a list of thresholds.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arguments import Floats
from ..core.weights import Positions

# ICERs that differ by less than this share of their size are equal, so their strategies lie on one line.
SAME_ICER = 1e-11
# Net benefits in one draw that differ by less than this share of their size are tied.
TIE = 4 * np.finfo(float).eps
# This stands in for an extra cost of zero or less, so that it can be divided by.
TINY_COST = 1e-300
# About this many draws × strategies are walked together, so that they fit in the processor's cache.
VALUES_IN_CACHE = 50_000


def _effect_per_cost(extra_cost: Floats, extra_effect: Floats) -> Floats:
    """The reciprocal of each ICER against the leader. The strategy with the largest overtakes it first.

    A strategy that is no more effective never overtakes, and gets 0. With the ICER itself that case would
    need a masked division, which is slower.
    """
    with np.errstate(over="ignore"):
        return np.maximum(extra_effect, 0) / np.maximum(extra_cost, TINY_COST)


class Switch(NamedTuple):
    """A threshold at which the best strategy changes, with the positions of the two strategies."""

    wtp: float
    below: int
    above: int


def cheapest(cost: Floats, effect: Floats) -> int:
    """The strategy that is best just above a threshold of 0: the most effective of the least costly."""
    return int(np.lexsort((-effect, cost))[0])


def most_effective(cost: Floats, effect: Floats) -> int:
    """The strategy that is best at the highest thresholds: the least costly of the most effective."""
    return int(np.lexsort((cost, -effect))[0])


def switches(cost: Floats, effect: Floats, first: int, *, keep_collinear: bool = False) -> Iterator[Switch]:
    """Each change of the best strategy, in order of rising threshold.

    Args:
        cost: One cost for each strategy.
        effect: One effect for each strategy.
        first: The strategy that is best at a threshold of 0.
        keep_collinear: Where several strategies overtake at one threshold, pass through each of them. By
            default the walk goes straight to the most effective.
    """
    leader = first
    while True:
        extra_cost = cost - cost[leader]
        extra_effect = effect - effect[leader]
        effect_per_cost = _effect_per_cost(extra_cost, extra_effect)
        highest = effect_per_cost.max()
        if not highest > 0:
            return
        overtaking = np.flatnonzero(effect_per_cost >= (1 - SAME_ICER) * highest)
        if keep_collinear:
            chosen = cheapest(cost[overtaking], effect[overtaking])
        else:
            chosen = most_effective(cost[overtaking], effect[overtaking])
        successor = int(overtaking[chosen])
        yield Switch(float(extra_cost[successor] / extra_effect[successor]), leader, successor)
        leader = successor


class WinningRanges(NamedTuple):
    """Runs of neighbouring thresholds over which a strategy wins a draw, with one entry for each run."""

    strategy: Positions
    draw: Positions
    start: Positions  # the position of the run's first threshold
    end: Positions  # the position after its last threshold
    share: Floats  # 1, or 1/m for each of m strategies that tie

    def totals(self, amount: Floats, group: Positions, shape: tuple[int, int]) -> Floats:
        """The sum of `amount` over the runs of each `group` that cover each threshold.

        `shape` is that of the result, (groups, thresholds). An amount is added where its run starts and taken
        away where it ends, so that a cumulative sum fills in all the thresholds between.
        """
        groups, thresholds = shape
        width = thresholds + 1
        changes = np.bincount(group * width + self.start, amount, groups * width)
        changes -= np.bincount(group * width + self.end, amount, groups * width)
        return changes.reshape(groups, width)[:, :-1].cumsum(axis=1)


def winning_ranges(cost: Floats, effect: Floats, wtp: Floats, *, beating: int | None = None) -> WinningRanges:
    """The winners of every draw at every threshold.

    The work grows with the number of times that a draw's winner changes, and hardly with the number of
    thresholds.

    Args:
        cost: Costs by (strategy, draw).
        effect: Effects by (strategy, draw).
        wtp: Thresholds in ascending order.
        beating: Leave out the runs in which this strategy wins or ties for the lead.
    """
    draws = cost.shape[1]
    blocks = max(1, min(draws, cost.size // VALUES_IN_CACHE))
    steps: list[WinningRanges] = []
    for block in range(blocks):
        lines = _Lines.of(cost, effect, slice(block * draws // blocks, (block + 1) * draws // blocks))
        steps += _walk(lines, wtp, beating)
    return WinningRanges(*(np.concatenate(parts) for parts in zip(*steps, strict=True)))


def _walk(lines: "_Lines", wtp: Floats, beating: int | None) -> Iterator[WinningRanges]:
    """Move every draw from one crossing to the next, and yield the runs that each such step passes over."""
    start = np.zeros_like(lines.draw)
    while len(lines.draw):
        wins = lines.winners(wtp[start])
        # Flat positions in a (strategy, draw) array are much faster to look up than pairs of positions.
        cell = np.flatnonzero(wins)
        strategy = cell // len(lines.draw)
        column = cell - strategy * len(lines.draw)

        end = start + 1
        if len(wtp) > 1:
            crossing = lines.next_crossing(wins, cell, column, wtp[-1])
            end = np.maximum(end, np.searchsorted(wtp, crossing))

        share = np.ones(len(cell))
        if len(cell) > len(lines.draw):
            share /= np.bincount(column)[column]
        if beating is not None:
            beaten = np.flatnonzero(~wins[beating][column])
            strategy, column, share = strategy[beaten], column[beaten], share[beaten]
        yield WinningRanges(strategy, lines.draw[column], start[column], end[column], share)

        unfinished = np.flatnonzero(end < len(wtp))
        lines = lines.select(unfinished)
        start = end[unfinished]


@dataclass(frozen=True)
class _Lines:
    """The net-benefit lines of the draws that have not yet been followed to the last threshold."""

    cost: Floats  # (strategy, draw)
    effect: Floats
    draw: Positions  # where each of these draws lies among all of them
    cost_rounding: Floats  # the difference, in each draw, that rounding alone can cause
    effect_rounding: Floats

    @classmethod
    def of(cls, cost: Floats, effect: Floats, draws: slice) -> "_Lines":
        cost = np.ascontiguousarray(cost[:, draws])
        effect = np.ascontiguousarray(effect[:, draws])
        return cls(
            cost,
            effect,
            draw=np.arange(draws.start, draws.stop),
            cost_rounding=TIE * np.abs(cost).max(axis=0),
            effect_rounding=TIE * np.abs(effect).max(axis=0),
        )

    def select(self, columns: Positions) -> "_Lines":
        return _Lines(
            self.cost.take(columns, axis=1),
            self.effect.take(columns, axis=1),
            self.draw[columns],
            self.cost_rounding[columns],
            self.effect_rounding[columns],
        )

    def winners(self, wtp: Floats) -> NDArray[np.bool_]:
        """Whether each strategy wins or ties for the lead, given one threshold for each draw."""
        benefit = wtp * self.effect - self.cost
        return benefit >= benefit.max(axis=0) - self._rounding(wtp)

    def next_crossing(
        self, wins: NDArray[np.bool_], cell: Positions, column: Positions, highest_wtp: float
    ) -> Floats:
        """The threshold below which each draw's winners are sure to stay the same.

        `cell` holds the flat positions of the winners in `wins`, and `column` the draw of each.
        """
        leader = np.empty_like(self.draw)
        leader[column] = cell  # Any one of a draw's winners will do.
        extra_effect = self.effect - self.effect.take(leader)
        extra_cost = self.cost - self.cost.take(leader)
        # Stop a little short of each crossing, so that a tie there is judged directly in the next step.
        extra_cost -= 2 * self._rounding(highest_wtp)
        highest = _effect_per_cost(extra_cost, extra_effect * ~wins).max(axis=0)
        with np.errstate(divide="ignore", over="ignore"):
            crossing = 1 / np.abs(highest)  # The absolute value turns −0 into 0, which gives +∞.
        if len(cell) > len(self.draw):
            # Winners with different effects tie at this threshold only, so the next must be judged afresh.
            diverging = np.abs(extra_effect.take(cell)) > self.effect_rounding[column]
            crossing[column[diverging]] = 0
        return crossing

    def _rounding(self, wtp: float | Floats) -> Floats:
        """The difference in net benefit that rounding alone can cause in each draw."""
        return wtp * self.effect_rounding + self.cost_rounding
