"""A fitted model's log densities at its own draws, for reweighting and model comparison.

Each function takes θ from one fit, or its `Fit`, and answers for all of that fit's draws in their order.
`data` gives other values to `pm.Data`, by name. Nothing is compiled, and the model is left as it was.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..core.arguments import Floats
from ..core.errors import InputError, listing
from .built_in import BuiltInModel
from .fitted import fit_of
from .fitting import Fit


def log_density(theta: Any, data: Mapping[str, Any] | None = None, *, model: Any = None) -> Floats:
    """log p(θ, y) at each draw, on the variables' own scales; −inf outside the support.

    `model` is an alternative with the same free variables, such as one with other priors.
    """
    return sum(log_terms(theta, data, model=model).values(), np.zeros(1))


def log_terms(theta: Any, data: Mapping[str, Any] | None = None, *, model: Any = None) -> dict[str, Floats]:
    """The terms of `log_density`: one for each free variable, observed variable and Potential."""
    fit = fit_of(theta)
    densities = fit.densities if model is None else _alternative(fit, model)
    with densities.structure.using_data(data):
        return densities.totals(arrays_of(fit))


def log_likelihood(theta: Any) -> xr.Dataset:
    """The log density of each observation at each draw, with a variable for each observed one.

    A Potential called `likelihood` or `<name>_likelihood` counts too, element by element. A built-in model
    whose Potentials hold sums gives the separate terms through its `pointwise_log_likelihood`.
    """
    fit = fit_of(theta)
    structure = fit.structure
    structure.require_roles()
    if not structure.likelihood:
        raise InputError("The model has no likelihood. Give one of its variables observed= data.")
    summed = sums_likelihood(fit)
    pointwise = {}
    with structure.using_data():
        if structure.observed or not summed:
            pointwise = fit.densities.pointwise(arrays_of(fit))
        if summed:
            pointwise = {each.name: pointwise[each.name] for each in structure.observed}
            pointwise["likelihood"] = fit.model.pointwise_log_likelihood(fit.posterior)
    return structure.labelled(pointwise).assign_coords(fit.posterior["draw"].coords)


def sums_likelihood(fit: Fit) -> bool:
    """Whether the model's graph holds its likelihood as one sum, and not observation by observation."""
    return isinstance(fit.model, BuiltInModel) and fit.model.sums_likelihood


def arrays_of(fit: Fit) -> dict[str, np.ndarray]:
    return {str(name): values.values for name, values in fit.posterior.data_vars.items()}


def _alternative(fit: Fit, model: Any) -> Any:
    from .engine.densities import Densities
    from .engine.forward import ForwardSampler
    from .engine.structure import Structure

    structure = Structure(model)
    ours, theirs = ({each.name for each in side.free} for side in (fit.structure, structure))
    if ours != theirs:
        raise InputError(
            f"The models must share their free variables, but only one has {listing(sorted(ours ^ theirs))}."
        )
    before = fit.structure
    for name in ours:
        labels = [[side.coords.get(dim) for dim in side.dims.get(name, ())] for side in (before, structure)]
        if labels[0] != labels[1]:
            raise InputError(f"The two models must give {name!r} the same labels, in the same order.")
    return Densities(ForwardSampler(structure))
