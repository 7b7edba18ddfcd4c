"""Priors from what people know and from earlier studies, and checks of them against the data."""

from .statistical.priors.checks import (
    conflict,
    conflict_probability,
    posterior_predictive,
    predictive_check,
    prior_predictive,
)
from .statistical.priors.curves import prior_posterior
from .statistical.priors.earlier import power_prior, robust_mixture, update
from .statistical.priors.elicitation import from_moments, from_quantiles, from_range, pool

__all__ = [
    "conflict",
    "conflict_probability",
    "from_moments",
    "from_quantiles",
    "from_range",
    "pool",
    "posterior_predictive",
    "power_prior",
    "predictive_check",
    "prior_posterior",
    "prior_predictive",
    "robust_mixture",
    "update",
]
