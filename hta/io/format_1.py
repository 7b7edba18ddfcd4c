"""The migration of parameters that were stored in format 1.

Format 1 held a parameter's record as loose attributes, and the form of a survival or trial model in the names
of its variables. Its `weibull_ph` scale was in units of time, and its gamma had a mean but no rate.
"""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ..core.curves.form import Covariate, SurvivalForm
from ..core.draws import element_names
from ..core.origin import ATTRIBUTE, Calibration, Diagnostics, Origin, TrialForm, attach_all

RECORD_ATTRIBUTES = ("distribution", "source", "lower", "upper", "sampler", "calibration")
# The families that format 1 could hold, with the parameters that it gave them.
FAMILIES = {
    "exponential": ("rate",),
    "weibull": ("shape", "scale"),
    "weibull_ph": ("shape", "scale"),
    "gompertz": ("shape", "rate"),
    "lognormal": ("meanlog", "sdlog"),
    "loglogistic": ("shape", "scale"),
    "gamma": ("shape", "mean"),
    "generalised_gamma": ("mu", "sigma", "q"),
    "spline": ("level", "slopes"),
    "piecewise": ("rates",),
}
SURVIVAL_VARIABLE = re.compile(
    rf"(?:(?P<endpoint>.+?)_)??(?P<family>{'|'.join(FAMILIES)})(?P<size>\d*)"
    r"(?P<cure>_cure)?(?P<joint>_joint)?(?P<excess>_excess)?_(?P<parameter>[a-z]+)"
)
# The variables from which a shift in a trial's missing effects is worked out.
TRIAL_VARIABLES = ("mean_cost", "mean_effect", "cost_on_effect", "share_missing")
# A mixture's `model` was described as in "0 = Base (0.7), 1 = Pessimistic (0.3)".
MODEL_IN_MIXTURE = re.compile(r"(?:^|, )\d+ = (.*?) \([\d.e+-]+\)(?=, \d+ = |$)")


def from_format_1(theta: xr.Dataset) -> xr.Dataset:
    """Bring up to date a θ that hta 0.1 made and that you stored yourself, by pickling or `to_netcdf`.

    `hta.load` does this for its own files. Every draw is kept. A `weibull_ph` scale becomes `time_scale`, and
    flexsurv's `scale` and the gamma's `rate` are added.

    Args:
        theta: The parameters θ, as a Dataset. One that is up to date already comes back as it is.

    Returns:
        θ, with a record on each variable that hta had described.

    Examples:
        >>> described = {"distribution": "Gamma", "source": "Invented"}
        >>> old = xr.Dataset({"cost": ("draw", [90.0, 110.0], described)})
        >>> hta.origins(hta.io.from_format_1(old)).loc["cost", "source"]
        'Invented'
    """
    if any(ATTRIBUTE in values.attrs for values in theta.data_vars.values()):
        return theta
    theta = theta.copy()
    origins = {}
    for name, values in theta.data_vars.items():
        # A variable with neither has only attributes that its user wrote.
        if "distribution" in values.attrs or "sampler" in values.attrs:
            origins[str(name)] = _origin(values)
            values.attrs = {key: value for key, value in values.attrs.items() if key not in RECORD_ATTRIBUTES}

    for form in _survival_forms(theta):
        _add_flexsurv_parameter(theta, origins, form)
        for name in map(str, theta.data_vars):
            if _belongs_to(form, name):
                origin = origins.get(name, Origin())
                origins[name] = replace(origin, model=f"the survival model “{form.name}”", survival=form)

    trial = _trial_form(theta)
    if trial is not None:
        for name in TRIAL_VARIABLES:
            if name in theta:
                origins[name] = replace(origins.get(name, Origin()), trial=trial)
    return attach_all(theta, origins)


def _origin(values: xr.DataArray) -> Origin:
    stated = values.attrs
    distribution = stated.get("distribution", "")
    origin = Origin(distribution=distribution, source=stated.get("source", ""))
    if "lower" in stated and "upper" in stated:
        origin = replace(origin, support=(float(np.min(stated["lower"])), float(np.max(stated["upper"]))))
    if "sampler" in stated:
        origin = replace(origin, diagnostics=_diagnostics(json.loads(stated["sampler"]), values))
    if "calibration" in stated:
        calibration = json.loads(stated["calibration"])
        calibration["log_marginal_likelihood"] = calibration.pop("log_evidence", None)
        origin = replace(origin, calibration=Calibration(**calibration))
    if values.name == "model":
        origin = replace(origin, choice_among=MODEL_IN_MIXTURE.findall(distribution))
    if origin.source == "Meta-analysis":
        origin = replace(origin, model="the meta-analysis")
    if values.name in ("mean_cost", "mean_effect") and origin.diagnostics and "arm" in values.dims:
        origin = replace(origin, model="the trial model")
    return origin


