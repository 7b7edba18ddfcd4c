"""Forward selection: which of the proposed terms the draws support."""

from collections import Counter
from math import log, sqrt

import numpy as np

from ....core.arguments import Floats
from ....core.monte_carlo import Sampling
from ....core.weights import effective_sample_size
from .fit import TINY
from .variable import LINEAR, SHAPE_PENALTY, Term, Variable, product

MOST_OUTCOMES = 20  # uncorrelated combinations of the outcomes on which terms are tested
MOST_REJECTIONS = 12
BORROWED_DRAWS = 20
REDUNDANT = 1e-7  # A term is redundant if the fit leaves less than this share of its sum of squares.
INTERACTION_PENALTY = 1.5
BENT_VARIABLE_PENALTY = 5.0  # the most for another shape of a variable that already has several
DRAWS_FOR_DECILES = 1_000
NORMAL_INTERDECILE_RANGE = 2.56


class Selection:
    """A least-squares fit that grows one term at a time. Its arrays are scaled by the root of the weights.

    Args:
        variables: The predictors. Variables derived from them may be added to the attribute later.
        outcomes: Values by (outcome, draw), for `rows` only.
        sampling: How those draws are averaged. It must have weights.
        rows: The draws of the variables that are used.
        floor: A share of the outcome's variance that is added to the residual variance, so that the search
            ends once the fit is as close as the number of draws can show.
        most_terms: The fit is full at this many terms.
    """

    def __init__(
        self,
        variables: list[Variable],
        outcomes: Floats,
        sampling: Sampling,
        rows: slice,
        floor: float,
        most_terms: int,
    ) -> None:
        assert sampling.weights is not None
        self.variables = list(variables)
        self.given = len(variables)
        self.rows = rows
        self.sampling = sampling
        self.most_terms = most_terms
        self.root_weights = np.sqrt(sampling.weights)

        whitened = whiten(outcomes, sampling.weights)
        self.residual = whitened * self.root_weights
        # With heavy tails the variance says little about the bulk of the draws, where decisions turn.
        step = 1 + whitened.shape[1] // DRAWS_FOR_DECILES
        low, high = np.quantile(whitened[:, ::step], [0.1, 0.9], axis=1)
        bulk_variance = np.square((high - low) / NORMAL_INTERDECILE_RANGE)
        self.floor = floor * np.clip(bulk_variance, 1e-4, 1)

        self.terms: list[Term] = []
        self.rejected: set[Term] = set()
        self.excess_chi_square = 0.0  # the sum of the terms' test statistics, less their degrees of freedom
        self.inflations: list[float] = []  # of each term's variance, by autocorrelation
        self._basis = np.empty((most_terms + 1, sampling.draws))  # the constant and the terms, orthonormal
        self._basis[0] = self.root_weights
        self._factors: Counter[tuple[int, int]] = Counter()  # the (variable, shape) pairs in the terms
        self._rescale()

    @property
    def full(self) -> bool:
        """Whether there is no room for another term."""
        return len(self.terms) >= self.most_terms

    def values(self, term: Term) -> Floats:
        """A term at each of the draws that are used, without the weights."""
        return product(self.variables, term, self.rows)

    def standard_residual(self) -> Floats:
        """Residuals in units such that, for a term of norm 1 and no effect, `|residual @ term|²` is χ²."""
        return self._scale @ self.residual

    def critical_value(self, penalty: float | Floats) -> Floats:
        """Roughly the χ² value that noise exceeds with probability exp(−penalty)."""
        return np.square(np.sqrt(2 * penalty) + sqrt(len(self.residual)) - 1)

    def penalty(self, term: Term) -> float:
        """Minus the log prior probability of a term. It is smaller for what the fit already uses."""
        reuse_penalty = log(len(self._factors) + 1)
        shapes_in_use = Counter(variable for variable, _ in self._factors)
        total = INTERACTION_PENALTY if len(term) > 1 else 0.0
        for variable, shape in term:
            own = log(self.given) + SHAPE_PENALTY[shape]
            if variable not in shapes_in_use:
                own += self.variables[variable].penalty
            elif shape != LINEAR and shapes_in_use[variable] > 2:
                own = min(own, BENT_VARIABLE_PENALTY)
            if (variable, shape) in self._factors:
                own = min(own, reuse_penalty)
            total += own
        return total

    def consider(self, proposed: list[Term], *, least_penalty: float = 0.0) -> int:
        """Add the terms that pass their critical values, best first, and return how many did."""
        known = self.rejected.union(self.terms)
        terms = [term for term in dict.fromkeys(proposed) if term not in known]
        if not terms or not len(self.residual):
            return 0
        columns = np.array([self.values(term) for term in terms])
        columns *= self.root_weights
        sum_of_squares = np.einsum("ij,ij->i", columns, columns)
        basis = self._basis[: len(self.terms) + 1]
        columns -= (columns @ basis.T) @ basis

        # These three small matrices are updated as terms enter, which spares passes over the draws.
        gram = columns @ columns.T
        score = columns @ self.residual.T
        mix = np.eye(len(terms))  # each candidate, less its projection on the terms added since

        penalties = np.maximum([self.penalty(term) for term in terms], least_penalty)
        critical = self.critical_value(penalties)
        untried = np.ones(len(terms), dtype=bool)
        added = 0
        rejections = 0
        while not self.full and rejections < MOST_REJECTIONS:
            norm = gram.diagonal()
            untried &= norm > REDUNDANT * sum_of_squares
            gain = np.square(score @ self._scale.T).sum(axis=1) / np.where(untried, norm, np.inf)
            merit = np.where(untried & (gain >= critical / 2), gain - critical, -np.inf)
            best = int(merit.argmax())
            if merit[best] == -np.inf:
                break
            untried[best] = False
            if self._admit(terms[best], mix[best] @ columns / sqrt(norm[best]), critical[best]):
                added += 1
                projection = gram[best] / norm[best]
                score = score - np.outer(projection, score[best])
                mix = mix - np.outer(projection, mix[best])
                gram = gram - np.outer(projection, gram[best])
            else:
                rejections += 1
                self.rejected.add(terms[best])
        redundant = np.flatnonzero(gram.diagonal() <= REDUNDANT * sum_of_squares)
        self.rejected.update(terms[i] for i in redundant)
        return added

    def _admit(self, term: Term, column: Floats, critical_value: float) -> bool:
        """Add a term if it passes a test that allows for outliers, unequal noise and autocorrelation.

        `column` holds the term's values, made orthonormal to the fit so far.
        """
        slope = self.residual @ column
        score = self._scale @ slope
        gain = score @ score
        direction = score @ self._scale / (sqrt(gain) or 1)  # the combination of outcomes that gains most

        # This is a sandwich estimate of the score's variance, from leave-one-out residuals.
        new_residual = direction @ self.residual - sqrt(gain) * column
        leverage = np.square(column)
        influence = column * new_residual / np.maximum(1 - leverage, 1e-6)
        variance = influence @ influence
        inflation = 1.0
        if self.sampling.batches < self.sampling.draws and variance > 0:
            batch_totals = np.add.reduceat(influence, self.sampling.starts)
            inflation = max(1, np.square(batch_totals).sum() / variance)
        # A term that rests on a few draws cannot tell their variance, so it borrows the overall one, 1.
        support = effective_sample_size(leverage)
        variance = max(variance, (support * variance + BORROWED_DRAWS) / (support + BORROWED_DRAWS))

        floor = np.square(direction) @ self.floor / len(column)
        statistic = gain / (variance * inflation + floor + TINY)
        if statistic < critical_value:
            return False
        self.terms.append(term)
        self._basis[len(self.terms)] = column
        self._factors.update(term)
        self.residual -= slope[:, None] * column
        self.excess_chi_square += statistic - len(slope)
        self.inflations.append(inflation)
        self._rescale()
        return True

    def _rescale(self) -> None:
        """Update the matrix that turns the residuals into those of `standard_residual`."""
        covariance = self.residual @ self.residual.T + np.diag(self.floor)
        self._scale = np.linalg.inv(np.linalg.cholesky(covariance / self.sampling.effective_draws))


def whiten(outcomes: Floats, weights: Floats) -> Floats:
    """Uncorrelated combinations of the outcomes that vary, each of mean 0 and variance 1.

    Selecting on these finds a term that matters to net benefit at any threshold.
    """
    # Measuring from the first draw makes a constant exactly 0. Subtracting its mean would leave a trace of
    # rounding, which scaling to variance 1 would turn into a signal.
    shifted = outcomes - outcomes[:, :1]
    centred = shifted - (shifted @ weights)[:, None]
    sd = np.sqrt(np.square(centred) @ weights)
    standard = centred[sd > 0] / sd[sd > 0, None]
    variance, axes = np.linalg.eigh((standard * weights) @ standard.T)
    kept = np.flatnonzero(variance > 1e-10)[-MOST_OUTCOMES:]
    return (axes[:, kept] / np.sqrt(variance[kept])).T @ standard
