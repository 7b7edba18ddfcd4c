"""Decision trees. A node is an `Outcome`, and any `Outcome` can be a leaf.

The choices are the strategies that the economic function returns. A later choice makes further strategies,
such as "test, then treat if positive": choosing within a draw would assume that its parameters are known.
"""

from .economic.tree import REST, Branch, Node, chance, diagnostic_test, paths, predictive_values

__all__ = ["REST", "Branch", "Node", "chance", "diagnostic_test", "paths", "predictive_values"]
