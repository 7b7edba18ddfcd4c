"""Distributions of a cost or an effect, on NumPy arrays or PyTensor tensors.

`Family` says what each of the four distributions offers, and `Hurdle` adds point masses to one, such as a
probability of no cost at all. Formulas take `xp`, the array functions of NumPy or PyTensor.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import logit

from ...core.arguments import Floats
from ...core.curves.special import LOG_ROOT_TWO_PI, Array

# The fineness of a quadrature rule for a smooth function, and for one that may be sharply peaked.
COARSE = 1
FINE = 4
NORMAL_REACH = 7  # standard deviations on each side
# The furthest nodes are held within these distances of the location, so that nothing overflows.
GAMMA_REACH = 30.0
BETA_REACH = 600.0
LEAST_PRECISION = 0.1


class Statistics(NamedTuple):
    """All that the likelihood needs to know of a group of patients who share their parameters."""

    n: Array  # the number of patients who are not on a point mass
    first: Array  # for those patients, the sums of the family's two `sufficient_statistics`
    second: Array
    on_masses: Sequence[Array]  # the number of patients on each point mass


class Estimate(NamedTuple):
    """Rough values of a family's parameters, from the moments of the data."""

    location: float
    dispersion: float


class Quadrature(NamedTuple):
    """Values of the outcome along a new first axis, and the logs of weights that need not add up to 1."""

    values: Array
    log_weights: Array


class PointMass(NamedTuple):
    """A value with a probability of its own, given that the outcome is on no earlier mass."""

    value: float
    log_odds: Array


class Family(ABC):
    """A continuous distribution with a location, on the scale of its link, and one dispersion.

    Each is an exponential family, so a group of patients enters the likelihood through a count and two sums.
    """

    name: ClassVar[str]
    dispersion_name: ClassVar[str]
    support: tuple[float, float]

    @abstractmethod
    def sufficient_statistics(self, y: Floats) -> tuple[Floats, Floats]:
        """The two functions of each value whose sums the likelihood depends on."""

    @abstractmethod
    def estimate(self, y: Floats) -> Estimate:
        """Rough parameters, which set the centre and scale of the default priors."""

    @abstractmethod
    def log_density(self, xp: SimpleNamespace, location: Array, dispersion: Array, sums: Statistics) -> Array:
        """The sum of the log densities of a group of patients."""

    @abstractmethod
    def mean(self, xp: SimpleNamespace, location: Array, dispersion: Array) -> Array:
        """The mean on the outcome's own scale."""

    @abstractmethod
    def quadrature(
        self, xp: SimpleNamespace, location: Array, dispersion: Array, fineness: int
    ) -> Quadrature:
        """The trapezoid rule on the scale of the link, whose error falls exponentially with its fineness."""

    @abstractmethod
    def random(self, rng: np.random.Generator, location: Floats, dispersion: Floats) -> Floats:
        """A random value for each element of the parameters."""


class Normal(Family):
    """The location is the mean, and the dispersion the standard deviation."""

    name = "normal"
    dispersion_name = "sd"
    support = (-np.inf, np.inf)

    def sufficient_statistics(self, y: Floats) -> tuple[Floats, Floats]:
        return y, y * y

    def estimate(self, y: Floats) -> Estimate:
        return Estimate(y.mean(), y.std())

    def log_density(self, xp: SimpleNamespace, location: Array, sd: Array, sums: Statistics) -> Array:
        squared_deviations = sums.second - location * (2 * sums.first - sums.n * location)
        return -squared_deviations / (2 * sd * sd) - sums.n * (xp.log(sd) + LOG_ROOT_TWO_PI)

    def mean(self, xp: SimpleNamespace, location: Array, sd: Array) -> Array:
        return location

    def quadrature(self, xp: SimpleNamespace, location: Array, sd: Array, fineness: int) -> Quadrature:
        nodes = 2 * NORMAL_REACH * fineness + 1
        z = _along_new_axis(np.linspace(-NORMAL_REACH, NORMAL_REACH, nodes), location)
        return Quadrature(location + sd * z, -z * z / 2)

    def random(self, rng: np.random.Generator, location: Floats, sd: Floats) -> Floats:
        return rng.normal(location, sd)


