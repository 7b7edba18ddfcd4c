import numpy as np
import pandas as pd
import pytest

import hta

from .simulated import weibull_trial

FRAME = weibull_trial(40)
TABLE = hta.LifeTable(pd.DataFrame({"age": [0], "rate": [0.01]}), rate="rate")


def changed(name, value, row=7):
    frame = FRAME.assign(event=FRAME["event"].mask(FRAME.index == row, 1)).astype({name: object})
    frame.loc[row, name] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (changed("time", -1), {}, "'time', row 7, holds '-1'"),
        (changed("time", np.nan), {}, "'time', row 7, is empty"),
        (changed("time", 0), {}, "row 7.*above 0 for an event"),
        (changed("event", 2), {}, "'event', row 7.*1 if the event was seen"),
        (changed("arm", None), {}, "'arm', row 7, is empty"),
        (changed("age", "n/a"), {"covariates": "age"}, "'age', row 7, holds 'n/a'"),
        (changed("sex", None), {"covariates": "sex"}, "'sex', row 7, is empty"),
        (FRAME.assign(event=0), {}, "No patient had the event"),
        (FRAME.iloc[:0], {}, "number of patients"),
        (FRAME.assign(late=FRAME["time"] + 1), {"entry": "late"}, "'late', row 0"),
        (
            FRAME.assign(new=FRAME["arm"] == "New"),
            {"covariates": ["age", "new"]},
            "'new' follows exactly from the arm",
        ),
        (FRAME.assign(time=FRAME["time"] * 365), {"life_table": TABLE, "age": "age"}, "in years"),
        (FRAME, {"life_table": TABLE}, "needs `age`"),
        (FRAME, {"age": "age"}, "no effect without life_table"),
        (FRAME, {"family": "weibul"}, "Did you mean 'weibull'"),
        (FRAME, {"time": "years"}, "Unknown column 'years'"),
        (FRAME, {"knots": 2}, "no effect without family='spline'"),
        (FRAME, {"family": "spline", "knots": [100]}, "must increase strictly"),
        (FRAME, {"family": "piecewise", "cuts": [2, 1]}, "must increase strictly"),
        (FRAME, {"name": "o s"}, "letters, digits"),
        (FRAME, {"priors": {"shap": 1}}, "Did you mean 'shape'"),
        (FRAME, {"priors": {"shape": "flat"}}, "must be a distribution"),
        (FRAME, {"priors": {"shape": hta.dist.normal(1, 1)}}, "must stay above 0"),
        (FRAME, {"priors": {"shape": -1}}, "must stay above 0"),
        (
            FRAME,
            {"external": [hta.survival.Survivors(time=9, survivors=1, patients=9)]},
            "'Usual care', 'New'",
        ),
    ],
)
def test_bad_input_is_named(frame, options, message):
    with pytest.raises(hta.InputError, match=message):
        hta.survival_model(frame, arm="arm", **options)


def test_an_arm_without_events_is_reported():
    with pytest.warns(hta.ModelWarning, match="Nobody in arm 'New'"):
        hta.survival_model(FRAME.assign(event=FRAME["arm"] != "New"), arm="arm")


def test_curves_need_draws_of_a_survival_model():
    with pytest.raises(hta.InputError, match="hta.fit"):
        hta.survival_curve(hta.survival_model(FRAME), [1])


def test_a_prior_with_a_side_must_say_which_arm_it_is_for():
    frame = pd.DataFrame({"time": [1, 2, 3, 4], "event": 1, "arm": ["Old", "New"] * 2})
    benefit = hta.dist.normal(0.3, 0.1)

    def later_arms(patients, prior):
        model = hta.survival_model(patients, arm="arm", arms="joint", priors={"arm_effect": prior})
        return model.evidence.patients.arms.labels[1:]

    with pytest.raises(hta.InputError, match="only because of the order of the rows"):
        later_arms(frame, benefit)
    with pytest.raises(hta.InputError, match="'New'"):
        later_arms(frame.iloc[::-1], {"New": benefit})
    assert later_arms(frame, {"New": benefit}) == later_arms(frame, hta.dist.normal(0, 1)) == ["New"]
    assert later_arms(frame.iloc[::-1].astype({"arm": pd.CategoricalDtype(["Old", "New"])}), benefit) == [
        "New"
    ]
