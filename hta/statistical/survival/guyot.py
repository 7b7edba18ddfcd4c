"""Patients' times from a published Kaplan-Meier curve, by the method of Guyot and others (2012).

The numbers at risk cut time into intervals, and say how many patients left in each. The curve's drops say
what share of those at risk had the event. For each interval in turn:

1. Suppose that some number were censored, at evenly spaced times.
2. At each drop, take the number of events that brings the patients' own Kaplan-Meier estimate nearest to the
   published one.
3. Search for the least number censored that, with those events, accounts for everyone who left.
"""

import warnings
from bisect import bisect_left
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.arguments import Floats, count
from ...core.errors import InputError, ModelWarning, unknown
from ...core.time_units import unit_in_name
from ..regression.design import read_groups
from .digitised import AtRisk, DigitisedCurve, RiskTable, read_curve, read_risk_table
from .nonparametric import kaplan_meier

# The patients' curve may be this far from the published one, beyond the step that two patients make.
GREATEST_MISFIT = 0.03
# Neighbouring units of time, such as weeks and months, differ by a factor of at least 3. A curve that is
# digitised only to its last drop, or a table that stops early, is seldom out by as much as this.
OTHER_UNIT = 2.5


def reconstruct(
    curve: pd.DataFrame,
    at_risk: AtRisk,
    *,
    time: Hashable = "time",
    survival: Hashable = "survival",
    arm: Hashable | None = None,
    events: int | Mapping[Any, int] | None = None,
) -> pd.DataFrame:
    """What patients' times lie behind a published Kaplan-Meier curve (Guyot and others 2012)?

    The result has the numbers at risk exactly. Censoring is spread evenly between them, and events are
    placed so that the patients' Kaplan-Meier curve follows the digitised one. Jitter that was smoothed is
    reported in a warning and in `attrs["adjustments"]`.

    Args:
        curve: Digitised points. Survival may be a share or a percentage.
        at_risk: The table under the plot: the `time` column, and a column for each arm. For one arm, a dict
            from time to number also does, and so does the number at the start if no more is known.
        time: The column of times, in `curve` and in `at_risk`.
        survival: The column of survival in `curve`.
        arm: The column of arms in `curve`; None for one group.
        events: The total number of events, by arm if there are arms, where it is reported.

    Returns:
        A row for each patient, with `time`, `event` and, if the curve has arms, `arm`. If the curve's
        column of times names a unit, so does the table's heading, from which `survival_model` takes it.

    Examples:
        An invented curve of 10 patients drops by a fifth at time 1, which is 2 events. Only 6 are at risk at
        time 3, so 2 were censored by then. The curve then halves, which is 3 events.

        >>> points = pd.DataFrame({"time": [0, 1, 4, 5], "survival": [1, 0.8, 0.4, 0.4]})
        >>> patients = hta.survival.reconstruct(points, at_risk={0: 10, 3: 6})
        >>> patients.query("event == 1")["time"].tolist()
        [1.0, 1.0, 4.0, 4.0, 4.0]
    """
    points_by_arm = _points_by_arm(curve, arm)
    events_by_arm = _events_by_arm(events, list(points_by_arm))
    tables = []
    adjustments = []
    for label, points in points_by_arm.items():
        where = "" if label is None else f" in arm {label!r}"
        digitised = read_curve(points, time, survival)
        total_events = events_by_arm.get(label)
        table = read_risk_table(at_risk, time, label)
        patients = _patients(digitised, table, total_events)
        _require_one_unit(digitised, table, patients, where)
        _require_agreement(digitised, patients, where)

        implied = patients["event"].sum()
        if total_events is not None and implied != total_events:
            message = (
                f"The curve and the numbers at risk{where} imply {implied} events, "
                f"not the {total_events} reported."
            )
            warnings.warn(message, ModelWarning, stacklevel=2)
        tables.append(patients if label is None else patients.assign(arm=label))
        adjustments += [adjustment + where for adjustment in digitised.adjustments]

    if adjustments:
        warnings.warn(f"Digitiser jitter was smoothed: {'; '.join(adjustments)}.", ModelWarning, stacklevel=2)
    result = pd.concat(tables, ignore_index=True)
    unit = unit_in_name(time)
    if unit is not None:
        result = result.rename_axis(columns=f"time in {unit}s")
    result.attrs["adjustments"] = adjustments
    return result


