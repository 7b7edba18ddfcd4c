"""Draws under an alternative: reweighted from an anchor, or fitted anew to become one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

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
from ..sensitivity.design import Economics
from ..sensitivity.overrides import overridden
from ..sensitivity.scenario import naming, same_outcomes
from .changes import Changes
from .splicing import Splice

if TYPE_CHECKING:
    from ...statistical.reweighting import Posterior, Reweighter

# Above 0.5 the weights have no finite variance, so a standard error would mislead.
MOST_PARETO_K = 0.5
LEAST_EFFICIENCY = 0.2
FEWEST_DRAWS = 400


@dataclass(frozen=True, eq=False)
class Weighting:
    """Smoothed importance weights, if worth computing. `efficiency` is effective over actual draws."""

    efficiency: float = 0.0
    k: float = np.inf
    weights: Floats | None = None

    @property
    def reliable(self) -> bool:
        return self.k <= MOST_PARETO_K and self.efficiency >= LEAST_EFFICIENCY


@dataclass(frozen=True, eq=False)
class Anchor:
    """θ with draws of each fitted model under some change, and its PSAs so far by literature values."""

    theta: xr.Dataset
    posteriors: Sequence["Posterior"]
    psas: dict[Any, PSA] = field(default_factory=dict)

    def is_for(self, changes: Changes) -> bool:
        return not self._differing(changes)

    def weighting(self, changes: Changes) -> Weighting:
        pairs = self._differing(changes)
        if self.theta.sizes["draw"] < FEWEST_DRAWS:
            return Weighting()
        glimpse = _efficiency(sum(each.rough_log_ratio(new) for each, new in pairs))
        if glimpse < LEAST_EFFICIENCY:
            return Weighting(glimpse)
        ratios = sum(each.log_ratio(new) for each, new in pairs)
        if not _efficiency(ratios):
            return Weighting()
        smoothed, k = pareto_smooth(ratios)
        return Weighting(_efficiency(smoothed), float(k), np.exp(smoothed))

    def _differing(self, changes: Changes) -> list[Any]:
        pairs = zip(self.posteriors, changes.models, strict=True)
        return [(each, new) for each, new in pairs if each.reweighter.reached(each.change, new)]


class Evaluator:
    """Makes anchors and PSAs, and runs the economic function only when its inputs have changed."""

    def __init__(
        self, economics: Economics, psa: PSA, models: Sequence["Reweighter"], seed: int, reweight: bool
    ) -> None:
        self.economics, self.models, self.seed = economics, models, seed
        self.base = Anchor(psa.parameters, [model.posterior for model in models], {(): psa})
        self.anchors, self.reweight = [self.base], reweight
        self._reads: dict[frozenset[str], bool] = {}

    def covered(self, changes: Mapping[str, Changes]) -> Iterator[tuple[str, Anchor, Weighting | None]]:
        """Draws for each alternative. The furthest from all draws so far is fitted, and serves the rest."""
        pending = dict.fromkeys(changes, 0.0)
        for anchor in self.anchors:
            for name in list(pending):
                if anchor.is_for(changes[name]):
                    del pending[name]
                    yield name, anchor, None
                elif self.reweight:
                    weighting = anchor.weighting(changes[name])
                    pending[name] = max(pending[name], weighting.efficiency)
                    if weighting.reliable:
                        del pending[name]
                        yield name, anchor, weighting
            if pending and anchor is self.anchors[-1]:
                furthest = min(pending, key=pending.__getitem__)
                with naming("alternative", furthest):
                    self.anchors.append(self._refitted(changes[furthest]))

    def psa(self, anchor: Anchor, changes: Changes, weighting: Weighting | None) -> PSA:
        theta, derived = anchor.theta, dict[str, xr.Variable]()
        if weighting:
            for splice, each, new in zip(self._splices, anchor.posteriors, changes.models, strict=True):
                derived |= splice.replacements(each.derived(new))
        key = tuple(
            (name, value if isinstance(value, Real) else repr(id(value)))
            for name, value in changes.literature.items()
        )
        if derived and self._is_read([*derived, *self._followers]):
            psa = evaluate(
                self.economics, overridden(self._with(theta, derived), changes.literature, self.seed)
            )
        else:
            if key not in anchor.psas:
                anchor.psas[key] = evaluate(self.economics, overridden(theta, changes.literature, self.seed))
            psa = anchor.psas[key]
            if derived:
                psa = PSA(psa.cost, psa.effect, self._with(psa.parameters, derived), details=psa.details)
        if weighting is None or weighting.weights is None:
            return psa
        given = draw_weights(theta)
        return psa.reweight(weighting.weights * (1 if given is None else given))

    def _refitted(self, changes: Changes) -> Anchor:
        posteriors, variables = list(self.base.posteriors), dict[str, xr.Variable]()
        for i, (model, change) in enumerate(zip(self.models, changes.models, strict=True)):
            if model.reached(posteriors[i].change, change):
                posteriors[i] = model.refit(change)
                variables |= self._splices[i].replacements(posteriors[i].fit.theta)
        return Anchor(self._with(self.base.theta, variables), posteriors)

    def replaced(self, model: Any) -> PSA:
        """The PSA with another statistical model in the place of the one that shares its variables."""
        names = {each.name for each in model.free_RVs + model.deterministics}
        splices = [each for each in self._splices if names & set(each.names.values())]
        if len(splices) != 1:
            raise InputError(
                f"The model must share variables with one fitted model, but does with {len(splices)}."
            )
        settings = {key: splices[0].fit.settings[key] for key in ("seed", "draws", "chains")}
        variables = splices[0].replacements(fit(model, **settings))
        theta = self._with(self.base.theta, variables).drop_vars(splices[0].names.keys() - variables.keys())
        return evaluate(self.economics, theta)

    @cached_property
    def _splices(self) -> list[Splice]:
        return [Splice(self.base.theta, model.fit) for model in self.models]

    @cached_property
    def _followers(self) -> list[str]:
        return list(dict.fromkeys(name for each in self._splices for name in each.followers(self._splices)))

    def _with(self, theta: xr.Dataset, variables: dict[str, xr.Variable]) -> xr.Dataset:
        if WEIGHT in self._followers or self._is_read(self._followers):
            raise InputError(
                f"{listing(self._followers)} was computed from a fitted model's draws, and cannot follow "
                "them when they change. Compute it in the economic function, or as a pm.Deterministic."
            )
        return theta.assign(variables).drop_vars(self._followers, errors="ignore")

    def _is_read(self, names: Sequence[str]) -> bool:
        """Whether the economic function needs any of these parameters, found by running it without them."""
        if names and (key := frozenset(names)) not in self._reads:
            try:
                without = evaluate(self.economics, self.base.theta.drop_vars(key), details=False)
                self._reads[key] = not same_outcomes(without, self.base.psas[()])
            except InputError:
                self._reads[key] = True
        return bool(names) and self._reads[frozenset(names)]


def _efficiency(log_weights: Any) -> float:
    if not np.isfinite(log_weights.max()):
        return 0.0
    return effective_sample_size(from_logs(log_weights)) / len(log_weights)
