"""Moving a cohort through its cycles, on plain arrays.

No transition matrix is ever built. Most of one would be zeros, above all with tunnel states, so only the
moves that the model lists are computed, each for all the draws at once.

The share of people in a state is an array over (time in state, *people), where `people` stands for any of
subgroup and draw. Probabilities and rates have `cycle` before those. A state with tunnels has a row for each
cycle spent in it, after a row 0 for those who enter during the current cycle. Any other state has only row 0.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from ...core.arguments import Floats
from ...core.ledger import Move

# A term of the matrix exponential's series that is too small to change the sum.
NEGLIGIBLE = 1e-18

# The share of people in each state.
Cohort = dict[Hashable, Floats]
# The share of people who make a move, in each cycle.
Flows = dict[Move, Floats]


class Stage(Protocol):
    """Some moves that happen together. A cycle is one or more stages, each applied after the one before."""

    def step(self, cohort: Cohort, cycle: int, flows: Flows) -> None:
        """Move the cohort, in place, through this stage of a cycle. Moves in `flows` are added to it."""


@dataclass(frozen=True)
class ProbabilityStage:
    """Each person makes at most one move, with given probabilities.

    Attributes:
        probabilities: The probability of each move.
        staying: The probability of staying, for the states with several exits. Subtracting each of their
            flows in turn could leave a share that rounds to below zero.
    """

    probabilities: Mapping[Move, Floats]
    staying: Mapping[Hashable, Floats]

    def step(self, cohort: Cohort, cycle: int, flows: Flows) -> None:
        # Every flow is worked out before anyone moves, so that no one moves twice.
        leaving = [
            (source, target, cohort[source] * probability[cycle])
            for (source, target), probability in self.probabilities.items()
        ]
        for state, probability in self.staying.items():
            cohort[state] *= probability[cycle]
        for source, target, flow in leaving:
            if source not in self.staying:
                cohort[source] -= flow
            arriving = over_all_stays(flow)
            # `+=` on a named view adds in place, without the copy back that `array[index] +=` would make.
            entrants = cohort[target][:1]
            entrants += arriving
            if (source, target) in flows:
                counted = flows[source, target][cycle]
                counted += arriving


@dataclass(frozen=True)
class RateStage:
    """Each person makes any number of moves, at given rates per cycle.

    This is the matrix exponential, computed by uniformisation. Imagine that events come to everyone at one
    `event_rate`, which no state's exits exceed. At each event a person makes a move with probability
    rate / event_rate, and otherwise stays. The number of events in a cycle is then Poisson, so the cohort
    after the cycle is a Poisson mixture of the cohorts after 0, 1, 2... events.
    """

    rates: Mapping[Move, Floats]

    def step(self, cohort: Cohort, cycle: int, flows: Flows) -> None:
        event_rate, one_event = self._uniformised(cycle)
        cohort_so_far = {state: share.copy() for state, share in cohort.items()}
        moves_so_far = {move: np.zeros_like(flow[:1]) for move, flow in flows.items()}
        events = 0
        poisson = np.exp(-event_rate)
        for share in cohort.values():
            share *= poisson
        while poisson.any():
            events += 1
            one_event.step(cohort_so_far, 0, moves_so_far)
            # Each draw ends its own series, so that its result does not depend on the draws beside it.
            unfinished = (poisson > NEGLIGIBLE) | (events <= event_rate)
            poisson = poisson * event_rate / events * unfinished
            for state, share in cohort_so_far.items():
                cohort[state] += poisson * share
            for move, made in moves_so_far.items():
                flows[move][cycle] += poisson * made[0]

    def _uniformised(self, cycle: int) -> tuple[Floats, ProbabilityStage]:
        """The rate of events in a cycle, and what one event does, as a stage of a single cycle."""
        exit_rates: dict[Hashable, Floats] = {}
        for (source, _), rate in self.rates.items():
            exit_rates[source] = exit_rates.get(source, 0.0) + rate[cycle]
        fastest = [total.max(axis=0) for total in exit_rates.values()]
        # It is kept above 0, so that it can divide.
        event_rate = reduce(np.maximum, fastest, np.array(NEGLIGIBLE))
        probabilities = {move: rate[cycle][np.newaxis] / event_rate for move, rate in self.rates.items()}
        staying = {state: 1 - total[np.newaxis] / event_rate for state, total in exit_rates.items()}
        return event_rate, ProbabilityStage(probabilities, staying)


def run(
    cohort: Cohort,
    stages: Sequence[Stage],
    cycles: int,
    *,
    counted_moves: Collection[Move],
    kept_by_stay: Collection[Hashable],
) -> tuple[Cohort, Flows]:
    """The share of people in each state at each time, and the flows of the `counted_moves` in each cycle.

    The states in `kept_by_stay` keep their axis of time in state. The others are summed over it.
    """
    people = next(iter(cohort.values())).shape[1:]
    occupancy = {}
    for state, share in cohort.items():
        stays = len(share) - 1 if state in kept_by_stay else 1
        occupancy[state] = np.empty((cycles + 1, stays, *people))
    flows = {move: np.zeros((cycles, 1, *people)) for move in counted_moves}
    with_tunnels = [state for state, share in cohort.items() if len(share) > 1]

    for time in range(cycles + 1):
        for state in with_tunnels:
            cohort[state] = one_cycle_longer(cohort[state])
        for state, share in cohort.items():
            occupancy[state][time] = share[1:] if state in kept_by_stay else over_all_stays(share)
        if time < cycles:
            for stage in stages:
                stage.step(cohort, time, flows)

    occupancy = {state: share if state in kept_by_stay else share[:, 0] for state, share in occupancy.items()}
    flows = {move: flow[:, 0] for move, flow in flows.items()}
    return occupancy, flows


def one_cycle_longer(share: Floats) -> Floats:
    """Everyone in a state with tunnels moves on to the next row. The last row keeps those already in it."""
    later = np.empty_like(share)
    later[0] = 0
    later[1:] = share[:-1]
    later[-1] += share[-1]
    return later


def over_all_stays(share: Floats) -> Floats:
    """The sum over time in state, as one row."""
    if len(share) == 1:
        return share
    if share[0].size == 1:
        # `sum` adds up a lone column in another order, which would round a lone draw differently.
        return share.cumsum(axis=0)[-1:]
    return share.sum(axis=0, keepdims=True)
