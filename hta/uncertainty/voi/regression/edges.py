"""The edge along which an outcome jumps, where that depends on several variables, as a budget cap does.

Products of shapes follow a slanted or curved edge only roughly, and every draw on its wrong side is a wrong
choice. So an outcome is fitted as curve(index), where the index is a smooth function of the variables and the
curve is free (projection pursuit). The search can then put a step in the index.
"""

from itertools import combinations

import numpy as np

from ....core.arguments import Floats
from ....core.weights import effective_sample_size
from .selection import whiten
from .variable import Variable, normal_score

MOST_VARIABLES = 5
DRAWS_PER_FEATURE = 50
MOST_DRAWS = 100_000
# The number of bins of the curve in each round. It starts blurred, so that a distant edge can be felt.
BINS = (16, 16, 16, 16, 32, 32, 32, 64, 64, 64, 128, 128, 128, 256, 256, 256, 512, 512)
STRAIGHT_ROUNDS = 3
SHARP_BINS = 128  # enough to tell a jump from a slope
FEWEST_IN_A_BIN = 20
CLEAR_RISE = 4.0  # standard errors between the means of neighbouring bins
JUMP = 0.3  # the rise between neighbouring bins that is a jump, in standard deviations of the curve
OUTER_BINS = 0.02  # the share at each end in which a steep rise may be only a long tail
DAMPING = 1e-6


def edge_index(
    variables: list[Variable], starts: list[Variable], outcomes: Floats, weights: Floats
) -> list[Variable]:
    """An index in which the outcomes jump, as a list of one variable; or an empty list if there is none.

    `starts` are rough guesses at the index.
    """
    rows = slice(None, None, 1 + len(weights) // MOST_DRAWS)
    share = weights[rows] / weights[rows].sum()
    draws = effective_sample_size(share)
    features = _features(variables, rows)
    if draws < DRAWS_PER_FEATURE * len(features):
        return []

    # Follow the combination of the outcomes that the features explain best.
    whitened = whiten(outcomes[:, rows], share)
    guesses = np.array([*whitened, *(start.standard[rows] for start in starts)])
    centred = features - (features @ share)[:, None]
    slopes, of_starts = np.split(_least_squares(centred, guesses, share), [len(whitened)])
    fitted = slopes @ centred
    _, axes = np.linalg.eigh((fitted * share) @ fitted.T)
    outcome = axes[:, -1] @ whitened

    best, least_error = None, np.inf
    for loadings in [axes[:, -1] @ slopes, *of_starts]:
        for attempt, bins in enumerate(BINS):
            curve = _Curve(loadings @ features, outcome, share, min(bins, int(draws) // FEWEST_IN_A_BIN))
            if not curve.jumps and bins >= SHARP_BINS:
                break
            if bins >= SHARP_BINS and curve.error < least_error:
                best, least_error = loadings, curve.error
            # Only the variables' own slopes move at first. Bending a poor index can trap it in a poor shape.
            free = len(variables) if attempt < STRAIGHT_ROUNDS else len(features)
            loadings = loadings + np.pad(curve.gauss_newton_step(features[:free]), (0, len(features) - free))
    if best is None:
        return []
    return [Variable(best @ _features(variables, slice(None)), weights, penalty=2.0 * len(features))]


def _features(variables: list[Variable], rows: slice) -> Floats:
    """What an index is made of, by (feature, draw): powers, and products of pairs."""
    values = [variable.standard[rows] for variable in variables]
    scores = [np.interp(each.standard[rows], each.centre, normal_score(each.rank)) for each in variables]
    features = [*values, *scores, *(score * score for score in scores)]
    features += [score * score * score for score in scores]
    for kind in (values, scores):
        features += [first * second for first, second in combinations(kind, 2)]
    return np.array(features)


def _least_squares(features: Floats, targets: Floats, weights: Floats) -> Floats:
    """Coefficients by (target, feature), damped so that features may be collinear."""
    weighted = features * weights
    gram = weighted @ features.T
    damping = DAMPING * np.diag(gram.diagonal() + DAMPING * gram.trace())
    return np.linalg.solve(gram + damping, weighted @ targets.T).T


class _Curve:
    """Straight lines between an outcome's means in bins of an index, which hold equal numbers of draws.

    Attributes:
        error: The mean squared residual.
        jumps: Whether the curve rises or falls abruptly somewhere.
    """

    def __init__(self, index: Floats, outcome: Floats, weights: Floats, bins: int) -> None:
        order = np.argsort(index)
        starts = np.arange(bins) * len(index) // bins

        def by_bin(values: Floats) -> Floats:
            return np.add.reduceat((weights * values)[order], starts)

        mass = by_bin(np.ones(len(index)))
        centres = by_bin(index) / mass
        means = by_bin(outcome) / mass
        self._weights = weights
        self._residual = np.empty(len(index))
        self._residual[order] = outcome[order] - np.interp(index[order], centres, means)
        self.error = float(np.square(self._residual) @ weights)

        # A rise that noise could have made would pull the index about to no purpose.
        rises = np.diff(means)
        runs = np.diff(centres)
        noise = np.sqrt(2 * self.error * bins / effective_sample_size(weights))
        is_clear = (np.abs(rises) > CLEAR_RISE * noise) & (runs > DAMPING * np.ptp(centres))
        slopes = np.divide(rises, runs, out=np.zeros(bins - 1), where=is_clear)
        self._slope = np.empty(len(index))
        self._slope[order] = np.pad(slopes, 1)[np.searchsorted(centres, index[order])]

        outer = int(OUTER_BINS * bins)
        inner_rises = np.abs(rises * is_clear)[outer : len(rises) - outer]
        self.jumps = bool(inner_rises.max() > JUMP * means.std())

    def gauss_newton_step(self, features: Floats) -> Floats:
        """The change in the index's loadings that best removes the residuals, with the curve held fixed."""
        rows = np.flatnonzero(self._slope)
        if len(rows) <= len(features):
            return np.zeros(len(features))
        # The constant lets the curve slide along the index.
        gradient = np.vstack([features[:, rows], np.ones(len(rows))]) * self._slope[rows]
        return _least_squares(gradient, self._residual[None, rows], self._weights[rows])[0, :-1]
