"""What the name of a column or a table says about its content.

`Cost (New)`, `cost_New`, `New cost` and `c.New` all name the cost of the strategy "New". Other names show
that a column numbers the draws, names the strategy, or holds a result such as a net benefit.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from .cell_text import CURRENCY, folded
from .table import TEXT, Column

Measure = Literal["cost", "effect", "life years"]
Content = Measure | Literal["parameters"]

MEASURES: tuple[Measure, ...] = ("cost", "effect", "life years")
LONGEST_NAME = 499

# Names of outcomes

_AVERTED = r"[ _.-]?(?:averted|avoided|prevented|saved|gained)"
_DALYS = r"dalys?|disability[ _-]adjusted[ _]life[ _-]years"
_QALYS = r"qalys?|qales?|quality[ _-]adjusted[ _]life[ _-]years"
_WORDS: dict[Measure, str] = {
    "cost": r"costs?",
    "effect": rf"effectiveness|effects?|eff|(?:{_QALYS}|{_DALYS})(?:{_AVERTED})?",
    "life years": rf"(?:life[ _.-]?years?|lygs?|lys?)(?:{_AVERTED})?",
}
_LETTERS: dict[str, Measure] = {"c": "cost", "e": "effect"}
_LETTER_STYLE = "letter"
_ANY_WORD = "|".join(_WORDS.values())
_GAP = r"[\s_.:|/–-]"
_TOTAL = rf"(?:(?:total|tot|mean|expected|average){_GAP}*)?"

# "Total cost: New". Without a gap, only a capital, digit or bracket starts the strategy: costA, not costly.
_WORD_FIRST = re.compile(
    rf"(?i)\.?{_TOTAL}(?P<word>{_ANY_WORD})(?:_+|{_GAP}+|(?=(?-i:[A-Z\d(\[]))|$)(?P<strategy>.*)"
)
# "New total cost" or "New (QALYs)".
_WORD_LAST = re.compile(rf"(?i)(?P<strategy>.*?){_GAP}+{_TOTAL}[(\[]?(?P<word>{_ANY_WORD})[)\]]?")
# "c.New", "e1" or just "c".
_LETTER_FIRST = re.compile(r"(?i)(?P<letter>[ce])(?:(?:[\s_.]+|(?=[\d\[]))(?P<strategy>.+))?")
# "disc", "(discounted)" or "undiscounted", as a word of its own.
_DISCOUNTING = re.compile(rf"(?i)(?:^|{_GAP}+|(?=\())\(?(?P<un>un|non-?)?disc(?:ounted)?\)?(?={_GAP}|$)")
# "(£)", "[years]" or "in EUR".
_UNIT = re.compile(rf"\s*[(\[](?:{CURRENCY}|years)[)\]]|(?:,| in) (?:{CURRENCY})$")

# What follows "cost" in "cost per QALY", "cost/QALY" or "cost-effective at 20,000" is no strategy.
_RATIO = re.compile(r"per (?:[qd]aly|ly|life)|[qd]alys?(?: averted)?$|effective")
# Words such as "£000", "$m" or "in thousands".
SCALED = re.compile(
    rf"(?i)(?:{CURRENCY})\W{{0,2}}(?:000s?|k|m|bn|thousands?|millions?)\b"
    r"|(?<![a-z\d])(?<!\d[ _])(?<!per[ _])(?:thousands?|millions?|billions?|mln|bn)(?![a-z])"
)
# "per 1,000" or "per million".
PER_MANY = re.compile(r"(?i)(?:(?<![a-z])per|/)[ _.]*(?:1[0, .]+0|10*k|thousand|million)(?![a-z\d])")
# Money that is saved, which is a negative cost.
SAVING = re.compile(r"(?i)(?<![a-z])(?:saved|savings?|averted|avoided)(?![a-z])|costs?(?:saved|savings?)")
GAIN = re.compile(rf"(?i)(?:lys?|years){_AVERTED}|averted[ _.-]?dalys?")

_TABLE_WORDS: dict[Content, str] = {
    "cost": _WORDS["cost"],
    "effect": _WORDS["effect"] + "|benefits?",
    "life years": _WORDS["life years"],
    "parameters": r"param(?:eter)?s?|inputs?|theta",
}

# Names of columns that label the rows, in their `folded` form

_DRAW = re.compile(
    r"(?:(?:psa|mc|full) ?)?"
    r"(?:draw|iter(?:ation)?|sim(?:ulation)?|run|sample|trial|rep(?:licat(?:e|ion))?|row|index|id)s?"
    r"(?: ?(?:id|no|nr|num|number|index|#))?"
    r"|unnamed: 0|index level 0|#|no|"  # What an index is called, down to no name at all.
)
_STRATEGY = re.compile(
    r"(?:strateg(?:y|ies)|intervention|treatment|trt|arm|option|comparator|alternative|technology)"
    r"(?: ?(?:names?|id))?"
)
_GROUP = re.compile(
    r"(?:scenario|analysis|statistic|(?:sub)?group|grp|population|perspective|threshold|wtp"
    r"|(?:model |markov )?(?:cycle|stage|year|month|week|time))s?(?: ?(?:id|no|num|number|name))?"
)
_CHAIN = re.compile(r"chains?(?: ?(?:id|no|nr|num|number|index))?")
# What R, pandas and Excel call a column that has no name, before its number.
_PLACEHOLDER = re.compile(r"(?i)(?:v|x|var|col|column|unnamed:|)[\s._]*\[?,?(\d+)\]?")
_PATIENT = re.compile(r"(?:patient|subject|participant)(?: ?(?:id|no|number))?")

# Names of results that are worked out from the costs and effects

_DERIVED_RESULT = re.compile(
    r"(?i)(?:^|[\W_])(?:"
    r"i?n[mh]b|inb|icer|icur|net[ _.](?:(?:monetary|health)[ _.])?benefits?"
    r"|evpp?i|optimal$|optimal.(?:strategy|option|choice|decision)|cost[ -]effective"
    r"|(?:incremental|incr?|delta|diff|Δ)[\W_]*(?:costs?|[qd]alys?|effect(?:s|iveness)?|lys?)"
    r")(?:[\W\d_]|$)"
    r"|^(?:delta|Δ)[\W_]*[ce](?:[\W\d_]|$)"  # delta_c or Δe
    r"|^(?-i:d[CEQ]|I[CEQ]|CE\?)$|^costs?[ _]per[ _][qd]aly"
)
# Totals that name no strategy, and each observation's part in a model's fit.
_OTHER_OUTPUT = re.compile(
    rf"(?i)total[\W_]*(?:costs?|effects?)|(?:total[\W_]*)?(?:[qd]alys|life[ _.-]?years|lyg)(?:{_AVERTED})?"
    r"|log[_.]?lik(?:elihood)?(?:[\[._][\d,. \]]*)?"
)
# What MCMC software monitors to judge a model's fit, with or without an index.
_DIAGNOSTIC = re.compile(r"(?i).*__|(?:deviance|(?:tot)?resdev|lprior)(?:[\[._][\d,. \]]*)?")
# These head an increment only where there are no totals, since a strategy may be called "Net" or "Extra
# care".
_EXTRA = r"extra|additional|added|net(?![ _.](?:monetary|health|benefit))|change(?:[ _]in)?"
ONLY_INCREMENT = re.compile(rf"(?i){_EXTRA}|d")
_INCREMENT_FIRST = re.compile(
    rf"(?i)(?:(?:incremental|incr?|delta|diff(?:erence)?(?: in)?|{_EXTRA})(?:{_GAP}+|(?=(?-i:[A-Z])))"
    rf"|Δ{_GAP}*|d_?(?=(?:[ce]|costs?|qalys?|effects?)$))(?P<rest>.+)"
)
_INCREMENT_LAST = re.compile(
    rf"(?i)(?P<rest>.+?){_GAP}+\(?(?:incremental|increments?|incr?|diff(?:erence)?)\)?"
)
INCREMENT = re.compile(
    r"(?i)(?:^|[\W_])(?:incremental|increments?|incr?|delta|diff(?:erence)?|Δ|vs|versus|minus)(?:[\W_]|$)"
)


@dataclass(frozen=True, eq=False)
class OutcomeColumn:
    """A column whose name says that it holds a cost, an effect or life years.

    Names with the same `style` and `discounting` differ only in their strategy.

    Attributes:
        column: The column itself.
        measure: What it holds.
        strategy: The strategy in its name, or "" if the name has none.
        style: How the name is built, such as with the word QALY before the strategy.
        discounting: "discounted" or "undiscounted" if the name says so, and otherwise "".
        word: The word for the measure, in lower case, if the name has one.
    """

    column: Column
    measure: Measure
    strategy: str
    style: str
    discounting: str = ""
    word: str = ""

    @property
    def is_ratio(self) -> bool:
        """Whether the name is like "cost per QALY", which is no cost."""
        return bool(_RATIO.match(folded(self.strategy)))

    @property
    def is_dalys(self) -> bool:
        """Whether it holds DALYs, which are the effect only of a table that has no other."""
        return self.word.startswith("d")

    @property
    def is_named_by_letter(self) -> bool:
        """Whether the name is like c_New. That is a weak sign, since parameters are named so too."""
        return self.style == _LETTER_STYLE

    @property
    def pattern(self) -> str:
        """The column's name with * in place of the strategy."""
        if not self.strategy or self.strategy not in self.column.name:
            return self.column.name
        before, _, after = self.column.name.rpartition(self.strategy)
        return f"{before}*{after}"


