"""Structural uncertainty: the draws of several models as one set, weighted by the models' probabilities."""

import zlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .arguments import Floats, shares
from .direction import one_direction
from .draws import WEIGHT, draw_weights, scalar_table
from .errors import InputError, listing
from .origin import Origin, attach_all, pooled
from .psa import PSA
from .weights import Positions, normalised

# A weight for each model, by its name or in the models' order.
ModelWeights: TypeAlias = Mapping[str, float] | pd.Series | ArrayLike
DRAWS_SHUFFLED_TOGETHER = 16  # of each model


def mixture(psas: Mapping[str, PSA], weights: ModelWeights) -> PSA:
    """What are the costs and effects, if we do not know which of several models is right?

    The draws of the models' probabilistic sensitivity analyses (PSAs) are pooled, and each model's are
    weighted by its probability. No draw is dropped or averaged with another, which would shrink the
    uncertainty.

    Args:
        psas: A PSA for each model, by name, all of the same strategies.
        weights: The models' probabilities, by name or in the same order. They add up to one.

    Returns:
        One PSA. It keeps the parameters that all the models have, and adds `model`, the position of each
        draw's model, so that `hta.evppi(psa, ["model"], wtp)` is the value of knowing which is right.

    Examples:
        Under two invented models the mean cost is 100 or 300, so overall it is 0.75 × 100 + 0.25 × 300.

        >>> low = hta.PSA(cost={"New": [90, 110]}, effect={"New": [1, 1]})
        >>> high = hta.PSA(cost={"New": [280, 320]}, effect={"New": [1, 1]})
        >>> psa = hta.mixture({"Low": low, "High": high}, {"Low": 0.75, "High": 0.25})
        >>> psa.draws, round(float(psa.means().loc["New", "cost"]), 2)
        (4, 150.0)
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
    if len({psa.only_threshold for psa in psas.values()}) > 1:
        raise InputError("A PSA of net benefits alone mixes only with others at the same threshold.")
    better = one_direction({f"model {name!r}": psa.better for name, psa in psas.items()})
    theta = pool_parameters({name: psa.parameters for name, psa in psas.items()}, weights)

    parts = [psa.select(strategies) for psa in psas.values()]
    order = _interleaved([psa.parameters for psa in psas.values()])
    outcomes = _pool([xr.Dataset({"cost": part.cost, "effect": part.effect}) for part in parts], order)
    details = _pool([part.details for part in parts], order)
    averages_by_model = _cut_to_shared([part.averages for part in parts])
    with xr.set_options(arithmetic_join="exact"):
        averages: Any = sum(p * each for p, each in zip(probabilities, averages_by_model, strict=True))
    return PSA(outcomes["cost"], outcomes["effect"], theta, better=better, details=details, averages=averages)


def pool_parameters(thetas: Mapping[str, xr.Dataset], weights: ModelWeights) -> xr.Dataset:
    """One θ from that of each model, with a weight for every draw.

    It has the parameters that all the models have with the same labels, and `model`, the position of each
    draw's model.
    """
    probabilities = model_weights(list(thetas), weights)
    for name, theta in thetas.items():
        if "model" in theta:
            raise InputError(
                f"Model {name!r} has a parameter called 'model'. Rename it, or mix all models at once."
            )
    parts = list(thetas.values())
    sizes = [part.sizes["draw"] for part in parts]
    order = _interleaved(parts)
    model = np.repeat(np.arange(len(parts)), sizes)[order]
    within_model = np.concatenate([_weights_within(part) for part in parts])[order]

    theta = _pool(parts, order)
    origins = {str(name): pooled([part[name] for part in parts]) for name in theta}
    origins["model"] = _origin_of_choice(list(thetas), probabilities)
    theta = attach_all(theta.assign(model=("draw", model)), origins)
    return theta.assign_coords(
        {
            # With a chain, standard errors are batch means, which suit interleaved models as they suit MCMC.
            "chain": ("draw", np.zeros(len(order), dtype=int)),
            WEIGHT: ("draw", normalised(within_model * probabilities[model], len(order))),
        }
    )


def model_weights(names: list[str], weights: ModelWeights) -> Floats:
    """Weights that add up to one, in the order of `names`, from weights by name or by position."""
    if isinstance(weights, Mapping | pd.Series):
        by_name = dict(weights)
        if set(by_name) != set(names):
            raise InputError(f"The weights are for {listing(by_name)} but the models are {listing(names)}.")
        weights = [by_name[name] for name in names]
    if np.shape(weights) != (len(names),):
        raise InputError(f"There are {np.size(weights)} weights for {len(names)} models.")
    return shares("The models' weights", weights)


def _weights_within(theta: xr.Dataset) -> Floats:
    """The weights of one model's draws, which add up to one."""
    draws = theta.sizes["draw"]
    weights = draw_weights(theta)
    return np.full(draws, 1 / draws) if weights is None else normalised(weights, draws)


