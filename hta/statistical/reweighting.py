"""A fitted model under other data or priors: importance ratios for its draws, or a new fit.

A small change to a prior or to the data need not be fitted. Each draw can be weighted instead, by the ratio
of its new density to its old one. Only the terms of the log density that the change reaches are worked out,
since the others cancel.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.transforms import ChainedTransform, Ordered
from pymc.model.fgraph import clone_model
from pymc.printing import str_for_dist
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from ..core.arguments import Floats
from ..core.convergence import is_helper
from ..core.errors import InputError, listing
from .dist.base import Distribution, Univariate
from .dist.families import Normal
from .engine.arrays import OverDraws, tensor
from .engine.compat import default_transform
from .engine.variables import restore_layout
from .fitted import fit_of
from .fitting import Fit, fit

# About this many draws are enough to tell that reweighting would be hopeless.
ROUGH_DRAWS = 500


@dataclass(frozen=True, eq=False)
class Change:
    """Other values for `pm.Data`, and other priors for free variables, by name.

    A prior is one from `hta.dist`, or a PyMC distribution such as `pm.HalfNormal.dist(1)`.
    """

    data: dict[str, Floats] = field(default_factory=dict)
    priors: dict[str, Any] = field(default_factory=dict)


class Reweighter:
    """What can be changed in a fitted model, and its density under a change. Nothing is compiled.

    Attributes:
        free: The variables whose priors can be changed, by name.
        data: The fitted values of each `pm.Data` that can be changed, with their labels.
        terms: The graph of each term of the log density, by the name of its variable or Potential.
        posterior: The draws of the fit itself.
    """

    def __init__(self, fitted: Fit) -> None:
        self.fit = fitted
        self.structure = structure = fitted.structure
        self.free = {each.name: each for each in structure.free}
        self.terms = {each.name: fitted.densities.graphs[each] for each in structure.free + structure.terms}

        self.data: dict[str, xr.DataArray] = {}
        for variable, values in structure.data.items():
            name = variable.name
            if name in structure.model.named_vars and not is_helper(name):
                self.data[name] = structure.labelled({name: np.asarray(values)}, leading=())[name]

        names = [each.name for each in structure.deterministics]
        deterministics = dict(
            zip(names, fitted.forward.with_placeholders(structure.deterministics), strict=True)
        )
        self._data_read_by: dict[str, set[str]] = {}
        for name, graph in (self.terms | deterministics).items():
            self._data_read_by[name] = {each.name for each in ancestors([graph]) if each in structure.data}

        self._functions: dict[Hashable, OverDraws] = {}
        self.posterior = Posterior(self, Change(), fitted)

    @staticmethod
    def unchanged() -> Change:
        """A change of nothing, for the caller to fill in."""
        return Change()

    @staticmethod
    def in_words(prior: Any) -> str:
        """A prior as a table would show it."""
        return repr(prior) if isinstance(prior, Distribution) else str_for_dist(prior)

    def reached(self, old: Change, new: Change) -> list[str]:
        """The terms of the log density, and the Deterministics, that differ between two changes."""
        differing_data = set()
        for name in {*old.data, *new.data}:
            as_fitted = self.data[name]
            if not np.array_equal(old.data.get(name, as_fitted), new.data.get(name, as_fitted)):
                differing_data.add(name)

        reached = []
        for name, data_read in self._data_read_by.items():
            has_other_prior = old.priors.get(name) is not new.priors.get(name)
            # A prior that has been swapped no longer reads the data that the model's own did.
            has_other_data = name not in new.priors and not data_read.isdisjoint(differing_data)
            if has_other_prior or has_other_data:
                reached.append(name)
        return reached

    def log_term(self, name: str, change: Change, draws: "Posterior") -> Floats:
        """One term of the log density under a change, at each draw."""
        prior = change.priors.get(name)
        if isinstance(prior, Distribution):
            by_element = np.reshape(prior.logpdf(draws.arrays[name]), (len(draws), -1))
            return by_element.sum(axis=1)

        def build() -> OverDraws:
            forward = self.fit.forward
            if prior is None:
                by_element = tensor(self.terms[name])
            else:
                by_element = pm.logp(prior, forward.placeholders[self.free[name]])
            return forward.function_of_free([pt.sum(by_element, dtype="float64")])

        (log_density,) = self._evaluate(("term", name, prior), build, change, draws)
        return log_density

    def support(self, name: str, change: Change, draws: "Posterior") -> tuple[Any, Any]:
        """A free variable's least and greatest possible values under a change, at each draw or for all."""
        prior = change.priors.get(name)
        if isinstance(prior, Distribution):
            return prior.support if isinstance(prior, Univariate) else (np.nan, np.nan)
        distribution = self.free[name] if prior is None else prior
        transform = self.structure.model.rvs_to_transforms.get(distribution) or default_transform(
            distribution
        )
        if transform is None:
            return -np.inf, np.inf

        def build() -> OverDraws:
            # The bounds are where the two ends of the unconstrained scale lead.
            forward = self.fit.forward
            ends = [pt.full_like(forward.placeholders[self.free[name]], end) for end in (-np.inf, np.inf)]
            with self.structure.wide_integers():
                bounds = [transform.backward(end, *distribution.owner.inputs) for end in ends]
            return forward.function_of_free(forward.with_placeholders(bounds), stabilise=False)

        least, greatest = self._evaluate(("support", name, prior), build, change, draws)
        return least, greatest

    def checked_prior(self, name: str, prior: Any) -> Any:
        """`prior`, if it can take the place of a free variable's own."""
        if not (isinstance(prior, Distribution) or _is_pymc_distribution(prior)):
            raise InputError(
                f"{name!r} is fitted, so it takes another prior: one from hta.dist, or such as "
                "pm.HalfNormal.dist(1). To set its value, use a scenario."
            )
        variable = self.free[name]
        is_ordered = isinstance(self.structure.model.rvs_to_transforms[variable], Ordered | ChainedTransform)
        if is_ordered or not _is_continuous(variable):
            raise InputError(
                f"The prior of {name!r} cannot be swapped. Give a whole pm.Model as the alternative."
            )
        if isinstance(prior, Distribution):
            self._require_same_labels(name, prior)
            self._refuse_normal_for_positive(name, prior)
        return prior

    def refit(self, change: Change) -> "Posterior":
        """A new fit under a change, with the settings of the first."""
        if change.priors:
            theta = fit(self._model_with_priors(change), **self.fit.settings)
        else:
            theta = self.fit.refit(change.data)
        return Posterior(self, change, fit_of(theta))

    def _require_same_labels(self, name: str, prior: Distribution) -> None:
        if not prior.shape:
            return
        one_draw = self.fit.posterior[name].isel(draw=0)
        labels = [one_draw[dim].values.tolist() for dim in one_draw.dims]
        positions = [list(range(one_draw.size))]
        stated = [np.asarray(each).tolist() for each in prior.labels.values()]
        if prior.shape != one_draw.shape or stated not in (labels, positions):
            raise InputError(
                f"The prior for {name!r} must be one for all its elements, or labelled {labels}."
            )

    def _refuse_normal_for_positive(self, name: str, prior: Distribution) -> None:
        """A normal prior for something like a standard deviation may or may not be meant as truncated."""
        if not isinstance(prior, Normal):
            return
        least, _ = self.support(name, Change(), self.posterior.thinned)
        if np.all(least == 0):
            raise InputError(
                f"The prior of {name!r} starts at 0, but {prior!r} does not. Say which you mean: "
                "pm.TruncatedNormal.dist(mu, sigma, lower=0), or pm.Normal.dist(mu, sigma)."
            )

    def _model_with_priors(self, change: Change) -> pm.Model:
        """A copy of the model in which each changed variable equals a new one that has the new prior."""
        with self.structure.using_data(change.data):
            try:
                model = clone_model(self.structure.model)
            except NotImplementedError as error:
                raise InputError(
                    f"The prior of {listing(change.priors)} cannot be swapped in this model ({error}). "
                    "Put the prior's settings in pm.Data and change those."
                ) from None
        restore_layout(model, self.structure.model)
        with model:
            swaps = {
                name: self._add_prior(model, name, prior).copy() for name, prior in change.priors.items()
            }
        swapped = pm.do(model, swaps)
        restore_layout(swapped, model)
        return swapped

    def _add_prior(self, model: pm.Model, name: str, prior: Any) -> Variable:
        """Add the new prior to the model as a helper variable, which θ leaves out."""
        shape = self.fit.posterior[name].shape[1:]
        helper_name = f"_{name.replace('::', '_')}_prior"
        if isinstance(prior, Distribution):
            unlabelled = replace(prior, labels={}) if prior.labels else prior
            return unlabelled.to_pymc(helper_name, shape=shape)
        # The size of a multivariate distribution leaves out the axes of one draw from it.
        size = shape[: len(shape) - prior.owner.op.ndim_supp]
        return model.register_rv(change_dist_size(prior, size), helper_name)

    def _evaluate(
        self, key: Hashable, build: Callable[[], OverDraws], change: Change, draws: "Posterior"
    ) -> list[Floats]:
        """A function of the free variables at `draws`, with the change's data. It is built once for a key."""
        if key not in self._functions:
            self._functions[key] = build()
        with self.structure.using_data(change.data):
            return self._functions[key]([draws.arrays[name] for name in self.free], len(draws))


