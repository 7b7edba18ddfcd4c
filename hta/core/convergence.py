"""Whether the draws of Markov chain Monte Carlo (MCMC) can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from .arguments import Floats
from .chains import mixing
from .draws import element_names
from .errors import listing
from .origin import Diagnostics

MOST_R_HAT = 1.01
# Among a builder's hundreds of helper variables, one would pass the usual limit by chance.
MOST_HELPER_R_HAT = 1.05
FEWEST_EFFECTIVE = 400
# A sampler now and then diverges in the far tail of a sound model. To allow none would refuse fits at random.
MOST_DIVERGENT_SHARE = 0.001
LARGEST_R_HAT = 1e6  # stuck chains give infinity, which JSON cannot hold
STATISTICS = ("r_hat", "ess_bulk", "ess_tail")


@dataclass(frozen=True)
class Convergence:
    """The diagnostics of one run of MCMC.

    For each variable, `statistics` has a row each for R-hat and the bulk and tail effective sample sizes, and
    a column for each scalar. A constant's column is NaN, and counts for nothing below.

    Attributes:
        most_divergences: The number of divergences that count as strays.
        fewest_effective: The effective sample size that the run must reach.
    """

    statistics: Mapping[str, Floats]
    divergences: int
    sampler: str
    chains: int
    most_divergences: float
    fewest_effective: float = FEWEST_EFFECTIVE

    @classmethod
    def of(
        cls, posterior: Mapping[str, np.ndarray], divergences: int, most_divergences: float, sampler: str
    ) -> "Convergence":
        """Diagnose arrays of (chain, draw, ...)."""
        chains = max(map(len, posterior.values()), default=0)
        statistics = {name: mixing(values) for name, values in posterior.items()}
        return cls(statistics, divergences, sampler, chains, most_divergences)

    @property
    def most_r_hat(self) -> float:
        """The limit of R-hat. By chance alone, it exceeds 1 in inverse proportion to the effective draws."""
        return 1 + (MOST_R_HAT - 1) * FEWEST_EFFECTIVE / self.fewest_effective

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
            limit = max(MOST_HELPER_R_HAT, self.most_r_hat) if is_helper(name) else self.most_r_hat
            if (r_hat > limit).any():
                return False
        return self.effective_draws >= self.fewest_effective

    @property
    def diverged(self) -> bool:
        """Whether there are more than stray divergences."""
        return self.divergences > self.most_divergences

    @property
    def passed(self) -> bool:
        """Whether the chains have mixed, with at most stray divergences."""
        return self.mixed and not self.diverged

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
    too_high = r_hat[r_hat > convergence.most_r_hat]
    if not too_high.empty:
        sentences.append(
            f"R-hat is above {convergence.most_r_hat:.3g} (up to {too_high.iloc[0]:.3f}) "
            f"for {listing(too_high.index)}."
        )
    too_few = effective[effective < convergence.fewest_effective]
    if not too_few.empty:
        sentences.append(
            f"There are fewer than {convergence.fewest_effective:.0f} effective draws "
            f"(down to {too_few.iloc[0]:.0f}) for {listing(too_few.index)}."
        )
    if convergence.diverged:
        sentences.append(
            f"{convergence.divergences:,} transitions diverged, so part of the posterior may be missed; "
            f"the slowest to mix are {listing(effective.dropna().index[:3])}."
        )
    return " ".join(sentences)
