"""A PSA that has no totals: only increments against a comparator, or only net benefits.

Such columns are renamed as costs and effects, so that the usual layouts can read them. The comparator of
increments is then added as a strategy whose cost and effect are 0.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import InputError, listing
from .draws import Draws
from .names import GAIN, SAVING, as_outcome, labels_strategies, without_brackets, without_increment
from .options import ReaderOptions, option
from .table import Column, Table

INTERVENTION = "Intervention"
COMPARATOR = "Comparator"

LEAST_NAMED_THRESHOLD = 5_000  # A smaller number in a name is more likely a dose or a year.

_THRESHOLD = re.compile(r"(?i)(\d+(?:,\d{3})*)(k(?![a-z]))?")
_VERSUS = re.compile(r"(?i)(?P<strategy>.+?)[\s_.]+(?:vs\.?|versus|minus)[\s_.]+(?P<comparator>.+)")
_NET_BENEFIT = r"(?P<word>i?n[mh]?b|net[\s_.](?:(?:monetary|health)[\s_.])?benefits?)"
_NET_BENEFIT_FIRST = re.compile(rf"(?i){_NET_BENEFIT}(?:[\s_.:]+|(?=[\d(\[])|$)(?P<strategy>.*)")
_NET_BENEFIT_LAST = re.compile(rf"(?i)(?P<strategy>.+?)[\s_.:]+{_NET_BENEFIT}")


class Renamed(NamedTuple):
    """A table whose columns have been named as costs and effects, and what each was called before."""

    table: Table
    old_names: dict[str, str]


def increments_as_outcomes(table: Table, options: ReaderOptions) -> Renamed | None:
    """The table with its incremental costs and effects named as totals, or None if it lacks either."""
    columns = []
    old_names = {}
    measures = set()
    named = _named_increments(table, options)
    for column in table.columns:
        if column in named:
            name = f"{named[column]} {_default_strategy(table)}".strip()
            columns.append(replace(column, name=name))
            old_names[name] = column.name
            measures.add(named[column])
            continue
        rest = without_increment(column.name)
        if rest is None and GAIN.search(column.name):  # "DALYs averted" are an increment too.
            rest = column.name
        if rest is None and _is_lone_total(column):
            continue
        outcome = as_outcome(replace(column, name=rest or ""))
        measure = "cost" if outcome and outcome.measure == "cost" else "effect"
        chosen = options.cost if measure == "cost" else options.effect
        if outcome is None or outcome.is_ratio or (chosen and column not in table.named(chosen)):
            columns.append(column)
            continue
        word = measure if outcome.is_named_by_letter else outcome.word
        name = f"{outcome.discounting} {word} {outcome.strategy or _default_strategy(table)}".strip()
        columns.append(replace(column, name=name))
        old_names[name] = column.name
        measures.add(measure)
    return Renamed(replace(table, columns=columns), old_names) if len(measures) == 2 else None


def _is_lone_total(column: Column) -> bool:
    """Whether a column is called just "Cost" or "QALYs". Beside increments, it is no other strategy's."""
    outcome = as_outcome(column)
    return outcome is not None and not outcome.strategy and not outcome.is_named_by_letter


def _named_increments(table: Table, options: ReaderOptions) -> dict[Column, str]:
    """The cost and the effect that the user named, if each is one column against a comparator."""
    if not (options.cost and options.effect):
        return {}
    costs, effects = table.named(options.cost), table.named(options.effect)
    if len(costs) != 1 or len(effects) != 1:
        return {}
    is_change = _is_increment(costs[0].name) or GAIN.search(effects[0].name) or options.unnamed_strategy
    return {costs[0]: "cost", effects[0]: "effect"} if is_change else {}