def _points_by_arm(curve: pd.DataFrame, arm: Hashable | None) -> dict[Any, pd.DataFrame]:
    """Each arm's rows by its label, which is None if there are no arms."""
    if arm is None:
        return {None: curve}
    arms = read_groups(curve, arm)
    return {label: curve[arms.codes == code] for code, label in enumerate(arms.labels)}


def _events_by_arm(events: int | Mapping[Any, int] | None, labels: list[Any]) -> Mapping[Any, int]:
    """The reported totals of events, under the labels of `_points_by_arm`."""
    if events is None:
        return {}
    totals = events if isinstance(events, Mapping) else {None: events}
    for label in totals:
        if label not in labels:
            raise unknown("arm in events", label, [each for each in labels if each is not None])
    return totals


class _Leavers(NamedTuple):
    """How many patients are censored in an interval, and the most that may have the event there."""

    censored: int
    most_events: int


class _Events(NamedTuple):
    """The number of events at each of an interval's drops, and the Kaplan-Meier estimate after the last."""

    at_each_drop: list[int]
    estimate_after: float


@dataclass(frozen=True, eq=False)
class _Interval:
    """The time from one number at risk to the next."""

    start: float
    stop: float
    at_risk: int  # at the start
    estimate: float  # the Kaplan-Meier estimate of the reconstructed patients, at the start
    drop_times: Floats
    published: Floats  # survival after each drop

    def censoring_times(self, censored: int) -> Floats:
        """Evenly spaced times strictly within the interval."""
        return np.linspace(self.start, self.stop, censored + 2)[1:-1]

    def events(self, leavers: _Leavers) -> _Events:
        """The events that keep the Kaplan-Meier estimate nearest to the published curve, drop by drop."""
        censored_by_drop = np.searchsorted(self.censoring_times(leavers.censored), self.drop_times)
        at_each_drop = []
        events_so_far = 0
        estimate = self.estimate
        for censored_so_far, target in zip(censored_by_drop.tolist(), self.published.tolist(), strict=True):
            at_risk = self.at_risk - censored_so_far - events_so_far
            # A drop multiplies the estimate by 1 − events / at risk, which should bring it to the target.
            nearest = round(at_risk * (1 - target / estimate)) if at_risk > 0 and estimate > 0 else 0
            events = max(0, min(nearest, leavers.most_events - events_so_far))
            at_each_drop.append(events)
            events_so_far += events
            estimate *= 1 - events / max(at_risk, 1)
        return _Events(at_each_drop, estimate)

    def implied_events(self, censored: int) -> int:
        """The number of events that the curve implies if so many are censored. More censoring gives fewer."""
        return sum(self.events(_Leavers(censored, most_events=self.at_risk)).at_each_drop)


def _patients(curve: DigitisedCurve, table: RiskTable, total_events: int | None) -> pd.DataFrame:
    """One arm's patients in order of time, worked out interval by interval."""
    patients = table.at_risk[0]
    if total_events is not None:
        total_events = count("events", total_events, least=0, most=patients)
    end = max(curve.time[-1], table.times[-1])
    drop_times, published = _drops(curve)
    interval_of_drop = np.searchsorted(table.times, drop_times, side="right") - 1

    event_times: list[float] = []
    censoring_times: list[float] = []
    estimate = 1.0
    for i, at_risk in enumerate(table.at_risk):
        is_last = i == len(table.times) - 1
        stop = end if is_last else table.times[i + 1]
        inside = interval_of_drop == i
        interval = _Interval(table.times[i], stop, at_risk, estimate, drop_times[inside], published[inside])
        if not is_last:
            leavers = _accounting_for(interval, leaving=at_risk - table.at_risk[i + 1])
        elif total_events is not None:
            leavers = _giving_events(interval, events=total_events - len(event_times))
        else:
            leavers = _censored_as_before(interval, censored_before=len(censoring_times))
        events = interval.events(leavers)
        estimate = events.estimate_after
        event_times += np.repeat(interval.drop_times, events.at_each_drop).tolist()
        censoring_times += interval.censoring_times(leavers.censored).tolist()

    # Whoever is left is censored where the curve ends.
    remaining = patients - len(event_times) - len(censoring_times)
    censoring_times += np.full(remaining, end).tolist()
    flags = [1] * len(event_times) + [0] * len(censoring_times)
    frame = pd.DataFrame({"time": event_times + censoring_times, "event": flags})
    return frame.sort_values("time", kind="stable")


