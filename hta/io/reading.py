"""The readers that users call, and the summary of what they understood."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.draws import as_draws
from ..core.errors import InputError, listing, unknown
from ..core.outside_chains import checked_chains
from ..core.psa import ONLY_THRESHOLD, PSA
from . import store
from .cell_text import fits_any, folded
from .draws import Draws, only_draws
from .files import File, checked_path
from .formats import is_saved_psa, read_files
from .frames import as_frame
from .layouts import Files, read_layout
from .meaning import (
    effect_direction,
    effect_unit,
    make_per_person,
    require_comparator,
    require_plain_values,
    savings_as_costs,
)
from .not_draws import require_draws
from .options import ReaderOptions, option
from .results import columns_by_pattern
from .table import Table

SUMMARY_WIDTH = 110
LABEL_WIDTH = 17


@dataclass(frozen=True, eq=False)
class Interpretation:
    """A PSA, with an account of how its files were read. Printing it shows the summary.

    Attributes:
        psa: The probabilistic sensitivity analysis.
        summary: The layout, strategies, draws and parameters, the columns that were used and ignored, and
            the rows that were left out.
        currency: The currency sign in the costs, if they have one.
        effect_unit: The unit of effect, such as "DALY", if the file names one other than the QALY.
    """

    psa: PSA
    summary: str
    currency: str | None = None
    effect_unit: str | None = None

    def __repr__(self) -> str:
        return self.summary


def read_psa(*files: File, **options: Any) -> PSA:
    """Read a probabilistic sensitivity analysis (PSA) that was made elsewhere, such as in Excel or R.

    The layout may be wide, with a row for each draw; long, with a row for each draw and strategy; or separate
    tables of costs and effects. It may hold increments alone. Other numeric columns are parameters. Titles,
    footers and rows of means are left out. Disability-adjusted life years (DALYs) are read as an effect that
    is better when lower. To see what was understood, use `hta.io.interpret`.

    Args:
        *files: Paths of CSV (also compressed), Excel, Parquet, netCDF, R, Stata, SAS or SPSS files. Further
            files hold parameters, and may be CODA or Stan output.
        **options: The fields of `hta.io.ReaderOptions`. A message asks for one where it is needed.

    Returns:
        The costs and effects by draw and strategy, in the file's own units, with any parameters.

    Examples:
        An invented PSA with two draws:

        >>> table = pd.DataFrame(
        ...     {"cost_Old": [100, 300], "cost_New": [900, 1100], "qaly_Old": [5, 6], "qaly_New": [6, 7]}
        ... )
        >>> table.to_csv("psa.csv", index=False)
        >>> hta.read_psa("psa.csv").means()
                    cost  effect
        strategy
        Old        200.0     5.5
        New       1000.0     6.5
    """
    return interpret(*files, **options).psa


def interpret(*files: File, **options: Any) -> Interpretation:
    """Read a PSA as `hta.read_psa` does, and say what was understood.

    Read the summary once for each new file, to check that every column and row was taken as you meant it.

    Args:
        *files: The paths of the files, as for `hta.read_psa`.
        **options: The fields of `hta.io.ReaderOptions`. A message asks for one where it is needed.

    Returns:
        The `psa`, a `summary` of the layout and of what was used and ignored, and the `currency` sign.

    Examples:
        An invented PSA in the long layout, whose net monetary benefit is not taken for a parameter:

        >>> table = pd.DataFrame({
        ...     "draw": [1, 1, 2, 2],
        ...     "strategy": ["Old", "New", "Old", "New"],
        ...     "cost": [100, 900, 300, 1100],
        ...     "qaly": [5, 6, 6, 7],
        ...     "risk": [0.2, 0.2, 0.1, 0.1],
        ... })
        >>> table.assign(nmb=20_000 * table.qaly - table.cost).to_csv("psa.csv", index=False)
        >>> hta.io.interpret("psa.csv")
        Files:           psa.csv
        Layout:          long
        Strategies:      2: 'Old', 'New'
        Draws:           2
        Parameters:      1: 'risk'
        Better effect:   higher
        Strategy from:   'strategy'
        Cost from:       'cost'
        Effect from:     'qaly'
        Draw from:       'draw'
        Ignored:         'nmb' (differs between strategies)
    """
    settings = ReaderOptions.of(options)
    paths = _checked_paths(files)
    if any(is_saved_psa(path) for path in paths):
        return _interpret_saved(paths, settings)

    tables_by_file, ignored = _read_tables(paths, settings, of_draws=True)
    _refuse_clipped(tables_by_file)
    draws = read_layout(tables_by_file, settings)
    if ignored:
        draws.ignored["as asked"] = ignored
    if not settings.strategies:
        draws.drop_increments()
    require_draws(draws, settings)
    require_plain_values(draws)
    require_comparator(draws, settings)
    savings_as_costs(draws)
    make_per_person(draws, settings)
    currency = _only_currency(draws)
    if settings.net_benefit_at is not None:
        _require_net_benefits(draws, settings.net_benefit_at)

    draws.sort_by_chain()
    psa = _as_psa(draws, settings)
    summary = _summary(paths, psa, draws.layout, _account_of_columns(draws))
    return Interpretation(psa, summary, currency, effect_unit(draws))


def read_draws(*files: File, check: bool = True, **options: Any) -> xr.Dataset:
    """Read draws of the parameters, θ, that were made elsewhere, such as in Stan, JAGS or BUGS.

    Draws that have chains must have converged.

    Args:
        *files: The paths of tables with a row for each draw, of Stan's CSV files (one for each chain), or of
            CODA's index and chains.
        check: False lets through chains that have not converged.
        **options: The fields of `hta.io.ReaderOptions`. A message asks for one where it is needed.

    Returns:
        θ, with a variable over `draw` for each column that is a parameter. A column `chain` or `draw_weight`
        becomes a coordinate.

    Examples:
        Three invented draws. The column that numbers them is no parameter.

        >>> pd.DataFrame({"iteration": [1, 2, 3], "risk": [0.2, 0.1, 0.4]}).to_csv("draws.csv", index=False)
        >>> theta = hta.io.read_draws("draws.csv")
        >>> list(theta), theta["risk"].values.tolist()
        (['risk'], [0.2, 0.1, 0.4])
    """
    settings = ReaderOptions.of(options)
    tables_by_file, _ = _read_tables(_checked_paths(files), settings, of_draws=True)
    _refuse_clipped(tables_by_file)
    tables = [only_draws(_only_table(file), settings) for file in tables_by_file]
    draws = Draws("parameters", order=tables[0], rows=tables[0])
    for table in tables:
        draws.add_parameter_table(table, settings)
    if set(draws.parameters) <= {"chain"}:
        raise InputError(f"{tables[0].source} has no column of numbers that could be a parameter.")
    draws.sort_by_chain()
    return checked_chains(as_draws(_parameter_table(draws)), check=check)


def read_table(file: File, **options: Any) -> pd.DataFrame:
    """Read a table of studies, patients or mortality, as people write one.

    Numbers such as "£1,234" and "12%" are read as numbers. Titles, footers and summary rows are left out.
    Text in a column of numbers is kept, so that whatever uses the column can name the faulty cell.
    Factors stay categories. Bare pairs of numbers, as digitisers save them, get the columns `x` and `y`.

    Args:
        file: The path of a CSV (also compressed), Excel, Parquet, netCDF, R, Stata, SAS, SPSS or BUGS
            data file.
        **options: Those fields of `hta.io.ReaderOptions` that apply to any table: `sheet`, `cells`, `ignore`,
            `columns`, `text`, `separator`, `decimal` and `encoding`.

    Returns:
        The table. Its `attrs["left_out"]` lists the rows that were left out.

    Examples:
        Two invented trials, with a title and a row of totals:

        >>> from pathlib import Path
        >>> lines = ["Table 1. Trials", "study,events,n", "A,3,39", "B,14,116", "Total,17,155"]
        >>> _ = Path("trials.csv").write_text("\\n".join(lines))
        >>> trials = hta.read_table("trials.csv")
        >>> trials
          study  events    n
        0     A       3   39
        1     B      14  116
        >>> trials.attrs["left_out"]
        ['trials.csv, row 1 (above the header)', 'trials.csv, row 5 (summary statistics)']
    """
    settings = ReaderOptions.of(options)
    tables_by_file, _ = _read_tables(_checked_paths([file]), settings, of_draws=False)
    return as_frame(_only_table(tables_by_file[0]), settings)


# From files to tables


def _checked_paths(files: Sequence[File | list[File] | tuple[File, ...]]) -> list[Path]:
    """The path of each file. Any argument may be a list of files."""
    paths = []
    for given in files:
        listed = given if isinstance(given, list | tuple) else [given]
        paths += [checked_path(file) for file in listed]
    if not paths:
        raise InputError("Give at least one file to read.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("The same file is given twice.")
    return paths


def _read_tables(paths: list[Path], options: ReaderOptions, *, of_draws: bool) -> tuple[Files, list[str]]:
    """The tables in each file without the columns that the user ignores, and the names of those columns."""
    files = read_files(paths, options, of_draws=of_draws)
    names = []
    for table in chain.from_iterable(files):
        names += table.names

    folded_names = {folded(name) for name in names}
    for wanted in (options.draw_column, options.strategy_column):
        if wanted and folded(wanted) not in folded_names:
            raise unknown("column", wanted, names)
    for pattern in (*options.ignore, *options.parameters, *options.text):
        if not any(fits_any(name, [pattern]) for name in names):
            raise unknown("column", pattern, names)

    ignored = [name for name in dict.fromkeys(names) if fits_any(name, options.ignore)]
    kept = []
    for file in files:
        kept.append([_without_ignored(table, options) for table in file])
    return kept, ignored


def _without_ignored(table: Table, options: ReaderOptions) -> Table:
    columns = [column for column in table.columns if not fits_any(column.name, options.ignore)]
    if not columns:
        raise InputError(
            f"{listing(options.ignore)} in {option('ignore')} leaves out every column of a table."
        )
    return replace(table, columns=columns)


def _refuse_clipped(files: Files) -> None:
    """Stop if the last draw of a table is a file's last row, and seems to stop midway."""
    for table in chain.from_iterable(files):
        if table.clipped_row == table.row_numbers[-1]:
            raise InputError(
                f"{table.at(-1)} stops at {table.columns[-1].cell(-1)!r} with no line break, so the file "
                "may be cut short. Export it again; if the number is whole, add the line break."
            )


