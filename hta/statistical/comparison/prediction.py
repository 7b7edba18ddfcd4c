"""How well models predict data they have not seen: leave-one-out cross-validation and stacking."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.arguments import Floats
from ...core.draws import scalar_table
from ...core.errors import InputError, ModelWarning, listing
from ...core.weights import effective_sample_size, from_logs
from ..built_in import is_model
from ..density import log_likelihood, sums_likelihood
from ..fitted import fit_of
from ..fitting import Fit, fit
from ..importance import most_k, pareto_smooth
from .marginal import observed_values, require_models, require_same_data

MOST_REFITS = 50
FEWEST_USEFUL = 10


@dataclass(frozen=True, eq=False)
class LOO:
    """The expected log predictive density (higher is better), its standard error, and its parts.

    `unreliable` names the observations whose importance weights failed and that were not refitted.
    """

    elpd: float
    se: float
    effective_parameters: float
    unreliable: tuple[str, ...]
    refitted: tuple[str, ...]
    pointwise: pd.Series = field(repr=False)
    pareto_k: pd.Series = field(repr=False)
    observations: Floats | None = field(default=None, repr=False)


def loo(source: Any, *, refit: bool = True, seed: int = 1) -> LOO:
    """Leave-one-out cross-validation of a model, its θ, or an array of log likelihoods (draw, observation).

    It uses Pareto-smoothed importance sampling. Where Pareto k is too high, the model is fitted again
    without the observation, for up to 50 of them. Any that remain are named in a warning.
    """
    if isinstance(source, LOO):
        return source
    found = None
    if isinstance(source, np.ndarray | pd.DataFrame | xr.DataArray):
        table = pd.DataFrame(
            source.transpose("draw", ...).values if isinstance(source, xr.DataArray) else source
        )
    else:
        found = fit_of(fit(source, seed=seed) if is_model(source) else source)
        table = scalar_table(log_likelihood(found))
    values = table.to_numpy(dtype=float)
    if values.shape[1] < 2:
        raise InputError("LOO needs two or more observations. A likelihood Potential must not be summed.")
    if not np.isfinite(values).all():
        raise InputError(
            f"No finite log likelihood for {listing(table.columns[~np.isfinite(values).all(axis=0)])}."
        )
    weights, k = pareto_smooth(-values)
    elpd = scipy.special.logsumexp(weights + values, axis=0)
    doubtful = np.flatnonzero(k > most_k(len(values)))
    exact = _refitted(found, doubtful, len(k)) if found and refit and 0 < len(doubtful) <= MOST_REFITS else {}
    elpd[list(exact)] = list(exact.values())
    names = table.columns.map(str).rename("observation")
    unreliable = tuple(names[each] for each in doubtful if each not in exact)
    if unreliable:
        warnings.warn(
            f"LOO is unreliable, and probably too high, for {len(unreliable)} of {len(k)} observations: "
            f"{listing(unreliable)}. Each has a strong influence on the fit.",
            ModelWarning,
            stacklevel=2,
        )
    return LOO(
        float(elpd.sum()),
        _se_of_sum(elpd),
        float((_log_mean(values) - elpd).sum()),
        unreliable,
        tuple(names[each] for each in exact),
        pd.Series(elpd, names, name="elpd"),
        pd.Series(k, names, name="pareto_k"),
        observed_values(found.structure) if found else None,
    )


def compare(models: Mapping[str, Any], *, refit: bool = True, seed: int = 1) -> pd.DataFrame:
    """LOO for each named model, fitted θ or array of log likelihoods, in the order given.

    Columns: `elpd`, `se`, `effective_parameters`, `difference` from the best and `difference_se`, the
    stacking `weight`, and the number of `unreliable` observations. The weights are those of the mixture that
    predicts best; they are not probabilities that a model is true.
    """
    require_models(models)
    found = {name: loo(each, refit=refit, seed=seed) for name, each in models.items()}
    if len({len(each.pointwise) for each in found.values()}) > 1:
        sizes = ", ".join(f"{name!r} has {len(each.pointwise):,}" for name, each in found.items())
        raise InputError(f"Models can be compared only on the same observations, but {sizes}.")
    require_same_data({name: each.observations for name, each in found.items()}, in_order=True)
    pointwise = np.array([each.pointwise for each in found.values()])
    behind = pointwise - pointwise[pointwise.sum(axis=1).argmax()]
    columns = {
        "elpd": pointwise.sum(axis=1),
        "se": [each.se for each in found.values()],
        "effective_parameters": [each.effective_parameters for each in found.values()],
        "difference": behind.sum(axis=1),
        "difference_se": [_se_of_sum(each) for each in behind],
        "weight": _stacking(pointwise),
        "unreliable": [len(each.unreliable) for each in found.values()],
    }
    return pd.DataFrame(columns, pd.Index(list(models), name="model"))


def _stacking(pointwise: Floats) -> Floats:
    """The weights that maximise Σ log Σ weight × p(observation | the others, model)."""
    density = np.exp(pointwise - pointwise.max(axis=0))

    # Over all non-negative weights, the maximum of this concave function has weights that add up to 1.
    def loss(weights: Floats) -> tuple[float, Floats]:
        mixed = weights @ density
        return weights.sum() - np.log(mixed).mean(), 1 - (density / mixed).mean(axis=1)

    models = len(density)
    options = {"ftol": 1e-15, "gtol": 1e-10}
    best = scipy.optimize.minimize(
        loss, np.full(models, 1 / models), jac=True, bounds=[(1e-12, None)] * models, options=options
    ).x
    best[best < 1e-9] = 0
    return best / best.sum()


def _refitted(found: Fit, positions: np.ndarray, observations: int) -> dict[int, float]:
    """log p(observation | the others), from a fit without each. One that does not converge is left out."""
    from ..engine.densities import LeavingOut
    from ..engine.forward import ForwardSampler
    from ..engine.posterior import explore

    if sums_likelihood(found) or found.sampled is None or "nutpie" not in found.sampled.convergence.sampler:
        return {}
    exact = {}
    with found.structure.using_data():
        structure = LeavingOut(found.model, observations)
        consequences, plan = ForwardSampler(structure), replace(found.sampled.plan, thin=1)
        for position in positions:
            structure.omit(position)
            without = explore(consequences, plan, found.settings["seed"], retry=True, progress=False)
            terms = found.densities.pointwise(without.arrays).values()
            held_out = np.hstack([each.reshape(len(each), -1) for each in terms])[:, position]
            # The mean of p(observation | θ) over these draws must not rest on a handful of them.
            if without.convergence.passed and effective_sample_size(from_logs(held_out)) > FEWEST_USEFUL:
                exact[position] = float(_log_mean(held_out))
    return exact


def _log_mean(values: Floats) -> Floats:
    return scipy.special.logsumexp(values, axis=0) - np.log(len(values))


def _se_of_sum(values: Floats) -> float:
    return float(np.sqrt(len(values) * values.var(ddof=1)))
