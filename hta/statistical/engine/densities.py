"""A model's log densities at many draws at once. Each graph is built once and serves any data."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import logp, transformed_conditional_logp
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from ...core.arguments import Floats
from .arrays import OverDraws, over_draws, tensor
from .forward import ForwardSampler
from .structure import Structure


class Densities:
    """Densities over the variables' own scales, with no Jacobian, unless a name says otherwise."""

    def __init__(self, consequences: ForwardSampler) -> None:
        self.consequences, self.structure = consequences, consequences.structure

    def totals(self, free: Mapping[str, np.ndarray]) -> dict[str, Floats]:
        """The log density of each free variable, observed variable and Potential, at each draw."""
        return dict(zip((each.name for each in self._terms), self._at(self._totals, free), strict=True))

    def pointwise(self, free: Mapping[str, np.ndarray]) -> dict[str, Floats]:
        """The log density of each observation in each part of the likelihood, at each draw."""
        names = (each.name for each in self.structure.likelihood)
        return dict(zip(names, self._at(self._pointwise, free), strict=True))

    def unconstrained(self, values: Sequence[np.ndarray]) -> Floats:
        """The log density that MCMC explores, Jacobian included."""
        return self._unconstrained(values, len(values[0]))[0]

    @cached_property
    def _terms(self) -> dict[Variable, Variable]:
        structure = self.structure
        random = structure.free + structure.observed
        densities = transformed_conditional_logp(
            random, rvs_to_values=self.consequences.given, rvs_to_transforms={}
        )
        graphs = densities + list(self.consequences.graphs(structure.potentials))
        return dict(zip(random + structure.potentials, graphs, strict=True))

    @cached_property
    def _totals(self) -> OverDraws:
        return self._function([pt.sum(tensor(each), dtype="float64") for each in self._terms.values()])

    @cached_property
    def _pointwise(self) -> OverDraws:
        return self._function([self._terms[each] for each in self.structure.likelihood])

    @cached_property
    def _unconstrained(self) -> OverDraws:
        return over_draws(self.structure.values, [self.structure.logp])

    def _function(self, outputs: Sequence[Variable]) -> OverDraws:
        return over_draws([self.consequences.placeholders[each] for each in self.structure.free], outputs)

    def _at(self, function: OverDraws, free: Mapping[str, np.ndarray]) -> list[Floats]:
        arrays = [free[each.name] for each in self.structure.free]
        return function(arrays, len(next(iter(free.values()))))


def marginal_prior(
    structure: Structure, variable: Variable, shape: tuple[int, ...], grid: Floats
) -> Floats | None:
    """Each element's prior density at each value in `grid`, if it depends on no other element or variable."""
    alone = set(structure.free).intersection(ancestors([variable])) == {variable}
    constrained = variable in structure.reaching(structure.constraints) or not structure.drawable(variable)
    if not alone or constrained or getattr(variable.owner.op, "ndim_supp", 1) != 0:
        return None
    value = variable.type()
    values = np.multiply.outer(grid, np.ones(shape))
    (log_density,) = over_draws([value], [logp(variable, value)])([values], len(grid))
    return np.exp(log_density).reshape(len(grid), -1)


class LeavingOut(Structure):
    """A model whose likelihood can omit any one observation, with the same compiled code for each."""

    def __init__(self, model: Any, observations: int) -> None:
        super().__init__(model)
        self.positions = np.arange(observations)
        self.counted = pytensor.shared(np.ones(observations, bool))

    def omit(self, position: int) -> None:
        self.counted.set_value(self.positions != position)

    @cached_property
    def logp(self) -> Variable:
        terms = self.model.logp(self.sampled + self.constraints + self.likelihood, sum=False)
        first = len(terms) - len(self.likelihood)
        pointwise = pt.concatenate([tensor(each).ravel() for each in terms[first:]])
        return sum(tensor(each).sum() for each in terms[:first]) + pt.switch(self.counted, pointwise, 0).sum()
