"""Log-likelihoods with their derivatives, in numba. They stay in one file because numba caches by file.

All the families but the Gompertz have the form log T = mu + sigma w, and differ in the distribution of w:

| Family | w is | mu | sigma |
|---|---|---|---|
| Weibull, in either form | extreme-value | log of the scale of time | 1 / shape |
| Log-logistic | logistic | log scale | 1 / shape |
| Log-normal | normal | meanlog | sdlog |
| Gamma | log-gamma, with q = sigma | log mean | 1 / √shape |
| Generalised gamma | log-gamma, with shape q | mu | sigma |

Log-gamma means that u = k exp(q w) has the distribution Gamma(k), where k = 1 / q² (Prentice 1974).

A censored time adds the log survival of w. An event adds its log density, less log sigma + log t for the
change of variable. Throughout, `by_x` is the derivative of the value at hand in x.
"""

from math import copysign, erfc, exp, expm1, lgamma, log, log1p, pi, sqrt
from typing import NamedTuple

import numba
import numpy as np

from ....core.arguments import Floats

WEIBULL, WEIBULL_PH, GOMPERTZ, LOGNORMAL, LOGLOGISTIC, GAMMA, GENERALISED_GAMMA = range(7)

LOG_ROOT_TWO_PI = log(2 * pi) / 2
# Below this size of q, the incomplete gamma function's series would be too long.
NEARLY_LOGNORMAL = 0.03
LEAST_Q = 1e-7  # the density divides by q, so it is kept this far from 0
LARGEST_LOG = 700.0  # beyond this, exp is close to overflowing
SERIES_TOLERANCE = 1e-14
FRACTION_TERMS = 30
FAR_NORMAL_TAIL = 30  # beyond this many standard deviations, erfc is close to underflowing
NEARLY_EXPONENTIAL = 1e-6  # for the Gompertz's shape × time

# A value with one derivative, and a value with two.
Pair = tuple[float, float]
Triple = tuple[float, float, float]

# Declaring arrays of any layout makes one compiled version serve every caller.
VECTOR = numba.types.Array(numba.float64, 1, "A", readonly=True)
MATRIX = numba.types.Array(numba.float64, 2, "A", readonly=True)
# For functions that only other compiled functions call, which compile sooner without Python's wrappers.
# NumPy's error model makes a division by 0 infinite, where Python's would raise an error.
internal = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")


class GammaShape(NamedTuple):
    """The shape k = 1 / q², with the functions of it that are too costly to compute for every patient."""

    k: float
    log_k: float
    log_gamma: float
    digamma: float


# The log-gamma distribution.


@internal
def _digamma(x: float) -> float:
    """ψ(x), the derivative of log Γ. ψ(x) = ψ(x + 1) − 1 / x moves x up to where Stirling's series holds."""
    shift = 0.0
    while x < 12:
        shift += 1 / x
        x += 1
    y = 1 / (x * x)
    return log(x) - 0.5 / x - y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y / 240))) - shift


@internal
def _gamma_shape(q: float) -> GammaShape:
    """The shape for q; for a nearly log-normal q, the shape at the edge of that range."""
    k = 1 / max(abs(q), NEARLY_LOGNORMAL) ** 2
    return GammaShape(k, log(k), lgamma(k), _digamma(k))


@internal
def _lower_tail_series(k: float, u: float) -> Pair:
    """Σ uⁿ / (k (k + 1) … (k + n)), and the derivative of its log in k.

    The derivative of a term is minus that term times the harmonic sum 1 / k + … + 1 / (k + n).
    """
    term = total = harmonic_sum = 1 / k
    total_by_k = -term * harmonic_sum
    k_plus_n = k
    while term > SERIES_TOLERANCE * total:
        k_plus_n += 1
        reciprocal = 1 / k_plus_n
        term *= u * reciprocal
        harmonic_sum += reciprocal
        total += term
        total_by_k -= term * harmonic_sum
    return total, total_by_k / total


