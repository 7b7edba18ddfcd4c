"""The maximum of the likelihood, which the information criteria AIC and BIC need."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
import xarray as xr

from ...core.arguments import Floats
from ...core.curves.form import SurvivalForm
from ...core.curves.special import NUMPY
from .evidence import Survival
from .likelihood import pointwise

# For central differences, in posterior standard deviations.
STEP = 1e-4


class Link(NamedTuple):
    """A map from a parameter's range to the whole real line, and back."""

    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


def maximum_likelihood(evidence: Survival, theta: xr.Dataset) -> tuple[float, int]:
    """The greatest log-likelihood of the patients, and the number of parameters that were free to reach it.

    The search starts at the posterior mean, in coordinates in which the posterior is round.
    """
    form = evidence.form
    links = _links(form, theta)
    columns = [
        link.forward(theta[name].values).reshape(theta.sizes["draw"], -1) for name, link in links.items()
    ]
    edges = np.cumsum([each.shape[1] for each in columns])[:-1]
    draws = np.hstack(columns)

    free = np.ptp(draws, axis=0) > 0  # the user may have fixed some
    centre = np.where(free, draws.mean(axis=0), draws[0])
    root = np.zeros((free.sum(), len(free)))
    root[:, free] = np.linalg.cholesky(np.atleast_2d(np.cov(draws[:, free].T))).T

    def log_likelihood(points: Floats) -> Floats:
        parts = np.split(centre + points @ root, edges, axis=1)
        values = {
            name: xr.Variable(theta[name].dims, link.back(part).reshape(len(points), *theta[name].shape[1:]))
            for (name, link), part in zip(links.items(), parts, strict=True)
        }
        return pointwise(evidence, xr.Dataset(values | _derived(form, values))).sum(axis=1)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        steps = STEP * np.eye(len(point))
        with np.errstate(all="ignore"):
            values = log_likelihood(np.vstack([point, point + steps, point - steps]))
        if not np.isfinite(values).all():
            return np.inf, np.zeros(len(point))
        up, down = values[1:].reshape(2, -1)
        return -values[0], (down - up) / (2 * STEP)

    found = scipy.optimize.minimize(
        loss_and_gradient,
        np.zeros(len(root)),
        jac=True,
        method="BFGS",
        options={"gtol": 1e-4, "maxiter": 200},
    )
    return -float(found.fun), len(root)


def _links(form: SurvivalForm, theta: xr.Dataset) -> dict[str, Link]:
    """The variables to search over, by their names in θ."""
    log, identity = Link(np.log, np.exp), Link(np.positive, np.positive)
    last_is_fixed = not np.ptp(theta[form.variables[-1]].values, axis=0).any()
    parameters = form.family.parameters if last_is_fixed else form.family.sampled_parameters()
    links = {parameter.name: log if parameter.positive else identity for parameter in parameters}
    if form.cure:
        links["cured"] = Link(scipy.special.logit, scipy.special.expit)
    if form.covariates:
        links["covariate_effect"] = identity
    if form.joint:
        links["arm_effect"] = identity
    return {form.prefix + name: link for name, link in links.items()}


def _derived(form: SurvivalForm, values: dict[str, xr.Variable]) -> dict[str, xr.Variable]:
    """The variables that the likelihood reads but that are not searched over."""
    family, derived = form.family, {}
    if family.typical_time is not None and form.variables[-1] not in values:
        first, time = values[form.variables[0]], values[form.prefix + family.typical_time.name]
        derived[form.variables[-1]] = family.from_time(NUMPY, first, time)
    if form.joint:
        log_ratios = np.pad(values[form.prefix + "arm_effect"].values, ((0, 0), (1, 0)))
        derived[form.prefix + family.ratio] = xr.Variable(("draw", form.dim("arm")), np.exp(log_ratios))
    return derived
