"""Curves on plain arrays: the families, and the operations that have closed forms.

A formula is a tree. Its parameters are DataArrays until `map` turns them into arrays that broadcast against
time. Every result is computed element by element, so it does not depend on what else is in the array.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import xarray as xr

from .families import MixtureCure
from .special import NUMPY, Array

TINY = 1e-300
MOST_ITERATIONS = 200


def gain(before: Array, after: Array) -> Array:
    """The rise in cumulative hazard, which is infinite once nobody is left."""
    return np.where(after == np.inf, np.inf, after - before)


@dataclass(frozen=True, eq=False)
class Formula:
    """Callers silence NumPy's floating-point warnings: logs of 0 and overflows give the right limits."""

    def cumulative_hazard(self, t: Array) -> Array:
        """The cumulative hazard."""
        raise NotImplementedError

    def hazard(self, t: Array) -> Array:
        """The hazard; where it jumps, the value just before `t`."""
        raise NotImplementedError

    def inverse(self, total: Array, until: Array) -> Array:
        """When the cumulative hazard reaches `total`. A time past `until` may be given as infinity.

        Newton's method on log H against log t, which is exact for a Weibull, held in a bracket by bisection.
        """
        never = self.cumulative_hazard(until) < total
        high = np.log(until) + np.zeros(never.shape)
        low, z, moved = np.full_like(high, np.log(TINY)), high, np.inf
        done = never | (total <= 0) | (until <= 0)
        for _ in range(MOST_ITERATIONS):
            t = np.exp(z)
            reached = self.cumulative_hazard(t)
            low, high = np.where(reached < total, z, low), np.where(reached < total, high, z)
            step = np.log(total / reached) * reached / (t * self.hazard(t))
            sound = (low <= z + step) & (z + step <= high) & (np.abs(step) <= moved / 2)
            sound &= (step != 0) | (reached == total)
            halfway = np.maximum((low + high) / 2, high - 2 * (1 + np.log(until) - high))
            following = np.where(done, z, np.where(sound, z + step, halfway))
            moved, z = np.abs(following - z), following
            done = done | (moved < np.where(sound, 1e-10, 1e-13))
            if done.all():
                break
        return np.where(never, np.inf, np.where(total <= 0, 0.0, np.exp(z)))

    def causes(self) -> list["Formula"]:
        """Independent causes whose hazards add up to this one."""
        return [self]

    def kinks(self) -> list[Array]:
        """Times at which the hazard may not be smooth."""
        return [kink for part in self._members(Formula) for kink in part.kinks()]

    def end(self) -> float:
        """The last time at which the curve is known."""
        return min((part.end() for part in self._members(Formula)), default=np.inf)

    def parameters(self) -> Iterator[Any]:
        """Every parameter that is an array, at any depth."""
        for member in self._members(Formula | xr.DataArray | np.ndarray):
            yield from member.parameters() if isinstance(member, Formula) else [member]

    def map(self, change: Callable[[Any], Any]) -> Self:
        """The same formula with `change` applied to every parameter that is an array."""

        def changed(member: Any) -> Any:
            if isinstance(member, tuple):
                return tuple(map(changed, member))
            if isinstance(member, Formula):
                return member.map(change)
            return change(member) if isinstance(member, xr.DataArray | np.ndarray) else member

        return replace(self, **{field.name: changed(getattr(self, field.name)) for field in fields(self)})

    def at(self, shape: tuple[int, ...], index: Any) -> Self:
        """The formula for the elements `index` of an array of `shape`."""
        return self.map(lambda values: np.broadcast_to(values, shape)[index])

    def _members(self, kind: Any) -> Iterator[Any]:
        pending = [getattr(self, field.name) for field in reversed(fields(self))]
        while pending:
            member = pending.pop()
            if isinstance(member, tuple):
                pending.extend(reversed(member))
            elif isinstance(member, kind):
                yield member


@dataclass(frozen=True, eq=False)
class Parametric(Formula):
    family: Any
    values: tuple[Any, ...]
    joints: tuple[Any, ...] = ()

    def cumulative_hazard(self, t: Array) -> Array:
        return -self.family.log_survival(NUMPY, t, *self.values)

    def hazard(self, t: Array) -> Array:
        return np.exp(self.family.log_hazard(NUMPY, np.maximum(t, TINY), *self.values))

    def inverse(self, total: Array, until: Array) -> Array:
        if hasattr(self.family, "inverse"):
            return self.family.inverse(np.maximum(total, TINY), *self.values)
        return super().inverse(total, until)

    def kinks(self) -> list[Array]:
        return list(self.joints)


@dataclass(frozen=True, eq=False)
class Cured(Formula):
    uncured: Formula
    cured: Array

    def cumulative_hazard(self, t: Array) -> Array:
        return np.where(
            t > 0, -MixtureCure.log_survival(NUMPY, self.cured, -self.uncured.cumulative_hazard(t)), 0.0
        )

    def hazard(self, t: Array) -> Array:
        total, rate = self.uncured.cumulative_hazard(t), self.uncured.hazard(t)
        mixed = np.exp(MixtureCure.log_hazard(NUMPY, self.cured, -total, np.log(rate)))
        return np.where(self.cured == 0, rate, np.where(total == np.inf, 0.0, mixed))

    def inverse(self, total: Array, until: Array) -> Array:
        failed = np.minimum(-np.expm1(-total) / (1 - self.cured), 1)
        return np.where(failed < 1, self.uncured.inverse(-np.log1p(-failed), until), np.inf)


