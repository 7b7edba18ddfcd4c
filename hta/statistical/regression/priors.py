"""Adds parameters to the current PyMC model, each with its default prior or the one that the user gave."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.logprob.transforms import Transform

from ...core.errors import InputError, unknown
from ..dist.base import Univariate

SUPPORTS = {pm.LogNormal: (0.0, np.inf), pm.HalfNormal: (0.0, np.inf), pm.Beta: (0.0, 1.0)}


class Standardised(Transform):
    """Shows the sampler a normal variable in quarters of its sd from its mean, whatever its units."""

    name = "standardised"
    ndim_supp = 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        return 4 * (value - inputs[-2]) / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return inputs[-2] + inputs[-1] * value / 4

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(inputs[-1] / 4) + pt.zeros_like(value)


class Priors:
    """`given` maps a parameter's name to a distribution, or to a number that fixes it.

    `prefix` goes before the name of everything that is added to the model.
    """

    def __init__(self, given: Mapping[str, Any] | None, prefix: str = "") -> None:
        self.given = dict(given or {})
        self.prefix = prefix
        self.variables: dict[str, Any] = {}

    def data(self, name: str, values: ArrayLike, dims: Any = None) -> Any:
        """A `pm.Data`, added the first time that its name is asked for."""
        model, full = pm.modelcontext(None), self.prefix + name
        return model[full] if full in model else pm.Data(full, np.array(values, order="C"), dims=dims)

    def normal(self, name: str, mean: ArrayLike, sd: ArrayLike, dims: Any = None) -> Any:
        return self._add(name, dims, pm.Normal, {"mu": mean, "sigma": sd}, default_transform=Standardised())

    def lognormal(self, name: str, median: ArrayLike, sdlog: float, dims: Any = None) -> Any:
        return self._add(name, dims, pm.LogNormal, {"mu": np.log(median), "sigma": sdlog})

    def half_normal(self, name: str, scale: float) -> Any:
        return self._add(name, None, pm.HalfNormal, {"sigma": scale})

    def probability(self, name: str, dims: Any = None) -> Any:
        return self._add(name, dims, pm.Beta, {"alpha": 1.0, "beta": 1.0})

    def log_odds(self, name: str, dims: Any = None) -> Any:
        """The log odds of a probability that is uniform."""
        return self._add(name, dims, pm.Logistic, {"mu": 0.0, "s": 1.0})

    def stated(self, name: str, given: Any, dims: Any = None) -> Any:
        """A parameter that has no default."""
        if isinstance(given, Univariate):
            variable = given.to_pymc(self.prefix + name, dims=dims)
        elif isinstance(given, Real) and np.isfinite(float(given)):
            variable = self.constant(name, np.full(self._shape(dims), float(given)), dims)
        else:
            raise InputError(
                f"The prior of {name!r} must be a distribution from hta.dist, or a number that fixes it, "
                f"not {given!r}."
            )
        self.variables[name] = variable
        return variable

    def constant(self, name: str, values: ArrayLike, dims: Any = None) -> Any:
        """Known numbers that θ carries."""
        return pm.Deterministic(self.prefix + name, self.data(f"{name}_value", values, dims), dims=dims)

    def require_all_used(self) -> None:
        for name in self.given.keys() - self.variables.keys():
            raise unknown("parameter", name, self.variables)

    def _add(self, name: str, dims: Any, family: Any, settings: dict[str, Any], **options: Any) -> Any:
        if name in self.given:
            _require_within(name, self.given[name], *SUPPORTS.get(family, (-np.inf, np.inf)))
            return self.stated(name, self.given[name], dims)
        inputs = {
            key: self.data(f"{name}_{key}", np.broadcast_to(value, self._shape(dims)).astype(float), dims)
            for key, value in settings.items()
        }
        self.variables[name] = family(self.prefix + name, **inputs, dims=dims, **options)
        return self.variables[name]

    def _shape(self, dims: Any) -> tuple[int, ...]:
        coords = pm.modelcontext(None).coords
        return tuple(len(coords[dim]) for dim in ([dims] if isinstance(dims, str) else dims or ()))


def _require_within(name: str, given: Any, low: float, high: float) -> None:
    if isinstance(given, Univariate):
        fits = bool(np.all(given.support[0] >= low) and np.all(given.support[1] <= high))
    else:
        fits = not isinstance(given, Real) or low < float(given) < high
    if not fits:
        allowed = f"above {low:g}" + f" and below {high:g}" * (high < np.inf)
        raise InputError(
            f"{name!r} must stay {allowed}, which its prior, {given!r}, does not. Choose one that does."
        )
