"""Priors from earlier studies."""

from ...core.errors import InputError
from ..conjugate import summary
from ..dist.base import Univariate
from ..dist.families import Beta, Gamma
from ..dist.mixture import Mixture, components_of


def update(prior: Univariate, **data: float) -> Univariate:
    """What should be believed after one more study? This is the exact posterior of a conjugate prior.

    Args:
        prior: A beta, gamma or normal from `hta.dist`, or a mixture of one of these families, whose weights
            are updated too.
        **data: The study. A beta prior takes `events` and `n`, a gamma `events` and `exposure`, and a normal
            `mean` and `se`.

    Returns:
        A distribution of the same kind, with the prior's `source`, `label` and `unit`.

    Examples:
        >>> hta.priors.update(hta.dist.beta(3, 25), events=6, n=16)  # invented
        Beta(alpha=9, beta=35)
    """
    return summary(prior, **data).posterior(prior)


def power_prior(initial: Univariate, *, weight: float, **data: float) -> Univariate:
    """What prior follows from an earlier study that is only partly relevant?

    It is `initial` × (that study's likelihood)^`weight` (Ibrahim and Chen 2000).

    Args:
        initial: The prior before that study, as `update` takes it.
        weight: From 0, which ignores the study, to 1. At 0.5 each of its patients counts as half.
        **data: The study, as `update` takes it.

    Returns:
        A distribution of the same kind as `initial`, with its `source`, `label` and `unit`.

    Examples:
        Half of 36 events and of 54 people without the event are added to Beta(1, 1).

        >>> hta.priors.power_prior(hta.dist.beta(1, 1), weight=0.5, events=36, n=90)  # invented
        Beta(alpha=19, beta=28)
    """
    _require_share(weight)
    return summary(initial, **data).posterior(initial, weight)


def robust_mixture(
    informative: Univariate,
    vague: Univariate | None = None,
    *,
    weight: float = 0.2,
    source: str | None = None,
    label: str | None = None,
    unit: str | None = None,
) -> Mixture:
    """What prior uses earlier evidence, but gives way if new data conflict with it?

    It is (1 − `weight`) × `informative` + `weight` × `vague` (Schmidli and others 2014).

    Args:
        informative: The distribution that the earlier evidence gives.
        vague: A wide distribution. By default it is Beta(1, 1) for a beta, and for a gamma the exponential
            with the same mean. Other families have no scale of their own, so it must be given.
        weight: The probability that the earlier evidence does not apply, from 0 to 1.
        source: A citation, for reports; by default that of `informative`.
        label: The quantity's name for people, likewise.
        unit: Its unit, likewise.

    Returns:
        The mixture.

    Examples:
        >>> hta.priors.robust_mixture(hta.dist.beta(19, 28), weight=0.2)
        0.8 × Beta(alpha=19, beta=28) + 0.2 × Beta(alpha=1, beta=1)
    """
    _require_share(weight)
    if not isinstance(informative, Univariate):
        raise InputError(f"informative must be a distribution from hta.dist, not {informative!r}.")
    return Mixture(
        [informative, _default_vague(informative) if vague is None else vague],
        [1 - weight, weight],
        source=informative.source if source is None else source,
        label=informative.label if label is None else label,
        unit=informative.unit if unit is None else unit,
    )


def _default_vague(informative: Univariate) -> Univariate:
    if all(isinstance(each, Beta) for each in components_of(informative)):
        return Beta(1.0, 1.0)
    if all(isinstance(each, Gamma) for each in components_of(informative)):
        return Gamma(1.0, 1 / informative.mean)
    raise InputError("Give the vague part too, such as a normal with the spread of a single observation.")


def _require_share(weight: float) -> None:
    if not 0 <= weight <= 1:
        raise InputError(f"weight must lie from 0 to 1, not {weight!r}.")
