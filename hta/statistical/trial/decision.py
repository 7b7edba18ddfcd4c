"""From a fitted trial to a decision, with pattern-mixture departures from missing at random.

A pattern-mixture analysis supposes that the missing outcomes differ by some shift from what the model
predicts for them. An arm's mean then moves by the shift times the share of the arm that lacks the outcome, so
no new fit is needed.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import Floats, threshold
from ...core.curves.layout import checked
from ...core.direction import Direction, sign_of
from ...core.draws import draw_weights
from ...core.errors import InputError, listing, unknown
from ...core.labels import Value
from ...core.monte_carlo import Sampling
from ...core.origin import TrialForm, last_recorded
from ...core.outcome import Outcome
from ...core.psa import PSA
from ..dist.base import Distribution
from ..regression.draws import Parameters, theta_of
from .evidence import WITH_DIRECTION

# One shift for all arms, or a dict by arm. A DataArray may also be over `arm`.
Shift: TypeAlias = Value | Mapping[Any, Value]
UncertainShift: TypeAlias = Value | Distribution | Mapping[Any, Value | Distribution]

MAX_SHIFTS = 201
DEFAULT_SHIFTS = 41
# The next two are in units of the shift that moves an arm's mean by one posterior standard deviation.
LEAST_REACH = 4  # of the default shifts, on each side of 0
SEARCH_REACHES = (1, 2, 4, 8, 16, 32, 64, 128, 256)  # of the search for the tipping point, in turn
# The default shifts reach this many times as far as the tipping point.
BEYOND_TIPPING_POINT = 1.3


class _Means(NamedTuple):
    cost: xr.DataArray
    effect: xr.DataArray


def outcomes(
    p: Parameters | PSA, *, effect_shift: Shift = 0.0, cost_shift: Shift = 0.0
) -> dict[str, Outcome]:
    """Each arm's cost and effect within the trial. This is an economic function, or part of a larger one.

    Args:
        p: The parameters of a fitted `trial_model`: the `p` of an economic function, θ or a PSA.
        effect_shift: How much the missing effects exceed what missing at random implies: a number, a
            DataArray over draws, or a dict of these by arm. Costs that are missing with them follow.
        cost_shift: The same for the missing costs, in money.

    Returns:
        An `Outcome` for each arm, by its name as text.

    Examples:
        The arms of this invented trial cost 1,000 and 2,000. The economic function adds 500 after the trial.

        >>> patients = pd.DataFrame({"arm": ["Old", "New"] * 100, "cost": [800, 1800, 1200, 2200] * 50})
        >>> patients["effect"] = [0.5, 0.6, 0.5, 0.6, 0.7, 0.8, 0.7, 0.8, np.nan, np.nan] * 20
        >>> theta = hta.fit(hta.trial_model(patients))
        >>> def economics(p):
        ...     return {arm: within + hta.Outcome(cost=500) for arm, within in hta.trial.outcomes(p).items()}
        >>> hta.evaluate(economics, theta).means()["cost"].round(-2).to_dict()
        {'Old': 1500.0, 'New': 2500.0}
    """
    p = theta_of(p)
    effect_shifts = _over_arms(p, "effect_shift", effect_shift)
    cost_shifts = _over_arms(p, "cost_shift", cost_shift)
    cost, effect = _shifted_means(p, effect_shifts, cost_shifts)
    # "higher" is left unsaid, so that the economic function can still call `lower_is_better`.
    better: Direction | None = "lower" if _direction(p) == "lower" else None
    return {
        str(arm): Outcome(cost.isel(arm=i, drop=True), effect.isel(arm=i, drop=True), better=better)
        for i, arm in enumerate(_arms(p))
    }


def psa(
    theta: xr.Dataset | PSA,
    *,
    effect_shift: UncertainShift = 0.0,
    cost_shift: UncertainShift = 0.0,
    seed: int = 1,
) -> PSA:
    """The probabilistic sensitivity analysis (PSA) within the trial, for any decision analysis.

    Args:
        theta: The fit of a `trial_model`, or a θ or PSA that includes it.
        effect_shift: How much the missing effects exceed what missing at random implies, as for `outcomes`.
            It may also be a distribution, which is drawn for each arm apart.
        cost_shift: The same for the missing costs, in money.
        seed: Fixes the draws of a shift that is a distribution.

    Returns:
        A PSA with a strategy for each arm. An uncertain shift is among its parameters.

    Examples:
        In this invented trial the mean effects are 0.6 and 0.7, and a fifth of the effects are missing. If
        those of "New" were 0.5 lower than the rest, its mean would fall by 0.1.

        >>> patients = pd.DataFrame({"arm": ["Old", "New"] * 100, "cost": [800, 1800, 1200, 2200] * 50})
        >>> patients["effect"] = [0.5, 0.6, 0.5, 0.6, 0.7, 0.8, 0.7, 0.8, np.nan, np.nan] * 20
        >>> theta = hta.fit(hta.trial_model(patients))
        >>> hta.trial.psa(theta).means()["effect"].round(2).to_dict()
        {'Old': 0.6, 'New': 0.7}
        >>> hta.trial.psa(theta, effect_shift={"New": -0.5}).means()["effect"].round(1).to_dict()
        {'Old': 0.6, 'New': 0.6}
    """
    theta = theta_of(theta)
    shifts = {}
    for name, given in {"effect_shift": effect_shift, "cost_shift": cost_shift}.items():
        by_arm = _dict_by_arm(theta, name, given)
        for arm, shift in by_arm.items():
            if isinstance(shift, Distribution):
                drawn = shift.sample(theta.sizes["draw"], seed=seed, name=f"{name}[{arm}]")
                by_arm[arm] = drawn.drop_vars("draw", errors="ignore")
        shifts[name] = _over_arms(theta, name, by_arm)
    cost, effect = _shifted_means(theta, shifts["effect_shift"], shifts["cost_shift"])
    uncertain = {name: shift for name, shift in shifts.items() if "draw" in shift.dims}
    cost, effect = cost.rename(arm="strategy"), effect.rename(arm="strategy")
    return PSA(cost, effect, theta.assign(uncertain), better=_direction(theta))


def tipping_point(
    theta: xr.Dataset | PSA,
    wtp: float,
    *,
    arm: Any = None,
    comparator: Any = None,
    shifts: ArrayLike | None = None,
) -> xr.Dataset:
    """How far must the missing effects depart from missing at random to change the decision?

    This compares two arms within the trial, as the missing effects of each are shifted.
    `hta.plots.tipping_point` draws the result.

    Args:
        theta: The fit of a `trial_model`, or a θ or PSA that includes it.
        wtp: One threshold, in money for a unit of effect.
        arm: The arm to judge; by default the last.
        comparator: The arm to compare it with; by default the first.
        shifts: The shifts to try in each arm, in units of effect. By default they reach past the tipping
            point on both sides of 0.

    Returns:
        Over `shift` in the arm and `comparator_shift`: the probability that the arm has the greater net
        benefit (`estimate`, with its Monte Carlo standard error `se`) and the expected
        `incremental_net_benefit`. `tipping_shift` is the shift in the arm alone at which that is zero, with
        `tipping_se`; NaN if there is none nearby. The `arm`, `comparator`, `wtp` and `better` are
        coordinates.

    Examples:
        In this invented trial "New" costs 1,000 more and gains 0.1, so at 20,000 it has 0.05 to spare. A
        fifth of its effects are missing, and they would have to be about 0.05 / 0.2 worse.

        >>> patients = pd.DataFrame({"arm": ["Old", "New"] * 100, "cost": [800, 1800, 1200, 2200] * 50})
        >>> patients["effect"] = [0.5, 0.6, 0.5, 0.6, 0.7, 0.8, 0.7, 0.8, np.nan, np.nan] * 20
        >>> analysis = hta.trial.tipping_point(hta.fit(hta.trial_model(patients)), 20_000)
        >>> analysis["arm"].item(), -0.26 < float(analysis["tipping_shift"]) < -0.23
        ('New', True)
    """
    theta = theta_of(theta)
    wtp = threshold(wtp)
    arm, comparator = _arms_to_compare(_arms(theta), arm, comparator)
    unit = _unit_of_shift(theta, [arm, comparator])
    better = _direction(theta)
    is_mcmc = "chain" in theta.coords
    sampling = Sampling.of(theta["mean_effect"].values, weights=draw_weights(theta), mcmc=is_mcmc)

    def net_benefit(of_arm: Any, shift: Value) -> Floats:
        cost, effect = _shifted_means(theta.sel(arm=of_arm, drop=True), shift, 0.0)
        return (wtp * sign_of(better) * effect - cost).transpose("draw", ...).values

    def incremental_net_benefit(shift: float) -> Floats:
        return net_benefit(arm, shift) - net_benefit(comparator, 0.0)

    tipping_shift, tipping_se = _nearest_root(incremental_net_benefit, sampling, unit)

    # The net benefits are over (draw, shift). Taking one of the arm's shifts at a time bounds the memory.
    grid = _shift_grid(shifts, unit, tipping_shift)
    of_arm = net_benefit(arm, xr.DataArray(grid, dims="shift"))
    of_comparator = net_benefit(comparator, xr.DataArray(grid, dims="shift"))
    probabilities = []
    errors = []
    for at_one_shift in of_arm.T:
        is_better = (at_one_shift[:, None] > of_comparator).astype(float)
        probabilities.append(sampling.mean(is_better))
        errors.append(sampling.se(is_better))

    dims = ("shift", "comparator_shift")
    return xr.Dataset(
        {
            "estimate": (dims, probabilities),
            "se": (dims, errors),
            "incremental_net_benefit": (dims, sampling.mean(of_arm)[:, None] - sampling.mean(of_comparator)),
            "tipping_shift": tipping_shift,
            "tipping_se": tipping_se,
        },
        {"shift": grid, "comparator_shift": grid, "arm": str(arm), "comparator": str(comparator), "wtp": wtp},
    ).assign_coords(better=better)


def _unit_of_shift(theta: xr.Dataset, arms: list[Any]) -> float:
    """The least shift that moves the mean effect of one of these arms by its posterior standard deviation."""
    if "share_missing" not in theta or not theta["share_missing"].sel(missing="effect", arm=arms).any():
        raise InputError(f"No effect is missing in {listing(arms)}, so there is nothing to shift.")
    share_missing = theta["share_missing"].sel(missing="effect").mean("draw")
    by_arm = theta["mean_effect"].std("draw") / share_missing
    return float(by_arm.sel(arm=arms).min())


def _shift_grid(shifts: ArrayLike | None, unit: float, tipping_shift: float) -> Floats:
    """The user's shifts, or by default an even grid that shows the tipping point."""
    if shifts is None:
        reach = max(LEAST_REACH * unit, BEYOND_TIPPING_POINT * np.nan_to_num(abs(tipping_shift)))
        shifts = np.linspace(-reach, reach, DEFAULT_SHIFTS)
    grid = np.asarray(shifts, dtype=float)
    if grid.ndim != 1 or not 2 <= len(grid) <= MAX_SHIFTS or not np.isfinite(grid).all():
        raise InputError(f"shifts must be a list of 2 to {MAX_SHIFTS} finite numbers.")
    return grid


