import arviz
import numpy as np
import pytest
from scipy import signal, stats

import hta
from hta.core.chains import mixing
from hta.statistical.importance import pareto_smooth

rng = np.random.default_rng(1)
NOISE = rng.normal(size=(4, 1000))
SERIES = {
    "independent": NOISE,
    "sticky": signal.lfilter([1], [1, -0.9], NOISE),
    "antithetic": signal.lfilter([1], [1, 0.4], NOISE),
    "shifted": NOISE + 0.2 * np.arange(4)[:, None],
    "unequal spreads": NOISE * np.arange(1, 5)[:, None],
    "counts": rng.poisson(20, (4, 1001)),
}


@pytest.mark.parametrize("values", SERIES.values(), ids=SERIES)
def test_diagnostics_equal_arviz(values):
    r_hat, bulk, tail = mixing(values)[:, 0]
    assert r_hat == pytest.approx(float(arviz.rhat(values)), abs=1e-6)
    assert bulk == pytest.approx(float(arviz.ess(values, method="bulk")), rel=0.02)
    assert tail == pytest.approx(float(arviz.ess(values, method="tail", prob=(0.05, 0.95))), rel=0.03)


def test_constants_pass_but_chains_stuck_apart_do_not():
    assert np.isnan(mixing(np.zeros((4, 100)))).all()
    assert mixing(np.arange(4.0)[:, None] * np.ones(100))[0, 0] > 100
    assert mixing(1e-20 * SERIES["shifted"])[0, 0] > 1.01


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_k_finds_the_tail(shape):
    ratios = stats.genpareto(shape).rvs((4000, 60), random_state=1)
    weights, k = pareto_smooth(np.log(ratios))
    # Each of 60 estimates is from a tail of 190 draws, and is drawn towards 0.5 with the weight of 10 more.
    expected = (190 * shape + 10 * 0.5) / 200
    error = (1 + shape) / np.sqrt(190 * 60)
    assert k.mean() == pytest.approx(expected, abs=4.5 * error + 1 / 190)  # The estimator's bias is O(1 / n).
    assert np.exp(weights).sum(axis=0) == pytest.approx(1)


def test_equal_weights_are_safe_and_a_few_survivors_are_not():
    weights, k = pareto_smooth(np.full(1000, 3.0))
    assert (np.exp(weights), k) == (pytest.approx(0.001), -np.inf)
    assert pareto_smooth(np.where(np.arange(1000) < 5, 0, -np.inf))[1] == np.inf
    with pytest.raises(hta.InputError, match="NaN"):
        pareto_smooth(np.full(100, np.nan))
