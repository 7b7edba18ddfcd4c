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


def table(folder, columns, **options):
    pd.DataFrame(columns).to_csv(folder / "psa.csv", index=False)
    return hta.read_psa(folder / "psa.csv", **options)


@pytest.mark.parametrize("word", ["d_", "Extra ", "Additional ", "Net ", "Change in ", "Incremental "])
@pytest.mark.parametrize("totals", [{}, {"Cost": COST[:, 1], "QALYs": QALYS[:, 1]}])
def test_increments_get_a_comparator_whatever_they_are_called(tmp_path, word, totals):
    psa = table(tmp_path, {**totals, f"{word}cost": EXTRA_COST, f"{word}QALYs": EXTRA_QALYS})
    assert not psa.cost[:, 0].any() and not psa.parameters
    assert icer(psa) == pytest.approx(ICER)


def test_a_lone_strategy_must_be_asked_for(tmp_path):
    columns = {"SoC £": COST[:, 0], "health": QALYS[:, 0], "cost_B": COST[:, 1], "qaly_B": QALYS[:, 1]}
    with pytest.raises(hta.InputError, match="only one strategy, 'B'"):
        table(tmp_path, columns)
    assert table(tmp_path, columns, strategies=["B"]).strategies == ["B"]


def test_net_benefits_at_other_thresholds_are_no_strategies(tmp_path):
    columns = {f"INMB_{k}k": 1_000 * k * EXTRA_QALYS - EXTRA_COST for k in (20, 30)}
    with pytest.raises(hta.InputError, match="threshold of 30,000"):
        table(tmp_path, columns, net_benefit_at=20_000)
    psa = table(tmp_path, columns, net_benefit_at=20_000, ignore=["INMB_30k"])
    assert hta.eib(psa, 20_000).estimate[1] == pytest.approx(columns["INMB_20k"].mean())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x.assign(Age=60 + x.index), "differ by 'Age'"),
        (lambda x: x.iloc[np.minimum(x.index, 25)], "repeat one draw"),
        (
            lambda x: x.assign(cost_B=x.cost_B * (x.index < 25), qaly_B=x.qaly_B * (x.index < 25)),
            "are 0 for 'B'",
        ),
    ],
)
def test_a_trace_or_a_stalled_run_is_refused(tmp_path, change, words):
    draws = pd.DataFrame(np.hstack([COST, QALYS]), columns=["cost_A", "cost_B", "qaly_A", "qaly_B"])
    with pytest.raises(hta.InputError, match=words):
        table(tmp_path, change(draws))


def test_a_labelled_flag_stays_a_number_and_other_codes_do_on_request(tmp_path):
    import pyreadstat

    labels = {"died": {0: "No", 1: "Yes"}, "pain": {1: "None", 2: "Some"}}
    frame = pd.DataFrame({"died": [0.0, 1, 1], "pain": [2.0, 1, 2]})
    pyreadstat.write_sav(frame, str(tmp_path / "t.sav"), variable_value_labels=labels)
    assert hta.read_table(tmp_path / "t.sav").values.tolist() == [[0, "Some"], [1, "None"], [1, "Some"]]
    assert hta.read_table(tmp_path / "t.sav", codes=["pain"])["pain"].tolist() == [2, 1, 2]


def test_a_triangle_may_have_rows_of_growing_length(tmp_path):
    (tmp_path / "v.csv").write_text(",a,b\na,.04\nb,-.03,.09\n")
    np.testing.assert_allclose(
        hta.read_table(tmp_path / "v.csv")[["a", "b"]], [[0.04, np.nan], [-0.03, 0.09]]
    )


def test_the_net_costs_of_several_strategies_are_totals(tmp_path):
    np.testing.assert_allclose(
        hta.read_psa(workbook(tmp_path, {"Net costs": COST, "QALYs": QALYS})).cost, COST
    )
