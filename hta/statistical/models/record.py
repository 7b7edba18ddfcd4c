"""What a small model knows about itself in closed form."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pymc as pm

from ...core.columns import labels, numbers, require
from ...core.errors import InputError
from ..built_in import BuiltInModel
from ..dist.base import Distribution
from ..engine.structure import Structure


@dataclass(frozen=True, eq=False)
class Exact:
    """What is known in closed form. It holds while the data and priors are those that `label` names."""

    builder: ClassVar[str] = "hta.models.proportions"
    name: ClassVar[str] = ""

    label: str
    posterior: Any = None
    log_marginal: float | None = None
    vague: bool = False  # whether a prior was scaled to the data, for want of one from the user


class SmallModel(BuiltInModel[Exact], pm.Model):
    """A model from `hta.models`."""


def finished(model: SmallModel, **known: Any) -> SmallModel:
    model.evidence = Exact(Structure(model).stream_label, **known)
    return model


def exact_record(structure: Structure) -> Exact | None:
    """The record of a small model that has not been changed or extended since it was built."""
    if not isinstance(structure.model, SmallModel):
        return None
    with structure.using_data():
        return structure.model.evidence if structure.model.evidence.label == structure.stream_label else None


def exact_posterior(model: Any) -> Distribution | dict[Any, Distribution]:
    """The posterior of a small model with a conjugate prior: a distribution, or a dict of them by group."""
    record = exact_record(Structure(model))
    if record is None or record.posterior is None:
        raise InputError(
            "Only an unchanged, conjugate model from hta.models has an exact posterior. Use hta.fit."
        )
    return record.posterior


def grouped(frame: pd.DataFrame, group: str | None) -> tuple[np.ndarray, list[Any]]:
    """Each row's group, and the groups in order of first appearance. With no column there is one group."""
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        raise InputError("The data must be a DataFrame with at least one row.")
    if group is None:
        return np.zeros(len(frame), dtype=int), [None]
    places, names = pd.factorize(labels(frame, group))
    return places, names.tolist()


def counts(frame: pd.DataFrame, name: str) -> np.ndarray:
    values = numbers(frame, name)
    require(frame, name, (values >= 0) & (values == np.round(values)), "a whole number, at least 0")
    return values.astype(np.int64)


def positives(frame: pd.DataFrame, name: str) -> np.ndarray:
    values = numbers(frame, name)
    require(frame, name, values > 0, "above 0")
    return values
