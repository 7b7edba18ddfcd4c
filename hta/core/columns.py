"""Checked access to the columns of a user's table."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from .arguments import Floats
from .errors import InputError, unknown


def column(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """The column called `name`, or the only one that differs from it by letter case or padding."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
    found = [i for i, label in enumerate(frame.columns) if label == name]
    if not found:
        wanted = str(name).casefold()
        found = [i for i, label in enumerate(frame.columns) if str(label).strip().casefold() == wanted]
    if not found:
        raise unknown("column", name, frame.columns)
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are called {name!r}. Give each its own name.")
    return frame.iloc[:, found[0]]


def numbers(frame: pd.DataFrame, name: Hashable, *, allow_missing: bool = False) -> Floats:
    """A column as finite floats. Empty cells become NaN only if `allow_missing`."""
    given = column(frame, name)
    values = pd.to_numeric(given, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    valid = np.isfinite(values)
    if allow_missing:
        valid |= given.isna().to_numpy()
    require(frame, name, valid, "a finite number")
    return values


def labels(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """A column of names, none of them missing."""
    given = column(frame, name)
    require(frame, name, given.notna().to_numpy(), "a name")
    return given


def require(frame: pd.DataFrame, name: Hashable, valid: np.ndarray, expected: str) -> None:
    """Stop at the first row of a column that is not `valid`. `expected` says what a valid cell is."""
    if not valid.all():
        row = int(np.argmin(valid))
        value = column(frame, name).iloc[row]
        shown = "is empty" if pd.isna(value) else f"holds {str(value)!r}"
        raise InputError(f"Column {name!r}, row {frame.index[row]}, {shown}; it must be {expected}.")
