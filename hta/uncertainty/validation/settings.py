"""The settings that strategies should share, and how to tell whether two models do."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ...core.age_bands import sex_called
from ...core.time_units import same_length
from .runs import ObservedModel

OLDEST = 100
FEW_DEATHS = 0.01  # of the cohort


@dataclass(frozen=True, eq=False)
class Part:
    """A model within a strategy, with the years until it starts, and its share of the people."""

    observed: ObservedModel
    delay: float
    factor: xr.Variable | None = None

    @property
    def end(self) -> float:
        return self.delay + float(self.observed.inputs.model.times[-1])


@dataclass(frozen=True)
class Setting:
    """Something that strategies should share.

    Attributes:
        name: What messages call it.
        same: Whether two models agree on it. They do if it does not apply to both.
        shown: A model's own, in words.
        is_essential: Whether two models cannot rightly be compared without it.
    """

    name: str
    same: Callable[[Part, Part], bool]
    shown: Callable[[Part], str]
    is_essential: Callable[[Part, Part], bool] = lambda ours, theirs: True


def _same_values(ours: Part, theirs: Part, one: xr.Variable, other: xr.Variable) -> bool:
    """Whether two models have the same value of something. They may order their subgroups differently."""
    if "patient" in (*one.dims, *other.dims) or one.ndim == other.ndim == 0:
        return bool(np.isclose(one.data.mean(), other.data.mean()))
    labelled = [part.observed.inputs.labels.attach(each) for part, each in [(ours, one), (theirs, other)]]
    first, second = xr.align(*labelled, join="inner")
    return bool((abs(first - second) < 1e-6).all())


def same_age(ours: Part, theirs: Part, *, allowing_for_delay: bool = True) -> bool:
    """Whether two models are of people who had the same age at the time of the decision."""
    one, other = ours.observed.inputs.settings.age, theirs.observed.inputs.settings.age
    if one is None or other is None:
        return True
    gap = ours.delay - theirs.delay
    # Nobody ages a cohort for a delay of a few months.
    if (not allowing_for_delay or abs(gap) < 1) and _same_values(ours, theirs, one, other):
        return True
    return _same_values(ours, theirs, one - gap, other)


def _age(part: Part) -> str:
    age = part.observed.inputs.settings.age
    assert age is not None
    return f"{age.data.mean():.4g}" + (f" after a delay of {part.delay:g} years" if part.delay else "")


def _sexes(part: Part) -> dict[str, float]:
    """The share of each sex at the start, on average. It is empty if the model has no use for sex."""
    sex = part.observed.inputs.settings.sex
    if sex is None:
        return {}
    if isinstance(sex, Mapping):
        shares = {sex_called(name): float(np.mean(share)) for name, share in sex.items()}
    else:
        names, counts = np.unique(np.asarray(sex), return_counts=True)
        shares = {sex_called(name): count / counts.sum() for name, count in zip(names, counts, strict=True)}
    return {name: round(share, 6) for name, share in shares.items() if share > 0}


def _same_sex(ours: Part, theirs: Part) -> bool:
    one, other = _sexes(ours), _sexes(theirs)
    return not one or not other or one == other


def _same_life_table(ours: Part, theirs: Part) -> bool:
    """Whether two models have the same death rates, at the ages and for the sexes that both use."""
    one, other = ours.observed.inputs.settings, theirs.observed.inputs.settings
    if one.life_table is None or other.life_table is None or one.life_table is other.life_table:
        return one.life_table is other.life_table
    if not _same_sex(ours, theirs):
        return True  # That difference is reported as such.
    sexes: list[str | None] = list(_sexes(ours) or _sexes(theirs))
    for sex in sexes or [None]:
        first, second = (table.continued().bands(sex) for table in (one.life_table, other.life_table))
        ages = np.arange(max(first.ages[0], second.ages[0]), OLDEST)
        if not np.allclose(first.hazard(ages), second.hazard(ages), rtol=1e-6):
            return False
    return True


def _adds_deaths(ours: Part, theirs: Part) -> bool:
    """A life table that only bounds a curve may rightly be left off one that never reaches the bound."""
    if not (ours.observed.inputs.settings.is_floor or theirs.observed.inputs.settings.is_floor):
        return True
    return _would_bound(ours, theirs) or _would_bound(theirs, ours)


def _would_bound(bounded: Part, free: Part) -> bool:
    """Whether one model's life table would add more than a few deaths to the other, in a typical draw."""
    model = free.observed.inputs.model
    general = bounded.observed.inputs.model.general_survival()
    if general is None or not np.array_equal(model.times, bounded.observed.inputs.model.times):
        return False
    alive = free.observed.share_in(model.living)
    start, end = {"time": slice(-1)}, {"time": slice(1, None)}
    at_most = alive.isel(start) * general.isel(end) / general.isel(start).clip(min=np.finfo(float).tiny)
    return bool(np.median((alive.isel(end) - at_most).clip(min=0).sum("time")) > FEW_DEATHS)


