"""Report sections on sensitivity. Each is at the study's first threshold unless `wtp` says otherwise."""

from collections.abc import Iterable

import xarray as xr

from ... import sensitivity
from ...uncertainty.sensitivity.design import Ranges
from ...uncertainty.sensitivity.scenario import Scenarios
from ..appraisal import Analysis, Appraisal, economics_of
from ..document import Block, Figure, Format, Section, Table
from ..formats import money, show
from ..plots import sensitivity as plots
from .side_by_side import at, capital, compared, comparison, headed, headline, in_words


def tornado(
    parameters: Iterable[str] | None = None,
    *,
    ranges: Ranges | None = None,
    strategy: str | None = None,
    wtp: float | None = None,
    level: float = 0.95,
    most: int = 15,
) -> Analysis:
    """The base case at the means, and a tornado diagram of the `most` influential parameters."""

    def section(result: Appraisal) -> Section:
        k = headline(result, wtp)
        table = sensitivity.tornado(
            economics_of(result), result.theta, k, parameters=parameters, ranges=ranges,
            strategy=strategy, comparator=result.comparator, level=level,
        )  # fmt: skip
        about = table.attrs
        moved = table.index[(table[["best_at_low", "best_at_high"]] != about["best"]).any(axis=1)]
        words = (
            f"At the parameters' means, {about['best']} is best {at(result, k)}, and the net benefit of "
            f"{about['strategy']} over {about['comparator']} is {money(about['base'], result.currency)}. "
        )
        words += (
            f"The best strategy changes within the range of {in_words(moved)}."
            if len(moved)
            else "No single parameter changes the best strategy within its range."
        )
        means = sensitivity.base_case(economics_of(result), result.theta)
        base = sensitivity.compare_scenarios({"": means}, k, comparator=result.comparator).droplevel(0)
        columns: dict[str, tuple[str, Format]] = {
            "base": ("Mean", "number"),
            "low": ("Low", "number"),
            "high": ("High", "number"),
            "at_low": ("Net benefit at low", "money"),
            "at_high": ("Net benefit at high", "money"),
            "best_at_low": ("Best at low", "text"),
            "best_at_high": ("Best at high", "text"),
        }
        note = (
            f"Net benefit is of {about['strategy']} over {about['comparator']}. Unless stated, a range "
            f"is the central {100 * level:g}% of the parameter's draws. Other parameters stay at their means."
        )
        figure = Figure(
            f"Tornado diagram {at(result, k)}",
            lambda ax: plots.tornado(table, most=most, currency=result.currency, ax=ax),
            plots.rows_height(min(most, len(table))),
        )
        blocks: list[Block] = [words, comparison(result, "Deterministic base case", base), figure]
        return Section(
            "One-way sensitivity",
            [*blocks, headed("One-way results", table, columns, note)],
            kind="uncertainty",
        )

    return section


def one_way(parameter: str, *, ranges: Ranges | None = None, wtp: float | None = None) -> Analysis:
    """Net benefit along one parameter, with the others at their means."""

    def section(result: Appraisal) -> Section:
        k = headline(result, wtp)
        curves = sensitivity.one_way(
            economics_of(result),
            result.theta,
            parameter,
            k,
            ranges=ranges,
            comparator=result.comparator,
            points=21,
        )
        caption = f"Net benefit {at(result, k)}, with the other parameters at their means"
        return Section(
            f"Sensitivity to {parameter}",
            _along(result, curves, "incremental_net_benefit", caption),
            kind="uncertainty",
        )

    return section


def probabilistic_one_way(parameter: str, *, wtp: float | None = None, bins: int = 10) -> Analysis:
    """Expected net benefit given one parameter, with the others still uncertain. It needs only the draws."""

    def section(result: Appraisal) -> Section:
        k = headline(result, wtp)
        curves = sensitivity.probabilistic_one_way(
            result.psa, parameter, k, comparator=result.comparator, bins=bins
        )
        words = (
            f"The draws are split into bands of {parameter}. Within a band the others stay uncertain "
            "and keep their correlation with it. Shading is Monte Carlo error."
        )
        caption = f"Expected net benefit {at(result, k)}, given {parameter}"
        return Section(
            f"Probabilistic sensitivity to {parameter}",
            [words, *_along(result, curves, "estimate", caption)],
            kind="uncertainty",
        )

    return section


