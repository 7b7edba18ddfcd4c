"""A weighted mixture of distributions for one quantity: pooled opinions and robust priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ...core.arguments import Floats, Numbers, shares
from ...core.errors import InputError
from .base import Univariate
from .families import Uniform

# Halving an interval this often takes it below the precision of a float.
BISECTIONS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Univariate):
    """A quantity that follows one of several distributions, each with a stated probability.

    Its density is Σ weight × component's density. `hta.priors.pool` and `hta.priors.robust_mixture` build
    one. Like any distribution, it also takes `source`, `label` and `unit`.

    Args:
        components: Distributions of a single quantity, of any families. One that is itself a mixture is
            replaced by its own components.
        weights: The probability of each. They add up to 1.

    Examples:
        >>> either = hta.dist.Mixture([hta.dist.normal(0, 1), hta.dist.normal(4, 1)], [0.75, 0.25])
        >>> float(either.mean), float(either.sd)
        (1.0, 2.0)
    """

    components: Sequence[Univariate]
    weights: Numbers

    def __post_init__(self) -> None:
        if not all(isinstance(each, Univariate) and each.shape == () for each in self.components):
            raise InputError("Each part of a mixture must be an hta.dist distribution of a single quantity.")
        if np.shape(self.weights) != (len(self.components),):
            raise InputError(f"There are {np.size(self.weights)} weights for {len(self.components)} parts.")
        components: list[Univariate] = []
        weights: list[float] = []
        for component, weight in zip(self.components, shares("The weights", self.weights), strict=True):
            if isinstance(component, Mixture):
                components.extend(component.components)
                weights.extend(weight * component.weights)
            else:
                components.append(component)
                weights.append(weight)
        # This is how a frozen dataclass sets its own fields.
        object.__setattr__(self, "components", tuple(components))
        object.__setattr__(self, "weights", np.array(weights))

    @property
    def support(self) -> tuple[Numbers, Numbers]:
        lows, highs = zip(*(each.support for each in self.components), strict=True)
        return min(lows), max(highs)

    @property
    def mean(self) -> Numbers:
        return self.weights @ [each.mean for each in self.components]

    @property
    def sd(self) -> Numbers:
        mean_squares = [each.sd**2 + (each.mean - self.mean) ** 2 for each in self.components]
        return np.sqrt(self.weights @ mean_squares)

    def cdf(self, x: ArrayLike) -> Numbers:
        return np.stack([each.cdf(x) for each in self.components], axis=-1) @ self.weights

    def quantile(self, q: ArrayLike) -> Numbers:
        # It lies between the least and the greatest of the components' quantiles.
        quantiles = np.array([each.quantile(q) for each in self.components])
        low, high = quantiles.min(axis=0), quantiles.max(axis=0)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            is_too_low = self.cdf(middle) < q
            low = np.where(is_too_low, middle, low)
            high = np.where(is_too_low, high, middle)
        return high[()]

    def logpdf(self, x: ArrayLike) -> Numbers:
        by_component = np.stack([each.logpdf(x) for each in self.components], axis=-1)
        return scipy.special.logsumexp(by_component, b=self.weights, axis=-1)

    def random(self, rng: np.random.Generator, draws: int) -> Floats:
        chosen = rng.choice(len(self.components), draws, p=self.weights)
        values = np.empty(draws)
        for index, component in enumerate(self.components):
            is_chosen = chosen == index
            values[is_chosen] = component.random(rng, int(is_chosen.sum()))
        return values

    def settings(self) -> dict[str, Floats]:
        """The `weights`, and each component's parameters after its number, as in `1_alpha`."""
        if len(self.components) == 1:
            return self.components[0].settings()
        settings: dict[str, Floats] = {}
        for number, component in enumerate(self.components, 1):
            settings |= {f"{number}_{key}": value for key, value in component.settings().items()}
        return settings | {"weights": self.weights}

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        if len(self.components) == 1:
            return replace(self, components=[self.components[0].with_settings(settings)])
        components = [each.with_settings(own) for each, own in self._with_own_settings(settings)]
        return replace(self, components=components, weights=settings["weights"])

    def pymc_variable(self, name: str, settings: Mapping[str, Any], **options: Any) -> Any:
        import pymc as pm

        first = self.components[0]
        if len(self.components) == 1:
            return first.pymc_variable(name, settings, **options)
        # PyMC works out a mixture's bounds for the sampler only if all its components have the same ones.
        if isinstance(first, Uniform) or any(type(each) is not type(first) for each in self.components):
            low, high = (None if np.isinf(each) else float(each) for each in self.support)
            bounds = None if low is None else pm.distributions.transforms.Interval(low, high)
            options.setdefault("default_transform", bounds)
        components = [each._pymc_family().dist(**own) for each, own in self._with_own_settings(settings)]
        return pm.Mixture(name, settings["weights"], components, **options)

    def _with_own_settings(self, settings: Mapping[str, Any]) -> list[tuple[Univariate, dict[str, Any]]]:
        """Each component, with its share of the mixture's settings."""
        return [
            (component, {key: settings[f"{number}_{key}"] for key in component.parameters})
            for number, component in enumerate(self.components, 1)
        ]

    def __repr__(self) -> str:
        weighted = zip(self.weights, self.components, strict=True)
        return " + ".join(f"{weight:.4g} × {component!r}" for weight, component in weighted)


def components_of(distribution: Univariate) -> Sequence[Univariate]:
    """A mixture's components. Any other distribution is its own only component."""
    return distribution.components if isinstance(distribution, Mixture) else [distribution]
