"""A PSA as one versioned netCDF file, with a group for each of its parts."""

import io
import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
import xarray as xr

from ..core.atomic import write_bytes
from ..core.errors import InputError
from ..core.origin import ATTRIBUTE, Attached
from ..core.psa import PSA
from .format_1 import from_format_1

FORMAT = 2
READABLE_FORMATS = (1, 2)
FILE_NAME = "draws.nc"


def save(psa: PSA, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write a PSA whole: outcomes, parameters, weights, chains, details and averages."""
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or pass overwrite=True.")
    write_bytes(Path(path), to_bytes(psa))


def to_bytes(psa: PSA) -> memoryview:
    groups = {
        "outcomes": xr.Dataset({"cost": psa.cost, "effect": psa.effect}),
        "parameters": psa.parameters,
        "details": psa.details,
        "averages": psa.averages,
    }
    tree = xr.DataTree.from_dict(
        {name: _convert(group, _safe_name, _encode) for name, group in groups.items()}
    )
    tree.attrs["hta_format"] = FORMAT
    # HDF5 does not recover from a full disk, so it only ever writes to memory.
    buffer = io.BytesIO()
    tree.to_netcdf(buffer, engine="h5netcdf")
    return buffer.getbuffer()


def load(path: str | PathLike[str]) -> PSA:
    """Read the PSA that `hta.save` wrote, or that of an output folder of `hta run` or `hta analyse`."""
    file = Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There is no file {file}.")
    try:
        with xr.open_datatree(file, engine="h5netcdf") as tree:
            version = tree.attrs.get("hta_format")
            groups = {
                name: tree[name].to_dataset().load() for name in tree.children if version in READABLE_FORMATS
            }
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{file} is damaged, or is not a netCDF 4 file: {error}") from None
    if version is None:
        raise InputError(f"{file} was not written by hta. Read it with hta.read_psa.")
    if version not in READABLE_FORMATS:
        raise InputError(
            f"{file} has format {version}, but this hta reads formats up to {FORMAT}. Upgrade hta."
        )
    parts = {name: _convert(group, unquote, _decode) for name, group in groups.items()}
    if not {"outcomes", "parameters", "details", "averages"} <= set(parts):
        raise InputError(f"{file} is damaged: a part of it is missing.")
    if version == 1:
        parts["parameters"] = from_format_1(parts["parameters"])
    outcomes = parts["outcomes"]
    return PSA(
        outcomes["cost"],
        outcomes["effect"],
        parts["parameters"],
        details=parts["details"],
        averages=parts["averages"],
    )


def _safe_name(name: str) -> str:
    """Percent-encode what netCDF forbids in a name, such as a slash."""
    return quote(name, safe="[](),") if name != "." else "%2E"


def _convert(
    group: xr.Dataset,
    rename: Callable[[str], str],
    recode: Callable[[np.ndarray, dict[Any, Any]], tuple[np.ndarray, dict[Any, Any]]],
) -> xr.Dataset:
    def variables(named: Any) -> dict[str, Any]:
        return {
            rename(str(name)): ([rename(str(dim)) for dim in each.dims], *recode(each.values, each.attrs))
            for name, each in named.items()
        }

    return xr.Dataset(
        variables(group.data_vars), variables(group.coords), recode(np.empty(0), group.attrs)[1]
    )


def _encode(values: np.ndarray, attrs: dict[Any, Any]) -> tuple[np.ndarray, dict[Any, Any]]:
    """netCDF has no mixed arrays, and changes the types of attributes, so both travel as JSON."""
    others = {key: value for key, value in attrs.items() if key != ATTRIBUTE}
    record: dict[str, Any] = {"attrs": others} if others else {}
    if values.dtype == object:
        if pd.api.types.infer_dtype(values.ravel(), skipna=False) != "string":
            values = np.array([_json(each) for each in values.flat], dtype=object).reshape(values.shape)
            record["json_values"] = True
        values = values if values.size else values.astype(str)
    stored = {"hta": _json(record)} if record else {}
    if ATTRIBUTE in attrs:
        stored[ATTRIBUTE] = attrs[ATTRIBUTE]
    return values, stored


def _decode(values: np.ndarray, attrs: dict[Any, Any]) -> tuple[np.ndarray, dict[Any, Any]]:
    record = json.loads(attrs.get("hta", "{}"))
    if record.get("json_values"):
        values = np.fromiter(map(json.loads, values.flat), dtype=object).reshape(values.shape)
    restored = record.get("attrs", {})
    if ATTRIBUTE in attrs:
        restored[ATTRIBUTE] = Attached.from_text(attrs[ATTRIBUTE])
    return values, restored


def _json(value: object) -> str:
    return json.dumps(value, default=lambda each: each.tolist() if hasattr(each, "tolist") else str(each))
