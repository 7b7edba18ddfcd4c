"""The standard families' log-likelihoods with their gradients, as compiled steps of a PyTensor graph.

Differentiating the formulas of `hta.curves` gives each family a graph of its own to compile, and a slow one
where it holds the incomplete gamma function. These kernels are compiled once for an installation and serve
all the families. Tests hold them to those formulas.
"""

from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from ....core.curves import families
from . import kernels
from .kernels import gamma_tails, total_and_gradient

# The number by which the kernel knows each family that it has. Any other is fitted from its formulas.
CODES: dict[type[families.Family], int] = {
    families.Weibull: kernels.WEIBULL,
    families.WeibullPH: kernels.WEIBULL_PH,
    families.Gompertz: kernels.GOMPERTZ,
    families.LogNormal: kernels.LOGNORMAL,
    families.LogLogistic: kernels.LOGLOGISTIC,
    families.Gamma: kernels.GAMMA,
    families.GeneralisedGamma: kernels.GENERALISED_GAMMA,
}


class _Kernel(Op):
    """An operation whose first output is a value, and whose others are that value's derivatives."""

    __props__ = ()
    kernel: Any

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        for output, values in zip(outputs, type(self).kernel(*inputs), strict=True):
            output[0] = values

    def L_op(self, *arguments: Any) -> list[Any]:
        """The name of `pullback` before PyTensor 3."""
        return self.pullback(*arguments)


@numba_funcify.register(_Kernel)
def _for_numba(op: _Kernel, **_: Any) -> Any:
    return type(op).kernel


class Total(_Kernel):
    """The weighted log-likelihood of cells over (arm, cell), as an array of one value.

    Inputs: the family's number in `CODES` and whether these are events; the times, as logs but for the
    Gompertz; the weights; and three parameters by arm, with the family's typical time if it has one.
    """

    kernel = total_and_gradient

    def make_node(self, *inputs: Any) -> Any:
        return Apply(self, list(inputs), [pt.tensor(shape=(1,)), *(each.type() for each in inputs[3:])])

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [DisconnectedType()() for _ in range(3)] + [cotangents[0] * each for each in outputs[1:]]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[i >= 3, False, False, False] for i in range(6)]


class GammaTail(_Kernel):
    """The generalised gamma's log S at standardised log times over (arm, cell), with q by arm or shared."""

    kernel = gamma_tails

    def make_node(self, w: Any, q: Any) -> Any:
        return Apply(self, [w, q], [w.type() for _ in range(3)])

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        by_q = (cotangents[0] * outputs[2]).sum(axis=None if inputs[1].broadcastable[0] else 1)
        return [cotangents[0] * outputs[1], pt.atleast_1d(by_q)]


def _generalised_gamma_log_survival(xp: Any, t: Any, mu: Any, sigma: Any, q: Any) -> Any:
    return GammaTail()((xp.log(t) - mu) / sigma, q[:, 0])[0]


def _gamma_log_survival(xp: Any, t: Any, shape: Any, rate: Any) -> Any:
    """The gamma is the generalised gamma with q = sigma."""
    sigma = 1 / xp.sqrt(shape)
    return _generalised_gamma_log_survival(xp, t, xp.log(shape / rate), sigma, sigma)


# For models that `Total` does not cover, such as those with covariates.
LOG_SURVIVAL: dict[type[families.Family], Any] = {
    families.Gamma: _gamma_log_survival,
    families.GeneralisedGamma: _generalised_gamma_log_survival,
}
