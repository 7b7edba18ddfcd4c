"""The wide layout: a row for each draw, and a cost and an effect column for each strategy.

Columns whose names differ only in the strategy, such as `cost_Old` and `cost_New`, form a `ColumnSet`. The
outcomes are a set of costs and a set of effects that have strategies in common. The other columns are
parameters, apart from further results.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from typing import NamedTuple

from ..core.errors import InputError, listing
from .cell_text import folded
from .draws import Draws, chosen_strategies, draw_column, matching_names, only_draws, require_distinct
from .names import INCREMENT, MEASURES, Measure, OutcomeColumn, as_outcome, as_outcome_by_pattern
from .options import ReaderOptions, option
from .summary_rows import STATISTIC
from .table import Column, Table

ByStrategy = dict[str, OutcomeColumn]


@dataclass(frozen=True, eq=False)
class ColumnSet:
    """Columns of one measure whose names differ only in the strategy."""

    members: list[OutcomeColumn]

    @property
    def first(self) -> OutcomeColumn:
        """The first member, whose measure, style and discounting are those of all."""
        return self.members[0]

    @property
    def strategies(self) -> set[str]:
        """The strategies' names, folded for comparison."""
        return {folded(member.strategy) for member in self.members}

    def by_strategy(self) -> ByStrategy:
        """Each strategy's column. It is an error if one has two."""
        strategies = [member.strategy for member in self.members]
        require_distinct(strategies, f"{self.first.measure} column's strategy")
        return dict(zip(strategies, self.members, strict=True))


class Pairing(NamedTuple):
    """A set of costs and a set of effects that could be a table's outcomes."""

    costs: ColumnSet
    effects: ColumnSet

    @property
    def shared_strategies(self) -> int:
        """How many strategies have both a cost and an effect."""
        return len(self.costs.strategies & self.effects.strategies)

    @property
    def is_named_by_letter(self) -> bool:
        """Whether either set has names like c_New, which parameters have too."""
        return self.costs.first.is_named_by_letter or self.effects.first.is_named_by_letter


def pairings(table: Table, options: ReaderOptions) -> list[Pairing]:
    """The likeliest ways to read a table as wide. There are none if it is not wide.

    Effects come before life years, several strategies before one, words before single letters, and QALYs
    before DALYs.
    """
    costs = _column_sets(table, "cost", options.cost)
    found = _pairings_of(costs, _column_sets(table, "effect", options.effect))
    if not found:
        found = _pairings_of(costs, _column_sets(table, "life years", options.effect))
    found = [pairing for pairing in found if not pairing.is_named_by_letter] or found
    return [pairing for pairing in found if not pairing.effects.first.is_dalys] or found


def read_wide(table: Table, options: ReaderOptions) -> Draws:
    """The outcomes and parameters of a table that has `pairings`."""
    table = only_draws(table, options)
    table = _with_every_strategy_named(table, options)
    pairing = _only_pairing(table, options)
    outcomes = _outcome_columns(table, pairing, options)
    draws = Draws("wide", table, table, left_out=list(table.left_out))
    for measure in ("cost", "effect"):
        draws.headings[measure] = next(iter(outcomes[measure].values())).pattern
    used: list[OutcomeColumn] = []
    for measure, columns in outcomes.items():
        draws.outcomes[measure] = {
            name: draws.use(measure, table, each.column) for name, each in columns.items()
        }
        used += columns.values()
    _add_parameters(draws, table, used, options)
    return draws


# Finding the sets of columns


def _column_sets(table: Table, measure: Measure, pattern: str | None = None) -> list[ColumnSet]:
    """The sets of columns that hold a measure, by the user's pattern if there is one or else by name."""
    if pattern:
        fitting = [as_outcome_by_pattern(column, measure, pattern) for column in table.columns]
        return _grouped(fitting)

    found = []
    for column in table.columns:
        outcome = as_outcome(column)
        if outcome and outcome.measure == measure and not outcome.is_ratio:
            found.append(outcome)
    misread = _discounted_by_name_only(_grouped(found))
    return _grouped(
        as_outcome(each.column, read_discounting=False) if each in misread else each for each in found
    )


def _grouped(outcomes: Iterable[OutcomeColumn | None]) -> list[ColumnSet]:
    """Put the columns that name a strategy into sets."""
    members: dict[tuple[str, str], list[OutcomeColumn]] = {}
    for outcome in outcomes:
        if outcome and outcome.strategy:
            members.setdefault((outcome.style, outcome.discounting), []).append(outcome)
    return [ColumnSet(each) for each in members.values()]


def _discounted_by_name_only(sets: Sequence[ColumnSet]) -> set[OutcomeColumn]:
    """The columns in which a word such as "discounted" is part of the strategy's name.

    Beside "Cost List price", a lone "Cost Discounted price" is a strategy, and not a second kind of cost.
    """
    plain_strategies = _strategies_in(each for each in sets if not each.first.discounting)
    if not plain_strategies:
        return set()
    lone = [each for each in sets if len(each.members) == 1]
    return {each.first for each in lone if each.strategies.isdisjoint(plain_strategies)}