class LogNormal(Family):
    """The logarithm is normal, with the location as its mean and the standard deviation `sdlog`."""

    name = "lognormal"
    dispersion_name = "sdlog"
    support = (0.0, np.inf)

    def sufficient_statistics(self, y: Floats) -> tuple[Floats, Floats]:
        return Normal().sufficient_statistics(np.log(y))

    def estimate(self, y: Floats) -> Estimate:
        return Normal().estimate(np.log(y))

    def log_density(self, xp: SimpleNamespace, location: Array, sdlog: Array, sums: Statistics) -> Array:
        # The change of variable takes off the sum of the logs.
        return Normal().log_density(xp, location, sdlog, sums) - sums.first

    def mean(self, xp: SimpleNamespace, location: Array, sdlog: Array) -> Array:
        return xp.exp(location + sdlog * sdlog / 2)

    def quadrature(self, xp: SimpleNamespace, location: Array, sdlog: Array, fineness: int) -> Quadrature:
        of_logs = Normal().quadrature(xp, location, sdlog, fineness)
        return Quadrature(xp.exp(of_logs.values), of_logs.log_weights)

    def random(self, rng: np.random.Generator, location: Floats, sdlog: Floats) -> Floats:
        return rng.lognormal(location, sdlog)


class Gamma(Family):
    """The mean is exp(location), and the coefficient of variation is 1 / √shape."""

    name = "gamma"
    dispersion_name = "shape"
    support = (0.0, np.inf)

    def sufficient_statistics(self, y: Floats) -> tuple[Floats, Floats]:
        return np.log(y), y

    def estimate(self, y: Floats) -> Estimate:
        return Estimate(np.log(y.mean()), y.mean() ** 2 / y.var())

    def log_density(self, xp: SimpleNamespace, location: Array, shape: Array, sums: Statistics) -> Array:
        sum_of_logs, total = sums.first, sums.second
        log_constant = shape * xp.log(shape) - xp.gammaln(shape) - shape * location
        return sums.n * log_constant + (shape - 1) * sum_of_logs - shape * total * xp.exp(-location)

    def mean(self, xp: SimpleNamespace, location: Array, shape: Array) -> Array:
        return xp.exp(location)

    def quadrature(self, xp: SimpleNamespace, location: Array, shape: Array, fineness: int) -> Quadrature:
        # x = log(y / mean) has a standard deviation near 1 / √shape, and the log density shape (x − eˣ + 1)
        # apart from a constant.
        z, log_spacing = _stretched_nodes(fineness, location)
        x = xp.minimum(z / xp.sqrt(shape), GAMMA_REACH)
        return Quadrature(xp.exp(location) * xp.exp(x), shape * (x - xp.expm1(x)) + log_spacing)

    def random(self, rng: np.random.Generator, location: Floats, shape: Floats) -> Floats:
        return rng.gamma(shape, np.exp(location) / shape)


class Beta(Family):
    """A beta distribution stretched over `support`.

    On the scale from 0 to 1, the location is the log odds of the mean. The two shapes add up to `precision`.
    """

    name = "beta"
    dispersion_name = "precision"

    def __init__(self, support: tuple[float, float] = (0.0, 1.0)) -> None:
        self.support = support
        self.low, self.high = support
        self.width = self.high - self.low

    def sufficient_statistics(self, y: Floats) -> tuple[Floats, Floats]:
        return np.log((y - self.low) / self.width), np.log((self.high - y) / self.width)

    def estimate(self, y: Floats) -> Estimate:
        share = (y - self.low) / self.width
        precision = share.mean() * (1 - share.mean()) / share.var() - 1
        return Estimate(logit(share.mean()), max(precision, LEAST_PRECISION))

    def log_density(self, xp: SimpleNamespace, location: Array, precision: Array, sums: Statistics) -> Array:
        alpha = precision * xp.expit(location)
        beta = precision * xp.expit(-location)
        log_constant = xp.gammaln(precision) - np.log(self.width) - xp.gammaln(alpha) - xp.gammaln(beta)
        return sums.n * log_constant + (alpha - 1) * sums.first + (beta - 1) * sums.second

    def mean(self, xp: SimpleNamespace, location: Array, precision: Array) -> Array:
        return self.low + self.width * xp.expit(location)

    def quadrature(self, xp: SimpleNamespace, location: Array, precision: Array, fineness: int) -> Quadrature:
        # With m the mean, x = logit(y) − location has a variance near 1 / (precision m (1 − m)), and the log
        # density precision (m x − log(1 − m + m eˣ)) apart from a constant.
        z, log_spacing = _stretched_nodes(fineness, location)
        mean = xp.expit(location)
        complement = xp.expit(-location)
        x = xp.minimum(z / xp.sqrt(precision * mean * complement), BETA_REACH)
        tilted = mean * xp.exp(x)
        log_weights = precision * (mean * x - xp.log(complement + tilted)) + log_spacing
        return Quadrature(self.low + self.width * tilted / (complement + tilted), log_weights)

    def random(self, rng: np.random.Generator, location: Floats, precision: Floats) -> Floats:
        mean = 1 / (1 + np.exp(-location))
        return self.low + self.width * rng.beta(precision * mean, precision * (1 - mean))


