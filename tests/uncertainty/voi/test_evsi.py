import numpy as np
import pytest
from scipy import stats

import hta
from hta import voi
from hta.uncertainty.voi.designs import TrackedTheta
from tests.uncertainty.voi.problems import psa_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DRAWS = 10_000
SIZES = np.array([3, 10, 30, 100, 1000])


def value(benefits, chances=None):
    """The value of information from posterior mean benefits by (strategy, data set)."""
    benefits = np.vstack([np.zeros(np.shape(benefits)[-1]), benefits])
    return np.average(benefits.max(axis=0), weights=chances) - np.average(benefits, 1, chances).max()


def assert_near(result, expected):
    """Five standard errors allow for the several sizes, and for an expected value that is simulated too."""
    assert (abs(result["estimate"] - expected) <= 5 * result["se"]).all()
    assert (result["se"] < 0.05 * result["evppi"]).all()


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def test_normal_outcome_with_a_bent_benefit_and_four_strategies(rng):
    mu, other = rng.standard_normal((2, DRAWS))
    psa = psa_of([mu + other, -mu - 0.2, mu**2 - 1.3], {"mu": mu, "other": other})
    z = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    resolved = SIZES / (SIZES + 16)
    expected = [value([r**0.5 * z, -(r**0.5) * z - 0.2, r * z * z - r - 0.3]) for r in resolved]
    assert_near(hta.evsi(psa, voi.normal("mu", sd=4), SIZES, 1), expected)


def test_two_binary_arms(rng):
    a, b = rng.beta(2, 8, DRAWS), rng.beta(3, 7, DRAWS)
    expected = []
    for n in SIZES:
        events = np.arange(n + 1)
        chances = np.outer(stats.betabinom.pmf(events, n, 2, 8), stats.betabinom.pmf(events, n, 3, 7))
        expected.append(
            value((((3 + events) - (2 + events[:, None])) / (10 + n) - 0.08).ravel(), chances.ravel())
        )
    result = hta.evsi(psa_of(b - a - 0.08, {"a": a, "b": b}), voi.binary("a", lambda p: p.b), SIZES, 1)
    assert_near(result, expected)
    assert result.attrs["informs"] == ["a", "b"]


def test_counts_with_a_skewed_prior(rng):
    rate, events = rng.gamma(0.7, 1 / 5, DRAWS), np.arange(20_000)
    expected = [
        value((0.7 + events) / (5 + 2 * n) - 0.1, stats.nbinom.pmf(events, 0.7, 5 / (5 + 2 * n)))
        for n in SIZES
    ]
    assert_near(
        hta.evsi(psa_of(rate - 0.1, {"rate": rate}), voi.count("rate", follow_up=2), SIZES, 1), expected
    )


@pytest.mark.parametrize("shape", [1, 1.5])
def test_survival_against_patients_simulated_one_by_one(rng, shape):
    rate, expected = rng.gamma(4, 1 / 10, 2 * DRAWS), []
    for n in SIZES[:4]:
        times = rng.weibull(shape, (len(rate), n)) / rate[:, None] ** (1 / shape)
        events, exposure = (times < 2).sum(axis=1), (np.minimum(times, 2) ** shape).sum(axis=1)
        expected.append(value((10 + exposure) / (3 + events) - 3))  # the posterior mean of 1 / rate
    psa = psa_of(1 / rate[:DRAWS] - 3, {"rate": rate[:DRAWS]})
    assert_near(hta.evsi(psa, voi.survival("rate", follow_up=2, shape=shape), SIZES[:4], 1), expected)


def test_an_uncertain_sd_is_informed_too(rng):
    variance, share = 8 / rng.chisquare(10, DRAWS), rng.beta(19 / 2, 5, 200_000)
    psa = psa_of(variance - 0.9, {"sd": variance**0.5})
    assert_near(hta.evsi(psa, voi.normal(0.0, sd="sd"), 20, 1), value(8 / (1 - share) / 27 - 0.9))


def test_a_plain_function_gives_one_rising_curve_below_its_evppi(rng):
    mu, other = rng.standard_normal((2, DRAWS))
    psa = psa_of(mu + 2 * other, {"theta": mu, "other": other})
    sizes = np.arange(0, 401)
    result = hta.evsi(psa, lambda p, n, rng: {"mean": rng.normal(p.theta, 5 / n**0.5)}, sizes, [1, 3])
    curve = result["estimate"].sel(wtp=1).values
    assert curve[0] == 0
    assert (np.diff(curve) > 0).all()
    exact = np.sqrt(sizes / (sizes + 25) / 2 / np.pi)
    # The fitted curve's bend has a standard error of 7%. Unsmoothed estimates would jump 50 times as much.
    assert np.abs(np.diff(curve[20:], 2)).max() < (1 + 4.5 * 0.07) * np.abs(np.diff(exact[20:], 2)).max()
    assert (result["estimate"] <= hta.evppi(psa, "theta", [1, 3])["estimate"]).all()
    assert (abs(curve - exact) <= 5 * result["se"].sel(wtp=1)).all()


def test_the_seed_fixes_the_result(rng):
    x = rng.standard_normal(500)
    first, again, other = (
        hta.evsi(psa_of(x, {"x": x}), voi.normal("x", sd=3), 5, 1, seed=s) for s in (1, 1, 2)
    )
    assert first.identical(again)
    assert not first.equals(other)


def test_a_design_cannot_alter_theta():
    theta = hta.combine({"x": np.zeros(5)})
    x = TrackedTheta(theta).x
    x += 1
    assert not theta.x.any()


@pytest.mark.parametrize(
    ("design", "sizes", "message"),
    [
        (voi.binary("x"), 10, "probability 'x' is .* in draw .*, outside 0 to 1"),
        (voi.count("y"), 10, "Unknown parameter 'y'"),
        (voi.normal("x", sd=1), 2.5, "whole number"),
        (lambda p, n, rng: p.x.mean(), 10, "one row for each"),
        (lambda p, n, rng: p.x * np.nan, 10, "is nan in draw 0"),
        (lambda p, n, rng: rng.random(p.draw.size), 10, "reads no parameter"),
        ("binary", 10, "A design is"),
    ],
)
def test_bad_designs(rng, design, sizes, message):
    x = rng.standard_normal(200)
    with pytest.raises(hta.InputError, match=message):
        hta.evsi(psa_of(x, {"x": x}), design, sizes, 1)
