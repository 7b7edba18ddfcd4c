"""Tables and phrases for sections that set several versions of one decision side by side."""

from collections.abc import Iterable, Mapping

import pandas as pd

from ...core.arguments import threshold
from ..appraisal import Appraisal
from ..document import Block, Figure, Format, Table
from ..formats import money
from ..plots import sensitivity as plots

Columns = Mapping[str, tuple[str, Format]]

NAMES_IN_A_SENTENCE = 6
ROWS_PLOTTED = 30


def headline(result: Appraisal, wtp: float | None) -> float:
    return result.wtp[0] if wtp is None else threshold(wtp)


def at(result: Appraisal, wtp: float) -> str:
    return f"at {money(wtp, result.currency)} per {result.effect_unit}"


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def in_words(names: Iterable[object], joint: str = "and") -> str:
    """Names as in a sentence, with a long list cut short."""
    words = [str(name) for name in names]
    if len(words) > NAMES_IN_A_SENTENCE + 1:
        words[NAMES_IN_A_SENTENCE:] = [f"{len(words) - NAMES_IN_A_SENTENCE:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def headed(caption: str, frame: pd.DataFrame, columns: Columns, note: str = "") -> Table:
    """The columns that `frame` has and that hold something, each under its heading and in its format."""
    headings = {name: heading for name, (heading, _) in columns.items()}
    shown = frame[[name for name in columns if name in frame and frame[name].notna().any()]]
    shown = shown.rename(columns=headings).rename_axis(
        [headings.get(n, capital(n)) for n in frame.index.names]
    )
    return Table(caption, shown, dict(columns.values()), note)


def comparison(result: Appraisal, caption: str, table: pd.DataFrame) -> Table:
    """Scenarios, subgroups or alternatives against the comparator."""
    effects, comparator = f"{result.effect_unit}s", table.attrs["comparator"]
    columns: Columns = {
        "weight": ("Share", "percent"),
        "cost": ("Cost", "money"),
        "effect": (capital(effects), "effect"),
        "incremental_cost": ("Extra cost", "money"),
        "incremental_effect": (f"Extra {effects}", "effect"),
        "icer": ("ICER", "money"),
        "incremental_net_benefit": ("Extra net benefit", "money"),
        "se": ("SE", "money"),
        "probability_best": ("Probability best", "probability"),
        "best": ("Best", "text"),
    }
    others = table.index.get_level_values("strategy") != comparator
    shown = table.assign(
        icer=table["icer"].astype(object).where(table["dominance"] == "trade-off", table["dominance"]),
        incremental_net_benefit=table["incremental_net_benefit"].where(others),
        se=table["se"].where(others),
        best=table["best"].map({True: "yes", False: ""}),
    )
    note = f"Increments and ICERs are against {comparator}; net benefit is {at(result, table.attrs['wtp'])}."
    return headed(
        caption,
        shown,
        columns,
        note + " SE: its Monte Carlo standard error." * bool(table["se"].notna().any()),
    )


def compared(result: Appraisal, kind: str, table: pd.DataFrame) -> list[Block]:
    """The table of `comparison` and, where it would be legible, its figure."""
    rows = len(table.index.unique(0))
    figure = Figure(
        f"Expected net benefit by {kind} {at(result, table.attrs['wtp'])}. Bars are Monte Carlo error",
        lambda ax: plots.scenarios(table, currency=result.currency, ax=ax),
        plots.rows_height(rows),
    )
    return [comparison(result, f"Results by {kind}", table), *[figure] * (rows <= ROWS_PLOTTED)]
