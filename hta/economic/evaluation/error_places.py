"""Saying where in the user's code an engine's error arose.

An engine runs before its Outcome is filed under a strategy, so it cannot know that strategy's name. The
traceback does show which of the user's lines led to it, and these are put in the message itself, which is all
that reaches a report or the command line.
"""

import linecache
import re
import traceback
from pathlib import Path

from ...core.user_files import is_users

EVALUATION = Path(__file__).parent
ENGINES = EVALUATION.parent
# A key in quotes with its colon, at the end of some text.
DICT_KEY = re.compile(r"""("[^"]*"|'[^']*')\s*:\s*$""")


def where_it_arose(error: Exception) -> str | None:
    """A sentence that names the engine and the user's lines; None if the error is not from an engine."""
    frames = traceback.extract_tb(error.__traceback__)
    modules = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)]
    engine = None
    calls: list[str] = []
    for frame, module in zip(frames, modules, strict=False):
        if _is_in_engine(frame):
            engine = frame.name
            break
        if not _is_users(frame, module):
            continue
        # Before Python 3.12 a comprehension runs as a function of its own, whose caller is the same code.
        if calls and frame.name in ("<dictcomp>", "<listcomp>"):
            calls.pop()
        calls.append(_described(frame))
    if engine is None:
        return None
    places = "".join(f", called from {call}" for call in reversed(calls))
    return f"This arose in {engine}{places}."


def _is_in_engine(frame: traceback.FrameSummary) -> bool:
    path = Path(frame.filename)
    return path.is_relative_to(ENGINES) and not path.is_relative_to(EVALUATION)


def _is_users(frame: traceback.FrameSummary, module: str | None) -> bool:
    # Code in a notebook or at the prompt has no file.
    return module == "__main__" or is_users(frame.filename)


def _described(frame: traceback.FrameSummary) -> str:
    """The file and line of a call, with its code if that can be read."""
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    code = _code_of_call(frame)
    return f"{place} (`{code}`)" if code else place


def _code_of_call(frame: traceback.FrameSummary) -> str:
    """The call alone, since one line may hold several, but with any key of a dict that stands before it."""
    # Python counts columns in bytes.
    line = linecache.getline(frame.filename, frame.lineno or 0).encode()
    start = frame.colno or 0
    ends_on_this_line = frame.end_lineno == frame.lineno
    stop = frame.end_colno if ends_on_this_line else None
    call = line[start:stop].decode(errors="ignore").strip()
    if call and not ends_on_this_line:
        call += "...)" if call.endswith("(") else " ..."
    key = DICT_KEY.search(line[:start].decode(errors="ignore"))
    return key.group() + call if key else call
