"""`Column` and `Table`, which hold a file's cells from the first step of reading to the last.

Unlike a DataFrame, they keep each cell as it was written and each row's number in the file, so that a
message can quote both. The text stays in Arrow arrays, which handle millions of cells without a Python loop.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, islice, repeat
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.arguments import Floats
from ..core.errors import InputError, unknown
from .cell_text import clean, folded, read_number
from .files import check_shape

# The kinds of cell. Their order matters: `kind > EMPTY` says that something is written in the cell.
ABSENT = 0  # The row ends before this cell.
EMPTY = 1
MISSING = 2  # The cell says "NA" or the like.
TEXT = 3
NUMBER = 4

Kinds = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]
Strings: TypeAlias = pa.Array | pa.ChunkedArray

# What stands in a workbook's cell in place of a formula that has no result, and what to do about it.
UNCALCULATED = "#UNCALCULATED!"
RECALCULATE = "Its formula was never calculated: open the workbook in Excel, and save it."

_MISSING_VALUE = re.compile(r"(?i)n/?a|n\.a\.|#n/a|-?nan|null|[-–—.]")
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_LONGEST_NUMERIC_LABEL = 8
_ARROW_BYTES_PER_CELL = 4
_RUNS_SHOWN = 6
_MOST_CAPTIONS = 12


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a file.

    Attributes:
        name: Its heading, or its letter until the header is found.
        kinds: Each cell's kind, from `ABSENT` to `NUMBER`.
        numbers: Each cell's number, or NaN if it has none.
        text: Each cell as it was written. It may be null where the cell is a number.
        currencies: The currency signs beside its numbers.
        levels: The categories, in order, if the file declares it a factor.
    """

    name: str
    kinds: Kinds
    numbers: Floats
    text: Strings
    currencies: frozenset[str] = frozenset()
    levels: tuple[str, ...] = ()

    @classmethod
    def from_text(cls, text: Strings, decimal: str, name: str = "") -> "Column":
        """Read written cells. Arrow reads the plain numbers, and Python each other distinct cell once."""
        numbers = _plain_numbers(text, decimal)
        kinds = np.full(len(numbers), NUMBER, dtype=np.uint8)
        not_plain = ~np.isfinite(numbers)
        if not not_plain.any():
            # Dropping text that nobody will need saves most of a large file's memory.
            kept_text = text if _could_be_labels(text, numbers) else _nulls(len(text))
            return cls(name, kinds, numbers, kept_text)

        encoded = text.filter(not_plain).dictionary_encode(null_encoding="encode")
        distinct = [_read_cell(cell, decimal) for cell in encoded.dictionary.to_pylist()]
        which = encoded.indices.to_numpy()
        kinds[not_plain] = np.array([cell.kind for cell in distinct])[which]
        numbers[not_plain] = np.array([cell.number for cell in distinct])[which]
        currencies = frozenset(cell.currency for cell in distinct if cell.currency)
        return cls(name, kinds, numbers, text, currencies)

    @classmethod
    def from_series(cls, name: str, values: pd.Series) -> "Column":
        """Read a column that has a type already. An infinite number counts as the text "inf"."""
        if isinstance(values.dtype, pd.CategoricalDtype):
            names = [
                _number_as_text(each) if isinstance(each, float) else str(each)
                for each in values.cat.categories
            ]
            text = pa.array(np.array([*names, ""], object)[values.cat.codes], pa.string())  # -1 is missing.
            levels = tuple(dict.fromkeys(map(clean, names)))
            return replace(cls.from_text(text, ".", name), text=text, levels=levels)
        if values.dtype.kind not in "fiub":
            text = pa.array(values.astype("string").fillna("")).cast(pa.string())
            return cls.from_text(text, ".", name)
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        kinds = np.select([np.isfinite(numbers), np.isnan(numbers)], [NUMBER, EMPTY], TEXT).astype(np.uint8)
        text = pc.if_else(pa.array(kinds == TEXT), "inf", pa.scalar(None, pa.string()))
        return cls(name, kinds, np.where(kinds == NUMBER, numbers, np.nan), text)

    @classmethod
    def absent(cls, rows: int) -> "Column":
        """The column for rows that all end before it."""
        return cls("", np.full(rows, ABSENT, np.uint8), np.full(rows, np.nan), _nulls(rows))

    @classmethod
    def stack(cls, parts: Sequence["Column"]) -> "Column":
        """Several columns end to end, under the name of the first."""
        chunks: list[pa.Array] = []
        for part in parts:
            chunks += part.text.chunks if isinstance(part.text, pa.ChunkedArray) else [part.text]
        return cls(
            name=parts[0].name,
            kinds=np.concatenate([part.kinds for part in parts]),
            numbers=np.concatenate([part.numbers for part in parts]),
            text=pa.chunked_array(chunks),
            currencies=frozenset().union(*(part.currencies for part in parts)),
        )

    def __len__(self) -> int:
        return len(self.kinds)

    def take(self, positions: Positions | slice) -> "Column":
        """The cells at these positions."""
        text = self.text[positions] if isinstance(positions, slice) else self.text.take(positions)
        return replace(self, kinds=self.kinds[positions], numbers=self.numbers[positions], text=text)

    def emptied(self) -> "Column":
        """A column of the same name and length with nothing in it."""
        return replace(Column.absent(len(self)), name=self.name, kinds=np.minimum(self.kinds, EMPTY))

    def cell(self, position: int) -> str:
        """One cell as it was written, without padding."""
        text = self.text[int(position)].as_py()
        return _number_as_text(self.numbers[position]) if text is None else clean(text)

    def labels(self) -> NDArray[np.object_]:
        """Every cell as it was written, without padding. Each distinct cell is tidied only once."""
        which, texts = pd.factorize(self.text.to_pandas(), use_na_sentinel=False)
        cleaned = [clean(text) if isinstance(text, str) else "" for text in texts]
        labels = np.array(cleaned, object)[which]

        text_was_dropped = (labels == "") & (self.kinds == NUMBER)
        which, numbers = pd.factorize(self.numbers[text_was_dropped])
        labels[text_was_dropped] = np.array([_number_as_text(number) for number in numbers], object)[which]
        return labels

    def values(self) -> np.ndarray:
        """The numbers of a numeric column, or else the labels: what to compare its cells by."""
        return self.numbers if self.is_numeric else self.labels()

    def count(self, kind: int) -> int:
        """How many cells are of this kind."""
        return int(np.count_nonzero(self.kinds == kind))

    @property
    def is_blank(self) -> bool:
        """Whether nothing is written in any cell."""
        return bool(self.kinds.max() <= EMPTY)

    @property
    def is_uncalculated(self) -> Mask:
        """Which cells hold a formula that has no result."""
        return pc.fill_null(pc.equal(self.text, UNCALCULATED), False).to_numpy(zero_copy_only=False)

    @property
    def is_all_numbers(self) -> bool:
        """Whether every cell is a number."""
        return self.count(NUMBER) == len(self)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it has numbers, and at least as many of them as texts."""
        return self.count(NUMBER) >= max(1, self.count(TEXT))

    @cached_property
    def is_whole(self) -> bool:
        """Whether it is numeric, and none of its numbers has a fraction."""
        # The first few cells settle this for most columns, however long they are.
        if not self.is_numeric or (self.numbers[:50] % 1 > 0).any():
            return False
        return not (self.numbers % 1 > 0).any()

    @cached_property
    def is_counter(self) -> bool:
        """Whether its numbers run 1, 2, 3 and so on, or 0, 1, 2."""
        if not self.is_whole:
            return False
        numbers = self.numbers[self.kinds == NUMBER]
        return len(numbers) > 2 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of the same length. The methods take a row's position in the table, counted from 0.

    Attributes:
        source: What messages call the table, such as "psa.xlsx, sheet 'Costs'".
        name: The name of its file, sheet or R object, which may say what it holds.
        row_numbers: The number of each row in the file, as a spreadsheet shows it.
        columns: The columns, in the file's order.
        left_out: A note on each group of rows that has been left out.
        clipped_row: The number of the file's last row, if its last cell seems to stop midway.
        captions: The text of the titles, units and comments that were left out.
    """

    source: str
    name: str
    row_numbers: Positions
    columns: Sequence[Column]
    left_out: tuple[str, ...] = ()
    clipped_row: int | None = None
    captions: tuple[str, ...] = ()

    @classmethod
    def from_frame(cls, source: str, name: str, frame: pd.DataFrame) -> "Table":
        """The table of a format that names its own columns."""
        check_shape(source, *frame.shape)
        if frame.empty:
            raise InputError(f"{source} holds no rows of data.")
        columns = []
        for label, values in frame.items():
            heading = " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
            columns.append(Column.from_series(clean(heading), values))
        return cls(source, name, np.arange(1, len(frame) + 1), columns)

    @classmethod
    def from_blocks(cls, source: str, name: str, blocks: Iterable[list[Column]]) -> "Table":
        """A grid with the columns A, B, C and so on, from blocks of rows that may differ in width."""
        parts_by_column: list[list[Column]] = []
        rows = 0
        cells = 0
        for block in blocks:
            height = len(block[0])
            width = max(len(parts_by_column), len(block))
            cells += sum(height - column.count(ABSENT) for column in block)
            _check_padding(source, rows + height, width, cells)
            while len(parts_by_column) < width:
                parts_by_column.append([Column.absent(rows)])
            for i, parts in enumerate(parts_by_column):
                parts.append(block[i] if i < len(block) else Column.absent(height))
            rows += height

        columns = []
        for i, parts in enumerate(parts_by_column):
            columns.append(replace(Column.stack(parts), name=column_letters(i)))
            parts.clear()  # Otherwise the whole file would be in memory twice.
        return cls(source, name, np.arange(1, rows + 1), columns)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return [column.name for column in self.columns]

    def kinds(self) -> Kinds:
        """The kind of each cell, by row and column."""
        return np.array([column.kinds for column in self.columns]).T

    def row_text(self, position: int) -> list[str]:
        """The cells of one row as they were written."""
        return [column.cell(position) for column in self.columns]

    def at(self, position: int) -> str:
        """Where a row is, for a message."""
        return f"{self.source}, row {self.row_numbers[position]}"

    def take(self, positions: Positions) -> "Table":
        """The rows at these positions."""
        chosen: Positions | slice = positions
        if len(positions) > 0 and (np.diff(positions) == 1).all():
            chosen = slice(int(positions[0]), int(positions[-1]) + 1)  # A slice needs no copy.
        columns = [column.take(chosen) for column in self.columns]
        return replace(self, row_numbers=self.row_numbers[chosen], columns=columns)

    def without(self, positions: Iterable[int], reason: str) -> "Table":
        """The table without some rows, and with a note that they were left out."""
        keep = np.ones(len(self), dtype=bool)
        keep[list(positions)] = False
        if keep.all():
            return self
        return self.noting_left_out(np.flatnonzero(~keep), reason).take(np.flatnonzero(keep))

    def noting_left_out(self, positions: Iterable[int], reason: str) -> "Table":
        """The table with a note on some rows, which the caller goes on to leave out."""
        row_numbers = self.row_numbers[np.fromiter(positions, np.intp)]
        if len(row_numbers) == 0:
            return self
        note = f"{self.source}, {_describe_rows(row_numbers)} ({reason})"
        return replace(self, left_out=(*self.left_out, note))

    def with_captions(self, positions: Iterable[int]) -> "Table":
        """The table with the text of some rows among its captions."""
        texts = [" ".join(self.row_text(position)).strip() for position in islice(positions, _MOST_CAPTIONS)]
        return replace(self, captions=(*self.captions, *texts))

    def named_like(self, name: str) -> list[Column]:
        """The columns that have this name, apart from letter case and separators."""
        return [column for column in self.columns if folded(column.name) == folded(name)]

    def named(self, name: str) -> list[Column]:
        """The columns that have exactly this name, or failing that those that are `named_like` it."""
        return [column for column in self.columns if column.name == name] or self.named_like(name)

    def find(self, name: str) -> Column:
        """The first column that is `named` so. It is an error if there is none."""
        found = self.named(name)
        if not found:
            raise unknown("column", name, self.names)
        return found[0]

    def require_numbers(self, column: Column, remedy: str = "Correct the cell, or remove the row.") -> Floats:
        """The numbers of a column in which every cell must be one."""
        not_a_number = column.kinds != NUMBER
        if not_a_number.any():
            position = int(not_a_number.argmax())
            shown = f"holds {column.cell(position)[:60]!r}" if column.kinds[position] > EMPTY else "is empty"
            if column.cell(position) == UNCALCULATED:
                shown, remedy = "holds a formula", RECALCULATE
            raise InputError(f"{self.at(position)}, column {column.name!r}, {shown}, not a number. {remedy}")
        return column.numbers


