"""A network's priors: those stated, and defaults that follow the scale of the outcome."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..dist.base import Univariate
from ..dist.families import Normal, Uniform
from ..dist.mixture import Mixture

if TYPE_CHECKING:
    from ..stated_priors import Parameter, ParameterPrior

# The default sd of an effect and the default upper bound of tau: for log ratios, and for differences as
# multiples of a large difference between arms.
LOG_SCALE_SD = 10.0
LOG_SCALE_TAU = 5.0
SD_PER_UNIT = 100.0
TAU_PER_UNIT = 2.0

EFFECTS_NOT_FIXED = (
    "The effects are what the network estimates and ranks. Give two treatments one name if they are the "
    "same, or set an effect in a scenario."
)


@dataclass(frozen=True, eq=False)
class NetworkPriors:
    """The priors of a network.

    Attributes:
        effects: That of `d`, for each treatment but the reference.
        slopes: That of `beta`, for each covariate.
        tau: That of the between-study standard deviation. Fixed effects do not use it.
        vague_sd: The sd of a node split's `omega` and of unrelated mean effects, which are normal about 0.
    """

    effects: "ParameterPrior"
    slopes: "ParameterPrior"
    tau: "ParameterPrior"
    vague_sd: float

    @property
    def tau_distribution(self) -> Univariate:
        """The prior of tau as it was stated, before any cut at 0."""
        assert isinstance(self.tau.whole, Univariate)
        return self.tau.whole


def network_priors(
    stated: Mapping[str, Any], unit: float | None, treatments: pd.Index, covariates: pd.DataFrame
) -> NetworkPriors:
    """The `stated` priors, checked, and the defaults for the rest.

    `unit` is the size of a large difference between arms, or None if effects are log ratios.
    """
    from ..stated_priors import STANDARD_DEVIATION, UNBOUNDED, Parameter  # This loads PyMC.

    vague_sd = LOG_SCALE_SD if unit is None else SD_PER_UNIT * unit
    d = Parameter("d", UNBOUNDED, [list(treatments[1:])], EFFECTS_NOT_FIXED)
    effects = _coefficient_prior(d, stated.get("d"), np.full(d.shape, vague_sd))

    # Over half of its range, a covariate may change an effect by as much as a treatment does.
    ranges = np.ptp(covariates.to_numpy(), axis=0)
    beta = Parameter("beta", UNBOUNDED, [list(covariates.columns)])
    slopes = _coefficient_prior(beta, stated.get("beta"), 2 * vague_sd / np.where(ranges > 0, ranges, 1))

    default_tau = Uniform(0.0, LOG_SCALE_TAU if unit is None else TAU_PER_UNIT * unit)
    tau = Parameter("tau", STANDARD_DEVIATION).prior(stated.get("tau"), default_tau)

    # One normal prior for all effects also serves for the effects that a check of consistency adds.
    if isinstance(stated.get("d"), Normal) and not stated["d"].shape:
        vague_sd = float(stated["d"].sigma)
    return NetworkPriors(effects, slopes, tau, vague_sd)


def _coefficient_prior(parameter: "Parameter", given: Any, default_sd: np.ndarray) -> "ParameterPrior":
    """A prior with settings for each element, so that `hta.robust` can change one treatment's alone."""
    from ..stated_priors import WHOLE, ParameterPrior

    default = Normal(np.zeros(parameter.shape), default_sd)
    if given is None:
        return ParameterPrior(parameter, {WHOLE: default})
    if isinstance(given, Mixture):  # A mixture for each element would be slow to compile.
        return parameter.prior(given)
    return ParameterPrior.of_elements(parameter, parameter.by_element(given, default))
