"""Quality-adjusted life years (QALYs) from repeated measurements of utility."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.arguments import Floats
from ...core.columns import numbers, require
from ...core.discount import Discount, Rate, Schedule
from ...core.errors import InputError
from ...core.time_units import LONGEST_LIFE

LOWEST_UTILITY = -2.0
GAUSS_NODES = 8


class _Visits(NamedTuple):
    """Utilities and their times in years, over (patient, visit). A missed visit is NaN."""

    utilities: Floats
    times: Floats


def qalys(
    frame: pd.DataFrame,
    visits: Mapping[Hashable, float | str],
    *,
    death: Hashable | None = None,
    discount: Discount | Rate | None = None,
    interpolate: bool = False,
) -> pd.Series:
    """How many quality-adjusted life years (QALYs) did each patient have?

    They are the area under the patient's utility, taken as a straight line from one visit to the next.

    Args:
        frame: A row for each patient, with a column of utilities for each visit.
        visits: For each column of utilities, in order, its time in years or the column of patients' times.
        death: The column of times of death in years, empty for survivors. Utility falls to 0 at death.
        discount: A yearly rate or an `hta.Discount`. By default there is no discounting.
        interpolate: Bridge visits missed between two that were attended. This treats a guess as data.

    Returns:
        Each patient's QALYs, with the table's index. A patient who missed a visit gets NaN, which
        `trial_model` treats as a missing outcome.

    Examples:
        The first of these invented patients has 0.5 × (0.4 + 0.8) / 2 + 0.5 × 0.8 QALYs.

        >>> patients = pd.DataFrame({"u0": [0.4, 0.4], "u6": [0.8, None], "u12": [0.8, 0.8]})
        >>> visits = {"u0": 0, "u6": 0.5, "u12": 1}
        >>> hta.trial.qalys(patients, visits).tolist()
        [0.7, nan]
        >>> hta.trial.qalys(patients, visits, interpolate=True).tolist()
        [0.7, 0.6]
    """
    if not isinstance(visits, Mapping) or len(visits) < 2:
        raise InputError("visits must give two or more columns and their times, as in {'u0': 0, 'u6': 0.5}.")
    measured = _read_visits(frame, visits)
    if death is not None:
        measured = _ended_at_death(measured, frame, death, list(visits))
    if interpolate:
        measured = _bridged(measured)
    return pd.Series(_area(measured, Discount.of(discount).effect), frame.index, name="qalys")


def _read_visits(frame: pd.DataFrame, visits: Mapping[Hashable, float | str]) -> _Visits:
    all_utilities = []
    all_times = []
    latest = np.zeros(len(frame))
    for name, when in visits.items():
        utilities = numbers(frame, name, allow_missing=True)
        impossible = (utilities > 1) | (utilities < LOWEST_UTILITY)
        require(frame, name, ~impossible, f"a utility from {LOWEST_UTILITY:g} to 1")

        if isinstance(when, Real):
            times = np.full(len(frame), float(when))
        else:
            times = numbers(frame, when, allow_missing=True)
        wrong = (times < latest) | (times > LONGEST_LIFE)
        if wrong.any():
            raise InputError(
                f"The time of {name!r} is {times[wrong][0]:g} in row {frame.index[wrong][0]}. "
                "Give times in years from randomisation, and list the visits in order."
            )
        latest = np.fmax(latest, times)
        all_utilities.append(utilities)
        all_times.append(times)
    return _Visits(np.column_stack(all_utilities), np.column_stack(all_times))


def _ended_at_death(
    visits: _Visits, frame: pd.DataFrame, death: Hashable, columns: list[Hashable]
) -> _Visits:
    """Visits from a patient's death onwards move to the time of death, with a utility of 0."""
    died = numbers(frame, death, allow_missing=True)
    require(frame, death, ~(died < visits.times[:, 0]), "no earlier than the first visit")
    for visit, name in enumerate(columns):
        after_death = visits.times[:, visit] > died
        has_utility = np.abs(visits.utilities[:, visit]) > 0
        require(frame, name, ~(after_death & has_utility), "empty or 0, since the patient had died")
    dead = visits.times >= died[:, None]
    return _Visits(np.where(dead, 0.0, visits.utilities), np.where(dead, died[:, None], visits.times))


def _bridged(visits: _Visits) -> _Visits:
    """A missed visit repeats the one before, which leaves one straight line across the gap.

    The first and the last visit have no gap to bridge, so they stay missing.
    """
    utilities = visits.utilities.copy()
    times = visits.times.copy()
    for visit in range(1, utilities.shape[1] - 1):
        missed = np.isnan(utilities[:, visit]) | np.isnan(times[:, visit])
        utilities[missed, visit] = utilities[missed, visit - 1]
        times[missed, visit] = times[missed, visit - 1]
    return _Visits(utilities, times)


def _area(visits: _Visits, schedule: Schedule) -> Floats:
    """Gauss's rule on each stretch between visits and changes of rate, which is exact to rounding."""
    if schedule.varies_by_draw:
        raise InputError("The discount rate of observed QALYs must be a number, not draws.")
    nodes, weights = np.polynomial.legendre.leggauss(GAUSS_NODES)
    # These have a column for each stretch from one visit to the next.
    start = visits.times[:, :-1]
    length = np.diff(visits.times)
    utility_at_start = visits.utilities[:, :-1]
    slope = np.diff(visits.utilities) / np.where(length > 0, length, 1.0)

    total = np.zeros(len(start))
    for period in schedule.periods:
        first = period.clip(start)
        span = period.clip(start + length) - first
        for node, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            time = first + node * span
            utility = utility_at_start + slope * (time - start)
            total += weight * (span * utility * schedule.factor(time)).sum(axis=1)
    # Rounding must not keep a year of full health from being exactly 1.
    return total.round(12)