def _diagnostics(stated: dict[str, Any], values: xr.DataArray) -> Diagnostics | None:
    """They were recorded for the elements that were fitted, of which the variable may hold only some."""
    fitted, present = stated.pop("elements"), element_names("", values)
    if fitted != present and set(present) <= set(fitted):
        for statistic in ("r_hat", "ess_bulk", "ess_tail"):
            by_element = dict(zip(fitted, stated[statistic], strict=True))
            stated[statistic] = [by_element[element] for element in present]
    return Diagnostics(**stated) if len(stated["r_hat"]) == len(present) else None


def _trial_form(theta: xr.Dataset) -> TrialForm | None:
    """The form of θ's trial model, if it has one. Normal costs were known by their `cost_sd`."""
    if not all(name in theta for name in ("mean_cost", "mean_effect", "cost_on_effect")):
        return None
    return TrialForm(
        cost_link="identity" if "cost_sd" in theta else "log",
        zero_cost_hurdle="cost_zero_intercept" in theta,
        constant_cost_arm="cost_varies" in theta,
    )


def _survival_forms(theta: xr.Dataset) -> list[SurvivalForm]:
    forms = []
    for name in map(str, theta.data_vars):
        match = SURVIVAL_VARIABLE.fullmatch(name)
        if match is None or match["parameter"] != FAMILIES[match["family"]][0]:
            continue
        size = int(match["size"]) if match["size"] else None
        traits = {trait: bool(match[trait]) for trait in ("cure", "joint", "excess")}
        form = SurvivalForm(match["family"], match["endpoint"], size, **traits)  # type: ignore[arg-type]
        complete = all(form.prefix + parameter in theta for parameter in FAMILIES[form.family_name])
        # Every fitted model had arms, which tells it from a user's own "weibull_shape" and "weibull_scale".
        if complete and any(
            _belongs_to(form, str(key)) and form.dim("arm") in theta[key].dims for key in theta
        ):
            forms.append(replace(form, covariates=_covariates(theta, form)))
    return forms


def _belongs_to(form: SurvivalForm, name: str) -> bool:
    """Whether a variable is one of a model's, and not of a model whose name is longer."""
    own = {parameter.name for parameter in (*form.family.parameters, *form.family.sampled_parameters())}
    own |= {"log_knots", "cured", "covariate_effect", "covariate_centre", "arm_effect", form.family.ratio}
    return name.startswith(form.prefix) and name.removeprefix(form.prefix) in own


def _covariates(theta: xr.Dataset, form: SurvivalForm) -> tuple[Covariate, ...]:
    """From the labels of the coefficients: "age" for a number, and "stage=III vs I" for a category."""
    if form.prefix + "covariate_effect" not in theta:
        return ()
    levels: dict[str, list[str]] = {}
    for term in map(str, theta[form.dim("covariate")].values):
        category = re.fullmatch(r"(.*?)=(.*) vs (.*)", term)
        if category is None:
            levels[term] = []
        else:
            name, level, reference = category.groups()
            levels.setdefault(name, [reference]).append(level)
    return tuple(Covariate(name, tuple(own)) for name, own in levels.items())


def _add_flexsurv_parameter(theta: xr.Dataset, origins: dict[str, Origin], form: SurvivalForm) -> None:
    """Keep the stored time under its own name, and work out the parameter that flexsurv has in its place."""
    family = form.family
    if family.typical_time is None:
        return
    shape, last = form.variables
    stored = form.prefix + FAMILIES[form.family_name][-1]
    time = form.prefix + family.typical_time.name
    theta[time] = theta[stored]
    origins[time] = origins.get(stored, Origin())
    theta[last] = family.from_time(np, theta[shape], theta[time]).drop_attrs()
    origins[last] = Origin(distribution="Derived from other parameters", source=origins[time].source)
