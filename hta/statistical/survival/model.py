"""Parametric models of the time to an event."""

import re
import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.arguments import choice
from ...core.curves.families import Piecewise, Spline, family_called
from ...core.curves.form import SurvivalForm
from ...core.errors import InputError, ModelWarning, listing
from ...core.life_table import LifeTable
from ..regression.design import Columns, design, require_separable
from .evidence import (
    Survival,
    arm_position,
    general_population,
    piecewise_cuts,
    read_follow_up,
    require_events,
    spline_knots,
)
from .external import Survivors


def survival_model(
    frame: pd.DataFrame,
    time: Hashable = "time",
    event: Hashable | None = "event",
    arm: Hashable | None = None,
    *,
    family: str = "weibull",
    arms: str = "apart",
    name: str | None = None,
    covariates: Columns = None,
    entry: Hashable | None = None,
    knots: int | Sequence[float] | None = None,
    cuts: int | Sequence[float] | None = None,
    cure: bool = False,
    life_table: LifeTable | None = None,
    age: str | float | None = None,
    sex: Any = None,
    external: Sequence[Survivors] = (),
    priors: Mapping[str, Any] | None = None,
) -> Any:
    """A PyMC model of right-censored times. Read its fit with `hta.survival_curve` or `hta.survival.curve`.

    Args:
        frame: A row for each patient.
        time: The column of times, in any unit.
        event: The column that is 1 if the event was seen and 0 if censored; None if nobody was censored.
        arm: The column of arms; None for one group.
        family: "exponential", "weibull", "weibull_ph", "gompertz", "lognormal", "loglogistic", "gamma",
            "generalised_gamma", "spline" (Royston and Parmar's) or "piecewise".
        arms: "apart" gives each arm its own parameters. "joint" gives them one curve and a constant hazard
            ratio (exponential, weibull_ph, gompertz, spline, piecewise) or time ratio (the others).
        name: The endpoint, such as "os", which keeps its variables apart from those of other endpoints.
        covariates: Columns that act on that same ratio, alike in every arm.
        entry: The column of times at which patients came under observation (left truncation).
        knots: A spline's inner knots: their number (1 by default) or their times.
        cuts: Where a piecewise hazard changes: a number of cuts (2 by default) or their times.
        cure: Let a share of each arm never have the event.
        life_table: Model the hazard in excess of this general population's. Times must then be in years.
        age, sex: For the life table: columns, or one age and one sex (or mix of sexes) for everyone.
        external: `hta.survival.Survivors` and `hta.survival.belief`, usually about times beyond the trial.
        priors: Distributions from `hta.dist`, or numbers that fix a parameter, by a name such as "shape".
    """
    if name is not None and not (isinstance(name, str) and re.fullmatch(r"[^\W\d_]\w*", name)):
        raise InputError(
            f"name must be letters, digits and underscores, such as 'os' or 'pfs', not {name!r}."
        )
    chosen, patients = family_called(family), read_follow_up(frame, time, event, arm, entry)
    require_events(frame, patients)
    joint = choice("way to fit arms", arms, ("apart", "joint")) == "joint" and len(patients.arms) > 1
    for option, given, applies, needs in (
        ("knots", knots, chosen is Spline, "family='spline'"),
        ("cuts", cuts, chosen is Piecewise, "family='piecewise'"),
        ("age", age, life_table is not None, "life_table; to adjust for age, list it in covariates"),
        ("sex", sex, life_table is not None, "life_table; to adjust for sex, list it in covariates"),
    ):
        if given is not None and not applies:
            raise InputError(f"{option} has no effect without {needs}.")
    listed = [external] if isinstance(external, Survivors) else list(external)
    for each in listed:
        arm_position(patients.arms, each)
    adjusted = design(frame, covariates)
    require_separable(adjusted, patients.arms)

    breaks, size = np.empty(0), None
    if chosen is Spline:
        breaks = spline_knots(patients, 1 if knots is None else knots)
        size = len(breaks) - 2
    elif chosen is Piecewise:
        breaks = piecewise_cuts(patients, 2 if cuts is None else cuts, listed)
        size = len(breaks)
    background = None if life_table is None else general_population(frame, patients, life_table, age, sex)
    form = SurvivalForm(
        chosen.name, name, size, bool(cure), joint, background is not None, adjusted.covariates
    )

    events = patients.arms.total(patients.event)
    if without := [label for label, seen in zip(patients.arms.labels, events, strict=True) if not seen]:
        message = f"Nobody in arm {listing(without)} had the event, so the prior decides its extrapolation."
        warnings.warn(message, ModelWarning, stacklevel=2)
    from .graph import build

    return build(Survival(form, patients, adjusted, breaks, background, listed), priors)
