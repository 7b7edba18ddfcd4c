"""Natural mistakes in a model's description give the right answer, or an error, in every engine."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta

from .simulation_error import assert_within_noise

simulation = partial(hta.microsimulation, patients=31)
IN_CYCLES = [hta.markov, simulation]


def in_continuous_time(rows, *, cycles, cycle_length=1.0, **options):
    curves = {state: {to: hta.curves.exponential(x) for to, x in row.items()} for state, row in rows.items()}
    horizon = cycles * cycle_length
    return hta.multistate(
        curves, horizon=horizon, cycle_length=cycle_length, clock="reset", patients=200, **options
    )


def partitioned(rows, *, start, **options):
    return hta.partitioned_survival({start: hta.curves.exponential(sum(rows[start].values()))}, **options)


WITH_STATES = [*IN_CYCLES, in_continuous_time]


# First stays


@pytest.mark.parametrize("engine", IN_CYCLES)
@pytest.mark.parametrize("counting", ["start", "trapezoid", "simpson"])
def test_stays_of_fixed_length_at_the_start_count_in_full(engine, counting):
    rows = {
        "surgery": {"recovery": 1},
        "recovery": {"well": 1.0 * (hta.time_in_state(2) == 2)},
        "well": {},
        "dead": {},
    }
    costs = {"surgery": 20_000, "recovery": 300, "well": 7 * (hta.time_in_state(2) == 1)}
    outcome = engine(rows, start="surgery", cycles=6, costs=costs, counting=counting)
    np.testing.assert_allclose(outcome.by_cycle["cost"], [20_000, 300, 300, 7, 0, 0], atol=1e-9)
    np.testing.assert_allclose(outcome.by_state["life_years"], [1, 2, 3, 0], atol=1e-9)


@pytest.mark.parametrize("engine", IN_CYCLES)
def test_those_who_die_of_an_operation_have_had_it(engine):
    rows = {"surgery": {"well": 0.7, "dead": 0.3}, "well": {"dead": 0.1}, "dead": {}}
    table = {"life_table": hta.LifeTable(RATES, rate="mx"), "age": 90}
    outcome = engine(rows, start="surgery", cycles=5, costs={"surgery": 20_000}, **table)
    assert outcome.cost == pytest.approx(20_000)
    assert outcome.life_years == pytest.approx(np.trapezoid(1 - outcome.trace.sel(state="dead")))
    certain_death = engine({"ill": {"dead": 1}, "dead": {}}, start="ill", cycles=5)
    assert certain_death.life_years == pytest.approx(0.5)


@pytest.mark.parametrize("engine", [*IN_CYCLES, lambda rows, **options: hta.markov(rates=rows, **options)])
@pytest.mark.parametrize("counting", ["start", "end", "trapezoid", "simpson"])
def test_time_in_a_first_stay_is_the_cycle(engine, counting):
    rows = {"ill": {"dead": 0.2}, "dead": {}}
    by_stay, by_cycle = (
        engine(rows, start="ill", cycles=7, costs={"ill": 900 / clock}, counting=counting, discount=0.05).cost
        for clock in (hta.time_in_state(4), hta.cycle(7).clip(max=4))
    )
    assert by_stay == pytest.approx(by_cycle)


@pytest.mark.parametrize("engine", IN_CYCLES)
@pytest.mark.parametrize("survive", [0.7, 0.6999])
def test_short_stays_after_an_operation_are_paid_in_full(engine, survive):
    rows = {
        "surgery": {"well": survive - 0.2, "complication": 0.2, "terminal": 0.3},
        "complication": {"well": 0.9},
        "terminal": {"dead": 1},
        "well": {},
        "dead": {},
    }
    for state, cycles_paid in {"surgery": 1, "complication": 0.2 / 0.9, "terminal": 0.3}.items():
        outcome = engine(rows, start="surgery", cycles=20, costs={state: 1})
        noise = float(outcome.noise["cost"]) ** 0.5
        assert outcome.cost == pytest.approx(cycles_paid, abs=2e-4 + 6 * noise)
    assert outcome.life_years == pytest.approx(np.trapezoid(1 - outcome.trace.sel(state="dead")))


def test_results_do_not_jump_with_the_probability_of_leaving():
    leaving = xr.DataArray(np.linspace(0.1, 1, 901), dims="draw")
    rows = {"surgery": {"recovery": 1}, "recovery": {"well": leaving}, "well": {}}
    outcome = hta.markov(rows, start="surgery", cycles=150, costs={"surgery": 1, "recovery": 1}, dead=[])
    assert np.abs(np.diff(np.log(outcome.cost))).max() < 0.02


def by_listing_every_path(chances, costs, start, cycles):
    """The expected cost with the half-cycle correction. Both arrays are by state and then stay."""

    def from_here(state, stay, on_time, cycles_left):
        if not cycles_left:
            return 0.0
        row, now = chances[state, min(stay, 2)], costs[state, min(stay, 2)]
        is_starting = state < 2
        ending = on_time * (row[state] < 0.0025 if is_starting else np.clip((0.75 - row[state]) / 0.25, 0, 1))
        total = row[state] * from_here(state, stay + 1, on_time, cycles_left - 1)
        total += row[state] * (now if on_time else (now + costs[state, min(stay + 1, 2)]) / 2)
        for other in set(range(3)) - {state}:
            whole = now + from_here(other, 0, True, cycles_left - 1)
            halved = (now + costs[other, 0]) / 2 + from_here(other, 0, False, cycles_left - 1)
            total += row[other] * (ending * whole + (1 - ending) * halved)
        return total

    return from_here(start, 0, True, cycles)


@pytest.mark.parametrize("seed", range(4))
def test_random_models_agree_with_a_list_of_every_path(seed):
    rng = np.random.default_rng(seed)
    chances = rng.random((3, 3, 3))
    for state in range(3):
        chances[state, rng.random(3) < 0.5, state] = 0
    chances /= chances.sum(axis=2, keepdims=True)
    costs = 100 * rng.random((3, 3))
    by_stay = partial(xr.DataArray, dims="time_in_state")
    rows = {i: {j: by_stay(chances[i, :, j]) for j in range(3) if j != i} for i in range(3)}
    model = {"start": {0: 0.4, 1: 0.6}, "cycles": 5, "costs": {i: by_stay(costs[i]) for i in range(3)}}
    expected = sum(share * by_listing_every_path(chances, costs, i, 5) for i, share in model["start"].items())
    assert hta.markov(rows, **model).cost == pytest.approx(expected)
    assert_within_noise(hta.microsimulation(rows, patients=20_000, **model), "cost", expected)


def test_a_random_cost_is_drawn_once_a_cycle():
    costs = {"ill": lambda me: me.random("admitted") < 0.5}
    at_start, corrected = (
        simulation({"ill": {}}, start="ill", cycles=4, costs=costs, counting=counting).by_cycle["cost"]
        for counting in ("start", "trapezoid")
    )
    np.testing.assert_allclose(corrected, at_start)


# Time in state


@pytest.mark.parametrize("engine", WITH_STATES)
@pytest.mark.parametrize(
    "first_year",
    [
        lambda stay: 12_000 * (stay <= 12),
        lambda stay: xr.where(stay > 12, 0, 12_000),
        lambda stay: xr.where(stay <= 6, 18_000, xr.where(stay < 13, 6_000, 0)),
        lambda stay: 12_000 * (stay / 12 <= 1),
        lambda stay: 12_000 * (np.ceil(stay / 12) == 1),
        lambda stay: 12_000 * ((stay - 1) // 12 == 0),
        lambda stay: 12_000 * (xr.DataArray([12, 12], dims="draw") >= stay),
    ],
)
def test_a_first_year_cost_is_never_paid_for_life(engine, first_year):
    def cost(stays, cycles):
        costs = {"ill": first_year(hta.time_in_state(stays))}
        return engine({"ill": {}}, start="ill", cycles=cycles, cycle_length=1 / 12, costs=costs).cost

    with pytest.raises(hta.InputError, match=r"time_in_state\(13\)"):
        cost(12, 30)
    np.testing.assert_allclose([cost(13, 30), cost(12, 12)], 12_000)


def test_a_course_that_is_typed_out_must_end():
    def cost(course):
        costs = {"ill": xr.DataArray(course, dims="time_in_state")}
        return hta.markov({"ill": {}}, start="ill", cycles=20, costs=costs).cost

    with pytest.raises(hta.InputError, match="add a 0"):
        cost([500] * 3)
    assert cost([500] * 3 + [0]) == pytest.approx(1_500)


def test_a_value_that_happens_not_to_change_is_accepted():
    same = xr.where(hta.time_in_state(13) <= 12, 5, 5)
    assert hta.markov({"ill": {}}, start="ill", cycles=20, costs={"ill": same}).cost == pytest.approx(100)


# Who is dead


@pytest.mark.parametrize("engine", WITH_STATES)
def test_the_cured_are_not_counted_as_dead(engine):
    for rows in ({"ill": {"cured": 0.5}, "cured": {}}, {"ill": {"B": 0.5, "dead": 0}, "B": {}, "dead": {}}):
        with pytest.raises(hta.InputError, match="whether people in '(cured|B)' are alive.*dead="):
            engine(rows, start="ill", cycles=10, utilities={"ill": 0.6})
    cured = engine({"ill": {"cured": 0.5}, "cured": {}}, start="ill", cycles=10)
    assert cured.life_years == pytest.approx(10)


@pytest.mark.parametrize("engine", WITH_STATES)
@pytest.mark.parametrize("name", ["CV death", "non-CV death", "FatalMI", "dying"])
def test_a_state_that_the_dead_pass_through_is_not_alive(engine, name):
    rows = {"ill": {name: 0.5}, name: {"dead": 1}, "dead": {}}
    outcome = engine(rows, start="ill", cycles=60, utilities={"ill": 1}, transition_costs={"dead": 100})
    assert outcome.life_years == pytest.approx(outcome.effect)
    assert outcome.cost == pytest.approx(100)


@pytest.mark.parametrize("engine", IN_CYCLES)
def test_an_unnamed_step_before_death_is_in_doubt(engine):
    rows = {"ill": {"last": 0.5}, "last": {"dead": 1}, "dead": {}}
    with pytest.raises(hta.InputError, match="whether people in 'last' are alive"):
        engine(rows, start="ill", cycles=9, utilities={"ill": 1})
    survivable = {"ill": {"non-fatal MI": 0.5}, "non-fatal MI": {"dead": 0.1}, "dead": {}}
    assert engine(survivable, start="ill", cycles=9).models[0].dead == ["dead"]


def test_curves_in_the_wrong_order_are_not_capped_away():
    swapped = {"progressed": hta.curves.exponential(0.2), "stable": hta.curves.exponential(0.5)}
    with pytest.raises(hta.InputError, match="from best to worst.*crossing="):
        hta.partitioned_survival(swapped, cycles=20)
    with pytest.warns(hta.ModelWarning, match="was capped"):
        hta.partitioned_survival(swapped, cycles=20, crossing="cap")


# Life tables and norms

AGES = np.arange(101)
RATES = pd.DataFrame({"age": AGES, "mx": 3e-5 * np.exp(0.095 * AGES)})


@pytest.mark.parametrize("engine", [*WITH_STATES, partitioned])
def test_a_cohort_must_not_outlive_its_life_table(engine):
    def life_years(table, cycles, dying=0.0):
        rows = {"well": {"dead": dying}, "dead": {}}
        return float(engine(rows, start="well", cycles=cycles, life_table=table, age=60).life_years)

    whole, short = hta.LifeTable(RATES, rate="mx"), hta.LifeTable(RATES[:71], rate="mx")
    with pytest.raises(hta.InputError, match="ends at age 71.*outlive it.*open_ended"):
        life_years(short, 50)
    assert life_years(short, 11) == pytest.approx(life_years(whole, 11))
    assert life_years(short, 50, dying=0.8) == pytest.approx(life_years(whole, 50, dying=0.8), rel=1e-3)
    assert life_years(hta.LifeTable(RATES[:71], rate="mx", open_ended=True), 60) > life_years(whole, 60)


@pytest.mark.parametrize("engine", [*WITH_STATES, partitioned])
def test_norms_by_sex_adjust_utilities(engine):
    def qalys(norms, **sex):
        rows = {"well": {"dead": 0}, "dead": {}}
        return engine(rows, start="well", cycles=3, utilities={"well": 1}, age=60, utility_norms=norms, **sex)

    women, men = (hta.agency.ara_brazier([60, 61, 62], sex) for sex in ("female", "male"))
    table = pd.DataFrame({"age": [60, 61, "62+"] * 2, "sex": [*"FFFMMM"], "utility": [*women, *men]})
    mixed = 0.25 * women + 0.75 * men
    for norms in (hta.agency.ara_brazier, table):
        assert qalys(norms, sex="female").effect == pytest.approx(women.sum() / women[0])
        assert qalys(norms, sex={"female": 0.25, "male": 0.75}).effect == pytest.approx(
            mixed.sum() / mixed[0]
        )
        with pytest.raises(hta.InputError, match="sex"):
            qalys(norms)
    assert qalys({"55-61": 0.8, "62 and over": 0.4}).effect == pytest.approx(2.5)
