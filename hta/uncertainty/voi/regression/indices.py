"""Ways to narrow many variables: the ones that matter most, and combinations that act as one."""

from typing import NamedTuple

import numpy as np

from ....core.arguments import Floats
from ....core.weights import effective_sample_size
from .fit import TINY
from .variable import Variable, is_constant

MOST_OF_A_KIND = 2
DRAWS_FOR_DIRECTIONS = 100_000
COLLINEAR = 1e-8  # A combination of standardised variables with less variance than this is dropped.
SAME_DIRECTION = 0.99  # a correlation
LEAST_EXPLAINED = 0.2  # the share of an outcome's variance that makes its fitted values worth trying


class _Direction(NamedTuple):
    strength: float  # the square of the slope or curvature
    vector: Floats


def association(variable: Variable, outcomes: Floats, weights: Floats, rows: slice) -> float:
    """The largest z² that links a variable to the mean or the spread of any centred outcome.

    A variable that acts only through an interaction moves the spread.
    """
    shapes = np.array([variable.cosine_values(order, rows) for order in (1, 2, 3)]) * weights
    distance = np.abs(outcomes)
    spread = distance - (distance @ weights)[:, None]
    series = np.concatenate([outcomes, spread])
    variance = np.square(shapes) @ np.square(series).T
    return float((np.square(shapes @ series.T) / (variance + TINY)).max())


def directions(variables: list[Variable], outcomes: Floats, weights: Floats) -> list[Variable]:
    """Linear combinations along which an outcome slopes or bends most (Li's principal Hessian directions).

    Each was tuned to these draws, so it carries a penalty that grows with the number of variables.
    """
    rows = slice(None, None, 1 + len(weights) // DRAWS_FOR_DIRECTIONS)
    share = weights[rows] / weights[rows].sum()
    standard = np.array([variable.standard[rows] for variable in variables])
    variance, axes = np.linalg.eigh((standard * share) @ standard.T)
    kept = variance > COLLINEAR
    whitener = (axes[:, kept] / np.sqrt(variance[kept])).T
    z = whitener @ standard

    slopes: list[_Direction] = []
    bends: list[_Direction] = []
    for outcome in outcomes[:, rows]:
        if is_constant(outcome):
            continue
        centred = outcome - outcome @ share
        centred /= np.sqrt(np.square(centred) @ share)
        slope = z @ (centred * share)
        slopes.append(_Direction(slope @ slope, slope))
        residual = centred - slope @ z
        curvatures, vectors = np.linalg.eigh((z * (share * residual)) @ z.T)
        bends += map(_Direction, np.square(curvatures), vectors.T)

    noise = len(z) / effective_sample_size(share)  # the strength of a slope that is due to chance
    chosen: list[Floats] = []
    for candidates, least_strength in [(slopes, 3 * noise), (bends, 10 * noise)]:
        strongest = sorted(candidates, key=lambda each: -each.strength)[:MOST_OF_A_KIND]
        for strength, vector in strongest:
            unit = vector / (np.linalg.norm(vector) or 1)
            on_one_variable = np.abs(np.linalg.pinv(whitener) @ unit).max() > SAME_DIRECTION
            is_new = all(abs(unit @ each) < SAME_DIRECTION for each in chosen)
            if strength > least_strength and is_new and not on_one_variable:
                chosen.append(unit)

    combinations = []
    for unit in chosen:
        values = np.zeros(len(weights))
        for loading, variable in zip(unit @ whitener, variables, strict=True):
            values += loading * variable.standard
        combinations.append(Variable(values, weights, penalty=2.0 * len(z)))
    return combinations


def fitted_values(fitted: Floats, explained: Floats, weights: Floats) -> list[Variable]:
    """The best fitted outcomes as variables, which lets a fit bend as a whole, as under a link function."""
    best = np.argsort(-explained)[:MOST_OF_A_KIND]
    return [Variable(fitted[i], weights, penalty=3.0) for i in best if explained[i] > LEAST_EXPLAINED]
