"""Two direct ways to a posterior: a grid, and sampling-importance-resampling."""

import numpy as np

from ...core.arguments import Floats
from ...core.errors import ConvergenceError, InputError
from ...core.weights import effective_sample_size, from_logs, systematic_resample
from .particles import Particles, Score
from .space import EVALUATED_AT_ONCE, FURTHEST, Space

MOST_GRID_COORDINATES = 4
FIRST_POINTS = {1: 4_000, 2: 150, 3: 40, 4: 20}
NEGLIGIBLE = 14.0  # log density below the peak
# The square of a cell's width over the posterior's, along an axis. Spreading draws adds 1/12 of it.
COARSEST = 0.5


def grid(space: Space, log_likelihood: Score, draws: int, budget: int, rng: np.random.Generator) -> Particles:
    """Sum the posterior over a grid that closes in on it, then spread draws evenly within their cells."""
    if space.has_rows or space.size > MOST_GRID_COORDINATES:
        raise InputError(
            f"A grid takes at most {MOST_GRID_COORDINATES} parameters, each an hta.dist distribution. "
            "Use method='smc'."
        )
    size, spent = space.size, 0
    low, high, points = np.full(size, -FURTHEST), np.full(size, FURTHEST), np.full(size, FIRST_POINTS[size])
    while (spent := spent + points.prod(dtype=float)) <= budget:
        width = (high - low) / points
        centres = low + width * (np.indices(points.tolist()).reshape(size, -1).T + 0.5)
        density = log_likelihood(centres) - np.square(centres).sum(axis=1) / 2
        weights = from_logs(density)
        if not weights.any():
            raise impossible(len(centres))
        inside = centres[density > density.max() - NEGLIGIBLE]
        # On a coarse grid the highest cell may be anywhere along a ridge, so close in by stages.
        new_low = np.clip(inside.min(axis=0) - 1.5 * width, low, low + (high - low) / 3)
        new_high = np.clip(inside.max(axis=0) + 1.5 * width, high - (high - low) / 3, high)
        coarseness = _coarseness(density.reshape(points), weights.reshape(points))
        if ((new_high - new_low) < 0.75 * (high - low)).any():
            low, high = new_low, new_high
        elif (coarseness > COARSEST).any():
            points = np.ceil(points * np.clip(1.15 * np.sqrt(coarseness / COARSEST), 1, 3)).astype(int)
        else:
            chosen = centres[rng.permutation(systematic_resample(weights, draws, rng))]
            spread = chosen + width * (rng.random(chosen.shape) - 0.5)
            position = np.where(np.isfinite(log_likelihood(spread))[:, None], spread, chosen)
            volume = np.log(width / np.sqrt(2 * np.pi)).sum()
            return Particles(position, np.arange(draws), density.max() + np.log(weights.sum()) + volume)
    raise ConvergenceError(
        f"The posterior is too narrow for a grid within {budget:,} evaluations. Use method='smc', or raise "
        "max_evaluations."
    )


def resampling(
    space: Space, log_likelihood: Score, draws: int, budget: int, rng: np.random.Generator
) -> Particles:
    """Weight prior draws by their likelihood until the weights are worth `draws`, or the budget is spent."""
    position, scores, tried = np.empty((0, space.size)), np.empty(0), 0
    while tried < budget and effective_sample_size(from_logs(scores)) < draws:
        batch = rng.standard_normal((min(EVALUATED_AT_ONCE, budget - tried), space.size))
        tried += len(batch)
        position, scores = np.concatenate([position, batch]), np.concatenate([scores, log_likelihood(batch)])
        kept = scores > scores.max() - 2 * NEGLIGIBLE
        position, scores = position[kept], scores[kept]
    if not len(scores):
        raise impossible(tried)
    weights = from_logs(scores)
    chosen = systematic_resample(weights, draws, rng)
    return Particles(position[chosen], chosen, scores.max() + np.log(weights.sum() / tried))


def impossible(tried: int) -> InputError:
    return InputError(
        f"None of {tried:,} points from the priors meets the constraint and could have given the targets. "
        "Check their units, and widen the priors."
    )


def _coarseness(density: Floats, weights: Floats) -> Floats:
    """The posterior mean of the log density's second difference along each axis."""
    means = []
    for axis in range(density.ndim):
        with np.errstate(invalid="ignore"):
            bend = np.abs(np.diff(density, 2, axis=axis))
        inner = weights.take(range(1, weights.shape[axis] - 1), axis=axis) * np.isfinite(bend)
        means.append((inner * np.nan_to_num(bend, posinf=0)).sum() / inner.sum() if inner.any() else np.inf)
    return np.array(means)
