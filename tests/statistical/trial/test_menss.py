"""The reference models of the MenSS trial, against the JAGS results in cases/trial.md."""

import re
from functools import cache

import numpy as np
import pytest
import xarray as xr

import hta

from .. import estimates
from ..estimates import Estimate, assert_agrees
from . import menss

QUANTITIES = ["QALYs, control", "QALYs, active", "cost, control", "cost, active", "extra QALYs", "extra cost"]
long = pytest.mark.long


@cache
def fitted(shared, name):
    return hta.fit(menss.model(menss.read(shared), name), draws=8_000)


def reference(shared, name):
    """Mean, sd and Monte Carlo error of each quantity."""
    row = next(
        line
        for line in (shared / "cases" / "trial.md").read_text().splitlines()
        if f"| menss_{name} |" in line
    )
    return np.array(re.findall(r"(-?[\d.]+) \(([\d.]+); ([\d.]+)\)", row), dtype=float)


@pytest.mark.parametrize(
    "name",
    [
        "normal",
        "mnar_shift",
        "hurdle",
        *(pytest.param(each, marks=long) for each in ("normal_pooled", "beta_gamma", "mnar_selection")),
    ],
)
def test_arm_means_match_jags(shared, published, name):
    shift = {"effect_shift": hta.dist.uniform(-0.1, 0)} if name == "mnar_shift" else {}
    psa = hta.trial.psa(fitted(shared, "normal" if shift else name), **shift)
    effect, cost = psa.effect.values, 1000 * psa.cost.values - (name == "beta_gamma")
    ours = np.column_stack([effect, cost, np.diff(effect), np.diff(cost)])
    for quantity, draws, (mean, sd, error) in zip(QUANTITIES, ours.T, reference(shared, name), strict=True):
        if name == "beta_gamma" and "cost" in quantity:
            continue  # too heavy a tail for a mean; medians follow
        rounding = 0.5 if "cost" in quantity else 0.00005
        our_mean, our_sd = estimates.mean(draws), estimates.sd(draws)
        tolerance = estimates.tolerance(our_mean, Estimate(mean, error), rounding)
        assert our_mean.value == pytest.approx(mean, abs=tolerance), quantity
        # JAGS gives no error for an sd, so it is taken to be in the same ratio to ours as for the mean.
        assert_agrees(our_sd, Estimate(sd, our_sd.se * error / our_mean.se), rounding)
        if quantity.startswith("extra"):
            published(
                f"MenSS trial, {name.replace('_', ' ')}",
                quantity.capitalize(),
                expected=mean,
                ours=draws.mean(),
                tolerance=tolerance,
                source="JAGS 4.3.2",
            )
    if name == "beta_gamma":
        # The reference run had more effective draws than this one, so its error is no greater.
        medians = estimates.median(cost)
        assert_agrees(medians, Estimate([235, 211], medians.se), approximation=0.5)


def test_the_tipping_point_is_where_the_decision_changes(shared):
    theta = fitted(shared, "normal")
    analysis = hta.trial.tipping_point(theta, 20)
    tipped = hta.trial.psa(theta, effect_shift={2: float(analysis["tipping_shift"])})
    assert analysis["tipping_shift"] < 0
    assert hta.eib(tipped, 20)["estimate"].sel(strategy="2") == pytest.approx(0, abs=1e-9)
    assert analysis["estimate"][20, 20] == hta.ceac(hta.trial.psa(theta), 20)["estimate"].sel(strategy="2")
    assert (analysis["estimate"].diff("shift") >= 0).all()


def test_shifts_work_inside_an_economic_function(shared):
    theta = hta.combine(fitted(shared, "hurdle"), {"shift": hta.dist.uniform(-0.1, 0)})
    psa = hta.evaluate(
        lambda p: hta.trial.outcomes(p, effect_shift={"2": p["shift"]}, cost_shift=0.05), theta
    )
    share, active = theta["share_incomplete"], theta["arm"] == 2
    np.testing.assert_allclose(psa.effect, theta["mean_effect"] + share * theta["shift"] * active)
    ratio = np.exp(theta["cost_on_effect"] * theta["shift"] * active)
    np.testing.assert_allclose(psa.cost, theta["mean_cost"] * (1 - share + share * ratio) + share * 0.05)
    with pytest.raises(hta.InputError, match="Unknown arm in effect_shift '3'"):
        hta.trial.psa(theta, effect_shift={3: -0.1})


def test_replicated_trials_have_the_observed_zeros_ones_and_gaps(shared):
    frame, replicated = menss.read(shared), hta.trial.predict(fitted(shared, "hurdle"), draws=1000)
    assert (replicated["cost"].isnull() == frame["c"].isna().to_numpy()).all()
    # Each arm's prior pulls its share towards a half, which adds about one patient over the two arms.
    assert_agrees(estimates.mean((replicated["cost"] == 0).sum("patient")), 12, approximation=1)
    assert_agrees(estimates.mean((replicated["effect"] == 1).sum("patient")), 17, approximation=1)


def test_the_tipping_point_carries_its_arms_without_attributes(shared):
    analysis = hta.trial.tipping_point(fitted(shared, "normal"), 20, arm=1, comparator=2)
    assert (analysis["arm"].item(), analysis["comparator"].item(), analysis["wtp"].item()) == ("1", "2", 20)
    ax = hta.plots.tipping_point(analysis.drop_attrs().transpose())
    assert (ax.get_xlabel()[-1], ax.get_ylabel()[-1]) == ("1", "2")
    with pytest.raises(hta.InputError, match="result of hta.trial.tipping_point"):
        hta.plots.tipping_point(fitted(shared, "normal"))


def test_a_psa_serves_in_place_of_theta(shared):
    theta = fitted(shared, "normal")
    psa = hta.trial.psa(theta)
    xr.testing.assert_equal(
        hta.trial.psa(psa, effect_shift=0.1).cost, hta.trial.psa(theta, effect_shift=0.1).cost
    )
    np.testing.assert_array_equal(hta.trial.outcomes(psa)["2"].cost, theta["mean_cost"].sel(arm=2))
    xr.testing.assert_equal(hta.trial.tipping_point(psa, 20), hta.trial.tipping_point(theta, 20))
    xr.testing.assert_equal(hta.trial.predict(psa), hta.trial.predict(theta))
    assert len(hta.plots.trial_predictive(psa).lines) == 2
