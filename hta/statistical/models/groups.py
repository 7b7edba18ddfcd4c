"""One proportion, rate or mean for each group.

The groups are independent. Rows of one group are independent samples of the same quantity.
"""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from ...core.columns import numbers, positives, require
from ...core.errors import InputError, ModelWarning
from ..conjugate import Estimate, Events, Exposure, Summary
from ..dist.base import Distribution, Univariate
from ..dist.families import Beta, Gamma, LogNormal, Normal
from ..stated_priors import (
    POSITIVE,
    PROBABILITY,
    STANDARD_DEVIATION,
    UNBOUNDED,
    Keyword,
    Parameter,
    ParameterPrior,
    Range,
    stated_priors,
)
from .record import SmallModel
from .table import counts, grouping

Prior = Distribution | Mapping[Hashable, Univariate]

# A stated prior conflicts with the data if its prior-predictive p-value is below this, over all groups.
CONFLICT_LEVEL = 0.01
# The default priors of `means`: the sd of the mean in units of the data's spread, and the sd of the log sd.
MEAN_SD_PER_SPREAD = 100
LOG_SD_SD = 3.0


def proportions(
    frame: pd.DataFrame,
    *,
    events: str = "events",
    n: str = "n",
    group: str | None = None,
    prior: Prior | None = None,
    priors: Mapping[str, Any] | None = None,
    name: str = "p",
) -> pm.Model:
    """What share of people have the event, in each group?

    The model is events ~ Binomial(n, p). The default prior is uniform, Beta(1, 1).

    Args:
        frame: A row for each sample. The rows of one group are independent samples of the same proportion.
        events: The column with the number of people who had the event.
        n: The column with the number of people in all.
        group: The column of groups, which becomes the parameter's dimension. Without it, all rows inform one
            parameter.
        prior: Short for `priors={name: prior}`, for distributions.
        priors: The prior by the parameter's `name`: a distribution from `hta.dist` that stays between 0
            and 1, or a number that fixes it. A labelled distribution or a dict gives groups their own.
        name: The parameter's name in θ.

    Returns:
        A PyMC model for `hta.fit`.

    Examples:
        >>> trial = pd.DataFrame({"arm": ["Old", "New"], "events": [12, 5], "n": [40, 40]})  # invented
        >>> model = hta.models.proportions(trial, group="arm", priors={"p": {"Old": hta.dist.beta(3, 7)}})
        >>> hta.models.exact_posterior(model)
        {'Old': Beta(alpha=15, beta=35), 'New': Beta(alpha=6, beta=36)}
    """
    groups = _Groups(frame, group, name)
    data = Events(counts(frame, events), counts(frame, n))
    require(frame, events, data.events <= data.n, f"no more than {n!r}")
    stated = stated_priors(priors, [name], [Keyword("prior", name, prior)])
    p = _GroupPriors(groups.parameter(name, PROBABILITY), stated, default=Beta(1.0, 1.0))

    with groups.model as model:
        risk = groups.add_by_row(p)
        observed = groups.data("counts", data.events)
        pm.Binomial(f"{name}_events", groups.data("n", data.n), risk, observed=observed, dims=groups.row_dim)
    totals = [Events(data.events[rows].sum(), data.n[rows].sum()) for rows in groups.rows_of_each]
    groups.record(p, data, totals, vague=False)
    return model


