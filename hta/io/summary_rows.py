"""Rows of means, totals and other statistics, which must never be taken for data.

Such a row is known by its label, such as "Mean", or by its values, which equal the mean or the total of the
other rows. Only the rows near the top and the bottom of a table are looked at.
"""

import re

import numpy as np

from ..core.arguments import Floats
from ..core.rounding import rounding_unit
from .table import EMPTY, NUMBER, TEXT, Column, Table

# How many rows at each end of a table may be summaries, with a label and without one.
MOST_LABELLED = 40
MOST_UNLABELLED = 5
LONGEST_LABEL = 59
# A row without a label is a summary only if a true draw would agree as well with a chance below this.
COINCIDENCE = 1e-6

STATISTIC = (
    r"means?|averages?|avg|expected(?: values?)?|(?:grand |sub)?totals?|sums?|medians?|m(?:in|ax)(?:imum)?"
    r"|s\.?[de]\.?|sem|mcse|st(?:d|andard)?\.? ?(?:dev(?:iation)?|err(?:or)?)\.?|std|var(?:iance)?"  # SD, SE
    r"|(?:lower|upper)(?: (?:bound|limit))?|[lu]c[il]|cr?i"  # Lower bound, UCL, CrI
    r"|percentile|quantile|[pq]\d[\d.]*|\d[\d.,]* ?(?:%|th|st|nd|rd)"  # P2.5, 97.5%, 5th
)
# A statistic with any words that go with it, as in "PSA mean", "Base case" or "Mean of 1000 runs".
_LABEL = re.compile(
    r"(?i)(?:(?:psa|probabilistic|overall)\W+)?"
    rf"(?:{STATISTIC}|deterministic|base[- ]?case|count|n|live|active|current|overall|pooled|all(?: \w+)?)"
    rf"(?:\W+(?:{STATISTIC}|of|over|all|across|psa|results?|values?|draws|simulations|iterations|runs|\d+))*"
    r"\W*"
)
_MEAN = re.compile(r"(?i)mean|average|avg|all|pooled")
_TOTAL = re.compile(r"(?i)total|sum|all|pooled")
# Outside a PSA, "Base case", "P12" or "Max" may name a row of data. These words name no such row.
_SURE_LABEL = re.compile(r"(?i)mean|average|avg|total|sum|all|pooled|median|\b(?:s\.?[de]|std|dev\w*)\b")


def summary_label_column(table: Table, position: int, first_column: int = 0) -> Column | None:
    """The column in which a row has a label such as "Mean" or "2.5%", or None if it has no such label.

    The label is the row's first cell from `first_column` on, or its last if that column could number draws.
    """
    filled = [column for column in table.columns[first_column:] if column.kinds[position] > EMPTY]
    if not filled:
        return None
    if _is_summary_label(filled[0], position):
        return filled[0]
    if filled[-1].is_whole and _is_summary_label(filled[-1], position):
        return filled[-1]
    return None


def without_labelled_summaries(table: Table, first_column: int = 0, *, of_draws: bool) -> Table:
    """Leave out the rows at the top and the bottom that are labelled as summaries.

    In a column of names, "Base case" or "Total" may be a name like any other. There the rows go only if one
    of them is the mean or the total of the rest.
    """
    label_columns = _labelled_rows(table, first_column)
    if not label_columns or len(label_columns) == len(table):
        return table
    rest = table.take(np.setdiff1d(np.arange(len(table)), list(label_columns), assume_unique=True))
    columns_of_names = set()
    for column, rest_of_column in zip(table.columns, rest.columns, strict=True):
        if rest_of_column.count(TEXT) > rest_of_column.count(NUMBER):
            columns_of_names.add(column)

    certain = [position for position, column in label_columns.items() if column not in columns_of_names]
    labels = {position: column.cell(position) for position, column in label_columns.items()}
    if not of_draws and not any(_SURE_LABEL.search(labels[position]) for position in certain):
        certain = []
    for position, column in label_columns.items():
        if column not in columns_of_names:
            continue
        # A label that several rows have is a category, such as the "total" among kinds of cost.
        is_category = np.count_nonzero(column.labels() == labels[position]) > 1
        if not is_category and _is_mean_or_total(table, position, labels[position], rest):
            certain = list(label_columns)
            break
    return table.without(certain, "summary statistics")


