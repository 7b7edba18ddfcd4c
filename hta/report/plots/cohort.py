"""Plots of economic models: the trace, the transitions, and costs by component."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.text import Text

from ...core.errors import InputError
from ...core.ledger import NO_STATE, ModelStructure
from ...core.outcome import Outcome
from ...core.psa import PSA
from . import style

# Once the colours run out, components are told apart by these patterns too.
HATCHES = ("", "///", "...", "xxx")
# With more states than this, a diagram needs smaller type.
FEW_STATES = 8
# How far the arrows between two states are bent apart, when people move both ways.
BEND = 0.16


def trace(
    results: PSA | Outcome | None = None,
    strategy: str | None = None,
    *,
    psa: PSA | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Where people are over time: the mean share of them in each state.

    Args:
        results: The Outcome of a model of states, or a probabilistic sensitivity analysis (PSA) of one.
        strategy: Which strategy of a PSA to show; by default the first.
        psa: A PSA in place of `results`, under the name that the other plots give it.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes, with a line for each state that anyone is ever in, against time in years.

    Examples:
        In an invented model, half of the cohort dies each year:

        >>> outcome = hta.markov({"alive": {"dead": 0.5}, "dead": {}}, start="alive", cycles=2)
        >>> ax = hta.plots.trace(outcome)
        >>> {line.get_label(): line.get_ydata().tolist() for line in ax.lines}
        {'alive': [1.0, 0.5, 0.25], 'dead': [0.0, 0.5, 0.75]}
    """
    given = results if psa is None else psa
    if given is None or (results is not None and psa is not None):
        raise InputError("Give one PSA or Outcome to plot, as in hta.plots.trace(psa).")
    shares = _mean_trace(given, strategy)
    if shares is None or not shares.size:
        raise InputError("There is no trace to plot. It needs a model of states, with one set of times.")
    ax = style.axes(ax)
    for index, state in enumerate(shares["state"].values.tolist()):
        share = shares.isel(state=index)
        if state != NO_STATE and share.any():
            ax.plot(shares["time"], share, label=style.plain(state), **style.line(index))
    top = 1.02 * max(1, float(shares.max()))
    ax.set(xlabel="Years", ylabel="Share of people", ylim=(0, top))
    ax.margins(x=0)
    style.legend(ax, "State")
    return ax


def _mean_trace(results: PSA | Outcome, strategy: str | None) -> xr.DataArray | None:
    if isinstance(results, Outcome):
        shares = results.trace
        return None if shares is None else results.labels.mean(shares)
    if "trace" not in results.averages:
        return None
    # The PSA holds every strategy's times, and this one may lack some of them.
    return results.averages["trace"].isel(strategy=results.index(strategy)).dropna("time", how="all")


