"""Tables that stand beside the draws on a sheet, such as a summary or the points of an acceptability curve.

Empty columns cut a sheet into blocks. A block belongs with the draws if it has about as many rows of numbers.
"""

from dataclasses import replace

import numpy as np

from .names import as_outcome
from .table import EMPTY, NUMBER, TEXT, Column, Table, consecutive_runs

# A table with no more rows than this, beside a much longer one, holds results and not draws.
LONGEST_TABLE_OF_RESULTS = 20
# The shorter of two blocks of the same table has at least this share of the other's rows.
SIMILAR_LENGTH = 0.8
HEADINGS_EXAMINED = 6


def without_side_tables(grid: Table) -> Table:
    """The grid without the blocks of columns whose length shows that they are other tables."""
    kinds = grid.kinds()
    is_number = kinds == NUMBER
    in_use = (kinds[is_number.any(axis=1)] > EMPTY).any(axis=0)
    blocks = [block for block in consecutive_runs(np.flatnonzero(in_use)) if is_number[:, block].any()]
    if len(blocks) < 2:
        return grid

    lengths = [int(is_number[:, block].any(axis=1).sum()) for block in blocks]
    # However many of a strategy's draws are missing, its columns must stay for that fault to be named.
    has_outcomes = [
        length > LONGEST_TABLE_OF_RESULTS and any(_is_headed_as_outcome(grid.columns[i]) for i in block)
        for block, length in zip(blocks, lengths, strict=True)
    ]
    _, draws = max(zip(has_outcomes, lengths, strict=True))

    left_out = list(grid.left_out)
    beside: set[int] = set()
    for block, length, stays in zip(blocks, lengths, has_outcomes, strict=True):
        if not stays and min(length, draws) < SIMILAR_LENGTH * max(length, draws):
            beside.update(block)
            first, last = grid.columns[block[0]].name, grid.columns[block[-1]].name
            left_out.append(f"{grid.source}, columns {first} to {last} (a table beside the draws)")
    # The columns stay, empty, so that the rows keep their number of fields.
    columns = [column.emptied() if i in beside else column for i, column in enumerate(grid.columns)]
    return replace(grid, columns=columns, left_out=tuple(left_out))


def _is_headed_as_outcome(column: Column) -> bool:
    headings = [
        column.cell(position) for position in np.flatnonzero(column.kinds == TEXT)[:HEADINGS_EXAMINED]
    ]
    outcomes = [as_outcome(replace(column, name=heading)) for heading in headings]
    return any(outcome and not outcome.is_ratio for outcome in outcomes)
