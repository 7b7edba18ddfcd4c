"""Whether there are enough draws."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arguments import Floats, threshold
from ..core.errors import InputError
from ..core.psa import PSA
from .acceptability import ceaf, evpi
from .net_benefit import net_benefit

Z_95 = 1.959964  # the standard errors that a 95% confidence interval reaches on each side


class Lead(NamedTuple):
    """The two strategies with the highest expected net benefit, and how far the first is ahead."""

    best: str
    runner_up: str
    by_draw: Floats  # the net benefit of the best minus that of the runner-up


def lead_of_best(psa: PSA, wtp: float) -> Lead:
    """The lead of the best strategy over the runner-up at one threshold."""
    if len(psa.strategies) < 2:
        raise InputError("A comparison needs at least two strategies.")
    wtp = threshold(wtp)
    means = net_benefit(psa, wtp)["estimate"].values
    best, runner_up = np.argsort(-means, kind="stable")[:2]
    extra_cost = psa.cost.values[:, best] - psa.cost.values[:, runner_up]
    effect = psa.benefit_for(wtp).values
    extra_effect = effect[:, best] - effect[:, runner_up]
    return Lead(psa.strategies[best], psa.strategies[runner_up], wtp * extra_effect - extra_cost)


def draws_needed(psa: PSA, wtp: float, *, relative: float = 0.05, probability: float = 0.01) -> pd.DataFrame:
    """How many draws would bring Monte Carlo error within a stated precision, with 95% confidence?

    Error falls as 1 / √draws, so the number needed is draws × (1.96 × standard error / precision)².

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        wtp: One threshold, in money for a unit of effect.
        relative: The precision sought for an amount of money, as a share of its value.
        probability: The precision sought for a probability.

    Returns:
        Three rows: the best strategy's `lead` in net benefit over the runner-up, its `probability_best`, and
        the expected value of perfect information, `evpi`. Each has its `estimate`, its Monte Carlo standard
        error `se`, the `precision` sought and the `draws_needed`, which is missing where there is no error.

    Examples:
        In these invented draws the lead is 50 with a standard error of 50, and is sought to within 5. That
        takes 4 × (1.96 × 50 / 5)² draws.

        >>> cost = pd.DataFrame({"Old": [0, 0, 0, 0], "New": [100, 100, 100, 100]})
        >>> effect = pd.DataFrame({"Old": [0, 0, 0, 0], "New": [0, 0.01, 0.01, 0.01]})
        >>> table = hta.draws_needed(hta.PSA(cost, effect), 20_000, relative=0.1)
        >>> table.loc["lead"].round().to_dict()
        {'estimate': 50.0, 'se': 50.0, 'precision': 5.0, 'draws_needed': 1537.0}
    """
    if not (relative > 0 and probability > 0):
        raise InputError("The precisions `relative` and `probability` must be above 0.")
    wtp = threshold(wtp)
    frontier = ceaf(psa, wtp)
    information = evpi(psa, wtp)
    lead = lead_of_best(psa, wtp).by_draw
    rows = {
        "lead": (float(psa.sampling.mean(lead)), float(psa.sampling.se(lead))),
        "probability_best": (float(frontier["estimate"]), float(frontier["se"])),
        "evpi": (float(information["estimate"]), float(information["se"])),
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["estimate", "se"]).rename_axis("quantity")
    table["precision"] = relative * table["estimate"].abs()
    table.loc["probability_best", "precision"] = probability
    needed = np.ceil(psa.draws * (Z_95 * table["se"] / table["precision"]) ** 2)
    return table.assign(draws_needed=needed.where(table["se"] > 0))
