"""Arms and covariates, read from the columns of a table of patients."""

from collections.abc import Hashable, Iterable, Mapping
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
Mask = NDArray[np.bool_]
# The name of one column, the names of several, or none.
Columns = Hashable | Iterable[Hashable] | None

MAX_PATIENTS = 2_000_000
MAX_ARMS = 50
MAX_LEVELS = 50
MISSING_LEVEL = "(missing)"
# A covariate follows from others if they predict it to within this many of its standard deviations.
COLLINEAR = 1e-7
# A column with text in it and no more distinct values than this is a category, such as 1, 2, 3 and "4+".
FEW_LEVELS = 6


@dataclass(frozen=True, eq=False)
class Groups:
    """Arms, sites or categories: their `labels` as the user spells them, and each patient's position."""

    labels: list[Any]
    codes: Codes
    by_appearance: bool = False  # whether the order of the labels is only that of the rows

    @classmethod
    def single(cls, label: Any, patients: int) -> "Groups":
        """One group that holds everyone."""
        return cls([label], np.zeros(patients, dtype=int))

    def __len__(self) -> int:
        return len(self.labels)

    def total(self, values: NDArray[Any]) -> Floats:
        """From a value for each patient, the sum in each group."""
        return np.bincount(self.codes, weights=values, minlength=len(self)).astype(float)

    def indicators(self) -> Floats:
        """A row for each patient and a column for each group, with 1 in the patient's own."""
        return np.eye(len(self))[self.codes]


@dataclass(frozen=True, eq=False)
class Design:
    """A design matrix: `values` has a row for each patient and a column for each of the `names`.

    A category has columns called `name=level vs first level`. A missing number is NaN.
    """

    names: list[str]
    values: Floats
    covariates: tuple[Covariate, ...] = ()  # the table's columns that these came from

    @classmethod
    def of(cls, terms: Mapping[str, Floats], patients: int, covariates: Iterable[Covariate] = ()) -> "Design":
        """From the matrix's columns by name, of which there may be none."""
        no_columns = np.empty((patients, 0))
        return cls(list(terms), np.column_stack([no_columns, *terms.values()]), tuple(covariates))

    @property
    def centre(self) -> Floats:
        """The mean of each column."""
        return np.nanmean(self.values, axis=0)

    @property
    def scale(self) -> Floats:
        """Standard deviations; for a covariate with two values, half their distance, however rare one is."""
        low = np.nanmin(self.values, axis=0)
        high = np.nanmax(self.values, axis=0)
        has_values_between = ((self.values > low) & (self.values < high)).any(axis=0)
        return np.where(has_values_between, np.nanstd(self.values, axis=0), (high - low) / 2)

    def centred(self) -> Floats:
        """The values less their means."""
        return self.values - self.centre

    def standardised(self) -> Floats:
        """The centred values in units of their `scale`. A missing value takes the mean, which is 0."""
        return np.nan_to_num(self.centred() / self.scale)


def read_groups(frame: pd.DataFrame, name: Hashable, *, most: int = MAX_ARMS) -> Groups:
    """The arms or sites in a column, of which there may be at `most` so many."""
    given = labels(frame, name)
    if not 0 < len(given) <= MAX_PATIENTS:
        raise InputError(f"The table has {len(given):,} rows; give from 1 to {MAX_PATIENTS:,} patients.")
    groups = _grouped(given)
    if len(groups) > most:
        raise InputError(
            f"Column {name!r} has {len(groups):,} different values, and at most {most:,} are allowed. "
            "Check that it is the right column."
        )
    if len({str(label) for label in groups.labels}) < len(groups):
        raise InputError(f"Column {name!r} mixes numbers and text that read the same. Give it one type.")
    return groups


def as_list(names: Columns) -> list[Any]:
    """No name, one name or several, as a list."""
    if names is None:
        return []
    if isinstance(names, Iterable) and not isinstance(names, str):
        return list(names)
    return [names]


def read_design(frame: pd.DataFrame, columns: Columns, *, allow_missing: bool = False) -> Design:
    """Numbers as they are and categories as indicators. An empty category becomes a level of its own."""
    terms: dict[str, Floats] = {}
    covariates: dict[str, Covariate] = {}
    for name in as_list(columns):
        given = column(frame, name)
        if given.nunique() < 2:
            raise InputError(f"Covariate {name!r} does not vary between patients. Leave it out.")
        if _holds_numbers(given):
            covariate = Covariate(str(name))
            terms[covariate.name] = numbers(frame, name, allow_missing=allow_missing)
        else:
            in_level = _levels(name, given if allow_missing else labels(frame, name))
            covariate = Covariate(str(name), tuple(in_level))
            for term, level in zip(covariate.terms, covariate.levels[1:], strict=True):
                terms[term] = in_level[level].astype(float)
        covariates[covariate.name] = covariate
    return Design.of(terms, len(frame), covariates.values())


def require_separable(covariates: Design, arms: Groups) -> None:
    """Stop at a covariate that the arms and the earlier covariates determine."""
    matrix = np.column_stack([arms.indicators(), covariates.standardised()])
    # The diagonal of R in a QR decomposition is the length of what the earlier columns leave unexplained.
    unexplained = np.abs(np.diag(np.linalg.qr(matrix, mode="r")))[len(arms) :]
    for position, name in enumerate(covariates.names):
        too_few_patients = position >= len(unexplained)
        if too_few_patients or unexplained[position] < COLLINEAR * np.sqrt(len(matrix)):
            others = f" and {listing(covariates.names[:position])}" if position else ""
            raise InputError(f"Covariate {name!r} follows exactly from the arm{others}. Leave it out.")


def _levels(name: Hashable, given: pd.Series) -> dict[str, Mask]:
    """For each level of a category, which patients have it."""
    levels = _grouped(given)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Covariate {name!r} has {len(levels):,} categories. Merge them into at most {MAX_LEVELS}."
        )
    in_level = {str(level): levels.codes == code for code, level in enumerate(levels.labels)}
    missing = levels.codes < 0
    if missing.any():
        in_level[MISSING_LEVEL] = missing
    return in_level


def _grouped(given: pd.Series) -> Groups:
    """Categories keep their order, numbers are sorted, and text comes in order of first appearance."""
    has_order = isinstance(given.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(given)
    codes, distinct = pd.factorize(given, sort=has_order)
    return Groups(distinct.tolist(), codes, by_appearance=not has_order)


def _holds_numbers(given: pd.Series) -> bool:
    """Mostly numbers counts as numbers, so that a stray "n/a" is reported instead of making categories."""
    if isinstance(given.dtype, pd.CategoricalDtype):
        return False
    distinct = pd.Series(given.dropna().unique())
    share_of_numbers = pd.to_numeric(distinct, errors="coerce").notna().mean()
    return bool(share_of_numbers == 1 or (share_of_numbers > 0.5 and len(distinct) > FEW_LEVELS))