def _only_table(tables: Sequence[Table]) -> Table:
    if len(tables) > 1:
        names = listing(table.name for table in tables)
        raise InputError(f"There are tables in {names}. Choose with {option('sheet')}.")
    return tables[0]


# From draws to a PSA


def _interpret_saved(paths: list[Path], options: ReaderOptions) -> Interpretation:
    """A file in hta's own format, in which nothing is left to interpret."""
    has_other_options = options != ReaderOptions(strategies=options.strategies)
    if len(paths) > 1 or has_other_options:
        raise InputError(f"A PSA that hta saved is read alone, and takes only {option('strategies')}.")
    psa = store.load(paths[0])
    if options.strategies:
        psa = psa.select(options.strategies)
    return Interpretation(psa, _summary(paths, psa, "saved by hta"))


def _only_currency(draws: Draws) -> str | None:
    currencies = sorted(draws.currencies)
    if len(currencies) > 1:
        raise InputError(f"The costs mix the currencies {listing(currencies)}. Convert them to one.")
    return currencies[0] if currencies else None


def _require_net_benefits(draws: Draws, threshold: float) -> None:
    if any(values.any() for values in draws.outcomes["effect"].values()):
        raise InputError(
            f"{draws.rows.source} has costs and effects, so it needs no {option('net_benefit_at')}."
        )
    draws.layout += f", net benefits at {threshold:,.10g}"


