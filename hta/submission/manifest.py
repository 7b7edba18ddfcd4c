"""Running a job into a folder, with a record of everything that the results depend on."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..report.files import ALWAYS_WRITTEN, render_files
from ..report.folder import MANIFEST, publish, require_writable
from ..study import Result
from .inputs import InputHashes
from .jobs import Job, relative, running

PACKAGES = ("hta-bayes", "arviz", "numba", "numpy", "nutpie", "pandas", "pymc", "pytensor", "scipy", "xarray")


def run(job: Job, out: Path, *, formats: Sequence[str], reuse: bool) -> None:
    """Run a job, print its summary, and write its files and their manifest to the folder `out`."""
    folder = out.resolve()
    # A folder that will be refused is refused now, before the user has waited for the run.
    require_writable(folder, ALWAYS_WRITTEN, redacted=job.is_redacted)
    with running(job, reuse=reuse) as (result, input_hashes):
        print(result, end="\n\n", flush=True)
        files = render_files(result, result.report, [*result.formats, *formats])

    record = {
        "redacted": job.is_redacted,
        "command": job.command,
        "home": relative(job.home, folder),
        "files": job.files,
        "options": job.options,
        "seed": result.seed,
        "settings": settings(result),
        # A script's hash would let a reader who has the rest of it test guesses at a confidential value.
        "inputs": {} if job.is_redacted else hashes_by_name(job, input_hashes),
        "packages": package_versions(),
    }
    copies = publish(folder, files, record)

    for copy in copies:
        shown = out / copy.relative_to(folder)
        print(f"A file had been edited since the last run; that version is now {shown}.")
    others = sorted({Path(name).parts[0] for name in files} - {"report.html"})
    print(f"Wrote {out / 'report.html'}, with {', '.join(others)} and {MANIFEST}.")


def settings(result: Result) -> dict[str, Any]:
    """The study's main settings, as the manifest records them."""
    return {
        "draws": result.psa.draws,
        "wtp": list(result.wtp),
        "comparator": result.comparator,
        "currency": result.currency,
    }


def hashes_by_name(job: Job, hashes: InputHashes) -> dict[str, str]:
    """The hashes of the inputs that still exist, in order of their names relative to the job's home."""
    by_name = {relative(path, job.home): value for path, value in hashes.items() if path.exists()}
    return dict(sorted(by_name.items()))


def package_versions() -> dict[str, str]:
    """The versions of Python and of the packages that can change a number."""
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
