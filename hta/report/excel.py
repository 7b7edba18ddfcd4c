"""The report as an Excel workbook: a sheet for each section, with numbers at full precision.

All text goes through `write_string`, so that no name can become a formula or a link.
"""

import io
import math
import re
from collections.abc import Callable
from functools import cache

import xlsxwriter
from xlsxwriter.format import Format as CellStyle

from .document import Figure, Format, Report, Table, TableColumn
from .drawing import Drawing, Drawings
from .formats import MISSING, column_decimals, decimals, is_number, is_numeric, show, with_currency

LONGEST_SHEET_NAME = 31
NOT_IN_SHEET_NAME = re.compile(r"[][:*?/\\']")
ROWS_PER_INCH = 5
# Excel does not fit a row's height to merged cells, so a paragraph's height is estimated from its length.
PARAGRAPH_COLUMNS = 6
CHARACTERS_PER_LINE = 120
POINTS_PER_LINE = 15


def render(report: Report, drawings: Drawings) -> bytes:
    """The content of report.xlsx."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:

        @cache
        def style(**properties: object) -> CellStyle:
            return book.add_format({"valign": "top", **properties})

        for position, section in enumerate(report.numbered()):
            sheet = _Sheet(book, section.heading, style)
            if position == 0:
                sheet.title(report.title, report.marking)
                sheet.paragraph(report.verdicts[report.wtp], bold=True)
            else:
                sheet.title(section.heading, report.marking)
            for number, block in section.blocks:
                if isinstance(block, str):
                    sheet.paragraph(block)
                elif isinstance(block, Table):
                    sheet.table(number, block, report.currency)
                else:
                    sheet.figure(number, block, drawings[number])
    return buffer.getvalue()


class _Sheet:
    """A worksheet that is filled from the top down. `style` turns properties into a cell's style."""

    def __init__(self, book: xlsxwriter.Workbook, heading: str, style: Callable[..., CellStyle]) -> None:
        name = NOT_IN_SHEET_NAME.sub(" ", heading.replace("Appendix ", "A"))
        self._sheet = book.add_worksheet(name[:LONGEST_SHEET_NAME].strip())
        self._style = style
        self._row = 0  # The next row to fill.

        self._sheet.hide_gridlines(2)  # On screen as well as in print.
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(width=1, height=0)
        self._sheet.set_column(first_col=0, last_col=0, width=32)
        self._sheet.set_column(first_col=1, last_col=60, width=18)

    def title(self, title: str, marking: str) -> None:
        self._line(title, bold=True, font_size=14)
        self._line(marking, bold=True, font_color="#B34700")

    def paragraph(self, text: str, **properties: object) -> None:
        style = self._style(text_wrap=True, **properties)
        self._sheet.merge_range(self._row, 0, self._row, PARAGRAPH_COLUMNS - 1, "", style)
        self._sheet.write_string(self._row, 0, text, style)
        lines = 1 + len(text) // CHARACTERS_PER_LINE
        self._sheet.set_row(self._row, POINTS_PER_LINE * lines)
        self._row += 2

    def table(self, number: int, table: Table, currency: str) -> None:
        self._line(f"Table {number}. {table.caption}", bold=True)
        for position, column in enumerate(table.columns()):
            self._column(position, column, currency)
        self._row += 1 + len(table.frame)
        if table.note:
            self.paragraph(table.note, italic=True)
        else:
            self._row += 1

    def figure(self, number: int, figure: Figure, drawing: Drawing) -> None:
        self._line(f"Figure {number}. {figure.caption}", bold=True)
        image = {"image_data": io.BytesIO(drawing.image("png")), "description": figure.caption}
        self._sheet.insert_image(self._row, 0, f"figure-{number}.png", image)
        self._row += math.ceil(figure.height * ROWS_PER_INCH) + 1

    def _line(self, text: str, **properties: object) -> None:
        self._sheet.write_string(self._row, 0, text, self._style(**properties))
        self._row += 1

    def _column(self, position: int, column: TableColumn, currency: str) -> None:
        """Write one column of a table, with its heading in the next row to fill."""
        align = "right" if is_numeric(column) else "left"
        # An indent keeps text clear of the numbers to its left.
        indent = 1 if align == "left" and position > 0 else 0
        heading_style = self._style(bold=True, top=1, bottom=1, text_wrap=True, align=align, indent=indent)
        text_style = self._style(text_wrap=True, align=align, indent=indent)
        self._sheet.write_string(self._row, position, column.heading, heading_style)

        shared_places = column_decimals(column)
        for row, value in enumerate(column.values, start=self._row + 1):
            if column.format != "text" and is_number(value) and math.isfinite(value):
                places = decimals(value, column.format) if shared_places is None else shared_places
                number_style = self._style(num_format=_number_format(column.format, places, currency))
                self._sheet.write_number(row, position, value, number_style)
            elif show(value) != MISSING:
                self._sheet.write_string(row, position, show(value, column.format), text_style)


def _number_format(kind: Format, places: int, currency: str) -> str:
    """Excel's code for how to show a number, such as #,##0.00."""
    digits = f"#,##{0:.{places}f}"
    if kind == "money" and currency:
        prefix = with_currency("", currency).replace('"', "")
        return f'"{prefix}"{digits}'
    return f"{digits}%" if kind == "percent" else digits
