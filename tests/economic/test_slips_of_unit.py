"""Natural slips of unit and of wording are refused, and sound models that resemble them are not."""

import numpy as np
import pandas as pd
import pytest

import hta

PATIENTS = pd.DataFrame({"months": np.arange(1.0, 61), "event": [1, 1, 0] * 20})
ALIVE = {"transitions": {"alive": {}, "dead": {}}, "start": "alive"}
TABLE = pd.DataFrame({"age": np.tile(range(111), 2), "sex": np.repeat(["female", "male"], 111), "qx": 0.1})


def life_years(curve):
    return float(hta.partitioned_survival({"alive": curve}, cycles=48, cycle_length=1 / 12).life_years)


def test_a_kaplan_meier_table_keeps_its_unit():
    in_months = hta.survival.kaplan_meier(PATIENTS, "months")
    curve = hta.curves.from_survival(in_months["time"], in_months["survival"])
    in_years = hta.curves.from_survival(in_months["time"].to_numpy() / 12, in_months["survival"])
    assert life_years(curve) == pytest.approx(life_years(in_years))
    with pytest.raises(hta.InputError, match="may be meant in years"):
        curve.join(hta.curves.exponential(0.2).with_time_unit("years"), at=3)


def test_days_turned_into_months_are_not_years():
    days = hta.curves.from_survival([1_000, 2_000], [0.5, 0.25])
    assert life_years(days.time_ratio(1 / 365.25)) == pytest.approx(life_years(days.with_time_unit("days")))
    for curve in (days, days.time_ratio(1 / 30.4375), days.time_ratio(1 / 7)):
        with pytest.raises(hta.InputError, match="unit of time is not known"):
            life_years(curve)


def test_waning_within_days_is_taken_for_a_slip():
    control = hta.curves.exponential(0.001).with_time_unit("days")
    with pytest.raises(hta.InputError, match=r"wane\(\) would take 5 as days"):
        control.hazard_ratio(0.5).wane(control, start=2, stop=5)
    in_days = control.hazard_ratio(0.5).wane(control, start=365.25, stop=730.5)
    in_years = control.hazard_ratio(0.5).in_years().wane(control, start=1, stop=2)
    assert life_years(in_days) == pytest.approx(life_years(in_years))


@pytest.mark.parametrize(
    "course",
    [
        lambda stay: 1_200 * ((stay - 1) / 12 < 1),
        lambda stay: 1_200 * stay.isin(range(1, 13)),
    ],
)
def test_a_course_that_would_never_end_is_refused(course):
    with pytest.raises(hta.InputError, match="holds for all longer stays"):
        hta.markov(**ALIVE, cycles=60, cycle_length=1 / 12, costs={"alive": course(hta.time_in_state(12))})


def test_a_probability_that_is_rescaled_twice_is_refused():
    monthly = hta.convert.rescale(hta.convert.probability(0.2, time=1, time_unit="year"), over=1, to=1 / 12)
    model = {"start": "alive", "cycles": 12, "cycle_length": 1 / 12}
    outcome = hta.markov({"alive": {"dead": monthly}, "dead": {}}, **model)
    assert outcome.trace.sel(state="alive")[-1] == pytest.approx(np.exp(-0.2))
    with pytest.raises(hta.InputError, match="but a cycle of this model lasts a month"):
        hta.markov({"alive": {"dead": hta.convert.rescale(monthly, over=1, to=1 / 12)}, "dead": {}}, **model)


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda: hta.markov(**ALIVE, cycles=40, cycle_length=12), "480 years"),
        (lambda: hta.markov(**ALIVE, cycles=520, cycle_length=7), "3,640 years"),
        (lambda: hta.LifeTable(TABLE.assign(px=0.9), probability="px"), "those who survive"),
        (
            lambda: hta.markov(
                {"well": {"dead": 0.1, "CV death": 0.1}, "dead": {}, "CV death": {}},
                start="well",
                cycles=5,
                dead="dead",
            ),
            "leaves out 'CV death'",
        ),
    ],
)
def test_other_slips_are_refused(slip, words):
    with pytest.raises(hta.InputError, match=words):
        slip()


