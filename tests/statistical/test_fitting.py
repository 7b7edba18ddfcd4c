import copy
import itertools
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from pytensor.compile.ops import wrap_py
from scipy import stats

import hta
from hta.statistical import density
from hta.statistical.built_in import BuiltInModel
from hta.statistical.engine.structure import Structure
from hta.statistical.fitted import fit_of, fits_of
from hta.statistical.fitting import _remedy
from hta.statistical.mcmc.samplers import Sampler

from .monte_carlo import assert_mean, assert_moments


def normal_mean(data=(1.0, 2.0, 3.0), prior_sd=2.0, name="mu"):
    """The posterior is Normal(sum / (n + 1 / prior_sd²), 1 / √(n + 1 / prior_sd²))."""
    with pm.Model() as model:
        mu = pm.Normal(name, 0, pm.Data("prior_sd", prior_sd))
        pm.Normal("y", mu, 1, observed=pm.Data("data", np.array(data)))
    return model


@pytest.fixture(scope="module")
def theta():
    model = normal_mean()
    with model:
        model.add_coord("arm", ["A (10 mg)", "<b>"])
        pm.Deterministic("d", pt.stack([0, 2 * model["mu"]]), dims="arm")
        pm.Normal("next", model["mu"], 1)
        pm.Poisson("visits", 3)
        pm.Deterministic("_helper", model["mu"] + 1)
    return hta.fit(model, source="Simulated")


def test_theta_is_the_labelled_posterior(theta):
    assert_moments(theta.mu, 6 / 3.25, 3.25**-0.5)
    assert_moments(theta.next - theta.mu, 0, 1)
    assert list(theta) == ["mu", "next", "visits", "d"]
    assert theta.d.dims == ("draw", "arm")
    assert (theta.d.sel(arm="<b>") == 2 * theta.mu).all()
    assert (theta["chain"] == np.repeat(range(4), 1000)).all()
    assert tuple(hta.origins(theta).loc["mu", ["distribution", "source"]]) == (
        "Posterior (Normal prior)",
        "Simulated",
    )


def test_diagnostics_come_back_from_a_file(theta, tmp_path):
    table = hta.diagnostics(theta)
    assert table.index.tolist() == ["mu", "next", "d[A (10 mg)]", "d[<b>]"]
    assert set(table["sampler"]) == {"NUTS (nutpie)"}  # the discrete variable needs no MCMC
    assert table["r_hat"].isna().tolist() == [False, False, True, False]
    theta.to_netcdf(tmp_path / "theta.nc", engine="h5netcdf")
    pd.testing.assert_frame_equal(hta.diagnostics(xr.load_dataset(tmp_path / "theta.nc")), table)


def test_the_fit_stays_within_reach_but_is_never_copied(theta):
    (record,) = fits_of(theta)
    joined = hta.combine({"cost": hta.dist.gamma(mean=5, se=1)}, theta)
    assert fits_of(copy.deepcopy(joined.isel(draw=slice(9))[["d"]])) == [record]
    assert fits_of(pickle.loads(pickle.dumps(joined))) == []
    result = hta.inference_data(joined)
    assert (result["posterior"]["_helper"].values.ravel() == theta.mu + 1).all()
    assert result["sample_stats"]["diverging"].shape == (4, 1000)
    assert result["observed_data"]["y"].values.tolist() == [1, 2, 3]
    assert (hta.combine(result).mu == theta.mu).all()


def test_draws_follow_from_the_seed_and_not_from_unrelated_variables(theta):
    assert (hta.fit(normal_mean()).mu == theta.mu).all()
    assert not (hta.fit(normal_mean(), seed=2).mu == theta.mu).any()


def test_two_models_under_one_seed_are_independent(theta):
    renamed = hta.fit(normal_mean([1.0, 2.0, 3.01])).rename(mu="other")
    joined = hta.combine(normal_mean(), normal_mean(name="nu"), renamed)
    centred = joined - joined.mean()
    for first, second in itertools.combinations(["mu", "nu", "other"], 2):
        assert_mean(centred[first] * centred[second], 0)


@pytest.mark.parametrize(("draws", "chains"), [(1, 4), (250, 4), (4001, 3), (3000, 1)])
def test_draws_is_the_total(draws, chains):
    theta = hta.fit(normal_mean(), draws=draws, chains=chains)
    assert theta.sizes["draw"] == draws
    assert len(set(theta["chain"].values)) == min(chains, draws)
    assert hta.diagnostics(theta).loc["mu", "ess_bulk"] <= draws


def test_later_changes_to_the_model_do_not_reach_a_fit():
    model = normal_mean()
    theta = hta.fit(model)
    pm.set_data({"data": [9.0, 9.0]}, model=model)
    mu = theta.mu.values
    pointwise = stats.norm.logpdf([1, 2, 3], mu[:, None])
    assert density.log_likelihood(theta).y.values == pytest.approx(pointwise)
    expected = pointwise.sum(axis=1) + stats.norm.logpdf(mu, 0, 0.5)
    assert density.log_density(theta, {"prior_sd": 0.5}) == pytest.approx(expected)
    assert density.log_density(theta, model=normal_mean(prior_sd=0.5)) == pytest.approx(expected)
    assert_moments(fit_of(theta).refit({"prior_sd": 0.5}).mu, 6 / 7, 7**-0.5)
    assert (model["prior_sd"].get_value(), model["data"].get_value().tolist()) == (2, [9, 9])
    with pytest.raises(hta.InputError, match="Did you mean 'prior_sd'"):
        density.log_density(theta, {"priorsd": 1})


