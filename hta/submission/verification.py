"""`hta verify`: compare an output folder with its inputs, and with a fresh run."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..core.errors import InputError
from ..core.psa import PSA
from ..core.user_files import digest
from ..io import store
from ..report import results_json
from ..report.folder import read_manifest, recover
from .jobs import Job, running
from .manifest import named_inputs, packages, settings

# Another processor may round the last digits differently.
TOLERANCE = 1e-9
DIFFERENCES_SHOWN = 15


def verify(folder: Path, home: Path | None) -> bool:
    """Print what differs, and return whether everything agrees."""
    folder = folder.resolve()
    recover(folder)
    manifest = read_manifest(folder)
    expected = {"command": str, "home": str, "files": list, "options": dict, "inputs": dict, "packages": dict}
    if not all(isinstance(manifest.get(key), kind) for key, kind in expected.items()):
        raise InputError(
            f"The manifest in {folder} does not say how to run it again. Use `hta run` or `hta analyse`."
        )
    home = folder / manifest["home"] if home is None else home.parent if home.is_file() else home
    job = Job(manifest["command"], home.resolve(), manifest["files"], manifest["options"])
    if not (job.home / job.files[0]).is_file():
        raise InputError(
            f"The input {job.home / job.files[0]} is missing. If it has moved, give its folder with --inputs."
        )
    for name, now in packages().items():
        if (then := manifest["packages"].get(name)) != now:
            print(f"Note: this is {name} {now}; the output was made with {then}.")
    changed = [
        *_changed("Input", job.home, manifest["inputs"]),
        *_changed("Output", folder, manifest["outputs"]),
    ]
    _show(changed)  # first, since an edited script may not run at all
    differences = list(_rerun(job, folder, manifest))
    _show(differences)
    if changed or differences:
        print(f"Not verified: {len(changed) + len(differences):,} differences.")
        return False
    print(
        f"Verified: {len(manifest['inputs'])} input and {len(manifest['outputs'])} "
        "output files are unchanged, and a fresh run gives the same results and draws."
    )
    return True


def _show(differences: list[str]) -> None:
    for line in differences[:DIFFERENCES_SHOWN]:
        print(line, flush=True)
    if len(differences) > DIFFERENCES_SHOWN:
        print(f"... and {len(differences) - DIFFERENCES_SHOWN:,} more.")


def _changed(kind: str, folder: Path, hashes: dict[str, str]) -> Iterator[str]:
    for name, recorded in hashes.items():
        if not (folder / name).is_file():
            yield f"{kind} {name} is missing."
        elif digest(folder / name) != recorded:
            yield f"{kind} {name} has changed."


def _rerun(job: Job, folder: Path, manifest: dict[str, Any]) -> Iterator[str]:
    with running(job, reuse=False) as (result, inputs):
        fresh = json.loads(results_json.render(result, result.report))
    if not job.options.get("redact"):
        for name in named_inputs(job, inputs).keys() - manifest["inputs"]:
            yield f"Input {name} is not in the manifest."
    yield from _compare("manifest.json: seed", manifest.get("seed"), result.seed)
    yield from _compare("manifest.json: settings", manifest.get("settings"), settings(result))
    try:
        yield from _compare("results.json", json.loads((folder / "results.json").read_bytes()), fresh)
        yield from _compare_draws(store.load(folder), result.psa)
    except (OSError, ValueError) as error:
        yield f"The stored results cannot be read: {error}"


def _compare(path: str, stored: Any, fresh: Any) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in stored | fresh:
            yield from _compare(f"{path} > {key}", stored.get(key, "absent"), fresh.get(key, "absent"))
    elif isinstance(stored, list) and isinstance(fresh, list):
        if len(stored) != len(fresh):
            yield f"{path} has {len(stored)} entries, but a fresh run gives {len(fresh)}."
        for position, (old, new) in enumerate(zip(stored, fresh, strict=False), 1):
            label = (
                next((new[key] for key in ("name", "caption", "wtp") if key in new), position)
                if isinstance(new, dict)
                else position
            )
            yield from _compare(f"{path} > {label}", old, new)
    elif stored != fresh:
        numbers = isinstance(stored, float) and isinstance(fresh, float)
        if not (numbers and math.isclose(stored, fresh, rel_tol=TOLERANCE, abs_tol=1e-12)):
            yield f"{path} is {stored!r}, but a fresh run gives {fresh!r}."


def _compare_draws(stored: PSA, fresh: PSA) -> Iterator[str]:
    def arrays(psa: PSA) -> dict[Any, xr.DataArray]:
        return {"cost": psa.cost, "effect": psa.effect} | {
            f"parameter {name}": each for name, each in psa.parameters.items()
        }

    old, new = arrays(stored), arrays(fresh)
    for name in old | new:
        same = name in old and name in new and old[name].shape == new[name].shape
        if same and new[name].dtype.kind == "f":
            same = np.allclose(old[name].values, new[name].values, rtol=TOLERANCE, atol=1e-12)
        elif same:
            same = np.array_equal(old[name].values, new[name].values)
        if not same:
            yield f"{store.FILE_NAME}: the draws of {name} differ from those of a fresh run."
