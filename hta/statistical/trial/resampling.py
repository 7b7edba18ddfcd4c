"""The non-parametric bootstrap of a trial's mean costs and effects."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ...core.arguments import Floats, count
from ...core.direction import Direction
from ...core.errors import InputError
from ...core.psa import PSA
from ...core.weights import Positions
from ..regression.design import Columns
from ..regression.draws import VALUES_AT_ONCE
from ..streams import DEFAULT_DRAWS, stream
from .evidence import Measure, Trial, read_trial

MAX_REPLICATES = 1_000_000
# In the normal equations, an eigenvalue this far below the largest is taken to be 0.
SINGULAR = 1e-10


def bootstrap(
    frame: pd.DataFrame,
    arm: Hashable = "arm",
    cost: Hashable = "cost",
    effect: Hashable = "effect",
    *,
    better: Direction | None = None,
    patient: Columns = None,
    baseline: Columns = None,
    baseline_cost: Columns = None,
    covariates: Columns = None,
    complete_cases: bool = False,
    draws: int = DEFAULT_DRAWS,
    seed: int = 1,
) -> PSA:
    """How uncertain are a trial's mean costs and effects, with no model of their distributions?

    This is the non-parametric bootstrap. It resamples patients within arms, keeping each one's cost and
    effect together. Covariates adjust the means by least squares, to their average over everyone randomised.

    Args:
        frame: A row for each patient randomised.
        arm: The column of arms.
        cost: The column of each patient's total cost.
        effect: The column of each patient's effect, such as quality-adjusted life years.
        better: "lower" for an effect of which less is better. By default it is "higher", unless the effect's
            column is named after such a measure, as "DALYs" is.
        patient: The column or columns that identify a patient, to check that none has two rows. By default
            any with a name such as "id" or "subject"; False for no check.
        baseline: Columns that adjust the effect, such as baseline utility.
        baseline_cost: Columns of earlier costs, which adjust the cost.
        covariates: Columns that adjust both. Text and categorical columns are categories.
        complete_cases: Leave out patients who lack a cost or an effect. The bootstrap has no model for
            missing outcomes, so without this they are an error.
        draws: The number of replicates.
        seed: Fixes the random numbers.

    Returns:
        A probabilistic sensitivity analysis with a strategy for each arm and a draw for each replicate.

    Examples:
        In each arm of this invented trial, 100 costs have a standard deviation of 200, so their mean has 20.

        >>> patients = pd.DataFrame({"arm": ["Old", "New"] * 100, "cost": [800, 1800, 1200, 2200] * 50})
        >>> patients["effect"] = [0.5, 0.6, 0.7, 0.8] * 50
        >>> psa = hta.trial.bootstrap(patients)
        >>> psa.means().round({"cost": -1, "effect": 2})
                    cost  effect
        strategy
        Old       1000.0     0.6
        New       2000.0     0.7
        >>> psa.cost.std("draw").round(-1).values.tolist()
        [20.0, 20.0]
    """
    trial = read_trial(
        frame,
        arm=arm,
        cost=cost,
        effect=effect,
        better=better,
        patient=patient,
        baseline=baseline,
        baseline_cost=baseline_cost,
        covariates=covariates,
    )
    incomplete = ~trial.complete
    if incomplete.any() and not complete_cases:
        raise InputError(
            f"{incomplete.sum():,} of {len(frame):,} patients lack a cost or an effect, first in row "
            f"{frame.index[incomplete][0]}. Use hta.trial_model, which keeps them, or pass "
            "complete_cases=True."
        )
    return bootstrap_complete_cases(trial, draws, seed)


def bootstrap_complete_cases(trial: Trial, draws: int, seed: int) -> PSA:
    """The bootstrap of the patients who have both outcomes. A missing covariate takes its mean."""
    rows_by_arm = []
    for position, label in enumerate(trial.arms.labels):
        rows_by_arm.append(np.flatnonzero(trial.complete & (trial.arms.codes == position)))
        if len(rows_by_arm[-1]) < 2:
            raise InputError(
                f"Arm {label!r} has fewer than two patients with both outcomes, too few to resample."
            )
    draws = count("draws", draws, most=MAX_REPLICATES)
    rows = np.concatenate(rows_by_arm)
    cost_regression = _LeastSquares(trial, trial.cost, rows)
    effect_regression = _LeastSquares(trial, trial.effect, rows)

    rng = stream(seed, "bootstrap")
    at_once = max(1, VALUES_AT_ONCE // len(rows))
    costs = []
    effects = []
    for start in range(0, draws, at_once):
        replicates = min(at_once, draws - start)
        times_drawn = np.hstack([_times_drawn(rng, replicates, len(own)) for own in rows_by_arm])
        costs.append(cost_regression.arm_means(times_drawn))
        effects.append(effect_regression.arm_means(times_drawn))
    return PSA(
        cost=pd.DataFrame(np.concatenate(costs), columns=trial.arms.labels),
        effect=pd.DataFrame(np.concatenate(effects), columns=trial.arms.labels),
        better=trial.better,
    )


def _times_drawn(rng: np.random.Generator, replicates: int, patients: int) -> Floats:
    """How often each patient of an arm is drawn, over (replicate, patient)."""
    picks = rng.integers(patients, size=(replicates, patients))
    # With each replicate's patients numbered on from the last one's, a single count serves them all.
    numbered = picks + patients * np.arange(replicates)[:, None]
    return np.bincount(numbered.ravel(), minlength=picks.size).reshape(picks.shape).astype(float)


class _LeastSquares:
    """The regression of an outcome on the arms and the centred covariates, in many replicates at once.

    A replicate weights each patient by the times that they were drawn. The normal equations X'WX b = X'Wy are
    linear in those weights, so matrix products give them for all replicates.
    """

    def __init__(self, trial: Trial, measure: Measure, rows: Positions) -> None:
        self.arms = len(trial.arms)
        covariates = trial.covariates.standardised()[:, trial.adjusted_for[measure.role]]
        self.x = np.hstack([trial.arms.indicators(), covariates])[rows]
        self.xy = self.x * measure.values[rows, None]

    def arm_means(self, times_drawn: Floats) -> Floats:
        """Over (replicate, arm). The covariates are centred, so the arms' coefficients are their means."""
        xwx = np.stack([times_drawn @ (self.x * column[:, None]) for column in self.x.T], axis=1)
        xwy = (times_drawn @ self.xy)[..., None]
        # A replicate may hold no patient of some category, which the pseudo-inverse allows for.
        coefficients = np.linalg.pinv(xwx, hermitian=True, rtol=SINGULAR) @ xwy
        return coefficients[:, : self.arms, 0]