@internal
def _upper_tail_fraction(k: float, u: float) -> Pair:
    """Legendre's continued fraction, evaluated from its last term, and the derivative of its log in k."""
    denominator = u + 2 * FRACTION_TERMS + 1 - k
    by_k = -1.0
    for n in range(FRACTION_TERMS, 0, -1):
        reciprocal = 1 / denominator
        by_k = n * reciprocal * (1 + (n - k) * by_k * reciprocal) - 1
        denominator = u + 2 * n - 1 - k - n * (n - k) * reciprocal
    return 1 / denominator, -by_k / denominator


@internal
def _exact_log_gamma_survival(w: float, q: float, shape: GammaShape) -> Triple:
    """log S and its derivatives in w and q. S is the upper tail of Gamma(k) at u if q > 0, else the lower.

    Either tail is uᵏ e⁻ᵘ / Γ(k) times a factor. The factor is a series for the lower tail, which is quick up
    to about four standard deviations above the mean, and beyond that a continued fraction for the upper.
    """
    k = shape.k
    log_u = min(shape.log_k + q * w, LARGEST_LOG)
    u = exp(log_u)
    is_lower_tail = u < k + 4 * sqrt(k) + 4
    if is_lower_tail:
        factor, log_factor_by_k = _lower_tail_series(k, u)
        by_log_u = 1 / factor
    else:
        factor, log_factor_by_k = _upper_tail_fraction(k, u)
        by_log_u = -1 / factor
    log_tail = k * log_u - u - shape.log_gamma + log(factor)
    by_k = log_u - shape.digamma + log_factor_by_k

    needs_upper_tail = q > 0
    if is_lower_tail == needs_upper_tail:
        other_tail = exp(log_tail)
        odds = other_tail / (1 - other_tail)
        log_tail = log1p(-other_tail)
        by_k = -odds * by_k
        by_log_u = -odds * by_log_u

    # The chain rule, through log u = q w − 2 log |q| and k = 1 / q².
    by_w = by_log_u * q
    by_q = by_log_u * (w - 2 / q) - by_k * 2 * k / q
    return log_tail, by_w, by_q


@internal
def _log_gamma_survival(w: float, q: float, shape: GammaShape) -> Triple:
    """log S and its derivatives in w and q, for any q.

    The series needs about 8 / |q| terms. So a cubic in q bridges the nearly log-normal range, with the exact
    value and slope at both of its ends.
    """
    if not abs(q) < NEARLY_LOGNORMAL:
        return _exact_log_gamma_survival(w, q, shape)
    left, left_by_w, left_by_q = _exact_log_gamma_survival(w, -NEARLY_LOGNORMAL, shape)
    right, right_by_w, right_by_q = _exact_log_gamma_survival(w, NEARLY_LOGNORMAL, shape)

    # The cubic is the straight line between the ends, plus x (1 − x) times a bend that is linear in x.
    width = 2 * NEARLY_LOGNORMAL
    x = (q / NEARLY_LOGNORMAL + 1) / 2  # from 0 at the left end to 1 at the right
    rise = right - left
    left_bend = width * left_by_q - rise
    right_bend = rise - width * right_by_q
    bend = left_bend + x * (right_bend - left_bend)

    value = left + x * rise + x * (1 - x) * bend
    by_w = left_by_w + x * (right_by_w - left_by_w)
    by_q = (rise + (1 - 2 * x) * bend + x * (1 - x) * (right_bend - left_bend)) / width
    return value, by_w, by_q