class Posterior:
    """Draws of a model under one change, which may be reweighted to stand for its draws under another.

    It holds one in every `thin` of the fit's draws.
    """

    def __init__(self, reweighter: Reweighter, change: Change, fitted: Fit, thin: int = 1) -> None:
        self.reweighter = reweighter
        self.change = change
        self.fit = fitted
        self.arrays = {name: fitted.posterior[name].values[::thin] for name in reweighter.free}
        self._own_terms: dict[str, Floats] = {}

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    @cached_property
    def thinned(self) -> "Posterior":
        """A few of the draws, for a quick first look."""
        return Posterior(self.reweighter, self.change, self.fit, thin=max(1, len(self) // ROUGH_DRAWS))

    def log_ratio(self, new: Change) -> Floats:
        """log p(θ, y | new) − log p(θ, y | this change) at each draw."""
        return sum(self._log_ratio_by_term(new).values(), np.zeros(len(self)))

    def rough_log_ratio(self, new: Change) -> Floats:
        """`log_ratio` at the thinned draws; NaN if the new posterior may reach beyond this one's support."""
        few = self.thinned
        by_term = few._log_ratio_by_term(new)
        if not few._covers(new, by_term):
            return np.full(len(few), np.nan)
        return sum(by_term.values(), np.zeros(len(few)))

    def derived(self, new: Change) -> xr.Dataset:
        """The Deterministics that take other values at these draws under the new change."""
        reweighter = self.reweighter
        names = [name for name in reweighter.reached(self.change, new) if name not in reweighter.terms]
        if not names:
            return xr.Dataset()
        with reweighter.structure.using_data(new.data):
            arrays = reweighter.fit.forward.deterministics_at(self.arrays, len(self))
        return reweighter.structure.labelled({name: arrays[name] for name in names})

    def _log_ratio_by_term(self, new: Change) -> dict[str, Floats]:
        reweighter = self.reweighter
        by_term = {}
        for name in reweighter.reached(self.change, new):
            if name not in reweighter.terms:
                continue
            if name not in self._own_terms:
                self._own_terms[name] = reweighter.log_term(name, self.change, self)
            with np.errstate(invalid="ignore"):
                by_term[name] = reweighter.log_term(name, new, self) - self._own_terms[name]
        return by_term

    def _covers(self, new: Change, log_ratio_by_term: dict[str, Floats]) -> bool:
        """Whether every value that is possible under the new change was possible for these draws.

        No diagnostic of the weights can tell this: widening a uniform prior leaves them all equal.
        """
        reweighter = self.reweighter
        exact_deterministics = {each.name for each in reweighter.fit.forward.exact_deterministics}
        for name in reweighter.reached(self.change, new):
            if name in reweighter.free:
                is_covered = self._covers_prior(name, new)
            elif name in log_ratio_by_term:
                # A term that reads the change but is flat over the draws is a bound, and may have widened.
                log_ratio = log_ratio_by_term[name]
                finite = log_ratio[np.isfinite(log_ratio)]
                is_covered = bool(finite.size and np.ptp(finite) > 0)
            else:
                is_covered = name in exact_deterministics
            if not is_covered:
                return False
        return True

    def _covers_prior(self, name: str, new: Change) -> bool:
        """Whether a free variable's new range lies within its old one. That of a discrete one is unknown."""
        if not _is_continuous(self.reweighter.free[name]):
            return False
        new_least, new_greatest = self.reweighter.support(name, new, self)
        least, greatest = self.reweighter.support(name, self.change, self)
        return not (np.any(new_least < least) or np.any(new_greatest > greatest))


def _is_pymc_distribution(value: Any) -> bool:
    return isinstance(value, Variable) and value.owner is not None and hasattr(value.owner.op, "ndim_supp")


def _is_continuous(variable: Variable) -> bool:
    return isinstance(variable.type, pt.TensorType) and variable.dtype.startswith("float")
