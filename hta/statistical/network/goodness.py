"""How well a network fits: residual deviance, and each study's likelihood for cross-validation."""

from collections.abc import Iterator
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.arguments import Floats, choice
from ...core.monte_carlo import Sampling
from ..fitted import fit_of
from . import counts
from .evidence import Network
from .layout import coefficients, likelihood_tables
from .tables import CONTRAST, STUDY

MOST_DRAWS = 20_000
DRAWS_AT_ONCE = 500
# A study's baseline and random effects are integrated out over this many points from Student's t.
INTEGRATION_POINTS = 32
DEGREES_OF_FREEDOM = 6


def model_fit(theta: Any, *, plug_in: str = "fitted", name: str | None = None) -> pd.Series:
    """How well does the network fit its data, and with how many parameters in effect?

    A good fit has a residual deviance near the number of data points. The effective number of parameters, pD,
    is the mean deviance less the deviance at the posterior mean. The deviance information criterion (DIC) is
    the mean deviance plus pD, and a lower one is better (Spiegelhalter and others 2002).

    Args:
        theta: The network's θ from `hta.fit` in this process, or a θ or PSA that includes it.
        plug_in: What is averaged to find pD: the "fitted" values, as in Technical Support Document 2, or the
            linear "predictor", as in Technical Support Document 4.
        name: The network's name, if there are several.

    Returns:
        The mean `residual_deviance` and its Monte Carlo standard error `se`, `pD`, `DIC` and `data_points`.

    Examples:
        Two baselines and one effect make pD 3. The invented studies disagree, which adds 4 to the deviance.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": list("ABAB"), "mean": [5, 7, 4, 10]})
        >>> theta = hta.fit(hta.network_meta_analysis(arms.assign(se=1), effects="fixed"))
        >>> hta.network.model_fit(theta)[["residual_deviance", "pD", "data_points"]].round().tolist()
        [7.0, 3.0, 4.0]
    """
    deviance = _deviance(theta, plug_in, name)
    table = deviance.table()
    mean_deviance = table["residual_deviance"].sum()
    effective_parameters = table["leverage"].sum()
    by_draw = deviance.by_draw.sum(axis=1)
    return pd.Series(
        {
            "residual_deviance": mean_deviance,
            "se": float(Sampling.of(by_draw, mcmc=True).se(by_draw)),
            "pD": effective_parameters,
            "DIC": mean_deviance + effective_parameters,
            "data_points": table["data_points"].sum(),
        }
    )


def study_fit(theta: Any, *, plug_in: str = "fitted", name: str | None = None) -> pd.DataFrame:
    """Which studies does the network fit badly? This divides `model_fit` among them.

    Args:
        theta: The network's θ from `hta.fit` in this process, or a θ or PSA that includes it.
        plug_in: What is averaged to find pD: the "fitted" values, as in Technical Support Document 2, or the
            linear "predictor", as in Technical Support Document 4.
        name: The network's name, if there are several.

    Returns:
        A row for each study: its `data_points`, its mean `residual_deviance`, and its share of pD, which is
        its `leverage`.

    Examples:
        Each of two invented studies has its own baseline, and half of the effect.

        >>> arms = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": list("ABAB"), "mean": [5, 7, 4, 10]})
        >>> theta = hta.fit(hta.network_meta_analysis(arms.assign(se=1), effects="fixed"))
        >>> (2 * hta.network.study_fit(theta)["leverage"]).round().tolist()
        [3.0, 3.0]
    """
    return _deviance(theta, plug_in, name).table()


