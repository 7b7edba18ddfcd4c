import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import integrate

import hta
from hta import curves

AGES = np.arange(0, 101)
TABLE = hta.LifeTable(
    pd.DataFrame({"age": AGES, "f": 3e-5 * np.exp(0.09 * AGES), "m": 6e-5 * np.exp(0.09 * AGES)}),
    rate={"female": "f", "male": "m"},
)
SCALE = xr.DataArray([2.0, 3.0, 5.0], {"draw": [10, 11, 12]})
BASE = curves.lognormal(np.log(SCALE), 1.3)
PEOPLE = curves.population(TABLE, 55.4 + SCALE, "male")
STEPS = curves.from_survival([0.5, 1, 2.5], [0.9, 0.9, 0.4 + SCALE / 20])
DERIVED = {
    "hazard_ratio": BASE.hazard_ratio(0.6),
    "time_ratio": curves.piecewise([0.2, 0, SCALE / 10], [1, 2]).time_ratio(1.7),
    "after": BASE.after(1.5),
    "cure": curves.mixture_cure(curves.weibull(1.4, SCALE), 0.25),
    "join": STEPS.join(BASE, at=2.2),
    "join_restart": BASE.join(curves.weibull(0.8, 4), at=SCALE / 2, restart=True),
    "wane": BASE.hazard_ratio(0.5).wane(BASE, start=SCALE / 2, stop=6),
    "wane_from_zero": curves.weibull(0.7, 9).wane(curves.loglogistic(2, SCALE), start=0, stop=3),
    "wane_at_once": BASE.hazard_ratio(0.5).wane(BASE, start=2, stop=2),
    "floor": BASE.floor(PEOPLE),
    "floor_of_waned": BASE.hazard_ratio(0.5).wane(BASE, start=1, stop=4).floor(curves.exponential(0.1)),
    "added": curves.mixture_cure(BASE, 0.3).add_hazard(PEOPLE),
    "mix_of_sexes": curves.population(TABLE, 70 + SCALE, {"female": 0.4, "male": 0.6}),
    "choose": curves.choose(SCALE.copy(data=["a", "b", "a"]), {"a": BASE, "b": curves.gamma(2, 1)}),
}


@pytest.mark.parametrize("name", DERIVED)
def test_hazard_survival_inverse_and_mean_agree(name):
    curve = DERIVED[name]
    root = np.linspace(0, 30**0.25, 8_001)
    edges, middle = root**4, ((root[1:] + root[:-1]) / 2) ** 4
    total = curve.cumulative_hazard(edges).values
    summed = np.cumsum(curve.hazard(middle).values * np.diff(edges), axis=1)
    assert (total[:, 0] == 0).all()
    assert (np.diff(total) > -1e-13).all()
    np.testing.assert_allclose(total[:, 1:], summed, atol=3e-3)
    area = integrate.simpson(np.exp(-total) * 4 * root**3, x=root)
    np.testing.assert_allclose(curve.restricted_mean(30), area, rtol=2e-6)
    levels = [0.999, 0.95, 0.6, 0.31]
    np.testing.assert_allclose(curve.survival(curve.inverse(levels)), np.tile(levels, (3, 1)), rtol=1e-10)


@pytest.mark.parametrize("name", DERIVED)
def test_a_draw_does_not_depend_on_other_draws_or_times(name):
    curve, alone = DERIVED[name], DERIVED[name].sel(draw=[11])
    assert curve.survival([3.3, 90])[1, 0] == alone.survival(3.3)[0]
    assert curve.inverse(0.7)[1] == alone.inverse(0.7)[0]
    assert curve.restricted_mean(12)[1] == alone.restricted_mean(12)[0]


def test_waning_of_an_exponential_has_a_closed_form():
    control = curves.exponential(0.2)
    waned = control.hazard_ratio(0.5).wane(control, start=2, stop=6)
    np.testing.assert_allclose(waned.hazard([1, 4, 7]), [0.1, 0.15, 0.2])
    np.testing.assert_allclose(waned.cumulative_hazard([1, 4, 7]), [0.1, 0.45, 1.0], rtol=1e-14)


