"""The base case, and departures from it that run as one batch of draws."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.arguments import Floats
from ...core.draws import as_draws, draw_weights, element_names, scalar_table
from ...core.errors import InputError, listing
from ...core.monte_carlo import Sampling
from ...core.origin import form_attributes, last_recorded, survival_forms
from ...core.psa import PSA
from ...economic.evaluation import evaluate
from .simplex import Simplexes

Economics = Callable[..., Any]
Ranges = Mapping[str, Sequence[float]]
Changes = Mapping[str, Floats]

CELLS_AT_ONCE = 5_000_000


class Design:
    """θ at its centre, from which named scalars can be moved."""

    def __init__(self, economics: Economics, theta: Any) -> None:
        self.economics = economics
        self.theta = theta.parameters if isinstance(theta, PSA) else as_draws(theta)
        self.draws = scalar_table(self.theta)
        self.sampling = Sampling.of(np.zeros(len(self.draws)), weights=draw_weights(self.theta))
        self.simplexes = Simplexes(self.theta)
        along_draw = [name for name, each in self.theta.coords.items() if "draw" in each.dims]
        self._on_log_scale = _powers_of_rates(self.theta)
        self._centre = self.theta.drop_vars(along_draw).map(self._typical, keep_attrs=True)
        self.base: dict[str, float] = scalar_table(as_draws(self._centre)).iloc[0].to_dict()
        self._place = {
            element: (str(name), position)
            for name, values in self._centre.data_vars.items()
            for position, element in enumerate(element_names(str(name), values))
        }
        self.base_case = evaluate(economics, self._rows([{}]))

    def scalars(self, names: str | Iterable[str]) -> list[str]:
        return list(scalar_table(self.theta.isel(draw=[0]), names))

    def scalar(self, name: str) -> str:
        found = self.scalars(name)
        if len(found) != 1:
            raise InputError(f"Parameter {name!r} has {len(found)} elements. Name one of {listing(found)}.")
        return found[0]

    def is_whole(self, name: str) -> bool:
        """Whether a parameter is drawn from whole numbers, as a count or an indicator is."""
        return self.theta[self._place[name][0]].dtype.kind in "iub" and np.ptp(self.draws[name].values) > 0

    def ranges(
        self, names: Iterable[str] | None, given: Ranges | None, tails: tuple[float, float]
    ) -> dict[str, tuple[float, float]]:
        """Each scalar's range: as given, or between two quantiles of its draws and so within its support."""
        stated = {
            each: self._checked(each, ends)
            for name, ends in (given or {}).items()
            for each in self.scalars(name)
        }
        uncertain = self.draws.columns[np.ptp(self.draws.values, axis=0) > 0]
        chosen = [*(uncertain if names is None else self.scalars(names)), *stated]
        for name in chosen:
            if name not in stated and name not in uncertain:
                raise InputError(
                    f"Parameter {name!r} is a constant, so it has no range of its own. "
                    f"Give one, as in ranges={{{name!r}: (low, high)}}."
                )
        if not chosen:
            raise InputError("No parameter is uncertain. Give ranges, as in ranges={'price': (100, 200)}.")
        return {name: stated.get(name) or self._quantiles(name, tails) for name in chosen}

    def grid(self, name: str, low: float, high: float, points: int) -> Floats:
        values = np.linspace(low, high, points)
        return np.unique(values.round()) if self.is_whole(name) else values

    def balanced(self, changes: Changes) -> dict[str, Floats]:
        """`changes` with the moves that keep shares adding up to one; NaN where none can."""
        return self.simplexes.rebalanced(changes, self.base)

    def run(self, sweeps: Sequence[Changes]) -> list[tuple[Floats, Floats]]:
        """Cost and effect by row and strategy for each sweep: a column of values for some scalars."""
        rows = []
        for sweep in sweeps:
            moved = self.balanced(sweep)
            if any(np.isnan(values).any() for values in moved.values()):
                raise InputError(f"The range of {listing(sweep)} leaves the other shares less than nothing.")
            rows += [dict(zip(moved, each, strict=True)) for each in zip(*moved.values(), strict=True)]
        step = max(1, CELLS_AT_ONCE // len(self._place))
        parts = [self._evaluate(rows[start : start + step]) for start in range(0, len(rows), step)]
        ends = np.cumsum([len(next(iter(sweep.values()))) for sweep in sweeps])[:-1]
        cost = np.split(np.concatenate([part.cost.values for part in parts]), ends)
        effect = np.split(np.concatenate([part.effect.values for part in parts]), ends)
        return list(zip(cost, effect, strict=True))

    def _evaluate(self, rows: Sequence[Mapping[str, float]]) -> PSA:
        try:
            return evaluate(self.economics, self._rows(rows), details=False).select(self.base_case.strategies)
        except InputError as error:
            if len(rows) == 1:
                where = ", ".join(f"{name} = {value:.6g}" for name, value in rows[0].items())
                raise InputError(f"With {where}, the model fails: {error} Or narrow the range.") from None
            # Halve the batch until the setting at fault stands alone and can be named.
            self._evaluate(rows[: len(rows) // 2])
            self._evaluate(rows[len(rows) // 2 :])
            raise

    def _rows(self, rows: Sequence[Mapping[str, float]]) -> xr.Dataset:
        moved: dict[str, Floats] = {}
        for row, changes in enumerate(rows):
            for element, value in changes.items():
                name, position = self._place[element]
                if name not in moved:
                    moved[name] = np.tile(self._centre[name].values.astype(float).ravel(), (len(rows), 1))
                moved[name][row, position] = value
        variables: dict[Any, xr.Variable] = {}
        for key, centre in self._centre.data_vars.variables.items():
            shape = (len(rows), *centre.shape)
            if key in moved:
                values = keeping_type(moved[str(key)].reshape(shape), centre.dtype)
                variables[key] = xr.Variable(("draw", *centre.dims), values)
            elif "draw" in self.theta.variables[key].dims:
                variables[key] = xr.Variable(("draw", *centre.dims), np.broadcast_to(centre.values, shape))
            else:
                variables[key] = centre
            variables[key].attrs = form_attributes(centre)
        # One random stream gives every row the same simulated patients.
        along_draw = {"draw": np.arange(len(rows)), "random_stream": ("draw", np.zeros(len(rows), dtype=int))}
        return xr.Dataset(variables, self._centre.coords).assign_coords(along_draw)

    def _typical(self, values: xr.DataArray) -> xr.DataArray:
        """The mean; for whole numbers the draw nearest to it, and for text the commonest."""
        if "draw" not in values.dims:
            return values
        data = values.values
        if values.name in self._on_log_scale:
            typical = np.exp(self.sampling.mean(np.log(data)))
        elif data.dtype.kind == "f":
            typical = np.clip(self.sampling.mean(data), data.min(axis=0), data.max(axis=0))
        elif data.dtype.kind in "iub":
            nearest = np.abs(data - self.sampling.mean(data.astype(float))).argmin(axis=0)
            typical = np.take_along_axis(data, nearest[None], axis=0)[0]
        else:
            weights = pd.Series(self.sampling.batch_totals(np.ones(len(data))))
            columns = data.reshape(len(data), -1).T
            commonest = [weights.groupby(column).sum().idxmax() for column in columns]
            typical = np.array(commonest, dtype=data.dtype).reshape(data.shape[1:])
        return values.isel(draw=0).copy(data=typical)

    def _quantiles(self, name: str, tails: tuple[float, float]) -> tuple[float, float]:
        ends = self.sampling.quantile(self.draws[name].to_numpy(), tails)
        low, high = (ends.round() if self.is_whole(name) else ends).tolist()
        return low, high

    def _checked(self, name: str, ends: Sequence[float]) -> tuple[float, float]:
        try:
            low, high = map(float, ends)
        except (TypeError, ValueError):
            low = high = np.nan
        if not -np.inf < low < high < np.inf:
            raise InputError(f"The range of {name!r} must be two numbers, the lower first, not {ends!r}.")
        least, most = (0, 1) if name in self.simplexes else self._support(name)
        if low < least or high > most:
            raise InputError(f"The range of {name!r} leaves its support, {least:g} to {most:g}. Narrow it.")
        return low, high

    def _support(self, name: str) -> tuple[float, float]:
        """The bounds of a scalar's distribution, if θ records them and has not been rescaled."""
        least, most = last_recorded(self.theta[self._place[name][0]]).support
        return (least, most) if self.draws[name].between(least, most).all() else (-np.inf, np.inf)


def _powers_of_rates(theta: xr.Dataset) -> list[str]:
    """Survival parameters whose geometric mean is typical: their mean would depend on the unit of time."""
    return [
        form.prefix + parameter.name
        for form in survival_forms(theta)
        for parameter in form.family.parameters
        if parameter.kind == "power of a rate"
    ]


def keeping_type(values: Floats, dtype: np.dtype) -> np.ndarray:
    """Whole numbers stay whole where they can, so that a model can still index by them."""
    return values.astype(dtype) if dtype.kind != "f" and (values.astype(dtype) == values).all() else values
