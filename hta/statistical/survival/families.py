"""The families that can be fitted: their parameters, and how these reach the formulas of `hta.curves`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ...core.arguments import Floats
from ...core.curves import families as formulas
from ...core.curves.builders import (
    exponential,
    gamma,
    generalised_gamma,
    gompertz,
    loglogistic,
    lognormal,
    piecewise,
    spline,
    weibull,
)
from ...core.curves.curve import Curve
from ...core.curves.special import LOG_ROOT_TWO_PI, NUMPY, Array

STANDARD = ("exponential", "weibull", "gompertz", "lognormal", "loglogistic", "gamma", "generalised_gamma")


@dataclass(frozen=True)
class Family:
    """Covariates multiply time if `accelerated`, and otherwise the hazard."""

    name: str
    title: str
    parameters: tuple[str, ...]
    formula: Any
    curve: Callable[..., Curve]
    accelerated: bool

    @property
    def ratio(self) -> str:
        return "time_ratio" if self.accelerated else "hazard_ratio"


class Gamma:
    """By shape and mean, which the data inform almost independently, unlike shape and rate."""

    @staticmethod
    def log_survival(xp: Any, t: Array, shape: Array, mean: Array) -> Array:
        return GeneralisedGamma.log_survival(xp, t, xp.log(mean), 1 / xp.sqrt(shape), 1 / xp.sqrt(shape))

    @staticmethod
    def log_density(xp: Any, t: Array, shape: Array, mean: Array) -> Array:
        log_rate = xp.log(shape / mean)
        return shape * log_rate - xp.gammaln(shape) + (shape - 1) * xp.log(t) - t * (shape / mean)


class GeneralisedGamma(formulas.GeneralisedGamma):
    @staticmethod
    def log_survival(xp: Any, t: Array, mu: Array, sigma: Array, q: Array) -> Array:
        if isinstance(q, np.ndarray):
            return formulas.GeneralisedGamma.log_survival(xp, t, mu, sigma, q)
        from .compiled import GammaTail

        return GammaTail()((xp.log(t) - mu) / sigma, q[:, 0])[0]


class LogNormal(formulas.LogNormal):
    @staticmethod
    def log_density(xp: Any, t: Array, meanlog: Array, sdlog: Array) -> Array:
        return -(((xp.log(t) - meanlog) / sdlog) ** 2) / 2 - (xp.log(sdlog) + LOG_ROOT_TWO_PI) - xp.log(t)


def _gamma_curve(shape: Any, mean: Any) -> Curve:
    return gamma(shape, shape / mean)


FAMILIES = {
    family.name: family
    for family in (
        Family("exponential", "Exponential", ("rate",), formulas.Exponential, exponential, False),
        Family("weibull", "Weibull", ("shape", "scale"), formulas.Weibull, weibull, True),
        Family("weibull_ph", "Weibull PH", ("shape", "scale"), formulas.Weibull, weibull, False),
        Family("gompertz", "Gompertz", ("shape", "rate"), formulas.Gompertz, gompertz, False),
        Family("lognormal", "Log-normal", ("meanlog", "sdlog"), LogNormal, lognormal, True),
        Family("loglogistic", "Log-logistic", ("shape", "scale"), formulas.LogLogistic, loglogistic, True),
        Family("gamma", "Gamma", ("shape", "mean"), Gamma, _gamma_curve, True),
        Family(
            "generalised_gamma",
            "Generalised gamma",
            ("mu", "sigma", "q"),
            GeneralisedGamma,
            generalised_gamma,
            True,
        ),
        Family("spline", "Spline", ("level", "slopes"), formulas.Spline, spline, False),
        Family("piecewise", "Piecewise exponential", ("rates",), formulas.Piecewise, piecewise, False),
    )
}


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
    basis = formulas.Spline.basis(NUMPY, middles, list(log_knots), slope=True)
    matrix = np.eye(size)
    matrix[1:, 1:] = np.linalg.solve(np.column_stack([each + 0 * middles for each in basis[1:]]), wanted)
    at_anchor = formulas.Spline.basis(NUMPY, spline_anchor(log_knots), list(log_knots))
    matrix[0, 1:] = -np.array(at_anchor[1:]) @ matrix[1:, 1:]
    return matrix


def spline_gamma(matrix: Array, level: Array, slopes: Sequence[Array]) -> list[Array]:
    sums = [sum(matrix[i, j] * slope for j, slope in enumerate(slopes, 1)) for i in range(len(slopes) + 1)]
    return [level + sums[0], *sums[1:]]
