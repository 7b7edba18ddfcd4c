"""Report sections on calibration and on rare events."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from ...core.errors import ConvergenceError, InputError
from ...core.origin import origin_of
from ...core.psa import PSA
from ...economic.evaluation import evaluate
from ...uncertainty.calibration import rare, record
from ...uncertainty.calibration.space import split_evidence
from ..appraisal import Analysis, Appraisal
from ..document import Block, Figure, Section, Table
from ..formats import show
from ..plots.calibration import calibration_fit, together_height

METHODS = {
    "smc": "sequential Monte Carlo",
    "grid": "a grid",
    "sir": "sampling-importance-resampling",
    "abc": "approximate Bayesian computation",
}
MOST_FIGURES = 6
DRIVERS_LISTED = 15


def calibration() -> Analysis:
    """How the study's calibrated parameters were found, and how the model then fits its targets."""

    def analysis(result: Appraisal) -> Section:
        theta = result.theta
        blocks: list[Block] = [_account(row) for _, row in record.summary(theta).iterrows()]
        fit = record.target_fit(theta)
        if fit.empty:
            return Section("Calibration", blocks, kind="methods")
        inside = fit["model"].between(fit["lower"], fit["upper"])[fit["lower"] < fit["upper"]]
        if len(inside):
            blocks.append(
                f"The model's mean lies within the 95% interval of {inside.sum()} of {len(inside)} targets."
            )
        sizes = fit.groupby(level="target", sort=False).size()
        series = sizes.index[(sizes > 2) | (len(sizes) == 1)][:MOST_FIGURES]
        blocks += [
            Figure(f"Fit to {name}, with 95% intervals", partial(_draw, theta, name), 3.4) for name in series
        ]
        if len(series) < len(sizes):
            blocks.append(
                Figure("Fit to all targets", partial(_draw, theta, None), together_height(len(fit)))
            )
        names = pd.Index([f"{name} {label}".strip() for name, label in fit.index], name="Target")
        columns = ["Observed", "Lower", "Upper", "Model", "Model lower", "Model upper"]
        frame = pd.DataFrame(fit.to_numpy(), names, columns)
        blocks.append(Table("Targets and the calibrated model", frame, note="Means and 95% intervals."))
        return Section("Calibration", blocks, kind="methods")

    return analysis


def rare_event(
    outcome: Callable[[PSA], Any],
    *,
    above: float | None = None,
    below: float | None = None,
    name: str = "the outcome",
    evaluations: int = 90_000,
) -> Analysis:
    """The probability that a result of the study is `above` or `below` a limit, and what brings it about.

    Args:
        outcome: Gives one number for each draw of a PSA, as `lambda psa: psa.cost.sel(strategy="New")` does.
        name: The outcome in words, such as "the cost of New".
    """

    def analysis(result: Appraisal) -> Section:
        economics = result.economics
        if economics is None:
            raise InputError(
                "A rare event needs the study's economic function, and this PSA was made elsewhere."
            )
        distributions, _ = split_evidence(result.evidence)
        # A confidential value has replaced its distribution with a constant.
        distributions = {
            key: each
            for key, each in distributions.items()
            if origin_of(result.theta[key]).distribution == repr(each)
        }
        others = result.theta.drop_vars(distributions)
        limit = f"above {show(above)}" if below is None else f"below {show(below)}"
        title = f"Rare event: {name} {limit}"
        try:
            found = rare.rare_event(
                lambda p: outcome(
                    evaluate(economics, {key: p[key] for key in p}, check=False, progress=False)
                ),
                [distributions, others],
                above=above,
                below=below,
                evaluations=evaluations,
                seed=result.seed,
            )
        except ConvergenceError as out_of_reach:
            return Section(title, [str(out_of_reach)])
        frame = found.drivers.head(DRIVERS_LISTED).rename_axis("Parameter")
        frame = frame.set_axis(["Mean", "Mean in the event", "Lower", "Upper", "Shift"], axis=1)
        note = "Lower and upper bound 95% of the event's draws. The shift is in standard deviations."
        return Section(
            title,
            [
                f"The probability that {name} is {limit} is {found.probability:.2g} (standard error "
                f"{found.se:.1g}), or about 1 in {float(f'{1 / found.probability:.2g}'):,.10g}, from "
                f"{found.evaluations:,} evaluations. It rests on the far tails of the distributions.",
                Table(f"The parameters that put {name} {limit}", frame, note=note),
            ],
        )

    return analysis


def _account(row: pd.Series) -> str:
    return (
        f"Calibration by {METHODS[row['method']]} gave {', '.join(row['parameters'])}. "
        f"Its {row['draws']:,} draws are worth about {row['effective_draws']:,.0f} independent ones, "
        f"and took {row['evaluations']:,} evaluations of the model."
    )


def _draw(theta: xr.Dataset, target: str | None, ax: Axes) -> Axes:
    return calibration_fit(theta, target, ax=ax)
