"""A PSA made ready for regression, and the value of learning anything that is known draw by draw.

The values of partial perfect information and of sample information both come from `PreparedPSA.value`. They
differ only in the predictors, which are the parameters for one and the summaries of a study for the other.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, NamedTuple, get_args
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from ...core.arguments import Floats
from ...core.draws import scalar_table
from ...core.errors import InputError, ModelWarning, unknown
from ...core.monte_carlo import FEWEST_BATCHES, Sampling
from ...core.psa import PSA
from ...core.weights import Positions
from ...decision.noise import removed_noise
from ...decision.precision import Z_95
from .control import Controls
from .gam import fit_gam
from .policy import contrast_variance, cost_and_effect, current_choice, largest_share, policy_value
from .regression import Fit, Variable, by_precision, is_constant, regress
from .regression.variable import LEAST_RELATIVE_RANGE
from .undetected import undetected_value

Names = str | Sequence[str]
Method = Literal["adaptive", "gam"]

FEWEST_DRAWS = 50
MOST_VALUES = 400_000_000  # draws × parameters
KEPT_VARIABLES = 30  # predictors that are kept in memory for the next group
CLEAR_CHI_SQUARE = 16.0  # for one group, four standard errors from no effect
CLEAR_CHI_SQUARE_OF_ALL = 3 * CLEAR_CHI_SQUARE  # for all parameters, among which chance finds more
CLOSE_RIVAL = 3.0  # standard errors of mean net benefit from the strategy that looks best
NEGLIGIBLE_WEIGHT = 1e-14  # as a share of the largest
NEGLIGIBLE_REMAINDER = 1e-4  # A control that leaves this share of a standard deviation leaves only rounding.
RESAMPLED_SHARE = 0.9  # Draws are taken as resampled if a smaller share than this of them is distinct.
MOST_RESAMPLED_BATCHES = 100
DISTINCT_DRAWS_PER_BATCH = 10

# The regression on all parameters takes the most time, and this cache lets every call with one PSA share it.
# It changes no number, since a PSA never changes, and an entry goes when its PSA does.
_prepared: WeakKeyDictionary[PSA, "PreparedPSA"] = WeakKeyDictionary()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit linear algebra to one thread, for the whole process, until the block or decorated function ends.

    The regressions' matrices are too small to gain from threads, and lose severalfold on a busy machine.
    """
    with threadpool_limits(1, "blas"):
        yield


def check_method(method: Method) -> None:
    """Stop unless `method` names one of the two regressions."""
    if method not in get_args(Method):
        raise unknown("method", method, get_args(Method))


@dataclass(frozen=True, eq=False)
class Group:
    """Parameters that are learnt together, with the outcomes to regress and the method that values them."""

    names: list[str]  # the scalar parameters in the group that vary
    variables: list[Variable]  # a predictor for each
    outcomes: Floats  # the increments, less any control variate
    controlled: bool  # whether there is a control variate
    method: Method


class InformationValue(NamedTuple):
    """The value per person of some information at each threshold, and the regression behind it, if any."""

    estimate: Floats
    se: Floats
    fit: Fit | None