def rates(
    frame: pd.DataFrame,
    *,
    events: str = "events",
    exposure: str = "exposure",
    group: str | None = None,
    prior: Prior | None = None,
    priors: Mapping[str, Any] | None = None,
    name: str = "rate",
) -> pm.Model:
    """How often does the event happen in a unit of person-time, in each group?

    The model is events ~ Poisson(rate × exposure). The default prior is a gamma with shape 0.5 and a rate of
    a millionth of the least exposure, which is close to Jeffreys's prior in any unit of time.

    Args:
        frame: A row for each sample. The rows of one group are independent samples of the same rate.
        events: The column with the number of events.
        exposure: The column with the person-time, in any unit. The rate is for one such unit.
        group: The column of groups, which becomes the parameter's dimension. Without it, all rows inform one
            parameter.
        prior: Short for `priors={name: prior}`, for distributions.
        priors: The prior by the parameter's `name`: a distribution from `hta.dist` that stays above 0, or a
            number that fixes it. A labelled distribution or a dict gives groups their own.
        name: The parameter's name in θ.

    Returns:
        A PyMC model for `hta.fit`.

    Examples:
        >>> cohort = pd.DataFrame({"events": [8], "exposure": [90]})  # invented
        >>> model = hta.models.rates(cohort, priors={"rate": hta.dist.gamma(shape=2, rate=10)})
        >>> hta.models.exact_posterior(model)
        Gamma(shape=10, rate=100)
    """
    groups = _Groups(frame, group, name)
    data = Exposure(counts(frame, events), positives(frame, exposure))
    stated = stated_priors(priors, [name], [Keyword("prior", name, prior)])
    near_jeffreys = Gamma(0.5, 1e-6 * data.exposure.min())
    rate = _GroupPriors(groups.parameter(name, POSITIVE), stated, default=near_jeffreys)

    with groups.model as model:
        expected = groups.add_by_row(rate) * groups.data("exposure", data.exposure)
        observed = groups.data("counts", data.events)
        pm.Poisson(f"{name}_events", expected, observed=observed, dims=groups.row_dim)
    totals = [Exposure(data.events[rows].sum(), data.exposure[rows].sum()) for rows in groups.rows_of_each]
    groups.record(rate, data, totals, vague=rate.uses_default)
    return model


def means(
    frame: pd.DataFrame,
    *,
    value: str = "value",
    se: str | None = None,
    group: str | None = None,
    prior: Prior | None = None,
    sd_prior: Prior | None = None,
    priors: Mapping[str, Any] | None = None,
    name: str = "mu",
) -> pm.Model:
    """What is the mean of a measurement, in each group?

    The model is value ~ Normal(mu, sd), with an unknown standard deviation `<name>_sd` for each group. By
    default mu is normal about the mean value, with 100 times the data's spread, and log sd is normal about
    the log of that spread, with a standard deviation of 3.

    Args:
        frame: A row for each person, or with `se` a row for each estimate of the mean.
        value: The column of measurements or estimates.
        se: The column with each estimate's known standard error. There is then no `<name>_sd`.
        group: The column of groups, which becomes the parameters' dimension. Without it, all rows inform one
            mean.
        prior: Short for `priors={name: prior}`, for distributions.
        sd_prior: The same for `<name>_sd`.
        priors: Priors by `name` and `<name>_sd`: distributions from `hta.dist`, or numbers that fix them. A
            labelled distribution or a dict gives groups their own. A normal for `<name>_sd` is cut at 0.
        name: The mean's name in θ.

    Returns:
        A PyMC model for `hta.fit`.

    Examples:
        An estimate that is as precise as the prior moves the mean half of the way.

        >>> study = pd.DataFrame({"value": [4.0], "se": [2.0]})  # invented
        >>> model = hta.models.means(study, se="se", priors={"mu": hta.dist.normal(0, sd=2)})
        >>> float(hta.models.exact_posterior(model).mean)
        2.0
    """
    groups = _Groups(frame, group, name)
    values = numbers(frame, value)
    errors = np.zeros(len(frame)) if se is None else positives(frame, se)
    if se is not None and sd_prior is not None:
        raise InputError("With known standard errors there is no sd to estimate. Leave out se or sd_prior.")
    if se is None:
        _require_variation(groups, values, value)

    sd_name = f"{name}_sd"
    keywords = [Keyword("prior", name, prior), Keyword("sd_prior", sd_name, sd_prior)]
    stated = stated_priors(priors, [name, sd_name] if se is None else [name], keywords)
    spread = np.sqrt(values.var() + np.mean(errors**2))
    vague_mean = Normal(values.mean(), MEAN_SD_PER_SPREAD * spread)
    vague_sd = LogNormal(np.log(spread), LOG_SD_SD)
    mu = _GroupPriors(groups.parameter(name, UNBOUNDED), stated, default=vague_mean)
    sd = _GroupPriors(groups.parameter(sd_name, STANDARD_DEVIATION), stated, default=vague_sd)

    with groups.model as model:
        row_mean = groups.add_by_row(mu)
        row_sd = groups.add_by_row(sd, "group_sd") if se is None else groups.data("se", errors)
        observed = groups.data("data", values)
        pm.Normal(f"{name}_values", row_mean, row_sd, observed=observed, dims=groups.row_dim)
    if se is None:
        model.record(vague=mu.uses_default or sd.uses_default)
    else:
        totals = [_pooled(values[rows], errors[rows]) for rows in groups.rows_of_each]
        groups.record(mu, Estimate(values, errors), totals, vague=mu.uses_default)
    return model


