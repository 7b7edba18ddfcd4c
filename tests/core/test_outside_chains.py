"""Chains from elsewhere are checked however they arrive, and the order of their rows changes nothing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

import hta


def economics(p):
    return {"Old": hta.Outcome(), "New": hta.Outcome(cost=4_000, effect=p["d"])}


def table(offsets=(0, 0, 0, 0), *, length=1_000, correlation=0.0, seed=1):
    noise = np.random.default_rng(seed).normal(size=(len(offsets), length))
    values = lfilter([1], [1, -correlation], noise) + np.array(offsets)[:, None]
    index = pd.MultiIndex.from_product([range(len(offsets)), range(length)], names=["chain", "draw"])
    return pd.DataFrame({"d": values.ravel()}, index).reset_index()


def as_dataset(frame):
    return xr.Dataset({"d": ("draw", frame["d"].values)}, {"chain": ("draw", frame["chain"].values)})


def as_extracted(frame):
    return frame.set_index(["chain", "draw"]).to_xarray().stack(sample=("chain", "draw"))


def from_file(frame):
    frame[["chain", "d"]].to_csv("draws.csv", index=False)
    return hta.evaluate(economics, hta.io.read_draws("draws.csv"))


def from_psa_file(frame):
    outcomes = {"cost_Old": 10 + frame["d"], "cost_New": 4_000.5, "qaly_Old": 1.5, "qaly_New": 9 + frame["d"]}
    frame[["chain"]].assign(**outcomes).to_csv("psa.csv", index=False)
    return hta.read_psa("psa.csv")


def built_by_hand(frame):
    frame = frame.rename(columns={"draw": "iteration"})
    effect = pd.DataFrame({"Old": 0.0, "New": frame["d"]})
    return hta.PSA(0 * effect + [0, 4_000], effect, frame)


ORDERS = {
    "by chain": lambda frame: frame,
    "interleaved": lambda frame: frame.sort_values(["draw", "chain"], ignore_index=True),
    "shuffled": lambda frame: frame.sample(frac=1, random_state=1, ignore_index=True),
}
NUMBERED_ROUTES = {
    "table": lambda frame: hta.evaluate(economics, hta.combine(frame)),
    "straight": lambda frame: hta.evaluate(economics, frame),
    "index": lambda frame: hta.evaluate(economics, frame.set_index(["chain", "draw"])),
    "R": lambda frame: hta.evaluate(
        economics, frame.rename(columns={"chain": ".chain", "draw": ".iteration"})
    ),
    "Stan": lambda frame: hta.evaluate(
        economics, frame.rename(columns={"chain": "chain__", "draw": "iter__"})
    ),
    "extracted": lambda frame: hta.evaluate(economics, hta.combine(as_extracted(frame))),
    "PSA": built_by_hand,
}
ROUTES = NUMBERED_ROUTES | {
    "Dataset": lambda frame: hta.evaluate(economics, as_dataset(frame)),
    "dict": lambda frame: hta.evaluate(economics, {"chain": frame["chain"].values, "d": frame["d"].values}),
    "entry": lambda frame: hta.evaluate(economics, hta.combine({"d": as_dataset(frame)["d"]})),
    "file": from_file,
    "PSA file": from_psa_file,
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("route", ROUTES)
def test_a_stuck_chain_is_refused_in_any_order(route):
    for order in ORDERS.values():
        with pytest.raises(hta.ConvergenceError, match="R-hat is above 1.01"):
            ROUTES[route](order(table([0, 0, 0, 1])))


@pytest.mark.parametrize("route", ROUTES)
def test_standard_errors_allow_for_autocorrelation_in_any_order(route):
    frame = table(correlation=0.6)
    expected = hta.incremental(ROUTES[route](frame)).loc["New", "effect_se"]
    # The mean of n values of this series has a standard error of 1 / ((1 − correlation) √n).
    assert expected == pytest.approx(1 / 0.4 / np.sqrt(4_000), rel=0.5)
    for order in ["interleaved", "shuffled"] if route in NUMBERED_ROUTES else ["interleaved"]:
        found = hta.incremental(ROUTES[route](ORDERS[order](frame))).loc["New", "effect_se"]
        assert found == pytest.approx(expected)


def test_a_table_without_chains_stays_paired_with_the_one_that_has_them():
    frame = ORDERS["shuffled"](table())
    theta = hta.combine(
        hta.describe(hta.combine({"twice": 2 * frame["d"].values}), "twice", label="2d"), frame
    )
    assert (theta["twice"] == 2 * theta["d"]).all()
    assert (np.diff(theta["chain"]) >= 0).all()
    assert hta.origins(theta).loc["twice", "label"] == "2d"
    assert hta.diagnostics(theta).index.tolist() == ["d"]
    in_two_steps = hta.combine(hta.combine(frame), {"twice": 2 * frame["d"].values})
    assert (in_two_steps["twice"] == 2 * in_two_steps["d"]).all()


@pytest.mark.parametrize("length", [5, 25, 100, 250])
def test_a_few_independent_draws_of_many_parameters_pass(length):
    frame = pd.DataFrame(np.random.default_rng(length).normal(size=(4 * length, 100))).add_prefix("x")
    frame["chain"] = np.repeat(list("abcd"), length)
    frame["row"] = np.arange(len(frame))
    frame["stepsize__"] = np.repeat([0.1, 0.2, 0.3, 0.4], length)
    assert hta.combine(frame).sizes["draw"] == 4 * length


def test_chains_of_unequal_length_and_a_single_chain_are_checked():
    assert hta.combine(table().iloc[:3_500]).sizes["draw"] == 3_500
    with pytest.raises(hta.ConvergenceError):
        hta.combine(table([0, 0, 0, 1]).iloc[:3_500])
    drifting = table([0]).eval("d = d + draw / 300")
    with pytest.raises(hta.ConvergenceError):
        hta.combine(drifting)


def test_stray_divergences_pass_and_many_do_not():
    frame = table()
    assert hta.diagnostics(hta.combine(frame.assign(divergent__=frame.index < 2)))["divergences"].item() == 2
    with pytest.raises(hta.ConvergenceError, match="40 transitions diverged"):
        hta.combine(frame.assign(divergent__=frame.index < 40))


def test_chains_that_were_let_through_are_not_refused_later():
    theta = hta.combine(table([0, 0, 0, 3]), check=False)
    assert hta.diagnostics(hta.evaluate(economics, theta)).loc["d", "r_hat"] > 1.3
    assert hta.evaluate(economics, theta.isel(draw=slice(None, None, 2))).draws == 2_000


def test_a_model_average_checks_each_model():
    with pytest.raises(hta.ConvergenceError):
        hta.comparison.average({"A": as_dataset(table()), "B": as_dataset(table([0, 1]))}, [0.5, 0.5])


def test_divergences_in_stan_files_count():
    for chain, rows in table().groupby("chain"):
        columns = pd.DataFrame(
            {"lp__": -(rows["d"] ** 2), "accept_stat__": 0.9, "divergent__": rows["d"] > 2}
        )
        text = columns.assign(d=rows["d"]).astype(float).to_csv(index=False)
        Path(f"chain{chain}.csv").write_text(f"# model = invented\n# stan_version_major = 2\n{text}")
    files = [f"chain{chain}.csv" for chain in range(4)]
    with pytest.raises(hta.ConvergenceError, match="transitions diverged"):
        hta.io.read_draws(*files)
    assert list(hta.combine(hta.io.read_draws(*files, check=False))) == ["d"]


def test_a_stuck_table_can_be_inspected():
    assert hta.diagnostics(table([0, 0, 0, 3])).loc["d", "r_hat"] > 1.3
