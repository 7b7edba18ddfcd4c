"""How sure the decision is: acceptability, expected loss and the value of perfect information."""

from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core.arguments import Floats, like_wtp, thresholds
from ..core.errors import InputError
from ..core.psa import PSA
from ..core.weights import Positions
from .net_benefit import by_strategy
from .sweep import Sweep, sweep

# The functions here are usually called in turn with one PSA and the same thresholds, and this cache lets them
# share one pass over the draws. It changes no number, since a PSA never changes, and an entry goes when its
# PSA does.
_last_sweep: WeakKeyDictionary[PSA, Sweep] = WeakKeyDictionary()


def ceac(psa: PSA, wtp: ArrayLike, comparator: str | None = None) -> xr.Dataset:
    """The cost-effectiveness acceptability curve (CEAC): how likely is each strategy to be best?

    This is the share of the draws in which a strategy has the highest net monetary benefit (van Hout et al.
    1994). Strategies that tie in a draw share it equally.

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        wtp: One or more thresholds, in money for a unit of effect.
        comparator: If given, the result is instead the probability that each other strategy beats this one.

    Returns:
        `estimate` and its Monte Carlo standard error `se`, over `wtp` and `strategy`. A comparator is left
        out of `strategy`, and named in the coordinate `comparator`.

    Examples:
        In these invented draws the new strategy costs 100 more. At 20,000 a unit it wins three of the four.

        >>> cost = pd.DataFrame({"Old": [0, 0, 0, 0], "New": [100, 100, 100, 100]})
        >>> effect = pd.DataFrame({"Old": [0, 0, 0, 0], "New": [0, 0.01, 0.02, 0.03]})
        >>> curves = hta.ceac(hta.PSA(cost, effect), [0, 4_000, 20_000])
        >>> curves.estimate.sel(strategy="New").values.tolist()
        [0.0, 0.25, 0.75]
    """
    values = thresholds(wtp)
    if comparator is not None:
        return like_wtp(_pairwise_ceac(psa, values, comparator), wtp)
    swept, order = _swept(psa, values)
    result = by_strategy(
        values, psa.strategies, estimate=swept.probability[order], se=swept.probability_se[order]
    )
    return like_wtp(result, wtp)


def ceaf(psa: PSA, wtp: ArrayLike) -> xr.Dataset:
    """The cost-effectiveness acceptability frontier: how likely is the strategy to choose to be truly best?

    The strategy to choose has the highest expected net benefit. Another may be best in more of the draws
    (Fenwick, Claxton and Sculpher 2001).

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        wtp: One or more thresholds, in money for a unit of effect.

    Returns:
        `estimate` and its Monte Carlo standard error `se`, over `wtp`. The coordinate `best` names the
        strategy to choose.

    Examples:
        In these invented draws the new strategy is better on average, though it wins only one of the four.

        >>> cost = pd.DataFrame({"Old": [0, 0, 0, 0], "New": [100, 100, 100, 100]})
        >>> effect = pd.DataFrame({"Old": [0, 0, 0, 0], "New": [0, 0, 0, 0.1]})
        >>> frontier = hta.ceaf(hta.PSA(cost, effect), 20_000)
        >>> frontier.best.item(), float(frontier.estimate)
        ('New', 0.25)
    """
    swept, order = _swept(psa, thresholds(wtp))
    chosen = np.arange(len(swept.wtp)), swept.best
    result = _by_threshold(psa, swept, order, swept.probability[chosen], swept.probability_se[chosen])
    return like_wtp(result, wtp)


def evpi(psa: PSA, wtp: ArrayLike) -> xr.Dataset:
    """The expected value of perfect information (EVPI) per person.

    This is the most that removing all parameter uncertainty could be worth: the mean over draws of the
    highest net monetary benefit, less the highest mean (Claxton 1999).

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        wtp: One or more thresholds, in money for a unit of effect.

    Returns:
        `estimate` and its Monte Carlo standard error `se`, in money, over `wtp`. The coordinate `best` names
        the strategy to choose on current evidence.

    Examples:
        The new strategy is chosen, and loses 100 in one of these two invented draws.

        >>> cost = pd.DataFrame({"Old": [0, 0], "New": [100, 100]})
        >>> effect = pd.DataFrame({"Old": [0, 0], "New": [0, 0.02]})
        >>> float(hta.evpi(hta.PSA(cost, effect), 20_000).estimate)
        50.0
    """
    swept, order = _swept(psa, thresholds(wtp))
    estimate, se = swept.loss(swept.best)
    return like_wtp(_by_threshold(psa, swept, order, estimate, se), wtp)


