"""Calibration of a black-box model to targets on its outputs, and the probability of rare events."""

from .uncertainty.calibration.approximate import abc
from .uncertainty.calibration.rare import RareEvent, rare_event
from .uncertainty.calibration.record import summary, target_fit
from .uncertainty.calibration.run import calibrate
from .uncertainty.calibration.targets import binomial, lognormal, normal, poisson

__all__ = [
    "RareEvent",
    "abc",
    "binomial",
    "calibrate",
    "lognormal",
    "normal",
    "poisson",
    "rare_event",
    "summary",
    "target_fit",
]
