"""Which strategy is best, and several PSAs of one decision in one table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arguments import Floats
from ...core.errors import InputError
from ...core.psa import PSA
from ...core.rounding import ROUNDING
from ...decision.acceptability import ceac
from ...decision.increments import incremental, pairwise
from ...decision.net_benefit import eib


def benefit_by_draw(psa: PSA, wtp: float) -> Floats:
    """Net monetary benefit by draw and strategy."""
    return wtp * psa.benefit_for(wtp).values - psa.cost.values


def best_of(benefit: Floats) -> np.ndarray:
    """The position of the highest net benefit along the last axis: the first of any within rounding of it."""
    highest = benefit.max(axis=-1, keepdims=True)
    return (benefit >= highest - ROUNDING * np.abs(highest)).argmax(axis=-1)


def side_by_side(psas: Mapping[Any, PSA], kind: str, wtp: float, comparator: str | None) -> pd.DataFrame:
    """A row for each PSA and strategy, with the columns that `hta.sensitivity.compare_scenarios` describes.

    `kind` says what the PSAs are, such as "scenario". It names the first level of the index.
    """
    first = next(iter(psas.values()))
    comparator = first.strategies[first.index(comparator, "comparator")]
    tables = []
    for name, psa in psas.items():
        if comparator not in psa.strategies:
            raise InputError(
                f"The {kind} {name!r} lacks the comparator {comparator!r}. Name one that all have."
            )
        tables.append(_by_strategy(psa, wtp, comparator))
    table = pd.concat(tables, keys=list(psas), names=[kind, "strategy"])
    return table.assign(comparator=comparator, wtp=wtp)


def axis_coordinates(dim: str, parameter: str, values: Floats, base: float) -> dict[str, Any]:
    """The coordinates of one axis of a one-way or two-way result, which its plot reads.

    Beside the dimension `value` are `parameter` and `base`. Beside `x` are `x_parameter` and `x_base`.
    """
    prefix = "" if dim == "value" else f"{dim}_"
    return {dim: values, f"{prefix}parameter": parameter, f"{prefix}base": base}


def _by_strategy(psa: PSA, wtp: float, comparator: str) -> pd.DataFrame:
    gain = eib(psa, wtp, comparator)
    increments = pairwise(psa, comparator)[["incremental_cost", "incremental_effect", "icer", "dominance"]]
    among_all = incremental(psa)
    table = among_all[["cost", "effect"]].join(increments)
    return table.assign(
        status=among_all["status"],
        incremental_net_benefit=gain["estimate"].values,
        se=gain["se"].values,
        probability_best=ceac(psa, wtp)["estimate"].values if psa.draws > 1 else np.nan,
        best=np.arange(len(table)) == best_of(gain["estimate"].values),
    )
