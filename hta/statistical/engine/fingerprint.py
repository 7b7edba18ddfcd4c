"""Digests of PyTensor graphs and arrays: short texts that are the same in every process.

`graph_digest` keys the caches, so it must differ whenever two computations do, and gives up where it cannot
be sure. `content_digest` labels streams of random numbers, so every graph must have one, and any change to
how it is worked out changes every fit's draws.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Op, Type, Variable
from pytensor.graph.traversal import ancestors, toposort

# A class from one of these is known by its name, because the caches' keys hold their versions.
VERSIONED_PACKAGES = ("pytensor", "pymc", "builtins")

# An operation lists the attributes that define it in `__props__`. These have others that they do not list.
UNDECLARED_ATTRIBUTES = {
    "Scan": ("info", "truncate_gradient"),
    "ScalarLoop": ("is_while",),
    "CheckAndRaise": ("exc_type",),
    "Cast": ("o_type",),
}


class OpaqueError(Exception):
    """Part of a graph is code whose behaviour a digest cannot capture."""


def digest(*things: Any) -> str:
    """The digest of numbers, text, arrays, PyTensor's operations and types, and collections of these."""
    return sha256(_as_text(things).encode()).hexdigest()


def graph_digest(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str | None:
    """The digest of a computation, with its constants but not the values of `inputs`; None if opaque."""
    try:
        return _graph_digest(inputs, outputs)
    except OpaqueError:
        return None


def content_digest(outputs: Iterable[Variable]) -> str:
    """A digest of the names, operations and numbers in a graph, in no order. Every graph has one."""
    contents = set()
    for variable in ancestors(list(outputs)):
        if variable.owner:
            op = variable.owner.op
            operation = type(getattr(op, "scalar_op", op)).__name__
            contents.add(digest(variable.name, operation))
        elif hasattr(variable.type, "dtype"):
            value = _current_value(variable)
            if isinstance(value, np.ndarray | np.generic):
                contents.add(digest(variable.name, value))
    return digest(sorted(contents))


def shared_inputs(outputs: Iterable[Variable]) -> list[Variable]:
    """The `pm.Data`, dimension lengths and generators that `outputs` read, in a repeatable order."""
    return [each for each in ancestors(list(outputs)) if isinstance(each, SharedVariable)]


def _current_value(variable: Variable) -> Any:
    """What a shared variable or a constant holds. Any other input holds None."""
    if isinstance(variable, SharedVariable):
        return variable.get_value(borrow=True)
    return getattr(variable, "data", None)


def _graph_digest(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str:
    """Each variable's digest is made from that of its operation and those of that operation's inputs."""
    digests = {variable: digest(position, variable.type) for position, variable in enumerate(inputs)}

    def digest_of(variable: Variable) -> str:
        if variable in digests:
            return digests[variable]
        if isinstance(variable, Constant):
            return digest(variable.type, variable.data)
        raise OpaqueError

    for node in toposort(outputs, blockers=inputs):
        node_digest = digest(node.op, [digest_of(each) for each in node.inputs])
        for position, output in enumerate(node.outputs):
            digests[output] = digest(node_digest, position, output.type)
    return digest([digests[each] for each in inputs], [digest_of(each) for each in outputs])


def _as_text(thing: Any) -> str:
    """Text that identifies a thing. `repr` will not do: it shortens arrays and may hold an address."""
    if thing is None or isinstance(thing, str | bool | int | float | np.dtype | Enum):
        return repr(thing)
    if isinstance(thing, np.ndarray | np.generic) and thing.dtype != object:
        return f"{thing.dtype}{thing.shape}{sha256(thing.tobytes()).hexdigest()}"
    if isinstance(thing, tuple | list):
        return f"({','.join(map(_as_text, thing))})"
    if isinstance(thing, Mapping):
        return repr(sorted(map(_as_text, thing.items())))
    if isinstance(thing, slice):
        return "slice" + _as_text((thing.start, thing.stop, thing.step))
    if isinstance(thing, type):
        return _class_as_text(thing)
    if isinstance(thing, Op | Type) or hasattr(thing, "__dataclass_fields__"):
        return _class_as_text(thing.__class__) + _as_text(_defining_attributes(thing))
    raise OpaqueError


def _defining_attributes(thing: Any) -> list[Any]:
    """What tells an operation, a type or a dataclass from others of its class."""
    class_names = [each.__name__ for each in type(thing).__mro__]
    declared = getattr(thing, "__props__", getattr(thing, "__dataclass_fields__", None))
    names = list(declared or ())
    for class_name in class_names:
        names += UNDECLARED_ATTRIBUTES.get(class_name, ())
    attributes = [getattr(thing, name) for name in names if name != "fgraph"]

    if "HasInnerGraph" in class_names:
        return [*attributes, _graph_digest(thing.inner_inputs, thing.inner_outputs)]
    if declared is not None or "ScalarOp" in class_names:
        return attributes
    if isinstance(thing, Type):
        return [getattr(thing, "dtype", None)]
    raise OpaqueError


@cache
def _class_as_text(kind: Any) -> str:
    """A class's full name. One of ours also has a digest of the source files beside it, which it may call."""
    package = kind.__module__.partition(".")[0]
    name = f"{kind.__module__}.{kind.__qualname__}"
    if package in VERSIONED_PACKAGES:
        return name
    if package != "hta":
        raise OpaqueError
    folder = Path(sys.modules[kind.__module__].__file__ or "").parent
    source = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return name + sha256(source).hexdigest()
