"""From a PyMC model to θ. PyMC itself is loaded only when a model is fitted."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..core.arguments import count
from ..core.collector import collecting_rarely
from ..core.convergence import faults, is_helper
from ..core.draws import MAX_DRAWS
from ..core.errors import ConvergenceError, InputError, ModelWarning, listing
from ..core.origin import Origin, attach_all
from .built_in import BuiltInModel, is_model
from .runs import Plan
from .streams import DEFAULT_DRAWS

if TYPE_CHECKING:
    from .engine.densities import Densities
    from .engine.forward import ForwardSampler
    from .engine.structure import Structure
    from .mcmc.posterior import Sampled

USUAL_SAMPLER_SETTINGS = {"tune": 500, "target_accept": 0.9, "low_rank": False}
# Fewer draws than this cannot show that the chains have converged.
FEWEST_DIAGNOSED = 4_000
MOST_CHAINS = 64


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A model with its draws. The record of each variable in θ points here, but only in this process."""

    model: Any
    settings: Mapping[str, Any]  # as they were asked for, so `hta.fit(model, **settings)` repeats the fit
    posterior: xr.Dataset  # θ, with the helper variables whose names start with "_"
    structure: "Structure"  # the model's variables and data as they were fitted
    forward: "ForwardSampler"
    sampled: "Sampled | None"  # the last run of MCMC, if the model needed any

    @cached_property
    def theta(self) -> xr.Dataset:
        """The draws that users see, each variable with its record."""
        theta = self.posterior.drop_vars([name for name in self.posterior.data_vars if is_helper(name)])
        unused = [dim for dim in theta.indexes if all(dim not in each.dims for each in theta.values())]
        return attach_all(theta.drop_vars(unused), self._origins())

    @cached_property
    def evidence(self) -> Any:
        """A built-in model's data and settings as they were fitted. Other models have None."""
        if not isinstance(self.model, BuiltInModel):
            return None
        with self.structure.using_data():
            return self.model.current_evidence()

    @property
    def sampling_seconds(self) -> float:
        """CPU seconds of MCMC alone, with warm-up and every attempt; 0 if the runs were reused."""
        return self.sampled.seconds if self.sampled else 0.0

    @cached_property
    def densities(self) -> "Densities":
        from .engine.densities import Densities

        return Densities(self.forward)

    @cached_property
    def inference_data(self) -> Any:
        """The whole of the last run as an ArviZ result, with sampler statistics and the observed data."""
        from .engine.compat import arviz_result
        from .mcmc.posterior import by_chain

        structure = self.structure
        groups = {"posterior": self.posterior.drop_vars("chain", errors="ignore").expand_dims(chain=[0])}
        if self.sampled:
            plan = self.sampled.plan
            dims = ("chain", "draw")
            labels = {"chain": np.arange(plan.chains), "draw": np.arange(plan.length)}
            chains = {name: by_chain(values, plan) for name, values in self.sampled.arrays.items()}
            groups["posterior"] = structure.labelled(chains, dims).assign_coords(labels)
            statistics = {name: (dims, values) for name, values in self.sampled.run.statistics.items()}
            groups["sample_stats"] = xr.Dataset(statistics, labels)
        if structure.observed:
            groups["observed_data"] = structure.observed_data()
        return arviz_result(groups)

    def refit(self, data: Mapping[str, Any] | None = None, **settings: Any) -> xr.Dataset:
        """θ under other `pm.Data` values or settings. Nothing compiles, and the model is left as it was."""
        with self.structure.using_data(data):
            return fit(self.model, **{**self.settings, **settings})

    def _origins(self) -> dict[str, Origin]:
        from .engine.variables import descriptions

        built_in = isinstance(self.model, BuiltInModel)
        source = self.settings["source"] or (self.model.source if built_in else BuiltInModel.source)
        diagnostics = {}
        if self.sampled:
            # Draws taken from a longer run are worth no more than their number.
            draws = self.settings["draws"]
            diagnostics = self.sampled.convergence.by_variable(draws if draws < FEWEST_DIAGNOSED else np.inf)
        return {
            name: replace(
                self.model.origin(name) if built_in else Origin(),
                distribution=description,
                source=source,
                diagnostics=diagnostics.get(name),
                fit=self,
            )
            for name, description in descriptions(self.structure).items()
            if not is_helper(name)
        }

    def __repr__(self) -> str:
        return f"Fit of {listing(self.theta.data_vars)}"


