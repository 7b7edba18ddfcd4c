"""Few events, empty cells and full cells, under default settings."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hta
from hta.statistical.network.summaries import summary
from tests.statistical.monte_carlo import (
    ERRORS,
)
from tests.statistical.network.simulated import binomial_network, first_attempt

pytestmark = pytest.mark.filterwarnings("ignore::hta.ModelWarning")

LIKELIHOODS = {
    "logit": {"likelihood": "binomial"},
    "cloglog": {"likelihood": "binomial", "link": "cloglog"},
    "poisson": {"likelihood": "poisson", "exposure": "n"},
}
# Treatment 4 has no event anywhere, study 5 has none at all, and one arm of study 7 has nothing else.
SPARSE = pd.DataFrame(
    {
        "study": [1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7],
        "trt": [1, 2, 1, 2, 1, 2, 3, 3, 4, 1, 3, 1, 4, 2, 3],
        "r": [0, 3, 1, 0, 2, 0, 1, 4, 0, 0, 0, 1, 0, 5, 8],
        "n": [40, 41, 25, 25, 120, 118, 60, 90, 88, 30, 30, 200, 210, 9, 8],
    }
)


def built(frame, family, effects):
    return hta.network_meta_analysis(
        frame, effects=effects, treatment="trt", events="r", **LIKELIHOODS[family]
    )


@pytest.mark.parametrize("effects", ["fixed", "random"])
@pytest.mark.parametrize("family", LIKELIHOODS)
def test_empty_and_full_cells_converge_at_once(family, effects):
    theta = first_attempt(built(SPARSE, family, effects))
    assert (theta["d"].sel(treatment=4) < 0).mean() > 0.9
    assert np.isfinite(hta.network.model_fit(theta)).all()


def test_an_arm_with_no_events_against_quadrature():
    frame = pd.DataFrame({"study": 1, "trt": [1, 2], "r": [4, 0], "n": [100, 300]})
    ours = summary(first_attempt(built(frame, "poisson", "fixed"), draws=10_000)["d"], 0.95).loc[2]
    # Given the total, a flat baseline leaves the binomial chance that all four events fall in the first arm.
    d = np.linspace(-60, 10, 7001)
    posterior = stats.norm.pdf(d, 0, 10) / (1 + 3 * np.exp(d)) ** 4
    assert ours["mean"] == pytest.approx(np.average(d, weights=posterior), abs=ERRORS * ours["se"])


@pytest.mark.parametrize("seed", [1, *(pytest.param(x, marks=pytest.mark.long) for x in range(2, 12))])
def test_simulated_sparse_networks_converge_by_default_and_never_diverge(seed):
    rng = np.random.default_rng(seed)
    size, risk = rng.integers(2, 8), rng.choice([-4, -3, -2, 3])
    frame = binomial_network(3 * size, size, seed=seed, risk=risk, patients=(10, 150), spread=1.2)
    for family in LIKELIHOODS:
        for effects in ("fixed", "random"):
            model = built(frame, family, effects)
            assert hta.diagnostics(hta.fit(model, check=False))["divergences"].max() == 0
            assert hta.diagnostics(hta.fit(model))[["ess_bulk", "ess_tail"]].min(axis=None) >= 400
