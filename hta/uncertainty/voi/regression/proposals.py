"""Quick searches for the terms that might explain what a fit has left.

A factor is a (variable, shape) pair. A parent is a term that a search multiplies by one more factor. A term's
gain is its χ² statistic, which these searches only approximate; `Selection` makes the real test.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, islice

import numpy as np
from numpy.typing import NDArray

from ....core.arguments import Floats
from .selection import Selection
from .variable import LINEAR, SHAPE_PENALTY, Term, cosine

MOST_SHAPES = 8  # proposed at once for one variable
MOST_FACTORS = 6  # in one term
MOST_PARENTS = 900
PARENTS_AT_ONCE = 64
SHORTLIST = 40  # products proposed by one search
MOST_POLISHED = 8  # of those, whose shapes are then improved
SHORTLIST_PENALTY = 2.0  # A product must pass the critical value for this penalty to be proposed,
POLISH_PENALTY = 7.0  # and for this one to have its shapes improved.
PROMISING = 0.6  # the share of its critical value that a shape must reach to be proposed


class Proposals:
    """Searches over the `active` variables of a selection.

    Each variable takes part in products as itself and through the first `cosines` cosines of its rank.
    """

    def __init__(self, selection: Selection, active: Sequence[int], cosines: int) -> None:
        self.selection = selection
        self.active = list(active)
        shapes = [LINEAR, *(cosine(order) for order in range(1, cosines + 1))]
        self._factors: list[tuple[int, int]] = []
        for j in self.active:
            # A variable with m distinct values has only m − 1 independent shapes.
            independent_shapes = len(selection.variables[j].mass) - 1
            self._factors += [(j, shape) for shape in shapes[:independent_shapes]]
        self._factor_values = None
        if len(active) > 1:
            self._factor_values = self._stack([(factor,) for factor in self._factors])

    def main_effects(self) -> list[Term]:
        """The best shapes of each variable on its own."""
        residual = self.selection.standard_residual()
        found = []
        for j in self.active:
            found += self._best_shapes((), j, residual, MOST_SHAPES)
        return found

    def interactions(self) -> list[Term]:
        """The best among all pairs, and among the terms in the fit with one factor added or exchanged."""
        terms = self.selection.terms
        parents: list[Term] = [(factor,) for factor in self._factors]
        parents += [term for term in terms if len(term) < MOST_FACTORS]
        for term in terms:
            if len(term) > 1:
                parents += [_without(term, j) for j, _ in term]
        return self._extend(parents)

    def refinements(self) -> list[Term]:
        """Other shapes for each factor of the interactions that were found first and last."""
        residual = self.selection.standard_residual()
        products = [term for term in self.selection.terms if len(term) > 1]
        places = []
        for term in products[:6] + products[-4:]:
            places += [(_without(term, j), j) for j, _ in term]
        found = []
        for parent, j in dict.fromkeys(places):
            found += self._best_shapes(parent, j, residual, 3)
        return found

    def high_orders(self) -> list[Term]:
        """Products of three or more variables, none of which need have any effect on its own."""
        given = [j for j in self.active if j < self.selection.given]
        linear = [(j, LINEAR) for j in given]
        bent = [(j, shape) for j, shape in self._factors if shape == cosine(2) and j in given]
        parents: list[Term] = list(combinations(linear, 2))
        for one, other in combinations(linear + bent, 2):
            if one[0] != other[0]:
                parents.append(_with((one,), *other))
        for order in range(3, MOST_FACTORS):
            parents += islice(combinations(linear, order), MOST_PARENTS)
        return self._extend(list(dict.fromkeys(parents))[:MOST_PARENTS])

    def _extend(self, parents: Iterable[Term]) -> list[Term]:
        """The best products of a parent and a factor, and then the strongest with their shapes improved."""
        selection = self.selection
        parents = list(dict.fromkeys(parents))
        if self._factor_values is None or not parents:
            return []
        residual = selection.standard_residual()
        gain = self._gains(parents, self._factor_values, residual)
        merit = gain - 2 * SHAPE_PENALTY[[shape for _, shape in self._factors]]
        merit -= 2 * np.array([selection.penalty(parent) for parent in parents])[:, None]
        merit[gain < selection.critical_value(SHORTLIST_PENALTY)] = -np.inf

        shortlist: dict[Term, float] = {}
        known = selection.rejected.union(selection.terms)
        for cell in np.argsort(-merit, axis=None)[: 10 * SHORTLIST]:
            row, column = divmod(int(cell), len(self._factors))
            if merit[row, column] == -np.inf or len(shortlist) == SHORTLIST:
                break
            term = _with(parents[row], *self._factors[column])
            if term not in known:
                shortlist[term] = gain[row, column]

        # Going from worst to best leaves the best term for each set of variables.
        strong_by_variables = {}
        for term in reversed(shortlist):
            if shortlist[term] > selection.critical_value(POLISH_PENALTY):
                strong_by_variables[tuple(j for j, _ in term)] = term
        strongest = sorted(strong_by_variables.values(), key=lambda term: -shortlist[term])[:MOST_POLISHED]
        return [*shortlist, *(self._polish(term, residual) for term in strongest)]

    def _gains(self, parents: list[Term], factor_values: NDArray[np.float32], residual: Floats) -> Floats:
        """The gain of every product, by (parent, factor), with a variance that is robust to unequal noise."""
        root_weights = self.selection.root_weights
        weighted = (residual * root_weights).astype(np.float32)
        noise = np.square(weighted).mean(axis=0) + (0.1 * np.square(root_weights)).astype(np.float32)
        factor_noise = np.square(factor_values) * noise
        factor_residuals = (weighted[:, None] * factor_values).reshape(-1, len(noise))
        gain = np.empty((len(parents), len(factor_values)))
        for first in range(0, len(parents), PARENTS_AT_ONCE):
            part = slice(first, first + PARENTS_AT_ONCE)
            block = self._stack(parents[part])
            score = np.square(block @ factor_residuals.T).reshape(len(block), len(residual), -1).sum(axis=1)
            gain[part] = score / (np.square(block) @ factor_noise.T + 1e-30)
        # A variable appears in a term only once.
        factor_variable = np.array([j for j, _ in self._factors])
        for row, parent in enumerate(parents):
            for j, _ in parent:
                gain[row, factor_variable == j] = 0
        return gain

    def _polish(self, term: Term, residual: Floats) -> Term:
        """Give each factor in turn its best shape, and then the first factor once more."""
        for j, _ in [*term, term[0]]:
            better = self._best_shapes(_without(term, j), j, residual, 1)
            if better:
                term = better[0]
        return term

    def _best_shapes(self, parent: Term, j: int, residual: Floats, most: int) -> list[Term]:
        """Forward selection of up to `most` shapes of variable `j` times `parent`, from totals by bin."""
        selection = self.selection
        variable = selection.variables[j]
        bin_of_draw = variable.bin[selection.rows]
        bins = len(variable.mass)
        scale = selection.values(parent) * selection.root_weights if parent else selection.root_weights
        mass = np.asarray(np.bincount(bin_of_draw, np.square(scale), bins), dtype=float)
        residual_by_bin = np.array([np.bincount(bin_of_draw, scale * each, bins) for each in residual], float)
        score = variable.project(residual_by_bin)
        whole_norm = variable.project(mass, squared=True)
        norm = whole_norm.copy()  # what is left of each shape's sum of squares
        critical = selection.critical_value(SHAPE_PENALTY[: len(norm)])
        basis = np.empty((0, bins))

        def project_out(shape: Floats) -> Floats | None:
            """Take a shape out of all the others, and return its overlap with each. None if it is not new."""
            nonlocal basis, norm
            new_part = shape - (basis @ (mass * shape)) @ basis
            sum_of_squares = np.square(new_part) @ mass
            if sum_of_squares <= 1e-9 * (np.square(shape) @ mass):
                return None
            basis = np.vstack([basis, new_part / np.sqrt(sum_of_squares)])
            overlap = variable.project(basis[-1] * mass)
            norm -= np.square(overlap)
            return overlap

        if not parent or parent in selection.terms:
            project_out(np.ones(bins))
        for shape in _shapes_among(selection.terms, parent, j):
            project_out(variable.by_bin(shape))
        critical[_shapes_among(selection.rejected, parent, j)] = np.inf

        found: list[Term] = []
        while len(found) < most:
            gain = np.square(score).sum(axis=0) / np.where(norm > 1e-6 * whole_norm, norm, np.inf)
            best = int(np.where(gain >= PROMISING * critical, gain - critical, -np.inf).argmax())
            if not gain[best] > PROMISING * critical[best]:
                break
            found.append(_with(parent, j, best))
            if most == 1:
                break
            overlap = project_out(variable.by_bin(best))
            if overlap is None:
                break
            score -= np.outer(score[:, best] / overlap[best], overlap)
        return found

    def _stack(self, terms: Sequence[Term]) -> NDArray[np.float32]:
        """Values by (term, draw), in single precision for speed."""
        block = np.empty((len(terms), len(self.selection.root_weights)), dtype=np.float32)
        for row, term in enumerate(terms):
            block[row] = self.selection.values(term)
        return block


def _shapes_among(terms: Iterable[Term], parent: Term, j: int) -> list[int]:
    """The shapes of variable `j` that multiply `parent` among `terms`."""
    shapes = []
    for term in terms:
        if len(term) == len(parent) + 1 and _without(term, j) == parent:
            shapes.append(dict(term)[j])
    return shapes


def _with(term: Term, j: int, shape: int) -> Term:
    """A term times a shape of variable `j`."""
    return tuple(sorted([*term, (j, shape)]))


def _without(term: Term, j: int) -> Term:
    """A term without its factor in variable `j`."""
    return tuple((variable, shape) for variable, shape in term if variable != j)
