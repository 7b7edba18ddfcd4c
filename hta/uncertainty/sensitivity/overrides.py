"""θ with some parameters replaced, on the same random numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.arguments import Floats
from ...core.draws import draw_weights, element_names, scalar_table
from ...core.errors import InputError, listing
from ...core.labels import Labels, laid_out
from ...core.origin import form_attributes
from ...economic.evaluation.parameters import widened
from ...statistical.dist.base import Distribution, Univariate
from ...statistical.sources import combine
from .design import keeping_type
from .simplex import Simplexes


def overridden(theta: xr.Dataset, changes: Mapping[str, Any], seed: int) -> xr.Dataset:
    """θ in which each parameter or element named in `changes` takes a new value.

    A value is a constant, a distribution, a DataArray, a dict by label, or a function of θ that returns one
    of these. Draws from a new distribution keep the ranks of the old ones, and so their rank correlations
    with the other parameters. Shares of a whole still add up to one.
    """
    scalars: dict[str, Floats] = {}
    texts = {}
    for name, given in changes.items():
        value = given(in_64_bits(theta)) if callable(given) else given
        if name in theta.data_vars and theta[name].dtype.kind not in "fiub":
            texts[name] = theta[name].copy(data=np.full(theta[name].shape, value, dtype=object))
        elif isinstance(value, Mapping | pd.Series) and _by_label(theta, name):
            for label, each in value.items():
                scalars |= _columns(theta, f"{name}[{label}]", each, seed)
        else:
            scalars |= _columns(theta, name, value, seed)
    if not scalars:
        return theta.assign(texts)
    old = {name: values.to_numpy() for name, values in scalar_table(theta).items()}
    scalars = Simplexes(theta).rebalanced(scalars, old)
    if any(np.isnan(values).any() for values in scalars.values()):
        raise InputError(f"The new values of {listing(changes)} leave the other shares less than nothing.")
    return theta.assign(texts | _variables(theta, scalars, old))


def in_64_bits(theta: xr.Dataset) -> xr.Dataset:
    return theta.copy(data={name: widened(values.values) for name, values in theta.items()})


def _by_label(theta: xr.Dataset, name: str) -> bool:
    return scalar_table(theta.isel(draw=[0]), name).columns[0] != name


def _columns(theta: xr.Dataset, name: str, value: Any, seed: int) -> dict[str, Floats]:
    """The new draws of each scalar in a parameter; a constant has one value only."""
    old = scalar_table(theta, name)
    template = (
        theta[name] if name in theta.data_vars else xr.DataArray(np.zeros(old.shape[1]), dims="element")
    )
    template = template.isel(draw=0, drop=True, missing_dims="ignore")
    if isinstance(value, list | tuple | np.ndarray) and np.shape(value) == template.shape:
        value = template.copy(data=value)
    if not isinstance(value, xr.DataArray):
        drawn = combine({name: value}, draws=len(old), seed=seed)[name].drop_vars("draw", errors="ignore")
    else:
        drawn = value
    own = [dim for dim in drawn.dims if dim != "draw"]
    if len(own) == template.ndim == 1 and isinstance(value, Distribution):
        drawn = drawn.rename({own[0]: template.dims[0]})
    dims, labels = ("draw", *map(str, template.dims)), Labels(draw=theta.indexes["draw"].rename("draw"))
    labels.take(template, name, dims)
    variable = labels.take(drawn, f"The new value of {name!r}", dims)
    labels.require(variable, -np.inf, np.inf, f"The new value of {name!r}", "It must be a finite number.")
    new = laid_out(variable, dims)
    columns = np.broadcast_to(new, (len(new), *template.shape)).reshape(len(new), -1).T
    if isinstance(value, Univariate):
        weights = draw_weights(theta)
        columns = np.array(
            [_in_rank_order(*pair, weights) for pair in zip(columns, old.values.T, strict=True)]
        )
    return dict(zip(old.columns, columns, strict=True))


def _in_rank_order(new: Floats, old: Floats, weights: Floats | None) -> Floats:
    """For each old draw, the new draw at the same quantile."""
    if np.ptp(old) == 0:
        return new
    order = np.lexsort((np.random.default_rng(0).permutation(len(old)), old))
    mass = np.ones(len(old)) if weights is None else weights[order]
    middles = (np.cumsum(mass) - mass / 2) / mass.sum()
    matched = np.empty_like(new)
    matched[order] = np.sort(new)[np.minimum((middles * len(new)).astype(int), len(new) - 1)]
    return matched


def _variables(theta: xr.Dataset, scalars: Mapping[str, Floats], old: Mapping[str, Floats]) -> dict[Any, Any]:
    variables = {}
    for name, before in theta.data_vars.items():
        elements = element_names(str(name), before)
        if not scalars.keys() & elements:
            continue
        columns = [scalars.get(each, old[each][: before.sizes.get("draw", 1)]) for each in elements]
        varies = "draw" in before.dims or any(len(each) > 1 for each in columns)
        template = before.expand_dims(draw=theta["draw"]) if varies and "draw" not in before.dims else before
        rows = theta.sizes["draw"] if varies else 1
        values = np.column_stack([np.broadcast_to(each, rows) for each in columns]).reshape(template.shape)
        variables[name] = xr.Variable(
            template.dims, keeping_type(values, before.dtype), form_attributes(before)
        )
    return variables
