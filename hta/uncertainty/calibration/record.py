"""The account of a calibration, which is part of each calibrated parameter's record."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.arguments import Floats, tails
from ...core.errors import ConvergenceError, InputError, ModelWarning
from ...core.origin import Calibration, attach_all, last_recorded, origin_of
from ...core.psa import parameters_from
from .particles import Particles
from .space import Space

FEWEST_EFFECTIVE = 200
FIT_COLUMNS = ["target", "label", "observed", "lower", "upper", "model", "model_lower", "model_upper"]


def summary(theta: xr.Dataset) -> pd.DataFrame:
    """A row for each calibration behind θ: `method`, `parameters`, `draws`, `effective_draws`, `evaluations`.

    `log_evidence` is the log marginal likelihood, for comparing models; it counts the prior mass that a
    constraint rules out as impossible. `tolerance` is the distance that approximate computation accepted.
    """
    rows = []
    for calibration in _calibrations(theta):
        row = {
            "method": calibration.method,
            "parameters": list(calibration.parameters),
            "draws": calibration.draws,
            "effective_draws": calibration.effective_draws,
            "evaluations": calibration.evaluations,
            "log_evidence": calibration.log_marginal_likelihood,
            "tolerance": calibration.tolerance,
        }
        rows.append({column: value for column, value in row.items() if value is not None})
    return pd.DataFrame(rows)


def target_fit(theta: xr.Dataset) -> pd.DataFrame:
    """Each target and its 95% interval, beside the calibrated model's mean and 95% interval."""
    rows = [row for each in _calibrations(theta) for row in each.fit]
    return pd.DataFrame(rows, columns=FIT_COLUMNS).set_index(FIT_COLUMNS[:2]).astype(float)


def fit_rows(
    name: str, labels: list[Any], observed: tuple[Any, Any, Any], modelled: Floats
) -> list[list[Any]]:
    """Rows of `target_fit`, from (value, lower, upper) and the model's outputs by (draw, ...)."""
    flat = modelled.reshape(len(modelled), -1)
    numbers = np.array([*map(np.ravel, observed), flat.mean(axis=0), *np.quantile(flat, tails(0.95), axis=0)])
    return [[name, label, *row] for label, row in zip(labels, numbers.T.tolist(), strict=True)]


def effective_draws(space: Space, particles: Particles, remedy: str) -> float:
    """The effective sample size, which must be enough to use."""
    least = min(FEWEST_EFFECTIVE, len(particles.position) / 4)
    size, rows = particles.effective_size, particles.effective_rows(space)
    if size < least:
        raise ConvergenceError(
            f"The calibrated draws are worth only about {size:.0f} independent ones. {remedy}"
        )
    if rows < min(least, len(space.row_weights) / 10):
        warnings.warn(
            f"The result rests on about {rows:.0f} of the {len(space.row_weights):,} draws given as priors. "
            "Give more draws, or state those priors as hta.dist distributions.",
            ModelWarning,
            stacklevel=3,
        )
    return min(size, rows)


def attached(theta: xr.Dataset, method: str, **facts: Any) -> xr.Dataset:
    """θ with its record. What its variables said of their distribution now describes their prior."""
    drawn = [str(name) for name, values in theta.data_vars.items() if "draw" in values.dims]
    calibration = Calibration(method=method, parameters=drawn, draws=theta.sizes["draw"], **facts)
    origins = {}
    for name in drawn:
        before = last_recorded(theta[name])
        prior = f", from {before.distribution}" if before.distribution else ""
        origins[name] = replace(
            before,
            distribution=f"Calibrated{prior}",
            calibration=calibration,
            model="",
            diagnostics=None,
            fit=None,
        )
    return attach_all(theta, origins)


def _calibrations(theta: Any) -> list[Calibration]:
    found: list[Calibration] = []
    for values in parameters_from(theta).data_vars.values():
        calibration = origin_of(values).calibration
        if calibration is not None and repr(calibration) not in map(repr, found):  # NaN is unequal to itself
            found.append(calibration)
    if not found:
        raise InputError(
            "No parameter here has draws as hta.calibration.calibrate or hta.calibration.abc gave them."
        )
    return found
