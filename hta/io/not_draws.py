"""Tables that have costs and effects in their rows, but whose rows are not the draws of one analysis.

Draws come in no particular order, so any part of them is like any other. Stacked scenarios, a Markov trace
and the rows that a macro never filled each show an order. The option `all_draws` turns these checks off.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..core.arguments import Floats
from ..core.errors import InputError
from ..core.rounding import varies
from .draws import COLUMNS_COMPARED, Draws, draw_column
from .names import labels_chains, labels_groups, names_draws
from .options import ReaderOptions, option
from .table import Column, Positions, Table

# In fewer rows than this, a pattern could be chance.
FEWEST_ROWS = 12
MOST_BLOCKS = 50
# Two blocks of rows differ if a mean differs by this many standard errors.
CLEAR_DIFFERENCE = 7
# Draws turn from rising to falling in two rows of three, or in one of two if they are autocorrelated.
MOST_TURNS_IN_CURVE = 0.1

_OTHERWISE = f"If every row is a draw of one analysis, give {option('all_draws')}."


def require_draws(draws: Draws, options: ReaderOptions) -> None:
    """Stop if the rows that were read show that they are something other than draws."""
    table = draws.rows
    if options.all_draws or len(table) < 2:
        return
    outcomes = [*draws.outcomes["cost"].values(), *draws.outcomes["effect"].values()]
    numbering = draw_column(draws.order, options)
    _refuse_planned_values(table, numbering if options.draw_column else None)
    _refuse_unfilled_rows(table, outcomes, are_increments="increments" in draws.layout)
    if len(table) < FEWEST_ROWS:
        return
    _refuse_stalled_run(draws, outcomes)

    compared = _totals_and_increments(draws)
    if numbering is None or not (options.draw_column or names_draws(numbering.name)):
        _refuse_curves(table, compared)
    if not any(labels_chains(column) for column in table.columns) and "chain" not in draws.parameters:
        _refuse_unlike_blocks(table, numbering, compared)


def _totals_and_increments(draws: Draws) -> Floats:
    """Some of the costs and effects, and their differences from the first strategy's, as columns."""
    columns = []
    for by_strategy in (draws.outcomes["cost"], draws.outcomes["effect"]):
        first, *others = list(by_strategy.values())[:COLUMNS_COMPARED]
        columns += [first, *others, *(values - first for values in others)]
    return np.array(columns).T


def _refuse_planned_values(table: Table, numbering: Column | None) -> None:
    """Stop at a column such as "scenario" or "cycle" whose numbers were laid out, and not drawn."""
    for column in table.columns:
        is_clock = column.name.casefold() in ("age", "t")
        if column is numbering or not (is_clock or labels_groups(column)) or not column.is_all_numbers:
            continue
        _, counts = np.unique(column.numbers, return_counts=True)
        steps = np.diff(column.numbers)
        if len(counts) == len(table):
            is_planned = len(table) > 2 and np.allclose(steps, steps[0], rtol=0.02)
        else:
            is_sorted = np.count_nonzero(steps) < len(counts)
            is_planned = not is_clock and len(counts) > 1 and bool(np.ptp(counts) == 0 or is_sorted)
        if is_planned:
            raise InputError(
                f"In {table.source}, the rows differ by {column.name!r}, so they may not be the draws of one "
                f"analysis. Give each draw's totals in a row, or choose rows with {option('cells')}. "
                f"{_OTHERWISE}"
            )


def _refuse_unfilled_rows(table: Table, outcomes: list[Floats], *, are_increments: bool) -> None:
    """Stop at rows of zeros, and at rows that are all the same, which a macro leaves if it fails."""
    is_zero = np.logical_and.reduce([values == 0 for values in outcomes])
    # An increment may well be 0 in some draws, but not in a long run of them.
    is_unfilled = is_zero[-FEWEST_ROWS:].all() if are_increments else is_zero.any()
    if is_unfilled:
        raise InputError(
            f"{table.at(int(is_zero.argmax()))} has 0 for every cost and effect, as {is_zero.sum():,} rows "
            "have in all, so the simulation may have stopped or failed. Run it again, or choose the rest "
            f"with {option('cells')}. {_OTHERWISE}"
        )
    if len(table) >= FEWEST_ROWS and all(np.ptp(values) == 0 for values in outcomes):
        raise InputError(
            f"Every row of {table.source} has the same costs and effects, so the model may not have been set "
            f"to draw its parameters. {_OTHERWISE}"
        )


