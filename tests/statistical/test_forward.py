"""Whatever `pm.draw` can draw, `hta.fit` draws from the same distribution."""

import numpy as np
import pymc as pm
import pytest

import hta

from .monte_carlo import assert_mean, assert_moments

GRID = np.linspace(0, 1, 50)
NEIGHBOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0.0]])
SCALES = np.array([1.0, 2, 3])
# The mean of a half-t with 8 degrees of freedom and a scale of 1.
HALF_T_MEAN = 0.883883

# Each is a function of a parent that is always 1, or of the number 1, with its mean or that of its square.
DISTRIBUTIONS = {
    "half t": (lambda one: pm.HalfStudentT("x", 8, sigma=one * SCALES), 1, HALF_T_MEAN * SCALES),
    "Dirac": (lambda one: pm.DiracDelta("x", one * SCALES), 1, SCALES),
    "interpolated": (lambda one: pm.Interpolated("x", GRID, 2 * GRID), 1, 2 / 3),
    "stick": (lambda one: pm.StickBreakingWeights("x", 2.0 * one, 2), 1, [1 / 3, 2 / 9, 4 / 9]),
    "CAR": (
        lambda one: pm.CAR("x", np.zeros(3), NEIGHBOURS, 0.5, one),
        2,
        np.diag(np.linalg.inv(np.diag([1, 2, 1]) - 0.5 * NEIGHBOURS)),
    ),
    "Wishart": (lambda one: pm.Wishart("x", 5, one * np.eye(2)), 1, 5 * np.eye(2)),
    "multivariate t": (lambda one: pm.MvStudentT("x", 8, mu=one * SCALES, scale=np.eye(3)), 1, SCALES),
}


@pytest.mark.filterwarnings("ignore:The Wishart distribution", "ignore:divide by zero")
@pytest.mark.parametrize("has_parent", [False, True])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_distributions_that_cannot_take_many_draws_at_once(name, has_parent):
    build, power, expected = DISTRIBUTIONS[name]
    with pm.Model() as model:
        build(pm.Uniform("one", 1, 1 + 1e-12) if has_parent else 1.0)
    assert_mean(hta.fit(model, draws=600)["x"] ** power, expected, rounding=1e-6)


def test_a_deterministic_with_its_own_random_numbers_passes_them_on():
    with pm.Model() as model:
        noise = pm.Deterministic("noise", pm.Normal("mean", 5, 3) + pm.Normal.dist(0, 4))
        pm.Deterministic("twice", 2 * noise)
        pm.Normal("child", noise, 0.1)
    theta = hta.fit(model, draws=1_000)
    assert np.allclose(theta["twice"], 2 * theta["noise"])
    assert_moments(theta["noise"] - theta["mean"], 0, 4)
    assert_moments(theta["child"] - theta["noise"], 0, 0.1)
