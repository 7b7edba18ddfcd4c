"""A trial as a PyMC model, with default priors that take their scale from the data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from ...core.arguments import Floats
from ...core.errors import unknown
from ...core.origin import Origin
from ..built_in import BuiltInModel
from ..regression.symbolic import PYTENSOR
from ..stated_priors import Priors
from .evidence import Measure, Trial
from .families import LogNormal, Normal
from .joint import Joint
from .pointwise import log_likelihood

MISSING = ["effect", "cost", "both"]
FEW_VALUES = 3


class TrialModel(BuiltInModel[Trial], pm.Model):
    """The model that `hta.trial_model` builds."""

    sums_likelihood = True

    def origin(self, variable: str) -> Origin:
        return Origin(model="the trial model")

    def pointwise_log_likelihood(self, posterior: xr.Dataset) -> Floats:
        return log_likelihood(self.evidence, posterior)


def build(trial: Trial, shared: Sequence[str], given: Mapping[str, Any] | None) -> TrialModel:
    with TrialModel(coords={"arm": trial.arms.labels}) as model:
        parameters = _Parameters(trial, shared, Priors(given))
        joint = Joint(PYTENSOR, trial, parameters.values, parameters.priors.data)
        pm.Potential("likelihood", pt.add(*(term.sum() for _, term in joint.log_likelihood(merged=True))))
        effects, costs = joint.population_means()
        pm.Deterministic("mean_effect", effects, dims="arm")
        pm.Deterministic("mean_cost", costs, dims="arm")
        if not trial.complete.all():
            _missing_shares(trial, parameters.priors)
    model.evidence = trial
    return model


class _Parameters:
    """Adds every parameter to the model, and holds them in `values` in the shapes that `Joint` takes."""

    def __init__(self, trial: Trial, shared: Sequence[str], priors: Priors) -> None:
        self.trial, self.shared, self.priors = trial, shared, priors
        self.values: dict[str, Any] = {}
        self.by_arm: list[str] = []
        if np.isnan(trial.covariates.values).any():
            self._imputed()
        for measure in trial.measures:
            self._outcome(measure)
        priors.require_all_used()
        for name in set(shared) - set(self.by_arm):
            raise unknown("parameter to share between arms", name, self.by_arm)

    def _outcome(self, measure: Measure) -> None:
        role, family, priors = measure.role, measure.family, self.priors
        location, dispersion = _estimates(self.trial, measure)
        # What counts as a large change on the scale of the link.
        unit = 2.5 * dispersion if isinstance(family, Normal) else np.ones_like(dispersion)
        if self.trial.adjusts[role]:
            names = [self.trial.covariates.names[i] for i in self.trial.adjusts[role]]
            pm.modelcontext(None).add_coord(f"{role}_covariate", names)
        self._by_arm(priors.normal, f"{role}_intercept", location, 2 * unit)
        self._by_arm(priors.lognormal, f"{role}_{family.dispersion}", dispersion, 1.5)
        self._slopes(measure, role, unit)
        if self.trial.sites is not None:
            self._sites(measure, float(unit.mean()))
        for mass in measure.masses:
            self._by_arm(priors.log_odds, f"{measure.hurdle_name(mass)}_intercept")
            self._slopes(measure, measure.hurdle_name(mass), np.full_like(unit, 2.0))
        if role in self.trial.selection:
            self._by_arm(priors.log_odds, f"{role}_missing_intercept")
            self._covariate_slopes(measure, f"{role}_missing", 1.0)
            name = f"{role}_missing_on_value"
            self.values[name] = priors.stated(name, self.trial.selection[role])

    def _slopes(self, measure: Measure, name: str, unit: Floats) -> None:
        self._covariate_slopes(measure, name, float(unit.mean()))
        if measure is self.trial.cost:
            self._by_arm(self.priors.normal, f"{name}_on_effect", 0 * unit, unit / _effect_spread(self.trial))

    def _covariate_slopes(self, measure: Measure, name: str, unit: float) -> None:
        if used := self.trial.adjusts[measure.role]:
            sd, dims = unit / self.trial.covariates.scale[used], f"{measure.role}_covariate"
            self.values[f"{name}_slope"] = self.priors.normal(f"{name}_slope", 0.0, sd, dims)

    def _by_arm(self, prior: Any, name: str, *settings: Any) -> None:
        self.by_arm.append(name)
        if name in self.shared:
            self.values[name] = prior(name, *map(np.mean, settings))[None, None]
        else:
            self.values[name] = prior(name, *settings, dims="arm")[:, None]

    def _sites(self, measure: Measure, unit: float) -> None:
        """Intercepts that add up to zero. They are centred where sites are large, and scaled where small."""
        sites, role, priors = self.trial.sites, measure.role, self.priors
        assert sites is not None
        pm.modelcontext(None).add_coord("site", sites.labels)
        sd = priors.half_normal(f"{role}_site_sd", unit / 2)
        noise = priors.data(
            f"{role}_site_noise", _link_spread(measure) / np.sqrt(measure.seen.sum() / len(sites))
        )
        ratio = pt.sqrt(1 + (sd / noise) ** 2)
        raw = pm.ZeroSumNormal(f"{role}_site_raw", sigma=ratio, dims="site")
        self.values[f"{role}_by_site"] = pm.Deterministic(f"{role}_by_site", raw * sd / ratio, dims="site")

    def _imputed(self) -> None:
        """Missing covariates, in standard deviations from the mean: the prediction from those observed."""
        covariates = self.trial.covariates
        rows, columns = np.nonzero(np.isnan(covariates.values))
        cells = [f"{covariates.names[j]}, patient {i + 1}" for i, j in zip(rows, columns, strict=True)]
        pm.modelcontext(None).add_coord("missing_covariate", cells)
        observed = np.isfinite(covariates.values).sum(axis=0)[columns]
        sd = np.sqrt((observed + 1) / (observed - 1))
        self.values["imputed_covariates"] = self.priors.normal(
            "imputed_covariates", 0.0, sd, "missing_covariate"
        )


def _estimates(trial: Trial, measure: Measure) -> tuple[Floats, Floats]:
    """Rough locations and dispersions by arm. An arm with few values takes the dispersion of all arms."""
    pooled = measure.values[measure.continuous]
    usual = measure.family.estimate(pooled) if len(np.unique(pooled)) > 1 else (0.0, 1.0)
    found = []
    for arm in range(len(trial.arms)):
        own = measure.values[measure.continuous & (trial.arms.codes == arm)]
        found.append(measure.family.estimate(own) if len(np.unique(own)) >= FEW_VALUES else usual)
    location, dispersion = np.array(found, dtype=float).T
    return location, dispersion


def _effect_spread(trial: Trial) -> Floats:
    effect = trial.effect
    deviations = np.nan_to_num(effect.values - trial.arm_means(effect)[trial.arms.codes])
    spread = np.sqrt(trial.arms.total(deviations**2) / trial.arms.total(effect.seen))
    return np.maximum(spread, spread.mean() / 4)


def _link_spread(measure: Measure) -> float:
    """Roughly, the noise in one patient's outcome on the scale of the link."""
    dispersion = measure.family.estimate(measure.values[measure.continuous])[1]
    return dispersion if isinstance(measure.family, Normal | LogNormal) else dispersion**-0.5


def _missing_shares(trial: Trial, priors: Priors) -> None:
    """The share of each arm without an effect, a cost or both, which pattern-mixture analyses need."""
    total, no_effect, no_cost = trial.arms.total, ~trial.effect.seen, ~trial.cost.seen
    incomplete = total(~trial.complete)
    split = np.column_stack([total(no_effect), total(no_cost), total(no_effect & no_cost)])
    pm.modelcontext(None).add_coord("missing", MISSING)
    share = pm.Beta(
        "share_incomplete",
        1 + priors.data("incomplete_by_arm", incomplete, "arm"),
        1 + priors.data("complete_by_arm", total(trial.complete), "arm"),
        dims="arm",
    )
    within = priors.data("missing_split", split / np.maximum(incomplete, 1)[:, None], ("arm", "missing"))
    if not np.isnan(trial.flat_cost).all():
        priors.constant("cost_varies", np.isnan(trial.flat_cost) * 1.0, "arm")
    pm.Deterministic("share_missing", share[:, None] * within, dims=("arm", "missing"))
