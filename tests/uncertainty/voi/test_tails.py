"""Parameters that act in only some of the draws: caps, floors, steps, bands and switches."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hta
from hta.core.monte_carlo import Sampling
from hta.uncertainty.voi.regression import Variable, regress
from tests.uncertainty.voi.problems import psa_of
from tests.uncertainty.voi.random_models import FAMILIES, WTP, RandomModel, trials

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assert_near(result, expected):
    assert (abs(result["estimate"] - expected) <= 4.5 * result["se"]).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_random_models_through_evaluate_and_from_a_file(family, tmp_path):
    found = trials(family, [0, 1], 4_000, tmp_path)
    assert_near(found, found["exact"])
    assert found["se"].sum() < 0.25 * found["exact"].sum()


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::hta.ModelWarning")
@pytest.mark.parametrize(("draws", "models"), [(1_000, 20), (4_000, 10), (40_000, 3)])
def test_intervals_cover_in_random_models(draws, models, tmp_path):
    """This is a small version of `tests.benchmarks.voi_coverage`, on other seeds."""
    found = pd.concat({name: trials(name, range(500, 500 + models), draws, tmp_path) for name in FAMILIES})
    errors = (found["estimate"] - found["exact"]).abs() / found["se"]
    covered = errors <= 1.96
    assert covered.sum() >= stats.binom.ppf(1e-4, len(covered), 0.95)
    assert covered.groupby(level=0).sum().min() >= stats.binom.ppf(1e-4, models, 0.95)
    assert errors.max() < 5
    assert errors.median() > 0.25  # Exact standard errors would give 0.67.


@pytest.mark.parametrize("family", ["steps", "interactions"])
def test_the_exact_values_agree_with_nested_monte_carlo(family):
    models = (RandomModel(family, seed) for seed in range(100))
    model = next(each for each in models if not each.correlation)
    nested = hta.voi.nested_evppi(
        model.economics, model.draw(50_000), model.group, WTP, outer=10_000, inner=40
    )
    assert_near(nested, model.exact)
    assert nested["se"] < 0.1 * model.exact


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_capacity_limit_is_ranked_first_and_a_study_of_it_has_value(better):
    sign = 1 if better == "higher" else -1

    def economics(p):
        cost = p.price + 12_000 * (p.demand > 0.8)
        return {
            "Old": hta.Outcome(effect=3, better=better),
            "New": hta.Outcome(cost=cost, effect=3 + sign * p.gain, better=better),
        }

    demand, price, gain = np.random.default_rng(1).normal([0, 6_000, 0.5], [1, 800, 0.1], (10_000, 3)).T
    psa = hta.evaluate(economics, {"price": price, "gain": gain, "demand": demand})
    ranking = hta.voi.ranking(psa, 20_000).rename(columns={"evppi": "estimate"})
    exact = 8_000 * stats.norm.sf(0.8)
    assert ranking.index[0] == "demand"
    assert_near(ranking.head(1), exact)
    assert_near(hta.evppi(psa, "demand", 20_000, method="gam"), exact)
    assert_near(hta.voi.nested_evppi(economics, psa, "demand", 20_000, outer=2_000, inner=20), exact)

    # A study of one person with an sd of 1 halves the variance of demand.
    def loss_avoided(mean):
        return max(12_000 * stats.norm.sf(0.8, mean, 0.5**0.5) - 4_000, 0)

    of_study = stats.norm.expect(loss_avoided, scale=0.5**0.5, lb=0, ub=6)
    assert_near(hta.evsi(psa, hta.voi.normal("demand", sd=1), 1, 20_000), of_study)


def test_one_huge_draw_that_changes_the_current_choice_widens_the_error():
    x = np.exp(1.5 * stats.norm.ppf(np.arange(0.5, 1_000) / 1_000))
    x[-1] = 2_000  # About one sample in 5,000 has a draw as large. It lifts the mean from 3 to 5.
    x = np.random.default_rng(1).permutation(x)
    exact = np.exp(1.5**2 / 2) * stats.norm.cdf(1.5 - np.log(4.5) / 1.5) - 4.5 * stats.norm.sf(
        np.log(4.5) / 1.5
    )
    assert_near(hta.evppi(psa_of(x - 4.5, {"x": x}), "x", 1), exact)


def test_a_fixed_price_does_not_hide_a_band():
    x = np.random.default_rng(1).random(4_000)
    effect = pd.DataFrame({"Old": 0.0, "New": 0.3 - 0.9 * (abs(x - 0.4) < 0.05)})
    psa = hta.PSA(0 * effect + [0, 1_234.56], effect, {"x": x})
    assert_near(hta.evppi(psa, "x", 20_000), 0.1 * (1_234.56 + 0.6 * 20_000))


@pytest.mark.parametrize("group", [["x"], ["x", "y"]])
def test_a_band_of_a_few_draws_counts_even_if_its_flag_is_a_parameter(group):
    rng = np.random.default_rng(1)
    x = rng.permutation(1_000) / 1_000
    y, noise = rng.standard_normal((2, 1_000))
    flag = 1.0 * (abs(x - 0.3035) < 0.004)
    psa = psa_of(1 - 11 * flag + 0.3 * noise, {"x": x, "y": y, "noise": noise, "flag": flag})
    assert hta.evppi(psa, group, 1)["estimate"] == pytest.approx(8 * 10 / 1_000, rel=0.1)


@pytest.mark.filterwarnings("ignore::hta.ModelWarning")
def test_a_switch_in_another_parameter_makes_no_band():
    x, other = np.random.default_rng(1).random((2, 40_000))
    assert hta.evppi(psa_of(1 - 3 * (other < 0.2), {"x": x}), "x", 1)["estimate"] < 1e-4


def test_a_step_is_placed_to_within_a_draw_or_two():
    x, noise = np.random.default_rng(1).standard_normal((2, 20_000))
    sampling = Sampling.of(x, weights=np.ones(20_000))
    fit = regress([Variable(x, sampling.weights)], 10 * (x[None] > 0.123) + 0.3 * noise, sampling)
    assert np.count_nonzero((fit.fitted[0] > 5) != (x > 0.123)) <= 2  # A bin there holds 44 draws.


def test_a_limit_on_a_product_is_followed_closely():
    patients, doses, price, noise = np.random.default_rng(1).standard_normal((4, 20_000))
    theta = {"patients": np.exp(patients / 2), "doses": np.exp(doses / 2), "price": np.exp(price / 2)}
    over_budget = theta["patients"] * theta["doses"] * theta["price"] > 3
    benefit = 1 - 6 * over_budget + 0.2 * noise
    result = hta.evppi(psa_of(benefit, theta), list(theta), 1)
    # Against the true rule on the same draws, only the regression's own error is left.
    assert abs(result["estimate"] + (benefit * over_budget).mean()) < 0.5 * result["se"]


def test_a_study_of_a_band_is_worth_nothing_until_it_can_find_the_band():
    x, noise = np.random.default_rng(1).standard_normal((2, 20_000))
    psa = psa_of(1 - 3 * (abs(x - 0.4) < 0.15) + 0.5 * noise, {"x": x, "noise": noise})
    sizes = np.array([1, 10, 50, 100, 200, 500, 1_000, 5_000])
    resolved = (sizes / (sizes + 25))[:, None]
    posterior = stats.norm(
        resolved**0.5 * stats.norm.ppf(np.arange(0.5, 5_000) / 5_000), (1 - resolved) ** 0.5
    )
    exact = np.maximum(3 * (posterior.cdf(0.55) - posterior.cdf(0.25)) - 1, 0).mean(axis=1)
    result = hta.evsi(psa, hta.voi.normal("x", sd=5), sizes, 1)
    assert_near(result, exact)
    assert (np.diff(result["estimate"]) >= 0).all()
    assert result["se"].max() < 0.05 * exact[-1]


@pytest.mark.parametrize("method", ["adaptive", "gam"])
def test_an_unlucky_sample_of_a_rare_harm_gives_no_confident_zero(method):
    """In this sample hardly any harm is large. The value of knowing its size is that of a call option."""
    rng = np.random.default_rng(30)
    harm, size = rng.random(10_000) < 0.01, rng.lognormal(np.log(2), 0.7, 10_000)
    theta = {
        "harm": 1.0 * harm,
        "size": size,
        "cost": rng.gamma(25, 40, 10_000),
        "gain": rng.normal(0.1, 0.02, 10_000),
    }
    psa = hta.evaluate(
        lambda p: {"A": hta.Outcome(), "B": hta.Outcome(p.cost, p.gain - p.harm * p["size"])}, theta
    )
    exact = stats.lognorm(0.7, scale=400).expect(lambda loss: loss - 1_000, lb=1_000)
    value = hta.evppi(psa, "size", 20_000, method=method)
    assert abs(value.estimate - exact) < 3 * value.se
