"""Mortality ratios and utility norms mean the same in every engine."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta

from .simulation_error import assert_within_noise

TABLE = hta.LifeTable(pd.DataFrame({"age": [0, 62, "66+"], "mx": [0.02, 0.08, 0.2]}), rate="mx")
PATIENTS = 45_000


def settings(dim, ill):
    ages = np.resize([60, 64], PATIENTS if dim == "patient" else 2)
    return {
        "start": "well",
        "life_table": TABLE,
        "age": xr.DataArray(ages, dims=dim),
        "mortality_ratios": {"ill": xr.DataArray([0.0, 4], dims="draw")},
        "utility_norms": {60: 0.9, 63: 0.7, 67: 0.4},
        "utilities": {"well": 0.9, "ill": ill},
        "transition_costs": {"dead": 1},
    }


@pytest.mark.parametrize("ill", [0.5, lambda me: 0.5])
@pytest.mark.parametrize("continuous", [False, True])
def test_simulations_agree_with_the_cohort(continuous, ill):
    rows = {"well": {"ill": 0.4}, "ill": {"well": 0.6}, "dead": {}}
    cohort = settings("subgroup", 0.5) | {"subgroups": {"a": 0.5, "b": 0.5}}
    patients = settings("patient", ill) | {"patients": PATIENTS}
    if continuous:
        # With cycles so short, the cohort's own error is far below the simulation's noise.
        exact = hta.markov(rates=rows, cycles=512, cycle_length=1 / 64, **cohort)
        curved = {
            state: {to: hta.curves.exponential(x) for to, x in row.items()} for state, row in rows.items()
        }
        simulated = hta.multistate(curved, horizon=8, clock="reset", **patients)
    else:
        exact = hta.markov(rows, cycles=8, **cohort)
        simulated = hta.microsimulation(rows, cycles=8, **patients)
    for name in ("cost", "effect"):
        assert_within_noise(simulated, name, getattr(exact, name))
    general = TABLE.survival(np.array([60, 64]), 8).mean()
    assert simulated.models[0].general_survival()[-1] == pytest.approx(general)
