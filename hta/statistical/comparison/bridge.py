"""The normalising constant of a sampled density, by the optimal bridge of Meng and Wong (1996).

The sampler knows the posterior only up to a constant, and that constant is the marginal likelihood. Bridge
sampling finds it by comparing the posterior with a normal *proposal*, whose constant is known, at draws from
each. It works on the unconstrained scale, where a normal distribution fits best.
"""

import numpy as np
import scipy

from ...core.arguments import Floats
from ...core.chains import effective_size
from ...core.errors import ConvergenceError, InputError, listing
from ..fitting import Fit
from ..runs import unflatten
from ..streams import stream

LARGEST_ERROR = 0.2
FEWEST_DRAWS_PER_PARAMETER = 5  # in the half of the draws that shapes the proposal
# The log constant is sought this far beyond the log ratios at the posterior's draws.
SEARCH_MARGIN = 500


class _NormalProposal:
    """The multivariate normal distribution that has the mean and covariance of some points."""

    def __init__(self, points: Floats) -> None:
        self.mean = points.mean(axis=0)
        self.cholesky = np.linalg.cholesky(np.atleast_2d(np.cov(points.T)))

    def sample(self, draws: int, rng: np.random.Generator) -> Floats:
        return self.mean + rng.standard_normal((draws, self.mean.size)) @ self.cholesky.T

    def logpdf(self, points: Floats) -> Floats:
        standardised = scipy.linalg.solve_triangular(self.cholesky, (points - self.mean).T, lower=True)
        squared_distance = np.square(standardised).sum(axis=0)
        log_scale = np.log(np.diag(self.cholesky)).sum()
        return -(squared_distance + self.mean.size * np.log(2 * np.pi)) / 2 - log_scale


def log_constant(fit: Fit) -> tuple[float, float]:
    """The log of the integral of the density that a fit sampled from, and its standard error.

    The first half of each chain shapes the proposal. The second half, and as many proposals as there are
    draws in all, then give the estimate.
    """
    if fit.sampled is None:
        return 0.0, 0.0
    structure = fit.structure
    discrete = [each.name for each in structure.sampled if not each.dtype.startswith("float")]
    if discrete:
        raise InputError(
            f"Bridge sampling needs continuous parameters. Sum {listing(discrete)} out, as in pm.Mixture."
        )
    if not fit.sampled.convergence.passed:
        raise ConvergenceError("A marginal likelihood needs a fit that has converged.")

    chains, length, size = fit.sampled.run.points.shape
    first_halves = fit.sampled.run.points[:, : length // 2].reshape(-1, size)
    second_halves = fit.sampled.run.points[:, length // 2 :].reshape(-1, size)
    if len(first_halves) < FEWEST_DRAWS_PER_PARAMETER * size:
        needed = 2 * FEWEST_DRAWS_PER_PARAMETER * size
        raise InputError(f"A marginal likelihood over {size:,} parameters needs draws={needed:,} or more.")

    proposal = _NormalProposal(first_halves)
    rng = stream(fit.settings["seed"], "bridge", structure.stream_label)
    points = np.vstack([second_halves, proposal.sample(chains * length, rng)])
    log_ratios = _log_density(fit, points) - proposal.logpdf(points)
    at_posterior, at_proposal = np.split(log_ratios, [len(second_halves)])

    estimate, error = _bridge(at_posterior, at_proposal, chains)
    if not error < LARGEST_ERROR:
        raise ConvergenceError(
            f"The log marginal likelihood has an error of {error:.2g}, too much to use. Fit with ten times "
            "the draws, or compare the models with hta.comparison.compare."
        )
    return estimate, error


def _log_density(fit: Fit, points: Floats) -> Floats:
    """The log density that the fit sampled from. It is −∞ wherever it cannot be worked out."""
    with fit.structure.using_data():
        values = unflatten(points, like=fit.structure.start(fit.settings["seed"]))
        log_density = fit.densities.unconstrained(values)
    return np.nan_to_num(log_density, nan=-np.inf, neginf=-np.inf)


def _bridge(at_posterior: Floats, at_proposal: Floats, chains: int) -> tuple[float, float]:
    """The log constant and its standard error, from log(density / proposal) at the two sets of draws.

    Given the constant, each draw has a probability of having come from the other set's distribution. The
    estimate is the constant at which these add up to the same in both sets.
    """
    log_odds = np.log(len(at_posterior) / len(at_proposal))

    def bridge_terms(log_estimate: float) -> tuple[Floats, Floats]:
        posterior_terms = scipy.special.expit(log_estimate - at_posterior - log_odds)
        proposal_terms = scipy.special.expit(at_proposal + log_odds - log_estimate)
        return posterior_terms, proposal_terms

    def imbalance(log_estimate: float) -> float:
        posterior_terms, proposal_terms = bridge_terms(log_estimate)
        return posterior_terms.sum() - proposal_terms.sum()

    estimate = scipy.optimize.brentq(
        imbalance, at_posterior.min() - SEARCH_MARGIN, at_posterior.max() + SEARCH_MARGIN
    )
    posterior_terms, proposal_terms = bridge_terms(estimate)
    # The proposal's draws are independent, but those of the posterior are correlated within each chain.
    (effective_draws,) = effective_size(posterior_terms.reshape(1, chains, -1))
    posterior_variance = posterior_terms.var() / posterior_terms.mean() ** 2 / effective_draws
    proposal_variance = proposal_terms.var() / proposal_terms.mean() ** 2 / len(proposal_terms)
    return float(estimate), float(np.sqrt(posterior_variance + proposal_variance))
