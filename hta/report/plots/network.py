"""Plots of a network meta-analysis. Each takes θ, and `name` if θ holds several networks."""

from collections.abc import Hashable
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import AutoLocator, FuncFormatter, LogLocator, NullLocator

from ...statistical.fitted import evidence_of
from ...statistical.network.evidence import Network
from ...statistical.network.summaries import rank_probabilities, relative_effects, study_estimates
from . import style

MOST_STUDIES = 30
MOST_ANNOTATED = 12
LONGEST_LABEL = 40
ROW_HEIGHT = 0.26


def forest(
    theta: Any,
    *,
    versus: Hashable | None = None,
    studies: bool | None = None,
    level: float = 0.95,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Posterior medians and intervals against `versus`, by default the reference.

    Above each stand the `studies` that make the comparison directly; by default, if there are at most 30.
    """
    network = evidence_of(theta, Network, name)
    rows = forest_rows(theta, versus=versus, studies=studies, level=level, name=name)
    ax = style.axes(ax, height=forest_height(rows))
    looks = {
        "study": ("s", style.GREY, 1.0),
        "pooled": ("D", style.colour(0), 2.2),
        "new": ("o", style.colour(2), 1.2),
    }
    for kind, part in rows.groupby("kind"):
        marker, colour, width = looks[str(kind)]
        ax.hlines(part.index, part["lower"], part["upper"], color=colour, linewidth=width)
        ax.plot(part["estimate"], part.index, marker, color=colour, markersize=3 + 1.5 * width)
    ax.axvline(network.shown(0), color=style.INK, linewidth=0.8)
    if network.is_ratio:
        _ratio_axis(ax)
    ax.set_yticks(rows.index, [style.plain(each) for each in rows["label"]])
    for label, (y, row) in zip(ax.get_yticklabels(), rows.iterrows(), strict=True):
        weight = "bold" if row["kind"] == "pooled" else "normal"
        label.set_fontweight(weight)
        ax.annotate(
            interval_text(row["estimate"], row["lower"], row["upper"], ratio=network.is_ratio),
            (1, y),
            (8, 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            va="center",
            fontsize=9,
            fontweight=weight,
        )
    ax.set_ylim(rows.index[-1] + 0.7, -0.7)
    ax.grid(axis="y", visible=False)
    ax.tick_params(axis="y", length=0)
    comparator = network.treatments[0] if versus is None else versus
    measure = network.shown_measure.capitalize()
    ax.set_xlabel(style.plain(fill(f"{measure} against {comparator} ({100 * level:g}% interval)", 60)))
    return ax


def forest_rows(
    theta: Any,
    *,
    versus: Hashable | None = None,
    studies: bool | None = None,
    level: float = 0.95,
    name: str | None = None,
) -> pd.DataFrame:
    """The lines of a forest plot, indexed by their distance from the top."""
    options: dict[str, Any] = {"versus": versus, "level": level, "name": name}
    own, pooled = study_estimates(theta, **options), relative_effects(theta, **options)
    new = (
        relative_effects(theta, predictive=True, **options)
        if evidence_of(theta, Network, name).predictive
        else None
    )
    shown = len(own) <= MOST_STUDIES if studies is None else studies
    rows, ends = [], ["median", "lower", "upper"]
    for gap, treatment in enumerate(pooled.index):
        lines = [
            ("study", _label(study, "Study"), *x)
            for (t, study), x in own.iterrows()
            if shown and t == treatment
        ]
        lines.append(("pooled", _label(treatment, "Treatment"), *pooled.loc[treatment, ends]))
        if new is not None:
            lines.append(("new", "in a new study", *new.loc[treatment, ends]))
        rows += [(0.6 * gap * shown, *line) for line in lines]
    table = pd.DataFrame(rows, columns=["gap", "kind", "label", "estimate", "lower", "upper"])
    return table.set_index(table.index + table.pop("gap"))


def forest_height(rows: pd.DataFrame) -> float:
    return 1.0 + ROW_HEIGHT * (rows.index[-1] + 1)


def interval_text(estimate: float, lower: float, upper: float, *, ratio: bool) -> str:
    """Such as 0.59 (0.37 to 1.00), with two figures of the width, or of a ratio's lower end."""
    size = min(upper - lower, lower if ratio else np.inf)
    if size < 1e-4 or max(abs(lower), abs(upper)) > 1e5 * size:
        pattern = ".6g" if upper - lower < 0.1 * abs(estimate) else ".3g"
    else:
        pattern = f",.{max(1 - int(np.floor(np.log10(size))), 2 * (size < 10))}f"
    return f"{estimate:{pattern}} ({lower:{pattern}} to {upper:{pattern}})".replace("-", "−")


def _label(name: object, kind: str) -> str:
    """A name that fits beside a plot. A bare number says what it numbers."""
    text = name if isinstance(name, str) else f"{kind} {name}"
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"


def network_graph(source: Any, *, name: str | None = None, ax: Axes | None = None) -> Axes:
    """Treatments joined where studies compare them, sized by their studies. `source` may be the model."""
    network = evidence_of(source, Network, name)
    has = network.membership().astype(int)
    together, size = has.T @ has, len(network.treatments)
    angles = np.pi / 2 + np.pi / size * (size % 2 == 0) - 2 * np.pi * np.arange(size) / size
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    ax = style.axes(ax, height=4.5)
    links = np.triu(together, 1)
    for first, other in np.argwhere(links):
        count, ends = links[first, other], points[[first, other]]
        ax.plot(*ends.T, color="#a9b4bd", linewidth=0.8 + 5 * (count - 1) / links.max(), zorder=1)
        if np.count_nonzero(links) <= 2 * MOST_ANNOTATED:
            box = {"facecolor": "white", "edgecolor": "none", "boxstyle": "round,pad=0.2"}
            x, y = [0.62, 0.38] @ ends  # off centre, where diagonals would cross
            ax.text(x, y, str(count), ha="center", va="center", fontsize=9, bbox=box)
    totals = together.diagonal()
    ax.scatter(
        points[:, 0],
        points[:, 1],
        s=(40 + 500 * totals / totals.max()) * min(1, 8 / size),
        color=style.colour(0),
    )
    for (x, y), treatment in zip(points, network.treatments, strict=True):
        side = "center" if abs(x) < 0.05 else "left" if x > 0 else "right"
        text = style.plain(fill(_label(treatment, "Treatment"), 24))
        ax.text(1.17 * x, 1.17 * y, text, ha=side, va="center", fontsize=9)
    ax.set(xlim=(-2, 2), ylim=(-1.3, 1.3), aspect="equal")
    ax.set_axis_off()
    return ax


def ranks(theta: Any, *, better: str | None = None, name: str | None = None, ax: Axes | None = None) -> Axes:
    """The probability of each rank for each treatment, with treatments in the order of their mean rank."""
    table = rank_probabilities(theta, better=better, name=name)
    table = table.iloc[np.argsort(table.to_numpy() @ table.columns.to_numpy(), kind="stable")]
    ax = style.axes(ax, height=ranks_height(len(table)))
    shades = LinearSegmentedColormap.from_list("probability", ["#f7f9fb", style.colour(0)])
    edges = np.arange(len(table) + 1) + 0.5
    ax.pcolormesh(
        edges, edges, table.to_numpy(), cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=1
    )
    for (row, rank), probability in np.ndenumerate(table.to_numpy()):
        if len(table) <= MOST_ANNOTATED or (probability >= 0.1 and len(table) <= 2 * MOST_ANNOTATED):
            ink, points = (
                "white" if probability > 0.6 else style.INK,
                9 if len(table) <= MOST_ANNOTATED else 6,
            )
            ax.text(
                rank + 1, row + 1, f"{probability:.0%}", ha="center", va="center", fontsize=points, color=ink
            )
    names = [style.plain(_label(each, "Treatment")) for each in table.index]
    ax.set_yticks(table.columns, names)
    ax.set_xticks(table.columns[:: -(-len(table) // 20)])
    ax.invert_yaxis()
    ax.grid(visible=False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    network = evidence_of(theta, Network, name)
    end = {"lower": "lowest", "higher": "highest"}[better or str(network.better)]
    ax.set_xlabel(f"Rank (1 has the {end} {network.shown_measure})")
    return ax


def ranks_height(treatments: int) -> float:
    return 1.0 + treatments * (0.4 if treatments <= MOST_ANNOTATED else 0.24)


def _ratio_axis(ax: Axes) -> None:
    ax.set_xscale("log")
    decades = np.ptp(np.log10(ax.get_xlim()))
    steps = (1,) if decades > 2.2 else (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 5, 7)
    ax.xaxis.set_major_locator(LogLocator(subs=steps, numticks=6) if decades > 0.5 else AutoLocator())
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
