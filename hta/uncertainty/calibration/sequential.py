"""Sequential Monte Carlo: particles pass from the prior to the posterior as the likelihood is tempered in."""

import numpy as np

from ...core.arguments import Floats
from ...core.errors import ConvergenceError
from ...core.weights import effective_sample_size, from_logs, systematic_resample
from .moves import Mover
from .particles import Particles, Score
from .samplers import impossible
from .space import Space

FEWEST_PARTICLES = 2_000
KEPT = 0.5  # of the effective sample size, at each stage
FORGOTTEN = 0.25  # the correlation with their starting points at which particles have moved enough
FORGOTTEN_AT_LAST = 0.1
MOST_MOVES = 40
MOST_MOVES_AT_LAST = 200


def sequential(
    space: Space, log_likelihood: Score, draws: int, budget: int, rng: np.random.Generator
) -> Particles:
    size = max(draws, FEWEST_PARTICLES, 20 * space.size)
    position, scores, tried = np.empty((0, space.size)), np.empty(0), 0
    while len(scores) < size / 4 and tried < budget:
        batch = rng.standard_normal((size, space.size))
        found, tried = log_likelihood(batch), tried + size
        possible = np.isfinite(found)
        position, scores = (
            np.concatenate([position, batch[possible]]),
            np.concatenate([scores, found[possible]]),
        )
    if not len(scores):
        raise impossible(tried)
    power, log_evidence, mover = 0.0, np.log(len(scores) / tried), Mover(space, log_likelihood, rng)
    while power < 1:
        step = _step(scores, 1 - power)
        power = 1.0 if step == 1 - power else power + step
        weights = from_logs(step * scores)
        log_evidence += step * scores.max() + np.log(weights.mean())
        family = systematic_resample(weights, size, rng)
        position, scores = position[family], scores[family]
        start = position[:, : space.smooth].copy()
        mover.learn(start)
        for _ in range(MOST_MOVES if power < 1 else MOST_MOVES_AT_LAST):
            if space.evaluations > budget:
                raise ConvergenceError(
                    f"The calibration has not finished after {budget:,} evaluations of the model. Raise "
                    "max_evaluations, ask for fewer draws, or narrow the priors."
                )
            mover.move(position, scores, power)
            if _memory(start, position[:, : space.smooth]) < (FORGOTTEN if power < 1 else FORGOTTEN_AT_LAST):
                break
    kept = np.sort(rng.permutation(size)[:draws])
    return Particles(position[kept], family[kept], log_evidence)


def _step(scores: Floats, most: float) -> float:
    """The largest rise in the likelihood's power that keeps enough of the effective sample."""

    def gentle(step: float) -> bool:
        return effective_sample_size(from_logs(step * scores)) >= KEPT * len(scores)

    if gentle(most):
        return most
    low, high = np.log(1e-300), np.log(most)
    for _ in range(25):
        middle = (low + high) / 2
        low, high = (middle, high) if gentle(np.exp(middle)) else (low, middle)
    return float(np.exp(low))


def _memory(start: Floats, now: Floats) -> float:
    """The highest correlation of any coordinate with where it started, beyond what chance gives."""
    start, now = start - start.mean(axis=0), now - now.mean(axis=0)
    scale = np.sqrt(np.square(start).sum(axis=0) * np.square(now).sum(axis=0)) + 1e-300
    return float(((start * now).sum(axis=0) / scale).max(initial=0) - 2 / np.sqrt(len(now)))
