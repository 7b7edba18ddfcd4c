"""Two direct ways to a posterior: a grid, and sampling-importance-resampling."""

from typing import NamedTuple

import numpy as np

from ...core.arguments import Floats
from ...core.errors import ConvergenceError, InputError
from ...core.weights import effective_sample_size, from_logs, systematic_resample
from .particles import OfPoints, Particles, nothing_possible
from .prior_transform import EVALUATED_AT_ONCE, FURTHEST, PriorTransform

MOST_GRID_COORDINATES = 4
# The cells along each axis of the first grid, by the number of coordinates.
FIRST_CELLS = {1: 4_000, 2: 150, 3: 40, 4: 20}
NEGLIGIBLE = 14.0  # log density below the peak
MARGIN = 1.5  # cells kept on each side of those that are not negligible
# A grid closes in on the posterior if that leaves any axis shorter than this share of its length.
WORTH_CLOSING_IN = 0.75
# The square of a cell's width over the posterior's, along an axis. Spreading draws adds 1/12 of it.
COARSEST = 0.5


class _Grid(NamedTuple):
    """A box that is cut into equal cells. Each field has a value for each coordinate."""

    low: Floats
    high: Floats
    cells: np.ndarray

    @property
    def cell_width(self) -> Floats:
        return (self.high - self.low) / self.cells

    def centres(self) -> Floats:
        """The middle of each cell, by (cell, coordinate)."""
        indices = np.indices(self.cells.tolist()).reshape(len(self.cells), -1).T
        return self.low + self.cell_width * (indices + 0.5)


def on_grid(
    prior: PriorTransform, log_likelihood: OfPoints, draws: int, budget: int, rng: np.random.Generator
) -> Particles:
    """Sum the posterior over a grid that closes in on it, and then spread draws evenly within their cells."""
    size = prior.coordinates
    if prior.has_rows or size > MOST_GRID_COORDINATES:
        raise InputError(
            f"A grid takes at most {MOST_GRID_COORDINATES} parameters, each an hta.dist distribution. "
            "Use method='smc'."
        )
    grid = _Grid(np.full(size, -FURTHEST), np.full(size, FURTHEST), np.full(size, FIRST_CELLS[size]))
    spent = 0.0
    while True:
        spent += grid.cells.prod(dtype=float)
        if spent > budget:
            raise ConvergenceError(
                f"The posterior is too narrow for a grid within {budget:,} evaluations. Use method='smc', "
                "or raise max_evaluations."
            )
        centres = grid.centres()
        log_density = log_likelihood(centres) - np.square(centres).sum(axis=1) / 2
        weights = from_logs(log_density)
        if not weights.any():
            raise nothing_possible(len(centres))
        better = _closed_in(grid, centres, log_density) or _refined(grid, log_density, weights)
        if better is None:
            break
        grid = better

    chosen = centres[rng.permutation(systematic_resample(weights, draws, rng))]
    spread = chosen + grid.cell_width * (rng.random(chosen.shape) - 0.5)
    # A draw that has been spread across the edge of what is possible goes back to its cell's centre.
    points = np.where(np.isfinite(log_likelihood(spread))[:, None], spread, chosen)
    # This is a cell's volume, times the constant of the normal density that `log_density` left out.
    log_scale = np.log(grid.cell_width / np.sqrt(2 * np.pi)).sum()
    return Particles(points, np.arange(draws), log_density.max() + np.log(weights.sum()) + log_scale)


def importance_resampling(
    prior: PriorTransform, log_likelihood: OfPoints, draws: int, budget: int, rng: np.random.Generator
) -> Particles:
    """Weight prior draws by their likelihood until the weights are worth `draws`, or the budget is spent."""
    points = np.empty((0, prior.coordinates))
    log_weights = np.empty(0)
    tried = 0
    while tried < budget and effective_sample_size(from_logs(log_weights)) < draws:
        batch = prior.random_points(min(EVALUATED_AT_ONCE, budget - tried), rng)
        tried += len(batch)
        points = np.concatenate([points, batch])
        log_weights = np.concatenate([log_weights, log_likelihood(batch)])
        # Points with no weight to speak of are dropped, to save memory.
        kept = log_weights > log_weights.max() - 2 * NEGLIGIBLE
        points = points[kept]
        log_weights = log_weights[kept]
    if not len(points):
        raise nothing_possible(tried)
    weights = from_logs(log_weights)
    chosen = systematic_resample(weights, draws, rng)
    return Particles(points[chosen], chosen, log_weights.max() + np.log(weights.sum() / tried))


def _closed_in(grid: _Grid, centres: Floats, log_density: Floats) -> _Grid | None:
    """The grid over a smaller box around the posterior, or None if it would be little smaller."""
    inside = centres[log_density > log_density.max() - NEGLIGIBLE]
    length = grid.high - grid.low
    # On a coarse grid the highest cell may be anywhere along a ridge, so a side moves by a third at most.
    low = np.clip(inside.min(axis=0) - MARGIN * grid.cell_width, grid.low, grid.low + length / 3)
    high = np.clip(inside.max(axis=0) + MARGIN * grid.cell_width, grid.high - length / 3, grid.high)
    if (high - low < WORTH_CLOSING_IN * length).any():
        return _Grid(low, high, grid.cells)
    return None


def _refined(grid: _Grid, log_density: Floats, weights: Floats) -> _Grid | None:
    """The grid with more cells along the axes that need them, or None if it is fine enough."""
    coarseness = _coarseness(log_density.reshape(grid.cells), weights.reshape(grid.cells))
    if not (coarseness > COARSEST).any():
        return None
    # Each axis gets 15% more cells than it seems to need, but at most three times as many as it has.
    factor = np.clip(1.15 * np.sqrt(coarseness / COARSEST), 1, 3)
    return _Grid(grid.low, grid.high, np.ceil(grid.cells * factor).astype(int))


def _coarseness(log_density: Floats, weights: Floats) -> Floats:
    """The square of a cell's width over the posterior's conditional standard deviation, along each axis.

    For a normal posterior that is the second difference of the log density, so this averages the latter.
    """
    by_axis = []
    for axis in range(log_density.ndim):
        with np.errstate(invalid="ignore"):
            bend = np.abs(np.diff(log_density, 2, axis=axis))
        inner_cells = range(1, weights.shape[axis] - 1)
        inner_weights = np.where(np.isfinite(bend), weights.take(inner_cells, axis=axis), 0)
        if inner_weights.any():
            by_axis.append((inner_weights * np.nan_to_num(bend, posinf=0)).sum() / inner_weights.sum())
        else:
            by_axis.append(np.inf)
    return np.array(by_axis)
