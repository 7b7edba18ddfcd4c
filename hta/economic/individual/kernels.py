"""The compiled loops of a simulation: random numbers, and sorting patients by where they go.

A random number is a hash of the patient's key, what the number is for, and a counter. There is no generator
with a state, so the number does not depend on what else is simulated, or in which order. That is how
strategies share their random numbers.

Indices are cast to unsigned integers, which spares numba a test for negative ones.
"""

from hashlib import blake2b

import numpy as np
from numba import njit

# SplitMix64's step between the numbers that it hashes: 2⁶⁴ divided by the golden ratio.
STEP = np.uint64(0x9E3779B97F4A7C15)


def hash_of(*names: object) -> np.uint64:
    """64 bits that stand for some names. Unlike Python's own `hash`, they are the same in every process."""
    text = repr([str(name) for name in names])
    digest = blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


@njit(cache=True)
def _splitmix(x: np.uint64) -> np.uint64:
    """SplitMix64's hash (Steele, Lea and Flood 2014)."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@njit(cache=True)
def patient_keys(seed: np.uint64, streams: np.ndarray, start: int, stop: int) -> np.ndarray:
    """A key for each of the patients from `start` up to `stop`, in each stream in turn."""
    keys = np.empty((len(streams), stop - start), np.uint64)
    for row in range(len(streams)):
        origin = _splitmix(seed ^ streams[row])
        for patient in range(start, stop):
            keys[row, patient - start] = _splitmix(origin + np.uint64(patient) * STEP)
    return keys.ravel()


@njit(cache=True)
def uniforms(keys: np.ndarray, members: np.ndarray, purpose: np.uint64, counters: np.ndarray) -> np.ndarray:
    """A number strictly between 0 and 1 for each member. `counters` has one entry, or one for each member."""
    values = np.empty(len(members))
    stride = 1 if len(counters) > 1 else 0
    for i in range(len(members)):
        key = keys[np.uintp(members[i])]
        counter = np.uint64(counters[np.uintp(i * stride)])
        bits = _splitmix((key ^ purpose) + counter * STEP)
        # The top 52 bits choose one of 2⁵² equal intervals, and the number is its midpoint.
        values[i] = (np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52
    return values


@njit(cache=True)
def those_with(members: np.ndarray, choices: np.ndarray, option: int) -> np.ndarray:
    """The same as `members[choices == option]`, but quicker.

    Every member is written, and overwritten by the next unless it is wanted. An `if` would be slower, since
    the processor cannot predict random choices.
    """
    kept = np.empty_like(members)
    found = np.uintp(0)
    for i in range(len(members)):
        kept[found] = members[i]
        found += np.uintp(choices[i] == option)
    return kept[:found]


@njit(cache=True)
def tally(cells: np.ndarray, members: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The sum of the members' values in each cell. `values` has one entry, or one for each member."""
    sums = np.zeros(size)
    stride = 1 if len(values) > 1 else 0
    for i in range(len(members)):
        cell = np.uintp(cells[np.uintp(members[i])])
        sums[cell] += values[np.uintp(i * stride)]
    return sums
