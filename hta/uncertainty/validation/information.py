"""The test that more information is never worth less."""

import warnings
from itertools import pairwise
from typing import Any

import numpy as np

from ...core.draws import scalar_table
from ...core.psa import PSA
from ...decision.acceptability import evpi
from ..voi.partial import evppi
from ..voi.sample_information import evsi
from .findings import NOT_APPLICABLE, Finding, verdict

MOST_DRAWS = 2_000
FEWEST_DRAWS = 200
STANDARD_ERRORS = 3


def information_is_ordered(psa: PSA, wtp: float, seed: int) -> Finding:
    """For the parameter most correlated with an increment, and a study that doubles its evidence."""
    chosen = {"draw": slice(None, None, -(-psa.draws // MOST_DRAWS))}
    psa = PSA(psa.cost.isel(chosen), psa.effect.isel(chosen), psa.parameters.isel(chosen))
    table = scalar_table(psa.parameters)
    table = table.loc[:, table.max() > table.min()]
    if len(psa.strategies) < 2 or table.empty or psa.sampling.effective_draws < FEWEST_DRAWS:
        needs = f"It needs two strategies, an uncertain parameter and {FEWEST_DRAWS} draws."
        return Finding(NOT_APPLICABLE, needs)
    benefit = wtp * psa.effect.values - psa.cost.values
    standard = ((table - table.mean()) / table.std()).to_numpy()
    best = int(np.argmax(np.abs(standard.T @ (benefit - benefit[:, :1])).max(axis=1)))
    name = str(table.columns[best])

    def study(p: Any, n: int, rng: np.random.Generator) -> np.ndarray:
        values = np.asarray(p[name], dtype=float)
        return values + values.std() * rng.standard_normal(len(values))

    with warnings.catch_warnings(action="ignore"):
        found = {
            "EVPI": evpi(psa, wtp),
            "EVPPI": evppi(psa, name, wtp),
            "EVSI": evsi(psa, study, 1, wtp, seed=seed),
        }
    values = [(label, float(x["estimate"]), float(x["se"])) for label, x in found.items()] + [("0", 0.0, 0.0)]
    return verdict(
        f"For {name!r}, and a study that halves its variance, on {psa.draws:,} draws.",
        faults=(
            f"For {name!r}, {lower} is above {upper}."
            for (upper, high, high_se), (lower, low, low_se) in pairwise(values)
            if not low <= high + STANDARD_ERRORS * np.hypot(high_se, low_se)
        ),
    )
