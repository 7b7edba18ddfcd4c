"""Plots of a decision: the plane, the frontier, and curves over willingness to pay."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ...core.arguments import Floats, threshold, thresholds
from ...core.psa import PSA
from ...core.weights import positions_at
from ...decision import acceptability, net_benefit
from ...decision.increments import incremental
from ...decision.precision import Z_95, lead_of_best
from . import style

POINTS_SHOWN = 3_000
MARKERS = "os^Dv<>P"


def plane(
    psa: PSA,
    wtp: float | None = None,
    comparator: str | None = None,
    *,
    currency: str = "",
    effect_unit: str = "QALY",
    ax: Axes | None = None,
) -> Axes:
    """The cost-effectiveness plane: increments over the comparator, their means and the threshold line.

    At most 3,000 points are shown, spread evenly over the draws in proportion to their weights.
    """
    ax, base = style.axes(ax), psa.index(comparator, "comparator")
    shown = _spread(psa, max(POINTS_SHOWN // max(len(psa.strategies) - 1, 1), 200))
    for i, name in enumerate(psa.strategies):
        if i != base:
            cost, effect = (each[:, i] - each[:, base] for each in (psa.cost.values, psa.effect.values))
            ax.plot(
                effect[shown],
                cost[shown],
                ".",
                color=style.colour(i),
                ms=3.5,
                mew=0,
                alpha=0.35,
                rasterized=True,
            )
            mean = psa.sampling.mean(effect), psa.sampling.mean(cost)
            ax.plot(
                *mean,
                MARKERS[i % len(MARKERS)],
                color=style.colour(i),
                mec="black",
                ms=7,
                zorder=5,
                label=style.plain(name),
            )
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    if wtp is not None:
        ends = np.array(ax.get_xlim())
        ax.set(xlim=ends, ylim=ax.get_ylim())
        ax.plot(ends, threshold(wtp) * ends, label="Threshold", **style.threshold_marker())
    style.money_axis(ax.yaxis, currency)
    against = f"over {psa.strategies[base]}"
    ax.set(xlabel=style.plain(f"Extra {effect_unit}s {against}"), ylabel=style.plain(f"Extra cost {against}"))
    style.legend(ax)
    return ax


def frontier(psa: PSA, *, currency: str = "", effect_unit: str = "QALY", ax: Axes | None = None) -> Axes:
    """Mean costs and effects, with the efficiency frontier. Dominated strategies are hollow."""
    ax, table = style.axes(ax), incremental(psa)
    efficient = table[table["status"] == "frontier"].sort_values("cost")
    ax.plot(efficient["effect"], efficient["cost"], color=style.GREY, linewidth=1.2)
    for i, (name, row) in enumerate(table.iterrows()):
        on_frontier = row["status"] == "frontier"
        label = name if on_frontier else f"{name} ({row['status']})"
        fill = style.colour(i) if on_frontier else "white"
        ax.plot(
            row["effect"],
            row["cost"],
            MARKERS[i % len(MARKERS)],
            color=style.colour(i),
            mfc=fill,
            ms=8,
            mew=1.5,
            label=style.plain(label),
        )
    style.money_axis(ax.yaxis, currency)
    ax.set(xlabel=style.plain(f"Mean {effect_unit}s"), ylabel="Mean cost")
    style.legend(ax)
    return ax


def eib(
    psa: PSA,
    wtp: ArrayLike,
    comparator: str | None = None,
    *,
    level: float = 0.95,
    currency: str = "",
    effect_unit: str = "QALY",
    ax: Axes | None = None,
) -> Axes:
    """Expected incremental benefit over the comparator, with its credible band."""
    result = net_benefit.eib(psa, _ascending(wtp), comparator, level=level)
    ax = _over_thresholds(ax, result, currency, effect_unit)
    base = result["comparator"].item()
    for i, name in enumerate(psa.strategies):
        if name != base:
            curve = result.isel(strategy=i)
            ax.plot(curve["wtp"], curve["estimate"], label=style.plain(name), **style.line(i))
            ax.fill_between(
                curve["wtp"], curve["lower"], curve["upper"], color=style.colour(i), alpha=0.13, linewidth=0
            )
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    style.money_axis(ax.yaxis, currency)
    ax.set_ylabel(style.plain(f"Net benefit over {base}"))
    style.legend(ax)
    return ax


def ceac(
    psa: PSA,
    wtp: ArrayLike,
    comparator: str | None = None,
    *,
    currency: str = "",
    effect_unit: str = "QALY",
    ax: Axes | None = None,
) -> Axes:
    """Acceptability curves with their frontier or, given a `comparator`, pairwise curves against it."""
    grid = _ascending(wtp)
    result = acceptability.ceac(psa, grid, comparator)
    ax = _over_thresholds(ax, result, currency, effect_unit)
    _strategy_lines(ax, psa, result)
    if comparator is None:
        chosen = acceptability.ceaf(psa, grid)
        changes = np.flatnonzero(chosen["best"].values[1:] != chosen["best"].values[:-1]) + 1
        x, y = (np.insert(each, changes, np.nan) for each in (grid, chosen["estimate"].values))
        ax.plot(
            x, y, color=style.INK, linewidth=7, alpha=0.15, zorder=1, solid_capstyle="butt", label="Frontier"
        )
    label = "Probability of being best" if comparator is None else f"Probability of beating {comparator}"
    ax.set(ylim=(-0.02, 1.02), ylabel=style.plain(label))
    style.legend(ax)
    return ax


def evpi(
    psa: PSA, wtp: ArrayLike, *, currency: str = "", effect_unit: str = "QALY", ax: Axes | None = None
) -> Axes:
    """The expected value of perfect information, with a band of 1.96 Monte Carlo standard errors."""
    result = acceptability.evpi(psa, _ascending(wtp))
    ax = _over_thresholds(ax, result, currency, effect_unit)
    _line_with_error(ax, result["wtp"].values, result["estimate"].values, result["se"].values)
    style.money_axis(ax.yaxis, currency)
    ax.set(ylim=(0, None), ylabel="EVPI per person")
    return ax


def expected_loss(
    psa: PSA, wtp: ArrayLike, *, currency: str = "", effect_unit: str = "QALY", ax: Axes | None = None
) -> Axes:
    """Each strategy's expected loss. The lowest curve is the best strategy, and its height the EVPI."""
    result = acceptability.expected_loss(psa, _ascending(wtp))
    ax = _over_thresholds(ax, result, currency, effect_unit)
    _strategy_lines(ax, psa, result)
    style.money_axis(ax.yaxis, currency)
    ax.set(ylim=(0, None), ylabel="Expected loss per person")
    style.legend(ax)
    return ax


