"""From the figures that papers report to a distribution.

`se` is the standard error of the reported estimate, which is the distribution's standard deviation; `sd`
is another name for it. An `interval` alone is matched exactly, with equal tails at `level`. With a central
estimate as well, that estimate is kept and the interval's width gives the spread.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np
import scipy

from ...core.arguments import tails
from ...core.errors import InputError, listing
from .base import Stated
from .families import Beta, Gamma, LogNormal, Normal, Uniform

LOW, HIGH = "the interval's lower end", "the interval's upper end"
Interval = tuple[Any, Any] | None


def beta(
    alpha: Any = None,
    beta: Any = None,
    *,
    mean: Any = None,
    se: Any = None,
    sd: Any = None,
    interval: Interval = None,
    events: Any = None,
    n: Any = None,
    level: float = 0.95,
    dim: str | None = None,
    source: str = "",
    label: str = "",
    unit: str = "",
) -> Beta:
    """A probability or utility: from `mean` and `se`, an `interval`, `events` of `n`, or `alpha` and `beta`.

    Counts give Beta(events, n − events), whose mean is the observed proportion.
    """
    given = _stated("beta", dim, se, sd, interval, alpha=alpha, beta=beta, mean=mean, events=events, n=n)
    for name in {"mean", LOW, HIGH} & set(given.arrays):
        given.require((given[name] > 0) & (given[name] < 1), name, "between 0 and 1")
    if given.are("alpha", "beta"):
        a, b = given.positive("alpha"), given.positive("beta")
    elif given.are("events", "n"):
        a, b = given["events"], given["n"] - given["events"]
        rule = "above 0 and below n. With none or all, add a prior: beta(events + 0.5, n - events + 0.5)"
        given.require((a > 0) & (b > 0), "events", rule)
    elif given.are(LOW, HIGH):
        a, b = np.vectorize(_beta_through)(given[LOW], given[HIGH], *tails(level))
    else:
        centre, spread = _moments(given, level, "events and n, or alpha and beta")
        size = centre * (1 - centre) / spread**2 - 1
        given.require(size > 0, "se" if "se" in given.arrays else HIGH, "smaller: se² < mean × (1 − mean)")
        a, b = centre * size, (1 - centre) * size
    return Beta(a[()], b[()], labels=given.labels, source=source, label=label, unit=unit)


def gamma(
    *,
    mean: Any = None,
    se: Any = None,
    sd: Any = None,
    interval: Interval = None,
    events: Any = None,
    exposure: Any = None,
    shape: Any = None,
    rate: Any = None,
    scale: Any = None,
    level: float = 0.95,
    dim: str | None = None,
    source: str = "",
    label: str = "",
    unit: str = "",
) -> Gamma:
    """A cost or rate: from `mean` and `se`, an `interval`, `events` in `exposure`, or `shape` with `rate`
    or `scale` (1 / rate). Counts give Gamma(shape=events, rate=exposure).
    """
    numbers = {"events": events, "exposure": exposure, "shape": shape, "rate": rate, "scale": scale}
    given = _stated("gamma", dim, se, sd, interval, mean=mean, **numbers)
    if given.are("events", "exposure"):
        given.require(given["events"] > 0, "events", "above 0. With none, add a prior: events + 0.5")
    for name in given.arrays:
        given.positive(name)
    if given.are("events", "exposure"):
        a, b = given["events"], given["exposure"]
    elif given.are("shape", "rate"):
        a, b = given["shape"], given["rate"]
    elif given.are("shape", "scale"):
        a, b = given["shape"], 1 / given["scale"]
    elif given.are(LOW, HIGH):
        a, b = np.vectorize(_gamma_through)(given[LOW], given[HIGH], *tails(level))
    else:
        centre, spread = _moments(given, level, "events and exposure, or shape with rate or scale")
        a, b = (centre / spread) ** 2, centre / spread**2
    return Gamma(a[()], b[()], labels=given.labels, source=source, label=label, unit=unit)


def lognormal(
    *,
    mean: Any = None,
    median: Any = None,
    se: Any = None,
    sd: Any = None,
    interval: Interval = None,
    mu: Any = None,
    sigma: Any = None,
    level: float = 0.95,
    dim: str | None = None,
    source: str = "",
    label: str = "",
    unit: str = "",
) -> LogNormal:
    """A ratio or cost: from `mean` and `se`, an `interval`, or the log scale's `mu` and `sigma`.

    A reported hazard, odds or risk ratio is the `median`, and goes with its `interval` or with `sigma`.
    """
    given = _stated("lognormal", dim, se, sd, interval, mean=mean, median=median, mu=mu, sigma=sigma)
    for name in set(given.arrays) - {"mu"}:
        given.positive(name)
    if given.are("mean", "se"):
        spread = np.sqrt(np.log1p((given["se"] / given["mean"]) ** 2))
    elif given.are("mu", "sigma") or given.are("median", "sigma"):
        spread = given["sigma"]
    elif given.are(LOW, HIGH) or given.are("median", LOW, HIGH) or given.are("mean", LOW, HIGH):
        spread = np.log(given[HIGH] / given[LOW]) / _width(level)
    else:
        raise _wrong_figures(given, "median and interval, median and sigma, or mu and sigma")
    if mean is not None:
        centre = np.log(given["mean"]) - spread**2 / 2
    elif median is not None:
        centre = np.log(given["median"])
    else:
        centre = given["mu"] if mu is not None else np.log(given[LOW] * given[HIGH]) / 2
    return LogNormal(centre, spread, labels=given.labels, source=source, label=label, unit=unit)


def normal(
    mean: Any = None,
    se: Any = None,
    *,
    sd: Any = None,
    interval: Interval = None,
    level: float = 0.95,
    dim: str | None = None,
    source: str = "",
    label: str = "",
    unit: str = "",
) -> Normal:
    """An unbounded quantity: from `mean` and `se`, or an `interval`."""
    given = _stated("normal", dim, se, sd, interval, mean=mean)
    if given.are(LOW, HIGH):
        centre, spread = (given[LOW] + given[HIGH]) / 2, (given[HIGH] - given[LOW]) / _width(level)
    else:
        centre, spread = _moments(given, level, "or mean and sd")
    return Normal(centre, spread, labels=given.labels, source=source, label=label, unit=unit)


def uniform(
    lower: Any, upper: Any, *, dim: str | None = None, source: str = "", label: str = "", unit: str = ""
) -> Uniform:
    """Every value from `lower` to `upper` is equally likely."""
    given = Stated("uniform", dim, lower=lower, upper=upper)
    given.require(given["upper"] > given["lower"], "upper", "above lower")
    return Uniform(given["lower"], given["upper"], labels=given.labels, source=source, label=label, unit=unit)


def _stated(family: str, dim: str | None, se: Any, sd: Any, interval: Any, **numbers: Any) -> Stated:
    if se is not None and sd is not None:
        raise InputError(f"{family}: se and sd are two names for one figure. Give one.")
    try:
        low, high = (None, None) if interval is None else interval
    except (TypeError, ValueError):
        raise InputError(f"{family}: interval must be a pair (lower, upper), not {interval!r}.") from None
    given = Stated(family, dim, **numbers, se=sd if se is None else se, **{LOW: low, HIGH: high})
    if "se" in given.arrays:
        given.require(given["se"] > 0, "se", "above 0. Give a known value as a plain number")
    if low is not None and high is not None:
        given.require(given[HIGH] > given[LOW], HIGH, "above its lower end")
        for name in {"mean", "median"} & set(given.arrays):
            given.require(
                (given[LOW] < given[name]) & (given[name] < given[HIGH]), name, "inside the interval"
            )
    return given


def _moments(given: Stated, level: float, other_forms: str) -> tuple[Any, Any]:
    if given.are("mean", "se"):
        return given["mean"], given["se"]
    if given.are("mean", LOW, HIGH):
        return given["mean"], (given[HIGH] - given[LOW]) / _width(level)
    raise _wrong_figures(given, other_forms)


def _wrong_figures(given: Stated, other_forms: str) -> InputError:
    names = dict.fromkeys("interval" if name in (LOW, HIGH) else name for name in given.arrays)
    return InputError(
        f"{given.family} cannot be built from {listing(names) or 'nothing'}. "
        f"Give mean and se, an interval, mean and interval, {other_forms}."
    )


def _width(level: float) -> float:
    """An interval's width in standard deviations of a normal."""
    return 2 * NormalDist().inv_cdf(tails(level)[1])


def _beta_through(low: float, high: float, p: float, q: float) -> tuple[float, float]:
    def partner(a: float) -> float:
        return _root(lambda b: scipy.special.betainc(a, b, low) - p, 1e-300, 1e40)

    a = _root(lambda a: scipy.special.betainc(a, partner(a), high) - q, 1e-3, 1e13)
    return a, partner(a)


def _gamma_through(low: float, high: float, p: float, q: float) -> tuple[float, float]:
    inverse = scipy.special.gammaincinv
    a = _root(lambda a: inverse(a, p) / inverse(a, q) - low / high, 1e-3, 1e13)
    return a, inverse(a, p) / low


def _root(function: Callable[[float], float], least: float, most: float) -> float:
    """The positive root, sought on the log scale."""
    try:
        found = scipy.optimize.brentq(lambda x: function(np.exp(x)), np.log(least), np.log(most), xtol=1e-13)
    except ValueError:
        raise InputError("No distribution of this family has that interval. Give mean and se.") from None
    return float(np.exp(found))
