"""The rectangular data format of WinBUGS and OpenBUGS, in which most networks of trials are published.

```text
t[,1]  r[,1]  n[,1]  t[,2]  r[,2]  n[,2]  na[]
1      3      39     2      3      38     2      # Smith 2001
END
```
"""

import re
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from .delimited import text_pieces
from .files import reading_as, unpacked_name
from .options import ReaderOptions
from .table import Column, Table, rows_to_columns

_HEADING = re.compile(r"[\w.]+\[,?\d*\]")


def read_bugs_data(path: Path, options: ReaderOptions) -> Table | None:
    """The file's table, with any remarks in a column "comment", or None if it is not in this format."""
    with reading_as(path, "a table in text"):
        pieces = text_pieces(path, options)
        start = next(pieces, "")
        top = _header_position(start.splitlines())
        if top is None:
            return None
        lines = (start + "".join(pieces)).splitlines()

    names = lines[top].partition("#")[0].split()
    rows = []
    row_numbers = []
    for number, line in enumerate(lines[top + 1 :], start=top + 2):
        data, _, comment = line.partition("#")
        fields = data.split()
        if fields == ["END"]:
            break
        if not fields:
            continue
        if len(fields) < len(names):  # A spreadsheet leaves a missing value empty, between tabs.
            fields = data.split("\t")[: len(names)]
        if len(fields) != len(names):
            raise InputError(
                f"{path.name}, row {number}, does not have the header's {len(names)} values. "
                "Write NA for a missing value, and # before a remark."
            )
        rows.append([*fields, " ".join(comment.split())])
        row_numbers.append(number)
    if not rows:
        raise InputError(f"{path.name} has a header but no rows of data. Export it again.")

    texts = zip([*names, "comment"], rows_to_columns(path.name, rows), strict=True)
    *columns, comments = [Column.from_text(text, options.decimal or ".", name) for name, text in texts]
    if not comments.is_blank:
        columns.append(comments)
    return Table(path.name, unpacked_name(path).stem, np.array(row_numbers), columns)


def _header_position(lines: list[str]) -> int | None:
    """The first line that has only headings such as t[,1] and na[], with blanks between them."""
    for position, line in enumerate(lines):
        names = line.partition("#")[0].split()
        is_header = len(names) > 1 and all(_HEADING.fullmatch(name) for name in names)
        # Headings such as d[1] alone are those of MCMC draws.
        if is_header and any("[," in name or "[]" in name for name in names):
            return position
    return None
