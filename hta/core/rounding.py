"""Telling a real difference between numbers from the rounding of floating-point arithmetic."""

import numpy as np

# Numbers that differ by less than this share of their size differ by rounding alone.
ROUNDING = 1e-13


def varies(
    values: np.ndarray, axis: int | tuple[int, ...] | None = None, *, tolerance: float = ROUNDING
) -> np.ndarray:
    """Whether values differ along `axis` by more than `tolerance` times their size. A NaN gives False."""
    low = np.asarray(values.min(axis=axis), dtype=float)
    high = np.asarray(values.max(axis=axis), dtype=float)
    return high - low > tolerance * np.maximum(np.abs(low), np.abs(high))
