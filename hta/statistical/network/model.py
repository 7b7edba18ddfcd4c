"""The PyMC model of a network."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from ...core.arguments import Floats
from ...core.errors import InputError
from ...core.origin import Origin
from ..built_in import BuiltInModel
from ..dist.families import Normal, Uniform
from .density import PRIOR, NetworkDensity
from .design import comparison_names
from .evidence import Network
from .goodness import log_likelihood
from .layout import coefficients, kernel_inputs, model_data, sampled_size


class NetworkModel(BuiltInModel[Network], pm.Model):
    """The model that `hta.network_meta_analysis` builds."""

    source = "Meta-analysis"
    sums_likelihood = True

    def current_evidence(self) -> Network:
        built = self.evidence
        return built.holding({key: self[built.data_name(key)].get_value(borrow=True) for key in built.data})

    def sampler_settings(self) -> dict[str, Any]:
        """Smaller steps if a treatment has no events or nothing else: its effect has one steep side."""
        arms = self.evidence.arms
        if self.evidence.family == "normal":
            return {}
        cells = arms["events"], arms["total"] - arms["events"]
        one_sided = any(not np.bincount(arms.treatment, each).all() for each in cells)
        return {"target_accept": 0.98} if one_sided else {}

    def origin(self, variable: str) -> Origin:
        network = self.evidence
        title = f"the meta-analysis “{network.name}”" if network.name else "the meta-analysis"
        is_effect = variable in map(network.variable, ("d", "d_new", "d_direct"))
        return Origin(model=title, better=network.better if is_effect else None)

    def pointwise_log_likelihood(self, posterior: xr.Dataset) -> Floats:
        """By study, so that cross-validation leaves out one study at a time."""
        return log_likelihood(self.current_evidence(), posterior)

    def check_setting(self, data_name: str, element: str, value: float) -> None:
        if data_name == self.evidence.variable("weights") and not 0 < value <= 1:
            raise InputError(
                f"{element!r} is {value:g}, but a weight must be above 0 and at most 1. To leave a study "
                "out, give as the alternative the model built with that study's weight at 0."
            )
        bias_known_exactly = data_name == self.evidence.variable("bias_sigma") and value == 0
        if not bias_known_exactly:
            super().check_setting(data_name, element, value)


def build(network: Network) -> NetworkModel:
    """The model. Every number and size is data, so networks of one kind share their compiled code."""
    network = replace(network, data=model_data(network))
    values, name = network.data, network.variable
    with NetworkModel(model=None) as model:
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
