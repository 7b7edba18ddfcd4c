"""Runs of `pm.sample`, for when the fast sampler has failed or the density has no gradient."""

import logging
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from tqdm.auto import tqdm

from ...core.arguments import Floats
from ..engine.arrays import Program, gradient, stabilised, with_plain_inputs
from ..engine.compat import partial_model, step_methods
from ..engine.starting import cannot_start, jittered
from ..engine.structure import Structure
from ..runs import Plan, Run, flatten, sampling_bar, unflatten

# PyMC's samplers adapt more slowly than nutpie's.
SHORTEST_WARM_UP = 1_000

# PyMC calls it a divergence when a trajectory meets a hard bound, where the log density is −∞. Such a
# trajectory is only turned back, which biases nothing. The log density there is given as minus this number
# instead, which has the same effect but can be recognised afterwards as the error in the energy.
HARD_BOUND = np.float64(1e300)

# ArviZ's name for each statistic of a transition of the No-U-Turn sampler (NUTS), and PyMC's.
NUTS_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "model_logp",
    "tree_depth": "depth",
    "n_steps": "tree_size",
    "step_size": "step_size",
}


class PyMCNuts:
    """PyMC's NUTS in place of the fast sampler.

    It is given the very log density that the fast sampler compiles, as a model with one flat variable, so
    the two cannot differ in what they sample.

    Raises:
        NoGradientError: If the density cannot be differentiated.
    """

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.inputs, outputs = with_plain_inputs(structure.values, [structure.logp])
        (self.logp,) = stabilised(outputs)
        self.logp_and_gradient = Program(self.inputs, [self.logp, *gradient(self.logp, self.inputs)])

    def run(self, start: Sequence[np.ndarray], plan: Plan, progress: bool | None) -> Run:
        """One run, with chains that start near `start`."""
        began = time.process_time()
        recorder = _sample(
            self._flat_model(start),
            ["point"],
            plan,
            progress,
            initvals=[{"point": point} for point in self._starting_points(start, plan)],
            # A full mass matrix learns correlations, as nutpie's low-rank one does.
            init="adapt_full" if plan.low_rank else "adapt_diag",
            nuts={"target_accept": plan.target_accept},
        )
        seconds = time.process_time() - began
        statistics = {name: recorder.statistic(pymc_name) for name, pymc_name in NUTS_STATISTICS.items()}
        statistics["diverging"] &= recorder.statistic("max_energy_error") != HARD_BOUND
        return Run.thinned(recorder.points(), statistics, plan.thin, "NUTS (PyMC)", seconds)

    def _flat_model(self, start: Sequence[np.ndarray]) -> pm.Model:
        """A model whose only variable is the point, and whose log density is ours."""
        with pm.Model(model=None) as model:
            point = pm.Flat("point", shape=flatten(start).size)
            pieces = {}
            first = 0
            for variable, example in zip(self.inputs, start, strict=True):
                piece = point[first : first + example.size].reshape(example.shape)
                pieces[variable] = variable.type.filter_variable(piece)
                first += example.size
            logp = graph_replace(self.logp, pieces, strict=False)
            pm.Potential("density", pt.switch(pt.eq(logp, -np.inf), -HARD_BOUND, logp))
        return model

    def _starting_points(self, start: Sequence[np.ndarray], plan: Plan) -> list[Floats]:
        """A point for each chain, chosen as for the fast sampler."""

        def is_finite(point: Floats) -> bool:
            values = [each[0, ...] for each in unflatten(point[None], start)]
            return all(np.isfinite(each).all() for each in self.logp_and_gradient(*values))

        points = []
        for chain in range(plan.chains):
            point = jittered(flatten(start), is_finite, plan.seed + chain)
            if not is_finite(point):
                raise cannot_start(self.structure, start)
            points.append(point)
        return points


