"""How a fitted spline's `level` and `slopes` give Royston and Parmar's coefficients γ."""

from collections.abc import Sequence

import numpy as np
import scipy

from ...core.arguments import Floats
from ...core.curves.families import Spline
from ...core.curves.special import NUMPY, Array


def spline_anchor(log_knots: Floats) -> float:
    """The log time at which `level` is log H: the middle of the last interval, where H is known best."""
    return float(log_knots[-2:].mean())


def spline_map(log_knots: Floats) -> Floats:
    """The matrix from (level, slopes) to Royston and Parmar's γ.

    `slopes` are the coefficients of d log H / d log t on quadratic B-splines, one for each interval between
    knots. While they are positive, so is the hazard, and the sampler meets no wall.
    """
    size, middles = len(log_knots), (log_knots[1:] + log_knots[:-1]) / 2
    padded = np.pad(log_knots, 2, mode="edge")
    # A natural spline is straight at both ends, which ties the two outer coefficients on each side.
    tied = np.eye(size - 1)[[0, *range(size - 1), -1]]
    wanted = scipy.interpolate.BSpline(padded, tied, 2)(middles)
    basis = Spline.basis(NUMPY, middles, list(log_knots), slope=True)
    matrix = np.eye(size)
    matrix[1:, 1:] = np.linalg.solve(np.column_stack([each + 0 * middles for each in basis[1:]]), wanted)
    at_anchor = Spline.basis(NUMPY, spline_anchor(log_knots), list(log_knots))
    matrix[0, 1:] = -np.array(at_anchor[1:]) @ matrix[1:, 1:]
    return matrix


def spline_gamma(matrix: Array, level: Array, slopes: Sequence[Array]) -> list[Array]:
    sums = [sum(matrix[i, j] * slope for j, slope in enumerate(slopes, 1)) for i in range(len(slopes) + 1)]
    return [level + sums[0], *sums[1:]]
