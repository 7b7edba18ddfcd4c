import arviz
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import special, stats

import hta
from hta import comparison
from hta.statistical.comparison import prediction
from hta.statistical.engine.compat import arviz_result

from . import estimates

Y = np.array([0.9, -0.3, 1.4, 0.2, 0.8, 1.1])


def effect(y=Y, prior_sd=1.0, se=1.0):
    with pm.Model() as model:
        d = pm.Normal("d", 0, pm.Data("prior_sd", prior_sd), initval=0.1)
        pm.Deterministic("ratio", pt.exp(d))
        pm.Normal("y", d, pm.Data("se", se * np.ones(len(y))), observed=pm.Data("data", y))
    return model


def exact_log_marginal(y=Y, prior_sd=1.0, se=1.0):
    return stats.multivariate_normal(cov=np.diag(se**2 * np.ones(len(y))) + prior_sd**2).logpdf(y)


def exact_loo(y, prior_sd, se):
    whole = exact_log_marginal(y, prior_sd, se)
    return np.array(
        [whole - exact_log_marginal(np.delete(y, i), prior_sd, np.delete(se, i)) for i in range(len(y))]
    )


def loo_errors(theta):
    """The standard error of each term of LOO, which is minus the log of the mean of 1 / likelihood."""
    ratios = np.exp(-comparison.log_likelihood(theta).y.values.T)
    return np.array([estimates.mean(each).se / each.mean() for each in ratios])


def test_bridge_sampling_reports_an_honest_error():
    found = [comparison.marginal_likelihood(effect(), seed=seed) for seed in range(40)]
    errors = np.array([(each.log - exact_log_marginal()) / each.se for each in found])
    least, most = stats.chi2(len(errors)).interval(1 - 1e-5)
    assert least < np.sum(errors**2) < most
    assert max(each.se for each in found) < 0.005


def test_a_constrained_prior_is_normalised():
    model = effect()
    with model:
        pm.Potential("benefit_prior", pt.switch(model["d"] > 0, 0, -np.inf))
    found = comparison.marginal_likelihood(model)
    expected = exact_log_marginal() + np.log(2 * stats.norm.cdf(Y.sum() / 7**0.5))
    assert found.log == pytest.approx(expected, abs=4.5 * found.se)


def test_a_point_mass_on_no_effect():
    models = {"effect": effect(), "none": comparison.point_null(effect(), "d")}
    factor = np.exp(exact_log_marginal() - stats.norm.logpdf(Y).sum())
    found = comparison.bayes_factor(*models.values())
    assert found.estimate == pytest.approx(factor, abs=4.5 * found.se.item())
    theta = comparison.average(models, prior={"none": 0.8, "effect": 0.2})
    weights, works = theta["draw_weight"], 0.2 * factor / (0.2 * factor + 0.8)
    error_of_weight = works * (1 - works) * found.se.item() / factor
    assert (weights * (theta.d == 0)).sum() == pytest.approx(1 - works, abs=4.5 * error_of_weight)
    error = error_of_weight * Y.sum() / 7 + works * estimates.mean(theta.d[theta.model == 0]).se
    assert (weights * theta.d).sum() == pytest.approx(works * Y.sum() / 7, abs=4.5 * error)
    assert theta.ratio.values == pytest.approx(np.exp(theta.d.values))
    assert hta.diagnostics(theta).loc["d", "r_hat"] <= 1.01
    assert comparison.loo(models["none"]).elpd == pytest.approx(stats.norm.logpdf(Y).sum())


def test_loo_agrees_with_the_closed_form_and_arviz():
    theta = hta.fit(effect())
    found = comparison.loo(theta)
    bounds = 5 * loo_errors(theta)
    assert (np.abs(found.pointwise - exact_loo(Y, 1.0, np.ones(6))) < bounds).all()
    by_chain = {
        "y": (("chain", "draw", "row"), comparison.log_likelihood(theta).y.values.reshape(4, 1000, 6))
    }
    groups = {"posterior": xr.Dataset(by_chain), "log_likelihood": xr.Dataset(by_chain)}
    theirs = arviz.loo(arviz_result(groups), pointwise=True, reff=1.0)
    assert found.pareto_k.to_numpy() == pytest.approx(theirs.pareto_k.values, abs=0.03)
    assert found.se == pytest.approx(6 * stats.sem(found.pointwise))


def test_weights_are_doubted_above_a_pareto_k_of_seven_tenths():
    levels = (np.arange(4000) + 0.5) / 4000
    ratios = pd.DataFrame({shape: 1 + stats.genpareto(shape).ppf(levels) for shape in (0.6, 0.8)})
    with pytest.warns(hta.ModelWarning, match="1 of 2 observations"):
        assert comparison.loo(-np.log(ratios)).unreliable == ("0.8",)