class PreparedPSA:
    """The draws of a PSA that carry weight, as arrays.

    Attributes:
        rows: Which of the PSA's draws are used, in order.
        sampling: How they are averaged, with `weights` that add up to one.
        increments: Their incremental costs and effects by (outcome, draw), as `policy` describes.
        names: Every scalar parameter.
        uncertain: Those that vary.
    """

    @classmethod
    def of(cls, psa: PSA) -> "PreparedPSA":
        """The prepared form of a PSA, which is made only once."""
        if not isinstance(psa, PSA):
            raise InputError(f"Expected a PSA, from hta.evaluate or hta.PSA, not {type(psa).__name__}.")
        if psa not in _prepared:
            _prepared[psa] = cls(psa)
        return _prepared[psa]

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
        self._columns = {str(name): values.to_numpy() for name, values in scalar_table(self.theta).items()}
        # A regression averages patient-level noise out by itself, and its standard error must allow for it.
        cost_noise, benefit_noise = removed_noise(psa)
        # No threshold is known yet. Each analysis checks its own.
        totals = [psa.cost.values + cost_noise, psa.benefit_for([]).values + benefit_noise]
        increments = np.concatenate([_increments(each.T) for each in totals])
        self.rows, self.sampling = _arranged(psa.sampling, increments, list(self._columns.values()))
        self.increments = np.ascontiguousarray(increments[:, self.rows])
        self.weights = np.asarray(self.sampling.weights)
        self.names = list(self._columns)
        self.uncertain = [name for name in self.names if not is_constant(self._columns[name][self.rows])]
        self._variables: dict[str, Variable] = {}

    def scalars(self, parameters: Names) -> list[str]:
        """The scalar parameters that `parameters` stands for."""
        asked = [parameters] if isinstance(parameters, str) else [str(name) for name in parameters]
        if not asked:
            raise InputError("Name at least one parameter.")
        if all(name in self._columns for name in asked):
            return list(dict.fromkeys(asked))
        return scalar_table(self.theta.isel(draw=[0]), asked).columns.tolist()

    def variable(self, name: str) -> Variable:
        """A scalar parameter as a predictor."""
        if name in self._variables:
            return self._variables[name]
        variable = Variable(self._columns[name][self.rows], self.weights)
        if len(self._variables) < KEPT_VARIABLES:
            self._variables[name] = variable
        return variable

    @cached_property
    def controls(self) -> Controls:
        """The source of every group's control variate."""
        return Controls(self.uncertain, self.variable, self.increments, self.sampling)

    def group(self, parameters: Names, method: Method = "adaptive") -> Group:
        """The named parameters, with a control variate for the others where one can be trusted."""
        check_method(method)
        chosen = set(self.scalars(parameters))
        names = [name for name in self.uncertain if name in chosen]
        variables = [self.variable(name) for name in names]
        control = None
        if method == "adaptive" and 0 < len(names) < len(self.uncertain) and len(self.increments):
            control = self.controls.control(names, variables)
        if control is None:
            return Group(names, variables, self.increments, controlled=False, method=method)
        outcomes = self.increments - control
        for outcome, before in zip(outcomes, self.increments, strict=True):
            if outcome.std() < NEGLIGIBLE_REMAINDER * before.std():
                outcome[:] = outcome @ self.weights
        return Group(names, variables, outcomes, controlled=True, method=method)

    def value(self, variables: list[Variable], group: Group, wtp: Floats) -> InformationValue:
        """The value of learning `variables`, which inform only the `group`, at ascending thresholds."""
        if not variables or not len(self.increments):
            return InformationValue(np.zeros(len(wtp)), np.zeros(len(wtp)), None)
        current = current_choice(group.outcomes, self.sampling, wtp)
        if group.method == "gam":
            return self._value_by_gam(variables, current, wtp)
        fit = regress(variables, group.outcomes, self.sampling)
        value = self._value_of_fit(fit, group, current, wtp)
        reweighted = by_precision(variables, fit, self.sampling)
        if reweighted is None:
            return value
        # No way of choosing is worth more than the information itself, so the higher value is the nearer.
        second = self._value_of_fit(regress(variables, group.outcomes, reweighted), group, current, wtp)
        better = second.estimate > value.estimate
        return InformationValue(
            np.where(better, second.estimate, value.estimate),
            np.where(better, second.se, value.se),
            second.fit if better.all() else fit,
        )

    def _value_of_fit(self, fit: Fit, group: Group, current: Positions, wtp: Floats) -> InformationValue:
        """The value of choosing by one regression, with every part of its standard error."""
        estimate, se = self._gain(fit, current, wtp)
        if group.controlled:
            # Dependence too weak to detect would bias the control, so the error takes no credit for it.
            uncontrolled, uncontrolled_se = self._gain(replace(fit, outcomes=self.increments), current, wtp)
            se = np.hypot(np.maximum(se, uncontrolled_se), (estimate - uncontrolled) / 2)
        se = np.maximum(se, self._error_if_a_rival_is_best(fit.fitted, current, wtp))
        undetected = self._undetected(
            fit.fitted,
            fit.outcomes,
            current,
            wtp,
            weights=fit.weights,
            terms=len(fit.terms),
            draws=self.sampling.effective_draws / fit.inflation,
        )
        return InformationValue(np.maximum(estimate, 0), np.hypot(se, undetected), fit)

    def _value_by_gam(self, variables: list[Variable], current: Positions, wtp: Floats) -> InformationValue:
        """The mean of the highest fitted net benefit, less the highest mean, as in Strong and others."""
        smooth = fit_gam([variable.standard for variable in variables], self.increments, self.weights)
        estimate, _ = policy_value(smooth.fitted, smooth.fitted, current, self.sampling, wtp)
        # If the spline is right, its choices gain in the draws themselves what it predicts that they will.
        realised, se = policy_value(smooth.fitted, self.increments, current, self.sampling, wtp)
        se = np.maximum(se, self._error_if_a_rival_is_best(smooth.fitted, current, wtp))
        undetected = self._undetected(
            smooth.fitted,
            self.increments,
            current,
            wtp,
            weights=self.weights,
            terms=smooth.degrees_of_freedom.max(),
            draws=self.sampling.effective_draws,
        )
        return InformationValue(estimate, np.sqrt(se**2 + (estimate - realised) ** 2 + undetected**2), None)

    def _undetected(
        self,
        fitted: Floats,
        outcomes: Floats,
        current: Positions,
        wtp: Floats,
        *,
        weights: Floats,
        terms: float,
        draws: float,
    ) -> Floats:
        """The value that dependence too weak for this regression to detect could have."""
        variance = partial(contrast_variance, current=current, weights=weights, wtp=wtp)
        residuals = outcomes - fitted
        return undetected_value(
            self._gap(current, wtp),
            total=variance(self.increments),
            explained=variance(fitted),
            residual=variance(residuals),
            largest=largest_share(residuals, current, self.weights, wtp),
            terms=terms,
            draws=draws,
        )

    def _gain(self, fit: Fit, current: Positions, wtp: Floats) -> tuple[Floats, Floats]:
        """The mean gain from choosing by the fit, and its standard error."""
        # Choices from the fit itself are too lucky by as much as held-out ones fall short, so go halfway.
        return policy_value(fit.held_out(0.5), fit.outcomes, current, self.sampling, wtp)

    def _error_if_a_rival_is_best(self, fitted: Floats, current: Positions, wtp: Floats) -> Floats:
        """The standard error that makes the interval reach the value over a rival that may really be best.

        One huge draw can make the wrong strategy look best now. Gains over it then leave that draw out, and
        so seem far more certain than they are.
        """
        gap = self._gap(current, wtp)
        variance = contrast_variance(self.increments, current, self.weights, wtp)
        closeness = CLOSE_RIVAL * np.sqrt(variance / self.sampling.effective_draws) - gap
        close = np.flatnonzero(closeness.max(axis=1) > 0)
        error = np.zeros(len(wtp))
        if len(close):
            rival = closeness[close].argmax(axis=1)
            _, se = policy_value(fitted, self.increments, rival, self.sampling, wtp[close])
            error[close] = se - gap[close, rival] / Z_95
        return error

    def _gap(self, current: Positions, wtp: Floats) -> Floats:
        """How far mean net benefit is from that of the current choice, by (threshold, strategy)."""
        cost, effect = cost_and_effect(self.increments @ self.weights)
        benefit = wtp[:, None] * effect - cost
        return np.abs(np.take_along_axis(benefit, current[:, None], axis=1) - benefit)

    def warn_if_unexplained(self, group: Group, fit: Fit | None) -> None:
        """Warn if no parameter explains the outcomes, which suggests that their rows are misaligned."""
        is_clear = fit is not None and fit.excess_chi_square >= CLEAR_CHI_SQUARE
        if group.variables and not is_clear and self._unexplained:
            warnings.warn(
                "The parameters explain nothing of the differences in cost and effect between strategies, so "
                "their value of information is about 0. Check that each row of parameters belongs to the "
                "same draw as that row of costs and effects, and that no influential parameter is missing.",
                ModelWarning,
                stacklevel=4,  # past `evppi` and its decorator
            )

    @cached_property
    def _unexplained(self) -> bool:
        """Whether the increments vary, but neither a rough nor a thorough regression can say why."""
        if all(is_constant(outcome) for outcome in self.increments):
            return False
        rough = self.controls.fit
        if rough.excess_chi_square > CLEAR_CHI_SQUARE_OF_ALL:
            return False
        thorough = regress(rough.variables, self.increments, self.sampling, least_penalty=10)
        chi_square = thorough.explained.max() * self.sampling.effective_draws / thorough.inflation
        return bool(chi_square < CLEAR_CHI_SQUARE_OF_ALL)


