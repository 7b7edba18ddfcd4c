"""The cycle length and the unit of time travel with the numbers, and are checked in the engines."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta
from hta import convert, curves

MONTH = 1 / 12
RATE = 0.25
RATES = xr.DataArray([RATE, RATE], dims="draw")
TABLE = hta.LifeTable(pd.DataFrame({"age": [0], "mx": [RATE]}), rate="mx")


def alive_at_two_years(dying, engine=hta.markov, **options):
    rows = {"alive": {"dead": dying}, "dead": {}}
    outcome = engine(rows, start="alive", cycles=24, cycle_length=MONTH, **options)
    return outcome.trace.sel(state="alive").isel(time=-1).values


# Each gives the probability of death within so many years.
MAKERS = {
    "curve": lambda years: curves.exponential(RATE).transition_probabilities(24, years),
    "stay": lambda years: curves.exponential(RATES).transition_probabilities(24, years, dim="time_in_state"),
    "rate": lambda years: convert.probability(RATE, years, time_unit="years"),
    "rates": lambda years: convert.probability(RATES / 12, 12 * years, time_unit="months"),
    "rescale": lambda years: convert.rescale(1 - np.exp(-5 * RATE), over=5, to=years, time_unit="years"),
    "competing": lambda years: convert.competing_risks({"dead": RATES}, years, time_unit="year")["dead"],
    "life table": lambda years: TABLE.probability(60 + hta.cycle(24) * MONTH, years),
    "stated": lambda years: convert.per_cycle(1 - np.exp(-RATE * years), years),
}
ARITHMETIC = {
    "none": lambda risk: risk,
    "scaled": lambda risk: 0.5 * risk * 2,
    "by draw": lambda risk: risk * (RATES / RATE),
    "after a parameter": lambda risk: (RATES / RATE) * risk,
    "power": lambda risk: 1 - ((1 - risk) ** 0.5) ** 2,
    "hazard ratio": lambda risk: convert.apply_hazard_ratio(risk, RATES / RATE),
    "odds ratio": lambda risk: convert.apply_odds_ratio(risk, RATES / RATE),
    "relative risk": lambda risk: convert.apply_relative_risk(risk, 1),
    "copied": lambda risk: pickle.loads(pickle.dumps(copy.deepcopy(risk))),
}


@pytest.mark.parametrize("maker", MAKERS)
def test_probabilities_run_only_in_their_own_cycles(maker):
    for change in ARITHMETIC.values():
        np.testing.assert_allclose(alive_at_two_years(change(MAKERS[maker](MONTH))), np.exp(-2 * RATE))
        with pytest.raises(hta.InputError, match="made for a year, but a cycle of this model lasts a month"):
            alive_at_two_years(change(MAKERS[maker](1.0)))


@pytest.mark.parametrize("maker", MAKERS)
def test_a_yearly_probability_can_be_converted(maker):
    yearly = MAKERS[maker](1.0)
    for monthly in (convert.rescale(yearly, over=12, to=1), 1 - (1 - yearly) ** MONTH):
        np.testing.assert_allclose(alive_at_two_years(monthly), np.exp(-2 * RATE))


def test_a_time_with_no_unit_may_be_in_any():
    for dying in (convert.probability(RATE / 12, 1, time_unit="month"), convert.probability(RATE / 360, 30)):
        np.testing.assert_allclose(alive_at_two_years(dying), np.exp(-2 * RATE))
    for dying in (convert.probability(RATE), convert.probability(RATE, 0.5)):
        with pytest.raises(hta.InputError, match="per_cycle"):
            alive_at_two_years(dying)


@pytest.mark.parametrize(
    "dying", [MAKERS["curve"](1), lambda me: 0.9 * convert.probability(RATE + 0 * me.time_in_state)]
)
def test_a_microsimulation_checks_too(dying):
    with pytest.raises(hta.InputError, match="made for a year"):
        alive_at_two_years(dying, hta.microsimulation, patients=10)


def test_a_probability_is_no_rate():
    rows = {"alive": {"dead": MAKERS["curve"](1)}, "dead": {}}
    with pytest.raises(hta.InputError, match="a probability, not a rate"):
        hta.markov(rates=rows, start="alive", cycles=24)


def test_a_fitted_transition_model_keeps_its_cycle_length():
    counts = pd.DataFrame({"alive": [80], "dead": [20]})
    theta = hta.combine(hta.models.multinomial(counts, ["alive", "dead"], cycle_length=1), draws=200)
    described = hta.describe(hta.combine({"p": theta["p"].drop_attrs()}, draws=200), "p", cycle_length=1)

    def economics(p):
        rows = {"alive": {"dead": 0.9 * p.p.sel(category="dead")}, "dead": {}}
        return {"A": hta.markov(rows, start="alive", cycles=4, cycle_length=MONTH)}

    for each in (theta, described):
        with pytest.raises(hta.InputError, match="made for a year"):
            hta.evaluate(economics, each)


MONTHLY = curves.exponential(RATE / 12).with_time_unit("months")


@pytest.mark.parametrize(
    "curve",
    [
        MONTHLY,
        MONTHLY.time_ratio(1 / 12),
        MONTHLY.in_years(),
        MONTHLY.time_ratio(2).hazard_ratio(2).after(3),
        MONTHLY.hazard_ratio(0.5).floor(curves.population(TABLE, 60)),
        MONTHLY.floor(curves.population(TABLE, 60).time_ratio(12)).time_ratio(1 / 12),
        MONTHLY.join(curves.exponential(RATE / 12), at=6).time_ratio(1 / 12),
        curves.mixture_cure(MONTHLY, 0).wane(MONTHLY, start=1, stop=9),
        curves.choose(1, [curves.exponential(9).with_time_unit("weeks"), MONTHLY]),
        curves.exponential(RATE / 365.25).with_time_unit("days").time_ratio(12 / 365.25),
    ],
)
def test_a_curve_with_a_unit_enters_an_engine_in_years(curve):
    outcome = hta.partitioned_survival({"alive": curve}, cycles=2)
    np.testing.assert_allclose(outcome.trace.sel(state="alive"), np.exp(-RATE * np.arange(3)))
    monthly = curve.in_years().transition_probabilities(24, MONTH)
    np.testing.assert_allclose(alive_at_two_years(monthly), np.exp(-2 * RATE))


def test_a_curve_in_months_in_the_other_engines():
    np.testing.assert_allclose(alive_at_two_years(MONTHLY.transition_probabilities(24)), np.exp(-2 * RATE))
    with pytest.raises(hta.InputError, match="in_years"):
        alive_at_two_years(MONTHLY.transition_probabilities(24, MONTH))
    lives = [
        hta.multistate(
            {"alive": {"dead": curve}, "dead": {}}, start="alive", patients=50, horizon=9, clock="reset"
        ).life_years
        for curve in (MONTHLY, curves.exponential(RATE))
    ]
    np.testing.assert_allclose(*lives)


def test_a_unit_that_is_in_doubt_is_refused():
    for curve in (MONTHLY.time_ratio(5 * RATES / 12), MONTHLY.add_hazard(curves.exponential(0.02))):
        with pytest.raises(hta.InputError, match="with_time_unit"):
            hta.partitioned_survival({"alive": curve}, cycles=2)
    with pytest.raises(hta.InputError, match="a second time"):
        MONTHLY.in_years().time_ratio(1 / 12)
