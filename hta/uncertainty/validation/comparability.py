"""Tests that the strategies are compared on equal terms, and for long enough."""

from collections.abc import Hashable, Iterator
from itertools import combinations, product

import numpy as np

from ...core.time_units import same_length
from .findings import Finding, verdict
from .runs import FunctionUnderTest, ObservedModel
from .settings import OLDEST, SETTINGS, Part, Setting, same_age, same_cycle_length

# A horizon of about a year needs no discounting.
LONGEST_UNDISCOUNTED_YEARS = 1.05
# Horizons that differ by less than this share are the same.
HORIZON_TOLERANCE = 1e-6
# A horizon is cut short if more than this share of the cohort outlive it, unless they reach `OLDEST`.
MOST_SURVIVORS = 0.05


def settings_are_shared(tested: FunctionUnderTest) -> Finding:
    """The strategies have the same discount rates, people, life table, counting and horizon."""
    faults = list(_discounting_differs(tested))
    doubts: list[str] = []
    parts = _parts_by_strategy(tested)
    strategies = list(parts.items())
    for (first, ours), (second, theirs) in product(strategies[:1], strategies[1:]):
        for setting in SETTINGS:
            pairs = [(one, other) for one in ours for other in theirs]
            differing = [pair for pair in pairs if not setting.same(*pair)]
            # Strategies that are trees may each hold models of several kinds, which is in order.
            if len(differing) == len(pairs):
                one, other = differing[0]
                words = f"{setting.shown(one)} for {first!r} and {setting.shown(other)} for {second!r}"
                # One strategy may model apart the people whom the other models as a mix.
                is_split = not all(setting.same(own[0], part) for own in (ours, theirs) for part in own)
                is_fault = not is_split and all(setting.is_essential(*pair) for pair in pairs)
                if is_split:
                    words = f"split differently among the models of {first!r} and {second!r}"
                (faults if is_fault else doubts).append(f"The {setting.name} is {words}.")
            elif _one_has_no_match(setting, ours, theirs) or _one_has_no_match(setting, theirs, ours):
                doubts.append(f"Some models of {first!r} and {second!r} differ in {setting.name}.")
    doubts += _unplaced_models_differ(tested, parts)
    doubts += _cohort_does_not_age(parts)

    horizons = {strategy: max(part.end for part in own) for strategy, own in parts.items()}
    if horizons and max(horizons.values()) > (1 + HORIZON_TOLERANCE) * min(horizons.values()):
        listed = ", ".join(f"{years:.4g} years for {strategy!r}" for strategy, years in horizons.items())
        shortest = min(horizons, key=lambda strategy: horizons[strategy])
        # Whole numbers of cycles of different lengths seldom end together.
        is_rounding = same_length(max(horizons.values()), horizons[shortest]) and not all(
            same_cycle_length(parts[shortest][0], own[0]) for own in parts.values()
        )
        is_fault = not is_rounding and _stops_gaining_health(tested, shortest, parts[shortest])
        (faults if is_fault else doubts).append(f"The horizon is {listed}.")
    doubts += _undiscounted(tested)
    return verdict(
        "All use the same discount rates, starting age, life table, counting rule and horizon.",
        faults=faults,
        doubts=doubts,
    )


def horizon_is_long_enough(tested: FunctionUnderTest) -> Finding:
    """Few are alive when the models end. A shorter horizon can be right, if no difference outlasts it."""
    parts = _parts_by_strategy(tested)
    followed = {f"Under {strategy!r}": own for strategy, own in parts.items()}
    if not followed:
        longest = max(tested.models, key=lambda observed: observed.inputs.model.times[-1])
        followed = {f"In {longest.name}": [Part(longest, 0.0)]}
    doubts = []
    for where, own in followed.items():
        last = [part for part in _last_to_end(own) if not _reaches_oldest_age(part)]
        alive = sum(_share_at_end(part, part.observed.inputs.model.living) for part in last)
        if alive > MOST_SURVIVORS:
            doubts.append(
                f"{where}, {min(alive, 1):.0%} are still alive at the {last[0].end:.4g}-year horizon, "
                "so any later costs and effects are left out."
            )
    return verdict(f"At most {MOST_SURVIVORS:.0%} outlive it, or it reaches age {OLDEST}.", doubts=doubts)


def _parts_by_strategy(tested: FunctionUnderTest) -> dict[str, list[Part]]:
    """The models that each strategy holds. One that was reduced to its totals is in none."""
    observed_by_model = {id(observed.inputs.model): observed for observed in tested.models}
    parts: dict[str, list[Part]] = {}
    for strategy, outcome in tested.outcomes.items():
        for ledger, factor in outcome.terms:
            if id(ledger.model) in observed_by_model and ledger.times is not None:
                part = Part(observed_by_model[id(ledger.model)], float(ledger.times[0]), factor)
                parts.setdefault(strategy, []).append(part)
    return parts


