"""PyMC variables in words, and models with a variable held at one value."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import constant_fold

from .arrays import Program
from .structure import Structure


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
