"""A simulated model's states, moves and rewards, read from the arguments that both simulations take."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import xarray as xr

from ...core.curve_builders import population
from ...core.curves.curve import Curve
from ...core.discount import Discount, Rate
from ...core.errors import InputError
from ...core.labels import Labels, Value
from ...core.ledger import Move
from ...core.life_table import LifeTable, Sex
from ...core.outcome import Cost
from ..ageing import Norms, age_adjustment, continued, read_mortality_ratios, refuse_without_life_table
from ..rewards import Reward, Table, by_state, known_state, read_rewards
from ..states import (
    DeadStates,
    absorbing_states,
    already_dead,
    dead_states,
    final_states,
    only_death,
    read_start,
    require_known_target,
)
from ..timeline import Timeline
from .patients import adjusted_utility
from .population import LIFE_DIMS, PATIENT_DIMS

# What governs a move: a probability in discrete time, or a survival curve in continuous time.
ExitRule = TypeVar("ExitRule")


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelArguments:
    """What the user gave to `microsimulation` or `multistate`, under the names that those document."""

    transitions: Mapping[Any, Table]
    start: Hashable | Table
    dead: DeadStates
    costs: Table | None
    utilities: Table | None
    transition_costs: Table | None
    transition_effects: Table | None
    entry_cost: Cost | None
    entry_effect: Value | None
    discount: Discount | Rate | None
    life_table: LifeTable | None
    age: Value | None
    sex: Sex
    mortality_ratios: Table | None
    background_death: Hashable | None
    utility_norms: Norms | None


@dataclass(frozen=True, eq=False)
class BackgroundMortality:
    """Death from other causes, by a life table.

    Attributes:
        state: The state that these deaths enter.
        survival: The general population's survival, from each patient's age at the start.
        ratios: The hazard ratio against it, of the states that have one.
    """

    state: Hashable
    survival: Curve
    ratios: dict[Hashable, xr.Variable]


@dataclass(frozen=True, eq=False)
class ModelDefinition(Generic[ExitRule]):
    """A model, checked and ready to simulate.

    Attributes:
        exits: For each state, the rule of the move to each other state.
        start: The probability of starting in each state that anyone starts in.
        dead: The states in which no life years accrue.
        moves: Every (from, to), with deaths from other causes.
        rewards: The costs and effects.
        background: Death from other causes, if the model has a life table.
    """

    exits: dict[Hashable, dict[Hashable, ExitRule]]
    start: dict[Hashable, xr.Variable]
    dead: list[Hashable]
    moves: list[Move]
    rewards: list[Reward]
    background: BackgroundMortality | None


def read_model(
    given: ModelArguments,
    read_exit: Callable[[Any, Hashable, Hashable], ExitRule],
    timeline: Timeline,
    labels: Labels,
) -> ModelDefinition[ExitRule]:
    """Check a model's arguments. `read_exit(value, source, target)` reads one entry of `transitions`."""
    if not isinstance(given.transitions, Mapping) or not given.transitions:
        raise InputError("transitions must be a dict such as {'well': {'dead': ...}, 'dead': {}}.")
    # Discount rates that vary by draw decide how many cohorts there are, even if nothing else does.
    discount = Discount.of(given.discount)
    for rate in (*discount.cost.rates, *discount.effect.rates):
        labels.take(rate, "The discount rate", ["draw"])

    rows = {source: by_state(row, f"The moves from {source!r}") for source, row in given.transitions.items()}
    states = list(rows)
    moves = [(source, target) for source, row in rows.items() for target in row if source != target]
    exits = _read_exits(rows, absorbing_states(states, moves), read_exit)
    start = _read_start(given.start, states, labels)
    final = final_states(states, moves, start)
    rewards = read_rewards(
        labels, states, costs=given.costs, utilities=given.utilities, dims=PATIENT_DIMS, allow_functions=True
    )
    rules = {(source, target): exits[source][target] for source, target in moves}
    dead = dead_states(given.dead, states, rules, final, rewards, given.background_death)

    background = _read_background(given, states, dead, final, labels)
    if background is not None:
        dead = list(dict.fromkeys([*dead, background.state]))
        deaths = [(state, background.state) for state in states if state not in dead]
        moves = list(dict.fromkeys(moves + deaths))
    if given.utility_norms is not None:
        factor = age_adjustment(given.utility_norms, given.age, given.sex, timeline, labels, LIFE_DIMS)
        rewards = [
            replace(reward, amount=adjusted_utility(reward.amount, factor)) if reward.is_utility else reward
            for reward in rewards
        ]

    rewards += read_rewards(
        labels,
        states,
        moves,
        dead=already_dead(given.dead, dead),
        transition_costs=given.transition_costs,
        transition_effects=given.transition_effects,
        entry_cost=given.entry_cost,
        entry_effect=given.entry_effect,
        dims=PATIENT_DIMS,
        allow_functions=True,
    )
    return ModelDefinition(exits, start, dead, moves, rewards, background)


def _read_exits(
    rows: Mapping[Hashable, Mapping[Hashable, object]],
    absorbing: Sequence[Hashable],
    read_exit: Callable[[Any, Hashable, Hashable], ExitRule],
) -> dict[Hashable, dict[Hashable, ExitRule]]:
    """Each state's exits in a fixed order, so that the user's order does not alter who moves."""
    exits = {}
    # The first value to be read also fixes the order of the subgroups and of the patients' labels.
    for source in sorted(rows, key=str):
        row = rows[source]
        for target in row:
            require_known_target(source, target, rows)
        # Moves to absorbing states come first, and then the names decide.
        targets = sorted(row, key=lambda target: (target not in absorbing, str(target)))
        exits[source] = {target: read_exit(row[target], source, target) for target in targets}
    return {state: exits[state] for state in rows}


def _read_start(
    start: Hashable | Table, states: Sequence[Hashable], labels: Labels
) -> dict[Hashable, xr.Variable]:
    """As for a cohort, unless `start` names each patient's state, whose probability is then 1."""
    if isinstance(start, xr.DataArray) and start.dims == ("patient",):
        named = [known_state(state, states, "start") for state in dict.fromkeys(start.values.tolist())]
        return {state: labels.take(start == state, "start", ["patient"]) for state in named}
    return read_start(start, states, labels)


def _read_background(
    given: ModelArguments,
    states: Sequence[Hashable],
    dead: Sequence[Hashable],
    final: Sequence[Hashable],
    labels: Labels,
) -> BackgroundMortality | None:
    if given.life_table is None:
        refuse_without_life_table(
            age=given.age,
            sex=given.sex,
            mortality_ratios=given.mortality_ratios,
            background_death=given.background_death,
            utility_norms=given.utility_norms,
        )
        return None
    if given.age is None:
        raise InputError("A life table needs age=, each patient's age at the start.")
    if given.background_death is None:
        death = only_death(dead, final)
    else:
        death = known_state(given.background_death, final, "background_death")
    survival = population(continued(given.life_table), given.age, given.sex)
    living = [state for state in states if state not in dead and state != death]
    ratios = read_mortality_ratios(given.mortality_ratios, living, labels, LIFE_DIMS)
    return BackgroundMortality(death, survival, ratios)
