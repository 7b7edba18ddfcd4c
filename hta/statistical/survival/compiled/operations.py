"""The compiled kernels as operations in a PyTensor graph.

A fit's random numbers are seeded from the class names of its graph's operations, so renaming `Total` or
`GammaTail` would change the draws that a seed gives.
"""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from ....core.arguments import Floats
from ....core.curves import families
from ....core.curves.form import SurvivalForm
from ....core.curves.special import Array
from ..likelihood import Likelihood, Observations
from . import kernels

# The number by which the kernel knows each family that it has.
CODES: dict[type[families.Family], int] = {
    families.Weibull: kernels.WEIBULL,
    families.WeibullPH: kernels.WEIBULL_PH,
    families.Gompertz: kernels.GOMPERTZ,
    families.LogNormal: kernels.LOGNORMAL,
    families.LogLogistic: kernels.LOGLOGISTIC,
    families.Gamma: kernels.GAMMA,
    families.GeneralisedGamma: kernels.GENERALISED_GAMMA,
}
# `Total` takes this many arrays of data, and then this many parameters.
DATA_INPUTS = 3
PARAMETER_INPUTS = 3


def covers(form: SurvivalForm) -> bool:
    """Whether the kernel has the whole of a model's likelihood: a plain family, fitted to each arm apart."""
    return form.family in CODES and not (form.joint or form.covariates or form.cure or form.excess)


def total_log_likelihood(likelihood: Likelihood, observed: Observations) -> Array:
    """The log-likelihood of one kind of observation, under a model that the kernel `covers`."""
    family, cells = likelihood.family, observed.cells
    # The family and its scale of time are data, so that families with like priors share compiled code.
    kind = likelihood.data(f"{cells.name}_kind", [float(CODES[family]), observed.are_events])
    times = pt.where(pt.eq(kind[0], kernels.GOMPERTZ), observed.times, pt.log(observed.times))
    parameters = [likelihood.parameters[parameter.name] for parameter in family.sampled_parameters()]
    if len(parameters) < PARAMETER_INPUTS:
        arms = cells.shape[0]
        parameters.append(likelihood.data("no_third_parameter", np.zeros(arms)))
    total, *_ = Total()(kind, times, observed.weights, *parameters)
    return total


class _Kernel(Op):
    """An operation whose first output is a value, and whose others are that value's derivatives.

    A subclass gives its `kernel`, the types of its outputs in `make_node`, and the chain rule in `pullback`.
    That takes `cotangents`, the derivatives of the final result in each output, and gives those in each
    input.
    """

    __props__ = ()
    kernel: Any

    def perform(self, node: Apply, inputs: Sequence[Floats], outputs: Sequence[list[Floats]]) -> None:
        """Run the kernel where the rest of the graph is not compiled by numba."""
        for output, values in zip(outputs, type(self).kernel(*inputs), strict=True):
            output[0] = values

    def L_op(self, *arguments: Sequence[Array]) -> list[Array]:
        """The name of `pullback` before PyTensor 3."""
        return self.pullback(*arguments)


# PyTensor's one table of numba implementations is the only place where it looks for them.
@numba_funcify.register(_Kernel)
def _for_numba(op: _Kernel, **_: Any) -> Any:
    return type(op).kernel


class Total(_Kernel):
    """The weighted log-likelihood of cells, as an array of one value. See `kernels.total_and_gradient`."""

    kernel = kernels.total_and_gradient

    def make_node(self, *inputs: Array) -> Apply:
        total = pt.tensor(shape=(1,))
        derivatives = [parameter.type() for parameter in inputs[DATA_INPUTS:]]
        return Apply(self, list(inputs), [total, *derivatives])

    def pullback(self, inputs: list[Array], outputs: list[Array], cotangents: list[Array]) -> list[Array]:
        by_data = [DisconnectedType()() for _ in range(DATA_INPUTS)]
        by_parameters = [cotangents[0] * derivative for derivative in outputs[1:]]
        return by_data + by_parameters

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        """For each input, the outputs that have a gradient in it: only the total, in the parameters."""
        data = [[False, False, False, False] for _ in range(DATA_INPUTS)]
        parameters = [[True, False, False, False] for _ in range(PARAMETER_INPUTS)]
        return data + parameters


class GammaTail(_Kernel):
    """The generalised gamma's log S at standardised log times. See `kernels.gamma_tails`."""

    kernel = kernels.gamma_tails

    def make_node(self, w: Array, q: Array) -> Apply:
        return Apply(self, [w, q], [w.type(), w.type(), w.type()])

    def pullback(self, inputs: list[Array], outputs: list[Array], cotangents: list[Array]) -> list[Array]:
        _, q = inputs
        _, by_w, by_q = outputs
        arms_share_q = q.broadcastable[0]
        total_by_q = (cotangents[0] * by_q).sum(axis=None if arms_share_q else 1)
        return [cotangents[0] * by_w, pt.atleast_1d(total_by_q)]


def _generalised_gamma_log_survival(
    xp: SimpleNamespace, t: Array, mu: Array, sigma: Array, q: Array
) -> Array:
    log_survival, *_ = GammaTail()((xp.log(t) - mu) / sigma, q[:, 0])
    return log_survival


def _gamma_log_survival(xp: SimpleNamespace, t: Array, shape: Array, rate: Array) -> Array:
    """The gamma is the generalised gamma with q = sigma."""
    sigma = 1 / xp.sqrt(shape)
    return _generalised_gamma_log_survival(xp, t, xp.log(shape / rate), sigma, sigma)


# Faster formulas for log S, for the models that `Total` does not cover, such as those with covariates.
LOG_SURVIVAL: dict[type[families.Family], Callable[..., Array]] = {
    families.Gamma: _gamma_log_survival,
    families.GeneralisedGamma: _generalised_gamma_log_survival,
}