def test_a_floor_switches_exactly_where_the_hazards_cross():
    # The hazard 0.5 / √t falls to the floor of 0.3 at t = 25 / 9.
    floored = curves.weibull(0.5, 1).floor(curves.exponential(0.3))
    np.testing.assert_allclose(
        floored.cumulative_hazard([1, 10]), [1, 5 / 3 + 0.3 * (10 - 25 / 9)], rtol=1e-14
    )


def test_population_curve_is_the_life_table():
    sex = xr.DataArray(["male", "female", "male"], {"draw": [10, 11, 12]})
    years = xr.DataArray([0, 0.3, 20, 70], dims="time")
    for who in ("female", sex, {"female": 0.3, "male": 0.7}):
        ours = curves.population(TABLE, 40.5 + SCALE, who).survival(years)
        np.testing.assert_allclose(ours, TABLE.survival(40.5 + SCALE, years, who).transpose(*ours.dims))


def test_transition_probabilities_rebuild_survival():
    chance = BASE.transition_probabilities(24, 1 / 12, dim="time_in_state")
    assert chance["time_in_state"].values.tolist() == list(range(1, 25))
    np.testing.assert_allclose((1 - chance).prod("time_in_state"), BASE.survival(2))
    ends = curves.from_survival([1, 2], [0.5, 0]).transition_probabilities(4)
    np.testing.assert_allclose(ends, [0.5, 1, 1, 1])


def test_labels_travel_and_align():
    ratio = xr.DataArray([1.0, 0.5], {"arm": ["Old", "New"]})
    weighted = SCALE.assign_coords(draw_weight=("draw", [0.2, 0.3, 0.5]))
    curve = curves.exponential(1 / weighted).hazard_ratio(ratio)
    result = curve.survival([1, 2])
    assert result.dims == ("draw", "arm", "time")
    assert result["draw_weight"].values.tolist() == [0.2, 0.3, 0.5]
    np.testing.assert_allclose(curve.sel(arm="New").survival(2), np.exp(-1 / SCALE))
    np.testing.assert_allclose(curves.weibull(SCALE, SCALE[::-1]).survival(SCALE), np.exp(-1))
    assert repr(curve) == "<Curve Exponential with a hazard ratio over (draw: 3, arm: 2)>"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: curves.weibull(SCALE - 3, 1), "Weibull shape is -1 at draw 10"),
        (lambda: curves.exponential(np.ones(3)), "named dimensions"),
        (lambda: curves.lognormal(np.nan, 1), "meanlog is nan"),
        (lambda: curves.weibull(SCALE, SCALE[:2]), "along 'draw'"),
        (lambda: BASE.survival([1, -1]), "time is -1"),
        (lambda: BASE.sel(arm="New"), "Unknown dimension 'arm'"),
        (lambda: BASE.sel(draw=3), "Unknown draw '3'"),
        (lambda: BASE.wane(BASE, start=3, stop=2), "stop − start"),
        (lambda: BASE.floor(0.01), "must be a curve"),
        (lambda: STEPS.survival(3), "known only until time 2.5"),
        (lambda: STEPS.join(BASE, at=3), "known only until time 2.5"),
        (lambda: STEPS.inverse(0.01), "known only until time 2.5"),
        (lambda: curves.from_survival([1, 2], [0.5, 0.6]), "up to time 2"),
        (lambda: curves.piecewise([1, 2], [1, 2]), "one more rate than cuts"),
        (lambda: curves.piecewise([1, 2, 3], [2, 1]), "increasing"),
        (lambda: curves.piecewise(SCALE, [1, 2]), "name the one to read along"),
        (lambda: curves.choose(SCALE, [BASE, BASE, BASE]), "Unknown curve '3.0'"),
        (lambda: curves.population(TABLE, 50), "by sex"),
        (lambda: curves.population(TABLE, 50, {"female": 0.5, "male": 0.6}), "add up to 1"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(hta.InputError, match=message):
        build()
