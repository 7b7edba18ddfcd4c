"""The report's account of survival models and their extrapolation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ... import survival
from ...statistical.fitted import evidence_of
from ...statistical.fitting import Fit
from ...statistical.survival.evidence import FollowUp, Survival
from ..appraisal import Analysis, Appraisal
from ..document import Block, Figure, Section, Table
from ..plots import survival as plots

EXTRAPOLATED = 3
SUMMARY = {"estimate": "Estimate", "se": "Monte Carlo error", "lower": "2.5%", "upper": "97.5%"}
CRITERIA = {
    "parameters": "Parameters",
    "elpd": "LOO elpd",
    "difference": "Difference",
    "difference_se": "Its SE",
}
CRITERIA |= {"aic": "AIC", "bic": "BIC", "weight": "LOO weight"}
MEANS_NOTE = (
    "Mean and median survival are posterior medians, since a plateau or a heavy tail makes them infinite."
)


def model_section(fit: Fit, result: Appraisal) -> Section:
    """The model against its patients, and what it implies. Part of an average goes in the appendix."""
    evidence, theta = fit.evidence, fit.theta
    form, end = evidence.form, evidence.patients.time.max()
    summary = survival.summary(theta).rename(columns=SUMMARY)
    summary.index = _joined(summary.index, "Arm and quantity")
    curves = Figure(
        "Fitted survival and its extrapolation",
        lambda ax: plots.kaplan_meier(theta, EXTRAPOLATED * end, ax=ax),
    )
    blocks: list[Block] = [
        " ".join(_description(evidence)),
        curves,
        Table("Survival", summary, note=MEANS_NOTE),
    ]
    title = f"{_endpoint(evidence)}: {form.title}"
    if (chosen := form.prefix + "chosen") in result.theta:
        share = result.psa.sampling.mean(result.theta[chosen].values)
        return Section(
            title,
            [f"This model gives {share:.1%} of the draws of an average.", *blocks],
            appendix=True,
            kind="methods",
        )
    blocks.insert(1, _patients(evidence.patients))
    blocks += [
        Figure("Fitted and observed hazards", lambda ax: plots.hazard(theta, EXTRAPOLATED * end, ax=ax)),
        _log_cumulative_hazard(theta),
    ]
    return Section(title, blocks, kind="methods")


def survival_comparison(comparison: survival.Comparison) -> Analysis:
    """The fit of rival survival models, and how far their extrapolations disagree."""

    def section(result: Appraisal) -> Section:
        table, implied = comparison.table, comparison.survival
        evidence = {label: evidence_of(theta, Survival) for label, theta in comparison.fits.items()}
        titles, best = {label: each.form.title for label, each in evidence.items()}, table.index[0]
        patients = evidence[best].patients
        horizon = comparison.horizon or EXTRAPOLATED * patients.time.max()
        criteria = table[list(CRITERIA)].rename(index=titles, columns=CRITERIA).rename_axis("Model")
        blocks: list[Block] = [
            f"Of {len(table)} models, {titles[best]} predicts left-out patients best. "
            "Fit to the observed times says "
            "little about the years after them: judge each extrapolation against outside knowledge too.",
            *(
                f"Model {label} could not be fitted and is left out. {why}"
                for label, why in comparison.failed.items()
            ),
            _patients(patients),
            Table(
                "Fit to the observed times",
                criteria,
                {"LOO weight": "probability"},
                "Higher elpd is better, and lower AIC and BIC.",
            ),
            _log_cumulative_hazard(comparison.fits[best], f" The model is {titles[best]}."),
        ]
        for arm in patients.arms.labels:
            where = f" in arm {arm}" if len(patients.arms) > 1 else ""
            rows = (
                implied.xs(arm, level="arm").rename(index=titles, columns=str.capitalize).rename_axis("Model")
            )
            blocks += [
                Figure(f"Survival{where}", partial(_drawn, plots.kaplan_meier, comparison, horizon, arm)),
                Figure(f"Hazard{where}", partial(_drawn, plots.hazard, comparison, horizon, arm)),
                Table(f"Survival{where}, by model", rows, note=MEANS_NOTE),
            ]
        return Section(f"{_endpoint(evidence[best])}: choice of model", blocks, kind="methods")

    return section


def _drawn(plot: Any, comparison: survival.Comparison, horizon: float, arm: Any, ax: Any) -> None:
    plot(comparison, horizon, arm=arm, ax=ax)


def _log_cumulative_hazard(theta: xr.Dataset, remark: str = "") -> Figure:
    caption = "Log cumulative hazard. Parallel lines would support proportional hazards." + remark
    return Figure(caption, lambda ax: plots.log_cumulative_hazard(theta, ax=ax))


def _endpoint(evidence: Survival) -> str:
    return "Survival" if evidence.form.endpoint is None else f"Survival ({evidence.form.endpoint})"


def _patients(patients: FollowUp) -> Table:
    arms = patients.arms
    columns = {
        "Patients": np.bincount(arms.codes),
        "Events": arms.total(patients.event).astype(int),
        "Time at risk": arms.total(patients.time - patients.entry),
        "Longest follow-up": pd.Series(patients.time).groupby(arms.codes).max().to_numpy(),
    }
    frame = pd.DataFrame(columns, pd.Index(map(str, arms.labels), name="Arm"))
    return Table("Patients", frame, {"Patients": "integer", "Events": "integer"})


def _description(evidence: Survival) -> Iterator[str]:
    form, patients = evidence.form, evidence.patients
    ratio = form.family.ratio.replace("_", " ")
    yield f"Times are in the unit of the column “{patients.column}”."
    if len(patients.arms) > 1:
        yield f"The arms differ by a constant {ratio}." if form.joint else "Each arm has its own parameters."
    if evidence.covariates.names:
        yield (
            f"Covariates ({'; '.join(evidence.covariates.names)}) act on the {ratio}, and "
            "curves average over all patients."
        )
    if patients.entry.any():
        yield "Patients count only from their time of entry."
    if form.excess:
        yield "The modelled hazard adds to that of the general population."
    if form.cure:
        yield "A share of each arm is free of the modelled hazard."
    for each in evidence.external:
        where = "" if each.arm is None else f" for arm {each.arm}"
        yield (
            f"External evidence{where} counts as {each.survivors:.4g} of {each.patients:.4g} patients "
            f"surviving from {each.start:g} to {each.time:g}."
        )


def _joined(index: pd.Index, name: str) -> pd.Index:
    return pd.Index([f"{arm}: {quantity}" for arm, quantity in index], name=name)