@internal
def _log_gamma_density(w: float, q: float, shape: GammaShape) -> Triple:
    """The log density and its derivatives in w and q.

    It is (q w − (exp(q w) − 1)) / q², less the normalising constant log Γ(k) − (k − ½) log k + k. As q goes
    to 0 these become the normal's −w² / 2 and log √(2π), and the constant comes from Stirling's series.
    """
    if abs(q) < NEARLY_LOGNORMAL:
        q = copysign(max(abs(q), LEAST_Q), q)
        constant = LOG_ROOT_TWO_PI + q * q / 12
        constant_by_q = q / 6
    else:
        k = shape.k
        constant = shape.log_gamma - (k - 0.5) * shape.log_k + k
        constant_by_q = (shape.log_k - shape.digamma - 0.5 / k) * 2 * k / q
    by_w = -expm1(q * w) / q
    unnormalised = (w + by_w) / q
    by_q = (w * by_w - 2 * unnormalised) / q - constant_by_q
    return unnormalised - constant, by_w, by_q


# The other distributions. Each gives the log density for an event, and otherwise the log survival. Where
# `event` is in a product it counts as 1 or 0, as d does in the log-likelihood d log h − H.


@internal
def _normal(event: bool, w: float) -> Pair:
    """The log-likelihood of a normal w, and its derivative."""
    log_density = -w * w / 2 - LOG_ROOT_TWO_PI
    if event:
        return log_density, -w
    if w < FAR_NORMAL_TAIL:
        log_survival = log(erfc(w / sqrt(2)) / 2)
    else:
        hazard = w + 1 / (w + 2 / (w + 3 / w))  # Laplace's continued fraction
        log_survival = log_density - log(hazard)
    return log_survival, -exp(log_density - log_survival)


@internal
def _logistic(event: bool, w: float) -> Pair:
    """The log-likelihood of a logistic w, and its derivative. H is log(1 + eʷ), and log h is w − H."""
    small = exp(-abs(w))  # In terms of this, nothing overflows.
    cumulative_hazard = max(w, 0.0) + log1p(small)
    hazard = (1.0 if w > 0 else small) / (1 + small)
    return event * w - (1 + event) * cumulative_hazard, event - (1 + event) * hazard


@internal
def _extreme_value(event: bool, w: float) -> Pair:
    """The log-likelihood of an extreme-value w, and its derivative. Both H and h are eʷ."""
    cumulative_hazard = exp(w)
    return event * w - cumulative_hazard, event - cumulative_hazard


@internal
def _gompertz(event: bool, t: float, shape: float, log_rate: float) -> Triple:
    """The log-likelihood of a Gompertz time, and its derivatives in the log rate and the shape.

    With x = shape t, H is the exponential's rate t, times a growth of (eˣ − 1) / x.
    """
    x = shape * t
    if abs(x) > NEARLY_EXPONENTIAL:
        growth = expm1(x) / x
        growth_by_x = growth + (1 - growth) / x
    else:
        growth = 1 + x / 2
        growth_by_x = 0.5
    without_growth = exp(log_rate) * t
    cumulative_hazard = without_growth * growth
    value = event * (log_rate + x) - cumulative_hazard
    return value, event - cumulative_hazard, t * (event - without_growth * growth_by_x)


# The sums over one arm's cells.


@internal
def _gompertz_total(event: bool, times: Floats, weights: Floats, shape: float, rate: float) -> Triple:
    """The weighted log-likelihood, and its derivatives in the shape and the rate."""
    log_rate = log(rate)
    total = total_by_shape = total_by_log_rate = 0.0
    for cell in range(len(times)):
        weight = weights[cell]
        if weight == 0:
            continue
        value, by_log_rate, by_shape = _gompertz(event, times[cell], shape, log_rate)
        total += weight * value
        total_by_shape += weight * by_shape
        total_by_log_rate += weight * by_log_rate
    return total, total_by_shape, total_by_log_rate / rate


