"""Fitted survival models against the patients that they were fitted to.

Each plot takes one fit, a `hta.survival.Comparison`, or a dict of fits by label. One fit is drawn with a band
for each arm. Several are drawn as a line each, which reads best for one `arm` at a time.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from ...core.arguments import Floats, tails
from ...core.curves.layout import checked
from ...core.errors import unknown
from ...statistical.fitted import evidence_of
from ...statistical.regression.cross_validation import some_draws
from ...statistical.survival.comparison import Comparison
from ...statistical.survival.curves import forms_in
from ...statistical.survival.evidence import Survival
from ...statistical.survival.nonparametric import binned_hazard, product_limit
from ...statistical.survival.population import evidence_for, hazard_curve, survival_curve
from . import style

POINTS = 120
DRAWS = 400


def kaplan_meier(
    fits: Any,
    horizon: float | None = None,
    *,
    arm: Any = None,
    name: str | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Posterior mean survival over the Kaplan-Meier curves, extrapolated to `horizon`."""
    plot = _Overlay(fits, name, arm, ax)
    times = plot.time_axis(horizon) * np.linspace(0, 1, POINTS + 1) ** 1.5
    for i, look in plot.observed("Kaplan-Meier"):
        steps = product_limit(plot.patients, i)
        plot.ax.step([0, *steps["time"]], [1, *steps["survival"]], where="post", **look)
    plot.fitted(survival_curve, times, level)
    plot.ax.set(ylabel="Survival", ylim=(0, 1.02))
    return plot.finished()


def hazard(
    fits: Any,
    horizon: float | None = None,
    *,
    arm: Any = None,
    name: str | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Posterior mean hazards over the observed rates of events, extrapolated to `horizon`."""
    plot, highest = _Overlay(fits, name, arm, ax), 0.0
    times = plot.time_axis(horizon) * np.linspace(0.02, 1, POINTS) ** 1.5
    for i, look in plot.observed("Observed rate"):
        edges, rates = binned_hazard(plot.patients, i)
        plot.ax.stairs(rates, edges, baseline=None, **look)
        highest = max(highest, np.nanmax(rates))
    plot.fitted(hazard_curve, times, level)
    # Some hazards are unbounded at 0 or at the horizon, and would flatten all else.
    plot.ax.set(ylabel="Hazard", ylim=(0, min(plot.ax.get_ylim()[1], 3 * highest or np.inf)))
    return plot.finished()


def log_cumulative_hazard(
    fits: Any, *, arm: Any = None, name: str | None = None, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """log(−log S) against log time. Straight lines suggest a Weibull; parallel ones, proportional hazards."""
    plot = _Overlay(fits, name, arm, ax)
    for i, look in plot.observed("Kaplan-Meier"):
        steps = product_limit(plot.patients, i).query("0 < survival < 1")
        plot.ax.step(steps["time"], np.log(-np.log(steps["survival"])), where="post", **look)
    limits, patients = plot.ax.get_ylim(), plot.patients
    times = np.geomspace(patients.time[patients.event].min(), patients.time.max(), POINTS)
    plot.fitted(survival_curve, times, level, lambda s: np.log(-np.log(np.clip(s, 1e-300, 1 - 1e-15))))
    plot.ax.set(xscale="log", ylabel="Log cumulative hazard", ylim=(limits[0] - 0.5, limits[1] + 0.5))
    decades = np.log10(times[-1] / times[0])
    plot.ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
    plot.ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    plot.ax.xaxis.set_minor_formatter(NullFormatter())
    return plot.finished()


class _Overlay:
    def __init__(self, fits: Any, name: str | None, arm: Any, ax: Axes | None) -> None:
        if isinstance(fits, Comparison):
            fits = {evidence_of(theta, Survival).form.title: theta for theta in fits.fits.values()}
        several = isinstance(fits, Mapping) and not isinstance(fits, xr.Dataset) and fits
        self.fits: Mapping[str, xr.Dataset] = fits if several else {"": fits}
        first = next(iter(self.fits.values()))
        self.patients = evidence_for(first, forms_in(first, name)[0]).patients
        labels = self.patients.arms.labels
        self.arms = {i: label for i, label in enumerate(labels) if arm is None or str(label) == str(arm)}
        if not self.arms:
            raise unknown("arm", arm, labels)
        self.name, self.ax = name, style.axes(ax)

    def time_axis(self, horizon: float | None) -> float:
        """Set the axis, mark where the data end if it goes further, and give its end."""
        end = self.patients.time.max()
        horizon = checked("The horizon", end if horizon is None else horizon, "above 0")
        if horizon > end:
            self.ax.axvline(end, color=style.GREY, linewidth=0.8, linestyle=":", label="End of follow-up")
        self.ax.set_xlim(0, horizon)
        return horizon

    def observed(self, what: str) -> Iterator[tuple[int, dict[str, Any]]]:
        for position, (i, label) in enumerate(self.arms.items()):
            colour = style.colour(i) if len(self.fits) == 1 else style.INK
            dashes = "-" if len(self.fits) == 1 else style.line(position)["linestyle"]
            yield (
                i,
                {
                    "color": colour,
                    "linestyle": dashes,
                    "linewidth": 0.9,
                    "zorder": 3,
                    "label": self._label(what, label),
                },
            )

    def fitted(
        self, predict: Any, times: Floats, level: float, scale: Callable[[Any], Any] = np.asarray
    ) -> None:
        for model, (title, theta) in enumerate(self.fits.items()):
            values = predict(some_draws(theta, DRAWS, seed=1), times, name=self.name)
            for position, (i, label) in enumerate(self.arms.items()):
                draws = values.sel(arm=label).values
                look: dict[str, Any]
                if len(self.fits) == 1:
                    look = style.line(i) | {
                        "linestyle": "--",
                        "label": self._label(f"Model, {100 * level:g}% band", label),
                    }
                    band = scale(np.quantile(draws, tails(level), axis=0))
                    self.ax.fill_between(times, *band, color=style.colour(i), alpha=0.15, linewidth=0)
                else:
                    look = style.line(model if len(self.arms) == 1 else position)
                    look |= {
                        "color": style.colour(model),
                        "linewidth": 1.4,
                        "label": None if position else style.plain(title),
                    }
                self.ax.plot(times, scale(draws.mean(axis=0)), **look)

    def finished(self) -> Axes:
        self.ax.set_xlabel(
            style.plain(f"Time ({self.patients.column})" if self.patients.column != "time" else "Time")
        )
        style.legend(self.ax)
        return self.ax

    def _label(self, what: str, arm: Any) -> str:
        return style.plain(f"{arm}: {what}" if len(self.patients.arms) > 1 else what)
