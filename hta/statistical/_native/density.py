"""A log density with its data taken out, so that the code that is compiled and stored holds none of them.

PyMC writes plain arrays, such as `observed=costs` or a column of ages, into a model as constants.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.graph import Constant, Variable, clone_replace
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors

from ..engine.fingerprint import graph_digest
from ..engine.structure import Structure


@dataclass(frozen=True, eq=False)
class Density:
    """`logp`, as a function of the sampled `values` and of the inputs `data`, which hold `data_values`."""

    values: list[Variable]
    data: list[Variable]
    data_values: list[Any]
    logp: Variable

    @classmethod
    def of(cls, structure: Structure) -> "Density":
        """A model's density, with an input in place of each array that was written into it."""
        arrays = [each for each in ancestors([structure.logp]) if _is_data(each)]
        inputs = [each.type() for each in arrays]
        logp = structure.logp
        if arrays:
            logp = clone_replace(logp, dict(zip(arrays, inputs, strict=True)))
        data_values = [*structure.logp_data_values(), *(each.data for each in arrays)]
        return cls(structure.values, [*structure.logp_data, *inputs], data_values, logp)

    def key(self) -> str | None:
        """The digest to store its code under; None if it has none, or if the code would hold data."""
        return None if _holds_data([self.logp]) else graph_digest([*self.values, *self.data], [self.logp])


def _is_data(variable: Variable) -> bool:
    """Whether this is a constant array of several different values."""
    if not isinstance(variable, Constant) or not isinstance(variable.data, np.ndarray):
        return hasattr(getattr(variable, "data", None), "nnz")  # a sparse matrix
    return variable.data.size > 1 and bool((variable.data != variable.data.flat[0]).any())


def _holds_data(outputs: Iterable[Variable]) -> bool:
    """Whether any data are left, as they are inside a loop or a custom distribution."""
    for variable in ancestors(list(outputs)):
        operation = variable.owner.op if variable.owner else None
        if _is_data(variable) or (
            isinstance(operation, HasInnerGraph) and _holds_data(operation.inner_outputs)
        ):
            return True
    return False