def as_outcome(column: Column, *, read_discounting: bool = True) -> OutcomeColumn | None:
    """The column as an outcome, or None if its name is not that of one.

    Without `read_discounting`, a word such as "discounted" is part of the strategy's name.
    """
    if len(column.name) > LONGEST_NAME:
        return None
    name = _UNIT.sub("", column.name.removeprefix("# "))
    discounting = ""
    if read_discounting:
        name, discounting = _split_off_discounting(name)

    for side, pattern in (("leading", _WORD_FIRST), ("trailing", _WORD_LAST)):
        parts = pattern.fullmatch(name)
        if parts:
            word = parts["word"].casefold()
            measure = next(each for each in MEASURES if re.fullmatch(_WORDS[each], word))
            # A table may have both QALYs and another effect, so they differ in style.
            kind = {"q": "QALY", "d": "DALY"}.get(word[0], measure)
            style = f"{side} {kind} gained" if GAIN.search(word) else f"{side} {kind}"
            names_no_strategy = re.fullmatch(rf"(?i)total|{CURRENCY}", parts["strategy"])
            strategy = "" if names_no_strategy else without_brackets(parts["strategy"])
            return OutcomeColumn(column, measure, strategy, style, discounting, word)

    parts = _LETTER_FIRST.fullmatch(name)
    if parts:
        measure = _LETTERS[parts["letter"].casefold()]
        strategy = without_brackets(parts["strategy"] or "")
        return OutcomeColumn(column, measure, strategy, _LETTER_STYLE, discounting)
    return None