@dataclass(frozen=True, eq=False)
class HazardRatio(Formula):
    base: Formula
    ratio: Array

    def cumulative_hazard(self, t: Array) -> Array:
        return self.ratio * self.base.cumulative_hazard(t)

    def hazard(self, t: Array) -> Array:
        return self.ratio * self.base.hazard(t)

    def inverse(self, total: Array, until: Array) -> Array:
        return self.base.inverse(total / self.ratio, until)


@dataclass(frozen=True, eq=False)
class TimeRatio(Formula):
    base: Formula
    ratio: Array

    def cumulative_hazard(self, t: Array) -> Array:
        return self.base.cumulative_hazard(t / self.ratio)

    def hazard(self, t: Array) -> Array:
        return self.base.hazard(t / self.ratio) / self.ratio

    def inverse(self, total: Array, until: Array) -> Array:
        return self.base.inverse(total, until / self.ratio) * self.ratio

    def kinks(self) -> list[Array]:
        return [kink * self.ratio for kink in self.base.kinks()]

    def end(self) -> float:
        return self.base.end() * float(np.min(self.ratio))


@dataclass(frozen=True, eq=False)
class After(Formula):
    base: Formula
    start: Array

    def cumulative_hazard(self, t: Array) -> Array:
        return np.where(
            t > 0,
            gain(self.base.cumulative_hazard(self.start), self.base.cumulative_hazard(self.start + t)),
            0.0,
        )

    def hazard(self, t: Array) -> Array:
        return self.base.hazard(np.maximum(self.start + t, np.nextafter(self.start, np.inf)))

    def inverse(self, total: Array, until: Array) -> Array:
        before = self.base.cumulative_hazard(self.start)
        waited = self.base.inverse(before + total, self.start + until) - self.start
        return np.where(before == np.inf, 0.0, np.maximum(waited, 0.0))

    def kinks(self) -> list[Array]:
        return [kink - self.start for kink in self.base.kinks()]

    def end(self) -> float:
        return self.base.end() - float(np.max(self.start))


@dataclass(frozen=True, eq=False)
class Joined(Formula):
    """`first` until `time`, then `later`, whose clock starts there."""

    first: Formula
    later: Formula
    time: Array

    def cumulative_hazard(self, t: Array) -> Array:
        return self.first.cumulative_hazard(np.minimum(t, self.time)) + self.later.cumulative_hazard(
            np.maximum(t - self.time, 0.0)
        )

    def hazard(self, t: Array) -> Array:
        return np.where(
            t <= self.time, self.first.hazard(t), self.later.hazard(np.maximum(t - self.time, 0.0))
        )

    def inverse(self, total: Array, until: Array) -> Array:
        left = total - self.first.cumulative_hazard(self.time)
        later = self.later.inverse(np.maximum(left, 0.0), np.maximum(until - self.time, 0.0))
        return np.where(left <= 0, self.first.inverse(total, self.time), self.time + later)

    def kinks(self) -> list[Array]:
        # A curve can be singular where its clock starts, so the times crowd towards the join.
        crowded = [self.time * (1 + 4.0**-k) for k in range(1, 12)]
        return [*self.first.kinks(), self.time, *crowded, *(self.time + kink for kink in self.later.kinks())]

    def end(self) -> float:
        return self.later.end() + float(np.min(self.time))


@dataclass(frozen=True, eq=False)
class Added(Formula):
    first: Formula
    second: Formula

    def cumulative_hazard(self, t: Array) -> Array:
        return self.first.cumulative_hazard(t) + self.second.cumulative_hazard(t)

    def hazard(self, t: Array) -> Array:
        return self.first.hazard(t) + self.second.hazard(t)

    def causes(self) -> list[Formula]:
        return self.first.causes() + self.second.causes()


@dataclass(frozen=True, eq=False)
class Mixed(Formula):
    """The survival of a population made of groups with these starting shares."""

    groups: tuple[Formula, ...]
    shares: tuple[Array, ...]

    def _log_survivors(self, t: Array) -> list[Array]:
        whole = sum(self.shares)
        return [
            np.log(n / whole) - group.cumulative_hazard(t)
            for group, n in zip(self.groups, self.shares, strict=True)
        ]

    def cumulative_hazard(self, t: Array) -> Array:
        return np.where(t > 0, np.maximum(-reduce(np.logaddexp, self._log_survivors(t)), 0.0), 0.0)

    def hazard(self, t: Array) -> Array:
        total, groups = self.cumulative_hazard(t), zip(self.groups, self._log_survivors(t), strict=True)
        return sum(np.exp(total + alive) * group.hazard(t) for group, alive in groups)


@dataclass(frozen=True, eq=False)
class Chosen(Formula):
    options: tuple[Formula, ...]
    position: Array

    def cumulative_hazard(self, t: Array) -> Array:
        return self._pick([option.cumulative_hazard(t) for option in self.options])

    def hazard(self, t: Array) -> Array:
        return self._pick([option.hazard(t) for option in self.options])

    def inverse(self, total: Array, until: Array) -> Array:
        return self._pick([option.inverse(total, until) for option in self.options])

    def _pick(self, results: list[Array]) -> Array:
        return np.select([np.equal(self.position, i) for i in range(len(results))], results)
