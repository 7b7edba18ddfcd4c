"""Expected net benefit, wtp × effect − cost, alone or against a comparator."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core.arguments import Floats, like_wtp, tails, thresholds
from ..core.errors import InputError
from ..core.monte_carlo import Sampling
from ..core.psa import PSA
from .line_quantiles import line_quantile


def net_benefit(psa: PSA, wtp: ArrayLike, *, health: bool = False) -> xr.Dataset:
    """What is each strategy worth? The one with the highest expected net benefit is the one to choose.

    Net monetary benefit is wtp × effect − cost. Net health benefit is effect − cost / wtp (Stinnett and
    Mullahy 1998). Where lower effects are better, the effect is negated in both.

    Args:
        psa: The result of a probabilistic sensitivity analysis. A single draw will do.
        wtp: One or more thresholds, in money for a unit of effect.
        health: Give net health benefit, in units of effect, in place of net monetary benefit. Every
            threshold must then be above 0.

    Returns:
        The mean `estimate` and its Monte Carlo standard error `se`, over `wtp` and `strategy`.

    Examples:
        >>> psa = hta.PSA({"Old": 1_000, "New": 6_000}, {"Old": 2.0, "New": 2.5})  # invented totals
        >>> hta.net_benefit(psa, 20_000).estimate.to_series().to_dict()
        {'Old': 39000.0, 'New': 44000.0}
        >>> hta.net_benefit(psa, 20_000, health=True).estimate.to_series().to_dict()
        {'Old': 1.95, 'New': 2.2}
    """
    values = thresholds(wtp)
    if health and not values.all():
        raise InputError("Net health benefit divides by wtp, so wtp must be above 0.")
    estimate, se = _mean_and_se(psa.sampling, psa.cost.values, psa.benefit_for(values).values, values)
    if health:
        estimate = estimate / values[:, None]
        se = se / values[:, None]
    return like_wtp(by_strategy(values, psa.strategies, estimate=estimate, se=se), wtp)


def eib(psa: PSA, wtp: ArrayLike, comparator: str | None = None, *, level: float = 0.95) -> xr.Dataset:
    """The expected incremental benefit (EIB): by how much does each strategy beat the comparator?

    This is the mean over draws of a strategy's net monetary benefit minus the comparator's.

    Args:
        psa: The result of a probabilistic sensitivity analysis. A single draw will do, but gives no interval.
        wtp: One or more thresholds, in money for a unit of effect.
        comparator: The strategy to compare with; by default the first. It is in the result, with zeros.
        level: The probability that the credible interval holds.

    Returns:
        `estimate` and its Monte Carlo standard error `se`, in money, over `wtp` and `strategy`. `lower` and
        `upper` bound the equal-tailed credible interval of the incremental benefit, which is not the error of
        its mean. The coordinates `comparator` and `level` record those arguments.

    Examples:
        The incremental benefits in these invented draws are −100, 100 and 300.

        >>> cost = pd.DataFrame({"Old": [0, 0, 0], "New": [100, 100, 100]})
        >>> effect = pd.DataFrame({"Old": [0, 0, 0], "New": [0, 0.01, 0.02]})
        >>> new = hta.eib(hta.PSA(cost, effect), 20_000, level=0.5).sel(strategy="New").round()
        >>> new.comparator.item(), float(new.estimate), float(new.lower), float(new.upper)
        ('Old', 100.0, 0.0, 200.0)
    """
    values = thresholds(wtp)
    base = psa.index(comparator, "comparator")
    extra_cost = psa.cost.values - psa.cost.values[:, [base]]
    effect = psa.benefit_for(values).values
    extra_effect = effect - effect[:, [base]]
    estimate, se = _mean_and_se(psa.sampling, extra_cost, extra_effect, values)

    lower = np.full(estimate.shape, np.nan)
    upper = np.full(estimate.shape, np.nan)
    if psa.draws > 1:
        lower_tail, upper_tail = tails(level)
        for strategy in range(len(psa.strategies)):
            slope = extra_effect[:, strategy]
            intercept = -extra_cost[:, strategy]
            lower[:, strategy] = line_quantile(slope, intercept, values, lower_tail, psa.sampling.weights)
            upper[:, strategy] = line_quantile(slope, intercept, values, upper_tail, psa.sampling.weights)

    result = by_strategy(values, psa.strategies, estimate=estimate, se=se, lower=lower, upper=upper)
    return like_wtp(result.assign_coords(comparator=psa.strategies[base], level=level), wtp)


def by_strategy(wtp: Floats, strategies: list[str], **variables: Floats) -> xr.Dataset:
    """Label arrays of (threshold, strategy) as the variables of a result."""
    coords = {"wtp": wtp, "strategy": np.array(strategies, dtype=object)}
    return xr.Dataset({name: (("wtp", "strategy"), array) for name, array in variables.items()}, coords)


def _mean_and_se(sampling: Sampling, cost: Floats, effect: Floats, wtp: Floats) -> tuple[Floats, Floats]:
    """Mean net benefit and its standard error by (threshold, strategy), with no work for each threshold."""
    mean_cost = sampling.mean(cost)
    mean_effect = sampling.mean(effect)
    cost_totals = sampling.batch_totals(cost - mean_cost)
    effect_totals = sampling.batch_totals(effect - mean_effect)

    # Regressing cost on effect splits net benefit into two uncorrelated parts, (wtp − slope) × effect and a
    # residual, whose variances add.
    squares = np.einsum("ij,ij->j", effect_totals, effect_totals)
    products = np.einsum("ij,ij->j", cost_totals, effect_totals)
    slope = np.divide(products, squares, out=np.zeros_like(squares), where=squares > 0)
    effect_se = sampling.se_of_totals(effect_totals)
    residual_se = sampling.se_of_totals(cost_totals - slope * effect_totals)
    se = np.hypot((wtp[:, None] - slope) * effect_se, residual_se)
    return wtp[:, None] * mean_effect - mean_cost, se