@dataclass(frozen=True)
class Hurdle:
    """The distribution of an outcome: a family at given parameters, with any point masses before it.

    A patient meets the masses in order, and stops at each with its probability. One who passes them all has
    a value from the family. So each method starts from the family and works back through the masses.
    """

    xp: SimpleNamespace
    family: Family
    location: Array
    dispersion: Array
    masses: Sequence[PointMass]

    def log_density(self, sums: Statistics) -> Array:
        """The log-likelihood of a group of patients. Each mass adds a binomial term."""
        total = self.family.log_density(self.xp, self.location, self.dispersion, sums)
        reached = sums.n
        for mass, stopped in zip(reversed(self.masses), reversed(sums.on_masses), strict=True):
            reached = reached + stopped
            total = total + stopped * mass.log_odds - reached * self.xp.softplus(mass.log_odds)
        return total

    def mean(self) -> Array:
        """The mean of the outcome."""
        of_family = self.family.mean(self.xp, self.location, self.dispersion)
        return self._with_masses(of_family, lambda value: value)

    def mean_of(self, function: Callable[[Array], Array]) -> Array:
        """The mean of a smooth function of the outcome."""
        rule = self.family.quadrature(self.xp, self.location, self.dispersion, COARSE)
        weights = self.xp.exp(rule.log_weights)
        of_family = (weights * function(rule.values)).sum(axis=0) / weights.sum(axis=0)
        return self._with_masses(of_family, function)

    def log_mean_of_exp(self, log_function: Callable[[Array], Array]) -> Array:
        """The log of the mean of a function that is given by its log, such as a likelihood.

        The function may be sharply peaked, or so small that it would underflow.
        """
        xp = self.xp
        rule = self.family.quadrature(xp, self.location, self.dispersion, FINE)
        log_weighted_sum = xp.logsumexp(rule.log_weights + log_function(rule.values), axis=0)
        log_mean = log_weighted_sum - xp.log(xp.exp(rule.log_weights).sum(axis=0))
        for mass in reversed(self.masses):
            # This is the log of (odds × the value at the mass + the mean so far) / (1 + odds).
            at_mass = mass.log_odds + log_function(mass.value)
            log_mean = xp.logaddexp(at_mass, log_mean) - xp.softplus(mass.log_odds)
        return log_mean

    def random(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        """A random outcome in each draw, for each of the cells of a `shape` over (arm, cell)."""
        outcomes = self.family.random(rng, self.location + np.zeros(shape), self.dispersion)
        for mass in reversed(self.masses):
            stops = rng.logistic(size=outcomes.shape) < mass.log_odds
            outcomes = np.where(stops, mass.value, outcomes)
        return outcomes

    def _with_masses(self, of_family: Array, function: Callable[[Array], Array]) -> Array:
        """The mean of a function of the outcome, from its mean under the family alone."""
        mean = of_family
        for mass in reversed(self.masses):
            mean = mean + self.xp.expit(mass.log_odds) * (function(mass.value) - mean)
        return mean


def _along_new_axis(values: Floats, like: Array) -> Floats:
    """`values` along an axis that comes before all those of `like`."""
    return values.reshape((-1,) + (1,) * like.ndim)


def _stretched_nodes(fineness: int, like: Array) -> tuple[Floats, Floats]:
    """Nodes in standard deviations, and the log of their spacing apart from a constant.

    The gamma's and beta's tails on the scale of the link are only exponential. So the nodes are 1.5 sinh of
    an even grid, which is dense in the middle and reaches 20 standard deviations.
    """
    even = _along_new_axis(np.linspace(-3.3, 3.3, 20 * fineness + 11), like)
    return 1.5 * np.sinh(even), np.log(np.cosh(even))
