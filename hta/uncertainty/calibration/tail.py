"""Finding a rare event among the prior's points, and measuring its probability.

Subset simulation (Au and Beck 2001) reaches the event through a series of levels, each a tenth as likely as
the last. Importance sampling around the points that it finds then measures the probability closely.

Throughout, `excess` gives how far the outcome at each point is beyond its limit. The event is where that is
above 0.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
import scipy

from ...core.arguments import Floats
from ...core.errors import ConvergenceError
from ...core.weights import random_resample, systematic_resample
from .particles import OfPoints, clusters, crank_nicolson, propose, squared_distances, thinned
from .prior_transform import EVALUATED_AT_ONCE, PriorTransform

CHAIN_LENGTH = 10  # A tenth of the points pass each level, so each of them starts a chain of ten.
MOST_LEVELS = 14
LEVELS_IN_BUDGET = 40  # This is enough for two subset simulations, with some left for importance sampling.
FIRST_STEP_LENGTH = 0.6
TARGET_ACCEPTANCE = 0.44
CLUSTER_COUNTS = (1, 3, 8, 24)
MOST_CLUSTERED = 4_000
MOST_RELATIVE_ERROR = 0.1  # Importance sampling is tried if its error is predicted to be below this.


@dataclass(frozen=True, eq=False)
class EventSample:
    """Points in the event, whose weights add up to its probability, and that probability's standard error."""

    points: Floats
    weights: Floats
    se: float

    @property
    def probability(self) -> float:
        return float(self.weights.sum())

    def pooled(self, other: "EventSample", share: float) -> "EventSample":
        """This together with an independent sample, which counts for `share` of the whole."""
        weights = np.concatenate([(1 - share) * self.weights, share * other.weights])
        se = float(np.hypot((1 - share) * self.se, share * other.se))
        return EventSample(np.concatenate([self.points, other.points]), weights, se)


def sample_event(
    prior: PriorTransform, excess: OfPoints, budget: int, rng: np.random.Generator
) -> EventSample:
    """The best sample of the event that at most `budget` evaluations can give."""
    size = budget // LEVELS_IN_BUDGET
    first = _subset_simulation(prior, excess, size, MOST_LEVELS, rng)
    second = _subset_simulation(prior, excess, size, MOST_LEVELS, rng)
    both = first.pooled(second, share=0.5)
    left = budget - prior.evaluations

    # The mean importance weight within the event, over the sample size and the probability, is about the
    # square of the relative error. Each run tests the mixture that is fitted to the other, which shows up any
    # way into the event that one of them missed.
    mean_weights = []
    for fitted, tested in [(first, second), (second, first)]:
        mixture = _ImportanceMixture(prior.continuous_part(fitted.points), rng)
        mean_weights.append(mixture.weights(prior.continuous_part(tested.points)).mean())
    if np.mean(mean_weights) / left < both.probability * MOST_RELATIVE_ERROR**2:
        sampled = _importance_sampling(prior, excess, both.points, left, rng)
        is_better = sampled.se < min(both.se, 2 * MOST_RELATIVE_ERROR * sampled.probability)
        return sampled if is_better or both.se == 0 else both

    # Otherwise the rest of the budget goes to a third run, which is allowed one level more than those took.
    levels = ceil(prior.evaluations / (2 * size)) + 1
    third_size = left // levels
    third = _subset_simulation(prior, excess, third_size, levels, rng)
    return both.pooled(third, share=third_size / (third_size + 2 * size))


class _Population(NamedTuple):
    """The points of a subset simulation that have passed its levels so far."""

    points: Floats
    excess: Floats
    ancestor: np.ndarray  # which of the first draws from the prior each point descends from


