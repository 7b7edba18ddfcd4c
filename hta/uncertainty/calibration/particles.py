"""What the samplers share: their result, proposals that draw another row, and clustering."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from ...core.arguments import Floats
from ...core.errors import InputError
from ...core.weights import effective_sample_size, random_resample
from .prior_transform import TINY, PriorTransform

# A function that gives a number for each point, such as its log likelihood.
OfPoints = Callable[[Floats], Floats]

SHARE_OF_ROW_MOVES = 0.25
K_MEANS_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Particles:
    """Equally weighted points from a posterior.

    Attributes:
        parent: For each point, the one that it was copied from at the last resampling. Points of one parent
            are correlated, and lie side by side.
        log_marginal_likelihood: The log of the likelihood's mean under the prior, if the sampler gives it.
    """

    points: Floats
    parent: np.ndarray
    log_marginal_likelihood: float | None = None

    @property
    def effective_size(self) -> float:
        """The number of independent draws that would estimate the worst coordinate's mean as well."""
        size = len(self.points)
        centred = self.points - self.points.mean(axis=0)
        first_of_parent = np.flatnonzero(np.diff(self.parent, prepend=-1))
        # These are the variance of each coordinate's total, if the points were independent and as they are.
        if_independent = np.square(centred).sum(axis=0)
        by_parent = np.square(np.add.reduceat(centred, first_of_parent)).sum(axis=0)
        efficiency = (if_independent / np.maximum(by_parent, TINY)).min()
        effective = size * min(1.0, efficiency)

        # The copies of a parent that dominates lie close to the mean, which flatters that ratio.
        most_copies = np.diff(first_of_parent, append=size).max()
        if most_copies >= size / 10:
            effective = min(effective, size / most_copies)
        return float(effective)

    def effective_rows(self, prior: PriorTransform) -> float:
        """How many of the draws that were given as priors the points rest on; ∞ if none were given."""
        if not prior.has_rows:
            return np.inf
        return effective_sample_size(np.bincount(prior.rows(self.points)).astype(float))


class Proposal(NamedTuple):
    """The points that a Metropolis step proposes."""

    points: Floats
    is_continuous: np.ndarray  # whether each has moved its continuous coordinates, and not its row


def propose(prior: PriorTransform, points: Floats, continuous: Floats, rng: np.random.Generator) -> Proposal:
    """Move each point's continuous coordinates to those given or, for some points, draw another row."""
    if not prior.has_rows:
        share_of_row_moves = 0.0
    elif prior.continuous:
        share_of_row_moves = SHARE_OF_ROW_MOVES
    else:
        share_of_row_moves = 1.0
    is_continuous = rng.random(len(points)) >= share_of_row_moves
    proposed = points.copy()
    proposed[is_continuous, : prior.continuous] = continuous[is_continuous]
    proposed[~is_continuous, -1] = rng.standard_normal((~is_continuous).sum())
    return Proposal(proposed, is_continuous)


def crank_nicolson(points: Floats, length: float, rng: np.random.Generator) -> Floats:
    """A random step that leaves a standard normal distribution as it is. A `length` of 1 is a fresh draw."""
    return np.sqrt(1 - length**2) * points + length * rng.standard_normal(points.shape)


def thinned(points: Floats, most: int) -> Floats:
    """Evenly spaced points, no more than `most` of them."""
    return points[:: ceil(len(points) / most)]


def clusters(points: Floats, most: int, rng: np.random.Generator) -> list[Floats]:
    """Up to `most` groups of the points, by k-means."""
    # Each starting centre is a point that is likely to be far from those before it.
    centres = points[rng.choice(len(points), 1)]
    while len(centres) < most:
        remoteness = squared_distances(points, centres).min(axis=1).clip(0) ** 2
        if not remoteness.any():
            break
        centres = np.vstack([centres, points[random_resample(remoteness, 1, rng)]])

    for _ in range(K_MEANS_ROUNDS):
        nearest = squared_distances(points, centres).argmin(axis=1)
        groups = [points[nearest == centre] for centre in np.unique(nearest)]
        centres = np.array([group.mean(axis=0) for group in groups])
    return groups


def squared_distances(points: Floats, centres: Floats) -> Floats:
    """The squared distance by (point, centre), with no array of all their differences."""
    return np.square(points).sum(axis=1)[:, None] - 2 * points @ centres.T + np.square(centres).sum(axis=1)


def nothing_possible(tried: int) -> InputError:
    """The error for a sampler that has found no point to start from."""
    return InputError(
        f"None of {tried:,} points from the priors meets the constraint and could have given the targets. "
        "Check their units, and widen the priors."
    )
