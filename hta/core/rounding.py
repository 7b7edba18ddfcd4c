"""Telling a real difference between numbers from the rounding of arithmetic, or of printed figures."""

import numpy as np

from .arguments import Floats

# Numbers that differ by less than this share of their size differ by rounding alone.
ROUNDING = 1e-13


def varies(
    values: np.ndarray, axis: int | tuple[int, ...] | None = None, *, tolerance: float = ROUNDING
) -> np.ndarray:
    """Whether values differ along `axis` by more than `tolerance` times their size. A NaN gives False."""
    low = np.asarray(values.min(axis=axis), dtype=float)
    high = np.asarray(values.max(axis=axis), dtype=float)
    return high - low > tolerance * np.maximum(np.abs(low), np.abs(high))


@np.errstate(over="ignore")
def rounding_unit(values: Floats) -> Floats:
    """The unit of each value's last decimal place, or a millionth of the value if that is larger."""
    millionth = np.abs(values) * 1e-6
    unit = millionth
    for places in range(9, -1, -1):
        unit = np.where(np.round(values, places) == values, 10.0**-places, unit)
    return np.maximum(unit, millionth)
