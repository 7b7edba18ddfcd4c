"""A survival curve as a value: ask it questions, or derive another from it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from ..arguments import count
from ..errors import InputError, listing, unknown
from ..labels import Labels, Value, laid_out
from .formulas import Added, After, Formula, HazardRatio, Joined, TimeRatio, gain
from .layout import Layout, checked
from .segments import Floored, Waned, integral, smooth_segments
from .special import Array

MAX_CYCLES = 1_000_000
NEVER = 1e9


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """The distribution of the time to an event. Build one with the functions of `hta.curves`.

    Parameters are numbers or DataArrays over any dimensions, such as `draw`, `arm`, `subgroup` and `patient`.
    Results have those dimensions. A list of times adds the dimension `time`; a DataArray adds its own.
    """

    formula: Formula
    description: str

    def __post_init__(self) -> None:
        Layout(self.formula.parameters())

    @property
    def sizes(self) -> dict[str, int]:
        """The dimensions over which the curve varies."""
        return Layout(self.formula.parameters()).sizes

    def __repr__(self) -> str:
        over = ", ".join(f"{dim}: {size:,}" for dim, size in self.sizes.items())
        return f"<Curve {self.description}{f' over ({over})' if over else ''}>"

    def survival(self, times: Any) -> xr.DataArray:
        """S(t), the probability of no event by t."""
        return self._at(times, lambda formula, t: np.exp(-formula.cumulative_hazard(t))).rename("survival")

    def hazard(self, times: Any) -> xr.DataArray:
        """h(t). Where the hazard jumps, it is the value just before t."""
        return self._at(times, lambda formula, t: formula.hazard(t)).rename("hazard")

    def cumulative_hazard(self, times: Any) -> xr.DataArray:
        """H(t) = −log S(t)."""
        return self._at(times, lambda formula, t: formula.cumulative_hazard(t) + 0.0).rename(
            "cumulative_hazard"
        )

    def restricted_mean(self, horizon: Any) -> xr.DataArray:
        """The area under S from 0 to `horizon`: the mean event-free time within it."""

        def area(formula: Formula, stop: Array) -> Array:
            segments = pairwise(smooth_segments(formula, 0.0, stop))
            return sum(
                integral(lambda t: np.exp(-formula.cumulative_hazard(t)), *segment) for segment in segments
            )

        return self._at(horizon, area).rename("restricted_mean")

    def inverse(self, survival: Any) -> xr.DataArray:
        """The time at which S falls to `survival`, or infinity if it never does. 0.5 gives the median."""
        levels = checked("The survival", _along("survival", survival), "between 0 and 1")
        until = min(self.formula.end(), NEVER)
        times = self._apply(levels, lambda formula, level: formula.inverse(-np.log(level), until))
        if until < NEVER:
            self.require_until(float(times.max()))
        return times.where(levels < 1, 0.0).where(levels > 0, np.inf).rename("time")

    def transition_probabilities(
        self, cycles: int, cycle_length: float = 1.0, *, dim: str = "cycle"
    ) -> xr.DataArray:
        """1 − S(k Δ) / S((k − 1) Δ) for k = 1 to `cycles`, as `hta.markov` takes them.

        With `dim="time_in_state"` the curve's clock starts on entry to the state.
        """
        steps = np.arange(1, count("cycles", cycles, most=MAX_CYCLES) + 1)
        length = checked("cycle_length", cycle_length, "above 0")

        def probability(formula: Formula, t: Array) -> Array:
            totals = np.broadcast_to(
                formula.cumulative_hazard(t),
                np.broadcast_shapes(np.shape(formula.cumulative_hazard(0.0)), t.shape),
            )
            return -np.expm1(-np.maximum(gain(np.roll(totals, 1, axis=-1), totals), 0.0))

        if dim in self.sizes:
            raise InputError(f"The curve's parameters already vary over {dim!r}. Use join or wane instead.")
        edges = xr.DataArray(np.append(0, steps) * length, {dim: np.append(0, steps)}, [dim])
        return self._at(edges, probability).isel({dim: slice(1, None)}).rename("probability")

    def sel(self, **labels: Any) -> "Curve":
        """The curve of one arm, subgroup or draw, as in `curve.sel(arm="New")`."""
        layout = Layout(self.formula.parameters())
        for dim, wanted in labels.items():
            if dim not in layout.sizes:
                raise unknown("dimension", dim, layout.sizes)
            known = layout.labels[dim].tolist()
            if missing := set(np.ravel(wanted).tolist()).difference(known):
                raise unknown(dim, missing.pop(), known)

        def selected(values: xr.DataArray) -> xr.DataArray:
            own = [dim for dim in labels if dim in values.dims]
            values = values.assign_coords(
                {dim: layout.labels[dim] for dim in own if dim not in values.coords}
            )
            return values.sel({dim: labels[dim] for dim in own}, drop=True)

        return Curve(self.formula.map(selected), self.description)

    def hazard_ratio(self, ratio: Value) -> "Curve":
        """The hazard multiplied by `ratio` at all times."""
        formula = HazardRatio(self.formula, checked("The hazard ratio", ratio, "above 0"))
        return Curve(formula, f"{self.description} with a hazard ratio")

    def time_ratio(self, ratio: Value) -> "Curve":
        """Every event time multiplied by `ratio`. 1 / 12 turns a curve in months into one in years."""
        formula = TimeRatio(self.formula, checked("The time ratio", ratio, "above 0"))
        return Curve(formula, f"{self.description} with a time ratio")

    def after(self, time: Value) -> "Curve":
        """The further survival of those who reach `time`: S(time + t) / S(time)."""
        time = checked("The time survived", time, "at least 0")
        self.require_until(float(np.max(time)))
        return Curve(After(self.formula, time), f"{self.description} after a time")

    def join(self, later: "Curve", *, at: Value, restart: bool = False) -> "Curve":
        """This curve until `at`, then the hazard of `later`, with no jump in survival.

        `later` is read at the same time t. With `restart` it is read at t − at, which suits a tail that was
        fitted to times counted from the join.
        """
        at = checked("The time of the join", at, "at least 0")
        self.require_until(float(np.max(at)))
        later = as_curve(later, "The curve to join")
        formula = Joined(self.formula, (later if restart else later.after(at)).formula, at)
        return Curve(formula, f"{self.description} joined to ({later.description})")

    def wane(self, towards: "Curve", *, start: Value, stop: Value) -> "Curve":
        """This hazard until `start` and that of `towards` from `stop`, mixed linearly in between.

        The ratio of the hazard to that of `towards` therefore moves from its own value to 1.
        """
        start = checked("The start of waning", start, "at least 0")
        stop = checked("The stop of waning", stop, "at least 0")
        self.require_until(float(np.max(stop)))
        formula = Waned(self.formula, as_curve(towards, "The curve to wane towards").formula, start, stop)
        waned = Curve(formula, f"{self.description} waning to ({towards.description})")
        checked("The length of waning, stop − start,", stop - start, "at least 0")
        return waned

    def floor(self, least: "Curve") -> "Curve":
        """The hazard raised to that of `least` wherever it is lower, as for general-population mortality."""
        formula = Floored(self.formula, as_curve(least, "The floor").formula)
        return Curve(formula, f"{self.description} floored by ({least.description})")

    def add_hazard(self, other: "Curve") -> "Curve":
        """The time to the first of two independent events: hazards add, and survivals multiply."""
        formula = Added(self.formula, as_curve(other, "The hazard to add").formula)
        return Curve(formula, f"{self.description} plus ({other.description})")

    def on_axes(self, labels: Labels, dims: tuple[str, ...], what: str) -> Formula:
        """For engines: the formula with plain parameters that have an axis for each of `dims`."""
        return self.formula.map(lambda values: laid_out(labels.take(values, what, dims), dims))

    def require_until(self, time: float) -> None:
        """Stop if the curve rests on a table that ends before `time`."""
        if time > (end := self.formula.end()) * (1 + 1e-12):
            raise InputError(
                f"The curve ({self.description}) is known only until time {end:g}, but is needed until "
                f"{time:g}. Extend it with .join(tail, at={end:g})."
            )

    def _at(self, times: Any, function: Callable[[Formula, Array], Array]) -> xr.DataArray:
        times = checked("The time", _along("time", times), "at least 0")
        self.require_until(float(np.max(times)))
        return self._apply(times, function)

    def _apply(self, argument: Value, function: Callable[[Formula, Array], Array]) -> xr.DataArray:
        layout = Layout([*self.formula.parameters(), argument])
        with np.errstate(all="ignore"):
            result = function(self.formula.map(layout.plain), np.asarray(layout.plain(argument)))
        return layout.labelled(result)


def as_curve(value: Any, what: str) -> Curve:
    if not isinstance(value, Curve):
        raise InputError(
            f"{what} must be a curve, not {type(value).__name__}. Build one with hta.curves, for instance "
            f"with {listing(['weibull', 'exponential', 'from_survival', 'population'])}."
        )
    return value


def _along(dim: str, given: Any) -> Any:
    """A list as a DataArray along `dim`, labelled by its own values."""
    if isinstance(given, xr.DataArray) or np.ndim(given) == 0:
        return given
    values = np.asarray(given)
    if values.ndim != 1 or not values.size:
        raise InputError(f"The {dim} must be a number, a flat list of numbers or a DataArray.")
    return xr.DataArray(values, {dim: values}, [dim])
