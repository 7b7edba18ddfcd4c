import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta
from hta import Outcome
from hta.economic.tree import REST, chance, diagnostic_test, paths, predictive_values

ACCURACY = {"prevalence": 0.1, "sensitivity": 0.9, "specificity": 0.8}


def test_cohort_models_at_the_leaves():
    def economics(p):
        def lives(years):
            return hta.markov({"a": {}}, start="a", cycles=10, utilities={"a": years / 10}, costs={"a": p.c})

        return {"Tree": chance({"Good": (p.good, lives(10)), "Poor": (1 - p.good, lives(5))}, cost=2)}

    psa = hta.evaluate(economics, pd.DataFrame({"good": [0.3, 0.3, 1], "c": [1, 2, 3]}))
    np.testing.assert_allclose(psa.effect[:, 0], [6.5, 6.5, 10])
    np.testing.assert_allclose(psa.cost[:, 0], [12, 22, 32])
    np.testing.assert_allclose(psa.details["life_years"], 10)
    np.testing.assert_allclose(psa.averages["trace"].sel(state="a"), 1)


def test_a_diagnostic_test_and_bayes_rule():
    results = ["true_positive", "false_negative", "false_positive", "true_negative"]
    node = diagnostic_test(**ACCURACY, **{name: Outcome(10**i, i) for i, name in enumerate(results)}, cost=5)
    table = paths(node)
    np.testing.assert_allclose(table["probability"], [0.09, 0.01, 0.18, 0.72])
    np.testing.assert_allclose(table["cost"], [6, 15, 105, 1005])
    assert table.index[1] == "Condition → False negative"
    assert node.cost == pytest.approx(5 + 0.09 + 0.1 + 18 + 720)
    values = predictive_values(**ACCURACY)
    assert [values["positive"], values["ppv"], values["npv"]] == pytest.approx([0.27, 1 / 3, 72 / 73])
    assert predictive_values(prevalence=0.2, sensitivity=0, specificity=1)["ppv"] == 0.2


def test_paths_add_up_over_draws_and_subgroups():
    risk = xr.DataArray([[0.1, 0.5], [0.3, 0.9]], dims=("draw", "subgroup"))
    inner = chance({"x": (risk, Outcome(100 * risk, 1)), "y": (REST, Outcome(0, 2))}, cost=3)
    node = chance(
        {"a": (risk, inner), "b": (0, Outcome()), "c": (REST, Outcome(1))}, subgroups={"m": 0.2, "f": 0.8}
    )
    table = paths(node)
    assert (table["probability"] * table["cost"]).sum() == pytest.approx(node.cost.mean())
    assert table["probability"].sum() == pytest.approx(1)


def test_an_error_names_engine_line_branch_and_draw():
    def economics(p):
        inner = chance({"Cured": (p.cure, Outcome()), "Not": (REST, Outcome())})
        return {"Old": Outcome(), "New": chance({"All": (1, inner)})}

    with pytest.raises(
        hta.InputError, match=r"'Cured' is 1.5 at draw 'y'.* in chance, .*test_tree.py.*p\.cure"
    ):
        hta.evaluate(economics, pd.DataFrame({"cure": [0.5, 1.5, 0.2]}, index=list("xyz")))


@pytest.mark.parametrize(
    ("branches", "words"),
    [
        ({"a": (0.3, Outcome()), "b": (0.6, Outcome())}, "is 0.9"),
        ({"a": (0.7, Outcome()), "b": (0.6, Outcome()), "c": (REST, Outcome())}, "is 1.3"),
        ({"a": (REST, Outcome()), "b": (REST, Outcome())}, "Only one"),
        ({"a": (Outcome(), 1)}, "pair"),
        ({}, "dict of branches"),
    ],
)
def test_bad_branches(branches, words):
    with pytest.raises(hta.InputError, match=words):
        chance(branches)


def test_subgroups_may_come_in_any_order():
    def economics(p, turn):
        def over(*values, turned=False):
            array = xr.DataArray(list(values), {"subgroup": ["a", "b", "c"]})
            return array.roll(subgroup=turn * turned, roll_coords=True)

        def model(turned):
            rows = {"well": {"dead": p.risk * over(1, 2, 3, turned=turned)}, "dead": {}}
            shares = over(0.6, 0.3, 0.1, turned=turned)
            return hta.markov(
                rows, start="well", cycles=4, costs={"well": 9}, subgroups=shares, discount=0.03
            )

        ill = over(0.1, 0.5, 0.7, turned=True)
        node = chance({"Ill": (ill, model(False)), "Well": (REST, Outcome(over(1, 20, 300, turned=True)))})
        both = model(False) + model(True) * ill
        return {
            "Model": model(False),
            "Tree": node,
            "Sum": both,
            "Later": both.delayed(2),
            "Turned": model(True),
        }

    theta = xr.Dataset({"risk": ("draw", [0.1, 0.2, 0.3])})
    same, turned = (hta.evaluate(lambda p, turn=turn: economics(p, turn), theta) for turn in (0, 1))
    xr.testing.assert_allclose(turned.cost, same.cost)
    xr.testing.assert_allclose(turned.details, same.details)
    xr.testing.assert_allclose(*(economics(theta, turn)["Sum"].by_cycle for turn in (0, 1)))
