"""Evidence on survival from outside the trial: a registry, an older trial or an expert."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.errors import InputError
from ..dist.families import Beta


@dataclass(frozen=True, kw_only=True)
class Survivors:
    """Of `patients` like those in `arm` who were event-free at `start`, `survivors` still were at `time`.

    It enters the likelihood as a binomial count. Counts need not be whole: scale both down to trust a source
    less. `arm` may be left out if there is only one.
    """

    time: float
    survivors: float
    patients: float
    start: float = 0.0
    arm: Any = None

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.time < np.inf:
            raise InputError(
                f"External evidence needs 0 ≤ start < time, but has {self.start} and {self.time}."
            )
        if not (0 <= self.survivors <= self.patients < np.inf and self.patients > 0):
            raise InputError(
                f"External evidence has {self.survivors} survivors of {self.patients} patients. "
                "Give a positive number of patients and no more survivors than that."
            )


def belief(survival: Beta, *, time: float, start: float = 0.0, arm: Any = None) -> Survivors:
    """A belief about S(time) / S(start). Beta(α, β) counts as α survivors among α + β patients."""
    if not isinstance(survival, Beta) or survival.shape:
        raise InputError(
            "A belief about survival must be one beta distribution, such as "
            "hta.dist.beta(mean=0.1, sd=0.03), "
            f"not {survival!r}."
        )
    alpha, beta = float(survival.alpha), float(survival.beta)
    return Survivors(time=time, survivors=alpha, patients=alpha + beta, start=start, arm=arm)
