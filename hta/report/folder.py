"""An output folder, replaced as a whole and never at the cost of the user's own files.

New files are first written in full to a hidden folder. One rename then commits them, and they move into
place. If the process dies before that rename, the earlier output stands; if after it, the next command
finishes the move.
"""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..core.atomic import write_bytes
from ..core.errors import InputError
from ..core.user_files import digest

FORMAT = 1
MANIFEST = "manifest.json"
# The hidden folder has the first name while it is being filled, and the second once it is complete.
WRITING = ".hta-writing"
READY = ".hta-ready"
# A manifest may list only these names, so that an edited one cannot have any other file replaced or deleted.
OUTPUT_NAME = re.compile(r"report\.(html|docx|xlsx)|results\.json|draws\.nc|figures/figure-\d+\.(svg|png)")


def read_manifest(folder: Path) -> dict[str, Any]:
    """The folder's manifest. Its `outputs` has the hash of each file that was written, by name."""
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} has no {MANIFEST}. Give a folder that `hta run` or `hta analyse` wrote.")
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["hta_format"]
        names = manifest["outputs"].keys()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path} is damaged, or hta did not write it. Move it, or use another folder."
        ) from None
    if version != FORMAT:
        raise InputError(f"{path} has format {version}, but this hta reads format {FORMAT}. Upgrade hta.")
    if not all(OUTPUT_NAME.fullmatch(name) for name in names):
        raise InputError(f"{path} lists files that hta does not write.")
    return manifest


def require_writable(folder: Path, names: Iterable[str], *, redacted: bool) -> None:
    """Stop if writing `names` would replace a file that is not hta's, or mix redacted and full output."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the output.")
    recover(folder)
    if (folder / MANIFEST).exists() and read_manifest(folder).get("redacted") != redacted:
        raise InputError(
            f"Keep redacted and full output apart: {folder} holds the other kind. Use another folder."
        )
    recorded = _recorded_hashes(folder)
    for name in names:
        if (folder / name).exists() and name not in recorded:
            raise InputError(
                f"{folder / name} exists, and hta has no record of writing it. "
                "Move it, or use another folder."
            )


def publish(folder: Path, files: Mapping[str, bytes | memoryview], record: Mapping[str, Any]) -> list[Path]:
    """Replace the folder's output.

    Args:
        folder: The output folder, which is made if need be.
        files: The content of each file, by its name.
        record: What the manifest says besides the files' hashes. It must include "redacted".

    Returns:
        The copies that were kept of earlier outputs which the user had edited.
    """
    require_writable(folder, files, redacted=record["redacted"])
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = json.dumps({"hta_format": FORMAT, **record, "outputs": hashes}, indent=1) + "\n"
    writing = folder / WRITING
    folder.mkdir(parents=True, exist_ok=True)
    with _lock(folder):
        shutil.rmtree(writing, ignore_errors=True)  # A run that was killed may have left it.
        try:
            for name, content in {**files, MANIFEST: manifest.encode()}.items():
                (writing / name).parent.mkdir(parents=True, exist_ok=True)
                write_bytes(writing / name, content)
            copies = _copy_edited_outputs(folder)
            writing.rename(folder / READY)
        finally:
            shutil.rmtree(writing, ignore_errors=True)
        _move_into_place(folder)
    return copies


def recover(folder: Path) -> None:
    """Finish a move into place that was cut short."""
    if (folder / READY).is_dir():
        with _lock(folder):
            _move_into_place(folder)


def _lock(folder: Path) -> FileLock:
    """A lock with which two runs into one folder take turns, even if different users started them."""
    name = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    return FileLock(Path(tempfile.gettempdir(), f"hta-{name}.lock"), mode=0o666)


def _move_into_place(folder: Path) -> None:
    """Move the new files out of the hidden folder. The manifest goes last, so this can be run again."""
    ready = folder / READY
    if (ready / MANIFEST).exists():
        names = read_manifest(ready)["outputs"]
        for name in names:
            if (ready / name).exists():
                (folder / name).parent.mkdir(exist_ok=True)
                (ready / name).replace(folder / name)
        for name in _recorded_hashes(folder):
            if name not in names:
                (folder / name).unlink(missing_ok=True)
        (ready / MANIFEST).replace(folder / MANIFEST)
    shutil.rmtree(ready, ignore_errors=True)


def _recorded_hashes(folder: Path) -> dict[str, str]:
    """The hash of each file that the last run wrote to the folder, if there was one."""
    return read_manifest(folder)["outputs"] if (folder / MANIFEST).exists() else {}


def _copy_edited_outputs(folder: Path) -> list[Path]:
    """Keep a copy of each output that has changed since it was written, and return the copies."""
    copies = []
    for name, recorded in _recorded_hashes(folder).items():
        path = folder / name
        if path.exists() and digest(path) != recorded:
            copy = _name_for_copy(path)
            write_bytes(copy, path.read_bytes())
            copies.append(copy)
    return copies


def _name_for_copy(path: Path) -> Path:
    """The first of report.edited-1.docx, report.edited-2.docx and so on that is free."""
    number = 1
    while True:
        copy = path.with_stem(f"{path.stem}.edited-{number}")
        if not copy.exists():
            return copy
        number += 1
