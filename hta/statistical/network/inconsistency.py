"""Whether direct and indirect evidence agree (NICE Decision Support Unit, Technical Support Document 4)."""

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
from .evidence import Network, Split
from .goodness import model_fit
from .summaries import draws_of, summary

SPLIT_COLUMNS = ["direct", "direct_sd", "indirect", "indirect_sd", "omega", "omega_sd", "p", "p_se", "DIC"]


def unrelated_mean_effects(model: Any, *, name: str | None = None) -> Any:
    """Does the network fit better if its comparisons need not agree with each other?

    This is the same model without consistency: each pair of a study's first arm and another has its own
    effect. A study's first arm is the one whose treatment comes first in the network's order. A much lower
    deviance information criterion in `model_fit` than that of `model` points to inconsistency.

    Args:
        model: The model from `hta.network_meta_analysis`, or its θ or PSA.
        name: The network's name, if there are several.

    Returns:
        A PyMC model for `hta.fit`. Its θ holds the effects as `d_direct` over `comparison`.

    Examples:
        Each of three invented studies keeps its own result, though 2 + 3 is not 6.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2, 3, 3], "treatment": list("ABBCAC"), "se": 0.1})
        >>> model = hta.network_meta_analysis(arms.assign(mean=[0, 2, 0, 3, 0, 6]), effects="fixed")
        >>> theta = hta.fit(hta.network.unrelated_mean_effects(model))
        >>> theta["d_direct"].mean("draw").round(1).to_series().to_dict()
        {'B vs A': 2.0, 'C vs A': 6.0, 'C vs B': 3.0}
    """
    unrelated = replace(evidence_of(model, Network, name), consistent=False, split=None, predictive=False)
    if not identified(unrelated):
        raise InputError(
            f"With an effect for each comparison, nothing is left to estimate {listing(unrelated.centres)} "
            "from. Build the network without covariates."
        )
    return _build(unrelated)


def node_split(model: Any, treatment: Hashable, *, versus: Hashable, name: str | None = None) -> Any:
    """Do the studies that make one comparison agree with the rest of the network?

    This is the same model with an extra `omega` on the arm of `treatment` in the studies that also have
    `versus`. `d[treatment] - d[versus]` is then the indirect estimate, and the direct one adds `omega`.

    Args:
        model: The model from `hta.network_meta_analysis`, or its θ or PSA.
        treatment: One treatment of the comparison.
        versus: Its comparator.
        name: The network's name, if there are several.

    Returns:
        A PyMC model for `hta.fit`, whose θ also holds `omega`.

    Examples:
        In these invented studies C is 6 above A directly, and 2 + 3 by way of B.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2, 3, 3], "treatment": list("ABBCAC"), "se": 0.1})
        >>> model = hta.network_meta_analysis(arms.assign(mean=[0, 2, 0, 3, 0, 6]), effects="fixed")
        >>> theta = hta.fit(hta.network.node_split(model, "C", versus="A"))
        >>> round(float(theta["omega"].mean()), 1)
        1.0
    """
    network = evidence_of(model, Network, name)
    split = _with_split(network, Split(network.position(treatment), network.position(versus)))
    if split is None:
        raise InputError(
            f"{listing([treatment])} against {listing([versus])} cannot be split: that needs both a study "
            "that compares them and a separate route between them through other treatments."
        )
    return _build(split)


def node_splits(model: Any, *, seed: int = 1, name: str | None = None, **options: Any) -> pd.DataFrame:
    """Where do direct and indirect evidence disagree? This fits every `node_split` that the network allows.

    Args:
        model: The model from `hta.network_meta_analysis`, or its θ or PSA.
        seed: Fixes the random numbers.
        name: The network's name, if there are several.
        **options: Other options for `hta.fit`, such as `draws`.

    Returns:
        A row for each `treatment` and `versus`. It has the mean and sd of the `direct` and `indirect`
        estimates and of their difference `omega`, all on the scale of `d`. `p` is twice the smaller tail
        probability of `omega` about 0, and `p_se` its Monte Carlo standard error. `DIC` is as in `model_fit`.

    Examples:
        In these invented studies C is 6 above A directly, and 2 + 3 by way of B.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2, 3, 3], "treatment": list("ABBCAC"), "se": 0.1})
        >>> model = hta.network_meta_analysis(arms.assign(mean=[0, 2, 0, 3, 0, 6]), effects="fixed")
        >>> hta.network.node_splits(model).loc[("C", "A"), ["direct", "indirect"]].round(1).tolist()
        [6.0, 5.0]
    """
    network = evidence_of(model, Network, name)
    has = network.membership()
    are_compared = np.triu(has.T @ has, 1)
    rows = {}
    for versus, treatment in np.argwhere(are_compared):
        split = _with_split(network, Split(treatment, versus))
        if split is not None:
            pair = (network.treatments[treatment], network.treatments[versus])
            theta = fit(_build(split), seed=seed, **options)
            rows[pair] = _split_row(split, theta, *pair)
    index = pd.MultiIndex.from_tuples(list(rows), names=["treatment", "versus"])
    return pd.DataFrame(list(rows.values()), index, SPLIT_COLUMNS, dtype=float)


def _with_split(network: Network, split: Split) -> Network | None:
    """The network with a comparison split, or None if the data could not then tell every effect."""
    if split.treatment == split.versus:
        return None
    with_split = replace(network, consistent=True, split=split, predictive=False)
    return with_split if identified(with_split) else None


def _split_row(network: Network, theta: Any, treatment: Hashable, versus: Hashable) -> dict[str, float]:
    omega = draws_of(theta, network, "omega")
    indirect = contrast(draws_of(theta, network, "d"), treatment, versus=versus)
    row: dict[str, float] = {}
    for name, draws in {"direct": indirect + omega, "indirect": indirect, "omega": omega}.items():
        estimate = summary(draws).iloc[0]
        row |= {name: estimate["mean"], f"{name}_sd": estimate["sd"]}
    above_zero = summary((omega > 0).astype(float)).iloc[0]
    return row | {
        "p": 2 * min(above_zero["mean"], 1 - above_zero["mean"]),
        "p_se": 2 * above_zero["se"],
        "DIC": model_fit(theta)["DIC"],
    }


def _build(network: Network) -> Any:
    from .model import build  # This loads PyMC.

    return build(network)
