"""Weights for studies of unequal quality, and the studies that carry no information."""

from collections.abc import Hashable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from ...core.arguments import Floats
from ...core.columns import labels, require
from ...core.errors import InputError, listing
from .evidence import Arms
from .reading import Rows

Weights: TypeAlias = str | Mapping[Hashable, float] | pd.Series


def study_weights(rows: Rows, weights: Weights | None, grades: Mapping[str, float] | None) -> Floats:
    """A weight for each study: from a column, a column of ratings with their `grades`, or a mapping."""
    if grades is not None and not isinstance(weights, str):
        raise InputError("grades turns ratings into weights, so name the column of ratings as weights=.")
    if weights is None:
        return np.ones(len(rows.studies))
    if not isinstance(weights, str):
        found = _by_study(rows.studies, weights)
    elif grades is None:
        found = rows.of_study(weights)
    else:
        found = _from_ratings(rows, weights, grades)
    is_valid = (found >= 0) & (found <= 1)
    if not is_valid.all():
        raise InputError(
            f"Study {listing(rows.studies[~is_valid][:1])} has the weight {found[~is_valid][0]:g}. "
            "Weights run from 0, which leaves a study out, to 1, which trusts it fully."
        )
    return found


def uninformative(arms: Arms, weights: Floats) -> dict[int, str]:
    """The positions of studies whose likelihood says nothing about relative effects, with the reason."""
    reasons = {"its weight is 0": weights == 0}
    if "events" in arms.values:
        reasons["it has no events in any arm"] = arms.by_study(arms["events"]) == 0
        reasons["every patient in it has the event"] = arms.by_study(arms["total"] - arms["events"]) == 0
    left_out = {}
    for reason, applies in reasons.items():
        for study in np.flatnonzero(applies):
            left_out[int(study)] = reason
    return left_out


def _from_ratings(rows: Rows, column: str, grades: Mapping[str, float]) -> Floats:
    """Ratings match the `grades` whatever their letter case and padding."""
    by_rating = {_plain(rating): weight for rating, weight in _checked_weights(grades).items()}
    ratings = labels(rows.frame, column, any_case=True)
    by_row = np.array([by_rating.get(_plain(each), np.nan) for each in ratings])
    require(rows.frame, column, ~np.isnan(by_row), f"one of the ratings in grades: {listing(grades)}")
    rows.require_constant(column, by_row)
    return by_row[rows.first_rows]


def _by_study(studies: pd.Index, weights: Mapping[Hashable, float] | pd.Series) -> Floats:
    """A mapping's weights in the order of the studies, whether it names them as in the data or as text."""
    by_name = {str(study): weight for study, weight in _checked_weights(weights).items()}
    names = [str(study) for study in studies]
    if set(by_name) != set(names) or len(weights) != len(names):
        raise InputError(
            f"weights must name each study once. The studies are {listing(names)}, "
            f"but it names {listing(weights.keys())}."
        )
    return np.array([by_name[name] for name in names])


def _checked_weights(given: object) -> dict[Hashable, float]:
    if not isinstance(given, Mapping | pd.Series):
        raise InputError(f"Give weights as a column's name or a dict, not as {type(given).__name__}.")
    stated = dict(given.items())
    try:
        weights = np.array(list(stated.values()), dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"Weights must be numbers, but are {listing(stated.values())}.") from None
    return dict(zip(stated, weights, strict=True))


def _plain(rating: object) -> str:
    return str(rating).strip().casefold()
