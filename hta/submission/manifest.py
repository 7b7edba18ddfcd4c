"""Running a job into a folder, with a record of everything that the results depend on."""

import os
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..report.files import render_files
from ..report.folder import earlier_outputs, publish
from ..study import Result
from .jobs import Job, running

PACKAGES = ("hta-bayes", "arviz", "numba", "numpy", "nutpie", "pandas", "pymc", "pytensor", "scipy", "xarray")


def run(job: Job, out: Path, *, formats: Sequence[str], reuse: bool) -> None:
    folder, redacted = out.resolve(), bool(job.options.get("redact"))
    earlier_outputs(
        folder, ["report.html", "results.json", "draws.nc"], redacted=redacted
    )  # refuse before the wait
    with running(job, reuse=reuse) as (result, inputs):
        print(result, end="\n\n", flush=True)
        files = render_files(result, result.report, [*result.formats, *formats])
    record = {
        "redacted": redacted,
        "command": job.command,
        "home": relative(job.home, folder),
        "files": job.files,
        "options": job.options,
        "seed": result.seed,
        "settings": settings(result),
        # A script's hash would let a reader who has the rest of it test guesses at a confidential value.
        "inputs": {} if redacted else named_inputs(job, inputs),
        "packages": packages(),
    }
    for copy in publish(folder, files, record):
        print(
            "A file had been edited since the last run; "
            f"that version is now {out / copy.relative_to(folder)}."
        )
    names = sorted({name.partition("/")[0] for name in files} - {"report.html"})
    print(f"Wrote {out / 'report.html'}, with {', '.join(names)} and manifest.json.")


def settings(result: Result) -> dict[str, Any]:
    return {
        "draws": result.psa.draws,
        "wtp": list(result.wtp),
        "comparator": result.comparator,
        "currency": result.currency,
    }


def named_inputs(job: Job, inputs: dict[Path, str]) -> dict[str, str]:
    return dict(sorted((relative(path, job.home), value) for path, value in inputs.items() if path.exists()))


def packages() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def relative(path: Path, start: Path) -> str:
    same_drive = path.drive == start.drive
    return Path(os.path.relpath(path, start) if same_drive else path).as_posix()
