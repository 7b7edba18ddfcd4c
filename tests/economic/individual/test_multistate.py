import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import integrate

import hta
from hta import curves, cycle, patient_noise, time_in_state

from ..simulation_error import KNOWN_ERRORS, assert_within_noise, deviation_tolerance, share_tolerance

ONCOLOGY = Path(__file__).parents[3] / "case_studies" / "oncology" / "study.py"
TABLE = hta.LifeTable(pd.DataFrame({"age": [0, 63, "66+"], "mx": [0.01, 0.05, 0.2]}), rate="mx")
DYING = {"well": {"dead": curves.exponential(0.2)}, "dead": {}}
SIMPLE = {"transitions": DYING, "start": "well", "horizon": 5, "patients": 100, "clock": "reset"}


def test_oncology_against_quadrature(published):
    case = runpy.run_path(ONCOLOGY)
    theta = xr.Dataset(
        {name: xr.DataArray(fit["estimate"], dims="term") for name, fit in case["FITS"].groupby("curve")}
    )
    draws = 1_250
    theta = theta.assign(u_stable=0.8, u_prog=0.6, c_stable=2000, c_prog=9500).expand_dims(draw=draws)
    psa = hta.evaluate(case["simulated"], theta, workers=1)
    exact = {
        "cost": [65315.666821, 119459.831877, 143220.927402],
        "effect": [6.226485852, 6.708995849, 7.074577486],
    }
    noise = patient_noise(psa, 0)
    for measure, figures in exact.items():
        spread = getattr(psa, measure).std("draw")
        np.testing.assert_allclose(noise[measure], spread, rtol=deviation_tolerance(draws - 1))
        for name, figure in zip(psa.strategies, figures, strict=True):
            published(
                "Oncology, continuous-time simulation",
                f"{name}, {measure}",
                expected=figure,
                ours=psa.means().loc[name, measure],
                tolerance=KNOWN_ERRORS * noise.loc[name, measure] / draws**0.5,
                source="Gauss-Legendre quadrature of hesim's onc3 model",
            )


@pytest.mark.parametrize("clock", ["reset", "forward", {"well": "reset", ("ill", "dead"): "forward"}])
def test_clocks_against_quadrature(clock):
    def years_ill(onset):
        origin = 0 if clock == "reset" else onset
        return integrate.quad(lambda u: np.exp((origin / 4) ** 2 - ((origin + u) / 4) ** 2), 0, 10 - onset)[0]

    exact = integrate.quad(lambda t: 0.3 * np.exp(-0.3 * t) * years_ill(t), 0, 10)[0]
    moves = {"well": {"ill": curves.exponential(0.3)}, "ill": {"dead": curves.weibull(2, 4)}, "dead": {}}
    outcome = hta.multistate(
        moves, start="well", clock=clock, horizon=10, patients=145_000, utilities={"ill": 1}
    )
    assert_within_noise(outcome, "effect", exact)


SCALE = xr.DataArray([2.0, 5.0], dims="draw")
BASE, PEOPLE = curves.lognormal(np.log(SCALE), 1.3), curves.population(TABLE, 60)
COMPOSED = {
    "spline": curves.spline([-np.log(SCALE), 1.2, 0.05], [-1, 0.5, 2]),
    "piecewise": curves.piecewise([0, 1 / SCALE, 0], [1, 3]),
    "cure": curves.mixture_cure(curves.generalised_gamma(np.log(SCALE), 0.7, -0.4), 0.3).add_hazard(PEOPLE),
    "waned": BASE.hazard_ratio(0.4).wane(BASE, start=1, stop=4).floor(PEOPLE),
    "joined": curves.from_survival([1, 2], [0.9, 0.5]).join(curves.gompertz(-0.3, 1 / SCALE), at=2),
}


@pytest.mark.parametrize("name", COMPOSED)
@pytest.mark.parametrize("clock", ["reset", "forward"])
def test_any_curve_can_be_sampled(name, clock):
    moves = {"well": {"dead": COMPOSED[name]}, "dead": {}}
    outcome = hta.multistate(
        moves, start="well", clock=clock, horizon=7.5, patients=7_000, utilities={"well": 1}
    )
    assert_within_noise(outcome, "effect", COMPOSED[name].restricted_mean(7.5))
    assert outcome.trace["time"].values.tolist() == [*range(8), 7.5]
    errors = outcome.trace.sel(state="well") - COMPOSED[name].survival([*range(8), 7.5])
    assert abs(errors).max() < share_tolerance(7_000)