def run_step_methods(
    structure: Structure, start: Sequence[np.ndarray], plan: Plan, progress: bool | None
) -> Run:
    """One run of the step methods that PyMC assigns, such as Gibbs sampling for a discrete variable."""
    observed = [each for each in structure.terms if each in structure.observed]
    potentials = [each for each in structure.terms if each not in observed]
    model = partial_model(structure.model, structure.sampled, observed, potentials)
    names = [each.name for each in structure.values]

    began = time.process_time()
    with structure.wide_integers():
        methods = step_methods(model)
        options = {"nuts": {"target_accept": plan.target_accept}} if pm.NUTS in methods else {}
        try:
            recorder = _sample(model, names, plan, progress, **options)
        except pm.exceptions.SamplingError as error:
            raise cannot_start(structure, start) from error
    seconds = time.process_time() - began

    sampler = " and ".join(sorted(method.__name__ for method in methods)) + " (PyMC)"
    statistics = {"diverging": recorder.statistic("diverging", default=False)}
    return Run.thinned(recorder.points(), statistics, plan.thin, sampler, seconds)


class _InterruptedError(Exception):
    """Carries a user's interruption out through `pm.sample`, which would catch a KeyboardInterrupt."""


class _Recorder:
    """The callback of `pm.sample`, which keeps each draw after warm-up and moves the progress bar.

    It also notices an interruption. PyMC answers Ctrl-C by cutting one chain short and starting the next.
    """

    def __init__(self, names: Sequence[str], chains: int, draws_per_chain: int, bar: tqdm) -> None:
        self.names = names
        self.chains = chains
        self.draws_per_chain = draws_per_chain  # with warm-up
        self.bar = bar
        self.finished_draws = 0
        self._points: list[Floats] = []
        self._statistics: list[Mapping[str, Any]] = []

    def __call__(self, trace: Any, draw: Any) -> None:
        if draw.chain != self.finished_draws // self.draws_per_chain:
            raise _InterruptedError
        self.finished_draws += 1
        self.bar.update()
        if not draw.tuning:
            self._points.append(flatten([draw.point[name] for name in self.names]))
            self._statistics.append({name: value for step in draw.stats for name, value in step.items()})

    @property
    def is_complete(self) -> bool:
        return self.finished_draws == self.chains * self.draws_per_chain

    def points(self) -> Floats:
        """By chain, draw and coordinate."""
        points = np.array(self._points)
        return points.reshape(self.chains, -1, points.shape[1])

    def statistic(self, name: str, default: Any = np.nan) -> np.ndarray:
        """By chain and draw, with `default` if no step method reports it."""
        return np.reshape([each.get(name, default) for each in self._statistics], (self.chains, -1))


def _sample(
    model: pm.Model, names: Sequence[str], plan: Plan, progress: bool | None, **options: Any
) -> _Recorder:
    """Run `pm.sample`, one chain after another, and record the unconstrained variables that are named."""
    tune = max(plan.tune, SHORTEST_WARM_UP)
    draws_per_chain = tune + plan.unthinned_length
    with sampling_bar(plan.chains * draws_per_chain, progress) as bar, model, _quietly():
        recorder = _Recorder(names, plan.chains, draws_per_chain, bar)
        try:
            pm.sample(
                plan.unthinned_length,
                tune=tune,
                chains=plan.chains,
                cores=1,
                random_seed=plan.seed,
                nuts_sampler="pymc",
                callback=recorder,
                progressbar=False,
                compute_convergence_checks=False,
                discard_tuned_samples=False,  # or else it fails when interrupted in the warm-up
                **options,
            )
        except _InterruptedError:
            raise KeyboardInterrupt from None
    if not recorder.is_complete:
        raise KeyboardInterrupt
    return recorder


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back PyMC's running commentary. `hta.fit` makes its own checks of the result."""
    log = logging.getLogger("pymc")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            warnings.filterwarnings("ignore", ".*is an experimental feature")
            warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")
            yield
    finally:
        log.setLevel(level)
