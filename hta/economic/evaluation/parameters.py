"""The `p` that an economic function is given."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ...core.errors import InputError, unknown
from ...core.origin import form_attributes


class MissingAttribute(InputError, AttributeError):
    pass


class MissingKey(InputError, KeyError):
    __str__ = InputError.__str__


class Parameters(Mapping[str, Any]):
    """Parameters as `p.name` or `p["name"]`, whatever the name. `p | {"price": 0}` overrides some.

    The labels of θ's dimensions, `p["draw"]` among them, can be looked up too.
    """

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
    """Copies of θ's variables, so that `x += 1` in the economic function cannot alter θ."""
    along_draw = [name for name, x in theta.coords.variables.items() if "draw" in x.dims and name != "draw"]
    bare = theta.drop_vars(along_draw)
    values = {str(name): x.copy(deep=False, data=widened(x.values)) for name, x in bare.data_vars.items()}
    for each in values.values():
        each.attrs = form_attributes(each)
    return Parameters(values, theta.coords)


def widened(values: np.ndarray) -> np.ndarray:
    """A copy in 64 bits. R, Stan and Parquet save narrower numbers, whose products overflow unseen."""
    return values.astype({"f": np.float64, "i": np.int64, "u": np.int64}.get(values.dtype.kind, values.dtype))
