"""Control variates: the part of the outcomes that is due to parameters independent of those studied.

Removing it leaves the conditional mean as it was, with far less noise around it.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...core.arguments import Floats
from ...core.monte_carlo import Sampling
from .regression import Term, Variable, regress
from .regression.fit import TINY
from .regression.indices import association
from .regression.search import MOST_ACTIVE
from .regression.unequal_noise import typical_spread
from .regression.variable import product

DEPENDENT = 4.0  # standard errors from independence
REDUNDANT = 0.02  # A parameter is left out if the others explain all but this share of its variance.
CHECK_PENALTY = 6.0  # on each term, when a control is checked for traces of the group
MOST_ADDED_NOISE = 1.15  # A control is dropped if it multiplies an outcome's typical spread by more.
SCREENED_DRAWS = 100_000
TERMS_AT_ONCE = 8


class Controls:
    """A rough regression of the outcomes on all parameters, whose terms give a control variate for any group.

    Args:
        names: The parameters that vary.
        variable: A function that gives the predictor for a name.
        outcomes: Values by (outcome, draw).
        sampling: How the draws are averaged. It must have weights.
    """

    def __init__(
        self, names: Sequence[str], variable: Callable[[str], Variable], outcomes: Floats, sampling: Sampling
    ) -> None:
        self._sampling = sampling
        weights = np.asarray(sampling.weights)
        self._screened = slice(None, None, 1 + len(weights) // SCREENED_DRAWS)
        self._screened_weights = weights[self._screened] / weights[self._screened].sum()

        if len(names) > MOST_ACTIVE:
            centred = outcomes[:, self._screened] - (outcomes @ weights)[:, None]

            def relevance(name: str) -> float:
                return association(variable(name), centred, self._screened_weights, self._screened)

            names = sorted(names, key=relevance, reverse=True)[:MOST_ACTIVE]
        candidates = [variable(name) for name in names]
        kept = self._not_redundant(candidates)
        self._names = [names[j] for j in kept]
        variables = [candidates[j] for j in kept]
        self._scores = rank_scores(variables, self._screened)
        self.fit = regress(variables, outcomes, sampling, rough=True)

    def control(self, names: Sequence[str], group: list[Variable]) -> Floats | None:
        """Values by (outcome, draw) whose mean given the group is 0, or None if none can be trusted.

        `names` and `group` are the names and the predictors of the parameters in the group.
        """
        group_scores = rank_scores(group, self._screened)
        linked = dependent(self._scores, group_scores, self._screened_weights)
        in_group = [name in names for name in self._names]
        usable = []
        for position, term in enumerate(self.fit.terms):
            outside = [j for j, _ in term if not in_group[j]]
            if outside and not linked[outside].any():
                usable.append(position)
        if not usable:
            return None

        control = np.zeros_like(self.fit.outcomes)
        for first in range(0, len(usable), TERMS_AT_ONCE):
            positions = usable[first : first + TERMS_AT_ONCE]
            columns = [self._centred_term(self.fit.terms[position], in_group) for position in positions]
            control += self.fit.coefficients[:, positions] @ np.array(columns)

        # Where effects multiply, a control can quieten the tails yet add noise to the bulk.
        outcomes = self.fit.outcomes
        if (typical_spread(outcomes - control) > MOST_ADDED_NOISE * typical_spread(outcomes)).any():
            return None
        # Pairwise tests miss some dependence, such as that of a flag for a band of a parameter in the group.
        # So look for any trace of the group in the control, as hard as for its effect on the outcomes.
        trace = regress(group, control, self._sampling, least_penalty=CHECK_PENALTY)
        return None if trace.terms else control

    def _centred_term(self, term: Term, in_group: list[bool]) -> Floats:
        """A term A(group) × B(others) as A × (B − mean B), whose mean given the group is 0."""
        inside = tuple((j, shape) for j, shape in term if in_group[j])
        outside = tuple((j, shape) for j, shape in term if not in_group[j])
        values = product(self.fit.variables, outside)
        centred = values - self._sampling.mean(values)
        return centred * product(self.fit.variables, inside) if inside else centred

    def _not_redundant(self, variables: list[Variable]) -> list[int]:
        """Leave out parameters derived from others, which would tie their independent sources together."""
        scores = rank_scores(variables, self._screened)
        links = dependent(scores, scores, self._screened_weights).sum(axis=1)
        standard = np.array([variable.standard[self._screened] for variable in variables])
        unexplained = (standard * self._screened_weights) @ standard.T  # covariance, given those kept so far
        kept = []
        # A derived parameter depends on all of its sources, so those with the fewest links come first.
        for j in np.argsort(links, kind="stable").tolist():
            if unexplained[j, j] > REDUNDANT:
                kept.append(j)
                unexplained = unexplained - np.outer(unexplained[j], unexplained[j]) / unexplained[j, j]
        return sorted(kept)


def rank_scores(variables: Sequence[Variable], rows: slice = slice(None)) -> Floats:
    """Two rows over the draws for each variable: its level and its distance from the middle, by rank."""
    scores = []
    for variable in variables:
        scores += [variable.cosine_values(1, rows), variable.cosine_values(2, rows)]
    return np.array(scores)


def dependent(
    first: Floats, second: Floats, weights: Floats, *, beyond: float = DEPENDENT
) -> NDArray[np.bool_]:
    """Whether each variable of one set moves with each of another, by more than `beyond` standard errors.

    `first` and `second` are the `rank_scores` of the two sets.
    """
    weighted = second * weights
    variance = np.square(first) @ np.square(weighted).T
    significant = np.square(first @ weighted.T) / (variance + TINY) > beyond**2
    by_variable_and_score = significant.reshape(len(first) // 2, 2, len(second) // 2, 2)
    return np.asarray(by_variable_and_score.any(axis=(1, 3)))
