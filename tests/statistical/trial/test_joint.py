"""The likelihood and the arm means at chosen parameters, against SciPy and simulation. Nothing is sampled."""

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import hta
from hta.core.curves.special import NUMPY
from hta.statistical.engine.arrays import Program
from hta.statistical.trial import families, pointwise
from hta.statistical.trial.joint import Everyone

from .. import estimates
from .simulated import skewed_trial


def gappy_trial():
    rng = np.random.default_rng(1)
    frame = skewed_trial(90, costs=(2, 3), effects=(0.7, 0.8)).assign(
        x=rng.normal(size=90).round(1), site=rng.choice(list("abc"), 90)
    )
    frame["effect"] = (
        frame["effect"].clip(upper=1).mask(frame.index % 15 == 0, 1.0).mask(frame.index % 7 == 1)
    )
    frame["cost"] = frame["cost"].mask(frame.index % 9 == 0, 0.0).mask(frame.index % 5 == 1)
    return frame


def somewhere(model):
    """θ with one draw near the middle of the priors, and the likelihood that the sampler sees there."""
    rng, arrays = np.random.default_rng(2), []
    for each in model.free_RVs:
        shape = [len(model.coords[dim]) for dim in model.named_vars_to_dims.get(each.name, ())]
        usual = {"sd": 0.3, "sdlog": 0.7, "shape": 3.0, "precision": 9.0, "incomplete": 0.3}.get(
            each.name.split("_")[-1]
        )
        arrays.append(
            np.asarray(
                rng.uniform(0.2, 0.8, shape) if usual is None else usual * rng.uniform(0.8, 1.2, shape)
            )
        )
    named = model.free_RVs + model.deterministics
    total, *values = Program(model.free_RVs, [model["likelihood"], *named])(*arrays)
    variables = {
        v.name: (("draw", *model.named_vars_to_dims.get(v.name, ())), np.asarray(x)[None])
        for v, x in zip(named, values, strict=True)
    }
    return xr.Dataset(variables, {dim: list(labels) for dim, labels in model.coords.items()}), total


def test_the_hurdle_likelihood_with_every_pattern_of_missingness_against_scipy():
    frame = gappy_trial()
    model = hta.trial_model(
        frame, cost_family="gamma", effect_family="beta", baseline="x", selection={"effect": -2}
    )
    theta, total = somewhere(model)
    grid, expected = (np.arange(4000) + 0.5) / 4000, []
    for row in frame.itertuples():
        p = {
            name: each.values.item()
            for name, each in theta.isel(draw=0).sel(arm=row.arm).drop_dims("missing").items()
        }
        x, centre = row.x - frame["x"].mean(), frame.loc[frame["arm"] == row.arm, "effect"].mean()
        one, mean = (
            special.expit(p[f"{part}_intercept"] + p[f"{part}_slope"] * x)
            for part in ("effect_one", "effect")
        )
        beta = stats.beta(mean * p["effect_precision"], (1 - mean) * p["effect_precision"])
        if np.isnan(row.effect):
            e, weights = np.append(grid, 1), np.append((1 - one) * beta.pdf(grid) / len(grid), one)
        else:
            e, weights = row.effect, one if row.effect == 1 else (1 - one) * beta.pdf(row.effect)
        missing = special.expit(
            p["effect_missing_intercept"] + p["effect_missing_slope"] * x - 2 * (e - frame["effect"].mean())
        )
        zero = special.expit(p["cost_zero_intercept"] + p["cost_zero_on_effect"] * (e - centre))
        gamma = stats.gamma(
            p["cost_shape"],
            scale=np.exp(p["cost_intercept"] + p["cost_on_effect"] * (e - centre)) / p["cost_shape"],
        )
        cost = 1 if np.isnan(row.cost) else zero if row.cost == 0 else (1 - zero) * gamma.pdf(row.cost)
        expected.append(np.log(np.sum(weights * cost * (missing if np.isnan(row.effect) else 1 - missing))))
    np.testing.assert_allclose(model.pointwise_log_likelihood(theta)[0], expected, atol=1e-5)
    assert total == pytest.approx(sum(expected), abs=1e-4)


@pytest.mark.parametrize("cost_family", ["normal", "gamma", "lognormal"])
@pytest.mark.parametrize("effect_family", ["normal", "beta", "gamma"])
def test_arm_means_are_those_of_simulated_patients(cost_family, effect_family):
    frame = gappy_trial().assign(x=lambda f: f["x"].mask(f.index % 11 == 0))
    model = hta.trial_model(
        frame,
        cost_family=cost_family,
        effect_family=effect_family,
        structural=True,
        covariates="x",
        site="site",
        selection={"cost": 0.3},
    )
    theta, total = somewhere(model)
    assert model.pointwise_log_likelihood(theta).sum() == pytest.approx(total)

    trial, rng = model.evidence, np.random.default_rng(1)
    joint = pointwise.joint_at(trial, theta.isel(draw=np.zeros(5000, int)))
    cells = Everyone(90, keys=[np.arange(90)])
    effect = joint.effect(cells).random(rng, (2, 90))
    for name, values in {"effect": effect, "cost": joint.cost(cells, effect).random(rng, (2, 90))}.items():
        estimates.assert_agrees(estimates.mean(values.mean(axis=-1)), theta[f"mean_{name}"][0])


@pytest.mark.parametrize(("a", "b"), [(2, 3), (8, 0.7), (0.5, 0.5), (3, 0.2), (900, 100)])
@pytest.mark.parametrize("slopes", [-1.0, 0.5])
def test_quadrature_over_a_beta_against_kummers_function(a, b, slopes):
    slope = slopes / stats.beta(a, b).std()
    effect = families.Hurdle(NUMPY, families.Beta(), np.log(a / b), np.float64(a + b), [])
    exact = special.hyp1f1(a, a + b, slope)
    assert effect.mean_of(lambda e: np.exp(slope * e)) == pytest.approx(exact, rel=2e-3)
    assert effect.log_mean_of_exp(lambda e: slope * e) == pytest.approx(np.log(exact), abs=1e-3)


def test_selection_on_costs_against_a_grid():
    frame = gappy_trial().dropna(subset="effect")
    model = hta.trial_model(frame, cost_family="normal", selection={"cost": 0.8})
    theta, _ = somewhere(model)
    position = int(np.argmax(frame["cost"].isna()))
    row = frame.iloc[position]
    p = theta.isel(draw=0).sel(arm=row["arm"])
    mean = p["cost_intercept"] + p["cost_on_effect"] * (
        row["effect"] - frame.loc[frame["arm"] == row["arm"], "effect"].mean()
    )
    costs = stats.norm(mean, p["cost_sd"]).ppf((np.arange(20_000) + 0.5) / 20_000)
    missing = special.expit(p["cost_missing_intercept"].item() + 0.8 * (costs - frame["cost"].mean())).mean()
    expected = stats.norm(p["effect_intercept"], p["effect_sd"]).logpdf(row["effect"]) + np.log(missing)
    assert model.pointwise_log_likelihood(theta)[0, position] == pytest.approx(expected, abs=1e-5)
