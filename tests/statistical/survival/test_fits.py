"""Fitted survival models: their curves, summaries, comparison and use in economic models."""

import json

import lifelines
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import special, stats

import hta
from hta.statistical.survival.maximum import maximum_likelihood

from .flexsurv import FAMILIES, flexsurv_model
from .simulated import weibull_trial

TIMES = [0, 0.5, 2, 5, 10]
QUICK = ["weibull", "loglogistic", "gamma"]


def slow_unless(quick, cases):
    return [each if each in quick else pytest.param(each, marks=pytest.mark.long) for each in cases]


@pytest.fixture(scope="module")
def frame():
    return weibull_trial(400)


@pytest.fixture(scope="module")
def theta(frame):
    return hta.fit(hta.survival_model(frame, time="time", event="event", arm="arm", family="weibull"))


@pytest.fixture(scope="module")
def comparison(frame):
    return hta.survival.compare(frame, arm="arm", families=QUICK, name="os", landmarks=[10], draws=2000)


def test_by_default_each_arm_follows_its_own_data(frame, theta):
    curves = hta.survival_curve(theta, TIMES)
    assert curves.dims == ("draw", "arm", "time")
    assert curves["arm"].values.tolist() == ["Usual care", "New"]
    for arm, own in frame.groupby("arm"):
        expected = lifelines.WeibullFitter().fit(own["time"], own["event"]).predict(TIMES[1:])
        np.testing.assert_allclose(curves.sel(arm=arm).mean("draw"), [1, *expected], atol=0.01)


@pytest.mark.parametrize("data", slow_unless(["bc"], ["bc", "survtrial"]))
@pytest.mark.parametrize("family", slow_unless(["weibull", "weibullPH", "llogis", "gamma"], FAMILIES))
def test_posterior_curves_and_aic_agree_with_flexsurv(shared, data, family):
    reference = json.loads((shared / "reference" / "survival.json").read_text())["datasets"][data]
    expected, model = reference["fits"][family], flexsurv_model(shared, data, family)
    theta = hta.fit(model)
    curves = hta.survival_curve(theta, reference["times"])
    assert (abs(curves.median("draw") - expected["survival"]) <= 0.3 * curves.std("draw") + 1e-3).all()
    spread = theta[model.evidence.form.prefix + "arm_effect"].std("draw")
    np.testing.assert_allclose(spread, expected["se"][-len(spread) :], rtol=0.1)
    best, size = maximum_likelihood(model.evidence, theta)
    assert 2 * size - 2 * best == pytest.approx(expected["aic"], abs=1e-4)


@pytest.mark.parametrize("family", slow_unless(["weibull"], [*hta.survival.STANDARD, "spline", "piecewise"]))
def test_days_and_years_give_the_same_curves(frame, family):
    def model(unit):
        return hta.survival_model(frame.assign(time=frame["time"] * unit), arm="arm", family=family)

    years, days = (
        hta.survival_curve(hta.fit(model(unit)), np.array(TIMES) * unit).values for unit in (1, 365.25)
    )
    assert (abs(years.mean(axis=0) - days.mean(axis=0)) <= 0.12 * years.std(axis=0)).all()


@pytest.mark.parametrize(
    "family", slow_unless(QUICK, [*hta.survival.STANDARD, "weibull_ph", "spline", "piecewise"])
)
def test_each_family_fits_prints_and_predicts_with_no_arms_and_no_censoring(family):
    frame = pd.DataFrame({"time": np.random.default_rng(2).gamma(1.2, 400, 150)})
    model = hta.survival_model(frame, event=None, family=family)
    theta = hta.fit(model)
    assert family in str(theta) and family in model.str_repr()
    assert list(hta.survival.curve(theta).sizes) == ["draw"]
    assert hta.survival_curve(theta, [1, 2]).shape == (4000, 1, 2)
    assert hta.survival_curve(theta, frame["time"].median()).mean() == pytest.approx(0.5, abs=0.1)
    assert hta.survival.summary(theta).loc[("all", "mean"), "estimate"] == pytest.approx(
        frame["time"].mean(), rel=0.6
    )


def test_summaries_against_the_weibull_formulas(theta):
    few = theta.isel(draw=slice(800))
    table = hta.survival.summary(few, horizon=7, landmarks=[3]).loc["New", "estimate"]
    shape, scale = (few[f"weibull_{name}"].sel(arm="New").values for name in ("shape", "scale"))
    mean = scale * special.gamma(1 + 1 / shape)
    expected = [
        np.median(mean),
        np.median(scale * np.log(2) ** (1 / shape)),
        np.mean(mean * special.gammainc(1 / shape, (7 / scale) ** shape)),
        np.exp(-((3 / scale) ** shape)).mean(),
    ]
    assert table.index.tolist() == ["mean", "median", "restricted mean to 7", "survival at 3"]
    np.testing.assert_allclose(table, expected, rtol=1e-3)


