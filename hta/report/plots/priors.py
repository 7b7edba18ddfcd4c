"""Plots of priors and of how well a model predicts its data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ... import priors
from . import style

MOST_LABELS = 25
# Each curve's place among the house style's series, in the order of the legend.
SERIES = {"prior": 1, "posterior": 0, "likelihood": 6}


def prior_posterior(
    source: Any, parameter: str | None = None, *, ax: Axes | None = None, **data: float
) -> Axes:
    """Plot the prior, the likelihood and the posterior of one parameter.

    Args:
        source: A conjugate prior, or a θ from `hta.fit` in this process, as for `hta.priors.prior_posterior`.
        parameter: For a θ, the name of one element, such as `"p[A]"`. For a prior, a label for the axis.
        ax: The axes to draw on; by default new ones.
        **data: With a prior, the study as `hta.priors.update` takes it.

    Returns:
        The axes.

    Examples:
        >>> ax = hta.plots.prior_posterior(hta.dist.beta(3, 9), "Response rate", events=6, n=10)  # invented
        >>> ax.get_legend_handles_labels()[1]
        ['Prior', 'Posterior', 'Likelihood']
    """
    curves = priors.prior_posterior(source, parameter, **data)
    ax = style.axes(ax)
    for name, series in SERIES.items():
        if curves[name].notna().any():
            ax.plot(curves.index, curves[name], label=name.capitalize(), **style.line(series))
    shade = style.colour(SERIES["posterior"])
    ax.fill_between(curves.index, curves["posterior"], color=shade, alpha=0.15, linewidth=0)
    top = min(curves.max().max(), 2 * curves["posterior"].max())  # A vague prior can rise without limit.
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
    """Plot each observation against the interval that the model predicts for it.

    Args:
        source: A PyMC model, to check its prior. Or its θ from `hta.fit`, to check its posterior.
        statistic: A function such as `np.mean`, which must take `axis`, to summarise each observed variable.
        level: The probability inside the interval.
        seed: Fixes the random numbers.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Examples:
        A prior that expects a risk near 0.1 predicts the first arm of this invented trial but not the second.

        >>> trial = pd.DataFrame({"arm": ["Old", "New"], "events": [4, 30], "n": [40, 40]})
        >>> model = hta.models.proportions(trial, group="arm", priors={"p": hta.dist.uniform(0.05, 0.15)})
        >>> hta.plots.predictive_check(model).get_legend_handles_labels()[1]
        ['Predicted, 95%', 'Observed', 'Observed, outside']
    """
    table = priors.predictive_check(source, statistic, level=level, seed=seed)
    has_labels = len(table) <= MOST_LABELS
    if not has_labels:
        table = table.sort_values(["predicted", "observed"])
    ax = style.axes(ax, height=max(2.2, 1.2 + 0.25 * min(len(table), MOST_LABELS)))
    rows = np.arange(len(table))
    ax.hlines(
        rows,
        table["lower"],
        table["upper"],
        style.colour(0),
        linewidth=6 if has_labels else max(0.5, 170 / len(table)),
        alpha=0.35,
        label=f"Predicted, {level * 100:g}%",
    )

    def mark(chosen: np.ndarray, label: str, marker: str, colour: str) -> None:
        if chosen.any():
            size = 5 if has_labels else 2.5
            ax.plot(
                table["observed"][chosen], rows[chosen], marker, color=colour, markersize=size, label=label
            )

    is_outside = ((table["observed"] < table["lower"]) | (table["observed"] > table["upper"])).to_numpy()
    mark(~is_outside, "Observed", "o", style.INK)
    mark(is_outside, "Observed, outside", "D", style.colour(1))

    if has_labels:
        ax.set_yticks(rows, map(style.plain, table.index))
    else:
        ax.set(yticks=[], ylabel="Observations, by predicted value")
    ax.set(xlabel="Value", ylim=(len(table) - 0.3, -0.7))
    style.legend(ax)
    return ax
