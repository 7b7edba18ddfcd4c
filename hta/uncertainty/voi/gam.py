"""The generalised additive model (GAM) of Strong, Oakley and Brennan (2014), as a cross-check.

It is a tensor product of cubic regression splines, whose smoothness in each variable is chosen by generalised
cross-validation (GCV). R's voi package fits the same model by default, as `te(..., bs="cr")` in mgcv.
"""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np
import scipy

from ...core.arguments import Floats
from ...core.errors import InputError
from ...core.weights import effective_sample_size
from .regression import is_constant

MOST_PREDICTORS = 4
USUAL_KNOTS = {1: 5, 2: 5, 3: 5, 4: 4}  # in each predictor, by the number of predictors
MOST_KNOTS = 80
MOST_COEFFICIENTS = 400
DRAWS_PER_COEFFICIENT = 2
CLEARLY_BETTER = 20.0  # a fall in draws × log(GCV), which is on the scale of Akaike's criterion
LOG_SMOOTHING_RANGE = (-16.0, 16.0)
RIDGE = 1e-11  # This keeps the equations solvable where predictors are collinear.
LEAST_RESIDUAL = 1e-6  # as a share of the outcome's variance; a closer fit counts as exact
DRAWS_AT_ONCE = 10_000


class Smooth(NamedTuple):
    """Fitted values by (outcome, draw), and each outcome's effective number of coefficients and score."""

    fitted: Floats
    degrees_of_freedom: Floats
    score: Floats  # draws × log(GCV)


def fit_gam(predictors: list[Floats], outcomes: Floats, weights: Floats) -> Smooth:
    """Smooth each outcome on the usual knots, or on more where those clearly cannot follow it."""
    if len(predictors) > MOST_PREDICTORS:
        raise InputError(
            f"method='gam' takes at most {MOST_PREDICTORS} parameters in a group, or summaries of a study, "
            f"but there are {len(predictors)}. The default, method='adaptive', takes any number."
        )
    knots = USUAL_KNOTS[len(predictors)]
    draws = effective_sample_size(weights)
    needed = DRAWS_PER_COEFFICIENT * knots ** len(predictors)
    if draws < needed:
        raise InputError(
            f"method='gam' needs {needed} effective draws for {len(predictors)} predictors, but there are "
            f"{draws:.0f}. Use more draws, or the default, method='adaptive'."
        )
    best = _fit(_TensorSpline(predictors, knots), outcomes, weights)
    most_coefficients = min(MOST_COEFFICIENTS, draws / DRAWS_PER_COEFFICIENT)
    while 2 * knots <= MOST_KNOTS and (2 * knots) ** len(predictors) <= most_coefficients:
        knots *= 2
        finer = _fit(_TensorSpline(predictors, knots), outcomes, weights)
        better = finer.score < best.score - CLEARLY_BETTER
        for kept, new in zip(best, finer, strict=True):
            kept[better] = new[better]
    return best


class _TensorSpline:
    """Products of a natural cubic spline in each predictor, with knots at quantiles of its distinct values.

    Each coefficient is the function's value at a point of the grid of knots. `penalties` holds a matrix for
    each predictor, which gives the integral of the squared second derivative along it.
    """

    def __init__(self, predictors: list[Floats], knots: int) -> None:
        self._predictors = predictors
        self._splines = []
        for values in predictors:
            distinct = np.unique(values)
            places = np.quantile(distinct, np.linspace(0, 1, min(knots, len(distinct))))
            spline = scipy.interpolate.CubicSpline(places, np.eye(len(places)), bc_type="natural")
            self._splines.append(spline)
        sizes = [len(spline.x) for spline in self._splines]
        self.size = prod(sizes)
        self.penalties: list[Floats] = []
        for j, spline in enumerate(self._splines):
            if sizes[j] > 2:  # Two knots give a straight line.
                before, after = np.eye(prod(sizes[:j])), np.eye(prod(sizes[j + 1 :]))
                self.penalties.append(np.kron(np.kron(before, _roughness(spline)), after).astype(float))

    def design_matrices(self) -> Iterator[tuple[slice, Floats]]:
        """The basis by (draw, coefficient), for some of the draws at a time."""
        for first in range(0, len(self._predictors[0]), DRAWS_AT_ONCE):
            rows = slice(first, first + DRAWS_AT_ONCE)
            design = self._splines[0](self._predictors[0][rows])
            for spline, values in zip(self._splines[1:], self._predictors[1:], strict=True):
                design = (design[:, :, None] * spline(values[rows])[:, None]).reshape(len(design), -1)
            yield rows, design


