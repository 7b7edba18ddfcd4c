"""Checked access to the columns of a user's table."""

import re
import unicodedata
from collections.abc import Hashable

import numpy as np
import pandas as pd

from .arguments import Floats
from .errors import InputError, listing, unknown

# What statistical packages and questionnaires put in place of a missing value.
MISSING_VALUE_CODES = (-99, -999, -9999, -99999)
# Such a number is taken for a code if it is this many times further below 0 than several other values.
CODE_DISTANCE = 20
FEWEST_OTHER_VALUES = 4

# Spaces, a hyphen or underscore between words, and a final full stop or footnote mark.
_IDLE_MARKS = re.compile(r"\s|(?<=[a-z]{2})[-_](?=[a-z])|[.,;*†]+$")
_SUMMARY_NAME = re.compile(
    r"(?i)(?:(?:grand |sub-? ?)?totals?|sum|overall|pooled|combined|summary|all"
    r"|(?:fixed|common|random)[- ]effects?)"
    r"(?: (?:studies|trials|patients|estimate|effect|results?|model))?(?: ?\(.*\))?:?"
)


def column(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """The column called `name`, or the only one that differs from it by letter case or padding."""
    found = _positions(frame, name)
    if not found:
        raise unknown("column", name, frame.columns)
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are called {name!r}. Give each its own name.")
    return frame.iloc[:, found[0]]


def has_column(frame: pd.DataFrame, name: Hashable) -> bool:
    """Whether `column` would find something called `name`."""
    return bool(_positions(frame, name))


def numbers(frame: pd.DataFrame, name: Hashable, *, allow_missing: bool = False) -> Floats:
    """A column as finite floats. Empty cells become NaN only if `allow_missing`."""
    given = column(frame, name)
    if given.dtype.kind in "mM":  # pandas would turn these into nanoseconds.
        raise InputError(
            f"Column {name!r} holds dates or durations, and must hold numbers. For a duration in years, "
            "use (end - start).dt.days / 365.25."
        )
    values = pd.to_numeric(given, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    valid = np.isfinite(values)
    if allow_missing:
        valid |= given.isna().to_numpy()
    require(frame, name, valid, "a finite number")
    require(frame, name, ~is_missing_value_code(values), "a true value, and not a code for a missing one")
    return values


def positives(frame: pd.DataFrame, name: Hashable) -> Floats:
    """A column of numbers above 0."""
    values = numbers(frame, name)
    require(frame, name, values > 0, "above 0")
    return values


def labels(frame: pd.DataFrame, name: Hashable, *, any_case: bool = False) -> pd.Series:
    """A column of names, none of them missing.

    "Placebo" and "placebo" would count as two things, so they are refused, unless the caller matches names
    in `any_case`.
    """
    given = column(frame, name)
    require(frame, name, given.notna().to_numpy(), "a name")
    if not any_case:
        require_one_spelling(given, f"In column {name!r}, the names")
    return given


def require_one_spelling(names: pd.Series, what: str) -> None:
    """Stop if two names differ only by letter case, spaces or punctuation. `what` starts the message."""
    spellings: dict[str, list[str]] = {}
    for name in names.unique():
        if isinstance(name, str):
            plain = _IDLE_MARKS.sub("", unicodedata.normalize("NFKC", name).casefold())
            spellings.setdefault(plain, []).append(name)
    for alike in spellings.values():
        if len(alike) > 1:
            raise InputError(
                f"{what} {listing(alike)} differ only by spaces or letter case, or a stray mark. Spell them "
                "alike if they are the same thing, and further apart if they are not."
            )


def names_a_summary(name: object) -> bool:
    """Whether a study or a group is called something like "Total" or "Random effects model"."""
    return _SUMMARY_NAME.fullmatch(str(name).strip()) is not None


def is_missing_value_code(values: Floats) -> np.ndarray:
    """Which values are a number such as -99, far below all the others."""
    is_code = np.isin(values, MISSING_VALUE_CODES)
    if not is_code.any():
        return is_code
    others = values[~is_code & ~np.isnan(values)]
    if len(others) < FEWEST_OTHER_VALUES:
        return np.zeros_like(is_code)
    return is_code & (values < CODE_DISTANCE * others.min())


def require(frame: pd.DataFrame, name: Hashable, valid: np.ndarray, expected: str) -> None:
    """Stop at the first row of a column that is not `valid`. `expected` says what a valid cell is."""
    if not valid.all():
        row = int(np.argmin(valid))
        value = column(frame, name).iloc[row]
        shown = "is empty" if pd.isna(value) else f"holds {str(value)!r}"
        raise InputError(f"Column {name!r}, row {frame.index[row]}, {shown}; it must be {expected}.")


def _positions(frame: pd.DataFrame, name: Hashable) -> list[int]:
    """Where the columns called `name` are, or failing that those that differ by letter case or padding."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
    found = [i for i, label in enumerate(frame.columns) if label == name]
    wanted = str(name).casefold()
    return found or [i for i, label in enumerate(frame.columns) if str(label).strip().casefold() == wanted]
