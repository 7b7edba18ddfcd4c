"""Counts in several categories: rows of transition probabilities, and shares with covariates."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import scipy

from ...core.arguments import Floats
from ...core.columns import labels, numbers, require
from ...core.errors import InputError, listing, unknown
from ..dist.families import Normal
from ..dist.joint import Dirichlet
from .record import SmallModel, counts, finished, grouped

INTERCEPT = "intercept"


def multinomial(
    frame: pd.DataFrame,
    categories: Sequence[str],
    *,
    group: str | None = None,
    prior: Any = 1.0,
    dim: str = "category",
    name: str = "p",
) -> pm.Model:
    """Each row's counts in the columns `categories` ~ Multinomial(p), with p ~ Dirichlet(prior) by `group`.

    `prior` is the prior count of each category: a number, a dict by category, `hta.dist.dirichlet`, or a
    DataFrame with a row for each group. A prior count of 0 marks a category as impossible, such as a move
    out of the dead state, and its probability is exactly 0.
    """
    places, names = grouped(frame, group)
    table, categories = _table(frame, categories), list(categories)
    a = _prior_counts(prior, names, categories)
    for position, category in enumerate(categories):
        allowed = (table[:, position] == 0) | (a[places, position] > 0)
        require(frame, category, allowed, "0, because its prior count of 0 makes it impossible")
    dims = [dim] if group is None else [group, dim]
    with SmallModel(coords={dim: categories} | ({} if group is None else {group: names})) as model:
        if a.all():
            p = pm.Dirichlet(name, pm.Data(f"{name}_a", a[0] if group is None else a), dims=dims)
            _observe(name, table, p if group is None else p[pm.Data(f"{name}_group", places)], dim)
        else:
            rows = [_sparse_row(f"{name}_{i + 1}", a[i], table[places == i]) for i in range(len(names))]
            pm.Deterministic(name, rows[0] if group is None else pt.stack(rows), dims=dims)
    after = a.copy()
    np.add.at(after, places, table)
    ways = scipy.special.gammaln(table.sum(axis=1) + 1).sum() - scipy.special.gammaln(table + 1).sum()
    posteriors = [Dirichlet(row, labels={dim: np.array(categories, dtype=object)}) for row in after]
    posterior = posteriors[0] if group is None else dict(zip(names, posteriors, strict=True))
    return finished(model, posterior=posterior, log_marginal=float(ways + _log_beta(after) - _log_beta(a)))


def shares(
    frame: pd.DataFrame,
    categories: Sequence[str],
    *,
    covariates: Sequence[str] = (),
    prior: Mapping[str, Normal] | None = None,
    at: pd.DataFrame | None = None,
    dim: str = "category",
    name: str = "share",
) -> pm.Model:
    """Multinomial counts with log(share / first category's share) = intercept + Σ coefficient × covariate.

    θ holds `<name>_coefficient` (term, category) and `name` (`<name>_case`, category), the shares by row
    of `at`, or by default of `frame`. A text covariate has a term for each level but the first. `prior` gives
    a normal by term, labelled by category if it differs between them. The default is Normal(0, 2.5) for a
    standard deviation of a numeric covariate or a change of level, and for the log ratios at the covariates'
    means. A prior stated for "intercept" is for covariates of 0.
    """
    grouped(frame, None)
    table, categories = _table(frame, categories), list(categories)
    covariates = [covariates] if isinstance(covariates, str) else covariates
    cases = frame if at is None else at
    design, wanted = (_design(each, frame, covariates) for each in (frame, cases))
    mu, sigma = _coefficient_prior(prior or {}, design, categories[1:])
    centre = design.mean().to_numpy() * (design.columns != INTERCEPT) * (INTERCEPT not in (prior or {}))
    term, case = f"{name}_term", f"{name}_case"
    with SmallModel(
        coords={dim: categories, term: design.columns.tolist(), case: cases.index.tolist()}
    ) as model:
        free = Normal(mu, sigma).to_pymc(f"_{name}_centred")
        free = pt.inc_subtensor(free[0], -pm.Data(f"{name}_centre", centre) @ free)
        with_first = pt.concatenate([pt.zeros_like(free[:, :1]), free], axis=1)
        coefficient = pm.Deterministic(f"{name}_coefficient", with_first, dims=[term, dim])

        def shares_for(what: str, rows: pd.DataFrame) -> Any:
            return pt.special.softmax(pm.Data(f"{name}_{what}", rows.to_numpy()) @ coefficient, axis=-1)

        _observe(name, table, shares_for("design", design), dim)
        pm.Deterministic(name, shares_for("cases", wanted), dims=[case, dim])
    return finished(model)


def _table(frame: pd.DataFrame, categories: Sequence[str]) -> np.ndarray:
    if isinstance(categories, str) or not 1 < len(set(categories)) == len(categories):
        raise InputError(f"categories must list two or more different columns of counts, not {categories!r}.")
    return np.column_stack([counts(frame, each) for each in categories])


def _observe(name: str, table: np.ndarray, p: Any, dim: str | None = None) -> None:
    observed = pm.Data(f"{name}_table", table)
    rows = f"{name}_row"
    pm.modelcontext(None).add_coord(rows, range(len(table)))
    pm.Multinomial(
        f"{name}_counts", observed.sum(axis=1), p, observed=observed, dims=(rows, dim) if dim else None
    )


def _sparse_row(name: str, a: Floats, table: np.ndarray) -> Any:
    possible = np.flatnonzero(a)
    if len(possible) == 1:
        return pt.as_tensor(1.0 * (a > 0))
    p = pm.Dirichlet(f"_{name}", pm.Data(f"{name}_a", a[possible]), shape=len(possible))
    _observe(name, table[:, possible], p)
    return pt.set_subtensor(pt.zeros(len(a))[possible], p)


def _prior_counts(prior: Any, groups: list[Any], categories: list[str]) -> Floats:
    if isinstance(prior, Dirichlet):
        axes = list(prior.labels.values())
        prior = pd.DataFrame(prior.a, *axes) if len(axes) == 2 else pd.Series(prior.a, *axes)
    if isinstance(prior, Mapping | pd.Series):
        prior = pd.DataFrame([dict(prior)] * len(groups), index=groups)
    if isinstance(prior, pd.DataFrame):
        if set(prior.columns) != set(categories) or set(prior.index) != set(groups):
            rows = "" if groups == [None] else f" in each of {listing(groups)}"
            raise InputError(f"The prior needs a count, by name, for each of {listing(categories)}{rows}.")
        prior = prior[categories] if groups == [None] else prior.loc[groups, categories]
    elif not isinstance(prior, Real):
        raise InputError("prior must be a number, a dict by category, hta.dist.dirichlet or a DataFrame.")
    a = np.broadcast_to(np.asarray(prior, dtype=float), (len(groups), len(categories))).copy()
    if not (np.isfinite(a).all() and (a >= 0).all() and a.any(axis=1).all()):
        raise InputError("Prior counts must be finite and at least 0, with one above 0 in each group.")
    return a


def _log_beta(a: Floats) -> float:
    return scipy.special.gammaln(a[a > 0]).sum() - scipy.special.gammaln(a.sum(axis=1)).sum()


def _design(rows: pd.DataFrame, fitted: pd.DataFrame, covariates: Sequence[str]) -> pd.DataFrame:
    terms = {INTERCEPT: np.ones(len(rows))}
    for name in covariates:
        known = labels(fitted, name)
        if known.nunique() == 1:
            raise InputError(f"Covariate {name!r} does not vary, so its effect cannot be estimated.")
        if pd.api.types.is_numeric_dtype(known) or (
            known.dtype != "category" and pd.to_numeric(known, errors="coerce").notna().any()
        ):
            terms[name] = numbers(rows, name)
            continue
        given, levels = labels(rows, name), known.unique().tolist()
        require(rows, name, given.isin(levels).to_numpy(), f"one of {listing(levels)}")
        terms |= {f"{name}: {level}": (given == level).to_numpy(dtype=float) for level in levels[1:]}
    return pd.DataFrame(terms)


def _coefficient_prior(
    prior: Mapping[str, Normal], design: pd.DataFrame, categories: list[str]
) -> tuple[Floats, Floats]:
    scale = design.std(ddof=0).where(~design.isin([0, 1]).all(), 1.0)
    mu = pd.DataFrame(0.0, design.columns, categories)
    sigma = mu.add(2.5 / scale, axis=0)
    if not isinstance(prior, Mapping):
        raise InputError(f"prior must be a dict from terms of {listing(design.columns)} to hta.dist.normal.")
    for term, stated in prior.items():
        if term not in design.columns:
            raise unknown("term", term, design.columns)
        order = [list(each) for each in getattr(stated, "labels", {}).values()] or [categories]
        if not isinstance(stated, Normal) or len(order) > 1 or set(order[0]) != set(categories):
            raise InputError(
                f"The prior for {term!r} must be one normal, or one for each of {listing(categories)}."
            )
        mu.loc[term, order[0]], sigma.loc[term, order[0]] = stated.mu, stated.sigma
    return mu.to_numpy(), sigma.to_numpy()
