"""Who is simulated, cut into blocks that fit in a processor's cache.

Every patient is simulated once for each draw and subgroup. Here one such pass over all the patients is a
*cohort*, and one patient in one cohort is a *life*.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import Floats, count
from ...core.columns import require
from ...core.errors import InputError, listing
from ...core.labels import BATCH, Labels, laid_out
from ..context import current_chunk, declare_memory
from ..rewards import PEOPLE, read_value
from ..stays import TIME_IN_STATE
from . import kernels

# The dimensions that identify a life, and all those over which a value may vary.
LIFE_DIMS = ("draw", "subgroup", "patient")
PATIENT_DIMS = (*LIFE_DIMS, "cycle", TIME_IN_STATE)
# What every function can read from `me`.
BUILT_IN = ("state", "time", "cycle", TIME_IN_STATE, "subgroup", "random")
MAX_PATIENTS = 100_000_000
# Patient i is in batch i mod 31. The number is prime, so that patients who are listed in a repeating pattern
# still spread evenly over the batches.
BATCHES = 31

# The argument `patients`: their number, or a table of their attributes.
PatientTable: TypeAlias = int | pd.DataFrame | xr.Dataset
# The argument `history`: for each thing remembered, the function of the patients that gives its next value.
History = Mapping[str, Callable[[Any], Any]]


class Population:
    """The patients, and everything that the model's functions may read of them.

    Attributes:
        labels: The model's labels, to which this adds those of the patients and their batches.
        size: The number of patients.
        attributes: Each column of the patients' table.
        parameters: The values that the user passed on, not yet checked.
        history: The function that updates each thing remembered.
    """

    def __init__(
        self,
        labels: Labels,
        patients: PatientTable,
        parameters: Mapping[str, Any] | None,
        history: History | None,
        seed: int,
    ) -> None:
        self.labels = labels
        labels["patient"], self.attributes = _read_patients(patients)
        labels[BATCH] = pd.RangeIndex(BATCHES, name=BATCH)
        self.size = len(labels["patient"])
        # Not `parameters.items()`, since `p` may have a parameter of that name.
        self.parameters = {} if parameters is None else {str(name): parameters[name] for name in parameters}
        self.history = dict(history or {})
        self._seed = kernels.hash_of(count("seed", seed, least=0, most=2**63))
        self._require_history_functions()
        self._require_distinct_names()

        # Outside `evaluate`, the parameters may be the only sign of how many draws there are.
        for name, values in self.parameters.items():
            if "draw" not in labels and isinstance(values, xr.DataArray) and "draw" in values.dims:
                labels.take(values, f"Parameter {name!r}", [str(dim) for dim in values.dims])
        self._checked_parameters: dict[str, xr.Variable] = {}
        # Kept now, since a delay may simulate the model again after the chunk has ended.
        chunk = current_chunk()
        self._streams = None if chunk is None else chunk.streams

    @property
    def draws(self) -> int:
        return len(self.labels["draw"]) if "draw" in self.labels else 1

    @property
    def subgroups(self) -> int:
        return len(self.labels["subgroup"]) if "subgroup" in self.labels else 1

    @property
    def cohorts(self) -> int:
        return self.draws * self.subgroups

    def draw_and_subgroup(self, cohorts: slice) -> tuple[np.ndarray, np.ndarray]:
        """The position of each cohort's draw, and of its subgroup."""
        return divmod(np.arange(cohorts.start, cohorts.stop), self.subgroups)

    def read(self, value: object, what: str) -> xr.Variable:
        """A user's value that may vary by patient."""
        values = read_value(self.labels, value, what, PATIENT_DIMS)
        if "draw" in values.dims:
            declare_memory(values.nbytes)
        return values

    def parameter(self, name: str) -> xr.Variable:
        """A parameter, checked when a function first reads it: θ may hold many that do not fit here."""
        if name not in self._checked_parameters:
            given = self.parameters[name]
            if "subgroup" in getattr(given, "dims", ()) and "subgroup" not in self.labels:
                raise InputError(f"Parameter {name!r} varies by subgroup. Give subgroups= with their shares.")
            self._checked_parameters[name] = self.read(given, f"Parameter {name!r}")
        return self._checked_parameters[name]

    def by_cohort(self, values: xr.Variable, dim: str, cohorts: slice) -> Floats:
        """An array with a row for each cohort, and a column for each entry along `dim`, or else just one."""
        data = laid_out(values, (*PEOPLE, dim))
        in_every_cohort = np.broadcast_to(data, (self.draws, self.subgroups, data.shape[2]))
        return in_every_cohort[self.draw_and_subgroup(cohorts)]

    def per_person(self, sums: Floats, dim: str) -> xr.Variable:
        """Means over patients, from sums with a row for each cohort and columns along `dim`."""
        dims = [each for each in PEOPLE if each in self.labels]
        shape = [len(self.labels[each]) for each in dims]
        return xr.Variable((*dims, dim), sums.reshape(*shape, -1) / self.size)

    def batch_means(self, sums: Floats) -> xr.Variable:
        """Values per person over `patient_batch`, from sums by cohort and batch.

        Some batches may have one patient more than others, so the mean of their plain means would be wrong.
        Each value is instead the overall mean, plus how far its batch is from its fair share of the total.
        """
        batch_sizes = (self.size + BATCHES - 1 - np.arange(BATCHES)) // BATCHES
        # `cumsum` adds in order, so that rounding does not depend on the number of cohorts.
        total = np.cumsum(sums, axis=1)[:, -1:]
        excess = sums - total * (batch_sizes / self.size)
        return self.per_person(total + BATCHES * excess, BATCH)

    def blocks(self, lives: int) -> Iterator["Block"]:
        """Blocks of up to so many lives.

        Each holds whole cohorts, or a fixed run of one cohort's patients, so that the order in which a draw's
        results are added up does not depend on the other draws.
        """
        streams = self._cohort_streams()
        cohorts_in_block = max(1, lives // max(self.size, BATCHES))
        for first_cohort in range(0, self.cohorts, cohorts_in_block):
            cohorts = slice(first_cohort, min(first_cohort + cohorts_in_block, self.cohorts))
            for start in range(0, self.size, lives):
                stop = min(start + lives, self.size)
                keys = kernels.patient_keys(self._seed, streams[cohorts], start, stop)
                yield Block.of(self, cohorts, np.arange(start, stop), keys)

    def _cohort_streams(self) -> np.ndarray:
        """The key of each cohort's random numbers. The subgroups of one draw have the same."""
        names = self.labels.get("draw", pd.RangeIndex(1)) if self._streams is None else self._streams
        return np.repeat(pd.util.hash_array(names.to_numpy(), categorize=False), self.subgroups)

    def _require_history_functions(self) -> None:
        wrong = [name for name, update in self.history.items() if not callable(update)]
        if wrong:
            raise InputError(
                f"history must hold a function for {listing(wrong)}, such as lambda me: me.{wrong[0]} + 1. "
                "A starting value other than 0 goes in a column of patients with the same name."
            )

    def _require_distinct_names(self) -> None:
        # A history may share its name with an attribute, which is then its starting value.
        personal = set(self.attributes) | set(self.history)
        parameters, built_in = set(self.parameters), set(BUILT_IN)
        clashes = (personal & parameters) | (personal & built_in) | (parameters & built_in)
        if clashes:
            raise InputError(
                f"{listing(sorted(clashes))} names more than one thing among the patients' attributes, their "
                f"history, the parameters and the built-in {listing(BUILT_IN)}. Rename one."
            )


@dataclass(eq=False)
class Block:
    """Lives that are simulated together. Each array has an entry for each life.

    A group of them is given by its `members`, which are positions in these arrays.

    Attributes:
        population: The population that they belong to.
        cohorts: Which of its cohorts they are in.
        positions: Each life's position along `draw`, `subgroup` and `patient`.
        cells: Where each life's results go in a flattened table of this block's cohorts by batch.
        keys: The keys of their random numbers.
        history: The current value of each thing remembered.
        entered: In discrete time, the step at which each entered their current state.
        on_time: In discrete time, whether each one's stay began exactly with a cycle, if the counting rule
            treats such stays apart. See `cohort/first_stays.py`.
    """

    population: Population
    cohorts: slice
    positions: dict[Hashable, np.ndarray]
    cells: np.ndarray
    keys: np.ndarray
    history: dict[str, Floats]
    entered: np.ndarray
    on_time: np.ndarray

    @classmethod
    def of(cls, population: Population, cohorts: slice, patients: np.ndarray, keys: np.ndarray) -> "Block":
        """The lives of these patients in these cohorts, at the start of the model."""
        draw, subgroup = population.draw_and_subgroup(cohorts)
        rows = np.arange(len(draw))
        positions: dict[Hashable, np.ndarray] = {
            "draw": draw.repeat(len(patients)),
            "subgroup": subgroup.repeat(len(patients)),
            "patient": np.tile(patients, len(rows)),
        }
        cells = (rows[:, np.newaxis] * BATCHES + patients % BATCHES).ravel()
        history = {}
        for name in population.history:
            if name in population.attributes:
                history[name] = population.attributes[name][positions["patient"]].astype(float)
            else:
                history[name] = np.zeros(len(keys))
        entered, on_time = np.zeros(len(keys), np.intp), np.zeros(len(keys), bool)
        return cls(population, cohorts, positions, cells, keys, history, entered, on_time)

    @property
    def lives(self) -> int:
        return len(self.keys)

    def rows(self, members: np.ndarray) -> np.ndarray:
        """Each member's cohort, counted from the first in this block."""
        return self.cells[members] // BATCHES

    def tally(self, members: np.ndarray, values: ArrayLike = 1.0) -> Floats:
        """The sum of the members' values, or else their number, by cohort and batch."""
        rows = self.cohorts.stop - self.cohorts.start
        array = np.array(values, dtype=float, ndmin=1, copy=None)
        return kernels.tally(self.cells, members, array, rows * BATCHES).reshape(rows, BATCHES)

    def uniforms(self, members: np.ndarray, purpose: np.uint64, counter: ArrayLike) -> Floats:
        """A uniform random number for each member. The same purpose and counter give the same number."""
        counters = np.array(counter, dtype=np.int64, ndmin=1, copy=None)
        return kernels.uniforms(self.keys, members, purpose, counters)


def _read_patients(patients: PatientTable) -> tuple[pd.Index, dict[str, np.ndarray]]:
    """The patients' labels, and each of their attributes."""
    if isinstance(patients, xr.Dataset):
        if set(patients.dims) != {"patient"}:
            raise InputError(
                f"patients must vary over 'patient' alone, not {listing(patients.dims)}. Pass whatever "
                "varies by draw in parameters=."
            )
        frame = patients.to_dataframe()
        index = frame.index.rename("patient" if "patient" in patients.indexes else None)
    elif isinstance(patients, pd.DataFrame):
        frame = patients
        index = frame.index.to_flat_index().rename("patient")
    else:
        return pd.RangeIndex(count("patients", patients, least=2, most=MAX_PATIENTS)), {}
    count("The number of patients", len(frame), least=2, most=MAX_PATIENTS)
    for name in frame:
        require(frame, name, frame[name].notna().to_numpy(), "known for every patient")
    return index, {str(name): values.to_numpy() for name, values in frame.items()}
