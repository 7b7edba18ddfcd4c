"""Which tables hold the outcomes, in what layout, and which hold the parameters.

Either one table has both the costs and the effects, and `wide` or `long` reads it, or they are in separate
files, sheets or R objects with a column for each strategy, and are read here.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from ..core.errors import InputError, listing
from .cell_text import folded
from .draws import (
    Draws,
    chosen_strategies,
    draw_column,
    in_order_of,
    matching_names,
    only_draws,
    require_distinct,
)
from .long import could_be_long, read_long, strategy_columns
from .names import Content, as_outcome, content_by_name, is_derived_result, labels_strategies
from .options import ReaderOptions, option
from .table import NUMBER, Column, Table
from .wide import pairings, read_wide

# A table with no more rows than this, beside one that is ten times as long, holds results and not draws.
LONGEST_TABLE_OF_RESULTS = 20

Files = Sequence[Sequence[Table]]  # The tables in each file.
Contents = Mapping[Table, Content | None]


def read_layout(files: Files, options: ReaderOptions) -> Draws:
    """The outcomes and the parameters in these files."""
    contents = {table: _content(table, options) for table in chain.from_iterable(files)}
    draws, used = _read_outcomes(files, contents, options)
    for file in files:
        for table in file:
            if table in used:
                continue
            # Any other file holds parameters. A sheet does if its name says so, or if the user asked for it.
            was_asked_for = bool(options.sheet) and contents[table] is None
            if len(file) == 1 or contents[table] == "parameters" or was_asked_for:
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
    with_both = [table for table in contents if could_be_long(table, options) or pairings(table, options)]
    if costs and effects:
        # Parameters such as c_drug and e_drug, or a sheet of mean results, do not compete with these.
        with_both = [table for table in with_both if len(table) >= len(costs[0]) and contents[table] is None]

    if with_both:
        table = _only_table_of_draws(with_both, files)
        draws = read_long(table, options) if _is_long(table, options) else read_wide(table, options)
        return draws, [table]
    if costs and effects:
        cost_table = _only_table_of("cost", costs)
        effect_table = _only_table_of("effect", effects)
        return _read_separate(cost_table, effect_table, options), [cost_table, effect_table]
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
    for column in _value_columns(table, options):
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
        f"{option('strategy_column')}. If the costs or effects are in another file, give that too."
    )


# Costs and effects in one table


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


def _read_separate(cost_table: Table, effect_table: Table, options: ReaderOptions) -> Draws:
    """The outcomes in two tables, whose strategies pair by name, or by position if they share no name."""
    cost_table = only_draws(cost_table, options)
    effect_table = in_order_of(cost_table, only_draws(effect_table, options), options)
    draws = Draws("separate tables", cost_table, left_out=[*cost_table.left_out, *effect_table.left_out])
    costs = _columns_by_strategy(cost_table, options)
    effects = _columns_by_strategy(effect_table, options)
    of_strategies = {*costs.values(), *effects.values()}
    for column in [*cost_table.columns, *effect_table.columns]:
        if column not in of_strategies:
            draws.ignore(column.name, "not a strategy")

    effect_names = matching_names(costs, effects)
    all_are_paired = len(costs) == len(effects) == len(effect_names)
    if not effect_names and len(costs) == len(effects):
        effect_names = dict(zip(costs, effects, strict=True))
        draws.layout += ", columns paired by position"
    elif not all_are_paired and not options.strategies:
        raise InputError(
            f"{cost_table.source} has the strategies {listing(costs)} but {effect_table.source} has "
            f"{listing(effects)}. Give both the same, or choose with {option('strategies')}."
        )

    strategies = chosen_strategies(effect_names, options)
    draws.outcomes["cost"] = {name: draws.use("cost", cost_table, costs[name]) for name in strategies}
    draws.outcomes["effect"] = {
        name: draws.use("effect", effect_table, effects[effect_names[name]]) for name in strategies
    }
    return draws


def _value_columns(table: Table, options: ReaderOptions) -> list[Column]:
    """The columns of a separate table that could each be a strategy's."""
    numbering = draw_column(table, options)
    columns = []
    for column in table.columns:
        # A column of remarks holds no values, but one of spreadsheet errors was meant to.
        holds_values = column.count(NUMBER) > 0 or column.cell(0).startswith("#")
        if holds_values and column.name and column is not numbering and not is_derived_result(column.name):
            columns.append(column)
    return columns


def _columns_by_strategy(table: Table, options: ReaderOptions) -> dict[str, Column]:
    """Each strategy's column. If all are named alike, as `cost_A` and `cost_B` are, that word is dropped."""
    columns = _value_columns(table, options)
    if not columns:
        raise InputError(f"{table.source} has no column for a strategy.")
    outcomes = [outcome for outcome in map(as_outcome, columns) if outcome and outcome.strategy]
    styles = {outcome.style for outcome in outcomes}
    if len(outcomes) == len(columns) and len(styles) == 1:
        names = [outcome.strategy for outcome in outcomes]
    else:
        names = [column.name for column in columns]
    require_distinct(names, f"column of {table.source}")
    return dict(zip(names, columns, strict=True))
