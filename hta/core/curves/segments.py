"""Formulas that are worked out segment by segment: tables of survival, waning and floors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .formulas import Formula, gain
from .special import Array

NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(8)
SEGMENTS_PER_DOUBLING = 3
FIRST_DOUBLING = -20
BISECTIONS = 32


def stacked(rows: list[Array], ndim: int = 0) -> Array:
    """Rows that broadcast against each other, along a new first axis."""
    return np.stack(np.broadcast_arrays(np.zeros((1,) * ndim), *rows)[1:])


def pick(table: Array, row: Array) -> Array:
    """`table[row]`, element by element; the table's other axes broadcast against `row`."""
    return table.reshape(-1)[row * table[0].size + np.arange(table[0].size).reshape(table.shape[1:])]


def locate(edges: Array, t: Array) -> Array:
    """The segment (edges[i], edges[i + 1]] that holds `t`; the first and last run on."""
    last = len(edges) - 2
    if edges[0].size == 1:
        return np.searchsorted(edges.reshape(-1)[1:-1], t)
    row = np.zeros(np.broadcast_shapes(np.shape(t), edges.shape[1:]), dtype=np.intp)
    for bit in reversed(range(last.bit_length())):
        further = np.minimum(row + (1 << bit), last)
        row = np.where(pick(edges, further) < t, further, row)
    return row


def smooth_segments(formula: Formula, start: Array, stop: Array) -> Array:
    """Edges from `start` to `stop`, along a first axis, between which the curve is smooth and gentle.

    They grow geometrically, so they suit any unit of time and curves that are singular at 0.
    """
    doublings = np.log2(max(np.max(stop), 2.0**FIRST_DOUBLING))
    steps = np.arange(FIRST_DOUBLING * SEGMENTS_PER_DOUBLING, doublings * SEGMENTS_PER_DOUBLING)
    times = [*np.exp2(steps / SEGMENTS_PER_DOUBLING), *formula.kinks()]
    first, last = np.min(start), np.max(stop)
    inner = [np.clip(t, start, stop) for t in times if np.any((first < t) & (t < last))]
    ndim = max((np.ndim(values) for values in formula.parameters()), default=0)
    return np.sort(stacked([start, *inner, stop], ndim), axis=0)


def integral(function: Array, left: Array, right: Array) -> Array:
    """Gauss-Legendre quadrature over one smooth segment."""
    half = (right - left) / 2
    terms = (w * function(left + half * (1 + x)) for x, w in zip(NODES, NODE_WEIGHTS, strict=True))
    return half * sum(terms)


def running(gains: Array) -> Array:
    """Totals before each row of `gains`."""
    return np.concatenate([np.zeros_like(gains[:1]), np.cumsum(gains[:-1], axis=0)])


@dataclass(frozen=True, eq=False)
class Tabulated(Formula):
    """A constant hazard between given cumulative hazards. The last goes on, up to `known_until`."""

    times: tuple[float, ...]
    totals: tuple[Array, ...]
    known_until: float

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        times, totals = np.array(self.times), stacked(list(self.totals))
        return times, totals, (np.diff(totals, axis=0).T / np.diff(times)).T

    def cumulative_hazard(self, t: Array) -> Array:
        times, totals, rates = self._table
        row = locate(times, t)
        return pick(totals, row) + pick(rates, row) * (t - times[row])

    def hazard(self, t: Array) -> Array:
        times, _, rates = self._table
        return pick(rates, locate(times, t))

    def inverse(self, total: Array, until: Array) -> Array:
        times, totals, rates = self._table
        row = locate(totals, total)
        return times[row] + np.where(total > 0, (total - pick(totals, row)) / pick(rates, row), 0.0)

    def kinks(self) -> list[Array]:
        return list(self.times)

    def end(self) -> float:
        return self.known_until