@internal
def _location_scale_total(
    family: int, event: bool, log_times: Floats, weights: Floats, mu: float, sigma: float, q: float
) -> tuple[float, float, float, float]:
    """The weighted log-likelihood, and its derivatives in mu, log sigma and q."""
    shape = _gamma_shape(q)
    log_sigma = log(sigma)
    inverse_sigma = 1 / sigma
    total = total_by_mu = total_by_log_sigma = total_by_q = 0.0
    for cell in range(len(log_times)):
        weight = weights[cell]
        if weight == 0:
            continue
        w = (log_times[cell] - mu) * inverse_sigma
        by_q = 0.0
        if family in (WEIBULL, WEIBULL_PH):
            value, by_w = _extreme_value(event, w)
        elif family == LOGNORMAL:
            value, by_w = _normal(event, w)
        elif family == LOGLOGISTIC:
            value, by_w = _logistic(event, w)
        elif event:
            value, by_w, by_q = _log_gamma_density(w, q, shape)
        else:
            value, by_w, by_q = _log_gamma_survival(w, q, shape)
        value -= event * (log_sigma + log_times[cell])  # from the density of w to that of t

        total += weight * value
        total_by_mu -= weight * by_w * inverse_sigma
        total_by_log_sigma -= weight * (by_w * w + event)
        total_by_q += weight * by_q
    return total, total_by_mu, total_by_log_sigma, total_by_q


# The kernels that PyTensor calls.


@numba.njit((VECTOR, MATRIX, MATRIX, VECTOR, VECTOR, VECTOR), cache=True, error_model="numpy")
def total_and_gradient(
    kind: Floats, times: Floats, weights: Floats, first: Floats, second: Floats, third: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The weighted log-likelihood of all cells, and its derivatives in each arm's parameters.

    Args:
        kind: The family's number, and 1 if the times are events or 0 if they are not.
        times: Log times over (arm, cell); for the Gompertz, the times themselves.
        weights: The number of patients over (arm, cell).
        first, second, third: The family's `sampled_parameters` by arm. Only the generalised gamma has three.
    """
    family = int(kind[0])
    event = kind[1] > 0
    arms = len(first)
    total = np.zeros(1)
    by_first, by_second, by_third = np.zeros(arms), np.zeros(arms), np.zeros(arms)
    for arm in range(arms):
        if family == GOMPERTZ:
            value, by_first[arm], by_second[arm] = _gompertz_total(
                event, times[arm], weights[arm], first[arm], second[arm]
            )
        elif family in (LOGNORMAL, GENERALISED_GAMMA):
            mu, sigma, q = first[arm], second[arm], third[arm]
            value, by_mu, by_log_sigma, by_q = _location_scale_total(
                family, event, times[arm], weights[arm], mu, sigma, q
            )
            by_first[arm] = by_mu
            by_second[arm] = by_log_sigma * (1 / sigma)
            by_third[arm] = by_q
        else:
            # These have a shape and a typical time. Their sigma, which is also q, is a power of the shape.
            shape, typical_time = first[arm], second[arm]
            power = 0.5 if family == GAMMA else 1.0
            sigma = 1 / (sqrt(shape) if family == GAMMA else shape)
            value, by_mu, by_log_sigma, by_q = _location_scale_total(
                family, event, times[arm], weights[arm], log(typical_time), sigma, sigma
            )
            by_first[arm] = -(by_log_sigma + sigma * by_q) / shape * power
            by_second[arm] = by_mu / typical_time
        total[0] += value
    return total, by_first, by_second, by_third


@numba.njit(cache=True, error_model="numpy")
def gamma_tails(w: Floats, q: Floats) -> tuple[Floats, Floats, Floats]:
    """The generalised gamma's log S, and its derivatives in w and q, each over (arm, cell).

    Args:
        w: The standardised log times (log t − mu) / sigma, over (arm, cell).
        q: A value for each arm, or one that they share.
    """
    log_survival, by_w, by_q = np.empty(w.shape), np.empty(w.shape), np.empty(w.shape)
    arms, cells = w.shape
    for arm in range(arms):
        own_q = q[arm] if len(q) > 1 else q[0]
        shape = _gamma_shape(own_q)
        for cell in range(cells):
            at = (arm, cell)
            log_survival[at], by_w[at], by_q[at] = _log_gamma_survival(w[at], own_q, shape)
    return log_survival, by_w, by_q
