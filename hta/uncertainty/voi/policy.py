"""The value of choosing a strategy draw by draw from a regression, at every threshold at once.

Here and in the rest of the package, an array of `increments` is by (outcome, draw). Its first half of rows
holds each later strategy's cost minus the first strategy's, and its second half the same for effects.
"""

from dataclasses import replace
from math import erfc

import numpy as np

from ...core.arguments import Floats
from ...core.monte_carlo import Sampling
from ...core.weights import Positions
from ...decision.envelope import winning_ranges
from ...decision.sweep import MOST_BATCHES

THRESHOLDS_AT_ONCE = 2_000
DRAWS_FOR_A_VARIANCE = 100_000
FARTHEST_TAIL = 40  # standard deviations, beyond which the normal density is 0 in floating point


def cost_and_effect(increments: Floats) -> tuple[Floats, Floats]:
    """Incremental costs and incremental effects by (strategy, ...), with zeros for the first strategy."""
    cost, effect = np.split(increments, 2)
    zeros = np.zeros_like(cost[:1])
    return np.concatenate([zeros, cost]), np.concatenate([zeros, effect])


def current_choice(increments: Floats, sampling: Sampling, wtp: Floats) -> Positions:
    """The best strategy at each threshold on current evidence."""
    cost, effect = cost_and_effect(sampling.mean(increments.T))
    return np.argmax(wtp[:, None] * effect - cost, axis=1)


def policy_value(
    predicted: Floats, actual: Floats, current: Positions, sampling: Sampling, wtp: Floats
) -> tuple[Floats, Floats]:
    """The mean gain, and its standard error, from choosing by the predictions in each draw.

    Args:
        predicted: The increments by which a strategy is chosen. On a tie the current choice stays.
        actual: The increments by which that choice is valued.
        current: The strategy that is chosen now, at each threshold. The gain is over this.
        sampling: How the draws are averaged. It must have weights.
        wtp: Thresholds in ascending order.
    """
    sampling = replace(sampling, batches=min(sampling.batches, MOST_BATCHES))
    batch_sizes = np.diff(sampling.starts, append=sampling.draws)
    batch = np.repeat(np.arange(sampling.batches), batch_sizes)
    batch_weight = sampling.batch_totals(np.ones(sampling.draws))
    weights = np.asarray(sampling.weights)
    predicted_cost, predicted_effect = cost_and_effect(predicted)
    cost, effect = cost_and_effect(actual)

    value = np.empty(len(wtp))
    se = np.empty(len(wtp))
    for part in _runs_of_one_choice(current):
        base = current[part[0]]
        ranges = winning_ranges(predicted_cost, predicted_effect, wtp[part], beating=base)
        weight = weights[ranges.draw] * ranges.share
        extra_cost = cost[ranges.strategy, ranges.draw] - cost[base, ranges.draw]
        extra_effect = effect[ranges.strategy, ranges.draw] - effect[base, ranges.draw]
        its_batch = batch[ranges.draw]
        cost_totals = ranges.totals(weight * extra_cost, its_batch, (sampling.batches, len(part)))
        effect_totals = ranges.totals(weight * extra_effect, its_batch, (sampling.batches, len(part)))
        gain_totals = wtp[part] * effect_totals - cost_totals
        value[part] = gain_totals.sum(axis=0)
        centred = gain_totals - batch_weight[:, None] * value[part]
        se[part] = sampling.se_of_totals(centred) + _allowance_for_skew(centred)
    return value, se


def _allowance_for_skew(centred: Floats) -> Floats:
    """What a standard error needs where the mean rests on a few large gains, from centred batch totals.

    A sample that happens to hold too few of them understates the mean and its spread alike. For a count of
    rare gains of one size, this is half of one gain.
    """
    squares = np.square(centred)
    return np.abs((squares * centred).sum(axis=0)) / (2 * squares.sum(axis=0) + 1e-300)


def _runs_of_one_choice(current: Positions) -> list[Positions]:
    """The positions of the thresholds, cut where the current choice changes or a run grows too long."""
    changes = np.flatnonzero(np.diff(current)) + 1
    regular_cuts = np.arange(THRESHOLDS_AT_ONCE, len(current), THRESHOLDS_AT_ONCE)
    return np.split(np.arange(len(current)), np.union1d(changes, regular_cuts))


def contrast_variance(increments: Floats, current: Positions, weights: Floats, wtp: Floats) -> Floats:
    """The variance of each strategy's net benefit over the `current` one's, by (threshold, strategy)."""
    rows = slice(None, None, 1 + len(weights) // DRAWS_FOR_A_VARIANCE)
    share = weights[rows] / weights[rows].sum()
    means = increments[:, rows] @ share
    cost, effect = cost_and_effect(increments[:, rows] - means[:, None])
    variance = np.empty((len(wtp), len(cost)))
    for base in np.unique(current):
        extra_cost = cost - cost[base]
        extra_effect = effect - effect[base]
        cost_variance = (extra_cost * extra_cost) @ share
        effect_variance = (extra_effect * extra_effect) @ share
        covariance = (extra_cost * extra_effect) @ share
        k = wtp[current == base, None]
        variance[current == base] = k**2 * effect_variance - 2 * k * covariance + cost_variance
    return np.maximum(variance, 0)


def largest_share(residuals: Floats, current: Positions, weights: Floats, wtp: Floats) -> Floats:
    """About the most that one draw adds to a strategy's mean net benefit over the `current` one's.

    The result is by (threshold, strategy).
    """
    cost, effect = cost_and_effect(residuals * weights)
    largest = np.empty((len(wtp), len(cost)))
    for base in np.unique(current):
        of_cost, of_effect = (np.abs(each - each[base]).max(axis=1) for each in (cost, effect))
        largest[current == base] = np.maximum(wtp[current == base, None] * of_effect, of_cost)
    return largest


def normal_gain(gap: Floats, variance: Floats) -> Floats:
    """E[max(0, X)] for a normal X with mean −`gap`: the value of learning whether a rival closes that gap."""
    sd = np.sqrt(variance)
    z = np.minimum(gap / (sd + 1e-150), FARTHEST_TAIL)  # The tiny term avoids dividing by zero.
    # The standard library's erfc spares the commands the time that importing SciPy takes.
    upper_tail = np.frompyfunc(erfc, 1, 1)(z / np.sqrt(2)).astype(float) / 2
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    return sd * (density - z * upper_tail)
