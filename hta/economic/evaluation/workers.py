"""Where the parts of a run are computed: in this process, on local cores, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from .results import Results

# The work of one part, with its draws.
Task = Callable[[], Results]
# Gives each task's results, in order, with only a few tasks under way at a time.
Runner = Callable[[Iterable[Task]], Iterator[Results]]

# Enough for a thread of a cluster to have its next task waiting, without holding the whole run in memory.
TASKS_PER_THREAD = 2


def in_this_process(tasks: Iterable[Task]) -> Iterator[Results]:
    """The runner that needs no workers."""
    return (task() for task in tasks)


def cores() -> int:
    """The cores that this process may use, within any container's limit."""
    from joblib import cpu_count

    return cpu_count()


def on_cores(workers: int) -> Runner:
    """A runner with so many local processes."""
    from joblib import Parallel, delayed

    def run(tasks: Iterable[Task]) -> Iterator[Results]:
        pool = Parallel(workers, backend="loky", return_as="generator", batch_size=1, max_nbytes=None)
        return pool(delayed(task)() for task in tasks)

    return run


def threads_of(client: Any) -> int:
    """How many tasks the cluster of a `distributed.Client` can run at once, just now."""
    return max(1, sum(client.nthreads().values()))


def on_cluster(client: Any) -> Runner:
    """A runner on a cluster. Each task carries its own draws, so it can be run again if its worker dies."""

    def run(tasks: Iterable[Task]) -> Iterator[Results]:
        waiting: deque[Any] = deque()
        try:
            for task in tasks:
                waiting.append(client.submit(partial(task), pure=False))
                if len(waiting) > TASKS_PER_THREAD * threads_of(client):
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            client.cancel(list(waiting))

    return run
