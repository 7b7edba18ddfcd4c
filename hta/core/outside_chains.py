"""Chains that were sampled elsewhere: the one check of them, however they arrive."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from .chains import FEWEST_DRAWS
from .convergence import FEWEST_EFFECTIVE, MOST_DIVERGENT_SHARE, Convergence, faults
from .draws import DIVERGING, DRAW_IN_CHAIN, NUMERIC_KINDS
from .errors import ConvergenceError
from .origin import attach_all, last_recorded, lasting_origin, reordered
from .weights import Positions

SAMPLER = "sampled elsewhere"
# A table may hold only a few draws of a long run, so it need be worth no more than this share of its rows.
LEAST_EFFECTIVE_SHARE = 0.1


def checked_chains(theta: xr.Dataset, *, check: bool = True, whole_run: bool = False) -> xr.Dataset:
    """θ with its chains' diagnostics on record. Its rows may be in any order, and stay in it.

    Chains are judged once. Draws from `hta.fit`, or that have been here before, come back as they are.

    Args:
        theta: Draws, with or without the coordinate `chain`.
        check: False lets through chains that have not converged.
        whole_run: Whether these are all the draws of a sampler, which must then pass just as a fit must.
    """
    if "chain" not in theta.coords or "draw" not in theta["chain"].dims or _was_judged(theta):
        return theta
    rows = _rows_by_chain(theta)
    sampled = {}
    for name, values in theta.data_vars.items():
        if "draw" in values.dims and values.dtype.kind in NUMERIC_KINDS and len(rows):
            sampled[str(name)] = values.transpose("draw", ...).values[rows]
    sampled = {name: values for name, values in sampled.items() if not _is_bookkeeping(name, values)}
    if not sampled:
        return theta

    divergences = int(theta[DIVERGING].sum()) if DIVERGING in theta.coords else 0
    convergence = Convergence.of(sampled, divergences, MOST_DIVERGENT_SHARE * theta.sizes["draw"], SAMPLER)
    if not whole_run:
        needed = min(FEWEST_EFFECTIVE, LEAST_EFFECTIVE_SHARE * rows.size)
        convergence = replace(convergence, fewest_effective=needed)
    if check and not convergence.passed:
        steps = " with a higher target_accept" if convergence.diverged else ""
        raise ConvergenceError(
            f"These chains have not converged. {faults(theta, convergence)} Leave out the warm-up, and "
            f"sample for longer{steps}. To use them as they are, give check=False to hta.combine or "
            "hta.io.read_draws, or leave out the column of chains."
        )
    origins = {
        name: replace(lasting_origin(theta[name]), diagnostics=diagnostics)
        for name, diagnostics in convergence.by_variable().items()
    }
    return attach_all(theta.drop_vars(DIVERGING, errors="ignore"), origins)


def require_converged_outcomes(outcomes: Mapping[str, pd.DataFrame], theta: xr.Dataset) -> None:
    """Check costs and effects, with a column for each strategy, whose draws have the chains of θ."""
    variables = {
        name: xr.DataArray(table.to_numpy(), {"strategy": table.columns}, ("draw", "strategy"))
        for name, table in outcomes.items()
    }
    checked_chains(xr.Dataset(variables, theta["draw"].coords))


def chain_order(draws: xr.Dataset | xr.DataArray) -> Positions | None:
    """The order that lays the chains end to end, as standard errors need; None if they already are."""
    if "chain" not in draws.coords or "draw" not in draws["chain"].dims:
        return None
    chain, _ = pd.factorize(draws["chain"].values)
    number = draws[DRAW_IN_CHAIN].values if DRAW_IN_CHAIN in draws.coords else np.arange(len(chain))
    to_next_chain, to_next_draw = np.diff(chain), np.diff(number)
    if ((to_next_chain > 0) | ((to_next_chain == 0) & (to_next_draw >= 0))).all():
        return None
    chain_by_label, _ = pd.factorize(draws["chain"].values, sort=True)
    return np.lexsort((number, chain_by_label))


def in_chain_order(theta: xr.Dataset) -> xr.Dataset:
    """θ with its chains end to end. Each draw keeps its label."""
    order = chain_order(theta)
    ordered = theta if order is None else reordered(theta, order)
    return ordered.drop_vars(DRAW_IN_CHAIN, errors="ignore")


def _was_judged(theta: xr.Dataset) -> bool:
    """Whether the chains have diagnostics, or are those of a model average, whose models were each judged."""
    records = [last_recorded(values) for values in theta.data_vars.values()]
    return any(record.diagnostics or record.choice_among for record in records)


def _rows_by_chain(theta: xr.Dataset) -> Positions:
    """The rows over (chain, draw). A chain that is longer than the shortest gives evenly spaced ones."""
    order = chain_order(theta)
    if order is None:
        order = np.arange(theta.sizes["draw"])
    chain, _ = pd.factorize(theta["chain"].values[order])
    chains = np.split(order, np.flatnonzero(np.diff(chain)) + 1)
    chains = [rows for rows in chains if len(rows) >= FEWEST_DRAWS]
    shortest = min(map(len, chains), default=0)
    return np.array([rows[np.arange(shortest) * len(rows) // shortest] for rows in chains], dtype=np.intp)


def _is_bookkeeping(name: str, by_chain: np.ndarray) -> bool:
    """Whether a column is one of Stan's own, such as the step size, or only numbers the rows."""
    if name.endswith("__"):
        return True
    values = by_chain.astype(float)
    return bool((np.diff(values, axis=1) > 0).all() and (values == np.round(values)).all())
