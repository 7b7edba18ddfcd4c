import runpy

import numpy as np
import pytest

import hta
from hta.statistical.fitted import fit_of
from tests.conftest import ROOT
from tests.statistical.monte_carlo import (
    ERRORS,
    assert_mean,
    assert_moments,
    assert_quantiles,
)

CASE, SOURCE = "Hip prostheses", "Spiegelhalter and Best 2003, by numerical integration"
WEIGHTED = [((1, 1, 1), 0.5463, 0.1067), ((0.5, 1, 0.2), 0.6155, 0.1623), ((0.1, 1, 0.05), 0.8078, 0.3377)]


def script(name):
    return runpy.run_path(ROOT / "case_studies" / name / "study.py")


@pytest.fixture(scope="module")
def hip():
    return script("hip_prostheses")


@pytest.fixture(scope="module")
def psa(hip):
    return hip["study"].run().psa


def increments(values):
    return (values.sel(strategy="Stanmore") - values.sel(strategy="Charnley")).transpose("draw", ...).values


def test_hip_headline_figures(psa, published):
    assert psa.strategies == ["Charnley", "Stanmore"]
    ratio, row = hta.network.relative_effects(psa).loc["Stanmore"], hta.incremental(psa).loc["Stanmore"]
    figures = {
        "hazard ratio": (0.6155, ratio["mean"], ratio["se"]),
        "extra cost": (183.5, row["incremental_cost"], row["incremental_cost_se"]),
        "extra QALYs": (0.0484, row["incremental_effect"], row["incremental_effect_se"]),
    }
    for wtp, exact in ((6_000, 0.727), (10_000, 0.851)):
        best = hta.ceac(psa, wtp).sel(strategy="Stanmore")
        figures[f"P(cost-effective) at {wtp:,}"] = exact, float(best["estimate"]), float(best["se"])
    for name, (exact, ours, se) in figures.items():
        assert se < 0.005 * exact
        published(CASE, name, expected=exact, ours=ours, tolerance=ERRORS * se, source=SOURCE)
    assert_quantiles(
        hta.network.ratio(psa.parameters["d"], "Stanmore"), [0.5, 0.025, 0.975], [0.5923, 0.3665, 0.9996]
    )


def test_hip_by_stratum(psa):
    costs = [-89.1, -26.0, 71.4, 215.9, 279.6, 302.8, -61.8, -12.8, 66.8, 209.0, 273.9, 296.8]
    qalys = [0.1353, 0.1124, 0.0810, 0.0379, 0.0197, 0.0132, 0.1268, 0.1088, 0.0828, 0.0401, 0.0214, 0.0149]
    for name, exact, rounding in (("cost", costs, 0.05), ("effect", qalys, 5e-5)):
        extra = increments(psa.details[f"{name}_by_subgroup"])
        assert (np.abs(extra.mean(axis=0) - exact) < ERRORS * psa.sampling.se(extra) + rounding).all()


def test_hip_charnley_at_the_published_slopes(hip):
    fixed = hip["prosthesis"](hip["slopes"], 4052, 5290, 0.06)
    assert [fixed.cost, fixed.life_years, fixed.effect] == pytest.approx([4603.43, 8.6873, 8.0163], rel=1e-5)


def test_hip_with_qalys_discounted_at_one_and_a_half_percent(hip, psa):
    lower = hta.evaluate(lambda p: hip["economics"](p, 0.015), psa.parameters.isel(draw=slice(4000)))
    extra = increments(lower.effect)
    assert extra.mean() == pytest.approx(0.0887, abs=ERRORS * lower.sampling.se(extra))


@pytest.mark.parametrize(("weights", "mean", "sd"), WEIGHTED)
def test_hip_hazard_ratio_under_each_set_of_weights(psa, weights, mean, sd):
    theta = fit_of(psa.parameters).refit({"weights": weights}, draws=12_000)
    assert_moments(hta.network.ratio(theta["d"], "Stanmore"), mean, sd, rounding=5e-5)


@pytest.mark.parametrize(
    ("rows", "mean"), [([0, 1], 0.5414), ([2, 3], 1.4133), ([4, 5], 0.4349), (range(6), 0.5223)]
)
def test_hip_sources_alone_and_with_a_common_effect(hip, rows, mean):
    model = hta.network_meta_analysis(
        hip["revisions"].loc[rows], likelihood="binomial", link="cloglog", effects="fixed"
    )
    ours = hta.network.relative_effects(hta.fit(model, draws=12_000)).iloc[0]
    assert ours["mean"] == pytest.approx(mean, abs=ERRORS * ours["se"])


def test_smoking_from_network_to_decision(shared):
    smoking = script("smoking_cessation")
    trials = np.loadtxt(
        shared / "data/synthesis/nma_smoking.csv", delimiter=",", skiprows=1, usecols=(0, 3, 4)
    )
    assert (smoking["arms"][["study", "events", "n"]].to_numpy() == trials).all()
    psa = smoking["study"].run().psa
    p = psa.parameters
    # The published means have a Monte Carlo error of their own, and a vaguer prior.
    assert_mean(p["d"], [0, 0.493, 0.846, 1.105], rounding=0.005)

    # The same cohort, summed plainly.
    rate = np.append(0, np.cumsum(0.003 * 1.09 ** np.arange(50)))
    counted = 1.035 ** -np.arange(51.0) * np.r_[0.5, np.ones(49), 0.5]
    smoker, former = np.exp(-np.outer(p["smoker_hazard_ratio"], rate)) @ counted, np.exp(-rate) @ counted
    odds = (p["quit_unaided"] / (1 - p["quit_unaided"]) * np.exp(p["d"])).values
    stopped = odds / (1 + odds) * p["stays_quit"].values[:, None]
    years = (1 - stopped) * smoker[:, None]
    assert psa.effect.values == pytest.approx(0.78 * years + 0.81 * stopped * former)
    assert psa.cost.values == pytest.approx(
        p["smoker_yearly_cost"].values[:, None] * years + [0, 60, 900, 1500]
    )
