import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats

import hta
from hta import comparison, dist, models
from hta.statistical.comparison.bridge import log_constant
from hta.statistical.fitted import fit_of
from tests.statistical.monte_carlo import (
    ERRORS,
    assert_mean,
    assert_moments,
)

ROWS = pd.DataFrame(
    {
        "arm": ["B", "A", "B"],
        "events": [3, 0, 9],
        "n": [20, 12, 30],
        "exposure": [40.0, 9, 70],
        "se": [1, 2, 3.0],
    }
)
MOVES = pd.DataFrame(
    {"from": ["well", "ill", "dead"], "well": [80, 0, 0], "ill": [15, 30, 0], "dead": [5, 0, 9]}
)
STATES = ["well", "ill", "dead"]
POSSIBLE = pd.DataFrame(np.triu(np.ones((3, 3))), STATES, STATES)
CONJUGATE = {
    "proportions": lambda: models.proportions(
        ROWS, group="arm", prior={"A": dist.beta(1, 4), "B": dist.beta(2, 3)}
    ),
    "rates": lambda: models.rates(ROWS, group="arm", prior=dist.gamma(shape=2, rate=10)),
    "means": lambda: models.means(ROWS, value="events", se="se", group="arm", prior=dist.normal(2, 3)),
    "multinomial": lambda: models.multinomial(
        MOVES, STATES, group="from", prior={"dead": 1, "ill": 2, "well": 3}
    ),
    "impossible moves": lambda: models.multinomial(MOVES, STATES, group="from", prior=POSSIBLE),
}


@pytest.mark.parametrize(
    "name",
    [*list(CONJUGATE)[:3], *(pytest.param(each, marks=pytest.mark.long) for each in list(CONJUGATE)[3:])],
)
def test_sampling_agrees_with_conjugacy(name):
    model = CONJUGATE[name]()
    theta = hta.fit(model)
    (draws,) = theta.values()
    for group, exact in models.exact_posterior(model).items():
        found = draws.sel({draws.dims[1]: group})
        assert_moments(found, exact.mean, exact.sd, rounding=1e-12)
    bridged, error = log_constant(fit_of(theta))
    assert bridged == pytest.approx(comparison.marginal_likelihood(model).log, abs=ERRORS * error)
    assert error < 0.03


def test_exact_posteriors_add_the_counts():
    assert models.exact_posterior(CONJUGATE["proportions"]())["B"].parameters == {"alpha": 14, "beta": 41}
    assert models.exact_posterior(CONJUGATE["rates"]())["A"].parameters == {"alpha": 2, "beta": 19}
    assert models.exact_posterior(CONJUGATE["impossible moves"]())["ill"].a.tolist() == [0, 31, 1]


def test_the_exact_posterior_is_also_found_from_the_fit():
    theta = hta.fit(CONJUGATE["proportions"]())
    assert models.exact_posterior(theta)["B"].parameters == {"alpha": 14, "beta": 41}


def test_a_changed_model_is_no_longer_exact():
    model = CONJUGATE["proportions"]()
    pm.set_data({"p_counts": [9, 0, 3]}, model=model)
    with pytest.raises(hta.InputError, match="unchanged"):
        models.exact_posterior(model)
    other = models.proportions(
        ROWS.assign(events=[9, 0, 3]), group="arm", prior={"A": dist.beta(1, 4), "B": dist.beta(2, 3)}
    )
    found = comparison.marginal_likelihood(model)
    assert found.method == "bridge sampling"
    assert found.log == pytest.approx(comparison.marginal_likelihood(other).log, abs=ERRORS * found.se)


@pytest.mark.parametrize("unit", [1e-3, 1e5])
def test_default_priors_suit_any_unit(unit):
    values = np.random.default_rng(1).normal(5, 2, 12)
    theta = hta.fit(models.means(pd.DataFrame({"value": values * unit})))
    interval = stats.t(11, values.mean(), stats.sem(values)).interval(0.9)
    # The default priors are not quite flat, which moves these probabilities by less than 0.001.
    assert_mean(theta.mu.values[:, None] / unit < interval, [0.05, 0.95], rounding=0.001)
    rate = models.exact_posterior(models.rates(ROWS.assign(exposure=ROWS["exposure"] * unit)))
    assert rate.mean * unit == pytest.approx(12.5 / 119, rel=1e-5)


