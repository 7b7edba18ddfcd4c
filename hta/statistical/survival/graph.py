"""Times to an event as a PyMC model, with default priors that do not depend on the unit of time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from ...core.arguments import Floats
from ...core.curves.families import Parameter, Piecewise, Spline
from ...core.errors import InputError
from ...core.origin import Origin
from ..built_in import BuiltInModel
from ..regression.cells import Cells
from ..regression.symbolic import PYTENSOR
from ..stated_priors import Priors
from . import compiled
from .compiled.kernels import GOMPERTZ
from .evidence import Survival
from .likelihood import Likelihood, pointwise
from .spline import spline_anchor, spline_map

# Standard deviations of the default priors, on the log scale where the parameter is positive.
WIDE = 2.5
WIDE_WITH_CURE = 1.5
SHAPE_SD = 1.25
NUMBER_SD = 1.5


class SurvivalModel(BuiltInModel[Survival], pm.Model):
    """The model that `hta.survival_model` builds."""

    sums_likelihood = True

    def sampler_settings(self) -> dict[str, Any]:
        """A family's parameters are strongly correlated, and a cured share can bend the posterior sharply."""
        return {"low_rank": True, "target_accept": 0.95 if self.evidence.form.cure else 0.9}

    def origin(self, variable: str) -> Origin:
        form = self.evidence.form
        return Origin(model=f"the survival model “{form.name}”", survival=form)

    def pointwise_log_likelihood(self, posterior: xr.Dataset) -> Floats:
        """By patient. External evidence is not part of it."""
        return pointwise(self.evidence, posterior)


def build(evidence: Survival, given: Mapping[str, Any] | None) -> SurvivalModel:
    """The PyMC model of `evidence`, with the priors that the user has `given` in place of the defaults."""
    form = evidence.form
    priors = Priors(given, form.prefix)
    with SurvivalModel(coords={form.dim("arm"): evidence.patients.arms.labels}) as model:
        derived = _Baseline(evidence, priors).add_to_model()
        if form.cure:
            priors.probability("cured", form.dim("arm"))
        if evidence.covariates.names:
            dim = form.dim("covariate")
            model.add_coord(dim, evidence.covariates.names)
            priors.normal("covariate_effect", 0.0, WIDE / evidence.covariates.scale, dim)
            priors.constant("covariate_centre", evidence.covariates.centre, dim)
        if form.joint:
            derived[form.family.ratio] = _arm_ratios(evidence, priors)
        priors.require_all_used()

        faster = compiled.LOG_SURVIVAL.get(form.family)
        likelihood = Likelihood(PYTENSOR, evidence, priors.variables | derived, priors.data, faster)
        terms = [_total(likelihood, *each) for each in likelihood.sets(merged=True)]
        pm.Potential(form.prefix + "likelihood", sum(terms[1:], terms[0]).sum())
        if evidence.external:
            pm.Potential(form.prefix + "external_likelihood", likelihood.external())
    model.evidence = evidence
    return model


def _total(likelihood: Likelihood, cells: Cells, t: Any, weights: Any, effect: Any) -> Any:
    """The log-likelihood of a set of cells: from the kernel where it applies, else from the formulas."""
    form, family = likelihood.form, likelihood.family
    if family not in compiled.CODES or effect is not None or form.cure or form.excess:
        return likelihood.of_set(cells, t, weights, effect).sum()
    # The family and its scale of time are data, so that families with like priors share compiled code.
    kind = likelihood.data(f"{cells.name}_kind", [float(compiled.CODES[family]), cells.name == "event"])
    times = pt.where(pt.eq(kind[0], GOMPERTZ), t, pt.log(t))
    values = [likelihood.parameters[parameter.name] for parameter in family.sampled_parameters()]
    if len(values) < 3:
        values.append(likelihood.data("no_third_parameter", np.zeros(cells.shape[0])))
    return compiled.Total()(kind, times, weights, *values)[0]


