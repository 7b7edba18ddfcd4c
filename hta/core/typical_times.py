"""Keeping a survival model's typical time in step with the parameter that follows from it.

A fitted `weibull_ph` holds `time_scale` beside `scale`, and a fitted gamma holds `mean` beside `rate`. The
curve reads the second of each pair. A sensitivity analysis works with the first, since `scale` is a rate to
the power of the shape: to average it, or hold it still while the shape moves, depends on the unit of time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from .curves.families import Family
from .errors import InputError
from .origin import origin_of, survival_forms, was_changed

ROUNDING = 1e-9


class _Trio(NamedTuple):
    """The names in θ of three parameters, any two of which give the third."""

    family: type[Family]
    shape: str
    time: str
    follower: str

    def time_in(self, theta: xr.Dataset) -> xr.Variable:
        """The typical time of the curve that θ gives."""
        time: xr.Variable = self.family.to_time(np, theta[self.shape].variable, theta[self.follower].variable)
        return time


def followers(theta: xr.Dataset) -> list[str]:
    """The variables that follow from a shape and a typical time."""
    return [trio.follower for trio in _trios(theta)]


def typical_times(theta: xr.Dataset) -> list[str]:
    """The variables that hold a typical time."""
    return [trio.time for trio in _trios(theta)]


def require_in_step(theta: xr.Dataset) -> None:
    """Stop if a typical time was edited by hand, which the curve would ignore."""
    for trio in _trios(theta):
        edited = was_changed(theta[trio.time]) and origin_of(theta[trio.follower]).checksums
        if edited and (abs(theta[trio.time].variable / trio.time_in(theta) - 1) > ROUNDING).any():
            raise InputError(
                f"{trio.time!r} was changed in θ, but the curve reads {trio.follower!r}, which was not. "
                f"Change {trio.follower!r} instead, or name {trio.time!r} in a scenario."
            )


def with_typical_times(theta: xr.Dataset) -> xr.Dataset:
    """θ with each typical time worked out from the parameters that the curve reads."""
    return _assigned(theta, {trio.time: trio.time_in(theta) for trio in _trios(theta)})


def from_typical_times(theta: xr.Dataset) -> xr.Dataset:
    """θ with each follower worked out from the shape and the typical time."""
    new = {}
    for trio in _trios(theta):
        new[trio.follower] = trio.family.from_time(np, theta[trio.shape].variable, theta[trio.time].variable)
    return _assigned(theta, new)


def following_typical_times(theta: xr.Dataset, before: xr.Dataset) -> xr.Dataset:
    """θ in which a change since `before` to one or two of a trio has reached the rest.

    A shape that moves alone leaves the typical time as it was.
    """
    for trio in _trios(theta):
        shape_moved, time_moved, follower_moved = (
            theta[name].variable != before[name].variable for name in (trio.shape, trio.time, trio.follower)
        )
        if (time_moved & follower_moved).any():
            raise InputError(
                f"{trio.time!r} and {trio.follower!r} follow from each other. Change only one of them."
            )
        follows = (shape_moved | time_moved) & ~follower_moved
        if follows.any():
            time = theta[trio.time].variable.where(time_moved, trio.time_in(before))
            follower = trio.family.from_time(np, theta[trio.shape].variable, time)
            theta = _assigned(theta, {trio.follower: theta[trio.follower].variable.where(~follows, follower)})
        if follower_moved.any():
            time = theta[trio.time].variable.where(~follower_moved, trio.time_in(theta))
            theta = _assigned(theta, {trio.time: time})
    return theta


def _trios(theta: xr.Dataset) -> Iterator[_Trio]:
    for form in survival_forms(theta):
        time = form.family.typical_time
        if time is not None and form.prefix + time.name in theta:
            shape, follower = form.variables
            yield _Trio(form.family, shape, form.prefix + time.name, follower)


def _assigned(theta: xr.Dataset, new: dict[str, xr.Variable]) -> xr.Dataset:
    """θ with new values of some variables, which keep the form of their model and their layout."""
    variables = {}
    for name, values in new.items():
        ordered = values.transpose(*theta[name].dims, ...)
        variables[name] = xr.Variable(ordered.dims, ordered.values, theta[name].attrs)
    return theta.assign(variables)
