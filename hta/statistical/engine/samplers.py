"""One run of MCMC: nutpie's NUTS where there are gradients, and PyMC's own samplers where there are not.

A run is a Dataset of `points` (chain, draw, coordinate), unconstrained, and statistics of each transition.
"""

import logging
import os
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow
import pymc as pm
import xarray as xr
from tqdm.auto import tqdm

from ...core.arguments import hidden
from ...core.errors import InputError, listing
from .arrays import Program, stabilised
from .compat import nutpie_core, start_nutpie
from .structure import Structure

STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
}


@dataclass(frozen=True)
class Plan:
    """The settings of one run. Each chain keeps `length` draws, one in every `thin`."""

    seed: int
    chains: int
    length: int
    tune: int
    target_accept: float
    low_rank: bool
    thin: int = 1


def sample(
    structure: Structure, start: Sequence[np.ndarray], plan: Plan, progress: bool | None
) -> xr.Dataset:
    from .native import NoGradientError, kernel

    if all(each.dtype == "float64" for each in structure.values):
        try:
            with tqdm(desc="Compiling", bar_format="{desc}…", leave=False, disable=hidden(progress)):
                code = kernel(structure.values, structure.logp_data, structure.logp, structure.density_digest)
        except NoGradientError:
            pass
        else:
            return _nuts(structure, code, start, plan, progress)
    return _stepping(structure, start, plan, progress)


