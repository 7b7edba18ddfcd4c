"""Totals over the draws at many thresholds, behind acceptability curves, expected loss and the EVPI.

`envelope.winning_ranges` says which strategy wins each draw at each threshold. This module adds those wins up
by batch of draws, which is what the Monte Carlo standard errors need. It never builds an array of draws ×
strategies × thresholds.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arguments import Floats
from ..core.errors import InputError
from ..core.monte_carlo import FEWEST_BATCHES, Sampling
from ..core.weights import Positions
from .envelope import VALUES_IN_CACHE, winning_ranges

MAX_CELLS = 2_000_000  # thresholds × strategies
MOST_BATCHES = 400  # enough to give a standard error to within 4%
NEGLIGIBLE_PROBABILITY = 1e-13  # what adding and removing fractional weights can leave behind


@dataclass(frozen=True)
class Sweep:
    """Results at ascending thresholds.

    A total is one batch's contribution to a mean over the draws, and is an increment over the first strategy.
    """

    wtp: Floats
    sampling: Sampling
    probability: Floats  # of being best, by (threshold, strategy)
    probability_se: Floats
    batch_weight: Floats  # each batch's share of the weight of all draws
    winner_total: Floats  # net benefit of the winner of each draw, by (batch, threshold)
    cost_total: Floats  # (batch, strategy)
    effect_total: Floats  # (batch, strategy)

    @property
    def best(self) -> Positions:
        """The strategy with the highest expected net benefit at each threshold."""
        benefit = self.wtp[:, None] * self.effect_total.sum(axis=0) - self.cost_total.sum(axis=0)
        return benefit.argmax(axis=1)

    def loss(self, chosen: Positions) -> tuple[Floats, Floats]:
        """The expected loss, and its standard error, from choosing `chosen[i]` at threshold i."""
        chosen_total = self.wtp * self.effect_total[:, chosen] - self.cost_total[:, chosen]
        totals = self.winner_total - chosen_total
        # A strategy that wins every draw loses exactly nothing, whatever the rounding.
        totals *= self.probability[np.arange(len(chosen)), chosen] < 1
        loss = totals.sum(axis=0)
        se = self.sampling.se_of_totals(totals - self.batch_weight[:, None] * loss)
        return np.maximum(loss, 0), se


def sweep(cost: Floats, effect: Floats, wtp: Floats, sampling: Sampling) -> Sweep:
    """Total the wins in costs and effects by (draw, strategy), at distinct thresholds in ascending order."""
    draws, strategies = cost.shape
    cells = len(wtp) * strategies
    if cells > MAX_CELLS:
        raise InputError(
            f"{len(wtp):,} thresholds × {strategies:,} strategies is more than {MAX_CELLS:,}. "
            "Use fewer thresholds."
        )
    batches_in_memory = max(FEWEST_BATCHES, MAX_CELLS // cells)
    sampling = replace(sampling, batches=min(sampling.batches, MOST_BATCHES, batches_in_memory))
    wins, winner_total = _totals_by_batch(cost, effect, wtp, sampling)

    all_wins = wins.sum(axis=0)
    all_wins[all_wins < NEGLIGIBLE_PROBABILITY * draws] = 0
    probability = all_wins / all_wins.sum(axis=0)
    uncertain = (probability > 0) & (probability < 1)
    batch_weight = sampling.batch_totals(np.ones(draws))
    wins -= batch_weight[:, None, None] * all_wins  # The standard error needs centred totals.
    se = sampling.se_of_totals(wins) / draws * uncertain
    return Sweep(
        wtp,
        sampling,
        probability=probability.T,
        probability_se=se.T,
        batch_weight=batch_weight,
        winner_total=winner_total / draws,
        cost_total=sampling.batch_totals(cost - cost[:, :1]),
        effect_total=sampling.batch_totals(effect - effect[:, :1]),
    )


def _totals_by_batch(cost: Floats, effect: Floats, wtp: Floats, sampling: Sampling) -> tuple[Floats, Floats]:
    """The results of `_count_wins` for all the draws, worked out a few batches at a time."""
    draws, strategies = cost.shape
    # Weights that average 1 keep plain counts whole, so that a sure winner's probability is exactly 1.
    weights = np.ones(draws) if sampling.weights is None else sampling.weights * draws
    edges = np.append(sampling.starts, draws)
    wins = np.empty((sampling.batches, strategies, len(wtp)))
    winner_total = np.empty((sampling.batches, len(wtp)))
    batches_at_once = max(1, VALUES_IN_CACHE * sampling.batches // cost.size)
    for first in range(0, sampling.batches, batches_at_once):
        last = min(first + batches_at_once, sampling.batches)
        rows = slice(edges[first], edges[last])
        batch_sizes = np.diff(edges[first : last + 1])
        batch = np.repeat(np.arange(last - first), batch_sizes)
        wins[first:last], winner_total[first:last] = _count_wins(
            cost[rows].T, effect[rows].T, weights[rows], batch, wtp
        )
    return wins, winner_total


def _count_wins(
    cost: Floats, effect: Floats, weights: Floats, batch: Positions, wtp: Floats
) -> tuple[Floats, Floats]:
    """Weighted wins by (batch, strategy, threshold), and the winners' net benefit by (batch, threshold).

    `cost` and `effect` are by (strategy, draw), and `batch` numbers the batch of each draw from 0.
    """
    strategies, draws = cost.shape
    batches = int(batch[-1]) + 1
    ranges = winning_ranges(cost, effect, wtp)
    weight = weights[ranges.draw] * ranges.share
    its_batch = batch[ranges.draw]

    wins = ranges.totals(weight, its_batch * strategies + ranges.strategy, (batches * strategies, len(wtp)))

    cell = ranges.strategy * draws + ranges.draw
    extra_cost = (cost - cost[0]).take(cell)
    extra_effect = (effect - effect[0]).take(cell)
    cost_total = ranges.totals(weight * extra_cost, its_batch, (batches, len(wtp)))
    effect_total = ranges.totals(weight * extra_effect, its_batch, (batches, len(wtp)))
    return wins.reshape(batches, strategies, len(wtp)), wtp * effect_total - cost_total