def unlabelled_summaries(values: Floats) -> list[int]:
    """The positions of rows at either end that hold the mean or the total of the others.

    Rows beside such a row, such as one of standard deviations, go with it if the mean is of the rest.
    """
    positions = range(len(values))
    at_top = _count_leading_summaries(values, positions)
    upwards = positions[at_top:][::-1]
    at_bottom = _count_leading_summaries(values, upwards)
    return sorted([*positions[:at_top], *upwards[:at_bottom]])


def _is_summary_label(column: Column, position: int) -> bool:
    text = column.cell(position)
    if len(text) > LONGEST_LABEL or not _LABEL.fullmatch(text):
        return False
    if column.kinds[position] == TEXT:
        return True
    # "2.5%" reads as a number. It labels a percentile, unless the whole column is in percent.
    rows = len(column)
    middle_cells = [column.cell(i) for i in (rows // 3, rows // 2, 2 * rows // 3)]
    return text.endswith("%") and sum(cell.endswith("%") for cell in middle_cells) < 2


def _labelled_rows(table: Table, first_column: int) -> dict[int, Column]:
    """The column of the label, by position, for the unbroken run of labelled rows at each end."""
    positions = range(len(table))
    label_columns = {}
    for inwards in (positions, positions[::-1]):
        for position in inwards[:MOST_LABELLED]:
            column = summary_label_column(table, position, first_column)
            if column is None:
                break
            label_columns[position] = column
    return label_columns


def _is_mean_or_total(table: Table, position: int, label: str, rest: Table) -> bool:
    """Whether most numbers in a row are what its label says: the mean or the total of the `rest`."""
    compared = 0
    agreeing = 0
    for column, rest_of_column in zip(table.columns, rest.columns, strict=True):
        others = rest_of_column.numbers[rest_of_column.kinds == NUMBER]
        value = column.numbers[position]
        # Any row would agree with the mean of a constant.
        if column.kinds[position] != NUMBER or len(others) == 0 or (others == value).all():
            continue
        compared += 1
        unit = rounding_unit(value)
        is_mean = _MEAN.search(label) and abs(others.mean() - value) <= (
            unit / 2 if column.is_whole else unit
        )
        is_total = _TOTAL.search(label) and abs(others.sum() - value) <= unit
        if is_mean or is_total:
            agreeing += 1
    return len(rest) > 1 and agreeing > compared / 2


@np.errstate(over="ignore", invalid="ignore")
def _count_leading_summaries(values: Floats, positions: range) -> int:
    """How many of `positions`, from the first on, must go for one of them to summarise all that stay."""
    most = min(MOST_UNLABELLED, len(positions) - 3)  # At least three draws stay.
    for count in range(1, most + 1):
        top, bottom = sorted([positions[count], positions[-1]])
        draws = values[top : bottom + 1]
        mean = draws.mean(axis=0)
        rough_sd = np.ptp(draws[:200], axis=0) / 4
        # The summary may come from the draws as they were before they were rounded.
        error = rounding_unit(draws[:20]).min(axis=0) / np.sqrt(len(draws))
        for position in positions[:count]:
            is_mean = _agrees(values[position], mean, error, rough_sd)
            is_total = _agrees(values[position], len(draws) * mean, len(draws) * error, rough_sd)
            if is_mean or is_total:
                return count
    return 0


def _agrees(row: Floats, statistic: Floats, error: Floats, sd: Floats) -> bool:
    """Whether a row equals a statistic in every column, more closely than a draw would by coincidence."""
    tolerance = rounding_unit(row) + error
    varies = sd > 0
    chance_for_a_draw = np.minimum(1, tolerance[varies] / sd[varies]).prod()
    return bool((np.abs(row - statistic) <= tolerance).all() and chance_for_a_draw < COINCIDENCE)
