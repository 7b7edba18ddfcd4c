"""Small models of proportions, rates, means and counts by category. Each builder returns a `pm.Model`."""

from .statistical.models.categories import multinomial, shares
from .statistical.models.groups import means, proportions, rates
from .statistical.models.probabilities import bayes_rule, probability_greater
from .statistical.models.record import exact_posterior

__all__ = [
    "bayes_rule",
    "exact_posterior",
    "means",
    "multinomial",
    "probability_greater",
    "proportions",
    "rates",
    "shares",
]
