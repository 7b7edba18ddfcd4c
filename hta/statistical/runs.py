"""What every Markov chain Monte Carlo (MCMC) sampler is given, and what it gives back.

Samplers work on a flat *point*: every element of every sampled variable, on the unconstrained scale (the
log of a standard deviation, for example), laid end to end. Each element is one *coordinate* of the point.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm.auto import tqdm

from ..core.arguments import Floats, hidden


@dataclass(frozen=True)
class Plan:
    """The settings of one run. After `tune` warm-up draws, each chain keeps `length`, one in every `thin`."""

    seed: int
    chains: int
    length: int
    tune: int
    target_accept: float
    low_rank: bool
    thin: int = 1

    @property
    def unthinned_length(self) -> int:
        """The draws that each chain makes after its warm-up."""
        return self.length * self.thin

    @property
    def transitions(self) -> int:
        """The draws that all the chains make after their warm-up."""
        return self.chains * self.unthinned_length


@dataclass(frozen=True, eq=False)
class Run:
    """The draws of one run of MCMC, without its warm-up."""

    points: Floats  # by chain, draw and coordinate
    statistics: Mapping[str, np.ndarray]  # by chain and draw, under ArviZ's names, such as "diverging"
    divergences: int  # counted before thinning
    sampler: str
    seconds: float  # of CPU time; 0 if the run was stored by an earlier fit

    @classmethod
    def thinned(
        cls, points: Floats, statistics: Mapping[str, np.ndarray], thin: int, sampler: str, seconds: float
    ) -> "Run":
        """The run that keeps one in every `thin` of a sampler's draws."""
        return cls(
            points=points[:, ::thin].copy(),
            statistics={name: values[:, ::thin] for name, values in statistics.items()},
            divergences=int(statistics["diverging"].sum()),
            sampler=sampler,
            seconds=seconds,
        )


def flatten(arrays: Sequence[np.ndarray]) -> Floats:
    """One value of each sampled variable as a point."""
    return np.concatenate([each.ravel() for each in arrays], dtype=float)


def unflatten(points: Floats, like: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Rows of points as draws of each variable, with the shapes and types of the arrays in `like`."""
    ends = np.cumsum([each.size for each in like])
    pieces = np.split(points, ends[:-1], axis=1)
    return [
        piece.reshape(len(points), *example.shape).astype(example.dtype)
        for piece, example in zip(pieces, like, strict=True)
    ]


def sampling_bar(total_draws: int, progress: bool | None) -> tqdm:
    """The progress bar of a run."""
    return tqdm(desc="Sampling", total=total_draws, unit="draw", leave=False, disable=hidden(progress))