def _increments(totals: Floats) -> Floats:
    """Each later strategy minus the first. A difference that varies by rounding alone is made constant."""
    increments = totals[1:] - totals[0]
    for row in increments:
        # Rounding is in proportion to the totals, which can be far larger than their difference.
        if np.ptp(row) <= LEAST_RELATIVE_RANGE * np.abs(totals[0]).max():
            row[:] = row[0]
    return increments


def _with_codes(theta: xr.Dataset) -> xr.Dataset:
    """θ with each text parameter replaced by numbers for its levels, which a regression can tell apart."""
    coded = {}
    for name, values in theta.data_vars.items():
        if values.dtype.kind in "OUS":
            _, codes = np.unique(values.values.astype(str), return_inverse=True)
            coded[name] = (values.dims, codes.reshape(values.shape))
    return theta.assign(coded)


def _arranged(
    sampling: Sampling, increments: Floats, columns: list[Floats]
) -> tuple[Positions | slice, Sampling]:
    """The draws to use, in order, and how to average them.

    Draws without weight are dropped. Resampled copies are put side by side, so that a batch holds them all.
    """
    weights = np.full(sampling.draws, 1 / sampling.draws) if sampling.weights is None else sampling.weights
    rows = np.flatnonzero(weights > NEGLIGIBLE_WEIGHT * weights.max())
    batches = min(sampling.batches, len(rows))
    key = _key_of_each_draw(increments, columns)
    if key is not None:
        _, originals, copy_of = np.unique(key[rows], return_index=True, return_inverse=True)
        if FEWEST_DRAWS <= len(originals) < RESAMPLED_SHARE * len(rows):
            rows = rows[np.argsort(originals[copy_of], kind="stable")]
            supported = len(originals) // DISTINCT_DRAWS_PER_BATCH
            batches = min(batches, max(FEWEST_BATCHES, min(MOST_RESAMPLED_BATCHES, supported)))
    arranged = Sampling(len(rows), batches, weights[rows] / weights[rows].sum())
    if np.array_equal(rows, np.arange(sampling.draws)):
        return slice(None), arranged  # Indexing by a slice copies nothing.
    return rows, arranged


def _key_of_each_draw(increments: Floats, columns: list[Floats]) -> Floats | None:
    """A number that only copies of a draw share. None if no parameter is continuous, so draws can repeat."""
    continuous = [column for column in columns if (column[:50] != column[:50].round(6)).any()]
    if not continuous:
        return None
    outcomes = sum(row / (np.abs(row).max() or 1) for row in increments)
    return continuous[0] + continuous[-1] * np.pi + outcomes
