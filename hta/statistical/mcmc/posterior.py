"""Sampling until the chains can be trusted."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.convergence import MOST_DIVERGENT_SHARE, Convergence
from ..engine.forward import Draws, ForwardSampler
from ..engine.starting import checked_start
from ..engine.structure import Structure
from ..runs import Plan, Run, unflatten
from ..streams import stream
from .samplers import Sampler

MOST_ATTEMPTS = 4
LONGEST_WARM_UP = 2_000
MOST_THINNING = 16
# With fewer effective draws than this, and no divergences, correlation is the likely cause.
VERY_FEW_EFFECTIVE = 200
# Above this share of the transitions, slightly smaller steps would not end the divergences.
MANY_DIVERGENT = 0.005
# Steps this small follow any part of a posterior that matters. The few transitions that still diverge have
# run into a steep edge, as where a survival curve would fall before the end of a follow-up with no events.
ACCEPTANCE_OF_SMALLEST_STEPS = 0.999
# Beyond these, the last and longest attempt is not worth its time.
HOPELESS_R_HAT = 1.1
HOPELESS_DIVERGENCES = 50


@dataclass(frozen=True, eq=False)
class Sampled:
    """The outcome of MCMC: the last run, whether or not it converged."""

    run: Run
    arrays: Draws  # every free variable and Deterministic at the run's draws, with the chains end to end
    convergence: Convergence
    plan: Plan
    attempts: int
    seconds: float  # of CPU time, in all the attempts
    has_gradient: bool  # False if PyMC's step methods had to be used


def sample_posterior(
    sampler: Sampler, forward: ForwardSampler, plan: Plan, seed: int, *, retry: bool
) -> Sampled:
    """Run `plan` and, if `retry`, more careful and longer ones while the chains have not converged.

    Each run has its own seed, which follows from `seed` and replaces the one in `plan`.
    """
    structure = sampler.structure
    start = checked_start(structure, seed)
    informed = structure.informed_names()
    seeds = stream(seed, structure.stream_label)
    draws = plan.chains * plan.length

    seconds = 0.0
    for attempt in range(1, MOST_ATTEMPTS + 1):
        plan = replace(plan, seed=int(seeds.integers(2**62)))
        run = sampler.run(start, plan)
        seconds += run.seconds

        unconstrained = unflatten(run.points.reshape(draws, -1), start)
        arrays = forward.all_variables(structure.constrained(unconstrained), draws, seed)
        chains = {name: by_chain(arrays[name], plan) for name in informed}
        convergence = Convergence.of(chains, run.divergences, _most_divergences(structure, plan), run.sampler)
        if convergence.passed or not retry or not _is_worth_retrying(convergence, attempt):
            break
        plan = _more_careful(plan, convergence, coordinates=run.points.shape[2])
    return Sampled(run, arrays, convergence, plan, attempt, seconds, sampler.has_gradient)


def by_chain(values: np.ndarray, plan: Plan) -> np.ndarray:
    """A variable's draws, which have the chains end to end, over (chain, draw, ...)."""
    return values.reshape(plan.chains, plan.length, *values.shape[1:])


def _most_divergences(structure: Structure, plan: Plan) -> float:
    """How many divergences in a run count as strays."""
    if structure.centred_effects():
        # Here they mark the neck of a funnel, which the chains miss however seldom they diverge.
        return 1
    if plan.target_accept >= ACCEPTANCE_OF_SMALLEST_STEPS:
        return MANY_DIVERGENT * plan.transitions
    return MOST_DIVERGENT_SHARE * plan.transitions


def _is_worth_retrying(convergence: Convergence, attempts_made: int) -> bool:
    attempts_left = MOST_ATTEMPTS - attempts_made
    if attempts_left == 1:
        hopeless = convergence.r_hat > HOPELESS_R_HAT or convergence.divergences > HOPELESS_DIVERGENCES
        return not hopeless
    return attempts_left > 0


def _more_careful(plan: Plan, convergence: Convergence, coordinates: int) -> Plan:
    """The plan for the next attempt: smaller steps against divergences, a longer run against slow mixing."""
    if plan.tune < LONGEST_WARM_UP:
        plan = replace(plan, tune=min(2 * plan.tune, LONGEST_WARM_UP))
    if convergence.diverged:
        are_many = convergence.divergences > MANY_DIVERGENT * plan.transitions
        plan = replace(plan, target_accept=1 - (1 - plan.target_accept) / (25 if are_many else 5))
    if not convergence.mixed:
        plan = replace(plan, thin=min(3 * plan.thin, MOST_THINNING))
        very_slow = convergence.effective_draws < VERY_FEW_EFFECTIVE
        if very_slow and not convergence.diverged and coordinates > 1:
            # Adapting to correlations usually cures this. If it was on, it may be the cause.
            plan = replace(plan, low_rank=not plan.low_rank)
    return plan
