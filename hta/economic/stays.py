"""The counts that `hta.time_in_state` gives, which notice a comparison that they are too few to express.

A value's last row holds for all longer stays. `time_in_state(12) <= 12` is true in every row, so it would be
true for life. Whether that matters depends on how long the model runs, which only the engine knows. So the
result of such a comparison gets a coordinate for the engine, which outlasts arithmetic and `xr.where`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from ..core.errors import InputError

TIME_IN_STATE = "time_in_state"
CUT_SHORT = "changes_after_last_stay"
PICKS_LAST = "picks_out_last_stay"


def _comparison(compare: Callable[[Any, Any], Any]) -> Any:
    """A method that compares as a DataArray does, and marks a result that a longer stay would change."""

    def method(stays: "Stays", other: Any) -> xr.DataArray:
        plain = xr.DataArray(stays)
        result: xr.DataArray = compare(plain, other)
        if compare is operator.eq:
            result = _noting_last(result)
        longer = _longer_stay(plain)
        is_one_bound = np.isscalar(other) or (
            isinstance(other, xr.DataArray) and TIME_IN_STATE not in other.dims
        )
        if longer is None or not is_one_bound:
            return result
        last = plain.isel({TIME_IN_STATE: -1}, drop=True)
        if compare in (operator.eq, operator.ne):
            # In `stay == n` the last stay is meant to stand for all longer ones, unless it is the only one.
            changes = (plain == other).all(TIME_IN_STATE)
        else:
            changes = compare(last, other) != compare(xr.DataArray(longer), other)
        return result.assign_coords({CUT_SHORT: True}) if changes.any() else result

    return method


def _noting_last(picked: xr.DataArray) -> xr.DataArray:
    """Mark a choice of single stays that includes the last. Of two, the second means "all later ones"."""
    if picked.sizes.get(TIME_IN_STATE, 0) > 2 and picked.isel({TIME_IN_STATE: -1}).any():
        return picked.assign_coords({PICKS_LAST: True})
    return picked


def _longer_stay(values: xr.DataArray) -> float | None:
    """What `values` would be for a longer stay, if they are the counts or a time worked out from them."""
    if values.dims != (TIME_IN_STATE,) or values.dtype.kind not in "fiu":
        return None
    data = values.values
    # A count of longer periods, such as the year of a stay, may not have moved on yet.
    is_one_period = np.ptp(data) == 0 and (data.dtype.kind != "f" or data[0] == 1)
    if np.array_equal(data, np.arange(1, len(data) + 1)) or is_one_period:
        return np.inf
    if len(data) == 1:
        return None
    steps = np.diff(data)
    return round(float(data[-1] + steps[-1]), 12) if steps[0] > 0 and np.allclose(steps, steps[0]) else None


class Stays(xr.DataArray):
    """The cycles of a stay, from 1. In all but its comparisons it is a plain DataArray."""

    __slots__ = ()

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)

    def isin(self, test_elements: Any) -> Any:
        result = xr.DataArray(self).isin(test_elements)
        return result.assign_coords({CUT_SHORT: True}) if result.all() else _noting_last(result)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        # What NumPy works out from the counts, as in np.ceil(stay / 12), may be compared in its turn.
        result = super().__array_ufunc__(ufunc, method, *inputs, **options)
        return Stays(result) if isinstance(result, xr.DataArray) else result


def require_enough_stays(value: xr.DataArray, cycles: int, what: str) -> None:
    """Stop if a value should change after its last stay, and a model of so many `cycles` has longer ones."""
    stays = value.sizes[TIME_IN_STATE]
    if CUT_SHORT in value.coords and stays < cycles:
        raise InputError(
            f"{what} rests on a comparison that is meant to change after {stays} cycles in the state, or "
            f"later. But hta.time_in_state({stays}) stops there, and its last value holds for all longer "
            f"stays, so it never would. Count at least one cycle past the change, as in "
            f"hta.time_in_state({stays + 1}) <= {stays}."
        )


def refuse_endless_course(cost: object, cycles: int, what: str) -> None:
    """Stop at a cost that would never end: for the last stay alone, or a course with no 0 after it."""
    if not isinstance(cost, xr.DataArray) or TIME_IN_STATE not in cost.dims:
        return
    stays = cost.sizes[TIME_IN_STATE]
    by_stay = np.moveaxis(cost.values, cost.get_axis_num(TIME_IN_STATE), 0)
    if PICKS_LAST in cost.coords and stays < cycles and (by_stay[-1] > by_stay[-2]).any():
        raise InputError(
            f"{what} picks out cycle {stays} of a stay, but hta.time_in_state({stays}) stops there, and its "
            "last value holds for all longer stays. Count further, for as long as the cost can recur; or, "
            f"if it does go on in every later cycle, write >= {stays}."
        )
    if TIME_IN_STATE in cost.coords:
        return
    if stays < cycles and by_stay.any() and (by_stay == by_stay[0]).all():
        raise InputError(
            f"{what} is the same in each of its {stays} cycles in the state, and the last holds for all "
            "longer stays. If it stops then, add a 0 for one more cycle. If it does not, give a single value."
        )
