"""Log-likelihoods with their derivatives, in numba. They stay in one file because numba caches by file."""

from math import copysign, erfc, exp, expm1, lgamma, log, log1p, pi, sqrt
from typing import Any

import numba
import numpy as np

from ....core.arguments import Floats

WEIBULL, WEIBULL_PH, GOMPERTZ, LOGNORMAL, LOGLOGISTIC, GAMMA, GENERALISED_GAMMA = range(7)
LOG_ROOT_TWO_PI = log(2 * pi) / 2
NEARLY_LOGNORMAL = 0.03
FRACTION_TERMS = 30

Triple = tuple[float, float, float]
VECTOR, MATRIX = (numba.types.Array(numba.float64, ndim, "A", readonly=True) for ndim in (1, 2))
OPTIONS: dict[str, Any] = {"cache": True, "error_model": "numpy"}
inner = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")


@inner
def _tail(
    w: float, q: float, k: float, log_k: float, log_gamma: float, digamma: float
) -> tuple[float, float, float]:
    """S is the upper tail of Gamma(k = 1 / q²) at u = k exp(q w) if q > 0, and the lower tail if q < 0."""
    log_u = min(log_k + q * w, 700.0)
    u = exp(log_u)
    front = k * log_u - u - log_gamma
    lower = u < k + 4 * sqrt(k) + 4
    factor, factor_by_k = _series(k, u) if lower else _fraction(k, u)
    value, by_k, by_log_u = front + log(factor), log_u - digamma + factor_by_k, (1 if lower else -1) / factor
    if lower == (q > 0):
        other = exp(value)
        odds = other / (1 - other)
        value, by_k, by_log_u = log1p(-other), -odds * by_k, -odds * by_log_u
    return value, by_log_u * q, by_log_u * (w - 2 / q) - by_k * 2 * k / q


@inner
def _series(k: float, u: float) -> tuple[float, float]:
    """Σ uⁿ / (k (k + 1) … (k + n)), and the derivative of its log in k."""
    term = total = harmonic = 1 / k
    slope, n = -term * harmonic, k
    while term > 1e-14 * total:
        n += 1
        inverse = 1 / n
        term *= u * inverse
        harmonic += inverse
        total += term
        slope -= term * harmonic
    return total, slope / total


@inner
def _fraction(k: float, u: float) -> tuple[float, float]:
    """Legendre's continued fraction for the upper tail, and the derivative of its log in k."""
    value, slope = u + 2 * FRACTION_TERMS + 1 - k, -1.0
    for n in range(FRACTION_TERMS, 0, -1):
        inverse = 1 / value
        slope = n * inverse * (1 + (n - k) * slope * inverse) - 1
        value = u + 2 * n - 1 - k - n * (n - k) * inverse
    return 1 / value, -slope / value


@inner
def _digamma(x: float) -> float:
    shift = 0.0
    while x < 12:
        shift, x = shift + 1 / x, x + 1
    y = 1 / (x * x)
    return log(x) - 0.5 / x - y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y / 240))) - shift


@inner
def _gamma_constants(q: float) -> tuple[float, float, float, float]:
    k = 1 / max(abs(q), NEARLY_LOGNORMAL) ** 2
    return k, log(k), lgamma(k), _digamma(k)


@inner
def _gamma_survival(w: float, q: float, constants: tuple[float, float, float, float]) -> Triple:
    """The generalised gamma's log S at the standardised log time w, and its derivatives in w and q."""
    if not abs(q) < NEARLY_LOGNORMAL:
        return _tail(w, q, *constants)
    # The series need about 8 / |q| terms, so a cubic bridges q = 0.
    edge = NEARLY_LOGNORMAL
    left, left_w, left_q = _tail(w, -edge, *constants)
    right, right_w, right_q = _tail(w, edge, *constants)
    x, rise = (q / edge + 1) / 2, right - left
    early, late = 2 * edge * left_q - rise, rise - 2 * edge * right_q
    bend = early + x * (late - early)
    by_q = (rise + (1 - 2 * x) * bend + x * (1 - x) * (late - early)) / (2 * edge)
    return left + x * rise + x * (1 - x) * bend, left_w + x * (right_w - left_w), by_q


