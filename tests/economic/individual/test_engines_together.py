"""What holds across engines: agreement, shared random numbers, and independence from chunking."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta
from hta import curves
from hta.economic.individual.continuous import ContinuousTimeSimulation
from hta.economic.individual.discrete import DiscreteTimeSimulation

from ..simulation_error import assert_within_noise

THETA = pd.DataFrame({"risk": np.linspace(0.1, 0.3, 9)}, index=list("abcdefghi"))


def test_four_engines_agree_on_illness_and_death():
    onset, death = xr.DataArray([0.2, 0.5], dims="draw"), 0.1
    values = {
        "costs": {"well": 100, "ill": 900},
        "utilities": {"well": 0.9, "ill": 0.5},
        "entry_cost": 50,
        "discount": hta.Discount(cost=0.06, effect=0.015),
    }
    grid = {"cycles": 120, "cycle_length": 1 / 12, "counting": "simpson"}
    moving = values | {"start": "well", "transition_costs": {"dead": 2000}}

    def states(falling_ill, dying):
        return {"well": {"ill": falling_ill, "dead": dying}, "ill": {"dead": dying}, "dead": {}}

    def years(rate, discount):
        return -np.expm1(-10 * (rate + np.log1p(discount))) / (rate + np.log1p(discount))

    cost = 50 + (900 + 2000 * death) * years(death, 0.06) - 800 * years(onset + death, 0.06)
    effect = 0.5 * years(death, 0.015) + 0.4 * years(onset + death, 0.015)
    nested = {"well": curves.exponential(onset + death), "ill": curves.exponential(death)}
    chances = states(-np.expm1(-onset / 12), -np.expm1(-death / 12))
    waits = states(curves.exponential(onset), curves.exponential(death))
    cohort = hta.markov(rates=states(onset, death), **grid, **moving)
    partitioned = hta.partitioned_survival(nested, death_cost=2000, **grid, **values)
    np.testing.assert_allclose(
        [partitioned.cost, partitioned.effect], [cohort.cost, cohort.effect], rtol=1e-12
    )
    np.testing.assert_allclose([cohort.cost, cohort.effect], [cost, effect], rtol=1e-5)
    for simulated in (
        hta.microsimulation(chances, death_first="dead", patients=90_000, **grid, **moving),
        hta.multistate(waits, clock="reset", horizon=10, patients=90_000, **moving),
    ):
        assert_within_noise(simulated, "cost", cost)
        assert_within_noise(simulated, "effect", effect)
        assert (np.sqrt(simulated.noise["effect"]) < 0.005 * effect).all()


def discrete(risk, **options):
    moves = {
        "well": {"ill": risk},
        "ill": {"well": 0.3, "dead": lambda me: 0.7 - 0.8**me.visits / 2},
        "dead": {},
    }
    return hta.microsimulation(moves, cycles=10, **shared_options(options))


def continuous(risk, **options):
    onset = curves.gamma(2, 2 * risk).floor(curves.exponential(0.1))
    moves = {
        "well": {"ill": onset},
        "ill": {"well": curves.weibull(2, 1), "dead": curves.lognormal(0, 1)},
        "dead": {},
    }
    return hta.multistate(
        moves, clock={"well": "forward", "ill": "reset"}, horizon=10, **shared_options(options)
    )


def shared_options(options):
    return {
        "start": "well",
        "patients": 70,
        "history": {"visits": lambda me: me.visits + (me.state == "ill")},
        "costs": {"ill": lambda me: np.exp(me.random("bill")) * me.visits},
        "utilities": {"well": 0.9},
        "discount": 0.035,
    } | options


@pytest.mark.parametrize("engine", [discrete, continuous])
@pytest.mark.parametrize("lives", [50, 200])
def test_results_are_identical_whatever_the_chunks_and_order(engine, lives, monkeypatch):
    for simulation in (DiscreteTimeSimulation, ContinuousTimeSimulation):
        monkeypatch.setattr(simulation, "LIVES_IN_BLOCK", lives)

    def run(theta, **options):
        psa = hta.evaluate(lambda p: {"A": engine(p.risk)}, theta, workers=1, **options)
        return psa.details.assign(cost=psa.cost, effect=psa.effect).sel(draw=THETA.index.to_numpy())

    whole = run(THETA)
    assert whole.equals(run(THETA[::-1], chunk_size=4, check=False))
    assert whole.equals(run(THETA, chunk_size=1, check=False))


def both(p):
    return {"Discrete": discrete(p.risk), "Continuous": continuous(p.risk)}


@pytest.mark.long
def test_results_are_identical_on_workers():
    assert hta.evaluate(both, THETA, workers=2).cost.equals(hta.evaluate(both, THETA, workers=1).cost)


@pytest.mark.parametrize("engine", [discrete, continuous])
def test_strategies_share_random_numbers_and_draws_do_not(engine):
    def economics(p):
        return {"Fixed": engine(0.2), "By draw": engine(p.risk), "Other seed": engine(0.2, seed=2)}

    effect = hta.evaluate(economics, {"risk": [0.2] * 3}, check=False).effect.values
    assert (effect[:, 0] == effect[:, 1]).all()
    assert len(set(effect[:, [0, 2]].ravel())) == 6


def test_rows_of_one_stream_share_random_numbers():
    theta = xr.Dataset({"risk": ("draw", [0.2] * 3)}, {"random_stream": ("draw", [0, 0, 1])})
    effect = hta.evaluate(both, theta).effect.values
    assert (effect[0] == effect[1]).all()
    assert (effect[0] != effect[2]).all()
