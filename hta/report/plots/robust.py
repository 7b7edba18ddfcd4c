"""Plots of a robust Bayesian analysis."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ...core.arguments import choice, thresholds
from ...decision.actions import minimax_action
from ...decision.losses import Loss
from ...uncertainty.robust.robustness import Robustness
from . import style
from .sensitivity import one_way, two_way


def robust_bounds(
    robustness: Robustness,
    wtp: ArrayLike,
    *,
    measure: str = "ceac",
    comparator: str | None = None,
    currency: str = "",
    effect_unit: str = "QALY",
    ax: Axes | None = None,
) -> Axes:
    """The base case as lines, within bands from the lower to the upper bound over the alternatives.

    `measure` is "ceac", "eib" or "expected_loss".
    """
    ax, grid = style.axes(ax), np.unique(thresholds(wtp))
    if choice("measure", measure, ["ceac", "eib", "expected_loss"]) == "ceac":
        result = robustness.ceac(grid)
        ax.set(ylim=(-0.02, 1.02), ylabel="Probability of being best")
    else:
        result = robustness.eib(grid, comparator) if measure == "eib" else robustness.expected_loss(grid)
        against = result.attrs.get("comparator")
        ax.set_ylabel(style.plain(f"Net benefit over {against}") if against else "Expected loss per person")
        style.money_axis(ax.yaxis, currency)
    for i, name in enumerate(robustness.strategies):
        curve = result.isel(strategy=i, alternative=0)
        ax.plot(grid, curve["estimate"], label=style.plain(name), **style.line(i))
        ax.fill_between(grid, curve["lower"], curve["upper"], color=style.colour(i), alpha=0.18, linewidth=0)
    style.threshold_axis(ax, currency, effect_unit)
    ax.margins(x=0)
    style.legend(ax)
    return ax


def robust_region(
    robustness: Robustness,
    wtp: float,
    *,
    comparator: str | None = None,
    currency: str = "",
    ax: Axes | None = None,
) -> Axes:
    """The best strategy over a grid of two settings, or incremental net benefit along one."""
    region = robustness.region(wtp, comparator)
    return one_way(region, currency=currency, ax=ax) if "value" in region.dims else two_way(region, ax=ax)


def action_loss(
    robustness: Robustness, parameter: str, loss: Loss, *, scale: str | None = None, ax: Axes | None = None
) -> Axes:
    """The expected loss of each continuous action under each alternative, and the minimax action."""
    ax, targets = style.axes(ax), robustness.targets(parameter, scale)
    ends = [
        np.quantile(each.values, [0.1, 0.9], weights=each.weights, method="inverted_cdf")
        for each in targets.values()
    ]
    chosen = minimax_action(list(targets.values()), loss)
    actions = np.linspace(min(np.min(ends), chosen["action"]), max(np.max(ends), chosen["action"]), 61)
    for i, (name, target) in enumerate(targets.items()):
        ax.plot(
            actions, [target.risk(loss, each) for each in actions], label=style.plain(name), **style.line(i)
        )
    label = "Minimax" if len(targets) > 1 else "Best action"
    ax.plot(chosen["action"], chosen["expected_loss"], "o", color=style.INK, label=label)
    ax.set(xlabel=style.plain(f"Action, on the scale of {parameter}"), ylabel="Expected loss", ylim=(0, None))
    style.legend(ax)
    return ax
