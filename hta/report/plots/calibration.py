"""How a calibrated model fits its targets."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...core.errors import InputError, unknown
from ...decision.precision import Z_95
from ...uncertainty.calibration.record import FitRow, target_fit
from . import style

MOST_ROWS = 40
FEWEST_ON_A_CURVE = 3
MOST_LEVEL_LABELS = 6  # More than this are slanted.
NUDGE = 0.08  # A target and the model's output stand this far each side of their label.
POINTS: dict[str, Any] = {"fmt": "o", "ms": 4, "elinewidth": 1}
MODEL: dict[str, Any] = {"color": style.colour(0), "label": "Calibrated model"}


def calibration_fit(theta: Any, target: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot the targets beside the calibrated model's outputs, each with its 95% interval.

    One target is shown in its own units. Several are shown together as distances from the target, in
    standard errors; the 40 furthest, if there are more.

    Args:
        theta: The result of `hta.calibration.calibrate` or `abc`, or a θ or probabilistic sensitivity
            analysis that has it. It may also be a table from `hta.calibration.target_fit`.
        target: The name of one target to show alone. By default all are shown.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Examples:
        >>> priors = {"risk": hta.dist.uniform(0, 1)}
        >>> targets = {"ill": hta.calibration.binomial(events=11, n=38)}  # invented
        >>> theta = hta.calibration.calibrate(lambda p: {"ill": p.risk}, priors, targets, method="grid")
        >>> ax = hta.plots.calibration_fit(theta)
        >>> ax.get_ylabel(), ax.get_legend_handles_labels()[1]
        ('ill', ['Calibrated model', 'Target'])
    """
    fit = _fit_table(theta)
    names = fit.index.unique("target").tolist()
    if not names:
        raise InputError(
            "This calibration has only log-likelihood functions, so there are no targets to plot."
        )
    if target is not None and target not in names:
        raise unknown("target", target, names)

    if target is None and len(names) > 1:
        ax = style.axes(ax, height=all_targets_height(len(fit)))
        _all_targets(fit, ax)
    else:
        name = names[0] if target is None else target
        ax = style.axes(ax)
        _one_target(fit[fit.index.get_level_values("target") == name].droplevel("target"), ax)
        ax.set_ylabel(style.plain(name))
    style.legend(ax)
    return ax


def all_targets_height(rows: int) -> float:
    """The height, in inches, of the plot of several targets with this many elements in all."""
    return 1.3 + 0.25 * min(rows, MOST_ROWS)


def row_names(fit: pd.DataFrame) -> list[str]:
    """A name for each row of a table from `target_fit`, such as "survival 5"."""
    return [f"{target} {label}".strip() for target, label in fit.index]


def _fit_table(given: Any) -> pd.DataFrame:
    """The table of `target_fit`, from θ or from that table, which may have been through a file."""
    if isinstance(given, pd.DataFrame):
        flat = given.reset_index()
        if all(column in flat for column in FitRow._fields):
            flat["label"] = flat["label"].astype(object).where(flat["label"].notna(), "")
            return flat[list(FitRow._fields)].set_index(["target", "label"])
    return target_fit(given)


def _one_target(fit: pd.DataFrame, ax: Axes) -> None:
    """The model as a curve if the labels are numbers, such as years, and otherwise as points."""
    labels = pd.Index(fit.index.tolist())
    if len(fit) >= FEWEST_ON_A_CURVE and labels.dtype.kind in "fiu":
        fit = fit.set_axis(labels).sort_index()
        x = fit.index.to_numpy()
        ax.plot(x, fit["model"], label=MODEL["label"], **style.line(0))
        ax.fill_between(
            x, fit["model_lower"], fit["model_upper"], color=MODEL["color"], alpha=0.2, linewidth=0
        )
        ax.xaxis.set_major_locator(MaxNLocator(integer=labels.dtype.kind != "f"))
    else:
        ticks = np.arange(len(fit))
        x = ticks - NUDGE
        ax.errorbar(ticks + NUDGE, fit["model"], _model_bars(fit), **MODEL, **POINTS)
        rotation = 45 if len(fit) > MOST_LEVEL_LABELS else 0
        ax.set_xticks(ticks, [style.plain(label) for label in labels], rotation=rotation)
        ax.set_xlim(-0.5, len(fit) - 0.5)
    bars = _bars(fit["observed"], fit["lower"], fit["upper"])
    ax.errorbar(x, fit["observed"], bars, color=style.INK, label="Target", **POINTS)


def _all_targets(fit: pd.DataFrame, ax: Axes) -> None:
    # Data that must be matched exactly have no interval, so the spread of the simulations takes its place.
    width = fit["upper"] - fit["lower"]
    width = width.where(width > 0, fit["model_upper"] - fit["model_lower"]).replace(0, 1)
    se = width / (2 * Z_95)
    scaled = fit.sub(fit["observed"], axis=0).div(se, axis=0)
    rank = scaled["model"].abs().rank(ascending=False, method="first")
    shown = scaled[rank <= MOST_ROWS]

    rows = np.arange(len(shown))
    ax.use_sticky_edges = False
    lengths = shown["upper"] - shown["lower"]
    ax.barh(rows, lengths, height=0.6, left=shown["lower"], color=style.GREY, alpha=0.25, label="Target")
    ax.errorbar(shown["model"], rows, xerr=_model_bars(shown), **MODEL, **POINTS)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    ax.set_yticks(rows, [style.plain(name) for name in row_names(shown)])
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel="Distance from the target, in standard errors")


def _model_bars(fit: pd.DataFrame) -> np.ndarray:
    return _bars(fit["model"], fit["model_lower"], fit["model_upper"])


def _bars(centre: pd.Series, lower: pd.Series, upper: pd.Series) -> np.ndarray:
    """The lengths of error bars down and up. The mean of skewed draws can lie outside their interval."""
    return np.maximum([centre - lower, upper - centre], 0)
