"""A network is an ordinary PyMC model, with its weights and priors as data."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import hta
from hta.statistical.engine.structure import Structure
from hta.statistical.fitted import evidence_of, fit_of
from hta.statistical.network.evidence import Network
from tests.statistical.monte_carlo import (
    ERRORS,
    assert_same_mean,
    mean_and_error,
)
from tests.statistical.network.simulated import binomial_network

FRAME = binomial_network(8, 3)
WEIGHTS = np.linspace(0.1, 1, 8)


def built(frame=FRAME, **options):
    return hta.network_meta_analysis(
        frame, **{"likelihood": "binomial", "treatment": "trt", "events": "r"} | options
    )


def assert_same_posterior(ours, theirs):
    for name in ("d", "tau"):
        assert_same_mean(ours[name], theirs[name])


def test_other_data_weights_priors_and_likelihoods_share_compiled_code():
    others = [
        built(binomial_network(30, 6, seed=2)),
        built(weights=dict(enumerate(WEIGHTS, 1)), weighting="likelihood"),
        built(effect_prior=hta.dist.normal(1, sd=2), tau_prior=hta.dist.uniform(0.1, 1)),
        built(likelihood="poisson", exposure="n"),
        built(FRAME.assign(doubt=0.1), covariates="study", bias_sd="doubt", name="other", predictive=True),
        hta.network.node_split(built(), 2, versus=1),
    ]
    key = Structure(built()).density_digest
    assert key is not None
    assert [Structure(each).density_digest for each in others] == [key] * 6


def test_changed_data_give_the_model_that_would_be_built_from_them():
    model = built()
    refitted = fit_of(hta.fit(model)).refit({"weights": WEIGHTS, "tau_upper": 0.5, "d_sigma": 0.3})
    priors = {"tau_prior": hta.dist.uniform(0, 0.5), "effect_prior": hta.dist.normal(0, sd=0.3)}
    rebuilt = hta.fit(built(weights=dict(enumerate(WEIGHTS, 1)), **priors))
    assert_same_posterior(refitted, rebuilt)
    ours, theirs = hta.network.model_fit(refitted), hta.network.model_fit(rebuilt)
    assert ours["DIC"] == pytest.approx(theirs["DIC"], abs=2 * ERRORS * np.hypot(ours["se"], theirs["se"]))
    assert evidence_of(refitted, Network).priors.tau_distribution.upper == 0.5
    assert evidence_of(model, Network).priors.tau_distribution.upper == 5
    pm.set_data({"weights": WEIGHTS}, model=model)
    assert hta.network.node_split(model, 2, versus=1)["weights"].get_value() == pytest.approx(WEIGHTS)


def test_the_density_of_many_draws_is_that_of_each():
    fit = fit_of(hta.fit(built()))
    free = {name: fit.posterior[name].values[:5] for name in ("_z", "tau")}
    each = [fit.densities.totals({k: v[[i]] for k, v in free.items()})["likelihood"][0] for i in range(5)]
    (first,) = fit.structure.potentials
    with fit.model:
        alone = first.eval({fit.model[name]: values[3] for name, values in free.items()}, mode="FAST_COMPILE")
    assert fit.densities.totals(free)["likelihood"] == pytest.approx(each)
    assert each[3] == pytest.approx(alone)


@pytest.mark.long
def test_evidence_added_to_the_model_updates_it():
    extended = built()
    with extended:
        pm.Normal("outside", extended["d"][1], 0.2, observed=1.0)
    as_prior = built(effect_prior=hta.dist.normal({2: 1.0}, sd=0.2))
    assert_same_posterior(hta.fit(extended), hta.fit(as_prior))


def test_leaving_out_one_study_against_the_exact_predictive_density():
    frame = binomial_network(12, 2).assign(mean=lambda x: x["r"] / x["n"], se=0.05)
    theta = hta.fit(hta.network_meta_analysis(frame, treatment="trt", effects="fixed"))
    y = frame.groupby("study")["mean"].diff().dropna().to_numpy()
    others, variance = (y.sum() - y) / 11, 2 * 0.05**2 * (1 + 1 / 11)
    exact = -((y - others) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
    # Each estimate is minus the log of a mean of 1 / likelihood, so its error is that mean's relative error.
    fit = fit_of(theta)
    mean, error = mean_and_error(np.exp(-fit.model.pointwise_log_likelihood(fit.posterior)))
    assert (np.abs(np.ravel(hta.comparison.loo(theta).pointwise) - exact) < ERRORS * error / mean).all()


def test_without_the_likelihood_it_gives_the_stated_priors():
    model = built(effect_prior=hta.dist.normal({2: 1.0, 3: -2.0}, sd={2: 0.5, 3: 3.0}))
    prior = hta.fit(model, observed=False)
    standard = (prior["d"].values[:, 1:] - [1, -2]) / [0.5, 3]
    assert stats.kstest(standard.ravel(), "norm").pvalue > 1e-6
    assert abs(np.corrcoef(np.abs(standard[:, 0]), prior["tau"])[0, 1]) < 4.5 / len(standard) ** 0.5


def test_the_bayes_factor_of_random_against_fixed_effects():
    frame = binomial_network(12, 2).assign(mean=lambda x: x["r"] / x["n"], se=0.03)
    options = {"treatment": "trt", "effect_prior": hta.dist.normal(0, sd=0.2)}
    fixed = hta.network_meta_analysis(frame, effects="fixed", **options)
    random = hta.network_meta_analysis(frame, tau_prior=hta.dist.uniform(0, 0.1), **options)
    y = frame.groupby("study")["mean"].diff().dropna().to_numpy()

    def likelihood(tau):
        return stats.multivariate_normal.pdf(y, cov=0.2**2 + (2 * 0.03**2 + tau**2) * np.eye(12))

    exact = np.mean([likelihood(tau) for tau in np.arange(0.0005, 0.1, 0.001)]) / likelihood(0)
    ours = hta.comparison.bayes_factor(random, fixed)
    assert float(ours["estimate"]) == pytest.approx(exact, abs=ERRORS * float(ours["se"]))
