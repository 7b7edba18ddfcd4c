"""From a table of studies to a PyMC model."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...core.arguments import choice
from ...core.errors import InputError, ModelWarning, listing
from ..dist.families import Normal
from . import design
from .evidence import Arms, Network
from .priors import Priors, TauPrior
from .quality import Weights, study_weights, uninformative
from .reading import Columns, Rows

FAMILIES = {
    "normal": {"identity": "normal"},
    "binomial": {"logit": "logit", "cloglog": "cloglog"},
    "poisson": {"log": "poisson"},
}
MEASURES = {"logit": "log odds ratio", "cloglog": "log hazard ratio", "poisson": "log rate ratio"}
LOG_RATIOS = (*MEASURES.values(), "log risk ratio", "log ratio")
DIFFERENCES = ("mean difference", "standardised mean difference", "risk difference")
DIRECTIONS: tuple[Literal["lower", "higher"], ...] = ("lower", "higher")
FEWEST_SPARE_CONTRASTS = 3


def network_meta_analysis(
    frame: pd.DataFrame,
    *,
    likelihood: str = "normal",
    link: str | None = None,
    effects: str = "random",
    reference: Hashable | None = None,
    name: str = "",
    measure: str | None = None,
    better: str | None = None,
    covariates: str | Sequence[str] | Mapping[str, float] = (),
    predictive: bool = False,
    weights: Weights | None = None,
    grades: Mapping[str, float] | None = None,
    weighting: str = "heterogeneity",
    bias: str | None = None,
    bias_sd: str | None = None,
    effect_prior: Normal | None = None,
    beta_prior: Normal | None = None,
    tau_prior: TauPrior | None = None,
    study: str = "study",
    treatment: str = "treatment",
    mean: str = "mean",
    se: str = "se",
    events: str = "events",
    n: str = "n",
    exposure: str | None = None,
    versus: str | None = None,
    base_variance: str | None = None,
    ratio: str | None = None,
    lower: str = "lower",
    upper: str = "upper",
    level: float = 0.95,
) -> Any:
    """A meta-analysis of two or more treatments, as a `pm.Model` for `hta.fit`.

    Arm k of study i has the linear predictor `mu[i] + delta[i, k]`, with a flat prior on `mu[i]`. The
    expected `delta[i, k]` is `d[treatment of k] - d[treatment of the first arm]`. Under random effects a
    study's deltas are normal around that, with variance `tau² / weight` and half of it as covariance.
    θ holds `d` over `treatment`, 0 for the reference, and where they apply `tau`, `beta` and `d_new`.

    Args:
        frame: A row for each arm, or with `versus` a row for each contrast.
        likelihood: "normal", "binomial" or "poisson".
        link: For binomial data, "logit" (the default) or "cloglog".
        effects: "random" or "fixed".
        reference: The treatment whose `d` is 0; by default the first.
        name: A prefix for variables and dimensions (`pfs_d`, `pfs_treatment`), so that networks combine.
        measure: What normal data measure, such as "log hazard ratio"; by default "mean difference".
        better: Whether "lower" or "higher" effects are better, for ranks.
        covariates: Columns with one value for each study. Each adds `beta * (value - centre)` to the effect
            of every treatment against the reference. The centre is the mean over studies, or as in a dict.
        predictive: Add `d_new`, the true effects in a new study of weight 1.
        weights: From 0 to 1 for each study: a column, or a dict by study.
        grades: The weight for each rating, such as GRADE's, when the column `weights` holds ratings.
        weighting: "heterogeneity" divides a study's between-study variance by its weight. "likelihood"
            raises its likelihood to that power.
        bias: A column with the expected bias in each row's result, on the scale of `d`. Empty is 0.
        bias_sd: A column with the standard deviation of that bias.
        effect_prior: A `hta.dist.normal` for `d`: one for all treatments, or labelled by treatment.
        beta_prior: The same for `beta`.
        tau_prior: A `hta.dist.uniform`, `normal` (cut at 0) or `lognormal`.
        study: The column that names the study.
        treatment: The column that names the treatment.
        mean: Normal data: the arm's mean, or the contrast.
        se: Its standard error.
        events: Counts: the number of events.
        n: Binomial data: the number of patients.
        exposure: Person-time for Poisson data ("exposure" by default), or follow-up under "cloglog".
        versus: Contrasts: the comparator. A study in which it is empty has a row for each arm.
        base_variance: Contrasts of a multi-arm study: the variance of the comparator's arm.
        ratio: Contrasts: a ratio as published, in place of `mean` and `se`.
        lower: The lower end of that ratio's interval.
        upper: Its upper end.
        level: The level of that interval.
    """
    links = FAMILIES[choice("likelihood", likelihood, FAMILIES)]
    family = links[choice(f"link for {likelihood} data", link or next(iter(links)), links)]
    random = choice("kind of effects", effects, ("fixed", "random")) == "random"
    weighting = choice("weighting", weighting, ("heterogeneity", "likelihood"))
    _refuse(family != "normal", "needs likelihood='normal'", versus=versus, ratio=ratio, measure=measure)
    _refuse(family in ("normal", "logit"), "needs Poisson data or link='cloglog'", exposure=exposure)
    _refuse(
        versus is None, "needs the comparator's column as versus=", ratio=ratio, base_variance=base_variance
    )
    _refuse(not random, "needs effects='random'", tau_prior=tau_prior, predictive=predictive or None)
    _refuse(not len(covariates), "needs covariates", beta_prior=beta_prior)
    _refuse(
        not random and weighting == "heterogeneity",
        "would have no between-study variance to widen. Use effects='random' or weighting='likelihood'",
        weights=weights,
    )
    if name and not (isinstance(name, str) and name.isidentifier() and name[0] != "_"):
        raise InputError(
            f"name must be letters, digits and underscores and start with a letter, not {name!r}."
        )
    measures = LOG_RATIOS if ratio else DIFFERENCES + LOG_RATIOS
    measure = MEASURES.get(family) or choice(
        "measure", measure or (ratio and "log ratio") or measures[0], measures
    )

    columns = Columns(
        study, treatment, mean, se, events, n, exposure, versus, base_variance, ratio, lower, upper, level,
        bias, bias_sd,
    )  # fmt: skip
    rows = Rows(frame, columns, reference)
    arms, quality = rows.arms(family), study_weights(rows, weights, grades)
    left_out = uninformative(arms, quality)
    kept = ~np.isin(np.arange(len(rows.studies)), list(left_out))
    if not kept.any():
        raise InputError(f"No study carries information: of the first, {left_out[0]}.")
    arms = arms.of_studies(kept)
    centred, centres = _covariates(rows, covariates, kept)
    unit = None if measure in LOG_RATIOS else _unit(arms)
    network = Network(
        name=name,
        arms=arms,
        treatments=rows.treatments,
        studies=rows.studies[kept],
        left_out={rows.studies[index]: reason for index, reason in left_out.items()},
        family=family,
        measure=measure,
        random=random,
        predictive=predictive,
        weights=quality[kept],
        grades=dict(grades or {}),
        weighting=weighting if random else "likelihood",
        covariates=centred,
        centres=centres,
        priors=Priors.of(unit, rows.treatments, centred, effect_prior, beta_prior, tau_prior),
        better=None if better is None else choice("direction for better", better, DIRECTIONS),
    )
    _check(network, default_tau=tau_prior is None)
    from .model import build

    return build(network)


def _refuse(unusable: bool, reason: str, **options: object) -> None:
    for option, value in options.items():
        if unusable and value is not None:
            raise InputError(f"The option {option} {reason}.")


def _covariates(
    rows: Rows, covariates: str | Sequence[str] | Mapping[str, float], kept: np.ndarray
) -> tuple[pd.DataFrame, dict[str, float]]:
    names = [covariates] if isinstance(covariates, str) else list(covariates)
    table = pd.DataFrame({name: rows.of_study(name)[kept] for name in names}, rows.studies[kept], dtype=float)
    stated = pd.Series(covariates if isinstance(covariates, Mapping) else table.mean())
    centres = pd.to_numeric(stated, errors="coerce").astype(float)
    if not (finite := np.isfinite(centres)).all():
        raise InputError(
            f"The centre of covariate {listing(centres.index[~finite])} must be a finite number."
        )
    return table - centres, centres.to_dict()


def _unit(arms: Arms) -> float:
    """The largest difference between two arms of a study, or the largest standard error if that is more."""
    highest, lowest = (each.reduceat(arms["mean"], arms.starts) for each in (np.maximum, np.minimum))
    return float(max((highest - lowest).max(), np.sqrt(2 * arms["variance"].max())))


def _check(network: Network, *, default_tau: bool) -> None:
    design.require_connected(network)
    if network.centres and not design.identified(network):
        raise InputError(
            f"The studies cannot tell the effect of {listing(network.centres)} from the treatment effects. "
            f"A covariate must vary among studies of the reference, {listing(network.treatments[:1])}, that "
            "make the same comparison, and not in step with another covariate."
        )
    for study, reason in network.left_out.items():
        message = f"Study {str(study)!r} is left out: {reason}, so it says nothing about relative effects."
        warnings.warn(message, ModelWarning, stacklevel=3)
    spare = len(network.arms) - len(network.studies) - len(network.treatments) + 1 - len(network.centres)
    if network.random and default_tau and spare < FEWEST_SPARE_CONTRASTS:
        warnings.warn(
            f"The network has {spare} contrasts more than it has effects, too few to estimate tau, so the "
            f"width of every interval rests on its default prior, {network.priors.tau!r}. State a tau_prior "
            "or use effects='fixed'.",
            ModelWarning,
            stacklevel=3,
        )
