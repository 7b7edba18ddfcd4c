"""Value of information: what is worth learning, and which study to run."""

from .uncertainty.voi.designs import Design
from .uncertainty.voi.nested import nested_evppi
from .uncertainty.voi.partial import diagnostics, evppi, ranking
from .uncertainty.voi.power import assurance
from .uncertainty.voi.research import Population, best_size, enbs
from .uncertainty.voi.sample_information import evsi
from .uncertainty.voi.standard_designs import binary, count, normal, survival

__all__ = [
    "Design",
    "Population",
    "assurance",
    "best_size",
    "binary",
    "count",
    "diagnostics",
    "enbs",
    "evppi",
    "evsi",
    "nested_evppi",
    "normal",
    "ranking",
    "survival",
]
