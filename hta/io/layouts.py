"""Which tables hold the outcomes, in what layout, and which hold the parameters.

Either one table has both the costs and the effects, and `wide` or `long` reads it, or they are in separate
files, sheets or R objects, which `separate` reads. Failing those, `increments` looks for increments
or net benefits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from ..core.errors import InputError, listing
from .cell_text import folded
from .draws import Draws, only_draws
from .increments import Renamed, add_comparator, increments_as_outcomes, net_benefits_as_outcomes
from .long import could_be_long, read_long, strategy_columns
from .names import INCREMENT, ONLY_INCREMENT, Content, as_outcome, content_by_name, labels_strategies
from .options import ReaderOptions, option
from .separate import read_separate, value_columns
from .side_tables import LONGEST_TABLE_OF_RESULTS
from .table import Table
from .wide import pairings, read_wide

Files = Sequence[Sequence[Table]]  # The tables in each file.
Contents = Mapping[Table, Content | None]


def read_layout(files: Files, options: ReaderOptions) -> Draws:
    """The outcomes and the parameters in these files."""
    contents = {table: _content(table, options) for table in chain.from_iterable(files)}
    draws, used = _read_outcomes(files, contents, options)
    add_comparator(draws, options)
    for file in files:
        for table in file:
            if table in used:
                continue
            # Any other file holds parameters. A sheet does if its name says so, or if the user asked for it.
            was_asked_for = bool(options.sheet) and contents[table] is None
            # A model's sheet of inputs has a row for each parameter, and so far fewer than there are draws.
            has_draws = bool(options.sheet) or len(table) > len(draws.order) / 2
            if len(file) == 1 or (contents[table] == "parameters" and has_draws) or was_asked_for:
                _add_parameters(draws, table, options, is_sheet=len(file) > 1)
            elif len(draws.order) == 1 and len(table) > 2 * len(used[0]) and not options.sheet:
                raise InputError(
                    f"{used[0].source} holds only one result for each strategy, while the longer "
                    f"{table.source} has no clear costs and effects. Choose with {option('sheet')}."
                )
            else:
                draws.left_out.append(table.source)
    return draws


def _read_outcomes(files: Files, contents: Contents, options: ReaderOptions) -> tuple[Draws, list[Table]]:
    """The draws in the one or two tables that hold the outcomes, and those tables."""

    def holding(content: Content) -> list[Table]:
        return [table for table in contents if contents[table] == content]

    costs = holding("cost")
    effects = holding("effect") or holding("life years")
    with_both = [table for table in contents if _has_totals(table, options)]
    if costs and effects:
        # Parameters such as c_drug and e_drug, or a sheet of mean results, do not compete with these.
        with_both = [table for table in with_both if len(table) >= len(costs[0]) and contents[table] is None]

    if with_both:
        table = _only_table_of_draws(with_both, files)
        return _read_table(table, options), [table]
    if costs and effects:
        cost_table = _only_table_of("cost", costs)
        effect_table = _only_table_of("effect", effects)
        return read_separate(cost_table, effect_table, options), [cost_table, effect_table]
    for as_outcomes in (increments_as_outcomes, net_benefits_as_outcomes):
        found = {table: as_outcomes(table, options) for table in contents}
        renamed = {table: each for table, each in found.items() if each}
        if renamed:
            table = _only_table_of_draws(list(renamed), files)
            return _read_renamed(renamed[table], options), [table]
    raise _not_understood(list(contents), options)


def _content(table: Table, options: ReaderOptions) -> Content | None:
    """What a table holds, if just one thing: by the user's word, by its name or by its columns' names."""
    if _is_called(table, options.cost):
        return "cost"
    if _is_called(table, options.effect):
        return "effect"
    content = content_by_name(table.name) or _content_by_columns(table, options)
    if (content == "cost" and options.cost) or (content == "effect" and options.effect):
        return None  # The user has named something else for it.
    return content


def _is_called(table: Table, name: str | None) -> bool:
    """Whether `name` is that of the table's sheet, R object or file, with or without the file's folder."""
    if not name:
        return False
    own_names = {folded(table.name), folded(table.source)}
    return folded(name) in own_names or folded(Path(name).name) in own_names


def _content_by_columns(table: Table, options: ReaderOptions) -> Content | None:
    """The measure that every column of values is named for in words, if there is one."""
    measures = set()
    for column in value_columns(table, options):
        outcome = as_outcome(column)
        if outcome is None or outcome.is_named_by_letter:
            return None
        measures.add(outcome.measure)
    return measures.pop() if len(measures) == 1 else None


def _add_parameters(draws: Draws, table: Table, options: ReaderOptions, is_sheet: bool) -> None:
    table = only_draws(table, options)
    if len(table) != len(draws.order):
        remedy = f" If it is not wanted, name the tables that are with {option('sheet')}." if is_sheet else ""
        raise InputError(
            f"There are {len(draws.order):,} draws of the outcomes but {len(table):,} of the parameters in "
            f"{table.source}. Each needs one row for every draw.{remedy}"
        )
    draws.add_parameter_table(table, options)


def _not_understood(tables: Sequence[Table], options: ReaderOptions) -> InputError:
    """The error for tables in which no costs and effects were found."""
    if len(tables) > 1:
        names = listing(table.name for table in tables)
        return InputError(
            f"It is not clear which of {names} holds the costs and which the effects. "
            f"Name them with {option('cost')} and {option('effect')}."
        )
    table = tables[0]
    for wanted in (options.cost, options.effect):
        if not wanted or "*" in wanted:
            continue
        is_prefix = any(name.casefold().startswith(wanted.casefold()) for name in table.names)
        if not is_prefix:
            table.find(wanted)  # If the name is misspelt, this stops with the nearest spelling.
    return InputError(
        f"{table.source} has no pair of cost and effect columns among {listing(table.names)}. "
        f"Call them cost_<strategy> and effect_<strategy>, or give {option('cost')} and {option('effect')} "
        f"as patterns such as 'c_*'. A long file needs a column of strategies: see "
        f"{option('strategy_column')}. If the costs or effects are in another file, give that too. "
        f"For two columns of increments, name them and give their comparator as {option('unnamed_strategy')}."
    )


# Costs and effects in one table


def _has_totals(table: Table, options: ReaderOptions) -> bool:
    """Whether a table has costs and effects of strategies, and not only a pair such as "Incremental cost"."""
    strategies = set().union(
        *(each.costs.strategies & each.effects.strategies for each in pairings(table, options))
    )
    if len(strategies) == 1 and all(map(ONLY_INCREMENT.fullmatch, strategies)):
        strategies = set()
    return any(INCREMENT.sub("", name) for name in strategies) or could_be_long(table, options)


def _read_table(table: Table, options: ReaderOptions) -> Draws:
    return read_long(table, options) if _is_long(table, options) else read_wide(table, options)


def _read_renamed(renamed: Renamed, options: ReaderOptions) -> Draws:
    """The draws in a table of increments or net benefits, with the file's own names in their record."""
    as_named = replace(options, cost=None, effect=None)
    if not _has_totals(renamed.table, as_named):
        raise _not_understood([renamed.table], as_named)
    try:
        draws = _read_table(renamed.table, as_named)
    except InputError as error:
        raise InputError(
            f"{error} The outcomes were taken from {listing(renamed.old_names.values())}."
        ) from None
    for measure in ("cost", "effect"):
        draws.used[measure] = [renamed.old_names.get(name, name) for name in draws.used[measure]]
    draws.headings["cost"] = draws.used["cost"][0]
    if options.effect:
        draws.headings["effect"] = draws.used["effect"][0]
    return draws


