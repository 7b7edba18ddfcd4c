"""Rival families for a trial's costs and effects, side by side."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from ...core.errors import InputError
from ..fitting import fit_those_that_converge
from ..regression.cross_validation import cross_validated
from ..regression.design import as_list
from ..streams import DEFAULT_DRAWS
from .model import trial_model

if TYPE_CHECKING:
    from .graph import TrialModel


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several models of one trial, as `hta.trial.compare(..., keep_fits=True)` returns them.

    Attributes:
        fits: Each model's θ, by a label such as "gamma costs, normal effects".
        table: Each model's cross-validation and arm means, best first.
        failed: For each model that did not converge and so is absent, the reason.
    """

    fits: Mapping[str, xr.Dataset]
    table: pd.DataFrame
    failed: Mapping[str, str]

    def __repr__(self) -> str:
        return self.table.round(2).to_string()

    def _repr_html_(self) -> str:
        return self.table.round(2).to_html()


def compare(
    frame: pd.DataFrame,
    arm: Hashable = "arm",
    cost: Hashable = "cost",
    effect: Hashable = "effect",
    *,
    cost_families: Sequence[str] = ("normal", "gamma", "lognormal"),
    effect_families: Sequence[str] = ("normal",),
    draws: int = DEFAULT_DRAWS,
    seed: int = 1,
    progress: bool | None = None,
    keep_fits: bool = False,
    **options: Any,
) -> pd.DataFrame | Comparison:
    """Which distributions suit a trial's costs and effects, and how much do the arm means depend on that?

    Each pair of families is fitted, and ranked by Pareto-smoothed leave-one-patient-out cross-validation
    (Vehtari, Gelman and Gabry 2017). A probability cannot be compared with a density, so all the models get
    the same hurdles. A model that does not converge is left out, with a warning.

    Args:
        frame: A row for each patient randomised.
        arm: The column of arms.
        cost: The column of each patient's total cost.
        effect: The column of each patient's effect, such as quality-adjusted life years.
        cost_families: The values of `trial_model`'s `cost_family` to try.
        effect_families: The values of its `effect_family` to try.
        draws: The number of draws of each model.
        seed: Fixes the random numbers.
        progress: Whether to show a bar for each fit. By default one shows in a terminal or notebook.
        keep_fits: Return the fits with the table, as `hta.survival.compare` does.
        **options: Further arguments of `trial_model`, for all the models.

    Returns:
        A table with a row for each model, best first: the expected log predictive density `elpd`, for which
        higher is better, its `difference` from the best, and the arm means in columns such as
        `mean_cost[New]`. With `keep_fits`, a `Comparison` that holds this `table` and the `fits`.

    Examples:
        The costs of these simulated patients are skewed, and a few of their effects are missing.

        >>> rng = np.random.default_rng(1)
        >>> patients = pd.DataFrame({"arm": ["Old", "New"] * 100, "cost": rng.gamma(1, 1_000, 200)})
        >>> patients["effect"] = np.where(patients.index < 10, np.nan, rng.normal(0.6, 0.1, 200))
        >>> hta.trial.compare(patients, cost_families=["normal", "gamma"]).index.tolist()
        ['gamma costs, normal effects', 'normal costs, normal effects']
    """
    pairs = list(product(as_list(cost_families), as_list(effect_families)))
    if not pairs:
        raise InputError("Name at least one family for costs and one for effects.")

    def build_models(common: Mapping[str, Any]) -> dict[str, "TrialModel"]:
        models = {}
        for cost_family, effect_family in pairs:
            models[f"{cost_family} costs, {effect_family} effects"] = trial_model(
                frame, arm, cost, effect, cost_family=cost_family, effect_family=effect_family, **common
            )
        return models

    models = build_models(options)
    if not _have_same_hurdles(models):
        models = build_models(options | {"structural": True})
    if not _have_same_hurdles(models):
        raise InputError(
            "These families need different hurdles. Let effect_range start at the lowest effect."
        )

    fits, failed = fit_those_that_converge(models, draws=draws, seed=seed, progress=progress)
    means = {label: _arm_means(theta, models[label].evidence.arms.labels) for label, theta in fits.items()}
    table = cross_validated(fits).join(pd.DataFrame(means).T)
    return Comparison(fits, table, failed) if keep_fits else table


def _have_same_hurdles(models: Mapping[str, "TrialModel"]) -> bool:
    trials = [model.evidence for model in models.values()]
    return len({(trial.cost.masses, trial.effect.masses) for trial in trials}) == 1


def _arm_means(theta: xr.Dataset, arms: list[Any]) -> dict[str, float]:
    """The posterior means, under names such as "mean_cost[New]"."""
    means = {}
    for name in ("mean_cost", "mean_effect"):
        for arm, mean in zip(arms, theta[name].mean("draw").values, strict=True):
            means[f"{name}[{arm}]"] = mean
    return means
