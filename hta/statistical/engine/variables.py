"""Distributions as PyMC variables, and PyMC variables in words."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import constant_fold

from ...core.errors import InputError
from ..dist.base import UNNAMED, Distribution
from ..dist.families import Uniform
from ..dist.joint import Dirichlet
from ..dist.mixture import Mixture
from .arrays import Program
from .structure import Structure

PYMC_NAMES = {"MultivariateNormal": "MvNormal"}


def prior_variable(prior: Distribution, name: str, **options: Any) -> Any:
    """`prior` in the current model. Each parameter is a `pm.Data` called `<name>_<parameter>`."""
    model = pm.modelcontext(None)
    if prior.labels:
        own = [f"{name}_dim_0" if dim == UNNAMED else dim for dim in prior.labels]
        dims = options.setdefault("dims", own)
        for dim, labels in zip(np.atleast_1d(dims).tolist()[-len(own) :], prior.labels.values(), strict=True):
            known = model.coords.get(dim)
            if known is None:
                model.add_coord(dim, labels.tolist())
            elif labels.tolist() not in (list(known), list(range(len(known)))):
                raise InputError(f"The prior for {name!r} must be labelled {list(known)}, in that order.")
    if isinstance(prior, Mixture) and len(prior.components) == 1:
        prior = prior.components[0]
    if not isinstance(prior, Mixture):
        return _family(prior)(name, **_parameters(prior, name), **options)
    parts = [
        _family(each).dist(**_parameters(each, f"{name}_{i}")) for i, each in enumerate(prior.components, 1)
    ]
    weights = pm.Data(f"{name}_weights", prior.weights)
    low, high = (None if np.isinf(each) else float(each) for each in prior.support)
    if len({type(each) for each in prior.components}) > 1 or isinstance(prior.components[0], Uniform):
        bounds = None if low is None else pm.distributions.transforms.Interval(low, high)
        options = {"default_transform": bounds} | options
    return pm.Mixture(name, weights, parts, **options)


def descriptions(structure: Structure) -> dict[str, str]:
    """Where each variable's draws come from, for a report's table of parameters."""
    informed = structure.reaching(structure.terms)
    described = dict.fromkeys(
        (each.name for each in structure.deterministics), "Derived from other parameters"
    )
    for each in structure.free:
        family = getattr(each.owner.op, "_print_name", [type(each.owner.op).__name__])[0]
        described[each.name] = (
            f"Posterior ({family} prior)" if each in informed else f"{family}, drawn forward"
        )
    return described


def _family(prior: Distribution) -> Any:
    return getattr(pm, PYMC_NAMES.get(type(prior).__name__, type(prior).__name__))


def _parameters(prior: Distribution, name: str) -> dict[str, Any]:
    if isinstance(prior, Dirichlet) and not prior.a.all():
        raise InputError(f"The Dirichlet prior for {name!r} needs a count above 0 in every category.")
    return {key: pm.Data(f"{name}_{key}", np.array(value, float)) for key, value in prior.parameters.items()}


def fixed(model: Any, variable: Any, value: float) -> Any:
    """A copy of `model` with `variable` as a Deterministic that is always `value`."""
    shape = Program([], [pt.as_tensor(constant_fold([variable.shape], raise_not_constant=False)[0])])()[0]
    starts = {each.name: start for each, start in model.rvs_to_initial_values.items() if start is not None}
    stated, model.rvs_to_initial_values = model.rvs_to_initial_values, dict.fromkeys(model.free_RVs)
    try:  # PyMC copies only models without initial values
        copy = pm.do(
            model, {variable: np.full(shape, value, variable.dtype)}, make_interventions_shared=False
        )
    finally:
        model.rvs_to_initial_values = stated
    for each in copy.free_RVs:
        copy.rvs_to_initial_values[each] = starts.get(each.name)
    constant = copy[variable.name]
    if constant not in copy.deterministics:
        copy.deterministics.append(constant)
    return copy
