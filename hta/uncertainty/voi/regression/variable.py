"""One predictor, and the shapes that its effect can take.

A shape is a function of one variable, and is known by its number. Shape 0 is the variable itself. The others
are tabulated over fine bins of its ranks, so that all of them are tried for the price of one pass over the
draws. In order of number they are powers, cosines of the rank, sinusoids, hinges, triangular bumps ("hats")
and steps. A term of a regression is a product of shapes of different variables.
"""

from copy import copy
from functools import cached_property
from math import isqrt

import numpy as np

from ....core.arguments import Floats
from ....core.rounding import varies
from ....core.weights import Positions

Term = tuple[tuple[int, int], ...]  # (variable, shape) pairs in ascending order; () is the constant
Rows = slice | Positions

MOST_BINS = 2_048
BINS_PER_ROOT_DRAW = 5
NEAR_BINS = 4  # how far a step can be moved from where the search put it
LEAST_RELATIVE_RANGE = 1e-14  # Values that are closer together than this are constant.

LINEAR, SQUARE, CUBE = 0, 2, 4
POWERS = 6  # the variable and its normal score, each to the powers 1, 2 and 3
COSINES = np.arange(1, 25)
FREQUENCIES = np.concatenate([np.arange(1, 32), np.arange(32, 80, 2)])  # radians per standard deviation
HINGE_RANKS = 1 / (1 + np.exp(np.linspace(5.6, -5.6, 33)))  # from 0.4% to 99.6%, closest in the tails
HINGE_SIDES = np.where(HINGE_RANKS < 0.5, -1, 1)  # Each hinge rises towards the nearer tail.
HAT_WIDTHS = np.concatenate([np.full(2**level - 1, 0.5**level) for level in range(1, 7)])
HAT_RANKS = np.concatenate([np.arange(1, 2**level) / 2**level for level in range(1, 7)])
FIRST_HINGE = POWERS + len(COSINES) + 2 * len(FREQUENCIES)
TABULATED = FIRST_HINGE + len(HINGE_RANKS) + len(HAT_RANKS)  # Shape TABULATED + i is a step after bin i.
UNBOUNDED = {SQUARE, CUBE, *range(FIRST_HINGE, FIRST_HINGE + len(HINGE_RANKS))}

# A penalty is minus the log of a prior probability. Plain shapes have small ones, and so enter more easily.
SHAPE_PENALTY = np.concatenate(
    [
        [0, 3.5, 3, 3.5, 4.5, 4.5],  # the powers
        3.5 + np.log(COSINES),
        np.full(TABULATED + MOST_BINS, 8.0),  # all the rest
    ]
)


def cosine(order: int) -> int:
    """The number of the shape cos(π × order × rank), which is bounded however heavy the variable's tails."""
    return POWERS + order - 1


def normal_score(rank: Floats) -> Floats:
    """Tukey's approximation to the normal quantile of ranks between 0 and 1."""
    inside = np.clip(rank, 1e-12, 1 - 1e-12)
    return 4.91 * (inside**0.14 - (1 - inside) ** 0.14)


def is_step(shape: int) -> bool:
    """Whether a shape is a step, which is positive up to some value of the variable and negative above it."""
    return shape >= TABULATED


def is_constant(values: Floats) -> bool:
    """Whether values differ by rounding alone, so that they can neither predict nor be predicted."""
    return not varies(values, tolerance=LEAST_RELATIVE_RANGE)


