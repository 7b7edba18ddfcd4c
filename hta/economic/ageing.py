"""What a cohort's age does to its mortality and its utilities."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from ..core.errors import InputError
from ..core.labels import Labels, Value
from ..core.life_table import Bands, LifeTable, Sex
from .rewards import COHORT_DIMS, PEOPLE, Reward, Table, by_state, known_state, read_value
from .timeline import Timeline

# The general population's utility by age: a function of age, or a table of the value from each age on.
Norms: TypeAlias = Callable[[xr.DataArray], xr.DataArray] | Mapping[float, float] | pd.Series

OLDEST = 150
LOWEST_NORM = 1e-9


def starting_age(
    age: Value | None, labels: Labels, needed_by: str, dims: Collection[str] = PEOPLE
) -> xr.DataArray:
    """The argument `age`, checked. `needed_by` is what the message blames if it is missing."""
    if age is None:
        raise InputError(f"{needed_by} needs age=, the cohort's age at the start.")
    ages = labels.take(age, "age", dims)
    labels.require(ages, 0, OLDEST, "age", f"It must be in years, from 0 to {OLDEST}.")
    return labels.attach(ages)


def refuse_without_life_table(
    *,
    age: Value | None,
    sex: Sex,
    mortality_ratios: Table | None,
    background_death: Hashable | None,
    utility_norms: Norms | None,
) -> None:
    """Stop if a model with no life table was given arguments that would then do nothing."""
    age_is_unused = age is not None and utility_norms is None
    if age_is_unused or any(given is not None for given in (sex, mortality_ratios, background_death)):
        raise InputError(
            "age, sex, mortality_ratios and background_death apply to a life table. Give life_table=."
        )


def general_cumulative_hazard(
    table: LifeTable, age: Value | None, sex: Sex, timeline: Timeline, labels: Labels
) -> xr.Variable:
    """The general population's cumulative hazard of death, with `time` as its first dimension."""
    if not isinstance(table, LifeTable):
        raise InputError(f"life_table must be an hta.LifeTable, not {type(table).__name__}.")
    years = xr.DataArray(timeline.times, dims="time")
    hazard = table.cumulative_hazard(starting_age(age, labels, "A life table"), years, sex)
    return labels.take(hazard, "The cohort's sex", ("time", *PEOPLE)).transpose("time", ...)


def background_hazards(
    cumulative_hazard: xr.Variable, mortality_ratios: Table | None, living: Sequence[Hashable], labels: Labels
) -> dict[Hashable, xr.Variable]:
    """The hazard of death from other causes that each living state accumulates in each `cycle`."""
    increases = np.diff(cumulative_hazard.data, axis=0).clip(min=0)
    per_cycle = xr.Variable(("cycle", *cumulative_hazard.dims[1:]), increases)
    ratios = read_mortality_ratios(mortality_ratios, living, labels)
    return {state: per_cycle * ratios[state] if state in ratios else per_cycle for state in living}


def read_mortality_ratios(
    given: Table | None, living: Sequence[Hashable], labels: Labels, dims: Collection[str] = COHORT_DIMS
) -> dict[Hashable, xr.Variable]:
    """The hazard ratios against the life table, of the states that have one."""
    ratios = {}
    for state, value in by_state(given, "mortality_ratios").items():
        known_state(state, living, "mortality_ratios")
        what = f"The mortality ratio of {state!r}"
        ratios[state] = read_value(labels, value, what, dims)
        labels.require(ratios[state], 0, np.inf, what, "It must be finite and at least 0.")
    return ratios


def age_adjustment(
    norms: Norms, age: Value | None, timeline: Timeline, labels: Labels, dims: Collection[str] = PEOPLE
) -> xr.Variable:
    """The factor for utilities in each `cycle`: the norm at the age when it starts, over that at entry."""
    age_at_entry = starting_age(age, labels, "utility_norms", dims)
    ages = xr.DataArray(timeline.times[:-1], dims="cycle") + age_at_entry
    found = norms(ages) if callable(norms) else _look_up(norms, ages)
    levels = labels.take(found, "utility_norms", ("cycle", *dims))
    labels.require(levels, LOWEST_NORM, np.inf, "The utility norm", "It must be above 0 at every age.")
    return levels / levels.isel(cycle=0, missing_dims="ignore")


def age_adjusted(rewards: Sequence[Reward], factor: xr.Variable) -> list[Reward]:
    """The rewards, with each utility multiplied by the factor from `age_adjustment`."""
    return [
        replace(reward, amount=factor * reward.amount) if reward.is_utility else reward for reward in rewards
    ]


def _look_up(norms: Mapping[float, float] | pd.Series, ages: xr.DataArray) -> xr.DataArray:
    """The norm at each age. Each row of the table holds from its age until that of the next."""
    table = pd.Series(norms, dtype=float).sort_index()
    listed = table.index
    if not (pd.api.types.is_numeric_dtype(listed) and listed.is_unique and listed[0] <= ages.min()):
        raise InputError(
            "utility_norms must list each age once, as a number, from the cohort's starting age."
        )
    return ages.copy(data=Bands(listed.to_numpy(float), table.to_numpy()).hazard(ages.values))
