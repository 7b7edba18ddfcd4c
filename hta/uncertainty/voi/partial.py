"""The expected value of partial perfect information (EVPPI), from the PSA sample alone."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import Floats, like_wtp, threshold, thresholds
from ...core.errors import InputError
from ...core.psa import PSA
from ...decision.acceptability import evpi
from .policy import contrast_variance, cost_and_effect, current_choice
from .prepared import Group, Method, Names, PreparedPSA, one_thread
from .regression import Fit


@one_thread()
def evppi(
    psa: PSA, parameters: Names | Mapping[str, Names], wtp: ArrayLike, *, method: Method = "adaptive"
) -> xr.Dataset:
    """The expected value of partial perfect information (EVPPI): what is learning some parameters worth?

    This is the mean of the highest net benefit to be expected once those parameters are known, less the
    highest expected net benefit now. It is estimated by regressing the increments on the parameters (Strong,
    Oakley and Brennan 2014), so the model is not run again. The regression finds bends, steps and
    interactions by itself, and uses the PSA's other parameters to cut the noise.

    Args:
        psa: The result of a probabilistic sensitivity analysis, with its parameters.
        parameters: One name, or a list of names that are learnt together. A vector parameter's name stands
            for all its elements. A dict of such groups gives one result for each, along `group`.
        wtp: One or more thresholds, in money for a unit of effect. The regression is the same for all.
        method: "adaptive", or "gam" for the field's standard generalised additive model as a cross-check.
            That takes groups of up to four parameters.

    Returns:
        `estimate` and `se`, in money per person, over `wtp`. The standard error covers both the sampling of
        the draws and the regression. The coordinate `evpi` is the value of learning everything.

    Examples:
        In these simulated draws, the gain gives incremental net benefit a mean of 0 and a standard deviation
        of 1,000. Learning it is then worth 1,000 / √(2π), or 399.

        >>> rng = np.random.default_rng(1)
        >>> theta = {"gain": rng.normal(0.1, 0.05, 10_000), "price": rng.normal(2_000, 300, 10_000)}
        >>> def economics(p):
        ...     return {"Old": hta.Outcome(), "New": hta.Outcome(cost=p.price, effect=p.gain)}
        >>> value = hta.evppi(hta.evaluate(economics, theta), "gain", 20_000)
        >>> round(float(value.estimate), -2)
        400.0
    """
    values = thresholds(wtp)
    prepared = PreparedPSA.of(psa)
    groups = parameters if isinstance(parameters, Mapping) else {"": parameters}
    if not groups:
        raise InputError("Name at least one group of parameters.")
    members = [prepared.scalars(names) for names in groups.values()]
    distinct, order = np.unique(values, return_inverse=True)
    perfect = evpi(psa, distinct)["estimate"].values

    estimate = np.empty((len(groups), len(distinct)))
    se = np.empty_like(estimate)
    for row, names in enumerate(members):
        group = prepared.group(names, method)
        value = prepared.value(group.variables, group, distinct)
        prepared.warn_if_unexplained(group, value.fit)
        estimate[row] = np.minimum(value.estimate, perfect)
        se[row] = value.se

    dims = ("group", "wtp")
    labels = np.array([str(name) for name in groups], dtype=object)
    result = xr.Dataset(
        {"estimate": (dims, estimate[:, order]), "se": (dims, se[:, order])},
        coords={"group": labels, "wtp": values, "evpi": ("wtp", perfect[order])},
    )
    if not isinstance(parameters, Mapping):
        result = result.isel(group=0, drop=True)
    return like_wtp(result, wtp)


def ranking(
    psa: PSA,
    wtp: float,
    *,
    parameters: Names | Mapping[str, Names] | None = None,
    groups: Mapping[str, Names] | None = None,
    method: Method = "adaptive",
) -> pd.DataFrame:
    """Which parameters are most worth learning, by expected value of partial perfect information (EVPPI)?

    The values do not add up: parameters learnt together can be worth more or less than their sum.

    Args:
        psa: The result of a probabilistic sensitivity analysis, with its parameters.
        wtp: One threshold, in money for a unit of effect.
        parameters: The parameters to rank, each scalar on its own; by default all. A dict ranks named groups
            of parameters, as `hta.evppi` takes them.
        groups: Such a dict, in place of `parameters`.
        method: "adaptive", or "gam" for the field's standard generalised additive model as a cross-check.

    Returns:
        A row for each parameter or group, the most valuable first: its `evppi` in money per person, the
        standard error `se`, and its `share_of_evpi`, of the value of learning everything.

    Examples:
        In these simulated draws the gain moves net benefit by about 1,000, and the price by about 300.

        >>> rng = np.random.default_rng(1)
        >>> theta = {"price": rng.normal(2_000, 300, 10_000), "gain": rng.normal(0.1, 0.05, 10_000)}
        >>> def economics(p):
        ...     return {"Old": hta.Outcome(), "New": hta.Outcome(cost=p.price, effect=p.gain)}
        >>> hta.voi.ranking(hta.evaluate(economics, theta), 20_000)["evppi"].round(-2).to_dict()
        {'gain': 400.0, 'price': 100.0}
    """
    wtp = threshold(wtp)
    if parameters is not None and groups is not None:
        raise InputError("Give either parameters= or groups=, not both.")
    if isinstance(parameters, Mapping):
        groups = parameters
    elif groups is None:
        prepared = PreparedPSA.of(psa)
        names = prepared.names if parameters is None else prepared.scalars(parameters)
        groups = {name: name for name in names}

    values = evppi(psa, groups, wtp, method=method)
    estimate = values["estimate"].values
    perfect = float(values["evpi"])
    columns = {
        "evppi": estimate,
        "se": values["se"].values,
        "share_of_evpi": estimate / perfect if perfect else np.nan,
    }
    table = pd.DataFrame(columns, index=pd.Index(values["group"].values, name="parameter"))
    return table.sort_values("evppi", ascending=False, kind="stable")


def diagnostics(psa: PSA, parameters: Names, wtp: float) -> xr.Dataset:
    """How well does the regression behind `hta.evppi` fit?

    The results are for each other strategy's net benefit over that of the strategy that is best now. The
    residuals should show no trend against the fitted values or any of the parameters.

    Args:
        psa: The result of a probabilistic sensitivity analysis, with its parameters.
        parameters: One name, or a list of names that are learnt together.
        wtp: One threshold, in money for a unit of effect.

    Returns:
        The held-out `fitted` values and each `residual`, in money, over `draw` and `strategy`. By `strategy`,
        `explained` is the share of the variance that the parameters account for, and `control_explained` the
        share that was removed as due to independent parameters. The coordinate `comparator` names the best
        strategy. `attrs` name the `constant` parameters, the number of `terms` and the `interactions` found.

    Examples:
        In these simulated draws the effect is a product of two parameters, and they explain all of it.

        >>> rng = np.random.default_rng(1)
        >>> theta = {"response": rng.beta(3, 3, 2_000), "gain": rng.normal(0.1, 0.1, 2_000)}
        >>> def economics(p):
        ...     return {"Old": hta.Outcome(), "New": hta.Outcome(cost=1_500, effect=p.response * p.gain)}
        >>> fit = hta.voi.diagnostics(hta.evaluate(economics, theta), ["response", "gain"], 20_000)
        >>> fit.comparator.item(), round(fit.explained.item(), 2)
        ('Old', 1.0)
    """
    k = np.array([threshold(wtp)])
    psa.require_thresholds(k)
    prepared = PreparedPSA.of(psa)
    group = prepared.group(parameters)
    fit = prepared.value(group.variables, group, k).fit
    current = current_choice(group.outcomes, prepared.sampling, k)
    others = np.flatnonzero(np.arange(len(psa.strategies)) != current[0])
    if fit is None:
        means = group.outcomes @ prepared.weights
        fitted = np.broadcast_to(means[:, None], group.outcomes.shape)
    else:
        fitted = fit.held_out()
    residual = group.outcomes - fitted

    def benefit_over_current(increments: Floats) -> Floats:
        cost, effect = cost_and_effect(increments)
        benefit = k * effect - cost
        return (benefit[others] - benefit[current]).T

    def variance(increments: Floats) -> Floats:
        return contrast_variance(increments, current, prepared.weights, k)[0, others]

    total = variance(prepared.increments)
    total = np.where(total > 0, total, np.nan)
    after_control = variance(group.outcomes)
    return xr.Dataset(
        {
            "fitted": (("draw", "strategy"), benefit_over_current(fitted)),
            "residual": (("draw", "strategy"), benefit_over_current(residual)),
            "explained": ("strategy", np.clip((after_control - variance(residual)) / total, 0, 1)),
            "control_explained": ("strategy", np.clip(1 - after_control / total, 0, 1)),
        },
        coords={
            "draw": psa.cost["draw"].values[prepared.rows],
            "strategy": psa.cost["strategy"].values[others],
            "comparator": psa.strategies[current[0]],
        },
        attrs={
            "constant": [name for name in prepared.scalars(parameters) if name not in group.names],
            "terms": 0 if fit is None else len(fit.terms),
            "interactions": [] if fit is None else _interactions(fit, group),
        },
    )


def _interactions(fit: Fit, group: Group) -> list[str]:
    """The terms of a fit that involve more than one parameter, in words such as "risk × odds_ratio"."""
    # The regression's variables are the group's parameters, followed by any combinations of them.
    given = len(group.names)
    found = []
    for term in fit.terms:
        variables = [j for j, _ in term]
        if given > 1 and (len(variables) > 1 or variables[0] >= given):
            found.append(" × ".join(group.names[j] if j < given else "(combination)" for j in variables))
    return list(dict.fromkeys(found))
