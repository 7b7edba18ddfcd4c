"""The table of what each alternative changed: a row for each, the base case first, and a column a setting."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import pandas as pd


def settings_table(
    names: list[str], changed: Mapping[str, Mapping[str, Any]], base_values: Mapping[str, float]
) -> pd.DataFrame:
    """The table for the alternatives `names`, from the settings that each has `changed`.

    A setting that an alternative leaves alone has its base value if that is a number, and otherwise None.
    """
    columns = list(dict.fromkeys(setting for own in changed.values() for setting in own))
    rows = []
    for name in names:
        values = {**base_values, **changed.get(name, {})}
        rows.append([values.get(setting) for setting in columns])
    return pd.DataFrame(rows, pd.Index(names, name="alternative"), columns, dtype=object)


def describe(settings: Mapping[Any, Any]) -> str:
    """Settings in words, such as "weight[registry] = 0.1, sd = 2". Any that is None is left out."""
    phrases = []
    for name, value in settings.items():
        if isinstance(value, Real):
            phrases.append(f"{name} = {value:.6g}")
        elif value is not None:
            phrases.append(f"{name} = {value}")
    return ", ".join(phrases)


def numeric_axes(table: pd.DataFrame) -> list[str]:
    """The settings that are a number in every alternative, and not always the same one."""
    axes = []
    for name, values in table.items():
        if all(isinstance(value, Real) for value in values) and values.nunique() > 1:
            axes.append(str(name))
    return axes


def full_grid(table: pd.DataFrame) -> pd.DataFrame | None:
    """The alternatives that make a full grid of one or two numeric settings, in order; None if there is none.

    The base case is among them if it fits. Any other setting must be the same all over the grid.
    """
    axes = numeric_axes(table)
    if len(axes) not in (1, 2):
        return None
    without_base = table.iloc[1:]
    other_settings = without_base.drop(columns=axes)
    if (other_settings.map(repr).nunique() > 1).any():
        return None

    # The base case differs from all the alternatives in any other setting, so it cannot then be on the grid.
    candidates = [table, without_base] if other_settings.columns.empty else [without_base]
    for candidate in candidates:
        points = candidate[axes].astype(float).dropna().drop_duplicates().sort_values(axes)
        lengths = points.nunique()
        if len(points) == lengths.prod() and lengths.min() > 1:
            return points
    return None
