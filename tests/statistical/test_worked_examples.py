"""Small problems whose answers are known exactly, by conjugacy or quadrature."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hta
from hta import comparison, dist, models, priors
from tests.statistical.monte_carlo import (
    ERRORS,
    assert_mean,
    mean_and_error,
)

CASES = Path(__file__).parents[2] / "case_studies"
EXACT = "Conjugacy or quadrature"


def script(name):
    return runpy.run_path(str(CASES / name / "study.py"))


def test_subscription(published):
    check = partial(published, "Subscription", source=EXACT)
    case = script("subscription")
    psa = case["study"].run().psa
    rate, exact = psa.parameters.rate, models.exact_posterior(case["sign_up"])
    assert models.probability_greater(exact["B"], exact["A"]).estimate == pytest.approx(0.91532, abs=1e-5)
    profit = hta.net_benefit(psa, 1000)
    for quantity, expected, found in [
        (
            "P(B's rate is higher)",
            0.91532,
            models.probability_greater(rate.sel(campaign="B"), rate.sel(campaign="A")),
        ),
        ("Expected profit, A", 358.889, profit.sel(strategy="Method A")),
        ("Expected profit, B", 311.111, profit.sel(strategy="Method B")),
        ("P(A earns more)", 0.60811, hta.ceac(psa, 1000).sel(strategy="Method A")),
        ("EVPI", 41.9396, hta.evpi(psa, 1000)),
    ]:
        check(quantity, expected=expected, ours=found.estimate, tolerance=ERRORS * found.se)


def test_subscription_with_an_expert(published):
    after = priors.update(dist.beta(3, 25), events=6, n=16)
    published(
        "Subscription",
        "A's mean with an expert",
        expected=0.204545,
        ours=after.mean,
        tolerance=1e-6,
        source=EXACT,
    )
    assert after.interval() == pytest.approx((0.10044, 0.33401), abs=1e-5)


@pytest.mark.parametrize(
    ("prior", "signed_up"), [(dist.beta(1, 1), 6), (dist.beta(1, 1), 10), (dist.beta(3, 25), 6)]
)
def test_rejection_abc_gives_the_same_posteriors(prior, signed_up):
    theta = hta.calibration.abc(
        lambda p, rng: {"signed_up": rng.binomial(16, p.rate)},
        {"rate": prior},
        {"signed_up": signed_up},
        tolerance=0,
    )
    exact = priors.update(prior, events=signed_up, n=16)
    levels = np.array([0.025, 0.5, 0.975])
    error = np.sqrt(levels * (1 - levels) / theta.sizes["draw"])
    assert (np.abs(exact.cdf(np.quantile(theta.rate, levels)) - levels) < 4.5 * error).all()


def test_drug_response(published):
    prior = priors.from_moments(0.4, 0.1, "beta")
    assert prior.parameters == pytest.approx({"alpha": 9.2, "beta": 13.8})
    with pytest.warns(hta.ModelWarning, match="conflicts with the data"):
        model = models.proportions(pd.DataFrame({"events": [150], "n": [200]}), prior=prior)
    assert models.exact_posterior(model).interval() == pytest.approx((0.65298, 0.77119), abs=1e-5)
    mean, error = mean_and_error(hta.fit(model).p)
    published(
        "Drug response",
        "Posterior mean",
        expected=0.713901,
        ours=mean,
        tolerance=ERRORS * error,
        source=EXACT,
    )
    assert priors.predictive_check(model)["p_value"].item() < 0.01


def test_vaccine(published):
    check = partial(published, "Vaccine", source=EXACT)
    case = script("vaccine_evidence")
    table = comparison.model_probabilities(case["models"], case["scepticism"])
    assert set(table["method"]) == {"exact"}
    assert np.exp(table["log_marginal_likelihood"]).tolist() == pytest.approx(
        [0.00096077, 0.00293255], abs=1e-8
    )
    check("Bayes factor", expected=3.0523, ours=table["bayes_factor"].iloc[1], tolerance=1e-4)
    check("Probability of an effect", expected=0.25325, ours=table["probability"].iloc[1], tolerance=1e-5)
    risk = models.exact_posterior(case["separate"])
    lower = models.probability_greater(risk["Placebo"], risk["Vaccine"]).estimate
    check("P(vaccine risk is lower)", expected=0.98743, ours=lower, tolerance=1e-5)

    result = case["study"].run()
    gain = hta.eib(result.psa, 20_000).sel(strategy="Vaccine")
    if_it_works = 800 * (4 / 12 - 2 / 32)
    check(
        "Net benefit, averaged",
        expected=0.25325 * if_it_works - 100,
        ours=gain.estimate,
        tolerance=ERRORS * gain.se,
    )
    decisions = case["study"].sections[0](result).blocks[-1].frame
    assert decisions["Best strategy"].tolist() == ["No vaccine", "Vaccine", "No vaccine"]
    only_if_it_works = result.psa.reweight(result.theta["model"].values == 1)
    error = hta.eib(only_if_it_works, 20_000).sel(strategy="Vaccine").se.item()
    assert decisions.iloc[1, 2] == pytest.approx(if_it_works - 100, abs=ERRORS * error)


def test_discrete_hypotheses(published):
    places = models.bayes_rule({"home": 0.5, "car": 0.3, "office": 0.2}, {"home": 1, "car": 1, "office": 0.5})
    assert places.to_dict() == pytest.approx({"home": 5 / 9, "car": 3 / 9, "office": 1 / 9})
    prevalence = {"ill": 0.01, "well": 0.99}
    positive = models.bayes_rule(prevalence, {"ill": 0.96, "well": 0.05})["ill"]
    published(
        "Diagnostic test",
        "P(disease | positive)",
        expected=0.162437,
        ours=positive,
        tolerance=1e-6,
        source=EXACT,
    )
    assert models.bayes_rule(prevalence, {"ill": 0.04, "well": 0.95})["ill"] == pytest.approx(
        0.0004 / (0.0004 + 0.9405)
    )


def test_vote_shares():
    polls = pd.DataFrame({"Red": [410, 380], "Blue": [350, 390], "Green": [40, 30]})
    model = models.multinomial(polls, list(polls), prior=dist.dirichlet({"Green": 10, "Red": 40, "Blue": 50}))
    assert_mean(hta.fit(model).p, np.array([830, 790, 80]) / 1700)
