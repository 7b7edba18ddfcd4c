"""The value of one setting at which the best strategy changes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.arguments import Floats
from ...core.errors import InputError
from ...core.psa import PSA
from ...decision.envelope import switches
from ..sensitivity.deterministic import best_of

MOST_STEPS = 12

Tip = tuple[float, float, int, int]  # the value, its error, and the best strategies below and above it


@dataclass(frozen=True, eq=False)
class Point:
    """The decision at one value of the setting."""

    value: float
    psa: PSA
    wtp: float

    @property
    def means(self) -> Floats:
        return self.psa.sampling.mean(self._benefit)

    def se(self, against: int) -> Floats:
        """The error of each strategy's lead over one of them."""
        return self.psa.sampling.se(self._benefit - self._benefit[:, [against]])

    @property
    def _benefit(self) -> Floats:
        return self.wtp * self.psa.effect.values - self.psa.cost.values


def tips(low: Point, high: Point, at: Callable[[float], PSA], steps: int = MOST_STEPS) -> list[Tip]:
    """Narrow the interval until net benefit is straight within Monte Carlo error, and then interpolate."""
    start, end = low.means, high.means
    crossings = _crossings(start, end)
    if not crossings:
        return []
    part, best = float(np.clip(crossings[0][0], 0.2, 0.8)), crossings[0][1]
    value = low.value + part * (high.value - low.value)
    try:
        middle = Point(value, at(value), low.wtp)
    except InputError:  # The setting takes no value in between, as a count may not.
        return [(np.nan, np.nan, best, crossings[-1][2])]
    bend = middle.means - (start + part * (end - start))
    allowed = np.nan_to_num(middle.se(best)) + 1e-9 * np.abs(end - start).max()
    halves = (low, middle), (middle, high)
    if steps and (np.abs(bend - bend[best]) > allowed).any():
        return [tip for half in halves for tip in tips(*half, at, steps - 1)]
    slope = (end - start) / (high.value - low.value)
    return [
        (
            one.value + share * (other.value - one.value),
            middle.se(below)[above] / abs(slope[above] - slope[below]),
            below,
            above,
        )
        for one, other in halves
        for share, below, above in _crossings(one.means, other.means)
    ]


def _crossings(start: Floats, end: Floats) -> list[tuple[float, int, int]]:
    """Where the highest of the straight lines from `start` to `end` changes, as a share of the way."""
    found: list[tuple[float, int, int]] = []
    # These are net-benefit lines, with the share of the way in place of the threshold.
    for share, below, above in switches(cost=-start, effect=end - start, first=int(best_of(start))):
        if below == best_of(end) or end[above] <= end[below]:
            break
        found.append((share, below, above))
    return found
