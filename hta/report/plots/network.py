"""Plots of a network meta-analysis. Each takes θ, and `name` if θ holds several networks."""

from collections.abc import Hashable
from math import ceil
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import AutoLocator, FuncFormatter, LogLocator, NullLocator

from ...statistical.fitted import evidence_of
from ...statistical.network.evidence import Network
from ...statistical.network.summaries import rank_probabilities, relative_effects, study_estimates
from . import style

# By default a forest plot shows the studies' own results if there are no more than this.
MOST_STUDIES = 30
# With more treatments than this, there is no room to write every number in a plot.
MOST_ANNOTATED = 12
LONGEST_LABEL = 40
# A forest plot's rows are this many inches high, and its treatments are this many rows apart.
ROW_HEIGHT = 0.26
GAP = 0.6


class _Look(NamedTuple):
    """How one kind of row in a forest plot is drawn."""

    marker: str
    colour: str
    line_width: float


LOOKS = {
    "study": _Look("s", style.GREY, 1.0),
    "pooled": _Look("D", style.colour(0), 2.2),
    "new": _Look("o", style.colour(2), 1.2),
}


def forest(
    theta: Any,
    *,
    versus: Hashable | None = None,
    studies: bool | None = None,
    level: float = 0.95,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each treatment's posterior median and interval against a comparator, as a forest plot.

    Args:
        theta: The network's θ from `hta.fit` in this process, or a θ or PSA that includes it.
        versus: The comparator; by default the reference.
        studies: Whether to show, above each treatment, the studies that make the comparison directly. By
            default they are shown if there are at most 30.
        level: The probability inside each interval.
        name: The network's name, if there are several.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Examples:
        Of these invented studies, only the first compares a treatment with A directly.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": list("ABBC"), "mean": [5, 7, 4, 7]})
        >>> theta = hta.fit(hta.network_meta_analysis(arms.assign(se=0.1), effects="fixed"))
        >>> [label.get_text() for label in hta.plots.forest(theta).get_yticklabels()]
        ['Study 1', 'B', 'C']
    """
    network = evidence_of(theta, Network, name)
    rows = forest_rows(theta, versus=versus, studies=studies, level=level, name=name)
    ax = style.axes(ax, height=forest_height(rows))
    for kind, part in rows.groupby("kind"):
        marker, colour, width = LOOKS[str(kind)]
        ax.hlines(part.index, part["lower"], part["upper"], color=colour, linewidth=width)
        ax.plot(part["estimate"], part.index, marker, color=colour, markersize=3 + 1.5 * width)
    ax.axvline(network.shown(0), color=style.INK, linewidth=0.8)
    if network.is_ratio:
        _ratio_axis(ax)
    _label_rows(ax, rows, ratio=network.is_ratio)

    comparator = network.treatments[0] if versus is None else versus
    measure = network.shown_measure.capitalize()
    ax.set_xlabel(style.plain(fill(f"{measure} against {comparator} ({100 * level:g}% interval)", 60)))
    return ax


def _label_rows(ax: Axes, rows: pd.DataFrame, *, ratio: bool) -> None:
    """Write each row's name to the left of a forest plot, and its figures to the right."""
    ax.set_yticks(rows.index, [style.plain(each) for each in rows["label"]])
    for label, (y, row) in zip(ax.get_yticklabels(), rows.iterrows(), strict=True):
        weight = "bold" if row["kind"] == "pooled" else "normal"
        label.set_fontweight(weight)
        ax.annotate(
            interval_text(row["estimate"], row["lower"], row["upper"], ratio=ratio),
            xy=(1, y),
            xycoords=("axes fraction", "data"),
            xytext=(8, 0),
            textcoords="offset points",
            va="center",
            fontsize=9,
            fontweight=weight,
        )
    ax.set_ylim(rows.index[-1] + 0.7, -0.7)
    ax.grid(axis="y", visible=False)
    ax.tick_params(axis="y", length=0)


def _ratio_axis(ax: Axes) -> None:
    """A logarithmic axis with plain numbers, and with fewer ticks in a decade the more decades it has."""
    ax.set_xscale("log")
    decades = np.ptp(np.log10(ax.get_xlim()))
    if decades > 2.2:
        ax.xaxis.set_major_locator(LogLocator(subs=[1], numticks=6))
    elif decades > 1:
        ax.xaxis.set_major_locator(LogLocator(subs=[1, 2, 5], numticks=6))
    elif decades > 0.5:
        ax.xaxis.set_major_locator(LogLocator(subs=[1, 1.5, 2, 3, 5, 7], numticks=6))
    else:
        ax.xaxis.set_major_locator(AutoLocator())
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def forest_rows(
    theta: Any,
    *,
    versus: Hashable | None = None,
    studies: bool | None = None,
    level: float = 0.95,
    name: str | None = None,
) -> pd.DataFrame:
    """The rows of a forest plot, indexed by their distance from the top. `kind` is a key of `LOOKS`."""
    options: dict[str, Any] = {"versus": versus, "level": level, "name": name}
    figures = ["median", "lower", "upper"]
    by_study = study_estimates(theta, **options)
    pooled = relative_effects(theta, **options)[figures]
    in_new_study = None
    if evidence_of(theta, Network, name).predictive:
        in_new_study = relative_effects(theta, predictive=True, **options)[figures]
    shows_studies = len(by_study) <= MOST_STUDIES if studies is None else studies

    rows = []
    gaps_above: list[float] = []
    for number, treatment in enumerate(pooled.index):
        own_rows = []
        if shows_studies:
            direct = by_study[by_study.index.get_level_values("treatment") == treatment].droplevel(
                "treatment"
            )
            own_rows += [("study", _label(study, "Study"), *row) for study, row in direct.iterrows()]
        own_rows.append(("pooled", _label(treatment, "Treatment"), *pooled.loc[treatment]))
        if in_new_study is not None:
            own_rows.append(("new", "in a new study", *in_new_study.loc[treatment]))
        rows += own_rows
        gaps_above += [GAP * number if shows_studies else 0.0] * len(own_rows)
    distance = np.arange(len(rows)) + gaps_above
    return pd.DataFrame(rows, distance, ["kind", "label", "estimate", "lower", "upper"])


def forest_height(rows: pd.DataFrame) -> float:
    """The height in inches that the result of `forest_rows` needs."""
    return 1.0 + ROW_HEIGHT * (rows.index[-1] + 1)


def interval_text(estimate: float, lower: float, upper: float, *, ratio: bool) -> str:
    """Such as 0.59 (0.37 to 1.00), with two figures of the width, or of a ratio's lower end."""
    width = upper - lower
    smallest = min(width, lower) if ratio else width
    needs_too_many_decimals = smallest < 1e-4 or max(abs(lower), abs(upper)) > 1e5 * smallest
    if needs_too_many_decimals:
        pattern = ".6g" if width < 0.1 * abs(estimate) else ".3g"
    else:
        fewest_decimals = 2 if smallest < 10 else 0
        decimals = max(1 - int(np.floor(np.log10(smallest))), fewest_decimals)
        pattern = f",.{decimals}f"
    return f"{estimate:{pattern}} ({lower:{pattern}} to {upper:{pattern}})".replace("-", "−")


def _label(name: object, kind: str) -> str:
    """A name that fits beside a plot. A bare number says what it numbers."""
    text = name if isinstance(name, str) else f"{kind} {name}"
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"


def network_graph(source: Any, *, name: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot which treatments have been compared with which.

    A line joins two treatments that studies compare, and gives the number of those studies. A treatment's
    size grows with the number of studies that have it.

    Args:
        source: The model from `hta.network_meta_analysis`, or its θ or PSA.
        name: The network's name, if there are several.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Examples:
        One invented study compares A with B, and one compares B with C.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": list("ABBC"), "mean": [5, 7, 4, 7]})
        >>> ax = hta.plots.network_graph(hta.network_meta_analysis(arms.assign(se=0.1), effects="fixed"))
        >>> [text.get_text() for text in ax.texts]
        ['1', '1', 'A', 'B', 'C']
    """
    network = evidence_of(source, Network, name)
    has = network.membership().astype(int)
    studies_with_both = has.T @ has
    points = _round_a_circle(len(network.treatments))
    ax = style.axes(ax, height=4.5)

    links = np.triu(studies_with_both, 1)
    shows_counts = np.count_nonzero(links) <= 2 * MOST_ANNOTATED
    for first, other in np.argwhere(links):
        studies = links[first, other]
        ends = points[[first, other]]
        ax.plot(*ends.T, color="#a9b4bd", linewidth=0.8 + 5 * (studies - 1) / links.max(), zorder=1)
        if shows_counts:
            box = {"facecolor": "white", "edgecolor": "none", "boxstyle": "round,pad=0.2"}
            x, y = [0.62, 0.38] @ ends  # off centre, where diagonals would cross
            ax.text(x, y, str(studies), ha="center", va="center", fontsize=9, bbox=box)

    studies_with_each = studies_with_both.diagonal()
    areas = (40 + 500 * studies_with_each / studies_with_each.max()) * min(1, 8 / len(points))
    ax.scatter(points[:, 0], points[:, 1], s=areas, color=style.colour(0))
    for (x, y), treatment in zip(points, network.treatments, strict=True):
        text = style.plain(fill(_label(treatment, "Treatment"), 24))
        style.text(ax, 1.17 * x, 1.17 * y, text, ha=_outward_alignment(x), va="center", fontsize=9)
    ax.set(xlim=(-2, 2), ylim=(-1.3, 1.3), aspect="equal")
    ax.set_axis_off()
    return ax


def _round_a_circle(count: int) -> np.ndarray:
    """Points (x, y) clockwise from the top. An even number is turned half a step, so that none is on top."""
    start = np.pi / 2 + (np.pi / count if count % 2 == 0 else 0)
    angles = start - 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _outward_alignment(x: float) -> str:
    """The alignment that makes a label run away from the middle of the circle."""
    if abs(x) < 0.05:
        return "center"
    return "left" if x > 0 else "right"


def ranks(theta: Any, *, better: str | None = None, name: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the probability of each rank for each treatment, with treatments in the order of their mean rank.

    Args:
        theta: The network's θ from `hta.fit` in this process, or a θ or PSA that includes it.
        better: Whether "lower" or "higher" effects are better; by default as the network was told.
        name: The network's name, if there are several.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Examples:
        In these invented studies C is the highest.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": list("ABBC"), "mean": [5, 7, 4, 7]})
        >>> theta = hta.fit(hta.network_meta_analysis(arms.assign(se=0.1), effects="fixed"))
        >>> [label.get_text() for label in hta.plots.ranks(theta, better="higher").get_yticklabels()]
        ['C', 'B', 'A']
    """
    table = rank_probabilities(theta, better=better, name=name)
    mean_rank = table.to_numpy() @ table.columns.to_numpy()
    table = table.iloc[np.argsort(mean_rank, kind="stable")]
    ax = style.axes(ax, height=ranks_height(len(table)))
    shades = LinearSegmentedColormap.from_list("probability", ["#f7f9fb", style.colour(0)])
    edges = np.arange(len(table) + 1) + 0.5
    ax.pcolormesh(
        edges, edges, table.to_numpy(), cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=1
    )
    if len(table) <= MOST_ANNOTATED:
        _write_probabilities(ax, table, least=0, font_size=9)
    elif len(table) <= 2 * MOST_ANNOTATED:
        _write_probabilities(ax, table, least=0.1, font_size=6)

    ax.set_yticks(table.columns, [style.plain(_label(each, "Treatment")) for each in table.index])
    ax.set_xticks(table.columns[:: ceil(len(table) / 20)])
    ax.invert_yaxis()
    ax.grid(visible=False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    network = evidence_of(theta, Network, name)
    best = "lowest" if (better or network.better) == "lower" else "highest"
    ax.set_xlabel(f"Rank (1 has the {best} {network.shown_measure})")
    return ax


def _write_probabilities(ax: Axes, table: pd.DataFrame, *, least: float, font_size: int) -> None:
    for (row, column), probability in np.ndenumerate(table.to_numpy()):
        if probability >= least:
            colour = "white" if probability > 0.6 else style.INK
            text = f"{probability:.0%}"
            ax.text(column + 1, row + 1, text, ha="center", va="center", fontsize=font_size, color=colour)


def ranks_height(treatments: int) -> float:
    """The height in inches that the plot of `ranks` needs."""
    return 1.0 + treatments * (0.4 if treatments <= MOST_ANNOTATED else 0.24)
