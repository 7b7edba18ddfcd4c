"""Evidence on survival from outside the trial: a registry, an older trial or an expert."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.errors import InputError
from ..dist.families import Beta


@dataclass(frozen=True, kw_only=True)
class Survivors:
    """A count of survivors from outside the trial, for `hta.survival_model(external=...)`.

    Of `patients` like those in `arm` who were event-free at `start`, `survivors` still were at `time`. This
    enters the likelihood as a binomial count. Counts need not be whole: scale both down to trust a source
    less.

    Args:
        time: The end of the period, in the unit of the trial's times.
        survivors: The number who were still free of the event at `time`.
        patients: The number who were free of it at `start`.
        start: The start of the period.
        arm: The arm that these patients resemble. It may be left out if there is only one.

    Examples:
        In an invented registry, 30 of 200 patients who were alive at three years lived to six.

        >>> registry = hta.survival.Survivors(arm="Old", start=3, time=6, patients=200, survivors=30)
        >>> registry.survivors / registry.patients
        0.15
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
    """An expert's belief about survival, as the count of survivors that says the same.

    Beta(α, β) counts as α survivors among α + β patients.

    Args:
        survival: One beta distribution for S(time) / S(start): the share of those free of the event at
            `start` who still are at `time`.
        time: The end of the period, in the unit of the trial's times.
        start: The start of the period.
        arm: The arm that the belief is about. It may be left out if there is only one.

    Returns:
        An item for `hta.survival_model(external=...)`.

    Examples:
        >>> expert = hta.survival.belief(hta.dist.beta(mean=0.1, sd=0.03), time=10)
        >>> round(expert.survivors, 1), round(expert.patients, 1)
        (9.9, 99.0)
    """
    if not isinstance(survival, Beta) or survival.shape:
        raise InputError(
            "A belief about survival must be one beta distribution, such as "
            f"hta.dist.beta(mean=0.1, sd=0.03), not {survival!r}."
        )
    alpha, beta = float(survival.alpha), float(survival.beta)
    return Survivors(time=time, survivors=alpha, patients=alpha + beta, start=start, arm=arm)