def _refuse_stalled_run(draws: Draws, outcomes: list[Floats]) -> None:
    """Stop if the last rows repeat one draw, or have zeros for one strategy, while the first ones vary."""
    last = slice(-FEWEST_ROWS, None)
    first = slice(FEWEST_ROWS)
    repeats = all(np.ptp(values[last]) == 0 for values in outcomes)
    cause = "repeat one draw" if repeats else ""
    for strategy, cost in draws.outcomes["cost"].items():
        is_zero = (cost == 0) & (draws.outcomes["effect"][strategy] == 0)
        if is_zero[last].all() and not is_zero[first].any():
            cause = f"are 0 for {strategy!r}"
    if cause and any(len(np.unique(values[first])) == FEWEST_ROWS for values in outcomes):
        raise InputError(
            f"The last rows of {draws.rows.source} {cause}, so the simulation may have stopped. Run it "
            f"again, or choose the rest with {option('cells')}. {_OTHERWISE}"
        )


def _refuse_curves(table: Table, values: Floats) -> None:
    """Stop if every outcome moves smoothly from row to row, as over the cycles of a Markov model."""
    changes = np.diff(values, axis=0)
    for column in changes.T:
        signs = np.sign(column[column != 0])
        if np.count_nonzero(np.diff(signs)) > max(1, MOST_TURNS_IN_CURVE * len(signs)):
            return
    if (np.count_nonzero(changes, axis=0) >= FEWEST_ROWS - 1).any():
        raise InputError(
            f"The costs and effects in {table.source} move smoothly from row to row, as in a Markov trace or "
            f"a one-way analysis. Give a row for each draw, with its totals. {_OTHERWISE}"
        )


def _refuse_unlike_blocks(table: Table, numbering: Column | None, values: Floats) -> None:
    """Stop if the rows fall into blocks whose results differ. Batches of one analysis are alike."""
    for sign, block_of_row in _possible_blocks(table, numbering):
        sizes = np.bincount(block_of_row)
        if not 1 < len(sizes) <= MOST_BLOCKS or sizes.min() < FEWEST_ROWS:
            continue
        for block in range(1, len(sizes)):
            if _are_unlike(values[block_of_row == 0], values[block_of_row == block]):
                raise InputError(
                    f"From {table.at(int(np.argmax(block_of_row == block)))}, {sign} and the results differ, "
                    f"so these may be several scenarios. Choose one with {option('cells')}. {_OTHERWISE}"
                )


def _possible_blocks(table: Table, numbering: Column | None) -> Iterator[tuple[str, Positions]]:
    """Each way in which the rows could be divided: the sign of it, and the block of each row."""
    for column in table.columns:
        # Looking at the first rows spares the work for nearly every column.
        if column.cell(0) == column.cell(FEWEST_ROWS - 1):
            block_of_row, _ = pd.factorize(column.values(), use_na_sentinel=False)
            if (np.diff(block_of_row) >= 0).all():
                yield f"{column.name!r} changes", block_of_row
    if numbering is not None and not numbering.is_counter:
        numbers = pd.Series(numbering.values())
        yield "the draws' numbers repeat", numbers.groupby(numbers, dropna=False).cumcount().to_numpy()
    steps = np.diff(table.row_numbers)
    yield "the rows are set apart", np.append(0, np.cumsum(steps > np.median(steps)))


def _are_unlike(first: Floats, second: Floats) -> bool:
    """Whether two blocks differ in a mean, or share their random numbers but not all of their results."""
    se = np.sqrt(first.var(axis=0) / len(first) + second.var(axis=0) / len(second))
    difference = np.abs(first.mean(axis=0) - second.mean(axis=0))
    if (difference > CLEAR_DIFFERENCE * se + 1e-9 * np.abs(first).max(axis=0)).any():
        return True
    if len(first) != len(second):
        return False
    is_same = (first == second).all(axis=0)[varies(first, axis=0)]
    return bool(is_same.any() and not is_same.all())
