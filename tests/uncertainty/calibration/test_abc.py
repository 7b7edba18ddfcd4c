import numpy as np
import pytest
from scipy import stats

import hta
from hta import calibration, dist

UNIT = dist.uniform(0, 1)
STANDARD_ERRORS = 4.5
RARELY = 2 * stats.norm.sf(STANDARD_ERRORS)


def signups(p, rng):
    return {"A": rng.binomial(16, p.a), "B": rng.binomial(16, p.b)}


def test_the_subscription_example(published):
    theta = calibration.abc(signups, {"a": UNIT, "b": UNIT}, {"A": 6, "B": 10}, draws=20_000)
    assert calibration.summary(theta)["tolerance"].item() == 0
    assert stats.kstest(theta.a, stats.beta(7, 11).cdf).pvalue > RARELY
    assert stats.kstest(theta.b, stats.beta(11, 7).cdf).pvalue > RARELY
    psa = hta.evaluate(lambda p: {"A": hta.Outcome(30, p.a), "B": hta.Outcome(300, p.b)}, theta)
    b_is_higher = theta.b > theta.a
    a_earns_more = hta.ceac(psa, 1000).sel(strategy="A")
    evpi = hta.evpi(psa, 1000)
    for quantity, expected, ours, se in [
        ("P(rate B > rate A)", 0.91532, b_is_higher.mean(), stats.sem(b_is_higher.values)),
        ("P(A earns more)", 0.60811, a_earns_more["estimate"], a_earns_more["se"]),
        ("EVPI", 41.9396, evpi["estimate"], evpi["se"]),
    ]:
        published(
            "Subscriptions by ABC",
            quantity,
            expected=expected,
            ours=ours,
            tolerance=STANDARD_ERRORS * float(se),
            source="conjugacy",
        )


def test_an_informative_prior():
    prior = {"a": dist.beta(3, 25)}
    theta = calibration.abc(lambda p, rng: rng.binomial(16, p.a), prior, {"A": 6}, draws=10_000)
    a = theta.a.values
    for values, mean in [(a < 0.10044, 0.025), (a < 0.33401, 0.975), (a, 0.204545)]:
        assert values.mean() == pytest.approx(mean, abs=STANDARD_ERRORS * stats.sem(values))


def test_continuous_data_need_no_tolerance():
    prior = {"x": dist.normal(mean=[0, 0, 0], sd=1)}
    draws, sd = 4_000, 101**-0.5
    theta = calibration.abc(
        lambda p, rng: rng.normal(p.x, 0.1), prior, {"y": [1, 0, -1]}, draws=draws, max_evaluations=10**6
    )
    # The model is normal, so the linear adjustment is exact and only Monte Carlo error is left.
    allowed = STANDARD_ERRORS / np.sqrt(draws)
    np.testing.assert_allclose(theta.x.mean("draw"), np.array([1, 0, -1]) / 1.01, atol=allowed * sd)
    np.testing.assert_allclose(theta.x.std("draw"), sd, rtol=allowed / np.sqrt(2))


def test_a_tolerance_is_plain_rejection():
    theta = calibration.abc(lambda p, rng: p.a, {"a": UNIT}, {"y": 0.5}, tolerance=0.2, draws=10_000)
    assert stats.kstest(theta.a, stats.uniform(0.3, 0.4).cdf).pvalue > RARELY


@pytest.mark.parametrize(("options", "message"), [({"tolerance": 0}, "Only 0 of"), ({}, "comes near")])
def test_data_out_of_reach(options, message):
    with pytest.raises(hta.ConvergenceError, match=message):
        calibration.abc(
            signups, {"a": UNIT, "b": UNIT}, {"A": 40}, draws=100, max_evaluations=20_000, **options
        )
