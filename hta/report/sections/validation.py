"""The validation appendix."""

import warnings
from typing import Any

from ...core.errors import InputError, ModelWarning
from ...uncertainty.validation.findings import FAILED, NOT_APPLICABLE, PASSED, REVIEW
from ...uncertainty.validation.suite import check
from ..appraisal import Analysis, Appraisal
from ..document import Section, Table

TITLE = "Validation of the model"


def validation(**options: Any) -> Analysis:
    """Black-box tests of the economic function. `options` are those of `hta.validation.check`.

    A failed test is also a warning, so that it reaches the terminal and the report's first page.
    """

    def section(result: Appraisal) -> Section:
        if result.economics is None:
            raise InputError("Validation needs the economic function, which a PSA made elsewhere lacks.")
        settings: dict[str, Any] = {"effect_unit": result.effect_unit, "seed": result.seed} | options
        table = check(result.economics, result.psa, result.wtp[0], **settings)
        for test, detail in table["detail"][table["status"] == FAILED].items():
            warnings.warn(f"The model fails the test '{test}'. {detail}", ModelWarning, stacklevel=2)
        counts = table["status"].value_counts()
        tally = ", ".join(f"{counts[x]} {x}" for x in (PASSED, FAILED, REVIEW, NOT_APPLICABLE) if x in counts)
        words = (
            "These black-box tests, of the kind that TECH-VER asks of reviewers, run the economic function "
            f"on inputs whose answer is known. Of {len(table)} tests: {tally}. They look for errors of "
            "implementation, and do not show that the model's structure or evidence is right."
        )
        frame = table.rename(columns=str.capitalize).rename_axis("Test")
        note = "A sound model can be marked 'to review', but its author should be able to say why."
        return Section(
            TITLE, [words, Table("Black-box tests", frame, note=note * (REVIEW in counts))], appendix=True
        )

    return section
