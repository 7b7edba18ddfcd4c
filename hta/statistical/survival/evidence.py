"""Times to an event, checked, with the choices that define their model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ...core.arguments import Floats, count
from ...core.columns import labels, numbers, require
from ...core.curves.builders import population
from ...core.curves.curve import Curve
from ...core.curves.form import SurvivalForm
from ...core.errors import InputError, unknown
from ...core.life_table import LifeTable
from ..regression.design import MAX_PATIENTS, Design, Groups, groups
from .external import Survivors

ONLY_ARM = "all"
MAX_BREAKS = 20
OLDEST = 125


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Each patient was watched from `entry` to `time`, when they had the `event` or were censored."""

    arms: Groups
    time: Floats
    event: NDArray[np.bool_]
    entry: Floats
    column: Hashable


@dataclass(frozen=True, eq=False)
class Survival:
    """What a survival model was built from.

    `breaks` holds a spline's log knots or a piecewise model's cuts. `background` is general-population
    survival over `patient`, for an excess hazard.
    """

    builder: ClassVar[str] = "hta.survival_model"

    form: SurvivalForm
    patients: FollowUp
    covariates: Design
    breaks: Floats
    background: Curve | None
    external: Sequence[Survivors]

    @property
    def name(self) -> str:
        """Such as "os_weibull"."""
        return self.form.name


def read_follow_up(
    frame: pd.DataFrame, time: Hashable, event: Hashable | None, arm: Hashable | None, entry: Hashable | None
) -> FollowUp:
    times = numbers(frame, time)
    count("The number of patients", len(times), most=MAX_PATIENTS)
    flags = np.ones(len(times)) if event is None else numbers(frame, event)
    require(
        frame,
        event or time,
        np.isin(flags, (0, 1)),
        "1 if the event was seen and 0 if the patient was censored",
    )
    require(frame, time, times >= 0, "at least 0")
    entries = np.zeros(len(times)) if entry is None else numbers(frame, entry)
    require(frame, entry or time, (entries >= 0) & (entries <= times), f"from 0 to the time in {time!r}")
    arms = Groups([ONLY_ARM], np.zeros(len(times), dtype=int)) if arm is None else groups(frame, arm)
    return FollowUp(arms, times, flags == 1, entries, time)


def require_events(frame: pd.DataFrame, patients: FollowUp) -> None:
    require(
        frame,
        patients.column,
        ~patients.event | (patients.time > 0),
        "above 0 for an event. If times are rounded, give such events half of the smallest unit",
    )
    if not patients.event.any():
        raise InputError(
            "No patient had the event. The event column must be 1 for an event and 0 for censoring."
        )


def spline_knots(patients: FollowUp, knots: int | Sequence[float]) -> Floats:
    """Log times, from the first event to the last. A number of inner knots spaces them by quantiles."""
    events = np.log(patients.time[patients.event])
    with np.errstate(all="ignore"):
        inner = _quantiles(events, "knots", knots) if np.ndim(knots) == 0 else np.log(_listed("knots", knots))
    found = np.array([events.min(), *inner, events.max()])
    if not (np.diff(found) > 0).all():
        raise InputError(
            f"The knots fall at times {np.exp(inner).round(6).tolist()}, but must "
            "increase strictly between the first "
            f"event, at {np.exp(found[0]):g}, and the last, at {np.exp(found[-1]):g}. "
            "Give fewer, or give their times."
        )
    return found


def piecewise_cuts(patients: FollowUp, cuts: int | Sequence[float], external: Sequence[Survivors]) -> Floats:
    """A number of cuts gives each piece the same number of events."""
    found = (
        _quantiles(patients.time[patients.event], "cuts", cuts)
        if np.ndim(cuts) == 0
        else _listed("cuts", cuts)
    )
    last = max([patients.time.max(), *(each.time for each in external)])
    if not len(found) or not (np.diff([0, *found, last]) > 0).all():
        raise InputError(
            f"The cuts fall at {found.tolist()}, but one or more must increase "
            "strictly between 0 and the end of the "
            f"evidence, at {last:g}. Give fewer, or give their times."
        )
    return found


def general_population(
    frame: pd.DataFrame, patients: FollowUp, table: LifeTable, age: Any, sex: Any
) -> Curve:
    """Each patient's expected survival. `age` and `sex` are columns, or values that all patients share."""
    if age is None:
        raise InputError(
            "An excess hazard needs `age`: the column of ages at time 0, or one age for everyone."
        )
    ages = numbers(frame, age) if isinstance(age, str) else np.full(len(frame), float(age))
    require(frame, patients.column, ages + patients.time <= OLDEST, "in years, to go with a life table")
    if isinstance(sex, str) and sex not in table.sexes:
        sex = xr.DataArray(labels(frame, sex).to_numpy(dtype=str), dims="patient")
    return population(table, xr.DataArray(ages, dims="patient"), sex)


def arm_position(arms: Groups, evidence: Survivors) -> int:
    if not isinstance(evidence, Survivors):
        raise InputError(
            f"external must list hta.survival.Survivors or hta.survival.belief, not {evidence!r}."
        )
    if evidence.arm is None and len(arms) == 1:
        return 0
    if evidence.arm not in arms.labels:
        raise unknown("arm of the external evidence", evidence.arm, arms.labels)
    return arms.labels.index(evidence.arm)


def _quantiles(values: Floats, name: str, number: Any) -> Floats:
    return np.quantile(values, np.linspace(0, 1, count(name, number, least=0, most=MAX_BREAKS) + 2)[1:-1])


def _listed(name: str, times: Any) -> Floats:
    values = np.asarray(times)
    if values.ndim != 1 or values.dtype.kind not in "fiu" or len(values) > MAX_BREAKS:
        raise InputError(f"{name} must be a count, or a list of at most {MAX_BREAKS} times, not {times!r}.")
    return values.astype(float)