@dataclass(frozen=True, eq=False)
class Waned(Formula):
    """h = (1 − w) h_treated + w h_untreated, where w rises in a line from 0 at `start` to 1 at `stop`.

    By parts, with D = H_untreated − H_treated: H = H_treated + w D − ∫ D dw.
    """

    treated: Formula
    untreated: Formula
    start: Array
    stop: Array

    def _share(self, t: Array) -> Array:
        return np.where(t > self.stop, 1.0, np.where(t > self.start, (t - self.start) / self._span, 0.0))

    def _gap(self, t: Array) -> Array:
        return self.untreated.cumulative_hazard(t) - self.treated.cumulative_hazard(t)

    @cached_property
    def _span(self) -> Array:
        return np.where(self.stop > self.start, self.stop - self.start, 1.0)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        edges = smooth_segments(self, self.start, self.stop)
        return edges, running(integral(self._gap, edges[:-1], edges[1:]))

    def cumulative_hazard(self, t: Array) -> Array:
        edges, areas = self._table
        within, early = np.clip(t, self.start, self.stop), np.minimum(t, self.stop)
        row = locate(edges, within)
        area = pick(areas, row) + integral(self._gap, pick(edges, row), within)
        treated, untreated = self.treated.cumulative_hazard(early), self.untreated.cumulative_hazard(early)
        shift = (within - self.start) * (untreated - treated) - area
        total = treated + np.where(t > self.start, shift / self._span, 0.0)
        total = total + np.where(t > self.stop, gain(untreated, self.untreated.cumulative_hazard(t)), 0.0)
        return np.where(np.isnan(total), np.inf, total)

    def hazard(self, t: Array) -> Array:
        share, treated, untreated = self._share(t), self.treated.hazard(t), self.untreated.hazard(t)
        return np.where(share < 1, (1 - share) * treated, 0.0) + np.where(share > 0, share * untreated, 0.0)

    def kinks(self) -> list[Array]:
        return [*super().kinks(), self.start, self.stop]

    def end(self) -> float:
        return self.untreated.end()


@dataclass(frozen=True, eq=False)
class Floored(Formula):
    """The greater of two hazards. Each segment is cut where they cross, and each part follows one curve."""

    base: Formula
    floor: Formula

    @cached_property
    def _tables(self) -> dict[float, tuple[Array, ...]]:
        return {}

    def hazard(self, t: Array) -> Array:
        return np.maximum(self.base.hazard(t), self.floor.hazard(t))

    def cumulative_hazard(self, t: Array) -> Array:
        furthest = max(float(np.max(t, initial=0.0)), 1.0)
        reach = next((known for known in self._tables if known >= furthest), 2 ** np.ceil(np.log2(furthest)))
        if reach not in self._tables:
            self._tables[reach] = self._table(reach)
        edges, crossings, floored, before, origin = self._tables[reach]
        row = locate(edges, t)
        part = 2 * row + (t > pick(crossings, row))
        followed = np.where(
            pick(floored, part), self.floor.cumulative_hazard(t), self.base.cumulative_hazard(t)
        )
        return pick(before, part) + gain(pick(origin, part), followed)

    def _table(self, reach: float) -> tuple[Array, ...]:
        edges = smooth_segments(self, 0.0, reach)
        crossings = self._crossings(edges[:-1], edges[1:])
        cuts = np.empty((2 * len(crossings) + 1, *crossings.shape[1:]))
        cuts[::2], cuts[1::2] = edges, crossings
        base, floor = np.broadcast_arrays(
            self.base.cumulative_hazard(cuts), self.floor.cumulative_hazard(cuts)
        )
        base_gain, floor_gain = gain(base[:-1], base[1:]), gain(floor[:-1], floor[1:])
        floored = floor_gain > base_gain
        before = running(np.maximum(base_gain, floor_gain))
        return edges, crossings, floored, before, np.where(floored, floor[:-1], base[:-1])

    def _crossings(self, left: Array, right: Array) -> Array:
        """Where the hazards cross in each segment, or its right edge if they do not."""
        inset = 1e-9 * (right - left)
        starts_below = self._below(left + inset)
        crosses = starts_below != self._below(right - inset)
        found = np.nonzero(crosses)
        crossings = np.array(np.broadcast_to(right, crosses.shape))
        if crosses.any():
            few = self.at(crosses.shape, found)
            low, high = np.broadcast_to(left, crosses.shape)[found], crossings[found]
            for _ in range(BISECTIONS):
                middle = (low + high) / 2
                early = few._below(middle) == starts_below[found]
                low, high = np.where(early, middle, low), np.where(early, high, middle)
            crossings[found] = high
        return crossings

    def _below(self, t: Array) -> Array:
        return self.base.hazard(t) < self.floor.hazard(t)