def _life_table(part: Part) -> str:
    settings = part.observed.inputs.settings
    if settings.life_table is None or settings.age is None:
        return "left out"
    sex = next(iter(_sexes(part)), None)
    age = settings.age.data.max()
    return f"one with a death rate of {settings.life_table.continued().hazard(age, sex=sex):.3g} at {age:.4g}"


def _same_counting(ours: Part, theirs: Part) -> bool:
    one, other = ours.observed.inputs.settings.timeline, theirs.observed.inputs.settings.timeline
    if one is None or other is None:
        return True
    if one.rule is not None and other.rule is not None:
        return one.rule == other.rule
    # Weights may be another way to write a rule, and cannot be compared over different cycles.
    return not np.array_equal(one.times, other.times) or np.allclose(one.weights, other.weights)


def _counting(part: Part) -> str:
    timeline = part.observed.inputs.settings.timeline
    return repr(timeline.rule) if timeline is not None and timeline.rule is not None else "given by weights"


def _cycle_length(part: Part) -> float:
    return float(part.observed.inputs.model.times[1])


def same_cycle_length(ours: Part, theirs: Part) -> bool:
    """Whether two models have cycles of one length, if both have cycles."""
    in_cycles = all(part.observed.inputs.settings.timeline is not None for part in (ours, theirs))
    return not in_cycles or same_length(_cycle_length(ours), _cycle_length(theirs))


def _lasting_start(part: Part) -> Hashable | None:
    """The state that everyone starts in, unless they all leave it at once, as they do surgery."""
    for state, share in part.observed.trace.items():
        if share.isel(time=0).data.min() == 1 and share.isel(time=1).data.max() > 0:
            return state
    return None


def _same_start(ours: Part, theirs: Part) -> bool:
    one, other = _lasting_start(ours), _lasting_start(theirs)
    comparable = set(ours.observed.trace) == set(theirs.observed.trace) and ours.delay == theirs.delay == 0
    return not comparable or one is None or other is None or one == other


def _has_norms(part: Part) -> bool:
    return part.observed.inputs.settings.has_norms


def _never(ours: Part, theirs: Part) -> bool:
    return False


SETTINGS = (
    Setting(
        "starting age",
        same_age,
        _age,
        lambda ours, theirs: not same_age(ours, theirs, allowing_for_delay=False),
    ),
    Setting(
        "sex",
        _same_sex,
        lambda part: " and ".join(f"{share:.0%} {sex}" for sex, share in _sexes(part).items()),
    ),
    Setting("life table", _same_life_table, _life_table, _adds_deaths),
    Setting("counting rule", _same_counting, _counting),
    Setting(
        "adjustment of utilities for age",
        lambda ours, theirs: _has_norms(ours) == _has_norms(theirs),
        lambda part: "made" if _has_norms(part) else "not made",
    ),
    Setting("cycle length", same_cycle_length, lambda part: f"{_cycle_length(part):.3g} years", _never),
    Setting("starting state", _same_start, lambda part: repr(_lasting_start(part)), _never),
)
