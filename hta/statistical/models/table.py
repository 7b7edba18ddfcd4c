"""The checked columns of a small model's table."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core.columns import labels, names_a_summary, numbers, require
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
    _refuse_total(frame, group, of_row, names.tolist())
    return Grouping(names.tolist(), of_row)


def _refuse_total(frame: pd.DataFrame, group: str, of_row: NDArray[np.intp], names: list[Hashable]) -> None:
    """Stop at a group such as "Total" that adds up the others, which would count everyone twice."""
    named = [position for position, name in enumerate(names) if names_a_summary(name)]
    if len(named) != 1 or len(names) < 3:
        return
    values = frame.select_dtypes("number")
    own = values[of_row == named[0]].sum()
    others = values[of_row != named[0]].sum()
    if ((own == others) & (own > 0)).any():
        raise InputError(
            f"In column {group!r}, {names[named[0]]!r} is the total of the other rows. Remove it."
        )


def counts(frame: pd.DataFrame, name: str) -> NDArray[np.int64]:
    """A column of whole numbers, none below 0."""
    values = numbers(frame, name)
    require(frame, name, (values >= 0) & (values == np.round(values)), "a whole number, at least 0")
    return values.astype(np.int64)
