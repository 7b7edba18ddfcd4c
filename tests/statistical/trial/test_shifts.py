"""Pattern-mixture shifts, and the record of the model's form by which a shift in effects reaches costs."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hta
from hta.core.origin import Origin, TrialForm, attach_all, last_recorded

from .simulated import skewed_trial


def one_draw(form, cost_on_effect, **others):
    by_arm = {"mean_cost": [1_000.0, 2_000.0], "mean_effect": [0.6, 0.8], **others}
    by_arm["cost_on_effect"] = [cost_on_effect, cost_on_effect]
    variables = {name: (("draw", "arm"), [values]) for name, values in by_arm.items()}
    variables["share_missing"] = (("draw", "arm", "missing"), [[[0.3, 0.2, 0.1], [0.4, 0.1, 0.05]]])
    theta = xr.Dataset(variables, {"draw": [0], "arm": ["Old", "New"], "missing": ["effect", "cost", "both"]})
    return attach_all(theta, dict.fromkeys(variables, Origin(trial=form)))


def shifted(p):
    return hta.trial.outcomes(p, effect_shift=-0.1)


def test_each_shift_moves_only_the_share_who_lack_that_outcome():
    psa = hta.trial.psa(one_draw(TrialForm(cost_link="identity"), -500.0), effect_shift=-0.1, cost_shift=200)
    assert psa.effect.values[0] == pytest.approx([0.6 - 0.3 * 0.1, 0.8 - 0.4 * 0.1])
    # Those who lack both also cost 500 × 0.1 more, through the regression of cost on effect.
    assert psa.cost.values[0] == pytest.approx([1_000 + 0.2 * 200 + 0.1 * 50, 2_000 + 0.1 * 200 + 0.05 * 50])


def test_zero_costs_and_a_constant_cost_do_not_follow_the_effect():
    form = TrialForm(cost_link="identity", zero_cost_hurdle=True, constant_cost_arm=True)
    theta = one_draw(form, -500.0, cost_zero_intercept=[0.0, 0.0], cost_varies=[0.0, 1.0])
    assert hta.evaluate(shifted, theta).cost.values[0] == pytest.approx([1_000, 2_000 + 0.05 * 50 / 2])


@pytest.mark.parametrize(
    ("cost_family", "change", "form"),
    [
        ("gamma", lambda cost: cost, TrialForm(cost_link="log")),
        ("lognormal", lambda cost: cost, TrialForm(cost_link="log")),
        ("normal", lambda cost: cost, TrialForm(cost_link="identity")),
        (
            "normal",
            lambda cost: cost.mask(cost.index % 3 == 0, 0.0),
            TrialForm(cost_link="identity", zero_cost_hurdle=True, constant_cost_arm=True),
        ),
    ],
)
def test_a_model_records_its_form(cost_family, change, form):
    frame = skewed_trial(30)
    model = hta.trial_model(
        frame.assign(cost=change(frame["cost"])), cost_family=cost_family, structural=True
    )
    assert model.origin("mean_cost").trial == form


def saved(theta, folder):
    hta.save(hta.trial.psa(theta), folder / "psa.nc")
    return hta.load(folder / "psa.nc").parameters


@pytest.mark.parametrize(
    "journey",
    [
        saved,
        lambda theta, _: pickle.loads(pickle.dumps(theta)),
        lambda theta, _: theta.assign(cost_on_effect=theta["cost_on_effect"].drop_attrs()),
        lambda theta, _: (
            hta.mixture({"A": hta.trial.psa(theta), "B": hta.trial.psa(theta)}, [0.5, 0.5]).parameters
        ),
        # A parameter of the user's own may have the name that normal costs give to their dispersion.
        lambda theta, _: theta.assign(cost_sd=300.0),
    ],
)
def test_the_form_reaches_an_economic_function(journey, tmp_path):
    theta = journey(one_draw(TrialForm(cost_link="log"), -2.0), tmp_path)
    expected = np.array([1_000, 2_000]) * (1 + np.array([0.1, 0.05]) * np.expm1(0.2))
    assert hta.evaluate(shifted, theta).cost.values[0] == pytest.approx(expected)


def test_the_form_survives_a_scenario_and_the_base_case():
    theta = one_draw(TrialForm(cost_link="log"), -2.0)
    changes = {"All": {"mean_cost": 100.0, "mean_effect": 1.0, "cost_on_effect": -1.0, "share_missing": 0.5}}
    scenario = hta.sensitivity.run_scenarios(shifted, theta, changes)["All"]
    np.testing.assert_allclose(scenario.cost, 100 * (1 + 0.5 * np.expm1(0.1)))
    np.testing.assert_allclose(
        hta.sensitivity.base_case(shifted, theta).cost, hta.evaluate(shifted, theta).cost
    )


def test_without_the_record_only_a_shift_in_effects_is_refused():
    theta = one_draw(TrialForm(cost_link="log"), -2.0).drop_attrs()
    assert hta.trial.psa(theta, cost_shift=100).cost.values[0] == pytest.approx([1_020, 2_010])
    with pytest.raises(hta.InputError, match="no record of one form"):
        hta.trial.psa(theta, effect_shift=-0.1)


@pytest.mark.parametrize(
    ("cost_family", "form"),
    [
        ("gamma", TrialForm(cost_link="log", zero_cost_hurdle=True, constant_cost_arm=True)),
        ("normal", TrialForm(cost_link="identity", zero_cost_hurdle=True, constant_cost_arm=True)),
    ],
)
def test_a_trial_stored_in_format_1_gives_the_results_that_were_stored_with_it(cost_family, form):
    """Each file holds five draws of a simulated trial, with the outcomes of `shifted`."""
    stored = hta.load(Path(__file__).with_name(f"format_1_{cost_family}_costs.nc"))
    assert last_recorded(stored.parameters["mean_cost"]).trial == form
    np.testing.assert_allclose(hta.evaluate(shifted, stored.parameters).cost, stored.cost, rtol=1e-12)
