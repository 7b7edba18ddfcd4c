"""Counts in several categories: rows of transition probabilities, and shares with covariates."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import scipy

from ...core.arguments import Floats
from ...core.columns import labels, numbers, require
from ...core.curves.layout import checked
from ...core.errors import InputError, listing, unknown
from ..dist.base import Distribution
from ..dist.families import Normal
from ..dist.joint import Dirichlet
from ..stated_priors import SHARES, UNBOUNDED, Keyword, Parameter, stated_priors
from .record import SmallModel
from .table import Grouping, counts, grouping, require_rows

INTERCEPT = "intercept"
# The default prior's sd for the change in a log ratio with one sd, or one level, of a covariate.
COEFFICIENT_SD = 2.5
SHARES_NOT_FIXED = (
    "Give the prior count of each category, as in hta.dist.dirichlet({'well': 1, 'ill': 1}). "
    "Shares that are known need no model."
)


def multinomial(
    frame: pd.DataFrame,
    categories: Sequence[str],
    *,
    group: str | None = None,
    prior: Any = None,
    priors: Mapping[str, Any] | None = None,
    dim: str = "category",
    name: str = "p",
    cycle_length: float | None = None,
) -> pm.Model:
    """What share falls in each category, in each group? One use is a table of transition probabilities.

    Each row's counts are Multinomial(p), and p has a Dirichlet prior, by default with a count of 1 in each
    category. A prior count of 0 marks a category as impossible, such as a move out of the dead state, and its
    probability is then exactly 0.

    Args:
        frame: A row for each sample. The rows of one group are independent samples of the same shares.
        categories: The columns of counts, one for each category.
        group: The column of groups, such as the state moved from. Without it, all rows inform one set of
            shares.
        prior: The prior counts: one number for all, a dict by category, or a DataFrame with a row for each
            group. Or a distribution, as in `priors`.
        priors: The prior by the parameter's `name`: an `hta.dist.dirichlet`, for all groups or with a row
            for each, or a dict of them by group. No other family makes the shares add up to 1.
        dim: The name of the dimension of categories in θ.
        name: The parameter's name in θ.
        cycle_length: For transition probabilities, the years over which the moves were counted. A model whose
            cycles have another length then refuses them.

    Returns:
        A PyMC model for `hta.fit`.

    Examples:
        >>> moves = pd.DataFrame({"well": [79], "ill": [14], "dead": [4]})  # invented
        >>> model = hta.models.multinomial(moves, ["well", "ill", "dead"])
        >>> hta.models.exact_posterior(model).mean.tolist()
        [0.8, 0.15, 0.05]
    """
    groups = grouping(frame, group)
    table = _count_table(frame, categories)
    categories = list(categories)
    coords: dict[str, Sequence[Hashable]] = {dim: categories}
    if group is not None:
        coords[group] = groups.names
    dims = [dim] if group is None else [group, dim]

    keyword = Keyword("prior", name, _as_dirichlet(prior, groups.names, categories))
    stated = stated_priors(priors, [name], [keyword])
    parameter = Parameter(name, SHARES, [coords[each] for each in dims], SHARES_NOT_FIXED)
    prior_counts = _prior_counts(parameter, stated.get(name))
    for position, category in enumerate(categories):
        allowed = (table[:, position] == 0) | (prior_counts[groups.of_row, position] > 0)
        require(frame, category, allowed, "0, because its prior count of 0 makes it impossible")

    with SmallModel(coords=coords) as model:
        if not prior_counts.all():
            rows = [
                _add_possible_shares(f"{name}_{index + 1}", row, table[groups.of_row == index])
                for index, row in enumerate(prior_counts)
            ]
            pm.Deterministic(name, rows[0] if group is None else pt.stack(rows), dims=dims)
        elif group is None:
            p = pm.Dirichlet(name, pm.Data(f"{name}_a", prior_counts[0]), dims=dims)
            _add_likelihood(name, table, p, dim)
        else:
            p = pm.Dirichlet(name, pm.Data(f"{name}_a", prior_counts), dims=dims)
            _add_likelihood(name, table, p[pm.Data(f"{name}_group", groups.of_row)], dim)

    posterior_counts, log_marginal = _updated(prior_counts, table, groups)
    category_labels = {dim: np.array(categories, dtype=object)}
    posteriors = [Dirichlet(row, labels=category_labels) for row in posterior_counts]
    model.record(
        posterior=posteriors[0] if group is None else dict(zip(groups.names, posteriors, strict=True)),
        log_marginal=log_marginal,
    )
    if cycle_length is not None:
        model.cycle_length = checked("cycle_length", cycle_length, "above 0")
    return model


def shares(
    frame: pd.DataFrame,
    categories: Sequence[str],
    *,
    covariates: Sequence[str] = (),
    prior: Mapping[str, Distribution] | Distribution | None = None,
    priors: Mapping[str, Any] | None = None,
    at: pd.DataFrame | None = None,
    dim: str = "category",
    name: str = "share",
) -> pm.Model:
    """How do the shares of several categories change with covariates?

    This is multinomial logistic regression:

        log(share / first category's share) = intercept + Σ coefficient × covariate

    The default prior is Normal(0, sd 2.5) for a standard deviation of a numeric covariate, for a change of
    level, and for the log ratios at the covariates' means. A prior that you state for "intercept" is for
    covariates of 0.

    Args:
        frame: A row for each sample.
        categories: The columns of counts, one for each category.
        covariates: The columns of covariates. One that holds text has a term for each level but the first,
            such as "mode: web".
        prior: Short for `priors={"<name>_coefficient": prior}`, for distributions.
        priors: The prior of `<name>_coefficient`: a distribution from `hta.dist` or a number that fixes it,
            or a dict of them by term. Label a term's prior by category, without the first, if it differs
            between them.
        at: The covariates for which shares are wanted, with a row for each case. By default they are `frame`.
        dim: The name of the dimension of categories in θ.
        name: The shares' name in θ.

    Returns:
        A PyMC model for `hta.fit`. Its θ holds `name` over `<name>_case` and category, and
        `<name>_coefficient` over `<name>_term` and category.

    Examples:
        If the odds of Yes are known to be 1 in year 0 and to triple each year, Yes has 3 / 4 in year 1.

        >>> polls = pd.DataFrame({"year": [0, 1], "No": [50, 25], "Yes": [50, 75]})  # invented
        >>> known = {"share_coefficient": {"intercept": 0, "year": np.log(3)}}
        >>> model = hta.models.shares(polls, ["No", "Yes"], covariates=["year"], priors=known)
        >>> hta.fit(model)["share"].sel(category="Yes").mean("draw").round(2).values.tolist()
        [0.5, 0.75]
    """
    require_rows(frame)
    table = _count_table(frame, categories)
    categories = list(categories)
    covariates = [covariates] if isinstance(covariates, str) else covariates
    cases = frame if at is None else at
    design = _design(frame, frame, covariates)
    design_of_cases = _design(cases, frame, covariates)
    terms = design.columns.tolist()

    coefficient_name = f"{name}_coefficient"
    stated = stated_priors(priors, [coefficient_name], [Keyword("prior", coefficient_name, prior)])
    given = stated.get(coefficient_name)
    parameter = Parameter(coefficient_name, UNBOUNDED, [terms, categories[1:]])
    centre = _centre(design, parameter, given)
    coefficient_prior = parameter.prior(given, _default_coefficients(design))

    term_dim, case_dim = f"{name}_term", f"{name}_case"
    with SmallModel(coords={dim: categories, term_dim: terms, case_dim: cases.index.tolist()}) as model:
        # The intercept is sampled at the centre of the covariates, and then moved to covariates of 0.
        centred = coefficient_prior.add_to_model(f"_{name}_centred")
        at_zero = pt.inc_subtensor(centred[0], -pm.Data(f"{name}_centre", centre) @ centred)
        with_first_category = pt.concatenate([pt.zeros_like(at_zero[:, :1]), at_zero], axis=1)
        coefficient = pm.Deterministic(coefficient_name, with_first_category, dims=[term_dim, dim])

        def shares_for(what: str, rows: pd.DataFrame) -> Any:
            return pt.special.softmax(pm.Data(f"{name}_{what}", rows.to_numpy()) @ coefficient, axis=-1)

        _add_likelihood(name, table, shares_for("design", design), dim)
        pm.Deterministic(name, shares_for("cases", design_of_cases), dims=[case_dim, dim])
    model.record()
    return model


def _count_table(frame: pd.DataFrame, categories: Sequence[str]) -> np.ndarray:
    """The counts, by row and category."""
    if isinstance(categories, str) or len(categories) < 2 or len(set(categories)) < len(categories):
        raise InputError(f"categories must list two or more different columns of counts, not {categories!r}.")
    return np.column_stack([counts(frame, each) for each in categories])


def _add_likelihood(name: str, table: np.ndarray, p: Any, dim: str | None = None) -> None:
    """Add the counts to the current model, as multinomial with the shares `p`."""
    observed = pm.Data(f"{name}_table", table)
    row_dim = f"{name}_row"
    pm.modelcontext(None).add_coord(row_dim, range(len(table)))
    dims = (row_dim, dim) if dim else None
    pm.Multinomial(f"{name}_counts", observed.sum(axis=1), p, observed=observed, dims=dims)


# The parts of `multinomial`.


def _as_dirichlet(prior: Any, groups: list[Hashable], categories: list[str]) -> Any:
    """Prior counts in any of their forms as a Dirichlet. Distributions are left as they are."""
    if prior is None or isinstance(prior, Distribution):
        return prior
    if isinstance(prior, Mapping) and any(isinstance(each, Distribution) for each in prior.values()):
        return prior
    if isinstance(prior, Mapping | pd.Series):
        prior = pd.DataFrame([dict(prior)] * len(groups), index=groups)
    is_grouped = groups != [None]
    if isinstance(prior, pd.DataFrame):
        if set(prior.columns) != set(categories) or set(prior.index) != set(groups):
            rows = f" in each of {listing(groups)}" if is_grouped else ""
            raise InputError(f"The prior needs a count, by name, for each of {listing(categories)}{rows}.")
        prior = prior.loc[groups, categories] if is_grouped else prior[categories]
    elif not isinstance(prior, Real):
        raise InputError("prior must be a number, a dict by category, hta.dist.dirichlet or a DataFrame.")
    by_group = np.broadcast_to(np.asarray(prior, dtype=float), (len(groups), len(categories)))
    return Dirichlet(by_group if is_grouped else by_group[0])


def _prior_counts(parameter: Parameter, given: Any) -> Floats:
    """The prior count for each group (row) and category (column). It is 1 where none is stated."""
    prior_counts = np.ones(parameter.shape)
    for position, row in parameter.by_element(given).items():
        prior_counts[position] = row.parameters["a"]
    if not (
        np.isfinite(prior_counts).all() and (prior_counts >= 0).all() and prior_counts.any(axis=-1).all()
    ):
        raise InputError("Prior counts must be finite and at least 0, with one above 0 in each group.")
    return np.atleast_2d(prior_counts)


def _add_possible_shares(name: str, prior_counts: Floats, table: np.ndarray) -> Any:
    """Add one group's shares and counts for its possible categories alone. The result has 0 for the rest."""
    possible = np.flatnonzero(prior_counts)
    if len(possible) == 1:
        return pt.as_tensor((prior_counts > 0).astype(float))
    p = pm.Dirichlet(f"_{name}", pm.Data(f"{name}_a", prior_counts[possible]), shape=len(possible))
    _add_likelihood(name, table[:, possible], p)
    return pt.set_subtensor(pt.zeros(len(prior_counts))[possible], p)


def _updated(prior_counts: Floats, table: np.ndarray, groups: Grouping) -> tuple[Floats, float]:
    """The posterior's counts, and the log marginal likelihood."""
    log_gamma = scipy.special.gammaln

    def log_normalising_constant(a: Floats) -> float:
        return log_gamma(a[a > 0]).sum() - log_gamma(a.sum(axis=1)).sum()

    posterior_counts = prior_counts.copy()
    np.add.at(posterior_counts, groups.of_row, table)
    log_orderings = log_gamma(table.sum(axis=1) + 1).sum() - log_gamma(table + 1).sum()
    log_marginal = (
        log_orderings + log_normalising_constant(posterior_counts) - log_normalising_constant(prior_counts)
    )
    return posterior_counts, float(log_marginal)


# The parts of `shares`.


def _design(rows: pd.DataFrame, fitted: pd.DataFrame, covariates: Sequence[str]) -> pd.DataFrame:
    """The design matrix of `rows`, with a column for each of the terms that the `fitted` table has."""
    terms = {INTERCEPT: np.ones(len(rows))}
    for name in covariates:
        known = labels(fitted, name)
        if known.nunique() == 1:
            raise InputError(f"Covariate {name!r} does not vary, so its effect cannot be estimated.")
        if _is_numeric(known):
            terms[name] = numbers(rows, name)
            continue
        levels = known.unique().tolist()
        given = labels(rows, name)
        require(rows, name, given.isin(levels).to_numpy(), f"one of {listing(levels)}")
        terms |= {f"{name}: {level}": (given == level).to_numpy(dtype=float) for level in levels[1:]}
    return pd.DataFrame(terms)


def _is_numeric(column: pd.Series) -> bool:
    """Text with any number in it counts, so that a typing error is refused and does not become a level."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    return column.dtype != "category" and bool(pd.to_numeric(column, errors="coerce").notna().any())


def _default_coefficients(design: pd.DataFrame) -> Normal:
    """The default prior, with a row for each term."""
    is_indicator = design.isin([0, 1]).all()
    typical_change = design.std(ddof=0).where(~is_indicator, 1.0)
    return Normal(0.0, (COEFFICIENT_SD / typical_change).to_numpy()[:, None])


def _centre(design: pd.DataFrame, parameter: Parameter, given: Any) -> Floats:
    """The covariates at which the intercept has its prior: 0 for a stated one, or else their means."""
    if isinstance(given, Mapping):
        for term in given:
            if term not in design.columns:
                raise unknown("term", term, design.columns)
    stated = np.zeros(parameter.shape, dtype=bool)
    for position in parameter.by_element(given):
        stated[position] = True
    of_intercept = stated[0]
    if of_intercept.any() and not of_intercept.all():
        raise InputError(
            f"A prior for {INTERCEPT!r} is for covariates of 0, and its default is not, so they cannot be "
            f"mixed. Give one for each of {listing(parameter.labels[1])}."
        )
    is_centred = (design.columns != INTERCEPT) & ~of_intercept.any()
    return design.mean().to_numpy() * is_centred
