"""Comparing models, and averaging over them."""

from .statistical.comparison.averaging import average, point_null
from .statistical.comparison.marginal import (
    MarginalLikelihood,
    bayes_factor,
    marginal_likelihood,
    model_probabilities,
)
from .statistical.comparison.prediction import LOO, compare, loo
from .statistical.density import log_likelihood

__all__ = [
    "LOO",
    "MarginalLikelihood",
    "average",
    "bayes_factor",
    "compare",
    "log_likelihood",
    "loo",
    "marginal_likelihood",
    "model_probabilities",
    "point_null",
]
