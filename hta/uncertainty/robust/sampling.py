"""A PSA under each alternative, from as few fits and as few runs of the economic function as will do.

Draws that were fitted under one set of assumptions can stand for a nearby set, if they are given importance
weights. The base case's draws are offered to every alternative first. Of those that they cannot serve, the
furthest is fitted, and its draws are offered to the rest, until none is left.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from ...core.arguments import Floats
from ...core.draws import WEIGHT, draw_weights
from ...core.errors import InputError, listing
from ...core.psa import PSA
from ...core.weights import effective_sample_size, from_logs
from ...economic.evaluation import evaluate
from ...statistical.fitting import fit
from ...statistical.importance import pareto_smooth
from ..sensitivity.deterministic_model import Economics
from ..sensitivity.overrides import overridden
from ..sensitivity.scenario import named_in_messages, same_outcomes
from .changes import Changes
from .fit_variables import FitVariables

if TYPE_CHECKING:
    from ...statistical.reweighting import Change, Posterior, Reweighter

# Above 0.5 the weights have no finite variance, so a standard error would mislead.
MOST_PARETO_K = 0.5
LEAST_EFFICIENCY = 0.2
FEWEST_DRAWS = 400


class Computed(NamedTuple):
    """An alternative's PSA, and how its draws were obtained."""

    psa: PSA
    method: str  # "as given", "redrawn", "reweighted" or "refitted"
    pareto_k: float = np.nan


@dataclass(frozen=True, eq=False)
class Weighting:
    """An attempt to reweight draws for an alternative. One that was plainly hopeless has no weights."""

    efficiency: float = 0.0  # the effective number of draws over their actual number
    pareto_k: float = np.inf
    weights: Floats | None = None

    @property
    def reliable(self) -> bool:
        return self.pareto_k <= MOST_PARETO_K and self.efficiency >= LEAST_EFFICIENCY


@dataclass(frozen=True, eq=False)
class FittedDraws:
    """θ with its statistical models fitted under one set of assumptions.

    Attributes:
        posteriors: The draws of each model, with the change that it was fitted under.
        psas: The PSAs that have been evaluated on these draws, by their `_literature_key`.
    """

    theta: xr.Dataset
    posteriors: Sequence["Posterior"]
    psas: dict[tuple[Any, ...], PSA] = field(default_factory=dict)

    def differences(self, changes: Changes) -> list[tuple["Posterior", "Change"]]:
        """Each posterior that was not fitted under these changes, with the change that is wanted of it."""
        pairs = zip(self.posteriors, changes.models, strict=True)
        return [(own, wanted) for own, wanted in pairs if own.reweighter.reached(own.change, wanted)]

    def weighting(self, changes: Changes) -> Weighting:
        """Pareto-smoothed importance weights that make these draws stand for those under `changes`."""
        if self.theta.sizes["draw"] < FEWEST_DRAWS:
            return Weighting()
        differences = self.differences(changes)
        # A few of the draws can show, at little cost, that the rest are not worth weighting.
        rough_efficiency = _efficiency(sum(own.rough_log_ratio(wanted) for own, wanted in differences))
        if rough_efficiency < LEAST_EFFICIENCY:
            return Weighting(rough_efficiency)
        log_ratios = sum(own.log_ratio(wanted) for own, wanted in differences)
        if _efficiency(log_ratios) == 0:
            return Weighting()
        log_weights, pareto_k = pareto_smooth(log_ratios)
        return Weighting(_efficiency(log_weights), float(pareto_k), np.exp(log_weights))


