"""A digest of everything that an economic function can be seen to depend on.

A checkpoint is used only by a run with the same digest, so that a changed model is never given old results.
"""

import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.user_files import digest, is_users, watching

PACKAGE = Path(__file__).parents[2]
# Python's and numba's caches of compiled code, which are read on import but are no data.
COMPILED = (".pyc", ".nbi", ".nbc")


def fingerprint(*objects: object) -> str:
    """A digest of the objects' data, the user's code that they reach, hta's source and NumPy's version."""
    hashed = hashlib.sha256()
    pickler = _DependencyPickler(SimpleNamespace(write=hashed.update), protocol=5)
    try:
        pickler.dump((objects, _source_of_engines(), np.__version__))
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"A checkpoint cannot tell whether the economic function has changed ({error}). Open files, "
            "locks and connections inside the function, or run without checkpoint=."
        ) from error
    return hashed.hexdigest()


@contextmanager
def files_read() -> Iterator[list[str]]:
    """A list that, once the block ends, holds a digest of each data file that was read within it."""
    opened: list[Path] = []
    digests: list[str] = []

    def note(path: Path, for_writing: bool) -> None:
        if not for_writing:
            opened.append(path)

    with watching(note):
        yield digests
    for path in dict.fromkeys(opened):
        if path.suffix not in COMPILED and is_users(path):
            digests.append(digest(path))


class _DependencyPickler(pickle.Pickler):
    """Walks through objects as pickle does, but into the user's code too, which pickle would only name.

    What it writes is hashed and never loaded, so it need only change whenever the objects do.
    """

    def persistent_id(self, item: Any) -> list[str] | bytes | None:
        # The order of a set, and which equal strings are one object, change from run to run.
        if type(item) in (set, frozenset):
            return sorted(repr(member) for member in item)
        if type(item) is str:
            return item.encode(errors="surrogatepass")
        return None

    def reducer_override(self, item: Any) -> Any:
        contents = _contents(item)
        if contents is None:
            return NotImplemented
        # Pickle remembers an object before it walks through its state, but only after its arguments. So the
        # contents go in as the state of an empty list, and functions that refer to one another do not loop.
        return list, (), (contents,)


def _contents(item: Any) -> object:
    """What stands for a piece of code in the digest; None for anything that pickle should treat as usual."""
    if isinstance(item, CodeType):
        return item.co_code, item.co_consts, item.co_names, item.co_varnames, item.co_exceptiontable
    if isinstance(item, ModuleType):
        return _module_contents(item)
    if isinstance(item, FunctionType):
        # A lambda or an inner function cannot be named, whoever wrote it.
        is_local = "<" in item.__qualname__
        return _function_contents(item) if is_local or _is_users_module(item.__module__) else None
    if isinstance(item, type):
        return _class_contents(item) if _is_users_module(item.__module__) else None
    if isinstance(item, property):
        return item.fget
    if hasattr(type(item), "__get__"):
        # A static method, a cache or a compiled function stands for the function inside it.
        return getattr(item, "__wrapped__", None) or getattr(item, "func", None)
    return None


def _module_contents(module: ModuleType) -> tuple[str, object]:
    """All that a user's module defines, or else a library's version."""
    if not _is_users_module(module.__name__):
        return module.__name__, getattr(module, "__version__", None)
    return module.__name__, {name: item for name, item in vars(module).items() if not name.startswith("__")}


def _function_contents(function: FunctionType) -> tuple[object, ...]:
    """A function's code, with every value that it can reach by name."""
    namespace = function.__globals__
    used = {}
    if _is_users_module(namespace.get("__name__")):
        used = {name: namespace[name] for name in _names_in(function.__code__) if name in namespace}
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    return function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), captured, used


def _class_contents(cls: type) -> tuple[object, ...]:
    """A class's methods and public values. Its other private members are Python's own bookkeeping."""
    members = {
        name: member
        for name, member in vars(cls).items()
        if not name.startswith("_") or isinstance(member, FunctionType)
    }
    return cls.__qualname__, cls.__bases__, members


def _names_in(code: CodeType) -> Iterator[str]:
    """The global names and attributes that some code uses, with those of the functions inside it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_users_module(name: str | None) -> bool:
    """Whether a module is neither installed, nor Python's own, nor hta."""
    name = name or ""
    if name.partition(".")[0] in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(name), "__file__", None)
    return file is None or is_users(file) or not Path(file).exists()


@cache
def _source_of_engines() -> list[bytes]:
    files = sorted((PACKAGE / "core").rglob("*.py")) + sorted((PACKAGE / "economic").rglob("*.py"))
    return [file.read_bytes() for file in files]
