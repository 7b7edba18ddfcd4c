"""Special functions that survival families need, written once for both NumPy and PyTensor.

Each takes `xp`, a namespace of array functions with the attributes of `NUMPY`. Curves pass `NUMPY` itself,
and fitting passes one made of PyTensor's functions. A `where` computes both of its branches, so each branch
is given harmless input where it is not taken. Otherwise its NaN would spoil the gradient.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

# A number, a NumPy array or a PyTensor variable.
Array = Any

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
FRACTION_TERMS = 12
# Beyond these logarithms, a number is close to underflowing to 0, or to overflowing.
UNDERFLOW = -500.0
OVERFLOW = 700.0


def scipy_special(name: str) -> Callable[..., Array]:
    """A function of `scipy.special`. That module is slow to import, so it is imported at the first call."""

    def call(*arguments: Array) -> Array:
        return getattr(import_module("scipy.special"), name)(*arguments)

    return call


NUMPY = SimpleNamespace(
    exp=np.exp,
    expm1=np.expm1,
    log=np.log,
    log1p=np.log1p,
    sqrt=np.sqrt,
    abs=np.abs,
    where=np.where,
    minimum=np.minimum,
    maximum=np.maximum,
    logaddexp=np.logaddexp,
    gammaln=scipy_special("gammaln"),
    gammainc=scipy_special("gammainc"),
    gammaincc=scipy_special("gammaincc"),
    log_ndtr=scipy_special("log_ndtr"),
    expit=scipy_special("expit"),
    softplus=partial(np.logaddexp, 0.0),
    logsumexp=np.logaddexp.reduce,
)


def exprel(xp: Any, x: Array) -> Array:
    """(eˣ − 1) / x, which is 1 at 0. Near 0 it comes from the Taylor series."""
    small = xp.abs(x) < 1e-5
    safe = xp.where(small, 1.0, x)
    return xp.where(small, 1 + x / 2 + x * x / 6, xp.expm1(safe) / safe)


def exprel2(xp: Any, x: Array) -> Array:
    """2 (eˣ − 1 − x) / x², which is 1 at 0. Near 0 it comes from the Taylor series."""
    small = xp.abs(x) < 1e-2
    safe = xp.where(small, 1.0, x)
    series = 1 + x / 3 * (1 + x / 4 * (1 + x / 5 * (1 + x / 6 * (1 + x / 7))))
    return xp.where(small, series, 2 * (xp.expm1(safe) - safe) / (safe * safe))


def log_upper_gamma(xp: Any, a: Array, log_x: Array) -> Array:
    """log Q(a, x), the log of the regularised upper incomplete gamma function.

    Far in the tail, where Q would underflow, it is xᵃ e⁻ˣ / Γ(a) divided by a continued fraction, and the
    log of each is taken separately.
    """
    x = xp.exp(xp.minimum(log_x, OVERFLOW))
    log_numerator = a * log_x - x - xp.gammaln(a)
    in_tail = (log_numerator < UNDERFLOW) & (x > a)

    tail_x = xp.where(in_tail, x, 2 * a + 50)
    fraction = tail_x + 2 * FRACTION_TERMS + 1 - a
    for n in range(FRACTION_TERMS, 0, -1):
        fraction = tail_x + 2 * n - 1 - a - n * (n - a) / fraction

    ordinary_x = xp.where(in_tail, a, x)
    return xp.where(in_tail, log_numerator - xp.log(fraction), xp.log(xp.gammaincc(a, ordinary_x)))


def log_lower_gamma(xp: Any, a: Array, log_x: Array) -> Array:
    """log P(a, x), the log of the regularised lower incomplete gamma function.

    Where P or x would underflow, a continued fraction takes over, as in `log_upper_gamma`.
    """
    x = xp.exp(xp.minimum(log_x, OVERFLOW))
    log_numerator = a * log_x - x - xp.gammaln(a)
    in_tail = ((log_numerator < UNDERFLOW) & (x < a)) | (log_x < UNDERFLOW)

    tail_x = xp.where(in_tail, x, a / 2)
    fraction = a + FRACTION_TERMS
    for n in range(FRACTION_TERMS, 0, -1):
        coefficient = n // 2 if n % 2 == 0 else -(a + n // 2)
        fraction = a + n - 1 + coefficient * tail_x / fraction

    ordinary_x = xp.where(in_tail, a, x)
    return xp.where(in_tail, log_numerator - xp.log(fraction), xp.log(xp.gammainc(a, ordinary_x)))
