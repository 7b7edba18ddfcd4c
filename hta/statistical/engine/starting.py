"""Where the chains start, and what to tell the user when they cannot."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from pymc.distributions.simulator import SimulatorRV
from pymc.logprob.utils import ParameterValueError

from ...core.arguments import Floats
from ...core.errors import InputError, listing
from .arrays import Program, stabilised, without_named_dims
from .compat import is_flat
from .structure import Structure

# How far from the centre a chain may start, on the unconstrained scale, at each try.
JITTERS = np.geomspace(1, 1e-6, 200)


def checked_start(structure: Structure, seed: int) -> list[np.ndarray]:
    """The value of each sampled variable around which the chains start, if the model can be sampled.

    NumPy tries the density there first, because compiled code does not check that an index is in range.
    """
    _require_densities(structure)
    _require_proper_priors(structure)
    try:
        start = structure.start(seed)
        density = Program(structure.values, without_named_dims([structure.logp]))
        with suppress(ParameterValueError):  # There may still be a density nearby.
            density(*start)
    except (IndexError, ValueError) as error:
        raise InputError(
            f"The model cannot be evaluated: {str(error).splitlines()[0]}\n"
            "Check that its data, indexes and coords fit each other."
        ) from error
    return start


def jittered(centre: Floats, is_finite: Callable[[Floats], bool], seed: int) -> Floats:
    """A random point within 1 of the centre, or nearer if the density is finite only there.

    If it is finite at none of the points tried, this gives the last of them.
    """
    rng = np.random.default_rng(seed)
    for jitter in JITTERS:
        point = centre + rng.uniform(-jitter, jitter, centre.size)
        if is_finite(point):
            break
    return point


def cannot_start(structure: Structure, start: Sequence[np.ndarray]) -> InputError:
    """The error for a density that is not finite at the start. It names the variables at fault."""
    variables = structure.sampled + structure.terms
    log_densities = Program(structure.values, stabilised(structure.logp_terms(variables)))(*start)
    impossible = [
        variable.name
        for variable, log_density in zip(variables, log_densities, strict=True)
        if not np.isfinite(log_density).all()
    ]
    cause = f"the log density of {listing(impossible)}" if impossible else "the gradient of the log density"
    return InputError(
        f"Sampling cannot start: {cause} is not finite at the starting values. Check that the data are "
        "possible under the model (no NaN, no count above its total), or give its variables an initval."
    )


def _require_densities(structure: Structure) -> None:
    simulated = [
        each.name for each in structure.terms if each.owner and isinstance(each.owner.op, SimulatorRV)
    ]
    if simulated:
        raise InputError(f"{listing(simulated)} is simulated and has no density. Use hta.calibration.abc.")


def _require_proper_priors(structure: Structure) -> None:
    informed = structure.free_behind(structure.terms)
    improper = [each.name for each in structure.sampled if is_flat(each) and each not in informed]
    if improper:
        raise InputError(
            f"{listing(improper)} has a flat prior and no data, so no distribution. Give it a proper prior."
        )
