"""Structural uncertainty: several models' PSAs as one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .arguments import Floats, shares
from .draws import WEIGHT
from .errors import InputError, listing
from .origin import Origin, attach_all, pooled
from .psa import PSA


def mixture(psas: Mapping[str, PSA], weights: Mapping[str, float] | pd.Series | ArrayLike) -> PSA:
    """Pool the draws of several models, each model's draws weighted by its probability.

    No draw is dropped or averaged with another, which would shrink the uncertainty. The result keeps the
    parameters that all models have, and adds `model`, the position of each draw's model, so that
    `hta.evppi(psa, ["model"], wtp)` values knowing which is right.

    Args:
        psas: A PSA for each model, by name, all of the same strategies.
        weights: The models' probabilities, by name or in the same order. They add up to one.
    """
    if not isinstance(psas, Mapping) or not psas:
        raise InputError("Give the PSAs as a dict from each model's name to its PSA.")
    probabilities = model_weights(list(psas), weights)
    strategies = next(iter(psas.values())).strategies
    for name, psa in psas.items():
        if set(psa.strategies) != set(strategies):
            raise InputError(
                f"Model {name!r} has the strategies {listing(psa.strategies)}, not {listing(strategies)}."
            )
        if "model" in psa.parameters:
            raise InputError(
                f"Model {name!r} has a parameter called 'model'. Rename it, or mix all models at once."
            )
    parts = [psa.select(strategies) for psa in psas.values()]
    sizes = [part.draws for part in parts]
    model = np.repeat(np.arange(len(parts)), sizes)
    within = [
        np.full(p.draws, 1 / p.draws) if p.sampling.weights is None else p.sampling.weights for p in parts
    ]
    # Interleave the models, so that every batch of draws holds each in proportion.
    order = np.argsort(np.concatenate([(np.arange(size) + 0.5) / size for size in sizes]), kind="stable")
    outcomes = _pool([xr.Dataset({"cost": part.cost, "effect": part.effect}) for part in parts], order)
    theta = _pool([part.parameters for part in parts], order)
    origins = {str(name): pooled([part.parameters[name] for part in parts]) for name in theta}
    weighted = [
        f"{i} = {name} ({p:.3g})" for i, (name, p) in enumerate(zip(psas, probabilities, strict=True))
    ]
    origins["model"] = Origin(distribution=", ".join(weighted), choice_among=list(map(str, psas)))
    theta = attach_all(theta.assign(model=("draw", model[order])), origins)
    # One nominal chain selects batch means, which suit interleaved models as they suit MCMC.
    theta = theta.assign_coords(chain=("draw", np.zeros(len(order), dtype=int)))
    with xr.set_options(arithmetic_join="exact"):
        shared = _shared([part.averages for part in parts])
        averages: Any = sum(p * each for p, each in zip(probabilities, shared, strict=True))
    return PSA(
        outcomes["cost"],
        outcomes["effect"],
        theta,
        weights=(np.concatenate(within) * probabilities[model])[order],
        details=_pool([part.details for part in parts], order),
        averages=averages,
    )


def model_weights(names: list[str], weights: Mapping[str, float] | pd.Series | ArrayLike) -> Floats:
    """Weights that add up to one, in the order of `names`, from weights by name or by position."""
    if isinstance(weights, Mapping | pd.Series):
        by_name = dict(weights)
        if set(by_name) != set(names):
            raise InputError(f"The weights are for {listing(by_name)} but the models are {listing(names)}.")
        weights = [by_name[name] for name in names]
    if np.shape(weights) != (len(names),):
        raise InputError(f"There are {np.size(weights)} weights for {len(names)} models.")
    return shares("The models' weights", weights)


def _shared(parts: list[xr.Dataset]) -> list[xr.Dataset]:
    """Each part cut to the variables that all have, with the same labels."""

    def labels(values: xr.DataArray) -> dict[object, list[object]]:
        return {
            name: coord.values.tolist() for name, coord in values.coords.items() if "draw" not in coord.dims
        } | {("size", dim): [size] for dim, size in values.sizes.items() if dim != "draw"}

    first = parts[0]
    names = [n for n in first if all(n in part and labels(part[n]) == labels(first[n]) for part in parts)]
    return [part[names] for part in parts]


def _pool(parts: list[xr.Dataset], order: np.ndarray) -> xr.Dataset:
    shared = [part.drop_vars(["draw", "chain", WEIGHT], errors="ignore") for part in _shared(parts)]
    draws = {"draw": np.arange(len(order))}
    if not shared[0].data_vars:
        return xr.Dataset(coords=draws)
    sized = [
        part.assign_coords(draw=np.arange(whole.sizes["draw"]))
        for part, whole in zip(shared, parts, strict=True)
    ]
    joined = xr.concat(
        sized,
        "draw",
        data_vars="all",
        coords="minimal",
        compat="override",
        join="exact",
        combine_attrs="drop_conflicts",
    )
    return joined.isel(draw=order).assign_coords(draws)