@collecting_rarely()
def fit(
    model: Any,
    *,
    seed: int = 1,
    draws: int = DEFAULT_DRAWS,
    chains: int = 4,
    tune: int | None = None,
    target_accept: float | None = None,
    low_rank: bool | None = None,
    observed: bool = True,
    check: bool = True,
    source: str | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """What do the data say of a model's parameters? This gives θ, joint draws from their posterior.

    Variables that data inform are sampled by Markov chain Monte Carlo (MCMC), with the No-U-Turn sampler
    (Hoffman and Gelman 2014) where there are gradients. The rest are drawn forward from their priors.

    The chains pass with R-hat at most 1.01, bulk and tail effective sample sizes of at least 400 (Vehtari and
    others 2021), and no more than stray divergences. Otherwise up to three more careful runs follow.

    If the fast sampler fails, as it may under a new version of a library, PyMC's own is used with a warning.

    Args:
        model: A PyMC model: your own, or one from a builder such as `hta.survival_model`.
        seed: Fixes the random numbers.
        draws: The number of draws in θ, over all chains.
        chains: The number of chains.
        tune: Warm-up draws for each chain in the first run. It is 500 unless a built-in model asks for more.
        target_accept: The first run's acceptance rate, likewise 0.9. Higher means smaller steps.
        low_rank: Whether the first run adapts to correlations between the parameters, likewise False.
        observed: False leaves the likelihood out, which gives draws from the prior.
        check: False returns the first run as it is, converged or not, for inspection.
        source: A citation for reports.
        progress: Whether to show a bar. By default one shows in a terminal or notebook.

    Returns:
        The free variables and Deterministics over `draw`, except those whose names start with "_".

    Raises:
        ConvergenceError: If no run converges. It names the parameters and a remedy.

    Examples:
        With a uniform prior, 12 events among 40 people give a posterior mean of 13 / 42 = 0.31.

        >>> trial = pd.DataFrame({"events": [12], "n": [40]})  # invented
        >>> theta = hta.fit(hta.models.proportions(trial))
        >>> round(float(theta["p"].mean()), 1)
        0.3
    """
    if not is_model(model):
        raise InputError(
            f"hta.fit takes a PyMC model, not {type(model).__name__}. For other evidence use hta.combine."
        )
    from .engine.forward import ForwardSampler
    from .engine.structure import Structure
    from .mcmc.posterior import sample_posterior
    from .mcmc.samplers import Sampler

    draws = count("draws", draws, most=MAX_DRAWS)
    chains = count("chains", chains, most=MOST_CHAINS)
    sampler_settings = _sampler_settings(model, tune=tune, target_accept=target_accept, low_rank=low_rank)
    structure = Structure(model, observed=observed)
    if not structure.free + structure.deterministics:
        raise InputError("The model has no free variables or Deterministics, so there is nothing to draw.")
    forward = ForwardSampler(structure)

    sampled = None
    if structure.sampled:
        plan = Plan(0, chains, _chain_length(draws, chains), **sampler_settings)
        sampled = sample_posterior(Sampler(structure, progress), forward, plan, seed, retry=check)
        kept = np.arange(draws) * (chains * plan.length) // draws  # evenly spaced among those sampled
        posterior = structure.labelled({name: values[kept] for name, values in sampled.arrays.items()})
        posterior = posterior.assign_coords(draw=np.arange(draws), chain=("draw", kept // plan.length))
        if check and not sampled.convergence.passed:
            raise _not_converged(posterior, sampled, structure)
    else:
        posterior = structure.labelled(forward.all_variables({}, draws, seed))
        posterior = posterior.assign_coords(draw=np.arange(draws))

    settings = {
        "seed": seed,
        "draws": draws,
        "chains": chains,
        **sampler_settings,
        "observed": observed,
        "check": check,
        "source": source,
    }
    # The user gets a copy, so that changing it cannot change the fit.
    return Fit(model, settings, posterior, structure, forward, sampled).theta.copy(deep=True)


def fit_those_that_converge(
    models: Mapping[str, Any], **settings: Any
) -> tuple[dict[str, xr.Dataset], dict[str, str]]:
    """For a comparison: the θ of each model that converges, and the reason for each that does not."""
    fits = {}
    failed = {}
    for label, model in models.items():
        try:
            fits[label] = fit(model, **settings)
        except ConvergenceError as error:
            failed[label] = str(error)
            if len(failed) == len(models):
                raise
            message = f"Model {label!r} is left out of the comparison. {error}"
            warnings.warn(message, ModelWarning, stacklevel=3)
    return fits, failed


def _chain_length(draws: int, chains: int) -> int:
    """The draws to sample in each chain: those asked for, or a multiple that is enough to diagnose."""
    asked = ceil(draws / chains)
    multiple = ceil(FEWEST_DIAGNOSED / draws)
    return min(multiple * asked, max(asked, FEWEST_DIAGNOSED))


def _sampler_settings(model: Any, **asked: Any) -> dict[str, Any]:
    """The user's settings come before a built-in model's, and those before the usual ones."""
    settings: dict[str, Any] = dict(USUAL_SAMPLER_SETTINGS)
    if isinstance(model, BuiltInModel):
        settings |= model.sampler_settings()
    settings |= {name: value for name, value in asked.items() if value is not None}
    if not 0 < settings["target_accept"] < 1:
        raise InputError(f"target_accept must lie between 0 and 1, not {settings['target_accept']!r}.")
    return settings | {"tune": count("tune", settings["tune"], least=50, most=1_000_000)}


def _not_converged(posterior: xr.Dataset, sampled: "Sampled", structure: "Structure") -> ConvergenceError:
    remedy = _remedy(structure, diverged=sampled.convergence.diverged)
    return ConvergenceError(
        f"The model has not converged in {sampled.attempts} attempts. "
        f"{faults(posterior, sampled.convergence)} {remedy} "
        "To inspect the chains, use hta.inference_data(hta.fit(model, check=False))."
    )


def _remedy(structure: "Structure", *, diverged: bool) -> str:
    """What the user can do about it in this model."""
    if isinstance(structure.model, BuiltInModel):
        return structure.model.convergence_advice()
    if not diverged:
        return (
            "The data may not identify these parameters, or the posterior may have several modes: give "
            "them more informative priors, remove redundant ones, or order interchangeable ones. If R-hat "
            "is near 1, ask for more draws."
        )
    centred = structure.centred_effects()
    if centred:
        return (
            f"Write {listing(centred)} in non-centred form (effect = mean + sd × z, with z standard normal), "
            "or give the standard deviation a more informative prior."
        )
    return (
        "The posterior bends sharply somewhere, as it does where a vague prior meets few data. Narrow the "
        "priors to plausible values, and centre and scale any covariates."
    )
