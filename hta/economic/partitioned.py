"""`hta.partitioned_survival`: states read off nested survival curves."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import xarray as xr

from ..core.arguments import choice
from ..core.curves.builders import population
from ..core.curves.curve import Curve, as_curve
from ..core.discount import Discount, Rate
from ..core.errors import InputError
from ..core.labels import Labels, Value
from ..core.life_table import LifeTable, Sex
from ..core.outcome import Outcome, Subgroups, subgroup_shares
from .ageing import Norms, age_adjusted, starting_age
from .batch import draw_labels, engine, warn
from .rewards import Move, known_state, read_rewards
from .timeline import Counting, Timeline
from .valuation import Cycles, Request, value

ON_TREATMENT = "on treatment"
ALIVE = "(alive)"
AXES = ("time", "subgroup", "draw")
# Curves that cross by less than this share of the population are not worth a warning.
NEGLIGIBLE = 1e-9


@engine
def partitioned_survival(
    curves: Mapping[Any, Curve],
    *,
    cycles: int,
    cycle_length: float = 1.0,
    costs: Mapping[Any, Any] | None = None,
    utilities: Mapping[Any, Any] | None = None,
    death_cost: Value | Mapping[str, Value] | None = None,
    entry_cost: Value | Mapping[str, Value] | None = None,
    entry_effect: Value | None = None,
    discount: Discount | Rate | None = None,
    counting: Counting = "trapezoid",
    subgroups: Subgroups | None = None,
    time_on_treatment: Curve | None = None,
    treat_through: Hashable | None = None,
    crossing: Literal["cap", "raise"] = "cap",
    dead: Hashable = "dead",
    life_table: LifeTable | None = None,
    age: Value | None = None,
    sex: Sex = None,
    utility_norms: Norms | None = None,
) -> Outcome:
    """The Outcome of a partitioned survival model. Arguments that are not listed are as in `hta.markov`.

    Args:
        curves: The living states from best to worst, each with the curve, in years, of being in it or a
            better one, as in `{"stable": pfs, "progressed": os}`. The last is overall survival.
        death_cost: Paid for each death; or `{component: cost}`.
        time_on_treatment: The curve of being on treatment. `costs` and `utilities` may then have the key
            "on treatment", whose values add to those of the states.
        treat_through: The last state in which treatment can go on. By default it can go on until death.
        crossing: Where a curve rises above a later one, "cap" lowers it to the later one, so that overall
            survival stands; "raise" lifts the later one. Either gives a warning.
        dead: The name of the dead state.
        life_table: Keeps the hazard of every curve at or above the general population's, for `age` and `sex`.
    """
    if not isinstance(curves, Mapping) or not curves or {dead, ON_TREATMENT} & set(curves):
        raise InputError(
            "curves must be a dict with a curve for each living state, from best to worst, as in "
            f"{{'stable': pfs, 'progressed': os}}. Leave out {dead!r} and {ON_TREATMENT!r}."
        )
    timeline = Timeline.regular(cycles, cycle_length, counting)
    labels = draw_labels()
    labels["cycle"] = timeline.cycles
    shares = subgroup_shares(subgroups, labels)
    general = None
    if life_table is not None:
        general = population(life_table, starting_age(age, labels, "A life table"), sex)
    elif sex is not None or (age is not None and utility_norms is None):
        raise InputError("age and sex apply to a life table. Give life_table=.")

    def survival(given: Any, what: str) -> xr.Variable:
        curve = as_curve(given, what)
        return _on_grid(curve if general is None else curve.floor(general), timeline, labels, what)

    levels = {state: survival(curve, f"The curve of {state!r}") for state, curve in curves.items()}
    levels = _nested(levels, choice("rule for crossing curves", crossing, ("cap", "raise")))
    first, last = next(iter(levels)), next(reversed(levels))
    occupancy = {first: levels[first]} | {b: levels[b] - levels[a] for a, b in pairwise(levels)}
    alive = levels[last]
    occupancy[dead] = 1 - alive

    overlay: dict[Hashable, Any] = {}
    if time_on_treatment is not None:
        treated = survival(time_on_treatment, "time_on_treatment")
        if treat_through is None:
            message = "Time on treatment rises above overall survival, and was capped there."
            warn(message, treated - alive > NEGLIGIBLE)
        through = last if treat_through is None else known_state(treat_through, levels, "treat_through")
        overlay[ON_TREATMENT] = np.minimum(treated, levels[through])
    elif treat_through is not None:
        raise InputError("treat_through limits time on treatment. Give time_on_treatment= too.")

    death: Move = (ALIVE, dead)
    parts = death_cost if isinstance(death_cost, Mapping) else {"Cost at death": death_cost}
    rewards = read_rewards(
        labels,
        [*occupancy, *overlay],
        [death],
        costs=costs,
        utilities=utilities,
        transition_costs={name: {dead: cost} for name, cost in parts.items() if cost is not None},
        entry_cost=entry_cost,
        entry_effect=entry_effect,
        dims=("draw", "cycle", "subgroup"),
    )
    if utility_norms is not None:
        rewards = age_adjusted(rewards, utility_norms, age, timeline, labels)
    flows = (
        {death: xr.Variable(("cycle", *alive.dims[1:]), -np.diff(alive.data, axis=0))}
        if any(r.move for r in rewards)
        else {}
    )
    expected = None if general is None else _on_grid(general, timeline, labels, "The life table")
    course = _Partition(timeline, occupancy, flows, [dead], [death], expected, overlay)
    return value(course, rewards, labels, discount, shares)


@dataclass(eq=False)
class _Partition(Cycles):
    """States, and an `overlay` of groups that cut across them and so are no part of the trace."""

    overlay: Mapping[Hashable, xr.Variable] = field(default_factory=dict)

    @cached_property
    def _groups(self) -> Cycles:
        groups = {**self.occupancy, **self.overlay}
        return Cycles(self.timeline, groups, self.flows, self.dead, self.moves)

    def accrue(self, requests: Sequence[Request], delay: float) -> list[xr.Variable]:
        return self._groups.accrue(requests, delay)

    def by_cycle(self, request: Request, delay: float) -> xr.Variable:
        return self._groups.by_cycle(request, delay)


def _on_grid(curve: Curve, timeline: Timeline, labels: Labels, what: str) -> xr.Variable:
    if "time" in curve.sizes:
        raise InputError(f"{what} has parameters that vary over 'time'. Use join or wane instead.")
    curve.require_until(timeline.times[-1])
    with np.errstate(all="ignore"):
        survival = np.exp(-curve.on_axes(labels, AXES, what).cumulative_hazard(timeline.times[:, None, None]))
    dims = ["time", *(dim for dim in AXES if dim in curve.sizes)]
    return xr.Variable(dims, survival.reshape(-1, *(len(labels[dim]) for dim in dims[1:])))


def _nested(levels: dict[Hashable, xr.Variable], crossing: str) -> dict[Hashable, xr.Variable]:
    """Survival at each time, with no curve above a later one."""
    nested: dict[Hashable, Any] = dict(levels)
    pairs = list(pairwise(levels))
    for better, worse in reversed(pairs) if crossing == "cap" else pairs:
        done = "was capped there" if crossing == "cap" else "the latter was raised to it"
        message = f"The curve of {better!r} rises above that of {worse!r}, and {done}."
        warn(message, (nested[better] - nested[worse]).max("time") > NEGLIGIBLE)
        if crossing == "cap":
            nested[better] = np.minimum(nested[better], nested[worse])
        else:
            nested[worse] = np.maximum(nested[worse], nested[better])
    return nested
