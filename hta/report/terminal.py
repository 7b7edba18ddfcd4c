"""The summary that the command line prints."""

import textwrap

from .appraisal import Appraisal
from .formats import cells
from .sections.decision import verdicts
from .sections.results import incremental_table


def summary(result: Appraisal) -> str:
    headings, numeric, rows = cells(incremental_table(result, result.psa, ""), result.currency)
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    lines = [
        "  ".join(
            text.rjust(width) if right else text.ljust(width)
            for text, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in (headings, *rows)
    ]
    draws = f"{result.psa.draws:,} draws" if result.psa.draws > 1 else "deterministic"
    advice = [textwrap.fill(each, 100) for each in verdicts(result, result.wtp).values()]
    return "\n".join([f"{result.title} ({draws})", "", *lines, "", *advice])
