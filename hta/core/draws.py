"""θ: an `xarray.Dataset` whose `draw` dimension holds joint draws of the parameters.

Two optional coordinates lie along `draw`: `chain`, the chain of Markov chain Monte Carlo that a draw came
from, and `draw_weight`, for importance weights. A constant need not lie along `draw` at all. Where each
variable came from is in the record that `origin` describes.

Chains from elsewhere may bring two more, `draw_in_chain` and `diverging`, which `outside_chains` uses up.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .arguments import Floats
from .errors import InputError, listing, unknown

WEIGHT = "draw_weight"
DRAW_IN_CHAIN = "draw_in_chain"
DIVERGING = "diverging"
MAX_DRAWS = 20_000_000
# NumPy's codes for the types that count as numbers: floats, signed and unsigned integers, and booleans.
NUMERIC_KINDS = "fiub"
# What other software calls the dimension of the draws.
OTHER_NAMES_FOR_DRAW = {"index", "sample", "iteration", "draws"}
# What samplers call the columns of a table of chains, apart from letter case, dots and underscores.
CHAIN_COLUMNS = {
    "chain": ("chain", "chains", "chainid", "chainno", "chainnr", "chainnum", "chainnumber", "chainindex"),
    DRAW_IN_CHAIN: ("iteration", "iter", "draw"),
    DIVERGING: ("diverging", "divergent"),
}


def as_draws(theta: Any) -> xr.Dataset:
    """θ from a Dataset, a DataFrame with a row for each draw, or a mapping of numbers and arrays.

    The result has only finite numbers and a distinct label for each draw, and `draw` is the first dimension.
    """
    if isinstance(theta, pd.DataFrame):
        theta = _from_frame(theta)
    elif isinstance(theta, Mapping) and not isinstance(theta, xr.Dataset):
        theta = _from_mapping(theta)
    if not isinstance(theta, xr.Dataset):
        raise InputError(
            f"Parameters must be a Dataset, a DataFrame or a dict of arrays, not {type(theta).__name__}. "
            "Pass models, ArviZ results and distributions through hta.combine first."
        )
    if "chain" in theta.dims and "draw" in theta.dims:
        raise InputError(
            "These draws are still in separate chains. Pass them through hta.combine, which checks that "
            "the chains have converged."
        )
    if "chain" in theta.data_vars:
        theta = theta.set_coords("chain")
    if "draw" not in theta.dims:
        misnamed = OTHER_NAMES_FOR_DRAW.intersection(theta.dims)
        if misnamed:
            raise InputError(
                f"The parameters lie along {listing(misnamed)}. Rename that dimension to 'draw'."
            )
        theta = theta.drop_vars("draw", errors="ignore").expand_dims("draw")
    if not 0 < theta.sizes["draw"] <= MAX_DRAWS:
        raise InputError(f"There are {theta.sizes['draw']:,} draws; give from 1 to {MAX_DRAWS:,}.")
    if "draw" not in theta.indexes or not theta.indexes["draw"].is_unique:
        theta = theta.assign_coords(draw=pd.RangeIndex(theta.sizes["draw"]))
    for name, values in theta.data_vars.items():
        require_finite(values, f"Parameter {name!r}")
    along_draw = [each for each in theta.variables.values() if "draw" in each.dims]
    if all(each.dims[0] == "draw" for each in along_draw):
        return theta
    return theta.transpose("draw", ...)


def stack_chains(posterior: xr.Dataset) -> xr.Dataset:
    """Lay chains end to end along `draw`."""
    stacked = posterior.stack(sample=("chain", "draw"), create_index=False)
    chain = np.repeat(np.arange(posterior.sizes["chain"]), posterior.sizes["draw"])
    stacked = stacked.drop_vars(["chain", "draw"], errors="ignore").rename_dims(sample="draw")
    return stacked.assign_coords(draw=np.arange(chain.size), chain=("draw", chain)).transpose("draw", ...)


def draw_weights(labelled: xr.Dataset | xr.DataArray) -> Floats | None:
    """The importance weights that θ or one of its variables carries, if any."""
    return np.asarray(labelled[WEIGHT], dtype=float) if WEIGHT in labelled.coords else None


def require_finite(values: xr.DataArray, what: str) -> None:
    """Stop at the first NaN or infinity, saying where it is."""
    if values.dtype.kind != "f":
        return
    is_finite = np.isfinite(values.values)
    if not is_finite.all():
        raise InputError(
            f"{what} is {values.values[~is_finite].flat[0]}{place(values, ~is_finite)}. "
            "Every value must be a finite number: correct it where it is made."
        )


def place(values: xr.DataArray, found: np.ndarray) -> str:
    """Words such as " at draw 3, strategy 'New'" for the first True in `found`."""
    position = np.unravel_index(int(np.argmax(found)), found.shape)
    parts = []
    for dim, index in zip(values.dims, position, strict=True):
        label = values[dim].values.item(index)
        parts.append(f"{dim} {label!r}")
    return " at " + ", ".join(parts) if parts else ""


def element_names(name: str, values: xr.DataArray) -> list[str]:
    """A name for each scalar in a parameter, such as `d[B]` or `p[well, ill]`."""
    labels_by_axis = [values[dim].values.tolist() for dim in values.dims if dim != "draw"]
    if not labels_by_axis:
        return [name]
    return [f"{name}[{', '.join(map(str, labels))}]" for labels in product(*labels_by_axis)]


def scalar_table(theta: xr.Dataset, names: Iterable[str] | None = None) -> pd.DataFrame:
    """Numeric parameters with a row for each draw and a column for each scalar.

    `names` picks whole parameters (`"d"`) or single elements (`"d[B]"`). Columns `d[1]`, `d[2]` read from
    a file also answer to `"d"`.
    """
    draws = theta.sizes["draw"]
    columns: dict[str, Floats] = {}
    elements_of: dict[str, list[str]] = {}
    for key, values in theta.data_vars.items():
        if values.dtype.kind not in NUMERIC_KINDS:
            continue
        if "draw" not in values.dims:
            values = values.expand_dims(draw=draws)
        by_element = values.transpose("draw", ...).values.reshape(draws, -1).T
        elements = element_names(str(key), values)
        columns.update(zip(elements, by_element, strict=True))
        parameter = str(key).partition("[")[0]
        elements_of.setdefault(parameter, []).extend(elements)

    if names is None:
        names = list(columns)
    elif isinstance(names, str):
        names = [names]
    chosen = []
    for name in names:
        if name in columns:
            chosen.append(name)
        elif name in elements_of:
            chosen += elements_of[name]
        else:
            raise unknown("parameter", name, dict.fromkeys([*elements_of, *columns]))
    return pd.DataFrame({name: columns[name] for name in chosen}, index=theta["draw"].values, dtype=float)


def row_labels(index: pd.Index) -> pd.Index:
    """A table's row labels if they can label draws, or else the rows' positions."""
    if index.is_unique and not isinstance(index, pd.MultiIndex):
        return index
    return pd.RangeIndex(len(index))


def _from_frame(frame: pd.DataFrame) -> xr.Dataset:
    """Each column is a parameter, except any called `draw` or `draw_weight`, and those about chains."""
    if "chain" in frame.index.names and "chain" not in frame.columns:
        frame = frame.reset_index()
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()]
        raise InputError(f"More than one parameter column is called {listing(repeated)}. Rename them.")
    about_chains = _columns_about_chains(frame)
    variables = {
        name: ("draw", _column_values(values))
        for name, values in frame.items()
        if name != "draw" and name not in about_chains.values()
    }
    index = pd.Index(frame["draw"]) if "draw" in frame else frame.index
    coords = {role: ("draw", _column_values(frame[name])) for role, name in about_chains.items()}
    theta = xr.Dataset(variables, {"draw": row_labels(index).to_numpy(), **coords})
    return theta.set_coords(WEIGHT) if WEIGHT in theta else theta


def _columns_about_chains(frame: pd.DataFrame) -> dict[str, str]:
    """The table's name for each of the `CHAIN_COLUMNS` that it has. Without chains it has none."""
    by_plain_name = {re.sub(r"[\W_]", "", name).casefold(): name for name in frame.columns}
    found = {}
    for role, spellings in CHAIN_COLUMNS.items():
        names = [by_plain_name[each] for each in spellings if each in by_plain_name]
        if names:
            found[role] = names[0]
    return found if "chain" in found else {}


