import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.integrate import simpson
from scipy.linalg import expm

import hta

RULES = ["start", "end", "trapezoid", "simpson"]
ILLNESS = {"well": {"ill": 0.1, "dead": 0.02}, "ill": {"well": 0.3, "dead": 0.2}, "dead": {}}
VALUES = {"costs": {"ill": 900}, "utilities": {"well": 1, "ill": 0.6}, "discount": 0.03}
TABLE = hta.LifeTable(
    pd.DataFrame({"age": [60, 61, 62], "f": [0.1, 0.2, 0.3], "m": [0.2, 0.4, 0.6]}), rate={"f": "f", "m": "m"}
)


def illness(transitions=ILLNESS, **options):
    return hta.markov(transitions, **({"start": "well", "cycles": 10} | VALUES | options))


def same(ours, theirs):
    for name in ("cost", "effect", "life_years", "undiscounted_cost"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-12)


@pytest.mark.parametrize("counting", RULES)
@pytest.mark.parametrize("cycles", [1, 2, 3, 5, 10, 120])
def test_an_immortal_cohort_lives_ten_years_and_pays_its_entry_cost(counting, cycles):
    outcome = hta.markov(
        {"alive": {}}, start="alive", cycles=cycles, cycle_length=10 / cycles, entry_cost=4, counting=counting
    )
    assert outcome.life_years == pytest.approx(10, rel=1e-13)
    assert outcome.cost == 4


@pytest.mark.parametrize("counting", RULES)
def test_every_death_is_paid_for_and_a_cycles_cost_falls_in_that_cycle(counting):
    dying = {"alive": {"dead": xr.DataArray([0.2, 0.375], dims="cycle")}, "dead": {}}
    outcome = hta.markov(dying, start="alive", cycles=2, transition_costs={"dead": 1000}, counting=counting)
    np.testing.assert_allclose(outcome.by_cycle["cost"], [200, 300])
    treated = hta.markov(
        {"a": {}}, start="a", cycles=7, costs={"a": 5 * (hta.cycle(7) <= 3)}, counting=counting
    )
    assert treated.cost == pytest.approx(15)


def test_simpson_is_simpsons_rule():
    outcome = illness(counting="simpson")
    worth = outcome.trace.sel(state="ill").values * 900 / 1.03 ** np.arange(11)
    assert outcome.cost == pytest.approx(simpson(worth), rel=1e-13)


@pytest.mark.parametrize(
    ("rule", "weights"),
    [
        ("start", [1, 1, 1, 1, 0]),
        ("end", [0, 1, 1, 1, 1]),
        ("trapezoid", [0.5, 1, 1, 1, 0.5]),
        ("simpson", np.array([1, 4, 2, 4, 1]) / 3),
    ],
)
def test_a_rules_weights_equal_the_rule(rule, weights):
    options = {"cycles": 4, "cycle_length": 0.5, "costs": {"ill": hta.cycle(4) ** 2}}
    same(illness(counting=weights, **options), illness(counting=rule, **options))


def test_monthly_discounting():
    def paid_in(month):
        costs = {"a": 1200 * (hta.cycle(12) == month)}
        settings = {"cycles": 12, "cycle_length": 1 / 12, "discount": 0.035, "counting": "end"}
        return float(hta.markov({"a": {}}, start="a", costs=costs, **settings).cost)

    assert [paid_in(6), paid_in(12)] == pytest.approx([98.2946, 96.6184], abs=5e-5)


def test_the_order_of_states_does_not_matter():
    same(illness(dict(reversed(ILLNESS.items()))), illness())


