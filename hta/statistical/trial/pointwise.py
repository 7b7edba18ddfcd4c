"""A fitted trial model patient by patient: log-likelihoods and replicated data."""

import numpy as np
import xarray as xr

from ...core.arguments import Floats, count
from ...core.curves.special import NUMPY
from ...core.draws import MAX_DRAWS
from ...core.psa import PSA
from ..fitted import evidence_of
from ..regression.arrays import as_numpy
from ..regression.cells import Cells
from ..regression.draws import blocks, some_draws, theta_of
from .evidence import Trial
from .joint import Joint

# About how many values it takes to integrate out a missing outcome. It only sizes the blocks of draws.
QUADRATURE_NODES = 100


def predict(theta: xr.Dataset | PSA, *, draws: int = 200, seed: int = 1) -> xr.Dataset:
    """What would the trial look like if it were run again and the fitted model were true?

    These are draws from the posterior predictive distribution, for the same patients in the same arms.
    `hta.plots.trial_predictive` sets them against the data.

    Args:
        theta: The fit of a `trial_model` from this process, or a θ or PSA that includes it.
        draws: The number of replications. Without weights, it is at most the number of draws in θ.
        seed: Fixes the random numbers.

    Returns:
        `cost` and `effect` over `draw` and `patient`, with each patient's `arm`. Values are NaN where the
        trial's are missing. Under a selection model, missingness is drawn as well.

    Examples:
        In this invented trial, a fifth of the effects are missing.

        >>> patients = pd.DataFrame({"arm": ["Old", "New"] * 100, "cost": [800, 1800, 1200, 2200] * 50})
        >>> patients["effect"] = [0.5, 0.6, 0.5, 0.6, 0.7, 0.8, 0.7, 0.8, np.nan, np.nan] * 20
        >>> replicated = hta.trial.predict(hta.fit(hta.trial_model(patients)))
        >>> replicated["cost"].groupby("arm").mean(...).round(-2).to_series().to_dict()
        {'New': 2000.0, 'Old': 1000.0}
        >>> float(replicated["effect"].isnull().mean())
        0.2
    """
    theta = theta_of(theta)
    trial = evidence_of(theta, Trial)
    joint = joint_at(trial, some_draws(theta, count("draws", draws, most=MAX_DRAWS), seed))
    everyone = np.ones(trial.patients, dtype=bool)
    cells = Cells("patients", trial.arms, everyone, keys=[np.arange(trial.patients)])
    rng = np.random.default_rng(seed)
    effect = joint.effect(cells).random(rng, cells.shape)
    cost = joint.cost(cells, effect).random(rng, cells.shape)

    replicated = {}
    for measure, values in [(trial.effect, effect), (trial.cost, cost)]:
        if measure.role in trial.selection:
            observed = rng.logistic(size=values.shape) > joint.log_odds_missing(cells, measure, values)
        else:
            observed = cells.take(measure.observed)
        if measure is trial.cost:
            values = np.where(trial.cost_varies[:, None], values, trial.constant_cost[:, None])
        by_patient = cells.by_patient(np.where(observed, values, np.nan))
        replicated[measure.role] = (("draw", "patient"), by_patient)
    arm_of_patient = np.array(trial.arms.labels)[trial.arms.codes]
    return xr.Dataset(replicated, {"arm": ("patient", arm_of_patient)})


def pointwise_log_likelihood(trial: Trial, theta: xr.Dataset) -> Floats:
    """Over draws and patients. Those with no outcome are left out unless their missingness is modelled."""
    informative = trial.cost.observed | trial.effect.observed | bool(trial.selection)
    without_effect = int((informative & ~trial.effect.observed).sum())
    values_per_patient = 1
    values_per_missing_effect = QUADRATURE_NODES
    if "cost" in trial.selection:
        # A missing cost is then integrated out too, at each value of a missing effect.
        values_per_patient += QUADRATURE_NODES
        values_per_missing_effect *= QUADRATURE_NODES
    values_per_draw = trial.patients * values_per_patient + without_effect * values_per_missing_effect

    parts = []
    for block in blocks(theta, values_per_draw):
        total = np.zeros((block.sizes["draw"], trial.patients))
        for term in joint_at(trial, block).log_likelihood(merged=False):
            total[:, term.cells.patients] += term.cells.by_patient(term.values)
        parts.append(total[:, informative])
    return np.concatenate(parts)


def joint_at(trial: Trial, theta: xr.Dataset) -> Joint:
    """The joint distribution in each of θ's draws, in NumPy."""
    parameters = {}
    for name, values in theta.data_vars.items():
        if values.dims in (("draw",), ("draw", "arm")):
            parameters[str(name)] = values.values.reshape(theta.sizes["draw"], -1, 1)
        else:
            parameters[str(name)] = values.values
    return Joint(NUMPY, trial, parameters, as_numpy)
