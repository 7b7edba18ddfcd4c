"""Checks of a trial model: its predictions against the data, and its assumption about missing outcomes."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ...core.arguments import choice, tails
from ...statistical.fitted import evidence_of
from ...statistical.trial.evidence import Trial
from ...statistical.trial.pointwise import predict
from . import style

POINTS = 300
MOST_REPLICATED_VALUES = 2_000_000


def trial_predictive(
    theta: xr.Dataset,
    outcome: str = "cost",
    *,
    level: float = 0.95,
    currency: str = "£",
    effect_unit: str = "QALY",
    seed: int = 1,
    ax: Axes | None = None,
) -> Axes:
    """Each arm's observed distribution of "cost" or "effect", in the band that the model predicts."""
    trial, role = evidence_of(theta, Trial), choice("outcome", outcome, ("cost", "effect"))
    observed = getattr(trial, role).values
    draws = int(np.clip(MOST_REPLICATED_VALUES // len(observed), 40, 400))
    replicated = predict(theta, draws=draws, seed=seed)[role].values
    both = np.array([np.nanquantile(each, [0.005, 0.995]) for each in (observed, replicated)])
    margin = 0.03 * np.ptp(both)
    grid = np.linspace(both.min() - margin, both.max() + margin, POINTS)
    ax = style.axes(ax)
    for i, arm in enumerate(trial.arms.labels):
        own = trial.arms.codes == i
        band = np.nanquantile([_share_below(each, grid) for each in replicated[:, own]], tails(level), axis=0)
        ax.fill_between(grid, band[0], band[1], step="post", color=style.colour(i), alpha=0.18, linewidth=0)
        ax.step(
            grid, _share_below(observed[own], grid), where="post", label=style.plain(arm), **style.line(i)
        )
    if role == "cost":
        style.money_axis(ax.xaxis, currency)
    ax.set_xlabel("Cost" if role == "cost" else style.plain(f"Effect ({effect_unit})"))
    ax.set(ylabel="Share of patients at or below", xlim=grid[[0, -1]], ylim=(0, 1.02))
    style.legend(ax, f"Observed, with the\n{100 * level:g}% predictive band")
    return ax


def tipping_point(analysis: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """The result of `hta.trial.tipping_point`: the chance of being cost-effective, by shift."""
    ax, arm, comparator = style.axes(ax, height=4.5), analysis.attrs["arm"], analysis.attrs["comparator"]
    x, y = analysis["shift"], analysis["comparator_shift"]
    probability, benefit = analysis["estimate"].T, analysis["incremental_net_benefit"].T
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    ax.contourf(x, y, probability, [-1e-9, *levels, 1 + 1e-9], cmap="RdBu", vmin=-0.5, vmax=1.5)
    ax.clabel(
        ax.contour(x, y, probability, [0.05, 0.25, 0.75, 0.95], colors=style.GREY, linewidths=0.6),
        fontsize=8,
        colors=style.INK,
    )
    ax.plot(
        [],
        [],
        color=style.GREY,
        linewidth=0.6,
        label=style.plain(f"Probability that\n{arm}\nis cost-effective"),
    )
    if benefit.min() < 0 < benefit.max():
        ax.contour(x, y, benefit, [0], colors=style.INK, linewidths=1.8)
        ax.plot([], [], color=style.INK, linewidth=1.8, label="Decision changes")
    ax.plot(0, 0, "o", color=style.INK, label="As modelled")
    ax.set_xlabel(style.plain(f"Shift in the missing effects: {arm}"))
    ax.set_ylabel(style.plain(f"Shift in the missing effects: {comparator}"))
    style.legend(ax)
    return ax


def _share_below(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    seen = np.sort(values[~np.isnan(values)])
    return np.searchsorted(seen, grid, side="right") / (len(seen) or np.nan)