class AlternativeRunner:
    """Computes the PSAs of alternatives, and keeps every fit and evaluation for those that come later."""

    def __init__(
        self, economics: Economics, base: PSA, models: Sequence["Reweighter"], seed: int, reweight: bool
    ) -> None:
        self._economics = economics
        self._base = base
        self._models = models
        self._seed = seed
        self._reweight = reweight
        posteriors = [model.posterior for model in models]
        self._base_draws = FittedDraws(base.parameters, posteriors, {_literature_key({}): base})
        self._fitted = [self._base_draws]
        self._known_reads: dict[frozenset[str], bool] = {}

    def run_all(self, alternatives: Mapping[str, Changes]) -> Iterator[tuple[str, Computed]]:
        """Each alternative's name and result, in the order in which draws are found for them."""
        for name, draws, weighting in self._find_draws(alternatives):
            with named_in_messages("alternative", name):
                computed = self._computed(draws, alternatives[name], weighting)
            yield name, computed

    def run_one(self, name: str, changes: Changes) -> PSA:
        """The PSA under one more set of changes. The name is for messages."""
        [(_, draws, weighting)] = self._find_draws({name: changes})
        return self._computed(draws, changes, weighting).psa

    def run_with_model(self, model: Any) -> Computed:
        """The result with another statistical model in the place of the one that shares its variables."""
        names = {variable.name for variable in model.free_RVs + model.deterministics}
        sharing = [old for old in self._fit_variables if not names.isdisjoint(old.name_in_model.values())]
        if len(sharing) != 1:
            raise InputError(
                f"The model must share variables with one fitted model, but does with {len(sharing)}."
            )
        [old] = sharing
        settings = {key: old.fit.settings[key] for key in ("seed", "draws", "chains")}
        variables = old.replacements(fit(model, **settings))
        only_in_old_model = [name for name in old.name_in_model if name not in variables]
        theta = self._replaced(self._base.parameters, variables).drop_vars(only_in_old_model)
        return Computed(evaluate(self._economics, theta), "refitted")

    # Finding draws.

    def _find_draws(
        self, alternatives: Mapping[str, Changes]
    ) -> Iterator[tuple[str, FittedDraws, Weighting | None]]:
        """For each alternative, draws that serve it, with their weights unless they were fitted for it."""
        # For each alternative that is still waiting, the best efficiency that any draws have offered it.
        waiting = dict.fromkeys(alternatives, 0.0)
        offered = 0
        while waiting:
            if offered == len(self._fitted):
                furthest = min(waiting, key=lambda name: waiting[name])
                with named_in_messages("alternative", furthest):
                    self._fitted.append(self._refitted(alternatives[furthest]))
            draws = self._fitted[offered]
            offered += 1

            for name in list(waiting):
                if not draws.differences(alternatives[name]):
                    del waiting[name]
                    yield name, draws, None
                elif self._reweight:
                    weighting = draws.weighting(alternatives[name])
                    waiting[name] = max(waiting[name], weighting.efficiency)
                    if weighting.reliable:
                        del waiting[name]
                        yield name, draws, weighting

    def _refitted(self, changes: Changes) -> FittedDraws:
        """The base case's θ, with a new fit of each model that the changes reach."""
        posteriors = list(self._base_draws.posteriors)
        variables: dict[str, xr.Variable] = {}
        for i, (model, change) in enumerate(zip(self._models, changes.models, strict=True)):
            if model.reached(posteriors[i].change, change):
                posteriors[i] = model.refit(change)
                variables |= self._fit_variables[i].replacements(posteriors[i].fit.theta)
        return FittedDraws(self._replaced(self._base.parameters, variables), posteriors)

    # From draws to a PSA.

    def _computed(self, draws: FittedDraws, changes: Changes, weighting: Weighting | None) -> Computed:
        if weighting is not None and weighting.weights is not None:
            psa = self._reweighted_psa(draws, changes, weighting.weights)
            return Computed(psa, "reweighted", weighting.pareto_k)
        psa = self._evaluated(draws, changes.literature)
        if draws is not self._base_draws:
            return Computed(psa, "refitted")
        return Computed(psa, "redrawn" if changes.literature else "as given")

    def _reweighted_psa(self, draws: FittedDraws, changes: Changes, weights: Floats) -> PSA:
        # A Deterministic that reads changed data takes other values, even at the same draws.
        derived: dict[str, xr.Variable] = {}
        for variables, own, wanted in zip(self._fit_variables, draws.posteriors, changes.models, strict=True):
            derived |= variables.replacements(own.derived(wanted))

        if not derived:
            psa = self._evaluated(draws, changes.literature)
        elif self._economics_reads([*derived, *self._computed_outside]):
            theta = overridden(self._replaced(draws.theta, derived), changes.literature, self._seed)
            psa = evaluate(self._economics, theta)
        else:
            psa = self._evaluated(draws, changes.literature)
            psa = PSA(
                psa.cost,
                psa.effect,
                self._replaced(psa.parameters, derived),
                better=psa.better,
                details=psa.details,
            )

        earlier_weights = draw_weights(draws.theta)
        return psa.reweight(weights if earlier_weights is None else weights * earlier_weights)

    def _evaluated(self, draws: FittedDraws, literature: Mapping[str, Any]) -> PSA:
        """The PSA of some draws with these literature values, which is evaluated only once."""
        key = _literature_key(literature)
        if key not in draws.psas:
            draws.psas[key] = evaluate(self._economics, overridden(draws.theta, literature, self._seed))
        return draws.psas[key]

    # Putting new draws into θ.

    @cached_property
    def _fit_variables(self) -> list[FitVariables]:
        return [FitVariables(self._base.parameters, model.fit) for model in self._models]

    @cached_property
    def _computed_outside(self) -> list[str]:
        """The variables that the user computed from a fit's draws, outside any model."""
        fitted_names = {name for variables in self._fit_variables for name in variables.name_in_model}
        names = []
        for variables in self._fit_variables:
            names += variables.computed_outside(fitted_names)
        return list(dict.fromkeys(names))

    def _replaced(self, theta: xr.Dataset, variables: dict[str, xr.Variable]) -> xr.Dataset:
        """θ with new draws of some fitted variables, and without any variable that they put out of date."""
        outdated = self._computed_outside
        if WEIGHT in outdated or self._economics_reads(outdated):
            raise InputError(
                f"{listing(outdated)} was computed from a fitted model's draws, and cannot follow "
                "them when they change. Compute it in the economic function, or as a pm.Deterministic."
            )
        return theta.assign(variables).drop_vars(outdated, errors="ignore")

    def _economics_reads(self, names: Sequence[str]) -> bool:
        """Whether the economic function needs any of these parameters, found by running it without them."""
        if not names:
            return False
        key = frozenset(names)
        if key not in self._known_reads:
            try:
                without = evaluate(self._economics, self._base.parameters.drop_vars(key), details=False)
                self._known_reads[key] = not same_outcomes(without, self._base)
            except InputError:
                self._known_reads[key] = True
        return self._known_reads[key]


def _literature_key(literature: Mapping[str, Any]) -> tuple[Any, ...]:
    """What tells one set of literature values from another. Any but a number must be the very same object."""
    return tuple(
        (name, value if isinstance(value, Real) else ("object", id(value)))
        for name, value in literature.items()
    )


def _efficiency(log_weights: Any) -> float:
    """The effective number of draws over their actual number; 0 if the weights are unusable."""
    if not np.isfinite(log_weights.max()):
        return 0.0
    return effective_sample_size(from_logs(log_weights)) / len(log_weights)
