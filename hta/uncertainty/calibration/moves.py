"""Metropolis steps that tune themselves to a population of particles.

The steps are taken in *whitened* coordinates, in which the particles have mean 0, variance 1 and no
correlation. One length of step then suits every direction.
"""

from typing import NamedTuple

import numpy as np
import scipy

from ...core.arguments import Floats
from ...core.weights import random_resample
from .particles import OfPoints, clusters, crank_nicolson, propose
from .prior_transform import TINY, PriorTransform

KINDS = 3
CRANK_NICOLSON, DIFFERENCE, FRESH = range(KINDS)
TARGET_ACCEPTANCE = 0.3
# Each kind of step keeps this share of the particles, and the rest are shared out by its success.
LEAST_SHARE = 0.1
SHARED_BY_SUCCESS = 0.7
DIFFERENCE_LOG_SD = 0.7  # The length of a step along a difference varies, so that it suits several scales.
LEAST_VARIANCE = 1e-24

MOST_CLUSTERS = 16
POINTS_PER_COORDINATE = 60  # in each cluster
# A cluster's covariance is widened to cover its tails, and its diagonal raised so that it is never singular.
WIDENING = 1.5
RIDGE = 0.01


class _Step(NamedTuple):
    """Where some particles would go, and the log of q(back) / q(forth) for the proposal density q."""

    to: Floats
    log_proposal_ratio: Floats


class MetropolisMoves:
    """Three kinds of step, each used in proportion to how far it has been carrying the particles.

    Crank–Nicolson steps around a fitted normal suit a single mode, in any dimension. Steps along the
    difference of two other particles follow ridges. Fresh draws from a fitted mixture of normals cross
    between modes and round bends.
    """

    def __init__(self, prior: PriorTransform, log_likelihood: OfPoints, rng: np.random.Generator) -> None:
        self._prior = prior
        self._log_likelihood = log_likelihood
        self._rng = rng
        self._shares = np.full(KINDS, 1 / KINDS)
        # These are for the first two kinds. The second starts near 2.38 / √(2d), which suits a normal.
        self._lengths = np.array([1.0, 1.7 / np.sqrt(max(prior.continuous, 3))])

    def adapt_to(self, continuous: Floats) -> None:
        """Fit the whitening and the mixture to the particles' continuous coordinates as they now are."""
        self._whitening = _Whitening(continuous)
        self._mixture = _NormalMixture(self._whitening.apply(continuous), self._rng)

    def step(self, points: Floats, log_likelihoods: Floats, power: float) -> None:
        """Give each particle one step, in place, under the prior times the likelihood to `power`."""
        here = self._prior.continuous_part(points)
        white = self._whitening.apply(here)
        kinds = random_resample(self._shares, len(points), self._rng)
        step = self._steps_of(kinds, white)
        there = self._whitening.undo(step.to)
        proposal = propose(self._prior, points, there, self._rng)
        proposed_log_likelihoods = self._log_likelihood(proposal.points)

        # A new row is drawn from its prior, so only the likelihood decides on such a move.
        log_prior_ratio = (np.square(here) - np.square(there)).sum(axis=1) / 2
        other_terms = np.where(proposal.is_continuous, step.log_proposal_ratio + log_prior_ratio, 0)
        log_acceptance = power * (proposed_log_likelihoods - log_likelihoods) + other_terms
        log_uniform = -self._rng.exponential(size=len(points))
        accepted = log_uniform < log_acceptance
        points[accepted] = proposal.points[accepted]
        log_likelihoods[accepted] = proposed_log_likelihoods[accepted]

        squared_lengths = np.square(step.to - white).sum(axis=1)
        tried = proposal.is_continuous
        self._tune(kinds[tried], accepted[tried], squared_lengths[tried])

    def _tune(self, kinds: np.ndarray, accepted: np.ndarray, squared_lengths: Floats) -> None:
        """Adjust the steps' lengths by how often they were accepted, and their shares by how far they led."""
        tried = np.bincount(kinds, minlength=KINDS) + 1  # One more avoids dividing by 0.
        acceptance = np.bincount(kinds, accepted, minlength=KINDS) / tried
        factors = np.exp(2 * (acceptance[[CRANK_NICOLSON, DIFFERENCE]] - TARGET_ACCEPTANCE))
        self._lengths = np.minimum(1, self._lengths * factors)
        success = np.bincount(kinds, accepted * squared_lengths, minlength=KINDS) / tried + TINY
        self._shares = LEAST_SHARE + SHARED_BY_SUCCESS * success / success.sum()

    def _steps_of(self, kinds: np.ndarray, white: Floats) -> _Step:
        """A step for each particle, of the kind that it has been given."""
        by_kind = {
            CRANK_NICOLSON: self._crank_nicolson(white[kinds == CRANK_NICOLSON]),
            DIFFERENCE: self._along_a_difference(white[kinds == DIFFERENCE], population=white),
            FRESH: self._fresh(white[kinds == FRESH]),
        }
        to = np.empty_like(white)
        log_proposal_ratio = np.empty(len(white))
        for kind, step in by_kind.items():
            to[kinds == kind] = step.to
            log_proposal_ratio[kinds == kind] = step.log_proposal_ratio
        return _Step(to, log_proposal_ratio)

    def _crank_nicolson(self, white: Floats) -> _Step:
        to = crank_nicolson(white, self._lengths[CRANK_NICOLSON], self._rng)
        return _Step(to, (np.square(to) - np.square(white)).sum(axis=1) / 2)

    def _along_a_difference(self, white: Floats, population: Floats) -> _Step:
        first, second = population[self._rng.integers(len(population), size=(2, len(white)))]
        lengths = self._lengths[DIFFERENCE] * self._rng.lognormal(0, DIFFERENCE_LOG_SD, (len(white), 1))
        return _Step(white + lengths * (first - second), np.zeros(len(white)))

    def _fresh(self, white: Floats) -> _Step:
        to = self._mixture.draw(len(white), self._rng)
        return _Step(to, self._mixture.log_density(white) - self._mixture.log_density(to))


