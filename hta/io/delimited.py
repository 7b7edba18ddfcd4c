"""Text files whose fields are separated by commas, semicolons, tabs, bars or spaces.

A file is read in pieces, so that its text is never all in memory at once. The first piece is small, and takes
the titles and the header. The later pieces are then regular enough for Arrow's fast reader.
"""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from ..core.errors import InputError
from .cell_text import decimal_mark, read_number
from .files import MAX_COLUMNS, open_bytes, reading_as, unpacked_name
from .options import ReaderOptions, option
from .table import Column, Strings, Table, rows_to_columns

# Lengths in characters.
FIRST_PIECE = 2**15
LATER_PIECE = 2**22
LONGEST_ROW = 2**24
LONGEST_LINE_IN_CELL = 2**20
MOST_LINES_IN_CELL = 100

# How much of a file is looked at to find its separator and its decimal mark.
SAMPLED_CHARACTERS = 2**18
SAMPLED_LINES = 60
SAMPLED_LINE_LENGTH = 400
SAMPLED_CELLS = 3_000


def read_delimited(path: Path, options: ReaderOptions) -> Table:
    """The grid of a text file: every cell, before the header is known."""
    reader = _BlockReader(path, options)
    with reading_as(path, "a table in text"):
        grid = Table.from_blocks(path.name, unpacked_name(path).stem, reader.blocks())
    return replace(grid, clipped_row=len(grid) if reader.seems_clipped else None)


def text_pieces(path: Path, options: ReaderOptions) -> Iterator[str]:
    """The file's text, in pieces that end where a row ends."""
    encoding = options.encoding or "utf-8-sig"
    try:
        with open_bytes(path) as stream:
            text = io.TextIOWrapper(stream, encoding)
            piece = text.read(FIRST_PIECE)
            while piece:
                yield _to_end_of_row(piece, text, path)
                piece = text.read(LATER_PIECE)
    except UnicodeError:
        raise InputError(
            f"{path.name} is not text in {options.encoding or 'UTF-8'}. "
            f"Save it as CSV UTF-8, or give {option('encoding')}, such as cp1252 or utf-16."
        ) from None
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding. Check {option('encoding')}.") from None


def _to_end_of_row(piece: str, text: io.TextIOWrapper, path: Path) -> str:
    """The piece, with as much more of the text as completes its last row."""
    rest_of_line = text.readline(LONGEST_ROW)
    if len(rest_of_line) == LONGEST_ROW:
        raise InputError(f"{path.name} has a line of over {LONGEST_ROW:,} characters; it is not a table.")
    parts = [piece, rest_of_line]
    quotes = piece.count('"') + rest_of_line.count('"')
    # An odd number of quotes means a line break inside a cell, or else a stray quote.
    while quotes % 2 == 1 and len(parts) < MOST_LINES_IN_CELL:
        line = text.readline(LONGEST_LINE_IN_CELL)
        if not line:
            break
        parts.append(line)
        quotes += line.count('"')
    return "".join(parts)


@dataclass
class _BlockReader:
    """Reads a file's cells. Afterwards, `seems_clipped` says whether the last one seems to stop midway."""

    path: Path
    options: ReaderOptions
    seems_clipped: bool = False

    def blocks(self) -> Iterator[list[Column]]:
        """The columns of each piece of the file in turn."""
        source = self.path.name
        pieces = text_pieces(self.path, self.options)
        first_pieces = list(islice(pieces, 2))
        separator = self.options.separator or _find_separator("".join(first_pieces)[:SAMPLED_CHARACTERS])
        decimal = self.options.decimal
        for piece in chain(first_pieces, pieces):
            block = _split(source, piece, separator)
            if decimal is None:
                decimal = decimal_mark(_sample_cells(block), source, point_is_likely=separator in (",", " "))
            self.seems_clipped = not piece.endswith(("\n", '"')) and _ends_short(block[-1])
            yield [Column.from_text(text, decimal or ".") for text in block]


# A file looks cut off if its last cell is this many digits shorter than all those in the rows above.
DIGITS_LOST = 2
LAST_ROWS_COMPARED = 200
FEWEST_ROWS_COMPARED = 5


