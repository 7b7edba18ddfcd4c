"""Arms and covariates, read from the columns of a table of patients."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core.arguments import Floats
from ...core.columns import column, labels, numbers
from ...core.curves.form import Covariate
from ...core.errors import InputError, listing

Codes = NDArray[np.intp]
Columns = Hashable | Iterable[Hashable] | None

MAX_PATIENTS = 2_000_000
MAX_ARMS = 50
MAX_LEVELS = 50
MISSING_LEVEL = "(missing)"


@dataclass(frozen=True, eq=False)
class Groups:
    """Labels in the user's spelling, and each patient's position among them."""

    labels: list[Any]
    codes: Codes

    def __len__(self) -> int:
        return len(self.labels)

    def total(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.codes, weights=values, minlength=len(self)).astype(float)


@dataclass(frozen=True, eq=False)
class Design:
    """Covariates with a row for each patient. A category has columns `name=level vs first level`."""

    names: list[str]
    values: Floats
    covariates: tuple[Covariate, ...] = ()  # the table's columns that these came from

    @property
    def centre(self) -> Floats:
        return np.nanmean(self.values, axis=0)

    @property
    def scale(self) -> Floats:
        """Standard deviations; for a covariate with two values, half their distance, however rare one is."""
        low, high = np.nanmin(self.values, axis=0), np.nanmax(self.values, axis=0)
        between = ((self.values > low) & (self.values < high)).any(axis=0)
        return np.where(between, np.nanstd(self.values, axis=0), (high - low) / 2)


def groups(frame: pd.DataFrame, name: Hashable, *, most: int = MAX_ARMS) -> Groups:
    """Categories keep their order, numbers are sorted, and text comes in order of first appearance."""
    given = labels(frame, name)
    if not 0 < len(given) <= MAX_PATIENTS:
        raise InputError(f"The table has {len(given):,} rows; give from 1 to {MAX_PATIENTS:,} patients.")
    found = _factorised(given)
    if len(found) > most:
        raise InputError(
            f"Column {name!r} has {len(found):,} different values, and at most {most:,} are allowed. "
            "Check that it is the right column."
        )
    if len({str(label) for label in found.labels}) < len(found):
        raise InputError(f"Column {name!r} mixes numbers and text that read the same. Give it one type.")
    return found


def as_list(columns: Columns) -> list[Hashable]:
    if columns is None:
        return []
    return list(columns) if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]  # type: ignore[list-item]


def design(frame: pd.DataFrame, columns: Columns, *, allow_missing: bool = False) -> Design:
    """Numbers as they are and categories as indicators. An empty category becomes a level of its own."""
    found: dict[str, Floats] = {}
    covariates = []
    for name in as_list(columns):
        given = column(frame, name)
        if given.nunique() < 2:
            raise InputError(f"Covariate {name!r} does not vary between patients. Leave it out.")
        if _holds_numbers(given):
            found[str(name)] = numbers(frame, name, allow_missing=allow_missing)
            covariates.append(Covariate(str(name)))
            continue
        levels = _factorised(given if allow_missing else labels(frame, name))
        if len(levels) > MAX_LEVELS:
            raise InputError(
                f"Covariate {name!r} has {len(levels):,} categories. Merge them into at most {MAX_LEVELS}."
            )
        indicators = {str(level): levels.codes == code for code, level in enumerate(levels.labels)}
        if (levels.codes < 0).any():
            indicators[MISSING_LEVEL] = levels.codes < 0
        covariate = Covariate(str(name), tuple(indicators))
        for term, level in zip(covariate.terms, covariate.levels[1:], strict=True):
            found[term] = indicators[level].astype(float)
        covariates.append(covariate)
    values = np.column_stack([np.empty((len(frame), 0)), *found.values()])
    return Design(list(found), values, tuple(dict.fromkeys(covariates)))


def require_separable(covariates: Design, arms: Groups) -> None:
    """Stop at a covariate that the arms and the earlier covariates determine."""
    standard = np.nan_to_num((covariates.values - covariates.centre) / covariates.scale)
    matrix = np.column_stack([np.eye(len(arms))[arms.codes], standard])
    left_over = np.abs(np.diag(np.linalg.qr(matrix, mode="r")))[len(arms) :]
    for position, name in enumerate(covariates.names):
        if position >= len(left_over) or left_over[position] < 1e-7 * np.sqrt(len(matrix)):
            others = f" and {listing(covariates.names[:position])}" if position else ""
            raise InputError(f"Covariate {name!r} follows exactly from the arm{others}. Leave it out.")


def _factorised(given: pd.Series) -> Groups:
    ordered = isinstance(given.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(given)
    codes, found = pd.factorize(given, sort=ordered)
    return Groups(found.tolist(), codes)


def _holds_numbers(given: pd.Series) -> bool:
    """Mostly numbers counts as numbers, so that a stray "n/a" is reported instead of making categories."""
    if isinstance(given.dtype, pd.CategoricalDtype):
        return False
    distinct = pd.Series(given.dropna().unique())
    share = pd.to_numeric(distinct, errors="coerce").notna().mean()
    return bool(share == 1 or (share > 0.5 and len(distinct) > 6))
