"""Summaries of a study whose likelihood has a conjugate prior, so that everything about them is exact."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import scipy

from ..core.arguments import Floats
from ..core.errors import InputError
from .dist.base import Stated, Univariate
from .dist.families import Beta, Gamma, Normal
from .dist.mixture import Mixture

MOST_OUTCOMES = 2_000_000


class Summary(ABC):
    """Data on one parameter. The fields may be arrays, for separate parameters."""

    family: ClassVar[type[Univariate]]

    @abstractmethod
    def log_likelihood(self, value: Any) -> Any: ...

    @abstractmethod
    def alone(self) -> Univariate:
        """The likelihood, scaled to be a density."""

    @abstractmethod
    def _updated(self, prior: Any, weight: float) -> Univariate: ...

    @abstractmethod
    def _outcomes(self, prior: Univariate) -> "Summary":
        """The results that the study could have had under `prior`, evenly spaced."""

    def is_conjugate(self, prior: Any) -> bool:
        parts = prior.components if isinstance(prior, Mixture) else [prior]
        return all(isinstance(each, self.family) for each in parts)

    def posterior(self, prior: Any, weight: float = 1.0) -> Univariate:
        """`prior` × likelihood^`weight`. A mixture's weights move to the parts that predicted the data."""
        if not isinstance(prior, Mixture):
            return self._updated(prior, weight)
        evidence = [self.log_marginal(each, weight) for each in prior.components]
        with np.errstate(divide="ignore"):
            weights = scipy.special.softmax(np.log(prior.weights) + evidence)
        return Mixture(
            [self._updated(each, weight) for each in prior.components], weights, source=prior.source
        )

    def log_marginal(self, prior: Any, weight: float = 1.0) -> Any:
        """log p(data), as likelihood × prior / posterior, which is the same at any value of the parameter."""
        if isinstance(prior, Mixture):
            parts = np.stack([self.log_marginal(each, weight) for each in prior.components], axis=-1)
            return scipy.special.logsumexp(parts, b=prior.weights, axis=-1)
        posterior = self._updated(prior, weight)
        at = posterior.mean
        return weight * self.log_likelihood(at) + prior.logpdf(at) - posterior.logpdf(at)

    def surprise(self, prior: Any) -> float:
        """Box's prior-predictive p-value: the probability of a result no more likely than this one."""
        possible = self._outcomes(prior).log_marginal(prior)
        likelier = possible > self.log_marginal(prior) + 1e-9
        return float(scipy.special.softmax(possible)[~likelier].sum())


@dataclass(frozen=True)
class Events(Summary):
    """`events` among `n` people: binomial."""

    events: Any
    n: Any
    family = Beta

    def log_likelihood(self, value: Any) -> Any:
        special, rest = scipy.special, self.n - self.events
        ways = -np.log1p(self.n) - special.betaln(self.events + 1, rest + 1)
        return ways + special.xlogy(self.events, value) + special.xlog1py(rest, -value)

    def alone(self) -> Beta:
        return self._updated(Beta(1.0, 1.0), 1)

    def _updated(self, prior: Beta, weight: float) -> Beta:
        rest = self.n - self.events
        return replace(prior, alpha=prior.alpha + weight * self.events, beta=prior.beta + weight * rest)

    def _outcomes(self, prior: Univariate) -> "Events":
        return Events(_counts(self.n), self.n)


@dataclass(frozen=True)
class Exposure(Summary):
    """`events` in `exposure` time: Poisson."""

    events: Any
    exposure: Any
    family = Gamma

    def log_likelihood(self, value: Any) -> Any:
        expected = self.exposure * value
        return scipy.special.xlogy(self.events, expected) - expected - scipy.special.gammaln(self.events + 1)

    def alone(self) -> Gamma:
        return Gamma(self.events + 1, self.exposure)

    def _updated(self, prior: Gamma, weight: float) -> Gamma:
        return replace(
            prior, alpha=prior.alpha + weight * self.events, beta=prior.beta + weight * self.exposure
        )

    def _outcomes(self, prior: Univariate) -> "Exposure":
        most = self.exposure * prior.quantile(1 - 1e-12)
        return Exposure(_counts(most + 10 * np.sqrt(most) + 20), self.exposure)


@dataclass(frozen=True)
class Estimate(Summary):
    """An estimate `mean` with a known standard error: normal."""

    mean: Any
    se: Any
    family = Normal

    def log_likelihood(self, value: Any) -> Any:
        return self.alone().logpdf(value)

    def alone(self) -> Normal:
        return Normal(self.mean, self.se)

    def _updated(self, prior: Normal, weight: float) -> Normal:
        precision = prior.sigma**-2.0 + weight / self.se**2
        centre = (prior.mu / prior.sigma**2 + weight * self.mean / self.se**2) / precision
        return replace(prior, mu=centre, sigma=precision**-0.5)

    def _outcomes(self, prior: Univariate) -> "Estimate":
        low, high = prior.quantile(1e-12) - 7 * self.se, prior.quantile(1 - 1e-12) + 7 * self.se
        return Estimate(np.linspace(low, high, 200_001), self.se)


def summary(prior: Any, **figures: Any) -> Summary:
    """The summary that a user's figures state, checked against the prior that it is to update."""
    given = Stated("The data", None, **figures)
    found: Summary
    if given.are("events", "n"):
        given.require((given["events"] >= 0) & (given["events"] <= given["n"]), "events", "from 0 to n")
        found = Events(given["events"], given["n"])
    elif given.are("events", "exposure"):
        given.require(given["events"] >= 0, "events", "at least 0")
        found = Exposure(given["events"], given.positive("exposure"))
    elif given.are("mean", "se"):
        found = Estimate(given["mean"], given.positive("se"))
    else:
        raise InputError("State the data as events and n, events and exposure, or mean and se.")
    if not found.is_conjugate(prior):
        raise InputError(
            f"These data need a {found.family.__name__.lower()} prior from hta.dist, or a mixture of them, "
            f"not {prior!r}. For another prior, fit a model from hta.models."
        )
    if given.labels or prior.shape:
        raise InputError("Give one prior and one study at a time. For several groups, see hta.models.")
    return found


def _counts(most: float) -> Floats:
    return np.arange(0.0, most + 1, np.ceil((most + 1) / MOST_OUTCOMES))
