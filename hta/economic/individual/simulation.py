"""What the two kinds of simulation share: reading a model, and running it for the valuation step."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import xarray as xr

from ...core.arguments import Floats
from ...core.curves.builders import population
from ...core.curves.curve import Curve
from ...core.discount import Discount, Rate, Schedule
from ...core.errors import InputError
from ...core.labels import Labels
from ...core.life_table import LifeTable, Sex
from ..ageing import Norms, age_adjusted, read_ratios, refuse_without_table
from ..batch import claim
from ..cohort.transitions import dead_states, only_death, read_start
from ..rewards import Move, Reward, by_name, known_state, read_rewards
from ..timeline import Timeline
from ..valuation import ONE, Course, Request
from . import kernels
from .patients import Group
from .population import BATCHES, DIMS, Block, Population

PERSONS = ("draw", "subgroup", "patient")


@dataclass(frozen=True, eq=False)
class Model:
    """States, moves and rewards. A value is a checked Variable, or a function of the patients."""

    exits: dict[Hashable, dict[Hashable, Any]]
    start: dict[Hashable, xr.Variable]
    dead: list[Hashable]
    rewards: list[Reward]
    moves: list[Move]
    # The state that the life table's deaths enter, and the general population's survival.
    background: tuple[Hashable, Curve] | None
    mortality_ratios: dict[Hashable, xr.Variable]

    @classmethod
    def read(
        cls,
        transitions: Any,
        read_move: Callable[[Any, Hashable, Hashable], Any],
        labels: Labels,
        *,
        start: Any,
        dead: Any,
        discount: Discount | Rate | None,
        timeline: Timeline,
        general: tuple[LifeTable | None, Any, Sex, Hashable, Any],
        norms: Norms | None,
        in_states: Mapping[str, Any],
        on_moves: Mapping[str, Any],
        at_entry: Mapping[str, Any],
    ) -> "Model":
        if not isinstance(transitions, Mapping) or not transitions:
            raise InputError("transitions must be a dict such as {'well': {'dead': ...}, 'dead': {}}.")
        # Rates that vary by draw decide how many units there are, even if nothing else does.
        for rate in (*Discount.of(discount).cost.rates, *Discount.of(discount).effect.rates):
            labels.take(rate, "The discount rate", ["draw"])
        states = list(transitions)
        rows = {source: by_name(row, f"The moves from {source!r}") for source, row in transitions.items()}
        final = [state for state, row in rows.items() if not set(row) - {state}]
        exits: dict[Hashable, dict[Hashable, Any]] = {}
        # A fixed order, so that the order in which the user lists states does not alter who moves.
        for source in sorted(states, key=str):
            where = f"the moves from {source!r} (a state with no exits needs a row of {{}})"
            targets = [known_state(target, states, where) for target in rows[source]]
            targets.sort(key=lambda target: (target not in final, str(target)))
            exits[source] = {target: read_move(rows[source][target], source, target) for target in targets}
        first = _read_start(start, states, labels)
        final = [state for state in final if list(first) != [state]]
        rewards = read_rewards(labels, states, [], dims=DIMS, keep=callable, **in_states)
        dead = dead_states(
            dead, states, final, [replace(r, amount=ONE) if callable(r.amount) else r for r in rewards]
        )
        moves = [(source, target) for source in states for target in rows[source] if source != target]

        table, age, sex, death, ratios = general
        background = None
        if table is not None:
            if age is None:
                raise InputError("A life table needs age=, each patient's age at the start.")
            death = (
                only_death(dead, final) if death is None else known_state(death, final, "background_death")
            )
            dead = list(dict.fromkeys([*dead, death]))
            moves = list(dict.fromkeys([*moves, *((state, death) for state in states if state not in dead)]))
            background = death, population(table, age, sex)
        else:
            refuse_without_table(age, norms, sex, ratios, death)
        ratios = read_ratios(ratios, [state for state in states if state not in dead], labels, PERSONS)
        if norms is not None:
            rewards = age_adjusted(rewards, norms, age, timeline, labels, dims=PERSONS, scale=_scaled)
        rewards += read_rewards(labels, states, moves, dead=dead, dims=DIMS, keep=callable, **on_moves)
        rewards += read_rewards(labels, states, moves, **at_entry)
        return cls({state: exits[state] for state in states}, first, dead, rewards, moves, background, ratios)


def _scaled(factor: xr.Variable, amount: Any) -> Any:
    if not callable(amount):
        return factor * amount
    return lambda me: me._group.value(amount, "A utility") * me._group.gather(factor)


@dataclass(frozen=True, eq=False)
class Books:
    """What a run adds up. Each array has a row for each unit.

    Attributes:
        accounts: What each reward earns under each schedule, by batch of patients or else `by_cycle`.
        heads: The number in each state at each time.
        delay: The years from the decision to the model's start.
    """

    accounts: dict[Reward, dict[Schedule, Floats]]
    heads: dict[Hashable, Floats]
    delay: float
    by_cycle: bool

    def rows(self, units: slice) -> "Books":
        accounts = {r: {s: sums[units] for s, sums in each.items()} for r, each in self.accounts.items()}
        return replace(self, accounts=accounts, heads={state: n[units] for state, n in self.heads.items()})


@dataclass(eq=False)
class Simulation(Course):
    """A course that is simulated when it is valued. Valuing it again replays the same lives."""

    LIVES_IN_BLOCK: ClassVar[int]

    model: Model
    population: Population
    times: Floats
    heads: dict[Hashable, Floats] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.dead, self.moves = self.model.dead, self.model.moves

    @property
    def occupancy(self) -> Mapping[Hashable, xr.Variable]:  # type: ignore[override]
        return _Occupancy(self)

    @property
    def general_survival(self) -> xr.Variable | None:  # type: ignore[override]
        if self.model.background is None:
            return None
        survival = self.model.background[1].survival(self.times)
        each = Labels(self.population.labels).take(survival, "age or sex", (*PERSONS, "time"))
        return each.mean("patient") if "patient" in each.dims else each

    def accrue(self, requests: Sequence[Request], delay: float) -> list[xr.Variable]:
        return [self.population.batch_means(sums) for sums in self._simulate(requests, delay, False)]

    def by_cycle(self, request: Request, delay: float) -> xr.Variable:
        return self.population.per_person(self._simulate([request], delay, True)[0], "cycle")

    def _simulate(self, requests: Sequence[Request], delay: float, by_cycle: bool) -> list[Floats]:
        units, times = self.population.units, len(self.times)
        books = Books({}, {state: np.zeros((units, times)) for state in self.model.exits}, delay, by_cycle)
        for reward, schedule in requests:
            books.accounts.setdefault(reward, {})[schedule] = np.zeros(
                (units, times - 1 if by_cycle else BATCHES)
            )
        claim(8 * units * (2 * len(books.heads) * times + 4 * BATCHES * len(requests)))
        for block in self.population.blocks(self.LIVES_IN_BLOCK):
            self.run(block, books.rows(block.units))
        self.heads = books.heads
        return [books.accounts[reward][schedule] for reward, schedule in requests]

    @abstractmethod
    def run(self, block: Block, books: Books) -> None:
        """Simulate a block, and add its results to its rows of the books."""

    def starting(self, block: Block) -> dict[Hashable, np.ndarray]:
        """The members of each state at time 0."""
        everyone, states = np.arange(len(block.keys)), sorted(self.model.start, key=str)
        if len(states) == 1:
            return {states[0]: everyone}
        group = Group(block, None, everyone, 0.0, 0, 0)
        chances = [group.gather(self.model.start[state]) for state in states[:-1]]
        return dict(zip(states, group.shared_out(chances, kernels.code("start")), strict=True))


@dataclass(frozen=True, eq=False)
class _Occupancy(Mapping[Hashable, xr.Variable]):
    """Its states are known at once. Its shares come from the run that values the course, if there was one."""

    course: Simulation

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.course.model.exits)

    def __len__(self) -> int:
        return len(self.course.model.exits)

    def __getitem__(self, state: Hashable) -> xr.Variable:
        if not self.course.heads:
            self.course.accrue([], 0.0)
        return self.course.population.per_person(self.course.heads[state], "time").transpose("time", ...)


def described(reward: Reward) -> str:
    kind = "cost" if reward.measure == "cost" else "effect" if reward.move else "utility"
    place = f"moving from {reward.move[0]!r} to {reward.move[1]!r}" if reward.move else repr(reward.state)
    return f"The {kind} of {place}"


def _read_start(start: Any, states: Sequence[Hashable], labels: Labels) -> dict[Hashable, xr.Variable]:
    if not (isinstance(start, xr.DataArray) and start.dims == ("patient",)):
        return read_start(start, states, labels)
    found = [known_state(state, states, "start") for state in dict.fromkeys(start.values.tolist())]
    return {state: labels.take(start == state, "start", ["patient"]) for state in found}
