"""The PSA files that other tools write, against pandas and the published check values."""

import numpy as np
import pandas as pd
import pytest

import hta


def close(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-11, atol=0)


@pytest.mark.parametrize(
    "name", ["vaccine.csv", "smoking.csv", "chemo.csv.gz", "example_psa.csv.gz", "statins_base.csv.gz"]
)
def test_wide_files_need_no_options(shared, name):
    path = shared / "data/psa" / name
    psa, frame = hta.read_psa(path), pd.read_csv(path)
    costs, effects = frame.filter(regex="^cost_"), frame.filter(regex="^effect_")
    assert psa.strategies == [column.removeprefix("cost_") for column in costs]
    assert close(psa.cost, costs) and close(psa.effect, effects)
    parameters = frame.drop(columns=[*costs, *effects, "deviance"], errors="ignore")
    assert list(psa.parameters) == list(parameters)
    assert close(psa.parameters.to_dataarray().T, parameters)


@pytest.mark.parametrize("order", [1, -1])
def test_savi(shared, published, order):
    files = [shared / f"data/psa/savi_{part}.csv" for part in ("costs", "effects", "parameters")]
    psa = hta.read_psa(*files[::order])
    assert (psa.strategies, psa.draws, len(psa.parameters)) == (["1", "2"], 1000, 19)
    assert hta.eib(psa, 10_000)["estimate"][1] > 0
    best, evpi = hta.ceac(psa, 10_000)["estimate"][1], hta.evpi(psa, 10_000)["estimate"]
    assert (best, evpi) == (pytest.approx(0.520), pytest.approx(1165.635, abs=5e-4))
    if order == 1:
        published(
            "SAVI's three files",
            "EVPI at 10,000",
            expected=1165.635,
            ours=evpi,
            tolerance=5e-4,
            source="SAVI example data",
        )


def test_bceaweb(shared, published):
    psa = hta.read_psa(shared / "data/psa/bceaweb_smoking_results.csv")
    assert hta.ceac(psa, 250)["estimate"].values == pytest.approx([0.054, 0.264, 0.278, 0.404])
    evpi = hta.evpi(psa, 250)["estimate"]
    published(
        "BCEAweb's layout",
        "EVPI at 250",
        expected=45.7741,
        ours=evpi,
        tolerance=5e-5,
        source="BCEAweb example data",
    )


def test_pacheck_asks_which_outcomes_and_then_reads_them(shared, published):
    path = shared / "data/psa/pacheck_long_semicolon.csv"
    with pytest.raises(hta.InputError, match="'cost disc', 'costs'.*--cost.*'QALY disc', 'QALY'.*--effect"):
        hta.read_psa(path)
    psa = hta.read_psa(path, cost="cost disc", effect="qaly disc")
    assert (psa.strategies, psa.draws) == (["Placebo", "[0, 10, 20, 30, 40]"], 1000)
    assert "Starting age" in psa.parameters and "QALY" not in psa.parameters
    expected = {"cost": ([258120.136, 261051.986], 5e-4), "effect": ([19.129246, 19.147784], 5e-7)}
    for role, (means, tolerance) in expected.items():
        for (name, ours), mean in zip(psa.means()[role].items(), means, strict=True):
            published(
                "pacheck's long file",
                f"Mean {role}, {name}",
                expected=mean,
                ours=ours,
                tolerance=tolerance,
                source="pacheck example data",
            )


def test_treeage(shared):
    found = hta.io.interpret(shared / "data/psa/treeage_layout.csv")
    assert found.psa.strategies == ["Usual care (no test)", "Test & treat (age < 65)"]
    assert (found.psa.draws, list(found.psa.parameters)) == (40, ["d_risk", "d_unit_cost"])
    assert found.psa.cost[0].values.tolist() == [12085.24, 16625.02]
    assert "NMB (Usual care (no test))" in found.summary.partition("Ignored")[2]


def test_stan(shared):
    path = shared / "data/psa/stan_chain1.csv"
    theta, frame = hta.io.read_draws(path), pd.read_csv(path, comment="#")
    assert list(theta) == [name for name in frame if not name.endswith("__")]
    assert close(theta.to_dataarray().T, frame[list(theta)])
    assert list(hta.read_table(path)) == [*frame, "chain"]


def test_a_row_for_each_strategy_is_one_draw(shared):
    path = shared / "data/psa/hund_strat.csv"
    psa = hta.read_psa(path)
    assert (psa.draws, psa.strategies[:2]) == (1, ["1", "2"])
    assert psa.cost.values[0] == pytest.approx(pd.read_csv(path)["cost"])


def test_every_other_table_reads_as_in_pandas(shared):
    paths = [path for path in (shared / "data").glob("*/*.csv") if path.parent.name != "psa"]
    assert len(paths) > 20
    for path in paths:
        pd.testing.assert_frame_equal(hta.read_table(path), pd.read_csv(path), obj=path.name)


@pytest.mark.parametrize(
    ("name", "options", "first_row", "costs"),
    [
        ("two_states.xlsm", {"sheet": "PSA"}, 17, {"Drug A": 11, "Drug B": 13}),
        (
            "hips.xlsm",
            {
                "sheet": "PSA results",
                "cost": "* Total discounted costs",
                "effect": "* Total discounted QALYs",
            },
            26,
            {"Cemented": 3, "Uncemented": 7, "Hybrid": 11, "Reverse hybrid": 15},
        ),
    ],
)
def test_the_psa_sheets_of_working_models(shared, name, options, first_row, costs):
    path = shared / "data/workbooks" / name
    psa = hta.read_psa(path, **options)
    cells = pd.read_excel(path, options["sheet"], header=None, engine="calamine")
    assert psa.strategies == list(costs) and not psa.parameters
    assert close(psa.cost, cells.iloc[first_row - 1 :, list(costs.values())].astype(float))
