"""What the sampling methods share: resampling, Metropolis steps and effective sample sizes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.arguments import Floats
from ...core.weights import effective_sample_size
from .space import Space

Score = Callable[[Floats], Floats]

ROW_MOVES = 0.25


@dataclass(frozen=True, eq=False)
class Particles:
    """Equally weighted positions. Those of one `family` descend from one draw, and lie side by side."""

    position: Floats
    family: np.ndarray
    log_evidence: float

    @property
    def effective_size(self) -> float:
        """The number of independent draws that would estimate the worst coordinate's mean as well."""
        centred = self.position - self.position.mean(axis=0)
        spread = np.square(centred).sum(axis=0)
        starts = np.flatnonzero(np.diff(self.family, prepend=-1))
        together = np.square(np.add.reduceat(centred, starts)).sum(axis=0)
        size = len(centred) * min(1.0, (spread / np.maximum(together, 1e-300)).min())
        # Few families fit their own mean, which flatters that ratio.
        largest = np.diff(starts, append=len(centred)).max()
        return float(size if largest < len(centred) / 10 else min(size, len(centred) / largest))

    def effective_rows(self, space: Space) -> float:
        """How many of the given draws the particles rest on."""
        return (
            effective_sample_size(np.bincount(space.rows(self.position)).astype(float))
            if space.has_rows
            else np.inf
        )


def with_row_moves(
    space: Space, position: Floats, smooth: Floats, rng: np.random.Generator
) -> tuple[Floats, np.ndarray]:
    """Proposals that move the smooth coordinates to `smooth` or, for some particles, draw another row.

    Also returns which of them moved the smooth coordinates.
    """
    proposal = position.copy()
    moved = rng.random(len(position)) >= (ROW_MOVES * space.has_rows if space.smooth else 1)
    proposal[moved, : space.smooth] = smooth[moved]
    proposal[~moved, -1] = rng.standard_normal((~moved).sum())
    return proposal, moved


def clusters(points: Floats, k: int, rng: np.random.Generator) -> list[Floats]:
    """Up to `k` groups of the points, by k-means."""
    centres = points[rng.choice(len(points), 1)]
    while len(centres) < k and (apart := squared_distances(points, centres).min(axis=1).clip(0) ** 2).any():
        centres = np.vstack([centres, points[rng.choice(len(points), p=apart / apart.sum())]])
    for _ in range(10):
        nearest = squared_distances(points, centres).argmin(axis=1)
        groups = [points[nearest == each] for each in np.unique(nearest)]
        centres = np.array([each.mean(axis=0) for each in groups])
    return groups


def squared_distances(points: Floats, centres: Floats) -> Floats:
    return np.square(points).sum(axis=1)[:, None] - 2 * points @ centres.T + np.square(centres).sum(axis=1)
