"""The log posterior density of a network and its gradient, as one PyTensor operation.

One kernel serves every likelihood and size of network, so it is compiled once for an installation. Left to
automatic differentiation, the same density takes several times as long to compile for each kind of model.

The sampler moves a vector `z`, which three maps turn into the parameters of the model. They are chosen so
that the posterior of `z` is close to independent standard normals at every tau. The density includes their
Jacobians, so they change the speed of sampling and nothing else.

1. **The coefficients** (d, beta, omega and the biases) come from the first part of `z`. Given tau, their
   posterior is nearly normal, and there are axes along which it is uncorrelated. Along each axis it widens
   and moves as tau grows:

       variance = 1 + growth × tau²
       coefficients = centre + axes @ (drift × tau² / variance + √variance × z)

   The design matrix then gives each contrast's *pooled* value, which is what the study is expected to show.

For normal data that is all, because the baselines and random effects integrate out. For counts, `z` goes on
with a number for each study's baseline, and under random effects one for each contrast.

2. **A random effect.** Take a contrast with the estimate y and the sampling variance v, and let s be its
   study's between-study standard deviation. In units of s, the random effect has the posterior mean
   s (y − pooled) / (v + s²) and the variance v / (v + s²), and `z` is its standard score under those. So it
   is non-centred where s is small and centred on the data where s is large, which leaves no funnel.

3. **A baseline.** With few events, the posterior of a log rate is skewed, but that of the square root of the
   expected events is nearly normal, and nearly independent of the contrasts. So the baseline is set to make

       expected events / their value at the mode = (root / its value at the mode) ^ exponent

   where root = softplus(root_centre + z), which stays above 0. The exponent is 2 for rare events. It grows as
   the risk nears a half, where the log odds need no such correction.

A name such as `by_tau` means the derivative of the log density with respect to tau. The derivatives are
written out, going back through the maps. `tables.py` names the columns of the tables.
"""

from math import exp, expm1, log, log1p, pi, sqrt
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify
from pytensor.tensor.blockwise import vectorize_node_fallback

from ...core.arguments import Floats
from ..engine.compat import register_vectorised
from .tables import ARM, COEFFICIENT, CONTRAST, LOGIT, NORMAL, POISSON, PRIOR, STUDY

LOG_ROOT_TWO_PI = log(2 * pi) / 2
# The exponential overflows a little above this.
GREATEST_LOG_HAZARD = 600.0
# Below this, a risk equals its hazard to the last digit.
NEGLIGIBLE_LOG_HAZARD = -40

# The places in the pair that `log_density` gives first.
VALUE, BY_TAU = 0, 1

VECTOR = numba.types.Array(numba.float64, 1, "A", readonly=True)
TABLE = numba.types.Array(numba.float64, 2, "A", readonly=True)
OPTIONS = {"cache": True, "error_model": "numpy"}


@numba.njit(**OPTIONS)
def _softplus(x: float) -> tuple[float, float]:
    """log(1 + exp(x)) and its slope, without overflow."""
    small = exp(-abs(x))
    return max(x, 0.0) + log1p(small), (1.0 if x > 0 else small) / (1 + small)


@numba.njit(**OPTIONS)
def _arm_likelihood(family: int, events: float, total: float, eta: float) -> tuple[float, float]:
    """An arm's log likelihood less its constant, and the slope of that in the linear predictor `eta`."""
    if family == LOGIT:
        minus_log_no_event, risk = _softplus(eta)
        return events * eta - total * minus_log_no_event, events - total * risk
    hazard = exp(min(eta, GREATEST_LOG_HAZARD))
    if family == POISSON:
        return events * eta - hazard, events - hazard
    if eta < NEGLIGIBLE_LOG_HAZARD:
        log_risk, slope = eta, 1.0
    else:
        log_risk, slope = log(-expm1(-hazard)), hazard / expm1(hazard)
    return events * log_risk - (total - events) * hazard, events * slope - (total - events) * hazard


