"""The record of what a network model was built from."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core.arguments import Floats
from ...core.errors import unknown
from .priors import Priors

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Arms:
    """The arms of all studies, sorted by study and then by treatment.

    Counts have `events`, with `total` if they are binomial. Normal data have `mean` and `variance`; a study
    reported as contrasts has its comparator as an arm with mean 0.
    """

    study: Indices
    treatment: Indices
    values: Mapping[str, Floats]

    def __getitem__(self, name: str) -> Floats:
        return self.values[name]

    def __len__(self) -> int:
        return len(self.study)

    @property
    def starts(self) -> Indices:
        """The position of each study's first arm."""
        return np.flatnonzero(np.diff(self.study, prepend=-1))

    @property
    def biased(self) -> Indices:
        """The positions of the arms that have a stated bias."""
        return np.flatnonzero((self["bias"] != 0) | (self["bias_sd"] > 0))

    def by_study(self, values: Floats) -> Floats:
        """Sum the last axis over the arms of each study."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def of_studies(self, kept: NDArray[np.bool_]) -> "Arms":
        rows = kept[self.study]
        values = {name: each[rows] for name, each in self.values.items()}
        return Arms((np.cumsum(kept) - 1)[self.study[rows]], self.treatment[rows], values)


@dataclass(frozen=True, eq=False, kw_only=True)
class Network:
    """A network's data and settings, kept as `model.evidence`. The reference is the first treatment."""

    builder: ClassVar[str] = "hta.network_meta_analysis"

    name: str
    arms: Arms
    treatments: pd.Index
    studies: pd.Index
    left_out: Mapping[Hashable, str]  # study: why it carries no information
    family: str  # "normal", "logit", "cloglog" or "poisson"
    measure: str
    random: bool
    predictive: bool
    weights: Floats
    grades: Mapping[str, float]
    weighting: str
    covariates: pd.DataFrame  # a row for each study, less `centres`
    centres: Mapping[str, float]
    priors: Priors
    better: Literal["lower", "higher"] | None
    consistent: bool = True
    split: tuple[int, int] | None = None
    # The values of the model's `pm.Data`, by their names without the network's prefix. `build` fills them in.
    data: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def holding(self, data: Mapping[str, Any]) -> "Network":
        """This network with the weights and priors in `data`, which is what `pm.set_data` made of its own."""
        biases = {"bias": self.arms["bias"].copy(), "bias_sd": self.arms["bias_sd"].copy()}
        rows = self.arms.biased
        biases["bias"][rows], biases["bias_sd"][rows] = data["bias_mu"], data["bias_sigma"]
        arms = replace(self.arms, values={**self.arms.values, **biases})
        priors = self.priors.holding(data, effects=self.consistent)
        return replace(self, arms=arms, weights=data["weights"], priors=priors, data=data)

    @property
    def is_ratio(self) -> bool:
        """Whether effects are logarithms of ratios."""
        return self.measure.startswith("log ")

    @property
    def shown_measure(self) -> str:
        """What tables and plots show: "odds ratio" where `d` is a log odds ratio."""
        return self.measure.removeprefix("log ")

    def shown(self, effects: Any) -> Any:
        return np.exp(effects) if self.is_ratio else effects

    def variable(self, name: str) -> str:
        """The name of one of this network's variables or dimensions."""
        return prefixed(self.name, name)

    def data_name(self, key: str) -> str:
        """The name of one of `data` in the model, which hides the settings of a term that it lacks."""
        return self.variable(key if np.size(self.data[key]) or key.startswith("_") else f"_{key}")

    def position(self, treatment: Hashable) -> int:
        return position(self.treatments, treatment)

    def weights_on(self, target: str) -> Floats:
        """Each study's weight on the "heterogeneity" or on the "likelihood": 1 where they do not apply."""
        return self.weights if self.weighting == target else np.ones(len(self.studies))

    def membership(self) -> NDArray[np.bool_]:
        """Whether each study (row) has each treatment (column)."""
        has = np.zeros((len(self.studies), len(self.treatments)), dtype=bool)
        has[self.arms.study, self.arms.treatment] = True
        return has


def prefixed(network: str, name: str) -> str:
    """`d` of the network "pfs" is `pfs_d`. A helper variable keeps its underscore in front."""
    if not network:
        return name
    return f"_{network}{name}" if name.startswith("_") else f"{network}_{name}"


def position(treatments: pd.Index, treatment: Hashable) -> int:
    """Where a treatment is, whether it is given as in the data or as text."""
    for index, each in enumerate(treatments):
        if each == treatment or str(each) == str(treatment):
            return index
    raise unknown("treatment", treatment, treatments)
