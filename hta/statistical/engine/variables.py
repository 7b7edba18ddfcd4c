"""Single variables of a model: described for a report, or fixed at a value."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import constant_fold

from .arrays import Program
from .compat import distribution_name
from .structure import Structure


def descriptions(structure: Structure) -> dict[str, str]:
    """Where each variable's draws come from, for a report's table of parameters."""
    informed = structure.free_behind(structure.terms)
    described = {each.name: "Derived from other parameters" for each in structure.deterministics}
    for variable in structure.free:
        family = distribution_name(variable)
        if variable in informed:
            described[variable.name] = f"Posterior ({family} prior)"
        else:
            described[variable.name] = f"{family}, drawn forward"
    return described


def with_fixed_value(model: pm.Model, variable: Any, value: float) -> pm.Model:
    """A copy of `model` with `variable` as a Deterministic that is always `value`."""
    (shape_graph,) = constant_fold([variable.shape], raise_not_constant=False)
    (shape,) = Program([], [pt.as_tensor(shape_graph)])()
    constant = np.full(shape, value, variable.dtype)

    # PyMC copies only models that have no initial values, so these are set aside for a moment.
    initial_values = model.rvs_to_initial_values
    model.rvs_to_initial_values = dict.fromkeys(model.free_RVs)
    try:
        copy = pm.do(model, {variable: constant}, make_interventions_shared=False)
    finally:
        model.rvs_to_initial_values = initial_values
    restore_layout(copy, model)
    initial_values_by_name = {each.name: start for each, start in initial_values.items()}
    for each in copy.free_RVs:
        copy.rvs_to_initial_values[each] = initial_values_by_name.get(each.name)

    if copy[variable.name] not in copy.deterministics:
        copy.deterministics.append(copy[variable.name])
    return copy


def restore_layout(copy: pm.Model, original: pm.Model) -> None:
    """Undo what PyMC changes as it copies a model, which is the order and some names of its variables.

    Under PyMC 5 a Deterministic that only repeats a `pm.Data` or another Deterministic becomes that very
    variable, with one name for the two. It is made a variable of its own again.
    """
    named = copy.named_vars
    for name in [each.name for each in reversed(original.deterministics)]:
        other_names = [
            other for other, variable in named.items() if variable is named[name] and other != name
        ]
        if other_names:
            repeated = named[name]
            repeated.name = other_names[0]
            named[name] = repeated.copy(name)
            copy.deterministics.remove(repeated)
            copy.deterministics.append(named[name])

    # Models are compared observation by observation, so these must keep their order.
    position = {name: index for index, name in enumerate(original.named_vars)}
    for variables in (copy.observed_RVs, copy.deterministics, copy.potentials):
        variables.sort(key=lambda variable: position.get(variable.name, len(position)))
