"""One θ from several models, so that doubt about which is right reaches the decision."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ...core.errors import InputError, listing, unknown
from ...core.mixture import mixture
from ...core.origin import attach_all, origin_of
from ...core.psa import PSA
from ..built_in import is_model
from ..fitting import fit
from ..streams import DEFAULT_DRAWS
from .marginal import model_probabilities, require_models


def average(
    models: Mapping[str, Any],
    weights: Any = None,
    *,
    prior: Any = None,
    draws: int = DEFAULT_DRAWS,
    seed: int = 1,
) -> xr.Dataset:
    """The draws of all the named models or fitted θ, each model's weighted by its probability.

    `weights` default to the posterior model probabilities, given `prior` ones. θ keeps the parameters that
    all the models have, and `model`, the position of each draw's model. Evaluating it gives the PSA that
    `hta.mixture` makes of the models' own. `draws` is for each model that is fitted here.
    """
    require_models(models)
    if weights is not None and prior is not None:
        raise InputError("Give the models' final weights or their prior probabilities, not both.")
    thetas = {
        name: fit(each, draws=draws, seed=seed) if is_model(each) else each for name, each in models.items()
    }
    if weights is None:
        weights = model_probabilities(thetas, prior)["probability"]
    parts = {}
    for name, theta in thetas.items():
        if not isinstance(theta, xr.Dataset):
            raise InputError(f"Model {name!r} must be a PyMC model or θ, not {type(theta).__name__}.")
        nothing = xr.DataArray(
            np.zeros((theta.sizes["draw"], 1)), {"draw": theta["draw"].values, "strategy": [""]}
        )
        parts[name] = PSA(nothing, nothing, theta)
    pooled = mixture(parts, weights).parameters
    shared = set.intersection(*(set(map(str, theta.data_vars)) for theta in thetas.values()))
    if unlike := shared - set(pooled.data_vars):
        raise InputError(
            f"{listing(sorted(unlike))} must have the same dimensions and labels in every model."
        )
    if not shared:
        raise InputError("The models share no parameter. Give each a Deterministic with the same name.")
    description = f"Averaged over the models {listing(models)}"
    return attach_all(
        pooled, {name: replace(origin_of(pooled[name]), distribution=description) for name in shared}
    )


def point_null(model: Any, parameter: str, value: float = 0.0) -> Any:
    """A copy of `model` in which `parameter` is exactly `value`: the spike of a spike-and-slab prior.

    `average({"effect": model, "no effect": point_null(model, "d")}, prior=[0.5, 0.5])` is the posterior under
    a prior with half its mass on d = 0.
    """
    if not is_model(model):
        raise InputError(f"point_null takes a PyMC model, not {type(model).__name__}.")
    variables = {each.name: each for each in model.free_RVs + model.deterministics}
    if parameter not in variables:
        raise unknown("parameter", parameter, variables)
    from ..engine.variables import fixed

    return fixed(model, variables[parameter], value)
