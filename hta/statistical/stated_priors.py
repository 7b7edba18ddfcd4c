"""The one way to state a prior: `priors={parameter: distribution}`, in every model builder.

A parameter goes by its name in θ, without the prefix of a named model. Its prior is one of these:

- a distribution from `hta.dist`, which each of its elements then has, independently;
- a number, which fixes it;
- a labelled distribution, or a dict by label of the above. Elements that are left out keep the default;
- a `multivariate_normal` or a `dirichlet` for all its elements together.

A prior that reaches outside the parameter's range is refused. The one exception is a normal prior for a
standard deviation, which by convention is cut at 0.

A builder calls `stated_priors` to check the names. It describes each parameter by a `Parameter`, which checks
what was stated for it and gives a `ParameterPrior` to add to the model. `Priors` takes these steps for
builders that find out what their parameters are as they go.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.logprob.transforms import Transform

from ..core.arguments import Floats, Numbers
from ..core.errors import InputError, listing, unknown
from .dist.base import Distribution, Univariate, brief
from .dist.families import Normal
from .dist.joint import Dirichlet, MultivariateNormal
from .dist.mixture import Mixture

# An element's place along each dimension of its parameter. A shorter one stands for a whole row, and the
# empty one for the whole parameter.
Position = tuple[int, ...]
WHOLE: Position = ()

# A normal with more of its probability below 0 than this cannot be meant for a standard deviation.
MOST_CUT_OFF = 0.999


# Which parameters have a stated prior.


class Keyword(NamedTuple):
    """An argument that states the prior of one parameter, as `tau_prior` does for "tau"."""

    name: str
    parameter: str
    value: Any
    takes_a_setting: bool = False  # whether the builder reads a number here as a setting of its default


def stated_priors(
    priors: Mapping[str, Any] | None, parameters: Iterable[str], keywords: Iterable[Keyword] = ()
) -> dict[str, Any]:
    """What the user stated for any of a model's `parameters`, in `priors` or by a builder's own keywords."""
    stated = _as_dict(priors)
    _require_known(stated, list(parameters))
    for keyword in keywords:
        if keyword.value is None:
            continue
        if keyword.parameter in stated:
            raise InputError(
                f"The prior of {keyword.parameter!r} is given twice, in priors= and as {keyword.name}=. "
                "Leave one out."
            )
        # Someone who writes `prior=0.5` is more likely to mean a setting of the prior than a known value.
        if _holds_a_number(keyword.value) and not keyword.takes_a_setting:
            raise InputError(
                f"{keyword.name} must be one of the distributions in hta.dist, not {keyword.value!r}. "
                f"To fix the parameter, write priors={{{keyword.parameter!r}: {keyword.value!r}}}."
            )
        stated[keyword.parameter] = keyword.value
    return stated


def _as_dict(priors: Mapping[str, Any] | None) -> dict[str, Any]:
    if priors is None:
        return {}
    if not isinstance(priors, Mapping):
        raise InputError(f"priors must be a dict from a parameter's name to its prior, not {priors!r}.")
    for name, given in priors.items():
        if given is None:
            raise InputError(f"The prior of {name!r} is None. For the default, leave it out of priors=.")
    return dict(priors)


def _require_known(stated: Iterable[str], parameters: Sequence[str]) -> None:
    for name in stated:
        if name not in parameters:
            raise unknown("parameter", name, parameters)


def _holds_a_number(given: Any) -> bool:
    if isinstance(given, Mapping | pd.Series):
        return any(_holds_a_number(each) for _, each in given.items())
    return isinstance(given, Real)


# What may be stated for one parameter.


class Range(NamedTuple):
    """The values that a parameter can take, with words for messages."""

    low: float
    high: float
    rule: str
    families: str  # those that stay within it


UNBOUNDED = Range(-np.inf, np.inf, "finite", "")
POSITIVE = Range(0.0, np.inf, "above 0", "a gamma, a lognormal, or a uniform that starts at 0 or above")
STANDARD_DEVIATION = POSITIVE._replace(families=f"one normal, which is cut at 0, or {POSITIVE.families}")
PROBABILITY = Range(0.0, 1.0, "above 0 and below 1", "a beta, or a uniform between those")
SHARES = Range(0.0, 1.0, "shares that add up to 1", "hta.dist.dirichlet")


@dataclass(frozen=True, eq=False, repr=False)
class Fixed(Univariate):
    """A known value, as a distribution with no spread, so that it needs no handling of its own."""

    value: Numbers

    @property
    def support(self) -> tuple[Numbers, Numbers]:
        return self.value, self.value

    @property
    def mean(self) -> Numbers:
        return self.value

    @property
    def sd(self) -> Numbers:
        return np.zeros_like(self.value)

    def quantile(self, q: ArrayLike) -> Numbers:
        return self.value + np.zeros_like(q)

    def cdf(self, x: ArrayLike) -> Numbers:
        return np.greater_equal(x, self.value).astype(float)

    def logpdf(self, x: ArrayLike) -> Numbers:
        return np.where(np.equal(x, self.value), 0.0, -np.inf)

    def random(self, rng: np.random.Generator, draws: int) -> Floats:
        return np.full((draws, *self.shape), self.value)

    def pymc_variable(self, name: str, settings: Mapping[str, Any], **options: Any) -> Any:
        # PyMC cannot copy a model in which a Deterministic is a `pm.Data` itself, and `hta.robust` must.
        return pm.Deterministic(name, 1.0 * settings["value"], dims=options.get("dims"))

    def __repr__(self) -> str:
        return f"Fixed at {brief(self.value)}"


@dataclass(frozen=True, eq=False)
class Parameter:
    """A parameter of a model, as far as is needed to check a prior for it.

    Attributes:
        name: Its key in `priors=`.
        range: The values that it can take.
        labels: The labels along each of its dimensions. A single number has none.
        why_not_fixed: Why it makes no sense to fix it at a number, if that is so.
    """

    name: str
    range: Range = UNBOUNDED
    labels: Sequence[Sequence[Hashable]] = ()
    why_not_fixed: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(each) for each in self.labels)

    def prior(self, given: Any, default: Any = None) -> "ParameterPrior":
        """The prior that was `given`, or the `default` for the elements that it leaves out.

        One distribution that suits the parameter as it stands is kept whole, with one set of settings.
        """
        parts = self.by_element(given, default)
        if isinstance(given, Univariate) and self._is_in_order(given):
            return ParameterPrior(self, {WHOLE: given})
        return ParameterPrior.of_elements(self, parts)

    def by_element(self, given: Any, default: Any = None) -> dict[Position, Distribution]:
        """The checked prior of each element in order, or of each row whose elements have a joint prior.

        `given` is None if nothing was stated. The `default` may have arrays as its parameters. Without one,
        the elements that `given` leaves out are missing from the result.
        """
        parts = {} if given is None else self._parts(given, WHOLE)
        if default is not None:
            for position in np.ndindex(self.shape):
                if position not in parts and position[:-1] not in parts:
                    parts[position] = _element(default, self.shape, position)
        return dict(sorted(parts.items()))

    def _parts(self, given: Any, within: Position) -> dict[Position, Distribution]:
        """The priors that `given` states for the elements `within` one row, or within the whole parameter."""
        axes = self.labels[len(within) :]
        parts: dict[Position, Distribution] = {}
        if isinstance(given, Mapping | pd.Series):
            self._require_dimensions(1, axes, given)
            places = self._places(list(given.keys()), axes[0])
            for place, (_, each) in zip(places, given.items(), strict=True):
                parts |= self._parts(each, (*within, place))
            return parts

        # A distribution's own dimensions are the parameter's last. It is repeated along any before them.
        prior = self._checked(given)
        self._require_dimensions(len(prior.shape), axes, given)
        own_parts = self._own_parts(prior)
        repeats = [len(each) for each in axes[: len(axes) - len(prior.shape)]]
        for outer in np.ndindex(*repeats):
            parts |= {(*within, *outer, *inner): part for inner, part in own_parts.items()}
        return parts

    def _own_parts(self, prior: Distribution) -> dict[Position, Distribution]:
        """A distribution's elements, or a joint one's rows, by their places along the last dimensions."""
        places = self._places_of(prior)

        def placed(own: Position) -> Position:
            return tuple(places[axis][index] for axis, index in enumerate(own))

        if isinstance(prior, Univariate):
            return {placed(own): _element(prior, prior.shape, own) for own in np.ndindex(prior.shape)}
        if len(places[-1]) < len(self.labels[-1]):
            raise InputError(
                f"A joint prior of {self.name!r} needs a value for each of {listing(self.labels[-1])}."
            )
        order = np.argsort(places[-1])
        return {placed(own): _row(prior, own, order) for own in np.ndindex(prior.shape[:-1])}

    def _places_of(self, prior: Distribution) -> list[list[int]]:
        """Where a distribution's labels are along each of the parameter's last dimensions."""
        own_labels = list(prior.labels.values()) or [pd.RangeIndex(size) for size in prior.shape]
        axes = self.labels[len(self.labels) - len(own_labels) :]
        return [self._places(own, known) for own, known in zip(own_labels, axes, strict=True)]

    def _is_in_order(self, prior: Distribution) -> bool:
        """Whether a distribution has every label of the parameter's last dimensions, in the same order."""
        sizes = self.shape[len(self.shape) - len(prior.shape) :]
        return self._places_of(prior) == [list(range(size)) for size in sizes]

    def _places(self, stated: Sequence[Hashable], known: Sequence[Hashable]) -> list[int]:
        """Where each stated label is among the known ones, whether it is given as in the data or as text."""
        if isinstance(stated, pd.RangeIndex):  # The values were a plain list.
            if len(stated) != len(known):
                raise InputError(
                    f"The prior of {self.name!r} has {len(stated)} values. Give one for each of "
                    f"{listing(known)}, or give them by label."
                )
            return list(stated)
        place_of: dict[Hashable, int] = {str(label): place for place, label in enumerate(known)}
        place_of |= {label: place for place, label in enumerate(known)}
        places = []
        for label in stated:
            place = place_of.get(label, place_of.get(str(label)))
            if place is None:
                raise unknown(f"label in the prior of {self.name!r}:", label, known)
            places.append(place)
        if len(set(places)) < len(places):
            raise InputError(f"The prior of {self.name!r} is given twice for one of {listing(stated)}.")
        return places

    def _require_dimensions(self, needed: int, axes: Sequence[Any], given: Any) -> None:
        if needed > len(axes):
            raise InputError(
                f"The prior of {self.name!r} has more dimensions than the parameter. In place of {given!r}, "
                "give the distribution of a single quantity."
            )

    def _checked(self, given: Any) -> Distribution:
        """`given` as a distribution, if the parameter can have it."""
        if isinstance(given, Real) and np.isfinite(float(given)):
            if self.why_not_fixed:
                raise InputError(f"{self.name!r} cannot be fixed at a number. {self.why_not_fixed}")
            if not self.range.low < float(given) < self.range.high:
                raise InputError(f"{self.name!r} must stay {self.range.rule}, so it cannot be {given!r}.")
            return Fixed(np.float64(given))
        if not isinstance(given, Distribution):
            raise InputError(
                f"The prior of {self.name!r} must be a distribution from hta.dist, a number that fixes it, "
                f"or a dict of those by label, not {given!r}."
            )
        if isinstance(given, Dirichlet) and self.range not in (SHARES, PROBABILITY):
            raise InputError(
                f"A Dirichlet prior makes the elements of {self.name!r} add up to 1, but they are not "
                "shares. Choose another family."
            )
        if self.cuts(given) and np.any(given.quantile(MOST_CUT_OFF) < 0):
            raise InputError(
                f"{self.name!r} is a standard deviation, so its prior cannot lie below 0 as {given!r} does. "
                "If that is the prior of its logarithm, use hta.dist.lognormal."
            )
        if not self._stays_in_range(given):
            raise InputError(
                f"{self.name!r} must stay {self.range.rule}, but its prior, {given!r}, reaches outside "
                f"that. Choose {self.range.families}."
            )
        if isinstance(given, MultivariateNormal) and given.is_singular:
            raise InputError(
                f"The prior of {self.name!r} makes one element follow exactly from the others, so it has no "
                "density. Check its correlations."
            )
        return given

    def _stays_in_range(self, prior: Distribution) -> bool:
        if isinstance(prior, Dirichlet) or self.cuts(prior):
            return True
        if self.range == SHARES:
            return False
        low, high = prior.support if isinstance(prior, Univariate) else (-np.inf, np.inf)
        return bool(np.all(low >= self.range.low) and np.all(high <= self.range.high))

    def cuts(self, prior: Distribution) -> bool:
        """Whether this prior is cut at 0 for this parameter."""
        return self.range == STANDARD_DEVIATION and isinstance(prior, Normal)


