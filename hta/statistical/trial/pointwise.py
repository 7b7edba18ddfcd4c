"""A fitted trial model patient by patient: log-likelihoods and replicated data."""

import numpy as np
import xarray as xr

from ...core.arguments import Floats, count
from ...core.draws import MAX_DRAWS
from ..fitted import evidence_of
from ..regression.arrays import NUMPY, blocks
from ..regression.cells import Cells
from ..regression.cross_validation import some_draws
from .evidence import Trial
from .joint import Joint

NODES = 100


def log_likelihood(trial: Trial, theta: xr.Dataset) -> Floats:
    """Over draws and patients. Those with no outcome are left out unless their missingness is modelled."""
    patients = len(trial.arms.codes)
    informative = trial.cost.seen | trial.effect.seen | bool(trial.selection)
    summed_out = (informative & ~trial.effect.seen).sum() * NODES ** (1 + ("cost" in trial.selection))
    parts = []
    for block in blocks(theta, patients * (1 + NODES * ("cost" in trial.selection)) + summed_out):
        total = np.zeros((block.sizes["draw"], patients))
        for cells, term in joint_at(trial, block).log_likelihood(merged=False):
            total[:, cells.patients] += cells.by_patient(term)
        parts.append(total[:, informative])
    return np.concatenate(parts)


def predict(theta: xr.Dataset, *, draws: int = 200, seed: int = 1) -> xr.Dataset:
    """Replications of the trial from the posterior: `cost` and `effect` over `draw` and `patient`.

    Values are NaN where the trial's are missing. Under a selection model, missingness is drawn as well.
    """
    trial = evidence_of(theta, Trial)
    rng, everyone = np.random.default_rng(seed), np.arange(len(trial.arms.codes))
    cells = Cells("patients", trial.arms, everyone >= 0, [everyone])
    joint = joint_at(trial, some_draws(theta, count("draws", draws, most=MAX_DRAWS), seed))
    effect = joint.effect(cells).random(rng, cells.shape)
    cost = joint.cost(cells, effect).random(rng, cells.shape)
    replicated = {}
    for measure, values in zip(trial.measures, (effect, cost), strict=True):
        seen = cells.take(measure.seen)
        if measure.role in trial.selection:
            seen = rng.logistic(size=values.shape) > joint.log_odds_missing(cells, measure, values)
        if measure is trial.cost:
            values = np.where(np.isnan(trial.flat_cost[:, None]), values, trial.flat_cost[:, None])
        replicated[measure.role] = (("draw", "patient"), cells.by_patient(np.where(seen, values, np.nan)))
    return xr.Dataset(replicated, {"arm": ("patient", np.array(trial.arms.labels)[trial.arms.codes])})


def joint_at(trial: Trial, theta: xr.Dataset) -> Joint:
    shaped = {}
    for name, values in theta.data_vars.items():
        if values.dims in (("draw",), ("draw", "arm")):
            shaped[str(name)] = values.values.reshape(theta.sizes["draw"], -1, 1)
        else:
            shaped[str(name)] = values.values
    return Joint(NUMPY, trial, shaped, lambda _, values: np.asarray(values))
