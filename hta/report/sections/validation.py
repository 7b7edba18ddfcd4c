"""The validation appendix."""

import warnings
from typing import Any

import pandas as pd

from ...core.errors import InputError, ModelWarning
from ...uncertainty.validation.findings import FAILED, NOT_APPLICABLE, PASSED, REVIEW
from ...uncertainty.validation.suite import check
from ..appraisal import Analysis, Appraisal
from ..document import Section, Table

TITLE = "Validation of the model"


def validation(**options: Any) -> Analysis:
    """An appendix of black-box tests, which look for errors in how the economic function is implemented.

    A failed test is also a warning, so that it reaches the terminal and the report's first page.

    Args:
        **options: Those of `hta.validation.check`, such as `equal_when`. The threshold is the study's first,
            and the unit of effect and the seed are the study's unless given.

    Returns:
        An analysis for the `sections` of a `Study`.

    Examples:
        In this invented model the drug should change nothing when its price is 0 and its relative risk 1:

        >>> def economics(p):
        ...     return {"Old": hta.Outcome(0, 1 - p.risk), "New": hta.Outcome(p.price, 1 - p.risk * p.ratio)}
        >>> theta = pd.DataFrame({"risk": [0.1, 0.2], "ratio": [0.7, 0.8], "price": [500, 500]})
        >>> appendix = hta.sections.validation(equal_when={"ratio": 1, "price": 0})
        >>> study = hta.Study(evidence=theta, economics=economics, wtp=20_000, sections=[appendix])
        >>> words, table = appendix(study.run()).blocks
        >>> table.frame.loc["Equal inputs give equal strategies", "Status"]
        'passed'
    """

    def section(result: Appraisal) -> Section:
        if result.economics is None:
            raise InputError("Validation needs the economic function, which a PSA made elsewhere lacks.")
        settings: dict[str, Any] = {"effect_unit": result.effect_unit, "seed": result.seed} | options
        findings = check(result.economics, result.psa, result.wtp[0], **settings)
        for test, detail in findings.loc[findings["status"] == FAILED, "detail"].items():
            warnings.warn(f"The model fails the test '{test}'. {detail}", ModelWarning, stacklevel=2)
        return Section(TITLE, [_introduction(findings), _table(findings)], appendix=True, kind="validation")

    return section


def _introduction(findings: pd.DataFrame) -> str:
    counts = findings["status"].value_counts()
    statuses = [status for status in (PASSED, FAILED, REVIEW, NOT_APPLICABLE) if status in counts]
    tally = ", ".join(f"{counts[status]} {status}" for status in statuses)
    return (
        "These black-box tests, of the kind that TECH-VER asks of reviewers, run the economic function "
        f"on inputs whose answer is known. Of {len(findings)} tests: {tally}. They look for errors of "
        "implementation, and do not show that the model's structure or evidence is right."
    )


def _table(findings: pd.DataFrame) -> Table:
    note = ""
    if (findings["status"] == REVIEW).any():
        note = "A sound model can be marked 'to review', but its author should be able to say why."
    return Table("Black-box tests", findings.rename(columns=str.capitalize).rename_axis("Test"), note=note)
