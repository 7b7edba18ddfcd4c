"""Checks of a trial model: its predictions against the data, and its assumption about missing outcomes."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ...core.arguments import Floats, choice, tails
from ...core.errors import InputError
from ...core.psa import PSA
from ...statistical.fitted import evidence_of
from ...statistical.trial.evidence import Trial
from ...statistical.trial.pointwise import predict
from ..effect_words import EffectWords
from . import style

POINTS = 300
# A large trial is replicated fewer times.
MOST_REPLICATED_VALUES = 2_000_000
FEWEST_REPLICATIONS = 40
MOST_REPLICATIONS = 400
# The axis covers the values between these quantiles, so that an outlier does not squeeze the rest.
SHOWN_QUANTILES = [0.005, 0.995]

TIPPING_POINT_HEIGHT = 4.5  # inches
# The outer edges lie just beyond 0 and 1, so that a probability of exactly 0 or 1 is shaded too.
SHADED_PROBABILITIES = [-1e-9, 0.05, 0.25, 0.5, 0.75, 0.95, 1 + 1e-9]
LABELLED_PROBABILITIES = [0.05, 0.25, 0.75, 0.95]


def trial_predictive(
    theta: xr.Dataset | PSA,
    outcome: str = "cost",
    *,
    level: float = 0.95,
    currency: str = "£",
    effect_unit: str = "QALY",
    seed: int = 1,
    ax: Axes | None = None,
) -> Axes:
    """Plot each arm's observed distribution of cost or effect, in the band that the model predicts.

    The lines are cumulative distributions. One that leaves its band shows that the model does not fit.

    Args:
        theta: The fit of a `trial_model` from this process, or a θ or PSA that includes it.
        outcome: "cost" or "effect".
        level: The probability within the band at each value.
        currency: A symbol or code for the axis of costs.
        effect_unit: The unit of effect, in the singular.
        seed: Fixes the replications of the trial that give the band.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Examples:
        The costs of these simulated patients are skewed, and a few of their effects are missing.

        >>> rng = np.random.default_rng(1)
        >>> patients = pd.DataFrame({"arm": ["Old", "New"] * 100, "cost": rng.gamma(1, 1_000, 200)})
        >>> patients["effect"] = np.where(patients.index < 10, np.nan, rng.normal(0.6, 0.1, 200))
        >>> ax = hta.plots.trial_predictive(hta.fit(hta.trial_model(patients)), "cost")
        >>> ax.get_xlabel(), ax.get_legend_handles_labels()[1]
        ('Cost', ['Old', 'New'])
    """
    trial = evidence_of(theta, Trial)
    outcome = choice("outcome", outcome, ("cost", "effect"))
    observed = trial.cost.values if outcome == "cost" else trial.effect.values
    draws = int(np.clip(MOST_REPLICATED_VALUES // trial.patients, FEWEST_REPLICATIONS, MOST_REPLICATIONS))
    replicated = predict(theta, draws=draws, seed=seed)[outcome].values
    grid = _values_to_show(observed, replicated)

    ax = style.axes(ax)
    for i, arm in enumerate(trial.arms.labels):
        in_arm = trial.arms.codes == i
        by_replication = [_share_at_or_below(values, grid) for values in replicated[:, in_arm]]
        lower, upper = np.nanquantile(by_replication, tails(level), axis=0)
        ax.fill_between(grid, lower, upper, step="post", color=style.colour(i), alpha=0.18, linewidth=0)
        shares = _share_at_or_below(observed[in_arm], grid)
        ax.step(grid, shares, where="post", label=style.plain(arm), **style.line(i))
    if outcome == "cost":
        style.money_axis(ax.xaxis, currency)
        ax.set_xlabel("Cost")
    else:
        ax.set_xlabel(style.plain(f"Effect ({EffectWords.for_plot(effect_unit, trial.better).unit})"))
    ax.set(ylabel="Share of patients at or below", xlim=(grid[0], grid[-1]), ylim=(0, 1.02))
    style.legend(ax, f"Observed, with the\n{100 * level:g}% predictive band")
    return ax


def tipping_point(analysis: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Plot the probability that an arm is cost-effective, as the missing effects shift in each of two arms.

    A heavy line shows where the expected incremental net benefit is zero, and so where the decision changes.

    Args:
        analysis: The result of `hta.trial.tipping_point`.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Examples:
        In this invented trial, a fifth of the effects are missing.

        >>> patients = pd.DataFrame({"arm": ["Old", "New"] * 100, "cost": [800, 1800, 1200, 2200] * 50})
        >>> patients["effect"] = [0.5, 0.6, 0.5, 0.6, 0.7, 0.8, 0.7, 0.8, np.nan, np.nan] * 20
        >>> analysis = hta.trial.tipping_point(hta.fit(hta.trial_model(patients)), 20_000)
        >>> hta.plots.tipping_point(analysis).get_xlabel()
        'Shift in the missing effects: New'
    """
    if not isinstance(analysis, xr.Dataset) or "comparator_shift" not in analysis.dims:
        raise InputError("Plot a result of hta.trial.tipping_point.")
    ax = style.axes(ax, height=TIPPING_POINT_HEIGHT)
    arm = analysis["arm"].item()
    comparator = analysis["comparator"].item()
    x, y = analysis["shift"], analysis["comparator_shift"]
    probability = analysis["estimate"].transpose("comparator_shift", "shift")
    benefit = analysis["incremental_net_benefit"].transpose("comparator_shift", "shift")

    # Only the pale middle of the colour map is used, so that the lines stand out.
    ax.contourf(x, y, probability, SHADED_PROBABILITIES, cmap="RdBu", vmin=-0.5, vmax=1.5)
    contours = ax.contour(x, y, probability, LABELLED_PROBABILITIES, colors=style.GREY, linewidths=0.6)
    ax.clabel(contours, fontsize=8, colors=style.INK)
    # A legend cannot show contours, so an empty line stands for each kind.
    label = style.plain(f"Probability that\n{arm}\nis cost-effective")
    ax.plot([], [], color=style.GREY, linewidth=0.6, label=label)
    if benefit.min() < 0 < benefit.max():
        ax.contour(x, y, benefit, [0], colors=style.INK, linewidths=1.8)
        ax.plot([], [], color=style.INK, linewidth=1.8, label="Decision changes")
    ax.plot(0, 0, "o", color=style.INK, label="As modelled")
    ax.set_xlabel(style.plain(f"Shift in the missing effects: {arm}"))
    ax.set_ylabel(style.plain(f"Shift in the missing effects: {comparator}"))
    style.legend(ax)
    return ax


def _values_to_show(observed: Floats, replicated: Floats) -> Floats:
    """An even grid over nearly all the observed and replicated values, with a small margin."""
    ends = np.array([np.nanquantile(observed, SHOWN_QUANTILES), np.nanquantile(replicated, SHOWN_QUANTILES)])
    margin = 0.03 * np.ptp(ends)
    return np.linspace(ends.min() - margin, ends.max() + margin, POINTS)


def _share_at_or_below(values: Floats, grid: Floats) -> Floats:
    """The cumulative distribution of the values that are not missing. It is NaN if all are."""
    present = np.sort(values[~np.isnan(values)])
    if not len(present):
        return np.full(len(grid), np.nan)
    return np.searchsorted(present, grid, side="right") / len(present)
