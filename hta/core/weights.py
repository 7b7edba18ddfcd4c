"""Importance weights: checking them, what they are worth, and drawing by them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arguments import Floats
from .errors import InputError

Positions = NDArray[np.intp]


def normalised(weights: ArrayLike, draws: int) -> Floats:
    """A user's weights for `draws` draws, checked and scaled to add up to one."""
    values = np.asarray(weights, dtype=float)
    if values.shape != (draws,):
        raise InputError(f"There are {values.size:,} weights for {draws:,} draws.")
    if not np.isfinite(values).all() or (values < 0).any() or values.sum() == 0:
        raise InputError("Weights of draws must be finite, at least 0 and not all 0.")
    return values / values.sum()


def from_logs(log_weights: Floats) -> Floats:
    """Weights whose largest is 1. They are all 0 if every log weight is −∞."""
    largest = log_weights.astype(float, copy=False).max(initial=-np.inf)
    if largest == -np.inf:
        return np.zeros(len(log_weights))
    return np.exp(log_weights - largest)


def effective_sample_size(weights: Floats) -> float:
    """How many equally weighted draws these are worth: (Σw)² / Σw² (Kish 1965). No weight at all gives 0."""
    total = weights.sum()
    if total <= 0:
        return 0.0
    return float(1 / np.square(weights / total).sum())


def positions_at(weights: Floats, levels: Floats) -> Positions:
    """The draw at each level, from 0 to 1, of the cumulative weight. A draw of weight 0 is never chosen."""
    cumulative = np.cumsum(weights) / weights.sum()
    # Rounding can leave the last cumulative weight just under 1.
    return np.searchsorted(cumulative, levels * (1 - 1e-12), side="right")


def random_resample(weights: Floats, size: int, rng: np.random.Generator) -> Positions:
    """`size` independent choices, each in proportion to the weights."""
    return rng.choice(len(weights), size, p=weights / weights.sum())


def systematic_resample(weights: Floats, size: int, rng: np.random.Generator) -> Positions:
    """`size` evenly spaced choices, in random order but with the copies of a draw side by side.

    Standard errors further on then see the copies as autocorrelation, and allow for them.
    """
    chosen = positions_at(weights, (rng.random() + np.arange(size)) / size)
    shuffled_rank = rng.permutation(len(weights))
    return chosen[np.argsort(shuffled_rank[chosen], kind="stable")]