def _require_variation(groups: "_Groups", values: np.ndarray, column: str) -> None:
    for label, rows in zip(groups.names, groups.rows_of_each, strict=True):
        if np.ptp(values[rows]) == 0:
            where = "" if groups.dim is None else f" in group {label!r}"
            raise InputError(f"Column {column!r} does not vary{where}. For estimates, name their se column.")


def _pooled(values: np.ndarray, errors: np.ndarray) -> Estimate:
    """Several estimates as one, by inverse-variance weighting."""
    precisions = errors**-2
    return Estimate(np.average(values, weights=precisions), np.sum(precisions) ** -0.5)


class _GroupPriors:
    """The priors of one parameter: what was stated for each group, or else the default."""

    def __init__(self, parameter: Parameter, stated: Mapping[str, Any], default: Univariate) -> None:
        given = stated.get(parameter.name)
        self.parameter = parameter
        self.parts = parameter.by_element(given, default)
        own = parameter.by_element(given)
        self.is_stated = [position in own for position in self.parts]
        self.uses_default = not all(self.is_stated)


class _Groups:
    """A model under construction, with the rows of its table sorted into groups."""

    def __init__(self, frame: pd.DataFrame, group: str | None, name: str) -> None:
        self.names, self.of_row = grouping(frame, group)
        self.rows_of_each = list(pd.Series(self.of_row).groupby(self.of_row).indices.values())
        self.name = name
        self.dim = group
        self.row_dim = f"{name}_row"

        has_one_row_each = group is not None and len(self.names) == len(frame)
        coords = {self.row_dim: self.names if has_one_row_each else range(len(frame))}
        if group is not None:
            coords[group] = self.names
        self.model = SmallModel(coords=coords)

    def parameter(self, name: str, allowed: Range) -> Parameter:
        """A parameter that has an element for each group."""
        return Parameter(name, allowed, [] if self.dim is None else [self.names])

    def data(self, what: str, values: np.ndarray) -> Any:
        """A `pm.Data` with a value for each row."""
        return pm.Data(f"{self.name}_{what}", values, dims=self.row_dim)

    def add_by_row(self, priors: _GroupPriors, index_name: str = "group") -> Any:
        """Add a parameter to the model, and return its value for each row."""
        prior = ParameterPrior.of_elements(priors.parameter, priors.parts)
        variable = prior.add_to_model(priors.parameter.name, self.dim)
        return variable if self.dim is None else variable[self.data(index_name, self.of_row)]

    def record(self, priors: _GroupPriors, data: Summary, totals: Sequence[Summary], *, vague: bool) -> None:
        """Give the model its record. `data` has a value for each row, and `totals` one for each group."""
        before = list(priors.parts.values())
        if not all(data.is_conjugate(each) for each in before):
            self.model.record(vague=vague)
            return
        self._warn_of_conflict(priors, totals)
        after = [total.posterior(prior) for total, prior in zip(totals, before, strict=True)]

        # The marginal likelihood is likelihood × prior / posterior, at any value of the parameters.
        values = np.array([each.mean for each in after])
        log_ratios = [
            prior.logpdf(value) - posterior.logpdf(value)
            for prior, posterior, value in zip(before, after, values, strict=True)
        ]
        self.model.record(
            posterior=after[0] if self.dim is None else dict(zip(self.names, after, strict=True)),
            log_marginal=float(data.log_likelihood(values[self.of_row]).sum() + sum(log_ratios)),
            vague=vague,
        )

    def _warn_of_conflict(self, priors: _GroupPriors, totals: Sequence[Summary]) -> None:
        for index, prior in enumerate(priors.parts.values()):
            if not priors.is_stated[index]:
                continue
            p_value = totals[index].conflict_probability(prior)
            if p_value * len(totals) < CONFLICT_LEVEL:
                element = self.name if self.dim is None else f"{self.name}[{self.names[index]}]"
                warnings.warn(
                    f"The prior for {element!r}, {prior!r}, conflicts with the data (prior-predictive p = "
                    f"{p_value:.2g}). Check both, or consider hta.priors.robust_mixture.",
                    ModelWarning,
                    stacklevel=4,
                )