class Variable:
    """A predictor that is not constant. Every shape has mean 0 and variance 1 under `weights`.

    Args:
        values: The predictor in each draw.
        weights: The weight of each draw. They add up to one.
        penalty: The extra penalty on the first term to use this variable, if it was tuned to the draws.
    """

    def __init__(self, values: Floats, weights: Floats, penalty: float = 0.0) -> None:
        centred = values - weights @ values
        centred /= np.abs(centred).max()  # so that squares neither overflow nor underflow
        self.standard = centred / np.sqrt(weights @ np.square(centred))
        self.penalty = penalty
        self.bin = _bins(self.standard, weights, min(MOST_BINS, BINS_PER_ROOT_DRAW * isqrt(len(values))))
        # For each bin: its weight, its rank from 0 to 1, and the mean of its standardised values.
        self.mass = np.bincount(self.bin, weights)
        self.rank = np.cumsum(self.mass) - self.mass / 2
        self.centre = np.bincount(self.bin, weights * self.standard) / self.mass
        self._moved_steps: dict[int, float] = {}  # the last standardised value below each

    def values(self, shape: int, rows: Rows = slice(None)) -> Floats:
        """A shape at each draw."""
        if shape == LINEAR:
            return self.standard[rows]
        if shape in self._moved_steps:
            below, above = self.by_bin(shape)[[0, -1]]
            return np.where(self.standard[rows] <= self._moved_steps[shape], below, above)
        if shape not in UNBOUNDED or not self.table[shape].any():
            return self.by_bin(shape).take(self.bin[rows])
        # These can nearly cancel the variable itself, which would magnify any error from binning.
        binned = self._unbounded(shape, self.centre)
        mean = binned @ self.mass
        sd = np.sqrt(np.square(binned - mean) @ self.mass)
        return (self._unbounded(shape, self.standard[rows]) - mean) / sd

    def by_bin(self, shape: int) -> Floats:
        """A shape at each bin."""
        if not is_step(shape):
            return self.table[shape]
        step = np.arange(len(self.mass)) <= shape - TABULATED
        return self._standardised(step[None].astype(float))[0]

    def step_height(self, shape: int) -> float:
        """A step's value below its edge, less its value above."""
        return float(np.ptp(self.by_bin(shape)))

    def draws_near(self, shape: int) -> Positions:
        """The draws in the bins on either side of a step, in ascending order of this variable."""
        rows = np.flatnonzero(np.abs(self.bin - (shape - TABULATED + 0.5)) < NEAR_BINS)
        return rows[np.argsort(self.standard[rows])]

    def with_step_at(self, shape: int, last_below: float) -> "Variable":
        """A copy whose `values` put a step just after a standardised value, which need not end a bin."""
        moved = copy(self)
        moved._moved_steps = self._moved_steps | {shape: last_below}
        return moved

    def cosine_values(self, order: int, rows: slice) -> Floats:
        """`values(cosine(order))` without building the table, for screening many variables."""
        by_bin = self._standardised(np.cos(np.pi * order * self.rank)[None])[0]
        return by_bin.take(self.bin[rows])

    def project(self, by_bin: Floats, *, squared: bool = False) -> Floats:
        """Inner products of each row with every shape, or its square. Steps are left as 0 and 1."""
        table = self._squares if squared else self.table
        with_steps = np.cumsum(by_bin, axis=-1)[..., :-1]
        return np.concatenate([by_bin @ table.T, with_steps], axis=-1)

    @cached_property
    def table(self) -> Floats:
        """Every shape but the steps, by (shape, bin)."""
        z = self.centre
        rank = self.rank
        score = normal_score(rank)
        powers = [z, score, self._unbounded(SQUARE, z), score**2, self._unbounded(CUBE, z), score * score**2]
        # Sines and cosines are much faster in single precision.
        cosines = np.cos(np.outer(np.pi * COSINES, rank).astype(np.float32))
        phase = np.outer(FREQUENCIES, z).astype(np.float32)
        hinges = np.maximum(HINGE_SIDES[:, None] * (z - self._knots[:, None]), 0)
        hats = np.maximum(1 - np.abs(rank - HAT_RANKS[:, None]) / HAT_WIDTHS[:, None], 0)
        shapes = np.concatenate([np.array(powers), cosines, np.cos(phase), np.sin(phase), hinges, hats])
        return self._standardised(shapes)

    def _unbounded(self, shape: int, z: Floats) -> Floats:
        """The square, the cube or a hinge of standardised values."""
        if shape == SQUARE:
            return z * z
        if shape == CUBE:
            return z * z * z
        hinge = shape - FIRST_HINGE
        return np.maximum(HINGE_SIDES[hinge] * (z - self._knots[hinge]), 0)

    @cached_property
    def _knots(self) -> Floats:
        return np.interp(HINGE_RANKS, self.rank, self.centre)

    @cached_property
    def _squares(self) -> Floats:
        return np.square(self.table)

    def _standardised(self, shapes: Floats) -> Floats:
        """Give each row mean 0 and variance 1, in place. A constant row becomes all zeros."""
        mean_square = np.square(shapes) @ self.mass
        shapes -= (shapes @ self.mass)[:, None]
        variance = np.square(shapes) @ self.mass
        shapes /= np.sqrt(np.where(variance > 1e-10 * mean_square, variance, np.inf))[:, None]
        return shapes


def product(variables: list[Variable], term: Term, rows: Rows = slice(None)) -> Floats:
    """A term at each draw."""
    if not term:
        return np.ones(len(variables[0].bin[rows]))
    variable, shape = term[0]
    values = variables[variable].values(shape, rows)
    for variable, shape in term[1:]:
        values = values * variables[variable].values(shape, rows)
    return values


def _bins(values: Floats, weights: Floats, most: int) -> Positions:
    """The bin of each value. Bins are narrowest in the tails, and equal values always share one."""
    _, distinct = np.unique(values, return_inverse=True)
    mass = np.bincount(distinct, weights)
    if len(mass) <= most:
        return distinct
    edges = (1 - np.cos(np.pi * np.arange(1, most) / most)) / 2
    starts_a_bin = np.zeros(len(mass) + 1, dtype=np.intp)
    starts_a_bin[np.searchsorted(np.cumsum(mass) - mass / 2, edges)] = 1
    starts_a_bin[0] = 0
    return np.cumsum(starts_a_bin).take(distinct)
