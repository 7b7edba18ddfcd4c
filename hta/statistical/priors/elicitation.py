"""From what an expert says to a distribution."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import scipy

from ...core.arguments import Floats, choice, tails
from ...core.errors import InputError, ModelWarning, listing
from ...core.mixture import model_weights
from ..dist import reported
from ..dist.base import Univariate
from ..dist.families import Beta, Gamma, LogNormal, Normal
from ..dist.mixture import Mixture

Family = Literal["beta", "gamma", "lognormal", "normal"]
FAMILIES: dict[str, Any] = {"beta": Beta, "gamma": Gamma, "lognormal": LogNormal, "normal": Normal}
# A fitted distribution that misses a stated probability by more than this draws a warning.
POOR_FIT = 0.05
# How closely a range must hold its stated probability.
RANGE_TOLERANCE = 1e-4


def from_moments(
    mean: float, sd: float, family: Family, *, source: str = "", label: str = "", unit: str = ""
) -> Univariate:
    """Which distribution of a family has exactly this mean and standard deviation?

    Args:
        mean: The mean.
        sd: The standard deviation.
        family: "beta", "gamma", "lognormal" or "normal".
        source: A citation, for reports.
        label: The quantity's name for people.
        unit: Its unit, which is only shown.

    Returns:
        A distribution as `hta.dist` builds them.

    Examples:
        >>> hta.priors.from_moments(0.4, 0.1, "beta")
        Beta(alpha=9.2, beta=13.8)
    """
    build = getattr(reported, choice("family", family, FAMILIES))
    return build(mean=mean, sd=sd, source=source, label=label, unit=unit)


def from_range(
    lower: float,
    upper: float,
    family: Family,
    *,
    level: float = 0.95,
    source: str = "",
    label: str = "",
    unit: str = "",
) -> Univariate:
    """Which distribution says no more than that a quantity probably lies in this range?

    It is the one with the greatest entropy among those of the family that put the probability `level` inside
    the range. The two tails need not be equal. For equal tails, use `interval=` in `hta.dist`.

    Args:
        lower: The lower end of the range, which may be the family's own bound.
        upper: The upper end, likewise.
        family: "beta", "gamma", "lognormal" or "normal".
        level: The probability inside the range.
        source: A citation, for reports.
        label: The quantity's name for people.
        unit: Its unit, which is only shown.

    Returns:
        A distribution as `hta.dist` builds them.

    Examples:
        >>> response = hta.priors.from_range(0.2, 0.6, "beta", level=0.9)
        >>> round(float(response.cdf(0.6) - response.cdf(0.2)), 3)
        0.9
    """
    kind = FAMILIES[choice("family", family, FAMILIES)]
    tails(level)  # This checks it.
    least, greatest = kind.support
    if not (least <= lower < upper <= greatest and np.isfinite(upper - lower)):
        raise InputError(
            f"A {family} range must rise, and lie within {kind.support}, but is {lower} to {upper}."
        )
    if kind is Normal:
        return reported.normal(interval=(lower, upper), level=level, source=source, label=label, unit=unit)
    if (lower, upper) == kind.support:
        raise InputError("A range of 0 to 1 says nothing. For a uniform prior, use hta.dist.beta(1, 1).")

    def candidate(share: float) -> Univariate:
        """A number from 0 to 1 picks among the distributions that have that probability in that range.

        It is the lower tail's share of what lies outside. If there is only one tail, it places the middle
        of the probability within the range.
        """
        if lower == 0:
            quantiles = {level / 2: share * upper, level: upper}
        elif upper == greatest:
            quantiles = {1 - level: lower, 1 - level / 2: lower + share * (1 - lower)}
        else:
            quantiles = {share * (1 - level): lower, share * (1 - level) + level: upper}
        levels, values = np.array(list(quantiles.items())).T
        return _nearest(kind, levels, values)

    search = scipy.optimize.minimize_scalar(
        lambda share: -_entropy(candidate(share)), bounds=(1e-4, 1 - 1e-4)
    )
    best = candidate(search.x)
    if not abs(best.cdf(upper) - best.cdf(lower) - level) < RANGE_TOLERANCE:
        raise InputError(
            f"No {family} distribution was found with {level:.0%} from {lower} to {upper}. "
            "State quantiles instead, with from_quantiles."
        )
    return replace(best, source=source, label=label, unit=unit)


def from_quantiles(
    quantiles: Mapping[float, float], family: Family, *, source: str = "", label: str = "", unit: str = ""
) -> Univariate:
    """Which distribution of a family comes nearest to an expert's quantiles?

    It minimises the squared differences between the stated and fitted probabilities, so two quantiles are met
    exactly. It warns if a probability is missed by more than 0.05.

    Args:
        quantiles: Two or more values by the probability below them, as in `{0.25: 0.1, 0.75: 0.22}`.
        family: "beta", "gamma", "lognormal" or "normal".
        source: A citation, for reports.
        label: The quantity's name for people.
        unit: Its unit, which is only shown.

    Returns:
        A distribution as `hta.dist` builds them.

    Examples:
        >>> cost = hta.priors.from_quantiles({0.25: 800, 0.75: 1_250}, "lognormal", unit="£")
        >>> round(float(cost.quantile(0.5)))  # √(800 × 1,250)
        1000
    """
    kind = FAMILIES[choice("family", family, FAMILIES)]
    if not isinstance(quantiles, Mapping) or len(quantiles) < 2:
        raise InputError("Give at least two quantiles, as a dict from probability to value.")
    levels, values = np.array(sorted(quantiles.items()), dtype=float).T
    if not (levels[0] > 0 and levels[-1] < 1 and (np.diff(values) > 0).all()):
        raise InputError("Each key must be a probability between 0 and 1, and values must rise with them.")
    least, greatest = kind.support
    if not least < values[0] < values[-1] < greatest:
        raise InputError(f"Quantiles of a {family} distribution must lie strictly within {kind.support}.")

    nearest = _nearest(kind, levels, values)
    fitted = nearest.cdf(values)
    misses = np.abs(fitted - levels)
    if misses.max() > POOR_FIT:
        worst = misses.argmax()
        warnings.warn(
            f"The best {family} puts {fitted[worst]:.2f} below {values[worst]:g}, not {levels[worst]:g}. "
            "Try another family, or check the judgements.",
            ModelWarning,
            stacklevel=2,
        )
    return replace(nearest, source=source, label=label, unit=unit)


def pool(
    opinions: Sequence[Univariate] | Mapping[str, Univariate],
    weights: Sequence[float] | Mapping[str, float] | None = None,
    *,
    method: Literal["linear", "logarithmic"] = "linear",
    source: str = "",
    label: str | None = None,
    unit: str | None = None,
) -> Univariate:
    """What do several experts believe, taken together?

    Args:
        opinions: Each expert's distribution of the same quantity, in a list or by name.
        weights: Their weights, which add up to 1, in the same order or by name. By default they are equal.
        method: The "linear" pool, Σ w f, keeps every expert's range and their disagreement. The
            "logarithmic" pool, ∝ Π f^w, keeps what they agree on, and needs them all in one family.
        source: A citation, for reports.
        label: The quantity's name for people; by default the one that the opinions have, if they agree.
        unit: Its unit, likewise.

    Returns:
        A mixture for the linear pool, and a distribution of the opinions' family for the logarithmic one.

    Examples:
        >>> opinions = [hta.dist.beta(2, 8), hta.dist.beta(6, 4)]  # invented
        >>> hta.priors.pool(opinions)
        0.5 × Beta(alpha=2, beta=8) + 0.5 × Beta(alpha=6, beta=4)
        >>> hta.priors.pool(opinions, method="logarithmic")
        Beta(alpha=4, beta=6)
    """
    named: dict[Any, Univariate] = dict(opinions if isinstance(opinions, Mapping) else enumerate(opinions, 1))
    if not named:
        raise InputError("There are no opinions to pool.")
    parts = list(named.values())
    if weights is None:
        weights = [1 / len(parts)] * len(parts)
    words: dict[str, Any] = {
        "source": source,
        "label": _agreed(parts, "label") if label is None else label,
        "unit": _agreed(parts, "unit") if unit is None else unit,
    }
    linear = Mixture(parts, model_weights(list(named), weights), **words)
    if choice("method", method, ("linear", "logarithmic")) == "linear":
        return linear

    kind: Any = type(parts[0])
    if kind not in FAMILIES.values() or any(type(each) is not kind for each in parts):
        raise InputError(f"A logarithmic pool needs all opinions in one family of {listing(FAMILIES)}.")
    parameters = np.array([list(each.parameters.values()) for each in parts], dtype=float).T
    if kind in (Beta, Gamma):
        alphas, betas = parameters
        return kind(linear.weights @ alphas, linear.weights @ betas, **words)
    mus, sigmas = parameters
    precisions = linear.weights / sigmas**2
    return kind(precisions @ mus / precisions.sum(), precisions.sum() ** -0.5, **words)


def _agreed(opinions: list[Univariate], attribute: str) -> str:
    """The one label or unit that the opinions give, or none if they differ."""
    given = {getattr(each, attribute, "") for each in opinions} - {""}
    return given.pop() if len(given) == 1 else ""


def _entropy(distribution: Any) -> float:
    """The entropy of a beta or a gamma, or that of a lognormal less a constant."""
    if isinstance(distribution, LogNormal):
        return distribution.mu + np.log(distribution.sigma)
    if isinstance(distribution, Beta):
        return scipy.stats.beta(distribution.alpha, distribution.beta).entropy()
    return scipy.stats.gamma(distribution.alpha, scale=1 / distribution.beta).entropy()


def _nearest(kind: Any, levels: Floats, values: Floats) -> Univariate:
    """The distribution of a family whose probabilities below `values` are nearest to `levels`."""
    # The search starts from a line through the normal scores, on a scale where the family is nearly normal.
    if kind is Normal:
        rescaled = values
    elif kind is Beta:
        rescaled = scipy.special.logit(values)
    else:
        rescaled = np.log(values)
    first_sd, first_mean = np.polyfit(scipy.special.ndtri(levels), rescaled, 1)

    def candidate(step: Sequence[float]) -> Univariate:
        """The distribution with roughly the mean and sd on that scale that a step from the start gives."""
        shift, log_stretch = step
        mean = first_mean + first_sd * shift
        sd = first_sd * np.exp(log_stretch)
        if kind is Beta:
            return Beta((1 + np.exp(mean)) / sd**2, (1 + np.exp(-mean)) / sd**2)
        if kind is Gamma:
            return Gamma(sd**-2, np.exp(-mean) / sd**2)
        return kind(mean, sd)

    def misses(step: Sequence[float]) -> Floats:
        return candidate(step).cdf(values) - levels

    return candidate(scipy.optimize.least_squares(misses, [0, 0], gtol=1e-14).x)
