"""The long layout: a row for each draw and strategy.

One column names the strategy, one holds the costs and one the effects. The rows of different strategies pair
up by the draw's number, or in file order if there is none. A table with one row for each strategy is read as
a single draw.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.errors import InputError, listing
from ..core.psa import MAX_STRATEGIES
from .cell_text import folded
from .draws import COLUMNS_COMPARED, UNNAMED, Draws, chosen_strategies, draw_column, refuse_groups
from .names import Measure, as_outcome, labels_chains, labels_groups, labels_strategies
from .options import ReaderOptions, option
from .summary_rows import unlabelled_summaries
from .table import EMPTY, Column, Positions, Table

# heemod's totals are for its whole cohort. It gives the cohort's size in this column.
HEEMOD_PEOPLE = ".n_indiv"

# The positions of each strategy's rows in the table, one for each draw.
StrategyRows = dict[str, Positions]


def could_be_long(table: Table, options: ReaderOptions) -> bool:
    """Whether some columns could be the costs, the effects and the strategy's name."""
    return bool(
        _cost_columns(table, options) and _effect_columns(table, options) and strategy_columns(table, options)
    )


def strategy_columns(table: Table, options: ReaderOptions) -> list[Column]:
    """The likeliest columns to name the strategy: by the user's word, by their names, or for being text."""
    if options.strategy_column:
        return table.named_like(options.strategy_column)
    named = [column for column in table.columns if labels_strategies(column)]
    texts = [column for column in table.columns if not column.is_numeric and not column.is_blank]
    named_texts = [column for column in named if column in texts]
    return named_texts or named or texts


def read_long(table: Table, options: ReaderOptions) -> Draws:
    """The outcomes and parameters of a table that `could_be_long`."""
    strategy, outcomes = _main_columns(table, options)
    people = [column for column in table.columns if column.name == HEEMOD_PEOPLE]
    others = [column for column in table.columns if column not in (strategy, *outcomes.values(), *people)]

    rows = _rows_by_strategy(table, strategy, options)
    numbering = _numbering_column(table, others, rows, options)
    if numbering is not None:
        rows = _paired_by_number(table, rows, numbering)
        if not options.all_draws:
            _refuse_subgroups(table, _first(rows), numbering, others)
    possible_parameters = [column for column in others if column is not numbering]
    if len(table) > len(rows):
        # A column that the user has named as the draws' may be called anything, even "patient".
        refuse_groups(table, possible_parameters if options.draw_column else others, options)
    rows, summary_rows = _split_off_summaries(table, rows, outcomes)

    order = replace(table, columns=[] if numbering is None else [numbering]).take(_first(rows))
    layout = "long" if len(order) > 1 else "one row for each strategy"
    draws = Draws(layout, order, replace(table, columns=possible_parameters).take(_first(rows)))
    draws.headings = {measure: outcomes[measure].name for measure in ("cost", "effect")}
    if people:
        draws.people = float(table.require_numbers(people[0])[0])
    draws.left_out += table.noting_left_out(summary_rows, "the mean or total of the draws").left_out
    draws.used["strategy"] = [strategy.name or UNNAMED]
    for measure, column in outcomes.items():
        values = draws.use(measure, table, column)
        draws.outcomes[measure] = {name: values[positions] for name, positions in rows.items()}
    if numbering is not None:
        draws.used["draw"] = [numbering.name or UNNAMED]
    _add_parameters(draws, table, possible_parameters, rows, options)
    return draws


# Finding the columns


def _cost_columns(table: Table, options: ReaderOptions) -> list[Column]:
    if options.cost:
        return table.named(options.cost)
    return _heemod_column(table, ".cost") or _columns_of(table, "cost")


def _effect_columns(table: Table, options: ReaderOptions) -> list[Column]:
    if options.effect:
        return table.named(options.effect)
    return (
        _heemod_column(table, ".effect") or _columns_of(table, "effect") or _columns_of(table, "life years")
    )


def _heemod_column(table: Table, name: str) -> list[Column]:
    """The column that heemod was told to take as the cost or the effect, among all that its model adds up."""
    return [column for column in table.columns if column.name == name]


def _columns_of(table: Table, measure: Measure) -> list[Column]:
    """The columns that are named for a measure but for no strategy, like `cost` or `cost_mean`."""
    found = []
    for outcome in map(as_outcome, table.columns):
        if outcome and outcome.measure == measure and folded(outcome.strategy) in ("", "mean"):
            found.append(outcome)
    in_words = [each for each in found if not each.is_named_by_letter]
    if any(not each.is_dalys for each in in_words):
        found = [each for each in found if not each.is_dalys]
    return [each.column for each in found]


