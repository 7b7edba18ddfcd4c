"""A network's priors: those stated, and defaults that follow the scale of the outcome."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arguments import Floats
from ...core.errors import InputError, unknown
from ..dist.families import LogNormal, Normal, Uniform

LOG_SCALE_SD = 10.0
LOG_SCALE_TAU = 5.0
SD_PER_UNIT = 100.0
TAU_PER_UNIT = 2.0

TauPrior = Uniform | Normal | LogNormal


@dataclass(frozen=True, eq=False)
class Priors:
    """Normal priors for each treatment but the reference and for each covariate, and the prior of tau."""

    effect_mean: Floats
    effect_sd: Floats
    beta_mean: Floats
    beta_sd: Floats
    vague_sd: float  # for omega and unrelated mean effects, which are centred on 0
    tau: TauPrior

    @classmethod
    def of(
        cls,
        unit: float | None,
        treatments: pd.Index,
        covariates: pd.DataFrame,
        effect: Any,
        beta: Any,
        tau: Any,
    ) -> "Priors":
        """`unit` is the size of a large difference between arms, or None if effects are log ratios."""
        vague = LOG_SCALE_SD if unit is None else SD_PER_UNIT * unit
        ranges = np.ptp(covariates.to_numpy(), axis=0)
        spans = np.where(ranges > 0, ranges, 1)
        effects = _normals("effect_prior", effect, treatments[1:], np.full(len(treatments) - 1, vague))
        betas = _normals("beta_prior", beta, covariates.columns, 2 * vague / spans)
        if effect is not None and not effect.shape:
            vague = float(effect.sigma)
        default = Uniform(0.0, LOG_SCALE_TAU if unit is None else TAU_PER_UNIT * unit)
        return cls(*effects, *betas, vague, default if tau is None else _checked_tau(tau))

    def holding(self, data: Mapping[str, Any], *, effects: bool) -> "Priors":
        """These priors with the settings in a model's `pm.Data`; those of the `effects` only if asked."""
        tau: Any = {key.removeprefix("tau_"): float(data[key]) for key in data if key.startswith("tau_")}
        held = replace(
            self, tau=replace(self.tau, **tau), beta_mean=data["beta_mu"], beta_sd=data["beta_sigma"]
        )
        return replace(held, effect_mean=data["d_mu"], effect_sd=data["d_sigma"]) if effects else held


def _normals(option: str, prior: Any, names: Iterable[Any], default_sd: Floats) -> tuple[Floats, Floats]:
    """Means and sds by name. Names that a labelled prior leaves out keep the default."""
    mean, sd = np.zeros(len(default_sd)), default_sd.copy()
    if prior is None:
        return mean, sd
    if not isinstance(prior, Normal) or len(prior.shape) > 1:
        raise InputError(
            f"{option} must be a normal distribution, such as hta.dist.normal(0, 2), not {prior!r}."
        )
    chosen: Any = slice(None)
    if prior.shape:
        known, (stated,) = [str(name) for name in names], prior.labels.values()
        for label in stated:
            if str(label) not in known:
                raise unknown(f"label in {option}", label, known)
        chosen = [known.index(str(label)) for label in stated]
    mean[chosen], sd[chosen] = prior.mu, prior.sigma
    return mean, sd


def _checked_tau(prior: Any) -> TauPrior:
    if not isinstance(prior, TauPrior) or prior.shape:
        raise InputError(
            "tau_prior must be one hta.dist.uniform, hta.dist.normal (which is cut at 0) or "
            f"hta.dist.lognormal, not {prior!r}."
        )
    if (isinstance(prior, Uniform) and prior.lower < 0) or prior.cdf(0) > 0.999:
        raise InputError(f"tau is a standard deviation, so tau_prior cannot lie below 0 as {prior!r} does.")
    return prior