def _origin_of_choice(names: Sequence[str], probabilities: Floats) -> Origin:
    """The record of the parameter `model`, which reads like "0 = Weibull (0.7), 1 = Gompertz (0.3)"."""
    choices = [f"{position} = {name} ({probabilities[position]:.3g})" for position, name in enumerate(names)]
    return Origin(distribution=", ".join(choices), choice_among=[str(name) for name in names])


def _interleaved(thetas: Sequence[xr.Dataset]) -> Positions:
    """An order for the models' draws, laid end to end, in which any long stretch holds each in proportion.

    Within a stretch the order is random, with a seed from the draws themselves. In a regular order, the
    models of this average would be paired with those of any other that it is combined with.
    """
    sizes = [theta.sizes["draw"] for theta in thetas]
    fraction_of_own_model = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
    regular = np.argsort(fraction_of_own_model, kind="stable")
    stretch = np.arange(len(regular)) // (DRAWS_SHUFFLED_TOGETHER * len(sizes))

    # Single precision keeps the seed the same on processors that round the last digits differently.
    first_draws = [scalar_table(theta.isel(draw=slice(3))).sort_index(axis=1) for theta in thetas]
    seed = [zlib.crc32(table.to_numpy(np.float32).tobytes()) for table in first_draws]
    return regular[np.lexsort((np.random.default_rng(seed).random(len(regular)), stretch))]


def _pool(parts: Sequence[xr.Dataset], order: Positions) -> xr.Dataset:
    """The variables that all the parts share, with their draws laid end to end and then put in `order`."""
    draw_labels = {"draw": np.arange(len(order))}
    shared = _cut_to_shared(parts)
    if not shared[0].data_vars:
        return xr.Dataset(coords=draw_labels)
    relabelled = []
    for whole, cut in zip(parts, shared, strict=True):
        cut = cut.drop_vars(["draw", "chain", WEIGHT], errors="ignore")
        # A part that is cut to its constants must still count for all its draws.
        relabelled.append(cut.assign_coords(draw=np.arange(whole.sizes["draw"])))
    joined = xr.concat(
        relabelled,
        "draw",
        data_vars="all",
        coords="minimal",
        compat="override",
        join="exact",
        combine_attrs="drop_conflicts",
    )
    return joined.isel(draw=order).assign_coords(draw_labels)


def _cut_to_shared(parts: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """Each part with only the variables that all have, with the same dimensions and labels."""
    names = []
    for name, values in parts[0].items():
        layout = _layout(values)
        if all(name in part and _layout(part[name]) == layout for part in parts[1:]):
            names.append(name)
    return [part[names] for part in parts]


def _layout(values: xr.DataArray) -> tuple[dict[Hashable, int], dict[Hashable, Any]]:
    """A variable's sizes and labels, apart from those of its draws."""
    sizes = {dim: size for dim, size in values.sizes.items() if dim != "draw"}
    labels = {
        name: coord.values.tolist() for name, coord in values.coords.items() if "draw" not in coord.dims
    }
    return sizes, labels
