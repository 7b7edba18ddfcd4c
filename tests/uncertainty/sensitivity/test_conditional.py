import numpy as np
import pandas as pd
import pytest

import hta
from hta import sensitivity


def correlated(seed, draws=4_000, weighted=False):
    """Incremental net benefit x + y with correlation −0.8, so that its mean given x is 0.2 x."""
    x, noise = np.random.default_rng(seed).normal(size=(2, draws))
    noise += 0.5 * weighted
    effect = pd.DataFrame({"Old": 0.0, "New": x - 0.8 * x + 0.6 * noise})
    return hta.PSA(effect * 0, effect, {"x": x, "k": 1}, weights=np.exp(-0.5 * noise) if weighted else None)


@pytest.mark.parametrize("weighted", [False, True])
def test_it_respects_correlation_and_its_errors_are_calibrated(weighted):
    scores = []
    for seed in range(40):
        result = sensitivity.probabilistic_one_way(correlated(seed, weighted=weighted), "x", 1, bins=10)
        new = result.sel(strategy="New")
        scores += ((new["estimate"] - 0.2 * new["value"]) / new["se"]).values.tolist()
    assert np.mean(scores) == pytest.approx(0, abs=4.5 / np.sqrt(len(scores)))
    assert np.std(scores) == pytest.approx(1, abs=4.5 / np.sqrt(2 * len(scores)))


def test_a_discrete_parameter_has_a_band_for_each_value():
    arm = np.tile([0, 0, 0, 1], 100)
    effect = pd.DataFrame({"Old": 0.5, "New": arm})
    result = sensitivity.probabilistic_one_way(hta.PSA(effect * 0, effect, {"arm": arm}), "arm", 1)
    assert result["best"].values.tolist() == ["Old", "New"]
    np.testing.assert_allclose(result["share"], [0.75, 0.25])
    np.testing.assert_allclose(result["probability_best"], np.eye(2))


def test_bad_input():
    with pytest.raises(hta.InputError, match="constant"):
        sensitivity.probabilistic_one_way(correlated(1), "k", 1)
    with pytest.raises(hta.InputError, match="20 bins need 200 draws"):
        sensitivity.probabilistic_one_way(correlated(1, 50), "x", 1)
