"""The account of a calibration, which is part of each calibrated parameter's record.

The account is about the run, so it stays true when the draws are later thinned or changed, and it is read
with `last_recorded`. `changed_since` says when the draws are no longer those that the run gave.
"""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ...core.arguments import Floats, tails
from ...core.errors import ConvergenceError, InputError, ModelWarning
from ...core.origin import Calibration, attach_all, last_recorded, origin_of
from ...core.psa import parameters_from
from .particles import Particles
from .prior_transform import PriorTransform
from .targets import Target

FEWEST_EFFECTIVE = 200
# Fewer of the draws given as priors than this cannot show the spread of a posterior.
FEWEST_GIVEN_DRAWS = 20


class FitRow(NamedTuple):
    """One element of a target, beside the calibrated model's output. It is a row of `target_fit`."""

    target: str
    label: Any
    observed: float
    lower: float
    upper: float
    model: float
    model_lower: float
    model_upper: float


def summary(theta: Any) -> pd.DataFrame:
    """How was each calibration behind θ done, and what are its draws worth?

    This describes the calibration as it ran, even if its draws have since been thinned or changed.

    Args:
        theta: The result of `calibrate` or `abc`, or a θ or probabilistic sensitivity analysis that has it.

    Returns:
        A row for each calibration, with its `method`, its `parameters`, its number of `draws`, the
        `effective_draws` that they are worth, and its `evaluations` of the model. `calibrate` adds
        `log_evidence`, the log marginal likelihood, for comparing models; it counts the prior mass that a
        constraint rules out as impossible. `abc` adds `tolerance`, the largest mismatch that it accepted.

    Examples:
        Under a uniform prior, each count from 0 to 38 has a marginal likelihood of 1 / 39.

        >>> priors = {"risk": hta.dist.uniform(0, 1)}
        >>> targets = {"ill": hta.calibration.binomial(events=11, n=38)}  # invented
        >>> theta = hta.calibration.calibrate(lambda p: {"ill": p.risk}, priors, targets, method="grid")
        >>> row = hta.calibration.summary(theta).iloc[0]
        >>> row["method"], row["parameters"], round(float(np.exp(-row["log_evidence"])))
        ('grid', ['risk'], 39)
    """
    rows = []
    for calibration in calibrations_of(theta):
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


def target_fit(theta: Any) -> pd.DataFrame:
    """How well does the calibrated model fit its targets?

    This describes the calibration as it ran, even if its draws have since been thinned or changed.

    Args:
        theta: The result of `calibrate` or `abc`, or a θ or probabilistic sensitivity analysis that has it.

    Returns:
        A row for each `target` and `label`. The `observed` value has the 95% interval `lower` to `upper`, and
        the mean output `model` has `model_lower` to `model_upper`. A target that was given as a log
        likelihood function has no row.

    Examples:
        The observed proportion is 11 / 38, and the posterior mean is 12 / 40.

        >>> priors = {"risk": hta.dist.uniform(0, 1)}
        >>> targets = {"ill": hta.calibration.binomial(events=11, n=38)}  # invented
        >>> theta = hta.calibration.calibrate(lambda p: {"ill": p.risk}, priors, targets, method="grid")
        >>> hta.calibration.target_fit(theta)[["observed", "model"]].round(2).to_dict("records")
        [{'observed': 0.29, 'model': 0.3}]
    """
    rows = [row for calibration in calibrations_of(theta) for row in calibration.fit]
    return pd.DataFrame(rows, columns=list(FitRow._fields)).set_index(["target", "label"]).astype(float)


def calibrations_of(theta: Any) -> list[Calibration]:
    """The account of each calibration behind θ. There must be at least one."""
    # Accounts are told apart by their text, since a NaN in one would make it unequal to itself.
    by_text: dict[str, Calibration] = {}
    for values in parameters_from(theta).data_vars.values():
        calibration = last_recorded(values).calibration
        if calibration is not None:
            by_text.setdefault(repr(calibration), calibration)
    if not by_text:
        raise InputError("No parameter here comes from hta.calibration.calibrate or hta.calibration.abc.")
    return list(by_text.values())


def changed_since(calibration: Calibration, theta: xr.Dataset) -> list[str]:
    """The parameters of a calibration that are still in θ, but not with the draws that it gave.

    A variable may have been renamed, so it is known by its record. One that was replaced outright has lost
    its record, and is known by its name.
    """
    present = set(theta.data_vars)
    intact = set()
    for values in theta.data_vars.values():
        recorded = last_recorded(values)
        if repr(recorded.calibration) == repr(calibration):
            present.add(recorded.name)
            if origin_of(values).calibration is not None:
                intact.add(recorded.name)
    return [name for name in calibration.parameters if name in present and name not in intact]


# Making the account.


def fit_rows(name: str, target: Target, output: Floats) -> list[FitRow]:
    """The rows of `target_fit` for one target, from the matching output of the model by (draw, ...)."""
    by_element = output.reshape(len(output), -1)
    model_lower, model_upper = np.quantile(by_element, tails(0.95), axis=0)
    observed = [np.ravel(values) for values in (target.observed.values, target.lower, target.upper)]
    numbers = np.column_stack([*observed, by_element.mean(axis=0), model_lower, model_upper]).tolist()
    return [FitRow(name, label, *row) for label, row in zip(target.labels, numbers, strict=True)]


def checked_effective_draws(prior: PriorTransform, particles: Particles, remedy: str = "") -> float:
    """What the particles are worth in independent draws, which must be enough to use."""
    least = min(FEWEST_EFFECTIVE, len(particles.points) / 4)
    size = particles.effective_size
    if size < least:
        raise ConvergenceError(
            f"The calibrated draws are worth only about {size:.0f} independent ones. {remedy}"
        )
    rows = particles.effective_rows(prior)
    if rows < min(least, len(prior.row_weights) / 10):
        message = (
            f"The result rests on about {rows:.0f} of the {len(prior.row_weights):,} draws given as priors. "
            "Give more draws, or state those priors as hta.dist distributions."
        )
        if rows < FEWEST_GIVEN_DRAWS:
            raise ConvergenceError(message)
        warnings.warn(message, ModelWarning, stacklevel=3)
    return min(size, rows)


def drawn_parameters(theta: xr.Dataset) -> list[str]:
    """The parameters that a calibration has given draws of: all but the constants."""
    return [str(name) for name, values in theta.data_vars.items() if "draw" in values.dims]


def attached(theta: xr.Dataset, calibration: Calibration) -> xr.Dataset:
    """θ with the account in each parameter's record. The distribution in that record becomes its prior."""
    # The rows are kept as plain lists, as they are after saving and loading.
    calibration = replace(calibration, fit=[list(row) for row in calibration.fit])
    origins = {}
    for name in calibration.parameters:
        before = last_recorded(theta[name])
        distribution = f"Calibrated, from {before.distribution}" if before.distribution else "Calibrated"
        # The draws are no longer those of any statistical model that the prior came from.
        origins[name] = replace(
            before, distribution=distribution, calibration=calibration, model="", diagnostics=None, fit=None
        )
    return attach_all(theta, origins)
