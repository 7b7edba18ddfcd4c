"""The array functions that the likelihoods are written against, in NumPy. `symbolic` has them in PyTensor.

Each likelihood is written once, against a namespace called `xp`. With PyTensor's functions it builds the
graph that is sampled. With NumPy's it gives each patient's log-likelihood in each draw of a fit.
"""

from types import SimpleNamespace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ...core.curves import special
from ...core.curves.special import Array

NUMPY = SimpleNamespace(
    **vars(special.NUMPY),
    expit=special.scipy_special("expit"),
    softplus=lambda x: np.logaddexp(0.0, x),
    logsumexp=np.logaddexp.reduce,
)


class AsData(Protocol):
    """How a likelihood takes in an array of the patients' data.

    For PyTensor the array becomes a `pm.Data` with this name, so that compiled code serves other data too.
    """

    def __call__(self, name: str, values: ArrayLike, /) -> Array: ...


def as_numpy(name: str, values: ArrayLike, /) -> Array:
    """The `AsData` for NumPy, which has no use for the name."""
    return np.asarray(values)
