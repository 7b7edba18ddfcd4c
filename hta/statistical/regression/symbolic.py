"""The array functions of `special.NUMPY`, in PyTensor. They stand apart since it is slow to import."""

from types import SimpleNamespace

import numpy as np
import pytensor.tensor as pt

from ...core.curves.special import Array


def _log_ndtr(x: Array) -> Array:
    """The log of the normal distribution function, in a form that does not underflow in the left tail."""
    in_tail = x < -1
    # Both branches are computed, so each gets a harmless input where it is not taken.
    left = pt.where(in_tail, x, -1.0)
    right = pt.where(in_tail, 0.0, x)
    if_in_tail = pt.log(pt.erfcx(-left / np.sqrt(2)) / 2) - left * left / 2
    otherwise = pt.log1p(-pt.erfc(right / np.sqrt(2)) / 2)
    return pt.where(in_tail, if_in_tail, otherwise)


PYTENSOR = SimpleNamespace(
    exp=pt.exp,
    expm1=pt.expm1,
    log=pt.log,
    log1p=pt.log1p,
    sqrt=pt.sqrt,
    abs=pt.abs,
    where=pt.where,
    minimum=pt.minimum,
    maximum=pt.maximum,
    logaddexp=lambda a, b: b + pt.softplus(a - b),
    gammaln=pt.gammaln,
    gammainc=pt.gammainc,
    gammaincc=pt.gammaincc,
    log_ndtr=_log_ndtr,
    expit=pt.sigmoid,
    softplus=pt.softplus,
    logsumexp=pt.logsumexp,
)
