"""The `me` that a model's functions are given, and the checks on what they return."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from ...core.arguments import Floats
from ...core.errors import InputError, unknown
from ...core.labels import first_outside
from ...core.periods import with_period_of
from ..evaluation.parameters import MissingAttribute
from ..stays import TIME_IN_STATE
from . import kernels
from .population import BUILT_IN, Block

CLOCKS = ("time", "cycle", TIME_IN_STATE)
ADVICE = (
    "A function works on arrays of many patients at once, so use np.where in place of `if`. It reads "
    "parameters through its argument: pass parameters=p and write me.name, not p.name."
)

# One number for all the members of a group, or an array with one for each. NumPy's arithmetic treats the two
# alike, which a type checker cannot follow.
OneOrEach: TypeAlias = Any
PatientFunction: TypeAlias = Callable[["Patients"], OneOrEach]
# A probability, cost or utility of a simulation: checked numbers, or a function of the patients.
PatientValue: TypeAlias = xr.Variable | PatientFunction


class Patients:
    """Everyone in one state at one step. `me.name` or `me["name"]` is an array with an entry for each.

    The names are the patients' attributes, their history, the model's `parameters`, and:

    - `state`: the state's name. It is one value, so `if me.state == "ill"` works.
    - `time`: years since the start.
    - `cycle` and `time_in_state`: both count cycles from 1.
    - `subgroup`: the name of each one's subgroup.
    """

    def __init__(self, group: "Group") -> None:
        self._group = group

    def __getattr__(self, name: str) -> OneOrEach:
        return self._group.look_up(name)

    __getitem__ = __getattr__

    def random(self, name: str) -> Floats:
        """Uniform numbers, fresh in each cycle and for each `name`, and the same in every strategy."""
        return self._group.own_uniforms(name)


class Group:
    """The engine's side of `Patients`: the lives of a block who are in one state.

    Attributes:
        block: The block that holds their lives.
        state: Their state.
        members: Their positions in the block.
        time: The years since the start.
        cycle: The cycle that values are looked up in, counted from 0.
        step: The counter of their random numbers. In discrete time it is the number of cycles completed.
        clocks_read: Which of the `CLOCKS` have been read since this was last emptied. An engine learns from
            it whether a value changes with time, and so must be worked out again.
    """

    def __init__(
        self,
        block: Block,
        state: Hashable,
        members: np.ndarray,
        *,
        time: OneOrEach,
        cycle: OneOrEach,
        step: OneOrEach,
    ) -> None:
        self.block = block
        self.state = state
        self.members = members
        self.time = time
        self.cycle = cycle
        self.step = step
        self.clocks_read: set[Hashable] = set()
        self._positions: dict[Hashable, np.ndarray] = {}

    @property
    def time_in_state(self) -> OneOrEach:
        """The cycle of each member's stay, counted from 0."""
        completed = self._cycles_in_state
        if self.cycle == self.step:
            return completed
        # The cycle that has just ended is being valued. For those on time, so is one of their stay.
        return completed - (self.block.on_time[self.members] & (completed > 0))

    @cached_property
    def _cycles_in_state(self) -> OneOrEach:
        return self.step - self.block.entered[self.members]

    # Reading values

    def position(self, dim: Hashable) -> OneOrEach:
        """The members' positions along a dimension, or their reading of a clock."""
        if dim in CLOCKS:
            self.clocks_read.add(dim)
            return getattr(self, str(dim))
        if dim not in self._positions:
            self._positions[dim] = self.block.positions[dim].take(self.members)
        return self._positions[dim]

    def gather(self, values: xr.Variable) -> OneOrEach:
        """Each member's entry of `values`; a single number if they vary only by cycle, or not at all."""
        index = [self.position(dim) for dim in values.dims]
        if TIME_IN_STATE in values.dims:
            # The last value holds for all longer stays.
            axis = values.dims.index(TIME_IN_STATE)
            index[axis] = np.minimum(index[axis], values.shape[axis] - 1)
        return values.data[tuple(index)]

    def look_up(self, name: str) -> OneOrEach:
        """What the user's `me.name` stands for."""
        population = self.block.population
        if name == "state":
            return self.state
        if name in CLOCKS:
            counted_from = 0 if name == "time" else 1
            # The sum is also a copy, so the user's function cannot alter the clock.
            return self.position(name) + counted_from
        if name in population.history:
            return self.block.history[name].take(self.members)
        if name in population.attributes:
            return population.attributes[name].take(self.position("patient"))
        if name in population.parameters:
            return with_period_of(self.gather(population.parameter(name)), population.parameters[name])
        if name == "subgroup" and name in population.labels:
            return population.labels[name].to_numpy().take(self.position(name))
        known = [*population.attributes, *population.history, *BUILT_IN, *population.parameters]
        raise MissingAttribute(f"{unknown('attribute', name, known)} To read parameters, pass parameters=p.")

    def value(
        self,
        given: PatientValue,
        what: str,
        low: float = -np.inf,
        high: float = np.inf,
        remedy: str = "It must be a finite number.",
    ) -> OneOrEach:
        """The members' values. What a function returns is checked to lie from `low` to `high`."""
        if not callable(given):
            return self.gather(given)
        try:
            result = given(Patients(self))
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{what} failed: {error}. {ADVICE}") from error
        values = np.asarray(result)
        # A labelled result was made from `p`. Its entries are draws, even if they are as many as the members.
        is_labelled = isinstance(result, xr.DataArray) and result.ndim > 0
        if is_labelled or values.dtype.kind not in "fiub" or values.shape not in ((), self.members.shape):
            raise InputError(f"{what} must be a number, or an array with one for each patient. {ADVICE}")
        values = values.astype(float, copy=False)
        self.require(values, low, high, what, remedy)
        return values

    def require(self, values: OneOrEach, low: float, high: float, what: str, remedy: str) -> None:
        """Stop at the first member whose value is not a finite number from `low` to `high`."""
        position = first_outside(values, low, high)
        if position is not None:
            member = int(position[0]) if position else 0
            raise InputError(f"{what} is {values[position]:.10g} at {self.place(member)}. {remedy}")

    def place(self, member: int) -> str:
        """Words such as "draw 3, patient 7, cycle 2" for one of the members."""
        labels = self.block.population.labels
        positions: dict[Hashable, int] = {
            dim: np.broadcast_to(self.position(dim), self.members.shape)[member]
            for dim in ("draw", "subgroup", "patient", "cycle")
            if dim in labels
        }
        return labels.place(positions)

    # Chance and history

    def own_uniforms(self, name: str) -> Floats:
        """The random numbers that the user asks for by `name`. Both ends of a cycle have the same."""
        return self.block.uniforms(self.members, kernels.hash_of("own", name), self.position("cycle"))

    def uniforms(self, purpose: np.uint64) -> Floats:
        """A uniform random number for each member, fresh for each purpose and step."""
        return self.block.uniforms(self.members, purpose, self.step)

    def split_at_random(self, probabilities: Sequence[OneOrEach], purpose: np.uint64) -> list[np.ndarray]:
        """The members who take each of some exclusive options, and lastly those who take none."""
        uniforms = self.uniforms(purpose)
        # A member's choice is the number of cumulative probabilities that their random number has reached.
        choices = np.zeros(len(uniforms), np.min_scalar_type(len(probabilities)))
        for cumulative in accumulate(probabilities):
            choices += (uniforms >= cumulative).view(np.uint8)
        options = range(len(probabilities) + 1)
        return [kernels.those_with(self.members, choices, option) for option in options]

    def update_history(self) -> None:
        """Apply every update, each of which reads the history as it was before any of them."""
        updated = {
            name: self.value(update, f"The history {name!r} in {self.state!r}")
            for name, update in self.block.population.history.items()
        }
        for name, values in updated.items():
            self.block.history[name][self.members] = values


def adjusted_utility(utility: PatientValue, factor: xr.Variable) -> PatientValue:
    """A utility multiplied by a factor, whether it is numbers or a function."""
    if not callable(utility):
        return factor * utility

    def adjusted(me: Patients) -> OneOrEach:
        return me._group.value(utility, "A utility") * me._group.gather(factor)

    return adjusted
