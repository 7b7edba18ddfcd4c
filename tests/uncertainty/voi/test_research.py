import numpy as np
import pytest
from scipy import stats

import hta
from hta import voi
from tests.uncertainty.voi.problems import psa_of


def simulation_tolerance(probability):
    """4.5 standard errors of a share of 20,000 simulated studies, and three studies for a rare result."""
    return 4.5 * np.sqrt(probability * (1 - probability) / 20_000) + 3 / 20_000


@pytest.mark.parametrize(("rate", "expected"), [(0.035, 196_618.36), (0, 200_000)])
def test_population_value(rate, expected, published):
    ours = voi.Population(1_000, years=2, discount=rate).value(100)
    quantity = f"100 a person at {rate:.1%}"
    published(
        "1,000 people in each of two years",
        quantity,
        expected=expected,
        ours=ours,
        tolerance=0.005,
        source="closed form",
    )


def test_people_by_year_part_years_and_delay():
    assert voi.Population([10, 20, 40], discount=0.25).size() == pytest.approx(10 + 16 + 25.6)
    assert voi.Population(100, 2.5, discount=0).size([0, 0.25, 2.25, 9]).tolist() == [250, 225, 25, 0]
    for arguments, rate, message in [
        ((5, 2), 3.5, "0.035"),
        ((5,), 0, "years"),
        (([1, 2], 3), 0, "2 numbers"),
        ((-1, 2), 0, "people"),
    ]:
        with pytest.raises(hta.InputError, match=message):
            voi.Population(*arguments, discount=rate)


@pytest.fixture(scope="module")
def curve():
    mu = np.random.default_rng(1).standard_normal(20_000)
    return hta.evsi(psa_of(mu, {"mu": mu}), voi.normal(0, "mu", sd=10), range(0, 2_001, 10), [0, 100])


def test_the_best_size_is_that_of_the_closed_form(curve):
    population = voi.Population(1_000, 10, discount=0)
    net = voi.enbs(curve, population, fixed_cost=5_000, cost_per_person=40, delay=1, recruitment=1_000)
    n = curve["size"].values
    exact = 100 * np.sqrt(n / (n + 100) / 2 / np.pi) * (9_000 - 2 * n) - 5_000 * (n > 0) - 80 * n
    assert (abs(net["estimate"].sel(wtp=100) - exact) <= 5 * net["se"].sel(wtp=100)).all()
    best = voi.best_size(net)
    assert best.loc[0, "size"] == 0
    assert exact[n == best.loc[100, "size"]] > 0.995 * exact.max()
    assert best.loc[100, "smallest"] < n[exact.argmax()] < best.loc[100, "largest"]
    assert voi.best_size(net.sel(wtp=100, size=[20, 10]))[["size", "at_limit"]].values.tolist() == [
        [20, True]
    ]
    assert population.value(curve)["evppi"].sel(wtp=100) == 10_000 * curve["evppi"].sel(wtp=100)


def test_a_curve_keeps_its_design_without_its_attrs(curve):
    population = voi.Population(1_000, 10, discount=0)
    bare = curve.sel(wtp=100).drop_attrs()
    net = voi.enbs(bare, population, fixed_cost=0, cost_per_person=1)
    assert net["cost"].sel(size=10) == 20
    assert (net["design"].item(), net["informs"].item()) == ("Normal outcome, two arms", "mu")
    assert hta.plots.enbs(net).lines[0].get_label() == "Normal outcome, two arms"
    with pytest.raises(hta.InputError, match="result of hta.evsi"):
        voi.enbs(net, population, fixed_cost=0, cost_per_person=1)


@pytest.mark.parametrize("direction", ["higher", "lower", "either"])
def test_assurance_and_power_match_their_closed_forms(direction):
    theta = hta.combine({"gain": hta.dist.normal(mean=0.2, sd=0.25)}, draws=20_000)
    table = voi.assurance(theta, voi.normal(0, "gain", sd=1), [25, 400], direction=direction)
    se = np.sqrt(2 / table.index.to_numpy())
    signs = {"higher": [1], "lower": [-1], "either": [1, -1]}[direction]
    # Power is taken at the mean of these very draws.
    for column, mean, spread in (
        ("assurance", 0.2, np.hypot(se, 0.25)),
        ("power", float(theta.gain.mean()), se),
    ):
        expected = sum(stats.norm.cdf((sign * mean - 1.96 * se) / spread) for sign in signs)
        assert (abs(table[column] - expected) <= simulation_tolerance(expected)).all()


@pytest.mark.parametrize("arms", [["a"], ["a", "a"]])
@pytest.mark.parametrize(
    "design",
    [voi.binary, voi.count, lambda *a: voi.survival(*a, follow_up=2), lambda *a: voi.normal(*a, sd="a")],
)
def test_each_test_has_its_size_when_there_is_no_effect(design, arms):
    table = voi.assurance({"a": 0.3}, design(*arms), 300, null=0.3 if len(arms) == 1 else None)
    # Whole counts move the exact size of a score test by up to 0.001.
    assert table["power"].item() == pytest.approx(0.05, abs=simulation_tolerance(0.05) + 0.001)


def test_power_for_two_proportions_matches_the_usual_formula():
    expected = stats.norm.cdf((0.2 * 93**0.5 - 1.96 * (2 * 0.4 * 0.6) ** 0.5) / (0.21 + 0.25) ** 0.5)
    table = voi.assurance({"a": 0.5, "b": 0.3}, voi.binary("a", "b"), 93, direction="lower")
    # The formula treats counts as normal, which is good to 0.001 here.
    assert table["power"].item() == pytest.approx(expected, abs=simulation_tolerance(expected) + 0.001)
    with pytest.raises(hta.InputError, match="needs null"):
        voi.assurance({"a": 0.5}, voi.binary("a"), 93)
