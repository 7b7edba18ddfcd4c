"""Equal-value life years (evLYs), which value all life extension at one utility."""

from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from ..core.errors import InputError, unknown
from ..core.outcome import Outcome
from ..core.psa import PSA
from ..economic.evaluation.chunk import Economics
from .cycles import cycles_of, evaluate_derived

US_POPULATION_UTILITY = 0.851

_NOT_QALYS = "Equal-value life years are made from QALYs, but here lower effects are better."
_REMEDY = "Use the totals instead, with equal_value_from_totals or by_cycle=False."


def equal_value_life_years(
    economics: Economics, theta: Any, *, comparator: str | None = None, utility: float = US_POPULATION_UTILITY
) -> PSA:
    """What are the effects in equal-value life years (evLYs), computed cycle by cycle?

    An evLY counts life gained over the comparator at one utility, whatever the patient's health, as the
    Institute for Clinical and Economic Review does. Other time counts as in a quality-adjusted life year
    (QALY). In a cycle with L life years and Q QALYs, against the comparator's L₀, the life gained is
    g = max(L − L₀, 0) and evLY = Q × (1 − g / L) + utility × g. The comparator's evLYs are its QALYs.

    Args:
        economics: The economic function. Every strategy must run on the same cycles.
        theta: Draws of the parameters, or a PSA that holds them.
        comparator: The strategy over which life is gained; by default the first.
        utility: The value of a year of life gained; by default the mean utility of the US population.

    Returns:
        A PSA with the model's costs, whose effects are evLYs.

    Examples:
        In this invented model, half of the patients gain a second year. It counts at 0.851, not at 0.6.

        >>> def economics(p):
        ...     def arm(death):
        ...         return hta.markov(
        ...             {"alive": {"dead": death}, "dead": {}},
        ...             start="alive", cycles=2, counting="start", utilities={"alive": 0.6},
        ...         )
        ...     return {"Old": arm(1.0), "New": arm(p.death)}
        >>> psa = hta.agency.equal_value_life_years(economics, {"death": 0.5})
        >>> psa.means()["effect"].round(4).to_dict()
        {'Old': 0.6, 'New': 1.0255}
    """
    _check_utility(utility)

    def in_equal_value(outcomes: dict[str, Outcome]) -> dict[str, Outcome]:
        base = next(iter(outcomes)) if comparator is None else str(comparator)
        if base not in outcomes:
            raise unknown("comparator", base, outcomes)
        if any(outcome.better == "lower" for outcome in outcomes.values()):
            raise InputError(_NOT_QALYS)
        by_cycle = {name: cycles_of(name, outcome, _REMEDY) for name, outcome in outcomes.items()}
        results = {}
        for name, cycles in by_cycle.items():
            if not np.array_equal(cycles["time"], by_cycle[base]["time"]):
                raise InputError(f"{name!r} and {base!r} have different cycles. {_REMEDY}")
            evlys = _revalued(cycles["effect"], cycles["life_years"], by_cycle[base]["life_years"], utility)
            results[name] = Outcome(cost=outcomes[name].cost, effect=evlys.sum("cycle", skipna=False))
        return results

    return evaluate_derived(economics, theta, in_equal_value)


def equal_value_from_totals(
    psa: PSA, *, comparator: str | None = None, utility: float = US_POPULATION_UTILITY
) -> PSA:
    """What are the effects in equal-value life years (evLYs), for a PSA that has life years but no cycles?

    The formula of `equal_value_life_years` is applied once, to lifetime totals. That is exact only if a
    strategy's mean utility is the same at all times and the survival curves do not cross.

    Args:
        psa: A PSA whose effects are quality-adjusted life years, with the life years of every strategy.
        comparator: The strategy over which life is gained; by default the first.
        utility: The value of a year of life gained; by default the mean utility of the US population.

    Returns:
        A PSA with the same costs, whose effects are evLYs.

    Examples:
        With these invented totals, two years count at the strategy's own 0.6, and the one gained at 0.851.

        >>> def economics(p):
        ...     old = hta.Outcome(cost=0, effect=1.0, life_years=2)
        ...     return {"Old": old, "New": hta.Outcome(cost=p.price, effect=1.8, life_years=3)}
        >>> psa = hta.evaluate(economics, {"price": 20_000})
        >>> hta.agency.equal_value_from_totals(psa).means()["effect"].round(3).to_dict()
        {'Old': 1.0, 'New': 2.051}
    """
    _check_utility(utility)
    if psa.better == "lower":
        raise InputError(_NOT_QALYS)
    if "life_years" not in psa.details or psa.details["life_years"].isnull().any():
        raise InputError(
            "Equal-value life years need the life years of every strategy. Give life_years= in each Outcome, "
            "or columns ly_<strategy> in the file."
        )
    years = psa.effect.copy(data=psa.details["life_years"].transpose("draw", "strategy").values)
    comparator_years = years.isel(strategy=psa.index(comparator, "comparator"), drop=True)
    return PSA(psa.cost, _revalued(psa.effect, years, comparator_years, utility), psa.parameters)


def _revalued(
    qalys: xr.DataArray, years: xr.DataArray, comparator_years: xr.DataArray, utility: float
) -> xr.DataArray:
    """QALYs with the life gained counted at `utility`, in place of the strategy's own mean utility."""
    gained = (years - comparator_years).clip(min=0)
    own_utility = qalys / years.where(years > 0, 1)
    return qalys + gained * (utility - own_utility)


def _check_utility(utility: float) -> None:
    if not isinstance(utility, Real) or not 0 < utility <= 1:
        raise InputError(f"The utility of life gained must lie above 0 and at most 1, not {utility!r}.")
