"""The checked columns of a small model's table."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core.arguments import Floats
from ...core.columns import labels, numbers, require
from ...core.errors import InputError


class Grouping(NamedTuple):
    """The groups in order of first appearance, and which of them each row is in."""

    names: list[Hashable]
    of_row: NDArray[np.intp]


def require_rows(frame: pd.DataFrame) -> None:
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        raise InputError("The data must be a DataFrame with at least one row.")


def grouping(frame: pd.DataFrame, group: str | None) -> Grouping:
    """The groups in the column `group`. With no column there is one group, called None."""
    require_rows(frame)
    if group is None:
        return Grouping([None], np.zeros(len(frame), dtype=int))
    of_row, names = pd.factorize(labels(frame, group))
    return Grouping(names.tolist(), of_row)


def counts(frame: pd.DataFrame, name: str) -> NDArray[np.int64]:
    """A column of whole numbers, none below 0."""
    values = numbers(frame, name)
    require(frame, name, (values >= 0) & (values == np.round(values)), "a whole number, at least 0")
    return values.astype(np.int64)


def positives(frame: pd.DataFrame, name: str) -> Floats:
    """A column of numbers above 0."""
    values = numbers(frame, name)
    require(frame, name, values > 0, "above 0")
    return values
