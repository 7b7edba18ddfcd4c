"""The value of partial perfect information by nested Monte Carlo: slow, and free of any regression."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import Floats, count, like_wtp, thresholds
from ...core.draws import WEIGHT, draw_weights, element_names, scalar_table
from ...core.errors import InputError
from ...core.psa import parameters_from
from ...core.weights import Positions, effective_sample_size, normalised, random_resample
from ...economic.evaluation import evaluate
from ...statistical.streams import stream
from .control import dependent, rank_scores
from .prepared import Names
from .regression import Variable, is_constant

MOST_IN_A_LOOP = 1_000_000
MOST_EVALUATIONS = 1_000_000_000
MOST_THRESHOLDS = 1_000
EVALUATED_AT_ONCE = 100_000
CLEARLY_DEPENDENT = 5.5  # standard errors


def nested_evppi(
    economics: Callable[..., Any],
    theta: Any,
    parameters: Names,
    wtp: ArrayLike,
    *,
    outer: int = 1_000,
    inner: int = 200,
    seed: int = 1,
) -> xr.Dataset:
    """The expected value of partial perfect information by nested Monte Carlo, as a check on `hta.evppi`.

    Each of `outer` draws of the group is evaluated with `inner` draws of the other parameters, which must be
    independent of it (Brennan et al. 2007). The upward bias from a finite inner sample is removed by
    comparing its two halves with the whole.

    Args:
        economics: The economic function, as `hta.evaluate` takes it. It is run on `outer × inner` draws.
        theta: Draws of the parameters, or a PSA that holds them. Both loops resample these.
        parameters: One name, or a list of names that are learnt together.
        wtp: One or more thresholds, in money for a unit of effect.
        outer: The number of draws of the group, at least 20.
        inner: The number of draws of the other parameters for each. An odd number is rounded down.
        seed: Fixes the resampling.

    Returns:
        `estimate` and its Monte Carlo standard error `se`, in money per person, over `wtp`.

    Examples:
        In these simulated draws, the gain gives incremental net benefit a mean of 0 and a standard deviation
        of 1,000. Learning it is then worth 1,000 / √(2π), or 399.

        >>> rng = np.random.default_rng(1)
        >>> theta = {"gain": rng.normal(0.1, 0.05, 10_000), "price": rng.normal(2_000, 300, 10_000)}
        >>> def economics(p):
        ...     return {"Old": hta.Outcome(), "New": hta.Outcome(cost=p.price, effect=p.gain)}
        >>> value = hta.voi.nested_evppi(economics, theta, "gain", 20_000, outer=5_000, inner=20)
        >>> round(float(value.estimate), -2)
        400.0
    """
    theta = parameters_from(theta)
    values = thresholds(wtp)
    outer = count("outer", outer, least=20, most=MOST_IN_A_LOOP)
    half = count("inner", inner, least=2, most=MOST_IN_A_LOOP) // 2
    inner = 2 * half
    if inner * outer > MOST_EVALUATIONS or len(values) > MOST_THRESHOLDS:
        raise InputError(
            f"Ask for at most {MOST_EVALUATIONS:,} evaluations and {MOST_THRESHOLDS:,} thresholds."
        )
    draws = theta.sizes["draw"]
    given_weights = draw_weights(theta)
    weights = normalised(np.ones(draws) if given_weights is None else given_weights, draws)
    rng = stream(seed, "nested")
    group = scalar_table(theta, parameters).columns.tolist()
    _require_independence(theta, group, weights)
    theta = theta.drop_vars(["chain", WEIGHT], errors="ignore")

    outer_rows = random_resample(weights, outer, rng)
    outer_at_once = max(1, EVALUATED_AT_ONCE // inner)
    costs, effects = [], []
    for first in range(0, outer, outer_at_once):
        group_rows = np.repeat(outer_rows[first : first + outer_at_once], inner)
        other_rows = random_resample(weights, len(group_rows), rng)
        spliced = _spliced(theta, group, group_rows, other_rows)
        psa = evaluate(economics, spliced, check=first == 0, progress=False, details=False)
        by_half = (-1, 2, half, len(psa.strategies))
        costs.append(psa.cost.values.reshape(by_half).mean(axis=2))
        effects.append(psa.benefit.values.reshape(by_half).mean(axis=2))
    cost = np.concatenate(costs)
    effect = np.concatenate(effects)

    effective_draws = effective_sample_size(weights)
    estimate, se = np.transpose([_value(k * effect - cost, half, effective_draws) for k in values])
    return like_wtp(xr.Dataset({"estimate": ("wtp", estimate), "se": ("wtp", se)}, {"wtp": values}), wtp)


def _value(benefit: Floats, half: int, effective_draws: float) -> tuple[float, float]:
    """The estimate and its standard error at one threshold.

    Args:
        benefit: Mean net benefit by (outer draw, half of the inner sample, strategy).
        half: The number of draws in each half.
        effective_draws: What the draws of θ are worth, which both loops resampled.
    """
    outer = len(benefit)
    current = benefit.mean(axis=(0, 1)).argmax()
    gain_by_half = benefit - benefit[..., [current]]
    gain = gain_by_half.mean(axis=1)
    # The bias falls as 1 / inner, so a half has twice that of the whole, and this difference has none.
    unbiased = 2 * gain.max(axis=1) - gain_by_half.max(axis=2).mean(axis=1)

    # Both loops draw from the same finite θ, whose own error adds to theirs.
    between_halves = gain_by_half[:, 0] - gain_by_half[:, 1]
    inner_variance = half / 2 * np.square(between_halves[np.arange(outer), gain.argmax(axis=1)])
    outer_part = unbiased.var(ddof=1) * (1 / outer + 1 / effective_draws)
    inner_part = inner_variance.mean() / effective_draws
    return max(unbiased.mean(), 0.0), np.sqrt(outer_part + inner_part)


def _spliced(theta: xr.Dataset, group: list[str], group_rows: Positions, other_rows: Positions) -> xr.Dataset:
    """θ with the scalars in `group` from the draws `group_rows`, and all else from the draws `other_rows`."""
    spliced = theta.isel(draw=other_rows).assign_coords(draw=np.arange(len(other_rows)))
    for name, variable in theta.data_vars.items():
        if "draw" not in variable.dims:
            continue
        in_group = np.isin(element_names(str(name), variable), group).reshape(variable.shape[1:])
        if in_group.any():
            values = np.where(in_group, variable.values[group_rows], variable.values[other_rows])
            spliced[name] = spliced[name].copy(data=values)
    return spliced


def _require_independence(theta: xr.Dataset, group: list[str], weights: Floats) -> None:
    """Stop if a parameter in the group clearly moves with one outside it."""
    table = scalar_table(theta)[weights > 0]
    weights = weights[weights > 0]
    uncertain = [name for name in table if not is_constant(table[name].to_numpy())]
    inside = [name for name in uncertain if name in group]
    outside = [name for name in uncertain if name not in group]
    if not inside or not outside:
        return

    def scores(names: list[str]) -> Floats:
        return rank_scores([Variable(table[name].to_numpy(), weights) for name in names])

    linked = dependent(scores(inside), scores(outside), weights, beyond=CLEARLY_DEPENDENT)
    if linked.any():
        i, j = np.argwhere(linked)[0]
        raise InputError(
            f"{inside[i]!r} and {outside[j]!r} are not independent, so one cannot be held while the other is "
            "drawn afresh. Put both in the group, or use hta.evppi, which allows for any dependence."
        )
