"""A fitted model under other data or priors: importance ratios for its draws, or a new fit."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.transforms import ChainedTransform, Ordered, _default_transform
from pymc.model.fgraph import clone_model
from pymc.printing import str_for_dist
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from ..core.arguments import Floats
from ..core.errors import InputError, listing
from .convergence import is_helper
from .dist.base import Distribution, Univariate
from .dist.families import Normal
from .engine.arrays import OverDraws, tensor
from .engine.structure import over_draws
from .fitted import fit_of
from .fitting import Fit, fit


@dataclass(frozen=True, eq=False)
class Change:
    """Other values for `pm.Data`, and other priors for free variables, by name."""

    data: dict[str, Floats] = field(default_factory=dict)
    priors: dict[str, Any] = field(default_factory=dict)


class Reweighter:
    """The parts of a fitted model that a change can reach. Each graph is built once, and none is compiled."""

    def __init__(self, fitted: Fit) -> None:
        self.fit, self.consequences = fitted, fitted.forward
        self.structure = structure = fitted.structure
        self.free = {each.name: each for each in structure.free}
        self.terms = {each.name: fitted.densities._terms[each] for each in structure.free + structure.terms}
        named = {each.name: each for each in structure.data if each.name in structure.model.named_vars}
        self.data = {
            name: structure.labelled({name: np.asarray(structure.data[each])}, ())[name]
            for name, each in named.items()
            if not is_helper(name)
        }
        derived = self.consequences.graphs(structure.deterministics)
        graphs = self.terms | dict(
            zip((each.name for each in structure.deterministics), derived, strict=True)
        )
        self._reads = {
            name: {each.name for each in ancestors([graph]) if each in structure.data}
            for name, graph in graphs.items()
        }
        self._functions: dict[Any, OverDraws] = {}
        self.posterior = Posterior(self, Change(), fitted)

    unchanged = Change

    @staticmethod
    def in_words(prior: Any) -> str:
        return repr(prior) if isinstance(prior, Distribution) else str_for_dist(prior)

    def reached(self, old: Change, new: Change) -> list[str]:
        """The terms of the log density, and the Deterministics, that differ between two changes."""
        data = {
            name
            for name in {*old.data, *new.data}
            if not np.array_equal(old.data.get(name, self.data[name]), new.data.get(name, self.data[name]))
        }
        return [
            name
            for name, reads in self._reads.items()
            if old.priors.get(name) is not new.priors.get(name) or (reads & data and name not in new.priors)
        ]

    def term(self, name: str, change: Change, draws: "Posterior") -> Floats:
        """One variable's log density at each draw."""
        prior = change.priors.get(name)
        if isinstance(prior, Distribution):
            return np.reshape(prior.logpdf(draws.arrays[name]), (len(draws), -1)).sum(axis=1)

        def graph() -> list[Variable]:
            value = self.consequences.placeholders[self.free[name]] if prior is not None else None
            return [
                pt.sum(tensor(self.terms[name]) if prior is None else pm.logp(prior, value), dtype="float64")
            ]

        return self._at(("term", name, prior), graph, change, draws)[0]

    def support(self, name: str, change: Change, draws: "Posterior") -> Any:
        """A free variable's least and greatest values at each draw, as its transform shows them."""
        prior, variable = change.priors.get(name), self.free[name]
        if isinstance(prior, Distribution):
            return prior.support if isinstance(prior, Univariate) else (np.nan, np.nan)
        source = variable if prior is None else prior
        transform = self.structure.model.rvs_to_transforms.get(source) or _default_transform(
            source.owner.op, source
        )
        if transform is None:
            return -np.inf, np.inf

        def graph() -> list[Variable]:
            ends = (pt.full_like(self.consequences.placeholders[variable], end) for end in (-np.inf, np.inf))
            return self.consequences.graphs([transform.backward(end, *source.owner.inputs) for end in ends])

        return self._at(("support", name, prior), graph, change, draws, stabilise=False)

    def checked_prior(self, name: str, prior: Any) -> Any:
        """`prior`, if it can stand in for that of a free variable."""
        variable, before = self.free[name], self.fit.posterior[name].isel(draw=0)
        if not (isinstance(prior, Distribution) or _is_pymc_distribution(prior)):
            raise InputError(
                f"{name!r} is fitted, so it takes another prior: one from hta.dist, or such as "
                "pm.HalfNormal.dist(1). To set its value, use a scenario."
            )
        ordered = isinstance(self.structure.model.rvs_to_transforms[variable], Ordered | ChainedTransform)
        if ordered or not _is_continuous(variable):
            raise InputError(
                f"The prior of {name!r} cannot be swapped. Give a whole pm.Model as the alternative."
            )
        if not isinstance(prior, Distribution):
            return prior
        labels = [before[dim].values.tolist() for dim in before.dims]
        stated = [np.asarray(each).tolist() for each in prior.labels.values()]
        if prior.shape and (
            prior.shape != before.shape or stated not in (labels, [list(range(before.size))])
        ):
            raise InputError(
                f"The prior for {name!r} must be one for all its elements, or labelled {labels}."
            )
        least, _ = self.support(name, Change(), self.posterior.thinned)
        if isinstance(prior, Normal) and np.all(least == 0):
            raise InputError(
                f"The prior of {name!r} starts at 0, but {prior!r} does not. Say which you mean: "
                "pm.TruncatedNormal.dist(mu, sigma, lower=0), or pm.Normal.dist(mu, sigma)."
            )
        return prior

    def refit(self, change: Change) -> "Posterior":
        if not change.priors:
            return Posterior(self, change, fit_of(self.fit.refit(change.data)))
        with self.structure.using_data(change.data):
            try:
                model = clone_model(self.structure.model)
            except NotImplementedError as error:
                raise InputError(
                    f"The prior of {listing(change.priors)} cannot be swapped in this model ({error}). "
                    "Put the prior's settings in pm.Data and change those."
                ) from None
        with model:
            swaps = {name: self._added(model, name, prior).copy() for name, prior in change.priors.items()}
        return Posterior(self, change, fit_of(fit(pm.do(model, swaps), **self.fit.settings)))

    def _added(self, model: Any, name: str, prior: Any) -> Variable:
        """The new prior as a helper variable, which θ leaves out."""
        shape, helper = self.fit.posterior[name].shape[1:], f"_{name.replace('::', '_')}_prior"
        if isinstance(prior, Distribution):
            unlabelled = prior if not prior.labels else replace(prior, labels={})
            return unlabelled.to_pymc(helper, shape=shape)
        return model.register_rv(
            change_dist_size(prior, shape[: len(shape) - prior.owner.op.ndim_supp]), helper
        )

    def _at(self, key: Any, graph: Any, change: Change, draws: "Posterior", **options: bool) -> list[Floats]:
        if key not in self._functions:
            inputs = [self.consequences.placeholders[each] for each in self.free.values()]
            self._functions[key] = over_draws(inputs, graph(), **options)
        with self.structure.using_data(change.data):
            return self._functions[key]([draws.arrays[name] for name in self.free], len(draws))