def test_a_model_with_no_data_is_drawn_forward():
    with pm.Model() as model:
        a = pm.Beta("a", 2, 3)
        b = pm.Normal("b", a, [1, 2], shape=(3, 2))
        pm.MvNormal("m", b[0], [[1, 0.5], [0.5, 1]])
        pm.Weibull("w", 2, 3)
        pm.Truncated("t", pm.Normal.dist(a, 1), lower=a)
        pm.Deterministic("noisy", a + pm.Normal.dist())
        pm.Deterministic("masked", b[b > 0].sum())
    theta = hta.fit(model)
    assert "chain" not in theta.coords
    assert hta.diagnostics(theta).empty
    assert_moments(theta.a, 0.4, 0.2)
    assert_moments((theta.b - theta.a)[:, 2, 1], 0, 2)
    residuals = theta.m.values - theta.b.values[:, 0]
    assert_moments(residuals[:, 0], 0, 1)
    assert_moments(residuals[:, 1], 0, 1)
    assert_mean(residuals[:, 0] * residuals[:, 1], 0.5)
    weibull = stats.weibull_min(2, scale=3)
    assert_moments(theta.w, weibull.mean(), weibull.std())
    assert_moments(theta.t - theta.a, stats.halfnorm.mean(), stats.halfnorm.std())
    assert_moments(theta.noisy - theta.a, 0, 1)
    assert theta.masked.values == pytest.approx(np.maximum(theta.b.values, 0).sum(axis=(1, 2)))
    assert theta.identical(hta.fit(model))


def test_potentials_and_orderings_shape_a_model_with_no_data():
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Potential("positive", pt.switch(x > 0, 0, -np.inf))
        pm.Normal("pair", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    theta = hta.fit(model)
    assert_moments(theta.x, stats.halfnorm.mean(), stats.halfnorm.std())
    assert_moments(theta.pair[:, 1], np.pi**-0.5, (1 - 1 / np.pi) ** 0.5)


@pytest.mark.filterwarnings("ignore:Data in y contains missing")
def test_missing_data_are_imputed():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 2), 1, observed=np.array([1, np.nan, 3]))
    theta = hta.fit(model)
    assert_moments(theta.y[:, 1], 4 / 2.25, (1 + 1 / 2.25) ** 0.5)
    assert (theta.y[:, 2] == 3).all()


def test_discrete_parameters_use_pymc_samplers():
    with pm.Model() as model:
        ill = pm.Bernoulli("ill", 0.3)
        pm.Normal("y", ill + pm.Normal("bias"), 1, observed=1.5)
    theta = hta.fit(model)
    ill = hta.models.bayes_rule({0: 0.7, 1: 0.3}, {z: stats.norm.pdf(1.5, z, 2**0.5) for z in (0, 1)})[1]
    assert_moments(theta.ill, ill, (ill * (1 - ill)) ** 0.5)
    assert "PyMC" in hta.diagnostics(theta).loc["ill", "sampler"]


@pytest.mark.long
def test_a_black_box_without_a_gradient_is_sampled_and_never_cached():
    @wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
    def doubled(x):
        return np.array(2 * x)

    with pm.Model() as model:
        pm.Normal("y", doubled(pm.Normal("x")), 1, observed=5)
    theta = hta.fit(model)
    assert_moments(theta.x, 2, 5**-0.5)
    assert fit_of(theta).structure.density_digest is None


@pytest.mark.long
def test_named_dimensions():
    import pymc.dims

    with pm.Model(coords={"arm": ["A", "B"]}) as model:
        mu = pymc.dims.Normal("mu", 0, 1, dims="arm")
        pymc.dims.Deterministic("total", mu.sum("arm"))
        pymc.dims.Normal("y", mu, 1, observed=pymc.dims.Data("data", np.array([1.0, 2.0]), dims=("arm",)))
    assert_moments(hta.fit(model).total, 1.5, 1)


def test_slow_mixing_is_cured_by_trying_harder():
    with pm.Model() as model:
        x = pm.Normal("x", 0, 60, shape=2)
        pm.Normal("y", x.sum(), 0.05, observed=4)
    assert hta.diagnostics(hta.fit(model, check=False))["ess_bulk"].min() < 400
    theta = hta.fit(model)
    assert fit_of(theta).sampled.attempts > 1
    assert theta.sizes["draw"] == 4000
    assert_moments(theta.x[:, 0], 2, 1800**0.5)


def test_several_modes_stop_the_analysis():
    # Each element is near 2 or −2, and four chains agree on all ten with a probability of 8⁻¹⁰.
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", shape=10) ** 2, 0.05, observed=np.full(10, 4.0))
    with pytest.raises(hta.ConvergenceError, match=r"R-hat is above 1.01 .* 'x\[.\]'.* informative prior"):
        hta.combine(model)


