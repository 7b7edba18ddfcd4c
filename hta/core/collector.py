"""Less garbage collection while large libraries load and compile."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python's own threshold is a few hundred or a few thousand, by its version.
NEW_OBJECTS_PER_COLLECTION = 100_000


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Within this block, Python looks for unreachable objects less often.

    PyMC and numba make many long-lived objects as they load and compile, which the collector would scan again
    and again. For a process that makes one fit of a network, a survival model or a small PyMC model, this
    saves about 0.3 seconds of CPU time, or a tenth of the whole. Later fits gain nothing.

    Python has only one threshold for the whole process. It changes no number, and is put back afterwards.
    """
    before = gc.get_threshold()
    if before[0] > 0:  # A threshold of 0 means that the user has turned collection off.
        gc.set_threshold(max(before[0], NEW_OBJECTS_PER_COLLECTION))
    try:
        yield
    finally:
        gc.set_threshold(*before)
