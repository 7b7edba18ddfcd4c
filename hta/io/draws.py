"""`Draws`, which every layout fills in, and the steps on draws and strategies that the layouts share."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
import pandas as pd

from ..core.arguments import Floats
from ..core.draws import WEIGHT
from ..core.errors import InputError, listing, unknown
from ..core.rounding import rounding_unit
from .cell_text import fits_any, folded
from .names import (
    INCREMENT,
    Measure,
    as_outcome,
    is_derived_result,
    is_diagnostic,
    labels_chains,
    labels_draws,
    labels_groups,
    labels_patients,
    names_draws,
)
from .options import ReaderOptions, option
from .results import results_among
from .summary_rows import MOST_LABELLED, summary_label_column, unlabelled_summaries
from .table import EMPTY, NUMBER, TEXT, Column, Table

# A few values are enough to tell a summary or an increment from a true draw or strategy.
COLUMNS_COMPARED = 8
DRAWS_COMPARED = 20
STRATEGIES_COMPARED = 100
# In fewer rows than these, 1, 2, 3 and so on could be values and not the numbers of the draws.
SHORTEST_COUNTER_AT_EDGE = 5
SHORTEST_COUNTER_ELSEWHERE = 10
# A row or two beside a run of draws that is at least this long may be something else.
SHORTEST_RUN_OF_DRAWS = 20
MOST_LIVE_ROWS = 2

UNNAMED = "(unnamed)"


@dataclass(eq=False)
class Draws:
    """The numbers that have been read so far, and a record of the columns that they came from.

    Attributes:
        layout: The layout, in words for the summary.
        order: A table with a row for each draw, whose order any further table of parameters must follow.
        rows: The same rows, with any other columns that say what the rows are.
        outcomes: The draws of each measure, by strategy.
        headings: What the file calls the cost and the effect, with * for the strategy.
        people: The size of the cohort that the outcomes are totals for, if the file gives it.
        iterations: The number of each draw within its chain, if the file gives it.
        parameters: The draws of each parameter.
        used: The names of the columns that were used, by what they gave.
        ignored: The names of the columns that were not used, by the reason.
        left_out: Notes on the rows and tables that were left out.
        currencies: The currency signs among the costs.
    """

    layout: str
    order: Table
    rows: Table
    outcomes: dict[Measure, dict[str, Floats]] = field(default_factory=dict)
    headings: dict[Measure, str] = field(default_factory=dict)
    people: float | None = None
    iterations: Floats | None = None
    parameters: dict[str, Floats] = field(default_factory=dict)
    used: dict[str, list[str]] = field(default_factory=dict)
    ignored: dict[str, list[str]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    currencies: set[str] = field(default_factory=set)

    def use(self, measure: Measure, table: Table, column: Column) -> Floats:
        """The numbers in a column of outcomes, which is recorded as used."""
        self.used.setdefault(measure, []).append(column.name)
        if measure == "cost":
            self.currencies |= column.currencies
        return table.require_numbers(column)

    def ignore(self, column_name: str, reason: str) -> None:
        """Record that a column is not used."""
        self.ignored.setdefault(reason, []).append(column_name or UNNAMED)

    def add_parameters(
        self,
        table: Table,
        columns: Sequence[Column],
        options: ReaderOptions,
        results: Collection[Column] = (),
    ) -> None:
        """Take each of these columns as a parameter, or record why it is not one, as for the `results`."""
        remedy = f"Correct the cell, or leave the column out with {option('ignore')}."
        has_chains = any(labels_chains(column) for column in columns)
        strategies = self.outcomes.get("cost", {})
        named_as_results = results_among([column.name for column in columns], strategies, self.headings)
        for column in columns:
            if labels_chains(column):
                self._add_chains(table, column, options)
                continue
            judges_chains = has_chains and column.is_numeric and folded(column.name) == "divergent"
            if judges_chains or column.name == WEIGHT:
                reason = None
            elif options.parameters:
                reason = None if fits_any(column.name, options.parameters) else "not among the parameters"
            elif column in results or column.name in named_as_results:
                reason = "other outcomes"
            else:
                reason = _why_not_a_parameter(column)
            if reason is None:
                values = table.require_numbers(column, remedy)
                if not options.parameters:
                    _refuse_weights(column.name, values)
                self._add_parameter(column.name, values)
            else:
                self.ignore(column.name, reason)

    def add_parameter_table(self, table: Table, options: ReaderOptions) -> None:
        """Take the parameters from a table that has a row for each draw."""
        table = in_order_of(self.order, table, options)
        numbering = draw_column(table, options)
        if numbering is not None:
            self.ignore(numbering.name, "numbers the draws")
        self.add_parameters(table, [column for column in table.columns if column is not numbering], options)
        self.left_out += table.left_out

    def sort_by_chain(self) -> None:
        """Lay the chains end to end, each in the order of its iterations, as convergence checks need them."""
        if "chain" not in self.parameters:
            return
        chains = self.parameters["chain"]
        order = np.lexsort((np.arange(len(chains)) if self.iterations is None else self.iterations, chains))
        if (np.diff(order) == 1).all():
            return
        self.parameters = {name: values[order] for name, values in self.parameters.items()}
        for measure, by_strategy in self.outcomes.items():
            self.outcomes[measure] = {name: values[order] for name, values in by_strategy.items()}

    def _add_chains(self, table: Table, column: Column, options: ReaderOptions) -> None:
        if column.is_numeric:
            self._add_parameter("chain", table.require_numbers(column))
        else:
            self._add_parameter("chain", pd.factorize(column.labels())[0].astype(float))
        numbering = draw_column(table, options)
        if numbering is not None and numbering.is_all_numbers:
            self.iterations = numbering.numbers

    def _add_parameter(self, name: str, values: Floats) -> None:
        if name in self.parameters and not np.array_equal(self.parameters[name], values):
            raise InputError(f"More than one column is called {name!r}. Give each its own name.")
        self.parameters[name] = values

    def drop_increments(self) -> None:
        """Leave out each "strategy" that is named as, and equals, the difference between two others."""
        strategies = list(self.outcomes["cost"])
        for name in strategies:
            if not INCREMENT.search(name) and not _is_named_as_contrast(name, strategies):
                continue
            if self._equals_a_difference(name):
                self.ignore(name, "increments")
                for measure, by_strategy in self.outcomes.items():
                    if len(self.used[measure]) == len(by_strategy):
                        del self.used[measure][list(by_strategy).index(name)]
                    del by_strategy[name]
            elif INCREMENT.sub("", name) == "":
                raise InputError(
                    f"{name!r} reads as an increment, not a strategy. Give each strategy's totals (zeros for "
                    f"the comparator will do), or name the strategies with {option('strategies')}."
                )

    def _equals_a_difference(self, strategy: str) -> bool:
        """Whether a strategy's costs and effects are one other's minus another's, within rounding."""

        def first_draws(name: str) -> Floats:
            cost = self.outcomes["cost"][name][:DRAWS_COMPARED]
            effect = self.outcomes["effect"][name][:DRAWS_COMPARED]
            return np.concatenate([cost, effect])

        own = first_draws(strategy)
        names = list(self.outcomes["cost"])[:STRATEGIES_COMPARED]
        others = [first_draws(name) for name in names if name != strategy]
        for first, second in permutations(others, 2):
            tolerance = rounding_unit(first) + rounding_unit(second) + rounding_unit(own)
            if (np.abs(first - second - own) <= tolerance).all():
                return True
        return False


