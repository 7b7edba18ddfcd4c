"""R's .rds and .RData files."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rdata
import xarray as xr
from rdata.parser import RObject, RObjectType

from ..core.errors import InputError, listing
from .cell_text import folded
from .files import check_bytes, chosen_sheets, decompressor, open_bytes, reading_as
from .names import are_placeholders
from .options import ReaderOptions
from .table import Table

# What R packages such as BCEA and dampack call the members of their lists.
_STRATEGY_NAMES = ("strategies", "interventions", "treats")
_OUTCOMES = ("c", "e", "cost", "eff", "effect", "effectiveness")
_REMEDY = "In R, save just the tables, as with save(cost, effect, file = ...) or saveRDS()."
# Functions, formulas and what they refer to.
_CODE = ("CLO", "ENV", "PROM", "LANG", "EXPR", "BCODE", "EXTPTR", "WEAKREF", "S4", "RAW")


def read_r_data(path: Path, options: ReaderOptions) -> list[Table]:
    """Each data frame and matrix in the file, including those in lists. No R code is run."""
    with reading_as(path, "R data", _REMEDY), open_bytes(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rdata warns of each R class that it reads as a plain list.
        data = stream.read()
        if decompressor(data) is not None:
            raise InputError(f"{path.name} is compressed twice. Unpack it once.")
        expanders = _limited_expanders(path, rdata.parser.DEFAULT_ALTREP_MAP)
        parsed = rdata.parser.parse_data(data, altrep_constructor_dict=expanders)
        _remove_code(parsed.object)
        content = rdata.conversion.convert(parsed, default_encoding="utf-8")
        frames = dict(_r_frames(path.stem, content))
        if not frames:
            raise InputError(f"{path.name} holds no data frame or matrix.")
        tables = []
        for name in chosen_sheets(list(frames), options):
            source = f"{path.name}, object {name!r}" if len(frames) > 1 else path.name
            tables.append(Table.from_frame(source, name, frames[name]))
        return tables


def _limited_expanders(path: Path, usual: Mapping[bytes, Callable]) -> dict[bytes, Callable]:
    """rdata's functions that expand R's compact vectors, with a check on the size of sequences.

    R stores the sequence 1:n in a few bytes, however large n is.
    """
    expanded_bytes = 0

    def limited(expand: Callable) -> Callable:
        def check_and_expand(sequence: Any) -> Any:
            nonlocal expanded_bytes
            length = int(sequence.value[0])
            expanded_bytes += 8 * length
            check_bytes(path, expanded_bytes)
            return expand(sequence)

        return check_and_expand

    expanders = dict(usual)
    for kind in (b"compact_intseq", b"compact_realseq"):
        expanders[kind] = limited(usual[kind])
    return expanders


def _remove_code(root: RObject) -> None:
    """Turn each function and environment into NULL, in place. Many would not convert."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if (node.referenced_object or node).info.type.name in _CODE:
            node.info = replace(
                node.info, type=RObjectType.NILVALUE, object=False, attributes=False, tag=False
            )
            node.value = node.attributes = node.tag = node.referenced_object = None
        members = node.value if isinstance(node.value, list | tuple) else []
        waiting += [each for each in (*members, node.attributes) if isinstance(each, RObject)]


def _r_frames(name: str, value: object) -> Iterator[tuple[str, pd.DataFrame]]:
    """The name and content of each table in an R object."""
    if isinstance(value, Mapping):
        frames = {}
        for key, member in value.items():
            for own_name, frame in _r_frames(str(key), member):
                frames[f"{key}${own_name}" if isinstance(member, Mapping) else own_name] = frame
        strategies = [np.ravel(value[key]) for key in _STRATEGY_NAMES if key in value]
        if strategies:
            frames |= _headed_by_strategy(frames, [str(each) for each in strategies[0]])
        yield from frames.items()
        return
    if isinstance(value, xr.DataArray) and value.ndim == 2 and value.dims[1] in value.coords:
        value = value.to_pandas()
    elif isinstance(value, np.ndarray | xr.DataArray) and value.ndim == 2:
        value = pd.DataFrame(np.asarray(value), columns=range(1, value.shape[1] + 1))
    if isinstance(value, pd.DataFrame) and not value.empty:
        yield name, value


def _headed_by_strategy(frames: dict[str, pd.DataFrame], strategies: list[str]) -> dict[str, pd.DataFrame]:
    """The costs and effects of a list that names its strategies. A column's own name is never overruled."""
    outcomes = {
        name: frames[name]
        for name in _OUTCOMES
        if name in frames and frames[name].shape[1] == len(strategies)
    }
    # R writes "No treatment" as No.treatment in a data frame.
    spellings = {folded(name): name for name in strategies}
    headed = {}
    for name, frame in outcomes.items():
        if are_placeholders(frame.columns) and not set(frame.columns) & set(strategies):
            continue
        own = [str(each) for each in frame.columns]
        headed[name] = frame.set_axis(
            [each if each in strategies else spellings.get(folded(each), each) for each in own], axis=1
        )

    unheaded = [name for name in outcomes if name not in headed]
    for name, frame in headed.items():
        if not unheaded or list(frame.columns) == strategies:
            continue
        if set(frame.columns) & set(strategies):
            raise InputError(
                f"The strategies are listed as {listing(strategies)}, but the columns of {name!r} are "
                f"{listing(frame.columns)}. Name the columns of {listing(unheaded)}, whose order is in doubt."
            )
        return headed  # The list uses other names than the table does, so the tables pair by position.
    return headed | {name: outcomes[name].set_axis(strategies, axis=1) for name in unheaded}
