"""Survival of a population: the average of its patients' curves, not an average patient's curve."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ...core.arguments import Floats
from ...core.curves.curve import Curve
from ...core.curves.form import SurvivalForm
from ..fitted import evidence_of
from ..regression.arrays import blocks
from .curves import chosen, curve, curve_of, forms_in, variable
from .evidence import ONLY_ARM, Survival

RISK_GROUPS = 48


def survival_curve(
    theta: xr.Dataset,
    times: Any,
    *,
    name: str | None = None,
    covariates: Mapping[str, Any] | None = None,
    background: Any = None,
) -> xr.DataArray:
    """S(t) over `draw`, `arm` and `time`, with times in the unit of the data.

    With covariates or a life table, each arm's curve is averaged over all the patients who were fitted,
    unless `covariates` and `background` describe others, as for `hta.survival.curve`.
    """
    return _predicted(theta, times, name, covariates, background, hazard=False).rename("survival")


def hazard_curve(
    theta: xr.Dataset,
    times: Any,
    *,
    name: str | None = None,
    covariates: Mapping[str, Any] | None = None,
    background: Any = None,
) -> xr.DataArray:
    """The hazard that goes with `survival_curve`."""
    return _predicted(theta, times, name, covariates, background, hazard=True).rename("hazard")


def evidence_for(theta: xr.Dataset, form: SurvivalForm) -> Survival:
    """The patients that one of θ's models was fitted to."""
    return evidence_of(theta, Survival, form.name)


def _predicted(
    theta: xr.Dataset, times: Any, name: str | None, covariates: Any, background: Any, *, hazard: bool
) -> xr.DataArray:
    forms, times = forms_in(theta, name), [times] if np.ndim(times) == 0 else times
    varied = any(form.excess or form.covariates for form in forms)
    if varied and isinstance(theta, xr.Dataset) and covariates is None and background is None:
        options = [_Population.of(theta, form).predict(theta, times, hazard=hazard) for form in forms]
        values = options[0]
        for position, option in enumerate(options[1:], 1):
            values = values.where(chosen(theta, forms) != position, option)
    else:
        found = curve(theta, name, covariates=covariates, background=background)
        values = found.hazard(times) if hazard else found.survival(times)
        values = values if "arm" in values.dims else values.expand_dims(arm=[ONLY_ARM])
    first = theta[forms[0].variables[0]]
    along_draw = {key: coord for key, coord in first.coords.items() if coord.dims == ("draw",)}
    return values.transpose("draw", "arm", ...).assign_coords(along_draw)


@dataclass(frozen=True, eq=False)
class _Population:
    """The fitted patients in groups of like risk. Up to `RISK_GROUPS` distinct patients, each is exact."""

    evidence: Survival
    group: NDArray[np.intp]

    @classmethod
    def of(cls, theta: xr.Dataset, form: SurvivalForm) -> "_Population":
        evidence = evidence_for(theta, form)
        values = evidence.covariates.values
        if not values.size:
            return cls(evidence, np.zeros(len(values), dtype=np.intp))
        slopes = variable(theta, form, "covariate_effect").values
        # Distances here are root mean square differences in the linear predictor, over the draws.
        return cls(evidence, _clusters(values @ np.linalg.qr(slopes).R.T))

    def predict(self, theta: xr.Dataset, times: Any, *, hazard: bool) -> xr.DataArray:
        form, covariates = self.evidence.form, self.evidence.covariates
        means = pd.DataFrame(covariates.values - covariates.centre).groupby(self.group).mean()
        profiles = xr.DataArray(means.to_numpy(), dims=("group", "covariate"))
        alive, dying = self._background(times)
        parts = []
        for block in blocks(theta, len(means) * len(self.evidence.patients.arms) * np.size(times)):
            found = curve_of(
                block,
                form,
                xr.dot(variable(block, form, "covariate_effect"), profiles, dim="covariate")
                if covariates.names
                else None,
            )
            survival = found.survival(times)
            total = xr.dot(survival, alive, dim="group")
            if hazard:
                own = (survival * found.hazard(times)).where(survival > 0, 0.0)
                total = (xr.dot(own, alive, dim="group") + xr.dot(survival, dying, dim="group")) / total
            parts.append(total)
        return xr.concat(parts, "draw", join="exact")

    def _background(self, times: Any) -> tuple[xr.DataArray, xr.DataArray]:
        """The share of all patients who are in each group and expected to be alive, and how fast it falls."""
        background: Curve | None = self.evidence.background
        members = xr.DataArray(
            np.eye(self.group.max() + 1)[self.group] / len(self.group), dims=("patient", "group")
        )
        if background is None:
            return members.sum("patient"), 0 * members.sum("patient")
        alive = background.survival(times)
        return xr.dot(alive, members, dim="patient"), xr.dot(
            alive * background.hazard(times), members, dim="patient"
        )


def _clusters(points: Floats) -> NDArray[np.intp]:
    """Halve the most spread-out group across its longest direction, until there are enough or none differ."""
    group, spread = np.zeros(len(points), dtype=np.intp), np.zeros(RISK_GROUPS)
    spread[0] = np.ptp(points, axis=0).any()
    for new in range(1, RISK_GROUPS):
        if not spread.any():
            break
        members = np.flatnonzero(group == (old := int(spread.argmax())))
        centred = points[members] - points[members].mean(axis=0)
        along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
        group[members[along > (along.min() + along.max()) / 2]] = new
        for each in (old, new):
            own = points[group == each]
            spread[each] = len(own) * own.var(axis=0).sum() if len(own) and np.ptp(own, axis=0).any() else 0.0
    return np.unique(group, return_inverse=True)[1]
