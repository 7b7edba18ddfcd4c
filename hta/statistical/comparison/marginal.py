"""Marginal likelihoods, Bayes factors and posterior model probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.arguments import Floats
from ...core.errors import InputError
from ...core.mixture import ModelWeights, model_weights
from ..built_in import is_model
from ..fitted import fit_of
from ..fitting import Fit, fit
from .bridge import log_constant
from .checks import observed_values, require_models, require_same_data


@dataclass(frozen=True)
class MarginalLikelihood:
    """The probability of the data under a model, averaged over its prior.

    `marginal_likelihood` gives one. To compare a model that was fitted elsewhere, make one yourself and pass
    it in the model's place.

    Args:
        log: The natural logarithm of p(data | model).
        se: The Monte Carlo standard error of `log`.
        method: How it was found: "exact", "bridge sampling" or "given".
        observations: The data, if they are known, so that models of different data can be refused.

    Examples:
        >>> given = hta.comparison.MarginalLikelihood(log=np.log(0.25))
        >>> round(given.value, 2)
        0.25
    """

    log: float
    se: float = 0.0
    method: str = "given"
    observations: Floats | None = field(default=None, repr=False, compare=False)

    @property
    def value(self) -> float:
        """p(data | model) itself. With many data it may be too small to tell from 0, so prefer `log`."""
        return float(np.exp(self.log))


def marginal_likelihood(source: Any, *, seed: int = 1) -> MarginalLikelihood:
    """How probable were the data under this model, before they were seen?

    This is the likelihood averaged over the prior. It depends on the priors however many data there are, so
    they must be proper and meant. It is exact for a conjugate model from `hta.models`, and for a model with
    nothing to sample. Otherwise it comes from bridge sampling (Meng and Wong 1996).

    Args:
        source: A PyMC model, or its θ from `hta.fit` in this process.
        seed: Fixes the random numbers, if the model has to be fitted.

    Returns:
        The log marginal likelihood `log`, its Monte Carlo standard error `se`, and the `method`.

    Examples:
        Under a uniform prior, each count of events from 0 to 9 among 9 people is equally probable.

        >>> trial = pd.DataFrame({"events": [3], "n": [9]})  # invented
        >>> model = hta.models.proportions(trial, prior=hta.dist.beta(alpha=1, beta=1))
        >>> found = hta.comparison.marginal_likelihood(model)
        >>> round(found.value, 3), found.method
        (0.1, 'exact')
    """
    from ..engine.structure import Structure
    from ..models.record import exact_record

    if isinstance(source, MarginalLikelihood):
        return source
    structure = Structure(source) if is_model(source) else fit_of(source).structure
    structure.require_roles()
    if set(structure.likelihood).isdisjoint(structure.terms):
        raise InputError("A marginal likelihood needs a model with data.")
    observations = observed_values(structure)

    exact = exact_record(structure)
    if exact and exact.vague:
        raise InputError(
            "This model has a default prior that is only meant to be vague, and a Bayes factor would "
            "depend on how vague. State its priors, or compare predictions with hta.comparison.compare."
        )
    if exact and exact.log_marginal is not None:
        return MarginalLikelihood(exact.log_marginal, 0.0, "exact", observations)
    if not structure.sampled:
        with structure.using_data():
            return MarginalLikelihood(structure.constant_logp(), 0.0, "exact", observations)

    theta = fit(source, seed=seed) if is_model(source) else source
    log, se = _by_bridge_sampling(fit_of(theta))
    return MarginalLikelihood(log, se, "bridge sampling", observations)


def bayes_factor(first: Any, second: Any, *, seed: int = 1) -> xr.Dataset:
    """How many times more probable are the data under the first model than under the second?

    This is the ratio of their marginal likelihoods. It turns the prior odds of the models into their
    posterior odds (Kass and Raftery 1995).

    Args:
        first: A PyMC model, its θ from `hta.fit` in this process, or a `MarginalLikelihood`.
        second: Another, for the same observations.
        seed: Fixes the random numbers of any model that has to be fitted.

    Returns:
        `estimate` and its Monte Carlo standard error `se`. Above 1, the data favour `first`.

    Examples:
        Four events among four people have a probability of 1 / 5 if the risk is uniform, and of 1 / 16 if
        the risk is one half.

        >>> trial = pd.DataFrame({"events": [4], "n": [4]})  # invented
        >>> any_risk = hta.models.proportions(trial, prior=hta.dist.beta(alpha=1, beta=1))
        >>> one_half = hta.comparison.point_null(any_risk, "p", 0.5)
        >>> round(float(hta.comparison.bayes_factor(any_risk, one_half).estimate), 2)
        3.2
    """
    table = model_probabilities({"second": second, "first": first}, seed=seed)
    estimate = table.loc["first", "bayes_factor"]
    se_of_log = np.hypot(table.loc["second", "se"], table.loc["first", "se"])
    return xr.Dataset({"estimate": estimate, "se": estimate * se_of_log})


def model_probabilities(
    models: Mapping[str, Any], prior: ModelWeights | None = None, *, seed: int = 1
) -> pd.DataFrame:
    """How probable is each model, now that the data have been seen?

    By Bayes's rule, that is in proportion to its prior probability times its marginal likelihood. It takes
    for granted that one of the models is right.

    Args:
        models: Two or more, by name, for the same observations. Each is a PyMC model, its θ from `hta.fit` in
            this process, or a `MarginalLikelihood`.
        prior: The models' prior probabilities, by name or in the same order. By default they are equal.
        seed: Fixes the random numbers of any model that has to be fitted.

    Returns:
        A row for each model: `log_marginal_likelihood` and its Monte Carlo standard error `se`,
        `bayes_factor` against the first model, `prior`, the posterior `probability` and its standard error
        `probability_se`, and `method`.

    Examples:
        The marginal likelihoods here are 1 / 5 and 1 / 16, so the probabilities are 16 / 21 and 5 / 21.

        >>> trial = pd.DataFrame({"events": [4], "n": [4]})  # invented
        >>> any_risk = hta.models.proportions(trial, prior=hta.dist.beta(alpha=1, beta=1))
        >>> models = {"Any risk": any_risk, "One half": hta.comparison.point_null(any_risk, "p", 0.5)}
        >>> hta.comparison.model_probabilities(models)["probability"].round(3).tolist()
        [0.762, 0.238]
    """
    require_models(models)
    if prior is None:
        prior_probability = np.full(len(models), 1 / len(models))
    else:
        prior_probability = model_weights(list(models), prior)

    marginals = {name: marginal_likelihood(model, seed=seed) for name, model in models.items()}
    require_same_data({name: each.observations for name, each in marginals.items()})
    log_marginal = np.array([each.log for each in marginals.values()], dtype=float)
    se = np.array([each.se for each in marginals.values()], dtype=float)

    with np.errstate(divide="ignore", over="ignore"):
        probability = scipy.special.softmax(log_marginal + np.log(prior_probability))
        against_first = np.exp(log_marginal - log_marginal[0])
    # The delta method: these are the slopes of each probability in each log marginal likelihood.
    slopes = np.diag(probability) - np.outer(probability, probability)
    columns = {
        "log_marginal_likelihood": log_marginal,
        "se": se,
        "bayes_factor": against_first,
        "prior": prior_probability,
        "probability": probability,
        "probability_se": np.sqrt(slopes**2 @ se**2),
        "method": [each.method for each in marginals.values()],
    }
    return pd.DataFrame(columns, pd.Index(list(models), name="model"))


def _by_bridge_sampling(fitted: Fit) -> tuple[float, float]:
    """The log marginal likelihood of a fit, and its standard error."""
    structure = fitted.structure
    log, se = log_constant(fitted)
    if not structure.constraints and all(structure.is_drawable(each) for each in structure.sampled):
        return log, se
    # A Potential or an ordering leaves the prior with a constant of its own, which must be divided out.
    prior_log, prior_se = log_constant(fit_of(fitted.refit(observed=False)))
    return log - prior_log, float(np.hypot(se, prior_se))
