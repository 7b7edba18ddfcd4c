"""Units of time, censoring flags and repeated rows in a table of patients."""

import numpy as np
import pandas as pd
import pytest

import hta
from hta.core.time_units import unit_in_name

from .simulated import at, weibull_trial

FRAME = weibull_trial(80)
YEARS = FRAME["time"]
DAYS = 365.25 * YEARS


def alive_at_two_years(frame, time, per_year, change=lambda curve: curve, **options):
    """Under an exponential model whose rate is 0.3 a year, in data with `per_year` units in a year."""
    theta = at(hta.survival_model(frame, time, family="exponential", **options), rate=0.3 / per_year)
    outcome = hta.partitioned_survival({"alive": change(hta.survival.curve(theta))}, cycles=2)
    return outcome.trace.sel(state="alive").values[0, -1]


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("OS_MONTHS", "month"),
        ("Time (days)", "day"),
        ("timeWeeks", "week"),
        ("recyrs", "year"),
        ("pfs_mo", "month"),
        ("os_5yr", None),
        ("mortality_time", None),
        ("time", None),
    ],
)
def test_the_unit_in_a_name(name, unit):
    assert unit_in_name(name) == unit


@pytest.mark.parametrize(
    ("columns", "per_year", "options"),
    [
        ({"os_months": 12 * YEARS}, 12, {}),
        ({"months": 12 * YEARS}, 12, {"change": lambda curve: curve.time_ratio(1 / 12)}),
        ({"t": 12 * YEARS}, 12, {"change": lambda curve: curve.time_ratio(1 / 12)}),
        ({"t": 12 * YEARS}, 12, {"time_unit": "months"}),
        ({"AVAL": DAYS, "AVALU": "DAYS"}, 365.25, {}),
        ({"AVAL": DAYS}, 365.25, {"change": lambda curve: curve.time_ratio(1 / 365.25)}),
        ({"AVAL": DAYS}, 365.25, {"change": lambda curve: curve.with_time_unit("days")}),
        ({"t": pd.to_timedelta(DAYS, unit="D")}, 1, {}),
        ({"t": pd.to_timedelta(DAYS, unit="D")}, 12, {"time_unit": "months"}),
    ],
)
def test_a_fit_in_any_unit_enters_an_engine_in_years(columns, per_year, options):
    found = alive_at_two_years(FRAME.assign(**columns), next(iter(columns)), per_year, **options)
    assert found == pytest.approx(np.exp(-0.6))


def test_times_that_cannot_be_years_never_run_as_years():
    with pytest.raises(hta.InputError, match="time_unit="):
        alive_at_two_years(FRAME.assign(AVAL=DAYS), "AVAL", 365.25)
    theta = at(hta.survival_model(FRAME.assign(months=YEARS), "months", family="exponential"), rate=0.1)
    bare = hta.curves.exponential(theta["exponential_rate"]).sel(arm="all")
    with pytest.raises(hta.InputError, match="with_time_unit"):
        hta.partitioned_survival({"alive": bare}, cycles=2)


def test_durations_are_converted():
    durations = FRAME.assign(time=pd.to_timedelta(DAYS, unit="D"))
    np.testing.assert_allclose(hta.survival.kaplan_meier(durations)["time"], np.sort(YEARS))
    np.testing.assert_allclose(hta.survival.kaplan_meier(durations, time_unit="days")["time"], np.sort(DAYS))


def test_a_life_table_is_converted_to_the_unit_of_the_data():
    table = hta.LifeTable(pd.DataFrame({"age": [0], "mx": [0.02]}), rate="mx")
    frame = FRAME.assign(days=DAYS)
    theta = at(hta.survival_model(frame, "days", family="exponential", life_table=table, age=60), rate=1e-3)
    curve = hta.survival.curve(theta, background=hta.curves.population(table, 60))
    assert curve.survival(365.25).item() == pytest.approx(np.exp(-0.36525 - 0.02))


def test_a_censoring_column_can_be_named():
    # ADaM numbers the reasons for censoring.
    adam = FRAME.assign(CNSR=(1 - FRAME["event"]) * (1 + FRAME.index % 3)).drop(columns="event")
    expected = hta.survival.kaplan_meier(FRAME)
    pd.testing.assert_frame_equal(hta.survival.kaplan_meier(adam, censored="CNSR"), expected)
    model = hta.survival_model(adam, censored="CNSR")
    np.testing.assert_array_equal(model.evidence.patients.event, FRAME["event"] == 1)


@pytest.mark.parametrize(
    "columns",
    [
        {"CNSR": 1 - FRAME["event"]},
        {"is_censored": 1 - FRAME["event"]},
        {"status": (YEARS > 2) | (FRAME["event"] == 0), "time": YEARS.clip(upper=2)},
    ],
)
def test_a_censoring_flag_is_refused_as_the_event(columns):
    name = next(iter(columns))
    with pytest.raises(hta.InputError, match=f"censored='{name}'"):
        hta.survival_model(FRAME.assign(**columns), event=name, arm="arm")


def test_a_patient_counts_once():
    patients = FRAME.assign(USUBJID=[f"P{i}" for i in range(80)])
    with pytest.raises(hta.InputError, match="Patient 'P0'.*several rows"):
        hta.survival_model(pd.concat([patients, patients.assign(time=YEARS / 2)]))
    with pytest.raises(hta.InputError, match="endpoints 'OS', 'PFS'"):
        hta.survival_model(pd.concat([FRAME.assign(PARAMCD="OS"), FRAME.assign(PARAMCD="PFS")]))

    first = patients.assign(start=0.0, time=YEARS / 2, event=0)
    in_periods = hta.survival.kaplan_meier(
        pd.concat([first, patients.assign(start=YEARS / 2)]), entry="start"
    )
    assert in_periods["survival"].iloc[-1] == hta.survival.kaplan_meier(FRAME)["survival"].iloc[-1]
    numbered_in_each_arm = hta.survival.kaplan_meier(FRAME.assign(id=FRAME.index // 2), arm="arm")
    assert numbered_in_each_arm["events"].sum() == FRAME["event"].sum()


def test_an_arm_may_be_called_all():
    theta = at(hta.survival_model(FRAME.assign(arm="all"), arm="arm", family="exponential"), rate=0.1)
    assert hta.survival.curve(theta).sel(arm="all").hazard(1).item() == pytest.approx(0.1)


def test_a_published_curve_in_months_stays_in_months():
    points = pd.DataFrame({"months": [0, 12, 24, 30], "survival": [1, 0.8, 0.4, 0.4]})
    patients = hta.survival.reconstruct(points, at_risk={0: 10, 18: 8}, time="months")
    assert alive_at_two_years(patients, "time", 12) == pytest.approx(np.exp(-0.6))
    table = hta.curves.from_survival(points["months"], points["survival"])
    assert table.in_years().survival(2) == pytest.approx(0.4)
