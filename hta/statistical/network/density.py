"""The log posterior density of a network and its gradient, as one PyTensor operation.

One kernel serves every likelihood and size of network, so it is compiled once for an installation. Left to
automatic differentiation, the same density takes several times as long to compile for each kind of model.

The sampled vector `z` is close to standard normal at every tau. It holds the coefficients and, for counts,
each study's baseline and then its random effects. docs/methods/network.md gives the maps, and
`layout.kernel_inputs` the tables, which have a row for each coefficient, contrast, study or arm.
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

NORMAL, LOGIT, CLOGLOG, POISSON, PRIOR = range(5)
LOG_ROOT_TWO_PI = log(2 * pi) / 2

VECTOR, TABLE = (numba.types.Array(numba.float64, ndim, "A", readonly=True) for ndim in (1, 2))
OPTIONS = {"cache": True, "error_model": "numpy"}


@numba.njit(**OPTIONS)
def _softplus(x: float) -> tuple[float, float]:
    """log(1 + exp(x)) and its slope."""
    small = exp(-abs(x))
    return max(x, 0.0) + log1p(small), (1.0 if x > 0 else small) / (1 + small)


@numba.njit(**OPTIONS)
def _arm(family: int, events: float, total: float, eta: float) -> tuple[float, float]:
    """An arm's log likelihood less its constant, and the slope of that in `eta`."""
    if family == LOGIT:
        log_odds_sum, risk = _softplus(eta)
        return events * eta - total * log_odds_sum, events - total * risk
    hazard = exp(min(eta, 600.0))
    if family == POISSON:
        return events * eta - hazard, events - hazard
    log_risk, slope = (eta, 1.0) if eta < -40 else (log(-expm1(-hazard)), hazard / expm1(hazard))
    return events * log_risk - (total - events) * hazard, events * slope - (total - events) * hazard