class Posterior:
    """Draws of a model under one change, which may stand in for its draws under others."""

    def __init__(self, variations: Reweighter, change: Change, fitted: Fit, step: int = 1) -> None:
        self.reweighter, self.change, self.fit = variations, change, fitted
        self.arrays = {name: fitted.posterior[name].values[::step] for name in variations.free}
        self._terms: dict[str, Floats] = {}

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    @cached_property
    def thinned(self) -> "Posterior":
        """About 500 of the draws, for a quick first look."""
        return Posterior(self.reweighter, self.change, self.fit, max(1, len(self) // 500))

    def log_ratio(self, new: Change) -> Floats:
        """log p(θ, y | new) − log p(θ, y | this change) at each draw."""
        return sum(self._ratios(new).values(), np.zeros(len(self)))

    def rough_log_ratio(self, new: Change) -> Floats:
        """`log_ratio` at the thinned draws; NaN if the new posterior may reach beyond this one's support."""
        few = self.thinned
        ratios = few._ratios(new)
        return sum(ratios.values(), np.full(len(few), 0 if few._covers(new, ratios) else np.nan))

    def _covers(self, new: Change, ratios: dict[str, Floats]) -> bool:
        """No diagnostic of the weights can tell this: widening a uniform prior leaves them all equal."""
        variations = self.reweighter
        exact = {each.name for each in variations.consequences.exact}
        for name in variations.reached(self.change, new):
            if name in variations.free:
                if not _is_continuous(variations.free[name]):
                    return False
                (low, high), (least, most) = (
                    variations.support(name, each, self) for each in (new, self.change)
                )
                if np.any(low < least) or np.any(high > most):
                    return False
            elif name in ratios:
                # A term that reads the change but is flat over the draws is a bound, and may have widened.
                finite = ratios[name][np.isfinite(ratios[name])]
                if not finite.size or np.ptp(finite) == 0:
                    return False
            elif name not in exact:
                return False
        return True

    def derived(self, new: Change) -> xr.Dataset:
        """The Deterministics that take other values at these draws under the new change."""
        variations = self.reweighter
        names = [name for name in variations.reached(self.change, new) if name not in variations.terms]
        if not names:
            return xr.Dataset()
        with variations.structure.using_data(new.data):
            values = variations.consequences.derived(self.arrays, len(self))
        return variations.structure.labelled({name: values[name] for name in names})

    def _ratios(self, new: Change) -> dict[str, Floats]:
        variations = self.reweighter
        names = [name for name in variations.reached(self.change, new) if name in variations.terms]
        for name in set(names) - set(self._terms):
            self._terms[name] = variations.term(name, self.change, self)
        with np.errstate(invalid="ignore"):
            return {name: variations.term(name, new, self) - self._terms[name] for name in names}


def _is_pymc_distribution(value: Any) -> bool:
    return isinstance(value, Variable) and hasattr(getattr(value.owner, "op", None), "ndim_supp")


def _is_continuous(variable: Variable) -> bool:
    return isinstance(variable.type, pt.TensorType) and variable.dtype.startswith("float")
