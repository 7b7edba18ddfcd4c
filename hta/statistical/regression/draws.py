"""A fit's draws: taking them from a PSA, thinning them, and working through them a block at a time."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
import xarray as xr

from ...core.draws import draw_weights
from ...core.psa import PSA
from ...core.weights import random_resample

# θ, or the `p` of an economic function.
Parameters: TypeAlias = Mapping[Any, Any]
AnyParameters = TypeVar("AnyParameters", bound=Parameters)

# The size of a working array, which keeps it to a few megabytes.
VALUES_AT_ONCE = 1_000_000


def theta_of(source: AnyParameters | PSA) -> AnyParameters | xr.Dataset:
    """The parameters of a PSA. Anything else stays as it is."""
    return source.parameters if isinstance(source, PSA) else source


def some_draws(theta: xr.Dataset, draws: int, seed: int) -> xr.Dataset:
    """At most `draws` equally weighted draws: evenly spaced, or resampled if θ has weights."""
    weights = draw_weights(theta)
    if weights is not None:
        return theta.isel(draw=random_resample(weights, draws, np.random.default_rng(seed)))
    total = theta.sizes["draw"]
    kept = min(draws, total)
    return theta.isel(draw=np.arange(kept) * total // kept)


def blocks(theta: xr.Dataset, values_per_draw: int) -> Iterator[xr.Dataset]:
    """θ in runs of draws that are short enough to keep the working arrays small."""
    step = max(1, VALUES_AT_ONCE // values_per_draw)
    for start in range(0, theta.sizes["draw"], step):
        yield theta.isel(draw=slice(start, start + step))
