"""From a fitted trial to a decision, with pattern-mixture departures from missing at random."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import thresholds
from ...core.curves.layout import checked
from ...core.draws import draw_weights
from ...core.errors import InputError, listing, unknown
from ...core.monte_carlo import Sampling
from ...core.outcome import Outcome
from ...core.psa import PSA
from ..dist.base import Distribution

MAX_SHIFTS = 201


def outcomes(p: Any, *, effect_shift: Any = 0.0, cost_shift: Any = 0.0) -> dict[str, Outcome]:
    """An `Outcome` for each arm. It is an economic function, and can be part of a larger one.

    Args:
        effect_shift: How much the missing effects exceed what missing at random implies: a number, a
            DataArray over draws, or a dict of these by arm. Costs missing with them follow.
        cost_shift: The same for the missing costs, in money.
    """
    cost, effect = _shifted(p, _by_arm(p, "effect_shift", effect_shift), _by_arm(p, "cost_shift", cost_shift))
    return {
        str(arm): Outcome(cost=cost.isel(arm=i, drop=True), effect=effect.isel(arm=i, drop=True))
        for i, arm in enumerate(_arms(p))
    }


def psa(theta: xr.Dataset, *, effect_shift: Any = 0.0, cost_shift: Any = 0.0, seed: int = 1) -> PSA:
    """The within-trial PSA, with a strategy for each arm.

    The shifts are those of `outcomes`. One may also be a distribution, which is drawn for each arm apart.
    """
    shifts = {}
    for name, given in (("effect_shift", effect_shift), ("cost_shift", cost_shift)):
        drawn = {
            arm: each.sample(theta.sizes["draw"], seed=seed, name=f"{name}[{arm}]").drop_vars(
                "draw", errors="ignore"
            )
            if isinstance(each, Distribution)
            else each
            for arm, each in _for_each_arm(theta, name, given).items()
        }
        shifts[name] = _by_arm(theta, name, drawn)
    cost, effect = _shifted(theta, shifts["effect_shift"], shifts["cost_shift"])
    uncertain = {name: shift for name, shift in shifts.items() if "draw" in shift.dims}
    return PSA(cost.rename(arm="strategy"), effect.rename(arm="strategy"), theta.assign(uncertain))


def tipping_point(
    theta: xr.Dataset, wtp: float, *, arm: Any = None, comparator: Any = None, shifts: ArrayLike | None = None
) -> xr.Dataset:
    """How far the missing effects must depart from missing at random to change the decision.

    Over `shift` in `arm` (by default the last) and `comparator_shift`, it holds the probability that the arm
    has the greater net benefit (`estimate`, `se`) and the expected `incremental_net_benefit`. `tipping_shift`
    is the shift in the arm alone at which that is zero, with `tipping_se`; NaN if there is none nearby.
    """
    (threshold,) = thresholds([wtp])
    new, old = _pair(_arms(theta), arm, comparator)
    if "share_missing" not in theta or not theta["share_missing"].sel(missing="effect", arm=[new, old]).any():
        raise InputError(f"No effect is missing in {listing([new, old])}, so there is nothing to shift.")
    sampling = Sampling.of(
        theta["mean_effect"].values, weights=draw_weights(theta), mcmc="chain" in theta.coords
    )

    def benefit(which: Any, shift: Any) -> np.ndarray:
        cost, effect = _shifted(theta.sel(arm=which, drop=True), shift, 0.0)
        return (threshold * effect - cost).transpose("draw", ...).values

    def gain(shift: float) -> np.ndarray:
        return benefit(new, shift) - benefit(old, 0.0)

    # The shift that moves the arm's mean by one posterior sd.
    unit = float(
        (theta["mean_effect"].std("draw") / theta["share_missing"].sel(missing="effect").mean("draw"))
        .sel(arm=[new, old])
        .min()
    )
    tipping, error = _root(gain, sampling, unit)
    reach = max(4 * unit, 1.3 * np.nan_to_num(abs(tipping)))
    grid = np.linspace(-reach, reach, 41) if shifts is None else np.asarray(shifts, dtype=float)
    if grid.ndim != 1 or not 2 <= len(grid) <= MAX_SHIFTS or not np.isfinite(grid).all():
        raise InputError(f"shifts must be a list of 2 to {MAX_SHIFTS} finite numbers.")
    ours, theirs = (benefit(each, xr.DataArray(grid, dims="shift")) for each in (new, old))
    rows = [(sampling.mean(wins := (own[:, None] > theirs) * 1.0), sampling.se(wins)) for own in ours.T]
    dims = ("shift", "comparator_shift")
    return xr.Dataset(
        {
            "estimate": (dims, [row[0] for row in rows]),
            "se": (dims, [row[1] for row in rows]),
            "incremental_net_benefit": (dims, sampling.mean(ours)[:, None] - sampling.mean(theirs)),
            "tipping_shift": tipping,
            "tipping_se": error,
        },
        dict.fromkeys(dims, grid),
        {"arm": str(new), "comparator": str(old), "wtp": threshold},
    )


def _root(gain: Any, sampling: Sampling, unit: float) -> tuple[float, float]:
    """The shift nearest to 0 at which the mean of `gain` changes sign, and its Monte Carlo error."""

    def mean(shift: float) -> float:
        return float(sampling.mean(gain(shift)))

    for end in np.outer(2.0 ** np.arange(9), [-unit, unit]).flat:
        if mean(0.0) * mean(end) <= 0:
            root = scipy.optimize.brentq(mean, 0.0, end)
            slope = (mean(root + unit / 100) - mean(root - unit / 100)) / (unit / 50)
            return root, float(sampling.se(gain(root)) / abs(slope))
    return np.nan, np.nan


def _shifted(p: Any, effect_shift: Any, cost_shift: Any) -> tuple[xr.DataArray, xr.DataArray]:
    cost, effect = p["mean_cost"], p["mean_effect"]
    if not (np.any(effect_shift) or np.any(cost_shift)):
        return cost + 0 * effect_shift, effect + 0 * effect_shift
    if "share_missing" not in p:
        raise InputError("No outcome is missing in this trial, so there is nothing to shift.")
    no_effect, no_cost, neither = (
        p["share_missing"].sel(missing=each, drop=True) for each in ("effect", "cost", "both")
    )
    response = p["cost_on_effect"] * effect_shift
    if "cost_sd" not in p:
        response = cost * np.expm1(response)
    elif "cost_zero_intercept" in p:
        response = response * scipy.special.expit(-p["cost_zero_intercept"])
    if "cost_varies" in p:
        response = response * p["cost_varies"]
    return cost + neither * response + no_cost * cost_shift, effect + no_effect * effect_shift


def _arms(p: Any) -> list[Any]:
    if not isinstance(p, Mapping) or "mean_cost" not in p or "mean_effect" not in p:
        raise InputError("These draws hold no trial model. Pass the result of hta.fit(hta.trial_model(...)).")
    return p["mean_cost"]["arm"].values.tolist()


def _arm_called(arms: list[Any], label: Any, role: str) -> Any:
    """Strategies are named by text, so "1" stands for the arm 1."""
    by_text = {str(each): each for each in arms}
    if str(label) not in by_text:
        raise unknown(role, label, arms)
    return by_text[str(label)]


def _pair(arms: list[Any], arm: Any, comparator: Any) -> tuple[Any, Any]:
    old = arms[0] if comparator is None else _arm_called(arms, comparator, "comparator")
    others = [each for each in arms if each != old]
    if not others:
        raise InputError("The trial has one arm, so there is nothing to compare.")
    return others[-1] if arm is None else _arm_called(others, arm, "arm"), old


def _for_each_arm(p: Any, name: str, given: Any) -> dict[Any, Any]:
    arms = _arms(p)
    if isinstance(given, xr.DataArray) and "arm" in given.dims:
        given = {arm: given.sel(arm=arm, drop=True) for arm in given["arm"].values.tolist()}
    if not isinstance(given, Mapping):
        return dict.fromkeys(arms, given)
    return dict.fromkeys(arms, 0.0) | {
        _arm_called(arms, arm, f"arm in {name}"): each for arm, each in given.items()
    }


def _by_arm(p: Any, name: str, given: Any) -> xr.DataArray:
    values = [xr.DataArray(checked(name, each)) for each in _for_each_arm(p, name, given).values()]
    aligned = xr.align(p["mean_cost"], *values, join="exact")[1:]
    return xr.concat(aligned, "arm", coords="minimal", compat="override", join="exact").assign_coords(
        arm=_arms(p)
    )
