"""PyTensor graphs evaluated with NumPy, for all draws at once and with nothing to compile.

Compiling a graph takes seconds. That pays for a log density that a sampler calls a million times, but not
for one that is needed once at a few thousand draws.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from pytensor.graph import (
    Apply,
    Constant,
    FunctionGraph,
    Variable,
    clone_replace,
    rewrite_graph,
    vectorize_graph,
)
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.elemwise import Elemwise

from .compat import PYTENSOR_2

# One operation of a graph, as a function from its input arrays to its output arrays.
Step = Callable[..., Sequence[Any]]

# Draws are taken in batches, so that no intermediate array has many more values than this.
VALUES_AT_ONCE = 150_000

# NumPy's versions of the operations for which PyTensor's own Python code loops over the elements.
# The inputs of these are first converted to the type of the result.
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: reduce(np.add, terms),
    "Mul": lambda *factors: reduce(np.multiply, factors),
    "Clip": np.clip,
    "Reciprocal": np.reciprocal,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Log1mexp": lambda x: np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}
# These only pass an input on, which is converted afterwards.
COPIES: dict[str, Callable[..., Any]] = {
    "Cast": np.asarray,
    "Identity": np.asarray,
    "Second": lambda like, value: np.broadcast_arrays(like, value)[1],
}


class NoGradientError(Exception):
    """The log density cannot be differentiated."""


class Program:
    """A graph as a function of arrays. Shared variables are read at each call."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self.inputs = list(inputs)
        self.outputs = list(outputs)
        self.steps = [(node, _step(node)) for node in toposort(self.outputs, blockers=self.inputs)]
        self.largest_array = 1  # the size of the largest array in the last call

    def __call__(self, *arrays: Any) -> list[Any]:
        known = dict(zip(self.inputs, arrays, strict=True))

        def value_of(variable: Variable) -> Any:
            if variable in known:
                return known[variable]
            if isinstance(variable, Constant):
                return variable.data
            return variable.get_value(borrow=True)

        with np.errstate(all="ignore"):
            for node, step in self.steps:
                results = step(*map(value_of, node.inputs))
                known.update(zip(node.outputs, results, strict=True))
        self.largest_array = max([1, *(getattr(each, "size", 1) for each in known.values())])
        return [value_of(each) for each in self.outputs]


