"""The PyMC model of a network."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..dist.families import Normal, Uniform
from .density import PRIOR, NetworkDensity
from .design import comparison_names
from .evidence import Network
from .layout import kernel_inputs, sampled_size


def build(network: Network) -> pm.Model:
    """The model. Every number and size is data, so networks of one kind share their compiled code."""
    values, name = network.data, network.variable
    with pm.Model(model=None) as model:
        dims = {"weights": _dimension(network, "study", network.studies)}
        if network.consistent:
            dims |= dict.fromkeys(
                ["d_mu", "d_sigma"], _dimension(network, "alternative", network.treatments[1:])
            )
        if network.centres:
            dims |= dict.fromkeys(
                ["beta_mu", "beta_sigma"], _dimension(network, "covariate", network.centres)
            )
        data = {
            key: pm.Data(network.data_name(key), each, dims=dims.get(key)) for key, each in values.items()
        }
        tau = _heterogeneity(network, data) if network.random else pt.constant(0.0, dtype="float64")
        family, with_prior, *tables = kernel_inputs(data, pt)
        z = pm.CustomDist(
            name("_z"),
            tau,
            with_prior,
            pm.Data(name("_origin"), np.zeros(sampled_size(network))),
            logp=_log_prior,
            random=_draw_from_prior,
            support_point=_origin,
            signature="(),(p,c),(n)->(n)",
        )
        # Filler in the prior's columns, so that reweighting can see that a prior leaves the likelihood alone.
        no_prior = pt.concatenate([data["_coordinates"][:, :2], data["_coordinates"]], axis=1)
        pm.Potential(name("likelihood"), NetworkDensity()(z, tau, family, no_prior, *tables)[0][0])
        _publish(network, data, coefficients(z, tau, data["_coordinates"], pt), tau)
    model.evidence = network
    return model


def coefficients(z: Any, tau: Any, coordinates: Any, xp: Any) -> Any:
    """The coefficients at `z`, as the density maps them. With NumPy there may be a row for each draw."""
    variance = 1 + coordinates[:, 1] * tau**2
    moved = coordinates[:, 2] * tau**2 / variance + xp.sqrt(variance) * z[..., : coordinates.shape[0]]
    return coordinates[:, 0] + moved @ coordinates[:, 4:].T


def _log_prior(z: Any, tau: Any, table: Any, origin: Any) -> Any:
    return NetworkDensity()(z, tau, np.array(PRIOR), table, table, table, table)[0][0]


def _draw_from_prior(tau: Any, table: Any, origin: Any, rng: np.random.Generator, size: Any) -> Any:
    """Draw the coefficients and find the `z` that gives them."""
    mean, sd, centre, growth, drift = table.reshape(table.shape[-2:]).T[:5]
    shape, squared = np.shape(tau) if size is None else size, np.square(tau)[..., None]
    values = rng.normal(mean, sd, (*shape, len(mean)))
    moved = np.linalg.solve(table[..., 6:], (values - centre)[..., None])[..., 0]
    variance, z = 1 + growth * squared, rng.normal(size=(*shape, origin.shape[-1]))
    z[..., : len(mean)] = (moved - drift * squared / variance) / np.sqrt(variance)
    return z


def _origin(z: Any, size: Any, tau: Any, table: Any, origin: Any) -> Any:
    return origin


def _dimension(network: Network, name: str, labels: Iterable[Any]) -> str:
    pm.modelcontext(None).add_coord(network.variable(name), list(labels))
    return network.variable(name)


def _heterogeneity(network: Network, data: Mapping[str, Any]) -> Any:
    prior, name = network.priors.tau, network.variable("tau")
    settings = {key: data[f"tau_{key}"] for key in prior.parameters}
    if isinstance(prior, Normal):
        return pm.TruncatedNormal(name, **settings, lower=0.0)
    return (pm.Uniform if isinstance(prior, Uniform) else pm.LogNormal)(name, **settings)


def _publish(network: Network, data: Mapping[str, Any], values: Any, tau: Any) -> None:
    """Name the coefficients for θ."""
    name, end = network.variable, data["d_mu"].shape[0]
    if network.consistent:
        treatments = _dimension(network, "treatment", network.treatments)
        d = pm.Deterministic(name("d"), pt.concatenate([pt.zeros(1), values[:end]]), dims=treatments)
        if network.predictive:
            noise = pm.Normal(name("_new_study"), dims=treatments)
            pm.Deterministic(name("d_new"), d + tau * (noise - noise[0]) / np.sqrt(2), dims=treatments)
    else:
        pairs = _dimension(network, "comparison", comparison_names(network))
        pm.Deterministic(name("d_direct"), values[:end], dims=pairs)
    if network.centres:
        start, end = end, end + data["beta_mu"].shape[0]
        pm.Deterministic(name("beta"), values[start:end], dims=name("covariate"))
    if network.split is not None:
        pm.Deterministic(name("omega"), values[end])
