"""What all distributions share: labels, a citation, and draws."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import Floats, count, tails
from ...core.draws import MAX_DRAWS, place
from ...core.errors import InputError, listing
from ...core.origin import Origin, attach
from ..streams import DEFAULT_DRAWS, stream

UNNAMED = "element"
VALUES_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(ABC):
    """A distribution whose fields are its natural parameters. `labels` maps each dimension to its labels."""

    labels: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    source: str = field(default="", kw_only=True)
    label: str = field(default="", kw_only=True)
    unit: str = field(default="", kw_only=True)

    @property
    @abstractmethod
    def mean(self) -> Any: ...

    @property
    @abstractmethod
    def sd(self) -> Any: ...

    @abstractmethod
    def quantile(self, q: ArrayLike) -> Any:
        """Marginal quantiles; `q` broadcasts against the parameters."""

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Any:
        """Log density; the last axes of `x` are the distribution's own."""

    @abstractmethod
    def random(self, rng: np.random.Generator, draws: int) -> Floats:
        """Plain draws, along the first axis."""

    @property
    def parameters(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if not each.kw_only}

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.mean)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The equal-tailed interval."""
        low, high = tails(level)
        return self.quantile(low), self.quantile(high)

    def sample(self, draws: int = DEFAULT_DRAWS, *, seed: int = 1, name: str = "value") -> xr.DataArray:
        """Labelled draws. Each `name` has its own stream of random numbers under a seed."""
        values = self.random(stream(seed, name), count("draws", draws, most=MAX_DRAWS))
        labels = self.labels or ({UNNAMED: np.arange(self.shape[0])} if self.shape else {})
        coords = {f"{name}_dim_0" if dim == UNNAMED else dim: each for dim, each in labels.items()}
        return attach(xr.DataArray(values, coords, ["draw", *coords], name), self.origin())

    def origin(self) -> Origin:
        """The record that draws from this distribution carry."""
        return Origin(label=self.label, unit=self.unit, source=self.source, distribution=repr(self))

    def to_pymc(self, name: str, **options: Any) -> Any:
        """Add this to the current PyMC model as a prior, with its parameters in `pm.Data`."""
        if self.labels:
            own_dims = [f"{name}_dim_0" if dim == UNNAMED else dim for dim in self.labels]
            dims = np.atleast_1d(options.setdefault("dims", own_dims)).tolist()
            for dim, labels in zip(dims[-len(own_dims) :], self.labels.values(), strict=True):
                _add_dimension(name, dim, labels.tolist())
        return self._pymc_variable(name, **options)

    def _pymc_variable(self, name: str, **options: Any) -> Any:
        return self._pymc_family()(name, **self._pymc_parameters(name), **options)

    def _pymc_family(self) -> Any:
        """PyMC's class for this family, which has the same name and parameters unless this is overridden."""
        import pymc as pm

        return getattr(pm, type(self).__name__)

    def _pymc_parameters(self, name: str) -> dict[str, Any]:
        """Each parameter as a `pm.Data` called `<name>_<parameter>`."""
        import pymc as pm

        return {key: pm.Data(f"{name}_{key}", np.array(each, float)) for key, each in self.parameters.items()}

    def __repr__(self) -> str:
        stated = ", ".join(f"{name}={brief(value)}" for name, value in self.parameters.items())
        return f"{type(self).__name__}({stated})"


class Univariate(Distribution):
    """One quantity, or several independent ones."""

    @property
    @abstractmethod
    def support(self) -> tuple[Any, Any]: ...

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Any: ...

    def origin(self) -> Origin:
        """The record that draws from this distribution carry."""
        low, high = self.support
        return replace(super().origin(), support=(float(np.min(low)), float(np.max(high))))


def _add_dimension(name: str, dim: str, labels: list[Any]) -> None:
    """Give the current PyMC model a dimension of the prior for `name`, or check the one that it has."""
    import pymc as pm

    model = pm.modelcontext(None)
    known = model.coords.get(dim)
    if known is None:
        model.add_coord(dim, labels)
    elif labels not in (list(known), list(range(len(known)))):
        raise InputError(f"The prior for {name!r} must be labelled {list(known)}, in that order.")


def brief(value: ArrayLike) -> str:
    flat = np.ravel(value)
    shown = ", ".join(f"{each:.6g}" for each in flat[:VALUES_SHOWN]) + ", …" * (flat.size > VALUES_SHOWN)
    return f"[{shown}]" if np.ndim(value) else shown


class Stated:
    """The numbers that a user gave for one distribution, broadcast against each other by label."""

    def __init__(self, family: str, dim: str | None, **numbers: Any) -> None:
        self.family = family
        arrays = {name: self._labelled(name, each, dim) for name, each in numbers.items() if each is not None}
        try:
            aligned = xr.broadcast(*xr.align(*_in_one_order(list(arrays.values())), join="exact"))
        except ValueError:
            raise InputError(f"{family}: {listing(arrays)} must have the same length and labels.") from None
        self.arrays = dict(zip(arrays, aligned, strict=True))
        self.labels = {str(name): each[name].values for each in aligned[:1] for name in each.dims}
        for name in arrays:
            self.require(np.isfinite(self[name]), name, "a finite number")

    def __getitem__(self, name: str) -> Any:
        return self.arrays[name].values[()]

    def are(self, *names: str) -> bool:
        return set(names) == set(self.arrays)

    def require(self, holds: Any, name: str, rule: str) -> None:
        if not np.all(holds):
            values, broken = self.arrays[name], ~np.asarray(holds)
            found = f"{values.values[broken].flat[0]:g}{place(values, broken)}"
            raise InputError(f"{self.family}: {name} is {found}, but must be {rule}.")

    def positive(self, name: str) -> Any:
        self.require(self[name] > 0, name, "above 0")
        return self[name]

    def _labelled(self, name: str, value: Any, dim: str | None) -> xr.DataArray:
        try:
            if isinstance(value, xr.DataArray):
                array = value.astype(float)
            elif isinstance(value, Mapping | pd.Series):
                series = pd.Series(value, dtype=float)
                along = dim or series.index.name or UNNAMED
                array = xr.DataArray(series.to_numpy(), {along: series.index.tolist()}, [along])
            else:
                array = xr.DataArray(np.array(value, dtype=float), dims=[dim or UNNAMED][: np.ndim(value)])
        except (TypeError, ValueError):
            raise InputError(
                f"{self.family}: {name} must be a number, a list or dict of numbers, or a DataArray, "
                f"not {value!r}."
            ) from None
        if "draw" in array.dims or not array.size or not all(i.is_unique for i in array.indexes.values()):
            raise InputError(f"{self.family}: {name} needs one value for each label, and no draws.")
        return array


def _in_one_order(arrays: list[xr.DataArray]) -> list[xr.DataArray]:
    """The same labels in another order are put in the first order seen."""
    first: dict[Any, pd.Index] = {}
    ordered = []
    for array in arrays:
        same = {
            dim: first[dim] for dim, i in array.indexes.items() if set(first.setdefault(dim, i)) == set(i)
        }
        ordered.append(array.sel(same))
    return ordered