def net_benefits_as_outcomes(table: Table, options: ReaderOptions) -> Renamed | None:
    """The table with each net benefit as a saving that has no effect, or None if it has no net benefits."""
    found = {column: _net_benefit_parts(column) for column in table.columns}
    net_benefits = {column: parts for column, parts in found.items() if parts}
    totals = {column: parts for column, parts in net_benefits.items() if not _is_increment(column.name)}
    net_benefits = totals or net_benefits
    if not net_benefits or options.cost or options.effect:
        return None
    if options.net_benefit_at is None:
        raise InputError(
            f"{table.source} has net benefits ({listing(column.name for column in net_benefits)}) but no "
            "costs and effects, so it can be analysed at one threshold only. Give that threshold with "
            f"{option('net_benefit_at')}, or name the costs and effects with {option('cost')} and "
            f"{option('effect')}."
        )
    if len({parts["word"].casefold() for parts in net_benefits.values()}) > 1:
        raise InputError(
            f"{table.source} has several kinds of net benefit. Keep one, with {option('ignore')}."
        )

    _require_one_threshold(table, list(net_benefits), options.net_benefit_at)

    columns = [column for column in table.columns if column not in net_benefits]
    old_names = {}
    for column, parts in net_benefits.items():
        in_health = "h" in parts["word"].casefold()
        money = table.require_numbers(column) * (options.net_benefit_at if in_health else 1)
        strategy = without_brackets(parts["strategy"]) or _default_strategy(table)
        for measure, values in (("cost", -money), ("effect", np.zeros(len(money)))):
            name = f"{measure} {strategy}".strip()
            columns.append(Column.from_series(name, pd.Series(values)))
            old_names[name] = column.name
    return Renamed(replace(table, columns=columns), old_names)


def _require_one_threshold(table: Table, columns: list[Column], threshold: float) -> None:
    """Stop at net benefits for another threshold, which would pass for a strategy's."""
    for column in columns:
        for digits, thousands in _THRESHOLD.findall(column.name):
            named = float(digits.replace(",", "")) * (1_000 if thousands else 1)
            if named >= LEAST_NAMED_THRESHOLD and named != threshold:
                raise InputError(
                    f"In {table.source}, {column.name!r} seems to be for a threshold of {named:,.0f}, not "
                    f"{threshold:,.0f}. Leave out those for other thresholds with {option('ignore')}, or "
                    "rename it."
                )


def add_comparator(draws: Draws, options: ReaderOptions) -> None:
    """If the outcomes are increments against a strategy that is not among them, put it first, with zeros."""
    costs, effects = draws.outcomes["cost"], draws.outcomes["effect"]
    contrasts = [parts for parts in map(_VERSUS.fullmatch, costs) if parts]
    all_are_contrasts = len(contrasts) == len(costs)
    is_one_change = len(costs) == 1 and bool(
        GAIN.search(draws.headings["effect"]) or options.unnamed_strategy
    )
    # The "net costs" of several strategies are their totals, less any savings.
    are_net_totals = len(costs) > 1 and draws.headings["cost"].casefold().startswith("net")
    is_headed_so = _is_increment(draws.headings["cost"]) and (
        not are_net_totals or SAVING.search(draws.headings["cost"])
    )
    if not (all_are_contrasts or is_one_change or is_headed_so):
        return
    draws.layout += ", increments"
    if any(not costs[name].any() and not effects[name].any() for name in costs):
        return

    strategies = list(costs)
    comparator = options.unnamed_strategy
    if all_are_contrasts:
        strategies = [parts["strategy"] for parts in contrasts]
        comparator = contrasts[0]["comparator"]
        if any(parts["comparator"] != comparator for parts in contrasts):
            raise InputError(
                f"The increments {listing(costs)} have different comparators. "
                f"Choose those that share one with {option('strategies')}."
            )
    elif comparator is None and len(costs) > 1:
        raise InputError(
            f"{draws.order.source} has increments for {listing(costs)}, but does not say against what. If "
            f"all are against the same comparator, name it with {option('unnamed_strategy')}."
        )
    zeros = {comparator or COMPARATOR: np.zeros(len(draws.order))}
    if zeros.keys() & strategies:
        raise InputError(f"{listing(zeros)} has increments, so it cannot be their comparator.")
    for measure, by_strategy in draws.outcomes.items():
        draws.outcomes[measure] = zeros | dict(zip(strategies, by_strategy.values(), strict=True))


def _is_increment(name: str) -> bool:
    if SAVING.search(name):
        return True
    return without_increment(name) is not None or re.match(r"(?i)in[mh]?b(?![a-z])", name) is not None


def _net_benefit_parts(column: Column) -> re.Match[str] | None:
    if not column.is_numeric:
        return None
    name = without_increment(column.name) or column.name
    return _NET_BENEFIT_FIRST.fullmatch(name) or _NET_BENEFIT_LAST.fullmatch(name)


def _default_strategy(table: Table) -> str:
    """What to call the strategy of a column that names none. In a long table, the rows name it."""
    return "" if any(labels_strategies(column) for column in table.columns) else INTERVENTION
