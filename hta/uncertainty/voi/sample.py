"""A PSA made ready for regression, and the value of learning anything that is known draw by draw."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr

from ...core.arguments import Floats
from ...core.draws import scalar_table
from ...core.errors import InputError, ModelWarning
from ...core.monte_carlo import FEWEST_BATCHES, Sampling
from ...core.psa import PSA
from ...core.weights import Positions
from .control import Controls
from .policy import contrast_variance, cost_and_effect, current_choice, normal_gain, policy_value
from .regression import Fit, Variable, regress
from .regression.variable import varies

FEWEST_DRAWS = 50
MOST_VALUES = 400_000_000  # draws × parameters
KEPT_VARIABLES = 30
CLEAR_EVIDENCE = 16.0
FAINT_TERMS = 4  # an effect that escapes selection is about as large as the noise of this many terms

_samples: WeakKeyDictionary[PSA, "Sample"] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Target:
    """What is regressed to learn about the parameters `names`: the increments, less any control variate."""

    names: list[str]
    variables: list[Variable]
    outcomes: Floats
    controlled: bool


class Sample:
    """The draws that carry weight, with increments by (outcome, draw) as in `policy`."""

    @classmethod
    def of(cls, psa: PSA) -> "Sample":
        """A PSA never changes, so the work that all groups of parameters share is done once."""
        if not isinstance(psa, PSA):
            raise InputError(f"Expected a PSA, from hta.evaluate or hta.PSA, not {type(psa).__name__}.")
        if psa not in _samples:
            _samples[psa] = cls(psa)
        return _samples[psa]

    def __init__(self, psa: PSA) -> None:
        self.theta = _with_codes(psa.parameters)
        if not self.theta.data_vars:
            raise InputError(
                "This PSA has no parameters, so there is nothing to learn about. "
                "Give them as hta.PSA(cost, effect, parameters), with a row for each draw."
            )
        if psa.sampling.effective_draws < FEWEST_DRAWS:
            raise InputError(
                f"There are only {psa.sampling.effective_draws:.0f} effective draws. The value of partial "
                f"information needs at least {FEWEST_DRAWS}, and is best with several thousand."
            )
        if sum(each.size for each in self.theta.data_vars.values()) > MOST_VALUES:
            raise InputError(f"The parameters hold more than {MOST_VALUES:,} values. Use fewer draws.")
        table = scalar_table(self.theta)
        self._columns = {str(name): values.to_numpy() for name, values in table.items()}
        increments = np.concatenate([_increments(each.values.T) for each in (psa.cost, psa.effect)])
        self.rows, self.sampling = _arranged(psa.sampling, increments, list(self._columns.values()))
        self.increments = np.ascontiguousarray(increments[:, self.rows])
        self.weights = np.asarray(self.sampling.weights)
        self.names = list(self._columns)
        self.uncertain = [name for name in self.names if varies(self._columns[name][self.rows])]
        self._variables: dict[str, Variable] = {}

    def scalars(self, parameters: str | Sequence[str]) -> list[str]:
        """The scalar parameters that `parameters` stands for."""
        asked = [parameters] if isinstance(parameters, str) else [str(name) for name in parameters]
        if not asked:
            raise InputError("Name at least one parameter.")
        if all(name in self._columns for name in asked):
            return list(dict.fromkeys(asked))
        return scalar_table(self.theta.isel(draw=[0]), asked).columns.tolist()

    def variable(self, name: str) -> Variable:
        if name in self._variables:
            return self._variables[name]
        variable = Variable(self._columns[name][self.rows], self.weights)
        if len(self._variables) < KEPT_VARIABLES:
            self._variables[name] = variable
        return variable

    @cached_property
    def controls(self) -> Controls:
        return Controls(self.uncertain, self.variable, self.increments, self.sampling)

    def target(self, parameters: str | Sequence[str]) -> Target:
        chosen = set(self.scalars(parameters))
        names = [name for name in self.uncertain if name in chosen]
        variables = [self.variable(name) for name in names]
        useful = 0 < len(names) < len(self.uncertain) and len(self.increments)
        control = self.controls.control(names, variables) if useful else None
        outcomes = self.increments if control is None else self.increments - control
        return Target(names, variables, outcomes, control is not None)

    def value(
        self, variables: list[Variable], target: Target, wtp: Floats
    ) -> tuple[Floats, Floats, Fit | None]:
        """The value of learning `variables` and its standard error, at ascending thresholds."""
        if not variables or not len(self.increments):
            return np.zeros(len(wtp)), np.zeros(len(wtp)), None
        fit = regress(variables, target.outcomes, self.sampling)
        current = current_choice(target.outcomes, self.sampling, wtp)
        estimate, se = self._gain(fit, current, wtp)
        if target.controlled:
            # Dependence too weak to detect would bias the control, so the error takes no credit for it.
            plain, plain_se = self._gain(replace(fit, outcomes=self.increments), current, wtp)
            se = np.hypot(np.maximum(se, plain_se), (estimate - plain) / 2)
        return np.maximum(estimate, 0), np.hypot(se, self._unseen(fit, current, wtp)), fit

    def _gain(self, fit: Fit, current: Positions, wtp: Floats) -> tuple[Floats, Floats]:
        # Decisions from the fit itself are too lucky by as much as held-out ones fall short.
        return policy_value(fit.held_out(0.5), fit.outcomes, current, self.sampling, wtp)

    def _unseen(self, fit: Fit, current: Positions, wtp: Floats) -> Floats:
        """Error that the spread of the gains misses: switches too faint or too rare for the fit to show."""
        signal, left, total = (
            contrast_variance(each, current, fit.weights, wtp)
            for each in (fit.fitted, fit.outcomes - fit.fitted, self.increments)
        )
        cost, effect = cost_and_effect(self.increments @ self.weights)
        benefit = wtp[:, None] * effect - cost
        gap = np.abs(np.take_along_axis(benefit, current[:, None], axis=1) - benefit)
        draws = self.sampling.effective_draws / fit.inflation
        noise = (total + len(fit.terms) * np.maximum(total - signal, 0) + FAINT_TERMS * left) / draws
        # Half the effect of two standard errors of noise, so that two of these reach the whole of it.
        hidden = (normal_gain(gap, signal + 4 * noise) - normal_gain(gap, signal)) / 2
        return np.hypot(hidden, np.sqrt(total) / draws).max(axis=1)

    def warn_if_unexplained(self, fit: Fit | None) -> None:
        """Outcomes are a function of all parameters, so finding no link at all points to misaligned rows."""
        if fit is not None and fit.evidence < CLEAR_EVIDENCE and self._unexplained:
            warnings.warn(
                "The parameters explain nothing of the differences in cost and effect between strategies, so "
                "their value of information is about 0. Check that each row of parameters belongs to the "
                "same draw as that row of costs and effects, and that no influential parameter is missing.",
                ModelWarning,
                stacklevel=4,
            )

    @cached_property
    def _unexplained(self) -> bool:
        if not any(map(varies, self.increments)) or self.controls.model.evidence > 3 * CLEAR_EVIDENCE:
            return False
        fit = regress(self.controls.model.variables, self.increments, self.sampling, least_surprise=10)
        return bool(fit.explained.max() * self.sampling.effective_draws / fit.inflation < 3 * CLEAR_EVIDENCE)


def _increments(totals: Floats) -> Floats:
    """Each later strategy minus the first. A difference that varies by rounding alone is made constant."""
    increments = totals[1:] - totals[0]
    for row in increments:
        if np.ptp(row) <= 1e-14 * np.abs(totals[0]).max():
            row[:] = row[0]
    return increments


def _with_codes(theta: xr.Dataset) -> xr.Dataset:
    """θ with each text parameter as the codes of its levels; steps can give each level its own mean."""
    text = {name: values for name, values in theta.data_vars.items() if values.dtype.kind in "OUS"}
    codes = {
        name: np.unique(values.values.astype(str), return_inverse=True)[1] for name, values in text.items()
    }
    return theta.assign({name: (text[name].dims, codes[name].reshape(text[name].shape)) for name in text})


def _arranged(
    sampling: Sampling, increments: Floats, columns: list[Floats]
) -> tuple[Positions | slice, Sampling]:
    """Drop draws without weight, and put resampled copies side by side so that batches count them as one."""
    weights = np.full(sampling.draws, 1 / sampling.draws) if sampling.weights is None else sampling.weights
    rows = np.flatnonzero(weights > 1e-14 * weights.max())
    batches = min(sampling.batches, len(rows))
    continuous = [each for each in columns if (each[:50] != each[:50].round(6)).any()]
    if continuous:
        key = (
            continuous[0]
            + continuous[-1] * np.pi
            + sum(each / (np.abs(each).max() or 1) for each in increments)
        )
        _, first, copy_of = np.unique(key[rows], return_index=True, return_inverse=True)
        if FEWEST_DRAWS <= len(first) < 0.9 * len(rows):
            rows = rows[np.argsort(first[copy_of], kind="stable")]
            batches = min(batches, max(FEWEST_BATCHES, min(100, len(first) // 10)))
    share = weights[rows] / weights[rows].sum()
    unchanged = np.array_equal(rows, np.arange(sampling.draws))
    return slice(None) if unchanged else rows, Sampling(len(rows), batches, share)
