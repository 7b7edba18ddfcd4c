"""From θ to curves. They need only each model's recorded form, so stored or changed draws will do."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import xarray as xr

from ...core.curves.builders import choose, mixture_cure, of_family, piecewise, spline
from ...core.curves.curve import Curve, as_curve
from ...core.curves.families import Piecewise, Spline
from ...core.curves.form import Covariate, SurvivalForm
from ...core.curves.layout import checked
from ...core.errors import InputError, listing, unknown
from ...core.origin import survival_forms
from .evidence import ONLY_ARM
from .spline import spline_gamma, spline_map


def curve(
    theta: Any,
    name: str | None = None,
    *,
    covariates: Mapping[str, Any] | None = None,
    background: Curve | Literal[False] | None = None,
) -> Curve:
    """The fitted curve over `draw` and `arm`, for the economic engines: `curve(p, "os").sel(arm="New")`.

    A model fitted without arms gives a curve over `draw` alone.

    Args:
        theta: A fit, or the `p` of an economic function.
        name: The endpoint, if θ holds more than one.
        covariates: A value for each covariate of the model: a number, a category, or a DataArray of these
            over `subgroup` or `patient`.
        background: For an excess hazard, the general population's curve, from `hta.curves.population`;
            False gives relative survival.
    """
    forms = forms_in(theta, name)
    if covariates is not None and not isinstance(covariates, Mapping):
        raise InputError(f"covariates must be a dict such as {{'age': 60}}, not {type(covariates).__name__}.")
    excess = any(form.excess for form in forms)
    if excess and background is None:
        raise InputError(
            "This model is of the excess hazard alone. Pass "
            "background=hta.curves.population(life_table, age, "
            "sex) for survival from all causes, or background=False for relative survival."
        )
    if background and not excess:
        raise InputError(
            "This model already covers all causes. To bound its hazard, use curve(...).floor(background)."
        )
    options = []
    for form in forms:
        option = curve_of(theta, form, _covariate_effect(theta, form, covariates or {}))
        options.append(
            option.add_hazard(as_curve(background, "background")) if form.excess and background else option
        )
    found = options[0] if len(forms) == 1 else choose(chosen(theta, forms), options)
    first = variable(theta, forms[0], forms[0].family.parameters[0].name)
    without_arms = "arm" in first.dims and first["arm"].values.tolist() == [ONLY_ARM]
    return found.sel(arm=ONLY_ARM) if without_arms else found


def forms_in(theta: Any, endpoint: str | None) -> list[SurvivalForm]:
    """The models of one endpoint in θ: several if they are averaged."""
    forms = survival_forms(theta) if isinstance(theta, Mapping) else []
    if not forms:
        raise InputError(
            "These draws have no record of a survival model. Pass the result of "
            "hta.fit(hta.survival_model(...)), with its variables under their own names. For parameters from "
            "elsewhere, build the curve with hta.curves, as in hta.curves.weibull(p.shape, p.scale)."
        )
    endpoints = list(dict.fromkeys(form.endpoint for form in forms))
    if endpoint is None and len(endpoints) == 1:
        return forms
    if endpoint not in endpoints:
        raise unknown("endpoint name", endpoint, [each for each in endpoints if each is not None])
    return [form for form in forms if form.endpoint == endpoint]


def curve_of(theta: Any, form: SurvivalForm, effect: Any = None) -> Curve:
    """One model's curve, where covariates add `effect` to the log of its time or hazard ratio."""
    family = form.family
    values = [variable(theta, form, parameter.name) for parameter in family.parameters]
    if family is Spline:
        knots = variable(theta, form, "log_knots")
        log_knots = knots.values.reshape(-1, knots.sizes[form.prefix + "knot"])[0]
        slopes = [values[1].isel({form.prefix + "interval": i}, drop=True) for i in range(len(log_knots) - 1)]
        found = spline(spline_gamma(spline_map(log_knots), values[0], slopes), log_knots)
    elif family is Piecewise:
        found = piecewise(values[0], values[0][form.prefix + "start"].values[1:], dim=form.prefix + "start")
    else:
        found = of_family(family, *values)
    scaled = Curve.time_ratio if family.ratio == "time_ratio" else Curve.hazard_ratio
    if form.joint:
        found = scaled(found, variable(theta, form, family.ratio))
    if effect is not None:
        found = scaled(found, np.exp(effect))
    return mixture_cure(found, variable(theta, form, "cured")) if form.cure else found


def variable(theta: Any, form: SurvivalForm, name: str) -> xr.DataArray:
    """A parameter with the dimensions `arm` and `covariate`, whatever the endpoint calls them."""
    values = theta[form.prefix + name]
    return values.rename(
        {own: dim for dim in ("arm", "covariate") if (own := form.dim(dim)) in values.dims and own != dim}
    )


def chosen(theta: Any, forms: list[SurvivalForm]) -> xr.DataArray:
    """The position among `forms` of the model that each draw of an average uses."""
    if any(form.prefix + "chosen" not in theta for form in forms):
        raise InputError(
            "These draws hold several models of one endpoint: "
            f"{listing(form.label for form in forms)}. Give each "
            "its own name in survival_model, or average them with hta.survival.compare(...).average()."
        )
    flags = xr.concat([theta[form.prefix + "chosen"] for form in forms], "model", join="exact")
    return flags.argmax("model")  # type: ignore[return-value]


def _covariate_effect(theta: Any, form: SurvivalForm, given: Mapping[str, Any]) -> xr.DataArray | None:
    """What the covariates' values add to the log of the time or hazard ratio; None if the model has none."""
    covariates = {covariate.name: covariate for covariate in form.covariates}
    for name in given:
        if name not in covariates:
            raise unknown("covariate", name, covariates)
    lacking = [name for name in covariates if name not in given]
    if lacking:
        raise InputError(
            f"The curve depends on {listing(lacking)}. Give each a value in `covariates`; for the average "
            "over the trial's patients, call hta.survival_curve on the fit itself."
        )
    if not covariates:
        return None
    slopes = variable(theta, form, "covariate_effect")
    centres = variable(theta, form, "covariate_centre")
    effect: Any = 0
    for name, covariate in covariates.items():
        for term, value in _term_values(covariate, given[name]).items():
            centred = value - centres.sel(covariate=term, drop=True)
            effect = effect + slopes.sel(covariate=term, drop=True) * centred
    return effect


def _term_values(covariate: Covariate, value: Any) -> dict[str, Any]:
    """A number as it is, or a category as an indicator for each level but the reference."""
    if not covariate.levels:
        number = value * 1.0 if isinstance(value, xr.DataArray) else value
        return {covariate.name: checked(f"Covariate {covariate.name!r}", number)}
    text = xr.DataArray(value).astype(str)
    for level in np.unique(text.values):
        if level not in covariate.levels:
            raise unknown(f"level of {covariate.name!r}", level, covariate.levels)
    return {
        term: (text == level) * 1.0 for term, level in zip(covariate.terms, covariate.levels[1:], strict=True)
    }
