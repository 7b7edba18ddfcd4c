"""Bands of a variable that hold only a few draws, and so fall between the bins of the other searches."""

from math import comb, log

import numpy as np

from ....core.arguments import Floats
from .selection import Selection
from .variable import Variable

WIDTHS = (3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32)  # in draws
NEIGHBOURS = 100  # the draws on each side of a patch that show how noisy its surroundings are
FALSE_PATCHES = 0.01  # the chance that noise alone makes a patch somewhere
LEAST_DISTINCT = 0.9  # the share of values; copies of one draw would agree with each other, as a patch does


def strongest_patch(selection: Selection, j: int, weights: Floats) -> Variable | None:
    """A variable that is 1 in the run of variable `j`'s values whose residuals stand out, if any run does."""
    standard = selection.variables[j].standard
    order = np.argsort(standard[selection.rows])
    values = standard[selection.rows][order]
    draws = len(values)
    if np.count_nonzero(np.diff(values)) < LEAST_DISTINCT * draws or draws <= max(WIDTHS):
        return None
    # Each of these has variance 1 where the noise is even. Running totals give the sum over any run.
    residual = selection.standard_residual()[:, order]
    totals = np.cumsum(np.pad(residual, [(0, 0), (1, 0)]), axis=1)
    squares = np.cumsum(np.pad(np.square(residual).sum(axis=0), (NEIGHBOURS + 1, NEIGHBOURS)))

    penalty = log(draws * len(WIDTHS))
    best = float(selection.critical_value(penalty))
    run = None
    for width in WIDTHS:
        gain = np.square(totals[:, width:] - totals[:, :-width]).sum(axis=0) / width
        reach = width + 2 * NEIGHBOURS
        local_noise = (squares[reach:] - squares[:-reach] - gain) / (reach * len(residual))
        statistic = gain / np.maximum(local_noise, 1)
        first = int(statistic.argmax())
        if statistic[first] > best:
            best = statistic[first]
            run = slice(first, first + width)
    if run is None or _log_chance(residual, run) > log(FALSE_PATCHES) - penalty:
        return None
    inside = (standard >= values[run][0]) & (standard <= values[run][-1])
    return Variable(inside.astype(float), weights, penalty)


def _log_chance(residual: Floats, run: slice) -> float:
    """The log of a bound on the chance that so many large residuals fall together, in noise of any shape.

    Where noise comes from a switch in another parameter, such runs are far commoner than in normal noise.
    """
    direction = residual[:, run].mean(axis=1)
    is_large = direction @ residual > direction @ direction / 2
    nearby = slice(max(0, run.start - NEIGHBOURS), run.stop + NEIGHBOURS)
    large = int(is_large[run].sum())
    share = max(is_large.mean(), is_large[nearby].mean())
    return log(comb(run.stop - run.start, large)) + large * log(share)
