"""Where the reference treatment decides a result, the order of the rows must not choose it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.columns import column
from ...core.errors import InputError, listing
from ..dist.base import has_a_side
from .evidence import Network
from .reading import NO_COMPARATOR, Rows


def with_unstated_reference(network: Network, rows: Rows, stated: Mapping[str, Any]) -> Network:
    """The network, marked if its first treatment is first by chance. Stop if that would decide the model."""
    if _is_first_in_any_order(network, rows):
        return network
    is_by_chance = not _leads_its_studies(rows)
    has_sided_prior = any(has_a_side(stated.get(name)) for name in ("d", "beta"))
    # With two treatments the other reference changes only the signs of `d` and `beta`. Sorting the rows by
    # name puts one treatment first in every study, as a control is by custom.
    may_be_sorted = list(network.treatments) == sorted(network.treatments, key=str)
    sign_is_in_doubt = is_by_chance or (has_sided_prior and may_be_sorted)
    if network.centres and (len(network.treatments) > 2 or sign_is_in_doubt):
        reason = "A covariate changes the effect of every treatment against the reference"
    elif is_by_chance and has_sided_prior:
        reason = "The stated prior is that of an effect against the reference"
    else:
        return replace(network, reference_by_chance=is_by_chance)
    raise InputError(
        f"{reason}, so the results depend on which that is. Name it as reference=, usually the placebo or "
        f"usual care. Choose from {listing(network.treatments)}."
    )


def _is_first_in_any_order(network: Network, rows: Rows) -> bool:
    """Whether the first treatment is first by its number or category, or as every study's comparator."""
    is_categorical = isinstance(column(rows.frame, rows.columns.treatment).dtype, pd.CategoricalDtype)
    if is_categorical or pd.api.types.is_numeric_dtype(network.treatments):
        return True
    is_in_every_study = network.membership().all(axis=0)
    return bool((rows.versus == 0).all() or np.flatnonzero(is_in_every_study).tolist() == [0])


def _leads_its_studies(rows: Rows) -> bool:
    """Whether the first treatment comes first in every study that has it, as a control does by custom."""
    own_rows = np.flatnonzero(rows.treatment == 0)
    is_first_arm = np.isin(own_rows, rows.first_rows) & (rows.versus[own_rows] == NO_COMPARATOR)
    return bool(is_first_arm.all())
