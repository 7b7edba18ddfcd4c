"""The value of one setting at which the best strategy changes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.arguments import Floats
from ...core.errors import InputError
from ...core.psa import PSA
from ...decision.envelope import switches
from ..sensitivity.summary import benefit_by_draw, best_of

MOST_SPLITS = 12
# An interval is split no nearer to an end than this share of its width, so that both parts are narrower.
MARGIN = 0.2
# Without Monte Carlo error, a line is straight if it bends by less than this share of its rise.
NEGLIGIBLE_BEND = 1e-9


class TippingPoint(NamedTuple):
    """A value of the setting, its standard error, and the positions of the best strategies on each side."""

    value: float
    se: float
    below: int
    above: int


@dataclass(frozen=True, eq=False)
class DecisionAt:
    """The decision at one value of the setting."""

    value: float
    psa: PSA
    wtp: float

    @property
    def means(self) -> Floats:
        """The expected net benefit of each strategy."""
        return self.psa.sampling.mean(benefit_by_draw(self.psa, self.wtp))

    def se(self, against: int) -> Floats:
        """The standard error of each strategy's lead over one of them."""
        benefit = benefit_by_draw(self.psa, self.wtp)
        return self.psa.sampling.se(benefit - benefit[:, [against]])


class _Crossing(NamedTuple):
    """A change of the best strategy, if net benefits were straight lines between two values."""

    share: float  # of the way from the lower value to the higher
    below: int
    above: int


def tipping_points_between(
    low: DecisionAt, high: DecisionAt, psa_at: Callable[[float], PSA], splits_left: int = MOST_SPLITS
) -> list[TippingPoint]:
    """Where the best strategy changes between two values. `psa_at` gives the PSA at any other.

    A value is tried near where straight lines would cross. If the net benefits there lie on those lines,
    within Monte Carlo error, the answer is interpolated. Otherwise each side of it is searched in turn.
    """
    start = low.means
    end = high.means
    crossings = _crossings(start, end)
    if not crossings:
        return []
    best_at_low = crossings[0].below
    share = float(np.clip(crossings[0].share, MARGIN, 1 - MARGIN))
    value = low.value + share * (high.value - low.value)
    try:
        middle = DecisionAt(value, psa_at(value), low.wtp)
    except InputError:  # The setting takes no value in between, as a count may not.
        return [TippingPoint(np.nan, np.nan, best_at_low, crossings[-1].above)]

    bend = middle.means - (start + share * (end - start))
    allowed = np.nan_to_num(middle.se(best_at_low)) + NEGLIGIBLE_BEND * np.abs(end - start).max()
    is_curved = (np.abs(bend - bend[best_at_low]) > allowed).any()
    if is_curved and splits_left > 0:
        return [
            *tipping_points_between(low, middle, psa_at, splits_left - 1),
            *tipping_points_between(middle, high, psa_at, splits_left - 1),
        ]

    slopes = (end - start) / (high.value - low.value)
    points = []
    for left, right in [(low, middle), (middle, high)]:
        for share, below, above in _crossings(left.means, right.means):
            value = left.value + share * (right.value - left.value)
            # An error in the lead moves the crossing by that error over the lead's slope.
            se = middle.se(below)[above] / abs(slopes[above] - slopes[below])
            points.append(TippingPoint(value, se, below, above))
    return points


def _crossings(start: Floats, end: Floats) -> list[_Crossing]:
    """Where the highest of the strategies' straight lines from `start` to `end` changes."""
    crossings = []
    # These are net-benefit lines, with the share of the way in place of the threshold.
    for share, below, above in switches(cost=-start, effect=end - start, first=int(best_of(start))):
        is_beyond_the_end = below == best_of(end) or end[above] <= end[below]
        if is_beyond_the_end:
            break
        crossings.append(_Crossing(share, below, above))
    return crossings
