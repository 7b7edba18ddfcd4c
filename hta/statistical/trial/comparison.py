"""Rival families for a trial's costs and effects, side by side."""

from collections.abc import Hashable, Sequence
from itertools import product
from typing import Any

import pandas as pd
import xarray as xr

from ...core.errors import InputError
from ..fitted import evidence_of
from ..fitting import fit
from ..regression.cross_validation import cross_validated
from .evidence import Trial
from .model import trial_model


def compare(
    frame: pd.DataFrame,
    arm: Hashable = "arm",
    cost: Hashable = "cost",
    effect: Hashable = "effect",
    *,
    cost_families: Sequence[str] = ("normal", "gamma", "lognormal"),
    effect_families: Sequence[str] = ("normal",),
    seed: int = 1,
    **options: Any,
) -> pd.DataFrame:
    """Leave-one-patient-out cross-validation of each pair of families, best first, with its arm means.

    A probability cannot be compared with a density, so all the models get the same hurdles.
    `options` are further arguments of `trial_model`.
    """
    pairs = list(
        product(*([each] if isinstance(each, str) else each for each in (cost_families, effect_families)))
    )
    if not pairs:
        raise InputError("Name at least one family for costs and one for effects.")

    def models(**forced: Any) -> dict[str, Any]:
        return {
            f"{costs} costs, {effects} effects": trial_model(
                frame, arm, cost, effect, cost_family=costs, effect_family=effects, **options | forced
            )
            for costs, effects in pairs
        }

    def hurdles(built: dict[str, Any]) -> set[Any]:
        return {(model.evidence.cost.masses, model.evidence.effect.masses) for model in built.values()}

    if len(hurdles(built := models())) > 1 and len(hurdles(built := models(structural=True))) > 1:
        raise InputError(
            "These families need different hurdles. Let effect_range start at the lowest effect."
        )
    fits = {label: fit(model, seed=seed) for label, model in built.items()}
    means = pd.DataFrame({label: _arm_means(theta) for label, theta in fits.items()}).T
    return cross_validated(fits).join(means)


def _arm_means(theta: xr.Dataset) -> dict[str, float]:
    return {
        f"{name}[{arm}]": mean
        for name in ("mean_cost", "mean_effect")
        for arm, mean in zip(
            evidence_of(theta, Trial).arms.labels, theta[name].mean("draw").values, strict=True
        )
    }
