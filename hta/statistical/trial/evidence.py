"""A trial's patients, checked, with the choices that define its model."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...core.arguments import Floats, choice
from ...core.columns import column, numbers, require
from ...core.direction import Direction, checked_direction, direction_in_name
from ...core.errors import InputError
from ...core.origin import TrialForm
from ..regression.design import (
    Columns,
    Design,
    Groups,
    Mask,
    as_list,
    read_design,
    read_groups,
    require_separable,
)
from .families import Beta, Family, Gamma, LogNormal, Normal
from .slips import refuse_missing_value_codes, require_row_for_each_patient

MAX_SITES = 5_000
ROUNDING = 1e-9
# The variables whose records say which way the effect is better. A scenario may replace either.
WITH_DIRECTION = ("mean_effect", "effect_intercept")


@dataclass(frozen=True, eq=False)
class Measure:
    """One of a trial's two outcome measures: every patient's cost, or every patient's effect."""

    role: str  # "cost" or "effect"
    column: Hashable
    values: Floats  # NaN where missing
    family: Family
    masses: tuple[float, ...]  # the values that have a hurdle, such as a cost of 0

    @property
    def observed(self) -> Mask:
        """Which patients have a value."""
        return ~np.isnan(self.values)

    @property
    def continuous(self) -> Mask:
        """Which patients have a value that comes from the family, and not from a point mass."""
        return self.observed & ~np.isin(self.values, self.masses)

    @property
    def observed_mean(self) -> float:
        """The mean over all arms."""
        return float(np.nanmean(self.values))

    def hurdle_name(self, mass: float) -> str:
        """What the names of a point mass's parameters start with, such as "cost_zero"."""
        if mass == 0:
            return f"{self.role}_zero"
        if mass == 1:
            return f"{self.role}_one"
        return f"{self.role}_floor" if mass < self.observed_mean else f"{self.role}_ceiling"

    def statistics(self) -> list[Floats]:
        """What each patient adds to the fields of `Statistics`, in order. A missing value adds nothing."""
        continuous = self.continuous
        first, second = np.zeros((2, len(self.values)))
        first[continuous], second[continuous] = self.family.sufficient_statistics(self.values[continuous])
        on_masses = [(self.values == mass).astype(float) for mass in self.masses]
        return [continuous.astype(float), first, second, *on_masses]


@dataclass(frozen=True, eq=False)
class Trial:
    """What a trial model was built from."""

    builder: ClassVar[str] = "hta.trial_model"
    name: ClassVar[str] = ""

    arms: Groups
    cost: Measure
    effect: Measure
    covariates: Design
    adjusted_for: Mapping[str, list[int]]  # for "cost" and "effect", its columns of `covariates`
    sites: Groups | None
    constant_cost: Floats  # by arm: the one cost that all its patients have, or NaN where costs vary
    selection: Mapping[str, Any] = field(default_factory=dict)
    better: Direction = "higher"  # of the effect

    @property
    def patients(self) -> int:
        """The number randomised."""
        return len(self.arms.codes)

    @property
    def measures(self) -> tuple[Measure, Measure]:
        """The effect comes first, since the cost is modelled given the effect."""
        return self.effect, self.cost

    @property
    def complete(self) -> Mask:
        """Which patients have both outcomes."""
        return self.cost.observed & self.effect.observed

    @property
    def cost_varies(self) -> Mask:
        """In which arms the cost is modelled. In the others it is known."""
        return np.isnan(self.constant_cost)

    @property
    def form(self) -> TrialForm:
        """What the draws must carry with them for a shift in the missing effects."""
        return TrialForm(
            cost_link="identity" if isinstance(self.cost.family, Normal) else "log",
            zero_cost_hurdle=0 in self.cost.masses,
            constant_cost_arm=not self.cost_varies.all(),
        )

    def arm_means(self, measure: Measure) -> Floats:
        """The mean of the observed values in each arm."""
        return self.arms.total(np.nan_to_num(measure.values)) / self.arms.total(measure.observed)

    def covariate_names(self, measure: Measure) -> list[str]:
        """The covariates that an outcome is adjusted for."""
        return [self.covariates.names[position] for position in self.adjusted_for[measure.role]]


