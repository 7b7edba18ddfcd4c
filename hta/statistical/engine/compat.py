"""All that depends on the version of PyMC, PyTensor or ArviZ, or on a name that they keep private.

Two sets of versions are supported: PyMC 5 with PyTensor 2 and ArviZ 0.23, and PyMC 6 with PyTensor 3 and
ArviZ 1. When a new release breaks something, look here first. The private parts of the compiler and of the
fast sampler are in `_native`.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pymc as pm
import pytensor
import xarray as xr
from pymc.distributions.transforms import _default_transform
from pymc.sampling.mcmc import assign_step_methods
from pytensor.graph import Op, Variable
from pytensor.graph.replace import _vectorize_node
from pytensor.tensor.random.op import RandomVariable

PYTENSOR_2 = pytensor.__version__.startswith("2.")

NARROW_INTEGERS = ("int8", "int16")
# The operations behind the distributions that have a density but cannot be drawn from.
FLAT_DISTRIBUTIONS = ("FlatRV", "HalfFlatRV")
WITHOUT_RANDOM_DRAWS = (*FLAT_DISTRIBUTIONS, "ICARRV")

# The decorator that tells PyTensor how one of our own operations takes many draws at once.
register_vectorised = _vectorize_node.register


def arviz_result(groups: Mapping[str, xr.Dataset]) -> Any:
    """An InferenceData or a DataTree, whichever the installed ArviZ works with."""
    import arviz

    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


@contextmanager
def wide_integers(variables: Iterable[Variable]) -> Iterator[None]:
    """Within this block, the whole-number parameters of these random variables have 64 bits.

    PyMC 5 holds the bounds of Uniform(-100, 100) in 8 bits, where its width overflows. PyMC 6 uses 64.
    Graphs that are built within the block keep the wide parameters, and the variables get their own back.
    """
    narrow = []
    for variable in variables:
        node = variable.owner
        if isinstance(node.op, RandomVariable):
            for position, parameter in enumerate(node.inputs):
                if getattr(parameter, "dtype", None) in NARROW_INTEGERS:
                    narrow.append((node, position, parameter))
    try:
        for node, position, parameter in narrow:
            node.inputs[position] = parameter.astype("int64")
        yield
    finally:
        for node, position, parameter in narrow:
            node.inputs[position] = parameter


def default_transform(variable: Variable) -> Any:
    """The transform to the unconstrained scale that PyMC gives this distribution, or None."""
    with warnings.catch_warnings():
        # A mixture of different families has none, and PyMC warns even if the model has given it one.
        warnings.filterwarnings("ignore", "No safe default transform")
        return _default_transform(variable.owner.op, variable)


def is_same_transform(first: Any, second: Any) -> bool:
    """Whether two transforms are of one kind and, if they have bounds, find them by the same rule."""

    def bounds_rule(transform: Any) -> Any:
        find_bounds = getattr(transform, "args_fn", None)
        return getattr(find_bounds, "__code__", None)

    return type(first) is type(second) and bounds_rule(first) is bounds_rule(second)


def distribution_name(variable: Variable) -> str:
    """What PyMC calls a variable's distribution, such as "Normal"."""
    op = variable.owner.op
    if hasattr(op, "_print_name"):
        return op._print_name[0]
    return type(op).__name__


def is_custom(op: Op) -> bool:
    """Whether this is a `pm.CustomDist` that draws by a Python function, which makes one draw at a time."""
    return hasattr(op, "_random_fn")


def takes_many_draws(op: RandomVariable) -> bool:
    """Whether a distribution's NumPy function is sure to take parameters that have an axis of draws.

    PyTensor's own all do, and so do those of PyMC whose parameters and values are single numbers.
    """
    module = type(op).__module__
    is_elementwise = op.ndim_supp == 0 and not any(op.ndims_params)
    return module.startswith("pytensor.") or (module.startswith("pymc.") and is_elementwise)


def is_flat(variable: Variable) -> bool:
    """Whether a variable has an improper, flat prior."""
    return type(variable.owner.op).__name__ in FLAT_DISTRIBUTIONS


def has_random_draws(variable: Variable) -> bool:
    """Whether PyMC can draw from a variable's distribution, and not only work out its density."""
    op = variable.owner.op
    if is_custom(op):
        return "default_not_implemented" not in repr(op._random_fn)
    return type(op).__name__ not in WITHOUT_RANDOM_DRAWS


def partial_model(
    model: pm.Model, free: list[Variable], observed: list[Variable], potentials: list[Variable]
) -> pm.Model:
    """A model with only some of the variables of another. PyMC's own way to copy would rebuild them all."""
    part = object.__new__(type(model))
    vars(part).update(vars(model))
    vars(part).update(free_RVs=free, observed_RVs=observed, potentials=potentials, deterministics=[])
    vars(part).pop("_cache", None)  # It holds results for the whole model.
    return part


def step_methods(model: pm.Model) -> list[type]:
    """The kinds of step that `pm.sample` will use for a model."""
    with model:
        _, variables_by_method = assign_step_methods(model)
    return list(variables_by_method)
