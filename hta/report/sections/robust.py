"""The report section on robustness to priors, quality weights and literature values."""

from typing import Any

import pandas as pd

from ...decision.precision import Z_95
from ...uncertainty.robust.alternatives import Alternatives, analyse
from ...uncertainty.robust.robustness import Robustness
from ..appraisal import Analysis, Appraisal, economics_of
from ..document import Block, Figure, Section, Table
from ..plots import robust as plots
from .decision import threshold_grid
from .side_by_side import Columns, at, capital, comparison, headed, headline, in_words

ALTERNATIVES_LISTED = 15
CURVE_POINTS = 50


def robustness(
    alternatives: Alternatives, *, wtp: float | None = None, title: str = "Robustness"
) -> Analysis:
    """The decision under each of `alternatives`, as `hta.robust.analyse` takes them."""

    def section(result: Appraisal) -> Section:
        k, found = (
            headline(result, wtp),
            analyse(economics_of(result), result.psa, alternatives, seed=result.seed),
        )
        few = len(found.psas) <= ALTERNATIVES_LISTED
        blocks: list[Block] = [_verdict(result, found, k)]
        if few:
            blocks.append(
                comparison(result, "Results under each alternative", found.table(k, result.comparator))
            )
        if found.has_region:
            blocks.append(
                Figure(
                    f"Where each strategy is best {at(result, k)}",
                    lambda ax: plots.robust_region(
                        found, k, comparator=result.comparator, currency=result.currency, ax=ax
                    ),
                )
            )
        blocks += [
            *_tipping(found, k),
            _bounds(result, found, k),
            _choice(result, found, k),
            *_curves(result, found),
        ]
        return Section(
            title, [*blocks, *_methods(found, few)], kind="uncertainty" if title == "Robustness" else None
        )

    return section


def _verdict(result: Appraisal, found: Robustness, wtp: float) -> str:
    best, choice = found.best(wtp), found.choice(wtp)
    if found.holds(wtp):
        words = f"{best.iloc[0]} is best under all {len(best):,} sets of assumptions, the base case included."
    else:
        counts = in_words(f"{name} under {count:,}" for name, count in best.value_counts().items())
        maximin, regret = (
            in_words(choice.index[choice[rule]], "or") for rule in ("maximin", "minimax_regret")
        )
        words = (
            f"the decision depends on the assumptions. Of {len(best):,} sets, the best strategy is {counts}. "
            f"The best worst case belongs to {maximin}, and the least maximum regret to {regret}."
        )
    close = [name for name, chosen in best.items() if _is_close(found, str(name), chosen, wtp)]
    if close:
        words += f" The lead is within Monte Carlo error under {len(close):,} of them."
    return f"{capital(at(result, wtp))}, {words}"


def _is_close(found: Robustness, name: str, best: str, wtp: float) -> bool:
    leads = (found.lead(name, wtp, best, other) for other in found.strategies if other != best)
    return any(lead < Z_95 * se for lead, se in leads)


def _tipping(found: Robustness, wtp: float) -> list[Table]:
    table = found.tipping_points(wtp).set_index("setting").replace({"given": {"": None}})
    columns: Columns = {
        "value": ("Tips at", "number"),
        "se": ("SE", "number"),
        "below": ("Best below", "text"),
        "above": ("Best above", "text"),
        "start": ("Sought from", "number"),
        "end": ("To", "number"),
        "given": ("Given", "text"),
    }
    note = "Found by trying values between two neighbouring alternatives. SE: Monte Carlo standard error."
    return [headed("Where the decision tips", table, columns, note)] if len(table) else []


def _bounds(result: Appraisal, found: Robustness, wtp: float) -> Table:
    measures = {
        "EIB": found.eib(wtp, result.comparator),
        "Probability best": found.ceac(wtp),
        "Expected loss": found.expected_loss(wtp),
    }
    frame = pd.DataFrame(
        {f"{name}, {end}": each[end].values for name, each in measures.items() for end in ("lower", "upper")},
        pd.Index(found.strategies, name="Strategy"),
    )
    return Table(
        f"Bounds over the alternatives {at(result, wtp)}",
        frame,
        {name: "probability" if name.startswith("Probability") else "money" for name in frame.columns},
        f"EIB: expected incremental benefit over {result.comparator}.",
    )


def _choice(result: Appraisal, found: Robustness, wtp: float) -> Table:
    columns: Columns = {
        "best_in": ("Best under", "integer"),
        "worst_utility": ("Worst net benefit", "money"),
        "worst_utility_se": ("SE of worst", "money"),
        "greatest_regret": ("Greatest regret", "money"),
        "greatest_regret_se": ("SE of regret", "money"),
        "regret_under": ("Regret arises under", "text"),
    }
    note = "Regret: the expected net benefit given up against the strategy that is best under an alternative."
    return headed(f"Worst cases {at(result, wtp)}", found.choice(wtp), columns, note)


def _curves(result: Appraisal, found: Robustness) -> list[Figure]:
    grid = threshold_grid(result)
    grid = [*grid[:: max(1, len(grid) // CURVE_POINTS)], grid[-1], *result.wtp]
    options: dict[str, Any] = {
        "comparator": result.comparator,
        "currency": result.currency,
        "effect_unit": result.effect_unit,
    }

    def figure(measure: str, name: str) -> Figure:
        return Figure(
            f"{name}: the base case, and its bounds over the alternatives",
            lambda ax: plots.robust_bounds(found, grid, measure=measure, ax=ax, **options),
            3.2,
        )

    return [figure("eib", "Expected incremental benefit"), figure("ceac", "Acceptability curves")]


def _methods(found: Robustness, few: bool) -> list[Block]:
    methods = found.methods.iloc[1:]
    counts = in_words(f"{count:,} {method}" for method, count in methods["method"].value_counts().items())
    words = (
        f"Alternatives: {counts}. Existing draws are reweighted only where Pareto-smoothed importance "
        "sampling is reliable; otherwise the model is fitted again. Literature values are redrawn."
    )
    columns: Columns = {
        "changes": ("Changes", "text"),
        "method": ("Method", "text"),
        "pareto_k": ("Pareto k", "number"),
        "effective_draws": ("Effective draws", "integer"),
    }
    return [words, *[headed("How each alternative was computed", methods, columns)] * few]
