"""Everything that follows from the sampled variables: forward draws, Deterministics and replicated data.

To draw a variable *forward* is to draw it from its own distribution, given a draw of each of its parents.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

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
from .compat import is_custom
from .fingerprint import content_digest
from .structure import Structure

# Each variable's draws by its name, with the draw as the first axis.
Draws = dict[str, np.ndarray]


class ForwardSampler:
    """Works out a model's remaining variables from the draws of those that are known.

    In a model's own graph, a variable's parents are random. Here each is replaced by a *placeholder*: a plain
    input, to which its draws can be passed.
    """

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.placeholders = {each: each.type(name=each.name) for each in structure.free + structure.observed}
        data = dict(zip(structure.observed, structure.observations, strict=True))
        # A placeholder for each free variable, and its data for each observed one.
        self.placeholders_and_data = self.placeholders | data

    def with_placeholders(self, outputs: Sequence[Variable]) -> list[Variable]:
        """`outputs` with placeholders for the free variables, and their data for the observed ones."""
        return replace_rvs_by_values(outputs, rvs_to_values=self.placeholders_and_data)

    def function_of_free(self, outputs: Sequence[Variable], *, stabilise: bool = True) -> OverDraws:
        """Graphs that have placeholders, as a function of the draws of every free variable in order."""
        inputs = [self.placeholders[each] for each in self.structure.free]
        return over_draws(inputs, outputs, stabilise=stabilise)

    @cached_property
    def exact_deterministics(self) -> list[Variable]:
        """The Deterministics that have no random numbers of their own."""
        named = list(self.placeholders)
        return [each for each in self.structure.deterministics if not _is_random([each], apart_from=named)]

    def deterministics_at(self, free: Mapping[str, np.ndarray], draws: int) -> Draws:
        """The exact Deterministics at draws of the free variables."""
        if not self.exact_deterministics:
            return {}
        arrays = self._deterministics([free[each.name] for each in self.structure.free], draws)
        return {each.name: array for each, array in zip(self.exact_deterministics, arrays, strict=True)}

    @cached_property
    def _deterministics(self) -> OverDraws:
        return self.function_of_free(self.with_placeholders(self.exact_deterministics))

    def all_variables(self, sampled: Mapping[str, np.ndarray], draws: int, seed: int) -> Draws:
        """Draws of every free variable and Deterministic, in the model's order, from those sampled."""
        structure = self.structure
        random_deterministics = [
            each for each in structure.deterministics if each not in self.exact_deterministics
        ]
        known = dict(sampled)
        for variable in structure.unsampled + random_deterministics:
            known[variable.name] = self.draw(variable, known, draws, seed)
        known |= self.deterministics_at(known, draws)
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
        """One draw of `variable` for each draw of its parents, which are in `known`.

        A parent that is observed stands at its data. To `replicate` the data, it takes its draws instead.
        """
        replacements = dict(self.placeholders if replicate else self.placeholders_and_data)
        replacements.pop(variable, None)
        with self.structure.wide_integers():
            rng = stream(seed, self.structure.stream_label, content_digest([variable]))
            (graph,) = replace_rvs_by_values([variable], rvs_to_values=replacements)
            placeholders = set(self.placeholders.values())
            parents = {each: known[each.name] for each in ancestors([graph]) if each in placeholders}

            op = graph.owner.op
            has_one_generator = len(find_rng_nodes([graph])) == 1
            if isinstance(op, RandomVariable) and has_one_generator and not is_custom(op):
                return _draw_with_numpy(graph, parents, draws, rng)
            return _draw_with_pytensor(graph, parents, draws, rng)


def _draw_with_numpy(
    graph: Variable, parents: Mapping[Variable, np.ndarray], draws: int, rng: np.random.Generator
) -> np.ndarray:
    """All the draws of a standard distribution, in one call with its parameters at every draw."""
    op, node = graph.owner.op, graph.owner
    inputs, arrays = list(parents), list(parents.values())
    size = op.size_param(node)
    if isinstance(size.type, NoneTypeT):
        parameters = over_draws(inputs, op.dist_params(node))(arrays, draws)
        shape = None
    else:
        *parameters, sizes = over_draws(inputs, [*op.dist_params(node), size])(arrays, draws)
        shape = (draws, *sizes[0].tolist())
    return np.asarray(op.rng_fn(rng, *parameters, shape), dtype=graph.dtype)


def _draw_with_pytensor(
    graph: Variable, parents: Mapping[Variable, np.ndarray], draws: int, rng: np.random.Generator
) -> np.ndarray:
    """The draws of any other random graph, such as a truncated distribution: mostly one at a time."""
    has_fixed_parameters = not parents and not _is_random(graph.owner.inputs)
    all_at_once = isinstance(graph.owner.op, SymbolicRandomVariable) and has_fixed_parameters
    output = change_dist_size(graph, draws, expand=True) if all_at_once else tensor(graph)
    with pytensor.config.change_flags(cxx=""):
        seed = int(rng.integers(2**62))
        function = compile_random(list(parents), output, random_seed=seed, mode="FAST_COMPILE")
        if all_at_once:
            return function()
        return np.array([function(*(values[draw] for values in parents.values())) for draw in range(draws)])


def _is_random(outputs: Sequence[Variable], apart_from: Sequence[Variable] = ()) -> bool:
    """Whether a graph draws random numbers anywhere but in, or behind, the variables in `apart_from`."""
    for variable in ancestors(outputs, blockers=apart_from):
        is_drawn = variable.owner and isinstance(variable.owner.op, RandomVariable | SymbolicRandomVariable)
        if is_drawn and variable not in apart_from:
            return True
    return False
