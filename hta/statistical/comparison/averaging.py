"""One θ from several models, so that doubt about which is right reaches the decision."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import xarray as xr

from ...core.errors import InputError, listing, unknown
from ...core.mixture import ModelWeights, pool_parameters
from ...core.origin import attach_all, origin_of
from ...core.psa import PSA, parameters_from
from ..built_in import is_model
from ..fitting import fit
from ..streams import DEFAULT_DRAWS
from .checks import require_models
from .marginal import model_probabilities


def average(
    models: Mapping[str, Any],
    weights: ModelWeights | None = None,
    *,
    prior: ModelWeights | None = None,
    draws: int = DEFAULT_DRAWS,
    seed: int = 1,
) -> xr.Dataset:
    """What do the data say of the parameters, if we do not know which model is right?

    This is Bayesian model averaging (Hoeting and others 1999). The draws of all the models are pooled, and
    each model's are weighted by its probability. Evaluating the result gives the probabilistic sensitivity
    analysis (PSA) that `hta.mixture` makes of the models' own.

    Args:
        models: Two or more, by name. Each is a PyMC model, its θ, or a PSA that has its θ.
        weights: The models' final weights, such as the stacking weights from `compare`, by name or in the
            same order. By default they are the posterior model probabilities.
        prior: The models' prior probabilities, if `weights` are not given. By default they are equal.
        draws: The number of draws of each model that is fitted here.
        seed: Fixes the random numbers of those fits.

    Returns:
        θ with the parameters that all the models have, and `model`, the position of each draw's model. The
        weight of each draw is in the coordinate `draw_weight`.

    Examples:
        Two invented sets of draws have means of 1 and 5, so the average is 0.75 × 1 + 0.25 × 5.

        >>> models = {"Low": hta.combine({"d": [0.0, 2.0]}), "High": hta.combine({"d": [4.0, 6.0]})}
        >>> theta = hta.comparison.average(models, weights={"Low": 0.75, "High": 0.25})
        >>> float((theta["draw_weight"] * theta["d"]).sum())
        2.0
    """
    require_models(models)
    if weights is not None and prior is not None:
        raise InputError("Give the models' final weights or their prior probabilities, not both.")
    fitted = {
        name: fit(model, draws=draws, seed=seed) if is_model(model) else model
        for name, model in models.items()
    }
    if weights is None:
        weights = model_probabilities(fitted, prior)["probability"]
    thetas = {name: _parameters(name, each) for name, each in fitted.items()}
    pooled = pool_parameters(thetas, weights)

    shared = set.intersection(*(set(map(str, theta.data_vars)) for theta in thetas.values()))
    if not shared:
        raise InputError("The models share no parameter. Give each a Deterministic with the same name.")
    not_pooled = shared - set(pooled.data_vars)
    if not_pooled:
        raise InputError(
            f"{listing(sorted(not_pooled))} must have the same dimensions and labels in every model."
        )
    description = f"Averaged over the models {listing(models)}"
    origins = {name: replace(origin_of(pooled[name]), distribution=description) for name in shared}
    return attach_all(pooled, origins)


def point_null(model: Any, parameter: str, value: float = 0.0) -> Any:
    """What if a parameter were exactly 0, or some other value? This gives that model, to compare or average.

    It is the spike of a spike-and-slab prior. The posterior under a prior with half its mass on d = 0 is
    `average({"effect": model, "no effect": point_null(model, "d")}, prior=[0.5, 0.5])`.

    Args:
        model: A PyMC model. It is left as it is.
        parameter: The name of one of its free variables or Deterministics.
        value: The value of every element of that parameter.

    Returns:
        A copy of the model in which the parameter is a Deterministic that always has this value.

    Examples:
        >>> trial = pd.DataFrame({"events": [12], "n": [40]})  # invented
        >>> null = hta.comparison.point_null(hta.models.proportions(trial), "p", 0.5)
        >>> np.unique(hta.fit(null)["p"]).tolist()
        [0.5]
    """
    if not is_model(model):
        raise InputError(f"point_null takes a PyMC model, not {type(model).__name__}.")
    from ..engine.variables import with_fixed_value

    variables = {each.name: each for each in model.free_RVs + model.deterministics}
    if parameter not in variables:
        raise unknown("parameter", parameter, variables)
    return with_fixed_value(model, variables[parameter], value)


def _parameters(name: str, source: Any) -> xr.Dataset:
    if not isinstance(source, xr.Dataset | PSA):
        raise InputError(f"Model {name!r} must be a PyMC model or θ, not {type(source).__name__}.")
    return parameters_from(source)