def _only_table_of_draws(tables: list[Table], files: Files) -> Table:
    """Of the tables with costs and effects, the one that has draws and not just a few rows of results."""
    longest = max(len(table) for table in tables)
    of_draws = [table for table in tables if len(table) > min(LONGEST_TABLE_OF_RESULTS, longest / 10)]
    if len(of_draws) > 1:
        sources = listing(table.source for table in of_draws)
        has_sheets = any(len(file) > 1 for file in files)
        remedy = (
            f"Choose with {option('sheet')}" if has_sheets else "Give one, or join their rows in one file"
        )
        raise InputError(f"{sources} each hold costs and effects. {remedy}.")
    return of_draws[0]


def _is_long(table: Table, options: ReaderOptions) -> bool:
    """Whether to read a table as long. If it could be wide too, a column must be named for strategies."""
    if not could_be_long(table, options):
        return False
    if options.strategy_column or any(labels_strategies(each) for each in strategy_columns(table, options)):
        return True
    return not pairings(table, options)


# Costs and effects in separate tables


def _only_table_of(measure: str, tables: list[Table]) -> Table:
    """The one table of a measure. Copies do not count, since dampack keeps its effects twice."""

    def numbers(table: Table) -> list[np.ndarray]:
        return [column.numbers for column in table.columns]

    first, *others = tables
    if not all(np.array_equal(numbers(other), numbers(first), equal_nan=True) for other in others):
        names = listing(table.name for table in tables)
        raise InputError(f"The {measure}s could be in {names}. Give {option(measure)}.")
    return first
