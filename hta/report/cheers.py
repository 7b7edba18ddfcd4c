"""The CHEERS 2022 checklist (Husereau et al., BMC Medicine 2022, doi:10.1186/s12916-021-02204-0)."""

from collections.abc import Mapping, Sequence

import pandas as pd
import xarray as xr

from ..core.errors import unknown
from .appraisal import Appraisal
from .document import Section, Table

TOPICS = dict(
    enumerate(
        [
            "Title",
            "Abstract",
            "Background and objectives",
            "Health economic analysis plan",
            "Study population",
            "Setting and location",
            "Comparators",
            "Perspective",
            "Time horizon",
            "Discount rate",
            "Selection of outcomes",
            "Measurement of outcomes",
            "Valuation of outcomes",
            "Measurement and valuation of resources and costs",
            "Currency, price date, and conversion",
            "Rationale and description of model",
            "Analytics and assumptions",
            "Characterising heterogeneity",
            "Characterising distributional effects",
            "Characterising uncertainty",
            "Approach to engagement with patients and others affected by the study",
            "Study parameters",
            "Summary of main results",
            "Effect of uncertainty",
            "Effect of engagement with patients and others affected by the study",
            "Study findings, limitations, generalisability, and current knowledge",
            "Source of funding",
            "Conflicts of interest",
        ],
        start=1,
    )
)
OPEN = "To be completed by the authors."


def by_number(answers: Mapping[int | str, str]) -> dict[int, str]:
    """The authors' answers, keyed by item number whether they gave the number or the topic."""
    numbers = {key: n for n, topic in TOPICS.items() for key in (str(n), topic.casefold())}
    for key in answers:
        if str(key).casefold() not in numbers:
            raise unknown("CHEERS item", key, TOPICS.values())
    return {numbers[str(key).casefold()]: str(text) for key, text in answers.items()}


def checklist(result: Appraisal, sections: Sequence[Section]) -> Section:
    known, given = _from_study(result, [section.title for section in sections]), by_number(result.cheers)
    answers = [" ".join(filter(None, [known.get(n), given.get(n)])) or OPEN for n in TOPICS]
    frame = pd.DataFrame(
        {"Topic": list(TOPICS.values()), "Reported": answers}, pd.Index(list(TOPICS), name="Item")
    )
    note = (
        "Items from Husereau et al., BMC Medicine 2022. "
        "What the study filled in states facts; the reasons for them are the authors' to give."
    )
    return Section("CHEERS 2022 checklist", [Table("Reporting checklist", frame, note=note)], appendix=True)


def _from_study(result: Appraisal, titles: list[str]) -> dict[int, str]:
    def see(*words: str) -> str:
        found = [f"“{title}”" for title in titles if any(word in title.casefold() for word in words)]
        return f"See {', '.join(found)}." if found else ""

    psa = result.psa
    return {
        1: f"{result.title}.",
        3: "See “Decision”." if result.description else "",
        7: f"{'; '.join(psa.strategies)}. Increments are against {result.comparator}.",
        9: f"{float(psa.averages['time'].max()):.4g} years." if "time" in psa.averages.coords else "",
        10: _discounting(psa.averages),
        11: f"{result.effect_unit}s.",
        15: f"Costs are in {result.currency}." if result.currency else "",
        17: see("meta-analysis", "survival", "trial", "calibration", "sampler", "validation"),
        18: see("subgroup"),
        19: see("severity", "equal-value", "equal value"),
        20: f"Probabilistic analysis with {psa.draws:,} draws. {see('convergence')}".strip()
        if psa.draws > 1
        else "",
        22: see("parameters"),
        23: see("results"),
        24: see("uncertainty", "sensitivity", "scenario", "robust", "information", "threshold"),
    }


def _discounting(averages: xr.Dataset) -> str:
    parts = []
    for measure in ("cost", "effect"):
        if (name := f"discount_rate_{measure}") in averages:
            rates = dict.fromkeys(f"{100 * rate:.4g}%" for rate in averages[name].dropna("strategy").values)
            parts.append(f"{measure.capitalize()}s: {' or '.join(rates)} in the first year.")
    return " ".join(parts)