def _element(prior: Any, shape: tuple[int, ...], position: Position) -> Distribution:
    """One element of a distribution whose parameters broadcast to `shape`."""
    if isinstance(prior, Mixture):  # It is always of a single quantity.
        return prior
    settings = {key: np.broadcast_to(values, shape)[position] for key, values in prior.settings().items()}
    return replace(prior.with_settings(settings), labels={})


def _row(joint: Any, position: Position, order: np.ndarray) -> Distribution:
    """One row of a Dirichlet, or the only one of a multivariate normal, with its elements in `order`."""
    if isinstance(joint, Dirichlet):
        return Dirichlet(joint.a[position][order])
    return MultivariateNormal(joint.mu[order], joint.cov[np.ix_(order, order)])


# From a checked prior to a PyMC variable.


@dataclass(frozen=True, eq=False)
class ParameterPrior:
    """The checked prior of a whole parameter.

    Attributes:
        parameter: The parameter.
        parts: One distribution under `WHOLE`, which becomes one PyMC variable. Or, if the elements differ in
            family, one for each element or row. Each is then a helper variable, and the parameter joins them.
    """

    parameter: Parameter
    parts: Mapping[Position, Distribution]

    @classmethod
    def of_elements(cls, parameter: Parameter, parts: Mapping[Position, Distribution]) -> Self:
        """From the result of `Parameter.by_element`. Elements of one family become one distribution."""
        first = next(iter(parts.values()))
        is_one_family = all(type(part) is type(first) for part in parts.values())
        if not is_one_family or isinstance(first, Mixture | Dirichlet | MultivariateNormal):
            return cls(parameter, parts)
        settings = [part.settings() for part in parts.values()]
        arrays = {key: np.reshape([each[key] for each in settings], parameter.shape) for key in settings[0]}
        return cls(parameter, {WHOLE: first.with_settings(arrays)})

    @property
    def whole(self) -> Distribution | None:
        """The one distribution of the whole parameter, if there is one."""
        return self.parts.get(WHOLE)

    def by_element(self) -> dict[Position, Distribution]:
        """The prior of each element, or of each row whose elements have a joint prior."""
        if not isinstance(self.whole, Univariate):
            return dict(self.parts)
        shape = self.parameter.shape
        return {position: _element(self.whole, shape, position) for position in np.ndindex(shape)}

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each element, before any cut."""
        mean, sd = np.zeros(self.parameter.shape), np.zeros(self.parameter.shape)
        for position, part in self.parts.items():
            mean[position], sd[position] = part.mean, part.sd
        return mean, sd

    def settings(self) -> dict[str, Floats]:
        """The numbers that define it. Those of a part come after its number, as in `2_lower`."""
        return {
            _numbered(position) + key: values
            for position, part in self.parts.items()
            for key, values in part.settings().items()
        }

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with other values for its `settings`."""
        parts = {
            position: part.with_settings(self._settings_of(position, settings))
            for position, part in self.parts.items()
        }
        return replace(self, parts=parts)

    def add_to_model(self, name: str, dims: Any = None) -> Any:
        """Add the parameter to the current PyMC model, with a `pm.Data` for each of its `settings`."""
        prefix = f"_{name}_" if self.whole is None else f"{name}_"
        data_dims = dims if isinstance(self.whole, Fixed) else None
        data = {key: pm.Data(prefix + key, each, dims=data_dims) for key, each in self.settings().items()}
        return self.pymc_variable(name, data, dims)

    def pymc_variable(self, name: str, settings: Mapping[str, Any], dims: Any = None) -> Any:
        """Like `add_to_model`, for a model that already holds the `settings` as tensors."""
        if self.whole is None:
            return pm.Deterministic(name, self._joined(name, WHOLE, settings), dims=dims)
        if dims is None and self.whole.shape != self.parameter.shape:
            return self._variable(name, WHOLE, settings, shape=self.parameter.shape)
        return self._variable(name, WHOLE, settings, dims=dims)

    def _joined(self, name: str, position: Position, settings: Mapping[str, Any]) -> Any:
        """The helper variable at a position, or those within it as one tensor."""
        if position in self.parts:
            return self._variable(f"_{name}_{_numbered(position)}".removesuffix("_"), position, settings)
        size = self.parameter.shape[len(position)]
        return pt.stack([self._joined(name, (*position, index), settings) for index in range(size)])

    def _variable(self, name: str, position: Position, settings: Mapping[str, Any], **options: Any) -> Any:
        part = self.parts[position]
        own = self._settings_of(position, settings)
        if self.parameter.cuts(part):
            return pm.TruncatedNormal(name, **own, lower=0.0, **options)
        return part.pymc_variable(name, own, **options)

    def _settings_of(self, position: Position, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {key: settings[_numbered(position) + key] for key in self.parts[position].settings()}


def _numbered(position: Position) -> str:
    """A position as the start of a name, counting from 1: "2_" for the second element."""
    return "".join(f"{index + 1}_" for index in position)


# Builders that add their parameters one by one.


class Standardised(Transform):
    """Shows the sampler a normal variable in quarters of its sd from its mean, whatever its units."""

    name = "standardised"
    ndim_supp = 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        *_, mean, sd = inputs
        return 4 * (value - mean) / sd

    def backward(self, value: Any, *inputs: Any) -> Any:
        *_, mean, sd = inputs
        return mean + sd * value / 4

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        *_, sd = inputs
        return pt.log(sd / 4) + pt.zeros_like(value)


@dataclass(frozen=True, eq=False)
class _Default:
    """A default prior of any PyMC family, with as much of a `Distribution` as a `ParameterPrior` uses."""

    family: Any
    parameters: Mapping[str, Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, Any] = field(default_factory=dict)

    def settings(self) -> dict[str, Floats]:
        return {key: np.array(value, float) for key, value in self.parameters.items()}

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        return replace(self, parameters=settings)

    def pymc_variable(self, name: str, settings: Mapping[str, Any], **options: Any) -> Any:
        return self.family(name, **settings, **options, **self.options)


class Priors:
    """Adds parameters to the current PyMC model, each with its default prior or the one that the user gave.

    Attributes:
        given: The user's `priors=`.
        prefix: What goes before the name of everything that is added to the model.
        variables: The parameters added so far, by their names without the prefix.
    """

    # How the names of the standard deviations end, among the parameters with a lognormal default.
    STANDARD_DEVIATIONS = ("_sd", "sdlog", "sigma")

    def __init__(self, given: Mapping[str, Any] | None, prefix: str = "") -> None:
        self.given = _as_dict(given)
        self.prefix = prefix
        self.variables: dict[str, Any] = {}

    def data(self, name: str, values: ArrayLike, dims: Any = None) -> Any:
        """A `pm.Data`, added the first time that its name is asked for."""
        model = pm.modelcontext(None)
        if self.prefix + name in model:
            return model[self.prefix + name]
        return pm.Data(self.prefix + name, np.array(values, order="C"), dims=dims)

    def normal(self, name: str, mean: ArrayLike, sd: ArrayLike, dims: Any = None) -> Any:
        """A parameter with no bounds, which is normal by default."""
        default = _Default(pm.Normal, {"mu": mean, "sigma": sd}, {"default_transform": Standardised()})
        return self._add(name, dims, UNBOUNDED, default)

    def lognormal(self, name: str, median: ArrayLike, sdlog: float, dims: Any = None) -> Any:
        """A positive parameter, which is lognormal by default."""
        allowed = STANDARD_DEVIATION if name.endswith(self.STANDARD_DEVIATIONS) else POSITIVE
        return self._add(name, dims, allowed, _Default(pm.LogNormal, {"mu": np.log(median), "sigma": sdlog}))

    def half_normal(self, name: str, scale: float) -> Any:
        """A standard deviation, which is half-normal by default."""
        return self._add(name, None, STANDARD_DEVIATION, _Default(pm.HalfNormal, {"sigma": scale}))

    def probability(self, name: str, dims: Any = None) -> Any:
        """A probability, which is uniform by default."""
        return self._add(name, dims, PROBABILITY, _Default(pm.Beta, {"alpha": 1.0, "beta": 1.0}))

    def log_odds(self, name: str, dims: Any = None) -> Any:
        """The log odds of a probability that is uniform by default."""
        return self._add(name, dims, UNBOUNDED, _Default(pm.Logistic, {"mu": 0.0, "s": 1.0}))

    def stated(self, name: str, given: Any) -> Any:
        """A single number with no bounds and no default, whose prior was `given` in another argument."""
        if given is None:
            raise InputError(f"{name!r} needs a distribution from hta.dist, or a number that fixes it.")
        self.variables[name] = self._add_stated(Parameter(name).prior(given), dims=None)
        return self.variables[name]

    def constant(self, name: str, values: ArrayLike, dims: Any = None) -> Any:
        """Known numbers that θ carries."""
        return pm.Deterministic(self.prefix + name, self.data(f"{name}_value", values, dims), dims=dims)

    def require_all_used(self) -> None:
        """Stop if a prior was given for a parameter that the model turned out not to have."""
        _require_known(self.given, list(self.variables))

    def _add(self, name: str, dims: Any, allowed: Range, default: _Default) -> Any:
        coords = pm.modelcontext(None).coords
        dim_names = [dims] if isinstance(dims, str) else dims or ()
        parameter = Parameter(name, allowed, [coords[dim] for dim in dim_names])
        if name in self.given:
            variable = self._add_stated(parameter.prior(self.given[name], default), dims)
        else:
            settings = {
                key: self.data(f"{name}_{key}", np.broadcast_to(values, parameter.shape), dims)
                for key, values in default.settings().items()
            }
            variable = default.pymc_variable(self.prefix + name, settings, dims=dims)
        self.variables[name] = variable
        return variable

    def _add_stated(self, prior: ParameterPrior, dims: Any) -> Any:
        name = prior.parameter.name
        if isinstance(prior.whole, Fixed):
            return self.constant(name, prior.whole.value, dims)
        return prior.add_to_model(self.prefix + name, dims)