def test_a_heavy_tail_has_an_infinite_mean(comparison):
    theta = comparison.fits["loglogistic"].isel(draw=slice(50)).copy(deep=True)
    theta["os_loglogistic_shape"].values[:] = [1.1, 0.95]
    theta["os_loglogistic_scale"].values[:] = 3.0
    means = hta.survival.summary(theta).xs("mean", level="quantity")["estimate"]
    np.testing.assert_allclose(means, [3 * (np.pi / 1.1) / np.sin(np.pi / 1.1), np.inf], rtol=1e-3)


def test_the_comparison_table(frame, comparison):
    table = comparison.table
    fits = [lifelines.WeibullFitter().fit(own["time"], own["event"]) for _, own in frame.groupby("arm")]
    assert table.loc["weibull", "aic"] == pytest.approx(sum(each.AIC_ for each in fits), abs=1e-3)
    np.testing.assert_allclose(table["bic"] - table["aic"], 4 * (np.log(400) - 2))
    np.testing.assert_allclose(-2 * table["elpd"], table["aic"], atol=1.5)
    assert table["elpd"].is_monotonic_decreasing
    assert (
        comparison.survival.loc[("loglogistic", "New"), "survival at 10"]
        > comparison.survival.loc[("weibull", "New"), "survival at 10"]
    )
    assert "loglogistic" in repr(comparison)


def test_an_average_is_a_mixture_of_draws(comparison):
    average = comparison.average({"weibull": 0.25, "loglogistic": 0.75})
    chosen = average["os_weibull_chosen"]
    weibull, loglogistic = (hta.survival_curve(comparison.fits[each], TIMES) for each in QUICK[:2])
    assert chosen.mean() == 0.25
    np.testing.assert_allclose(hta.survival_curve(average, TIMES), weibull.where(chosen == 1, loglogistic))
    with pytest.raises(hta.InputError, match="add up to 1"):
        comparison.average({"weibull": 0.5})
    with pytest.raises(hta.InputError, match="several models of one endpoint"):
        hta.survival.curve(hta.combine(comparison.fits["weibull"], comparison.fits["gamma"]))


def test_two_endpoints_feed_an_economic_model_also_from_a_file(frame, comparison, tmp_path):
    progression = hta.survival_model(
        weibull_trial(300, shapes=(1.2, 1, 1), scales=(0.5, 1, 2)), arm="arm", name="pfs"
    )
    theta = hta.combine(comparison.average(), progression)
    theta.to_netcdf(tmp_path / "theta.nc", engine="h5netcdf")

    def economics(p):
        curves = {name: hta.survival.curve(p, name) for name in ("pfs", "os")}
        return {
            arm: hta.Outcome(
                cost=curves["pfs"].sel(arm=arm).restricted_mean(10),
                effect=curves["os"].sel(arm=arm).restricted_mean(10),
            )
            for arm in ("Usual care", "New")
        }

    psa = hta.evaluate(economics, xr.load_dataset(tmp_path / "theta.nc", engine="h5netcdf"))
    np.testing.assert_allclose(psa.effect, hta.survival.restricted_mean(theta, 10, name="os"), rtol=1e-5)
    np.testing.assert_allclose(
        psa.cost, hta.survival.restricted_mean(theta, 10, name="pfs")[:, :2], rtol=1e-5
    )
    with pytest.raises(hta.InputError, match="'os', 'pfs'"):
        hta.survival_curve(theta, TIMES)


def test_models_join_inside_another(frame):
    with pm.Model() as outer:
        for name in ("os", "pfs"):
            hta.survival_model(frame, arm="arm", name=name)
    assert [each.name for each in outer.potentials] == ["os_weibull_likelihood", "pfs_weibull_likelihood"]