def _subset_simulation(
    prior: PriorTransform, excess: OfPoints, size: int, most_levels: int, rng: np.random.Generator
) -> EventSample:
    """The event's probability as the product of the shares of `size` points that pass each level."""
    points = prior.random_points(size, rng)
    population = _Population(points, excess(points), np.arange(size))
    chains = _Chains(prior, excess, rng)
    probability = 1.0  # of passing the levels so far
    for _ in range(most_levels - 1):
        level = _next_level(population.excess)
        if level == 0:
            return _in_event(population, probability, size)
        passes = population.excess > level
        probability *= passes.mean()
        starts = systematic_resample(passes.astype(float), size // CHAIN_LENGTH, rng)
        population = chains.grow(population, starts, level)

    if population.excess.max() > 0:
        return _in_event(population, probability, size)
    # With no case among n draws, 3 / n is an upper 95% limit for a probability.
    raise ConvergenceError(
        f"The outcome never passed its limit, and came no nearer than {-population.excess.max():.4g}. The "
        f"event is impossible or has a probability below about {3 * probability / size:.0e}, unless the "
        "outcome gives no sign of approaching it."
    )


def _next_level(excess: Floats) -> float:
    """The excess that a tenth of the points pass, or 0 if that many are in the event already."""
    level = min(np.quantile(excess, 1 - 1 / CHAIN_LENGTH, method="lower"), 0)
    if level == excess.max():
        # The highest values tie, as whole numbers may. A level just below them lets them pass.
        return np.nextafter(level, -np.inf)
    return level


def _in_event(population: _Population, probability: float, ancestors: int) -> EventSample:
    """The part of the last population that is in the event. The whole of it has the given `probability`."""
    is_in = population.excess > 0
    weights = np.where(is_in, probability / len(is_in), 0)
    # Points that share an ancestor are dependent, and those that do not are nearly independent.
    by_ancestor = np.bincount(population.ancestor, weights, minlength=ancestors)
    se = by_ancestor.std(ddof=1) * np.sqrt(ancestors)
    return EventSample(population.points[is_in], weights[is_in], se)


class _Chains:
    """Metropolis chains under the prior that stay above a level. They tune the length of their steps."""

    def __init__(self, prior: PriorTransform, excess: OfPoints, rng: np.random.Generator) -> None:
        self._prior = prior
        self._excess = excess
        self._rng = rng
        self._step_length = FIRST_STEP_LENGTH

    def grow(self, population: _Population, starts: np.ndarray, level: float) -> _Population:
        """The next population: every state of a chain from each of the points at `starts`."""
        points = population.points[starts]
        excess = population.excess[starts]
        all_points = []
        all_excess = []
        for _ in range(CHAIN_LENGTH):
            # These steps leave the prior as it is, so the level alone decides which are accepted.
            stepped = crank_nicolson(self._prior.continuous_part(points), self._step_length, self._rng)
            proposal = propose(self._prior, points, stepped, self._rng)
            proposed_excess = self._excess(proposal.points)
            accepted = proposed_excess > level
            points = np.where(accepted[:, None], proposal.points, points)
            excess = np.where(accepted, proposed_excess, excess)
            all_points.append(points)
            all_excess.append(excess)
            if proposal.is_continuous.any():
                acceptance = accepted[proposal.is_continuous].mean()
                self._step_length = min(1, self._step_length * np.exp(acceptance - TARGET_ACCEPTANCE))
        ancestor = np.tile(population.ancestor[starts], CHAIN_LENGTH)
        return _Population(np.concatenate(all_points), np.concatenate(all_excess), ancestor)


def _importance_sampling(
    prior: PriorTransform, excess: OfPoints, known_points: Floats, size: int, rng: np.random.Generator
) -> EventSample:
    """An unbiased sample of the event, from `size` draws around points that are known to be in it."""
    mixture = _ImportanceMixture(prior.continuous_part(known_points), rng)
    in_event = []
    for first in range(0, size, EVALUATED_AT_ONCE):
        # Any row of given draws still comes from the prior, so it needs no weight.
        points = prior.random_points(min(EVALUATED_AT_ONCE, size - first), rng)
        points[:, : prior.continuous] = mixture.draw(len(points), rng)
        in_event.append(points[excess(points) > 0])
    weights = np.concatenate([mixture.weights(prior.continuous_part(points)) for points in in_event]) / size
    variance = np.square(weights).sum() - weights.sum() ** 2 / size
    return EventSample(np.concatenate(in_event), weights, float(np.sqrt(max(variance, 0))))


class _ImportanceMixture:
    """Round normal distributions about clusters of points, to draw from in place of the prior.

    It mixes coarse and fine clusterings, in case either suits the event badly. No variance is below the
    prior's, so that no weight is wild.
    """

    def __init__(self, points: Floats, rng: np.random.Generator) -> None:
        points = thinned(points, MOST_CLUSTERED)
        self._coordinates = points.shape[1]
        groups = []
        for number in CLUSTER_COUNTS:
            groups += clusters(points, number, rng)
        self._centres = np.array([group.mean(axis=0) for group in groups])
        total_variances = np.array([group.var(axis=0).sum() for group in groups])
        self._variances = np.maximum(1.0, total_variances / max(self._coordinates, 1))
        self._shares = np.array([len(group) for group in groups]) / (len(points) * len(CLUSTER_COUNTS))

    def draw(self, number: int, rng: np.random.Generator) -> Floats:
        chosen = random_resample(self._shares, number, rng)
        noise = rng.standard_normal((number, self._coordinates))
        return self._centres[chosen] + np.sqrt(self._variances[chosen, None]) * noise

    def weights(self, points: Floats) -> Floats:
        """The prior's density over the mixture's."""
        scaled_distances = squared_distances(points, self._centres) / self._variances
        deviance = scaled_distances + self._coordinates * np.log(self._variances)
        log_mixture = scipy.special.logsumexp(np.log(self._shares) - deviance / 2, axis=1)
        log_prior = -np.square(points).sum(axis=1) / 2
        return np.exp(log_prior - log_mixture)