def _nearest_root(
    draws_at: Callable[[float], Floats], sampling: Sampling, unit: float
) -> tuple[float, float]:
    """The shift nearest to 0 at which the mean of some draws changes sign, and its Monte Carlo error."""

    def mean(shift: float) -> float:
        return float(sampling.mean(draws_at(shift)))

    unshifted = mean(0.0)
    for end in _ever_further(unit):
        if unshifted * mean(end) <= 0:
            root = scipy.optimize.brentq(mean, 0.0, end)
            # An error in the mean moves the root by that error divided by the slope.
            step = unit / 100
            slope = (mean(root + step) - mean(root - step)) / (2 * step)
            return root, float(sampling.se(draws_at(root)) / abs(slope))
    return np.nan, np.nan


def _ever_further(unit: float) -> Iterator[float]:
    """Shifts on each side of 0 in turn."""
    for reach in SEARCH_REACHES:
        yield -reach * unit
        yield reach * unit


def _shifted_means(p: Parameters, effect_shift: Value, cost_shift: Value) -> _Means:
    """The arm means, when the missing outcomes are shifted."""
    cost, effect = p["mean_cost"], p["mean_effect"]
    if not np.any(effect_shift) and not np.any(cost_shift):
        # Adding the zeros still gives the means any dimensions that the shift has.
        return _Means(cost + effect_shift, effect + effect_shift)
    if "share_missing" not in p:
        raise InputError("No outcome is missing in this trial, so there is nothing to shift.")
    without_effect = p["share_missing"].sel(missing="effect", drop=True)
    without_cost = p["share_missing"].sel(missing="cost", drop=True)
    without_both = p["share_missing"].sel(missing="both", drop=True)
    # An observed cost stays as it is, so only a cost that is missing with its effect follows that effect.
    following = _change_in_cost(p, effect_shift) if np.any(effect_shift) else effect_shift
    return _Means(
        cost + without_both * following + without_cost * cost_shift,
        effect + without_effect * effect_shift,
    )


