"""A model's log densities at many draws at once. Each graph is built once and serves any data."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from ...core.arguments import Floats
from .arrays import OverDraws, over_draws, tensor
from .forward import ForwardSampler
from .structure import Structure


class Densities:
    """Log densities on the variables' own scales, with no Jacobian, except in `unconstrained`."""

    def __init__(self, forward: ForwardSampler) -> None:
        self.forward = forward
        self.structure = forward.structure

    def totals(self, free: Mapping[str, np.ndarray]) -> dict[str, Floats]:
        """The log density of each free variable, observed variable and Potential, at each draw."""
        names = [each.name for each in self.graphs]
        return dict(zip(names, self._evaluate(self._totals, free), strict=True))

    def pointwise(self, free: Mapping[str, np.ndarray]) -> dict[str, Floats]:
        """The log density of each observation in each part of the likelihood, at each draw."""
        names = [each.name for each in self.structure.likelihood]
        return dict(zip(names, self._evaluate(self._pointwise, free), strict=True))

    def unconstrained(self, values: Sequence[np.ndarray]) -> Floats:
        """The log density that MCMC samples from, Jacobian included, at draws of the value variables."""
        (log_density,) = self._unconstrained(values, len(values[0]))
        return log_density

    @cached_property
    def graphs(self) -> dict[Variable, Variable]:
        """The log density of each variable and Potential, element by element, over the placeholders."""
        structure = self.structure
        random_variables = structure.free + structure.observed
        with structure.wide_integers():
            densities = transformed_conditional_logp(
                random_variables, rvs_to_values=self.forward.placeholders_and_data, rvs_to_transforms={}
            )
        potentials = self.forward.with_placeholders(structure.potentials)
        return dict(zip(random_variables + structure.potentials, [*densities, *potentials], strict=True))

    @cached_property
    def _totals(self) -> OverDraws:
        sums = [pt.sum(tensor(each), dtype="float64") for each in self.graphs.values()]
        return self.forward.function_of_free(sums)

    @cached_property
    def _pointwise(self) -> OverDraws:
        return self.forward.function_of_free([self.graphs[each] for each in self.structure.likelihood])

    @cached_property
    def _unconstrained(self) -> OverDraws:
        return over_draws(self.structure.values, [self.structure.logp])

    def _evaluate(self, function: OverDraws, free: Mapping[str, np.ndarray]) -> list[Floats]:
        draws = len(next(iter(free.values())))
        return function([free[each.name] for each in self.structure.free], draws)


def marginal_prior(
    structure: Structure, variable: Variable, shape: tuple[int, ...], grid: Floats
) -> Floats | None:
    """The prior density of each element of a variable (columns) at each value in `grid` (rows).

    It is None if the prior depends on any other element or variable, or is changed by a constraint.
    """
    has_parents = set(structure.free).intersection(ancestors([variable])) != {variable}
    is_multivariate = getattr(variable.owner.op, "ndim_supp", None) != 0
    is_constrained = variable in structure.free_behind(structure.constraints)
    if has_parents or is_multivariate or is_constrained or not structure.is_drawable(variable):
        return None
    value = variable.type()
    with structure.wide_integers():
        log_prior = over_draws([value], [pm.logp(variable, value)])
    every_element_at_grid = np.multiply.outer(grid, np.ones(shape))
    (log_density,) = log_prior([every_element_at_grid], len(grid))
    return np.exp(log_density).reshape(len(grid), -1)


class LeavingOut(Structure):
    """A model whose likelihood can omit any one observation, with the same compiled code for each."""

    def __init__(self, model: pm.Model, observations: int) -> None:
        super().__init__(model)
        self._positions = np.arange(observations)
        self._is_counted = pytensor.shared(np.ones(observations, bool))

    def omit(self, position: int) -> None:
        """Leave out this observation, and put back any other."""
        self._is_counted.set_value(self._positions != position)

    @cached_property
    def logp(self) -> Variable:
        """The log prior, and the log likelihood of the observations that are counted."""
        prior_variables = self.sampled + self.constraints
        terms = self.logp_terms(prior_variables + self.likelihood)
        prior_terms, likelihood_terms = terms[: len(prior_variables)], terms[len(prior_variables) :]
        pointwise = pt.concatenate([tensor(each).ravel() for each in likelihood_terms])
        log_prior = sum(tensor(each).sum() for each in prior_terms)
        return log_prior + pt.switch(self._is_counted, pointwise, 0).sum()
