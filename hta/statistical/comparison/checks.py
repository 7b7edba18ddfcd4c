"""Whether models can be compared: there must be several, and they must describe the same observations."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.arguments import Floats
from ...core.errors import InputError, listing

if TYPE_CHECKING:
    from ..engine.structure import Structure


def require_models(models: Any) -> None:
    """Stop unless this is a dict of two or more models."""
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("Give two or more models, as a dict by name.")


def observed_values(structure: "Structure") -> Floats | None:
    """All of a model's observations, in order; None if some are inside a Potential."""
    if structure.likelihood != structure.observed:
        return None
    return np.concatenate([each.values.ravel() for each in structure.observed_data().values()], dtype=float)


def require_same_data(observations: Mapping[str, Floats | None], *, in_order: bool = False) -> None:
    """Stop if two models, of those whose observations are known, have different ones."""
    known = {name: values for name, values in observations.items() if values is not None}
    if not in_order:
        # Zeros are left out because a model omits the count of a category that it holds to be impossible.
        known = {name: np.sort(values[values != 0]) for name, values in known.items()}
    if not known:
        return
    first, *others = known
    for name in others:
        if known[name].shape != known[first].shape or not np.allclose(known[name], known[first], atol=0):
            needed = "the same observations, in the same order" if in_order else "the same observations"
            raise InputError(
                f"Models must have {needed}, but those of {listing([first, name])} differ. Give both the "
                "same rows on the same scale: for logged data, use a log-normal likelihood."
            )
