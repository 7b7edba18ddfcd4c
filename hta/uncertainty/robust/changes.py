"""What an alternative changes: the statistical models' data and priors, and the literature parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.draws import element_names, scalar_table
from ...core.errors import InputError, listing, unknown
from ...core.labels import Labels, laid_out
from ...core.origin import origin_of
from ...statistical.built_in import BuiltInModel
from ...statistical.dist.base import Distribution
from ...statistical.fitted import fit_behind, fits_of

if TYPE_CHECKING:
    from ...statistical.reweighting import Change, Reweighter


@dataclass(frozen=True, eq=False)
class Changes:
    """`models` has an entry for each fit behind θ. `settings` holds every new value as a number or words."""

    models: list["Change"]
    literature: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)


class Reader:
    """Sorts the names in an alternative by what they belong to."""

    def __init__(self, theta: xr.Dataset) -> None:
        self.theta = theta
        self.models: list[Reweighter] = []
        self.base: dict[str, float] = {}  # the base case's value of each numeric setting met so far
        if fits := fits_of(theta):
            from ...statistical import reweighting  # This loads PyMC.

            self.models = [reweighting.Reweighter(each) for each in fits]

    def read(self, alternative: Mapping[str, Any]) -> Changes:
        changes = Changes([model.unchanged() for model in self.models])
        for key, value in alternative.items():
            name = key if key in self.theta.data_vars else str(key).partition("[")[0]
            owners = [i for i, model in enumerate(self.models) if name in model.data or name in model.free]
            if name in self.theta.data_vars and fit_behind(self.theta[name]) is None:
                self._set_literature(changes, key, value)
            elif len(owners) > 1:
                raise InputError(f"{len(owners)} fitted models have something called {name!r}. Rename one.")
            elif owners and name in self.models[owners[0]].data:
                self._set_data(changes, owners[0], name, key, value)
            elif owners and name == key:
                model = self.models[owners[0]]
                changes.models[owners[0]].priors[name] = model.checked_prior(name, value)
                changes.settings[name] = model.in_words(value)
            elif owners or name in self.theta.data_vars:
                raise InputError(
                    f"{key!r} follows from a fitted model, so it has no prior of its own. Change one of "
                    f"{listing(self._settable())}, or set its value in a scenario."
                )
            elif any(str(each).startswith(f"{name}[") for each in self.theta.data_vars):
                self._set_literature(changes, key, value)
            else:
                raise unknown("setting", key, self._settable())
        return changes

    def _settable(self) -> list[str]:
        priors = [
            name for model in self.models for name in (*model.data, *model.free) if not name.startswith("_")
        ]
        return sorted(priors) + [str(name) for name, each in self.theta.items() if fit_behind(each) is None]

    def _set_literature(self, changes: Changes, key: str, value: Any) -> None:
        name = key.partition("[")[0]
        if name in self.theta.data_vars and origin_of(self.theta[name]).diagnostics:
            raise InputError(
                f"{key!r} was sampled elsewhere, so its prior cannot be changed. Pass the PyMC model as "
                "evidence, or replace the draws in a scenario."
            )
        changes.literature[key] = value
        if isinstance(value, Real):
            draws = scalar_table(self.theta, key).to_numpy()
            self.base[key] = float(draws.flat[0]) if np.ptp(draws) == 0 else np.nan
        elif not isinstance(value, Distribution):
            value = getattr(value, "__name__", value)
        changes.settings[key] = value if isinstance(value, Real) else " ".join(str(value).split())

    def _set_data(self, changes: Changes, position: int, name: str, key: str, value: Any) -> None:
        before = self.models[position].data[name]
        values = changes.models[position].data.setdefault(name, before.values.astype(float, order="C"))
        places = {element: i for i, element in enumerate(element_names(name, before))}
        if key != name:
            stated = {key: value}
        elif isinstance(value, Mapping | pd.Series):
            stated = {f"{name}[{label}]": each for label, each in value.items()}
        else:
            stated = dict(zip(places, _like(before, value).flat, strict=True))
        model = self.models[position].fit.model
        for element, each in stated.items():
            if element not in places:
                raise unknown(f"element of {name}", element, places)
            if not isinstance(each, Real) or np.isnan(float(each)):
                raise InputError(f"The pm.Data {element!r} takes a number, not {each!r}.")
            if isinstance(model, BuiltInModel):
                model.check_setting(name, element, float(each))
            values.flat[places[element]] = each
        if key == name and isinstance(value, Real) and np.ptp(before.values) == 0:
            places, stated = {name: 0}, {name: value}
        changes.settings.update({element: float(each) for element, each in stated.items()})
        self.base |= {element: float(before.values.flat[places[element]]) for element in stated}


def _like(before: xr.DataArray, value: Any) -> np.ndarray:
    if isinstance(value, xr.DataArray):
        labels, dims, what = Labels(), tuple(map(str, before.dims)), f"The new value of {before.name!r}"
        labels.take(before, what, dims)
        return np.broadcast_to(laid_out(labels.take(value, what, dims), dims), before.shape)
    if np.asarray(value).dtype.kind not in "fiub" or np.shape(value) not in ((), before.shape):
        raise InputError(
            f"pm.Data {before.name!r} takes one number or an array of shape {before.shape}, not {value!r}."
        )
    return np.broadcast_to(np.asarray(value, dtype=float), before.shape)
