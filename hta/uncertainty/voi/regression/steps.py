"""Placing each step exactly. The search places it only to the nearest bin."""

import numpy as np

from ....core.arguments import Floats
from .fit import Fit
from .selection import whiten
from .variable import Term, Variable, is_step, product

SWEEPS = 2
LEAST_NOISE = 1e-4  # as a share of an outcome's variance


def with_exact_steps(
    variables: list[Variable], terms: list[Term], outcomes: Floats, weights: Floats
) -> list[Variable]:
    """The variables, with each step that the terms use moved to where the squared error is least.

    A draw on the wrong side of a step gets the wrong strategy, which can cost much of the step's height.
    """
    steps = sorted({(j, shape) for term in terms for j, shape in term if is_step(shape)})
    if not steps:
        return variables
    variables = list(variables)
    whitened = whiten(outcomes, weights)
    for _ in range(SWEEPS):
        fit = Fit(list(variables), terms, whitened, weights)
        residual = whitened - fit.fitted
        precision = 1 / (np.square(residual) @ weights + LEAST_NOISE)
        for j, shape in steps:
            rows = variables[j].draws_near(shape)
            z = variables[j].standard[rows]
            was_below = variables[j].values(shape, rows) > 0
            height = np.zeros((len(whitened), len(rows)))  # the fit below the step, less the fit above it
            for term, coefficients in zip(terms, fit.coefficients.T, strict=True):
                if (j, shape) in term:
                    others = tuple(factor for factor in term if factor != (j, shape))
                    height += np.outer(coefficients, product(variables, others, rows))
            height *= variables[j].step_height(shape)

            if_above = residual[:, rows] + height * was_below
            if_below = if_above - height
            change = np.cumsum(weights[rows] * (precision @ (np.square(if_below) - np.square(if_above))))
            possible = np.flatnonzero(np.diff(z) > 0)  # Equal values stay on one side.
            last_below = possible[change[possible].argmin()]
            residual[:, rows] = np.where(z <= z[last_below], if_below, if_above)
            variables[j] = variables[j].with_step_at(shape, z[last_below])
    return variables
