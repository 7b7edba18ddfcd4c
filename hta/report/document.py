"""A report as plain blocks, which HTML, Word and Excel each render in their own way."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Format = Literal["money", "effect", "probability", "percent", "integer", "number", "text"]


@dataclass(frozen=True, eq=False)
class Table:
    """A table. Its index is its first column, unless that only counts rows.

    A column without an entry in `formats` is shown as "number". Text in any column is shown as it is.
    """

    caption: str
    frame: pd.DataFrame
    formats: Mapping[str, Format] = field(default_factory=dict)
    note: str = ""

    def columns(self) -> list[tuple[str, Format, list[Any]]]:
        """The heading, format and values of each column, the index first."""
        index = self.frame.index
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        if isinstance(index, pd.RangeIndex) and index.name is None:
            levels = []
        return [
            (
                "" if values.name is None else str(values.name),
                self.formats.get(str(values.name), "number"),
                values.tolist(),
            )
            for values in (*levels, *(column for _, column in self.frame.items()))
        ]


@dataclass(frozen=True)
class Figure:
    """A figure, drawn on demand on the axes it is given. `height` is in inches, on a width of 7."""

    caption: str
    draw: Callable[["Axes"], object]
    height: float = 4.0


Block = str | Table | Figure


@dataclass(frozen=True)
class Section:
    """A titled run of paragraphs, tables and figures. Its tables also go into `results.json`."""

    title: str
    blocks: Sequence[Block]
    appendix: bool = False


@dataclass(frozen=True)
class Report:
    """A whole report. `verdicts` holds the recommendation at each threshold that the slider offers."""

    title: str
    subtitle: str
    marking: str
    currency: str
    wtp: float
    verdicts: Mapping[float, str]
    sections: Sequence[Section]

    def numbered(self) -> Iterator[tuple[str, list[tuple[int, Block]]]]:
        """Each section's heading and blocks, with the running number of each table and figure."""
        seen: Counter[object] = Counter()
        for section in self.sections:
            seen[section.appendix] += 1
            number = seen[section.appendix]
            blocks = []
            for block in section.blocks:
                seen[type(block)] += 1
                blocks.append((seen[type(block)], block))
            yield f"{'Appendix ' * section.appendix}{number}. {section.title}", blocks