def _ends_short(column: Strings) -> bool:
    """Whether the last cell is shorter than those above it by more than rounding would explain."""
    lengths = [len(cell or "") for cell in column[-LAST_ROWS_COMPARED:].to_pylist()]
    # In a short file, the first fifth of these rows may be titles and the header.
    above = lengths[len(lengths) // 5 : -1]
    return len(above) > FEWEST_ROWS_COMPARED and 0 < lengths[-1] <= min(above) - DIGITS_LOST


def _sample_cells(block: list[Strings]) -> list[str]:
    """About `SAMPLED_CELLS` cells, spread over the block's rows and columns."""
    step = 1 + len(block) * len(block[0]) // SAMPLED_CELLS
    cells = []
    for i, column in enumerate(block):
        cells += column[i % step :: step].to_pylist()
    return [cell for cell in cells if cell]


def _split(source: str, piece: str, separator: str) -> list[Strings]:
    """A piece of text as columns. The csv module copes with the titles and padding that Arrow cannot."""
    has_open_quote = piece.count('"') % 2 == 1
    if not has_open_quote:
        columns = _split_with_arrow(piece, separator)
        if columns is not None:
            return columns
    try:
        return rows_to_columns(source, _split_rows(piece, separator, strict=has_open_quote))
    except csv.Error as error:
        raise InputError(
            f"{source} has a quotation mark that is not closed, or is not a table ({error})."
        ) from None


def _split_with_arrow(piece: str, separator: str) -> list[Strings] | None:
    """The columns of a large piece whose rows all have the same length, or None for any other piece."""
    width = piece.partition("\n")[0].count(separator) + 1
    is_padded = separator == " " or f'{separator} "' in piece
    if is_padded or len(piece) <= 2 * FIRST_PIECE or width > MAX_COLUMNS:
        return None
    names = [str(i) for i in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(piece.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * LONGEST_ROW),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        return [column.combine_chunks() for column in table.columns]
    except pa.ArrowInvalid:
        return None


def _split_rows(text: str, separator: str, *, strict: bool = False) -> list[list[str]]:
    if separator == " ":  # Any run of blanks separates, and those at the end of a line mean nothing.
        text = (
            "\n".join(line.replace("\t", " ").strip() for line in text.removesuffix("\n").split("\n")) + "\n"
        )
    return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict))


class _Score(NamedTuple):
    """How well a separator suits a text. A higher score is better, and the first field counts first."""

    characters_in_numbers: int
    rows_of_equal_length: int


_SPLITS_TOO_FEW_ROWS = _Score(-1, 0)


def _find_separator(text: str) -> str:
    """The separator under which enough rows split, and most characters fall in numbers."""
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("# ")]
    lines = lines[:SAMPLED_LINES]
    sample = "\n".join(_shortened(line) for line in lines)

    scores = {separator: _score(sample, separator) for separator in "\t;|," if separator in sample}
    if any(score != _SPLITS_TOO_FEW_ROWS for score in scores.values()):
        return max(scores, key=lambda separator: scores[separator])

    # Either spaces separate the fields, or there is one column, for which a tab will do.
    spaces_are_better = _score(sample, " ").characters_in_numbers > _score(sample, "\t").characters_in_numbers
    return " " if spaces_are_better and _splits_evenly_at_spaces(lines[-3:]) else "\t"


def _shortened(line: str) -> str:
    """The start of a long line, without quotes, since the cut might leave one open."""
    if len(line) <= SAMPLED_LINE_LENGTH:
        return line
    return line[:SAMPLED_LINE_LENGTH].replace('"', "")


def _score(sample: str, separator: str) -> _Score:
    rows = _split_rows(sample, separator)
    rows_that_split = sum(len(row) > 1 for row in rows)
    if rows_that_split <= len(rows) / 3:  # Titles and notes, which do not split, may fill the rest.
        return _SPLITS_TOO_FEW_ROWS
    cells = [cell.strip() for cell in chain.from_iterable(rows)]
    characters_in_numbers = sum(len(cell) for cell in cells if _could_be_number(cell))
    rows_by_length = Counter(len(row) for row in rows)
    return _Score(characters_in_numbers, max(rows_by_length.values()))


def _could_be_number(cell: str) -> bool:
    return any(not math.isnan(read_number(cell, mark).number) for mark in ".,")


def _splits_evenly_at_spaces(lines: list[str]) -> bool:
    """Whether spaces separate fields, rather than standing inside the cells of a single column."""
    rows = _split_rows("\n".join(line.strip() for line in lines), " ")
    lengths = {len(row) for row in rows if len(row) != 1}
    return len(lengths) == 1
