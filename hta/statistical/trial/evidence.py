"""A trial's patients, checked, with the choices that define its model."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core.arguments import Floats, choice
from ...core.columns import numbers, require
from ...core.errors import InputError
from ..regression.design import Columns, Design, Groups, as_list, design, groups, require_separable
from .families import Beta, Family, Gamma, LogNormal, Normal

MAX_SITES = 5_000
ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Measure:
    """The costs or the effects. `values` is NaN where missing, and `masses` are the values with a hurdle."""

    role: str
    column: Hashable
    values: Floats
    family: Family
    masses: tuple[float, ...]

    @property
    def seen(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.values)

    @property
    def continuous(self) -> NDArray[np.bool_]:
        return self.seen & ~np.isin(self.values, self.masses)

    def hurdle_name(self, mass: float) -> str:
        return f"{self.role}_" + {0: "zero", 1: "one"}.get(
            mass, "floor" if mass < self.typical else "ceiling"
        )  # type: ignore[call-overload]

    @property
    def typical(self) -> float:
        return float(np.nanmean(self.values))

    def statistics(self) -> list[Floats]:
        """For each patient, what `Hurdle.log_density` takes; all zero if the value is missing."""
        sums = np.zeros((2, len(self.values)))
        sums[:, self.continuous] = self.family.statistics(self.values[self.continuous])
        return [self.continuous.astype(float), *sums, *((self.values == mass) * 1.0 for mass in self.masses)]


@dataclass(frozen=True, eq=False)
class Trial:
    """What a trial model was built from.

    `adjusts` gives, for "cost" and "effect", the positions of its covariates. `flat_cost` is the one cost of
    every patient in an arm, or NaN where costs vary.
    """

    builder: ClassVar[str] = "hta.trial_model"
    name: ClassVar[str] = ""

    arms: Groups
    cost: Measure
    effect: Measure
    covariates: Design
    adjusts: Mapping[str, list[int]]
    sites: Groups | None
    flat_cost: Floats
    selection: Mapping[str, Any] = field(default_factory=dict)

    @property
    def measures(self) -> tuple[Measure, Measure]:
        return self.effect, self.cost

    @property
    def complete(self) -> NDArray[np.bool_]:
        return self.cost.seen & self.effect.seen

    def arm_means(self, measure: Measure) -> Floats:
        """The mean of the observed values in each arm."""
        return self.arms.total(np.nan_to_num(measure.values)) / self.arms.total(measure.seen)


def read_trial(
    frame: pd.DataFrame,
    *,
    arm: Hashable,
    cost: Hashable,
    effect: Hashable,
    cost_family: str = "normal",
    effect_family: str = "normal",
    effect_range: tuple[float, float] = (0.0, 1.0),
    structural: bool = False,
    baseline: Columns = None,
    baseline_cost: Columns = None,
    covariates: Columns = None,
    site: Hashable | None = None,
    selection: Mapping[str, Any] | None = None,
) -> Trial:
    """Check a table of patients. The arguments are those of `trial_model`."""
    arms = groups(frame, arm)
    if np.shape(effect_range) != (2,) or not -np.inf < effect_range[0] < effect_range[1] < np.inf:
        raise InputError(
            f"effect_range must be the lowest and highest possible effect, not {effect_range!r}."
        )
    bounds = (float(effect_range[0]), float(effect_range[1]))
    cost_kind = _family("cost family", cost_family, Normal(), Gamma(), LogNormal())
    effect_kind = _family("effect family", effect_family, Normal(), Beta(bounds), Gamma())
    costs = _measure(frame, "cost", cost, cost_kind, (0.0, np.inf) if structural else None)
    effects = _measure(frame, "effect", effect, effect_kind, bounds if structural else None)
    for role in selection or {}:
        if {"cost": costs, "effect": effects}[choice("outcome", role, ("cost", "effect"))].seen.all():
            raise InputError(
                f"No {role} is missing, so there is no selection to model. Leave it out of `selection`."
            )
    flat_cost = _flat_values(arms, costs)
    _require_spread(arms, effects, exempt=np.zeros(len(arms), dtype=bool))
    _require_spread(arms, costs, exempt=~np.isnan(flat_cost))

    both = as_list(covariates)
    wanted = {"effect": [*as_list(baseline), *both], "cost": [*as_list(baseline_cost), *both]}
    if outcomes := {arm, cost, effect} & {*wanted["effect"], *wanted["cost"]}:
        raise InputError(f"Column {outcomes.pop()!r} is the arm or an outcome, so it cannot be a covariate.")
    parts = {role: design(frame, columns, allow_missing=True) for role, columns in wanted.items()}
    if not isinstance(cost_kind, Normal):
        parts["cost"] = _logged(frame, parts["cost"], as_list(baseline_cost))
    for part in parts.values():
        require_separable(part, arms)
    merged = {name: part.values[:, i] for part in parts.values() for i, name in enumerate(part.names)}
    names = list(merged)
    return Trial(
        arms,
        costs,
        effects,
        Design(names, np.column_stack([np.empty((len(frame), 0)), *merged.values()])),
        {role: [names.index(name) for name in part.names] for role, part in parts.items()},
        None if site is None else _sites(frame, site),
        flat_cost,
        dict(selection or {}),
    )


def _family(kind: str, name: str, *options: Family) -> Family:
    by_name = {family.name: family for family in options}
    return by_name[choice(kind, str(name).lower().replace("-", "").replace("_", ""), by_name)]


def _measure(
    frame: pd.DataFrame, role: str, name: Hashable, family: Family, structural: tuple[float, float] | None
) -> Measure:
    values = numbers(frame, name, allow_missing=True).copy()
    if np.isnan(values).all():
        raise InputError(f"Column {name!r} is empty. The model needs some observed values of the {role}.")
    ends = sorted({end for end in (*family.support, *(structural or ())) if np.isfinite(end)})
    for end in ends:
        # An area under the curve of full health can miss 1 by rounding.
        values[np.abs(values - end) < ROUNDING * abs(end)] = end
    low, high = family.support
    allowed = "at least 0" if high == np.inf else f"from {low:g} to {high:g}"
    remedy = f"choose {role}_family='normal'" + (" or widen effect_range" if high < np.inf else "")
    outside = (values < low) | (values > high)
    require(frame, name, ~outside, f"{allowed} under the {family.name} family. Correct it, or {remedy}")
    masses = tuple(end for end in ends if end in (np.nanmin(values), np.nanmax(values)))
    return Measure(role, name, values, family, masses)


def _flat_values(arms: Groups, measure: Measure) -> Floats:
    by_arm = pd.Series(measure.values).groupby(arms.codes)
    return by_arm.min().where((by_arm.nunique() == 1) & (by_arm.count() > 1)).to_numpy()


def _require_spread(arms: Groups, measure: Measure, *, exempt: NDArray[np.bool_]) -> None:
    distinct = pd.Series(measure.values).where(measure.continuous).groupby(arms.codes).nunique().to_numpy()
    needed = 1 if measure.masses and distinct.max() > 1 else 2
    if (lacking := (distinct < needed) & ~exempt).any():
        others = "".join(f" other than {mass:g}" for mass in measure.masses[:1])
        raise InputError(
            f"Arm {arms.labels[int(np.argmax(lacking))]!r} has too few different values{others} in column "
            f"{measure.column!r} to estimate their spread. Check the arm's rows, or leave it out."
        )


def _logged(frame: pd.DataFrame, covariates: Design, costs: list[Hashable]) -> Design:
    """Under a log link an earlier cost enters by its log; otherwise a few patients would set the mean."""
    names, values = list(covariates.names), covariates.values.copy()
    for name in costs:
        given = numbers(frame, name, allow_missing=True)
        require(frame, name, ~(given < 0), "a cost of at least 0")
        position = names.index(str(name))
        names[position], values[:, position] = f"log({name})", np.log(given + np.nanmean(given) / 4)
    return Design(names, values)


def _sites(frame: pd.DataFrame, name: Hashable) -> Groups:
    sites = groups(frame, name, most=MAX_SITES)
    if len(sites) < 2:
        raise InputError(f"Column {name!r} holds one site. Leave `site` out.")
    return sites
