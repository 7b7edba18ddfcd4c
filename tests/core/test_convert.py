import numpy as np
import pytest
import xarray as xr

import hta
from hta import convert


def test_known_values():
    assert convert.apply_odds_ratio(0.2, 2) == pytest.approx(1 / 3)
    assert convert.apply_hazard_ratio(0.2, 2) == pytest.approx(0.36)
    assert convert.apply_hazard_ratio(1.0, 0.5) == 1
    assert convert.apply_relative_risk(0.2, 2) == pytest.approx(0.4)
    assert convert.rescale(0.75, over=2, to=1) == pytest.approx(0.5)
    assert convert.probability(1e-20) == 1e-20
    assert convert.years(18, "months") == 1.5


def test_conversions_invert_one_another():
    rng = np.random.default_rng(1)
    risk, ratio = (xr.DataArray(rng.uniform(0.01, top, 200), dims="draw") for top in (0.9, 3))
    xr.testing.assert_allclose(convert.probability(convert.rate(risk, 5), 5), risk)
    xr.testing.assert_allclose(convert.odds_ratio(convert.apply_odds_ratio(risk, ratio), risk), ratio)
    xr.testing.assert_allclose(convert.hazard_ratio(convert.apply_hazard_ratio(risk, ratio), risk), ratio)


def test_competing_risks_match_simulated_first_events():
    times = np.random.default_rng(1).exponential([1 / 2, 1 / 3], (400_000, 2))
    first = (times[:, 0] < times[:, 1]) & (times[:, 0] < 0.25)
    se = first.std() / np.sqrt(len(first))
    assert convert.competing_risks({"a": 2, "b": 3}, 0.25)["a"] == pytest.approx(first.mean(), abs=4.5 * se)
    assert convert.competing_risks({"a": 0.0, "b": 0.0}) == {"a": 0, "b": 0}


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: convert.apply_relative_risk(xr.DataArray([0.1, 0.6], {"draw": [7, 8]}), 2), "1.2 at draw 8"),
        (lambda: convert.rate(20), "from 0 to 1"),
        (lambda: convert.apply_hazard_ratio(0.1, -0.3), "exponentiate"),
        (lambda: convert.probability(np.nan), "is nan"),
        (lambda: convert.rescale(0.1, over=0, to=1), "above 0"),
        (lambda: convert.years(1, "fortnight"), "Unknown time unit"),
    ],
)
def test_bad_input(attempt, words):
    with pytest.raises(hta.InputError, match=words):
        attempt()