def _change_in_cost(p: Parameters, effect_shift: Value) -> xr.DataArray:
    """How much a patient's expected cost changes with their effect, by the regression of cost on effect."""
    form = _trial_form(p)
    in_location = p["cost_on_effect"] * effect_shift
    if form.cost_link == "log":
        change = p["mean_cost"] * np.expm1(in_location)
    elif form.zero_cost_hurdle:
        share_with_costs = scipy.special.expit(-p["cost_zero_intercept"])
        change = in_location * share_with_costs
    else:
        change = in_location
    return change * p["cost_varies"] if form.constant_cost_arm else change


def _trial_form(p: Parameters) -> TrialForm:
    """The form of the trial's model. Any of its variables records it, and a scenario may replace some."""
    for name in ("cost_on_effect", "mean_cost", "mean_effect", "share_missing"):
        values = p[name]
        form = last_recorded(values).trial if isinstance(values, xr.DataArray) else None
        if form is not None:
            return form
    raise InputError(
        "A shift in the missing effects carries over to costs by the form of the trial's model, and these "
        "draws have no record of one form. Use the draws of one hta.fit(hta.trial_model(...)), as they are "
        "or through hta.save and hta.load."
    )


def _direction(p: Parameters) -> Direction:
    """Which way the trial's effect is better."""
    variables = [p[name] for name in WITH_DIRECTION if name in p and isinstance(p[name], xr.DataArray)]
    return "lower" if any(last_recorded(each).better == "lower" for each in variables) else "higher"


