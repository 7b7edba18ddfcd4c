"""`hta verify`: compare an output folder with its inputs, and with a fresh run.

Each comparison gives a sentence for every difference that it finds.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.psa import PSA
from ..core.user_files import digest
from ..io import store
from ..report import results_json
from ..report.folder import read_manifest, recover
from .jobs import Job, running
from .manifest import hashes_by_name, package_versions, settings

# Another processor may round the last digits differently.
RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12
DIFFERENCES_SHOWN = 15

# What a manifest must have for its job to be run again. One that `Result.write` wrote has none of these.
REQUIRED = {"command": str, "home": str, "files": list, "options": dict, "inputs": dict, "packages": dict}


def verify(folder: Path, moved_to: Path | None) -> bool:
    """Print what differs, and return whether everything agrees. `moved_to` is any new place of the inputs."""
    folder = folder.resolve()
    recover(folder)
    manifest = read_manifest(folder)
    job = _recorded_job(folder, manifest, moved_to)
    for name, now in package_versions().items():
        then = manifest["packages"].get(name)
        if then != now:
            print(f"Note: this is {name} {now}; the output was made with {then}.")

    # Changed files are shown first, since an edited script may not run at all.
    changed_files = [
        *_changed_files("Input", job.home, manifest["inputs"]),
        *_changed_files("Output", folder, manifest["outputs"]),
    ]
    _show(changed_files)
    changed_results = list(_compare_with_fresh_run(job, folder, manifest))
    _show(changed_results)

    differences = len(changed_files) + len(changed_results)
    if differences:
        print(f"Not verified: {differences:,} differences.")
        return False
    print(
        f"Verified: {len(manifest['inputs'])} input and {len(manifest['outputs'])} output files are "
        "unchanged, and a fresh run gives the same results and draws."
    )
    return True


def _recorded_job(folder: Path, manifest: dict[str, Any], moved_to: Path | None) -> Job:
    """The job that made the folder's output."""
    if not all(isinstance(manifest.get(key), kind) for key, kind in REQUIRED.items()):
        raise InputError(
            f"The manifest in {folder} does not say how to run it again. Use `hta run` or `hta analyse`."
        )
    if moved_to is None:
        home = folder / manifest["home"]
    elif moved_to.is_file():
        home = moved_to.parent
    else:
        home = moved_to
    job = Job(manifest["command"], home.resolve(), manifest["files"], manifest["options"])
    first_file = job.home / job.files[0]
    if not first_file.is_file():
        raise InputError(
            f"The input {first_file} is missing. If it has moved, give its folder with --inputs."
        )
    return job


def _show(differences: list[str]) -> None:
    for line in differences[:DIFFERENCES_SHOWN]:
        print(line, flush=True)
    if len(differences) > DIFFERENCES_SHOWN:
        print(f"... and {len(differences) - DIFFERENCES_SHOWN:,} more.")


def _changed_files(kind: str, folder: Path, hashes: dict[str, str]) -> Iterator[str]:
    for name, recorded in hashes.items():
        if not (folder / name).is_file():
            yield f"{kind} {name} is missing."
        elif digest(folder / name) != recorded:
            yield f"{kind} {name} has changed."


def _compare_with_fresh_run(job: Job, folder: Path, manifest: dict[str, Any]) -> Iterator[str]:
    """Run the job again, without stored fits, and compare its inputs, settings, results and draws."""
    with running(job, reuse=False) as (result, input_hashes):
        fresh_results = json.loads(results_json.render(result, result.report))
    if not job.is_redacted:  # A redacted manifest lists no inputs.
        for name in hashes_by_name(job, input_hashes):
            if name not in manifest["inputs"]:
                yield f"Input {name} is not in the manifest."
    yield from _compare_json("manifest.json: seed", manifest.get("seed"), result.seed)
    yield from _compare_json("manifest.json: settings", manifest.get("settings"), settings(result))
    try:
        stored_results = json.loads((folder / "results.json").read_bytes())
        yield from _compare_json("results.json", stored_results, fresh_results)
        yield from _compare_draws(store.load(folder), result.psa)
    except (OSError, ValueError) as error:
        yield f"The stored results cannot be read: {error}"


def _compare_json(place: str, stored: object, fresh: object) -> Iterator[str]:
    """Compare two values at every depth. `place` says where they are, as in "results.json > strategies"."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in stored | fresh:
            yield from _compare_json(f"{place} > {key}", stored.get(key, "absent"), fresh.get(key, "absent"))
    elif isinstance(stored, list) and isinstance(fresh, list):
        if len(stored) != len(fresh):
            yield f"{place} has {len(stored)} entries, but a fresh run gives {len(fresh)}."
        for number, (old, new) in enumerate(zip(stored, fresh, strict=False), start=1):
            yield from _compare_json(f"{place} > {_entry_label(new, number)}", old, new)
    elif not _agree(stored, fresh):
        yield f"{place} is {stored!r}, but a fresh run gives {fresh!r}."


def _entry_label(entry: object, number: int) -> str:
    """What to call an entry of a list: its strategy, caption or threshold, or else its number."""
    if isinstance(entry, dict):
        for key in ("name", "caption", "wtp"):
            if key in entry:
                return str(entry[key])
    return str(number)


def _agree(stored: object, fresh: object) -> bool:
    if isinstance(stored, float) and isinstance(fresh, float):
        return math.isclose(stored, fresh, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
    return stored == fresh


def _compare_draws(stored_psa: PSA, fresh_psa: PSA) -> Iterator[str]:
    stored = _draws_by_name(stored_psa)
    fresh = _draws_by_name(fresh_psa)
    for name in stored | fresh:
        in_both = name in stored and name in fresh
        if not (in_both and _arrays_agree(stored[name], fresh[name])):
            yield f"{store.FILE_NAME}: the draws of {name} differ from those of a fresh run."


def _draws_by_name(psa: PSA) -> dict[str, np.ndarray]:
    draws = {"cost": psa.cost.values, "effect": psa.effect.values}
    for name, parameter in psa.parameters.items():
        draws[f"parameter {name}"] = parameter.values
    return draws


def _arrays_agree(stored: np.ndarray, fresh: np.ndarray) -> bool:
    if stored.shape != fresh.shape:
        return False
    if fresh.dtype.kind == "f":
        return np.allclose(stored, fresh, rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE)
    return np.array_equal(stored, fresh)