def expected_loss(psa: PSA, wtp: ArrayLike) -> xr.Dataset:
    """The net benefit per person that choosing each strategy is expected to forgo.

    This is the mean over draws of the highest net monetary benefit, less the strategy's own mean (Eckermann,
    Briggs and Willan 2008). The least expected loss at a threshold is the expected value of perfect
    information.

    Args:
        psa: The result of a probabilistic sensitivity analysis.
        wtp: One or more thresholds, in money for a unit of effect.

    Returns:
        `estimate` and its Monte Carlo standard error `se`, in money, over `wtp` and `strategy`.

    Examples:
        The new strategy is worse by 100 in one invented draw, and better by 300 in the other.

        >>> cost = pd.DataFrame({"Old": [0, 0], "New": [100, 100]})
        >>> effect = pd.DataFrame({"Old": [0, 0], "New": [0, 0.02]})
        >>> hta.expected_loss(hta.PSA(cost, effect), 20_000).estimate.to_series().to_dict()
        {'Old': 150.0, 'New': 50.0}
    """
    values = thresholds(wtp)
    swept, order = _swept(psa, values)
    estimate = np.empty_like(swept.probability)
    se = np.empty_like(swept.probability)
    for strategy in range(len(psa.strategies)):
        estimate[:, strategy], se[:, strategy] = swept.loss(np.full(len(swept.wtp), strategy))
    return like_wtp(by_strategy(values, psa.strategies, estimate=estimate[order], se=se[order]), wtp)


def _pairwise_ceac(psa: PSA, wtp: Floats, comparator: str) -> xr.Dataset:
    """The probability that each other strategy beats the comparator."""
    _require_uncertainty(psa)
    base = psa.index(comparator, "comparator")
    names = psa.strategies
    others = [i for i in range(len(names)) if i != base]
    distinct, order = np.unique(wtp, return_inverse=True)
    estimate = np.empty((len(wtp), len(others)))
    se = np.empty_like(estimate)
    for column, other in enumerate(others):
        pair = [base, other]
        swept = sweep(psa.cost.values[:, pair], psa.benefit_for(wtp).values[:, pair], distinct, psa.sampling)
        estimate[:, column] = swept.probability[order, 1]
        se[:, column] = swept.probability_se[order, 1]
    result = by_strategy(wtp, [names[i] for i in others], estimate=estimate, se=se)
    return result.assign_coords(comparator=names[base])


def _swept(psa: PSA, wtp: Floats) -> tuple[Sweep, Positions]:
    """The sweep over the distinct thresholds, and where each of `wtp` lies among them."""
    _require_uncertainty(psa)
    distinct, order = np.unique(wtp, return_inverse=True)
    swept = _last_sweep.get(psa)
    if swept is None or not np.array_equal(swept.wtp, distinct):
        swept = sweep(psa.cost.values, psa.benefit_for(wtp).values, distinct, psa.sampling)
        _last_sweep[psa] = swept
    return swept, order


def _by_threshold(psa: PSA, swept: Sweep, order: Positions, estimate: Floats, se: Floats) -> xr.Dataset:
    """A result at the thresholds of a sweep, in the user's order and with the best strategy named."""
    best = np.array(psa.strategies, dtype=object)[swept.best]
    coords = {"wtp": swept.wtp[order], "best": ("wtp", best[order])}
    return xr.Dataset({"estimate": ("wtp", estimate[order]), "se": ("wtp", se[order])}, coords)


def _require_uncertainty(psa: PSA) -> None:
    if psa.draws == 1:
        raise InputError(
            "There is only one draw, so there are no probabilities and no value of information. "
            "Use hta.incremental or hta.eib, or give the parameters distributions."
        )