@pytest.mark.parametrize("seed", range(12))
def test_random_models_equal_dense_matrices(seed):
    rng = np.random.default_rng(seed)
    n, cycles, length, names = 4, 6, rng.uniform(0.1, 2), list("abcd")
    matrices = rng.dirichlet(np.ones(n), (3, 2, cycles, n))
    start, yearly, on_move = rng.dirichlet(np.ones(n)), rng.random((3, cycles, n)), rng.random((2, n, n))
    on_move[:, range(n), range(n)] = 0
    expected = np.zeros((3, 2))
    for draw, group in np.ndindex(3, 2):
        share = start
        for cycle in range(cycles):
            early, late = 1.04 ** (-length * np.array([cycle, cycle + 1]))
            flows = share[:, None] * matrices[draw, group, cycle]
            expected[draw, group] += length * (early * share + late * flows.sum(0)) @ yearly[draw, cycle] / 2
            expected[draw, group] += (early + late) / 2 * (flows * on_move[group]).sum()
            share = flows.sum(0)
    chances = xr.DataArray(matrices, {"to": names}, ("draw", "subgroup", "cycle", "from", "to"))
    outcome = hta.markov(
        {
            name: chances.isel({"from": i}).transpose(*rng.permutation(["draw", "subgroup", "cycle", "to"]))
            for i, name in enumerate(names)
        },
        start=dict(zip(names, start, strict=True)),
        cycles=cycles,
        cycle_length=length,
        costs=xr.DataArray(yearly, {"state": names}, ("draw", "cycle", "state")),
        transition_costs={
            (names[i], names[j]): xr.DataArray(on_move[:, i, j], dims="subgroup")
            for i, j in np.ndindex(n, n)
            if i != j
        },
        subgroups={"x": 0.3, "y": 0.7},
        discount=0.04,
    )
    np.testing.assert_allclose(outcome.by_subgroup["cost"].transpose("draw", ...), expected, rtol=1e-12)
    np.testing.assert_allclose(outcome.cost, expected @ [0.3, 0.7], rtol=1e-12)


# A first stay in a tunnel made by hand is a stay of fixed length, which the other rules count in full.
@pytest.mark.parametrize(("counting", "start"), [*((rule, "well") for rule in RULES), ("start", "ill")])
def test_time_in_state_equals_tunnels_made_by_hand(counting, start):
    dying, costs, recovering = [0.3, 0.2, 0.05], [900, 400, 400], [0.1, 0.4, 0.4]
    tunnels = {
        f"ill{k}": {"well": recovering[k], "dead": dying[k]}
        | ({f"ill{k + 1}": 1 - recovering[k] - dying[k]} if k < 2 else {})
        for k in range(3)
    }
    shared = {"counting": counting, "transition_costs": {"dead": 77}}
    by_hand = illness(
        {"well": {"ill0": 0.2}, **tunnels, "dead": {}},
        start=start.replace("ill", "ill0"),
        costs=dict(zip(tunnels, costs, strict=True)),
        utilities={"well": 1} | dict.fromkeys(tunnels, 0.6),
        **shared,
    )

    def stays(values):
        return xr.DataArray(values, dims="time_in_state")

    ours = illness(
        {"well": {"ill": 0.2}, "ill": {"well": stays(recovering[:2]), "dead": stays(dying)}, "dead": {}},
        start=start,
        costs={"ill": stays(costs[:2])},
        **shared,
    )
    same(ours, by_hand)


def test_time_in_state_needs_no_dense_matrices():
    leaving = 0.02 + 0.1 / hta.time_in_state(174) * xr.DataArray(np.linspace(0.5, 1, 20), dims="draw")
    chain = {state: {state + 1: leaving} for state in range(5)} | {5: {}}
    tracemalloc.start()
    outcome = hta.markov(chain, start=0, cycles=174)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 875 * 875 * 8
    np.testing.assert_allclose(outcome.trace.sum("state"), 1)