@pytest.mark.long
def test_a_funnel_stops_the_analysis():
    with pm.Model() as model:
        x = pm.Normal("x", 0, pt.exp(pm.Normal("log_sd", 0, 3)), shape=5)
        pm.Normal("y", x, 100, observed=np.zeros(5))
    with pytest.raises(hta.ConvergenceError, match="diverged.*'log_sd'.*non-centred"):
        hta.fit(model)


def test_a_builder_may_suggest_settings():
    class Careful(BuiltInModel, pm.Model):
        evidence = None

        def sampler_settings(self):
            return {"target_accept": 0.97, "low_rank": True}

    with Careful() as model:
        pm.Normal("y", pm.Normal("mu"), observed=[0.1, 0.3])
    plan = fit_of(hta.fit(model, low_rank=False)).sampled.plan
    assert (plan.target_accept, plan.low_rank) == (0.97, False)


def test_progress_is_shown_on_request_and_changes_nothing(theta, capsys):
    assert (hta.fit(normal_mean(), progress=True).mu == theta.mu).all()
    assert "Sampling" in capsys.readouterr().err


def test_bad_models_and_settings_are_named():
    with pytest.raises(hta.InputError, match="the log density of 'y' is not finite"):
        hta.fit(normal_mean([1.0, np.inf]))
    with pm.Model() as model:
        pm.Flat("x")
    with pytest.raises(hta.InputError, match="'x' has a flat prior"):
        hta.fit(model)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", shape=2)[pm.Data("arm", np.array([1, 2]))], observed=[0, 0])
    with pytest.raises(hta.InputError, match="index 2 is out of bounds"):
        hta.fit(model)
    with pytest.raises(hta.InputError, match="nothing to draw"):
        hta.fit(pm.Model())
    with pytest.raises(hta.InputError, match="takes a PyMC model"):
        hta.fit({})
    for setting in [{"draws": 0}, {"chains": 1.5}, {"seed": -1}, {"target_accept": 95}]:
        with pytest.raises(hta.InputError, match=next(iter(setting))):
            hta.fit(normal_mean(), **setting)


@pytest.mark.long
def test_a_model_with_more_inputs_than_python_passes_directly():
    with pm.Model() as model:
        for number in range(18):
            pm.Normal(f"y{number}", pm.Normal(f"mu{number}"), observed=pm.Data(f"data{number}", 2.0 * number))
    assert_moments(hta.fit(model).mu17, 17, 0.5**0.5)


def test_small_whole_bounds_do_not_overflow():
    with pm.Model() as model:
        pm.Normal("y", pm.Uniform("mu", -100, 100), 1, observed=[2.0, 4.0])
    assert_moments(hta.fit(model)["mu"], 3, 0.5**0.5)


def test_a_recurrence_keeps_its_gradient():
    with pm.Model() as model:
        step = pm.Normal("step", 0, 1)
        walk = pytensor.scan(
            lambda level, step: pt.log(pt.exp(level + step)),
            outputs_info=np.float64(0),
            non_sequences=[step],
            n_steps=3,
            return_updates=False,
        )
        pm.Normal("y", walk[-1], 1, observed=5.0)
    theta = hta.fit(model)
    assert hta.diagnostics(theta)["sampler"].item() == "NUTS (nutpie)"
    assert_moments(theta["step"], 1.5, 0.1**0.5)


def test_advice_fits_the_model():
    def advice(model):
        return _remedy(Structure(model), diverged=True)

    with pm.Model() as centred:
        pm.Normal("y", pm.Normal("effect", 0, pm.HalfNormal("tau"), shape=2), 1, observed=[0, 1])
    with pm.Model() as non_centred:
        pm.Normal("y", pm.Normal("z", shape=2) * pm.HalfNormal("tau"), 1, observed=[0, 1])
    survival = hta.survival_model(pd.DataFrame({"time": [1, 2, 3], "event": [1, 1, 0]}), cure=True)
    assert "'effect' in non-centred form" in advice(centred)
    assert "non-centred" not in advice(non_centred)
    assert "no cured share" in advice(survival)


def test_two_fits_with_the_very_same_draws_are_refused():
    theta = hta.fit(normal_mean())
    with pytest.raises(hta.InputError, match="'mu' and 'other'.*its own seed"):
        hta.combine(theta, hta.fit(normal_mean()).rename(mu="other"))
    assert list(hta.combine(theta, hta.fit(normal_mean(), seed=2).rename(mu="other"))) == ["mu", "other"]


@pytest.mark.parametrize(("divergences", "attempts"), [(2, 1), (10, 2)])
def test_stray_divergences_do_not_send_a_sound_fit_round_again(monkeypatch, divergences, attempts):
    run, added = Sampler.run, iter([divergences, 1])
    monkeypatch.setattr(Sampler, "run", lambda *given: replace(run(*given), divergences=next(added)))
    assert fit_of(hta.fit(normal_mean())).sampled.attempts == attempts
