import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import hta
from hta.decision import utility

FILES = [
    "smoking.csv",
    "vaccine.csv",
    "chemo.csv.gz",
    "example_psa.csv.gz",
    "statins_base.csv.gz",
    "statins_hc.csv.gz",
]
NORMAL = special.ndtri((np.arange(20_000) + 0.5) / 20_000)


def benefits(weights=None, **by_strategy):
    frame = pd.DataFrame(by_strategy)
    return hta.PSA(cost=frame * 0, effect=frame, weights=weights)


@pytest.fixture(params=FILES)
def reference(request, shared):
    expected = json.loads((shared / "reference" / f"{request.param.split('.')[0]}.json").read_text())
    frame = pd.read_csv(shared / "data" / "psa" / request.param)
    cost, effect = (
        {name: frame[f"{kind}_{name}"] for name in expected["strategies"]} for kind in ("cost", "effect")
    )
    return hta.PSA(cost, effect), expected


def test_risk_aversion_equals_the_exact_values(reference, published):
    psa, expected = reference
    for case in expected["exact"]["risk_aversion"]:
        u = utility.exponential(case["r"])
        evpi = utility.evpi(psa, u, expected["wtp"])["estimate"].values
        np.testing.assert_allclose(evpi, case["evpi"], rtol=1e-9, atol=1e-9)
        for other, values in case["eib"].items():
            eib = utility.eib(psa, u, expected["wtp"], comparator=other)["estimate"]
            np.testing.assert_allclose(
                eib.sel(strategy=expected["bcea"]["reference"]), values, rtol=1e-9, atol=1e-9
            )
    if expected["dataset"] in ("smoking", "vaccine"):
        published(
            expected["dataset"].capitalize(),
            f"EVPI at {expected['wtp'][5]:,} with risk aversion {case['r']}",
            expected=expected["bcea"]["risk_aversion"][-1]["evpi"][5],
            ours=evpi[5],
            tolerance=1e-8,
            source="BCEA 2.4.84",
        )


def test_mixed_strategies_equal_the_exact_values(reference):
    psa, expected = reference
    loss = utility.mixed_loss(psa, expected["bcea"]["mixed"]["shares"], expected["wtp"])
    np.testing.assert_allclose(loss["estimate"], expected["exact"]["mixed_evpi_star"], rtol=1e-9)


def test_shares_go_by_name_and_the_error_is_of_the_mix():
    psa = benefits(A=[10, 10, 10], B=[11, 11, 2], Mixed=[0, 0, 0])
    loss = utility.mixed_loss(psa, {"B": 0.25, "A": 0.75}, 1)
    assert loss["estimate"] == pytest.approx(0.75 * 2 / 3 + 0.25 * 8 / 3)
    assert loss["se"] == pytest.approx(np.std([0.75, 0.75, 2], ddof=1) / np.sqrt(3))


def test_certainty_equivalents_hold_on_a_base_that_overflows_the_utility():
    # A normal's certainty equivalent is its mean less r × variance / 2.
    for base in (1e9, -1e9):
        psa = benefits(Safe=np.full(20_000, base), Risky=base + 10 + 100 * NORMAL)
        table = utility.risk_aversion(psa, [0, 0.001, 0.004, -0.001], 1).xs("Risky", level="strategy")
        np.testing.assert_allclose(table["incremental"], [10, 5, -10, 15], atol=0.01)
        np.testing.assert_allclose(table["risk_premium"], [0, 5, 20, -5], atol=0.01)
        assert table["best"].tolist() == [True, True, False, True]
        assert table["evpi"].iloc[0] == pytest.approx(float(hta.evpi(psa, 1)["estimate"]), rel=1e-6)
        with pytest.raises(hta.InputError, match="certainty_equivalent"):
            utility.eib(psa, utility.exponential(0.001), 1)


def test_paying_the_risk_averse_evpi_leaves_expected_utility_unchanged():
    a, b = np.random.default_rng(1).normal([[0], [5]], [[10], [60]], (2, 1000))
    price = utility.risk_aversion(benefits(A=a, B=b), 0.01, 1)["evpi"].iloc[0]
    informed, blind = (
        np.exp(-0.01 * (np.maximum(a, b) - price)).mean(),
        np.exp(-0.01 * np.array([a, b])).mean(1),
    )
    assert informed == pytest.approx(blind.min())


def test_the_error_of_a_certainty_equivalent():
    # Shuffled quantiles have no sampling error. The tails that they lack are worth under 1%.
    draws = 100 * np.random.default_rng(2).permutation(NORMAL)
    result = utility.certainty_equivalent(benefits(A=draws), 0.005, 1)
    assert result["se"].item() == pytest.approx(np.sqrt(np.expm1(0.25) / 20_000) / 0.005, rel=0.01)


def test_any_utility_function():
    psa = benefits(A=[4, 4], B=[0, 9])

    def root(cost, effect, wtp):
        return np.sqrt(wtp * effect - cost)

    assert utility.expected_utility(psa, root, [1, 4])["estimate"].values.tolist() == [[2, 1.5], [4, 3]]
    assert utility.eib(psa, root, 1)["estimate"].values.tolist() == [0, -0.5]
    assert utility.evpi(psa, root, 1)["estimate"] == 0.5


def test_a_risk_neutral_eib_is_the_plain_one_with_its_interval():
    psa = benefits([1, 2, 3, 1], A=[1, 5, 2, 0], B=[4, 2, 0, 7])
    neutral = utility.eib(psa, utility.exponential(0), [1, 2], "B", level=0.5)
    xr.testing.assert_allclose(neutral, hta.eib(psa, [1, 2], "B", level=0.5))


def test_weights_act_as_repeats():
    weighted, repeated = (
        benefits([1, 3, 0], A=[1, 5, -1e5], B=[4, 2, 0]),
        benefits(A=[1, 5, 5, 5], B=[4, 2, 2, 2]),
    )
    for call in (
        lambda psa: utility.certainty_equivalent(psa, 0.3, 1)["estimate"],
        lambda psa: utility.risk_aversion(psa, 0.3, 1)["evpi"],
        lambda psa: utility.evpi(psa, utility.exponential(1e-3), 1)["estimate"],
        lambda psa: utility.mixed_loss(psa, [0.5, 0.5], 1)["estimate"],
    ):
        np.testing.assert_allclose(call(weighted), call(repeated))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda psa: utility.mixed_loss(psa, [30, 70], 1), "add up to 100"),
        (lambda psa: utility.mixed_loss(psa, [1], 1), "one market share for each of 'A', 'B'"),
        (lambda psa: utility.mixed_loss(psa, {"C": 1}, 1), "Unknown strategy 'C'"),
        (lambda psa: utility.risk_aversion(psa, np.nan, 1), "finite"),
        (lambda psa: utility.risk_aversion(psa, 1, [1, 2]), "single threshold"),
        (lambda psa: utility.eib(psa, lambda c, e, k: np.where(e, e, np.nan), 1), "draw 0, strategy 'B'"),
        (lambda psa: utility.eib(psa, lambda c, e, k: e.mean(0), 1), "each draw and strategy"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(hta.InputError, match=message):
        call(benefits(A=[4, 4], B=[0, 9]))
