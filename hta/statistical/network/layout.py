"""A network as the named arrays of its `pm.Data`, and those as the tables that the density reads.

The tables are put together inside the model's graph, so that they follow any change to a weight or a prior.
The same functions serve NumPy arrays outside it: `xp` is either `numpy` or `pytensor.tensor`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...core.arguments import Floats
from . import counts
from .approximation import Approximation, approximate
from .contrasts import Contrasts
from .design import terms
from .evidence import Arms, Network
from .tables import ARM, FAMILY_CODES, MAP, STUDY

# The terms whose coefficients are sampled in their own units. The biases follow them, in units of their sd.
TERMS = ("d", "beta", "omega")
# A baseline's exponent would be infinite at a risk of one half. This keeps it to at most 20.
LEAST_IMBALANCE = 0.1


class LikelihoodTables(NamedTuple):
    """What the kernel needs for the studies' part of the density, in the order in which it takes them."""

    family: Any
    contrasts: Any
    studies: Any
    arms: Any


def model_data(network: Network) -> dict[str, Any]:
    """The value of each `pm.Data`, by its name without the network's prefix.

    Names without a leading underscore are the weights and prior settings, which `pm.set_data` may change.
    """
    approximation = approximate(network)
    regression = approximation.regression
    contrasts = regression.contrasts
    arms = network.arms
    non_normal = network.non_normal_priors

    data: dict[str, Any] = {"weights": network.weights}
    for term in terms(network):
        settings = {"mu": term.mean, "sigma": term.sd}
        if term.name in non_normal:
            settings = non_normal[term.name].settings()
        data |= {f"{term.name}_{key}": values for key, values in settings.items()}
        data[f"_{term.name}_design"] = contrasts(term.columns)
    if network.random:
        data |= {f"tau_{key}": values for key, values in network.priors.tau.settings().items()}

    if network.family == "normal":
        # The kernel takes the same tables for every family, and reads none of these for normal data.
        at_mode = 0 * regression.estimate
        baselines = np.zeros((len(network.studies), len(STUDY) - STUDY.sign))
        data["_arms"] = np.zeros((len(arms), len(ARM)))
    else:
        at_mode = contrasts(approximation.eta - arms["offset"])
        baselines = _baseline_maps(network, approximation)
        data["_arms"] = _arm_table(arms, approximation)

    map_table = _identity_map(len(regression.prior_mean)) if non_normal else approximation.coefficient_map()
    unweighted_variance = contrasts.variance * network.weights_on("likelihood")[contrasts.study]
    arms_end = np.cumsum(np.bincount(arms.study))
    return data | {
        "_family": np.array(FAMILY_CODES[network.family]),
        "_powered": float(network.weighting == "likelihood"),
        "_coordinates": map_table,
        "_contrasts": np.column_stack([regression.estimate, unweighted_variance, at_mode]),
        "_studies": np.column_stack([arms_end, baselines]),
    }


def likelihood_tables(data: Mapping[str, Any], xp: Any) -> LikelihoodTables:
    """The family's code, and the tables with the columns of `tables.CONTRAST`, `STUDY` and `ARM`."""
    designs = [data[f"_{name}_design"] for name in TERMS]
    bias_design = data["_bias_design"] * data["bias_sigma"]
    expected_bias = (data["_bias_design"] * data["bias_mu"]).sum(axis=1)
    contrasts = _side_by_side(xp, data["_contrasts"], expected_bias, *designs, bias_design)

    # `_powered` is 1 if the weights act on the likelihood, and 0 if on tau. Both then share one graph.
    power = data["weights"] ** data["_powered"]
    tau_multiplier = xp.sqrt(power / data["weights"])
    arms_end = data["_studies"][:, STUDY.arms_end]
    baselines = data["_studies"][:, STUDY.arms_end + 1 :]
    studies = _side_by_side(xp, arms_end, tau_multiplier, power, baselines)
    return LikelihoodTables(data["_family"], contrasts, studies, data["_arms"])


