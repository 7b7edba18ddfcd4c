"""Priors from earlier studies."""

from typing import Any

from ...core.errors import InputError
from ..conjugate import summary
from ..dist.base import Univariate
from ..dist.families import Beta, Gamma
from ..dist.mixture import Mixture


def update(prior: Univariate, **data: float) -> Univariate:
    """The exact posterior after one study.

    A beta prior takes `events` and `n`, a gamma `events` and `exposure`, and a normal `mean` and `se`. A
    mixture of one of these families is updated too, weights and all.
    """
    return summary(prior, **data).posterior(prior)


def power_prior(initial: Univariate, *, weight: float, **data: float) -> Univariate:
    """`initial` × (an earlier study's likelihood)^`weight`. At 0.5 each of its patients counts as half.

    The study is stated as for `update`.
    """
    _require_share(weight)
    return summary(initial, **data).posterior(initial, weight)


def robust_mixture(
    informative: Univariate, vague: Univariate | None = None, *, weight: float = 0.2
) -> Mixture:
    """(1 − `weight`) × `informative` + `weight` × `vague`, which gives way when new data conflict with it.

    By default `vague` is Beta(1, 1) for a beta, and for a gamma the exponential with the same mean. Other
    families have no scale of their own, so it must be given.
    """
    _require_share(weight)
    parts: Any = informative.components if isinstance(informative, Mixture) else [informative]
    if vague is None and all(isinstance(each, Beta) for each in parts):
        vague = Beta(1.0, 1.0)
    elif vague is None and all(isinstance(each, Gamma) for each in parts):
        vague = Gamma(1.0, 1 / informative.mean)
    elif vague is None:
        raise InputError("Give the vague part too, such as a normal with the spread of a single observation.")
    return Mixture([informative, vague], [1 - weight, weight], source=getattr(informative, "source", ""))


def _require_share(weight: float) -> None:
    if not 0 <= weight <= 1:
        raise InputError(f"weight must lie from 0 to 1, not {weight!r}.")
