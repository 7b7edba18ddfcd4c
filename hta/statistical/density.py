"""A fitted model's log densities at its own draws, for reweighting and model comparison.

Each function takes θ from one fit, or its `Fit`, and answers for all of that fit's draws in their order.
`data` gives other values to `pm.Data`, by name. Nothing is compiled, and the model is left as it was.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..core.arguments import Floats
from ..core.errors import InputError, listing
from .built_in import BuiltInModel
from .fitted import fit_of
from .fitting import Fit

if TYPE_CHECKING:
    from .engine.densities import Densities


def log_density(theta: Any, data: Mapping[str, Any] | None = None, *, model: Any = None) -> Floats:
    """log p(θ, y) at each draw, on the variables' own scales; −∞ outside the support.

    `model` is an alternative with the same free variables, such as one with other priors.
    """
    return sum(log_terms(theta, data, model=model).values(), np.zeros(1))


def log_terms(theta: Any, data: Mapping[str, Any] | None = None, *, model: Any = None) -> dict[str, Floats]:
    """The terms of `log_density`: one for each free variable, observed variable and Potential."""
    fit = fit_of(theta)
    densities = fit.densities if model is None else _densities_of_alternative(fit, model)
    with densities.structure.using_data(data):
        return densities.totals(arrays_of(fit))


def log_likelihood(theta: Any) -> xr.Dataset:
    """How likely is each observation under each draw of the parameters?

    This is the pointwise log likelihood, from which cross-validation starts. A Potential called `likelihood`
    or `<name>_likelihood` counts too, element by element. The built-in network, survival and trial models
    give a term for each study or patient, under the name `likelihood`.

    Args:
        theta: The result of `hta.fit` in this process, or a θ or PSA that includes it and no other fit.

    Returns:
        A variable for each observed one, over `draw` and its own dimensions. It has all the draws of the fit,
        in their order.

    Examples:
        One patient, who had the event, has a likelihood equal to the risk.

        >>> trial = pd.DataFrame({"events": [1], "n": [1]})  # invented
        >>> theta = hta.fit(hta.models.proportions(trial))
        >>> (pointwise,) = hta.comparison.log_likelihood(theta).values()
        >>> bool(np.allclose(np.exp(pointwise.squeeze()), theta["p"]))
        True
    """
    fit = fit_of(theta)
    structure = fit.structure
    structure.require_roles()
    if not structure.likelihood:
        raise InputError("The model has no likelihood. Give one of its variables observed= data.")
    with structure.using_data():
        if sums_likelihood(fit):
            pointwise = _terms_of_summed_likelihood(fit)
        else:
            pointwise = fit.densities.pointwise(arrays_of(fit))
    return structure.labelled(pointwise).assign_coords(fit.posterior["draw"].coords)


def sums_likelihood(fit: Fit) -> bool:
    """Whether the model's graph holds its likelihood as one sum, and not observation by observation."""
    return isinstance(fit.model, BuiltInModel) and fit.model.sums_likelihood


def arrays_of(fit: Fit) -> dict[str, np.ndarray]:
    """The draws of each variable of a fit, helper variables included, without their labels."""
    return {str(name): values.values for name, values in fit.posterior.data_vars.items()}


def _terms_of_summed_likelihood(fit: Fit) -> dict[str, Floats]:
    """A built-in model's own terms, after those of any observed variables that the user has added to it."""
    terms = {}
    if fit.structure.observed:
        in_graph = fit.densities.pointwise(arrays_of(fit))
        terms = {each.name: in_graph[each.name] for each in fit.structure.observed}
    terms["likelihood"] = fit.model.pointwise_log_likelihood(fit.posterior)
    return terms


def _densities_of_alternative(fit: Fit, model: Any) -> "Densities":
    """The densities of another model, if the fit's draws can be passed to them."""
    from .engine.densities import Densities
    from .engine.forward import ForwardSampler
    from .engine.structure import Structure

    def labels(structure: Structure, name: str) -> list[Any]:
        return [structure.coords.get(dim) for dim in structure.dims.get(name, ())]

    alternative = Structure(model)
    names = {each.name for each in fit.structure.free}
    unshared = names ^ {each.name for each in alternative.free}
    if unshared:
        raise InputError(
            f"The models must share their free variables, but only one has {listing(sorted(unshared))}."
        )
    for name in sorted(names):
        if labels(fit.structure, name) != labels(alternative, name):
            raise InputError(f"The two models must give {name!r} the same labels, in the same order.")
    return Densities(ForwardSampler(alternative))
