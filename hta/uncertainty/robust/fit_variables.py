"""Where a fitted model's draws are in θ, so that new draws can take their place."""

from collections.abc import Collection

import numpy as np
import xarray as xr

from ...core.arguments import Floats
from ...core.draws import WEIGHT, scalar_table
from ...core.errors import InputError, listing
from ...statistical.fitted import fit_behind
from ...statistical.fitting import Fit

DRAWS_EXAMINED = 2_000
# A rank correlation shows that one variable was computed from another if it is above both of these.
LEAST_CORRELATION = 0.2
LEAST_STANDARD_ERRORS = 6


class FitVariables:
    """The variables of θ that hold one fit's draws, whatever they have since been called.

    Attributes:
        name_in_model: For each such variable, by its name in θ, what the model calls it.
    """

    def __init__(self, theta: xr.Dataset, fitted: Fit) -> None:
        self.theta = theta
        self.fit = fitted
        self.name_in_model: dict[str, str] = {}
        for name, values in theta.data_vars.items():
            if fit_behind(values) is fitted:
                in_model = _variable_with_these_draws(values, fitted.theta)
                if in_model is not None:
                    self.name_in_model[str(name)] = in_model
        if not self.name_in_model:
            raise InputError(
                f"θ no longer has the draws of {listing(fitted.theta.data_vars)} as they were fitted. "
                "Pass all of them, in their order; for fewer, give draws= to hta.fit."
            )

    def replacements(self, new: xr.Dataset) -> dict[str, xr.Variable]:
        """θ's variables for which the model's `new` draws have values, under θ's names and in its layout."""
        variables = {}
        for name, in_model in self.name_in_model.items():
            if in_model not in new:
                continue
            old = self.theta[name]
            values = _in_layout_of(old, new[in_model])
            if values is None:
                raise InputError(f"The new {in_model!r} must have the dimensions and labels of the old.")
            # The old record no longer matches the draws, which is how a report knows that they changed.
            variables[name] = xr.Variable(old.dims, values, old.attrs)
        return variables

    def computed_outside(self, fitted_names: Collection[str]) -> list[str]:
        """The variables that a user evidently computed from this fit's draws, so that new ones outdate them.

        Separate sources are drawn independently, so only such a variable can be clearly correlated with the
        fit. The draws' weights are examined too, but not the `fitted_names`, which some model can draw again.
        """
        first_draws = {"draw": slice(DRAWS_EXAMINED)}
        examined = self.theta.isel(first_draws)
        if WEIGHT in examined.coords:
            examined = examined.reset_coords(WEIGHT)
        fitted_ranks = _scaled_ranks(self.fit.theta.isel(first_draws))
        limit = max(LEAST_STANDARD_ERRORS / np.sqrt(examined.sizes["draw"]), LEAST_CORRELATION)

        names = []
        for name, values in examined.data_vars.items():
            if name in fitted_names or "draw" not in values.dims:
                continue
            correlations = _scaled_ranks(examined[[name]]).T @ fitted_ranks
            if (np.abs(correlations) > limit).any():
                names.append(str(name))
        return names


def _variable_with_these_draws(values: xr.DataArray, fitted: xr.Dataset) -> str | None:
    """The name of a fitted variable whose draws are `values`. One of the same name comes first."""
    for name in sorted(fitted.data_vars, key=lambda name: name != values.name):
        draws = _in_layout_of(values, fitted[name])
        if draws is not None and np.array_equal(draws, values.values):
            return str(name)
    return None


def _scaled_ranks(theta: xr.Dataset) -> Floats:
    """The ranks of each uncertain scalar, scaled so that the product of two columns is their correlation."""
    ranks = scalar_table(theta).rank().to_numpy()
    ranks = ranks[:, np.ptp(ranks, axis=0) > 0]
    centred = ranks - ranks.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)


def _in_layout_of(old: xr.DataArray, new: xr.DataArray) -> np.ndarray | None:
    """The values of `new` with the labels and the order of dimensions of `old`; None if they differ."""
    labels = {dim: old[dim].values for dim in old.indexes if dim != "draw" and dim in new.indexes}
    if not all(np.isin(wanted, new[dim].values).all() for dim, wanted in labels.items()):
        return None
    new = new.sel(labels)
    if set(new.dims) == set(old.dims):
        new = new.transpose(*old.dims)
    return new.values if new.shape == old.shape else None
