"""From θ to curves. Only the names and labels of θ's variables are read, so any chunk of draws will do."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import xarray as xr

from ...core.curves.builders import choose, mixture_cure
from ...core.curves.curve import Curve, as_curve
from ...core.curves.layout import checked
from ...core.errors import InputError, listing, unknown
from .evidence import ONLY_ARM
from .families import spline_gamma, spline_map
from .form import Form, forms_in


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
    first = variable(theta, forms[0], forms[0].family.parameters[0])
    without_arms = "arm" in first.dims and first["arm"].values.tolist() == [ONLY_ARM]
    return found.sel(arm=ONLY_ARM) if without_arms else found


def curve_of(theta: Any, form: Form, effect: Any = None) -> Curve:
    """One model's curve, where covariates add `effect` to the log of its time or hazard ratio."""
    family = form.family
    values = [variable(theta, form, name) for name in family.parameters]
    if family.name == "spline":
        knots = variable(theta, form, "log_knots")
        log_knots = knots.values.reshape(-1, knots.sizes[form.prefix + "knot"])[0]
        slopes = [values[1].isel({form.prefix + "interval": i}, drop=True) for i in range(len(log_knots) - 1)]
        found = family.curve(spline_gamma(spline_map(log_knots), values[0], slopes), log_knots)
    elif family.name == "piecewise":
        found = family.curve(
            values[0], values[0][form.prefix + "start"].values[1:], dim=form.prefix + "start"
        )
    else:
        found = family.curve(*values)
    scaled = Curve.time_ratio if family.accelerated else Curve.hazard_ratio
    if form.joint:
        found = scaled(found, variable(theta, form, family.ratio))
    if effect is not None:
        found = scaled(found, np.exp(effect))
    return mixture_cure(found, variable(theta, form, "cured")) if form.cure else found


def variable(theta: Any, form: Form, name: str) -> xr.DataArray:
    """A parameter with the dimensions `arm` and `covariate`, whatever the endpoint calls them."""
    values = theta[form.prefix + name]
    return values.rename(
        {own: dim for dim in ("arm", "covariate") if (own := form.dim(dim)) in values.dims and own != dim}
    )


def chosen(theta: Any, forms: list[Form]) -> xr.DataArray:
    """The position among `forms` of the model that each draw of an average uses."""
    if any(form.prefix + "chosen" not in theta for form in forms):
        raise InputError(
            "These draws hold several models of one endpoint: "
            f"{listing(form.label for form in forms)}. Give each "
            "its own name in survival_model, or average them with hta.survival.compare(...).average()."
        )
    flags = xr.concat([theta[form.prefix + "chosen"] for form in forms], "model", join="exact")
    return flags.argmax("model")  # type: ignore[return-value]


def _covariate_effect(theta: Any, form: Form, given: Mapping[str, Any]) -> xr.DataArray | None:
    adjusted = form.prefix + "covariate_effect" in theta
    terms = (
        [str(each) for each in variable(theta, form, "covariate_effect")["covariate"].values]
        if adjusted
        else []
    )
    values: dict[str, Any] = {}
    for name, value in given.items():
        if name in terms:
            values[name] = checked(
                f"Covariate {name!r}", value * 1.0 if isinstance(value, xr.DataArray) else value
            )
        else:
            values |= _indicators(name, value, terms)
    if lacking := [term for term in terms if term not in values]:
        names = dict.fromkeys(term.partition("=")[0] for term in lacking)
        raise InputError(
            f"The curve depends on {listing(names)}. Give each a value in "
            "`covariates`; for the average over the "
            "trial's patients, call hta.survival_curve on the fit itself."
        )
    if not terms:
        return None
    slopes, centre = (variable(theta, form, f"covariate_{each}") for each in ("effect", "centre"))
    return sum(
        slopes.isel(covariate=i, drop=True) * (values[term] - centre.isel(covariate=i, drop=True))
        for i, term in enumerate(terms)
    )  # type: ignore[return-value]


def _indicators(name: str, value: Any, terms: list[str]) -> dict[str, Any]:
    """A category as its indicators. The reference level, which has none, is in the names of the others."""
    own = {
        term: term.removeprefix(f"{name}=").rpartition(" vs ")
        for term in terms
        if term.startswith(f"{name}=")
    }
    if not own:
        raise unknown("covariate", name, dict.fromkeys(term.partition("=")[0] for term in terms))
    text = xr.DataArray(value).astype(str)
    reference = next(iter(own.values()))[2]
    levels = [reference, *(parts[0] for parts in own.values())]
    for stray in set(text.values.flat) - set(levels):
        raise unknown(f"level of {name!r}", stray, levels)
    return {term: (text == parts[0]) * 1.0 for term, parts in own.items()}
