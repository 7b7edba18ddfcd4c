"""A published ratio and its interval, as a log ratio with a standard error."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from ...core.arguments import Floats, tails
from ...core.columns import positives, require
from ...core.errors import InputError
from ...core.rounding import rounding_unit
from .column_names import Columns

# How far a log ratio may lie from the middle of its interval, in standard errors. Exact and profile
# likelihood intervals are skewed, and more so with few events, so the allowance grows with the error.
OFF_CENTRE = 0.25
SKEW = 0.35


def log_ratios(frame: pd.DataFrame, ratio: str, columns: Columns) -> tuple[Floats, Floats]:
    """The logarithms of the ratios in a column, and their standard errors."""
    stated = np.array([positives(frame, name) for name in (columns.lower, ratio, columns.upper)])
    lower, middle, upper = np.log(stated)
    is_inside = (lower <= middle) & (middle <= upper) & (lower < upper)
    require(frame, ratio, is_inside, f"between {columns.lower!r} and {columns.upper!r}")
    _, upper_level = tails(columns.level)
    se = (upper - lower) / (2 * NormalDist().inv_cdf(upper_level))

    is_off_centre = _distance_from_centre(stated) > (OFF_CENTRE + SKEW * se) * se
    if is_off_centre.any():
        row = int(is_off_centre.argmax())
        low, value, high = stated[:, row]
        raise InputError(
            f"Column {ratio!r}, row {frame.index[row]}, holds {value:g}, but its interval from {low:g} to "
            f"{high:g} is centred on {np.sqrt(low * high):.3g}. Check the three figures. If they are right, "
            "give the log ratio and its standard error as mean= and se=."
        )
    return middle, se


def _distance_from_centre(stated: Floats) -> Floats:
    """How far each log ratio lies from the middle of its interval, beyond what rounding could explain."""
    units = rounding_unit(stated)
    # Final zeros are lost in a number, so 1 beside 0.57 is taken to have had two significant figures.
    two_figures = 10 ** (np.floor(np.log10(stated)) - 1)
    units = np.maximum(units.min(axis=0), np.minimum(units, two_figures))
    least = np.log(stated - units / 2)
    most = np.log(stated + units / 2)
    too_high = least[1] - (most[0] + most[2]) / 2
    too_low = (least[0] + least[2]) / 2 - most[1]
    return np.maximum(too_high, too_low)
