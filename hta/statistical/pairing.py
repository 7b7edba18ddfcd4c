"""Which draw of one source goes with which of another, and what weight the pair has.

Draws are paired by position, and their weights multiplied. That is right for draws that belong together, and
for independent sources whose orders have nothing in common. The steps here keep it so.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.arguments import Floats
from ..core.draws import draw_weights, scalar_table
from ..core.errors import InputError, listing
from ..core.origin import last_recorded, origin_of, reordered
from ..core.outside_chains import chain_order, in_chain_order
from ..core.rounding import varies
from .streams import stream

# Two series are in a related order if their rank correlation is this many standard errors from 0.
RELATED_STANDARD_ERRORS = 5
SCALARS_COMPARED = 50


def paired(sources: Sequence[xr.Dataset], seed: int) -> list[xr.Dataset]:
    """The sources, each with its draws in the order in which to pair them."""
    _refuse_twins(sources)
    done: list[xr.Dataset] = []
    for source in _with_chains_end_to_end(_with_labels_in_one_order(sources)):
        if any(_in_related_orders(source, earlier) for earlier in done):
            rng = stream(seed, "pairing", *map(str, source.data_vars))
            source = reordered(source, rng.permutation(source.sizes["draw"]))
            source = source.drop_vars("chain", errors="ignore")
        done.append(source)
    return done


def apart_from(run: xr.Dataset, others: Sequence[xr.Dataset]) -> xr.Dataset:
    """A sampler's run, shifted along its chains if it shares random numbers with any of some other runs.

    Like models that were sampled under one seed have draws that rise and fall together. A shift ends that,
    and keeps the autocorrelation that standard errors must see.
    """
    draws = run.sizes["draw"]
    if not any(other.sizes["draw"] == draws and _move_together(run, other) for other in others):
        return run
    length = draws // len(np.unique(run["chain"]))
    shift = max(1, length // (len(others) + 1))
    order = np.roll(np.arange(draws).reshape(-1, length), shift, axis=1).ravel()
    return reordered(run, order).assign_coords(draw=run["draw"].values)


def joint_weights(sources: Sequence[xr.Dataset]) -> Floats | None:
    """The product of the sources' weights. Parts of one weighted θ have the same ones, which count once."""
    distinct: list[Floats] = []
    for source in sources:
        weights = draw_weights(source)
        if weights is not None and not any(_are_same(weights, other) for other in distinct):
            distinct.append(weights)
    return np.prod(distinct, axis=0) if distinct else None


def _refuse_twins(sources: Sequence[xr.Dataset]) -> None:
    """Stop if two fits gave the very same draws, as one model does on equal data under one seed."""
    first_with: dict[tuple[int, ...], tuple[str, Any]] = {}
    for source in sources:
        for name, values in source.data_vars.items():
            origin = last_recorded(values)
            if origin.fit is None or not origin_of(values).checksums or "draw" not in values.dims:
                continue
            twin, its_fit = first_with.setdefault(tuple(origin.checksums), (str(name), origin.fit))
            if its_fit is not origin.fit and (values != values.isel(draw=0)).any():
                raise InputError(
                    f"{twin!r} and {name!r} come from separate fits of one model to the same numbers, so "
                    "they have the very same draws. To make them independent, give each fit its own seed=."
                )


def _with_labels_in_one_order(sources: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """The same labels in another order suggest a mistake, unless chains have been laid end to end."""
    drawn = [source for source in sources if "draw" in source.indexes]
    with_chains = [source for source in drawn if "chain" in source.coords]
    matched = []
    for source in sources:
        if "draw" in source.indexes and "chain" not in source.coords:
            first = (with_chains or drawn)[0]
            positions = source.indexes["draw"].get_indexer(first.indexes["draw"])
            if (positions >= 0).all() and (np.diff(positions) < 0).any():
                if not with_chains:
                    raise InputError(
                        f"The draws of {listing(source.data_vars)} have the labels of "
                        f"{listing(first.data_vars)} in another order. Sort both if they belong together; "
                        "otherwise drop the labels of one."
                    )
                source = reordered(source, positions)
        matched.append(source)
    return matched


def _with_chains_end_to_end(sources: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """A source without chains may have a row for each row of one with them, so it moves as that one does."""
    orders = [order for order in map(chain_order, sources) if order is not None]
    moved = []
    for source in sources:
        if orders and "draw" in source.dims and "chain" not in source.coords:
            source = reordered(source, orders[0])
        moved.append(in_chain_order(source))
    return moved


def _in_related_orders(first: xr.Dataset, second: xr.Dataset) -> bool:
    """Whether pairing by position could tie two independent weighted sources to each other."""
    if _has_choice_of_model(first) and _has_choice_of_model(second):
        return True
    weights, others = draw_weights(first), draw_weights(second)
    if weights is None or others is None or not (varies(weights) and varies(others)):
        return False
    if _are_same(weights, others):
        return False
    correlation = pd.Series(weights).rank().corr(pd.Series(others).rank())
    return bool(abs(correlation) > RELATED_STANDARD_ERRORS / np.sqrt(len(weights)))


def _move_together(first: xr.Dataset, second: xr.Dataset) -> bool:
    """Whether any of the first few quantities of one are clearly correlated with any of the other's."""
    ranks = [scalar_table(each).iloc[:, :SCALARS_COMPARED].rank() for each in (first, second)]
    ours, theirs = (((table - table.mean()) / table.std()).fillna(0).to_numpy() for table in ranks)
    correlations = ours.T @ theirs / len(ours)
    return bool((np.abs(correlations) > RELATED_STANDARD_ERRORS / np.sqrt(len(ours))).any())


def _has_choice_of_model(source: xr.Dataset) -> bool:
    return any(last_recorded(values).choice_among for values in source.data_vars.values() if values.ndim)


def _are_same(weights: Floats, others: Floats) -> bool:
    return np.allclose(weights / weights.sum(), others / others.sum(), rtol=1e-12, atol=0)