# Strategies


def matching_name(name: str, names: Collection[str]) -> str | None:
    """`name` among `names`, or else the only one that differs from it by letter case or separators."""
    if name in names:
        return name
    similar = [each for each in names if folded(each) == folded(name)]
    return similar[0] if len(similar) == 1 else None


def matching_names(names: Iterable[str], others: Collection[str]) -> dict[str, str]:
    """For each of `names` that is also among `others`, its spelling there."""
    spellings = {name: matching_name(name, others) for name in names}
    return {name: spelling for name, spelling in spellings.items() if spelling}


def chosen_strategies(names: Collection[str], options: ReaderOptions) -> list[str]:
    """The strategies to read, as the file spells them. By default they are all of `names`."""
    chosen = []
    for wanted in options.strategies or names:
        name = matching_name(wanted, names)
        if name is None:
            raise unknown("strategy", wanted, names)
        chosen.append(name)
    return chosen


def require_distinct(names: Sequence[str], what: str) -> None:
    """Stop if a name is used twice."""
    index = pd.Index(names)
    if index.has_duplicates:
        repeated = index[index.duplicated()].unique()
        raise InputError(f"More than one {what} is called {listing(repeated)}. Rename them.")


def _is_named_as_contrast(name: str, strategies: Collection[str]) -> bool:
    """Whether a name is built from two strategies, like "BvsA" or "B - A"."""
    signs = re.finditer(r"(?i)\s*(?:[-–−]|vs?)\s*", name)
    return any(name[: sign.start()] in strategies and name[sign.end() :] in strategies for sign in signs)