def rows_to_columns(source: str, rows: Sequence[Sequence[str]]) -> list[Strings]:
    """Rows of text of any lengths as Arrow columns, which are null where a row has ended."""
    lengths = [len(row) for row in rows]
    width = max([1, *lengths])
    _check_padding(source, len(rows), width, sum(lengths))
    padded = (chain(row, repeat(None, width - len(row))) for row in rows)
    return [pa.array(cells, pa.string()) for cells in zip(*padded, strict=True)]


def consecutive_runs(numbers: Positions) -> list[list[int]]:
    """Rising whole numbers in unbroken runs: 1, 2, 5 gives [1, 2] and [5]."""
    starts = np.flatnonzero(np.diff(numbers) > 1) + 1
    return [run.tolist() for run in np.split(numbers, starts) if len(run)]


def column_letters(index: int) -> str:
    """A spreadsheet's name for a column: 0 is A and 26 is AA."""
    turns, letter = divmod(index, 26)
    prefix = column_letters(turns - 1) if turns else ""
    return prefix + chr(ord("A") + letter)


def column_index(letters: str) -> int:
    """The position of a spreadsheet's column: A is 0 and AA is 26."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


class _Cell(NamedTuple):
    """What one cell holds."""

    kind: int
    number: float = np.nan
    currency: str = ""


def _read_cell(cell: str | None, decimal: str) -> _Cell:
    if cell is None:
        return _Cell(ABSENT)
    text = clean(cell)
    if not text:
        return _Cell(EMPTY)
    if _MISSING_VALUE.fullmatch(text):
        return _Cell(MISSING)
    number, currency = read_number(text, decimal)
    return _Cell(NUMBER, number, currency) if np.isfinite(number) else _Cell(TEXT)


def _plain_numbers(text: Strings, decimal: str) -> Floats:
    """The value of each cell that has only digits, a sign, a decimal mark and an exponent, or else NaN."""
    if decimal == ",":
        # A point then groups thousands, so it is replaced by something that Arrow will not read.
        text = pc.replace_substring(text, ".", "?")
        text = pc.replace_substring(text, ",", ".")
    try:
        numbers = pc.cast(text, pa.float64())
    except pa.ArrowInvalid:
        text = pc.utf8_trim_whitespace(text)
        is_plain = pc.match_substring_regex(text, _PLAIN_NUMBER)
        numbers = pc.cast(pc.if_else(is_plain, text, None), pa.float64())
    return np.array(numbers.to_numpy(zero_copy_only=False))


def _could_be_labels(text: Strings, numbers: Floats) -> bool:
    """Whether numbers are short or whole, like doses or identifiers, so that their spelling matters."""
    are_short = text.nbytes <= (_LONGEST_NUMERIC_LABEL + _ARROW_BYTES_PER_CELL) * len(text)
    return are_short or bool((numbers == np.rint(numbers)).all())


def _check_padding(source: str, rows: int, columns: int, cells: int) -> None:
    """Refuse a table that is too large, or in which one long row would pad the others by millions."""
    check_shape(source, rows, columns)
    check_shape(source, rows, columns, most_cells=max(5_000_000, 10 * cells))


def _nulls(length: int) -> Strings:
    """Text that is null throughout. Even nulls take memory, so columns share one array of them."""
    return _shared_nulls(2 ** length.bit_length())[:length]


@lru_cache(maxsize=4)
def _shared_nulls(length: int) -> Strings:
    return pa.nulls(length, pa.string())


def _number_as_text(number: float) -> str:
    return "" if np.isnan(number) else repr(float(number)).removesuffix(".0")


def _describe_rows(row_numbers: Positions) -> str:
    """Words such as "row 3" or "rows 1 to 4, 9"."""
    runs = consecutive_runs(row_numbers)
    shown = [f"{run[0]}" if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs[:_RUNS_SHOWN]]
    noun = "rows" if len(row_numbers) > 1 else "row"
    more = " and more" if len(runs) > _RUNS_SHOWN else ""
    return f"{noun} {', '.join(shown)}{more}"
