"""Columns that have a value for each strategy: which are a model's results, and which could be its inputs.

A result that passed for a parameter would head every ranking by value of information.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from .cell_text import folded
from .names import Measure, is_other_output

_HEALTH = re.compile(r"\b(?:qal[ye]s?|dalys?|lyg?s?|life ?years?|life expectancy)\b")
_COST = re.compile(r"\bcosts?\b")
_SUMMED = re.compile(r"\b(?:total|tot|sum|cum|cumulative|lifetime|(?:un)?disc(?:ounted)?)\b")
# "QALY loss per event" is an input.
_UNIT_VALUE = re.compile(r"\b(?:loss|lost|decrement|weights?|per|unit)\b")
_UP_TO_MEASURE = re.compile(r".+? (?:costs?|qalys?|dalys?|effects?)\b")
# TreeAge heads every output of a strategy like its effect, and heads no distribution so.
_TREEAGE_EFFECT = re.compile(r"Eff(?:ectiveness)? \(\*\)")
_TREEAGE_OUTPUT = re.compile(r".+ \(\*\)")
# Finding the strategy in a name takes time for each pair of them.
MOST_STRATEGIES = 50


def columns_by_pattern(names: Iterable[str], strategies: Collection[str]) -> dict[str, list[str]]:
    """The names that hold a strategy's name, by their pattern: {"deaths_*": ["deaths_A", "deaths_B"]}."""
    if not strategies:
        return {}
    longest_first = sorted(list(strategies)[:MOST_STRATEGIES], key=len, reverse=True)
    any_strategy = re.compile(rf"(?i)(?<![^\W_])(?:{'|'.join(map(re.escape, longest_first))})(?![^\W_])")
    by_pattern: dict[str, list[str]] = {}
    for name in names:
        found = list(any_strategy.finditer(name))
        if found:
            by_pattern.setdefault(f"{name[: found[-1].start()]}*{name[found[-1].end() :]}", []).append(name)
    return by_pattern


def results_among(
    names: Collection[str], strategies: Collection[str], headings: Mapping[Measure, str]
) -> set[str]:
    """Those of `names` that are results. `headings` are the patterns of the costs and the effects."""
    by_pattern = columns_by_pattern(names, strategies)
    is_treeage = _TREEAGE_EFFECT.fullmatch(headings.get("effect", ""))
    # Where the costs are sum_cost_d_*, whatever else starts with sum_cost is a result too.
    stems = [_UP_TO_MEASURE.match(folded(heading)) for heading in headings.values()]
    of_health = {
        _HEALTH.sub("", folded(pattern)) for pattern in by_pattern if _HEALTH.search(folded(pattern))
    }

    results = {name for name in names if strategies and is_other_output(name)}
    # A column that has only a strategy's name stands under some heading such as "Net benefit".
    results.update(name for name in names if name in strategies)
    for pattern, columns in by_pattern.items():
        words = folded(pattern)
        is_total_cost = _COST.search(words) and (_SUMMED.search(words) or _COST.sub("", words) in of_health)
        is_outcome = (_HEALTH.search(words) or is_total_cost) and not _UNIT_VALUE.search(words)
        if (
            (is_treeage and _TREEAGE_OUTPUT.fullmatch(pattern))
            or any(stem and "*" not in stem[0] and words.startswith(stem[0]) for stem in stems)
            or (is_outcome and len(columns) > 1)
        ):
            results.update(columns)
    return results