# Draws


def draw_column(table: Table, options: ReaderOptions) -> Column | None:
    """The column that identifies the draws: by the user's word, by its name, or because it runs 1, 2, 3."""
    if options.draw_column:
        asked_for = table.named_like(options.draw_column)
        return asked_for[0] if asked_for else None

    named = [column for column in table.columns if labels_draws(column) and not column.is_blank]
    for column in named:
        if names_draws(column.name):
            return column
    if named:
        return named[0]

    if table.columns and len(table) >= SHORTEST_COUNTER_AT_EDGE:
        for column in (table.columns[0], table.columns[-1]):
            if column.is_counter and not labels_chains(column):
                return column
    return None


def only_draws(table: Table, options: ReaderOptions) -> Table:
    """A table that should have a row for each draw, without the summary rows that are still in it."""
    table = _without_summaries_among_names(table)
    table = _without_rows_of_side_table(table)
    refuse_groups(table, table.columns, options)

    usable = [each for each in table.columns if each.is_all_numbers and _why_not_a_parameter(each) is None]
    outcomes = [column for column in usable if as_outcome(column)]
    compared = (outcomes or usable)[:COLUMNS_COMPARED]
    summaries = []
    if compared:
        summaries = unlabelled_summaries(np.array([column.numbers for column in compared]).T)
    table = table.without(summaries, "the mean or total of the draws")
    if not options.all_draws:
        table = table.without(_live_rows(table, draw_column(table, options)), "set apart from the draws")
    _require_numbered(table, draw_column(table, options))
    return table


def refuse_groups(table: Table, columns: Iterable[Column], options: ReaderOptions) -> None:
    """Stop if the rows are scenarios, statistics or patients, which would otherwise pass for draws."""
    if options.all_draws:
        return
    for column in columns:
        labels_rows = labels_patients(column) or (labels_groups(column) and column.count(TEXT) == len(table))
        if labels_rows and len(set(column.labels())) > 1:
            raise InputError(
                f"In {table.source}, the rows differ by {column.name!r}, so they may not be the draws of "
                f"one analysis. If they are, leave that column out with {option('ignore')}."
            )


def in_order_of(reference: Table, table: Table, options: ReaderOptions) -> Table:
    """`table` with its draws in the order of `reference`. Rows pair by position unless both number them."""
    if len(table) != len(reference):
        raise InputError(
            f"{reference.source} has {len(reference):,} draws but {table.source} has {len(table):,}. "
            "Each needs one row for every draw."
        )
    reference_numbering = draw_column(reference, options)
    numbering = draw_column(table, options)
    if reference_numbering is None or numbering is None:
        return table
    if reference_numbering.is_counter and numbering.is_counter:  # One may count from 0 and one from 1.
        return table

    wanted = pd.Index(reference_numbering.values())
    given = pd.Index(numbering.values())
    if wanted.equals(given):
        return table
    if wanted.is_unique and given.is_unique:
        positions = given.get_indexer(wanted)
        if (positions >= 0).all():
            return table.take(positions)
    raise InputError(
        f"{reference.source} and {table.source} number their draws differently. "
        f"If the rows pair up by position, leave out {numbering.name!r} with {option('ignore')}."
    )


def _without_summaries_among_names(table: Table) -> Table:
    """Leave out rows such as "Mean" among "Run 1", "Run 2" and so on. Among draws, the label is proof."""
    if table.columns[0].count(TEXT) <= len(table) / 2:
        return table
    positions = range(len(table))
    near_ends = {*positions[:MOST_LABELLED], *positions[-MOST_LABELLED:]}
    labelled = [position for position in near_ends if summary_label_column(table, position) is not None]
    if len(labelled) < len(table):
        return table.without(labelled, "summary statistics")
    if len(table) > 1:
        raise InputError(
            f"{table.source} holds summary statistics but no draws. Give the draws, or only means."
        )
    return table  # A single row of means is a deterministic analysis.


