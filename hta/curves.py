"""Survival curves as values: build one from a family, then derive others from it.

>>> control = hta.curves.weibull(shape=1.3, scale=p.scale)
>>> treated = control.hazard_ratio(p.hr).wane(control, start=2, stop=5)
>>> treated.restricted_mean(30)
"""

from .core.curves.builders import (
    choose,
    exponential,
    from_survival,
    gamma,
    generalised_gamma,
    gompertz,
    loglogistic,
    lognormal,
    mixture_cure,
    piecewise,
    population,
    spline,
    weibull,
    weibull_ph,
)
from .core.curves.curve import Curve

__all__ = [
    "Curve",
    "choose",
    "exponential",
    "from_survival",
    "gamma",
    "generalised_gamma",
    "gompertz",
    "loglogistic",
    "lognormal",
    "mixture_cure",
    "piecewise",
    "population",
    "spline",
    "weibull",
    "weibull_ph",
]
