"""Species sensitivity distributions: the concentration that harms only a small share of species."""

from .statistical.species import linex_factor, quantile_factor, sensitivity_model

__all__ = ["linex_factor", "quantile_factor", "sensitivity_model"]
