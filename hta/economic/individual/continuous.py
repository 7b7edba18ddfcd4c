"""`hta.multistate`: patients who move between states at times drawn from survival curves."""

from collections.abc import Hashable, Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
import xarray as xr

from ...core.arguments import choice
from ...core.curves.curve import Curve, as_curve
from ...core.curves.formulas import Formula
from ...core.curves.layout import checked
from ...core.discount import Discount, Rate
from ...core.errors import InputError
from ...core.labels import Value
from ...core.life_table import LifeTable, Sex
from ...core.outcome import Outcome, Subgroups, subgroup_shares
from ..ageing import Norms
from ..batch import claim, draw_labels, engine
from ..rewards import Move, known_state
from ..timeline import Timeline
from ..valuation import value
from .events import Events, Exit
from .population import History, Population, Roster
from .simulation import PERSONS, Model

CLOCKS = ("reset", "forward")


@engine
def multistate(
    transitions: Mapping[Any, Mapping[Any, Curve]],
    *,
    start: Any,
    patients: Roster,
    horizon: float,
    clock: str | Mapping[Any, str],
    cycle_length: float = 1.0,
    parameters: Mapping[str, Any] | None = None,
    history: History | None = None,
    hazard_ratios: Mapping[Move, Any] | None = None,
    costs: Mapping[Any, Any] | None = None,
    utilities: Mapping[Any, Any] | None = None,
    transition_costs: Mapping[Any, Any] | None = None,
    transition_effects: Mapping[Any, Any] | None = None,
    entry_cost: Value | Mapping[str, Value] | None = None,
    entry_effect: Value | None = None,
    discount: Discount | Rate | None = None,
    subgroups: Subgroups | None = None,
    dead: Hashable | Sequence[Hashable] | None = None,
    life_table: LifeTable | None = None,
    age: Value | None = None,
    sex: Sex = None,
    mortality_ratios: Mapping[Any, Value] | None = None,
    background_death: Hashable | None = None,
    utility_norms: Norms | None = None,
    seed: int = 1,
) -> Outcome:
    """The Outcome of simulating patients in continuous time. Other arguments are as in `microsimulation`.

    On entering a state a patient has their history updated, draws a time for each exit and takes the
    earliest. Rewards accrue and are discounted continuously.

    Args:
        transitions: `{from: {to: curve}}`, in years. A curve may vary over `draw`, `subgroup` and `patient`.
        horizon: In years.
        clock: "reset" reads curves at the time since entering the state, and "forward" at the time since
            the start. A dict gives the clock of each `(from, to)`, or of all the exits from each state.
        cycle_length: The spacing of the trace, and of the steps in a cost or utility that changes with
            `cycle`, `time_in_state` or `me.time`. It does not alter the event times.
        hazard_ratios: `{(from, to): function of the Patients}`, fixed on entry to the state, through which
            history alters a hazard.
    """
    horizon, cycle_length = (
        checked("horizon", horizon, "above 0"),
        checked("cycle_length", cycle_length, "above 0"),
    )
    if isinstance(horizon, xr.DataArray) or isinstance(cycle_length, xr.DataArray):
        raise InputError("horizon and cycle_length must be single numbers of years.")
    grid = Timeline.regular(max(1, ceil(horizon / cycle_length - 1e-9)), cycle_length)
    labels = draw_labels()
    labels["cycle"] = grid.cycles
    shares = subgroup_shares(subgroups, labels)
    people = Population(labels, patients, parameters, history, seed)

    def read_curve(given: Any, what: str) -> Formula:
        curve = as_curve(given, what)
        curve.require_until(horizon)
        formula = curve.on_axes(labels, PERSONS, what)
        claim(sum(each.nbytes for each in formula.parameters() if len(each) > 1))
        return formula

    def read_move(given: Any, source: Hashable, target: Hashable) -> Exit:
        if source == target:
            raise InputError(f"There is a curve from {source!r} to itself. Leave it out: staying needs none.")
        formula = read_curve(given, f"The move from {source!r} to {target!r}")
        return Exit(
            formula, _clock(clock, source, target) == "forward", (hazard_ratios or {}).get((source, target))
        )

    model = Model.read(
        transitions,
        read_move,
        labels,
        start=start,
        dead=dead,
        discount=discount,
        timeline=grid,
        general=(life_table, age, sex, background_death, mortality_ratios),
        norms=utility_norms,
        in_states={"costs": costs, "utilities": utilities},
        on_moves={"transition_costs": transition_costs, "transition_effects": transition_effects},
        at_entry={"entry_cost": entry_cost, "entry_effect": entry_effect},
    )
    curved = {(source, target) for source, row in model.exits.items() for target in row}
    for move, ratio in (hazard_ratios or {}).items():
        if move not in curved or not callable(ratio):
            raise InputError(
                f"hazard_ratios must hold a function for a (from, to) in transitions, which {move!r} does "
                "not. For a fixed ratio use curve.hazard_ratio()."
            )
    for key in clock if isinstance(clock, Mapping) else ():
        if key not in curved:
            known_state(key, model.exits, "clock")
    other_causes = None
    if model.background is not None:
        other_causes = model.background[0], read_curve(model.background[1], "age or sex")
    course = Events(model, people, np.append(grid.times[:-1], horizon), cycle_length, other_causes)
    return value(course, model.rewards, labels, discount, shares)


def _clock(clock: Any, source: Hashable, target: Hashable) -> str:
    if isinstance(clock, Mapping):
        if (source, target) not in clock and source not in clock:
            raise InputError(
                f"clock has no entry for {(source, target)!r} or {source!r}. Give 'reset' or 'forward'."
            )
        clock = clock.get((source, target), clock.get(source))
    return choice("clock", clock, CLOCKS)
