"""The report's account of a trial-based analysis."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ... import trial as trials
from ...core.arguments import tails
from ...core.psa import PSA
from ...statistical.fitting import Fit
from ...statistical.trial.evidence import Trial
from ...statistical.trial.resampling import resample
from ..appraisal import Analysis, Appraisal
from ..document import Block, Figure, Format, Section, Table
from ..formats import money, show
from ..plots import trial as plots

REPLICATES = 2_000


def model_section(fit: Fit, result: Appraisal) -> Section:
    """The patients, the model, its arm means beside a bootstrap, and its predictions against the data."""
    trial, theta = fit.evidence, fit.theta
    methods = {"model": trials.psa(theta)}
    if trial.arms.total(trial.complete).min() > 1:
        methods["bootstrap"] = resample(trial, REPLICATES, result.seed)
    note = "The bootstrap adjusts for the same covariates by least squares."
    note += " It ignores sites." * (trial.sites is not None)
    note += " It leaves out patients with a missing outcome." * (not trial.complete.all())

    def predictive(outcome: str) -> Figure:
        units: dict[str, Any] = {"currency": result.currency, "effect_unit": result.effect_unit}
        caption = (
            f"Observed {outcome}s against the model's predictions. A line that leaves its band shows misfit."
        )
        return Figure(
            caption, lambda ax: plots.trial_predictive(theta, outcome, seed=result.seed, ax=ax, **units)
        )

    blocks: list[Block] = [" ".join(_description(trial)), _patients(trial)]
    blocks += [_means(methods, outcome, result.comparator, note) for outcome in ("cost", "effect")]
    return Section("Trial", [*blocks, predictive("cost"), predictive("effect")], kind="methods")


def tipping_point(*, arm: Any = None, shifts: Any = None) -> Analysis:
    """How far missing effects must differ from what the model assumes to change the within-trial decision."""

    def section(result: Appraisal) -> Section:
        wtp, comparator = result.wtp[0], _comparator(trials.psa(result.theta), result.comparator)
        analysis = trials.tipping_point(result.theta, wtp, arm=arm, comparator=comparator, shifts=shifts)
        new, shift = analysis.attrs["arm"], float(analysis["tipping_shift"])
        setting = f"Within the trial, at {money(wtp, result.currency)} per {result.effect_unit}, "
        finding = (
            f"no plausible shift in the missing effects of {new} alone changes its "
            f"comparison with {comparator}."
        )
        if np.isfinite(shift):
            finding = (
                f"the choice between {new} and {comparator} changes if the patients of "
                f"{new} with no recorded effect "
                f"did {show(abs(shift), 'effect')} "
                f"{'better' if shift > 0 else 'worse'}, on average, than the model "
                f"assumes (Monte Carlo error {show(float(analysis['tipping_se']), 'effect')})."
            )
        figure = Figure(
            "The decision as the missing effects shift in each arm",
            lambda ax: plots.tipping_point(analysis, ax=ax),
            4.5,
        )
        return Section("Outcomes missing not at random", [setting + finding, figure])

    return section


def trial_families(table: pd.DataFrame) -> Analysis:
    """The table that `hta.trial.compare` returns, as a section."""
    names = {"elpd": "LOO elpd", "difference": "Difference", "difference_se": "Its SE"}
    formats: dict[str, Format] = {}
    for column in table.columns[table.columns.str.startswith("mean_")]:
        outcome, _, arm = column.removeprefix("mean_").partition("[")
        names[column] = f"{outcome.capitalize()}, {arm[:-1]}"
        formats[names[column]] = "money" if outcome == "cost" else "effect"
    shown = table[list(names)].rename(columns=names).rename_axis("Model")
    remark = f"The model with {table.index[0]} predicts left-out patients best."
    return lambda _: Section(
        "Choice of distributions",
        [remark, Table("Fit and arm means", shown, formats, "Higher elpd is better.")],
    )


def _comparator(psa: PSA, preferred: str) -> str:
    return preferred if preferred in psa.strategies else psa.strategies[0]


def _means(methods: dict[str, PSA], outcome: str, preferred: str, note: str) -> Table:
    rows = {}
    for method, psa in methods.items():
        values, comparator = getattr(psa, outcome).values, _comparator(psa, preferred)
        columns = dict(zip(psa.strategies, values.T, strict=True))
        columns |= {
            f"{arm} minus {comparator}": each - columns[comparator]
            for arm, each in columns.items()
            if arm != comparator
        }
        for position, (label, each) in enumerate(columns.items()):
            sampling = psa.sampling
            figures = (
                sampling.mean(each),
                sampling.se(each),
                sampling.sd(each),
                *sampling.quantile(each, tails(0.95)),
            )
            rows[position, f"{label} ({method})"] = np.array(figures)
    order = sorted(rows, key=lambda key: key[0])
    names = ["Mean", "Monte Carlo error", "SD", "2.5%", "97.5%"]
    frame = pd.DataFrame([rows[key] for key in order], pd.Index([key[1] for key in order], name="Arm"), names)
    kind: Format = "money" if outcome == "cost" else "effect"
    return Table(f"Mean {outcome} in the trial", frame, dict.fromkeys(names, kind), note * (len(methods) > 1))


def _patients(trial: Trial) -> Table:
    total = trial.arms.total
    counts = {
        "Patients": np.bincount(trial.arms.codes),
        "No cost": total(~trial.cost.seen),
        "No effect": total(~trial.effect.seen),
    }
    for measure in trial.measures:
        counts |= {
            f"{measure.role.capitalize()} of {mass:g}": total(measure.values == mass)
            for mass in measure.masses
        }
    frame = pd.DataFrame(counts, pd.Index(map(str, trial.arms.labels), name="Arm")).astype(int)
    frame["Mean observed cost"], frame["Mean observed effect"] = (
        trial.arm_means(trial.cost),
        trial.arm_means(trial.effect),
    )
    formats: dict[str, Format] = dict.fromkeys(counts, "integer")
    return Table(
        "Patients", frame, formats | {"Mean observed cost": "money", "Mean observed effect": "effect"}
    )


def _description(trial: Trial) -> Iterator[str]:
    yield (
        f"Effects have a {trial.effect.family.name} distribution, and costs a "
        f"{trial.cost.family.name} one whose mean depends on the patient's effect."
    )
    for measure in trial.measures:
        if measure.masses:
            values = " and ".join(f"{mass:g}" for mass in measure.masses)
            yield f"{measure.role.capitalize()}s of exactly {values} have a probability of their own."
        if used := trial.adjusts[measure.role]:
            yield (
                f"{measure.role.capitalize()}s are adjusted for "
                f"{'; '.join(trial.covariates.names[i] for i in used)}."
            )
    if trial.sites is not None:
        yield f"The {len(trial.sites)} sites have random intercepts."
    for role, value in trial.selection.items():
        yield f"The log odds that the {role} is missing change by {value} for each unit of it."
    if not trial.complete.all() and not trial.selection:
        yield (
            "Outcomes are taken to be missing at random, given the arm, the covariates and the other outcome."
        )
    if gaps := np.isnan(trial.covariates.values).sum():
        yield f"Missing values of covariates ({gaps:,}) are imputed within the model."
    yield "Arm means are averages over everyone randomised."