class OverDraws:
    """A graph of one draw, as a function of arrays whose first axis is the draw.

    PyTensor can rewrite most graphs to take many draws at once. That is used if it reproduces the first
    draw. Otherwise the draws are taken one by one.
    """

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self._one_draw = Program(inputs, outputs)
        needed = set(ancestors(outputs))
        self._needed_positions = [position for position, each in enumerate(inputs) if each in needed]

    def __call__(self, arrays: Sequence[np.ndarray], draws: int) -> list[np.ndarray]:
        at_first_draw = self._one_draw(*(each[0] for each in arrays))
        results = [np.empty((draws, *np.shape(each)), np.asarray(each).dtype) for each in at_first_draw]
        try:
            self._fill_in_batches(results, arrays, draws)
            agrees = all(
                np.allclose(expected, result[0], equal_nan=True)
                for expected, result in zip(at_first_draw, results, strict=True)
            )
        except Exception:  # Some graphs cannot take many draws, such as one whose mask differs by draw.
            agrees = False
        if not agrees:
            self._fill_one_by_one(results, arrays, draws)
        return results

    @cached_property
    def _many_draws(self) -> Program:
        with_draw_axis = {}
        for position in self._needed_positions:
            variable = self._one_draw.inputs[position]
            with_draw_axis[variable] = variable.type.clone(shape=(None, *variable.type.shape))()
        outputs = vectorize_graph(self._one_draw.outputs, with_draw_axis)
        return Program(list(with_draw_axis.values()), outputs)

    def _fill_in_batches(self, results: list[np.ndarray], arrays: Sequence[np.ndarray], draws: int) -> None:
        batch_size = max(2, VALUES_AT_ONCE // self._one_draw.largest_array)
        for first in range(0, draws, batch_size):
            batch = slice(first, first + batch_size)
            outputs = self._many_draws(*(arrays[position][batch] for position in self._needed_positions))
            for result, values in zip(results, outputs, strict=True):
                result[batch] = values

    def _fill_one_by_one(self, results: list[np.ndarray], arrays: Sequence[np.ndarray], draws: int) -> None:
        for draw in range(draws):
            outputs = self._one_draw(*(each[draw] for each in arrays))
            for result, values in zip(results, outputs, strict=True):
                result[draw] = values


def over_draws(
    inputs: Sequence[Variable], outputs: Sequence[Variable], *, stabilise: bool = True
) -> OverDraws:
    """`outputs` as a function of draws of `inputs`."""
    inputs, outputs = with_plain_inputs(inputs, outputs)
    return OverDraws(inputs, stabilised(outputs) if stabilise else without_named_dims(outputs))


def with_plain_inputs(
    inputs: Sequence[Variable], outputs: Sequence[Variable]
) -> tuple[list[Variable], list[Variable]]:
    """The inputs and outputs of a copy of a graph, whose inputs are new and have no named dimensions."""
    plain_inputs = []
    replacements = {}
    for variable in inputs:
        is_array = hasattr(variable.type, "shape")
        plain = pt.TensorType(variable.dtype, variable.type.shape)() if is_array else variable.type()
        plain_inputs.append(plain)
        replacements[variable] = variable.type.filter_variable(plain)
    return plain_inputs, clone_replace([tensor(each) for each in outputs], replacements)


def tensor(variable: Variable) -> Variable:
    """A plain tensor, also from a variable with named dimensions."""
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def without_named_dims(outputs: Sequence[Variable]) -> list[Variable]:
    """A graph that NumPy can evaluate. Operations on named dimensions (`pymc.dims`) must be rewritten."""
    outputs = [tensor(each) for each in outputs]
    if any(hasattr(each.type, "dims") for each in ancestors(outputs)):
        return stabilised(outputs)
    return outputs


def stabilised(outputs: Sequence[Variable], *more_rewrites: str) -> list[Variable]:
    """A graph in forms that keep their precision, such as log1p, with −∞ for a parameter out of range."""
    rewrites = ["canonicalize", "stabilize", "local_check_parameter_to_ninf_switch", *more_rewrites]
    if "pytensor.xtensor" in sys.modules:  # Asking for this rewrite any earlier breaks that import.
        rewrites.append("lower_xtensor")
    graph = FunctionGraph(outputs=[tensor(each) for each in outputs], copy_inputs=False)
    return rewrite_graph(graph, include=rewrites).outputs


def gradient(logp: Variable, inputs: Sequence[Variable]) -> list[Variable]:
    """The graph of a log density's slope in each input, or NoGradientError."""
    try:
        return pt.grad(logp, inputs, disconnected_inputs="ignore")
    except (NotImplementedError, NullTypeGradError) as error:
        raise NoGradientError from error


@contextmanager
def shared_values(values: Mapping[Variable, Any]) -> Iterator[None]:
    """Within this block, shared variables such as `pm.Data` hold other values."""
    before = {variable: variable.get_value(borrow=True) for variable in values}
    try:
        for variable, value in values.items():
            variable.set_value(value, borrow=True)
        yield
    finally:
        for variable, value in before.items():
            variable.set_value(value, borrow=True)


def _step(node: Apply) -> Step:
    """How to carry out one operation: with NumPy directly if it is listed above, or else as PyTensor does."""
    if not isinstance(node.op, Elemwise):
        return _pytensor_step(node)
    operation = type(node.op.scalar_op).__name__
    dtype = node.outputs[0].dtype

    def arithmetic(*arrays: Any) -> list[np.ndarray]:
        converted = [np.asarray(each, dtype) for each in arrays]
        return [np.asarray(ARITHMETIC[operation](*converted))]

    def copy(*arrays: Any) -> list[np.ndarray]:
        return [np.asarray(COPIES[operation](*arrays), dtype)]

    if operation in ARITHMETIC:
        return arithmetic
    if operation in COPIES:
        return copy
    return _pytensor_step(node)


def _pytensor_step(node: Apply) -> Step:
    """An operation's own Python code, which reads and writes each variable in a list of one item."""
    if PYTENSOR_2 and isinstance(node.op, HasInnerGraph):
        # Running it would rewrite the model's own inner graph, which then has no gradient.
        node = node.clone(clone_inner_graph=True)
    cells: dict[Variable, list[Any]] = {each: [None] for each in node.inputs + node.outputs}
    is_computed = {each: [True] for each in cells}
    with pytensor.config.change_flags(cxx=""):
        perform = node.op.make_thunk(node, cells, is_computed, [], impl="py")

    def step(*arrays: Any) -> list[Any]:
        for variable, array in zip(node.inputs, arrays, strict=True):
            cells[variable][0] = array
        perform()
        results = [cells[variable][0] for variable in node.outputs]
        for cell in cells.values():
            cell[0] = None  # Some operations would otherwise write their next result over this one.
        return results

    return step
