"""Marginal likelihoods, Bayes factors and posterior model probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.arguments import Floats
from ...core.errors import InputError, listing
from ...core.mixture import model_weights
from ..built_in import is_model
from ..fitted import fit_of
from ..fitting import fit
from .bridge import log_constant


@dataclass(frozen=True)
class MarginalLikelihood:
    """log p(data | model), its Monte Carlo standard error, and how it was found."""

    log: float
    se: float = 0.0
    method: str = "given"
    observations: Floats | None = field(default=None, repr=False, compare=False)

    @property
    def value(self) -> float:
        return float(np.exp(self.log))


def marginal_likelihood(source: Any, *, seed: int = 1) -> MarginalLikelihood:
    """p(data | model) for a model or its θ: exact for a conjugate `hta.models`, else by bridge sampling.

    It depends on the priors however many data there are, so they must be proper and meant.
    """
    from ..engine.structure import Structure
    from ..models.record import exact_record

    if isinstance(source, MarginalLikelihood):
        return source
    structure = Structure(source) if is_model(source) else fit_of(source).structure
    structure.require_roles()
    if not set(structure.likelihood) & set(structure.terms):
        raise InputError("A marginal likelihood needs a model with data.")
    observations = observed_values(structure)
    record = exact_record(structure)
    if record and record.vague:
        raise InputError(
            "This model has a default prior that is only meant to be vague, and a Bayes factor would "
            "depend on how vague. State its priors, or compare predictions with hta.comparison.compare."
        )
    if record and record.log_marginal is not None:
        return MarginalLikelihood(record.log_marginal, 0.0, "exact", observations)
    if not structure.sampled:
        with structure.using_data():
            return MarginalLikelihood(structure.constant_logp(), 0.0, "exact", observations)
    posterior = fit_of(fit(source, seed=seed) if is_model(source) else source)
    log, se = log_constant(posterior)
    if structure.constraints or not all(map(structure.drawable, structure.sampled)):
        # A Potential or an ordering leaves the prior unnormalised.
        prior, prior_se = log_constant(fit_of(posterior.refit(observed=False)))
        log, se = log - prior, float(np.hypot(se, prior_se))
    return MarginalLikelihood(log, se, "bridge sampling", observations)


def bayes_factor(first: Any, second: Any, *, seed: int = 1) -> xr.Dataset:
    """How many times likelier the data are under `first` than `second`: `estimate` and Monte Carlo `se`."""
    table = model_probabilities({"second": second, "first": first}, seed=seed)
    estimate = table.loc["first", "bayes_factor"]
    return xr.Dataset({"estimate": estimate, "se": estimate * np.hypot(*table["se"])})


def model_probabilities(models: Mapping[str, Any], prior: Any = None, *, seed: int = 1) -> pd.DataFrame:
    """The posterior probability of each named model or θ, from `prior` probabilities (equal by default).

    Columns: `log_marginal_likelihood` and its `se`, `bayes_factor` against the first model, `prior`,
    `probability`, `probability_se` and `method`.
    """
    require_models(models)
    before = np.full(len(models), 1 / len(models)) if prior is None else model_weights(list(models), prior)
    found = {name: marginal_likelihood(each, seed=seed) for name, each in models.items()}
    require_same_data({name: each.observations for name, each in found.items()})
    log, se = np.array([(each.log, each.se) for each in found.values()]).T
    with np.errstate(divide="ignore", over="ignore"):
        after, factor = scipy.special.softmax(log + np.log(before)), np.exp(log - log[0])
    sensitivity = np.diag(after) - np.outer(after, after)
    columns = {
        "log_marginal_likelihood": log,
        "se": se,
        "bayes_factor": factor,
        "prior": before,
        "probability": after,
        "probability_se": np.sqrt(sensitivity**2 @ se**2),
        "method": [each.method for each in found.values()],
    }
    return pd.DataFrame(columns, pd.Index(list(models), name="model"))


def observed_values(structure: Any) -> Floats | None:
    """All of a model's observations, in order; None if some are inside a Potential."""
    if structure.likelihood != structure.observed:
        return None
    return np.concatenate([each.values.ravel() for each in structure.observed_data().values()], dtype=float)


def require_models(models: Any) -> None:
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("Give two or more models, as a dict by name.")


def require_same_data(observations: Mapping[str, Floats | None], *, in_order: bool = False) -> None:
    known = {
        name: each if in_order else np.sort(each[each != 0])
        for name, each in observations.items()
        if each is not None
    }
    first, *others = known or [""]
    for name in others:
        if known[name].shape != known[first].shape or not np.allclose(known[name], known[first], atol=0):
            raise InputError(
                f"Models must have the same observations{', in the same order' * in_order}, but "
                f"those of {listing([first, name])} differ. Give both the same rows on the same scale: for "
                "logged data, use a log-normal likelihood."
            )
