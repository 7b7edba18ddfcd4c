"""From a table to the DataFrame that `read_table` returns."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core.errors import InputError, listing
from .cell_text import fits_any, folded
from .options import ReaderOptions, option
from .table import MISSING, NUMBER, RECALCULATE, TEXT, Column, Table

# A float holds every whole number below this, and not every one above it.
EXACT_INTEGERS = 2**53

_NAMES_A_CODE = re.compile(
    r"\b(?:id|code|no|number|ref|reference|label|name|study|studlab|trial|site|cent(?:re|er)|cluster|patient"
    r"|subject|treatment|trt|arm|group|icd ?\d*)(?:id)?$"
)


def as_frame(table: Table, options: ReaderOptions) -> pd.DataFrame:
    """The table's cells as numbers, booleans, categories or text."""
    # A column that has no name and only counts the rows is the index that pandas or R wrote.
    columns = [column for column in table.columns if column.name or not column.is_counter]
    names = pd.Index([column.name for column in columns])
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()].unique())
        raise InputError(
            f"More than one column of {table.source} is called {repeated}. "
            f"Choose one table with {option('cells')}, or name every column with {option('columns')}."
        )
    for column in columns:
        if len(column.currencies) > 1:
            currencies = listing(sorted(column.currencies))
            raise InputError(f"Column {column.name!r} mixes {currencies}. Convert to one.")
        if column.is_uncalculated.any():
            place = table.at(int(column.is_uncalculated.argmax()))
            raise InputError(f"{place}, column {column.name!r}, has no value. {RECALCULATE}")
    frame = pd.DataFrame({column.name or "index": _typed_values(column, options) for column in columns})
    frame.attrs["left_out"] = list(table.left_out)
    return frame


def _typed_values(column: Column, options: ReaderOptions) -> np.ndarray | pd.Categorical:
    """A column's cells as one type, or as a mix if a few texts stand among numbers."""
    if column.levels:
        codes = pd.Index(column.levels).get_indexer(column.labels())  # An empty cell gets -1, for missing.
        return pd.Categorical.from_codes(codes, _typed_levels(column.levels))
    is_codes = fits_any(column.name, options.text) or _holds_codes(column)
    if column.count(TEXT) == 0 and not is_codes:
        return _numeric_values(column)
    labels = column.labels()
    labels[column.kinds <= MISSING] = None
    if is_codes:
        return labels
    if column.count(NUMBER) > column.count(TEXT):
        numbers = [int(number) if number.is_integer() else number for number in column.numbers.tolist()]
        return np.where(column.kinds == NUMBER, np.array(numbers, object), labels)
    if all(label is not None and label.casefold() in ("true", "false") for label in set(labels)):
        return np.array([label.casefold() == "true" for label in labels])
    return labels


def _typed_levels(levels: Sequence[str]) -> Sequence[str] | list[int]:
    """Levels such as 1 and 2 stay whole numbers, so that `frame["arm"] == 2` finds them, as it does in R."""
    are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", level) for level in levels)
    return [int(level) for level in levels] if are_whole else levels


def _holds_codes(column: Column) -> bool:
    """Whether cells such as 1.1 and 1.10, or 01 and 001, name different things that numbers would merge.

    A measurement may be typed as both 0.5 and 0.50. So the column must also be named as codes are, have
    leading zeros, or give each spelling to several rows, as the arms of a study have.
    """
    if column.text.null_count == len(column):
        return False
    written = column.take(np.flatnonzero(column.kinds == NUMBER))
    values = len(pd.unique(written.numbers))
    if len(written.text.unique()) <= values:  # This is quick, and settles it for nearly every column.
        return False
    spellings = pd.Series(written.labels()).value_counts()
    texts = spellings.index
    if len(spellings) == values or not texts.str.fullmatch(r"\d+(?:\.\d+)?").all():
        return False
    is_grouped = spellings.min() > 1 and not texts.str.startswith("0.").any()
    return bool(_NAMES_A_CODE.search(folded(column.name)) or texts.str.match(r"0\d").any() or is_grouped)


def _numeric_values(column: Column) -> np.ndarray:
    """A column without text, as integers if it is complete and whole, and otherwise as floats."""
    if not (column.is_whole and column.is_all_numbers):
        return column.numbers
    if np.abs(column.numbers).max() < EXACT_INTEGERS:
        return column.numbers.astype(np.int64)
    # Identifiers that are too long for a float would run together, so they stay as they were written.
    labels = column.labels()
    return labels if all(label.isdecimal() for label in labels) else column.numbers
