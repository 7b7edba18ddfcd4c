"""The period that a probability is for, which travels with it until it meets a model's cycle.

`for_period` marks probabilities, and `require_cycle_length` checks them. Only this module knows how the mark
is held. It outlasts arithmetic, since a probability times a relative risk is still for the same period.
xarray carries it in a DataArray's `attrs`. The two small classes here give plain numbers the same, which
xarray takes up where they meet a DataArray.
"""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from .arguments import Numbers
from .errors import InputError
from .time_units import YEARS_IN, same_length

LENGTHS = "hta_period"
MEAN = "hta_period_mean"
ROUNDING = 1e-7


class Period(NamedTuple):
    """What is known of the period of some probabilities.

    Attributes:
        lengths: Its length in years. If its unit was not stated, there is one for each that it could have.
        mean: The probabilities' mean when they were made, by which a conversion by hand is recognised.
    """

    lengths: tuple[float, ...]
    mean: float


def lengths_in_years(time: Numbers, unit: str | None) -> tuple[float, ...]:
    """The years that `time` may stand for. There are none if it is not one time."""
    if np.size(time) != 1:
        return ()
    amount = float(np.asarray(time).item())
    if unit is not None:
        return (amount * YEARS_IN[unit],)
    if amount == 1:
        return (1.0,)  # It would fit any cycle if it could be in any unit.
    return tuple(amount * length for length in reversed(YEARS_IN.values()))


def for_period(probabilities: Numbers, lengths: tuple[float, ...]) -> Numbers:
    """`probabilities`, marked as being for a period of one of `lengths`, in years; unmarked if none."""
    if not lengths or not np.size(probabilities):
        return without_period(probabilities)
    return _marked(probabilities, {LENGTHS: lengths, MEAN: float(np.asarray(probabilities).mean())})


def with_period_of(probabilities: Numbers, source: Numbers) -> Numbers:
    """`probabilities`, marked as being for the same period as `source`."""
    period = period_of(source)
    return for_period(probabilities, () if period is None else period.lengths)


def without_period(values: Numbers) -> Numbers:
    """`values` with no mark, as befits a rate or a ratio that was worked out from probabilities."""
    if isinstance(values, xr.DataArray) and LENGTHS in values.attrs:
        bare = values.copy(deep=False)
        bare.attrs = {key: held for key, held in values.attrs.items() if key not in (LENGTHS, MEAN)}
        return bare
    if isinstance(values, Probability):
        return np.float64(float(values))
    return np.asarray(values) if isinstance(values, Probabilities) else values


def period_of(values: object) -> Period | None:
    """The mark on a user's value, if it has one."""
    if not isinstance(values, xr.DataArray | Probability | Probabilities) or LENGTHS not in values.attrs:
        return None
    # Arithmetic between two marked arrays keeps only the attributes that they agree on.
    return Period(tuple(np.ravel(values.attrs[LENGTHS]).tolist()), values.attrs.get(MEAN, np.nan))


def require_cycle_length(probabilities: object, cycle_length: float, what: str) -> None:
    """Stop if a model's transition probabilities were made for a period other than its cycle."""
    period = period_of(probabilities)
    if period is None or any(same_length(length, cycle_length) for length in period.lengths):
        return
    if _converted_by_hand(np.asarray(probabilities), period, cycle_length):
        return
    raise InputError(
        f"{what} was made for {_in_words(period.lengths[0])}, but a cycle of this model lasts "
        f"{_in_words(cycle_length)}. If it is right for one cycle as it stands, as when you have already "
        "divided by the cycles in a year, say so with hta.convert.per_cycle(probability, "
        f"{cycle_length:.6g}). If not, give the cycle's length where it is made: as cycle_length= of "
        "curve.in_years().transition_probabilities, years= of a life table's probability, or time=, to= or "
        "time_unit= in hta.convert."
    )


def refuse_as_rate(values: object, what: str) -> None:
    """Stop if what is given as a rate is a probability, just as it was made."""
    period = period_of(values)
    if period is not None and period.mean > 0 and np.asarray(values).mean() == period.mean:
        raise InputError(f"{what} is a probability, not a rate. Give probabilities as transitions=.")


def _converted_by_hand(probabilities: np.ndarray, period: Period, cycle_length: float) -> bool:
    """Whether undoing 1 − (1 − p)^(1 / n), or p / n, gives back the probabilities that were made."""
    exact = period.lengths[0] / cycle_length
    # A year has 52 weeks or 365 days by hand, whatever the exact length of the cycle.
    for cycles in (exact, np.floor(exact) if exact >= 1 else exact):
        with np.errstate(all="ignore"):
            undone = [1 - (1 - probabilities) ** cycles, probabilities * cycles]
        if any(abs(each.mean() - period.mean) <= ROUNDING * period.mean for each in undone):
            return True
    return False


def _in_words(years: float) -> str:
    for unit, length in YEARS_IN.items():
        if same_length(years, length):
            return f"a {unit}"
    return f"{years:.4g} years"


def _marked(values: Numbers, mark: dict[str, Any]) -> Numbers:
    if isinstance(values, xr.DataArray):
        return values.assign_attrs(mark)
    marked: Probability | Probabilities
    if isinstance(values, float):
        marked = Probability(values)
    elif isinstance(values, np.ndarray):
        marked = values.view(Probabilities)
    else:
        return values
    marked.attrs = mark
    return marked


def _keeping_period(name: str) -> Any:
    """The method of a float that is called `name`, with the result marked like the float."""

    def method(self: "Probability", other: Any) -> Any:
        result = getattr(np.float64(float(self)), name)(without_period(other))
        return _marked(result, self.attrs)

    return method


class Probability(np.float64):
    """A float that knows its period."""

    attrs: dict[str, Any]

    __add__ = _keeping_period("__add__")
    __radd__ = _keeping_period("__radd__")
    __sub__ = _keeping_period("__sub__")
    __rsub__ = _keeping_period("__rsub__")
    __mul__ = _keeping_period("__mul__")
    __rmul__ = _keeping_period("__rmul__")
    __truediv__ = _keeping_period("__truediv__")
    __pow__ = _keeping_period("__pow__")

    def __reduce__(self) -> tuple[Any, ...]:
        return _marked, (float(self), self.attrs)

    def __deepcopy__(self, memo: Any) -> "Probability":
        return self


class Probabilities(np.ndarray):
    """An array that knows its period, such as a function of simulated patients returns."""

    attrs: dict[str, Any]

    def __array_finalize__(self, source: object) -> None:
        self.attrs = getattr(source, "attrs", {})

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # A sum or a mean is a plain number, as it is for any other array.
        return array[()] if return_scalar else super().__array_wrap__(array, context, return_scalar)
