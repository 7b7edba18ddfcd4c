"""The likelihood of censored and truncated times, written once for PyTensor and for NumPy.

Arrays end in the axes (arm, cell). NumPy parameters have a draw axis before these.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ...core.arguments import Floats
from ...core.curves.families import MixtureCure, Piecewise
from ...core.curves.special import Array
from ..regression.arrays import NUMPY, blocks
from ..regression.cells import Cells
from .evidence import Survival, arm_position
from .spline import spline_gamma, spline_map


class Likelihood:
    """`parameters` maps names, without their prefix, to values shaped as in θ.

    `data(name, array)` brings an array into the computation: as it is for NumPy, as `pm.Data` for PyTensor.
    `log_survival` stands in for the family's own formula, where a compiled one is faster.
    """

    def __init__(
        self,
        xp: Any,
        evidence: Survival,
        parameters: Mapping[str, Array],
        data: Callable[[str, Any], Array],
        log_survival: Callable[..., Array] | None = None,
    ) -> None:
        self.xp, self.evidence, self.parameters, self.data = xp, evidence, parameters, data
        self.form, self.family = evidence.form, evidence.form.family
        self._log_survival = log_survival or self.family.log_survival

    def sets(self, *, merged: bool) -> Iterator[tuple[Cells, Array, Array, Array | None]]:
        """The events, the censored and the late entries: their cells, times, weights and `effect`s.

        Unless `merged`, each patient has a cell of their own.
        """
        patients, everyone = self.evidence.patients, np.arange(len(self.evidence.patients.time))
        keys = [self.evidence.covariates.values] if merged and not self.form.excess else [everyone]
        for name, chosen, times, sign in (
            ("event", patients.event, patients.time, 1.0),
            ("censored", ~patients.event & (patients.time > 0), patients.time, 1.0),
            ("entry", patients.entry > 0, patients.entry, -1.0),
        ):
            if chosen.any():
                cells = Cells(name, patients.arms, chosen, [times, *keys])
                weights = self.data(f"{name}_patients", cells.total(np.full(len(times), sign)))
                yield cells, self.data(f"{name}_times", cells.take(times)), weights, self._effect(cells)

    def of_set(self, cells: Cells, t: Array, weights: Array, effect: Array | None) -> Array:
        """Each cell's log-likelihood, less general-population survival, which no parameter affects."""
        return weights * (
            self._log_event(cells, t, effect) if cells.name == "event" else self.log_survival(t, effect)
        )

    def external(self) -> Array:
        """The binomial log-likelihood of the external evidence, at the mean covariates."""
        xp, arms, listed = self.xp, self.evidence.patients.arms, self.evidence.external
        in_arm = np.eye(len(arms))[:, [arm_position(arms, each) for each in listed]]
        start, time, survivors, patients = (
            np.array([getattr(each, name) for each in listed], dtype=float)
            for name in ("start", "time", "survivors", "patients")
        )

        def log_survival(name: str, times: Floats) -> Array:
            total = self.log_survival(self.data(f"external_{name}", times + 0 * in_arm), self._effect(None))
            if self.evidence.background is None:
                return total
            expected = self.evidence.background.survival(times).mean("patient").values
            return total + self.data(f"external_background_{name}", np.log(np.maximum(expected, 1e-300)))

        log_share = log_survival("time", time) - 1e-12
        if start.any():
            later = self.data("external_starts_later", (start > 0) * 1.0)
            log_share = log_share - later * log_survival("start", np.where(start > 0, start, time))
        lived = self.data("external_survivors", in_arm * survivors)
        died = self.data("external_events", in_arm * (patients - survivors))
        return (lived * log_share + died * xp.log(-xp.expm1(log_share))).sum()

    def log_survival(self, t: Array, effect: Array | None) -> Array:
        if effect is None:
            uncured = self._log_survival(self.xp, t, *self._arguments)
        elif self.family.ratio == "time_ratio":
            uncured = self._log_survival(self.xp, self._slowed(t, effect), *self._arguments)
        else:
            uncured = self._log_survival(self.xp, t, *self._arguments) * self.xp.exp(effect)
        return MixtureCure.log_survival(self.xp, self._cured, uncured) if self.form.cure else uncured

    def _log_event(self, cells: Cells, t: Array, effect: Array | None) -> Array:
        xp = self.xp
        if effect is None:
            density = self._baseline_density(t)
        elif self.family.ratio == "time_ratio":
            density = self._baseline_density(self._slowed(t, effect)) - effect
        else:
            log_survival = self._log_survival(xp, t, *self._arguments) * xp.exp(effect)
            density = self.family.log_hazard(xp, t, *self._arguments) + effect + log_survival
        if self.form.cure:
            density = density + xp.log(1 - self._cured)
        if self.evidence.background is None:
            return density
        hazard = self.evidence.background.hazard(
            xr.DataArray(self.evidence.patients.time, dims="patient")
        ).values
        log_hazard = self.data("background_log_hazard", cells.take(np.log(np.maximum(hazard, 1e-300))))
        return xp.logaddexp(density, log_hazard + self.log_survival(t, effect))

    def _baseline_density(self, t: Array) -> Array:
        return self.family.log_density(self.xp, t, *self._arguments)

    def _slowed(self, t: Array, effect: Array) -> Array:
        # The formulas take the log again, and PyTensor cancels the two.
        return self.xp.exp(self.xp.log(t) - effect)

    def _effect(self, cells: Cells | None) -> Array | None:
        """The log time or hazard ratio from arm and covariates, if there is any."""
        parts, covariates = [], self.evidence.covariates
        if self.form.joint:
            parts.append(self.xp.log(self.parameters[self.family.ratio])[..., None])
        if covariates.names and cells is not None:
            centred = self.data(f"{cells.name}_covariates", cells.take(covariates.values - covariates.centre))
            parts.append((centred * self.parameters["covariate_effect"][..., None, None, :]).sum(axis=-1))
        return sum(parts[1:], parts[0]) if parts else None

    @property
    def _cured(self) -> Array:
        return self.parameters["cured"][..., None]

    @cached_property
    def _arguments(self) -> list[Array]:
        """The family's parameters, as its formulas take them."""
        breaks = self.evidence.breaks

        def column(values: Array) -> Array:
            return values[..., None, None] if self.form.joint else values[..., None]

        def columns(name: str, number: int) -> list[Array]:
            return [column(self.parameters[name][..., i]) for i in range(number)]

        if self.form.size is None:
            return [column(self.parameters[each.name]) for each in self.family.parameters]
        points = [self.data(f"break_{i}", value) for i, value in enumerate(breaks)]
        if self.family is Piecewise:
            return [columns("rates", len(breaks) + 1), points]
        matrix, slopes = self.data("spline_map", spline_map(breaks)), columns("slopes", len(breaks) - 1)
        return [spline_gamma(matrix, column(self.parameters["level"]), slopes), points]


def pointwise(evidence: Survival, theta: xr.Dataset) -> Floats:
    """The log-likelihood over draws and patients."""
    patients, prefix = evidence.patients, evidence.form.prefix
    total, first = np.zeros((theta.sizes["draw"], len(patients.time))), 0
    for block in blocks(theta, len(patients.time)):
        parameters = {
            str(name).removeprefix(prefix): values.values
            for name, values in block.items()
            if str(name).startswith(prefix)
        }
        rows = total[first : first + block.sizes["draw"]]
        first += len(rows)
        likelihood = Likelihood(NUMPY, evidence, parameters, lambda _, values: values)
        with np.errstate(all="ignore"):
            for cells, *inputs in likelihood.sets(merged=False):
                rows[:, cells.patients] += cells.by_patient(likelihood.of_set(cells, *inputs))
    if evidence.background is not None:
        for times, sign in ((patients.time, -1), (patients.entry, 1)):
            total += sign * evidence.background.cumulative_hazard(xr.DataArray(times, dims="patient")).values
    return total
