"""A normal approximation to the posterior given tau.

It only chooses the coordinates in which the exact model is sampled: a poor approximation costs time and
changes no result.

Given tau, the network is a weighted linear regression of the studies' contrasts on the coefficients. For
counts that holds only near the posterior mode, which is found by Fisher scoring.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from scipy.special import softmax

from ...core.arguments import Floats
from . import counts
from .contrasts import Contrasts
from .design import Term, terms
from .evidence import Network

# Fisher scoring takes at most this many steps, each of at most 1 on the scale of the linear predictor. It
# stops once no predictor moves by more than the tolerance.
SCORING_STEPS = 30
SCORING_TOLERANCE = 0.01
STEPS_THAT_UPDATE_TAU = (0, 6)
TAU_GRID_POINTS = 40


class Conditional(NamedTuple):
    """The posterior of the coefficients at one value of tau, and the log likelihood of that value."""

    mean: Floats
    precision: Floats
    log_marginal_likelihood: float  # less a constant


@dataclass(frozen=True, eq=False)
class Regression:
    """`estimate ~ Normal(expected_bias + design @ coefficients, variance + tau² / weight)`, by contrast.

    The coefficients have independent normal priors. A bias is among them in units of its prior sd.
    """

    contrasts: Contrasts
    estimate: Floats
    design: Floats
    expected_bias: Floats
    weight: Floats
    prior_mean: Floats
    prior_sd: Floats

    @classmethod
    def of(cls, network: Network, all_terms: list[Term], mean: Floats, variance: Floats) -> "Regression":
        """The regression for arms whose results are normal with this `mean` and `variance`."""
        arms = network.arms
        contrasts = Contrasts.of(arms, variance / network.weights_on("likelihood")[arms.study])
        sampled = [term.standardised() if term.name == "bias" else term for term in all_terms]
        return cls(
            contrasts=contrasts,
            estimate=contrasts(mean),
            design=contrasts(np.hstack([term.columns for term in sampled])),
            expected_bias=contrasts(arms["bias"]),
            weight=network.weights_on("heterogeneity")[contrasts.study],
            prior_mean=np.concatenate([term.mean for term in sampled]),
            prior_sd=np.concatenate([term.sd for term in sampled]),
        )

    def given(self, tau: float) -> Conditional:
        """The usual formulas of Bayesian linear regression with a known variance."""
        variance = self.contrasts.variance + tau**2 / self.weight
        unbiased = self.estimate - self.expected_bias
        weighted_design = self.design.T / variance
        precision = weighted_design @ self.design + np.diag(self.prior_sd**-2)
        cholesky, is_lower = cho_factor(precision)
        mean = cho_solve(
            (cholesky, is_lower), weighted_design @ unbiased + self.prior_mean / self.prior_sd**2
        )

        deviance = np.sum((unbiased - self.design @ mean) ** 2 / variance + np.log(variance))
        deviance += np.sum(((mean - self.prior_mean) / self.prior_sd) ** 2)
        return Conditional(mean, precision, -deviance / 2 - np.log(np.diag(cholesky)).sum())

    def shrunken(self, tau: float) -> Floats:
        """The posterior mean of the studies' own contrasts, between their estimates and the pooled ones."""
        pooled = self.design @ self.given(tau).mean + self.expected_bias
        return pooled + (self.estimate - pooled) * tau**2 / (tau**2 + self.weight * self.contrasts.variance)


@dataclass(frozen=True, eq=False)
class Approximation:
    """The regression and a typical `tau`. Counts add each arm's predictor and information at the mode."""

    regression: Regression
    tau: float
    eta: Floats
    information: Floats

    def coefficient_map(self) -> Floats:
        """Map 1 of `density.py`, as a table with the columns of `tables.MAP`.

        It matches the posterior mean and variance at tau = 0 and at the typical tau. So `z` is standard
        normal at those two values, and nearly so elsewhere.
        """
        at_zero = self.regression.given(0)
        at_typical = self.regression.given(self.tau)
        # Along these axes the coefficients are uncorrelated at both values of tau, with variance 1 at 0.
        typical_precision, axes = eigh(at_typical.precision, at_zero.precision)
        typical_variance = 1 / np.clip(typical_precision, 1e-16, 1)
        typical_mean = axes.T @ at_zero.precision @ (at_typical.mean - at_zero.mean)

        # These solve variance = 1 + growth × tau² and mean = drift × tau² / variance. Under fixed effects the
        # two posteriors are the same, so both are 0 whatever they are divided by.
        tau_squared = self.tau**2 or 1
        growth = (typical_variance - 1) / tau_squared
        drift = typical_mean * typical_variance / tau_squared
        cholesky, _ = cho_factor(at_zero.precision)
        log_scale = -np.log(np.diag(cholesky))
        return np.column_stack([at_zero.mean, growth, drift, log_scale, axes])


def approximate(network: Network) -> Approximation:
    """The approximation to a network's posterior. With normal data and priors it is exact given tau."""
    arms = network.arms
    all_terms = terms(network)
    if network.family == "normal":
        regression = Regression.of(network, all_terms, arms["mean"], arms["variance"])
        return Approximation(regression, _typical_tau(network, regression), np.empty(0), np.empty(0))

    # Each step replaces the arms' likelihoods by normal ones, fits those, and moves the predictors there.
    eta, variance = counts.empirical(network.family, arms)
    mean = eta
    tau = 0.0
    for step in range(SCORING_STEPS):
        regression = Regression.of(network, all_terms, mean - arms["offset"], variance)
        if step in STEPS_THAT_UPDATE_TAU:
            tau = _typical_tau(network, regression)
        within_study = regression.contrasts.to_arms(regression.shrunken(tau)) + arms["offset"]
        baseline = arms.by_study((mean - within_study) / variance) / arms.by_study(1 / variance)
        change = within_study + baseline[arms.study] - eta
        if step >= STEPS_THAT_UPDATE_TAU[-1] and np.abs(change).max() < SCORING_TOLERANCE:
            break
        eta = eta + np.clip(change, -1, 1)
        mean, variance = counts.linearised(network.family, arms, eta)
    return Approximation(regression, tau, eta, network.weights_on("likelihood")[arms.study] / variance)


def _typical_tau(network: Network, regression: Regression) -> float:
    """The geometric mean of tau's posterior, over a grid from well below the least standard error."""
    if not network.random:
        return 0.0
    prior = network.priors.tau_distribution
    if prior.sd == 0:
        return float(prior.mean)
    highest = prior.quantile(1 - 1e-9)
    lowest = min(np.sqrt(regression.contrasts.variance.min()) / 10, highest / 100)
    edges = np.geomspace(lowest, highest, TAU_GRID_POINTS + 1)
    grid = np.sqrt(edges[1:] * edges[:-1])
    log_likelihood = [regression.given(tau).log_marginal_likelihood for tau in grid]
    with np.errstate(divide="ignore"):
        log_posterior = np.log(np.diff(prior.cdf(edges))) + log_likelihood
    return float(np.exp(softmax(log_posterior) @ np.log(grid)))
