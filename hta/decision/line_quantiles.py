"""Exact quantiles of many straight lines at many points, without evaluating every line at every point.

Each draw's incremental net benefit is a straight line in the threshold, and the credible band of the expected
incremental benefit is a pair of their quantiles. Over a short range of thresholds most lines stay wholly
above or below a quantile. Those are set aside, the range is halved, and the same is done in each half.

A `rank` says which value is wanted. Without weights it is a position among the sorted values, counted from 0
and perhaps fractional. With weights it is a cumulative weight.
"""

import numpy as np

from ..core.arguments import Floats

FEW_VALUES = 20_000  # lines × points that are quicker to evaluate than to narrow further


def line_quantile(slope: Floats, intercept: Floats, at: Floats, q: float, weights: Floats | None) -> Floats:
    """The `q` quantile of `slope × x + intercept` for each x in `at`, as `Sampling.quantile` defines it."""
    points, order = np.unique(at, return_inverse=True)
    # The mean slope moves all lines alike. Taking it out lets more of them be set aside.
    mean_slope = slope.mean()
    rank = q * (len(slope) - 1) if weights is None else q
    quantiles = _narrow(slope - mean_slope, intercept, points, rank, weights)
    return quantiles[order] + mean_slope * at


def _narrow(slope: Floats, intercept: Floats, points: Floats, rank: float, weights: Floats | None) -> Floats:
    """The value at `rank` among the lines, at each of the ascending `points`."""
    if len(points) * len(slope) <= FEW_VALUES or len(points) == 1:
        return _at_rank(points[:, None] * slope + intercept, rank, weights)
    if np.ptp(slope) == 0:  # Parallel lines never change their order.
        return _at_rank(intercept, rank, weights) + slope[0] * points

    at_first = points[0] * slope + intercept
    at_last = points[-1] * slope + intercept
    lowest = np.minimum(at_first, at_last)
    highest = np.maximum(at_first, at_last)
    # Throughout the range, the quantile lies between those of the lines' lowest and highest values.
    lower_bound = _at_rank(lowest, np.floor(rank) if weights is None else rank, weights)
    upper_bound = _at_rank(highest, np.ceil(rank) if weights is None else rank, weights)
    below = highest < lower_bound
    kept = ~below & (lowest <= upper_bound)

    if weights is None:
        rank -= below.sum()
    else:
        rank -= weights[below].sum()
        weights = weights[kept]
    slope, intercept = slope[kept], intercept[kept]
    halves = [_narrow(slope, intercept, half, rank, weights) for half in np.array_split(points, 2)]
    return np.concatenate(halves)


def _at_rank(values: Floats, rank: float, weights: Floats | None) -> Floats:
    """The value at `rank` along the last axis."""
    if weights is not None:
        q = np.clip(rank / weights.sum(), 0, 1)
        return np.quantile(values, q, axis=-1, weights=weights, method="inverted_cdf")
    whole = int(rank)
    partly_sorted = np.partition(values, whole, axis=-1)
    value = partly_sorted[..., whole]
    if rank == whole:
        return value
    next_value = partly_sorted[..., whole + 1 :].min(axis=-1)
    return value + (rank - whole) * (next_value - value)
