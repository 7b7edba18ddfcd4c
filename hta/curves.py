"""Survival curves as values: build one from a family, then derive others from it.

Parameters are on their natural scales, as in the R package flexsurv (Jackson 2016). Each is a number, or a
DataArray over draws, arms, subgroups or patients. In the formulas, T is the time to the event, S the
survival, h the hazard and H the cumulative hazard. To fit a curve to patients, see `hta.survival_model`.

Examples:
    >>> control = hta.curves.weibull(shape=1.3, scale=4)
    >>> treated = control.hazard_ratio(0.6).wane(control, start=2, stop=5)
    >>> bool(treated.restricted_mean(30) > control.restricted_mean(30))
    True
"""

from .core.curve_builders import (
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
