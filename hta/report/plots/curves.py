"""Survival curves with their uncertainty."""

from collections.abc import Mapping
from itertools import product
from math import prod

import numpy as np
from matplotlib.axes import Axes

from ...core.arguments import choice, tails
from ...core.curves.curve import Curve, as_curve
from ...core.curves.layout import checked
from ...core.draws import draw_weights
from ...core.errors import InputError, listing
from ...core.monte_carlo import Sampling
from ...core.time_units import YEARS_IN
from . import style

POINTS = 200
MOST_LINES = 40


def survival_curves(
    curves: Curve | Mapping[str, Curve],
    horizon: float,
    *,
    show: str = "survival",
    level: float = 0.95,
    time_unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot survival curves, or their hazards, with their uncertainty.

    Each curve has a line for its mean over the draws, or one for each of its arms or subgroups. If it has
    several draws, a band shows the interval at each time.

    Args:
        curves: A curve from `hta.curves` or a survival model, or several by the names for the legend.
        horizon: The last time to show, in the unit of the first curve that has one.
        show: "survival", "hazard" or "cumulative_hazard".
        level: The probability within each interval.
        time_unit: The label of the time axis; by default that unit. It does not convert the times.
        ax: The axes to draw on. By default there is a new figure.

    Returns:
        The axes.

    Examples:
        Two invented curves. At ten years, survival is exp(−2) and exp(−1).

        >>> control = hta.curves.exponential(0.2)
        >>> ax = hta.plots.survival_curves({"Control": control, "Treated": control.hazard_ratio(0.5)}, 10)
        >>> {line.get_label(): round(float(line.get_ydata()[-1]), 3) for line in ax.lines}
        {'Control': 0.135, 'Treated': 0.368}
    """
    quantity = choice("quantity", show, ("survival", "hazard", "cumulative_hazard"))
    bounds = tails(level)
    times = np.linspace(0, checked("The horizon", horizon, "above 0"), POINTS + 1)
    if quantity == "hazard":
        times = times[1:]  # A hazard may be infinite at time 0.
    named_curves = curves if isinstance(curves, Mapping) else {"": curves}
    lines = []
    unit = None
    for name, given in named_curves.items():
        curve = as_curve(given, f"Curve {name!r}")
        if curve.time_unit in YEARS_IN:
            unit = unit or curve.time_unit
            curve = curve.in_unit(str(unit))
        lines += _lines(name, curve)
    if time_unit is None:
        time_unit = f"{unit or 'year'}s".capitalize()

    ax = style.axes(ax)
    has_band = False
    for i, (label, curve) in enumerate(lines):
        values = getattr(curve, quantity)(times)
        draws = values.values.reshape(-1, len(times))
        sampling = Sampling.of(draws[:, :1], weights=draw_weights(values))
        ax.plot(times, sampling.mean(draws), label=style.plain(label), **style.line(i))
        if len(draws) > 1:
            lower, upper = sampling.quantile(draws, bounds)
            ax.fill_between(times, lower, upper, color=style.colour(i), alpha=0.15, lw=0)
            has_band = True

    y_label = quantity.replace("_", " ").capitalize()
    if has_band:
        y_label += f" (mean and {100 * level:g}% interval)"
    ax.set(xlabel=style.plain(time_unit), ylabel=y_label, xlim=(0, horizon))
    ax.set_ylim(0, 1.02 if quantity == "survival" else None)
    style.legend(ax)
    return ax


def _lines(name: str, curve: Curve) -> list[tuple[str, Curve]]:
    """A label and a curve for each arm or subgroup of `curve`. Those curves vary only by draw."""
    sizes = {dim: size for dim, size in curve.sizes.items() if dim != "draw"}
    count = prod(sizes.values())
    if count > MOST_LINES:
        raise InputError(
            f"A curve has {count:,} lines over {listing(sizes)}, and a plot holds at most {MOST_LINES}. "
            "Pick some with .sel()."
        )
    labelled = curve.survival(0)  # Any result has the curve's labels.
    labels_by_dim = [labelled[dim].values.tolist() for dim in sizes]
    lines = []
    for labels in product(*labels_by_dim):
        label = ", ".join(str(part) for part in (name, *labels) if part != "")
        selection = dict(zip(sizes, labels, strict=True))
        lines.append((label, curve.sel(**selection)))
    return lines