def _without_rows_of_side_table(table: Table) -> Table:
    """Leave out rows at either end that have no draw, but only a cell of a short table next to the draws."""
    is_full = [np.count_nonzero(column.kinds > EMPTY) > len(table) / 2 for column in table.columns]
    of_draws = [
        column for column, full in zip(table.columns, is_full, strict=True) if full or as_outcome(column)
    ]
    if not of_draws or len(of_draws) == len(table.columns):
        return table
    filled = np.flatnonzero(np.logical_or.reduce([column.kinds > EMPTY for column in of_draws]))
    if len(filled) == 0:
        return table
    return table.without([*range(filled[0]), *range(filled[-1] + 1, len(table))], "a table beside the draws")


def _live_rows(table: Table, numbering: Column | None) -> list[int]:
    """The positions of the rows that a macro copies from, which show the model's current results.

    They stand apart from an unbroken run of draws, and do not count on from them. Just under the header, one
    shows itself by bearing the last draw's number or values.
    """
    if len(table) < SHORTEST_RUN_OF_DRAWS:
        return []
    runs = np.split(np.arange(len(table)), np.flatnonzero(np.diff(table.row_numbers) > 1) + 1)
    draws = max(runs, key=len)
    apart = np.setdiff1d(np.arange(len(table)), draws).tolist()
    if 0 < len(apart) <= MOST_LIVE_ROWS:
        if numbering is None:
            return apart
        return [position for position in apart if not _counts_on(numbering, position, draws[0])]

    if numbering is not None and numbering.is_numeric:
        is_out_of_turn = numbering.numbers[0] > 1 and numbering.take(slice(1, None)).is_counter
        return [0] if is_out_of_turn else []
    values = np.array(
        [column.numbers for column in table.columns[:COLUMNS_COMPARED] if column.is_all_numbers]
    )
    if len(values) == 0 or (values[:, 0] != values[:, -1]).any():
        return []
    # Where other rows repeat too, these two may be alike by chance.
    is_only_repeat = np.unique(values, axis=1).shape[1] == len(table) - 1
    return [0] if is_only_repeat and (values[:, 0] % 1 > 0).any() else []


def _counts_on(numbering: Column, position: int, first_draw: int) -> bool:
    """Whether a row's label, such as 3 or "Run 3", has its place in the count of the draws."""
    own, first = (re.search(r"\d+", numbering.cell(each)) for each in (position, first_draw))
    if own is None or first is None:
        return first is None
    return int(own[0]) > 0 and int(own[0]) - int(first[0]) == position - first_draw


def _require_numbered(table: Table, numbering: Column | None) -> None:
    """Where draws are numbered, stop at a row without a number. It could be a deterministic result."""
    if numbering is None or not numbering.is_numeric:
        return
    unnumbered = numbering.kinds != NUMBER
    if unnumbered.any():
        position = int(unnumbered.argmax())
        label = numbering.cell(position)
        fault = f"is labelled {label!r}" if label else "has no number"
        raise InputError(
            f"{table.at(position)} {fault} where the draws are numbered, so it may not be a draw. "
            f"Number it, remove it, or leave it out with {option('cells')}."
        )


def _refuse_weights(name: str, values: Floats) -> None:
    """Stop at what look like importance weights, without which every mean would be wrong."""
    words = folded(name)
    # A parameter may be a patient's weight or a utility weight, which would not add up like this.
    adds_up = bool(np.isclose(values.sum(), [1, len(values)], rtol=1e-4).any()) and np.ptp(values) > 0
    is_named_so = re.fullmatch(r"(?:log|importance|posterior|sampling|imp) ?weights?|lw|weights", words)
    if is_named_so or (words in ("weight", "w", "wt") and adds_up):
        raise InputError(
            f"Column {name!r} may hold the draws' weights. If so, call it {WEIGHT}, with the weights "
            f"themselves and not their logs. If not, list the parameters with {option('parameters')}, or "
            f"use {option('ignore')}."
        )


def _why_not_a_parameter(column: Column) -> str | None:
    """The reason, for the summary, why a column is no parameter, or None if it can be one."""
    counts_rows = column.is_counter and len(column) >= SHORTEST_COUNTER_ELSEWHERE
    if column.name == "draw" or labels_draws(column) or counts_rows:
        return "numbers the draws"
    if is_diagnostic(column.name):
        return "sampler diagnostics"
    if is_derived_result(column.name):
        return "results, not parameters"
    if not column.is_numeric and column.is_uncalculated.any():
        return "formulas that were never calculated"
    if not column.is_numeric:
        return "text" if column.count(TEXT) else "empty"
    if column.count(NUMBER) < len(column) / 2:
        return "mostly empty"
    if re.fullmatch(r"column [A-Z]+", column.name):
        return "no name"
    return None
