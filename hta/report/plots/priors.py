"""Plots of priors and of how well a model predicts its data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ... import priors
from . import style

MOST_LABELS = 25


def prior_posterior(
    source: Any, parameter: str | None = None, *, ax: Axes | None = None, **data: float
) -> Axes:
    """The prior, likelihood and posterior of one parameter; arguments as for `priors.prior_posterior`."""
    curves = priors.prior_posterior(source, parameter, **data)
    ax = style.axes(ax)
    for index, name in [(1, "prior"), (0, "posterior"), (6, "likelihood")]:
        if curves[name].notna().any():
            ax.plot(curves.index, curves[name], label=name.capitalize(), **style.line(index))
    ax.fill_between(curves.index, curves["posterior"], color=style.colour(0), alpha=0.15, linewidth=0)
    top = min(curves.max().max(), 2 * curves["posterior"].max())  # a vague prior can have a pole
    ax.set(xlabel=style.plain(curves.index.name), ylabel="Density", ylim=(0, 1.05 * top))
    ax.margins(x=0)
    style.legend(ax)
    return ax


def predictive_check(
    source: Any,
    statistic: Callable[..., Any] | None = None,
    *,
    level: float = 0.95,
    seed: int = 1,
    ax: Axes | None = None,
) -> Axes:
    """Each observation against its predictive interval: the prior's for a model, the posterior's for a θ."""
    table = priors.predictive_check(source, statistic, level=level, seed=seed)
    labelled = len(table) <= MOST_LABELS
    if not labelled:
        table = table.sort_values(["predicted", "observed"])
    ax, rows = (
        style.axes(ax, height=max(2.2, 1.2 + 0.25 * min(len(table), MOST_LABELS))),
        np.arange(len(table)),
    )
    width = 6 if labelled else max(0.5, 170 / len(table))
    ax.hlines(
        rows,
        table["lower"],
        table["upper"],
        style.colour(0),
        linewidth=width,
        alpha=0.35,
        label=f"Predicted, {level * 100:g}%",
    )
    outside = ((table["observed"] < table["lower"]) | (table["observed"] > table["upper"])).to_numpy()
    for chosen, label, marker, colour in [
        (~outside, "Observed", "o", style.INK),
        (outside, "Observed, outside", "D", style.colour(1)),
    ]:
        if chosen.any():
            ax.plot(
                table["observed"][chosen],
                rows[chosen],
                marker,
                color=colour,
                markersize=5 if labelled else 2.5,
                label=label,
            )
    if labelled:
        ax.set_yticks(rows, map(style.plain, table.index))
    else:
        ax.set(yticks=[], ylabel="Observations, by predicted value")
    ax.set(xlabel="Value", ylim=(len(table) - 0.3, -0.7))
    style.legend(ax)
    return ax
