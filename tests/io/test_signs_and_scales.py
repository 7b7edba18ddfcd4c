"""A heading that reverses or rescales its numbers is followed, or refused."""

import numpy as np
import pandas as pd
import pytest

import hta

RNG = np.random.default_rng(1)
COST = RNG.normal([1_000, 3_000], 50, (40, 2))
QALYS = RNG.normal([5, 5.5], 0.05, (40, 2))
EXTRA_COST, EXTRA_QALYS = np.diff(COST).ravel(), np.diff(QALYS).ravel()
ICER = EXTRA_COST.mean() / EXTRA_QALYS.mean()


def workbook(folder, sheets):
    with pd.ExcelWriter(folder / "psa.xlsx") as writer:
        for name, values in sheets.items():
            pd.DataFrame(values, columns=["Old", "New"]).to_excel(writer, sheet_name=name, index=False)
    return folder / "psa.xlsx"


def icer(psa):
    return hta.incremental(psa)["icer"].iloc[1]


@pytest.mark.parametrize(
    "sheets",
    [
        {"Costs": COST, "QALY losses": 20 - QALYS},
        {"Costs": COST, "QALY decrement": 20 - QALYS},
        {"Costs saved": COST[:, :1] - COST, "DALYs averted": QALYS - QALYS[:, :1]},
        {"Cost savings": COST[:, :1] - COST, "QALYs": QALYS - QALYS[:, :1]},
    ],
)
def test_losses_and_savings_have_the_other_sign(tmp_path, sheets):
    assert icer(hta.read_psa(workbook(tmp_path, sheets))) == pytest.approx(ICER)


@pytest.mark.parametrize(("cost", "sign"), [("net_cost", 1), ("cost", 1), ("costs_saved", -1)])
@pytest.mark.parametrize("effect", ["dalys_averted", "health"])
def test_increments_under_any_headings_can_be_named(tmp_path, cost, sign, effect):
    pd.DataFrame({cost: sign * EXTRA_COST, effect: EXTRA_QALYS}).to_csv(tmp_path / "psa.csv", index=False)
    psa = hta.read_psa(tmp_path / "psa.csv", cost=cost, effect=effect, unnamed_strategy="Old")
    assert psa.strategies[0] == "Old"
    assert icer(psa) == pytest.approx(ICER)


@pytest.mark.parametrize(
    ("cost", "effect", "words"),
    [
        ("Costs (millions)", "QALYs", "whole units"),
        ("cost_million", "QALYs", "whole units"),
        ("Costs", "QALYs in thousands", "whole units"),
        ("Costs", "DALYs per 1000", "per person"),
        ("Costs per 1,000", "QALYs per 1,000", "people"),
    ],
)
def test_a_scale_in_a_heading_is_refused(tmp_path, cost, effect, words):
    with pytest.raises(hta.InputError, match=words):
        hta.read_psa(workbook(tmp_path, {cost: COST, effect: QALYS}))


def test_outcomes_for_one_number_of_people_are_divided_by_it(tmp_path):
    file = workbook(tmp_path, {"Costs per 1,000": 1_000 * COST, "QALYs per 1,000": 1_000 * QALYS})
    np.testing.assert_allclose(hta.read_psa(file, people=1_000).cost, COST)


def test_importance_weights_are_not_taken_for_a_parameter(tmp_path):
    weights = RNG.dirichlet(np.ones(40))

    def read(name, values):
        columns = ["cost_Old", "cost_New", "qaly_Old", "qaly_New", name]
        pd.DataFrame(np.column_stack([COST, QALYS, values]), columns=columns).to_csv(
            tmp_path / "p.csv", index=False
        )
        return hta.read_psa(tmp_path / "p.csv")

    for name, values in {"weight": weights, "weights": 7 * weights, "log_weight": np.log(weights)}.items():
        with pytest.raises(hta.InputError, match="call it draw_weight"):
            read(name, values)
    np.testing.assert_allclose(read("draw_weight", weights).means()["cost"], weights @ COST)
    assert list(read("weight", 70 + weights).parameters) == ["weight"]