class _Whitening:
    """The linear map that gives some points mean 0, variance 1 and no correlation."""

    def __init__(self, points: Floats) -> None:
        self._mean = points.mean(axis=0)
        covariance = (points - self._mean).T @ (points - self._mean) / len(points)
        variances, self._axes = np.linalg.eigh(covariance)
        self._sd = np.sqrt(np.maximum(variances, LEAST_VARIANCE))

    def apply(self, points: Floats) -> Floats:
        return (points - self._mean) @ self._axes / self._sd

    def undo(self, white: Floats) -> Floats:
        return self._mean + (white * self._sd) @ self._axes.T


class _NormalMixture:
    """A normal distribution, with a full covariance, around each cluster of some points."""

    def __init__(self, points: Floats, rng: np.random.Generator) -> None:
        size, self._coordinates = points.shape
        affordable = size // (POINTS_PER_COORDINATE * max(self._coordinates, 1))
        groups = clusters(points, int(np.clip(affordable, 1, MOST_CLUSTERS)), rng)
        self._weights = np.array([len(group) / size for group in groups])
        self._means = [group.mean(axis=0) for group in groups]
        self._cholesky_factors = []
        for group, mean in zip(groups, self._means, strict=True):
            scatter = (group - mean).T @ (group - mean) + RIDGE * np.eye(self._coordinates)
            self._cholesky_factors.append(np.linalg.cholesky(WIDENING * scatter / len(group)))

    def draw(self, number: int, rng: np.random.Generator) -> Floats:
        chosen = random_resample(self._weights, number, rng)
        points = rng.standard_normal((number, self._coordinates))
        for cluster, (mean, factor) in enumerate(zip(self._means, self._cholesky_factors, strict=True)):
            points[chosen == cluster] = mean + points[chosen == cluster] @ factor.T
        return points

    def log_density(self, points: Floats) -> Floats:
        """The log density, up to a constant."""
        by_cluster = []
        for weight, mean, factor in zip(self._weights, self._means, self._cholesky_factors, strict=True):
            standardised = (points - mean) @ np.linalg.inv(factor).T
            log_height = np.log(weight) - np.log(factor.diagonal()).sum()
            by_cluster.append(log_height - np.square(standardised).sum(axis=1) / 2)
        return scipy.special.logsumexp(by_cluster, axis=0)