def _roughness(spline: "scipy.interpolate.CubicSpline") -> Floats:
    """Integrals of products of the second derivatives, for which Simpson's rule is exact between knots."""
    left, right = spline.x[:-1], spline.x[1:]
    points = np.concatenate([left, (left + right) / 2, right])
    weights = np.outer([1, 4, 1], (right - left) / 6).ravel()
    curvature = spline(points, 2)
    return (curvature.T * weights) @ curvature


def _fit(basis: _TensorSpline, outcomes: Floats, weights: Floats) -> Smooth:
    """Penalised least squares of each outcome on one basis."""
    means = outcomes @ weights
    sd = np.sqrt(np.square(outcomes - means[:, None]) @ weights)
    varying = [row for row, outcome in enumerate(outcomes) if not is_constant(outcome)]
    standard = (outcomes[varying] - means[varying, None]) / sd[varying, None]
    gram = np.zeros((basis.size, basis.size))
    moments = np.zeros((len(varying), basis.size))
    for rows, design in basis.design_matrices():
        weighted = design * weights[rows, None]
        gram += design.T @ weighted
        moments += standard[:, rows] @ weighted
    smoother = _Smoother(gram, basis.penalties, effective_sample_size(weights))

    coefficients = np.zeros((len(outcomes), basis.size))
    degrees_of_freedom = np.ones(len(outcomes))
    score = np.zeros(len(outcomes))
    for row, its_moments in zip(varying, moments, strict=True):
        solution = smoother.best(its_moments)
        coefficients[row] = sd[row] * solution.coefficients
        degrees_of_freedom[row] = solution.degrees_of_freedom
        score[row] = solution.score
    fitted = np.hstack([coefficients @ design.T for _, design in basis.design_matrices()])
    return Smooth(means[:, None] + fitted, degrees_of_freedom, score)


class _Solution(NamedTuple):
    coefficients: Floats
    degrees_of_freedom: float
    score: float
    gradient: Floats  # of the score, by the log of each smoothing parameter


class _Smoother:
    """The penalised normal equations, for outcomes of mean 0 and variance 1."""

    def __init__(self, gram: Floats, penalties: list[Floats], draws: float) -> None:
        self._gram = gram
        self._draws = draws
        # One range of smoothing parameters suits any units, once each penalty is as large as `gram`.
        self._penalties = [each * np.trace(gram) / np.trace(each) for each in penalties]

    def best(self, moments: Floats) -> _Solution:
        """The solution with the lowest GCV, from the best of a few starting points."""
        count = len(self._penalties)
        if not count:
            return self._solve(np.empty(0), moments)

        def score_and_gradient(log_smoothing: Floats) -> tuple[float, Floats]:
            solution = self._solve(log_smoothing, moments)
            return solution.score, solution.gradient

        starts = [np.full(count, each) for each in np.linspace(-12, 8, 6)]
        start = min(starts, key=lambda each: self._solve(each, moments).score)
        found = scipy.optimize.minimize(
            score_and_gradient,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=[LOG_SMOOTHING_RANGE] * count,
            options={"gtol": 0.01, "maxfun": 50},
        )
        return self._solve(found.x, moments)

    def _solve(self, log_smoothing: Floats, moments: Floats) -> _Solution:
        penalties = [np.exp(log) * each for log, each in zip(log_smoothing, self._penalties, strict=True)]
        inverse = np.linalg.inv(self._gram + sum(penalties) + RIDGE * np.eye(len(self._gram)))
        coefficients = inverse @ moments
        influence = inverse @ self._gram
        spare_draws = self._draws - np.trace(influence)
        residual = 1 - 2 * coefficients @ moments + coefficients @ self._gram @ coefficients
        residual = max(residual, 0) + LEAST_RESIDUAL
        score = self._draws * np.log(residual * (self._draws / spare_draws) ** 2)

        pull = 2 * (moments - self._gram @ coefficients) @ inverse
        sandwich = influence @ inverse
        gradient = [
            pull @ penalty @ coefficients / residual - 2 * np.vdot(sandwich, penalty) / spare_draws
            for penalty in penalties
        ]
        return _Solution(coefficients, np.trace(influence), score, self._draws * np.array(gradient))
