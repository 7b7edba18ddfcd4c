"""Losses of a continuous action, each with an exact way to its best action."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core.arguments import Floats
from ..core.errors import InputError

# loss(action, values) gives the loss in each draw.
Loss = Callable[[Floats, Floats], ArrayLike]

EPSILON = float(np.finfo(float).eps)
LARGEST = float(np.finfo(float).max)
SMALL_EXPONENT = 1e-5  # below this, exp(z) − z − 1 is more accurate as a series


def linex(alpha: float) -> "Linex":
    """The linear-exponential (LINEX) loss, for when errors in one direction are much the worse.

    The loss is exp(z) − z − 1, with z = alpha × (action − value). Its best action is
    −log E[exp(−alpha × value)] / alpha (Zellner 1986).

    Args:
        alpha: The asymmetry, per unit of the value, and not 0. If it is positive, an action that is too high
            is punished more than one that is too low.

    Returns:
        A loss, for `hta.optimal_action`.

    Examples:
        With two invented draws the best action lies below their mean, at −log((1 + exp(−2)) / 2).

        >>> round(hta.optimal_action([0, 2], hta.linex(alpha=1)), 3)
        0.566
    """
    if not isinstance(alpha, Real) or not np.isfinite(alpha) or alpha == 0:
        raise InputError(
            f"alpha must be a finite number other than 0, not {alpha!r}. Near 0, use hta.utility.squared()."
        )
    return Linex(float(alpha))


def squared() -> "Squared":
    """The squared error, whose best action is the mean.

    Returns:
        A loss, for `hta.optimal_action`.

    Examples:
        >>> round(hta.optimal_action([1, 2, 9], hta.utility.squared()), 3)
        4.0
    """
    return Squared()


def absolute() -> "Pinball":
    """The absolute error, whose best action is the median.

    Returns:
        A loss, for `hta.optimal_action`.

    Examples:
        >>> hta.optimal_action([1, 2, 9], hta.utility.absolute())
        2.0
    """
    return Pinball(under=1.0, over=1.0)


def quantile(q: float) -> "Pinball":
    """The loss whose best action is a quantile.

    Args:
        q: The quantile, between 0 and 1. The loss is `q` for each unit by which the action is too low, and
            1 − `q` for each unit by which it is too high.

    Returns:
        A loss, for `hta.optimal_action`.

    Examples:
        >>> hta.optimal_action(np.arange(101), hta.utility.quantile(0.05))
        5.0
    """
    if not isinstance(q, Real) or not 0 < q < 1:
        raise InputError(f"q must lie between 0 and 1, such as 0.05, not {q!r}.")
    return Pinball(under=float(q), over=1 - float(q))


class NamedLoss(ABC):
    """A built-in loss. It is a convex function of the error, action − value."""

    @abstractmethod
    def __call__(self, action: Floats, values: Floats) -> Floats:
        """The loss in each draw."""

    @abstractmethod
    def solve(self, values: Floats, scale: Floats, weights: Floats) -> float:
        """The action with the least weighted mean loss of (action − value) / scale."""


@dataclass(frozen=True)
class Squared(NamedLoss):
    """The squared error."""

    def __call__(self, action: Floats, values: Floats) -> Floats:
        return np.square(action - values)

    def solve(self, values: Floats, scale: Floats, weights: Floats) -> float:
        """The mean, weighted by 1 / scale²."""
        shares = weights * np.square(scale.min() / scale)
        return float(shares / shares.sum() @ values)


@dataclass(frozen=True)
class Pinball(NamedLoss):
    """A loss of `under` for each unit by which the action is too low, and `over` for each unit too high."""

    under: float
    over: float

    def __call__(self, action: Floats, values: Floats) -> Floats:
        return np.maximum(self.over * (action - values), self.under * (values - action))

    def solve(self, values: Floats, scale: Floats, weights: Floats) -> float:
        """The quantile under / (under + over), weighted by 1 / scale."""
        order = np.argsort(values)
        shares = weights * (scale.min() / scale)
        cumulative = np.cumsum(shares[order])
        level = cumulative[-1] * self.under / (self.under + self.over)
        # Where a whole gap between two draws is best, take its middle, as the median does.
        rounding = EPSILON * len(values)
        first, last = np.searchsorted(cumulative[:-1], [level * (1 - rounding), level * (1 + rounding)])
        return float(values[order[first]] / 2 + values[order[last]] / 2)


@dataclass(frozen=True)
class Linex(NamedLoss):
    """The loss exp(z) − z − 1, with z = alpha × (action − value)."""

    alpha: float

    def __call__(self, action: Floats, values: Floats) -> Floats:
        z = self.alpha * (action - values)
        series = z * z * (1 / 2 + z / 6)
        return xr.where(np.abs(z) < SMALL_EXPONENT, series, np.expm1(z) - z)

    def solve(self, values: Floats, scale: Floats, weights: Floats) -> float:
        """The root of Σ (weight / scale) × (exp(z) − 1), which has a closed form if the scale is constant."""
        if np.ptp(scale) == 0:
            return exponential_mean(values, self.alpha / float(scale[0]), weights)
        from scipy.optimize import brentq

        low, high = float(values.min()), float(values.max())
        largest_exponent = abs(self.alpha) * (high - low) / float(scale.min())
        if largest_exponent < EPSILON:  # The asymmetry is lost in rounding.
            return Squared().solve(values, scale, weights)
        shares = weights * (scale.min() / scale)
        shares /= shares.sum()

        def minus_log_mean(action: float) -> float:
            """−log Σ share × exp(z), which has the same root and cannot overflow."""
            return exponential_mean(-self.exponent(action, values, scale), 1.0, shares)

        return brentq(minus_log_mean, low, high, xtol=np.finfo(float).tiny, maxiter=5_000)

    def exponent(self, action: float, values: Floats, scale: Floats) -> Floats:
        """z in each draw, kept finite."""
        with np.errstate(over="ignore", under="ignore"):
            return np.clip(self.alpha * ((action - values) / scale), -LARGEST / 4, LARGEST / 4)


def exponential_mean(values: Floats, rate: float, weights: Floats) -> float:
    """−log Σ weight × exp(−rate × value) / rate, for positive weights that add up to one.

    This is both the best LINEX action and the certainty equivalent under constant risk aversion. It runs from
    the mean, at a rate of 0, to the least value at +∞ and the greatest at −∞.
    """
    low, high = float(values.min()), float(values.max())
    extreme = low if rate > 0 else high
    if np.isinf(rate):
        return extreme

    def exponents_about(centre: float) -> Floats:
        # Work in halves, since the difference of two finite numbers can overflow.
        return -rate * (values / 2 - centre / 2) * 2

    with np.errstate(over="ignore", under="ignore"):
        mean = float(np.clip(weights @ values, low, high))
        about_mean = exponents_about(mean)
        largest = np.abs(about_mean).max()
        if largest < EPSILON:
            return mean
        if largest < 1:
            # The answer is near the mean, and log1p and expm1 keep the digits of the small difference.
            result = mean - np.log1p(weights @ np.expm1(about_mean)) / rate
        else:
            # About the extreme value no exponent is positive, so none overflows.
            result = extreme - np.log(weights @ np.exp(exponents_about(extreme))) / rate
    return float(np.clip(result, low, high))
