import numpy as np
import pytest
import xarray as xr

import hta

RISK = xr.DataArray([0.1, 0.2, 0.3], {"draw": [5, 6, 7]})
STEPPED = hta.Discount(cost={0: 0.05, 7: 0.01}, effect={0: 0.02, 12: 0.08})


def cohort(cycles, discount=STEPPED, **options):
    return hta.markov(
        {"alive": {"dead": RISK}, "dead": {}},
        start="alive",
        cycles=cycles,
        costs={"Care": {"alive": 100}},
        utilities={"alive": 0.8},
        transition_costs={"dead": 500},
        discount=discount,
        **options,
    )


def test_sums_and_scales_keep_components():
    total = (hta.Outcome({"Drug": 10, "Tests": 5}, 1) + hta.Outcome({"Drug": 1}) + hta.Outcome(2)) * RISK
    np.testing.assert_allclose(total.cost, 18 * RISK)
    assert total.cost["draw"].values.tolist() == [5, 6, 7]
    assert total.cost_by_component.sel(draw=5).to_series().to_dict() == pytest.approx(
        {"Drug": 1.1, "Tests": 0.5, "Other costs": 0.2}
    )
    assert (2 * total - total).effect.equals(total.effect)
    assert sum([total] * 1500).cost[0] == pytest.approx(2700)


@pytest.mark.parametrize("total", ["cost", "effect", "life_years", "undiscounted_cost", "cost_by_component"])
def test_dividing_and_negating(total):
    model = cohort(5, entry_cost=9)
    whole = getattr(model, total)
    xr.testing.assert_allclose(getattr(model / 2, total), whole / 2)
    xr.testing.assert_allclose(getattr(model / -RISK, total), whole / -RISK)
    xr.testing.assert_allclose(getattr(model * RISK / RISK, total), whole)
    xr.testing.assert_equal(getattr(-model, total), -whole)


@pytest.mark.parametrize("total", ["cost", "effect", "life_years", "undiscounted_cost"])
def test_a_model_in_two_parts_equals_the_whole_though_rates_change(total):
    first = cohort(5, entry_cost=9)
    survivors = first.trace.sel(state="alive", time=5)
    parts = first.then(cohort(15) * survivors, after=5)
    np.testing.assert_allclose(getattr(parts, total), getattr(cohort(20, entry_cost=9), total), rtol=1e-13)


def test_given_amounts_are_discounted_from_the_decision():
    later = hta.Outcome(100, -1).delayed(4, STEPPED).delayed(6)
    assert later.cost == pytest.approx(100 * 1.05**-7 * 1.01**-3)
    assert later.effect == pytest.approx(-(1.02**-10))
    assert later.undiscounted_cost == 100
    added = cohort(3).then(hta.Outcome(100), after=3).cost - cohort(3).cost
    np.testing.assert_allclose(added, 100 * 1.05**-3)


def test_one_off_amounts_keep_life_years_but_a_summary_hides_them():
    model = cohort(5)
    assert (model + hta.Outcome(50, -0.01)).life_years.equals(model.life_years)
    mixed = model * 0.5 + hta.Outcome(50, 7) * 0.5
    assert mixed.life_years is None
    assert mixed.undiscounted_cost is None
    assert hta.Outcome(1, 2).undiscounted_cost is None


def test_the_splits_add_up_to_the_totals():
    total = cohort(12, entry_cost=3, counting="simpson") * RISK + hta.Outcome(7, -0.1)
    for name in ("cost", "effect", "life_years"):
        np.testing.assert_allclose(total.by_state[name].sum("state"), getattr(total, name))
        np.testing.assert_allclose(total.by_cycle[name].sum("cycle"), getattr(total, name))
    np.testing.assert_allclose(total.cost_by_component.sum("component"), total.cost)
    assert (cohort(3) + cohort(4)).by_cycle is None
    assert (cohort(3) + cohort(4)).trace is None


def test_subgroups_are_weighted_after_scaling():
    cost = xr.DataArray([10, 20], {"subgroup": ["old", "young"]})
    uptake = xr.DataArray([1, 0.5], {"subgroup": ["young", "old"]})
    outcome = hta.Outcome(cost, subgroups={"young": 0.25, "old": 0.75}) * uptake
    assert outcome.cost == 0.25 * 20 + 0.75 * 5
    assert outcome.by_subgroup["cost"].sel(subgroup="old") == 5


def test_noise_is_the_variance_of_the_mean_of_batches():
    batches = xr.DataArray([1.0, 2, 6], dims="patient_batch")
    noise = (hta.Outcome(batches, 1) * 2).noise
    assert noise["cost"] == pytest.approx(4 * 7 / 3)
    assert noise["effect"] == 0
    assert hta.Outcome(1, 1).noise["cost"] == 0


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: hta.Outcome(RISK) + hta.Outcome(RISK[:2]), "2 labels.*3 labels"),
        (lambda: hta.Outcome(RISK, RISK.assign_coords(draw=[6, 7, 8])), "along 'draw'"),
        (lambda: hta.Outcome(hta.cycle(3)), "varies over 'cycle'"),
        (lambda: hta.Outcome("12"), "must be a number"),
        (lambda: hta.Outcome(1) + 5, "hta.Outcome"),
        (lambda: hta.Outcome(1) / 0, "divisor of an Outcome is 0. It must be a finite number other than 0"),
        (lambda: hta.Outcome(1) / (RISK - 0.2), "divisor of an Outcome is 0 at draw 6"),
        (lambda: hta.Outcome(1) / np.nan, "divisor of an Outcome is nan"),
        (lambda: hta.Outcome(1) / hta.Outcome(2), "must be a number"),
        (lambda: RISK * hta.Outcome(1), "Outcome first"),
        (lambda: hta.Outcome(1).delayed(2), "discount="),
        (lambda: cohort(2).delayed(2, 0.035), "one Discount"),
        (lambda: cohort(2).delayed(-1), "at least 0"),
        (lambda: hta.Outcome(xr.DataArray([1, 2], dims="subgroup")).cost, "no weights"),
        (lambda: hta.Outcome(1, subgroups={"a": 0.5, "b": 0.6}), "is 1.1"),
    ],
)
def test_bad_input(attempt, words):
    with pytest.raises(hta.InputError, match=words):
        attempt()