def two_way(x: str, y: str, *, ranges: Ranges | None = None, wtp: float | None = None) -> Analysis:
    """A map of the best strategy over two parameters."""

    def section(result: Appraisal) -> Section:
        k = headline(result, wtp)
        grid = sensitivity.two_way(
            economics_of(result), result.theta, x, y, k, ranges=ranges, comparator=result.comparator
        )
        winners = grid["best"].to_series().value_counts().index
        best = f"always {winners[0]}" if len(winners) == 1 else in_words(winners, "or")
        words = f"Over these ranges the best strategy is {best}."
        caption = f"The best strategy {at(result, k)}, with the other parameters at their means"
        return Section(
            f"Sensitivity to {x} and {y}",
            [words, Figure(caption, lambda ax: plots.two_way(grid, ax=ax))],
            kind="uncertainty",
        )

    return section


def thresholds(
    parameters: Iterable[str] | None = None, *, ranges: Ranges | None = None, wtp: float | None = None
) -> Analysis:
    """The value of each parameter at which the best strategy changes."""

    def section(result: Appraisal) -> Section:
        k = headline(result, wtp)
        table = sensitivity.thresholds(
            economics_of(result), result.theta, k, parameters=parameters, ranges=ranges
        )
        words = "Each parameter was searched over its stated range, or else the whole span of its draws. "
        if table.empty:
            return Section(
                "Threshold analysis",
                [f"{words}None changes the best strategy {at(result, k)}."],
                kind="uncertainty",
            )
        columns: dict[str, tuple[str, Format]] = {
            "base": ("Mean", "number"),
            "value": ("Switching value", "number"),
            "below": ("Best below", "text"),
            "above": ("Best above", "text"),
            "probability": ("Probability beyond", "probability"),
        }
        note = (
            "Probability beyond: the share of the parameter's draws on the far side of the switching value."
        )
        found = headed(f"Switching values {at(result, k)}", table, columns, note)
        return Section(
            "Threshold analysis",
            [f"{words}Those not listed leave the decision as it is.", found],
            kind="uncertainty",
        )

    return section


def scenarios(named: Scenarios, *, wtp: float | None = None) -> Analysis:
    """Named scenarios, each run over all the draws: see `hta.sensitivity.Scenario`."""

    def section(result: Appraisal) -> Section:
        k = headline(result, wtp)
        table = sensitivity.scenarios(
            economics_of(result), result.psa, named, k, comparator=result.comparator, seed=result.seed
        )
        best = table.index[table["best"]]
        changed = [f"{name} ({strategy})" for name, strategy in best if strategy != best[0][1]]
        words = f"{best[0][1]} is best {at(result, k)} in " + (
            f"the base case. Another strategy is best under {in_words(changed)}."
            if changed
            else "every scenario."
        )
        words += " All scenarios use the same draws of the parameters that they leave unchanged."
        return Section("Scenarios", [words, *compared(result, "scenario", table)], kind="uncertainty")

    return section


def subgroups(*, wtp: float | None = None) -> Analysis:
    """Results by subgroup, and the value of deciding for each on its own."""

    def section(result: Appraisal) -> Section:
        k = headline(result, wtp)
        table = sensitivity.subgroups(result.psa, k, comparator=result.comparator)
        chosen = table[table["best"]].groupby("strategy", sort=False)["weight"]
        words = "; ".join(
            f"{name} is best in {len(weights)} of {chosen.size().sum()} subgroups, "
            f"{show(weights.sum(), 'percent')} of the population"
            for name, weights in chosen
        )
        value = sensitivity.value_of_stratification(result.psa, result.wtp if wtp is None else [k])
        gain = headed(
            "The value of deciding by subgroup",
            value.to_dataframe().rename_axis("threshold"),
            {
                "threshold": ("Threshold", "money"),
                "estimate": ("Gain per person", "money"),
                "se": ("SE", "money"),
            },
            "The net benefit of giving each subgroup its own best strategy, over one strategy for all.",
        )
        return Section(
            "Subgroups",
            [f"{capital(at(result, k))}, {words}.", *compared(result, "subgroup", table), gain],
            kind="subgroups",
        )

    return section


def _along(result: Appraisal, curves: xr.Dataset, name: str, caption: str) -> list[Block]:
    frame = curves[name].to_pandas().drop(columns=result.comparator).add_prefix("Net benefit: ")
    formats: dict[str, Format] = dict.fromkeys(frame.columns, "money")
    frame = frame.assign(Best=curves["best"].values).rename_axis(index="Value", columns=None)
    return [
        Figure(caption, lambda ax: plots.one_way(curves, currency=result.currency, ax=ax), 3.4),
        Table(caption, frame, formats, f"Net benefit is over {result.comparator}."),
    ]
