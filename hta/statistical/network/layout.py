"""A network as the named arrays of its `pm.Data`, and those as the tables that the density reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arguments import Floats
from . import counts
from .approximation import Approximation, approximate
from .design import terms
from .evidence import Network

FAMILIES = ("normal", "logit", "cloglog", "poisson")


def model_data(network: Network) -> dict[str, Any]:
    """Names without an underscore are the weights and prior settings, which `pm.set_data` may change."""
    approximation = approximate(network)
    regression, arms = approximation.regression, network.arms
    contrasts, blocks = regression.contrasts, terms(network)
    data: dict[str, Any] = {"weights": network.weights}
    for term in blocks:
        data |= {f"{term.name}_mu": term.mean, f"{term.name}_sigma": term.sd}
        data[f"_{term.name}_design"] = contrasts(term.columns)
    if network.random:
        data |= {f"tau_{key}": float(value) for key, value in network.priors.tau.parameters.items()}
    if network.family == "normal":
        anchor, baselines = 0 * regression.estimate, np.zeros((len(network.studies), 6))
        data["_arms"] = np.zeros((len(arms), 5))
    else:
        anchor = contrasts(approximation.eta - arms["offset"])
        baselines, data["_arms"] = _count_tables(network, approximation)
    unweighted = contrasts.variance * network.weights_on("likelihood")[contrasts.study]
    return data | {
        "_family": np.array(FAMILIES.index(network.family)),
        "_powered": float(network.weighting == "likelihood"),
        "_coordinates": approximation.coordinates(),
        "_contrasts": np.column_stack([regression.estimate, unweighted, anchor]),
        "_studies": np.column_stack([np.cumsum(np.bincount(arms.study)), baselines]),
    }


def kernel_inputs(data: Mapping[str, Any], xp: Any) -> list[Any]:
    """The family and the four tables, from NumPy arrays or PyTensor tensors; `xp` is the matching module.

    | table | columns |
    | coefficients | prior mean and sd, centre, growth, drift, log constant, then the axes |
    | contrasts | estimate, variance, value at the mode, expected bias, then the design |
    | studies | end of its arms, widening, power, sign, bend, stretch, origin, log height, log constant |
    | arms | events, total, predictor at the mode, share of the information, then the loadings |
    """

    def table(*parts: Any) -> Any:
        return xp.concatenate([each[:, None] if each.ndim == 1 else each for each in parts], axis=1)

    # A bias is sampled in units of its sd, which may be 0.
    names, bias, coordinates = ("d", "beta", "omega"), data["bias_mu"], data["_coordinates"]
    designs = [*(data[f"_{name}_design"] for name in names), data["_bias_design"] * data["bias_sigma"]]
    mean = xp.concatenate([*(data[f"{name}_mu"] for name in names), xp.zeros_like(bias)])
    sd = xp.concatenate([*(data[f"{name}_sigma"] for name in names), xp.ones_like(bias)])
    constant = coordinates[:, 3] - xp.log(sd * np.sqrt(2 * np.pi))
    power, studies = data["weights"] ** data["_powered"], data["_studies"]
    return [
        data["_family"],
        table(mean, sd, coordinates[:, :3], constant, coordinates[:, 4:]),
        table(data["_contrasts"], (data["_bias_design"] * bias).sum(axis=1), *designs),
        table(studies[:, 0], xp.sqrt(power / data["weights"]), power, studies[:, 1:]),
        data["_arms"],
    ]


def coefficients(z: Any, tau: Any, coordinates: Any, xp: Any) -> Any:
    """The coefficients at `z`, as the density maps them. With NumPy there may be a row for each draw."""
    variance = 1 + coordinates[:, 1] * tau**2
    moved = coordinates[:, 2] * tau**2 / variance + xp.sqrt(variance) * z[..., : coordinates.shape[0]]
    return coordinates[:, 0] + moved @ coordinates[:, 4:].T


def sampled_size(network: Network) -> int:
    """The length of `z`."""
    own = len(network.arms) if network.random else len(network.studies)
    return len(network.data["_coordinates"]) + own * (network.family != "normal")


def _count_tables(network: Network, approximation: Approximation) -> tuple[Floats, Floats]:
    arms, contrasts = network.arms, approximation.regression.contrasts
    events, total = arms["events"], arms["total"]
    information = arms.by_study(approximation.information)
    # Where it is those without the event who are few, they take the place of the events.
    rare = np.minimum.reduceat(events, arms.starts) <= np.minimum.reduceat(total - events, arms.starts)
    stretch = 2 / np.maximum(np.abs(1 - 2 * arms.by_study(events) / arms.by_study(total)), 0.1)
    bend = stretch * np.sqrt(information)
    origin, constant = np.log(np.logaddexp(0, bend)), arms.by_study(counts.constant(network.family, arms))
    log_height = np.log(stretch) + counts.baseline_density(network.family, arms)
    entries = contrasts.matrix.tocoo()
    place = entries.row - (arms.starts - np.arange(len(information)))[contrasts.study[entries.row]]
    loadings = np.zeros((len(arms), place.max() + 1))
    loadings[entries.col, place] = entries.data / 2
    share = approximation.information / information[arms.study]
    return (
        np.column_stack([np.where(rare, 1, -1), bend, stretch, origin, log_height, constant]),
        np.column_stack([events, total, approximation.eta, share, loadings]),
    )
