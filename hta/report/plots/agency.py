"""Plots of the results of `hta.agency`."""

import pandas as pd
from matplotlib.axes import Axes

from ...agency.budget import TOTAL
from . import style

MOST_YEARS_LABELLED = 20


def budget_impact(table: pd.DataFrame, *, currency: str = "", ax: Axes | None = None) -> Axes:
    """Plot the extra spending in each year as a bar, with its credible interval.

    Args:
        table: A result of `hta.agency.budget_impact`, or some of its rows. The total is not drawn.
        currency: A symbol or code for the axis.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Examples:
        >>> table = hta.agency.budget_impact(  # invented costs and numbers
        ...     {"Usual care": 100, "Drug": 1_000}, treated=2_000, uptake={"Drug": [0.1, 0.3]}, years=2
        ... )
        >>> ax = hta.plots.budget_impact(table, currency="£")
        >>> [round(bar.get_height()) for bar in ax.patches]
        [180000, 540000]
    """
    ax = style.axes(ax)
    yearly = table.drop(index=TOTAL, errors="ignore").rename(index=int).sort_index()
    years = yearly.index
    ax.bar(years, yearly["impact"], width=0.6, color=style.colour(5))
    ax.vlines(years, yearly["lower"], yearly["upper"], color=style.INK, linewidth=1.4)
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    ax.set_xticks(years[:: 1 + len(years) // MOST_YEARS_LABELLED])
    ax.grid(False, axis="x")
    style.money_axis(ax.yaxis, currency)
    ax.set(xlabel="Year", ylabel="Extra spending")
    return ax
