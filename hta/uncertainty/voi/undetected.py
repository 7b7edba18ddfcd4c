"""The error that the spread of the gains misses: choices too faint, too rare or too close to show."""

import numpy as np

from ...core.arguments import Floats
from .policy import normal_gain
from .regression.fit import TINY

FAINT_TERMS = 4  # An effect that escapes selection is about as large as the noise of this many terms.
UNSEEN_EVENTS = (
    3  # By the rule of three, a sample with none of an event could have been expected to hold so many.
)
PATCH_CHI_SQUARE = 25.0  # what a step or a band needs in order to be selected


def undetected_value(
    gap: Floats,
    *,
    total: Floats,
    explained: Floats,
    residual: Floats,
    largest: Floats,
    terms: float,
    draws: float,
) -> Floats:
    """A part of the standard error at each threshold. Two of it reach the value that noise could hide.

    The arrays are by (threshold, strategy), and concern net benefit over that of the current choice.

    Args:
        gap: How far its mean falls short.
        total: Its variance.
        explained: The variance of its fitted values.
        residual: The variance about them, after any control variate.
        largest: The most that one draw's residual adds to the mean.
        terms: The number of terms in the regression.
        draws: The effective number of draws.
    """
    noise = (total + terms * np.maximum(total - explained, 0) + FAINT_TERMS * residual) / draws
    faint = (normal_gain(gap, explained + 4 * noise) - normal_gain(gap, explained)) / 2
    # A patch of k draws that moves by h is missed while k × h² / residual is below the χ² value. It is worth
    # k × (h − gap) / draws, which is greatest where h is twice the gap. At small gaps `faint` takes over.
    patch = PATCH_CHI_SQUARE * residual / (4 * draws * np.maximum(gap, np.sqrt(residual)) + TINY) / 2
    # Where a rare event carries the value, a sample may lack the few draws that would show it.
    one_draws_worth = np.maximum(np.sqrt(total) / draws, UNSEEN_EVENTS * largest / 2)
    missed = np.sqrt(faint**2 + patch**2 + one_draws_worth**2).max(axis=1)
    return np.hypot(missed, _luck_of_the_leader(gap, total / draws) / 2)


def _luck_of_the_leader(gap: Floats, variance: Floats) -> Floats:
    """How far chance may have raised the highest mean net benefit, where several strategies come close to it.

    `variance` is that of each gap. The closest rival is left out, since one alone adds less than the sampling
    error does.
    """
    least_gap = np.maximum(gap - 2 * np.sqrt(variance), 0)  # The luckier the leader, the wider the gaps look.
    by_rival = normal_gain(least_gap, variance)
    most_if_all_tie = np.sqrt(2 * np.log(gap.shape[1]) * variance.max(axis=1))
    return np.minimum(by_rival.sum(axis=1) - by_rival.max(axis=1), most_if_all_tie)