def _column_values(values: pd.Series) -> np.ndarray:
    """A column as a NumPy array. pandas's own types of number, which allow a missing value, become floats."""
    plain = values.infer_objects()
    if pd.api.types.is_numeric_dtype(plain) and not isinstance(plain.dtype, np.dtype):
        return plain.to_numpy(dtype=float, na_value=np.nan)
    return plain.to_numpy()


def _from_mapping(theta: Mapping[str, Any]) -> xr.Dataset:
    arrays = {name: _as_array(name, given) for name, given in theta.items()}
    lengths = {name: array.sizes["draw"] for name, array in arrays.items() if "draw" in array.dims}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name!r} has {length:,}" for name, length in lengths.items())
        raise InputError(f"Parameters differ in their number of draws: {counts}.")
    try:
        aligned = xr.align(*arrays.values(), join="exact")
        return xr.Dataset(dict(zip(arrays, aligned, strict=True)))
    except ValueError as error:
        raise InputError(f"The parameters' labels do not match: {error}") from None


def _as_array(name: str, given: Any) -> xr.DataArray:
    """A number is a constant. The first axis of an array without labels is the draw."""
    if isinstance(given, xr.DataArray):
        return given
    values = np.asarray(given)
    if values.dtype.kind not in NUMERIC_KINDS:
        raise InputError(
            f"Parameter {name!r} is not numeric. Draw from distributions with hta.combine first."
        )
    if values.ndim == 0:
        return xr.DataArray(values)
    other_dims = [f"{name}_dim_{axis}" for axis in range(values.ndim - 1)]
    return xr.DataArray(values, dims=["draw", *other_dims])
