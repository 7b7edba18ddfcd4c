"""A model taken apart: what the data inform and needs MCMC, and what can be drawn forward."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pymc.distributions.transforms import _default_transform
from pymc.initial_point import make_initial_point_expression
from pymc.pytensorf import find_rng_nodes
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from ...core.errors import InputError, listing, unknown
from ..streams import stream
from .arrays import OverDraws, Program, holding, lowered, over_draws, stabilised
from .compat import widen_integers
from .fingerprint import graph_digest, numbers_in, shared_inputs


def _role(potential: Variable) -> str:
    return potential.name.replace("::", "_").rpartition("_")[2]


class Structure:
    """A model's variables, labels and data as they are now. Later changes to the model do not reach it.

    With `observed=False` the likelihood is left out, so that the target is the prior.
    """

    def __init__(self, model: Any, *, observed: bool = True) -> None:
        self.model = model
        self.free, self.deterministics = list(model.free_RVs), list(model.deterministics)
        self.observed, self.potentials = list(model.observed_RVs), list(model.potentials)
        widen_integers(self.free + self.observed)
        self.likelihood = self.observed + [each for each in self.potentials if _role(each) == "likelihood"]
        self.constraints = [each for each in self.potentials if _role(each) != "likelihood"]
        self.terms = self.likelihood * observed + self.constraints
        if not observed:
            self.require_roles()
        self.coords, self.dims = dict(model.coords), dict(model.named_vars_to_dims)
        if reserved := {"draw", "chain"} & {*self.coords, *model.named_vars}:
            raise InputError(
                f"The model uses the name {listing(sorted(reserved))}, which θ needs. Rename it."
            )
        self.observations = [model.rvs_to_values[each] for each in self.observed]
        held = shared_inputs([*model.named_vars.values(), *self.observations])
        self.data = {each: each.get_value() for each in held if hasattr(each.type, "dtype")}
        self.sampled = self.reaching(self.terms + [each for each in self.free if not self.drawable(each)])
        self.forward = [each for each in self.free if each not in self.sampled]
        self.values = [model.rvs_to_values[each] for each in self.sampled]

    def require_roles(self) -> None:
        """Stop unless it is clear of each Potential whether it is part of the prior or of the likelihood."""
        if unclear := [each.name for each in self.constraints if _role(each) != "prior"]:
            raise InputError(
                f"The Potential {listing(unclear)} could be prior or likelihood, and here that matters. "
                "End its name with '_prior' or '_likelihood'."
            )

    def using_data(self, changes: Mapping[str, Any] | None = None) -> Any:
        """A block in which the model has its data as recorded here, but for `changes` to `pm.Data`."""
        named = {each.name: each for each in self.data if self.model.named_vars.get(each.name) is each}
        values = dict(self.data)
        for name, given in (changes or {}).items():
            if name not in named:
                raise unknown("pm.Data", name, named)
            values[named[name]] = _like(name, given, self.data[named[name]])
        return holding(values)

    @cached_property
    def logp(self) -> Variable:
        """The log density that MCMC explores, over the unconstrained `values`."""
        return self.model.logp(self.sampled + self.terms)

    def constant_logp(self) -> float:
        """`logp` where nothing is sampled."""
        return float(Program([], stabilised([self.logp]))()[0])

    @cached_property
    def logp_data(self) -> list[Variable]:
        return shared_inputs([self.logp])

    @cached_property
    def density_digest(self) -> str | None:
        """Equal for models whose `logp` is the same function of its values and data."""
        return graph_digest(self.values + self.logp_data, [self.logp])

    def informed(self) -> list[str]:
        """The names of the variables whose draws depend on MCMC."""
        sampled = {*self.sampled, *self.values}
        everything = self.free + self.deterministics
        return [each.name for each in everything if not sampled.isdisjoint(ancestors([each], self.observed))]

    @cached_property
    def stream_label(self) -> str:
        """Names the model's stream of random numbers, so that no two models share one."""
        observations = [self.model.rvs_to_values[each] for each in self.terms if each in self.observed]
        return numbers_in(self.sampled + self.terms + observations)

    def start(self, seed: int) -> list[np.ndarray]:
        """The unconstrained point around which chains start."""
        expressions = make_initial_point_expression(
            free_rvs=self.sampled,
            rvs_to_transforms=self.model.rvs_to_transforms,
            initval_strategies=self.model.rvs_to_initial_values,
            return_transformed=True,
        )
        outputs = lowered(expressions)
        generators = find_rng_nodes(outputs)
        point = Program(generators, outputs)(*stream(seed, "start").spawn(len(generators)))
        return [np.array(array, each.dtype) for array, each in zip(point, self.values, strict=True)]

    def constrained(self, points: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """Draws of the sampled variables from draws of their unconstrained values."""
        found = self._constrain(points, len(points[0]))
        return {each.name: values for each, values in zip(self.sampled, found, strict=True)}

    @cached_property
    def _constrain(self) -> OverDraws:
        return over_draws(self.values, self.model.replace_rvs_by_values(self.sampled), stabilise=False)

    def observed_data(self) -> xr.Dataset:
        with self.using_data():
            arrays = Program([], lowered(self.observations))()
        return self.labelled(
            {each.name: np.array(a) for each, a in zip(self.observed, arrays, strict=True)}, ()
        )

    def labelled(self, arrays: Mapping[str, np.ndarray], leading: Sequence[str] = ("draw",)) -> xr.Dataset:
        """Arrays by variable name, with the model's dimensions and labels after the `leading` ones."""
        variables, coords = {}, {}
        for name, values in arrays.items():
            dims = list(leading)
            stated = self.dims.get(name, ())
            for axis, size in enumerate(values.shape[len(leading) :]):
                dim = stated[axis] if axis < len(stated) else None
                labels = self.coords.get(dim)
                if labels is not None and len(labels) != size:
                    raise InputError(
                        f"{name!r} has {size:,} values along {dim!r}, which has {len(labels):,} labels. "
                        "Correct its dims or the model's coords."
                    )
                dims.append(f"{name}_dim_{axis}" if dim is None or dim in dims else dim)
                index = pd.RangeIndex(size) if labels is None else pd.Index(labels, tupleize_cols=False)
                coords[dims[-1]] = index.to_numpy()
            variables[name] = (dims, values)
        return xr.Dataset(variables, coords)

    def reaching(self, targets: Sequence[Variable]) -> list[Variable]:
        """The free variables on which `targets` depend, or which come from the same node as one."""
        reached = {self.model.values_to_rvs.get(each, each) for each in ancestors(list(targets))}
        nodes = {each.owner for each in ancestors(list(reached))}
        return [each for each in self.free if each.owner in nodes]

    def drawable(self, variable: Variable) -> bool:
        """Whether forward draws have the variable's density. A transform such as `ordered` changes it."""
        op = variable.owner.op
        without_sampler = "default_not_implemented" in repr(getattr(op, "_random_fn", "")) or type(
            op
        ).__name__ in ("FlatRV", "HalfFlatRV", "ICARRV")
        transform = self.model.rvs_to_transforms[variable]
        default = transform is None or _same(transform, _default_transform(op, variable))
        return default and not without_sampler


def _same(transform: Any, default: Any) -> bool:
    def rule(each: Any) -> Any:
        return getattr(getattr(each, "args_fn", None), "__code__", None)

    return type(transform) is type(default) and rule(transform) is rule(default)


def _like(name: str, given: Any, current: np.ndarray) -> np.ndarray:
    try:
        values = np.broadcast_to(np.asarray(given, dtype=float), current.shape)
    except (TypeError, ValueError):
        raise InputError(f"pm.Data {name!r} needs numbers of shape {current.shape}, not {given!r}.") from None
    if np.isnan(values).any() or (
        current.dtype.kind != "f" and (values.astype(current.dtype) != values).any()
    ):
        raise InputError(
            f"pm.Data {name!r} holds {current.dtype} values and cannot take {given!r}. "
            "For fractions, build the model with floats."
        )
    return values.astype(current.dtype)
