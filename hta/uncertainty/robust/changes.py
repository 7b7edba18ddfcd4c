"""What an alternative changes: the statistical models' data and priors, and the literature parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.convergence import is_helper
from ...core.draws import NUMERIC_KINDS, element_names, scalar_table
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
    """One alternative, with its settings sorted by what they belong to.

    Attributes:
        models: The change to each fitted model behind θ, which may be a change of nothing.
        literature: The new value of each parameter that no model fitted, as a scenario would take it.
        settings: Every new value as a number or in words, for tables.
    """

    models: list["Change"]
    literature: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)


class Assumptions:
    """All that an alternative can change in one θ.

    Attributes:
        models: The fitted models behind θ.
        base_values: The base case's value of each numeric setting that an alternative has changed so far. It
            is NaN for a parameter that is uncertain in the base case.
    """

    def __init__(self, theta: xr.Dataset) -> None:
        self.theta = theta
        self.base_values: dict[str, float] = {}
        self.models: list[Reweighter] = []
        fits = fits_of(theta)
        if fits:
            from ...statistical import reweighting  # This loads PyMC.

            self.models = [reweighting.Reweighter(fit) for fit in fits]

    def changes_in(self, alternative: Mapping[str, Any]) -> Changes:
        """Check a user's alternative, and sort its settings."""
        changes = Changes([model.unchanged() for model in self.models])
        for setting, value in alternative.items():
            self._add(changes, setting, value)
        return changes

    def _add(self, changes: Changes, setting: str, value: Any) -> None:
        # A setting such as "weights[Registry]" is an element of the variable "weights".
        name = setting if setting in self.theta.data_vars else str(setting).partition("[")[0]
        in_theta = name in self.theta.data_vars
        if in_theta and fit_behind(self.theta[name]) is None:
            self._add_literature(changes, setting, value)
            return

        owner = self._model_with(name)
        if owner is not None and name in self.models[owner].data:
            self._add_data(changes, owner, name, setting, value)
        elif owner is not None and name == setting:
            model = self.models[owner]
            changes.models[owner].priors[name] = model.checked_prior(name, value)
            changes.settings[name] = model.in_words(value)
        elif owner is not None or in_theta:
            raise InputError(
                f"{setting!r} follows from a fitted model, so it has no prior of its own. Change one of "
                f"{listing(self._settable())}, or set its value in a scenario."
            )
        elif any(str(column).startswith(f"{name}[") for column in self.theta.data_vars):
            self._add_literature(changes, setting, value)  # θ keeps this vector as separate columns.
        else:
            raise unknown("setting", setting, self._settable())

    def _model_with(self, name: str) -> int | None:
        """The position of the model that has a `pm.Data` or a free variable of this name, if any has."""
        owners = [i for i, model in enumerate(self.models) if name in model.data or name in model.free]
        if len(owners) > 1:
            raise InputError(f"{len(owners)} fitted models have something called {name!r}. Rename one.")
        return owners[0] if owners else None

    def _settable(self) -> list[str]:
        """The names that an alternative may use, for messages."""
        of_models = []
        for model in self.models:
            of_models += [name for name in (*model.data, *model.free) if not is_helper(name)]
        literature = [str(name) for name, values in self.theta.items() if fit_behind(values) is None]
        return sorted(of_models) + literature

    def _add_literature(self, changes: Changes, setting: str, value: Any) -> None:
        name = setting.partition("[")[0]
        if name in self.theta.data_vars and origin_of(self.theta[name]).diagnostics:
            raise InputError(
                f"{setting!r} was sampled elsewhere, so its prior cannot be changed. Pass the PyMC model as "
                "evidence, or replace the draws in a scenario."
            )
        changes.literature[setting] = value
        if isinstance(value, Real):
            changes.settings[setting] = value
            draws = scalar_table(self.theta, setting).to_numpy()
            self.base_values[setting] = float(draws.flat[0]) if np.ptp(draws) == 0 else np.nan
        else:
            changes.settings[setting] = _in_words(value)

    def _add_data(self, changes: Changes, owner: int, name: str, setting: str, value: Any) -> None:
        """Add new values for the `pm.Data` called `name`, or for the element of it that `setting` names."""
        before = self.models[owner].data[name]
        model = self.models[owner].fit.model
        position_of = {element: position for position, element in enumerate(element_names(name, before))}
        if setting != name:
            by_element = {setting: value}
        elif isinstance(value, Mapping | pd.Series):
            by_element = {f"{name}[{label}]": number for label, number in value.items()}
        else:
            by_element = dict(zip(position_of, _in_shape_of(before, value).flat, strict=True))

        # Several settings may each change elements of the same copy.
        after = changes.models[owner].data.setdefault(name, before.values.astype(float, order="C"))
        for element, number in by_element.items():
            if element not in position_of:
                raise unknown(f"element of {name}", element, position_of)
            if not isinstance(number, Real) or np.isnan(float(number)):
                raise InputError(f"The pm.Data {element!r} takes a number, not {number!r}.")
            if isinstance(model, BuiltInModel):
                model.check_setting(name, element, float(number))
            after.flat[position_of[element]] = number

        if setting == name and isinstance(value, Real) and np.ptp(before.values) == 0:
            # Elements that are all equal before and after count as one setting, which can be a grid's axis.
            changes.settings[name] = float(value)
            self.base_values[name] = float(before.values.flat[0])
        else:
            for element, number in by_element.items():
                changes.settings[element] = float(number)
                self.base_values[element] = float(before.values.flat[position_of[element]])


def _in_words(value: Any) -> str:
    """A new value on one line. A function is known by its name."""
    if not isinstance(value, Distribution):
        value = getattr(value, "__name__", value)
    return " ".join(str(value).split())


def _in_shape_of(before: xr.DataArray, value: Any) -> np.ndarray:
    """A new value for a whole `pm.Data`, with a number for each of its elements."""
    if isinstance(value, xr.DataArray):
        what = f"The new value of {before.name!r}"
        dims = tuple(map(str, before.dims))
        labels = Labels()
        labels.take(before, what, dims)
        in_order = labels.take(value, what, dims)
        return np.broadcast_to(laid_out(in_order, dims), before.shape)
    if np.asarray(value).dtype.kind not in NUMERIC_KINDS or np.shape(value) not in ((), before.shape):
        raise InputError(
            f"pm.Data {before.name!r} takes one number or an array of shape {before.shape}, not {value!r}."
        )
    return np.broadcast_to(np.asarray(value, dtype=float), before.shape)
