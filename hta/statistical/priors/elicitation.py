"""From what an expert says to a distribution."""

import warnings
from collections.abc import Mapping, Sequence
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
POOR_FIT = 0.05


def from_moments(mean: float, sd: float, family: Family, *, source: str = "") -> Univariate:
    """The distribution with exactly this mean and standard deviation."""
    return getattr(reported, choice("family", family, FAMILIES))(mean=mean, sd=sd, source=source)


def from_range(
    lower: float, upper: float, family: Family, *, level: float = 0.95, source: str = ""
) -> Univariate:
    """The least informative distribution (maximum entropy) with probability `level` inside the range.

    The two tails need not be equal, and the range may start or end at a bound of the family. For equal tails,
    use `interval=` in `hta.dist`.
    """
    kind = FAMILIES[choice("family", family, FAMILIES)]
    tails(level)
    if not (kind.support[0] <= lower < upper <= kind.support[1] and np.isfinite(upper - lower)):
        raise InputError(
            f"A {family} range must rise, and lie within {kind.support}, but is {lower} to {upper}."
        )
    if kind is Normal:
        return reported.normal(interval=(lower, upper), level=level, source=source)
    if (lower, upper) == kind.support:
        raise InputError("A range of 0 to 1 says nothing. For a uniform prior, use hta.dist.beta(1, 1).")

    def holding_range(share: float) -> Univariate:
        """One number picks among the distributions with that probability in that range."""
        if lower == 0:
            quantiles = {level / 2: share * upper, level: upper}
        elif upper == kind.support[1]:
            quantiles = {1 - level: lower, 1 - level / 2: lower + share * (1 - lower)}
        else:
            quantiles = {share * (1 - level): lower, share * (1 - level) + level: upper}
        levels, values = np.array(list(quantiles.items())).T
        return _nearest(kind, levels, values, source)

    def negative_entropy(share: float) -> float:
        found = holding_range(share)
        first, second = found.parameters.values()
        if kind is LogNormal:
            return -first - np.log(second)
        exact = (
            scipy.stats.beta(first, second) if kind is Beta else scipy.stats.gamma(first, scale=1 / second)
        )
        return -exact.entropy()

    best = holding_range(scipy.optimize.minimize_scalar(negative_entropy, bounds=(1e-4, 1 - 1e-4)).x)
    if not abs(best.cdf(upper) - best.cdf(lower) - level) < 1e-4:
        raise InputError(
            f"No {family} distribution was found with {level:.0%} from {lower} to {upper}. "
            "State quantiles instead, with from_quantiles."
        )
    return best


def from_quantiles(quantiles: Mapping[float, float], family: Family, *, source: str = "") -> Univariate:
    """The distribution nearest to judgements such as `{0.25: 0.1, 0.5: 0.15, 0.75: 0.22}`.

    It minimises the squared differences between the stated and fitted probabilities, so two quantiles are met
    exactly. It warns if a probability is missed by more than 0.05.
    """
    kind = FAMILIES[choice("family", family, FAMILIES)]
    if not isinstance(quantiles, Mapping) or len(quantiles) < 2:
        raise InputError("Give at least two quantiles, as a dict from probability to value.")
    levels, values = np.array(sorted(quantiles.items()), dtype=float).T
    if not (levels[0] > 0 and levels[-1] < 1 and (np.diff(values) > 0).all()):
        raise InputError("Each key must be a probability between 0 and 1, and values must rise with them.")
    if not kind.support[0] < values[0] < values[-1] < kind.support[1]:
        raise InputError(f"Quantiles of a {family} distribution must lie strictly within {kind.support}.")
    found = _nearest(kind, levels, values, source)
    fitted = found.cdf(values)
    if (missed := np.abs(fitted - levels)).max() > POOR_FIT:
        worst = missed.argmax()
        warnings.warn(
            f"The best {family} puts {fitted[worst]:.2f} below {values[worst]:g}, not {levels[worst]:g}. "
            "Try another family, or check the judgements.",
            ModelWarning,
            stacklevel=2,
        )
    return found


def pool(
    opinions: Sequence[Univariate] | Mapping[str, Univariate],
    weights: Sequence[float] | Mapping[str, float] | None = None,
    *,
    method: Literal["linear", "logarithmic"] = "linear",
    source: str = "",
) -> Univariate:
    """Several experts' distributions as one; by default with equal weights.

    The linear pool, Σ w f, keeps every expert's range and their disagreement. The logarithmic pool, ∝ Π f^w,
    keeps what they agree on, and needs one family.
    """
    named: dict[Any, Univariate] = dict(opinions if isinstance(opinions, Mapping) else enumerate(opinions, 1))
    if not named:
        raise InputError("There are no opinions to pool.")
    parts = list(named.values())
    linear = Mixture(
        parts,
        model_weights(list(named), [1 / len(parts)] * len(parts) if weights is None else weights),
        source=source,
    )
    if choice("method", method, ("linear", "logarithmic")) == "linear":
        return linear
    kind: Any = type(parts[0])
    if kind not in FAMILIES.values() or any(type(each) is not kind for each in parts):
        raise InputError(f"A logarithmic pool needs all opinions in one family of {listing(FAMILIES)}.")
    first, second = np.array([list(each.parameters.values()) for each in parts], dtype=float).T
    if kind in (Beta, Gamma):
        return kind(linear.weights @ first, linear.weights @ second, source=source)
    precision = linear.weights / second**2
    return kind(precision @ first / precision.sum(), precision.sum() ** -0.5, source=source)


def _nearest(kind: Any, levels: Floats, values: Floats, source: str) -> Univariate:
    # The fit starts from a line through the normal scores, on a scale where the family is nearly normal.
    scale = {Beta: scipy.special.logit, Normal: np.asarray}.get(kind, np.log)
    spread, centre = np.polyfit(scipy.special.ndtri(levels), scale(values), 1)

    def candidate(step: Sequence[float]) -> Univariate:
        mu, sigma = centre + spread * step[0], spread * np.exp(step[1])
        natural = {
            Beta: lambda: ((1 + np.exp(mu)) / sigma**2, (1 + np.exp(-mu)) / sigma**2),
            Gamma: lambda: (sigma**-2, np.exp(-mu) / sigma**2),
        }
        return kind(*natural.get(kind, lambda: (mu, sigma))(), source=source)

    def misses(step: Sequence[float]) -> Floats:
        return candidate(step).cdf(values) - levels

    return candidate(scipy.optimize.least_squares(misses, [0, 0], gtol=1e-14).x)