def _strategies_in(sets: Iterable[ColumnSet]) -> set[str]:
    """The folded names of the strategies in any of these sets."""
    return set().union(*(each.strategies for each in sets))


def _strategies_with_effects(table: Table) -> set[str]:
    """The folded names of the strategies that have a column named in words as an effect."""
    return _strategies_in(each for each in _column_sets(table, "effect") if not each.first.is_named_by_letter)


def _pairings_of(costs: Sequence[ColumnSet], effects: Sequence[ColumnSet]) -> list[Pairing]:
    """The pairings with several strategies in common, or failing that those with one."""
    possible = [Pairing(*sets) for sets in product(costs, effects)]
    with_several = [pairing for pairing in possible if pairing.shared_strategies > 1]
    if with_several:
        return with_several
    # A lone c_drug beside e_drug is more likely a parameter than the only strategy.
    return [
        each for each in possible if each.shared_strategies == 1 and not each.costs.first.is_named_by_letter
    ]


# Choosing the outcomes


def _only_pairing(table: Table, options: ReaderOptions) -> Pairing:
    """The table's pairing. It is an error if the costs or the effects could be either of two sets."""
    found = pairings(table, options)
    patterns_by_measure = {
        "cost": dict.fromkeys(pairing.costs.first.pattern for pairing in found),
        "effect": dict.fromkeys(pairing.effects.first.pattern for pairing in found),
    }
    for measure, patterns in patterns_by_measure.items():
        if len(patterns) > 1:
            raise InputError(
                f"In {table.source}, the {measure}s could be {listing(patterns)}. "
                f"Choose with {option(measure)}."
            )
    return found[0]


def _outcome_columns(table: Table, pairing: Pairing, options: ReaderOptions) -> dict[Measure, ByStrategy]:
    """The columns of each measure, under the strategies' names as the cost columns spell them."""
    all_costs = pairing.costs.by_strategy()
    all_effects = pairing.effects.by_strategy()
    effect_names = matching_names(all_costs, all_effects)
    strategies = chosen_strategies(effect_names, options)
    costs = {name: all_costs[name] for name in strategies}
    effects = {name: all_effects[effect_names[name]] for name in strategies}
    if not options.strategies:
        _refuse_unpaired(table, pairing, costs, effects)
        _refuse_statistics(table, strategies)
        if not options.cost and not options.effect:
            _refuse_other_style(table, strategies)

    outcomes: dict[Measure, ByStrategy] = {"cost": costs, "effect": effects}
    for candidate in _column_sets(table, "life years"):
        life_years = candidate.by_strategy()
        names = matching_names(costs, life_years)
        if len(names) == len(costs) and candidate.first.discounting == pairing.effects.first.discounting:
            outcomes["life years"] = {name: life_years[spelling] for name, spelling in names.items()}
    return outcomes


def _with_every_strategy_named(table: Table, options: ReaderOptions) -> Table:
    """Name the strategy whose columns are called just "cost" and "effect", or stop if the user has not."""
    patterns = [each.first.pattern for each in _only_pairing(table, options)]
    costs, effects = (
        [column for column in table.columns if _lacks_strategy(column, each)] for each in patterns
    )
    if not costs or not effects or (options.strategies and not options.unnamed_strategy):
        return table
    if not options.unnamed_strategy:
        raise InputError(
            f"In {table.source}, {costs[0].name!r} and {effects[0].name!r} name no strategy. Name theirs "
            f"with {option('unnamed_strategy')}. If they are not a strategy's, leave them out with "
            f"{option('ignore')}, or name the strategies with {option('strategies')}."
        )
    names = {
        found[0]: pattern.replace("*", options.unnamed_strategy)
        for found, pattern in zip((costs, effects), patterns, strict=True)
    }
    return replace(table, columns=[replace(each, name=names.get(each, each.name)) for each in table.columns])


def _lacks_strategy(column: Column, pattern: str) -> bool:
    """Whether a column is named like those of a pattern such as "cost_*", but with no strategy."""
    if re.findall(r"[^\W_]+", column.name.casefold()) == re.findall(r"[^\W_]+", pattern.casefold()):
        return True
    own, model = as_outcome(column), as_outcome(replace(column, name=pattern.replace("*", "A")))
    if own is None or model is None or own.strategy or own.discounting != model.discounting:
        return False
    return own.measure == model.measure and own.word[:1] == model.word[:1]