@pytest.mark.parametrize("scale", [0, 1e-9, 0.3, 4, 150])
def test_rates_give_the_matrix_exponential_and_count_every_move(scale):
    rates = scale * np.array([[0, 1.0, 0.02], [2.0, 0, 0.1], [0, 0, 0]])
    generator = np.zeros((4, 4))
    generator[:3, :3] = rates - np.diag(rates.sum(1))
    generator[0, 3] = rates[0, 1]  # a counter of moves from 0 to 1
    rows = {i: {j: rate for j, rate in enumerate(row) if j != i} for i, row in enumerate(rates[:2])} | {2: {}}
    outcome = hta.markov(rates=rows, start=0, cycles=4, cycle_length=0.5, transition_costs={(0, 1): 1})
    exact = expm(2 * generator)[0]
    np.testing.assert_allclose(outcome.trace[-1], exact[:3], rtol=1e-11)
    assert outcome.cost == pytest.approx(exact[3], rel=1e-11)


def test_rates_that_change_with_time_in_state():
    rate = xr.DataArray([0.5, 0.1], dims="time_in_state")
    outcome = hta.markov(rates={"a": {"dead": rate}, "dead": {}}, start="a", cycles=3)
    np.testing.assert_allclose(outcome.trace.sel(state="a"), np.exp(-np.array([0, 0.5, 0.6, 0.7])))
    flat = {"well": {"ill": 0.4}, "ill": {"well": 0 * rate + 0.7, "dead": 0.2}, "dead": {}}
    same(illness(None, rates=flat), illness(None, rates=flat | {"ill": {"well": 0.7, "dead": 0.2}}))


def test_death_first_makes_other_moves_conditional():
    spelt_out = {
        "well": {"ill": 0.98 * 0.1, "dead": 0.02},
        "ill": {"well": 0.8 * 0.3, "dead": 0.2},
        "dead": {},
    }
    same(illness(death_first="dead"), illness(spelt_out))


def test_background_mortality_comes_before_other_moves():
    hazard = xr.DataArray([0.1 / 2, 0.1 / 4 + 0.2 / 4, 0.2 / 2, 0.2 / 4 + 0.3 / 4], dims="cycle")
    well, ill = np.exp(-hazard), np.exp(-3 * hazard)
    spelt_out = {
        "well": {"ill": 0.1 * well, "dead": 1 - 0.98 * well},
        "ill": {"well": 0.3 * ill, "dead": 1 - 0.8 * ill},
        "dead": {},
    }
    settings = {"cycles": 4, "cycle_length": 0.5, "transition_costs": {"dead": 50}}
    ours = illness(life_table=TABLE, age=60.25, sex="f", mortality_ratios={"ill": 3}, **settings)
    same(ours, illness(spelt_out, **settings))


@pytest.mark.parametrize("kind", ["transitions", "rates"])
def test_a_mixed_cohort_equals_its_subgroups(kind):
    model = {
        kind: {"a": {"dead": 0.1}, "dead": {}},
        "start": "a",
        "cycles": 6,
        "life_table": TABLE,
        "age": 60,
    }
    mix = {"f": 0.3, "m": 0.7}
    apart = hta.markov(sex=xr.DataArray(["f", "m"], dims="subgroup"), subgroups=mix, **model)
    xr.testing.assert_allclose(hta.markov(sex=mix, **model).trace, apart.trace)
    own = 0.9**6 if kind == "transitions" else np.exp(-0.6)
    assert apart.trace[-1, 0] == pytest.approx(own * TABLE.survival(60, 6, mix))


@pytest.mark.parametrize(
    "norms", [{50: 0.9, 61: 0.8, 62: 0.6}, lambda age: 0.9 - 0.05 * (age - 60) * (age - 59)]
)
def test_utilities_follow_the_norms_for_age(norms):
    outcome = hta.markov({"a": {}}, start="a", cycles=3, utilities={"a": 0.45}, age=60, utility_norms=norms)
    assert outcome.effect == pytest.approx(0.45 + 0.4 + 0.3)


def test_discount_rates_may_be_parameters():
    outcome = illness(
        discount=hta.Discount(xr.DataArray([0, 0.05], dims="draw")), transition_costs={"ill": 3}
    )
    for draw, rate in enumerate([0, 0.05]):
        assert outcome.cost[draw] == pytest.approx(illness(discount=rate, transition_costs={"ill": 3}).cost)


