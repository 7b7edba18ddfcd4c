"""The `p` that an economic function is given."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ...core.errors import InputError, unknown
from ...core.origin import form_attributes, last_recorded
from ...core.periods import for_period, with_period_of

# The 64-bit type for each of NumPy's kinds of number: floats, and signed and unsigned integers.
WIDE_TYPES = {"f": np.float64, "i": np.int64, "u": np.int64}


class MissingAttribute(InputError, AttributeError):
    """An unknown `p.name`. It is also an AttributeError, so that `hasattr` and `getattr` work on `p`."""


class MissingKey(InputError, KeyError):
    """An unknown `p["name"]`. It is also a KeyError, so that `in` and `get` work on `p`."""

    __str__ = InputError.__str__  # A KeyError would put the whole message in quotes.


class Parameters(Mapping[str, Any]):
    """What an economic function is given: each parameter as `p.name` or `p["name"]`, whatever the name.

    The labels of θ's dimensions, `p["draw"]` among them, can be looked up too. `p | {"price": 0}` gives a
    copy in which some parameters have other values.
    """

    # The labels have a slot of their own, so that the instance's dict holds the parameters and nothing else.
    __slots__ = ("__dict__", "__labels")

    def __init__(self, values: Mapping[str, Any], labels: Mapping[Any, Any]) -> None:
        # As instance attributes, parameters called "values" or "items" come before the methods.
        vars(self).update(values)
        self.__labels = labels

    def __getitem__(self, name: str) -> Any:
        if name in vars(self):
            return vars(self)[name]
        if name in self.__labels:
            return self.__labels[name]
        raise MissingKey(str(unknown("parameter", name, self)))

    def __getattr__(self, name: str) -> Any:
        # Python comes here only for a name that is neither a parameter nor a method.
        if not name.startswith("_") and name in self.__labels:
            return self.__labels[name]
        raise MissingAttribute(str(unknown("parameter", name, self)))

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __or__(self, changes: Mapping[str, Any]) -> "Parameters":
        for name in changes:
            if name not in vars(self):
                raise unknown("parameter", name, self)
        return Parameters({**vars(self), **changes}, self.__labels)

    def __repr__(self) -> str:
        return f"Parameters({', '.join(self)})"


def parameters_of(theta: xr.Dataset) -> Parameters:
    """The `p` for some draws. It holds copies, so that `x += 1` in the economic function cannot alter θ."""
    # The chain and the weight of a draw would only slow down the user's arithmetic.
    along_draw = [name for name, labels in theta.coords.variables.items() if "draw" in labels.dims]
    bare = theta.drop_vars([name for name in along_draw if name != "draw"])
    copies = {}
    for name, values in bare.data_vars.items():
        copy = values.copy(deep=False, data=widened(values.values))
        copy.attrs = form_attributes(values)
        copies[str(name)] = _with_period(copy, values)
    return Parameters(copies, theta.coords)


def _with_period(copy: xr.DataArray, values: xr.DataArray) -> xr.DataArray:
    """The copy of a parameter, which keeps the period of `values` if they are probabilities for one."""
    cycle_length = last_recorded(values).cycle_length
    return with_period_of(copy, values) if cycle_length is None else for_period(copy, (cycle_length,))


def widened(values: np.ndarray) -> np.ndarray:
    """A copy in 64 bits. R, Stan and Parquet save narrower numbers, whose products overflow unseen."""
    return values.astype(WIDE_TYPES.get(values.dtype.kind, values.dtype))
