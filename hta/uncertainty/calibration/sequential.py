"""Sequential Monte Carlo: particles pass from the prior to the posterior in stages.

At each stage the likelihood is raised to a higher power, from 0 at the start to 1 at the end. The particles
are resampled by the likelihood that this adds, and Metropolis steps then spread out the copies.
"""

from typing import NamedTuple

import numpy as np

from ...core.arguments import Floats
from ...core.errors import ConvergenceError
from ...core.weights import effective_sample_size, from_logs, systematic_resample
from .moves import MetropolisMoves
from .particles import OfPoints, Particles, nothing_possible
from .prior_transform import TINY, PriorTransform

FEWEST_PARTICLES = 2_000
PARTICLES_PER_COORDINATE = 20
SHARE_KEPT = 0.5  # of the effective sample size, at each stage
BISECTIONS = 25


class _Mixing(NamedTuple):
    """When the particles have moved enough in a stage."""

    correlation: float  # with their starting points
    most_moves: int


# The last stage gives the draws themselves, so it is held to more.
MIXING = _Mixing(correlation=0.25, most_moves=40)
LAST_MIXING = _Mixing(correlation=0.1, most_moves=200)


def sequential_monte_carlo(
    prior: PriorTransform, log_likelihood: OfPoints, draws: int, budget: int, rng: np.random.Generator
) -> Particles:
    """`draws` points from the posterior, within about `budget` evaluations of the model."""
    size = max(draws, FEWEST_PARTICLES, PARTICLES_PER_COORDINATE * prior.coordinates)
    points, log_likelihoods, share_possible = _possible_points(prior, log_likelihood, size, budget, rng)
    log_marginal_likelihood = np.log(share_possible)
    moves = MetropolisMoves(prior, log_likelihood, rng)

    power = 0.0
    while power < 1:
        rise = _largest_rise(log_likelihoods, most=1 - power)
        power = 1.0 if rise == 1 - power else power + rise  # Rounding must not leave it just short of 1.
        weights = from_logs(rise * log_likelihoods)
        log_marginal_likelihood += rise * log_likelihoods.max() + np.log(weights.mean())
        parent = systematic_resample(weights, size, rng)
        points = points[parent]
        log_likelihoods = log_likelihoods[parent]

        start = prior.continuous_part(points).copy()
        moves.adapt_to(start)
        mixing = MIXING if power < 1 else LAST_MIXING
        for _ in range(mixing.most_moves):
            if prior.evaluations > budget:
                raise ConvergenceError(
                    f"The calibration has not finished after {budget:,} evaluations of the model. Raise "
                    "max_evaluations, ask for fewer draws, or narrow the priors."
                )
            moves.step(points, log_likelihoods, power)
            if _highest_correlation(start, prior.continuous_part(points)) < mixing.correlation:
                break

    kept = np.sort(rng.permutation(size)[:draws])
    return Particles(points[kept], parent[kept], log_marginal_likelihood)


def _possible_points(
    prior: PriorTransform, log_likelihood: OfPoints, size: int, budget: int, rng: np.random.Generator
) -> tuple[Floats, Floats, float]:
    """Prior draws whose likelihood is above 0, their log likelihoods, and their share of all those tried.

    A quarter of `size` is enough, since the first resampling fills the rest.
    """
    points = np.empty((0, prior.coordinates))
    log_likelihoods = np.empty(0)
    tried = 0
    while len(points) < size / 4 and tried < budget:
        batch = prior.random_points(size, rng)
        tried += size
        of_batch = log_likelihood(batch)
        possible = np.isfinite(of_batch)
        points = np.concatenate([points, batch[possible]])
        log_likelihoods = np.concatenate([log_likelihoods, of_batch[possible]])
    if not len(points):
        raise nothing_possible(tried)
    return points, log_likelihoods, len(points) / tried


def _largest_rise(log_likelihoods: Floats, most: float) -> float:
    """The largest rise in the likelihood's power that keeps enough of the effective sample size."""

    def keeps_enough(rise: float) -> bool:
        effective = effective_sample_size(from_logs(rise * log_likelihoods))
        return effective >= SHARE_KEPT * len(log_likelihoods)

    if keeps_enough(most):
        return most
    # A sharp target needs a minute first rise, so the search is on the log scale.
    low = np.log(TINY)
    high = np.log(most)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        if keeps_enough(np.exp(middle)):
            low = middle
        else:
            high = middle
    return float(np.exp(low))


def _highest_correlation(start: Floats, now: Floats) -> float:
    """The highest correlation of any coordinate with where it started, less two standard errors."""
    start = start - start.mean(axis=0)
    now = now - now.mean(axis=0)
    scale = np.sqrt(np.square(start).sum(axis=0) * np.square(now).sum(axis=0)) + TINY
    correlations = (start * now).sum(axis=0) / scale
    return float(correlations.max(initial=0) - 2 / np.sqrt(len(now)))
