"""How a likelihood takes in the patients' data, in NumPy and in PyTensor.

Each likelihood is written once, against a namespace called `xp`. With `symbolic.PYTENSOR` it builds the
graph that is sampled. With `special.NUMPY` it gives each patient's log-likelihood in each draw of a fit.
"""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ...core.curves.special import Array


class AsData(Protocol):
    """How a likelihood takes in an array of the patients' data.

    For PyTensor the array becomes a `pm.Data` with this name, so that compiled code serves other data too.
    """

    def __call__(self, name: str, values: ArrayLike, /) -> Array: ...


def as_numpy(name: str, values: ArrayLike, /) -> Array:
    """The `AsData` for NumPy, which has no use for the name."""
    return np.asarray(values)
