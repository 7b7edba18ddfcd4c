"""The maximum of the likelihood, which the information criteria AIC and BIC need."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
import xarray as xr

from ...core.arguments import Floats
from ...core.curves.form import SurvivalForm
from ...core.curves.special import NUMPY
from ...core.errors import ModelWarning
from .evidence import Survival
from .likelihood import pointwise_log_likelihood

# For central differences, in posterior standard deviations.
STEP = 1e-4
GRADIENT_TOLERANCE = 1e-4
MOST_ITERATIONS = 200
MOST_SEARCHES = 10
NEGLIGIBLE_GAIN = 1e-3  # in the log-likelihood


class Maximum(NamedTuple):
    """The greatest log-likelihood of the patients, and how many parameters were free to reach it."""

    log_likelihood: float
    parameters: int


class Link(NamedTuple):
    """A map from a parameter's range to the whole real line, and back."""

    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


LOG = Link(np.log, np.exp)
IDENTITY = Link(np.positive, np.positive)


def maximum_likelihood(evidence: Survival, theta: xr.Dataset) -> Maximum:
    """Climb the likelihood from the mean of a fit's draws, without the priors or any external evidence."""
    space = _SearchSpace(evidence.form, theta)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        # The point and its neighbours are evaluated together, as if they were draws.
        steps = STEP * np.eye(len(point))
        points = np.vstack([point, point + steps, point - steps])
        with np.errstate(all="ignore"):
            log_likelihoods = pointwise_log_likelihood(evidence, space.theta_at(points)).sum(axis=1)
        if not np.isfinite(log_likelihoods).all():
            return np.inf, np.zeros(len(point))
        above, below = log_likelihoods[1:].reshape(2, -1)
        return -log_likelihoods[0], (below - above) / (2 * STEP)

    # On a long ridge a search stops short, so it starts afresh until that gains nothing.
    point, loss = np.zeros(space.dimensions), np.inf
    for _ in range(MOST_SEARCHES):
        options = {"gtol": GRADIENT_TOLERANCE, "maxiter": MOST_ITERATIONS}
        result = scipy.optimize.minimize(loss_and_gradient, point, jac=True, method="BFGS", options=options)
        gain = loss - result.fun
        point, loss = result.x, result.fun
        if result.success or gain < NEGLIGIBLE_GAIN:
            break
    else:
        warnings.warn(
            f"The likelihood of {evidence.name!r} still rises towards an extreme of its parameters, so its "
            "AIC and BIC are slightly too high. The data may not support so flexible a model.",
            ModelWarning,
            stacklevel=2,
        )
    return Maximum(-float(loss), space.dimensions)


class _SearchSpace:
    """Coordinates in which the posterior has mean 0 and unit covariance, so that the search is short.

    There is one for each scalar parameter that the user has not fixed.
    """

    def __init__(self, form: SurvivalForm, theta: xr.Dataset) -> None:
        self.form = form
        self.theta = theta
        self.links = _links(form, theta)
        columns = []
        for name, link in self.links.items():
            columns.append(link.forward(theta[name].values).reshape(theta.sizes["draw"], -1))
        self.first_columns = np.cumsum([each.shape[1] for each in columns])[:-1]  # of each later variable
        draws = np.hstack(columns)

        free = np.ptp(draws, axis=0) > 0
        self.dimensions = int(free.sum())
        self.centre = np.where(free, draws.mean(axis=0), draws[0])
        self.covariance_root = np.zeros((self.dimensions, len(free)))
        self.covariance_root[:, free] = np.linalg.cholesky(np.atleast_2d(np.cov(draws[:, free].T))).T

    def theta_at(self, points: Floats) -> xr.Dataset:
        """θ with a draw for each row of `points`."""
        by_variable = np.split(self.centre + points @ self.covariance_root, self.first_columns, axis=1)
        variables = {}
        for (name, link), values in zip(self.links.items(), by_variable, strict=True):
            fitted = self.theta[name]
            shape = (len(points), *fitted.shape[1:])
            variables[name] = xr.Variable(fitted.dims, link.back(values).reshape(shape))
        return xr.Dataset(variables | _derived(self.form, variables))


def _links(form: SurvivalForm, theta: xr.Dataset) -> dict[str, Link]:
    """The variables to search over, by their names in θ."""
    # The typical time is the better thing to search over, unless the parameter that it replaces is fixed.
    last_is_fixed = not np.ptp(theta[form.variables[-1]].values, axis=0).any()
    parameters = form.family.parameters if last_is_fixed else form.family.sampled_parameters()
    links = {parameter.name: LOG if parameter.positive else IDENTITY for parameter in parameters}
    if form.cure:
        links["cured"] = Link(scipy.special.logit, scipy.special.expit)
    if form.covariates:
        links["covariate_effect"] = IDENTITY
    if form.joint:
        links["arm_effect"] = IDENTITY
    return {form.prefix + name: link for name, link in links.items()}


def _derived(form: SurvivalForm, searched: dict[str, xr.Variable]) -> dict[str, xr.Variable]:
    """The variables that the likelihood reads but that are not searched over."""
    family = form.family
    first, last = form.variables[0], form.variables[-1]
    derived = {}
    if family.typical_time is not None and last not in searched:
        time = searched[form.prefix + family.typical_time.name]
        derived[last] = family.from_time(NUMPY, searched[first], time)
    if form.joint:
        later_arms = searched[form.prefix + "arm_effect"].values
        log_ratios = np.insert(later_arms, 0, 0.0, axis=1)
        derived[form.prefix + family.ratio] = xr.Variable(("draw", form.dim("arm")), np.exp(log_ratios))
    return derived
