"""Putting new draws of a fitted model in the place of its old ones within θ."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ...core.draws import WEIGHT, scalar_table
from ...core.errors import InputError, listing
from ...core.origin import form_attributes
from ...statistical.fitted import fit_behind
from ...statistical.fitting import Fit

DRAWS_EXAMINED = 2_000


class Splice:
    """Where one fit's variables are in θ, whatever they have since been called."""

    def __init__(self, theta: xr.Dataset, fitted: Fit) -> None:
        self.theta, self.fit = theta, fitted
        self.names: dict[str, str] = {}
        for name, values in theta.data_vars.items():
            if fit_behind(values) is fitted:
                for source in sorted(fitted.theta.data_vars, key=lambda each: each != name):
                    if np.array_equal(_laid_like(values, fitted.theta[source]), values.values):  # type: ignore[arg-type]
                        self.names[str(name)] = str(source)
                        break
        if not self.names:
            raise InputError(
                f"θ no longer has the draws of {listing(fitted.theta.data_vars)} as they were fitted. "
                "Pass all of them, in their order; for fewer, give draws= to hta.fit."
            )

    def replacements(self, draws: xr.Dataset) -> dict[str, xr.Variable]:
        """θ's variables that `draws` has anew. Those of another model need the same labels."""
        variables = {}
        for name, source in self.names.items():
            if source in draws:
                values = _laid_like(self.theta[name], draws[source])
                if values is None:
                    raise InputError(f"The new {source!r} must have the dimensions and labels of the old.")
                variables[name] = xr.Variable(
                    self.theta[name].dims, values, form_attributes(self.theta[name])
                )
        return variables

    def followers(self, others: Sequence["Splice"]) -> list[str]:
        """Variables of θ that were evidently computed from this fit's draws, and so would go stale."""
        fitted = {name for each in others for name in each.names}
        head = self.theta.isel(draw=slice(DRAWS_EXAMINED)).reset_coords(
            WEIGHT if WEIGHT in self.theta.coords else []
        )
        ours = _standardised(self.fit.theta.isel(draw=slice(DRAWS_EXAMINED)))
        limit = 6 / np.sqrt(head.sizes["draw"])
        return [
            str(name)
            for name, values in head.data_vars.items()
            if name not in fitted
            and "draw" in values.dims
            and (np.abs(_standardised(head[[name]]).T @ ours) > max(limit, 0.2)).any()
        ]


def _standardised(theta: xr.Dataset) -> np.ndarray:
    """Ranks, scaled so that products of columns are rank correlations."""
    table = scalar_table(theta).rank().to_numpy()
    table = table[:, np.ptp(table, axis=0) > 0]
    centred = table - table.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)


def _laid_like(values: xr.DataArray, source: xr.DataArray) -> np.ndarray | None:
    """`source` in the layout of `values`, or None if it does not fit."""
    labels = {dim: values[dim].values for dim in values.indexes if dim != "draw" and dim in source.indexes}
    if not all(np.isin(each, source[dim].values).all() for dim, each in labels.items()):
        return None
    source = source.sel(labels)
    source = source.transpose(*values.dims) if set(source.dims) == set(values.dims) else source
    return source.values if source.shape == values.shape else None