def _main_columns(table: Table, options: ReaderOptions) -> tuple[Column, dict[Measure, Column]]:
    """The column that names the strategy, and that of each measure. One error lists every doubt."""
    by_option = {
        "cost": _cost_columns(table, options),
        "effect": _effect_columns(table, options),
        "strategy_column": strategy_columns(table, options),
    }
    doubts = []
    for name, columns in by_option.items():
        if len(columns) > 1:
            headings = listing(column.name for column in columns)
            doubts.append(f"the {name.replace('_', ' ')} could be {headings}: choose with {option(name)}")
    if doubts:
        raise InputError(f"In {table.source}, {'; '.join(doubts)}.")

    outcomes: dict[Measure, Column] = {"cost": by_option["cost"][0], "effect": by_option["effect"][0]}
    life_years = _columns_of(table, "life years")
    if len(life_years) == 1 and life_years[0].is_all_numbers:
        outcomes["life years"] = life_years[0]
    return by_option["strategy_column"][0], outcomes


def _numbering_column(
    table: Table, others: Sequence[Column], rows: StrategyRows, options: ReaderOptions
) -> Column | None:
    """The column that ties the rows of a draw together, if there is one."""
    if options.draw_column:
        return table.find(options.draw_column)
    if len(_first(rows)) == 1:
        return None
    candidates = others
    if len(rows) > 1:
        # A column whose values never repeat only numbers the rows.
        candidates = [column for column in others if not pd.Index(column.values()).is_unique]

    named = draw_column(replace(table, columns=candidates), options)
    if named is not None:
        return named
    for column in candidates:
        if not _pairs_the_rows(column, rows):
            continue
        if labels_groups(column) or not _is_numbered(column, _first(rows)):
            raise InputError(
                f"In {table.source}, each strategy has a row for each {column.name!r}. "
                f"Keep one of them; if they are draws, name that column with {option('draw_column')}."
            )
        return column
    return None


def _pairs_the_rows(column: Column, rows: StrategyRows) -> bool:
    """Whether the first and the last strategy have the same labels or whole numbers here, each once."""
    if column.is_numeric and not column.is_whole:
        return False
    values = column.values()
    positions = list(rows.values())
    first = pd.Index(values[positions[0]])
    last = pd.Index(values[positions[-1]])
    return bool(first.is_unique and last.is_unique and first.isin(last).all())


def _is_numbered(column: Column, positions: Positions) -> bool:
    """Whether these cells are numbers or labels such as "Run 12", as against names such as "Men"."""
    return column.is_numeric or all(re.search(r"\d", label) for label in column.labels()[positions[:50]])


# Finding the rows


def _first(rows: StrategyRows) -> Positions:
    """The rows of the first strategy, which set the order of the draws."""
    return next(iter(rows.values()))


def _rows_by_strategy(table: Table, strategy: Column, options: ReaderOptions) -> StrategyRows:
    """The rows of each strategy that is to be read, in file order. All must have the same number."""
    unnamed = strategy.kinds <= EMPTY
    if unnamed.any():
        raise InputError(f"{table.at(int(unnamed.argmax()))} names no strategy in column {strategy.name!r}.")
    codes, names = pd.factorize(strategy.labels())
    if len(names) > MAX_STRATEGIES:
        raise InputError(
            f"Column {strategy.name!r} of {table.source} has {len(names):,} different values; "
            f"the limit is {MAX_STRATEGIES:,} strategies. Check {option('strategy_column')}."
        )
    # One sort groups the rows, however many strategies there are.
    sorted_positions = np.argsort(codes, kind="stable")
    ends = np.cumsum(np.bincount(codes))
    all_rows = dict(zip(names.tolist(), np.split(sorted_positions, ends[:-1]), strict=True))
    rows = {name: all_rows[name] for name in chosen_strategies(all_rows, options)}

    longest = max(rows, key=lambda name: len(rows[name]))
    shortest = min(rows, key=lambda name: len(rows[name]))
    if len(rows[longest]) != len(rows[shortest]):
        last_row = table.row_numbers[rows[shortest][-1]]
        raise InputError(
            f"In {table.source}, {longest!r} has {len(rows[longest]):,} rows but {shortest!r} has "
            f"{len(rows[shortest]):,} (the last is row {last_row}). Each needs a row for every draw: "
            f"check the spelling and the end of the file, or choose with {option('strategies')}."
        )
    return rows


