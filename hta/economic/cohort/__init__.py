"""Cohort state-transition (Markov) models.

`model` reads the user's description, with `transitions` to check it. `layout` turns it into plain arrays, and
`stepping` moves the cohort through its cycles.
"""

from .model import markov

__all__ = ["markov"]
