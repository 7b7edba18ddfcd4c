"""A patient-level simulation's draws as they would be with infinitely many patients."""

import numpy as np
import xarray as xr

from ...core.arguments import Floats
from ...core.errors import InputError
from ...core.psa import PSA
from ...decision.noise import REMOVED_NOISE, noise_covariance, outcomes_of
from .prepared import FEWEST_DRAWS, PreparedPSA, one_thread
from .regression import regress

# A relative standard deviation, or a variance of standardised outcomes, that is no more than rounding.
NEGLIGIBLE = 1e-12


@one_thread()
def without_noise(psa: PSA) -> PSA:
    """What would the draws look like with infinitely many simulated patients?

    Costs and effects are regressed on the parameters, as in `hta.evppi`. What that explains is kept, and the
    rest is shrunk until the draws have the covariance that the parameters alone cause. Acceptability curves
    and the value of information from the result estimate those of infinitely many patients.

    Args:
        psa: The result of evaluating a patient-level simulation over many draws, with its details.

    Returns:
        A PSA with the same means and parameters, and less spread.

    Examples:
        In this invented model the parameter gives cost a standard deviation of 29, and so does the noise of
        100 patients. Together they give 41.

        >>> def economics(p):
        ...     new = hta.microsimulation(
        ...         {"well": {}}, start="well", patients=100, parameters=p, cycles=1, counting="start",
        ...         costs={"well": lambda patient: patient.fee + 1_000 * patient.random("bill")},
        ...     )
        ...     return {"New": new}
        >>> psa = hta.evaluate(economics, {"fee": np.linspace(0, 100, 4_000)})
        >>> round(float(psa.cost.std()), -1), round(float(hta.without_noise(psa).cost.std()), -1)
        (40.0, 30.0)
    """
    if psa.draws < 2:
        raise InputError("Taking out patient-level noise needs a PSA of many draws.")
    noise = noise_covariance(psa)
    outcomes = outcomes_of(psa)
    sd = psa.sampling.sd(outcomes)
    is_varying = sd > NEGLIGIBLE * np.abs(psa.sampling.mean(outcomes))
    scale = np.where(is_varying, sd, np.inf)  # A constant outcome is left as it is.
    standardised = _unexplained(psa, outcomes) / scale

    # Change to uncorrelated combinations of the outcomes, each of variance 1.
    covariance = np.atleast_2d(np.cov(standardised.T, aweights=psa.sampling.weights))
    variances, axes = np.linalg.eigh(covariance)
    varying = variances > NEGLIGIBLE
    whitening = axes[:, varying] / np.sqrt(variances[varying])
    unwhitening = axes[:, varying] * np.sqrt(variances[varying])

    # Rotate them so that their noise is uncorrelated too. Each can then shrink by its own share of noise.
    noise_shares, rotation = np.linalg.eigh(whitening.T @ (noise / np.outer(scale, scale)) @ whitening)
    components = standardised @ whitening @ rotation
    shrinkage = 1 - np.sqrt(1 - noise_shares.clip(0, 1))
    removed = (components * shrinkage) @ (unwhitening @ rotation).T * sd

    cost, effect = np.split(outcomes - removed, 2, axis=1)
    record = (("cost_or_effect", "draw", "strategy"), np.array(np.split(removed, 2, axis=1)))
    details = xr.Dataset({REMOVED_NOISE: record}, {name: psa.cost[name].values for name in psa.cost.dims})
    return PSA(
        psa.cost.copy(data=cost),
        psa.effect.copy(data=effect),
        psa.parameters,
        better=psa.better,
        details=details,
    )


def _unexplained(psa: PSA, outcomes: Floats) -> Floats:
    """The outcomes less their regression on the parameters, or less their means if there can be none.

    Shrinking the whole of an outcome would flatten the parameters' effects along with the noise.
    """
    residuals = outcomes - psa.sampling.mean(outcomes)
    if not psa.parameters.data_vars or psa.sampling.effective_draws < FEWEST_DRAWS:
        return residuals
    prepared = PreparedPSA.of(psa)
    variables = [prepared.variable(name) for name in prepared.uncertain]
    if variables:
        fit = regress(variables, np.ascontiguousarray(residuals[prepared.rows].T), prepared.sampling)
        residuals[prepared.rows] -= fit.fitted.T
    return residuals
