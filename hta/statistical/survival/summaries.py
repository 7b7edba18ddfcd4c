"""What an extrapolation implies: mean, restricted mean, median and landmark survival."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ...core.arguments import Floats, tails
from ...core.curves.layout import checked
from ...core.monte_carlo import Sampling
from ..regression.cross_validation import some_draws
from .curves import forms_in
from .population import evidence_for, survival_curve

SUMMARY_DRAWS = 1_000
GAUSS_NODES = 64
LOG_TIME_STEP = 0.05


def restricted_mean(theta: xr.Dataset, horizon: float, *, name: str | None = None) -> xr.DataArray:
    """The area under `survival_curve` up to `horizon`, over `draw` and `arm`."""
    nodes, weights = np.polynomial.legendre.leggauss(GAUSS_NODES)
    # Integrating in the cube root of time puts the nodes where a curve falls fastest.
    root = (nodes + 1) / 2
    survival = survival_curve(theta, checked("The horizon", horizon, "above 0") * root**3, name=name)
    return xr.dot(survival, xr.DataArray(1.5 * horizon * root**2 * weights, dims="time")).rename(
        "restricted_mean"
    )


def summary(
    theta: xr.Dataset,
    *,
    horizon: float | None = None,
    landmarks: Sequence[float] | None = None,
    name: str | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """`estimate`, `se`, `lower` and `upper` by arm and quantity, from up to 1,000 of the draws.

    Mean and median survival are infinite in a draw whose curve has a plateau or a heavy tail, so their
    estimates are posterior medians. The others are posterior means. `se` is the Monte Carlo error.

    Args:
        horizon: For the restricted mean; the end of follow-up by default.
        landmarks: Times at which to give survival; by default one, two and five times the follow-up, rounded.
    """
    patients = evidence_for(theta, forms_in(theta, name)[0]).patients
    end = float(f"{patients.time.max():.2g}")
    horizon = end if horizon is None else horizon
    times = np.atleast_1d([end, 2 * end, 5 * end] if landmarks is None else landmarks)
    theta = some_draws(theta, SUMMARY_DRAWS, seed=1)
    mean, median = _mean_and_median(theta, name, float(np.median(patients.time[patients.event])))
    survival = survival_curve(theta, times, name=name).values
    averaged = {f"restricted mean to {horizon:g}": restricted_mean(theta, horizon, name=name).values}
    averaged |= {f"survival at {time:g}": survival[..., i] for i, time in enumerate(times)}
    sampling, rows = Sampling.of(survival, mcmc=True), {}
    for i, arm in enumerate(patients.arms.labels):
        for quantity, by_arm in {"mean": mean, "median": median, **averaged}.items():
            values = by_arm[:, i]
            centre = (
                (sampling.mean(values), sampling.se(values))
                if quantity in averaged
                else _median(sampling, values)
            )
            rows[arm, quantity] = np.array([*centre, *_quantiles(values, tails(level))], dtype=float)
    index = pd.MultiIndex.from_tuples(rows, names=["arm", "quantity"])
    return pd.DataFrame(list(rows.values()), index, ["estimate", "se", "lower", "upper"])


def _mean_and_median(theta: xr.Dataset, name: str | None, typical: float) -> tuple[Floats, Floats]:
    """From S on a grid in log time around `typical`. Past its end, the tail is a power of t."""
    even = np.arange(-3.5, 4.2, LOG_TIME_STEP)
    log_times = np.log(typical) + np.sinh(even)
    survival = survival_curve(theta, np.exp(log_times), name=name).values
    area = survival * np.exp(log_times)
    with np.errstate(all="ignore"):
        decay = np.log(area[..., -2] / area[..., -1]) / (log_times[-1] - log_times[-2])
        tail = np.where(area[..., -1] == 0, 0.0, np.where(decay > 0, area[..., -1] / decay, np.inf))
        after = np.argmax(survival <= 0.5, axis=-1)[..., None]
        high, low = (np.take_along_axis(survival, each, -1) for each in (after - 1, after))
        crossing = log_times[after] - (0.5 - low) / (high - low) * (log_times[after] - log_times[after - 1])
    median = np.where(survival[..., -1] > 0.5, np.inf, np.exp(crossing[..., 0]))
    return np.trapezoid(area * np.cosh(even), even) + tail, median


def _median(sampling: Sampling, values: Floats) -> tuple[float, float]:
    """The posterior median, and its error from that of the share of draws below it."""
    (median,) = _quantiles(values, [0.5])
    error = np.nan_to_num(sampling.se((values <= median) * 1.0))
    low, high = _quantiles(values, [0.5 - error, 0.5 + error])
    return median, (high - low) / 2 if np.isfinite(high) else np.nan


def _quantiles(values: Floats, levels: Sequence[float] | Sequence[Floats]) -> Floats:
    # Interpolation between infinite draws would give NaN.
    return np.quantile(values, np.array(levels), method="inverted_cdf")
