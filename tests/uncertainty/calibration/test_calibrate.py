import runpy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hta
from hta import calibration, dist
from tests.conftest import ROOT
from tests.statistical.monte_carlo import ERRORS, mean_and_error

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::hta.ModelWarning")
METHODS = ["smc", "grid", "sir"]
STANDARD = dist.normal(mean=0, sd=1)
UNIT = dist.uniform(0, 1)
STANDARD_ERRORS = 4.5
DRAWS = 12_000
calibrate = partial(calibration.calibrate, draws=DRAWS)


def effective_draws(theta, least=DRAWS / 2):
    """What the draws are worth. It must be a good deal, or any bound that follows from it would be loose."""
    effective = calibration.summary(theta)["effective_draws"].item()
    assert least < effective <= theta.sizes["draw"]
    return effective


def assert_follows(draws, exact):
    # Kolmogorov's statistic passes 2.5 / √n about as rarely as a normal error passes 4.5 standard errors.
    assert stats.kstest(draws, exact.cdf).statistic < 2.5 / np.sqrt(effective_draws(draws.to_dataset()))


@pytest.mark.parametrize("method", METHODS)
def test_conjugate_posteriors_and_their_marginal_likelihood(method):
    theta = calibrate(
        lambda p: {"ill": p.risk, "falls": p.rate * p.known},
        {"risk": dist.beta(2, 5), "rate": dist.gamma(mean=2, sd=1), "known": 0.5},
        {"ill": calibration.binomial(30, 80), "falls": calibration.poisson(25, 20)},
        method=method,
    )
    assert_follows(theta.risk, stats.beta(32, 55))
    assert_follows(theta.rate, stats.gamma(29, scale=1 / 12))
    # A stage that keeps half of the effective draws adds 1 / draws to the variance, and there are at most 4.
    exact = stats.betabinom.logpmf(30, 80, 2, 5) + stats.nbinom.logpmf(25, 4, 2 / 12)
    ours = calibration.summary(theta)["log_evidence"].item()
    assert ours == pytest.approx(exact, abs=STANDARD_ERRORS * np.sqrt(4 / DRAWS))
    errors = np.array([theta.risk.std(), theta.rate.std() / 2]) / np.sqrt(effective_draws(theta))
    misses = calibration.target_fit(theta)["model"] - [32 / 87, 29 / 24]
    assert (misses.abs() < STANDARD_ERRORS * errors).all()


@pytest.mark.parametrize("method", METHODS)
def test_two_modes_keep_their_shares_and_a_curved_ridge_its_length(method):
    prior = {"x": dist.normal(mean=0.3, sd=1)}
    theta = calibrate(lambda p: p.x**2, prior, {"y": calibration.normal(4, 0.1)}, method=method)
    share = 1 / (1 + np.exp(-1.2))
    se = np.sqrt(share * (1 - share) / effective_draws(theta))
    assert (theta.x > 0).mean() == pytest.approx(share, abs=STANDARD_ERRORS * se)

    target = {"y": calibration.normal(0.1, 0.003)}
    theta = calibrate(lambda p: p.a * p.b, {"a": UNIT, "b": UNIT}, target, method=method)
    # Given a, the likelihood of the target integrates over b to Φ((a − 0.1) / 0.003) / a.
    a = np.linspace(0.05, 1, 100_000)
    cumulative = np.cumsum(stats.norm.cdf(a, 0.1, 0.003) / a)
    assert_follows(theta.a, stats.rv_histogram((np.diff(cumulative), a), density=True))


@pytest.mark.parametrize("method", ["smc", "grid"])
def test_targets_far_sharper_than_the_priors(method):
    target = {"y": calibration.lognormal(20, 20 * np.exp(-1.96e-4), 20 * np.exp(1.96e-4))}
    theta = calibrate(lambda p: np.exp(p.x), {"x": STANDARD}, target, method=method)
    assert_follows(theta.x, stats.norm(np.log(20), 1e-4))


def test_twenty_correlated_parameters():
    covariance, observed = 0.5 + 0.5 * np.eye(20), np.linspace(-1, 2, 20)
    prior = {"x": dist.multivariate_normal([0.0] * 20, covariance)}
    theta = calibrate(lambda p: p.x, prior, {"y": calibration.normal(observed, 0.3)})
    posterior = np.linalg.inv(np.linalg.inv(covariance) + np.eye(20) / 0.09)
    variances = posterior.diagonal()
    # There are 230 comparisons, so each is allowed one more standard error.
    allowed = (STANDARD_ERRORS + 1) / np.sqrt(effective_draws(theta))
    assert (abs(theta.x.mean("draw") - posterior @ observed / 0.09) < allowed * np.sqrt(variances)).all()
    sd_of_products = np.sqrt(np.outer(variances, variances) + posterior**2)
    assert (abs(np.cov(theta.x.T) - posterior) < allowed * sd_of_products).all()