def test_which_states_are_dead():
    rows = {"ill": {"cured": 0.5, "gone": 0.5}, "cured": {}, "gone": {}}
    settings = {"start": "ill", "cycles": 4, "counting": "end"}
    assert hta.markov(rows, utilities={"cured": 0.9, "gone": 0}, **settings).life_years == 2
    assert hta.markov(rows, dead="gone", **settings).life_years == 2
    causes = {"ill": {"cured": 0.5, "dead": 0.25, "CV_death": 0.25}, "cured": {}, "dead": {}, "CV_death": {}}
    assert hta.markov(causes, **settings).life_years == 2
    assert hta.markov(rows, dead=[], **settings).life_years == 4


def test_rounding_in_a_remainder_is_no_error():
    outcome = hta.markov(
        {"a": {"b": 0.9, "c": 0.1, "d": 1 - 0.9 - 0.1}, "b": {}, "c": {}, "d": {}},
        start="a",
        cycles=2,
        dead=[],
    )
    assert outcome.trace.min() == 0


def test_it_shows_its_trace():
    assert "Trace" in repr(illness())
    assert illness().trace.sel(time=1).values.tolist() == pytest.approx([0.88, 0.1, 0.02])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            {"transitions": ILLNESS | {"ill": {"well": 0.9, "dead": 0.3}}},
            "leaving 'ill' in every draw from cycle 1 on is 1.2",
        ),
        ({"transitions": ILLNESS | {"ill": {"ill": 0.9, "dead": 0.3}}}, "row from 'ill'.* is 1.2"),
        ({"transitions": ILLNESS | {"ill": {"dead": hta.cycle(10) / 8}}}, "is 1.125 at cycle 9"),
        ({"transitions": ILLNESS | {"ill": {"dead": hta.time_in_state(9) / 4}}}, "at time_in_state 5"),
        ({"transitions": ILLNESS | {"ill": {"dead": np.nan}}}, "'ill' to 'dead'.* is nan"),
        ({"transitions": ILLNESS | {"ill": {"daed": 0.1}}}, "Did you mean 'dead'"),
        ({"transitions": ILLNESS | {"ill": {"dead": np.full(10, 0.1)}}}, "Name its axis"),
        ({"transitions": ILLNESS | {"ill": {"dead": hta.cycle(9) / 99}}}, "9 labels.*10 labels"),
        ({"costs": {"ill": xr.DataArray(np.ones(10), {"cycle": range(10)})}}, r"\(0 to 9\).*\(1 to 10\)"),
        ({"transitions": None, "rates": {"well": {"ill": -1}, "ill": {}}}, "at least 0"),
        ({"transitions": None, "rates": {"well": {"ill": 1e9}, "ill": {}}}, "shorten the cycle"),
        ({"rates": ILLNESS}, "either"),
        ({"costs": {"il": 5}}, "Did you mean 'ill'"),
        ({"utilities": {"ill": np.inf}}, "finite"),
        ({"transition_costs": {("dead", "ill"): 5}}, "no such move"),
        ({"start": {"well": 0.5, "ill": 0.4}}, "starting shares is 0.9"),
        ({"start": "wel"}, "Did you mean 'well'"),
        ({"cycles": 2.5}, "whole number"),
        ({"cycles": 10**9}, "whole number"),
        ({"cycle_length": 0}, "above 0"),
        ({"counting": "half"}, "Unknown counting rule"),
        ({"counting": np.ones(10)}, "11 weights"),
        ({"discount": 3.5}, "0.035"),
        ({"death_first": "ill"}, "no exits"),
        ({"life_table": TABLE, "sex": "f"}, "needs age="),
        ({"mortality_ratios": {"ill": 2}}, "life_table="),
        ({"age": 60}, "life_table="),
        ({"cycles": 100_000, "costs": {"ill": hta.time_in_state(100_000)}}, "the most is"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(hta.InputError, match=words):
        illness(**options)
