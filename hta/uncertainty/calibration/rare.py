"""The probability of an extreme outcome, and the parameters that lead to it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.arguments import Floats, count, tails
from ...core.draws import scalar_table
from ...core.errors import InputError, ModelWarning
from ...core.weights import effective_sample_size, systematic_resample
from ...economic.evaluation.parameters import parameters_of
from ...statistical.streams import stream
from .space import EVALUATED_AT_ONCE, Space, by_draw
from .tail import explore

FEWEST_ROWS = 30
KEPT_DRAWS = 2_000
MOST_VALUES = 100_000_000  # evaluations × coordinates


@dataclass(frozen=True, eq=False, repr=False)
class RareEvent:
    """`probability` and its `se`, and `theta`, draws of the parameters given that the event happens.

    `drivers` sets each parameter's `mean` beside its mean and 95% interval given the event. `shift` is the
    change in prior standard deviations, and the largest come first.
    """

    probability: float
    se: float
    evaluations: int
    theta: xr.Dataset
    drivers: pd.DataFrame

    def __repr__(self) -> str:
        heading = (
            f"Probability {self.probability:.3g} (se {self.se:.2g}), from {self.evaluations:,} evaluations"
        )
        return f"{heading}\n{self.drivers.head(10)}"


def rare_event(
    outcome: Callable[[Any], Any],
    evidence: Any,
    *,
    above: float | None = None,
    below: float | None = None,
    evaluations: int = 90_000,
    seed: int = 1,
) -> RareEvent:
    """The probability that `outcome(p)` is `above` a limit, or `below` one, down to about 1e-13.

    Args:
        outcome: Gives one number for each draw. It should approach the limit gradually, not say yes or no.
        evidence: A dict of `hta.dist` distributions and constants, or a list of sources as `hta.combine`
            takes. Only distributions have tails to explore; draws can only take the values they hold.
        evaluations: The most that `outcome` is evaluated, in draws.
    """
    limit = below if above is None else above
    if (above is None) == (below is None) or not isinstance(limit, Real) or not np.isfinite(limit):
        raise InputError("Give one finite limit, as above= or as below=.")
    sign, space = 1 if below is None else -1, Space(evidence, seed)
    budget = count("evaluations", evaluations, least=5_000, most=MOST_VALUES // space.size + 90_000)
    rng = stream(seed, "rare event")

    def excess(theta: xr.Dataset) -> Floats:
        values = by_draw(outcome(parameters_of(theta)), theta, "The outcome")
        if values.ndim > 1:
            raise InputError(
                f"The outcome must be one number for each draw, but is over {list(values.dims)}."
            )
        return sign * (values.values - limit)

    def score(position: Floats) -> Floats:
        return space.score(excess, position)

    best = explore(space, score, budget, rng)
    probability, se = float(best.weights.sum()), best.se
    if space.has_rows:
        by_row = np.bincount(space.rows(best.position), best.weights, len(space.row_weights))
        se = float(np.hypot(se, np.linalg.norm(by_row - probability * space.row_weights)))
        if effective_sample_size(by_row) < min(FEWEST_ROWS, len(by_row) / 10):
            warnings.warn(
                f"The event rests on about {effective_sample_size(by_row):.0f} "
                f"of the {len(by_row):,} given draws, so its "
                "probability is rough. State those parameters as hta.dist distributions, which have tails.",
                ModelWarning,
                stacklevel=2,
            )
    theta = space.theta(best.position[systematic_resample(best.weights, KEPT_DRAWS, rng)])
    prior = space.theta(rng.standard_normal((EVALUATED_AT_ONCE, space.size)))
    return RareEvent(min(probability, 1.0), se, space.evaluations, theta, _drivers(prior, theta))


def _drivers(prior: xr.Dataset, given: xr.Dataset) -> pd.DataFrame:
    before, after = scalar_table(prior), scalar_table(given)
    before = before.loc[:, before.nunique() > 1]
    after = after[before.columns]
    low, high = (after.quantile(q) for q in tails(0.95))
    shift = (after.mean() - before.mean()) / before.std()
    table = pd.DataFrame(
        {"mean": before.mean(), "given_event": after.mean(), "lower": low, "upper": high, "shift": shift}
    )
    return table.sort_values("shift", key=np.abs, ascending=False).rename_axis("parameter")
