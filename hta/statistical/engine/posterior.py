"""Sampling until the chains can be trusted."""

from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import partial

import numpy as np
import xarray as xr
from pymc.distributions.simulator import SimulatorRV
from pymc.logprob.utils import ParameterValueError

from ...core.errors import InputError, listing
from ..convergence import Convergence
from ..reuse import reused
from ..streams import stream
from .arrays import Program, lowered
from .fingerprint import digest
from .forward import Draws, ForwardSampler
from .samplers import Plan, sample, split
from .structure import Structure

ATTEMPTS = 4
MOST_THINNING = 16
HOPELESS_R_HAT = 1.1
HOPELESS_DIVERGENCES = 50


@dataclass(frozen=True, eq=False)
class Sampled:
    """The last run, the variables at its draws (chains end to end), and the CPU seconds of all runs."""

    run: xr.Dataset
    arrays: Draws
    convergence: Convergence
    plan: Plan
    attempts: int
    seconds: float


def explore(
    consequences: ForwardSampler, plan: Plan, seed: int, *, retry: bool, progress: bool | None
) -> Sampled:
    """Run `plan` and, while the chains have not converged, more careful and longer ones."""
    structure = consequences.structure
    _refuse_improper(structure)
    start = _checked_start(structure, seed)
    data = [each.get_value(borrow=True) for each in structure.logp_data]
    kinds = [type(each.owner.op).__name__ for each in structure.sampled]
    plain = all(isinstance(each, np.ndarray) for each in data)
    problem = (
        digest(structure.density_digest, kinds, data, start) if structure.density_digest and plain else None
    )
    informed = structure.informed()
    seeds = stream(seed, structure.stream_label)
    seconds = 0.0
    for attempt in range(1, ATTEMPTS + 1):
        plan = replace(plan, seed=int(seeds.integers(2**62)))
        run = reused(
            problem and digest(problem, astuple(plan)), partial(sample, structure, start, plan, progress)
        )
        seconds += run.attrs["seconds"]
        draws = plan.chains * plan.length
        sampled = structure.constrained(split(run["points"].values.reshape(draws, -1), start))
        arrays = consequences.completed(sampled, draws, seed)
        by_chain = {
            name: arrays[name].reshape(plan.chains, plan.length, *arrays[name].shape[1:]) for name in informed
        }
        convergence = Convergence.of(by_chain, int(run.attrs["divergences"]), run.attrs["sampler"])
        far_off = convergence.r_hat > HOPELESS_R_HAT or convergence.divergences > HOPELESS_DIVERGENCES
        hopeless = far_off and attempt == ATTEMPTS - 1
        if convergence.passed or hopeless or not retry or attempt == ATTEMPTS:
            break
        plan = _harder(plan, convergence, run.sizes["coordinate"])
    return Sampled(run, arrays, convergence, plan, attempt, seconds)


def _harder(plan: Plan, found: Convergence, coordinates: int) -> Plan:
    """Smaller steps against divergences; against slow mixing, a longer run that also learns correlations."""
    plan = replace(plan, tune=max(plan.tune, min(2 * plan.tune, 2000)))
    if found.divergences:
        plan = replace(plan, target_accept=1 - (1 - plan.target_accept) / 5)
    if not found.mixed:
        correlated = not found.divergences and found.effective_draws < 200 and coordinates > 1
        plan = replace(plan, thin=min(3 * plan.thin, MOST_THINNING), low_rank=plan.low_rank != correlated)
    return plan


def _checked_start(structure: Structure, seed: int) -> list[np.ndarray]:
    """The starting point, once NumPy has tried the density there: compiled code checks no index."""
    try:
        start = structure.start(seed)
        with suppress(ParameterValueError):
            Program(structure.values, lowered([structure.logp]))(*start)
    except (IndexError, ValueError) as error:
        raise InputError(
            f"The model cannot be evaluated: {str(error).splitlines()[0]}\n"
            "Check that its data, indexes and coords fit each other."
        ) from error
    return start


def _refuse_improper(structure: Structure) -> None:
    if simulated := [
        each.name for each in structure.terms if each.owner and isinstance(each.owner.op, SimulatorRV)
    ]:
        raise InputError(f"{listing(simulated)} is simulated and has no density. Use hta.calibration.abc.")
    held = structure.reaching(structure.terms)
    flat = [
        each.name
        for each in structure.sampled
        if each not in held and type(each.owner.op).__name__.endswith("FlatRV")
    ]
    if flat:
        raise InputError(
            f"{listing(flat)} has a flat prior and no data, so no distribution. Give it a proper prior."
        )
