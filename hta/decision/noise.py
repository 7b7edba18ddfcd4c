"""Patient-level noise: the part of a PSA's spread that comes from simulating a finite number of patients.

A simulation keeps its results for a few batches of patients in each draw, and the differences between those
batches measure the noise. The "outcomes" here are every strategy's cost followed by every strategy's effect.
"""

import numpy as np
import pandas as pd

from ..core.arguments import Floats, threshold
from ..core.direction import sign_of
from ..core.errors import InputError
from ..core.labels import BATCH
from ..core.psa import PSA

# The detail in which a result of `without_noise` keeps what was taken out of the cost and of the effect.
REMOVED_NOISE = "removed_noise"


def has_noise(psa: PSA) -> bool:
    """Whether the PSA holds results by batch of simulated patients."""
    return BATCH in psa.details.dims


def patient_noise(psa: PSA, wtp: float, comparator: str | None = None) -> pd.DataFrame:
    """How much of a draw's result is noise from simulating a finite number of patients?

    Args:
        psa: The result of evaluating a patient-level simulation, with its details.
        wtp: One threshold, in money for a unit of effect.
        comparator: The strategy that increments are against; by default the first.

    Returns:
        A row for each strategy, with the standard deviations that noise gives one draw's `cost`, `effect`,
        `extra_cost`, `extra_effect` and `extra_net_benefit`. Given two or more draws, `parameter_sd` is the
        standard deviation of extra net benefit that the parameters cause, and `noise_share` is the noise's
        share of its variance.

    Examples:
        In this invented model a patient's cost is uniform from 0 to 1,000, with a standard deviation of 289.
        The mean of 100 patients then has one of about 29.

        >>> def economics(p):
        ...     new = hta.microsimulation(
        ...         {"well": {}}, start="well", patients=100, parameters=p, cycles=1, counting="start",
        ...         costs={"well": lambda patient: 1_000 * patient.random("bill")},
        ...     )
        ...     return {"Old": hta.Outcome(), "New": new + hta.Outcome(effect=p.gain)}
        >>> psa = hta.evaluate(economics, {"gain": np.linspace(0, 0.05, 1_000)})
        >>> round(float(hta.patient_noise(psa, 20_000).loc["New", "cost"]), -1)
        30.0
    """
    wtp = threshold(wtp)
    # Each row of these matrices gives one strategy's quantity as a weighted sum of the outcomes.
    cost, effect = np.split(np.eye(2 * len(psa.strategies)), 2)
    base = psa.index(comparator, "comparator")
    extra_cost = cost - cost[base]
    extra_effect = effect - effect[base]
    extra_net_benefit = wtp * sign_of(psa.better) * extra_effect - extra_cost
    quantities = {
        "cost": cost,
        "effect": effect,
        "extra_cost": extra_cost,
        "extra_effect": extra_effect,
        "extra_net_benefit": extra_net_benefit,
    }

    covariance = noise_covariance(psa)
    table = pd.DataFrame(index=pd.Index(psa.strategies, name="strategy"))
    for name, rows in quantities.items():
        variance = np.einsum("ij,jk,ik->i", rows, covariance, rows)
        table[name] = np.sqrt(variance.clip(min=0))
    if psa.draws > 1:
        total_sd = psa.sampling.sd(outcomes_of(psa) @ extra_net_benefit.T)
        total_variance = pd.Series(total_sd**2, index=table.index)
        noise_variance = table["extra_net_benefit"] ** 2
        table["parameter_sd"] = np.sqrt((total_variance - noise_variance).clip(lower=0))
        table["noise_share"] = (noise_variance / total_variance.where(total_variance > 0)).clip(upper=1)
    return table


def removed_noise(psa: PSA) -> tuple[Floats | float, Floats | float]:
    """What `without_noise` took out of a PSA's costs and of its benefits, by (draw, strategy), or else 0."""
    if REMOVED_NOISE not in psa.details:
        return 0.0, 0.0
    cost, effect = psa.details[REMOVED_NOISE].transpose(..., "draw", "strategy").values
    return cost, sign_of(psa.better) * effect


def outcomes_of(psa: PSA) -> Floats:
    """Costs and effects side by side, by (draw, outcome)."""
    return np.hstack([psa.cost.values, psa.effect.values])


def noise_covariance(psa: PSA) -> Floats:
    """The covariance of the noise in one draw's outcomes, from the spread of its batches of patients."""
    if not has_noise(psa):
        raise InputError("This PSA holds no simulated patients, or was evaluated with details=False.")
    cost = psa.details["cost_by_batch"].transpose("draw", BATCH, "strategy")
    effect = psa.details["effect_by_batch"].transpose("draw", BATCH, "strategy")
    by_batch = np.concatenate([cost, effect], axis=2)
    draws, batches, outcomes = by_batch.shape
    residuals = by_batch - by_batch.mean(axis=1, keepdims=True)
    weights = np.full(draws, 1 / draws) if psa.sampling.weights is None else psa.sampling.weights
    if psa.sampling.effective_draws > 1:
        # What a batch shows in every draw is a fixed difference between its patients, and adds no spread.
        residuals -= psa.sampling.mean(residuals)
        weights = weights / (1 - 1 / psa.sampling.effective_draws)
    weighted = (residuals * np.sqrt(weights)[:, None, None]).reshape(-1, outcomes)
    return weighted.T @ weighted / (batches * (batches - 1))