def cost_components(psa: PSA, *, currency: str = "£", ax: Axes | None = None) -> Axes:
    """What each strategy's cost is made of: its mean discounted cost, stacked by component.

    Savings go to the left of zero, and a diamond then marks the net cost.

    Args:
        psa: The result of a probabilistic sensitivity analysis whose costs have named components.
        currency: A symbol or code, for the axis.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes, with a bar for each strategy.

    Examples:
        With two invented draws:

        >>> def economics(p):
        ...     return {"Old": hta.Outcome({"Care": p.care}), "New": hta.Outcome({"Care": 500, "Drug": 900})}
        >>> ax = hta.plots.cost_components(hta.evaluate(economics, {"care": [1_000, 1_400]}))
        >>> {bars.get_label(): bars.datavalues.tolist() for bars in ax.containers}
        {'Care': [1200.0, 500.0], 'Drug': [0.0, 900.0]}
    """
    if "cost_by_component" not in psa.details:
        raise InputError("The costs have no components. Name them, as in costs={'Drug': {'ill': 100}}.")
    costs = psa.details["cost_by_component"].transpose("draw", "component", "strategy")
    means = psa.sampling.mean(costs.values)
    ax = style.axes(ax, height=1.6 + 0.45 * min(len(psa.strategies), 20))
    rows = np.arange(len(psa.strategies))
    # How far each strategy's bar reaches so far, to the right and to the left.
    spent = np.zeros(len(rows))
    saved = np.zeros(len(rows))
    for index, component in enumerate(costs["component"].values):
        mean = means[index]
        ax.barh(
            rows,
            mean,
            height=0.62,
            left=np.where(mean < 0, saved, spent),
            label=style.plain(component),
            color=style.colour(index),
            edgecolor="white",
            hatch=HATCHES[index // len(style.COLOURS) % len(HATCHES)],
        )
        spent = spent + mean.clip(min=0)
        saved = saved + mean.clip(max=0)
    if saved.any():
        ax.plot(spent + saved, rows, "D", color=style.INK, markeredgecolor="white", label="Net cost")
        ax.use_sticky_edges = False
    ax.set_yticks(rows, [style.plain(textwrap.fill(name, 24)) for name in psa.strategies])
    ax.yaxis.set_inverted(True)
    ax.grid(False, axis="y")
    ax.set_xlabel("Mean cost per person")
    style.money_axis(ax.xaxis, currency)
    style.legend(ax)
    return ax


def transition_diagram(model: Outcome | Mapping[str, Outcome], *, ax: Axes | None = None) -> Axes:
    """The states of a model and the moves between them. Dead states are grey; staying put is not drawn.

    Args:
        model: The Outcome of a model of states. Or all that an economic function returns, as from
            `economics(theta)`, for the states and moves of every strategy together.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes, with a box for each state and an arrow for each move.

    Examples:
        An invented model with three states and three moves:

        >>> transitions = {"well": {"ill": 0.1, "dead": 0.01}, "ill": {"dead": 0.2}, "dead": {}}
        >>> ax = hta.plots.transition_diagram(hta.markov(transitions, start="well", cycles=10))
        >>> [text.get_text() for text in ax.texts if text.get_text()]
        ['well', 'ill', 'dead']
    """
    models = _models_in(model)
    if not models:
        raise InputError("Give the Outcome of a model of states, such as economics(theta)['Usual care'].")
    states = list(dict.fromkeys(state for each in models for state in each.states))
    moves = list(dict.fromkeys(move for each in models for move in each.moves))
    dead = [state for state in states if any(state in each.dead for each in models)]
    living = [state for state in states if state not in dead]
    places = _on_a_circle(living, dead)

    ax = style.axes(ax)
    ax.set_axis_off()
    ax.set(xlim=(-1.4, 1.4), ylim=(-1.25, 1.25))
    font_size = 10 if len(states) <= FEW_STATES else 7
    boxes = {
        state: _draw_state(ax, state, place, state in dead, font_size) for state, place in places.items()
    }
    for source, target in moves:
        bend = BEND if (target, source) in moves else 0.0
        arrow = {
            "arrowstyle": "-|>",
            "connectionstyle": f"arc3,rad={bend}",
            "patchA": boxes[source].get_bbox_patch(),
            "patchB": boxes[target].get_bbox_patch(),
            "color": style.GREY if target in dead else style.INK,
            "mutation_scale": 14,
        }
        # The arrow is drawn after the boxes, whose sizes it needs in order to stop at their edges.
        ax.annotate("", places[target], places[source], arrowprops=arrow, zorder=4)
    return ax


def _models_in(given: Outcome | Mapping[str, Outcome]) -> list[ModelStructure]:
    outcomes = given.values() if isinstance(given, Mapping) else [given]
    return [model for outcome in outcomes if isinstance(outcome, Outcome) for model in outcome.models]


def _on_a_circle(living: Sequence[Hashable], dead: Sequence[Hashable]) -> dict[Hashable, tuple[float, float]]:
    """A point for each state, so that no straight arrow crosses one: the living on top, the dead below."""
    states = [*living, *dead]
    step = 2 * np.pi / len(states)
    middle_of_living = (len(living) - 1) / 2
    angles = np.pi / 2 + step * (middle_of_living - np.arange(len(states)))
    return {state: (np.cos(angle), np.sin(angle)) for state, angle in zip(states, angles, strict=True)}


def _draw_state(ax: Axes, state: Hashable, place: tuple[float, float], is_dead: bool, font_size: int) -> Text:
    box = {
        "boxstyle": "round,pad=0.7",
        "facecolor": "#eeeeee" if is_dead else "#e3f0f8",
        "edgecolor": style.GREY if is_dead else style.colour(0),
    }
    name = style.plain(textwrap.fill(str(state), 14))
    return style.text(
        ax, *place, name, ha="center", va="center", fontsize=font_size, color=style.INK, bbox=box
    )
