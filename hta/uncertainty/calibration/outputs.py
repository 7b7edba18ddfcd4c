"""Checks on what a user's model or function returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ...core.draws import scalar_table
from ...core.errors import InputError, listing, unknown

PARAMETERS_IN_A_MESSAGE = 12


def named_outputs(returned: Any, names: list[str], theta: xr.Dataset) -> dict[str, xr.DataArray]:
    """The outputs of a model that `names` ask for. A model with one output may return it bare."""
    if not isinstance(returned, Mapping):
        if len(names) > 1:
            raise InputError(f"The model must return a dict of its outputs: {listing(names)}.")
        returned = {names[0]: returned}
    for name in names:
        if name not in returned:
            raise unknown("model output", name, returned)
    return {name: by_draw(returned[name], theta, f"The model's output {name!r}") for name in names}


def by_draw(returned: Any, theta: xr.Dataset, what: str) -> xr.DataArray:
    """What a function of θ returned, with the draws first. A NaN is an error that names the parameters."""
    try:
        values = _as_floats(returned)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers, not {type(returned).__name__}.") from None
    draws = theta.sizes["draw"]
    if values.sizes.get("draw") != draws:
        raise InputError(
            f"{what} must have one row for each of the {draws:,} draws, not the shape {dict(values.sizes)}. "
            "Compute it from p, with no sum or mean across draws."
        )
    values = values.transpose("draw", ...)

    has_nan = np.isnan(values.values).reshape(draws, -1).any(axis=1)
    if has_nan.any():
        culprit = scalar_table(theta.isel(draw=[has_nan.argmax()])).iloc[0].head(PARAMETERS_IN_A_MESSAGE)
        where = ", ".join(f"{name} = {value:.6g}" for name, value in culprit.items())
        raise InputError(
            f"{what} is NaN at {where}. "
            "Correct the function, or keep such parameters out with narrower priors or a constraint."
        )
    return values


def _as_floats(returned: Any) -> xr.DataArray:
    """A DataArray of floats. The first axis of an array without labels is the draw."""
    if isinstance(returned, xr.DataArray):
        return returned.astype(float, copy=False)
    plain = np.asarray(returned, dtype=float)
    if plain.ndim == 0:
        return xr.DataArray(plain)
    other_dims = [f"dim_{axis}" for axis in range(plain.ndim - 1)]
    return xr.DataArray(plain, dims=["draw", *other_dims])
