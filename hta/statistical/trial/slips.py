"""Slips in a table of patients that pass for data: a row for each visit, and codes for missing values."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ...core.arguments import Floats
from ...core.columns import column, require
from ...core.errors import InputError, listing
from ..regression.design import Columns, as_list

# These are matched against a column's name in lower case, without spaces or punctuation.
PATIENT_NAME = re.compile(
    r"(patient|participant|subject|person|respondent|u?subj|pat|pt)(id|no|nr|num|number|code)?"
    r"|(p|record|unique|case)?id"
)
SITE_NAME = re.compile(
    r"(site|centre|center|hospital|clinic|practice|cluster|country)(id|no|num|number|code)?"
)
VISIT_NAME = re.compile(r"a?visit(id|n|no|num|number|name)?|timepoint|wave|redcapeventname")
# What data managers write for "missing", "refused" and the like: −1, −9, −99, −88, 99, 997, 9999 and so on.
MISSING_VALUE_CODE = re.compile(r"-[1789]|-?(9+[6789]|88+|77+)")


def require_row_for_each_patient(frame: pd.DataFrame, patient: Columns, groups: Sequence[Hashable]) -> None:
    """Stop if a patient has several rows. Patients may be numbered afresh in each of the `groups`."""
    if patient is False:
        return
    in_index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if _are_like(PATIENT_NAME, in_index) or set(in_index) & set(as_list(patient)):
        frame = frame.reset_index(in_index)
    identifiers = as_list(patient) or _are_like(PATIENT_NAME, list(frame.columns))
    if not identifiers:
        _refuse_visits(frame)
        return

    sites = _are_like(SITE_NAME, list(frame.columns)) if patient is None else []
    keys = pd.DataFrame(
        {place: column(frame, name).to_numpy() for place, name in enumerate([*identifiers, *groups, *sites])}
    )
    is_repeat = keys.duplicated() & keys[0].notna()
    if is_repeat.any():
        raise InputError(
            f"Patient {str(keys[0][is_repeat].iloc[0])!r} in column {identifiers[0]!r} has more than one "
            "row, and each would count as a patient. Give one row for each, with the total cost and effect; "
            "hta.trial.qalys makes QALYs from a column for each visit. If other columns tell the patients "
            "apart, name them all as patient=, or give patient=False."
        )


def refuse_missing_value_codes(frame: pd.DataFrame, name: Hashable, values: Floats) -> None:
    """Stop at a value such as −9 or 999 that is further from all the others than they are from each other."""
    distinct = np.unique(values[~np.isnan(values)])
    whole = distinct[distinct == np.round(distinct)]
    codes = np.array([each for each in whole if MISSING_VALUE_CODE.fullmatch(f"{each:.0f}")])
    others = np.setdiff1d(distinct, codes)
    if len(others) < 2:
        return
    spread = np.ptp(others)
    is_far = (codes < others[0] - spread) | (codes > others[-1] + spread)
    is_only_negative = (codes <= -7) & (others[0] >= 0)
    expected = (
        f"a true value, like the others from {others[0]:.4g} to {others[-1]:.4g}, and not a code for a "
        "missing one. Empty such cells, as with frame.replace(code, np.nan), or give a true value a decimal"
    )
    require(frame, name, ~np.isin(values, codes[is_far | is_only_negative]), expected)


def _refuse_visits(frame: pd.DataFrame) -> None:
    visits = [
        name for name in _are_like(VISIT_NAME, list(frame.columns)) if column(frame, name).nunique() > 1
    ]
    if visits:
        raise InputError(
            f"The rows differ by {listing(visits)}, so they may be visits, and each would count as a "
            "patient. Give one row for each patient, with the total cost and effect. If that is what they "
            "are, name the column that identifies them as patient=, or give patient=False."
        )


def _are_like(pattern: re.Pattern[str], names: Sequence[Hashable]) -> list[Hashable]:
    return [name for name in names if pattern.fullmatch(re.sub(r"[\W_]", "", str(name)).casefold())]