def _arms(p: Parameters) -> list[Any]:
    """The labels of the trial's arms."""
    if not isinstance(p, Mapping) or "mean_cost" not in p or "mean_effect" not in p:
        raise InputError("These draws hold no trial model. Pass the result of hta.fit(hta.trial_model(...)).")
    return p["mean_cost"]["arm"].values.tolist()


def _arm_called(arms: list[Any], label: Any, role: str) -> Any:
    """The arm with a label. Strategies are named by text, so "1" stands for the arm 1."""
    by_text = {str(arm): arm for arm in arms}
    if str(label) not in by_text:
        raise unknown(role, label, arms)
    return by_text[str(label)]


def _arms_to_compare(arms: list[Any], arm: Any, comparator: Any) -> tuple[Any, Any]:
    """The arm and its comparator: those named, or else the last and the first."""
    comparator = arms[0] if comparator is None else _arm_called(arms, comparator, "comparator")
    others = [each for each in arms if each != comparator]
    if not others:
        raise InputError("The trial has one arm, so there is nothing to compare.")
    arm = others[-1] if arm is None else _arm_called(others, arm, "arm")
    return arm, comparator


def _dict_by_arm(p: Parameters, name: str, given: UncertainShift) -> dict[Any, Any]:
    """The shift called `name` for each arm, in the arms' order. An arm that is not named has none."""
    arms = _arms(p)
    if isinstance(given, xr.DataArray) and "arm" in given.dims:
        given = {arm: given.sel(arm=arm, drop=True) for arm in given["arm"].values.tolist()}
    if not isinstance(given, Mapping):
        return dict.fromkeys(arms, given)
    by_arm: dict[Any, Any] = dict.fromkeys(arms, 0.0)
    for label, shift in given.items():
        by_arm[_arm_called(arms, label, f"arm in {name}")] = shift
    return by_arm


def _over_arms(p: Parameters, name: str, given: Shift) -> xr.DataArray:
    """The shift called `name` as one checked array over `arm`, and over `draw` if it is uncertain."""
    shifts = [xr.DataArray(checked(name, shift)) for shift in _dict_by_arm(p, name, given).values()]
    _, *aligned = xr.align(p["mean_cost"], *shifts, join="exact")
    over_arms = xr.concat(aligned, "arm", coords="minimal", compat="override", join="exact")
    return over_arms.assign_coords(arm=_arms(p))