def test_labels_pick_from_a_dirichlet_and_a_function_is_a_likelihood():
    prior = {"share": dist.dirichlet({"a": 1, "b": 2, "c": 3}, dim="kind")}
    theta = calibrate(lambda p: p.share, prior, {"y": calibration.binomial({"c": 10}, 50)})
    assert_follows(theta.share.sel(kind="c"), stats.beta(13, 43))
    theta = calibrate(lambda p: p.share, prior, {"y": lambda share: np.log(share) * [5, 0, 1]})
    assert_follows(theta.share.sel(kind="a"), stats.beta(6, 6))


@pytest.mark.parametrize("method", ["smc", "sir"])
def test_priors_given_as_weighted_draws(method):
    y = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    drawn = pd.DataFrame({"y": y, "draw_weight": np.exp(y)})  # a normal of mean 1
    target = {"sum": calibration.normal(-0.5, 1)}
    theta = calibrate(lambda p: p.x + p.y, [{"x": STANDARD}, drawn], target, method=method)
    se = np.sqrt(2 / 3 / effective_draws(theta, least=DRAWS / 4))
    assert (theta.x.mean(), theta.y.mean()) == pytest.approx((-0.5, 0.5), abs=STANDARD_ERRORS * se)
    assert "draw_weight" not in theta.coords


def test_a_psa_stands_for_its_parameters_as_priors():
    psa = hta.evaluate(lambda p: {"a": hta.Outcome(cost=p.x)}, {"x": np.linspace(0, 1, 1_000)})
    target = {"y": calibration.normal(0.5, 0.2)}
    from_psa = calibration.calibrate(lambda p: p.x, psa, target, method="sir")
    assert from_psa.equals(calibration.calibrate(lambda p: p.x, psa.parameters, target, method="sir"))


def test_copies_from_resampling_widen_later_standard_errors():
    target = {"y": calibration.normal(0, 0.05)}
    theta = calibrate(
        lambda p: p.x, {"x": STANDARD}, target, method="sir", draws=100_000, max_evaluations=5_000
    )
    effective = effective_draws(theta, least=200)
    psa = hta.evaluate(lambda p: {"a": hta.Outcome(), "b": hta.Outcome(effect=p.x)}, theta)
    # For the mean of so narrow a posterior, n weighted prior draws are worth 2√2 × 0.05 × n = 707.
    assert effective == pytest.approx(707, rel=0.3)
    # A standard error from b batches has a relative error of 1 / √(2b).
    relative_error = 1 / np.sqrt(2 * psa.sampling.batches)
    se = hta.incremental(psa).loc["b", "effect_se"]
    assert se == pytest.approx(
        float(theta.x.std()) / np.sqrt(effective), rel=STANDARD_ERRORS * relative_error
    )


def cohort(p):
    return hta.markov(
        transitions={
            "well": {"ill": p.onset, "dead": 0.01},
            "ill": {"dead": p.death, "well": p.cure},
            "dead": {},
        },
        start="well",
        cycles=20,
        utilities={"well": 1, "ill": 0.6},
    )


def test_a_cohort_model_recovers_the_parameters_behind_its_expected_counts():
    def model(p):
        trace = cohort(p).trace
        alive = 1 - trace.sel(state="dead")
        return {"survival": alive, "prevalence": trace.sel(state="ill") / alive}

    truth = {"onset": 0.08, "death": 0.15, "cure": 0.2}
    years = [1, 2, 5, 10, 20]
    matrix = np.array([[0.91, 0.08, 0.01], [0.2, 0.65, 0.15], [0, 0, 1]])
    _, ill, dead = np.array([np.linalg.matrix_power(matrix, year)[0] for year in years]).T
    targets = {
        name: calibration.binomial(pd.Series(np.round(20_000 * chance), years), 20_000)
        for name, chance in [("survival", 1 - dead), ("prevalence", ill / (1 - dead))]
    }
    theta = calibration.calibrate(model, dict.fromkeys(truth, dist.uniform(0, 0.45)), targets, draws=2_000)
    for name, value in truth.items():
        assert abs(theta[name].mean() - value) < theta[name].std() / 2
        assert theta[name].std() < 0.065 * value
    study = hta.Study(
        evidence=[theta, {"price": dist.gamma(mean=10, sd=1)}],
        economics=lambda p: {"a": cohort(p), "b": cohort(p | {"cure": 0.4}) + hta.Outcome(cost=p.price)},
        wtp=10,
    )
    assert "10 of 10 targets" in hta.sections.calibration()(study.run()).blocks[1]


def test_a_target_out_of_reach_warns():
    with pytest.warns(hta.ModelWarning, match="far from its target of 2"):
        calibration.calibrate(lambda p: p.x, {"x": UNIT}, {"y": calibration.normal(2, 0.1)}, draws=500)