@pytest.mark.long
def test_shares_recover_log_linear_coefficients():
    polls = pd.DataFrame({"year": np.tile(np.arange(2010, 2020), 2), "mode": ["phone"] * 10 + ["web"] * 10})
    truth = np.outer(polls["year"] - 2015, [0, 0.1, -0.2]) + np.outer(polls["mode"] == "web", [0, 0.5, 0.3])
    polls[["X", "Y", "Z"]] = np.round(2000 * special.softmax(truth, axis=1))
    at = pd.DataFrame({"year": [2015], "mode": ["phone"]}, ["then"])
    theta = hta.fit(models.shares(polls, ["X", "Y", "Z"], covariates=["year", "mode"], at=at))
    # The counts were rounded, and a posterior mean is not quite the mode.
    slopes = theta.share_coefficient.sel(share_term=["year", "mode: web"])
    assert_mean(slopes, np.array([[0, 0.1, -0.2], [0, 0.5, 0.3]]), rounding=0.001)
    assert_mean(theta.share.sel(share_case="then"), 1 / 3, rounding=0.0005)
    sure = {"intercept": dist.normal({"Z": -1, "Y": 1}, 0.001)}
    theta = hta.fit(models.shares(polls.head(1), ["X", "Y", "Z"], prior=sure))
    assert theta.share.mean("draw").values[0] == pytest.approx(special.softmax([0, 1, -1]), abs=0.002)


def test_probability_greater_from_draws_and_exactly():
    a, b = dist.normal(1, 1), dist.normal(0, 2)
    theta, exact = hta.combine({"a": a, "b": b}), stats.norm.cdf(5**-0.5)
    assert models.probability_greater(a, b).estimate == pytest.approx(exact)
    assert models.probability_greater(0, a).estimate == pytest.approx(stats.norm.cdf(-1))
    found = models.probability_greater(theta.a, theta.b)
    assert found.estimate == pytest.approx(exact, abs=4.5 * found.se.item())
    share = found.estimate.item()
    assert found.se == pytest.approx((share * (1 - share) / 3999) ** 0.5)
    with pytest.raises(hta.InputError):
        models.probability_greater(theta.a, theta.b[:100])


def test_bayes_rule_works_draw_by_draw():
    prevalence = xr.DataArray([0.01, 0.5], dims="draw")
    after = models.bayes_rule({"ill": prevalence, "well": 1 - prevalence}, {"well": 0.05, "ill": 0.96})
    assert after["ill"].values == pytest.approx([0.162437, 0.96 / 1.01], abs=1e-6)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: models.proportions(ROWS.assign(n=5)), "row 2, holds '9'"),
        (lambda: models.proportions(ROWS.assign(events=0.5)), "whole number"),
        (lambda: models.proportions(ROWS, prior=dist.normal(0.5, 0.1)), "reaches outside"),
        (
            lambda: models.proportions(ROWS, group="arm", prior={"C": dist.beta(1, 1)}),
            "'C'. Choose from 'B', 'A'",
        ),
        (lambda: models.proportions(ROWS.head(0)), "at least one row"),
        (lambda: models.rates(ROWS.assign(exposure=0)), "above 0"),
        (lambda: models.means(ROWS, value="events", group="arm"), "does not vary in group 'A'"),
        (
            lambda: models.multinomial(MOVES.assign(well=1), STATES, group="from", prior=POSSIBLE),
            "impossible",
        ),
        (lambda: models.multinomial(MOVES, STATES, prior={"well": 1}), "for each of"),
        (lambda: models.shares(MOVES, STATES, prior={"age": dist.normal(0, 1)}), "Unknown term 'age'"),
        (lambda: models.bayes_rule({"a": 0.5, "b": 0.6}, {"a": 1, "b": 1}), "must be 1"),
        (lambda: models.bayes_rule({"a": 1, "b": 0}, {"a": 0, "b": 1}), "must allow it"),
    ],
)
def test_bad_data_are_named(build, words):
    with pytest.raises(hta.InputError, match=words):
        build()
