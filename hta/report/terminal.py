"""The summary of a result that the command line prints, and that Python shows for it."""

import textwrap

from .appraisal import Appraisal
from .formats import TextTable, as_text
from .sections.decision import verdicts
from .sections.results import incremental_table, net_benefit_table
from .sections.validation import failed_tests

LINE_WIDTH = 100


def summary(result: Appraisal) -> str:
    """The title, the incremental analysis, and the recommendation at each threshold."""
    draws = f"{result.psa.draws:,} draws" if result.psa.draws > 1 else "deterministic"
    has_totals = result.psa.only_threshold is None
    main_table = incremental_table(result, result.psa, "") if has_totals else net_benefit_table(result)
    table = as_text(main_table, result.currency)
    heading = [line for line in (result.marking, f"{result.title} ({draws})") if line]
    sentences = dict.fromkeys([*verdicts(result, result.wtp).values(), *failed_tests(result).values()])
    recommendations = [textwrap.fill(text, LINE_WIDTH) for text in sentences]
    return "\n".join([*heading, "", *_aligned_lines(table), "", *recommendations])


def _aligned_lines(table: TextTable) -> list[str]:
    """The table's rows, padded so that numbers line up on the right and text on the left."""
    padded_columns = []
    for cells, is_numeric in zip(table.columns, table.numeric, strict=True):
        width = max(len(cell) for cell in cells)
        padded_columns.append([cell.rjust(width) if is_numeric else cell.ljust(width) for cell in cells])
    return ["  ".join(row).rstrip() for row in zip(*padded_columns, strict=True)]
