"""Subset simulation walks into a tail level by level. Importance sampling from there measures it closely."""

from dataclasses import dataclass

import numpy as np
import scipy

from ...core.arguments import Floats
from ...core.errors import ConvergenceError
from ...core.weights import systematic_resample
from .particles import Score, clusters, squared_distances, with_row_moves
from .space import EVALUATED_AT_ONCE, Space

CHAIN = 10  # each level is a tenth as likely as the last, so each survivor starts a chain of ten
MOST_LEVELS = 14
LEVELS_IN_BUDGET = 40
ACCEPTANCE = 0.44
CLUSTERS = (1, 3, 8, 24)
MOST_CLUSTERED = 4_000
LOOSEST = 0.1  # the relative error up to which importance sampling is preferred


@dataclass(frozen=True, eq=False)
class Tail:
    """Positions in the event, whose weights add up to its probability."""

    position: Floats
    weights: Floats
    se: float

    def pooled(self, other: "Tail", share: float) -> "Tail":
        """With an independent estimate that counts for `share` of the whole."""
        weights = np.concatenate([(1 - share) * self.weights, share * other.weights])
        se = float(np.hypot((1 - share) * self.se, share * other.se))
        return Tail(np.concatenate([self.position, other.position]), weights, se)


def explore(space: Space, score: Score, budget: int, rng: np.random.Generator) -> Tail:
    """The region where `score` is above 0, from at most `budget` evaluations."""
    size = budget // LEVELS_IN_BUDGET
    first, second = (_subset_simulation(space, score, size, MOST_LEVELS, rng) for _ in range(2))
    walked, left = first.pooled(second, 0.5), budget - space.evaluations
    # Each walk tests the mixture fitted to the other, which shows up any way into the event that one missed.
    ratios = [
        _Mixture(one.position[:, : space.smooth], rng).weights(other.position[:, : space.smooth]).mean()
        for one, other in [(first, second), (second, first)]
    ]
    if np.mean(ratios) / left < walked.weights.sum() * LOOSEST**2:
        sampled = _importance_sampling(space, score, walked.position, left, rng)
        if sampled.se < min(walked.se, 2 * LOOSEST * sampled.weights.sum()) or not walked.se:
            return sampled
        return walked
    levels = -(-space.evaluations // (2 * size)) + 1
    larger = left // levels
    return walked.pooled(_subset_simulation(space, score, larger, levels, rng), larger / (larger + 2 * size))


def _subset_simulation(space: Space, score: Score, size: int, levels: int, rng: np.random.Generator) -> Tail:
    position = rng.standard_normal((size, space.size))
    values, ancestor, probability, length = score(position), np.arange(size), 1.0, 0.6
    for remaining in reversed(range(levels)):
        level = min(np.quantile(values, 1 - 1 / CHAIN, method="lower"), 0)
        if level == values.max():
            level = np.nextafter(level, -np.inf)
        if level == 0 or (not remaining and values.max() > 0):
            weights = (values > 0) * probability / len(values)
            # Draws that share a first ancestor are dependent; those that do not are nearly independent.
            by_ancestor = np.bincount(ancestor, weights, size)
            return Tail(position[values > 0], weights[values > 0], by_ancestor.std(ddof=1) * np.sqrt(size))
        if not remaining:
            break
        probability *= (values > level).mean()
        seeds = systematic_resample((values > level).astype(float), size // CHAIN, rng)
        chain = [(position[seeds], values[seeds])]
        for _ in range(CHAIN):
            here, height = chain[-1]
            smooth = here[:, : space.smooth]
            smooth = np.sqrt(1 - length**2) * smooth + length * rng.standard_normal(smooth.shape)
            proposal, moved = with_row_moves(space, here, smooth, rng)
            accepted = (found := score(proposal)) > level
            chain.append((np.where(accepted[:, None], proposal, here), np.where(accepted, found, height)))
            length = min(1, length * np.exp(accepted[moved].mean() - ACCEPTANCE)) if moved.any() else length
        position, values = map(np.concatenate, zip(*chain[1:], strict=True))
        ancestor = np.tile(ancestor[seeds], CHAIN)
    raise ConvergenceError(
        f"The outcome never passed its limit, and came no nearer than {-values.max():.4g}. The event is "
        f"impossible or has a probability below about {3 * probability / size:.0e}"
        ", unless the outcome gives no sign of approaching it."
    )


def _importance_sampling(
    space: Space, score: Score, tail: Floats, size: int, rng: np.random.Generator
) -> Tail:
    mixture, hits = _Mixture(tail[:, : space.smooth], rng), []
    for first in range(0, size, EVALUATED_AT_ONCE):
        position = rng.standard_normal((min(EVALUATED_AT_ONCE, size - first), space.size))
        position[:, : space.smooth] = mixture.draw(len(position), rng)
        hits.append(position[score(position) > 0])
    weights = np.concatenate([mixture.weights(each[:, : space.smooth]) for each in hits]) / size
    variance = np.square(weights).sum() - weights.sum() ** 2 / size
    return Tail(np.concatenate(hits), weights, float(np.sqrt(max(variance, 0))))


class _Mixture:
    """Normals around clusters of points. Mixing coarse and fine clusterings guards against either.

    No variance is below the prior's, so that no weight is wild.
    """

    def __init__(self, points: Floats, rng: np.random.Generator) -> None:
        points = points[:: -(-len(points) // MOST_CLUSTERED)]
        groups = [group for k in CLUSTERS for group in clusters(points, k, rng)]
        self.centres = np.array([each.mean(axis=0) for each in groups])
        self.variances = np.array(
            [max(1.0, each.var(axis=0).sum() / max(points.shape[1], 1)) for each in groups]
        )
        self.shares = np.array([len(each) for each in groups]) / (len(points) * len(CLUSTERS))

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        chosen = rng.choice(len(self.shares), size, p=self.shares)
        noise = rng.standard_normal((size, self.centres.shape[1]))
        return self.centres[chosen] + np.sqrt(self.variances[chosen, None]) * noise

    def weights(self, points: Floats) -> Floats:
        """The prior's density over the mixture's."""
        misfit = squared_distances(points, self.centres) / self.variances + points.shape[1] * np.log(
            self.variances
        )
        own = scipy.special.logsumexp(np.log(self.shares) - misfit / 2, axis=1)
        return np.exp(-np.square(points).sum(axis=1) / 2 - own)
