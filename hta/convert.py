"""Conversions between rates, probabilities and relative effects.

Every function takes numbers, arrays or DataArrays, and assumes a constant hazard within the period.
"""

from .core.convert import (
    apply_hazard_ratio,
    apply_odds_ratio,
    apply_relative_risk,
    competing_risks,
    hazard_ratio,
    odds_ratio,
    per_cycle,
    probability,
    rate,
    rescale,
    years,
)

__all__ = [
    "apply_hazard_ratio",
    "apply_odds_ratio",
    "apply_relative_risk",
    "competing_risks",
    "hazard_ratio",
    "odds_ratio",
    "per_cycle",
    "probability",
    "rate",
    "rescale",
    "years",
]
