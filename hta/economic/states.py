"""The states of a model: where people start, which they never leave, and which count as dead."""

import re
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import TypeAlias

import xarray as xr

from ..core.errors import InputError, listing
from ..core.labels import Labels
from ..core.ledger import Move
from ..core.outcome import require_one
from .rewards import PEOPLE, Reward, Table, by_state, known_state

# The argument `dead`: one state, several, or None to work them out.
DeadStates: TypeAlias = Hashable | Sequence[Hashable] | None

NAMES_OF_DEATH = {"dead", "death", "died", "deceased"}


def read_start(
    start: Hashable | Table, states: Sequence[Hashable], labels: Labels
) -> dict[Hashable, xr.Variable]:
    """The share of people who start in each state that `start` names."""
    given = {start: 1.0} if isinstance(start, Hashable) else by_state(start, "start")
    shares = {}
    for state, share in given.items():
        known_state(state, states, "start")
        what = f"The share that starts in {state!r}"
        shares[state] = labels.probability(labels.take(share, what, PEOPLE), what)
    total = sum(shares.values(), xr.Variable((), 0.0))
    require_one(total, labels, "The sum of the starting shares")
    return {state: share / total for state, share in shares.items()}


def require_known_target(source: Hashable, target: Hashable, states: Collection[Hashable]) -> None:
    """Stop if a move leads to a state that has no row of its own."""
    known_state(target, states, f"the moves from {source!r} (a state with no exits needs a row of {{}})")


def absorbing_states(states: Sequence[Hashable], moves: Iterable[Move]) -> list[Hashable]:
    """The states that no one leaves."""
    with_exits = {source for source, target in moves if source != target}
    return [state for state in states if state not in with_exits]


def final_states(
    states: Sequence[Hashable], moves: Iterable[Move], starting: Collection[Hashable]
) -> list[Hashable]:
    """The absorbing states that could stand for death. One in which everyone starts cannot."""
    return [state for state in absorbing_states(states, moves) if list(starting) != [state]]


def dead_states(
    dead: DeadStates, states: Sequence[Hashable], final: Sequence[Hashable], rewards: Sequence[Reward]
) -> list[Hashable]:
    """The states given as `dead`; or else those named for death, and the `final` ones with no utility."""
    if dead is not None:
        # A tuple may itself be the name of one state.
        given = list(dead) if isinstance(dead, list | tuple | set) and dead not in states else [dead]
        return [known_state(state, states, "dead") for state in given]

    utilities = [reward for reward in rewards if reward.is_utility]
    with_utility = {reward.state for reward in utilities if not reward.is_zero}
    final_without_utility = [state for state in final if state not in with_utility]
    named = [state for state in states if str(state).casefold() in NAMES_OF_DEATH]
    named += [state for state in final_without_utility if _mentions_death(state)]
    # In a model with no utilities, the lack of one says nothing, so the names decide if they can.
    found = named if named and not utilities else named + final_without_utility
    return [state for state in states if state in found]


def only_death(dead: Sequence[Hashable], final: Sequence[Hashable]) -> Hashable:
    """The state that the life table's deaths enter, when the user has not named one."""
    found = [state for state in dead if state in final]
    if len(found) != 1:
        raise InputError(
            "The life table needs one dead state with no exits, but the model has "
            f"{listing(found) if found else 'none'}. Name it with background_death=."
        )
    return found[0]


def _mentions_death(state: Hashable) -> bool:
    """Whether a name such as "CV_death" has a word for death in it."""
    words = re.findall("[a-z]+", str(state).casefold())
    return not NAMES_OF_DEATH.isdisjoint(words)
