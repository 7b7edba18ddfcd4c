"""A change to a fitted spline's `gamma` reaches the curve, which reads `level` and `slopes`."""

import numpy as np
import pytest

import hta
from hta.uncertainty.sensitivity.overrides import overridden
from hta.uncertainty.sensitivity.scenario import Scenario

from .simulated import at, weibull_trial


@pytest.fixture(scope="module")
def theta():
    model = hta.survival_model(weibull_trial(60), arm="arm", family="spline")
    return at(model, level=[-1, -0.5], slopes=[1.2, 0.8]).assign_coords(draw=[0])


@pytest.mark.parametrize("name", ["spline1_gamma", "spline1_level"])
def test_a_scenario_on_either_set_of_coefficients_changes_both(theta, name):
    changed = overridden(theta, {name: lambda p: 1.1 * p[name]}, seed=1)
    stated = hta.curves.spline(changed["spline1_gamma"], changed["spline1_log_knots"], dim="spline1_knot")
    survival = hta.survival.curve(changed).survival([1, 4])
    np.testing.assert_allclose(survival, stated.survival([1, 4]))
    assert not np.allclose(survival, hta.survival.curve(theta).survival([1, 4]))


def test_a_scenario_on_gamma_runs_only_if_the_function_reads_the_curve(theta):
    def economics(p):
        survival = hta.survival.curve(p).survival(2).mean("arm")
        return {"Old": hta.Outcome(), "New": hta.Outcome(cost=1, effect=survival)}

    scenario = Scenario(parameters={"spline1_gamma": lambda p: 1.1 * p["spline1_gamma"]})
    stated = hta.curves.spline(1.1 * theta["spline1_gamma"], theta["spline1_log_knots"], dim="spline1_knot")
    effect = scenario.run(economics, theta).effect.sel(strategy="New")
    np.testing.assert_allclose(effect, stated.survival(2).mean("arm"))
    with pytest.raises(hta.InputError, match="never reads 'spline1_gamma'"):
        scenario.run(lambda p: {"Old": hta.Outcome(), "New": hta.Outcome(cost=1, effect=1)}, theta)


def test_gamma_edited_by_hand_is_refused(theta):
    with pytest.raises(hta.InputError, match="the curve reads 'spline1_level'"):
        hta.survival.curve(theta.assign(spline1_gamma=1.1 * theta["spline1_gamma"]))
