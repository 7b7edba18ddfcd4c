"""Telling the user's own code from libraries, and finding what a function of theirs refers to.

Workers and checkpoints both must see the user's code as it is now, and not as a fresh import would give it.
"""

import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from ...core.user_files import is_users

# These hold no part of a model, so their versions say all that matters of them. Any other installed package
# may be a team's own, with prices that a script has just changed.
GENERAL_LIBRARIES = frozenset(
    {"hta", "numpy", "scipy", "pandas", "xarray", "numba", "pyarrow", "cloudpickle", "pytz", "dateutil"}
)


def is_own(module_name: str | None) -> bool:
    """Whether a module is neither installed, nor Python's own, nor hta."""
    name = module_name or ""
    if _package_of(name) in sys.stdlib_module_names | GENERAL_LIBRARIES:
        return False
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None)
    return file is None or is_users(file) or not Path(file).exists()


def other_package(item: object) -> str | None:
    """The installed package of a module, function or class, unless it is one of the general libraries."""
    if isinstance(item, ModuleType):
        name = item.__name__
    elif isinstance(item, FunctionType | type):
        name = item.__module__ or ""
    else:
        return None
    package = _package_of(name)
    if package in sys.stdlib_module_names | GENERAL_LIBRARIES or is_own(name):
        return None
    return package


def modules_of(package: str) -> dict[str, ModuleType]:
    """The modules of a package that have been imported, in order of name."""
    names = sorted(name for name in list(sys.modules) if _package_of(name) == package)
    return {name: sys.modules[name] for name in names if sys.modules[name] is not None}


def global_names(function: FunctionType) -> list[str]:
    """The global variables that a function reads. The `risk` of `p.risk` is not one."""
    steps = _instructions(function.__code__)
    return list(dict.fromkeys(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")))


def packages_imported_by(function: FunctionType) -> list[str]:
    """The packages that the `import` statements in a function's body name. They are imported now."""
    packages = []
    steps = _instructions(function.__code__)
    for position, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            # The two steps before it give the other arguments of `__import__`.
            level, names = steps[position - 2].argval, steps[position - 1].argval
            with suppress(ImportError):
                module = __import__(step.argval, function.__globals__, None, names or (), level)
                packages.append(_package_of(module.__name__))
    return packages


def _package_of(module_name: str) -> str:
    return module_name.partition(".")[0]


def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [
        step
        for each in _with_inner_code(code)
        for step in dis.get_instructions(each)
        if step.opname != "EXTENDED_ARG"
    ]


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)
