"""How well each of several fits predicts a patient who was left out."""

from collections.abc import Mapping

import pandas as pd
import xarray as xr

from ..comparison.prediction import loo_table
from ..fitted import fit_of
from .draws import some_draws

MOST_LOG_LIKELIHOODS = 20_000_000  # draws × patients
FEWEST_DRAWS = 400


def cross_validated(fits: Mapping[str, xr.Dataset]) -> pd.DataFrame:
    """Leave-one-patient-out cross-validation, best first. Large data use fewer draws, to bound memory."""
    log_likelihoods = {}
    for label, theta in fits.items():
        model = fit_of(theta).model
        patients = model.pointwise_log_likelihood(theta.isel(draw=[0])).size
        draws = max(FEWEST_DRAWS, MOST_LOG_LIKELIHOODS // patients)
        log_likelihoods[label] = model.pointwise_log_likelihood(some_draws(theta, draws, seed=1))
    return loo_table(log_likelihoods).drop(columns="weight").sort_values("elpd", ascending=False)
