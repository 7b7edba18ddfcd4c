"""How often the default trial model's 95% interval holds the true extra cost, in simulated trials.

`python -m tests.statistical.trial.coverage [TRIALS]` prints the table in the manual's methods page.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import hta


class Setting(NamedTuple):
    """`costs` takes a generator, whether each patient is treated, and their effects."""

    per_arm: int
    extra_cost: float
    costs: Callable


def _mean_of_exp(alpha):
    """The mean of exp(−2 × effect), where the effect is Beta(alpha, 1.5)."""
    return special.hyp1f1(alpha, alpha + 1.5, -2)


SETTINGS = {
    "A fixed 1,500 on log-normal costs that fall with health": Setting(
        150,
        1_500 + np.exp(8.5 + 1.2**2 / 2) * (_mean_of_exp(4.5) - _mean_of_exp(4)),
        lambda rng, treated, effect: 1_500 * treated + rng.lognormal(8.5 - 2 * effect, 1.2),
    ),
    "Gamma, shape 1": Setting(100, 500, lambda rng, treated, effect: rng.gamma(1, 1_000 + 500 * treated)),
    "60% zeros, and a fixed 300": Setting(
        100,
        300,
        lambda rng, treated, effect: (
            300 * treated + (rng.random(effect.shape) < 0.4) * rng.lognormal(7, 1, effect.shape)
        ),
    ),
    "Admissions of 20,000, in 8% and 4%": Setting(
        150,
        -800,
        lambda rng, treated, effect: (
            rng.gamma(2, 200, effect.shape) + 20_000 * (rng.random(effect.shape) < 0.08 - 0.04 * treated)
        ),
    ),
    "Pareto tail of index 2.5": Setting(
        100, 500, lambda rng, treated, effect: (1_500 + 750 * treated) * rng.pareto(2.5, effect.shape)
    ),
    "Log-normal, sigma 1.2": Setting(
        20,
        500 * np.exp(1.2**2 / 2),
        lambda rng, treated, effect: (1_000 + 500 * treated) * rng.lognormal(0, 1.2, effect.shape),
    ),
    "Log-normal, sigma 1.5, five times as high in one arm": Setting(
        30,
        4_000 * np.exp(1.5**2 / 2),
        lambda rng, treated, effect: (1_000 + 4_000 * treated) * rng.lognormal(0, 1.5, effect.shape),
    ),
}


def simulate(setting, trials, seed):
    """Costs and effects over (trial, arm, patient)."""
    rng = np.random.default_rng(seed)
    treated = np.broadcast_to([[0], [1]], (trials, 2, setting.per_arm))
    effect = rng.beta(4 + treated / 2, 1.5)
    return setting.costs(rng, treated, effect), effect


def welch_intervals(cost):
    """Over (trial, end)."""
    return np.transpose(
        stats.ttest_ind(cost[:, 1], cost[:, 0], axis=1, equal_var=False).confidence_interval()
    )


def extra_cost_draws(cost, effect, **options):
    """The posterior of one trial's extra cost."""
    arm = np.repeat([0, 1], cost.shape[1])
    patients = pd.DataFrame({"arm": arm, "cost": cost.ravel(), "effect": effect.ravel()})
    return np.diff(hta.fit(hta.trial_model(patients, **options))["mean_cost"].values)[:, 0]


def coverage(intervals, truth):
    return np.mean((intervals[:, 0] < truth) & (truth < intervals[:, 1]))


def main(trials):
    for seed, (name, setting) in enumerate(SETTINGS.items()):
        cost, effect = simulate(setting, 20_000, seed)
        welch = welch_intervals(cost)
        fitted = [extra_cost_draws(*each) for each in zip(cost[:trials], effect[:trials], strict=True)]
        ours = np.quantile(fitted, [0.025, 0.975], axis=1).T
        shares = [coverage(each, setting.extra_cost) for each in (ours, welch[:trials], welch)]
        width = np.mean(np.diff(ours) / np.diff(welch[:trials]))
        cells = [name, str(setting.per_arm), *(f"{share:.0%}" for share in shares), f"{width:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 60)
