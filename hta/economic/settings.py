"""Who a model is about and how it counts them, which the strategies of one comparison must share."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..core.age_bands import AGE_ROUNDING, ends_too_early
from ..core.labels import Labels, Value
from ..core.ledger import Lines
from ..core.life_table import LifeTable, Sex
from .timeline import Timeline

# If no more than this share of a cohort outlives its life table, the rest of their lives hardly counts.
FEW_SURVIVORS = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """What an engine was told, beyond its moves and rewards. Validation compares it between strategies.

    Attributes:
        timeline: The cycles and the counting rule; None in continuous time.
        life_table: The general population's mortality.
        is_floor: Whether the life table only bounds the model's hazards, and adds no deaths of its own.
        age: At the start, over any of `draw`, `subgroup` and `patient`.
        sex: As the user gave it.
        has_norms: Whether utilities are adjusted for age.
    """

    timeline: Timeline | None = None
    life_table: LifeTable | None = None
    is_floor: bool = False
    age: xr.Variable | None = None
    sex: Sex = None
    has_norms: bool = False

    @classmethod
    def read(
        cls,
        labels: Labels,
        timeline: Timeline | None,
        life_table: LifeTable | None,
        age: Value | None,
        sex: Sex,
        utility_norms: object,
    ) -> "Settings":
        """From an engine's arguments, once it has checked them."""
        ages = None if age is None else labels.take(age, "age", ("draw", "subgroup", "patient"))
        return cls(
            timeline=timeline, life_table=life_table, age=ages, sex=sex, has_norms=utility_norms is not None
        )

    def require_life_table_lasts(self, times: np.ndarray, trace: Lines, dead: Collection[Hashable]) -> None:
        """Stop if more than a few are still alive when they pass the last age of the life table."""
        if self.life_table is None or self.age is None or self.life_table.end == np.inf:
            return
        end = self.life_table.end
        alive = sum(share for state, share in trace.items() if state not in dead)
        past_the_end = self.age + xr.Variable("time", times[1:]) > end + AGE_ROUNDING
        if "patient" in past_the_end.dims:
            past_the_end = past_the_end.mean("patient")
        assert isinstance(alive, xr.Variable)
        share = float((alive.isel(time=slice(-1)) * past_the_end).max())
        if share > FEW_SURVIVORS:
            oldest = float(self.age.max()) + times[-1]
            raise ends_too_early(end, f"{share:.0%} of this cohort outlive it, on the way to age {oldest:g}")
