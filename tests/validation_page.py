"""`pytest -m "not examples" --validation-page=docs/validation.md` lists each `published` comparison."""

from itertools import groupby
from pathlib import Path

INTRODUCTION = """# Validation

Each row sets a figure from outside this project beside ours. It is also a test, which fails if the two
differ by more than the tolerance. The tolerance of a simulated result comes from its Monte Carlo error.
This page is written by `pytest -m "not examples" --validation-page=docs/validation.md`.
"""
HEADER = "| Quantity | Expected | `hta` | Tolerance | Source |\n|---|--:|--:|--:|---|"


class ValidationPage:
    def __init__(self, path):
        self.path, self.rows = Path(path), []

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            self.rows += [
                (row[0], report.nodeid, row[1:])
                for name, row in report.user_properties
                if name == "published"
            ]

    def pytest_sessionfinish(self):
        parts = [INTRODUCTION]
        for case, rows in groupby(sorted(self.rows, key=lambda row: row[:2]), key=lambda row: row[0]):
            lines = dict.fromkeys(line(*row[2]) for row in rows)
            parts.append("\n".join([f"## {case}\n", HEADER, *lines, ""]))
        self.path.write_text("\n".join(parts), "utf-8")


def line(quantity, expected, ours, tolerance, source):
    digits = 10 if tolerance < 1e-5 * abs(expected) else 5
    failed = "" if abs(ours - expected) <= tolerance else " **(fails)**"
    cells = [
        quantity,
        f"{expected:,.{digits}g}",
        f"{ours:,.{digits}g}{failed}",
        f"{float(f'{tolerance:.2g}'):,g}",
        source,
    ]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
