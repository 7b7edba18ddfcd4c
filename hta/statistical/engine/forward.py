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
from pytensor.graph import Apply, Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.type_other import NoneTypeT

from ..streams import stream
from .arrays import OverDraws, over_draws, tensor
from .compat import is_custom, takes_many_draws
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
        to_draw = structure.unsampled + random_deterministics
        if self._share_random_numbers(to_draw):
            known |= self._draw_together(to_draw, known, draws, seed)
        else:
            for variable in to_draw:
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
            parents = self._parents([graph], known)

            op = graph.owner.op
            has_one_generator = len(find_rng_nodes([graph])) == 1
            if isinstance(op, RandomVariable) and has_one_generator and not is_custom(op):
                return _draw_with_numpy(graph, parents, draws, rng)
            has_fixed_parameters = not parents and not _is_random(graph.owner.inputs)
            if isinstance(op, SymbolicRandomVariable) and has_fixed_parameters and graph.ndim == 0:
                (values,) = _draw_with_pytensor([change_dist_size(graph, draws)], {}, 1, rng)
                return values[0]
            (values,) = _draw_with_pytensor([graph], parents, draws, rng)
            return values

    def _share_random_numbers(self, variables: Sequence[Variable]) -> bool:
        """Whether two of these are built on one random operation that no variable of the model stands for.

        That is so of a `.dist()` in a Deterministic, and of whatever is computed from that Deterministic.
        """
        seen: set[Apply] = set()
        for variable in variables:
            others = [each for each in self.placeholders if each is not variable]
            own = _random_operations([variable], apart_from=others)
            if own & seen:
                return True
            seen |= own
        return False

    def _draw_together(
        self, variables: Sequence[Variable], known: Mapping[str, np.ndarray], draws: int, seed: int
    ) -> Draws:
        """Joint draws of several variables, one for each draw of those that are `known`."""
        replacements = {old: new for old, new in self.placeholders_and_data.items() if old not in variables}
        with self.structure.wide_integers():
            rng = stream(seed, self.structure.stream_label, content_digest(variables))
            graphs = replace_rvs_by_values(variables, rvs_to_values=replacements)
            arrays = _draw_with_pytensor(graphs, self._parents(graphs, known), draws, rng)
        return {variable.name: array for variable, array in zip(variables, arrays, strict=True)}

    def _parents(
        self, graphs: Sequence[Variable], known: Mapping[str, np.ndarray]
    ) -> dict[Variable, np.ndarray]:
        """The placeholders in some graphs, each with its draws."""
        placeholders = set(self.placeholders.values())
        return {each: known[each.name] for each in ancestors(graphs) if each in placeholders}


def _draw_with_numpy(
    graph: Variable, parents: Mapping[Variable, np.ndarray], draws: int, rng: np.random.Generator
) -> np.ndarray:
    """The draws of a distribution that has a NumPy function, from its parameters at every draw."""
    op, node = graph.owner.op, graph.owner
    inputs, arrays = list(parents), list(parents.values())
    size_graph = op.size_param(node)
    if isinstance(size_graph.type, NoneTypeT):
        parameters = over_draws(inputs, op.dist_params(node))(arrays, draws)
        size = None
    else:
        *parameters, sizes = over_draws(inputs, [*op.dist_params(node), size_graph])(arrays, draws)
        size = tuple(sizes[0].tolist())
    if takes_many_draws(op):
        values = op.rng_fn(rng, *parameters, None if size is None else (draws, *size))
    else:
        values = [op.rng_fn(rng, *(each[draw, ...] for each in parameters), size) for draw in range(draws)]
    return np.asarray(values, dtype=graph.dtype)


def _draw_with_pytensor(
    graphs: Sequence[Variable], parents: Mapping[Variable, np.ndarray], draws: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """The draws of any random graphs, such as a truncated distribution, one at a time as in `pm.draw`."""
    outputs = [tensor(graph) for graph in graphs]
    with pytensor.config.change_flags(cxx=""):
        seed = int(rng.integers(2**62))
        function = compile_random(list(parents), outputs, random_seed=seed, mode="FAST_COMPILE")
        by_draw = [function(*(values[draw] for values in parents.values())) for draw in range(draws)]
    return [np.array(values) for values in zip(*by_draw, strict=True)]


def _is_random(outputs: Sequence[Variable], apart_from: Sequence[Variable] = ()) -> bool:
    return bool(_random_operations(outputs, apart_from))


def _random_operations(outputs: Sequence[Variable], apart_from: Sequence[Variable]) -> set[Apply]:
    """Where a graph draws random numbers, other than in or behind the variables in `apart_from`."""
    operations = set()
    for variable in ancestors(outputs, blockers=apart_from):
        is_drawn = variable.owner and isinstance(variable.owner.op, RandomVariable | SymbolicRandomVariable)
        if is_drawn and variable not in apart_from:
            operations.add(variable.owner)
    return operations
