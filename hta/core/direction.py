"""Which way an effect is better: higher for a measure of health, and lower for a burden of disease."""

import re
from collections.abc import Mapping
from typing import Literal, TypeAlias

import xarray as xr

from .errors import InputError

Direction: TypeAlias = Literal["higher", "lower"]
# What an outcome says of its direction. It is "in doubt" if it says nothing, but its effect looks like a
# harm.
Stated: TypeAlias = Direction | Literal["in doubt"] | None
# The coordinate that effects have where lower is better, so that they take their direction with them.
BETTER = "better"

# Words after which more of a harm's name is better, as in "deaths averted".
_GAIN = re.compile(
    r"avert|avoid|prevent|saved|gain|reduc|free\b|detect|diagnosed|found|identified|cured|treated"
    r"|dalys? ?av(td|rt|rtd|d)?\b"
)
_AMOUNT_OF_HEALTH = r"(qal[yde]|ly|year|day|life|lives|health|utility)s?"
_LOSS = r"(lost|loss(es)?|decrements?|shortfalls?|burden|forgone)"
_HARM = re.compile(
    r"\b(daly|yll|yld)s?\b|disability adjusted|disutilit"
    rf"|\b{_AMOUNT_OF_HEALTH} ?{_LOSS}\b|\b{_LOSS} (of |in )?{_AMOUNT_OF_HEALTH}\b"
)
_HEALTH = re.compile(r"\b(qaly|ly|evly)s?\b|quality adjusted|\blife years?\b")


def direction_in_name(text: str) -> Direction | None:
    """Which way a measure is better, if its name says: lower for "DALYs", and higher for "DALYs averted"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    words = re.sub(r"[\W_\d]+", " ", spaced).casefold()
    if _GAIN.search(words):
        return "higher"
    if _HARM.search(words):
        return "lower"
    return "higher" if _HEALTH.search(words) else None


def checked_direction(better: object) -> Direction:
    """A user's `better` argument."""
    if better == "higher":
        return "higher"
    if better == "lower":
        return "lower"
    raise InputError(f"better must be 'higher' or 'lower', not {better!r}.")


def sign_of(better: Direction) -> int:
    """The factor that turns an effect into a benefit, of which more is better."""
    return -1 if better == "lower" else 1


def may_be_harm(effect: object) -> bool:
    """Whether an effect came from one of which less is better, or is a positive parameter named for DALYs."""
    if not isinstance(effect, xr.DataArray):
        return False
    name = str(effect.name)
    is_dalys = "daly" in name.casefold() and direction_in_name(name) == "lower"
    return BETTER in effect.coords or (is_dalys and bool((effect > 0).all()))


def together(stated: Mapping[str, Stated]) -> Stated:
    """What some outcomes say between them. One that states its direction ends any doubt."""
    known = one_direction({name: None if better == "in doubt" else better for name, better in stated.items()})
    return known or ("in doubt" if "in doubt" in stated.values() else None)


def one_direction(stated: Mapping[str, Direction | None]) -> Direction | None:
    """The direction that some things share, given what each is called and any direction that it states."""
    first_to_say = {better: name for name, better in reversed(list(stated.items())) if better is not None}
    if len(first_to_say) > 1:
        raise InputError(
            f"Lower effects are better in {first_to_say['lower']}, but higher ones in "
            f"{first_to_say['higher']}. Count the same effect in both, and mark both with better='lower' or "
            "lower_is_better()."
        )
    return next(iter(first_to_say), None)