@numba.njit(**OPTIONS)
def _normal_studies(
    pooled: Floats, tau: float, contrasts: Floats, studies: Floats, arms: Floats
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """`study_densities` for normal data. Each estimate is normal about its pooled value, with v + s²."""
    density = np.zeros(len(studies))
    by_pooled = np.zeros(len(pooled))
    by_tau = 0.0
    first_arm = 0
    for study in range(len(studies)):
        arms_end = int(studies[study, STUDY.arms_end])
        tau_multiplier = studies[study, STUDY.tau_multiplier]
        power = studies[study, STUDY.power]
        between_sd = tau * tau_multiplier
        # Every study has one contrast fewer than it has arms.
        for contrast in range(first_arm - study, arms_end - study - 1):
            residual = contrasts[contrast, CONTRAST.estimate] - pooled[contrast]
            precision = 1 / (contrasts[contrast, CONTRAST.variance] / power + between_sd**2)
            density[study] += (log(precision) - residual**2 * precision) / 2 - LOG_ROOT_TWO_PI
            by_pooled[contrast] = residual * precision
            by_tau += (residual**2 * precision - 1) * precision * between_sd * tau_multiplier
        first_arm = arms_end
    return density, np.zeros(len(arms)), np.zeros(0), by_pooled, by_tau


@numba.njit(**OPTIONS)
def _shrinkage(sampling_variance: float, between_sd: float) -> tuple[float, float]:
    """For map 2: the precision 1 / (v + s²), and the posterior sd of a random effect in units of s."""
    precision = 1 / (sampling_variance + between_sd**2)
    return precision, sqrt(sampling_variance * precision)


@numba.njit(**OPTIONS)
def _count_studies(
    z: Floats, pooled: Floats, tau: float, family: int, contrasts: Floats, studies: Floats, arms: Floats
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """`study_densities` for counts. The steps share one loop, since a call for each study would be slow."""
    effects_start = len(studies)  # in `z`, after the baselines
    has_random_effects = len(z) > effects_start

    density = np.zeros(len(studies))
    eta = np.zeros(len(arms))
    expected_in_arm = np.zeros(len(arms))
    random_effect = np.zeros(len(pooled))  # in units of the between-study sd
    from_mode = np.zeros(len(pooled))  # the study's own contrast, less its value at the mode
    by_z = np.zeros(len(z))
    by_pooled = np.zeros(len(pooled))
    by_tau = 0.0

    first_arm = 0
    for study in range(len(studies)):
        arms_end = int(studies[study, STUDY.arms_end])
        own_arms = range(first_arm, arms_end)
        first_contrast = first_arm - study  # Every study has one contrast fewer than it has arms.
        own_contrasts = range(first_contrast, arms_end - study - 1)
        loadings = ARM.loadings - first_contrast  # plus a contrast's row, this is the column of its loading
        first_arm = arms_end
        tau_multiplier = studies[study, STUDY.tau_multiplier]
        power = studies[study, STUDY.power]
        between_sd = tau * tau_multiplier

        # Map 2 gives the study's own contrasts. The density gains their normal prior and the Jacobian.
        for contrast in own_contrasts:
            if has_random_effects:
                residual = contrasts[contrast, CONTRAST.estimate] - pooled[contrast]
                precision, effect_sd = _shrinkage(contrasts[contrast, CONTRAST.variance] / power, between_sd)
                effect_mean = between_sd * precision * residual
                random_effect[contrast] = effect_mean + effect_sd * z[effects_start + contrast]
                density[study] += log(effect_sd) - random_effect[contrast] ** 2 / 2 - LOG_ROOT_TWO_PI
            own_contrast = pooled[contrast] + between_sd * random_effect[contrast]
            from_mode[contrast] = own_contrast - contrasts[contrast, CONTRAST.at_mode]

        # The events that those contrasts imply if the baseline stays at the mode, relative to those there.
        sign = studies[study, STUDY.sign]
        expected = 0.0
        for arm in own_arms:
            for contrast in own_contrasts:
                eta[arm] += arms[arm, loadings + contrast] * from_mode[contrast]
            expected_in_arm[arm] = arms[arm, ARM.share] * exp(sign * eta[arm])
            expected += expected_in_arm[arm]

        # Map 3 moves the baseline so that they become what `z` says. Its Jacobian goes with slope / root.
        exponent = studies[study, STUDY.exponent]
        unbounded_root = studies[study, STUDY.root_centre] + z[study]
        root, root_slope = _softplus(unbounded_root)
        log_root = log(root)
        baseline = sign * (exponent * (log_root - studies[study, STUDY.log_root_at_mode]) - log(expected))
        log_jacobian = unbounded_root - root - log_root
        log_height = studies[study, STUDY.log_height]
        density[study] += log_jacobian + log_height + power * studies[study, STUDY.log_constant]

        # The arms' likelihoods.
        by_baseline = 0.0
        for arm in own_arms:
            eta[arm] += arms[arm, ARM.at_mode] + baseline
            likelihood, by_eta = _arm_likelihood(
                family, arms[arm, ARM.events], arms[arm, ARM.total], eta[arm]
            )
            density[study] += power * likelihood
            by_baseline += power * by_eta
            for contrast in own_contrasts:
                by_pooled[contrast] += power * by_eta * arms[arm, loadings + contrast]

        # The derivatives, back through map 3 and then map 2.
        by_z[study] = (by_baseline * sign * exponent - 1) * root_slope / root + 1 - root_slope
        for contrast in own_contrasts:
            for arm in own_arms:
                loading = arms[arm, loadings + contrast]
                by_pooled[contrast] -= by_baseline * expected_in_arm[arm] / expected * loading
            if has_random_effects:
                residual = contrasts[contrast, CONTRAST.estimate] - pooled[contrast]
                precision, effect_sd = _shrinkage(contrasts[contrast, CONTRAST.variance] / power, between_sd)
                by_own_contrast = by_pooled[contrast]
                by_effect = by_own_contrast * between_sd - random_effect[contrast]
                # How the random effect changes with the between-study sd, through its mean and its sd.
                through_mean = residual * (1 - 2 * between_sd**2 * precision)
                through_sd = z[effects_start + contrast] * effect_sd * between_sd
                effect_slope = precision * (through_mean - through_sd)
                by_between_sd = (
                    by_own_contrast * random_effect[contrast]
                    + by_effect * effect_slope
                    - between_sd * precision
                )
                by_tau += by_between_sd * tau_multiplier
                by_z[effects_start + contrast] = by_effect * effect_sd
                by_pooled[contrast] -= by_effect * between_sd * precision
    return density, eta, by_z, by_pooled, by_tau


@numba.njit((VECTOR, VECTOR, numba.float64, numba.int64, TABLE, TABLE, TABLE), **OPTIONS)
def study_densities(
    z: Floats, pooled: Floats, tau: float, family: int, contrasts: Floats, studies: Floats, arms: Floats
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """The studies' part of the density, given their part of `z` and their `pooled` contrasts.

    Returns:
        Each study's log density, each arm's linear predictor (for counts), and the derivatives of the total
        with respect to `z`, to `pooled` and to `tau`.
    """
    if family == NORMAL:
        return _normal_studies(pooled, tau, contrasts, studies, arms)
    return _count_studies(z, pooled, tau, family, contrasts, studies, arms)


@numba.njit((VECTOR, numba.float64, numba.int64, TABLE, TABLE, TABLE, TABLE), **OPTIONS)
def log_density(
    z: Floats, tau: float, family: int, coefficients: Floats, contrasts: Floats, studies: Floats, arms: Floats
) -> tuple[Floats, Floats]:
    """The log likelihood and its slope in `tau`, as a pair, and its gradient in `z`.

    For the family PRIOR it is the log prior, which reads only `coefficients`. The studies' part of `z` has a
    standard normal stand-in for a prior, which the likelihood takes out again.
    """
    size = len(coefficients)
    totals = np.zeros(2)
    by_z = np.zeros(len(z))

    # Map 1.
    along_axis = np.zeros(size)
    for axis in range(size):
        variance = 1 + coefficients[axis, COEFFICIENT.growth] * tau**2
        mean = coefficients[axis, COEFFICIENT.drift] * tau**2 / variance
        along_axis[axis] = mean + sqrt(variance) * z[axis]
    values = np.zeros(size)
    for index in range(size):
        values[index] = coefficients[index, COEFFICIENT.centre]
        for axis in range(size):
            values[index] += coefficients[index, COEFFICIENT.axes + axis] * along_axis[axis]

    # The stand-in prior.
    sign = -1 if family == PRIOR else 1
    for index in range(size, len(z)):
        totals[VALUE] += sign * (z[index] ** 2 / 2 + LOG_ROOT_TWO_PI)
        by_z[index] = sign * z[index]

    by_value = np.zeros(size)
    if family == PRIOR:
        # The coefficients' normal priors, and the Jacobian of map 1.
        for index in range(size):
            prior_sd = coefficients[index, COEFFICIENT.prior_sd]
            growth = coefficients[index, COEFFICIENT.growth]
            score = (values[index] - coefficients[index, COEFFICIENT.prior_mean]) / prior_sd
            variance = 1 + growth * tau**2
            totals[VALUE] += coefficients[index, COEFFICIENT.log_constant] + (log(variance) - score**2) / 2
            totals[BY_TAU] += growth * tau / variance
            by_value[index] = -score / prior_sd
    else:
        pooled = np.zeros(len(contrasts))
        for contrast in range(len(pooled)):
            total = contrasts[contrast, CONTRAST.expected_bias]
            for index in range(size):
                total += contrasts[contrast, CONTRAST.design + index] * values[index]
            pooled[contrast] = total
        density, _, by_studies_z, by_pooled, by_tau = study_densities(
            z[size:], pooled, tau, family, contrasts, studies, arms
        )
        totals[BY_TAU] = by_tau
        for study in range(len(density)):
            totals[VALUE] += density[study]
        for index in range(len(by_studies_z)):
            by_z[size + index] += by_studies_z[index]
        for contrast in range(len(pooled)):
            for index in range(size):
                by_value[index] += contrasts[contrast, CONTRAST.design + index] * by_pooled[contrast]

    # The derivatives back through map 1: first along the axes, and from those in tau and in `z`.
    for index in range(size):
        for axis in range(size):
            by_z[axis] += coefficients[index, COEFFICIENT.axes + axis] * by_value[index]
    for axis in range(size):
        growth = coefficients[axis, COEFFICIENT.growth]
        drift = coefficients[axis, COEFFICIENT.drift]
        variance = 1 + growth * tau**2
        totals[BY_TAU] += tau * by_z[axis] * (2 * drift / variance**2 + growth * z[axis] / sqrt(variance))
        by_z[axis] *= sqrt(variance)
    return totals, by_z


@numba.njit(**OPTIONS)
def log_densities(
    z: Floats,
    tau: Floats,
    family: int,
    coefficients: Floats,
    contrasts: Floats,
    studies: Floats,
    arms: Floats,
) -> tuple[Floats, Floats]:
    """`log_density` with a row for each draw."""
    totals = np.zeros((len(z), 2))
    by_z = np.zeros(z.shape)
    for draw in range(len(z)):
        pair, gradient = log_density(z[draw], tau[draw], family, coefficients, contrasts, studies, arms)
        totals[draw, VALUE] = pair[VALUE]
        totals[draw, BY_TAU] = pair[BY_TAU]
        for index in range(len(gradient)):
            by_z[draw, index] = gradient[index]
    return totals, by_z


def log_density_graph(z: Any, tau: Any, family: Any, *tables: Any) -> Any:
    """The value of `log_density`, as a PyTensor variable."""
    totals, _ = NetworkDensity()(z, tau, family, *tables)
    return totals[VALUE]


class NetworkDensity(Op):
    """`log_density` in a PyTensor graph. It can be differentiated once, in `z` and `tau`."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(each) for each in inputs], [pt.dvector(), pt.dvector()])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        z, tau, family, *tables = inputs
        outputs[0][0], outputs[1][0] = log_density(z, float(tau), int(family), *tables)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        """Only the first output has derivatives, and only in the first two inputs."""
        return [[index < 2, False] for index in range(len(node.inputs))]

    def pullback(self, inputs: list[Any], outputs: list[Any], gradients: list[Any]) -> list[Any]:
        """The chain rule, with the derivatives that the kernel has already worked out."""
        totals, by_z = outputs
        by_totals, _ = gradients
        scale = by_totals[VALUE]
        return [scale * by_z, scale * totals[BY_TAU], *(DisconnectedType()() for _ in inputs[2:])]

    L_op = pullback  # its name before PyTensor 3


class NetworkDensities(Op):
    """The same for many draws of `z` and `tau`, as reweighting needs."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.dmatrix(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        z, tau, family, *tables = (np.array(each, order="C") for each in inputs)
        outputs[0][0], outputs[1][0] = log_densities(z, np.resize(tau, len(z)), int(family), *tables)


@register_vectorised(NetworkDensity)
def _over_draws(op: NetworkDensity, node: Apply, *inputs: Any) -> Apply:
    """Tells PyTensor how to evaluate the density at many draws: in one call, if they share the tables."""
    z, tau, *tables = inputs
    tables_are_shared = [each.ndim for each in tables] == [each.ndim for each in node.inputs[2:]]
    if z.ndim == 2 and tau.ndim <= 1 and tables_are_shared:
        return NetworkDensities().make_node(*inputs)
    return vectorize_node_fallback(op, node, *inputs)


@numba_funcify.register(NetworkDensity)
def _compiled(op: NetworkDensity, **_: Any) -> Any:
    """Tells PyTensor how to compile the density into a larger numba function."""

    @numba.njit
    def density(z, tau, family, coefficients, contrasts, studies, arms):  # type: ignore[no-untyped-def]
        return log_density(z, tau.item(), family.item(), coefficients, contrasts, studies, arms)

    return density