@inner
def _gamma_density(w: float, q: float, constants: tuple[float, float, float, float]) -> Triple:
    k, log_k, log_gamma, digamma = constants
    if abs(q) < NEARLY_LOGNORMAL:
        q = copysign(max(abs(q), 1e-7), q)
        stirling, stirling_by_q = LOG_ROOT_TWO_PI + q * q / 12, q / 6
    else:
        stirling, stirling_by_q = log_gamma - (k - 0.5) * log_k + k, (log_k - digamma - 0.5 / k) * 2 * k / q
    by_w = -expm1(q * w) / q
    core = (w + by_w) / q
    return core - stirling, by_w, (w * by_w - 2 * core) / q - stirling_by_q


@inner
def _standard(family: int, event: bool, w: float) -> tuple[float, float]:
    """The log density or log survival of a normal, logistic or extreme-value w, and its derivative."""
    if family == LOGNORMAL:
        density = -w * w / 2 - LOG_ROOT_TWO_PI
        if event:
            return density, -w
        tail = log(erfc(w / sqrt(2)) / 2) if w < 30 else density - log(w + 1 / (w + 2 / (w + 3 / w)))
        return tail, -exp(density - tail)
    if family == LOGLOGISTIC:
        small = exp(-abs(w))
        total, risk = max(w, 0.0) + log1p(small), (1.0 if w > 0 else small) / (1 + small)
        return event * w - (1 + event) * total, event - (1 + event) * risk
    total = exp(w)
    return event * w - total, event - total


@inner
def _gompertz(event: bool, t: float, shape: float, log_rate: float) -> Triple:
    """The log-likelihood, and its derivatives in the log rate and the shape."""
    x, flat = shape * t, exp(log_rate) * t
    growth = expm1(x) / x if abs(x) > 1e-6 else 1 + x / 2
    growth_by_x = growth + (1 - growth) / x if abs(x) > 1e-6 else 0.5
    return event * (log_rate + x) - flat * growth, event - flat * growth, t * (event - flat * growth_by_x)


@numba.njit((VECTOR, MATRIX, MATRIX, VECTOR, VECTOR, VECTOR), **OPTIONS)
def total_and_gradient(kind: Floats, times: Floats, weights: Floats, a: Floats, b: Floats, c: Floats) -> Any:
    family, event = int(kind[0]), kind[1] > 0
    total, by_a, by_b, by_c = np.zeros(1), np.zeros(len(a)), np.zeros(len(a)), np.zeros(len(a))
    for i in range(len(a)):
        # But for the Gompertz, log T is mu + sigma w, where w has a fixed law or one of shape q.
        if family in (LOGNORMAL, GENERALISED_GAMMA):
            mu, sigma, q = a[i], b[i], c[i]
        else:
            mu, sigma = log(b[i]), 1 / (sqrt(a[i]) if family == GAMMA else a[i])
            q = sigma
        constants, log_sigma, inverse = _gamma_constants(q), log(sigma), 1 / sigma
        value = by_mu = by_log_sigma = by_q = 0.0
        for j in range(times.shape[1]):
            n, time = weights[i, j], times[i, j]
            if n == 0:
                continue
            if family == GOMPERTZ:
                each, by_log_rate, each_q = _gompertz(event, time, a[i], mu)
                by_mu += n * by_log_rate
            else:
                w, each_q = (time - mu) * inverse, 0.0
                if family < GAMMA:
                    each, by_w = _standard(family, event, w)
                elif event:
                    each, by_w, each_q = _gamma_density(w, q, constants)
                else:
                    each, by_w, each_q = _gamma_survival(w, q, constants)
                each -= event * (log_sigma + time)
                by_mu -= n * by_w * inverse
                by_log_sigma -= n * (by_w * w + event)
            value += n * each
            by_q += n * each_q
        total[0] += value
        if family in (LOGNORMAL, GENERALISED_GAMMA):
            by_a[i], by_b[i], by_c[i] = by_mu, by_log_sigma * inverse, by_q
        else:
            by_shape = -(by_log_sigma + q * by_q) / a[i] / (2 if family == GAMMA else 1)
            by_a[i], by_b[i] = by_q if family == GOMPERTZ else by_shape, by_mu / b[i]
    return total, by_a, by_b, by_c


@numba.njit(**OPTIONS)
def gamma_tails(w: Floats, q: Floats) -> tuple[Floats, Floats, Floats]:
    value, by_w, by_q = np.empty(w.shape), np.empty(w.shape), np.empty(w.shape)
    for i in range(w.shape[0]):
        constants = _gamma_constants(q[i % len(q)])
        for j in range(w.shape[1]):
            value[i, j], by_w[i, j], by_q[i, j] = _gamma_survival(w[i, j], q[i % len(q)], constants)
    return value, by_w, by_q
