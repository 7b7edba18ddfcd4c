"""Summaries of a study whose likelihood has a conjugate prior, so that everything about them is exact."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import scipy

from ..core.arguments import Floats, Numbers
from ..core.errors import InputError
from .dist.base import Stated, Univariate
from .dist.families import Beta, Gamma, Normal
from .dist.mixture import Mixture, components_of

# To add up the probabilities of a study's possible results, at most this many counts are listed, or this
# many values of a continuous estimate. They cover all but `NEGLIGIBLE` of the prior.
MOST_COUNTS = 2_000_000
ESTIMATES_LISTED = 200_001
NEGLIGIBLE = 1e-12
# Log probabilities that are closer than this are equal but for rounding.
ROUNDING = 1e-9


class Summary(ABC):
    """A study's data on one parameter. The fields may be arrays, for separate parameters."""

    family: ClassVar[type[Univariate]]  # that of the conjugate prior

    @abstractmethod
    def log_likelihood(self, value: Numbers) -> Numbers:
        """The log probability of the data if the parameter has this value."""

    @abstractmethod
    def scaled_likelihood(self) -> Univariate:
        """The likelihood, scaled to be a density."""

    @abstractmethod
    def _updated(self, prior: Any, weight: float) -> Univariate:
        """`posterior`, for a prior of the conjugate family itself."""

    @abstractmethod
    def _possible_results(self, prior: Univariate) -> "Summary":
        """The results that the study could have had under `prior`, evenly spaced."""

    def is_conjugate(self, prior: Any) -> bool:
        """Whether the prior is of the conjugate family, or a mixture of such priors."""
        return all(isinstance(each, self.family) for each in components_of(prior))

    def posterior(self, prior: Any, weight: float = 1.0) -> Univariate:
        """`prior` × likelihood^`weight`. A mixture's weights move to the parts that predicted the data."""
        if not isinstance(prior, Mixture):
            return self._updated(prior, weight)
        log_marginal_likelihoods = [self.log_marginal_likelihood(each, weight) for each in prior.components]
        with np.errstate(divide="ignore"):
            weights = scipy.special.softmax(np.log(prior.weights) + log_marginal_likelihoods)
        components = [self._updated(each, weight) for each in prior.components]
        return replace(prior, components=components, weights=weights)

    def log_marginal_likelihood(self, prior: Any, weight: float = 1.0) -> Numbers:
        """log p(data), as likelihood × prior / posterior, which is the same at any value of the parameter."""
        if isinstance(prior, Mixture):
            by_component = [self.log_marginal_likelihood(each, weight) for each in prior.components]
            return scipy.special.logsumexp(np.stack(by_component, axis=-1), b=prior.weights, axis=-1)
        posterior = self._updated(prior, weight)
        value = posterior.mean
        return weight * self.log_likelihood(value) + prior.logpdf(value) - posterior.logpdf(value)

    def conflict_probability(self, prior: Any) -> float:
        """Box's prior-predictive p-value: the probability of a result no more likely than this one."""
        log_probabilities = self._possible_results(prior).log_marginal_likelihood(prior)
        is_more_likely = log_probabilities > self.log_marginal_likelihood(prior) + ROUNDING
        return float(scipy.special.softmax(log_probabilities)[~is_more_likely].sum())


@dataclass(frozen=True)
class Events(Summary):
    """`events` among `n` people: binomial."""

    events: Numbers
    n: Numbers
    family = Beta

    def log_likelihood(self, value: Numbers) -> Numbers:
        others = self.n - self.events
        log_orderings = -np.log1p(self.n) - scipy.special.betaln(self.events + 1, others + 1)
        return log_orderings + scipy.special.xlogy(self.events, value) + scipy.special.xlog1py(others, -value)

    def scaled_likelihood(self) -> Beta:
        return self._updated(Beta(1.0, 1.0), 1)

    def _updated(self, prior: Beta, weight: float) -> Beta:
        others = self.n - self.events
        return replace(prior, alpha=prior.alpha + weight * self.events, beta=prior.beta + weight * others)

    def _possible_results(self, prior: Univariate) -> "Events":
        return Events(_counts_up_to(self.n), self.n)


@dataclass(frozen=True)
class Exposure(Summary):
    """`events` in `exposure` time: Poisson."""

    events: Numbers
    exposure: Numbers
    family = Gamma

    def log_likelihood(self, value: Numbers) -> Numbers:
        expected = self.exposure * value
        return scipy.special.xlogy(self.events, expected) - expected - scipy.special.gammaln(self.events + 1)

    def scaled_likelihood(self) -> Gamma:
        return Gamma(self.events + 1, self.exposure)

    def _updated(self, prior: Gamma, weight: float) -> Gamma:
        shape = prior.alpha + weight * self.events
        rate = prior.beta + weight * self.exposure
        return replace(prior, alpha=shape, beta=rate)

    def _possible_results(self, prior: Univariate) -> "Exposure":
        most_expected = self.exposure * prior.quantile(1 - NEGLIGIBLE)
        most_events = most_expected + 10 * np.sqrt(most_expected) + 20  # far into a Poisson's tail
        return Exposure(_counts_up_to(most_events), self.exposure)


@dataclass(frozen=True)
class Estimate(Summary):
    """An estimate `mean` with a known standard error: normal."""

    mean: Numbers
    se: Numbers
    family = Normal

    def log_likelihood(self, value: Numbers) -> Numbers:
        return self.scaled_likelihood().logpdf(value)

    def scaled_likelihood(self) -> Normal:
        return Normal(self.mean, self.se)

    def _updated(self, prior: Normal, weight: float) -> Normal:
        precision = prior.sigma**-2.0 + weight / self.se**2
        mean = (prior.mu / prior.sigma**2 + weight * self.mean / self.se**2) / precision
        return replace(prior, mu=mean, sigma=precision**-0.5)

    def _possible_results(self, prior: Univariate) -> "Estimate":
        margin = 7 * self.se  # A normal has about `NEGLIGIBLE` beyond this.
        low = prior.quantile(NEGLIGIBLE) - margin
        high = prior.quantile(1 - NEGLIGIBLE) + margin
        return Estimate(np.linspace(low, high, ESTIMATES_LISTED), self.se)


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


def _counts_up_to(most: float) -> Floats:
    """Every count from 0, or evenly spaced ones if they are too many."""
    step = np.ceil((most + 1) / MOST_COUNTS)
    return np.arange(0.0, most + 1, step)