def _paired_by_number(table: Table, rows: StrategyRows, numbering: Column) -> StrategyRows:
    """Each strategy's rows in the first one's order of draws. A number that repeats pairs in file order."""
    if numbering.is_numeric:
        table.require_numbers(numbering, "Number the draw, or remove the row.")
    draw_of_row, distinct = pd.factorize(numbering.values())
    for chains in filter(labels_chains, table.columns):  # Each chain may count its draws from 1.
        draw_of_row, distinct = pd.factorize(pd.factorize(chains.labels())[0] * len(distinct) + draw_of_row)
    first_name = next(iter(rows))
    wanted = draw_of_row[rows[first_name]]
    wanted_order = np.argsort(wanted, kind="stable")

    paired = {}
    for name, positions in rows.items():
        given = draw_of_row[positions]
        # The row with this strategy's k-th lowest draw goes where the first strategy has its k-th lowest.
        paired[name] = np.empty_like(positions)
        paired[name][wanted_order] = positions[np.argsort(given, kind="stable")]
        if (draw_of_row[paired[name]] != wanted).any():
            times_wanted = np.bincount(wanted, minlength=len(distinct))
            times_given = np.bincount(given, minlength=len(distinct))
            faulty_draw = np.argmax(times_wanted != times_given)
            position = int(np.argmax(draw_of_row == faulty_draw))
            raise InputError(
                f"{table.at(position)}: {numbering.name or 'draw'} {numbering.cell(position)} is not given "
                f"equally often for {first_name!r} and {name!r}. "
                f"Correct it, or check {option('draw_column')}."
            )
    return paired


def _refuse_subgroups(
    table: Table, positions: Positions, numbering: Column, others: Sequence[Column]
) -> None:
    """Stop if a strategy has several rows for each draw, and a column such as a subgroup tells them apart.

    `positions` are the rows of one strategy. MCMC chains may repeat the same numbers, and are let through.
    """
    if any(labels_chains(column) for column in others):
        return
    draw_of_row, _ = pd.factorize(numbering.values()[positions])
    counts = np.bincount(draw_of_row)
    rows_per_draw = counts[0]
    if rows_per_draw == 1 or (counts != rows_per_draw).any():
        return
    for column in others:
        level_of_row, levels = pd.factorize(column.values()[positions])
        combinations = pd.Index(draw_of_row * len(levels) + level_of_row)
        if len(levels) == rows_per_draw and combinations.is_unique:
            raise InputError(
                f"In {table.source}, each {numbering.name or 'draw'} has a row for each {column.name!r}. "
                "Keep one of them or average over them; "
                f"if all are draws, leave that column out with {option('ignore')}."
            )


def _split_off_summaries(
    table: Table, rows: StrategyRows, outcomes: dict[Measure, Column]
) -> tuple[StrategyRows, list[int]]:
    """The rows of true draws, and the positions of those that hold the mean or the total of the draws."""
    cost = table.require_numbers(outcomes["cost"])
    effect = table.require_numbers(outcomes["effect"])
    compared = []
    for positions in list(rows.values())[: COLUMNS_COMPARED // 2]:
        compared += [cost[positions], effect[positions]]
    summaries = unlabelled_summaries(np.array(compared).T)

    kept = {name: np.delete(positions, summaries) for name, positions in rows.items()}
    left_out = np.concatenate([positions[summaries] for positions in rows.values()])
    return kept, sorted(left_out)


# The other columns


def _add_parameters(
    draws: Draws, table: Table, columns: Sequence[Column], rows: StrategyRows, options: ReaderOptions
) -> None:
    """Take as parameters the columns that have the same value for all strategies in a draw."""
    by_strategy_and_draw = np.array(list(rows.values()))
    first = _first(rows)
    parameters = []
    for column in columns:
        values = column.numbers[by_strategy_and_draw]
        # fmax and fmin pass over the cells that are not numbers.
        if (np.fmax.reduce(values) > np.fmin.reduce(values)).any():
            draws.ignore(column.name, "differs between strategies")
        elif len(first) == 1:
            draws.ignore(column.name, "only one draw")
        else:
            parameters.append(column.take(first))
    draws.add_parameters(draws.order, parameters, options)
