"""The text of a cell: tidying it, comparing it, and reading a number from it.

Numbers are read as people write them: 1,234.5 or 1.234,5 or £1 234 or (1,234) or 12%.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..core.errors import InputError
from .options import option

# A longer cell is taken for text without a look, so that no pattern is slow on it.
LONGEST_NUMBER = 400
CURRENCY = r"(?:US|CA|AU|NZ|C|A|R)?\$|[£€¥₹₩]|GBP|USD|EUR|CAD|AUD|NZD|CHF|SEK|NOK|DKK|kr\.?"

# The parts of a number. Signs, brackets and currencies stand `before` and `after` its digits.
_NUMBER = re.compile(
    rf"(?P<before>(?:{CURRENCY}|[-+( ]){{0,6}})"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?|-)"
    r"(?:[eE](?P<exponent>[-+]?\d{1,3}))?"
    rf"(?P<after>(?:{CURRENCY}|[-)% ]){{0,6}})"
)
# The sign of a number, by what stands before and after it.
_SIGNS = {("", ""): 1, ("+", ""): 1, ("-", ""): -1, ("", "-"): -1, ("(", ")"): -1}
_PLAIN_PUNCTUATION = str.maketrans("−–’", "--'")
_INVISIBLE = str.maketrans({"\N{NO-BREAK SPACE}": " ", "\0": None, "\N{BYTE ORDER MARK}": None})


def _digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    """The digits of a number that has this decimal mark and, if its digits are grouped, this separator."""
    in_thousands = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    in_lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}(?!,)"  # The Indian grouping, as in 12,34,567.
    return re.compile(rf"(?:{in_thousands}|{in_lakhs}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+")


_DIGITS_BY_DECIMAL_MARK = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}


class Amount(NamedTuple):
    """The number in a cell, or NaN if it has none, and the currency sign beside it."""

    number: float
    currency: str = ""


_NO_NUMBER = Amount(math.nan)


def clean(text: str) -> str:
    """Text on one line, without padding, with ordinary spaces and composed accents."""
    lines = unicodedata.normalize("NFC", text).translate(_INVISIBLE).splitlines()
    return " ".join(line.strip() for line in lines if line.strip())


def folded(name: str) -> str:
    """A name in the form for comparing it: in lower case, with a space for any separator."""
    return re.sub(r"[\s_.]+", " ", name.casefold()).strip()


def fits_any(name: str, patterns: Iterable[str]) -> bool:
    """Whether a name fits a pattern in any letter case. Only * is special, since names hold ? and [ too."""
    only_stars = [re.sub(r"[?[]", r"[\g<0>]", pattern.casefold()) for pattern in patterns]
    return any(fnmatchcase(name.casefold(), pattern) for pattern in only_stars)


def read_number(text: str, decimal: str) -> Amount:
    """The number in a cell, given the file's decimal mark."""
    parts = _number_parts(text)
    if not parts:
        return _NO_NUMBER
    currencies = re.findall(CURRENCY, parts["before"] + parts["after"])
    currency = currencies[0] if currencies else ""
    if parts["digits"] == "-":  # Excel's accounting format writes zero as "£ -".
        return Amount(0.0, currency) if currency else _NO_NUMBER
    if currency and parts["digits"] == "000":  # "£000" is a unit.
        return _NO_NUMBER

    sign = _SIGNS.get((_sign_marks(parts["before"]), _sign_marks(parts["after"])))
    if sign is None or not _DIGITS_BY_DECIMAL_MARK[decimal].fullmatch(parts["digits"]):
        return _NO_NUMBER
    digits = re.sub(rf"[^\d{decimal}]", "", parts["digits"]).replace(",", ".")
    exponent = int(parts["exponent"] or 0)
    if "%" in parts["after"]:
        exponent -= 2  # Unlike dividing by 100, this adds no rounding error.
    return Amount(sign * float(f"{digits}e{exponent}"), currency)


def decimal_mark(cells: Iterable[str], source: str, *, point_is_likely: bool = False) -> str | None:
    """The decimal mark that these cells show, or None if no number among them has a mark.

    Each number that can be read in only one way, such as 0,5, is a vote for its mark. Numbers such as 1.234
    and 1,234 settle nothing alone. If there are only those, a point is taken as the decimal mark where
    `point_is_likely`, or where a number such as 12345 shows that thousands are not grouped.
    """
    votes: Counter[str] = Counter()
    doubtful: dict[str, str] = {}  # For each mark, the first cell in which it could mean either.
    has_ungrouped_thousands = False
    for cell in cells:
        parts = _number_parts(cell)
        if not parts:
            continue
        digits = parts["digits"]
        possible = [mark for mark, pattern in _DIGITS_BY_DECIMAL_MARK.items() if pattern.fullmatch(digits)]
        written = set(digits) & {".", ","}
        if len(possible) == 1:
            votes[possible[0]] += 1
        elif possible and written:
            doubtful.setdefault(written.pop(), cell)
        elif digits.isdigit() and len(digits) > 4:
            has_ungrouped_thousands = True

    if votes:
        return max(votes, key=lambda mark: votes[mark])
    if not doubtful:
        return None
    if point_is_likely and "." in doubtful:
        return "."
    if has_ungrouped_thousands and "," not in doubtful:
        return "."
    example = next(iter(doubtful.values())).strip()
    raise InputError(
        f"In {source}, {example!r} could have a decimal mark or a thousands separator, and no other number "
        f"shows which. Give {option('decimal')} as '.' or ','."
    )


def _number_parts(text: str) -> re.Match[str] | None:
    """The cell split into the groups of `_NUMBER`, or None if it does not look like a number."""
    if len(text) > LONGEST_NUMBER:
        return None
    # Superscripts are in Unicode's category "No". NFKC would turn the footnote in 12³ into a digit.
    if any(unicodedata.category(character) == "No" for character in text if character > "~"):
        return None
    return _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION).strip())


def _sign_marks(text: str) -> str:
    """The plus signs, minus signs and brackets on one side of a number."""
    return re.sub(rf"{CURRENCY}|[ %]", "", text)
