"""Telling the user's files from installed ones, and noticing when Python opens them."""

import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr/share")

# It is called with a file's path, and with whether the file is being opened for writing.
Watcher = Callable[[Path, bool], None]

# Python calls an audit hook with no context of ours, so the hook finds its watchers here. As a ContextVar,
# this keeps the files that other threads open from being put down to the code that is being watched.
_WATCHERS: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


def digest(path: Path) -> str:
    """The SHA-256 hash of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_users(file: str | Path) -> bool:
    """Whether this is a user's file: one outside Python, its installed packages, hta and the system."""
    path = Path(file).resolve()
    is_installed = any(path.is_relative_to(folder) for folder in _installed_folders())
    return not is_installed and path.is_file()


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Call `watcher(path, for_writing)` just before Python opens any file within the block."""
    _install_audit_hook()
    token = _WATCHERS.set((*_WATCHERS.get(), watcher))
    try:
        yield
    finally:
        _WATCHERS.reset(token)


@cache
def _installed_folders() -> list[Path]:
    python = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    this_package = str(Path(__file__).parents[1])
    return [Path(folder).resolve() for folder in [*python, *SYSTEM_FOLDERS, this_package]]


@cache
def _install_audit_hook() -> None:
    """Ask Python, once in a process, to report each file that it opens.

    A manifest and a checkpoint must know which data files the user's code reads, by whatever library. An
    audit hook is the only way to see that without replacing `open` for everyone. Python cannot remove a hook,
    so this one is installed only when it is first needed, and does nothing outside a `watching` block.
    """
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open":
        return
    for watcher in _WATCHERS.get():
        file, _, flags = arguments
        if not isinstance(file, int):  # A number stands for a file that is already open.
            for_writing = bool(flags & (os.O_WRONLY | os.O_RDWR))
            watcher(Path(os.fsdecode(file)).resolve(), for_writing)
