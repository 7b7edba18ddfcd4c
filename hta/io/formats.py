"""From files to tables, whatever their format.

`read_files` picks each file's reader. Text files and workbooks have modules of their own. The formats that
name their own columns are read here: Parquet, netCDF, R data and CODA. The library for a format is imported
only when a file needs it.
"""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..core.draws import WEIGHT, as_draws, scalar_table, stack_chains
from ..core.errors import InputError, listing
from .delimited import read_delimited, text_pieces
from .files import (
    check_bytes,
    check_shape,
    chosen_sheets,
    decompressor,
    open_bytes,
    reading_as,
    unpacked_name,
)
from .grid import find_table
from .options import ReaderOptions
from .summary_rows import without_labelled_summaries
from .table import Column, Table

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
NETCDF = (".nc", ".nc4", ".netcdf")
R_DATA = (".rds", ".rda", ".rdata")
CODA = (".txt", ".ind", ".out", ".coda")
REFUSED = {
    ".pkl": "a pickle, which can run code when it is opened. Save the table as CSV or Parquet",
    ".pickle": "a pickle, which can run code when it is opened. Save the table as CSV or Parquet",
    ".xlsb": "a binary workbook. Save it as .xlsx",
    ".trex": "a TreeAge model. Export its Monte Carlo All Values report",
}

# The first line of a CODA index, such as "risk 1 5000", and of a chain, such as "1001 0.25".
_CODA_INDEX_LINE = re.compile(r"\s*[^\s\d]\S*\s+1\s+\d+\s*")
_CODA_CHAIN_LINE = re.compile(r"\s*\d+\s+[-+.\dEe]+\s*")

# What R packages such as BCEA and dampack call the members of their lists.
_R_STRATEGY_NAMES = ("strategies", "interventions", "treats")
_R_OUTCOMES = ("c", "e", "cost", "eff", "effect", "effectiveness")


def read_files(paths: Sequence[Path], options: ReaderOptions) -> list[list[Table]]:
    """The tables in each file. Stan's chains together count as one file, as do CODA's files."""
    coda = _find_coda(paths, options)
    coda_paths = [] if coda is None else [coda.index_file, *coda.chain_files]
    files = []
    stan_chains = []
    for path in paths:
        if path in coda_paths:
            continue
        tables = _read_file(path, options)
        if tables[0].names[0] == "lp__":  # Stan's first column is the log density.
            stan_chains.append(tables[0])
        else:
            files.append(tables)
    if stan_chains:
        files.append([_join_stan_chains(stan_chains)])
    if coda is not None:
        files.append([_read_coda(coda, options)])
    return files


def is_saved_psa(path: Path) -> bool:
    """Whether the file is in hta's own format, which holds a whole PSA."""
    if path.suffix.lower() not in NETCDF:
        return False
    with reading_as(path, "netCDF"), xr.open_datatree(path, create_default_indexes=False) as tree:
        check_bytes(path, tree.nbytes)
        return "hta_format" in tree.attrs


def _read_file(path: Path, options: ReaderOptions) -> list[Table]:
    suffix = unpacked_name(path).suffix.lower()
    if suffix in REFUSED:
        raise InputError(f"{path.name} is {REFUSED[suffix]}.")
    if suffix in WORKBOOKS + NETCDF + PARQUET and suffix != path.suffix.lower():
        raise InputError(f"{path.name} is compressed. Unpack it first.")
    if suffix in WORKBOOKS:
        from .workbook import read_workbook

        return read_workbook(path, options)
    if suffix in R_DATA:
        return [without_labelled_summaries(table) for table in _read_r_data(path, options)]
    if suffix in PARQUET:
        return [without_labelled_summaries(_read_parquet(path))]
    if suffix in NETCDF:
        return [_read_netcdf(path)]
    return [find_table(read_delimited(path, options), options)]


# Parquet and netCDF


def _read_parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    with reading_as(path, "Parquet"), ParquetFile(path) as file:
        metadata = file.metadata
        check_shape(path.name, metadata.num_rows, metadata.num_columns)
        row_groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        check_bytes(path, sum(group.total_byte_size for group in row_groups))
        # Parquet stores a repeated value once, but in memory every cell takes at least a byte.
        check_bytes(path, metadata.num_rows * metadata.num_columns)
        frame = file.read().to_pandas()
        if any(frame.index.names):
            frame = frame.reset_index()
        return Table.from_frame(path.name, path.stem, frame)


def _read_netcdf(path: Path) -> Table:
    """A column for each scalar that varies by draw, in a Dataset or in ArviZ's posterior group."""
    with reading_as(path, "netCDF"), xr.open_datatree(path, create_default_indexes=False) as tree:
        group = tree["posterior"] if "posterior" in tree.children else tree
        dataset = group.to_dataset()
        check_bytes(path, dataset.nbytes)
        if "draw" not in dataset.dims:
            raise InputError(
                f"{path.name} has no dimension called draw, only {listing(dataset.dims)}. Rename one."
            )
        varying = [name for name in dataset if "draw" in dataset[name].dims]
        dataset = dataset[varying].load()
        theta = as_draws(stack_chains(dataset) if "chain" in dataset.dims else dataset)
        scalars = sum(variable[0].size for variable in theta.values())
        check_shape(path.name, theta.sizes["draw"], scalars)
        coordinates = {name: theta[name].values for name in ("chain", WEIGHT) if name in theta}
        return Table.from_frame(path.name, path.stem, scalar_table(theta).assign(**coordinates))


# R's .rds and .RData files