def convergence(psa: PSA, wtp: float, *, currency: str = "", ax: Axes | None = None) -> Axes:
    """The running mean of the best strategy's lead in net benefit, with 1.96 Monte Carlo standard errors."""
    ax, (best, second, lead) = style.axes(ax), lead_of_best(psa, wtp)
    weights = np.ones(psa.draws) if psa.sampling.weights is None else psa.sampling.weights
    used = np.unique(np.linspace(max(psa.draws // 50, 1), psa.draws, 200).astype(int))
    used = used[np.cumsum(weights)[used - 1] > 0]
    running = np.cumsum(weights * lead)[used - 1] / np.cumsum(weights)[used - 1]
    _line_with_error(ax, used, running, psa.sampling.se(lead) * np.sqrt(psa.draws / used))
    style.money_axis(ax.yaxis, currency)
    style.money_axis(ax.xaxis, "")
    ax.set(xlabel="Draws used", ylabel=style.plain(f"Net benefit of {best}\nover {second}"))
    return ax


def _ascending(wtp: ArrayLike) -> Floats:
    """The thresholds to plot. A single number stands for the range from 0 up to it."""
    values = np.unique(thresholds(wtp))
    return values if len(values) > 1 else np.linspace(0, values[0] or 1, 201)


def _over_thresholds(ax: Axes | None, result: xr.Dataset, currency: str, effect_unit: str) -> Axes:
    ax = style.axes(ax)
    style.threshold_axis(ax, currency, effect_unit)
    ax.set_xlim(*result["wtp"].values[[0, -1]])
    return ax


def _strategy_lines(ax: Axes, psa: PSA, result: xr.Dataset) -> None:
    for name, curve in zip(result["strategy"].values, result["estimate"].values.T, strict=True):
        ax.plot(result["wtp"], curve, label=style.plain(name), **style.line(psa.index(name)))


def _line_with_error(ax: Axes, x: np.ndarray, y: Floats, se: Floats) -> None:
    ax.plot(x, y, **style.line(0))
    ax.fill_between(x, y - Z_95 * se, y + Z_95 * se, color=style.colour(0), alpha=0.2, linewidth=0)


def _spread(psa: PSA, most: int) -> np.ndarray:
    """Positions of draws that stand for all of them."""
    shown = min(psa.draws, most)
    # The golden-ratio sequence is even, and falls into step with no pattern in the draws.
    points = np.arange(1, shown + 1) * (np.sqrt(5) - 1) / 2 % 1
    if psa.sampling.weights is not None:
        return positions_at(psa.sampling.weights, points)
    return np.arange(shown) if shown == psa.draws else (points * psa.draws).astype(int)