def _one_has_no_match(setting: Setting, ours: list[Part], theirs: list[Part]) -> bool:
    return any(not any(setting.same(one, other) for other in theirs) for one in ours)


def _cohort_does_not_age(parts: dict[str, list[Part]]) -> Iterator[str]:
    """A delay does not age the cohort, so a model that starts years later needs an age of its own."""
    for strategy, own in parts.items():
        for one, other in combinations(own, 2):
            if not same_age(one, other) and same_age(one, other, allowing_for_delay=False):
                yield f"Models of {strategy!r} that start years apart have the same starting age."


def _unplaced_models_differ(tested: FunctionUnderTest, parts: dict[str, list[Part]]) -> Iterator[str]:
    """Differences among models whose place in a strategy is not known, and which may follow one another."""
    placed = {id(part.observed) for own in parts.values() for part in own}
    for first, observed in _against_the_first(tested.models):
        if id(first) in placed and id(observed) in placed:
            continue
        one, other = Part(first, 0.0), Part(observed, 0.0)
        for setting in SETTINGS:
            if not setting.same(one, other):
                words = f"{setting.shown(one)} in one model and {setting.shown(other)} in another"
                yield f"The {setting.name} is {words}."
        if not placed and not same_length(one.end, other.end):
            yield f"The horizon is {one.end:.4g} years in one model and {other.end:.4g} in another."


def _against_the_first(models: list[ObservedModel]) -> Iterator[tuple[ObservedModel, ObservedModel]]:
    """Each model, after the first of the same draws. A setting may be a parameter, and so vary by draw."""
    first_of_draws: dict[tuple[Hashable, ...], ObservedModel] = {}
    for observed in models:
        yield first_of_draws.setdefault(observed.draws, observed), observed


# Discounting


def _needing_discounting(tested: FunctionUnderTest) -> list[ObservedModel]:
    """The models that end more than about a year after the decision."""
    parts = [part for own in _parts_by_strategy(tested).values() for part in own]
    ends = {id(part.observed): part.end for part in sorted(parts, key=lambda part: part.end)}
    return [
        observed
        for observed in tested.models
        if ends.get(id(observed), observed.inputs.model.times[-1]) > LONGEST_UNDISCOUNTED_YEARS
    ]


def _discounting_differs(tested: FunctionUnderTest) -> Iterator[str]:
    # Beside longer models, one of the first year alone may go undiscounted.
    for first, observed in _against_the_first(_needing_discounting(tested) or tested.models):
        if observed.inputs.discount != first.inputs.discount:
            yield f"The discount rates of {observed.name} differ from those of {first.name}."


def _undiscounted(tested: FunctionUnderTest) -> Iterator[str]:
    for observed in _needing_discounting(tested)[:1]:
        discount = observed.inputs.discount
        for name, schedule in [("Costs", discount.cost), ("Effects", discount.effect)]:
            if not any(np.any(rate) for rate in schedule.rates):
                yield f"{name} are not discounted over {observed.inputs.model.times[-1]:.4g} years."


# The horizon


def _last_to_end(parts: list[Part]) -> list[Part]:
    horizon = max(part.end for part in parts)
    return [part for part in parts if part.end >= (1 - HORIZON_TOLERANCE) * horizon]


def _reaches_oldest_age(part: Part) -> bool:
    age = part.observed.inputs.settings.age
    return age is not None and age.data.min() + part.observed.inputs.model.times[-1] >= OLDEST


def _share_at_end(part: Part, states: list[Hashable]) -> float:
    """The share of a strategy's people who end a model in any of `states`: the median over the draws."""
    share = part.observed.share_in(states).isel(time=-1)
    return float(np.median(share if part.factor is None else share * part.factor))


def _stops_gaining_health(tested: FunctionUnderTest, strategy: str, parts: list[Part]) -> bool:
    """Whether a strategy ends while many still accrue health, with no given amount to stand for the rest."""
    given = [ledger for ledger in tested.outcomes[strategy].ledgers if ledger.model is None]
    if any((ledger.total("effect").data > 0).any() for ledger in given):
        return False
    gaining = 0.0
    for part in _last_to_end(parts):
        utilities = part.observed.yearly_rewards("effect")
        states = [each.state for each in utilities if callable(each.amount) or each.amount.data.min() > 0]
        if not _reaches_oldest_age(part):
            gaining += _share_at_end(part, [state for state in part.observed.trace if state in states])
    return gaining > MOST_SURVIVORS