def cohort(**options):
    table = hta.LifeTable(TABLE, probability="qx")
    usual = {"cycles": 10, "age": 60, "sex": {"female": 0.5, "male": 0.5}, "life_table": table}
    return hta.markov(**ALIVE, utilities={"alive": 0.8}, discount=0.035, **usual | options)


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (cohort, lambda: cohort(sex="female") / 2 + cohort(sex="male") / 2, "to review"),
        (cohort, lambda: cohort(age=50) / 2 + cohort(age=70) / 2, "to review"),
        (
            lambda: cohort(cycles=130, cycle_length=28 / 365.25),
            lambda: cohort(cycles=174, cycle_length=21 / 365.25),
            "to review",
        ),
        (cohort, lambda: cohort(sex="female") / 2 + cohort(sex="female") / 2, "failed"),
        (cohort, lambda: cohort(cycles=11), "failed"),
    ],
)
def test_the_same_people_and_horizon_may_be_modelled_in_other_ways(old, new, status):
    table = hta.validation.check(lambda p: {"Old": old(), "New": new()}, {"x": [1.0, 2.0]})
    assert table.loc["Strategies share their settings", "status"] == status


def monthly(probability, **options):
    rows = {"alive": {"dead": probability}, "dead": {}}
    return hta.markov(rows, start="alive", cycles=12, cycle_length=1 / 12, **options)


def test_a_time_of_one_is_a_year_unless_the_call_shows_otherwise():
    for slip in (hta.convert.probability(0.25, 1), hta.convert.rescale(0.7, over=5, to=1)):
        with pytest.raises(hta.InputError, match="made for a year"):
            monthly(slip)
    for sound in (
        hta.convert.rescale(0.36, over=24, to=1),
        hta.convert.per_cycle(1 - 0.8 ** (1 / 12), 1 / 12),
    ):
        assert monthly(sound).trace.sel(state="alive")[-1] == pytest.approx(0.8)


@pytest.mark.parametrize("picked", [lambda s: s == 6, lambda s: s.isin([3, 6]), lambda s: s % 6 == 0])
def test_a_cost_in_the_last_stay_alone_is_refused(picked):
    with pytest.raises(hta.InputError, match="picks out cycle 6"):
        monthly(0.0, costs={"alive": 12_000 * picked(hta.time_in_state(6))})
    assert monthly(0.0, costs={"alive": 12_000 * (hta.time_in_state(7) == 6)}).cost == pytest.approx(1_000)


def test_a_column_of_survivors_is_no_event():
    with pytest.raises(hta.InputError, match="censored='Alive'"):
        hta.survival.kaplan_meier(PATIENTS.assign(Alive=1 - PATIENTS["event"]), "months", "Alive")


@pytest.mark.parametrize(
    ("rate", "age", "bounded", "status"),
    [
        (0.05, 60, True, "passed"),
        (0.05, 50, True, "failed"),
        (0.05, 60, False, "failed"),
        (0.5, 60, False, "to review"),
    ],
)
def test_partitioned_models_share_their_general_population(rate, age, bounded, status):
    table = hta.LifeTable(TABLE[TABLE["sex"] == "male"].drop(columns="sex"), probability="qx")

    def arm(age, bounded):
        curve = hta.curves.exponential(rate)
        if age != 60:
            return hta.partitioned_survival(
                {"alive": curve.floor(hta.curves.population(table, age))}, cycles=30, discount=0.03
            )
        floor = {"life_table": table, "age": age} if bounded else {}
        return hta.partitioned_survival({"alive": curve}, cycles=30, discount=0.03, **floor)

    found = hta.validation.check(
        lambda p: {"Old": arm(60, True), "New": arm(age, bounded)}, {"x": [1.0, 2.0]}
    )
    assert found.loc["Strategies share their settings", "status"] == status
