"""What a published Kaplan-Meier figure gives, checked: the digitised points and the numbers at risk."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ...core.arguments import Floats, count
from ...core.columns import column, numbers, require
from ...core.errors import InputError
from ..regression.design import MAX_PATIENTS, Mask

# A table with a column for each arm; or for one arm, the numbers by time or just the number at the start.
AtRisk: TypeAlias = pd.DataFrame | Mapping[float, int] | pd.Series | int

JITTER = 0.01  # a slip of the digitiser's hand, as a share of an axis
ROUNDING = 1e-12
LARGEST_SHARE = 1.5  # survival above this is a percentage
MAX_POINTS = 100_000


@dataclass(frozen=True, eq=False)
class DigitisedCurve:
    """Times above 0 that never fall, survival that never rises, and what was changed to make them so."""

    time: Floats
    survival: Floats
    adjustments: list[str]

    @property
    def is_lowest_at_its_time(self) -> Mask:
        """Which points are at the foot of a vertical step, or alone at their time."""
        return np.append(np.diff(self.time) > 0, True)


class RiskTable(NamedTuple):
    """One arm's numbers at risk. The first time is 0, when everyone is at risk."""

    times: Floats
    at_risk: list[int]


def read_curve(curve: pd.DataFrame, time: Hashable, survival: Hashable) -> DigitisedCurve:
    """One arm's points, freed of jitter. Survival may be a share or a percentage."""
    if not 2 <= len(curve) <= MAX_POINTS:
        raise InputError(f"A digitised curve needs 2 to {MAX_POINTS:,} points, but has {len(curve):,}.")
    times = numbers(curve, time)
    shares = numbers(curve, survival)
    if shares.max() > LARGEST_SHARE:
        shares = shares / 100
    if times.max() <= 0:
        raise InputError(f"Column {time!r} has no time above 0. Check that it holds the curve's times.")
    time_jitter = JITTER * times.max()
    require(curve, time, times >= -time_jitter, "at least 0")
    require(curve, survival, np.abs(shares - 0.5) <= 0.5 + JITTER, "a share from 0 to 1, or a percentage")

    # On a vertical step the order of the clicks tells more than their times do. So the rows are sorted only
    # if time runs back by more than jitter.
    rows = curve.index
    if (np.maximum.accumulate(times) - times).max() > time_jitter:
        order = np.lexsort((-shares, times))
    else:
        # A tracer may list the points at one time from the bottom up.
        run_of_equal_times = np.cumsum(np.diff(times, prepend=times[0]) != 0)
        order = np.lexsort((-shares, run_of_equal_times))
    times, shares, rows = times[order], shares[order], rows[order]

    level_shares = _never_rising(shares, times, rows, time_jitter)
    level_times = _never_falling(times, level_shares)
    adjustments = []
    # A point further above the curve than jitter lies along a vertical step, and has not been changed.
    lowered = np.where(shares - level_shares > JITTER + ROUNDING, 0, shares - level_shares)
    for what, moved in {"survival values": lowered, "times": level_times - times}.items():
        if moved.any():
            adjustments.append(f"moved {what}: {np.count_nonzero(moved)}, by at most {abs(moved).max():.2g}")
    after_start = level_times > 0
    return DigitisedCurve(level_times[after_start], level_shares[after_start], adjustments)


def read_risk_table(at_risk: AtRisk, time: Hashable, arm: Hashable | None) -> RiskTable:
    """The numbers at risk in the arm with this label, or in the only arm. Empty cells are skipped."""
    table = _as_table(at_risk, time, arm)
    times = numbers(table, time)
    if arm is None:
        others = table.columns.drop(column(table, time).name)
        if len(others) != 1:
            raise InputError(
                f"For one arm, at_risk needs {time!r} and one column of numbers. Otherwise give `arm`."
            )
        arm = others[0]
    counts = numbers(table, arm, allow_missing=True)
    if not len(times) or times[0] != 0 or not counts[0] > 0:
        raise InputError(f"The numbers at risk in {arm!r} must start at time 0, with the number of patients.")
    require(table, time, np.diff(times, prepend=-1) > 0, "later than the time before it")

    known = ~np.isnan(counts)
    is_count = (counts == np.round(counts)) & (counts >= 0)
    is_least_so_far = counts <= np.fmin.accumulate(counts)
    valid = ~known | (is_count & is_least_so_far)
    require(table, arm, valid, "a whole number, no greater than the one before it")
    count("The number at risk", counts[0], most=MAX_PATIENTS)
    return RiskTable(times[known], counts[known].astype(int).tolist())


def _never_rising(shares: Floats, times: Floats, rows: pd.Index, time_jitter: float) -> Floats:
    """Survival held from 0 to 1, with any rise levelled. A rise of more than jitter is an error.

    A drawn step has a width, so its points may come in any order. Each point is therefore judged only against
    those that are earlier by more than jitter.
    """
    levelled = np.minimum.accumulate(np.clip(shares, 0, 1))
    clearly_earlier = np.searchsorted(np.maximum.accumulate(times), times - time_jitter)
    before = np.append(1.0, levelled)[clearly_earlier]
    too_high = np.minimum(shares, 1) - before > JITTER + ROUNDING
    if too_high.any():
        at = int(np.argmax(too_high))
        raise InputError(
            f"Survival rises from {before[at]:.4g} to {shares[at]:.4g} in row {rows[at]}, at time "
            f"{times[at]:g}. A survival curve cannot rise, and this is too much for jitter. Digitise that "
            "part again, and check that the rows are of one arm."
        )
    return levelled


def _never_falling(times: Floats, shares: Floats) -> Floats:
    """Times of at least 0, with any step back levelled, and with no drop in survival at time 0."""
    levelled = np.maximum.accumulate(np.maximum(times, 0))
    if (shares[levelled == 0] < 1).any():
        # Nobody has an event at time 0, and one just after it would sway a fit on the log of time.
        usual_spacing = np.median(np.diff(np.unique([0, *levelled])))
        return np.maximum(levelled, usual_spacing)
    return levelled


def _as_table(at_risk: AtRisk, time: Hashable, arm: Hashable | None) -> pd.DataFrame:
    if not isinstance(at_risk, Real | Mapping | pd.Series):
        return at_risk
    if arm is not None:
        raise InputError(f"With arms, at_risk must be a table with the column {time!r} and one for each arm.")
    by_time = pd.Series({0.0: at_risk} if isinstance(at_risk, Real) else at_risk)
    return pd.DataFrame({time: by_time.index, "at risk": by_time.to_numpy()})
