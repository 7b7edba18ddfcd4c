"""What the two kinds of simulation share: running the blocks of patients for the valuation step."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Generic

import numpy as np
import xarray as xr

from ...core.arguments import Floats
from ...core.discount import Schedule
from ...core.labels import Labels
from ...core.ledger import Lines
from ..context import declare_memory
from ..rewards import Reward
from ..valuation import Accrual, StateModel
from . import kernels
from .definition import ExitRule, ModelDefinition
from .patients import Group
from .population import BATCHES, LIFE_DIMS, Block, Population

# About how many arrays of the size of a head count, and of a reward's sums, are held until a PSA is made.
COPIES_OF_COUNTS = 2
COPIES_OF_SUMS = 4


@dataclass(frozen=True, eq=False)
class RunningTotals:
    """What a simulation adds up as it goes. Each array has a row for each cohort.

    Attributes:
        sums: For each reward and set of discount rates, the sum over patients of its present value.
        head_counts: For each state, the number of patients in it at each time.
        delay: The years from the decision to the model's start.
        by_cycle: Whether the columns of `sums` are cycles. Otherwise they are batches of patients.
    """

    sums: dict[Reward, dict[Schedule, Floats]]
    head_counts: dict[Hashable, Floats]
    delay: float
    by_cycle: bool

    def of_cohorts(self, cohorts: slice) -> "RunningTotals":
        """A view of some rows. What is added to it is added to the whole."""
        sums = {}
        for reward, by_schedule in self.sums.items():
            sums[reward] = {schedule: values[cohorts] for schedule, values in by_schedule.items()}
        head_counts = {state: counts[cohorts] for state, counts in self.head_counts.items()}
        return replace(self, sums=sums, head_counts=head_counts)


class Simulation(StateModel, Generic[ExitRule]):
    """A model that is simulated when it is valued.

    Nothing is kept of the patients' lives. To value them again, as a delay does, they are simulated again,
    and the same random numbers give the same lives.
    """

    # Enough to make NumPy's overhead small, but few enough for the working arrays to stay in the cache.
    LIVES_IN_BLOCK: ClassVar[int]

    def __init__(self, definition: ModelDefinition[ExitRule], population: Population, times: Floats) -> None:
        self.definition = definition
        self.population = population
        self.times = times
        self.dead = definition.dead
        self.moves = definition.moves
        self._head_counts: dict[Hashable, Floats] = {}

    @abstractmethod
    def simulate_block(self, block: Block, totals: RunningTotals) -> None:
        """Simulate the lives of a block, and add their results to its rows of the totals."""

    @property
    def states(self) -> list[Hashable]:
        return list(self.definition.exits)

    @property
    def patients(self) -> float:
        return self.population.size

    def trace(self) -> Lines:
        # Heads are counted during any run, so there is usually no need for another.
        if not self._head_counts:
            self._simulate([], delay=0.0, by_cycle=False)
        return {
            state: self.population.per_person(counts, "time").transpose("time", ...)
            for state, counts in self._head_counts.items()
        }

    def general_survival(self) -> xr.Variable | None:
        background = self.definition.background
        if background is None:
            return None
        labels = Labels(self.population.labels)
        survival = labels.take(background.survival.survival(self.times), "age or sex", (*LIFE_DIMS, "time"))
        return survival.mean("patient") if "patient" in survival.dims else survival

    def accrue(self, accruals: Sequence[Accrual], delay: float) -> list[xr.Variable]:
        return [self.population.batch_means(sums) for sums in self._simulate(accruals, delay, by_cycle=False)]

    def by_cycle(self, accrual: Accrual, delay: float) -> xr.Variable:
        [sums] = self._simulate([accrual], delay, by_cycle=True)
        return self.population.per_person(sums, "cycle")

    def starting_members(self, block: Block) -> dict[Hashable, np.ndarray]:
        """The members of each state at time 0."""
        everyone = np.arange(block.lives)
        states = sorted(self.definition.start, key=str)
        if len(states) == 1:
            return {states[0]: everyone}
        group = Group(block, None, everyone, time=0.0, cycle=0, step=0)
        # The last state takes those who start in none of the others.
        probabilities = [group.gather(self.definition.start[state]) for state in states[:-1]]
        members = group.split_at_random(probabilities, kernels.hash_of("start"))
        return dict(zip(states, members, strict=True))

    def _simulate(self, accruals: Sequence[Accrual], delay: float, by_cycle: bool) -> list[Floats]:
        """Simulate everyone, and return the sums over patients of each accrual."""
        cohorts = self.population.cohorts
        columns = len(self.times) - 1 if by_cycle else BATCHES
        sums: dict[Reward, dict[Schedule, Floats]] = {}
        for reward, schedule in accruals:
            sums.setdefault(reward, {})[schedule] = np.zeros((cohorts, columns))
        head_counts = {state: np.zeros((cohorts, len(self.times))) for state in self.states}
        results = [sums[reward][schedule] for reward, schedule in accruals]
        declare_memory(COPIES_OF_COUNTS * sum(counts.nbytes for counts in head_counts.values()))
        declare_memory(COPIES_OF_SUMS * sum(values.nbytes for values in results))

        totals = RunningTotals(sums, head_counts, delay, by_cycle)
        for block in self.population.blocks(self.LIVES_IN_BLOCK):
            self.simulate_block(block, totals.of_cohorts(block.cohorts))
        self._head_counts = head_counts
        return results


def described(reward: Reward) -> str:
    """What messages call a reward."""
    if reward.move is not None:
        source, target = reward.move
        return f"The {reward.measure} of moving from {source!r} to {target!r}"
    kind = "cost" if reward.measure == "cost" else "utility"
    return f"The {kind} of {reward.state!r}"