def test_values_that_change_with_time_are_exact():
    """Everyone falls ill at 1.25 years, so there is no noise."""
    moves = {"well": {"ill": curves.piecewise([0, 1e13], [1.25])}, "ill": {}}
    rate = xr.DataArray([0.0, 0.1], dims="draw")
    outcome = hta.multistate(
        **(SIMPLE | {"transitions": moves, "patients": 5, "horizon": 4.5}),
        costs={
            "First two years": {"ill": 1.0 * (time_in_state(3) <= 2)},
            "As a function": {"ill": lambda me: me.time_in_state <= 2},
            "Both clocks": {"ill": (cycle(5) >= 3) * (time_in_state(3) <= 2)},
            "From year 3": {"ill": lambda me: me.time >= 3},
        },
        transition_costs={"ill": lambda me: me.time_in_state * me.time},
        utilities={"ill": 1},
        discount=hta.Discount(rate, compounding="continuous"),
    )
    spans = np.array([[1.25, 3.25], [1.25, 3.25], [2, 3.25], [3, 4.5]])
    expected = [
        [*np.diff(spans).ravel(), 2.5],
        [*-np.diff(np.exp(-0.1 * spans)).ravel() / 0.1, 2.5 * np.exp(-0.125)],
    ]
    np.testing.assert_allclose(outcome.cost_by_component, expected, rtol=1e-10)
    np.testing.assert_allclose(outcome.by_cycle["effect"][0], [0, 0.75, 1, 1, 0.5], atol=1e-10)
    np.testing.assert_allclose(outcome.by_cycle["cost"].sum("cycle"), outcome.cost)
    np.testing.assert_allclose(outcome.delayed(2).cost, outcome.cost * np.exp(-2 * rate))


def test_history_alters_hazards():
    """Each relapse doubles the risk of the next, up to three, which a cohort model can unroll."""
    simulated = hta.multistate(
        {"well": {"ill": curves.exponential(0.3)}, "ill": {"well": curves.exponential(2)}},
        start="well",
        clock="reset",
        horizon=6,
        patients=90_000,
        history={"relapses": lambda me: me.relapses + (me.state == "ill")},
        hazard_ratios={("well", "ill"): lambda me: 2**me.relapses * (me.relapses < 3)},
        costs={"ill": lambda me: me.relapses},
    )
    rates = {f"well {n}": {f"ill {n + 1}": 0.3 * 2**n} for n in range(3)} | {"well 3": {}}
    rates |= {f"ill {n}": {f"well {n}": 2} for n in (1, 2, 3)}
    costs = {f"ill {n}": n for n in (1, 2, 3)}
    assert_within_noise(
        simulated,
        "cost",
        hta.markov(rates=rates, start="well 0", cycles=600, cycle_length=0.01, costs=costs).cost,
    )


def test_a_life_table_follows_each_patients_age():
    age = xr.DataArray(np.linspace(55, 70, 45_000), dims="patient")
    moves = {"well": {"ill": curves.exponential(1)}, "ill": {}, "dead": {}}
    outcome = hta.multistate(
        **(SIMPLE | {"transitions": moves, "patients": 45_000}),
        life_table=TABLE,
        age=age,
        utilities={"well": 1, "ill": 1},
        transition_costs={"dead": 1},
    )
    general = curves.population(TABLE, age[50::100])
    assert_within_noise(outcome, "effect", general.restricted_mean(5).mean())
    assert_within_noise(outcome, "cost", 1 - general.survival(5).mean())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"clock": "semi-Markov"}, "Unknown clock"),
        ({"clock": {"dead": "reset"}}, "clock has no entry"),
        ({"clock": {"well": "reset", ("well", "ded"): "forward"}}, "In clock"),
        ({"horizon": -1}, "horizon is -1"),
        ({"transitions": {"well": {"dead": 0.2}, "dead": {}}}, "must be a curve"),
        (
            {"transitions": {"well": {"dead": curves.from_survival([1], [0.5])}, "dead": {}}},
            "known only until",
        ),
        ({"hazard_ratios": {("dead", "well"): lambda me: 1}}, "hazard_ratios must hold"),
        ({"hazard_ratios": {("well", "dead"): lambda me: -1}}, "is -1 at patient 0"),
        ({"hazard_ratios": {("well", "dead"): lambda me: me.time_in_state}}, "fixed on entry"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(hta.InputError, match=message):
        hta.multistate(**(SIMPLE | changes))


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr("hta.economic.individual.continuous.MOST_EVENTS", 20)
    loop = {"well": {"ill": curves.exponential(1e9)}, "ill": {"well": curves.exponential(1e9)}}
    with pytest.raises(hta.InputError, match="moves more than 20 times"):
        hta.multistate(**(SIMPLE | {"transitions": loop}))