def _refuse_other_style(table: Table, strategies: Sequence[str]) -> None:
    """Stop if another strategy has a cost and an effect, under names that are built in another way."""
    costs = _strategies_in(each for each in _column_sets(table, "cost") if not each.first.is_named_by_letter)
    known = {folded(name) for name in strategies}
    for name in sorted((costs & _strategies_with_effects(table)) - known):
        # "Drug A" or "A v B" are a part or a contrast of the strategies that are known.
        is_about_known = any(re.search(rf"\b{re.escape(each)}\b", name) for each in known)
        if not is_about_known and not INCREMENT.search(name):
            raise InputError(
                f"In {table.source}, {name!r} has a cost and an effect, but they are not named like those of "
                f"{listing(strategies)}. Name them alike, or choose with {option('strategies')}."
            )


def _refuse_statistics(table: Table, strategies: Sequence[str]) -> None:
    """Stop at columns such as `cost_mean` and `cost_sd`, which would otherwise pass for two strategies."""
    statistics = [name for name in strategies if re.fullmatch(f"(?i){STATISTIC}", name) and name.isalpha()]
    if statistics:
        raise InputError(
            f"In {table.source}, the columns for {listing(statistics)} read as statistics, not strategies. "
            f"Give the draws themselves, or name the strategies with {option('strategies')}."
        )


def _refuse_unpaired(table: Table, pairing: Pairing, costs: ByStrategy, effects: ByStrategy) -> None:
    """Stop if a strategy seems to have lost its cost or its effect column.

    A lone `cost_x` is a parameter, unless it stands where another strategy's column would, or something
    elsewhere in the table looks like its partner.
    """
    position_of = {column: i for i, column in enumerate(table.columns)}
    paired = {position_of[each.column]: each for each in [*costs.values(), *effects.values()]}
    positions = sorted(paired)
    # The columns run either cost, effect, cost, effect, or with all the costs together.
    gaps = [abs(position_of[costs[name].column] - position_of[effects[name].column]) for name in costs]
    starts_with_both = len(costs) == 1 or paired[positions[0]].measure != paired[positions[1]].measure
    measures_alternate = max(gaps) <= 2 and starts_with_both
    with_effects = _strategies_with_effects(table)
    first_strategy = next(iter(costs))

    for lone in [*pairing.costs.members, *pairing.effects.members]:
        position = position_of[lone.column]
        if position in paired or INCREMENT.search(lone.strategy):
            continue
        is_cost = lone.measure == "cost"
        neighbour = paired.get(position + 1) or paired.get(position - 1)
        among_outcomes = positions[0] < position < positions[-1]
        continues_them = neighbour is not None and (measures_alternate or neighbour.measure == lone.measure)
        has_other_effect = is_cost and folded(lone.strategy) in with_effects
        model_partner = effects[first_strategy] if is_cost else costs[first_strategy]
        if (
            among_outcomes
            or continues_them
            or has_other_effect
            or _has_misspelt_partner(table, lone, model_partner)
        ):
            missing = "effect" if is_cost else "cost"
            raise InputError(
                f"In {table.source}, {lone.column.name!r} has no matching {missing} column for "
                f"{lone.strategy!r}. Add one, or check its spelling. "
                f"If it is a parameter, name the strategies with {option('strategies')}."
            )


def _has_misspelt_partner(table: Table, lone: OutcomeColumn, model_partner: OutcomeColumn) -> bool:
    """Whether a column is named nearly as the partner of `lone` should be, as `efect_C` is for `cost_C`."""
    if lone.is_named_by_letter:
        return False
    wanted = model_partner.pattern
    patterns = []
    for column in table.columns:
        if column is not lone.column and lone.strategy in column.name and as_outcome(column) is None:
            patterns.append(column.name.replace(lone.strategy, "*"))
    of_similar_length = [pattern for pattern in patterns if abs(len(pattern) - len(wanted)) <= 1]
    return bool(get_close_matches(wanted, of_similar_length, cutoff=0.8))


# The other columns


def _add_parameters(
    draws: Draws, table: Table, used: Sequence[OutcomeColumn], options: ReaderOptions
) -> None:
    """Take the columns that are neither outcomes nor the draws' numbers as parameters."""
    used_columns = {each.column for each in used}
    all_outcomes = _all_outcomes(table, used)
    numbering = draw_column(table, options)
    parameters = []
    for column in table.columns:
        if column in used_columns:
            continue
        if column is numbering:
            draws.ignore(column.name, "numbers the draws")
        else:
            parameters.append(column)
    draws.add_parameters(table, parameters, options, results=all_outcomes)


def _all_outcomes(table: Table, used: Sequence[OutcomeColumn]) -> set[Column]:
    """Every column with some outcome of a strategy, such as undiscounted costs, whether it is read or not."""
    with_both = _strategies_in(_column_sets(table, "cost")) & _strategies_with_effects(table)
    strategies = with_both | {folded(each.strategy) for each in used}
    columns = set()
    for measure in MEASURES:
        for column_set in _column_sets(table, measure):
            if not column_set.first.is_named_by_letter:
                columns |= {each.column for each in column_set.members if folded(each.strategy) in strategies}
    return columns
