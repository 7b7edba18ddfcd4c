import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, stats

import hta
from hta import dist, priors
from tests.statistical.monte_carlo import (
    ERRORS,
    assert_moments,
    mean_and_error,
)

DRUG = dist.beta(9.2, 13.8)


@pytest.mark.parametrize(
    ("family", "lower", "upper"), [("beta", 0.05, 0.15), ("gamma", 2_000, 9_000), ("lognormal", 1e-5, 4e-5)]
)
def test_a_range_holds_its_probability_with_more_entropy_than_equal_tails(family, lower, upper):
    found = priors.from_range(lower, upper, family, level=0.9)
    equal = getattr(dist, family)(interval=(lower, upper), level=0.9)
    levels = (np.arange(20_000) + 0.5) / 20_000
    assert found.cdf(upper) - found.cdf(lower) == pytest.approx(0.9, abs=1e-4)
    assert -found.logpdf(found.quantile(levels)).mean() > -equal.logpdf(equal.quantile(levels)).mean()


def test_a_range_may_touch_a_bound():
    rare, common = priors.from_range(0, 0.1, "beta"), priors.from_range(0.9, 1, "beta")
    assert (rare.cdf(0.1), rare.mean) == pytest.approx((0.95, 1 - common.mean), abs=1e-4)
    assert priors.from_range(0, 500, "gamma").cdf(500) == pytest.approx(0.95)


@pytest.mark.parametrize(
    "truth",
    [dist.beta(0.7, 300), dist.gamma(shape=3, scale=1e4), dist.lognormal(mu=-9, sigma=2), dist.normal(-5, 3)],
)
@pytest.mark.parametrize("levels", [(0.1, 0.8), (0.25, 0.5, 0.75)])
def test_quantiles_recover_their_distribution(truth, levels):
    found = priors.from_quantiles({q: truth.quantile(q) for q in levels}, type(truth).__name__.lower())
    assert found.parameters == pytest.approx(truth.parameters, rel=1e-5)


def test_judgements_that_cannot_be_met_are_reported():
    with pytest.warns(hta.ModelWarning, match="another family"):
        priors.from_quantiles({0.25: 1, 0.5: 1.1, 0.75: 9}, "normal")
    with pytest.raises(hta.InputError, match="must rise"):
        priors.from_quantiles({0.25: 2, 0.75: 1}, "normal")
    with pytest.raises(hta.InputError, match="within"):
        priors.from_range(5, 15, "beta")


def test_a_linear_pool_keeps_disagreement_and_weights_go_by_name():
    pooled = priors.pool({"a": dist.normal(0, 1), "b": dist.normal(4, 1)}, {"b": 0.25, "a": 0.75})
    assert (pooled.mean, pooled.sd) == pytest.approx((1, 2))


@pytest.mark.parametrize("family", [dist.beta, dist.gamma, dist.lognormal, dist.normal])
def test_a_logarithmic_pool_is_the_weighted_product(family):
    a, b, x = family(mean=0.2, se=0.05), family(mean=0.4, se=0.1), np.linspace(0.1, 0.6, 5)
    pooled = priors.pool([a, b], [0.3, 0.7], method="logarithmic")
    assert np.ptp(pooled.logpdf(x) - 0.3 * a.logpdf(x) - 0.7 * b.logpdf(x)) < 1e-9


STUDIES = [
    (dist.beta(30, 70), None, {"events": 14, "n": 25}, lambda x: stats.binom.pmf(14, 25, x)),
    (
        dist.gamma(shape=20, rate=100),
        None,
        {"events": 9, "exposure": 20},
        lambda x: stats.poisson.pmf(9, 20 * x),
    ),
    (dist.normal(0, 0.1), dist.normal(0, 1), {"mean": 0.5, "se": 0.2}, lambda x: stats.norm.pdf(0.5, x, 0.2)),
]


@pytest.mark.parametrize(("informative", "vague", "study", "likelihood"), STUDIES)
@pytest.mark.parametrize("weight", [0, 0.4, 1])
def test_power_and_robust_priors_agree_with_quadrature(informative, vague, study, likelihood, weight):
    prior = priors.robust_mixture(informative, vague, weight=0.2)
    x = np.linspace(*prior.quantile([1e-9, 1 - 1e-9]), 40_001)
    product = np.exp(prior.logpdf(x)) * likelihood(x) ** weight
    expected = product / integrate.simpson(product, x=x)
    assert np.exp(priors.power_prior(prior, weight=weight, **study).logpdf(x)) == pytest.approx(
        expected, abs=1e-5
    )


def test_conflict_probability_is_the_prior_predictive_tail():
    chances = stats.betabinom(200, 9.2, 13.8).pmf(np.arange(201))
    assert priors.conflict_probability(DRUG, events=150, n=200) == pytest.approx(
        chances[chances <= chances[150]].sum()
    )
    assert priors.conflict_probability(dist.beta(1, 1), events=0, n=500) == pytest.approx(1)
    assert priors.conflict_probability(dist.normal(0, 3), mean=10, se=4) == pytest.approx(0.0455, abs=1e-4)
    chances = stats.nbinom(20, 100 / 120).pmf(np.arange(200))
    found = priors.conflict_probability(dist.gamma(shape=20, rate=100), events=9, exposure=20)
    assert found == pytest.approx(chances[chances <= chances[9]].sum())


