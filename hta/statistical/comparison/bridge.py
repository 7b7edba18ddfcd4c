"""The normalising constant of a sampled density, by Meng and Wong's optimal bridge."""

import numpy as np
import scipy

from ...core.errors import ConvergenceError, InputError, listing
from ..chains import effective_size
from ..fitting import Fit
from ..streams import stream

LARGEST_ERROR = 0.2


def log_constant(fit: Fit) -> tuple[float, float]:
    """log ∫ density, and its standard error.

    The first half of each chain shapes a normal proposal. The second half and as many proposals as there are
    draws in all then give the estimate.
    """
    from ..engine.samplers import split

    structure = fit.structure
    if fit.sampled is None:
        return 0.0, 0.0
    if discrete := [each.name for each in structure.sampled if not each.dtype.startswith("float")]:
        raise InputError(
            f"Bridge sampling needs continuous parameters. Sum {listing(discrete)} out, as in pm.Mixture."
        )
    if not fit.sampled.convergence.passed:
        raise ConvergenceError("A marginal likelihood needs a fit that has converged.")
    points = fit.sampled.run["points"].values
    chains, length, size = points.shape
    shaping, posterior = (
        points[:, : length // 2].reshape(-1, size),
        points[:, length // 2 :].reshape(-1, size),
    )
    if len(shaping) < 5 * size:
        raise InputError(f"A marginal likelihood over {size:,} parameters needs draws={10 * size:,} or more.")
    centre, root = shaping.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(shaping.T)))
    standard = stream(fit.settings["seed"], "bridge", structure.stream_label).standard_normal(
        (chains * length, size)
    )
    both = np.vstack([posterior, centre + standard @ root.T])
    with structure.using_data():
        target = fit.densities.unconstrained(split(both, structure.start(fit.settings["seed"])))
    distance = np.square(scipy.linalg.solve_triangular(root, (both - centre).T, lower=True)).sum(axis=0)
    ratio = (
        np.nan_to_num(target, nan=-np.inf, neginf=-np.inf)
        + (distance + size * np.log(2 * np.pi)) / 2
        + np.log(np.diag(root)).sum()
    )
    at_posterior, at_proposal = ratio[: len(posterior)], ratio[len(posterior) :]
    odds = np.log(len(at_posterior) / len(at_proposal))

    def terms(estimate: float) -> tuple[np.ndarray, np.ndarray]:
        return scipy.special.expit(estimate - at_posterior - odds), scipy.special.expit(
            at_proposal + odds - estimate
        )

    def imbalance(estimate: float) -> float:
        first, second = terms(estimate)
        return first.sum() - second.sum()

    estimate = scipy.optimize.brentq(imbalance, at_posterior.min() - 500, at_posterior.max() + 500)
    first, second = terms(estimate)
    effective = effective_size(first.reshape(1, chains, -1))[0]
    error = np.sqrt(
        first.var() / first.mean() ** 2 / effective + second.var() / second.mean() ** 2 / len(second)
    )
    if not error < LARGEST_ERROR:
        raise ConvergenceError(
            f"The log marginal likelihood has an error of {error:.2g}, too much to use. Fit with ten "
            "times the draws, or compare the models with hta.comparison.compare."
        )
    return float(estimate), float(error)
