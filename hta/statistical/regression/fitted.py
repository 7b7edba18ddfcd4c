"""From θ back to the patients that it was fitted to."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from ...core.draws import draw_weights
from ...core.errors import InputError
from ...core.weights import random_resample
from ..fitting import fits_of

Evidence = TypeVar("Evidence")

MOST_LOG_LIKELIHOODS = 20_000_000
FEWEST_LOO_DRAWS = 400


def all_evidence(theta: Any, kind: type[Evidence]) -> list[Evidence]:
    """The records of this kind behind θ's variables. There is at least one."""
    fits = fits_of(theta) if isinstance(theta, xr.Dataset) else []
    found = [fit.model.evidence for fit in fits if isinstance(getattr(fit.model, "evidence", None), kind)]
    if not found:
        builder = f"hta.{kind.kind}_model"  # type: ignore[attr-defined]
        raise InputError(
            f"This needs the patients' data. Pass the result of hta.fit({builder}(...)) itself, "
            "not the model or draws read from a file."
        )
    return found


def evidence_of(theta: Any, kind: type[Evidence]) -> Evidence:
    return all_evidence(theta, kind)[0]


def some_draws(theta: xr.Dataset, draws: int, seed: int) -> xr.Dataset:
    """At most `draws` equally weighted draws: evenly spaced, or resampled if θ has weights."""
    total, weights = theta.sizes["draw"], draw_weights(theta)
    if weights is not None:
        return theta.isel(draw=random_resample(weights, draws, np.random.default_rng(seed)))
    return theta.isel(draw=np.arange(min(draws, total)) * total // min(draws, total))


def cross_validated(fits: Mapping[str, xr.Dataset], kind: Any) -> pd.DataFrame:
    """Leave-one-patient-out cross-validation, best first. Large data use fewer draws, to bound memory."""
    from ..comparison.prediction import compare

    pointwise = {}
    for label, theta in fits.items():
        evidence = evidence_of(theta, kind)
        patients = evidence.log_likelihood(theta.isel(draw=[0])).size
        draws = max(FEWEST_LOO_DRAWS, MOST_LOG_LIKELIHOODS // patients)
        pointwise[label] = evidence.log_likelihood(some_draws(theta, draws, seed=1))
    return compare(pointwise).drop(columns="weight").sort_values("elpd", ascending=False)