def test_with_covariates_and_a_life_table_the_curve_is_the_average_over_patients():
    frame = weibull_trial(300)
    frame["time"] *= np.exp(-0.06 * (frame["age"] - 62)).clip(upper=4)
    table = hta.LifeTable(pd.DataFrame({"age": [0, 60, 70], "rate": [0.005, 0.02, 0.06]}), rate="rate")
    model = hta.survival_model(frame, arm="arm", covariates=["age", "sex"], life_table=table, age="age")
    theta = hta.fit(model).isel(draw=slice(None, None, 40))
    patients = {name: xr.DataArray(frame[name].to_numpy(), dims="patient") for name in ("age", "sex")}
    each = hta.survival.curve(
        theta, covariates=patients, background=hta.curves.population(table, patients["age"])
    )
    survival = each.survival(TIMES[1:])
    hazard = (survival * each.hazard(TIMES[1:])).mean("patient") / survival.mean("patient")
    assert abs(hta.survival_curve(theta, TIMES[1:]) - survival.mean("patient")).max() < 1e-3
    assert abs(hta.survival.hazard_curve(theta, TIMES[1:]) / hazard - 1).max() < 5e-3
    with pytest.raises(hta.InputError, match="excess hazard alone"):
        hta.survival.curve(theta, covariates=patients)
    with pytest.raises(hta.InputError, match="depends on 'sex'"):
        hta.survival.curve(theta, covariates={"age": 60}, background=False)
    with pytest.raises(hta.InputError, match="Did you mean 'female'"):
        hta.survival.curve(theta, covariates={"age": 60, "sex": "Female"}, background=False)


def test_an_exponential_with_a_gamma_prior_has_the_conjugate_posterior(frame):
    prior = hta.dist.gamma(shape=40, rate=100)
    rates = hta.fit(hta.survival_model(frame, family="exponential", priors={"rate": prior}))[
        "exponential_rate"
    ]
    exact = stats.gamma(40 + frame["event"].sum(), scale=1 / (100 + frame["time"].sum()))
    assert rates.mean() == pytest.approx(exact.mean(), abs=0.1 * exact.std())
    assert rates.std() == pytest.approx(exact.std(), rel=0.08)


@pytest.mark.long
def test_a_firm_belief_sets_long_term_survival():
    belief = hta.survival.belief(hta.dist.beta(mean=0.1, sd=0.005), time=20)
    model = hta.survival_model(weibull_trial(200, follow_up=2), family="spline", external=[belief])
    survival = hta.survival_curve(hta.fit(model), 20)
    assert survival.mean() == pytest.approx(0.1, abs=0.002)
    assert survival.std() == pytest.approx(0.005, rel=0.1)


@pytest.mark.long
def test_a_cured_share_is_recovered_under_late_entry():
    rng = np.random.default_rng(3)
    times = np.where(rng.random(3000) < 0.3, np.inf, 2 * rng.weibull(1.5, 3000))
    frame = pd.DataFrame(
        {"time": np.minimum(times, 10), "event": times < 10, "entry": rng.uniform(0, 2, 3000)}
    )
    theta = hta.fit(hta.survival_model(frame.query("time > entry"), cure=True, entry="entry"))
    for name, truth in {"cured": 0.3, "shape": 1.5, "scale": 2}.items():
        assert abs(theta[f"weibull_cure_{name}"].mean() - truth) < 3 * theta[f"weibull_cure_{name}"].std()


@pytest.mark.long
def test_simulation_based_calibration_of_the_default_weibull():
    rng, ranks = np.random.default_rng(1), []
    for seed in range(150):
        shapes, scales = rng.lognormal(0, 0.5, 2), rng.lognormal(3, 2) * rng.lognormal(0, 0.4, 2)
        frame = weibull_trial(
            120, seed=seed, shapes=shapes, scales=scales, follow_up=(end := 2 * scales.mean())
        )
        theta = hta.fit(hta.survival_model(frame, arm="arm"), draws=400, chains=2, tune=200, check=False)
        draws = [theta["weibull_shape"], theta["weibull_scale"], hta.survival_curve(theta, 2 * end)[..., 0]]
        truths = [shapes, scales, np.exp(-((2 * end / scales) ** shapes))]
        ranks.append([(each.values < truth).mean(axis=0) for each, truth in zip(draws, truths, strict=True)])
    for each in np.swapaxes(ranks, 0, 1):
        assert stats.kstest(each.ravel(), "uniform").pvalue > 0.005


def test_plots_draw_the_fitted_curve_over_the_data(frame, theta):
    *_, observed, _, fitted = hta.plots.kaplan_meier(theta, 12).lines
    steps = hta.survival.kaplan_meier(frame, arm="arm").query("arm == 'New'")
    np.testing.assert_array_equal(observed.get_ydata()[1:], steps["survival"])
    assert fitted.get_ydata()[-1] == pytest.approx(
        hta.survival_curve(theta, 12).values[:, 1].mean(), abs=0.01
    )


def test_the_comparison_section_has_each_arms_figures_and_table(comparison):
    blocks = hta.sections.survival_comparison(comparison)(None).blocks
    assert blocks[-1].frame.index.tolist() == ["Weibull", "Log-logistic", "Gamma"]
    figures = [each for each in blocks if hasattr(each, "draw")]
    assert len(figures) == 5
    for figure in figures[:3]:
        figure.draw(ax := Figure().subplots())
        assert len(ax.lines) >= 4
