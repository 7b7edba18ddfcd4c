"""A weighted mixture of distributions for one quantity: pooled opinions and robust priors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ...core.arguments import Floats, shares
from ...core.errors import InputError
from .base import Univariate
from .families import Uniform


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Univariate):
    """Density Σ weight × component's density."""

    components: Sequence[Univariate]
    weights: Any

    def __post_init__(self) -> None:
        if not all(isinstance(each, Univariate) and each.shape == () for each in self.components):
            raise InputError("Each part of a mixture must be an hta.dist distribution of a single quantity.")
        if np.shape(self.weights) != (len(self.components),):
            raise InputError(f"There are {np.size(self.weights)} weights for {len(self.components)} parts.")
        parts = []  # a mixture of mixtures is flattened
        for weight, each in zip(shares("The weights", self.weights), self.components, strict=True):
            inner = (
                zip(each.components, each.weights, strict=True) if isinstance(each, Mixture) else [(each, 1)]
            )
            parts += [(part, weight * share) for part, share in inner]
        object.__setattr__(self, "components", tuple(part for part, _ in parts))
        object.__setattr__(self, "weights", np.array([weight for _, weight in parts]))

    @property
    def support(self) -> tuple[Any, Any]:
        lows, highs = zip(*(each.support for each in self.components), strict=True)
        return min(lows), max(highs)

    @property
    def mean(self) -> Any:
        return self.weights @ [each.mean for each in self.components]

    @property
    def sd(self) -> Any:
        return np.sqrt(self.weights @ [each.sd**2 + (each.mean - self.mean) ** 2 for each in self.components])

    def cdf(self, x: ArrayLike) -> Any:
        return np.stack([each.cdf(x) for each in self.components], axis=-1) @ self.weights

    def quantile(self, q: ArrayLike) -> Any:
        ends = np.array([each.quantile(q) for each in self.components])
        low, high = ends.min(axis=0), ends.max(axis=0)
        for _ in range(100):
            middle = (low + high) / 2
            below = self.cdf(middle) < q
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return high[()]

    def logpdf(self, x: ArrayLike) -> Any:
        parts = np.stack([each.logpdf(x) for each in self.components], axis=-1)
        return scipy.special.logsumexp(parts, b=self.weights, axis=-1)

    def random(self, rng: np.random.Generator, draws: int) -> Floats:
        chosen = rng.choice(len(self.components), draws, p=self.weights)
        values = np.empty(draws)
        for index, each in enumerate(self.components):
            values[chosen == index] = each.random(rng, int((chosen == index).sum()))
        return values

    def _pymc_variable(self, name: str, **options: Any) -> Any:
        import pymc as pm

        first = self.components[0]
        if len(self.components) == 1:
            return first._pymc_variable(name, **options)
        parts = [
            each._pymc_family().dist(**each._pymc_parameters(f"{name}_{number}"))
            for number, each in enumerate(self.components, 1)
        ]
        weights = pm.Data(f"{name}_weights", self.weights)
        # PyMC can tell the sampler a mixture's bounds only if all its parts have the same ones.
        if isinstance(first, Uniform) or any(type(each) is not type(first) for each in self.components):
            low, high = (None if np.isinf(each) else float(each) for each in self.support)
            bounds = None if low is None else pm.distributions.transforms.Interval(low, high)
            options.setdefault("default_transform", bounds)
        return pm.Mixture(name, weights, parts, **options)

    def __repr__(self) -> str:
        return " + ".join(
            f"{w:.4g} × {each!r}" for w, each in zip(self.weights, self.components, strict=True)
        )
