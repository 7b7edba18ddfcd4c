"""Refusing to vary a parameter that the economic function never reads.

Its function may read `hazard_ratio` while the user changes `log_hazard_ratio`. The analysis would then show
the base case under another name, as if the decision did not depend on the treatment's effect.
"""

import warnings
from collections.abc import Iterable

import xarray as xr

from ...core.errors import InputError
from ...core.typical_times import typical_times, with_sampled_coefficients
from ...economic.evaluation import evaluate
from ...economic.evaluation.chunk import Economics


def require_read(economics: Economics, theta: xr.Dataset, changed: Iterable[str]) -> None:
    """Stop if the function gives the same results without one of the `changed` variables of θ."""
    for name in changed:
        # A typical time is not read itself, but passes its changes on.
        if name in typical_times(theta):
            continue
        # One draw nearly always shows that a parameter is read. Code for single draws may read it only in
        # some.
        if _runs_without(economics, theta.isel(draw=[0]), name) and _runs_without(economics, theta, name):
            raise InputError(
                f"The economic function never reads {name!r}, so changing it does nothing. If the function "
                f"reads a quantity that was worked out from {name!r}, change that quantity instead."
            )


def _runs_without(economics: Economics, theta: xr.Dataset, name: str) -> bool:
    def results(given: xr.Dataset) -> xr.Dataset:
        psa = evaluate(economics, given, check=False, details=False, progress=False)
        return xr.Dataset({"cost": psa.cost, "effect": psa.effect})

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            without = results(theta.drop_vars(with_sampled_coefficients(theta, name)))
        except Exception:  # The user's code may fail in any way for want of a parameter.
            return False
        return without.equals(results(theta))
