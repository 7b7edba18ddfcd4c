"""The readers' options, for Python and the command line alike."""

import argparse
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from ..core.errors import InputError, unknown


def _single(metavar: str, help: str) -> Any:
    """The field of an option that takes one value. Its metadata go to `argparse` as they are."""
    return field(default=None, metadata={"metavar": metavar, "help": help})


def _several(metavar: str, help: str) -> Any:
    """The field of an option that takes a list of values."""
    return field(default=(), metadata={"metavar": metavar, "help": help, "nargs": "+", "action": "extend"})


def _switch(help: str) -> Any:
    """The field of an option that is on or off."""
    return field(default=False, metadata={"help": help, "action": "store_true", "default": None})


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """The options that settle how to read an ambiguous file. Most files need none of them.

    Give them to a reader as keyword arguments, or to `hta analyse` as flags such as `--strategy-column`.

    Args:
        cost: What holds the costs: a column, a pattern such as "c_*" with * for the strategy, a file or a
            sheet.
        effect: What holds the effects, in the same way.
        better: Whether a "lower" or a "higher" effect is better. It is lower for DALYs, and otherwise higher.
        people: The size of the cohort, if the costs and effects are its totals. They are divided by it.
        net_benefit_at: For a file of net benefits alone, the threshold at which they were worked out.
        strategy_column: In a long file, the column that names the strategy.
        draw_column: The column that numbers the draws.
        strategies: The strategies to read, in this order.
        names: New names for the strategies, in order.
        unnamed_strategy: A name for the strategy that the file does not name: the comparator of increments,
            or the one whose columns are called just "cost" and "effect".
        effect_order: Where separate tables name the strategies differently, the columns of the effects in the
            order of the costs.
        parameters: The columns that are parameters, where * stands for any text.
        all_draws: Take every row as a draw, even if the rows look like scenarios, cycles or unfilled rows.
        ignore: Columns to leave out, where * stands for any text.
        sheet: The sheets of a workbook, or the objects of an R file, to read.
        cells: Where the table is, header included, such as "B5:K1005", "B5:K" or "B5".
        columns: A name for each column, for a file that has no header row or in place of its own.
        text: For `read_table`, columns of codes such as 007 that must stay as they are written.
        codes: For `read_table`, columns of a Stata or SPSS file that keep their numbers, and not their
            labels.
        separator: The character between the fields of a text file, or "tab".
        decimal: The decimal mark, "." or ",".
        encoding: The encoding of a text file, such as "cp1252". The default is UTF-8.

    Examples:
        The columns of this invented file do not say what they hold.

        >>> table = pd.DataFrame({"spend_A": [10, 12], "spend_B": [30, 28], "u_A": 1.0, "u_B": 1.5})
        >>> table.to_csv("psa.csv", index=False)
        >>> hta.read_psa("psa.csv", cost="spend_*", effect="u_*", names=["Old", "New"]).strategies
        ['Old', 'New']
    """

    cost: str | None = _single("NAME", "the costs: a column, a pattern such as 'c_*', a file or a sheet")
    effect: str | None = _single("NAME", "the effects, in the same way")
    better: str | None = _single("WAY", "whether a 'lower' or a 'higher' effect is better")
    people: float | None = _single("NUMBER", "the size of the cohort, if the results are its totals")
    net_benefit_at: float | None = _single("WTP", "for net benefits alone, the threshold that they are for")
    strategy_column: str | None = _single("NAME", "in a long file, the column that names the strategy")
    draw_column: str | None = _single("NAME", "the column that numbers the draws")
    strategies: Sequence[str] = _several("NAME", "the strategies to read, in this order")
    names: Sequence[str] = _several("NAME", "new names for the strategies, in order")
    unnamed_strategy: str | None = _single("NAME", "a name for the strategy that the file does not name")
    effect_order: Sequence[str] = _several("NAME", "a separate table's effects, in the order of the costs")
    parameters: Sequence[str] = _several("NAME", "the columns that are parameters; * stands for any text")
    all_draws: bool = _switch("take every row as a draw, whatever the rows look like")
    ignore: Sequence[str] = _several("NAME", "columns to leave out; * stands for any text")
    sheet: Sequence[str] = _several("NAME", "the sheets of a workbook, or objects of an R file, to read")
    cells: str | None = _single("RANGE", "where the table is, header included, such as B5:K1005 or B5")
    columns: Sequence[str] = _several("NAME", "a name for each column, if the file has no header row")
    text: Sequence[str] = _several("NAME", "columns of codes that must stay as they are written")
    codes: Sequence[str] = _several("NAME", "labelled columns of Stata or SPSS that keep their numbers")
    separator: str | None = _single("CHAR", "what separates the fields of a text file ('tab' for a tab)")
    decimal: str | None = _single("CHAR", "the decimal mark, '.' or ','")
    encoding: str | None = _single("NAME", "the encoding of a text file, such as cp1252 (default: UTF-8)")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ReaderOptions":
        """The options from a reader's keyword arguments, checked. One name may stand for a list of one."""
        defaults = {each.name: each.default for each in fields(cls)}
        checked: dict[str, Any] = {}
        for name, value in options.items():
            if name not in defaults:
                raise unknown("option", name, defaults)
            if value is None:
                continue
            takes_a_list = defaults[name] == ()
            if takes_a_list:
                values = [value] if isinstance(value, str | int) else value
                checked[name] = tuple(str(each) for each in values)
            elif name in ("people", "net_benefit_at"):
                checked[name] = _positive_number(name, value)
            elif name == "all_draws":
                checked[name] = bool(value)
            else:
                checked[name] = str(value)

        if checked.get("decimal", ".") not in (".", ","):
            raise InputError(f"{option('decimal')} must be '.' or ',', not {checked['decimal']!r}.")
        if "separator" in checked:
            checked["separator"] = _checked_separator(checked["separator"])
        return cls(**checked)


def option(name: str) -> str:
    """An option as messages name it, for both Python and the command line."""
    return f"the option {name} ({_flag(name)})"


def add_reader_options(parser: argparse.ArgumentParser) -> None:
    """Give a command a flag for each option."""
    group = parser.add_argument_group("reading the files", "Needed only where a message asks for one.")
    for each in fields(ReaderOptions):
        group.add_argument(_flag(each.name), **each.metadata)


def reader_options(namespace: argparse.Namespace) -> dict[str, Any]:
    """The options that were given on the command line, as keyword arguments for `interpret`."""
    given = {each.name: getattr(namespace, each.name) for each in fields(ReaderOptions)}
    return {name: value for name, value in given.items() if value is not None}


def _positive_number(name: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{option(name)} must be a number above 0, not {value!r}.")
    return number


def _checked_separator(separator: str) -> str:
    if separator in ("tab", r"\t"):
        return "\t"
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"{option('separator')} must be one character, such as ';', or 'tab'.")
    return separator


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
