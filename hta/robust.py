"""Robust Bayesian analysis: the decision over a set of priors, quality weights and literature values."""

from .uncertainty.robust.alternatives import analyse, grid
from .uncertainty.robust.robustness import Robustness

__all__ = ["Robustness", "analyse", "grid"]
