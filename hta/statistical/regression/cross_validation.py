"""Working with a fit patient by patient, on few enough draws to fit in memory."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from ...core.draws import draw_weights
from ...core.weights import random_resample
from ..fitted import fit_of

MOST_LOG_LIKELIHOODS = 20_000_000
FEWEST_LOO_DRAWS = 400


def some_draws(theta: xr.Dataset, draws: int, seed: int) -> xr.Dataset:
    """At most `draws` equally weighted draws: evenly spaced, or resampled if θ has weights."""
    total, weights = theta.sizes["draw"], draw_weights(theta)
    if weights is not None:
        return theta.isel(draw=random_resample(weights, draws, np.random.default_rng(seed)))
    return theta.isel(draw=np.arange(min(draws, total)) * total // min(draws, total))


def cross_validated(fits: Mapping[str, xr.Dataset]) -> pd.DataFrame:
    """Leave-one-patient-out cross-validation, best first. Large data use fewer draws, to bound memory."""
    from ..comparison.prediction import compare

    pointwise = {}
    for label, theta in fits.items():
        model = fit_of(theta).model
        patients = model.pointwise_log_likelihood(theta.isel(draw=[0])).size
        draws = max(FEWEST_LOO_DRAWS, MOST_LOG_LIKELIHOODS // patients)
        pointwise[label] = model.pointwise_log_likelihood(some_draws(theta, draws, seed=1))
    return compare(pointwise).drop(columns="weight").sort_values("elpd", ascending=False)
