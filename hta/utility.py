"""Decisions beyond expected net benefit: utility functions, risk aversion, mixed strategies and losses."""

from .decision.actions import compare_actions, optimal_action
from .decision.losses import absolute, linex, quantile, squared
from .decision.utility import (
    certainty_equivalent,
    eib,
    evpi,
    expected_utility,
    exponential,
    mixed_loss,
    risk_aversion,
    with_mix,
)

__all__ = [
    "absolute",
    "certainty_equivalent",
    "compare_actions",
    "eib",
    "evpi",
    "expected_utility",
    "exponential",
    "linex",
    "mixed_loss",
    "optimal_action",
    "quantile",
    "risk_aversion",
    "squared",
    "with_mix",
]
