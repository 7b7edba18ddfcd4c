"""Whether the draws of Markov chain Monte Carlo (MCMC) can be trusted."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.arguments import Floats
from ..core.draws import element_names
from ..core.errors import listing
from ..core.origin import Diagnostics, origin_of
from ..core.psa import parameters_from
from .chains import mixing

MOST_R_HAT = 1.01
# Among a builder's hundreds of helper variables, one would pass the usual limit by chance.
MOST_HELPER_R_HAT = 1.05
FEWEST_EFFECTIVE = 400
LARGEST_R_HAT = 1e6  # stuck chains give infinity, which JSON cannot hold
STATISTICS = ("r_hat", "ess_bulk", "ess_tail")


@dataclass(frozen=True)
class Convergence:
    """The diagnostics of one run of MCMC.

    For each variable, `statistics` has a row each for R-hat and the bulk and tail effective sample sizes, and
    a column for each scalar. A constant's column is NaN, and counts for nothing below.
    """

    statistics: Mapping[str, Floats]
    divergences: int
    sampler: str
    chains: int

    @classmethod
    def of(cls, posterior: Mapping[str, np.ndarray], divergences: int, sampler: str) -> "Convergence":
        """Diagnose arrays of (chain, draw, ...)."""
        chains = max(map(len, posterior.values()), default=0)
        statistics = {name: mixing(values) for name, values in posterior.items()}
        return cls(statistics, divergences, sampler, chains)

    @property
    def r_hat(self) -> float:
        """The largest R-hat."""
        largest = 1.0
        for r_hat, _, _ in self.statistics.values():
            largest = np.fmax.reduce(r_hat, initial=largest)
        return largest

    @property
    def effective_draws(self) -> float:
        """The smallest effective sample size, bulk or tail."""
        smallest = np.inf
        for _, bulk, tail in self.statistics.values():
            smallest = np.fmin.reduce(np.fmin(bulk, tail), initial=smallest)
        return smallest

    @property
    def mixed(self) -> bool:
        """Whether the chains agree, and are worth enough independent draws."""
        for name, (r_hat, _, _) in self.statistics.items():
            limit = MOST_HELPER_R_HAT if is_helper(name) else MOST_R_HAT
            if (r_hat > limit).any():
                return False
        return self.effective_draws >= FEWEST_EFFECTIVE

    @property
    def passed(self) -> bool:
        """Whether the chains have mixed, with no divergences."""
        return self.mixed and not self.divergences

    def by_variable(self, most_effective: float = np.inf) -> dict[str, Diagnostics]:
        """Each variable's diagnostics, rounded for its record, and with effective sample sizes capped."""

        def rounded(values: Floats, most: float, digits: int) -> list[float | None]:
            capped = np.minimum(values, most).tolist()
            return [None if np.isnan(value) else round(value, digits) for value in capped]

        return {
            name: Diagnostics(
                self.sampler,
                self.chains,
                self.divergences,
                r_hat=rounded(r_hat, LARGEST_R_HAT, 4),
                ess_bulk=rounded(bulk, most_effective, 0),
                ess_tail=rounded(tail, most_effective, 0),
            )
            for name, (r_hat, bulk, tail) in self.statistics.items()
        }


def is_helper(name: object) -> bool:
    """Whether a variable only serves the sampler, and is left out of θ."""
    return str(name).rpartition("::")[2].startswith("_")


def diagnostics(theta: Any) -> pd.DataFrame:
    """How well did the chains converge for each parameter that was sampled by MCMC?

    The figures are read from the record that each variable carries, so stored results have them too.
    Parameters that were drawn directly, or changed or thinned since they were sampled, are not listed.

    Args:
        theta: The parameters θ, or a PSA that has them.

    Returns:
        A row for each scalar: `r_hat`, which is near 1 if the chains agree; the effective sample sizes
        `ess_bulk` and `ess_tail` (Vehtari and others 2021); and the run's `divergences`, `sampler` and
        `chains`. A constant has no R-hat or effective sample size.

    Examples:
        >>> trial = pd.DataFrame({"events": [12], "n": [40]})  # invented
        >>> table = hta.diagnostics(hta.fit(hta.models.proportions(trial)))
        >>> bool(table.loc["p", "r_hat"] <= 1.01), int(table.loc["p", "divergences"])
        (True, 0)
    """
    tables = []
    for name, values in parameters_from(theta).items():
        recorded = origin_of(values).diagnostics
        if recorded is not None:
            tables.append(pd.DataFrame(asdict(recorded), index=element_names(str(name), values)))
    columns = [*STATISTICS, "divergences", "sampler", "chains"]
    table = pd.concat(tables)[columns] if tables else pd.DataFrame(columns=columns)
    return table.astype(dict.fromkeys(STATISTICS, float)).rename_axis("parameter")


def faults(theta: xr.Dataset, convergence: Convergence) -> str:
    """What is wrong, in words, with the worst parameters first."""
    elements = []
    for name in convergence.statistics:
        elements += element_names(name, theta[name])
    statistics = np.hstack(list(convergence.statistics.values()))
    table = pd.DataFrame(statistics.T, index=elements, columns=STATISTICS)
    r_hat = table["r_hat"].sort_values(ascending=False)
    effective = table[["ess_bulk", "ess_tail"]].min(axis=1).sort_values()

    sentences = []
    too_high = r_hat[r_hat > MOST_R_HAT]
    if not too_high.empty:
        sentences.append(
            f"R-hat is above {MOST_R_HAT} (up to {too_high.iloc[0]:.3f}) for {listing(too_high.index)}."
        )
    too_few = effective[effective < FEWEST_EFFECTIVE]
    if not too_few.empty:
        sentences.append(
            f"There are fewer than {FEWEST_EFFECTIVE} effective draws (down to {too_few.iloc[0]:.0f}) "
            f"for {listing(too_few.index)}."
        )
    if convergence.divergences:
        sentences.append(
            f"{convergence.divergences:,} transitions diverged, so part of the posterior may be missed; "
            f"the slowest to mix are {listing(effective.dropna().index[:3])}."
        )
    return " ".join(sentences)
