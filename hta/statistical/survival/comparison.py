"""Several survival models of the same patients, side by side and averaged."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from ...core.arguments import choice, shares
from ...core.curves.families import STANDARD
from ...core.errors import ConvergenceError, InputError, ModelWarning, unknown
from ...core.origin import Origin, attach
from ...core.weights import positions_at
from ..fitted import evidence_of
from ..fitting import fit
from ..regression.cross_validation import cross_validated
from ..streams import DEFAULT_DRAWS, stream
from .evidence import Survival
from .maximum import maximum_likelihood
from .model import survival_model
from .summaries import summary

# These would change which patients or likelihood the models are judged on.
COMMON_OPTIONS = ("name", "entry")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`fits` holds each model's θ by label. `failed` says why any model is absent."""

    fits: Mapping[str, xr.Dataset]
    failed: Mapping[str, str]
    horizon: float | None
    landmarks: Sequence[float] | None

    @cached_property
    def table(self) -> pd.DataFrame:
        """Fit to the observed times, best first: leave-one-out cross-validation, AIC, BIC and `weight`."""
        table = cross_validated(self.fits)
        for label, theta in self.fits.items():
            evidence = evidence_of(theta, Survival)
            best, size = maximum_likelihood(evidence, theta)
            criteria = size, best, 2 * size - 2 * best, size * np.log(len(evidence.patients.time)) - 2 * best
            table.loc[label, ["parameters", "log_likelihood", "aic", "bic"]] = criteria
        return table.astype({"parameters": int}).assign(
            weight=scipy.special.softmax(table["elpd"].to_numpy())
        )

    @cached_property
    def survival(self) -> pd.DataFrame:
        """Mean, median, restricted mean and landmark survival, by model and arm. See also `summary`."""
        summaries = {
            label: summary(theta, horizon=self.horizon, landmarks=self.landmarks)
            for label, theta in self.fits.items()
        }
        estimates = pd.concat(summaries, names=["model"])["estimate"]
        return estimates.unstack("quantity", sort=False).rename_axis(columns=None)

    def weights(self, by: str | Mapping[str, float] = "loo") -> pd.Series:
        """Probabilities ∝ exp(elpd) for "loo", exp(−AIC / 2) or exp(−BIC / 2); or as given."""
        if isinstance(by, str):
            score = (
                self.table["elpd"]
                if choice("weighting", by, ("loo", "aic", "bic")) == "loo"
                else -self.table[by] / 2
            )
            return pd.Series(scipy.special.softmax(score.to_numpy()), score.index, name="weight")
        given = pd.Series(by, dtype=float, name="weight")
        for label in given.index.difference(list(self.fits)):
            raise unknown("model", label, self.fits)
        return given * 0 + shares("The models' weights", given)

    def average(self, weights: str | Mapping[str, float] = "loo", *, seed: int = 1) -> xr.Dataset:
        """θ in which each draw follows one model, in proportion to `weights`. Curves read it like any fit.

        It is a mixture of draws, so the models' disagreement stays in the uncertainty. A variable ending in
        `_chosen` is 1 in the draws that follow its model.
        """
        probabilities = self.weights(weights)
        draws = next(iter(self.fits.values())).sizes["draw"]
        forms = [evidence_of(self.fits[label], Survival).form for label in probabilities.index]
        in_turn = positions_at(probabilities.to_numpy(), (np.arange(draws) + 0.5) / draws)
        which = stream(seed, *(form.prefix for form in forms)).permutation(in_turn)
        variables: dict[Hashable, Any] = {}
        for position in np.unique(which):
            variables |= self.fits[probabilities.index[position]].data_vars
            flag = xr.DataArray(
                (which == position) * 1.0, dims="draw", name=forms[position].prefix + "chosen"
            )
            weight = Origin(distribution=f"Model weight {probabilities.iloc[position]:.3g}")
            variables[flag.name] = attach(flag, weight).variable
        return xr.Dataset(variables)

    def __repr__(self) -> str:
        return f"{self.table.round(2).to_string()}\n\n{self.survival.round(3).to_string()}"

    def _repr_html_(self) -> str:
        return self.table.round(2).to_html() + self.survival.round(3).to_html()


def compare(
    frame: pd.DataFrame,
    time: Hashable = "time",
    event: Hashable | None = "event",
    arm: Hashable | None = None,
    *,
    families: Sequence[str | Mapping[str, Any]] = STANDARD,
    horizon: float | None = None,
    landmarks: Sequence[float] | None = None,
    draws: int = DEFAULT_DRAWS,
    seed: int = 1,
    progress: bool | None = None,
    **options: Any,
) -> Comparison:
    """Fit several models to the same patients; by default the seven standard families.

    Args:
        families: Names, or dicts of options such as `{"family": "spline", "knots": 2}`.
        horizon, landmarks: As for `summary`.
        options: Further arguments of `survival_model`, for all the models.
    """
    models = {}
    for each in [families] if isinstance(families, str) else families:
        own = dict(each) if isinstance(each, Mapping) else {"family": each}
        for option in own.keys() & COMMON_OPTIONS:
            raise InputError(f"{option} must be the same for all the models. Pass it to compare itself.")
        model = survival_model(frame, time, event, arm, **options | own)
        if (label := model.evidence.form.label) in models:
            raise InputError(
                f"Two of the models have the form {label!r}. Keep one, or compare them in separate calls."
            )
        models[label] = model
    if not models:
        raise InputError("families is empty. Name at least one.")
    fits, failed = {}, {}
    for label, model in models.items():
        try:
            fits[label] = fit(model, draws=draws, seed=seed, progress=progress)
        except ConvergenceError as error:
            failed[label] = str(error)
            if len(failed) == len(models):
                raise
            warnings.warn(
                f"Model {label!r} is left out of the comparison. {error}", ModelWarning, stacklevel=2
            )
    return Comparison(fits, failed, horizon, landmarks)
