"""Individual simulation, in discrete and in continuous time.

`discrete` and `continuous` hold the two engines, and the other modules hold what they share:

- `definition` reads the model's states, moves and rewards.
- `population` holds the patients, and cuts them into blocks that are simulated one after another.
- `patients` is the `me` that the user's functions are given.
- `simulation` runs the blocks for the valuation step.
- `kernels` has the compiled loops, among them the random numbers.

Patients are never simulated one at a time. At each step, everyone in a state is handled as one array.
"""

from .continuous import multistate
from .discrete import microsimulation
from .patients import Patients

__all__ = ["Patients", "microsimulation", "multistate"]
