"""Independent streams of random numbers from one seed.

Each distribution or model takes its random numbers from a stream of its own, so that adding a parameter to
an analysis leaves the draws of all the others as they were.
"""

from hashlib import sha256

import numpy as np

from ..core.arguments import count

DEFAULT_DRAWS = 4_000
LARGEST_SEED = 2**64 - 1


def stream(seed: int, *labels: str) -> np.random.Generator:
    """The generator for whatever `labels` name. It does not depend on what else is drawn under `seed`."""
    seed = count("seed", seed, least=0, most=LARGEST_SEED)
    labels_digest = sha256(repr(labels).encode()).digest()
    labels_as_numbers = np.frombuffer(labels_digest, dtype="<u4").tolist()
    return np.random.default_rng([*labels_as_numbers, seed])