def as_outcome_by_pattern(column: Column, measure: Measure, pattern: str) -> OutcomeColumn | None:
    """The column as an outcome if it fits the user's pattern. Without a *, the pattern is a prefix."""
    before, star, after = pattern.partition("*")
    gap = "" if star else f"{_GAP}*"
    parts = re.fullmatch(f"(?i){re.escape(before)}{gap}(?P<strategy>.+){re.escape(after)}", column.name)
    if not parts:
        return None
    return OutcomeColumn(column, measure, without_brackets(parts["strategy"]), style=pattern)


def content_by_name(name: str) -> Content | None:
    """What the name of a file, a sheet or an R object says that it holds, if it says just one thing."""
    own_name = name.rpartition("$")[2]  # R writes list$member.
    with_spaces = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", own_name)  # psaCosts has two words.
    words = re.findall(r"[a-z]+", with_spaces.casefold())
    if len(words) == 1 and words[0] in _LETTERS:
        return _LETTERS[words[0]]
    contents = []
    for content, pattern in _TABLE_WORDS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            contents.append(content)
    return contents[0] if len(contents) == 1 else None


def labels_draws(column: Column) -> bool:
    """Whether a column is called something like "iteration", and holds whole numbers or text."""
    return bool(_DRAW.fullmatch(folded(column.name))) and (column.is_whole or not column.is_numeric)


