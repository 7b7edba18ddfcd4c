"""When the reference treatment is part of the model, so that the order of the rows must not choose it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.columns import column
from ...core.errors import InputError, listing
from ..dist.base import Distribution
from .evidence import Network
from .reading import Rows


def require_settled_reference(network: Network, rows: Rows, stated: Mapping[str, Any]) -> None:
    """For a network with no stated reference: stop if another first row would give another model."""
    if _is_first_in_any_order(network, rows):
        return
    # With two treatments, the other reference only changes the signs of `d` and `beta`.
    if network.centres and len(network.treatments) > 2:
        reason = "A covariate changes the effect of every treatment against the reference"
    elif any(_has_a_side(stated.get(name)) for name in ("d", "beta")) and not _leads_its_studies(rows):
        reason = "The stated prior is that of an effect against the reference"
    else:
        return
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
    is_own_row = rows.treatment == 0
    return bool(np.isin(np.flatnonzero(is_own_row), rows.first_rows).all())


def _has_a_side(prior: Any) -> bool:
    """Whether a prior favours one direction."""
    if isinstance(prior, Mapping | pd.Series):
        return any(map(_has_a_side, dict(prior).values()))
    centre = prior.mean if isinstance(prior, Distribution) else prior
    return centre is not None and not np.allclose(centre, 0)
