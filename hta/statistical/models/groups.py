"""One proportion, rate or mean for each group.

`group` names the column of groups, which becomes the parameter's dimension; without it, all rows inform one
parameter. Rows of one group are independent samples of the same quantity. `prior` is an `hta.dist`
distribution, or a dict of them by group. `name` is the parameter's name in θ.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from ...core.columns import numbers, require
from ...core.errors import InputError, ModelWarning, listing
from ..conjugate import Estimate, Events, Exposure, Summary
from ..dist.base import Univariate
from ..dist.families import Beta, Gamma, LogNormal, Normal
from ..dist.mixture import Mixture
from .record import SmallModel, counts, finished, grouped, positives

Prior = Univariate | Mapping[Any, Univariate] | None
CONFLICT = 0.01
VAGUENESS = 100


def proportions(
    frame: pd.DataFrame,
    *,
    events: str = "events",
    n: str = "n",
    group: str | None = None,
    prior: Prior = None,
    name: str = "p",
) -> pm.Model:
    """events ~ Binomial(n, p). The default prior is uniform, Beta(1, 1)."""
    groups = _Groups(frame, group, name)
    data = Events(counts(frame, events), counts(frame, n))
    require(frame, events, data.events <= data.n, f"no more than {n!r}")
    priors = groups.priors(Beta(1.0, 1.0) if prior is None else prior, Beta.support)
    with groups.model:
        p = groups.parameter(priors)
        pm.Binomial(
            f"{name}_events",
            groups.data("n", data.n),
            p,
            observed=groups.data("counts", data.events),
            dims=groups.rows,
        )
    totals = [Events(data.events[rows].sum(), data.n[rows].sum()) for rows in groups.members]
    return groups.finished(priors, data, totals, vague=False, stated=prior is not None)


def rates(
    frame: pd.DataFrame,
    *,
    events: str = "events",
    exposure: str = "exposure",
    group: str | None = None,
    prior: Prior = None,
    name: str = "rate",
) -> pm.Model:
    """events ~ Poisson(rate × exposure).

    The default prior is gamma with shape 0.5 and rate a millionth of the least exposure, which is close to
    Jeffreys's in any unit of time.
    """
    groups = _Groups(frame, group, name)
    data = Exposure(counts(frame, events), positives(frame, exposure))
    priors = groups.priors(Gamma(0.5, 1e-6 * data.exposure.min()) if prior is None else prior, Gamma.support)
    with groups.model:
        expected = groups.parameter(priors) * groups.data("exposure", data.exposure)
        pm.Poisson(f"{name}_events", expected, observed=groups.data("counts", data.events), dims=groups.rows)
    totals = [Exposure(data.events[rows].sum(), data.exposure[rows].sum()) for rows in groups.members]
    return groups.finished(priors, data, totals, vague=prior is None, stated=prior is not None)


def means(
    frame: pd.DataFrame,
    *,
    value: str = "value",
    se: str | None = None,
    group: str | None = None,
    prior: Prior = None,
    sd_prior: Prior = None,
    name: str = "mu",
) -> pm.Model:
    """value ~ Normal(mu, sd), with a row for each person and an unknown `<name>_sd` for each group.

    If `se` names a column, each row is instead an estimate with that known standard error. By default mu is
    normal about the mean value, with 100 times the data's spread, and log sd is normal about the log of that
    spread, with standard deviation 3.
    """
    groups = _Groups(frame, group, name)
    values = numbers(frame, value)
    errors = np.zeros(len(frame)) if se is None else positives(frame, se)
    if se is not None and sd_prior is not None:
        raise InputError("With known standard errors there is no sd to estimate. Leave out se or sd_prior.")
    for label, rows in zip(groups.names, groups.members, strict=True):
        if se is None and np.ptp(values[rows]) == 0:
            where = "" if group is None else f" in group {label!r}"
            raise InputError(f"Column {value!r} does not vary{where}. For estimates, name their se column.")
    spread = np.sqrt(values.var() + np.mean(errors**2))
    priors = groups.priors(
        Normal(values.mean(), VAGUENESS * spread) if prior is None else prior, Normal.support
    )
    with groups.model:
        mu = groups.parameter(priors)
        if se is None:
            scales = groups.priors(
                LogNormal(np.log(spread), 3.0) if sd_prior is None else sd_prior, Gamma.support
            )
            sd = groups.parameter(scales, "_sd")
        else:
            sd = groups.data("se", errors)
        pm.Normal(f"{name}_values", mu, sd, observed=groups.data("data", values), dims=groups.rows)
    if se is None:
        return finished(groups.model, vague=prior is None or sd_prior is None)
    totals = [
        Estimate(np.average(values[rows], weights=errors[rows] ** -2), np.sum(errors[rows] ** -2) ** -0.5)
        for rows in groups.members
    ]
    return groups.finished(
        priors, Estimate(values, errors), totals, vague=prior is None, stated=prior is not None
    )


class _Groups:
    """The parts that these models share."""

    def __init__(self, frame: pd.DataFrame, group: str | None, name: str) -> None:
        self.places, self.names = grouped(frame, group)
        self.members = list(pd.Series(self.places).groupby(self.places).indices.values())
        self.dim, self.name, self.rows = group, name, f"{name}_row"
        one_each = group is not None and len(self.names) == len(frame)
        coords = {self.rows: self.names if one_each else range(len(frame))}
        self.model = SmallModel(coords=coords | ({} if group is None else {group: self.names}))

    def data(self, what: str, values: np.ndarray) -> Any:
        return pm.Data(f"{self.name}_{what}", values, dims=self.rows)

    def priors(self, prior: Any, support: tuple[float, float]) -> list[Univariate]:
        if isinstance(prior, Mapping) and set(prior) != set(self.names):
            raise InputError(
                f"There are priors for {listing(prior)}, but the groups are {listing(self.names)}."
            )
        priors = [prior[each] if isinstance(prior, Mapping) else prior for each in self.names]
        for each in priors:
            if not isinstance(each, Univariate) or each.shape:
                raise InputError(
                    f"A prior must be one hta.dist distribution, or a dict of them by group, not {each!r}."
                )
            if each.support[0] < support[0] or each.support[1] > support[1]:
                raise InputError(
                    f"The prior {each!r} reaches outside {support}. Choose a family that does not."
                )
        return priors

    def parameter(self, priors: list[Univariate], suffix: str = "") -> Any:
        """Add the parameter to the model, and return its value for each row."""
        name, kind = self.name + suffix, type(priors[0])
        if self.dim is None:
            return priors[0].to_pymc(name)
        if kind is not Mixture and all(type(each) is kind for each in priors):
            natural = np.array([list(each.parameters.values()) for each in priors], dtype=float).T
            variable = kind(*natural).to_pymc(name, dims=self.dim)
        else:
            parts = [each.to_pymc(f"_{name}_{position}") for position, each in enumerate(priors, 1)]
            variable = pm.Deterministic(name, pm.math.stack(parts), dims=self.dim)
        return variable[self.data(f"group{suffix}", self.places)]

    def finished(
        self, priors: list[Univariate], data: Any, totals: Sequence[Summary], *, vague: bool, stated: bool
    ) -> pm.Model:
        if not all(map(data.is_conjugate, priors)):
            return finished(self.model, vague=vague)
        posteriors = [total.posterior(prior) for total, prior in zip(totals, priors, strict=True)]
        at = np.array([each.mean for each in posteriors])
        ratios = [
            prior.logpdf(x) - after.logpdf(x) for prior, after, x in zip(priors, posteriors, at, strict=True)
        ]
        for label, total, prior in zip(self.names, totals, priors, strict=True):
            if stated and (surprise := total.surprise(prior)) * len(totals) < CONFLICT:
                whose = self.name if self.dim is None else f"{self.name}[{label}]"
                warnings.warn(
                    f"The prior for {whose!r}, {prior!r}, conflicts with the data (prior-predictive p = "
                    f"{surprise:.2g}). Check both, or consider hta.priors.robust_mixture.",
                    ModelWarning,
                    stacklevel=3,
                )
        return finished(
            self.model,
            posterior=posteriors[0] if self.dim is None else dict(zip(self.names, posteriors, strict=True)),
            log_marginal=float(data.log_likelihood(at[self.places]).sum() + sum(ratios)),
            vague=vague,
        )
