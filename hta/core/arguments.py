"""Arguments that many functions take, each checked in one place."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError, unknown

Floats = NDArray[np.float64]
# A number, an array or a DataArray. Arithmetic gives back the kind that it was given, which a union of the
# three cannot tell a type checker.
Numbers: TypeAlias = Any
Option = TypeVar("Option", bound=str)

MAX_THRESHOLDS = 100_000
SHARES_TOLERANCE = 1e-6


def thresholds(wtp: ArrayLike) -> Floats:
    """Willingness to pay as a one-dimensional array, in the order given."""
    try:
        values = np.atleast_1d(np.asarray(wtp, dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"wtp must be a number or a list of numbers, not {wtp!r}.") from None
    if values.ndim != 1 or not 0 < values.size <= MAX_THRESHOLDS:
        raise InputError(f"wtp must be a flat list of 1 to {MAX_THRESHOLDS:,} thresholds.")
    bad = ~np.isfinite(values) | (values < 0)
    if bad.any():
        raise InputError(f"wtp must be finite and at least 0, but holds {values[bad][0]:g}.")
    return values


def threshold(wtp: ArrayLike) -> float:
    """Willingness to pay where only one value makes sense."""
    values = thresholds(wtp)
    if values.size != 1:
        raise InputError(f"wtp must be a single threshold here, not {values.size:,} of them.")
    return float(values[0])


def like_wtp(result: Any, wtp: ArrayLike) -> Any:
    """Drop the `wtp` dimension of an xarray result when the user gave a single number."""
    return result.isel(wtp=0) if np.ndim(wtp) == 0 else result


def tails(level: float) -> tuple[float, float]:
    """The two quantiles that bound an equal-tailed interval: 0.025 and 0.975 for a level of 0.95."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - level) / 2, (1 + level) / 2


def count(name: str, value: Any, *, most: int, least: int = 1) -> int:
    """The argument called `name` as a whole number from `least` to `most`. 1e4 will do, but True will not."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return int(value)


def choice(kind: str, value: str, options: Iterable[Option]) -> Option:
    """The one of `options` that `value` names. `kind` is what the error calls them, such as "time unit"."""
    known = list(options)
    for option in known:
        if option == value:
            return option
    raise unknown(kind, value, known)


def hidden(progress: bool | None) -> bool | None:
    """A `progress` argument as tqdm's `disable`. With None, a bar shows only in a terminal or a notebook."""
    return None if progress is None else not progress


def shares(name: str, values: ArrayLike) -> Floats:
    """Numbers of at least 0 that add up to 1. They are rescaled only to make up for rounding."""
    array = np.asarray(values, dtype=float)
    if not np.isfinite(array).all() or (array < 0).any():
        raise InputError(f"{name} must be finite and at least 0, but are {array.tolist()}.")
    if abs(array.sum() - 1) > SHARES_TOLERANCE:
        raise InputError(f"{name} must add up to 1, but add up to {array.sum():.8g}.")
    return array / array.sum()
