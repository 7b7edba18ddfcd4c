"""Everything that follows from the sampled variables: forward draws, Deterministics and replicated data."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import compile as compile_random
from pymc.pytensorf import find_rng_nodes
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.type_other import NoneTypeT

from ..streams import stream
from .arrays import OverDraws, over_draws, tensor
from .fingerprint import numbers_in
from .structure import Structure

Draws = dict[str, np.ndarray]


class ForwardSampler:
    """Graphs of a model's variables as functions of the draws of those that are known."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.placeholders = {each: each.type(name=each.name) for each in structure.free + structure.observed}
        self.given = self.placeholders | dict(zip(structure.observed, structure.observations, strict=True))

    def graphs(self, outputs: Sequence[Variable]) -> list[Variable]:
        """`outputs` with free variables as inputs and observed ones as their data."""
        return replace_rvs_by_values(outputs, rvs_to_values=self.given)

    @cached_property
    def exact(self) -> list[Variable]:
        """The Deterministics with no random numbers of their own."""
        blockers = list(self.given)
        return [
            each
            for each in self.structure.deterministics
            if not _random(ancestors([each], blockers), blockers)
        ]

    @cached_property
    def _derive(self) -> OverDraws:
        return over_draws([self.placeholders[each] for each in self.structure.free], self.graphs(self.exact))

    def derived(self, free: Mapping[str, np.ndarray], draws: int) -> Draws:
        """The exact Deterministics at draws of the free variables."""
        found = self._derive([free[each.name] for each in self.structure.free], draws) if self.exact else []
        return {each.name: values for each, values in zip(self.exact, found, strict=True)}

    def completed(self, sampled: Mapping[str, np.ndarray], draws: int, seed: int) -> Draws:
        """Draws of every free variable and Deterministic, in the model's order."""
        known = dict(sampled)
        structure = self.structure
        for each in structure.forward + [each for each in structure.deterministics if each not in self.exact]:
            known[each.name] = self.draw(each, known, draws, seed)
        known |= self.derived(known, draws)
        return {each.name: known[each.name] for each in structure.free + structure.deterministics}

    def draw(
        self,
        variable: Variable,
        known: Mapping[str, np.ndarray],
        draws: int,
        seed: int,
        *,
        replicate: bool = False,
    ) -> np.ndarray:
        """One draw of `variable` for each draw of its parents. To `replicate`, data are drawn too."""
        rng = stream(seed, self.structure.stream_label, numbers_in([variable]))
        given = self.placeholders if replicate else self.given
        (graph,) = replace_rvs_by_values(
            [variable], rvs_to_values={k: v for k, v in given.items() if k is not variable}
        )
        parents = [each for each in ancestors([graph]) if each in self.placeholders.values()]
        arrays = [known[each.name] for each in parents]
        op = graph.owner.op
        alone = len(find_rng_nodes([graph])) == 1
        if alone and isinstance(op, RandomVariable) and not hasattr(op, "_random_fn"):
            size = op.size_param(graph.owner)
            sized = not isinstance(size.type, NoneTypeT)
            arguments = over_draws(parents, [*op.dist_params(graph.owner), *[size] * sized])(arrays, draws)
            shape = (draws, *arguments.pop()[0].tolist()) if sized else None
            return np.asarray(op.rng_fn(rng, *arguments, shape), dtype=graph.dtype)
        together = (
            isinstance(op, SymbolicRandomVariable)
            and not parents
            and not _random(ancestors(graph.owner.inputs), [])
        )
        output = change_dist_size(graph, draws, expand=True) if together else tensor(graph)
        with pytensor.config.change_flags(cxx=""):
            function = compile_random(
                parents, output, random_seed=int(rng.integers(2**62)), mode="FAST_COMPILE"
            )
            if together:
                return function()
            return np.array([function(*(each[draw] for each in arrays)) for draw in range(draws)])


def _random(variables: Any, known: Sequence[Variable]) -> bool:
    return any(
        each.owner
        and each not in known
        and isinstance(each.owner.op, RandomVariable | SymbolicRandomVariable)
        for each in variables
    )
