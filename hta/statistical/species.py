"""Species sensitivity distributions: the concentration that harms only a small share of species."""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from ..core.arguments import count
from ..core.columns import labels, numbers, require
from ..core.errors import InputError

MAX_SPECIES = 100_000


def sensitivity_model(
    frame: pd.DataFrame,
    *,
    species: str = "species",
    value: str = "y",
    se: str = "se",
    weight: str | None = None,
    affected: float = 0.05,
    mu_range: tuple[float, float] = (-5, 10),
    sigma_scale: float = 10,
) -> Any:
    """A PyMC model of log10 toxicity values, with a row of `frame` for each record of a species.

        y ~ Normal(mu + a[species], se / weight)      a ~ Normal(0, sigma), independently
        mu ~ Uniform(*mu_range)                       sigma ~ HalfNormal(sigma_scale)
        log_hc = mu + Φ⁻¹(affected) × sigma

    A quality weight divides the standard deviation; the default is 1 / (records of that species). The species
    effects are integrated out. The `pm.Data` `weight`, `mu_lower`, `mu_upper`, `sigma_scale` and `affected`
    can be changed by `hta.robust.analyse`.
    """
    import pymc as pm
    import pytensor.tensor as pt

    which, names = pd.factorize(labels(frame, species))
    count("The number of species", len(names), least=2, most=MAX_SPECIES)
    values, errors = numbers(frame, value), numbers(frame, se)
    weights = 1 / np.bincount(which)[which] if weight is None else numbers(frame, weight)
    require(frame, se, errors > 0, "above 0; for exact values use quantile_factor or linex_factor")
    require(frame, weight or se, weights > 0, "above 0")
    _share("affected", affected)
    if not mu_range[0] < values.mean() < mu_range[1] or not sigma_scale > 0:
        raise InputError(
            f"mu_range {mu_range} must hold the mean value, {values.mean():.3g}, and sigma_scale must be "
            "above 0. Give the values as log10 concentrations."
        )
    records = frame.index if frame.index.is_unique else range(len(frame))
    with pm.Model(coords={"species": names.tolist(), "record": list(records)}) as model:
        lower, upper = pm.Data("mu_lower", float(mu_range[0])), pm.Data("mu_upper", float(mu_range[1]))
        mu = pm.Uniform("mu", lower, upper)
        sigma = pm.HalfNormal("sigma", pm.Data("sigma_scale", float(sigma_scale)))
        pm.Deterministic("log_hc", mu + pm.math.probit(pm.Data("affected", float(affected))) * sigma)
        precision = (pm.Data("weight", weights, dims="record") / pm.Data("se", errors, dims="record")) ** 2
        rows, zeros = (
            pm.Data("species_of_record", which, dims="record"),
            pt.zeros(model.dim_lengths["species"]),
        )
        total = zeros[rows].inc(precision)
        pooled = zeros[rows].inc(precision * pm.Data("y", values, dims="record")) / total
        pm.Potential("likelihood", pm.logp(pm.Normal.dist(mu, pt.sqrt(sigma**2 + 1 / total)), pooled).sum())
    return model


def quantile_factor(species: int, q: float = 0.5, *, affected: float = 0.05) -> float:
    """The k for which mean − k × sd is posterior quantile `q` of the log hazardous concentration.

    It holds for one exact value from each of n `species` and a prior density of 1 / sigma. Then k √n is
    quantile 1 − q of a noncentral t with n − 1 degrees of freedom and noncentrality Φ⁻¹(1 − affected) √n.
    """
    from scipy.special import nctdtrit

    n, z = _setting(species, affected)
    return float(nctdtrit(n - 1, z * np.sqrt(n), 1 - _share("q", q)) / np.sqrt(n))


def linex_factor(species: int, alpha: float, *, affected: float = 0.05) -> float:
    """The k for which mean − k × sd has the least expected LINEX loss, scaled by sigma.

    In the setting of `quantile_factor`, k solves E[exp(−alpha k V / √(n − 1))] = exp(−alpha z − alpha² / 2n),
    where V has a chi distribution on n degrees of freedom and z = Φ⁻¹(1 − affected).
    """
    from scipy.optimize import brentq
    from scipy.special import logsumexp

    n, z = _setting(species, affected)
    if not 1e-6 <= abs(alpha) <= 20:
        raise InputError(f"alpha must lie between 0.000001 and 20, with either sign, not {alpha!r}.")

    def log_integral(tilt: float) -> float:
        """log ∫ v^(n − 1) exp(−v² / 2 − tilt v) dv, by the trapezoid rule in log v around its peak."""
        peak = np.sqrt(n) * np.exp(-np.arcsinh(tilt / (2 * np.sqrt(n))))
        width = 1 / np.sqrt(n + peak**2)
        v = peak * np.exp(width * np.linspace(-40, 15, 551))
        return logsumexp(n * np.log(v) - v * (v / 2 + tilt)) + np.log(width)

    target = log_integral(0) - alpha * z - alpha**2 / (2 * n)
    tilt = np.sinh(brentq(lambda x: log_integral(np.sinh(x)) - target, -10, 200, xtol=1e-15))
    return float(tilt * np.sqrt(n - 1) / alpha)


def _setting(species: int, affected: float) -> tuple[int, float]:
    return count("species", species, least=2, most=MAX_SPECIES), -NormalDist().inv_cdf(
        _share("affected", affected)
    )


def _share(name: str, value: float) -> float:
    if not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, such as 0.05, not {value!r}.")
    return value