def test_the_seed_fixes_the_draws():
    arguments = lambda p: p.x, {"x": UNIT}, {"y": calibration.normal(0.5, 0.1)}
    first, again, other = (calibration.calibrate(*arguments, draws=100, seed=seed) for seed in (1, 1, 2))
    assert first.identical(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("model", "target", "options", "message"),
    [
        (lambda p: p.x.where(p.x > 0), calibration.normal(1, 1), {}, "NaN at x = -"),
        (lambda p: p.x.mean(), calibration.normal(1, 1), {}, "one row for each"),
        (lambda p: {"z": p.x}, calibration.normal(1, 1), {}, "Unknown model output 'y'"),
        (lambda p: p.x, calibration.binomial(1, 2), {}, "must lie from 0 to 1"),
        (lambda p: p.x.expand_dims(t=[1, 2]), calibration.normal({3: 1}, 1), {}, "labels '3'"),
        (lambda p: p.x.expand_dims(t=[1, 2]), calibration.normal([1, 1, 1], 1), {}, "has 3 values"),
        (lambda p: p.x, 0.5, {}, "targets must be"),
        (
            lambda p: p.x,
            calibration.normal(1, 1),
            {"constraint": lambda p: p.x > 50, "max_evaluations": 9_000},
            "None of",
        ),
        (
            lambda p: p.x,
            calibration.normal(1, 1e-5),
            {"method": "sir", "max_evaluations": 9_000},
            "worth only",
        ),
        (lambda p: p.x, calibration.normal(1, 1e-5), {"max_evaluations": 9_000}, "not finished"),
    ],
)
def test_bad_input(model, target, options, message):
    with pytest.raises(hta.InputError, match=message):
        calibration.calibrate(model, {"x": STANDARD}, {"y": target}, **options)


def allowed_error(draws):
    """How far the mean of some draws may be from the exact one. It serves for MCMC draws too."""
    _, error = mean_and_error(draws)
    return ERRORS * error


@pytest.fixture(scope="module")
def wildebeest():
    return runpy.run_path(ROOT / "case_studies/wildebeest/study.py")


def test_the_censuses_are_those_published(wildebeest, shared):
    table = pd.read_csv(shared / "data/synthesis/wildebeest.csv", index_col="year").dropna().iloc[1:]
    np.testing.assert_allclose(wildebeest["census"], 1000 * table[["Nhat", "sehat"]], atol=1e-3)
    assert wildebeest["study"].run().psa.draws == 4_000


@pytest.mark.parametrize("method", [*METHODS, pytest.param("mcmc", marks=pytest.mark.long)])
@pytest.mark.parametrize(
    ("last", "r", "capacity", "correlation"),
    [(1978, (0.1251, 0.0142), (3307, 1350), -0.736), (1989, (0.1449, 0.0103), (1571, 156), -0.789)],
)
def test_wildebeest(wildebeest, published, method, last, r, capacity, correlation):
    counts = wildebeest["census"].loc[:last]
    theta = wildebeest["by_mcmc"](counts) if method == "mcmc" else wildebeest["calibrated"](method, counts)

    # Each bound is the Monte Carlo error, and the rounding of the figure by quadrature. Sequential Monte
    # Carlo also thins a long tail: on average by 2% of a standard deviation, and 0.01 in the correlation.
    thinning = 0.02 if method == "smc" else 0
    for name, (mean, sd), rounding in [("r", r, 5e-5), ("K", capacity, 0.5)]:
        draws = theta[name].values
        sd_error = allowed_error(np.square(draws - mean)) / (2 * sd)
        assert draws.mean() == pytest.approx(mean, abs=allowed_error(draws) + rounding)
        assert draws.std() == pytest.approx(sd, abs=sd_error + rounding + thinning * sd)
        assert allowed_error(draws) < 0.2 * sd
    x, y = stats.zscore([theta.r, theta.K], axis=1)
    influence = x * y - correlation * (x**2 + y**2) / 2  # each draw's part in the error of a correlation
    allowed = allowed_error(influence) + 5e-4 + thinning / 2
    assert np.mean(x * y) == pytest.approx(correlation, abs=allowed)
    if last == 1989:
        published(
            "Serengeti wildebeest",
            f"Mean carrying capacity by {method}",
            expected=1571,
            ours=theta.K.mean(),
            tolerance=allowed_error(theta.K) + 0.5,
            source="quadrature",
        )


def test_a_posterior_that_rests_on_a_few_given_draws_is_refused():
    given = pd.DataFrame({"x": np.linspace(0, 1, 1_000)})
    with pytest.raises(hta.ConvergenceError, match="rests on about . of the 1,000 draws"):
        calibration.calibrate(lambda p: {"y": p.x}, given, {"y": calibration.normal(0.5, 0.001)})
