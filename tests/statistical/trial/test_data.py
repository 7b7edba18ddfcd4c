"""Reading a trial: bad input, QALYs from visits, and the bootstrap."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import hta

from .. import estimates
from .simulated import skewed_trial

FRAME = skewed_trial(30, sd=0.05).assign(age=np.arange(30.0))
VISITS = {"u0": 0, "u1": 0.5, "u2": 2}


def changed(name, value):
    frame = FRAME.astype({name: object})
    frame.loc[4, name] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (changed("cost", -5), {}, "'cost', row 4.*cost_family='normal'"),
        (changed("cost", "£5"), {}, "'cost', row 4, holds '£5'"),
        (changed("effect", np.inf), {}, "'effect', row 4"),
        (changed("effect", 1.4), {"effect_family": "beta"}, "row 4.*widen effect_range"),
        (changed("arm", None), {}, "'arm', row 4, is empty"),
        (changed("arm", "Typo"), {}, "Arm 'Typo' has too few"),
        (FRAME.assign(cost=np.nan), {}, "'cost' is empty"),
        (FRAME.assign(age=1), {"covariates": "age"}, "'age' does not vary"),
        (FRAME, {"baseline": "effect"}, "cannot be a covariate"),
        (FRAME, {"effect": "qaly"}, "Unknown column 'qaly'"),
        (FRAME, {"cost_family": "beta"}, "Unknown cost family"),
        (FRAME, {"effect_range": (1, 0)}, "effect_range"),
        (FRAME, {"shared": ["effect_std"]}, "Did you mean 'effect_sd'"),
        (FRAME, {"priors": {"cost_sd": 1}, "cost_family": "gamma"}, "Unknown parameter 'cost_sd'"),
        (FRAME, {"priors": {"cost_intercept": 7}}, "depends on the family"),
        (FRAME, {"better": "less"}, "better must be"),
        (FRAME, {"selection": {"qaly": 1}}, "Unknown outcome"),
        (FRAME, {"selection": {"effect": 1}}, "No effect is missing"),
    ],
)
def test_bad_input_is_named(frame, options, message):
    with pytest.raises(hta.InputError, match=message):
        hta.trial_model(frame, **options)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("effect", -99),
        ("effect", -9),
        ("effect", -1),
        ("effect", 999),
        ("cost", -88),
        ("cost", 999_999),
        ("age", 999),
    ],
)
def test_a_code_for_a_missing_value_is_no_data(name, code):
    frame = FRAME.assign(**{name: FRAME[name].mask(FRAME.index == 4, code)})
    for analysis in (hta.trial_model, hta.trial.bootstrap):
        with pytest.raises(hta.InputError, match=f"'{name}', row 4.*code for a missing"):
            analysis(frame, covariates="age")


def test_true_values_that_look_like_codes_pass():
    frame = FRAME.assign(effect=np.resize([-1, 0, 1, 2], 30), age=np.arange(70, 100))
    frame.loc[4, "cost"] = 999
    assert hta.trial.bootstrap(frame, covariates="age", draws=2).draws == 2


def test_repeated_visits_are_not_patients():
    visits = pd.concat([FRAME.assign(month=month, who=FRAME.index) for month in (6, 12)], ignore_index=True)
    slips = [
        (visits.rename(columns={"who": "Patient ID"}), {}),
        (visits.rename(columns={"who": "USUBJID"}).set_index("USUBJID"), {}),
        (visits.rename(columns={"month": "Visit"}), {}),
        (visits, {"patient": "who"}),
    ]
    for frame, options in slips:
        for analysis in (hta.trial_model, hta.trial.bootstrap):
            with pytest.raises(hta.InputError, match="each would count as a patient"):
                analysis(frame, **options)
        assert hta.trial.bootstrap(frame, patient=False, draws=2).draws == 2


def test_patients_may_be_numbered_afresh_in_each_arm_or_site():
    in_arm = FRAME.assign(id=FRAME.index // 3)
    in_site = FRAME.assign(id=FRAME.index % 15, centre=FRAME.index // 15)
    for frame in (in_arm, in_site):
        assert hta.trial.bootstrap(frame, draws=2).draws == 2
    assert hta.trial.bootstrap(in_site.rename(columns={"centre": "ward"}), patient=["id", "ward"]).draws > 0


def test_arms_keep_their_labels_and_order():
    def arms(values):
        return hta.trial.bootstrap(FRAME.assign(arm=values), draws=2).strategies

    assert arms([1, 0] * 15) == ["0", "1"]
    assert arms(["b", "=1+1"] * 15) == ["b", "=1+1"]
    assert arms(pd.Categorical(["b", "a"] * 15, ["unused", "a", "b"])) == ["a", "b"]


def test_qalys_are_the_area_under_straight_lines():
    frame = pd.DataFrame(
        [
            [1, 1, 1, None],
            [0.4, 0.8, 0.6, None],
            [0.4, None, 0.8, None],
            [0.5, 0.6, None, 1.5],
            [0.5, 0.6, None, None],
        ],
        columns=[*VISITS, "died"],
    )
    np.testing.assert_array_equal(
        hta.trial.qalys(frame, VISITS, death="died"), [2, 1.35, np.nan, 0.575, np.nan]
    )
    np.testing.assert_array_equal(
        hta.trial.qalys(frame, VISITS, death="died", interpolate=True), [2, 1.35, 1.2, 0.575, np.nan]
    )
    with pytest.raises(hta.InputError, match="'u2', row 0.*had died"):
        hta.trial.qalys(frame.assign(died=1.5), VISITS, death="died")
    with pytest.raises(hta.InputError, match="'u1', row 0"):
        hta.trial.qalys(frame.assign(u1=80), VISITS)


def test_discounted_qalys_at_a_patients_own_times():
    frame, discount = (
        pd.DataFrame({"u0": [0.4], "u1": [0.9], "u2": [-0.1], "when": [0.7]}),
        hta.Discount({0: 0.05, 1: 0.02}),
    )
    exact = integrate.quad(
        lambda t: np.interp(t, [0, 0.7, 2], [0.4, 0.9, -0.1]) * discount.effect.factor(t),
        0,
        2,
        points=[0.7, 1],
    )[0]
    assert hta.trial.qalys(frame, VISITS | {"u1": "when"}, discount=discount).item() == pytest.approx(
        exact, abs=1e-10
    )


def test_the_bootstrap_has_the_textbook_mean_and_error():
    frame = skewed_trial(300)
    psa, by_arm = hta.trial.bootstrap(frame), frame.groupby("arm", sort=False)["cost"]
    estimates.assert_agrees(estimates.mean(psa.cost), by_arm.mean())
    estimates.assert_agrees(estimates.sd(psa.cost), by_arm.sem(ddof=0))


def test_the_bootstrap_removes_a_baseline_imbalance_and_drops_nobody_unasked():
    frame = FRAME.assign(effect=FRAME["age"] / 10 + FRAME.index % 3).mask(FRAME.loc[4, "cost"] == FRAME)
    with pytest.raises(hta.InputError, match="1 of 30 patients.*row 4"):
        hta.trial.bootstrap(frame)
    effect = hta.trial.bootstrap(frame, baseline="age", complete_cases=True, draws=50).effect
    np.testing.assert_allclose(effect, np.tile([1.45, 2.45, 3.45], (50, 1)))
