"""`results.json`: every number in the report, at full precision and with no time or path in it."""

import json
import math
from typing import Any

from ..decision.acceptability import ceac
from ..decision.increments import break_even, incremental, pairwise
from .appraisal import Appraisal
from .document import Report, Table
from .sections.decision import choices

FORMAT = 1


def render(result: Appraisal, report: Report) -> bytes:
    psa = result.psa
    table = incremental(psa).join(psa.means().drop(columns=["cost", "effect"]))
    content = {
        "format": FORMAT,
        "title": result.title,
        "currency": result.currency,
        "effect_unit": result.effect_unit,
        "draws": psa.draws,
        "comparator": result.comparator,
        "strategies": table.reset_index(names="name").to_dict("records"),
        "thresholds": _thresholds(result),
        "pairwise": pairwise(psa, result.comparator).reset_index(names="name").to_dict("records"),
        "break_even": break_even(psa).to_dict("records"),
        "tables": [
            _table(section.title, block)
            for section in report.sections
            for block in section.blocks
            if isinstance(block, Table)
        ],
    }
    return (json.dumps(_plain(content), indent=1, allow_nan=False) + "\n").encode()


def _thresholds(result: Appraisal) -> list[dict[str, Any]]:
    rows = [
        {
            "wtp": wtp,
            "best": row["best"],
            "evpi": row.get("evpi"),
            "evpi_se": row.get("evpi_se"),
            "probability_best": {},
            "probability_best_se": {},
        }
        for wtp, row in zip(result.wtp, choices(result, result.wtp).to_dict("records"), strict=True)
    ]
    if result.psa.draws > 1:
        curves = ceac(result.psa, result.wtp)
        for row, estimate, se in zip(rows, curves["estimate"].values, curves["se"].values, strict=True):
            row["probability_best"] = dict(zip(result.psa.strategies, estimate, strict=True))
            row["probability_best_se"] = dict(zip(result.psa.strategies, se, strict=True))
    return rows


def _table(section: str, table: Table) -> dict[str, Any]:
    columns = table.columns()
    rows = list(zip(*(values for _, _, values in columns), strict=True))
    return {
        "section": section,
        "caption": table.caption,
        "columns": [name for name, _, _ in columns],
        "rows": rows,
    }


def _plain(value: Any) -> Any:
    """JSON's own types, with null for a number that does not exist."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | None) else None if str(value) == "<NA>" else str(value)
