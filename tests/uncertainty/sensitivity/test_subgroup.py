import numpy as np
import pytest
import xarray as xr

import hta
from hta import sensitivity

GAIN = xr.DataArray([1.0, 4.0], coords={"subgroup": ["mild", "severe"]})
THETA = {"x": np.array([0.5, 1.5] * 20), "severe": np.array([0.1, 0.4] * 20)}


def psa_with(shares):
    def economics(p):
        model = {"transitions": {"alive": {}}, "start": "alive", "cycles": 1, "subgroups": shares(p)}
        return {
            "Old": hta.markov(**model, utilities={"alive": 0.1}),
            "New": hta.markov(**model, utilities={"alive": 0.1 + 0.1 * p.x * GAIN}, entry_cost=200),
        }

    return hta.evaluate(economics, THETA)


def test_subgroups_by_hand():
    psa = psa_with(lambda p: {"mild": 0.75, "severe": 0.25})
    new = sensitivity.subgroups(psa, 1_000).xs("New", level="strategy")
    np.testing.assert_allclose(
        new[["weight", "incremental_net_benefit", "icer"]], [[0.75, -100, 2000], [0.25, 200, 500]]
    )
    assert new["best"].tolist() == [False, True]
    value = sensitivity.value_of_stratification(psa, [100, 1_000, 1_500, 5_000])
    np.testing.assert_allclose(value["estimate"], [0, 0.25 * 200, 0.75 * 50, 0], atol=1e-9)


def test_uncertain_shares_keep_their_correlation():
    psa = psa_with(lambda p: {"mild": 1 - p.severe, "severe": p.severe})
    # The best single strategy is Old, so stratifying gains what the severe gain: 0 or 400.
    assert sensitivity.value_of_stratification(psa, 1_000)["estimate"] == pytest.approx(0.4 * 400 / 2)


def test_weighted_draws():
    psa = psa_with(lambda p: {"mild": 0.75, "severe": 0.25}).reweight(THETA["x"] > 1)
    assert sensitivity.subgroups(psa, 1_000).loc[
        ("severe", "New"), "incremental_net_benefit"
    ] == pytest.approx(400)


@pytest.mark.parametrize("analysis", [sensitivity.subgroups, sensitivity.value_of_stratification])
def test_a_model_without_subgroups(analysis):
    with pytest.raises(hta.InputError, match="no results by subgroup"):
        analysis(hta.PSA({"A": [1, 2]}, {"A": [1, 2]}), 1)
