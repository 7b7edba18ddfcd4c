"""The joint model of costs and effects in a trial."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from ...core.columns import require
from ...core.direction import Direction
from ...core.errors import InputError, listing
from ..regression.design import Columns, as_list
from .evidence import Trial, read_trial

if TYPE_CHECKING:
    from .graph import TrialModel


def trial_model(
    frame: pd.DataFrame,
    arm: Hashable = "arm",
    cost: Hashable = "cost",
    effect: Hashable = "effect",
    *,
    better: Direction | None = None,
    patient: Columns = None,
    cost_family: str | None = None,
    effect_family: str = "normal",
    effect_range: tuple[float, float] = (0.0, 1.0),
    structural: bool = False,
    baseline: Columns = None,
    baseline_cost: Columns = None,
    covariates: Columns = None,
    site: Hashable | None = None,
    selection: Mapping[str, Any] | None = None,
    shared: Sequence[str] = (),
    priors: Mapping[str, Any] | None = None,
) -> "TrialModel":
    """A model of each patient's effect, and of their cost given that effect, for a trial-based analysis.

    Fit it with `hta.fit`, and pass the fit to `hta.trial.psa`. With x the covariates, the model is

        link(E[effect]) = effect_intercept[arm] + effect_slope · x
        link(E[cost | effect]) = cost_intercept[arm] + cost_slope · x + cost_on_effect[arm] (effect − centre)

    The arm means are on the natural scale, averaged over the effect and over the covariates x of everyone
    randomised. Empty cells are missing at random, given the arm, the covariates and the other outcome.

    Args:
        frame: A row for each patient randomised.
        arm: The column of arms.
        cost: The column of each patient's total cost.
        effect: The column of each patient's effect, such as quality-adjusted life years (QALYs).
        better: "lower" for an effect of which less is better. By default it is "higher", unless the effect's
            column is named after such a measure, as "DALYs" is.
        patient: The column or columns that identify a patient, to check that none has two rows. By default
            any with a name such as "id" or "subject"; False for no check.
        cost_family: "normal", "gamma" or "lognormal". The default is the normal, whose arm means and their
            intervals hold whatever shape the costs have. The others are right only where they fit. Costs
            below 0, and priors for the cost's parameters, need it to be stated.
        effect_family: "normal", "beta" or "gamma". Values at an end of a family's range, such as costs of 0
            and QALYs of 1, get a hurdle: a probability of their own.
        effect_range: The lowest and highest possible effect, for the beta family and for `structural`.
        structural: Give zero costs and effects at the ends of `effect_range` a hurdle under any family.
        baseline: Columns that adjust the effect, such as baseline utility.
        baseline_cost: Columns of earlier costs, which adjust the cost.
        covariates: Columns that adjust both. Text and categorical columns are categories.
        site: A column of sites or clusters, which get random intercepts.
        selection: For data missing not at random, the change in the log odds of being missing for each
            unit of the outcome, as in `{"effect": -5}`: a number or a distribution.
        shared: Parameters that all arms have in common, such as "cost_on_effect" or "effect_sd".
        priors: Distributions from `hta.dist`, or numbers that fix a parameter, by its name in θ.

    Returns:
        A PyMC model. Its fit holds `mean_cost` and `mean_effect` over `draw` and `arm`.

    Examples:
        The arms of this invented trial have mean costs of 1,000 and 2,000, and a fifth of the effects are
        missing.

        >>> patients = pd.DataFrame({"arm": ["Old", "New"] * 100, "cost": [800, 1800, 1200, 2200] * 50})
        >>> patients["effect"] = [0.5, 0.6, 0.5, 0.6, 0.7, 0.8, 0.7, 0.8, np.nan, np.nan] * 20
        >>> theta = hta.fit(hta.trial_model(patients))
        >>> theta["mean_cost"].mean("draw").round(-2).to_series().to_dict()
        {'Old': 1000.0, 'New': 2000.0}
        >>> theta["mean_effect"].mean("draw").round(2).to_series().to_dict()
        {'Old': 0.6, 'New': 0.7}
    """
    trial = read_trial(
        frame,
        arm=arm,
        cost=cost,
        effect=effect,
        better=better,
        patient=patient,
        cost_family=cost_family or "normal",
        effect_family=effect_family,
        effect_range=effect_range,
        structural=structural,
        baseline=baseline,
        baseline_cost=baseline_cost,
        covariates=covariates,
        site=site,
        selection=selection,
    )
    if cost_family is None:
        _require_no_need_of_family(frame, trial, priors)

    from .graph import build  # PyMC is slow to import, so it waits until it is needed.

    return build(trial, [str(name) for name in as_list(shared)], priors)


def _require_no_need_of_family(frame: pd.DataFrame, trial: Trial, priors: Mapping[str, Any] | None) -> None:
    """Stop at what has a meaning only under a family of costs that the user has chosen."""
    expected = "at least 0. Correct it, or choose cost_family='normal' if costs can be negative"
    require(frame, trial.cost.column, ~(trial.cost.values < 0), expected)
    names = list(priors) if isinstance(priors, Mapping) else []
    of_costs = [name for name in names if str(name).startswith("cost_")]
    if of_costs:
        raise InputError(
            f"The prior of {listing(of_costs)} depends on the family of the costs. It is on the scale of "
            "money under cost_family='normal', and of its log under 'gamma' or 'lognormal'. State one."
        )
