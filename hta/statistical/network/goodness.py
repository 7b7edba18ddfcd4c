"""How well a network fits: residual deviance, DIC, and each study's likelihood for cross-validation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.arguments import Floats, choice
from ...core.monte_carlo import Sampling
from ..fitted import fit_of
from . import counts
from .evidence import Network
from .layout import coefficients, kernel_inputs

MOST_DRAWS = 20_000
DRAWS_AT_ONCE = 500
NODES = 32
NODE_FREEDOM = 6


def model_fit(theta: Any, *, plug_in: str = "fitted", name: str | None = None) -> pd.Series:
    """The mean residual deviance with its Monte Carlo error, pD, DIC and the number of data points.

    pD is the mean deviance less the deviance at the posterior mean of the "fitted" values, as in TSD 2, or
    of the linear "predictor", as in TSD 4. DIC is the mean deviance plus pD.
    """
    table, totals = _deviance(theta, plug_in, name)
    deviance, leverage = table["residual_deviance"].sum(), table["leverage"].sum()
    return pd.Series(
        {
            "residual_deviance": deviance,
            "se": float(Sampling.of(totals, mcmc=True).se(totals)),
            "pD": leverage,
            "DIC": deviance + leverage,
            "data_points": table["data_points"].sum(),
        }
    )


def study_fit(theta: Any, *, plug_in: str = "fitted", name: str | None = None) -> pd.DataFrame:
    """Each study's data points and its shares of the residual deviance and of pD (its leverage)."""
    return _deviance(theta, plug_in, name)[0]


def log_likelihood(network: Network, posterior: xr.Dataset) -> Floats:
    """The log likelihood (draw, study) with each study's baseline and random effects integrated out.

    It is exact for normal data. For counts it is an average over Student's t draws in the sampler's
    coordinates, where the integrand is close to a standard normal.
    """
    from .density import study_densities  # This loads numba.

    draws = _Draws(network, posterior)
    family, contrasts, studies, arms = draws.tables
    if network.family == "normal":
        return np.array([study_densities(*each, *draws.tables)[0] for each in draws.each()])
    # The kernel sees the nodes as so many copies of the network.
    copies = [np.tile(each, (NODES, 1)) for each in (contrasts, studies, arms)]
    copies[1][:, 0] += np.repeat(np.arange(NODES) * len(arms), len(studies))
    owner = np.arange(NODES * len(studies))
    if network.random:
        owner = np.append(owner, np.repeat(owner, np.diff(copies[1][:, 0], prepend=0).astype(int) - 1))
    rng, peak, found = np.random.default_rng(0), scipy.stats.t.logpdf(0, NODE_FREEDOM), []
    for _, pooled, tau in draws.each():
        nodes = rng.standard_t(NODE_FREEDOM, len(owner))
        proposal = np.bincount(owner, peak - (NODE_FREEDOM + 1) / 2 * np.log1p(nodes**2 / NODE_FREEDOM))
        density = study_densities(nodes, np.tile(pooled, NODES), tau, family, *copies)[0]
        found.append(np.logaddexp.reduce((density - proposal).reshape(NODES, -1)))
    return np.array(found) - np.log(NODES)


class _Draws:
    """Posterior draws as the kernel takes them."""

    def __init__(self, network: Network, posterior: xr.Dataset) -> None:
        family, _, *tables = kernel_inputs(network.data, np)
        self.tables: tuple[Any, ...] = (int(family), *tables)
        self.coordinates = network.data["_coordinates"]
        self.z = posterior[network.variable("_z")].values
        self.tau = posterior[network.variable("tau")].values if network.random else np.zeros(len(self.z))

    def chunks(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """The studies' part of z, the pooled contrasts and tau, for some draws at a time."""
        contrasts = self.tables[1]
        for start in range(0, len(self.z), DRAWS_AT_ONCE):
            z, tau = (each[start : start + DRAWS_AT_ONCE] for each in (self.z, self.tau))
            values = coefficients(z, tau[:, None], self.coordinates, np)
            yield z[:, values.shape[1] :], contrasts[:, 3] + values @ contrasts[:, 4:].T, tau

    def each(self) -> Iterator[tuple[Floats, Floats, float]]:
        for chunk in self.chunks():
            yield from zip(*chunk, strict=True)


def _deviance(theta: Any, plug_in: str, name: str | None) -> tuple[pd.DataFrame, Floats]:
    """The table by study, and the total deviance in each draw."""
    plug_in = choice("plug_in", plug_in, ("fitted", "predictor"))
    fit = fit_of(theta, Network, name)
    network, posterior = fit.evidence, fit.posterior
    step = -(-posterior.sizes["draw"] // MOST_DRAWS)
    draws = _Draws(network, posterior.isel(draw=slice(None, None, step)))
    if network.family == "normal":
        points, deviance, at_mean = _normal_deviance(network, draws)
    else:
        points, deviance, at_mean = _count_deviance(network, draws, plug_in)
    mean = deviance.mean(axis=0)
    table = {"data_points": points.astype(int), "residual_deviance": mean, "leverage": mean - at_mean}
    return pd.DataFrame(table, network.studies.rename("study")), deviance.sum(axis=1)


def _normal_deviance(network: Network, draws: _Draws) -> tuple[Floats, Floats, Floats]:
    """Exact given the coefficients and tau. A free baseline adds 1 to both the deviance and the leverage."""
    _, contrasts, studies, _ = draws.tables
    sizes = np.bincount(network.arms.study) - 1
    widening, power = (np.repeat(studies[:, column], sizes) for column in (1, 2))
    variance, starts = contrasts[:, 1] / power, np.cumsum(sizes) - sizes
    deviance, residuals = [], np.zeros(len(variance))
    for _, pooled, tau in draws.chunks():
        unshrunk = variance / (variance + (tau[:, None] * widening) ** 2)
        residual = unshrunk * (contrasts[:, 0] - pooled)
        deviance.append(np.add.reduceat(residual**2 / variance + 1 - unshrunk, starts, axis=1))
        residuals += residual.sum(axis=0)
    points = network.arms.by_study(network.arms["reported"])
    at_mean = np.add.reduceat((residuals / len(draws.z)) ** 2 / variance, starts)
    return points, np.vstack(deviance) + points - sizes, at_mean


def _count_deviance(network: Network, draws: _Draws, plug_in: str) -> tuple[Floats, Floats, Floats]:
    from .density import study_densities  # This loads numba.

    arms, family, power = network.arms, network.family, draws.tables[2][:, 2]
    deviance, sums = [], np.zeros(len(arms))
    for chunk in draws.chunks():
        eta = np.array([study_densities(*each, *draws.tables)[1] for each in zip(*chunk, strict=True)])
        fitted = counts.expected(family, arms["total"], eta)
        deviance.append(power * arms.by_study(counts.deviance(family, arms, fitted)))
        sums += (fitted if plug_in == "fitted" else eta).sum(axis=0)
    mean = sums / len(draws.z)
    fitted = mean if plug_in == "fitted" else counts.expected(family, arms["total"], mean)
    at_mean = power * arms.by_study(counts.deviance(family, arms, fitted))
    return np.bincount(arms.study).astype(float), np.vstack(deviance), at_mean
