"""The joint distribution of effect, cost and missingness, written once for PyTensor and for NumPy.

For one patient, given their arm, covariates and site, it is

    p(effect) × p(cost | effect) × p(effect is missing | effect) × p(cost is missing | cost)

Each of the last two factors is there only if `selection` names that outcome. Otherwise the outcome is missing
at random, and its factor does not bear on the parameters. A missing outcome is integrated out, so no patient
has an outcome as a parameter.

Arrays end in the axes (arm, cell) of `Cells`. NumPy parameters have a draw axis before these, and quadrature
adds axes before that.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.arguments import Floats
from ...core.curves.special import Array
from ..regression.arrays import AsData
from ..regression.cells import Cells
from ..regression.design import Groups
from .evidence import Measure, Trial
from .families import Gamma, Hurdle, PointMass, Statistics


class Pattern(NamedTuple):
    """A pattern of missing data: which outcomes a patient has."""

    name: str
    has_effect: bool
    has_cost: bool


PATTERNS = (
    Pattern("complete", has_effect=True, has_cost=True),
    Pattern("effect_only", has_effect=True, has_cost=False),
    Pattern("cost_only", has_effect=False, has_cost=True),
    Pattern("no_outcome", has_effect=False, has_cost=False),
)


class Term(NamedTuple):
    """A part of the log-likelihood, with a value for each of some cells."""

    cells: Cells
    values: Array


class ArmMeans(NamedTuple):
    """The mean outcomes by arm."""

    effect: Array
    cost: Array


class Everyone(Cells):
    """All the patients in a single row, so that each arm's parameters apply to every one of them."""

    def __init__(self, patients: int, keys: list[NDArray[Any]]) -> None:
        super().__init__("population", Groups.single(None, patients), np.ones(patients, dtype=bool), keys)