def read_trial(
    frame: pd.DataFrame,
    *,
    arm: Hashable,
    cost: Hashable,
    effect: Hashable,
    better: Direction | None = None,
    patient: Columns = None,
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
    arms = read_groups(frame, arm)
    require_row_for_each_patient(frame, patient, [arm] if site is None else [arm, site])
    bounds = _effect_bounds(effect_range)
    family_of_costs = _family("cost family", cost_family, [Normal(), Gamma(), LogNormal()])
    family_of_effects = _family("effect family", effect_family, [Normal(), Beta(bounds), Gamma()])
    costs = _read_measure(frame, "cost", cost, family_of_costs, (0.0,) if structural else ())
    effects = _read_measure(frame, "effect", effect, family_of_effects, bounds if structural else ())
    _check_selection(selection or {}, costs, effects)

    constant_cost = _constant_values(arms, costs)
    _require_spread(arms, effects, exempt=np.zeros(len(arms), dtype=bool))
    _require_spread(arms, costs, exempt=~np.isnan(constant_cost))

    for_both = as_list(covariates)
    for_effect = as_list(baseline) + for_both
    for_cost = as_list(baseline_cost) + for_both
    for name in for_effect + for_cost:
        if name in (arm, cost, effect):
            raise InputError(f"Column {name!r} is the arm or an outcome, so it cannot be a covariate.")
    designs = {
        "effect": read_design(frame, for_effect, allow_missing=True),
        "cost": read_design(frame, for_cost, allow_missing=True),
    }
    for name in for_effect + for_cost:
        if pd.api.types.is_numeric_dtype(column(frame, name)):
            refuse_missing_value_codes(frame, name, numbers(frame, name, allow_missing=True))
    if not isinstance(family_of_costs, Normal):
        designs["cost"] = _with_logged_costs(frame, designs["cost"], as_list(baseline_cost))

    # A covariate of both outcomes is held once, so that a missing value of it is imputed once.
    terms: dict[str, Floats] = {}
    adjusted_for = {}
    for role, design in designs.items():
        require_separable(design, arms)
        terms.update(zip(design.names, design.values.T, strict=True))
        adjusted_for[role] = [list(terms).index(name) for name in design.names]

    return Trial(
        arms=arms,
        cost=costs,
        effect=effects,
        covariates=Design.of(terms, len(frame)),
        adjusted_for=adjusted_for,
        sites=None if site is None else _read_sites(frame, site),
        constant_cost=constant_cost,
        selection=dict(selection or {}),
        better=checked_direction(better or direction_in_name(str(effect)) or "higher"),
    )


def _effect_bounds(effect_range: tuple[float, float]) -> tuple[float, float]:
    if np.shape(effect_range) != (2,) or not -np.inf < effect_range[0] < effect_range[1] < np.inf:
        raise InputError(
            f"effect_range must be the lowest and highest possible effect, not {effect_range!r}."
        )
    return float(effect_range[0]), float(effect_range[1])


def _family(kind: str, name: str, options: list[Family]) -> Family:
    """The family with this name, whatever the letter case, hyphens and underscores."""
    by_name = {family.name: family for family in options}
    spelling = str(name).lower().replace("-", "").replace("_", "")
    return by_name[choice(kind, spelling, by_name)]


def _read_measure(
    frame: pd.DataFrame, role: str, name: Hashable, family: Family, structural: tuple[float, ...]
) -> Measure:
    """An outcome's column. The ends of the family's range and the `structural` values may get a hurdle."""
    values = numbers(frame, name, allow_missing=True).copy()
    if np.isnan(values).all():
        raise InputError(f"Column {name!r} is empty. The model needs some observed values of the {role}.")
    refuse_missing_value_codes(frame, name, values)
    ends = sorted({end for end in (*family.support, *structural) if np.isfinite(end)})
    for end in ends:
        # An area under the curve of full health can miss 1 by rounding.
        values[np.abs(values - end) < ROUNDING * abs(end)] = end

    low, high = family.support
    allowed = "at least 0"
    remedy = f"choose {role}_family='normal'"
    if high < np.inf:
        allowed = f"from {low:g} to {high:g}"
        remedy += " or widen effect_range"
    outside = (values < low) | (values > high)
    require(frame, name, ~outside, f"{allowed} under the {family.name} family. Correct it, or {remedy}")

    # An end has a hurdle only if some patients are on it and none is beyond it.
    extremes = (np.nanmin(values), np.nanmax(values))
    return Measure(role, name, values, family, masses=tuple(end for end in ends if end in extremes))


def _check_selection(selection: Mapping[str, Any], costs: Measure, effects: Measure) -> None:
    measures = {"cost": costs, "effect": effects}
    for role in selection:
        if measures[choice("outcome", role, measures)].observed.all():
            raise InputError(
                f"No {role} is missing, so there is no selection to model. Leave it out of `selection`."
            )


def _constant_values(arms: Groups, measure: Measure) -> Floats:
    """By arm, the value that all of two or more observed patients have; otherwise NaN."""
    by_arm = pd.Series(measure.values).groupby(arms.codes)
    is_constant = (by_arm.nunique() == 1) & (by_arm.count() > 1)
    return by_arm.min().where(is_constant).to_numpy()


def _require_spread(arms: Groups, measure: Measure, *, exempt: Mask) -> None:
    """Each arm that is not `exempt` needs enough different values to estimate its dispersion."""
    continuous = pd.Series(measure.values).where(measure.continuous)
    distinct = continuous.groupby(arms.codes).nunique().to_numpy()
    # A hurdle may leave an arm a single value. Its prior then takes the dispersion from the other arms.
    needed = 1 if measure.masses and distinct.max() > 1 else 2
    lacking = (distinct < needed) & ~exempt
    if lacking.any():
        label = arms.labels[int(np.argmax(lacking))]
        besides = f" other than {measure.masses[0]:g}" if measure.masses else ""
        raise InputError(
            f"Arm {label!r} has too few different values{besides} in column {measure.column!r} to estimate "
            "their spread. Check the arm's rows, or leave it out."
        )


def _with_logged_costs(frame: pd.DataFrame, covariates: Design, cost_columns: list[Hashable]) -> Design:
    """Under a log link an earlier cost enters by its log; otherwise a few patients would set the mean."""
    names = list(covariates.names)
    values = covariates.values.copy()
    for name in cost_columns:
        costs = numbers(frame, name, allow_missing=True)
        require(frame, name, ~(costs < 0), "a cost of at least 0")
        position = names.index(str(name))
        names[position] = f"log({name})"
        # The offset allows for costs of 0, and moves with the unit of money.
        values[:, position] = np.log(costs + np.nanmean(costs) / 4)
    return Design(names, values)


def _read_sites(frame: pd.DataFrame, name: Hashable) -> Groups:
    sites = read_groups(frame, name, most=MAX_SITES)
    if len(sites) < 2:
        raise InputError(f"Column {name!r} holds one site. Leave `site` out.")
    return sites
