"""The search for the terms of a regression."""

from math import ceil

import numpy as np

from ....core.arguments import Floats
from ....core.monte_carlo import Sampling
from .edges import MOST_VARIABLES, edge_index
from .fit import Fit
from .indices import association, directions, fitted_values
from .patches import strongest_patch
from .proposals import Proposals
from .selection import Selection
from .steps import with_exact_steps
from .variable import LINEAR, Term, Variable

MOST_ACTIVE = 30  # the variables that may bend and interact; any others enter linearly
MOST_TERMS = 140
MOST_ROUNDS = 14
MOST_PATCHES = 8  # of one variable
DRAWS_PER_TERM = 8
LINEAR_TERMS_AT_ONCE = 100
SEARCHED_VALUES = 250_000  # draws × variables; the final fit uses every draw
FEWEST_SEARCHED = 40_000  # draws


def regress(
    variables: list[Variable],
    outcomes: Floats,
    sampling: Sampling,
    *,
    rough: bool = False,
    least_penalty: float = 0.0,
) -> Fit:
    """Regress outcomes on the terms that the draws support.

    Args:
        variables: The predictors.
        outcomes: Values by (outcome, draw). All outcomes share one set of terms.
        sampling: How the draws are averaged. It must have weights.
        rough: Look less hard, and use only products of shapes of the given variables.
        least_penalty: Admit no term that noise alone would favour with probability above exp(−this).
    """
    weights = np.asarray(sampling.weights)
    given = len(variables)
    searched_draws = FEWEST_SEARCHED // 2 if rough else max(FEWEST_SEARCHED, SEARCHED_VALUES // given)
    rows = slice(None, None, ceil(len(weights) / searched_draws))
    share = weights[rows] / weights[rows].sum()
    thinned = Sampling(len(share), min(sampling.batches, len(share)), share)
    supported_terms = int(thinned.effective_draws) // DRAWS_PER_TERM
    allowed_terms = MOST_TERMS // 3 if rough else MOST_TERMS + given
    selection = Selection(
        variables,
        outcomes[:, rows],
        thinned,
        rows,
        floor=0.2 if rough else 0.02,
        most_terms=max(1, min(supported_terms, allowed_terms)),
    )
    if not len(selection.residual):  # No outcome varies.
        return Fit(variables, [], outcomes, weights)

    def consider(terms: list[Term]) -> int:
        return selection.consider(terms, least_penalty=least_penalty)

    def grow(chosen: list[int]) -> None:
        """Add terms in the chosen variables and in any derived ones, until none is found."""
        active = [*chosen, *range(given, len(selection.variables))]
        cosines = 2 if rough else int(np.clip(60 // len(active), 2, 10))
        proposals = Proposals(selection, active, cosines)
        for _ in range(MOST_ROUNDS):
            proposed = proposals.main_effects()
            if len(active) > 1:
                proposed += proposals.interactions()
                if not rough:
                    proposed += proposals.refinements()
            added = consider(proposed)
            if selection.full:
                break
            if not added and given > 2 and not rough:
                added = consider(proposals.high_orders())
            if not added:
                break

    linear: list[Term] = [((j, LINEAR),) for j in range(given)]
    for first in range(0, given, LINEAR_TERMS_AT_ONCE):
        consider(linear[first : first + LINEAR_TERMS_AT_ONCE])

    relevant = _most_relevant(selection, MOST_ACTIVE)
    derive_variables = given > 1 and not rough
    if derive_variables:
        linear_indices = directions([variables[j] for j in relevant], outcomes, weights)
        foremost = [variables[j] for j in _most_relevant(selection, MOST_VARIABLES)]
        selection.variables += linear_indices + edge_index(foremost, linear_indices, outcomes, weights)
    grow(relevant)
    if derive_variables and len(selection.terms) > 2 and not selection.full:
        so_far = Fit(selection.variables, selection.terms, outcomes, weights)
        predictions = fitted_values(so_far.fitted, so_far.explained, weights)
        if predictions:
            selection.variables += predictions
            grow(relevant)
    if not rough:
        for j in relevant:
            _add_patches(selection, j, weights)

    terms = selection.terms
    clear_signal = selection.excess_chi_square > 4 * given
    if not rough and not least_penalty and given <= supported_terms and (given == 1 or clear_signal):
        # Beside a clear signal, slopes too weak to pass alone add more than their noise takes away.
        terms = list(dict.fromkeys(terms + linear))
    inflation = float(np.median(selection.inflations or [1.0]))
    exact = with_exact_steps(selection.variables, terms, outcomes, weights)
    return Fit(exact, terms, outcomes, weights, inflation, selection.excess_chi_square)


def _add_patches(selection: Selection, j: int, weights: Floats) -> None:
    """Add narrow bands of variable `j`, for as long as they pass their test."""
    for _ in range(MOST_PATCHES):
        patch = strongest_patch(selection, j, weights)
        if patch is None:
            return
        selection.variables.append(patch)
        if not selection.consider([((len(selection.variables) - 1, LINEAR),)]):
            return


def _most_relevant(selection: Selection, most: int) -> list[int]:
    """Up to `most` of the variables: the first to enter, and those closest to the residuals."""
    if selection.given <= most:
        return list(range(selection.given))
    residual = selection.residual / selection.root_weights
    weights = np.square(selection.root_weights)
    strength = np.array(
        [association(variable, residual, weights, selection.rows) for variable in selection.variables]
    )
    for term in selection.terms[: most // 2]:
        variable, _ = term[0]
        strength[variable] = np.inf
    return sorted(np.argsort(-strength)[:most].tolist())
