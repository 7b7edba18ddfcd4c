"""The likelihood of censored and truncated times, written once for PyTensor and for NumPy.

A patient adds log f(t) for an event at t or log S(t) if censored there, less log S(a) if they entered late,
at a. Here f is the density and S the survival.

Arrays end in the axes (arm, cell) of `Cells`. NumPy parameters have a draw axis before these.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import xarray as xr

from ...core.arguments import Floats
from ...core.curves.families import MixtureCure, Piecewise, Spline
from ...core.curves.formulas import TINY
from ...core.curves.special import NUMPY, Array
from ...core.curves.spline import spline_gamma, spline_map
from ..regression.arrays import AsData, as_numpy
from ..regression.cells import Cells
from ..regression.design import Mask
from ..regression.draws import blocks
from .evidence import Survival, arm_position, by_patient

# This keeps the probability of an event in the external evidence above 0, so that its log is finite.
LEAST_EXTERNAL_RISK = 1e-12


class Observations(NamedTuple):
    """Times of one kind, over (arm, cell): the events, the censorings or the late entries."""

    cells: Cells
    are_events: bool
    times: Array
    weights: Array  # the number of patients in each cell, negative for entries
    log_ratio: Array | None  # the log hazard ratio or log time ratio from arm and covariates, if there is any


class Likelihood:
    """The likelihood of a survival model at given values of its parameters.

    Args:
        xp: NumPy's or PyTensor's array functions.
        evidence: The patients and the form of the model.
        parameters: The parameters by their names without the prefix, shaped as in θ.
        data: Brings an array of data into the computation.
        log_survival: Stands in for the family's own formula, where a compiled one is faster.
    """

    def __init__(
        self,
        xp: SimpleNamespace,
        evidence: Survival,
        parameters: Mapping[str, Array],
        data: AsData,
        log_survival: Callable[..., Array] | None = None,
    ) -> None:
        self.xp = xp
        self.evidence = evidence
        self.parameters = parameters
        self.data = data
        self.form = evidence.form
        self.family = evidence.form.family
        self._family_log_survival = log_survival or self.family.log_survival

    def observations(self, *, merged: bool) -> Iterator[Observations]:
        """The events, censorings and late entries. Unless `merged`, each patient has a cell of their own."""
        patients = self.evidence.patients
        # Under an excess hazard no two patients are alike, since each has their own background mortality.
        profile: np.ndarray
        if merged and not self.form.excess:
            profile = self.evidence.covariates.values
        else:
            profile = np.arange(len(patients.time))

        def observed(name: str, chosen: Mask, times: Floats, sign: float, are_events: bool) -> Observations:
            cells = Cells(name, patients.arms, chosen, [times, profile])
            weights = self.data(f"{name}_patients", cells.total(np.full(len(times), sign)))
            cell_times = self.data(f"{name}_times", cells.take(times))
            return Observations(cells, are_events, cell_times, weights, self._log_ratio(cells))

        censored = ~patients.event & (patients.time > 0)
        entered_late = patients.entry > 0
        if patients.event.any():
            yield observed("event", patients.event, patients.time, sign=1.0, are_events=True)
        if censored.any():
            yield observed("censored", censored, patients.time, sign=1.0, are_events=False)
        if entered_late.any():
            yield observed("entry", entered_late, patients.entry, sign=-1.0, are_events=False)

    def by_cell(self, observed: Observations) -> Array:
        """Each cell's log-likelihood, less general-population survival, which no parameter affects."""
        if observed.are_events:
            return observed.weights * self._log_event(observed)
        return observed.weights * self._log_survival(observed.times, observed.log_ratio)

    def external(self) -> Array:
        """The binomial log-likelihood of the external evidence, at the mean covariates.

        Arrays are over (arm, source), and a source counts only in its own arm.
        """
        arms = self.evidence.patients.arms
        sources = self.evidence.external
        in_arm = np.eye(len(arms))[:, [arm_position(arms, source) for source in sources]]
        start = np.array([source.start for source in sources], dtype=float)
        time = np.array([source.time for source in sources], dtype=float)
        survivors = np.array([source.survivors for source in sources], dtype=float)
        patients = np.array([source.patients for source in sources], dtype=float)

        log_share_surviving = self._log_all_cause_survival("time", time) - LEAST_EXTERNAL_RISK
        if start.any():
            starts_later = self.data("external_starts_later", (start > 0).astype(float))
            # The formulas take log t, so a source that starts at 0 borrows its end, and is multiplied by 0.
            at_start = self._log_all_cause_survival("start", np.where(start > 0, start, time))
            log_share_surviving = log_share_surviving - starts_later * at_start
        log_share_with_event = self.xp.log(-self.xp.expm1(log_share_surviving))

        survived = self.data("external_survivors", in_arm * survivors)
        had_event = self.data("external_events", in_arm * (patients - survivors))
        return (survived * log_share_surviving + had_event * log_share_with_event).sum()

    def _log_all_cause_survival(self, name: str, times: Floats) -> Array:
        """log S in each arm at the external evidence's `times`, with any general-population mortality."""
        times_by_arm = np.tile(times, (len(self.evidence.patients.arms), 1))
        modelled = self._log_survival(self.data(f"external_{name}", times_by_arm), self._log_ratio(None))
        if self.evidence.background is None:
            return modelled
        expected = self.evidence.background.survival(times).mean("patient").values
        return modelled + self.data(f"external_background_{name}", np.log(np.maximum(expected, TINY)))

    def _log_survival(self, t: Array, log_ratio: Array | None) -> Array:
        """log S(t) under the model, with any cured share but without the general population's hazard."""
        if log_ratio is None:
            uncured = self._baseline_log_survival(t)
        elif self.family.ratio == "time_ratio":
            uncured = self._baseline_log_survival(self._baseline_time(t, log_ratio))
        else:
            uncured = self._baseline_log_survival(t) * self.xp.exp(log_ratio)
        if self.form.cure:
            return MixtureCure.log_survival(self.xp, self._cured, uncured)
        return uncured

    def _log_event(self, events: Observations) -> Array:
        """log h + log S at the events, where h includes any general-population hazard and S does not."""
        log_density = self._uncured_log_density(events.times, events.log_ratio)
        if self.form.cure:
            log_density = log_density + self.xp.log(1 - self._cured)
        if self.evidence.background is None:
            return log_density
        hazard = self.evidence.background.hazard(by_patient(self.evidence.patients.time)).values
        log_hazard = self.data("background_log_hazard", events.cells.take(np.log(np.maximum(hazard, TINY))))
        from_other_causes = log_hazard + self._log_survival(events.times, events.log_ratio)
        return self.xp.logaddexp(log_density, from_other_causes)

    def _uncured_log_density(self, t: Array, log_ratio: Array | None) -> Array:
        xp, family = self.xp, self.family
        if log_ratio is None:
            return family.log_density(xp, t, *self._arguments)
        if family.ratio == "time_ratio":
            return family.log_density(xp, self._baseline_time(t, log_ratio), *self._arguments) - log_ratio
        log_survival = self._baseline_log_survival(t) * xp.exp(log_ratio)
        return family.log_hazard(xp, t, *self._arguments) + log_ratio + log_survival

    def _baseline_log_survival(self, t: Array) -> Array:
        return self._family_log_survival(self.xp, t, *self._arguments)

    def _baseline_time(self, t: Array, log_ratio: Array) -> Array:
        """t divided by the time ratio. The formulas take its log, which PyTensor cancels against this exp."""
        return self.xp.exp(self.xp.log(t) - log_ratio)

    def _log_ratio(self, cells: Cells | None) -> Array | None:
        """The log time or hazard ratio from arm and covariates. Without `cells`, at the mean covariates."""
        from_arm = None
        if self.form.joint:
            from_arm = self.xp.log(self.parameters[self.family.ratio])[..., None]
        covariates = self.evidence.covariates
        if cells is None or not covariates.names:
            return from_arm
        centred = self.data(f"{cells.name}_covariates", cells.take(covariates.centred()))
        # The covariates are by (arm, cell, covariate), and their effects are the same in every arm and cell.
        slopes = self.parameters["covariate_effect"][..., np.newaxis, np.newaxis, :]
        from_covariates = (centred * slopes).sum(axis=-1)
        return from_covariates if from_arm is None else from_arm + from_covariates

    @property
    def _cured(self) -> Array:
        return self.parameters["cured"][..., None]

    @cached_property
    def _arguments(self) -> list[Array]:
        """The family's parameters, as its formulas take them."""
        if self.family not in (Spline, Piecewise):
            return [self._over_cells(self.parameters[each.name]) for each in self.family.parameters]
        breaks = [self.data(f"break_{i}", value) for i, value in enumerate(self.evidence.breaks)]
        if self.family is Piecewise:
            return [self._elements("rates", len(breaks) + 1), breaks]
        matrix = self.data("spline_map", spline_map(self.evidence.breaks))
        level = self._over_cells(self.parameters["level"])
        return [spline_gamma(matrix, level, self._elements("slopes", len(breaks) - 1)), breaks]

    def _elements(self, name: str, number: int) -> list[Array]:
        """A parameter that has a value for each interval, as a list of those values."""
        return [self._over_cells(self.parameters[name][..., i]) for i in range(number)]

    def _over_cells(self, values: Array) -> Array:
        """A parameter of the family with the axes (arm, cell). If the arms share it, it has neither yet."""
        return values[..., None, None] if self.form.joint else values[..., None]


def pointwise_log_likelihood(evidence: Survival, theta: xr.Dataset) -> Floats:
    """The log-likelihood over draws and patients."""
    patients = evidence.patients
    total = np.zeros((theta.sizes["draw"], len(patients.time)))
    start = 0
    for block in blocks(theta, len(patients.time)):
        stop = start + block.sizes["draw"]
        likelihood = Likelihood(NUMPY, evidence, _own_parameters(block, evidence.form.prefix), as_numpy)
        with np.errstate(all="ignore"):
            for observed in likelihood.observations(merged=False):
                cells = observed.cells
                total[start:stop, cells.patients] += cells.by_patient(likelihood.by_cell(observed))
        start = stop
    if evidence.background is not None:
        # Sampling has no need of general-population survival, but a comparison of models does.
        total -= evidence.background.cumulative_hazard(by_patient(patients.time)).values
        total += evidence.background.cumulative_hazard(by_patient(patients.entry)).values
    return total


def _own_parameters(theta: xr.Dataset, prefix: str) -> dict[str, Floats]:
    """The variables of one model, by their names without its prefix."""
    names = [str(name) for name in theta if str(name).startswith(prefix)]
    return {name.removeprefix(prefix): theta.variables[name].values for name in names}
