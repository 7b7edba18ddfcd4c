"""Meta-analysis and network meta-analysis, after NICE DSU Technical Support Documents 2 to 4."""

from .statistical.network.builder import network_meta_analysis
from .statistical.network.effects import absolute, contrast, ratio
from .statistical.network.evidence import Network
from .statistical.network.goodness import model_fit, study_fit
from .statistical.network.inconsistency import node_split, node_splits, unrelated_mean_effects
from .statistical.network.summaries import (
    league_table,
    rank_probabilities,
    rank_table,
    relative_effects,
    study_estimates,
)

__all__ = [
    "Network",
    "absolute",
    "contrast",
    "league_table",
    "model_fit",
    "network_meta_analysis",
    "node_split",
    "node_splits",
    "rank_probabilities",
    "rank_table",
    "ratio",
    "relative_effects",
    "study_estimates",
    "study_fit",
    "unrelated_mean_effects",
]