def _parameter_table(draws: Draws) -> pd.DataFrame:
    table = pd.DataFrame(draws.parameters, copy=False)
    return table.astype({"chain": int}) if "chain" in table else table


def _as_psa(draws: Draws, options: ReaderOptions) -> PSA:
    strategies = list(draws.outcomes["cost"])
    if options.names and len(options.names) != len(strategies):
        raise InputError(
            f"There are {len(options.names)} names in {option('names')} for {listing(strategies)}."
        )
    names = list(options.names) or strategies

    outcomes = {}
    for measure, by_strategy in draws.outcomes.items():
        values = np.array(list(by_strategy.values())).T
        outcomes[measure] = xr.DataArray(values, {"strategy": names}, ("draw", "strategy"))
    if options.net_benefit_at is not None:
        outcomes["effect"].coords[ONLY_THRESHOLD] = options.net_benefit_at
    details = None
    if "life years" in outcomes:
        life_years = outcomes["life years"]
        details = xr.Dataset({"life_years": life_years}, {"draw": np.arange(len(life_years))})
    theta = _parameter_table(draws) if draws.parameters else None
    better = effect_direction(draws, options)
    return PSA(outcomes["cost"], outcomes["effect"], theta, better=better, details=details)


def _account_of_columns(draws: Draws) -> list[str]:
    """The summary's lines on the columns that were used and ignored, and the rows that were left out."""
    lines = []
    for what, names in draws.used.items():
        lines.append(_summary_line(f"{what.capitalize()} from", listing(names)))
    for reason, names in draws.ignored.items():
        lines.append(_summary_line("Ignored", f"{listing(names)} ({reason})"))
    strategies = draws.outcomes["cost"]
    by_pattern = columns_by_pattern(draws.parameters, [name for name in strategies if not name.isdecimal()])
    for_each_strategy = [
        pattern for pattern, names in by_pattern.items() if len(names) == len(strategies) > 1
    ]
    if for_each_strategy:
        advice = f"are taken as inputs; if they are results, leave them out with {option('ignore')}"
        lines.append(_summary_line("Check", f"{listing(for_each_strategy)} {advice}"))
    for note in dict.fromkeys(draws.left_out):
        lines.append(_summary_line("Left out", note))
    return lines


def _summary(paths: list[Path], psa: PSA, layout: str, further_lines: Sequence[str] = ()) -> str:
    parameters = list(psa.parameters.data_vars)
    lines = [
        _summary_line("Files", ", ".join(path.name for path in paths)),
        _summary_line("Layout", layout),
        _summary_line("Strategies", f"{len(psa.strategies)}: {listing(psa.strategies)}"),
        _summary_line("Draws", f"{psa.draws:,}"),
        _summary_line("Parameters", f"{len(parameters):,}: {listing(parameters)}" if parameters else "none"),
        _summary_line("Better effect", psa.better),
        *_chain_lines(psa),
        *further_lines,
    ]
    return "\n".join(lines)


def _chain_lines(psa: PSA) -> list[str]:
    if "chain" not in psa.parameters.coords:
        return []
    return [_summary_line("Chains", str(len(np.unique(psa.parameters["chain"]))))]


def _summary_line(label: str, text: str) -> str:
    line = f"{label}:".ljust(LABEL_WIDTH) + text
    indent = "".ljust(LABEL_WIDTH)
    return textwrap.fill(line, SUMMARY_WIDTH, subsequent_indent=indent, break_on_hyphens=False)