def names_draws(name: str) -> bool:
    """Whether a name has a word for draws, which is a surer sign of them than "id" or "row"."""
    return bool(re.search(r"(?i)draw|iter|sim|sample|run", name))


def labels_strategies(column: Column) -> bool:
    """Whether a column is called something like "strategy" or "arm"."""
    return bool(_STRATEGY.fullmatch(folded(column.name)))


def labels_groups(column: Column) -> bool:
    """Whether a column is called something like "scenario", "subgroup" or "year"."""
    return bool(_GROUP.fullmatch(folded(column.name)))


def labels_chains(column: Column) -> bool:
    """Whether a column is called something like "chain", and holds whole numbers or text."""
    return bool(_CHAIN.fullmatch(folded(column.name))) and (column.is_whole or column.count(TEXT) > 0)


def labels_patients(column: Column) -> bool:
    """Whether a column is called something like "patient id"."""
    return bool(_PATIENT.fullmatch(folded(column.name)))


def is_derived_result(name: str) -> bool:
    """Whether this names a result such as a net benefit, which would pass for a decisive parameter."""
    return bool(_DERIVED_RESULT.search(name))


def is_other_output(name: str) -> bool:
    """Whether this names an output that belongs to no one strategy, such as "Total cost" or `log_lik`."""
    return bool(_OTHER_OUTPUT.fullmatch(name))


def is_diagnostic(name: str) -> bool:
    """Whether this names something that a sampler reports, such as `lp__` or the deviance."""
    return bool(_DIAGNOSTIC.fullmatch(name))


def without_increment(name: str) -> str | None:
    """The rest of a name such as "Incremental cost", "ΔE" or "cost_diff", or None if it is no increment."""
    parts = _INCREMENT_FIRST.fullmatch(name) or _INCREMENT_LAST.fullmatch(name)
    return parts["rest"] if parts else None


def are_placeholders(names: Collection[object]) -> bool:
    """Whether columns are only numbered, in order, as V1 and V2 are."""
    parts = [_PLACEHOLDER.fullmatch(str(name)) for name in names]
    numbers = [int(each[1]) for each in parts if each]
    return numbers in (list(range(len(names))), list(range(1, len(names) + 1)))


def _split_off_discounting(name: str) -> tuple[str, str]:
    """The name without any word on discounting, and "discounted", "undiscounted" or "" for that word."""
    word = _DISCOUNTING.search(name)
    if not word:
        return name, ""
    rest = name[: word.start()] + name[word.end() :]
    discounting = "undiscounted" if word["un"] else "discounted"
    return rest.lstrip(" _."), discounting


def without_brackets(strategy: str) -> str:
    """Drop the brackets round a whole name, but not those of "(a) or (b)"."""
    text = strategy.strip()
    if text[:1] + text[-1:] not in ("()", "[]", "（）"):
        return text
    depth = 0
    for character in text[:-1]:
        if character in "([（":
            depth += 1
        elif character in ")]）":
            depth -= 1
        if depth == 0:
            return text
    return text[1:-1].strip()
