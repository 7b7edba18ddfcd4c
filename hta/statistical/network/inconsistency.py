"""Whether direct and indirect evidence agree (NICE DSU TSD 4)."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import InputError, listing
from ..fitted import evidence_of
from ..fitting import fit
from .design import identified
from .effects import contrast
from .evidence import Network
from .goodness import model_fit
from .summaries import draws_of, summary


def unrelated_mean_effects(model: Any, *, name: str | None = None) -> Any:
    """The same model without consistency: each pair of a study's first arm and another has its own effect.

    θ holds them as `d_direct` over `comparison`. A study's first arm is the one whose treatment comes first
    in the network's order. A much lower DIC than that of `model` points to inconsistency.
    """
    unrelated = replace(evidence_of(model, Network, name), consistent=False, split=None, predictive=False)
    if not identified(unrelated):
        raise InputError(
            f"With an effect for each comparison, nothing is left to estimate {listing(unrelated.centres)} "
            "from. Build the network without covariates."
        )
    return _build(unrelated)


def node_split(model: Any, treatment: Hashable, *, versus: Hashable, name: str | None = None) -> Any:
    """The same model with an extra `omega` on the arm of `treatment` in the studies that also have `versus`.

    `d[treatment] - d[versus]` is then the indirect estimate, and the direct one adds `omega`.
    """
    network = evidence_of(model, Network, name)
    split = _split(network, network.position(versus), network.position(treatment))
    if split is None:
        raise InputError(
            f"{listing([treatment])} against {listing([versus])} cannot be split: that needs both a study "
            "that compares them and a separate route between them through other treatments."
        )
    return _build(split)


def node_splits(model: Any, *, seed: int = 1, name: str | None = None, **options: Any) -> pd.DataFrame:
    """Fit every split that the network allows, with `options` for `hta.fit`.

    Estimates are on the scale of `d`. `p` is twice the smaller tail probability of `omega` about 0.
    """
    network, rows = evidence_of(model, Network, name), {}
    has = network.membership()
    for first, other in np.argwhere(np.triu(has.T @ has, 1)):
        if (split := _split(network, first, other)) is not None:
            pair = network.treatments[other], network.treatments[first]
            rows[pair] = _split_row(split, fit(_build(split), seed=seed, **options), *pair)
    index = pd.MultiIndex.from_tuples(list(rows), names=["treatment", "versus"])
    columns = ["direct", "direct_sd", "indirect", "indirect_sd", "omega", "omega_sd", "p", "p_se", "DIC"]
    return pd.DataFrame(list(rows.values()), index, columns, dtype=float)


def _split(network: Network, first: int, other: int) -> Network | None:
    split = replace(network, consistent=True, split=(first, other), predictive=False)
    return split if first != other and identified(split) else None


def _split_row(network: Network, theta: Any, treatment: Hashable, versus: Hashable) -> list[float]:
    omega = draws_of(theta, network, "omega")
    indirect = contrast(draws_of(theta, network, "d"), treatment, versus=versus)
    *estimates, above = (
        summary(x, 0.95).iloc[0] for x in (indirect + omega, indirect, omega, 1.0 * (omega > 0))
    )
    moments = [each[statistic] for each in estimates for statistic in ("mean", "sd")]
    return [*moments, 2 * min(above["mean"], 1 - above["mean"]), 2 * above["se"], model_fit(theta)["DIC"]]


def _build(network: Network) -> Any:
    from .model import build  # This loads PyMC.

    return build(network)