def split(points: np.ndarray, start: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Rows of coordinates as draws of each variable, with the shapes and types of `start`."""
    pieces = np.split(points, np.cumsum([each.size for each in start])[:-1], axis=1)
    return [
        piece.reshape(len(points), *like.shape).astype(like.dtype)
        for piece, like in zip(pieces, start, strict=True)
    ]


def _nuts(
    structure: Structure, code: Any, start: Sequence[np.ndarray], plan: Plan, progress: bool | None
) -> xr.Dataset:
    from .native import copy_address

    core = nutpie_core()
    centre = np.concatenate([each.ravel() for each in start])
    table, fixed = code.table(start, [each.get_value(borrow=True) for each in structure.logp_data])

    def starting_point(seed: int) -> np.ndarray:
        """A point within 1 of the centre, or nearer if the density is finite only there."""
        rng = np.random.default_rng(seed)
        for reach in np.geomspace(1, 1e-6, 200):
            point = centre + rng.uniform(-reach, reach, centre.size)
            if code.is_finite(point, table):
                break
        return point

    if not code.is_finite(starting_point(plan.seed), table):
        raise _cannot_start(structure, start)
    sizes = {"coordinate": centre.size}
    model = core.PyMcModel(
        core.LogpFunc(code.address, table.ctypes.data, (code, table, fixed)),
        core.ExpandFunc(centre.size, centre.size, copy_address(), table.ctypes.data, table),
        core.PyVariable.new_variables(
            ["points"], ["float64"], [(centre.size,)], sizes, {"points": ("coordinate",)}
        ),
        centre.size,
        sizes,
        {},
        starting_point,
        None,
    )
    settings = (core.PyNutsSettings.LowRank if plan.low_rank else core.PyNutsSettings.Diag)(plan.seed)
    settings.num_tune, settings.num_draws = plan.tune, plan.length * plan.thin
    settings.num_chains, settings.target_accept = plan.chains, plan.target_accept
    settings.store_divergences = True
    cores = min(plan.chains, os.cpu_count() or 1)
    total = plan.chains * (plan.tune + plan.length * plan.thin)
    with tqdm(desc="Sampling", total=total, unit="draw", leave=False, disable=hidden(progress)) as bar:
        report = (
            core.ProgressType.none()
            if bar.disable
            else core.ProgressType.template_callback(
                100, "{{ total_finished_draws }}", cores, lambda done: bar.update(int(done) - bar.n)
            )
        )
        began = time.process_time()
        sampler = start_nutpie(settings, cores, model, report)
        try:
            sampler.wait(None)
        except BaseException:
            with suppress(Exception):
                sampler.abort()  # its threads must not outlive the table
            raise
        draws, transitions = sampler.take_results().get_arrow_trace()
        seconds = time.process_time() - began

    def column(batches: Any, name: str) -> np.ndarray:
        chains = (pyarrow.array(each.column(name)).slice(plan.tune) for each in batches)
        return np.stack([(each.flatten() if name == "points" else each).to_numpy(False) for each in chains])

    statistics = {ours: column(transitions, theirs) for theirs, ours in STATISTICS.items()}
    # A trajectory that meets a hard bound is turned back, which biases nothing. It has no end point.
    ended = [pyarrow.array(each.column("divergence_end")).is_valid()[plan.tune :] for each in transitions]
    statistics["diverging"] &= np.stack([each.to_numpy(False) for each in ended])
    points = column(draws, "points").reshape(plan.chains, -1, centre.size)
    return _run(points, statistics, plan, "NUTS (nutpie)", seconds)


def _stepping(
    structure: Structure, start: Sequence[np.ndarray], plan: Plan, progress: bool | None
) -> xr.Dataset:
    # The same variables, but only those that need MCMC. Copying a model would rebuild them all.
    part = object.__new__(type(structure.model))
    observed = [each for each in structure.terms if each in structure.observed]
    potentials = [each for each in structure.terms if each not in observed]
    vars(part).update(
        vars(structure.model),
        free_RVs=structure.sampled,
        observed_RVs=observed,
        potentials=potentials,
        deterministics=[],
    )
    vars(part).pop("_cache", None)
    names = [each.name for each in structure.values]
    began = time.process_time()
    log = logging.getLogger("pymc")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with part, warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            kinds, _ = pm.sampling.mcmc.assign_step_methods(part)[::-1]
            result = pm.sample(
                plan.length * plan.thin,
                tune=max(plan.tune, 1000),
                chains=plan.chains,
                cores=1,
                random_seed=plan.seed,
                nuts_sampler="pymc",
                progressbar=not tqdm(disable=hidden(progress), leave=False).disable,
                compute_convergence_checks=False,
                idata_kwargs={"include_transformed": True},
                **({"nuts": {"target_accept": plan.target_accept}} if pm.NUTS in kinds else {}),
            )
    except pm.exceptions.SamplingError as error:
        raise _cannot_start(structure, start) from error
    finally:
        log.setLevel(level)
    shape = plan.chains, plan.length * plan.thin
    points = np.concatenate(
        [result["posterior"][name].values.reshape(*shape, -1) for name in names], axis=2, dtype=float
    )
    transitions = result["sample_stats"]
    diverging = transitions["diverging"].values if "diverging" in transitions else np.zeros(shape, bool)
    sampler = " and ".join(sorted(each.__name__ for each in kinds)) + " (PyMC)"
    return _run(points, {"diverging": diverging}, plan, sampler, time.process_time() - began)


def _run(
    points: np.ndarray, statistics: dict[str, np.ndarray], plan: Plan, sampler: str, seconds: float
) -> xr.Dataset:
    kept = {name: (("chain", "draw"), values[:, :: plan.thin]) for name, values in statistics.items()}
    attrs = {"sampler": sampler, "divergences": int(statistics["diverging"].sum()), "seconds": seconds}
    return xr.Dataset(
        kept | {"points": (("chain", "draw", "coordinate"), points[:, :: plan.thin].copy())}, attrs=attrs
    )


def _cannot_start(structure: Structure, start: Sequence[np.ndarray]) -> InputError:
    parts = structure.sampled + structure.terms
    terms = Program(structure.values, stabilised(structure.model.logp(parts, sum=False)))(*start)
    impossible = [
        each.name for each, values in zip(parts, terms, strict=True) if not np.isfinite(values).all()
    ]
    cause = f"the log density of {listing(impossible)}" if impossible else "the gradient of the log density"
    return InputError(
        f"Sampling cannot start: {cause} is not finite at the starting values. Check that the data are "
        "possible under the model (no NaN, no count above its total), or give its variables an initval."
    )