class Joint:
    """The joint distribution at given values of the parameters.

    Args:
        xp: NumPy's or PyTensor's array functions.
        trial: The patients and the choices that define the model.
        parameters: The parameters by name. Those by arm end in the axes (arm, 1), or (1, 1) if shared.
        data: Brings an array of data into the computation.
    """

    def __init__(
        self, xp: SimpleNamespace, trial: Trial, parameters: Mapping[str, Array], data: AsData
    ) -> None:
        self.xp = xp
        self.trial = trial
        self.parameters = parameters
        self.data = data

    def log_likelihood(self, *, merged: bool) -> Iterator[Term]:
        """The terms that add up to it. Unless `merged`, each patient has a cell of their own."""
        trial = self.trial
        profile = self._profile if merged else [np.arange(trial.patients)]

        # The first factor, for the observed effects. Patients with one profile enter through their sums.
        cells = Cells("effect", trial.arms, trial.effect.observed, profile)
        effect = self.effect(cells)
        sums = [cells.total(values) for values in trial.effect.statistics()]
        yield Term(cells, effect.log_density(self._statistics(cells, "effect", sums)))

        # The other factors depend on the outcomes, so patients share a cell only if those agree too.
        outcomes = [np.nan_to_num(measure.values) for measure in trial.measures]
        for pattern in PATTERNS:
            chosen = (trial.effect.observed == pattern.has_effect) & (trial.cost.observed == pattern.has_cost)
            has_other_factors = pattern.has_cost or trial.selection
            if chosen.any() and has_other_factors:
                cells = Cells(pattern.name, trial.arms, chosen, [*profile, *outcomes])
                patients = self.data(f"{cells.name}_patients", cells.total(np.ones(trial.patients)))
                yield Term(cells, patients * self._log_other_factors(cells, pattern))

    def population_means(self) -> ArmMeans:
        """Mean effect and cost if everyone randomised were given each arm in turn."""
        trial = self.trial
        cells = Everyone(trial.patients, self._profile)
        shares = self.data("population_share", cells.total(np.full(trial.patients, 1 / trial.patients))[0])
        effect = self.effect(cells)

        def mean_cost_given(value: Array) -> Array:
            return self.cost(cells, value).mean()

        mean_effect = (shares * effect.mean()).sum(axis=-1)
        mean_cost = (shares * effect.mean_of(mean_cost_given)).sum(axis=-1)
        if not trial.cost_varies.all():
            known = self.data("flat_cost", np.nan_to_num(trial.constant_cost))
            mean_cost = mean_cost * self.data("cost_is_modelled", trial.cost_varies.astype(float)) + known
        return ArmMeans(mean_effect, mean_cost)

    def effect(self, cells: Cells) -> Hurdle:
        """The distribution of the effect in each cell."""
        return self._distribution(cells, self.trial.effect, None)

    def cost(self, cells: Cells, effect: Array) -> Hurdle:
        """The distribution of the cost in each cell, given the effect."""
        trial = self.trial
        centre = self.data("effect_centre", trial.arm_means(trial.effect))[:, None]
        if isinstance(trial.effect.family, Gamma) and trial.form.cost_link == "log":
            # exp(slope × effect) may have no mean under a gamma's tail. So the effect enters by its log,
            # offset to stay finite at 0, and scaled to have the value and slope of effect − centre there.
            centred_effect = 1.25 * centre * self.xp.log(0.8 * effect / centre + 0.2)
        else:
            centred_effect = effect - centre
        return self._distribution(cells, trial.cost, centred_effect)

    def log_odds_missing(self, cells: Cells, measure: Measure, value: Array) -> Array:
        """Under a selection model, the log odds that an outcome with this value is missing."""
        name = f"{measure.role}_missing"
        centred = value - self.data(f"{name}_centre", measure.observed_mean)
        at_centre = self._linear_predictor(cells, measure, name, None)
        return at_centre + self.parameters[f"{name}_on_value"] * centred

    def _log_other_factors(self, cells: Cells, pattern: Pattern) -> Array:
        """The log probability of a patient's cost and missingness, given their effect or averaged over it."""

        def given(effect: Array) -> Array:
            return self._log_other_factors_given(effect, cells, pattern)

        if pattern.has_effect:
            return given(self._observed(cells, self.trial.effect))
        return self.effect(cells).log_mean_of_exp(given)

    def _log_other_factors_given(self, effect: Array, cells: Cells, pattern: Pattern) -> Array:
        trial = self.trial
        total = self._log_selection(cells, trial.effect, effect, observed=pattern.has_effect)
        if pattern.has_cost:
            # An arm whose cost is constant says nothing of the cost's parameters.
            is_modelled = trial.cost_varies[trial.arms.codes]
            of_one_patient = [cells.take(values * is_modelled) for values in trial.cost.statistics()]
            cost = self.cost(cells, effect)
            total = total + cost.log_density(self._statistics(cells, "cost", of_one_patient))
        if "cost" not in trial.selection:
            return total

        def log_cost_selection(value: Array) -> Array:
            return self._log_selection(cells, trial.cost, value, observed=pattern.has_cost)

        if pattern.has_cost:
            return total + log_cost_selection(self._observed(cells, trial.cost))
        return total + self.cost(cells, effect).log_mean_of_exp(log_cost_selection)

    def _log_selection(self, cells: Cells, measure: Measure, value: Array, *, observed: bool) -> Array:
        """The log probability that an outcome with this value is `observed`, or that it is not."""
        if measure.role not in self.trial.selection:
            return 0.0
        log_odds = self.log_odds_missing(cells, measure, value)
        return -self.xp.softplus(log_odds if observed else -log_odds)

    def _distribution(self, cells: Cells, measure: Measure, centred_effect: Array | None) -> Hurdle:
        """An outcome's distribution. Its location and each of its point masses has its own regression."""
        location = self._linear_predictor(cells, measure, measure.role, centred_effect)
        dispersion = self.parameters[f"{measure.role}_{measure.family.dispersion_name}"]
        masses = []
        for value in measure.masses:
            log_odds = self._linear_predictor(cells, measure, measure.hurdle_name(value), centred_effect)
            masses.append(PointMass(value, log_odds))
        return Hurdle(self.xp, measure.family, location, dispersion, masses)

    def _linear_predictor(
        self, cells: Cells, measure: Measure, name: str, centred_effect: Array | None
    ) -> Array:
        """The regression whose parameters start with `name`, such as "cost" or "cost_zero"."""
        trial = self.trial
        total = self.parameters[f"{name}_intercept"]
        if trial.adjusted_for[measure.role]:
            slopes = self.parameters[f"{name}_slope"][..., None, None, :]
            total = total + (self._covariates(cells, measure.role) * slopes).sum(axis=-1)
        # Sites act on an outcome's location, but not on its hurdles or its missingness.
        if trial.sites is not None and name == measure.role:
            site = self._by_cell(cells, "site", trial.sites.codes)
            total = total + self.parameters[f"{name}_by_site"][..., site]
        if centred_effect is not None:
            total = total + self.parameters[f"{name}_on_effect"] * centred_effect
        return total

    def _covariates(self, cells: Cells, role: str) -> Array:
        """Centred on everyone randomised, with imputed values in place of the missing ones."""
        covariates = self.trial.covariates
        columns = self.trial.adjusted_for[role]
        centred = covariates.centred()[:, columns]
        known = self._by_cell(cells, f"{role}_covariates", np.nan_to_num(centred))
        missing = np.isnan(centred)
        if not missing.any():
            return known
        # Every value looks up an imputed one, which is multiplied by 0 where the value is known.
        position = self._by_cell(cells, f"{role}_gap_index", np.maximum(self._imputed_at[:, columns], 0))
        scale = self._by_cell(cells, f"{role}_gap_scale", missing * covariates.scale[columns])
        return known + scale * self.parameters["imputed_covariates"][..., position]

    def _by_cell(self, cells: Cells, name: str, by_patient: NDArray[Any]) -> Array:
        """What each cell's patients have in common, as data."""
        values = cells.take(by_patient)
        if isinstance(cells, Everyone):
            # The single row must broadcast over the arms, which PyTensor knows only if it adds the axis.
            return self.data(f"{cells.name}_{name}", values[0])[None]
        return self.data(f"{cells.name}_{name}", values)

    def _observed(self, cells: Cells, measure: Measure) -> Array:
        return self._by_cell(cells, f"{measure.role}s", measure.values)

    def _statistics(self, cells: Cells, role: str, by_cell: list[Floats]) -> Statistics:
        """An outcome's statistics in each cell, as data."""
        data = [self.data(f"{cells.name}_{role}_statistic_{i}", values) for i, values in enumerate(by_cell)]
        n, first, second, *on_masses = data
        return Statistics(n, first, second, on_masses)

    @cached_property
    def _imputed_at(self) -> NDArray[np.intp]:
        """The position of each missing covariate among the imputed ones, and −1 for the others."""
        missing = np.isnan(self.trial.covariates.values)
        return np.where(missing, missing.cumsum().reshape(missing.shape) - 1, -1)

    @cached_property
    def _profile(self) -> list[NDArray[Any]]:
        """All that a patient's parameters depend on, apart from the arm: their covariates and site."""
        profile = [np.nan_to_num(self.trial.covariates.values), self._imputed_at]
        if self.trial.sites is not None:
            profile.append(self.trial.sites.codes)
        return profile
