"""What a PSA's numbers mean: which way the effect is better, and how many people the totals are for."""

import re

import numpy as np

from ..core.columns import is_missing_value_code
from ..core.direction import Direction, checked_direction, direction_in_name
from ..core.errors import InputError, listing
from ..core.time_units import LONGEST_LIFE
from .cell_text import folded
from .draws import Draws
from .names import GAIN, PER_MANY, SAVING, SCALED
from .options import ReaderOptions, option

_YEARS = re.compile(r"\b(?:qal[ye]|daly|lyg?)s?\b|life ?years")
# What is usually counted as a harm, though the name alone does not settle it.
_LIKELY_HARM = re.compile(
    r"\b(?:dalys?|deaths?|mortality|cases|infections?|events|admissions?|hospitali[sz]ations?|relapses?|burden)\b"
)


def effect_direction(draws: Draws, options: ReaderOptions) -> Direction:
    """Which way the effect is better: by the user's word, or else by the name of its columns."""
    if options.better:
        return checked_direction(options.better)
    heading = draws.headings["effect"]
    named = direction_in_name(heading)
    if named == "lower":
        return named
    # In a file's name, such as dalys_reduced_dose.csv, a word of gain may be about something else.
    is_unclear = "daly" in heading.casefold() and not GAIN.search(heading)
    if named is None:
        is_unclear = bool(_LIKELY_HARM.search(folded(heading)))
    if not GAIN.search(heading) and _says_lower(draws.rows.captions):
        is_unclear = True
    if is_unclear:
        raise InputError(
            f"In {draws.rows.source}, the effect {heading!r} may count a harm. Say whether 'lower' or "
            f"'higher' is better with {option('better')}."
        )
    return "higher"


def effect_unit(draws: Draws) -> str | None:
    """The unit that the effect's heading names, in the singular, if it is other than the QALY."""
    heading = draws.headings["effect"]
    words = re.sub(r"[\W_\d]+", " ", heading.casefold())
    if re.search(r"daly|disability adjusted", words):
        return "DALY averted" if GAIN.search(heading) else "DALY"
    if direction_in_name(heading) == "lower":
        return "QALY loss" if "qal" in words else None
    if _YEARS.search(words) and not re.search(r"qal[ye]|quality", words):
        return "life year"
    return None


def make_per_person(draws: Draws, options: ReaderOptions) -> None:
    """Divide the totals of a cohort by its size. Stop if they are plainly a cohort's, and it has none."""
    people = options.people or draws.people
    per_many = [PER_MANY.search(draws.headings[measure]) for measure in ("cost", "effect")]
    if any(per_many) and not (all(per_many) and people):
        raise InputError(
            f"The outcomes are headed {draws.headings['cost']!r} and {draws.headings['effect']!r}. Save "
            f"both per person, or both for one number of people and give that with {option('people')}."
        )
    if people is None:
        _refuse_totals_of_cohort(draws)
        return
    draws.layout += f", divided by {people:,g} people"
    for measure, by_strategy in draws.outcomes.items():
        draws.outcomes[measure] = {name: values / people for name, values in by_strategy.items()}


def require_comparator(draws: Draws, options: ReaderOptions) -> None:
    """Stop if only one strategy was found. It would be recommended for want of any other."""
    strategies = list(draws.outcomes["cost"])
    if len(strategies) == 1 and not options.strategies:
        used = listing(dict.fromkeys([*draws.used["cost"], *draws.used["effect"]]))
        raise InputError(
            f"{draws.rows.source} gives only one strategy, {strategies[0]!r}, from {used}. Name any other's "
            "columns in the same way. If these are increments, name their comparator with "
            f"{option('unnamed_strategy')}. If there is only one, name it with {option('strategies')}."
        )


def savings_as_costs(draws: Draws) -> None:
    """Give money that is headed as saved the sign of a cost."""
    if SAVING.search(draws.headings["cost"]):
        draws.layout += ", savings as negative costs"
        draws.outcomes["cost"] = {name: 0.0 - values for name, values in draws.outcomes["cost"].items()}


def require_plain_values(draws: Draws) -> None:
    """Stop at costs in thousands, and at a code such as -99 that stands for a missing result."""
    for measure in ("cost", "effect"):
        scaled = SCALED.search(draws.headings[measure])
        if scaled:
            raise InputError(
                f"The {measure}s in {draws.rows.source} are headed {scaled[0]!r}. Save them in whole units."
            )
    for measure, by_strategy in draws.outcomes.items():
        for strategy, values in by_strategy.items():
            is_code = is_missing_value_code(values)
            if is_code.any():
                raise InputError(
                    f"The {measure} of {strategy!r} is {values[is_code][0]:g} in {is_code.sum():,} of the "
                    "draws, which reads as a code for a missing value. Correct those draws, or remove them."
                )


def _says_lower(captions: tuple[str, ...]) -> bool:
    return any(direction_in_name(caption) == "lower" for caption in captions)


def _refuse_totals_of_cohort(draws: Draws) -> None:
    heading = draws.headings["effect"]
    largest = max(abs(np.mean(values)) for values in draws.outcomes["effect"].values())
    if _YEARS.search(re.sub(r"[\W_\d]+", " ", heading.casefold())) and largest > LONGEST_LIFE:
        cause = f"The effect {heading!r} averages {largest:,.0f} years, which is more than one person lives"
    elif re.search(r"(?:^| )\.effect", heading):
        cause = "These are heemod's totals for its whole cohort, which by default is 1,000 people"
    else:
        return
    raise InputError(
        f"{cause}. Give the number of people with {option('people')}, or give 1 to keep the totals."
    )