WORDS = {"source": "Invented", "label": "Response", "unit": "a share"}


@pytest.mark.parametrize(
    "build",
    [
        lambda: priors.from_moments(0.4, 0.1, "beta", **WORDS),
        lambda: priors.from_range(0.2, 0.6, "beta", **WORDS),
        lambda: priors.from_range(0.2, 0.6, "normal", **WORDS),
        lambda: priors.from_quantiles({0.25: 0.3, 0.75: 0.5}, "gamma", **WORDS),
        lambda: priors.pool([DRUG, DRUG], **WORDS),
        lambda: priors.pool([dist.beta(2, 3, **WORDS), DRUG], method="logarithmic", source="Invented"),
        lambda: priors.robust_mixture(DRUG, **WORDS),
        lambda: priors.update(priors.robust_mixture(dist.beta(2, 3, **WORDS)), events=1, n=5),
        lambda: priors.power_prior(dist.beta(2, 3, **WORDS), weight=0.5, events=1, n=5),
    ],
)
def test_the_source_label_and_unit_reach_the_record_of_the_draws(build):
    assert hta.origins(hta.combine({"p": build()})).loc["p", list(WORDS)].to_dict() == WORDS


def test_opinions_with_different_labels_give_their_pool_none():
    assert priors.pool([dist.beta(2, 3, label="First"), dist.beta(2, 3, label="Second")]).label == ""


def test_data_must_suit_the_prior():
    with pytest.raises(hta.InputError, match="need a gamma prior"):
        priors.update(DRUG, events=3, exposure=5)
    with pytest.raises(hta.InputError, match="from 0 to n"):
        priors.update(DRUG, events=6, n=5)
    with pytest.raises(hta.InputError, match="vague part"):
        priors.robust_mixture(dist.normal(0, 1))


@pytest.fixture(scope="module")
def response():
    with pm.Model(coords={"drug": ["new", "old"]}) as model:
        p = DRUG.to_pymc("p", dims="drug")
        pm.Binomial("responders", 200, p, observed=[150, 85], dims="drug")
    return model, hta.fit(model)


def test_predictive_draws_follow_the_beta_binomial(response):
    model, theta = response
    before, after = priors.prior_predictive(model), priors.posterior_predictive(theta)
    for draws, exact in [
        (before, stats.betabinom(200, 9.2, 13.8)),
        (after, stats.betabinom(200, 159.2, 63.8)),
    ]:
        new = draws["responders"].sel(drug="new").values
        assert_moments(new, exact.mean(), exact.std())


def test_checks_flag_the_conflict_and_only_it(response):
    model, theta = response
    check = priors.predictive_check(model)
    assert check.loc["responders[new]", "p_value"] < 0.01 < check.loc["responders[old]", "p_value"]
    assert priors.predictive_check(theta, np.sum).loc["sum(responders)", "observed"] == 235
    assert (priors.predictive_check(theta)["p_value"] > 0.05).all()
    assert priors.conflict(theta)["conflict"].to_dict() == {"p[new]": True, "p[old]": False}


def test_curves_from_draws_are_near_the_exact_ones(response):
    exact = priors.prior_posterior(DRUG, events=150, n=200)
    drawn = priors.prior_posterior(response[1], "p[new]")
    assert exact.idxmax().to_dict() == pytest.approx(
        {"prior": 8.2 / 21, "likelihood": 0.75, "posterior": 158.2 / 221}, abs=0.002
    )
    # A kernel estimate has the mean of its draws. The likelihood's shape follows from the other two curves.
    draws = response[1]["p"].sel(drug="new")
    centre = np.trapezoid(drawn.index * drawn["posterior"], drawn.index)
    assert centre == pytest.approx(159.2 / 223, abs=ERRORS * mean_and_error(draws)[1] + 0.001)
    scale = (drawn["likelihood"] * drawn["prior"] / drawn["posterior"]).dropna()
    assert scale.to_numpy() == pytest.approx(scale.iloc[0])
    assert drawn["likelihood"].max() == pytest.approx(drawn["posterior"].max())
    assert scale.index[[0, -1]].tolist() == pytest.approx(np.quantile(draws, [0.005, 0.995]), abs=0.001)
    assert drawn["prior"].to_numpy() == pytest.approx(np.exp(DRUG.logpdf(drawn.index)))


def test_plots_draw_what_the_tables_hold(response):
    ax = hta.plots.prior_posterior(DRUG, "Response rate, $", events=150, n=200)
    assert [line.get_label() for line in ax.lines] == ["Prior", "Posterior", "Likelihood"]
    ax.figure.canvas.draw()
    points = {
        line.get_label(): list(line.get_xdata()) for line in hta.plots.predictive_check(response[0]).lines
    }
    assert points == {"Observed": [85], "Observed, outside": [150]}


def test_a_robust_mixture_serves_as_a_prior_for_mcmc():
    prior = priors.robust_mixture(DRUG, weight=0.1)
    theta = hta.fit(hta.models.proportions(pd.DataFrame({"events": [15], "n": [20]}), prior=prior))
    exact = priors.update(prior, events=15, n=20)
    assert_moments(theta.p, exact.mean, exact.sd)