def _read_r_data(path: Path, options: ReaderOptions) -> list[Table]:
    """Each data frame and matrix in the file, including those in lists. No R code is run."""
    import rdata

    with reading_as(path, "R data"), open_bytes(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rdata warns of each R class that it reads as a plain list.
        data = stream.read()
        if decompressor(data) is not None:
            raise InputError(f"{path.name} is compressed twice. Unpack it once.")
        expanders = _limited_expanders(path, rdata.parser.DEFAULT_ALTREP_MAP)
        parsed = rdata.parser.parse_data(data, altrep_constructor_dict=expanders)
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


def _r_frames(
    name: str, value: object, headings: np.ndarray | None = None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The name and content of each table in an R object. `headings` replace its own if they fit."""
    if isinstance(value, Mapping):
        yield from _r_list_frames(value)
        return
    if isinstance(value, xr.DataArray) and value.ndim == 2 and value.dims[1] in value.coords:
        value = value.to_pandas()
    elif isinstance(value, np.ndarray | xr.DataArray) and value.ndim == 2:
        value = pd.DataFrame(np.asarray(value), columns=range(1, value.shape[1] + 1))
    if isinstance(value, pd.DataFrame) and not value.empty:
        if headings is not None and len(headings) == value.shape[1]:
            value = value.set_axis(headings, axis=1)
        yield name, value


def _r_list_frames(members: Mapping[str, object]) -> Iterator[tuple[str, pd.DataFrame]]:
    """The tables in an R list. If it names the strategies, they head the columns of its costs and effects."""
    named: list[Any] = [members[key] for key in _R_STRATEGY_NAMES if key in members]
    strategies = np.ravel(named[0]) if named else None
    for key, member in members.items():
        headings = strategies if key in _R_OUTCOMES else None
        for name, frame in _r_frames(str(key), member, headings):
            full_name = f"{key}${name}" if isinstance(member, Mapping) else name
            yield full_name, frame


# MCMC output: Stan's CSV files, and CODA from BUGS and JAGS


def _join_stan_chains(chains: Sequence[Table]) -> Table:
    """One table of parameters, with the chains end to end and a column that says which is which."""
    first = chains[0]
    left_out: list[str] = []
    for chain in chains:
        if chain.names != first.names:
            difference = listing(set(chain.names) ^ set(first.names)) or "their order"
            raise InputError(
                f"{first.source} and {chain.source} must have the same columns; they differ in {difference}."
            )
        left_out += chain.left_out

    columns = []
    for i in range(len(first.columns)):
        columns.append(Column.stack([chain.columns[i] for chain in chains]))
    chain_of_draw = np.repeat(np.arange(len(chains)), [len(chain) for chain in chains])
    columns.append(Column.from_series("chain", pd.Series(chain_of_draw)))
    return Table(
        source=" + ".join(chain.source for chain in chains),
        name="parameters",
        row_numbers=np.concatenate([chain.row_numbers for chain in chains]),
        columns=columns,
        left_out=tuple(left_out),
    )


class _Coda(NamedTuple):
    """CODA output. The index gives each variable's first and last line in the file of every chain."""

    index_file: Path
    chain_files: list[Path]


def _find_coda(paths: Sequence[Path], options: ReaderOptions) -> _Coda | None:
    """The CODA files among `paths`, if any. They have no header, so their first lines tell them apart."""
    indexes = []
    chains = []
    for path in paths:
        if unpacked_name(path).suffix.lower() not in CODA:
            continue
        with reading_as(path, "text"):
            start = next(text_pieces(path, options), "")
        first_line = start.partition("\n")[0][:300]
        if _CODA_INDEX_LINE.fullmatch(first_line):
            indexes.append(path)
        elif _CODA_CHAIN_LINE.fullmatch(first_line):
            chains.append(path)

    if not indexes and not chains:
        return None
    if len(indexes) != 1 or not chains:
        raise InputError(
            f"{listing(path.name for path in indexes + chains)} must have a header row, or be CODA output. "
            "For CODA, give one index file together with the file of each chain."
        )
    return _Coda(indexes[0], chains)


def _read_coda(coda: _Coda, options: ReaderOptions) -> Table:
    """One table of parameters, with the chains end to end and a column that says which is which."""
    index_name = coda.index_file.name
    index = _read_coda_file(coda.index_file, {"name": str, "first": int, "last": int}, options)
    variables = len(index)
    draws = int(index["last"].iloc[0])
    lines_before = np.arange(variables) * draws
    if (index["first"] != lines_before + 1).any() or (index["last"] != lines_before + draws).any():
        raise InputError(f"The variables in {index_name} differ in length. Monitor all together.")

    frames = []
    for chain, path in enumerate(coda.chain_files):
        lines = _read_coda_file(path, {"iteration": int, "value": float}, options)
        if len(lines) != variables * draws:
            raise InputError(
                f"{path.name} has {len(lines):,} lines but {index_name} lists {variables * draws:,}."
            )
        iterations = lines["iteration"].to_numpy().reshape(variables, draws)
        if (iterations != iterations[0]).any():
            raise InputError(
                f"The variables in {path.name} come from different iterations. Monitor all together."
            )
        values = lines["value"].to_numpy().reshape(variables, draws)
        frames.append(pd.DataFrame(values.T, columns=index["name"]).assign(chain=chain))
    return Table.from_frame(index_name, "parameters", pd.concat(frames))


def _read_coda_file(path: Path, types: dict[str, type], options: ReaderOptions) -> pd.DataFrame:
    """A file of fields between spaces, as columns with these names and types."""
    with reading_as(path, "CODA output"):
        fields = "".join(text_pieces(path, options)).split()
        rows = np.array(fields, object).reshape(-1, len(types))
        return pd.DataFrame(rows, columns=list(types)).astype(types)
