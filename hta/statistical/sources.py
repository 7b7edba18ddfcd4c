"""One θ from several sources of evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.arguments import count
from ..core.draws import MAX_DRAWS, WEIGHT, as_draws, stack_chains
from ..core.errors import ConvergenceError, InputError, listing
from ..core.origin import Origin, attach_all
from .built_in import is_model
from .chains import FEWEST_DRAWS
from .convergence import Convergence, faults, is_helper
from .dist.base import Distribution
from .fitting import fit
from .streams import DEFAULT_DRAWS


def combine(
    *sources: Any, draws: int | None = None, seed: int = 1, check: bool = True, progress: bool | None = None
) -> xr.Dataset:
    """θ from any mix of PyMC models, fitted θ, ArviZ results, DataFrames, and dicts of distributions.

    Models are fitted and distributions drawn, each with its own random numbers, so adding one leaves the
    others' draws as they were. Draws that exist already are paired by position, and must be equal in
    number. That number is the default for `draws`; otherwise it is 4,000, or 1 if all are constants.

    In a dict, a number is a constant, a list or array holds one value for each draw, and a dict or Series of
    numbers is a labelled constant. `check=False` lets through chains that have not converged.
    """
    if not sources:
        raise InputError("There is no evidence to combine. Give a model, a table of draws or distributions.")
    pieces = [(f"source {i}", piece) for i, each in enumerate(sources, 1) for piece in _pieces(each, check)]
    size = _size(pieces, draws)
    owners: dict[str, str] = {}
    for where, piece in pieces:
        for name in _names(piece):
            if name in owners:
                raise InputError(
                    f"Both {owners[name]} and {where} have a parameter called {name!r}. Rename one, as in "
                    f"hta.fit(model).rename({{{name!r}: 'other'}}), or leave one out."
                )
            owners[name] = where
    parts = []
    for _, piece in pieces:
        if is_model(piece):
            piece = fit(piece, draws=size, seed=seed, check=check, progress=progress)
        elif isinstance(piece, tuple):
            piece = piece[1].sample(size, seed=seed, name=piece[0]).to_dataset()
        parts.append(piece)
    return as_draws(_merged(parts, size))


def _pieces(source: Any, check: bool) -> list[Any]:
    """A source as models, (name, distribution) pairs and Datasets."""
    if is_model(source):
        return [source]
    if isinstance(source, xr.Dataset):
        if {"chain", "draw"} <= set(source.dims):
            return [_from_chains(source, None, check)]
        return [as_draws(source) if "draw" in source.dims else source.drop_vars("draw", errors="ignore")]
    if isinstance(source, pd.DataFrame):
        return [as_draws(source)]
    if isinstance(source, xr.DataTree) or type(source).__name__ == "InferenceData":
        groups = {
            name: xr.Dataset(source[name].data_vars)
            for name in ("posterior", "sample_stats")
            if name in source
        }
        if "posterior" not in groups:
            raise InputError("The ArviZ result has no posterior group. Pass the result of sampling.")
        return [_from_chains(groups["posterior"], groups.get("sample_stats"), check)]
    if isinstance(source, Mapping):
        return [_entry(name, value, check) for name, value in source.items()]
    raise InputError(
        "Evidence must be a PyMC model, a fitted θ, an ArviZ result, a DataFrame or a dict such as "
        f"{{'cost': hta.dist.gamma(mean=100, se=10)}}, not {type(source).__name__}."
    )


def _entry(name: Any, value: Any, check: bool) -> Any:
    if not isinstance(name, str) or name in ("draw", "chain"):
        raise InputError(f"A parameter cannot be called {name!r}. Give it another name, as text.")
    if isinstance(value, Distribution):
        return name, value
    if isinstance(value, Mapping) or (isinstance(value, pd.Series) and value.index.dtype.kind not in "iu"):
        series = pd.Series(value)
        if series.dtype.kind not in "fiub":
            raise InputError(
                f"Parameter {name!r} must hold numbers. For a distribution by label, put the labels inside "
                "it, as in hta.dist.beta(mean={'well': 0.9, 'ill': 0.6}, se=0.05)."
            )
        dim = series.index.name or f"{name}_dim_0"
        value = xr.DataArray(series.to_numpy(), {dim: series.index.tolist()}, [dim])
    if isinstance(value, xr.DataArray):
        return _pieces(value.to_dataset(name=name), check)[0]
    if np.asarray(value).dtype.kind not in "fiub":
        raise InputError(f"Parameter {name!r} must be numbers or an hta.dist distribution, not {value!r}.")
    return as_draws({name: value}) if np.ndim(value) else xr.Dataset({name: value})


def _from_chains(posterior: xr.Dataset, stats: xr.Dataset | None, check: bool) -> xr.Dataset:
    if not {"chain", "draw"} <= set(posterior.dims) or posterior.sizes["draw"] < FEWEST_DRAWS:
        raise InputError(f"A posterior needs dimensions chain and draw, with at least {FEWEST_DRAWS} draws.")
    posterior = posterior.transpose("chain", "draw", ...)
    theta = as_draws(stack_chains(posterior)).copy()
    divergences = int(stats["diverging"].sum()) if stats is not None and "diverging" in stats else 0
    sampled = {
        str(name): values.values
        for name, values in posterior.data_vars.items()
        if values.dims[:2] == ("chain", "draw") and values.dtype.kind in "fiub"
    }
    convergence = Convergence.of(sampled, divergences, "sampled elsewhere")
    if check and not convergence.passed:
        raise ConvergenceError(
            f"These chains have not converged. {faults(theta, convergence)} Sample for longer, with a higher "
            "target_accept if there are divergences, or pass the model itself so that it is fitted for you."
        )
    sampling = convergence.by_variable()
    return attach_all(theta, {name: Origin(diagnostics=each) for name, each in sampling.items()})


def _names(piece: Any) -> list[str]:
    if is_model(piece):
        return [each.name for each in piece.free_RVs + piece.deterministics if not is_helper(each.name)]
    return [piece[0]] if isinstance(piece, tuple) else list(piece.data_vars)


def _size(pieces: list[tuple[str, Any]], draws: int | None) -> int:
    sizes = {} if draws is None else {count("draws", draws, most=MAX_DRAWS): "draws asks for"}
    for where, piece in pieces:
        if isinstance(piece, xr.Dataset) and "draw" in piece.dims:
            sizes.setdefault(piece.sizes["draw"], f"{where} ({listing(list(piece.data_vars)[:3])}) has")
    if len(sizes) > 1:
        counts = ", ".join(f"{who} {size:,}" for size, who in sizes.items())
        raise InputError(
            f"The numbers of draws differ: {counts}. Make the same number of each, or choose which to keep "
            "with .isel(draw=...)."
        )
    only_constants = all(isinstance(piece, xr.Dataset) for _, piece in pieces)
    return next(iter(sizes), 1 if only_constants else DEFAULT_DRAWS)


def _merged(parts: list[xr.Dataset], size: int) -> xr.Dataset:
    drawn = [part for part in parts if "draw" in part.indexes]
    coords: dict[Any, Any] = {"draw": drawn[0]["draw"].values if drawn else np.arange(size)}
    for part in drawn:
        labels = part.indexes["draw"]
        if not labels.equals(drawn[0].indexes["draw"]) and labels.isin(coords["draw"]).all():
            raise InputError(
                f"The draws of {listing(part.data_vars)} have the labels of {listing(drawn[0].data_vars)} in "
                "another order. Sort both if they belong together; otherwise drop the labels of one."
            )
    if weights := [part[WEIGHT].values for part in parts if WEIGHT in part.coords]:
        coords[WEIGHT] = ("draw", np.prod(weights, axis=0))
    variables: dict[Any, xr.Variable] = {}
    lengths: dict[Any, int] = {}
    for part in parts:
        part = _in_known_order(part, coords, lengths)
        for name, values in part.coords.items():
            if values.dims:  # a label left over from a selection describes only its own source
                coords.setdefault(name, values.variable)
        variables |= {name: values.variable for name, values in part.data_vars.items()}
    if shared := set(variables) & {*coords, *lengths}:
        raise InputError(f"{listing(sorted(shared))} names both a parameter and a dimension. Rename one.")
    return xr.Dataset(variables, coords, {key: text for part in parts for key, text in part.attrs.items()})


def _in_known_order(part: xr.Dataset, coords: dict[Any, Any], lengths: dict[Any, int]) -> xr.Dataset:
    """Sources that share a dimension must have the same labels along it, in any order."""
    for dim in set(part.dims) - {"draw"}:
        labels = part[dim].values.tolist()
        known = coords[dim].values.tolist() if dim in coords and dim in part.coords else labels
        if lengths.setdefault(dim, len(labels)) != len(labels) or set(known) != set(labels):
            before = listing(coords[dim].values) if dim in coords else f"{lengths[dim]} places"
            raise InputError(
                f"Dimension {dim!r} has {before} in one source but {listing(labels)} for "
                f"{listing(part.data_vars)}. Use the same labels, or rename one of the dimensions."
            )
        if known != labels:
            part = part.sel({dim: known})
    return part
