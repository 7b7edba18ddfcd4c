import numpy as np
import pytest

import hta


@pytest.mark.parametrize("correlation", [-0.8, 0.8])
def test_the_error_of_an_icer_is_its_spread_over_repeated_analyses(correlation):
    repeats, draws = 2_000, 4_000
    first, second = np.random.default_rng(1).standard_normal((2, repeats, draws))
    effect = 0.5 + 0.2 * first
    cost = 10_000 + 4_000 * (correlation * first + np.sqrt(1 - correlation**2) * second)
    # The spread is known to 1 / √(2 × repeats), and one analysis estimates it to within about 1 / √draws.
    tolerance = 4.5 * np.sqrt(1 / (2 * repeats) + 1 / draws)
    spread = pytest.approx(np.std(cost.mean(axis=1) / effect.mean(axis=1)), rel=tolerance)
    psa = hta.PSA({"Old": np.zeros(draws), "New": cost[0]}, {"Old": np.zeros(draws), "New": effect[0]})
    assert hta.incremental(psa).loc["New", "icer_se"] == spread
    assert hta.pairwise(psa).loc["New", "icer_se"] == spread
    assert hta.break_even(psa)["se"].item() == spread
