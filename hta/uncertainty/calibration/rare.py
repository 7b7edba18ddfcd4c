"""The probability of an extreme outcome, and the parameters that lead to it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
from .outputs import by_draw
from .prior_transform import EVALUATED_AT_ONCE, PriorTransform
from .tail import EventSample, sample_event

DEFAULT_EVALUATIONS = 90_000
FEWEST_EVALUATIONS = 5_000
MOST_VALUES = 100_000_000  # evaluations × coordinates, beyond the default
FEWEST_ROWS = 30
KEPT_DRAWS = 2_000
DRIVERS_PRINTED = 10


@dataclass(frozen=True, eq=False, repr=False)
class RareEvent:
    """What `hta.calibration.rare_event` found.

    Attributes:
        probability: The probability of the event.
        se: Its Monte Carlo standard error.
        evaluations: The number of draws at which the outcome was evaluated.
        theta: 2,000 draws of the parameters, given that the event happens.
        drivers: A row for each uncertain parameter, with its usual `mean`, its mean `given_event`, and the
            95% interval from `lower` to `upper` given the event. `shift` is the change in the mean, in prior
            standard deviations, and the largest come first.
    """

    probability: float
    se: float
    evaluations: int
    theta: xr.Dataset
    drivers: pd.DataFrame

    def __repr__(self) -> str:
        estimate = f"Probability {self.probability:.3g} (se {self.se:.2g})"
        return f"{estimate}, from {self.evaluations:,} evaluations\n{self.drivers.head(DRIVERS_PRINTED)}"


def rare_event(
    outcome: Callable[[Any], Any],
    evidence: Any,
    *,
    above: float | None = None,
    below: float | None = None,
    evaluations: int = DEFAULT_EVALUATIONS,
    max_evaluations: int | None = None,
    seed: int = 1,
) -> RareEvent:
    """How likely is an extreme outcome, and which parameters bring it about?

    This reaches probabilities down to about 1e-13, far beyond what a probabilistic sensitivity analysis can
    count. Subset simulation (Au and Beck 2001) finds the event, and importance sampling measures it. The
    answer is only as good as the tails of the distributions.

    Args:
        outcome: `outcome(p)` gives one number for each draw. It should approach the limit gradually, and not
            just say yes or no.
        evidence: A dict of `hta.dist` distributions and constants, or a list of sources as `hta.combine`
            takes. Only distributions have tails to explore; draws can only take the values that they hold.
        above: The event is that the outcome is above this limit.
        below: The event is that the outcome is below this limit. Give this or `above`.
        evaluations: The most draws at which `outcome` is evaluated, and at least 5,000.
        max_evaluations: Another name for `evaluations`, as in `calibrate`.
        seed: Fixes the random numbers.

    Returns:
        A `RareEvent`, with the `probability`, its standard error `se`, and the parameters given the event.

    Raises:
        ConvergenceError: If the outcome never passes its limit.

    Examples:
        An invented cost is 4.5 standard deviations above its mean with a probability of 3.4 in a million.

        >>> evidence = {"drug": hta.dist.normal(1_000, 40), "care": hta.dist.normal(500, 30)}
        >>> event = hta.calibration.rare_event(lambda p: p.drug + p.care, evidence, above=1_500 + 4.5 * 50)
        >>> bool(abs(event.probability - 3.4e-6) < 5 * event.se), event.drivers.index.tolist()
        (True, ['drug', 'care'])
    """
    limit = below if above is None else above
    if (above is None) == (below is None) or not isinstance(limit, Real) or not np.isfinite(limit):
        raise InputError("Give one finite limit, as above= or as below=.")
    if max_evaluations is not None:
        if evaluations != DEFAULT_EVALUATIONS:
            raise InputError("Give either evaluations= or max_evaluations=, not both.")
        evaluations = max_evaluations
    prior = PriorTransform(evidence, seed)
    most = DEFAULT_EVALUATIONS + MOST_VALUES // prior.coordinates
    budget = count("evaluations", evaluations, least=FEWEST_EVALUATIONS, most=most)
    rng = stream(seed, "rare event")

    def excess(theta: xr.Dataset) -> Floats:
        values = by_draw(outcome(parameters_of(theta)), theta, "The outcome")
        if values.ndim > 1:
            raise InputError(
                f"The outcome must be one number for each draw, but is over {list(values.dims)}."
            )
        return values.values - limit if below is None else limit - values.values

    event = sample_event(prior, partial(prior.evaluate, excess), budget, rng)
    se = event.se
    if prior.has_rows:
        se = float(np.hypot(se, _error_from_given_draws(prior, event)))
    given_event = prior.theta(event.points[systematic_resample(event.weights, KEPT_DRAWS, rng)])
    usual = prior.theta(prior.random_points(EVALUATED_AT_ONCE, rng))
    return RareEvent(
        probability=min(event.probability, 1.0),
        se=se,
        evaluations=prior.evaluations,
        theta=given_event,
        drivers=_drivers(usual, given_event),
    )


def _error_from_given_draws(prior: PriorTransform, event: EventSample) -> float:
    """The error that arises because given draws are only a sample. It warns if few of them bear the event."""
    rows = len(prior.row_weights)
    by_row = np.bincount(prior.rows(event.points), event.weights, minlength=rows).astype(float)
    effective_rows = effective_sample_size(by_row)
    if effective_rows < min(FEWEST_ROWS, rows / 10):
        warnings.warn(
            f"The event rests on about {effective_rows:.0f} of the {rows:,} given draws, so its probability "
            "is rough. State those parameters as hta.dist distributions, which have tails.",
            ModelWarning,
            stacklevel=3,
        )
    return float(np.linalg.norm(by_row - event.probability * prior.row_weights))


def _drivers(usual: xr.Dataset, given_event: xr.Dataset) -> pd.DataFrame:
    before = scalar_table(usual)
    before = before.loc[:, before.nunique() > 1]
    after = scalar_table(given_event)[before.columns]
    lower_tail, upper_tail = tails(0.95)
    columns = {
        "mean": before.mean(),
        "given_event": after.mean(),
        "lower": after.quantile(lower_tail),
        "upper": after.quantile(upper_tail),
        "shift": (after.mean() - before.mean()) / before.std(),
    }
    return pd.DataFrame(columns).sort_values("shift", key=np.abs, ascending=False).rename_axis("parameter")