class _Baseline:
    """The family's own parameters, with their priors.

    Defaults are centred on the exponential model that fits all patients, or all events if some are cured.
    """

    def __init__(self, evidence: Survival, priors: Priors) -> None:
        self.evidence, self.form, self.priors = evidence, evidence.form, priors
        patients = evidence.patients
        self.times = patients.time[patients.event] if self.form.cure else patients.time
        self.time_per_event = self.times.sum() / patients.event.sum()
        self.width = WIDE_WITH_CURE if self.form.cure else WIDE
        self.dims = () if self.form.joint else (self.form.dim("arm"),)

    def add_to_model(self) -> dict[str, Any]:
        """Add the parameters to the current model. Those that follow from the others are returned by name."""
        family = self.form.family
        if family is Spline:
            self._spline()
        elif family is Piecewise:
            self._piecewise()
        elif family.typical_time is not None:
            return self._with_typical_time(family.typical_time)
        else:
            for parameter in family.parameters:
                self._parameter(parameter)
        return {}

    def _parameter(self, parameter: Parameter) -> Any:
        name, priors, dims = parameter.name, self.priors, self.dims
        width = self.width + parameter.prior_widening
        match parameter.kind:
            case "shape":
                return priors.lognormal(name, 1.0, SHAPE_SD + parameter.prior_widening, dims)
            case "number":
                return priors.normal(name, parameter.prior_centre, NUMBER_SD + parameter.prior_widening, dims)
            case "time":
                return priors.lognormal(name, self.time_per_event, width, dims)
            case "log time":
                return priors.normal(name, np.log(self.time_per_event), width, dims)
            case "rate" | "power of a rate":
                return priors.lognormal(name, 1 / self.time_per_event, width, dims)
            case "trend":
                spread = max(self.times.std(), self.times.mean() / 10)
                return priors.normal(name, 0.0, 2 / spread, dims)

    def _with_typical_time(self, time: Parameter) -> dict[str, Any]:
        """The typical time is sampled and the last parameter follows, unless that has a prior of its own."""
        family = self.form.family
        first, last = family.parameters
        if {last.name, time.name} <= self.priors.given.keys():
            raise InputError(f"{last.name!r} and {time.name!r} follow from each other. Give one a prior.")
        shape = self._parameter(first)
        if last.name in self.priors.given:
            name, value = time.name, family.to_time(PYTENSOR, shape, self._parameter(last))
        else:
            name, value = last.name, family.from_time(PYTENSOR, shape, self._parameter(time))
        return {name: pm.Deterministic(self.form.prefix + name, value, dims=self.dims)}

    def _spline(self) -> None:
        log_knots, model = self.evidence.breaks, pm.modelcontext(None)
        interval, knot = self.form.prefix + "interval", self.form.prefix + "knot"
        model.add_coord(interval, range(1, len(log_knots)))
        model.add_coord(knot, range(len(log_knots)))
        exponential_level = spline_anchor(log_knots) - np.log(self.time_per_event)
        level = self.priors.normal("level", exponential_level, self.width, self.dims)
        slopes = self.priors.lognormal("slopes", 1.0, 1.0, (*self.dims, interval))
        self.priors.constant("log_knots", log_knots, knot)
        matrix = self.priors.data("spline_map", spline_map(log_knots))
        gamma = pt.concatenate([level[..., None], slopes], axis=-1) @ matrix.T
        pm.Deterministic(self.form.prefix + "gamma", gamma, dims=(*self.dims, knot))

    def _piecewise(self) -> None:
        start = self.form.prefix + "start"
        pm.modelcontext(None).add_coord(start, [0.0, *self.evidence.breaks.tolist()])
        self.priors.lognormal("rates", 1 / self.time_per_event, self.width, (*self.dims, start))


def _arm_ratios(evidence: Survival, priors: Priors) -> Any:
    """The time or hazard ratio of each arm against the first."""
    form = evidence.form
    dim = form.dim("later_arm")
    pm.modelcontext(None).add_coord(dim, evidence.patients.arms.labels[1:])
    effect = priors.normal("arm_effect", 0.0, WIDE, dim)
    ratios = pt.exp(pt.concatenate([[0.0], effect]))
    return pm.Deterministic(form.prefix + form.family.ratio, ratios, dims=form.dim("arm"))
