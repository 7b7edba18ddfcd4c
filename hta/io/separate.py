"""Costs and effects in separate files, sheets or R objects, each with a column for each strategy."""

import re
from collections.abc import Collection
from itertools import takewhile

from ..core.errors import InputError, listing
from .draws import (
    Draws,
    chosen_strategies,
    draw_column,
    in_order_of,
    matching_names,
    only_draws,
    require_distinct,
)
from .names import Measure, are_placeholders, as_outcome, is_derived_result, labels_chains, labels_strategies
from .options import ReaderOptions, option
from .table import NUMBER, Column, Table


def read_separate(cost_table: Table, effect_table: Table, options: ReaderOptions) -> Draws:
    """The outcomes in two tables."""
    cost_table = only_draws(cost_table, options)
    effect_table = in_order_of(cost_table, only_draws(effect_table, options), options)
    draws = Draws(
        "separate tables", cost_table, cost_table, left_out=[*cost_table.left_out, *effect_table.left_out]
    )
    costs = _columns_by_strategy(draws, "cost", cost_table, options)
    effects = _columns_by_strategy(draws, "effect", effect_table, options)
    chains = [column for column in cost_table.columns if labels_chains(column)]
    draws.add_parameters(cost_table, chains, options)
    in_use = {*costs.values(), *effects.values(), *chains}
    for column in [*cost_table.columns, *effect_table.columns]:
        if column not in in_use:
            draws.ignore(column.name, "not a strategy")

    effect_names = matching_names(costs, effects)
    all_are_paired = len(costs) == len(effects) == len(effect_names)
    if options.effect_order:
        effect_names = _in_stated_order(costs, effects, effect_table, options)
    elif not effect_names and _pair_by_position(costs, effects):
        effect_names = dict(zip(costs, effects, strict=True))
        draws.layout += ", columns paired by position"
    elif not all_are_paired and not (effect_names and options.strategies):
        raise InputError(
            f"{cost_table.source} has the strategies {listing(costs)} but {effect_table.source} has "
            f"{listing(effects)}. Give both the same names, list the effects' columns in the order of the "
            f"costs with {option('effect_order')}, or choose with {option('strategies')}."
        )

    strategies = chosen_strategies(effect_names, options)
    draws.outcomes["cost"] = {name: draws.use("cost", cost_table, costs[name]) for name in strategies}
    draws.outcomes["effect"] = {
        name: draws.use("effect", effect_table, effects[effect_names[name]]) for name in strategies
    }
    return draws


def value_columns(table: Table, options: ReaderOptions) -> list[Column]:
    """The columns of a separate table that could each be a strategy's."""
    numbering = draw_column(table, options)
    columns = []
    for column in table.columns:
        # A column of remarks holds no values, but one of spreadsheet errors was meant to.
        holds_values = column.count(NUMBER) > 0 or column.cell(0).startswith("#")
        labels_rows = column is numbering or labels_chains(column)
        if holds_values and column.name and not labels_rows and not is_derived_result(column.name):
            columns.append(column)
    return columns


def _columns_by_strategy(
    draws: Draws, measure: Measure, table: Table, options: ReaderOptions
) -> dict[str, Column]:
    """Each strategy's column. If all are named alike, as `cost_A` and `cost_B` are, that word is dropped."""
    for column in filter(labels_strategies, table.columns):
        if len(set(column.labels())) > 1 and (column.is_whole or not column.is_numeric):
            raise InputError(
                f"The rows of {table.source} differ by {column.name!r}. Give a column for each strategy, or "
                "join the costs and the effects in one table with a row for each draw and strategy."
            )
    columns = value_columns(table, options)
    if not columns:
        raise InputError(f"{table.source} has no column for a strategy.")
    outcomes = [outcome for outcome in map(as_outcome, columns) if outcome and outcome.strategy]
    styles = {outcome.style for outcome in outcomes}
    names = [column.name for column in columns]
    draws.headings[measure] = table.name
    if len(outcomes) == len(columns) and len(styles) == 1:
        names = [outcome.strategy for outcome in outcomes]
        # The columns know better than the file's name what they hold, unless they say only "effect".
        is_vague = outcomes[0].is_named_by_letter or outcomes[0].word.startswith("eff")
        draws.headings[measure] = f"{table.name} {outcomes[0].pattern}" if is_vague else outcomes[0].pattern
    require_distinct(names, f"column of {table.source}")
    return dict(zip(names, columns, strict=True))


def _pair_by_position(costs: Collection[str], effects: Collection[str]) -> bool:
    """Whether columns that share no name must be in the same order.

    They must if one table only numbers them, or if the names differ only by what all of one table's have in
    common, as in `TC_Old`, `TC_New` and `TQ_Old`, `TQ_New`.
    """
    if len(costs) != len(effects):
        return False
    return are_placeholders(costs) or are_placeholders(effects) or _own_parts(costs) == _own_parts(effects)


def _own_parts(names: Collection[str]) -> list[list[str]]:
    """The words and numbers in each name, without those that all start or end with."""
    parts = [re.findall(r"\d+|[^\W\d_]+", name.casefold()) for name in names]
    start = _shared_start(parts)
    end = _shared_start([each[::-1] for each in parts])
    return [each[start : len(each) - end] for each in parts]


def _shared_start(parts: list[list[str]]) -> int:
    """How many words all of these start with."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*parts, strict=False))))


def _in_stated_order(
    costs: dict[str, Column], effects: dict[str, Column], table: Table, options: ReaderOptions
) -> dict[str, str]:
    """For each strategy of the costs, the one of the effects that the user pairs with it."""
    strategy_of = {column: name for name, column in effects.items()}
    stated = [name if name in effects else strategy_of.get(table.find(name)) for name in options.effect_order]
    distinct = [name for name in dict.fromkeys(stated) if name is not None]
    if not len(distinct) == len(stated) == len(costs):
        raise InputError(
            f"{option('effect_order')} must name one of {listing(effects)} for each of {listing(costs)}."
        )
    return dict(zip(costs, distinct, strict=True))