def test_an_influential_observation_is_refitted(monkeypatch):
    # The first observation's Pareto k is estimated as 0.8 ± 0.09 and the others' as 0 ± 0.06, so this limit
    # parts them for any draws.
    monkeypatch.setattr(prediction, "most_k", lambda draws: 0.35)
    se = np.array([0.1, 1, 1, 1, 1, 1])
    theta = hta.fit(effect(se=se), draws=40_000)
    found = comparison.loo(theta)
    assert (found.refitted, found.unreliable) == (("y[0]",), ())
    errors = loo_errors(theta)
    # The refit averages a likelihood whose coefficient of variation is 1.8, over 10,000 effective draws.
    errors[0] = 1.8 / np.sqrt(10_000)
    assert (np.abs(found.pointwise - exact_loo(Y, 1.0, se)) < 5 * errors).all()
    with pytest.warns(hta.ModelWarning, match=r"'y\[0\]'"):
        assert comparison.loo(theta, refit=False).unreliable == ("y[0]",)


def test_stacking_finds_the_best_mixture_and_ignores_copies():
    rng = np.random.default_rng(1)
    y = rng.normal(np.where(np.arange(200) < 140, -2, 2))
    pointwise = {name: stats.norm.logpdf(y, mean) for name, mean in {"low": -2, "high": 2, "far": 30}.items()}
    arrays = {name: np.tile(values, (100, 1)) for name, values in pointwise.items()}
    grid = np.linspace(0.001, 0.999, 999)
    pair = np.array([pointwise["low"], pointwise["high"]])
    best = grid[np.argmax([special.logsumexp(pair, 0, np.array([[w], [1 - w]])).sum() for w in grid])]
    table = comparison.compare(arrays)
    assert table["weight"].tolist() == pytest.approx([best, 1 - best, 0], abs=0.001)
    assert table.loc["high", "difference"] == pytest.approx(np.diff(pair, axis=0).sum())
    assert comparison.compare(arrays | {"copy": arrays["low"]}).loc["high", "weight"] == pytest.approx(
        1 - best, abs=0.001
    )


def test_the_report_section_gives_loo():
    models = {"wide": effect(), "narrow": effect(prior_sd=0.01)}
    psa = hta.PSA({"A": [0, 1], "B": [1, 2]}, {"A": [0, 1], "B": [1, 2]})
    words, table = hta.sections.model_comparison(models, method="loo")(hta.Study(wtp=1, psa=psa).run()).blocks
    assert words.startswith("“wide” best predicts")
    exact, error = exact_loo(Y, 1.0, np.ones(6)).sum(), loo_errors(hta.fit(effect())).sum()
    assert table.frame.loc["wide", "ELPD"] == pytest.approx(exact, abs=4.5 * error)


def test_averaging_pools_as_a_mixture_does_and_takes_a_psa():
    def economics(p):
        return {"A": hta.Outcome(p.d, p.k)}

    weighted = hta.combine({"d": [1.0, 2.0, 3.0], "k": 1}).assign_coords(draw_weight=("draw", [1.0, 1, 2]))
    thetas = {"weighted": weighted, "plain": hta.combine({"d": [5.0, 7.0], "k": 2, "own": [0, 1]})}
    psas = {name: hta.evaluate(economics, theta) for name, theta in thetas.items()}
    theta = comparison.average(thetas, [0.4, 0.6])
    assert list(theta) == ["d", "k", "model"]
    assert float((theta["draw_weight"] * theta.d).sum()) == pytest.approx(0.4 * 2.25 + 0.6 * 6)
    xr.testing.assert_allclose(theta, hta.mixture(psas, [0.4, 0.6]).parameters)
    xr.testing.assert_allclose(theta, comparison.average(psas, [0.4, 0.6]))


def test_comparisons_that_would_mislead_are_refused():
    with pytest.raises(hta.InputError, match="same observations"):
        comparison.model_probabilities({"a": effect(), "b": effect(np.exp(Y))})
    with pytest.raises(hta.InputError, match="in the same order"):
        comparison.compare({"a": effect(), "b": effect(Y[::-1].copy())})
    with pytest.raises(hta.InputError, match="only meant to be vague"):
        comparison.marginal_likelihood(hta.models.rates(pd.DataFrame({"events": [3], "exposure": [9]})))
    model = effect()
    with model:
        pm.Potential("censored", -model["d"])
    with pytest.raises(hta.InputError, match="'censored' could be prior or likelihood"):
        comparison.marginal_likelihood(model)


def test_a_point_null_keeps_its_observations_in_order():
    with pm.Model() as model:
        d = pm.Normal("d")
        pm.Normal("treated", d, observed=[1.0, 2])
        pm.Normal("control", 0, observed=[0.3, -0.4, 0.5])
    null = hta.comparison.point_null(model, "d")
    expected = stats.norm.logpdf([1, 2, 0.3, -0.4, 0.5])
    assert hta.comparison.loo(null).pointwise.tolist() == pytest.approx(expected)
    assert hta.comparison.compare({"effect": model, "null": null}).loc["null", "elpd"] == pytest.approx(
        expected.sum()
    )