def _drops(curve: DigitisedCurve) -> tuple[Floats, Floats]:
    """The times at which the curve falls, and survival after each. Only these can hold an event."""
    times = curve.time[curve.is_lowest_at_its_time]
    survival = curve.survival[curve.is_lowest_at_its_time]
    has_fallen = np.diff(survival, prepend=1.0) < 0
    return times[has_fallen], survival[has_fallen]


def _accounting_for(interval: _Interval, leaving: int) -> _Leavers:
    """The least censoring that, with the events that it implies, accounts for all who leave."""

    def leaving_if(censored: int) -> int:
        return censored + interval.implied_events(censored)

    censored = bisect_left(range(leaving), leaving, key=leaving_if)
    return _Leavers(censored, most_events=leaving - censored)


def _giving_events(interval: _Interval, events: int) -> _Leavers:
    """After the last number at risk: the least censoring that implies no more than so many events."""

    def few_enough(censored: int) -> bool:
        return interval.implied_events(censored) <= events

    censored = bisect_left(range(_most_censored(interval)), True, key=few_enough)
    return _Leavers(censored, most_events=min(events, interval.at_risk - censored))


def _censored_as_before(interval: _Interval, censored_before: int) -> _Leavers:
    """After the last number at risk, if no total of events is reported: censoring at its earlier rate."""
    rate = censored_before / interval.start if interval.start else 0.0
    censored = min(round(rate * (interval.stop - interval.start)), _most_censored(interval))
    return _Leavers(censored, most_events=interval.at_risk - censored)


def _most_censored(interval: _Interval) -> int:
    """The most censoring that the last interval can hold. Someone is still there at the curve's end."""
    return _accounting_for(interval, leaving=max(interval.at_risk - 1, 0)).censored


def _require_one_unit(curve: DigitisedCurve, table: RiskTable, patients: pd.DataFrame, where: str) -> None:
    """Censoring can reconcile almost any table with a curve, even one whose times are in another unit."""
    end = curve.time[-1]
    last = np.flatnonzero(table.at_risk)[-1]
    if table.times[last] > OTHER_UNIT * end:
        raise InputError(
            f"The curve{where} ends at time {end:g}, but {table.at_risk[last]} are at risk at "
            f"{table.times[last]:g}. Give `curve` and `at_risk` in one unit of time. If they are, and the "
            "curve goes on level, add a point where it ends."
        )
    span = table.times[-1]
    if not 0 < span < end / OTHER_UNIT:
        return
    leavers = patients[patients["time"] < span]
    censored = (leavers["event"] == 0).sum()
    would_leave_nobody = censored / span * end > len(patients)
    if would_leave_nobody and censored > len(leavers) / 2:
        raise InputError(
            f"The curve{where} runs to time {end:g}, but the numbers at risk stop at {span:g}, and would "
            f"have {censored} of {len(patients)} patients censored by then. Give `curve` and `at_risk` in "
            "one unit of time. If they are, give the later numbers at risk too."
        )


def _require_agreement(curve: DigitisedCurve, patients: pd.DataFrame, where: str) -> None:
    """The curve, the table and the total may contradict each other, by a slip in copying or swapped arms."""
    steps = kaplan_meier(patients)
    # These start with a row for time 0.
    survival = np.append(1.0, steps["survival"])
    at_risk = np.append(len(patients), steps["at_risk"])
    row = np.searchsorted(steps["time"], curve.time, side="right")

    reconstructed = survival[row]
    # With few at risk, one patient is a large step.
    step_of_one_patient = survival[np.maximum(row - 1, 0)] / at_risk[row]
    too_far = np.abs(reconstructed - curve.survival) > GREATEST_MISFIT + 2 * step_of_one_patient
    contradicts = too_far & curve.is_lowest_at_its_time
    if contradicts.any():
        at = int(np.argmax(contradicts))
        raise InputError(
            f"The curve{where} is {curve.survival[at]:.3f} at time {curve.time[at]:g}, but the numbers at "
            f"risk and of events allow no less than {reconstructed[at]:.3f}. Check that all belong to the "
            "same arm and time unit."
        )