def log_likelihood(network: Network, posterior: xr.Dataset) -> Floats:
    """The log likelihood by draw and study, with each study's baseline and random effects integrated out.

    It is exact for normal data. For counts it comes from importance sampling in the sampler's coordinates,
    where the integrand is close to a standard normal.
    """
    from .density import study_densities  # This loads numba.

    draws = _Draws(network, posterior)
    tables = draws.tables
    if network.family == "normal":
        return np.array([study_densities(*draw, *tables)[0] for draw in draws.one_by_one()])

    # One call of the kernel serves all the points, which it sees as so many copies of the network.
    contrasts, studies, arms = (np.tile(table, (INTEGRATION_POINTS, 1)) for table in tables[1:])
    arms_before_copy = np.arange(INTEGRATION_POINTS) * len(tables.arms)
    studies[:, STUDY.arms_end] += np.repeat(arms_before_copy, len(tables.studies))
    study_of_z = np.arange(len(studies))
    if network.random:
        contrasts_in_study = np.tile(np.bincount(network.arms.study) - 1, INTEGRATION_POINTS)
        study_of_z = np.append(study_of_z, np.repeat(study_of_z, contrasts_in_study))

    rng = np.random.default_rng(0)
    log_t_at_zero = scipy.stats.t.logpdf(0, DEGREES_OF_FREEDOM)
    log_sums = []
    for _, pooled, tau in draws.one_by_one():
        z = rng.standard_t(DEGREES_OF_FREEDOM, len(study_of_z))
        log_t = log_t_at_zero - (DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(z**2 / DEGREES_OF_FREEDOM)
        all_pooled = np.tile(pooled, INTEGRATION_POINTS)
        density, *_ = study_densities(z, all_pooled, tau, tables.family, contrasts, studies, arms)
        log_ratio = density - np.bincount(study_of_z, log_t)
        log_sums.append(np.logaddexp.reduce(log_ratio.reshape(INTEGRATION_POINTS, -1)))
    return np.array(log_sums) - np.log(INTEGRATION_POINTS)


class _Chunk(NamedTuple):
    """Some draws of what `density.study_densities` takes, with a row for each."""

    studies_z: Floats
    pooled: Floats
    tau: Floats


class _Draws:
    """Posterior draws as the kernel takes them. They are worked out a chunk at a time, to save memory."""

    def __init__(self, network: Network, posterior: xr.Dataset) -> None:
        tables = likelihood_tables(network.data, np)
        self.tables = tables._replace(family=int(tables.family))
        self.map_table = network.data["_coordinates"]
        self.z = posterior[network.variable("_z")].values
        self.tau = posterior[network.variable("tau")].values if network.random else np.zeros(len(self.z))

    def __len__(self) -> int:
        return len(self.z)

    def chunks(self) -> Iterator[_Chunk]:
        expected_bias = self.tables.contrasts[:, CONTRAST.expected_bias]
        design = self.tables.contrasts[:, CONTRAST.design :]
        for start in range(0, len(self), DRAWS_AT_ONCE):
            z = self.z[start : start + DRAWS_AT_ONCE]
            tau = self.tau[start : start + DRAWS_AT_ONCE]
            values = coefficients(z, tau[:, None], self.map_table, np)
            yield _Chunk(z[:, len(self.map_table) :], expected_bias + values @ design.T, tau)

    def one_by_one(self) -> Iterator[tuple[Floats, Floats, float]]:
        for chunk in self.chunks():
            yield from zip(*chunk, strict=True)


class _Deviance(NamedTuple):
    """Each study's residual deviance in each draw and at the posterior mean."""

    studies: pd.Index
    data_points: np.ndarray
    by_draw: Floats
    at_mean: Floats

    def table(self) -> pd.DataFrame:
        mean = self.by_draw.mean(axis=0)
        columns = {
            "data_points": self.data_points.astype(int),
            "residual_deviance": mean,
            "leverage": mean - self.at_mean,
        }
        return pd.DataFrame(columns, self.studies.rename("study"))


def _deviance(theta: Any, plug_in: str, name: str | None) -> _Deviance:
    plug_in = choice("plug_in", plug_in, ("fitted", "predictor"))
    fitted = fit_of(theta, Network, name)
    network = fitted.evidence
    step = ceil(fitted.posterior.sizes["draw"] / MOST_DRAWS)
    draws = _Draws(network, fitted.posterior.isel(draw=slice(None, None, step)))
    if network.family == "normal":
        return _normal_deviance(network, draws)
    return _count_deviance(network, draws, plug_in)


def _normal_deviance(network: Network, draws: _Draws) -> _Deviance:
    """The baselines and random effects were never sampled, so each draw has its exact mean over them."""
    contrasts, studies = draws.tables.contrasts, draws.tables.studies
    arms = network.arms
    contrasts_in_study = np.bincount(arms.study) - 1
    tau_multiplier = np.repeat(studies[:, STUDY.tau_multiplier], contrasts_in_study)
    variance = contrasts[:, CONTRAST.variance] / np.repeat(studies[:, STUDY.power], contrasts_in_study)

    by_chunk = []
    residual_sums = np.zeros(len(variance))
    for chunk in draws.chunks():
        # A study's own contrast is shrunk this share of the way from its estimate to the pooled value. What
        # is left, 1 − shrinkage, is its posterior variance in units of the sampling variance.
        shrinkage = variance / (variance + (chunk.tau[:, None] * tau_multiplier) ** 2)
        residual = shrinkage * (contrasts[:, CONTRAST.estimate] - chunk.pooled)
        by_contrast = residual**2 / variance + 1 - shrinkage
        by_chunk.append(np.add.reduceat(by_contrast, arms.contrast_starts, axis=1))
        residual_sums += residual.sum(axis=0)
    at_mean = np.add.reduceat((residual_sums / len(draws)) ** 2 / variance, arms.contrast_starts)

    # A study that was given as arms has one point more than it has contrasts. Its free baseline then adds 1
    # to the deviance, and so to the leverage.
    data_points = arms.by_study(arms["reported"])
    return _Deviance(
        network.studies, data_points, np.vstack(by_chunk) + data_points - contrasts_in_study, at_mean
    )


def _count_deviance(network: Network, draws: _Draws, plug_in: str) -> _Deviance:
    from .density import study_densities  # This loads numba.

    arms, family = network.arms, network.family
    power = draws.tables.studies[:, STUDY.power]

    def predictors(studies_z: Floats, pooled: Floats, tau: float) -> Floats:
        _, eta, *_ = study_densities(studies_z, pooled, tau, *draws.tables)
        return eta

    def deviance_by_study(fitted_events: Floats) -> Floats:
        return power * arms.by_study(counts.deviance(family, arms, fitted_events))

    by_chunk = []
    sums = np.zeros(len(arms))
    for chunk in draws.chunks():
        eta = np.array([predictors(*draw) for draw in zip(*chunk, strict=True)])
        fitted_events = counts.expected(family, arms["total"], eta)
        by_chunk.append(deviance_by_study(fitted_events))
        sums += (fitted_events if plug_in == "fitted" else eta).sum(axis=0)
    mean = sums / len(draws)
    events_at_mean = mean if plug_in == "fitted" else counts.expected(family, arms["total"], mean)
    return _Deviance(
        network.studies, np.bincount(arms.study), np.vstack(by_chunk), deviance_by_study(events_at_mean)
    )
