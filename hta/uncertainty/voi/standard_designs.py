"""Ready designs with one or two arms of `n` people each.

Each has a `simulate`, which returns the summaries of its data, and a `test`, which turns those into a z
statistic. A test compares the second arm with the first, or a single arm with the value `null`.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ...core.arguments import Floats
from ...core.errors import InputError
from .designs import Design, SignificanceTest, Simulate, TrackedTheta

# What an arm observes: a parameter's name, a number, or a function of θ.
Arm = str | float | Callable[[Any], ArrayLike]

EXACT_EVENTS = 12  # A sum of more event times than this is drawn from a gamma with its mean and variance.
TINY_HAZARD = 1e-300  # This stands in for a cumulative hazard of 0, so that it can be divided by.
SMALL_HAZARD = 1e-3  # Below this, event times are as good as uniform, and their formulas lose digits.


def binary(arm: Arm, second: Arm | None = None) -> Design:
    """A study that counts the people who have an event: Binomial(n, probability) in each arm.

    Its significance test is the score test of proportions.

    Args:
        arm: The probability in the first arm. Give a parameter's name, a number, or a function of θ such as
            `lambda p: hta.convert.apply_odds_ratio(p.risk, p.odds_ratio)`.
        second: The same for a second arm, if there is one.

    Returns:
        A design, for `hta.evsi` and `hta.voi.assurance`.

    Examples:
        By the usual formula, 93 people an arm give 80% power to tell invented risks of 0.5 and 0.3 apart.

        >>> trial = hta.voi.binary("control", "treated")
        >>> table = hta.voi.assurance({"control": 0.5, "treated": 0.3}, trial, 93)
        >>> round(table["power"].item(), 1)
        0.8
    """
    arms = _arms(arm, second)

    def simulate(p: TrackedTheta, n: int, rng: np.random.Generator) -> list[ArrayLike]:
        return [rng.binomial(n, _values(p, each, "probability", low=0, high=1)) for each in arms]

    def test(events: Floats, n: int, null: float | None) -> Floats:
        if null is not None:
            return _z_statistic(events[0] - n * null, n * null * (1 - null))
        pooled = events.mean(axis=0) / n
        return _z_statistic(events[1] - events[0], 2 * n * pooled * (1 - pooled))

    return _design("Binary outcome", simulate, arms, test)


def count(arm: Arm, second: Arm | None = None, *, follow_up: float = 1.0) -> Design:
    """A study that counts events which can recur: Poisson(n × follow_up × rate) in each arm.

    Its significance test is the score test of rates.

    Args:
        arm: The rate in the first arm, in events per person per unit of time. Give a parameter's name, a
            number, or a function of θ.
        second: The same for a second arm, if there is one.
        follow_up: The time for which each person is followed, in the rate's unit of time.

    Returns:
        A design, for `hta.evsi` and `hta.voi.assurance`.

    Examples:
        With invented rates, the arms expect 100 and 64 events, which differ by 36 / √164 = 2.8 standard
        errors. That gives 80% power.

        >>> trial = hta.voi.count("control", "treated", follow_up=2)
        >>> table = hta.voi.assurance({"control": 0.5, "treated": 0.32}, trial, 100)
        >>> round(table["power"].item(), 1)
        0.8
    """
    arms = _arms(arm, second)
    _positive("follow_up", follow_up)

    def simulate(p: TrackedTheta, n: int, rng: np.random.Generator) -> list[ArrayLike]:
        return [rng.poisson(n * follow_up * _values(p, each, "rate", low=0)) for each in arms]

    def test(events: Floats, n: int, null: float | None) -> Floats:
        return _rate_test(events, np.full_like(events, n * follow_up), null)

    return _design("Count outcome", simulate, arms, test)


def normal(arm: Arm, second: Arm | None = None, *, sd: Arm) -> Design:
    """A study that measures a Normal(mean, sd) outcome in each person.

    Its significance test is the z test, or the t test if `sd` is uncertain.

    Args:
        arm: The mean in the first arm. Give a parameter's name, a number, or a function of θ.
        second: The same for a second arm, if there is one.
        sd: The standard deviation between people, in the units of the mean. It is a number, or a parameter
            that the study then informs too.

    Returns:
        A design, for `hta.evsi` and `hta.voi.assurance`.

    Examples:
        By the usual formula, 63 people an arm give 80% power for an invented difference of half an `sd`.

        >>> trial = hta.voi.normal(0, "difference", sd=10)
        >>> round(hta.voi.assurance({"difference": 5}, trial, 63)["power"].item(), 1)
        0.8
    """
    arms = _arms(arm, second)
    known_sd = _positive("sd", sd) if isinstance(sd, Real) else None

    def simulate(p: TrackedTheta, n: int, rng: np.random.Generator) -> list[ArrayLike]:
        true_sd = _values(p, sd, "sd", low=0)
        summaries: list[ArrayLike] = []
        for each in arms:
            summaries.append(rng.normal(_values(p, each, "mean"), true_sd / np.sqrt(n)))
        degrees_of_freedom = len(arms) * (n - 1)
        if known_sd is None and degrees_of_freedom > 0:
            variance_ratio = rng.chisquare(degrees_of_freedom, len(true_sd)) / degrees_of_freedom
            summaries.append(true_sd * np.sqrt(variance_ratio))
        return summaries

    def test(summaries: Floats, n: int, null: float | None) -> Floats:
        difference = summaries[1] - summaries[0] if null is None else summaries[0] - null
        if known_sd is not None:
            return difference * np.sqrt(n / len(arms)) / known_sd
        if n == 1:
            return np.zeros_like(difference)
        pooled_sd = summaries[-1]
        t = _z_statistic(difference, len(arms) * np.square(pooled_sd) / n)
        # Return the z with the same tail probability.
        return scipy.special.ndtri(scipy.special.stdtr(len(arms) * (n - 1), t))

    return _design("Normal outcome", simulate, arms, test)


def survival(arm: Arm, second: Arm | None = None, *, follow_up: float, shape: float = 1.0) -> Design:
    """A study of times to an event, with survival S(t) = exp(−rate × t^shape) and a fixed follow-up.

    Each arm gives its number of events and its total of t^shape, which are sufficient statistics. The
    significance test is the score test of rates, which the log-rank test approaches.

    Args:
        arm: The rate in the first arm. Give a parameter's name, a number, or a function of θ.
        second: The same for a second arm, if there is one.
        follow_up: The time at which everyone without an event is censored, in the rate's unit of time.
        shape: The known Weibull shape. At 1, times are exponential.

    Returns:
        A design, for `hta.evsi` and `hta.voi.assurance`.

    Examples:
        These invented rates give 120 × (0.63 + 0.45) = 130 events. By Schoenfeld's formula, that is about 80%
        power for their hazard ratio of 0.6.

        >>> trial = hta.voi.survival("control", "treated", follow_up=2)
        >>> table = hta.voi.assurance({"control": 0.5, "treated": 0.3}, trial, 120)
        >>> round(table["power"].item(), 1)
        0.8
    """
    arms = _arms(arm, second)
    # On the scale of t^shape, event times are exponential.
    horizon = _positive("follow_up", follow_up) ** _positive("shape", shape)

    def simulate(p: TrackedTheta, n: int, rng: np.random.Generator) -> list[ArrayLike]:
        hazards = [np.maximum(horizon * _values(p, each, "rate", low=0), TINY_HAZARD) for each in arms]
        events = [rng.binomial(n, -np.expm1(-hazard)) for hazard in hazards]
        # Log rates say the same as exposures, and the regression needs fewer terms for them. Half an
        # event keeps the logarithm finite, and `test` takes it out again.
        log_rates = []
        for its_events, hazard in zip(events, hazards, strict=True):
            exposure = horizon * (n - its_events + _sum_of_event_times(its_events, hazard, rng))
            log_rates.append(np.log((its_events + 0.5) / exposure))
        return [*events, *log_rates]

    def test(summaries: Floats, n: int, null: float | None) -> Floats:
        events, log_rates = np.split(summaries, 2)
        exposure = (events + 0.5) / np.exp(log_rates)
        return _rate_test(events, exposure, null)

    return _design("Survival outcome", simulate, arms, test)


def _sum_of_event_times(events: np.ndarray, hazard: Floats, rng: np.random.Generator) -> Floats:
    """In each draw, the sum of `events` exponential times that each fall within a follow-up of 1."""
    risk = -np.expm1(-hazard)
    exact = np.zeros(len(risk))
    for event in range(EXACT_EVENTS):
        time = -np.log1p(-rng.random(len(risk)) * risk) / hazard
        exact += np.where(event < events, time, 0)

    # For many events, a gamma has the mean and variance of a sum of these truncated exponential times.
    hazard = np.maximum(hazard, SMALL_HAZARD)
    odds_of_no_event = np.exp(-hazard) / -np.expm1(-hazard)
    mean = 1 / hazard - odds_of_no_event
    variance = 1 / hazard**2 - odds_of_no_event * (1 + odds_of_no_event)
    approximate = rng.gamma(events * mean**2 / variance, variance / mean)
    return np.where(events <= EXACT_EVENTS, exact, np.minimum(approximate, events))


def _rate_test(events: Floats, exposure: Floats, null: float | None) -> Floats:
    """The score test of Poisson rates, from events and exposure by (arm, draw)."""
    if null is not None:
        expected = null * exposure[0]
        return _z_statistic(events[0] - expected, expected)
    share = exposure[1] / exposure.sum(axis=0)
    expected = events.sum(axis=0) * share
    return _z_statistic(events[1] - expected, expected * (1 - share))


def _z_statistic(difference: Floats, variance: float | Floats) -> Floats:
    """A difference in standard errors. It is 0 where there is no variance, as when no event happened."""
    return difference / np.sqrt(np.where(variance > 0, variance, np.inf))


def _arms(arm: Arm, second: Arm | None) -> list[Arm]:
    arms = [arm] if second is None else [arm, second]
    for each in arms:
        if not (isinstance(each, str | Real) or callable(each)):
            raise InputError(
                f"An arm is a parameter's name or a function of θ, one argument each, not {each!r}."
            )
    return arms


def _design(outcome: str, simulate: Simulate, arms: list[Arm], test: SignificanceTest) -> Design:
    name = f"{outcome}, one arm" if len(arms) == 1 else f"{outcome}, two arms"
    return Design(simulate, arms=len(arms), name=name, test=test)


def _positive(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value!r}.")
    return float(value)


def _values(p: TrackedTheta, arm: Arm, what: str, *, low: float = -np.inf, high: float = np.inf) -> Floats:
    """What an arm observes in each draw, checked to lie from `low` to `high`. `what` names it in messages."""
    label = f"An arm's {what}"
    if isinstance(arm, str):
        label = f"The {what} {arm!r}"
        values = np.asarray(p[arm], dtype=float)
    else:
        values = np.asarray(arm(p) if callable(arm) else arm, dtype=float)
    draws = p.sizes["draw"]
    if values.shape not in ((), (draws,)):
        raise InputError(
            f"{label} must be one number for each draw. Name one element of a vector, as in 'p[A]'."
        )
    values = np.broadcast_to(values, draws)
    valid = np.isfinite(values) & (values >= low) & (values <= high)
    if not valid.all():
        at = int(valid.argmin())
        raise InputError(
            f"{label} is {values[at]:g} in draw {p.draw.values[at]}, outside {low:g} to {high:g}. "
            "If it is on another scale, give the arm as a function of θ that converts it."
        )
    return values
