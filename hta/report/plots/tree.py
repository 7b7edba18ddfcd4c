"""The plot of a decision tree.

Across the plot, the decision is at 0 and each level of chance nodes is one unit further on. Down it, each
leaf has a row, and a node lies halfway between its first and last branches.
"""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from ...core.errors import InputError
from ...core.outcome import Outcome
from ...economic.tree import Node, paths, population_mean
from ..effect_words import EffectWords
from ..formats import money, show
from . import style

MOST_LEAVES = 120
# Where the columns of totals end, as multiples of the tree's own width.
COST_COLUMN = 1.18
EFFECT_COLUMN = 1.37
HEADING_ROW = -0.8
# About how many characters of a branch's name would fit across the whole tree.
CHARACTERS_ACROSS = 72


def decision_tree(
    strategies: Mapping[str, Outcome] | Outcome,
    *,
    currency: str = "£",
    effect_unit: str = "QALY",
    ax: Axes | None = None,
) -> Axes:
    """A tree with its mean probabilities, and the mean cost and effect of each whole path at its leaf.

    Args:
        strategies: What an economic function returns, as from `economics(theta)`; or one node of a tree.
        currency: A symbol or code, for the costs.
        effect_unit: The unit of effect, in the singular; by default the quality-adjusted life year.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes, with a square for the decision, a circle for each chance node and a triangle for each leaf.

    Examples:
        With invented figures, each leaf shows what the node costs as well as its own cost:

        >>> branches = {"Works": (0.25, hta.Outcome(100, 2)), "Fails": (0.75, hta.Outcome(300, 1))}
        >>> strategies = {"Wait": hta.Outcome(0, 0.5), "Treat": hta.tree.chance(branches, cost=20)}
        >>> ax = hta.plots.decision_tree(strategies)
        >>> [text.get_text() for text in ax.texts if "£" in text.get_text()]
        ['£0', '£120', '£320']
    """
    roots = list(strategies.values()) if isinstance(strategies, Mapping) else [strategies]
    if not roots or not all(isinstance(root, Outcome) for root in roots):
        raise InputError("Give a dict of Outcomes, such as economics(theta), or one node of a tree.")
    leaves = pd.concat([paths(root) for root in roots])
    if len(leaves) > MOST_LEAVES:
        raise InputError(
            f"The tree has {len(leaves):,} leaves, and at most {MOST_LEAVES} are legible. Plot one node."
        )
    width = 1 + max(_levels_of_chance(root) for root in roots)
    ax = style.axes(ax, height=0.9 + 0.46 * len(leaves))
    ax.set_axis_off()
    ax.set(xlim=(-0.08, width * EFFECT_COLUMN), ylim=(len(leaves) - 0.5, -1.2))

    drawing = _TreeDrawing(ax, width, leaves, currency)
    drawing.write_totals(HEADING_ROW, "Cost", EffectWords(effect_unit).plural, weight="bold")
    if isinstance(strategies, Mapping):
        drawing.draw_decision(strategies)
    else:
        ax.set_xlim(left=0.92)
        drawing.draw(strategies, level=1, root=strategies)
    return ax


class _Line(NamedTuple):
    """A branch as it is drawn: the words above and below it, and the outcome and row that it leads to."""

    name: str
    probability: str
    outcome: Outcome
    row: float


class _TreeDrawing:
    """Draws a tree from its leaves back to its root. `leaves` holds their totals, from the top row down."""

    def __init__(self, ax: Axes, width: int, leaves: pd.DataFrame, currency: str) -> None:
        self.ax = ax
        self.width = width
        self.leaves = leaves
        self.currency = currency
        self.next_row = 0

    def draw_decision(self, strategies: Mapping[str, Outcome]) -> None:
        """Draw every strategy, and the choice between them."""
        lines = []
        for name, outcome in strategies.items():
            lines.append(_Line(str(name), "", outcome, self.draw(outcome, level=1, root=outcome)))
        self._draw_node(0, lines, marker="s", colour=style.colour(0))

    def draw(self, outcome: Outcome, level: int, root: Outcome) -> float:
        """Draw a leaf, or a chance node with all that follows it, and return its row.

        `root` is the whole strategy, whose draws and subgroups the probabilities are averaged over.
        """
        if not isinstance(outcome, Node):
            return self._draw_leaf()
        lines = []
        for branch in outcome.branches:
            probability = show(population_mean(root, branch.probability.variable), "probability")
            row = self.draw(branch.outcome, level + 1, root)
            lines.append(_Line(branch.name, probability, branch.outcome, row))
        return self._draw_node(level, lines, marker="o", colour=style.colour(1))

    def write_totals(self, row: float, cost: str, effect: str, weight: str = "normal") -> None:
        """Write one row of the columns to the right of the tree."""
        for column, text in [(COST_COLUMN, cost), (EFFECT_COLUMN, effect)]:
            x = self.width * column
            style.text(self.ax, x, row, style.plain(text), ha="right", va="center", fontsize=8, weight=weight)

    def _draw_leaf(self) -> float:
        row = self.next_row
        self.next_row += 1
        totals = self.leaves.iloc[row]
        self.ax.plot(self.width, row, "<", color=style.colour(2), markersize=8)
        self.write_totals(row, money(totals["cost"], self.currency), show(totals["effect"], "effect"))
        return row

    def _draw_node(self, level: int, lines: Sequence[_Line], marker: str, colour: str) -> float:
        middle = (lines[0].row + lines[-1].row) / 2
        for line in lines:
            end = level + 1 if isinstance(line.outcome, Node) else self.width
            self.ax.plot(
                [level, level + 0.14, end], [middle, line.row, line.row], color=style.GREY, linewidth=1
            )
            room = int(CHARACTERS_ACROSS * (end - level - 0.2) / self.width)
            name = _wrapped(line.name, room)
            style.text(self.ax, level + 0.17, line.row - 0.04, name, va="bottom", fontsize=8, color=style.INK)
            style.text(
                self.ax,
                level + 0.17,
                line.row + 0.07,
                line.probability,
                va="top",
                fontsize=7.5,
                color=style.GREY,
            )
        self.ax.plot(level, middle, marker, color=colour, markersize=8)
        return middle


def _levels_of_chance(outcome: Outcome) -> int:
    """The most chance nodes on any path."""
    if not isinstance(outcome, Node):
        return 0
    return 1 + max(_levels_of_chance(branch.outcome) for branch in outcome.branches)


def _wrapped(name: str, width: int) -> str:
    """A name broken at spaces and slashes."""
    lines = textwrap.fill(name.replace("/", "/ "), max(8, width), break_long_words=False)
    return style.plain(lines.replace("/ ", "/"))