@numba.njit((VECTOR, VECTOR, numba.float64, numba.int64, TABLE, TABLE, TABLE), **OPTIONS)
def study_densities(
    z: Floats, pooled: Floats, tau: float, family: int, contrasts: Floats, studies: Floats, arms: Floats
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """Each study's log density given its `pooled` contrasts; the arms' predictors; and the gradients in the
    studies' part of `z`, in `pooled` and in `tau`."""
    count = len(studies)
    density, eta, share = np.zeros(count), np.zeros(len(arms)), np.zeros(len(arms))
    by_z, by_pooled, by_tau = np.zeros(len(z)), np.zeros(len(pooled)), 0.0
    moved, standard = np.zeros(len(pooled)), np.zeros(len(pooled))
    random, first = len(z) > count, 0
    for s in range(count):
        end, widening, power = int(studies[s, 0]), studies[s, 1], studies[s, 2]
        own, own_arms, spread = range(first - s, end - s - 1), range(first, end), tau * widening
        start, first = first - s, end
        if family == NORMAL:
            for m in own:
                gap, inverse = contrasts[m, 0] - pooled[m], 1 / (contrasts[m, 1] / power + spread**2)
                density[s] += (log(inverse) - gap**2 * inverse) / 2 - LOG_ROOT_TWO_PI
                by_pooled[m] = gap * inverse
                by_tau += (gap**2 * inverse - 1) * inverse * spread * widening
            continue

        # A random effect is centred on its own data as far as these outweigh tau, which leaves no funnel.
        for m in own:
            if random:
                gap, inverse = contrasts[m, 0] - pooled[m], 1 / (contrasts[m, 1] / power + spread**2)
                root = sqrt(contrasts[m, 1] / power * inverse)
                standard[m] = spread * inverse * gap + root * z[count + m]
                density[s] += log(root) - standard[m] ** 2 / 2 - LOG_ROOT_TWO_PI
            moved[m] = pooled[m] + spread * standard[m] - contrasts[m, 2]

        # The baseline is set through the study's expected events, whose square root is close to normal.
        sign, bend, stretch, origin = studies[s, 3], studies[s, 4], studies[s, 5], studies[s, 6]
        root, slope = _softplus(bend + z[s])
        log_root, expected = log(root), 0.0
        density[s] += bend + z[s] - root - log_root + studies[s, 7] + power * studies[s, 8]
        for j in own_arms:
            for m in own:
                eta[j] += arms[j, 4 + m - start] * moved[m]
            share[j] = arms[j, 3] * exp(sign * eta[j])
            expected += share[j]
        baseline, by_baseline = sign * (stretch * (log_root - origin) - log(expected)), 0.0
        for j in own_arms:
            eta[j] += arms[j, 2] + baseline
            likelihood, score = _arm(family, arms[j, 0], arms[j, 1], eta[j])
            density[s] += power * likelihood
            by_baseline += power * score
            for m in own:
                by_pooled[m] += power * score * arms[j, 4 + m - start]
        by_z[s] = (by_baseline * sign * stretch - 1) * slope / root + 1 - slope

        for m in own:
            for j in own_arms:
                by_pooled[m] -= by_baseline * share[j] / expected * arms[j, 4 + m - start]
            if random:
                gap, inverse = contrasts[m, 0] - pooled[m], 1 / (contrasts[m, 1] / power + spread**2)
                root, by_standard = (
                    sqrt(contrasts[m, 1] / power * inverse),
                    by_pooled[m] * spread - standard[m],
                )
                rate = inverse * (gap * (1 - 2 * spread**2 * inverse) - z[count + m] * root * spread)
                by_tau += (by_pooled[m] * standard[m] + by_standard * rate - spread * inverse) * widening
                by_z[count + m] = by_standard * root
                by_pooled[m] -= by_standard * spread * inverse
    return density, eta, by_z, by_pooled, by_tau


@numba.njit((VECTOR, numba.float64, numba.int64, TABLE, TABLE, TABLE, TABLE), **OPTIONS)
def log_density(
    z: Floats, tau: float, family: int, coefficients: Floats, contrasts: Floats, studies: Floats, arms: Floats
) -> tuple[Floats, Floats]:
    """The log likelihood and its slope in `tau`, as a pair, and its gradient in `z`.

    For the family PRIOR it is the log prior, which reads only `coefficients`. The studies' part of `z` has a
    standard normal stand-in for a prior, which the likelihood takes out again.
    """
    size, sign = len(coefficients), -1 if family == PRIOR else 1
    moved, value, by_value = np.zeros(size), np.zeros(size), np.zeros(size)
    totals, by_z = np.zeros(2), np.zeros(len(z))
    for k in range(size):
        variance = 1 + coefficients[k, 3] * tau**2
        moved[k] = coefficients[k, 4] * tau**2 / variance + sqrt(variance) * z[k]
    for i in range(size):
        value[i] = coefficients[i, 2]
        for k in range(size):
            value[i] += coefficients[i, 6 + k] * moved[k]
    for k in range(size, len(z)):
        totals[0] += sign * (z[k] ** 2 / 2 + LOG_ROOT_TWO_PI)
        by_z[k] = sign * z[k]

    if family == PRIOR:
        for i in range(size):
            standard = (value[i] - coefficients[i, 0]) / coefficients[i, 1]
            variance = 1 + coefficients[i, 3] * tau**2
            totals[0] += coefficients[i, 5] + (log(variance) - standard**2) / 2
            totals[1] += coefficients[i, 3] * tau / variance
            by_value[i] = -standard / coefficients[i, 1]
    else:
        pooled = np.zeros(len(contrasts))
        for m in range(len(pooled)):
            total = contrasts[m, 3]
            for i in range(size):
                total += contrasts[m, 4 + i] * value[i]
            pooled[m] = total
        density, _, by_own, by_pooled, totals[1] = study_densities(
            z[size:], pooled, tau, family, contrasts, studies, arms
        )
        for s in range(len(density)):
            totals[0] += density[s]
        for k in range(len(by_own)):
            by_z[size + k] += by_own[k]
        for m in range(len(pooled)):
            for i in range(size):
                by_value[i] += contrasts[m, 4 + i] * by_pooled[m]

    for i in range(size):
        for k in range(size):
            by_z[k] += coefficients[i, 6 + k] * by_value[i]
    for k in range(size):
        growth, drift = coefficients[k, 3], coefficients[k, 4]
        variance = 1 + growth * tau**2
        totals[1] += tau * by_z[k] * (2 * drift / variance**2 + growth * z[k] / sqrt(variance))
        by_z[k] *= sqrt(variance)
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
    totals, by_z = np.zeros((len(z), 2)), np.zeros(z.shape)
    for draw in range(len(z)):
        pair, slopes = log_density(z[draw], tau[draw], family, coefficients, contrasts, studies, arms)
        totals[draw, 0], totals[draw, 1] = pair[0], pair[1]
        for k in range(len(slopes)):
            by_z[draw, k] = slopes[k]
    return totals, by_z


class NetworkDensity(Op):
    """`log_density` in a PyTensor graph. It can be differentiated once, in `z` and `tau`."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(each) for each in inputs], [pt.dvector(), pt.dvector()])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        z, tau, family, *tables = inputs
        outputs[0][0], outputs[1][0] = log_density(z, float(tau), int(family), *tables)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[index < 2, False] for index in range(len(node.inputs))]

    def pullback(self, inputs: list[Any], outputs: list[Any], gradients: list[Any]) -> list[Any]:
        (totals, by_z), scale = outputs, gradients[0][0]
        return [scale * by_z, scale * totals[1], *(DisconnectedType()() for _ in inputs[2:])]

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
    z, tau, *fixed = inputs
    if z.ndim == 2 and tau.ndim <= 1 and [x.ndim for x in fixed] == [x.ndim for x in node.inputs[2:]]:
        return NetworkDensities().make_node(*inputs)
    return vectorize_node_fallback(op, node, *inputs)


@numba_funcify.register(NetworkDensity)
def _compiled(op: NetworkDensity, **_: Any) -> Any:
    @numba.njit
    def density(z, tau, family, coefficients, contrasts, studies, arms):  # type: ignore[no-untyped-def]
        return log_density(z, tau.item(), family.item(), coefficients, contrasts, studies, arms)

    return density