def coefficient_table(data: Mapping[str, Any], xp: Any) -> Any:
    """The table with the columns of `tables.COEFFICIENT`, for a network whose priors are normal."""
    means = [data[f"{name}_mu"] for name in TERMS]
    sds = [data[f"{name}_sigma"] for name in TERMS]
    mean = xp.concatenate([*means, xp.zeros_like(data["bias_mu"])])
    sd = xp.concatenate([*sds, xp.ones_like(data["bias_mu"])])
    map_table = data["_coordinates"]
    log_constant = map_table[:, MAP.log_scale] - xp.log(sd * np.sqrt(2 * np.pi))
    return _side_by_side(xp, mean, sd, map_table[:, : MAP.log_scale], log_constant, map_table[:, MAP.axes :])


def coefficient_table_without_prior(data: Mapping[str, Any], xp: Any) -> Any:
    """The same for the likelihood, with filler in the prior's two columns.

    The likelihood does not read those. This way reweighting can see that a new prior leaves it alone.
    """
    map_table = data["_coordinates"]
    return _side_by_side(xp, map_table[:, :2], map_table)


def coefficients(z: Any, tau: Any, map_table: Any, xp: Any) -> Any:
    """The coefficients at `z`, by map 1 of `density.py`. With NumPy there may be a row for each draw."""
    variance = 1 + map_table[:, MAP.growth] * tau**2
    mean = map_table[:, MAP.drift] * tau**2 / variance
    along_axes = mean + xp.sqrt(variance) * z[..., : map_table.shape[0]]
    return map_table[:, MAP.centre] + along_axes @ map_table[:, MAP.axes :].T


def sampled_size(network: Network) -> int:
    """The length of `z`."""
    return len(network.data["_coordinates"]) + studies_size(network)


def studies_size(network: Network) -> int:
    """The length of the studies' part of `z`: their baselines, and their random effects if they have any."""
    if network.family == "normal":
        return 0
    return len(network.arms) if network.random else len(network.studies)


def _side_by_side(xp: Any, *parts: Any) -> Any:
    """One table from columns and blocks of columns."""
    return xp.concatenate([each[:, None] if each.ndim == 1 else each for each in parts], axis=1)


def _identity_map(size: int) -> Floats:
    """The map under which the coefficients are the first part of `z` itself."""
    return np.column_stack([np.zeros((size, MAP.axes)), np.eye(size)])


def _baseline_maps(network: Network, approximation: Approximation) -> Floats:
    """The columns of `tables.STUDY` from `sign` on, which describe map 3 of `density.py`."""
    arms = network.arms
    events, total = arms["events"], arms["total"]
    # Where it is those without the event who are few, they take the place of the events.
    fewest_with = np.minimum.reduceat(events, arms.starts)
    fewest_without = np.minimum.reduceat(total - events, arms.starts)
    sign = np.where(fewest_with <= fewest_without, 1, -1)

    risk = arms.by_study(events) / arms.by_study(total)
    exponent = 2 / np.maximum(np.abs(1 - 2 * risk), LEAST_IMBALANCE)
    # This makes a unit of `z` one posterior sd of the baseline, which is 1 / √information.
    root_centre = exponent * np.sqrt(arms.by_study(approximation.information))
    log_root_at_mode = np.log(np.logaddexp(0, root_centre))

    log_height = np.log(exponent) + counts.baseline_density(network.family, arms)
    log_constant = arms.by_study(counts.constant(network.family, arms))
    return np.column_stack([sign, root_centre, exponent, log_root_at_mode, log_height, log_constant])


def _arm_table(arms: Arms, approximation: Approximation) -> Floats:
    """The table with the columns of `tables.ARM`."""
    share = approximation.information / arms.by_study(approximation.information)[arms.study]
    loadings = _loadings(arms, approximation.regression.contrasts)
    return np.column_stack([arms["events"], arms["total"], approximation.eta, share, loadings])


def _loadings(arms: Arms, contrasts: Contrasts) -> Floats:
    """The matrix of `Contrasts.to_arms`, with only the contrasts of its own study in each arm's row."""
    entries = contrasts.matrix.tocoo()
    contrast, arm = entries.row, entries.col
    place_in_study = contrast - arms.contrast_starts[contrasts.study[contrast]]
    loadings = np.zeros((len(arms), place_in_study.max() + 1))
    loadings[arm, place_in_study] = entries.data / 2
    return loadings
