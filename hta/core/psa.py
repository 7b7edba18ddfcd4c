"""The probabilistic sensitivity analysis: a cost and an effect for each draw and strategy."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .columns import numbers
from .draws import MAX_DRAWS, WEIGHT, as_draws, require_finite, row_labels
from .errors import InputError, listing, unknown
from .monte_carlo import Sampling
from .weights import normalised

MAX_STRATEGIES = 5_000

Table: TypeAlias = pd.DataFrame | xr.DataArray | Mapping[str, Any]


class PSA:
    """Costs and effects by draw and strategy, with the parameters that gave them. It never changes.

    Args:
        cost: A row for each draw and a column for each strategy.
        effect: The same strategies and draws, in any order.
        parameters: θ, with a row for each draw.
        weights: Importance weights of the draws. By default those that `parameters` carries, or equal.
        details: Further results by `draw` and `strategy`: `life_years`, `undiscounted_cost`,
            `undiscounted_effect`, `undiscounted_life_years`, `cost_by_component`, `cost_by_subgroup` and
            `effect_by_subgroup` (with the coordinate `subgroup_weight`).
        averages: Results kept only as means over the draws, by `strategy`: `trace`, `cost_by_state`,
            `effect_by_state` and `life_years_by_state`.
    """

    def __init__(
        self,
        cost: Table,
        effect: Table,
        parameters: Any = None,
        *,
        weights: ArrayLike | None = None,
        details: xr.Dataset | None = None,
        averages: xr.Dataset | None = None,
    ) -> None:
        costs, effects = _outcome_frame(cost, "cost"), _outcome_frame(effect, "effect")
        effects = _in_order(costs.columns, effects)
        effects = effects.iloc[_positions(costs.index, effects.index, "effect")]
        theta = xr.Dataset(coords={"draw": costs.index.to_numpy()})
        if parameters is not None:
            theta = as_draws(parameters)
            theta = theta.isel(draw=_positions(costs.index, theta.indexes["draw"], "parameters"))
        along_draw = {
            name: ("draw", source[name].values)
            for source in (cost, theta)
            for name in ("chain", WEIGHT)
            if name in getattr(source, "coords", ())
        }
        if weights is not None:
            along_draw[WEIGHT] = ("draw", normalised(weights, len(costs)))
        labels = {"draw": costs.index.to_numpy(), "strategy": costs.columns.to_numpy(object)}
        coords = xr.Coordinates(labels | along_draw)
        self._cost, self._effect = _frozen(costs, coords, "cost"), _frozen(effects, coords, "effect")
        self._parameters = theta.assign_coords(along_draw) if along_draw else theta
        self.details = xr.Dataset() if details is None else details
        self.averages = xr.Dataset() if averages is None else averages

    @property
    def cost(self) -> xr.DataArray:
        """Costs, over `draw` and `strategy`."""
        return self._cost.copy(deep=False)

    @property
    def effect(self) -> xr.DataArray:
        """Effects, over `draw` and `strategy`."""
        return self._effect.copy(deep=False)

    @property
    def parameters(self) -> xr.Dataset:
        """θ. It has no variables if none were given."""
        return self._parameters.copy(deep=False)

    @property
    def strategies(self) -> list[str]:
        return self._cost["strategy"].values.tolist()

    @property
    def draws(self) -> int:
        return self._cost.sizes["draw"]

    @cached_property
    def sampling(self) -> Sampling:
        """The means, quantiles and standard errors that suit these draws."""
        cost, effect = self._cost.values, self._effect.values
        # Increments can be autocorrelated while independent noise hides it in the totals.
        series = [
            each
            for x in (cost, effect)
            for each in (x[:, 0], x[:, -1] - x[:, 0], x[:, x.shape[1] // 2] - x[:, 0])
        ]
        weights = self._cost[WEIGHT].values if WEIGHT in self._cost.coords else None
        return Sampling.of(np.array(series).T, weights=weights, mcmc="chain" in self._cost.coords)

    def index(self, strategy: str | None, role: str = "strategy") -> int:
        """The position of a strategy. None stands for the first, the default comparator."""
        if strategy is None:
            return 0
        if str(strategy) not in self.strategies:
            raise unknown(role, strategy, self.strategies)
        return self.strategies.index(str(strategy))

    def select(self, strategies: Sequence[str]) -> "PSA":
        """The same draws for some of the strategies, in the order given."""
        chosen = {"strategy": [self.index(name) for name in strategies]}
        return PSA(
            self._cost.isel(chosen),
            self._effect.isel(chosen),
            self._parameters,
            details=self.details.isel(chosen, missing_dims="ignore"),
            averages=self.averages.isel(chosen, missing_dims="ignore"),
        )

    def reweight(self, weights: ArrayLike) -> "PSA":
        """The same draws under other importance weights. `averages` no longer hold and are left out."""
        return PSA(self._cost, self._effect, self._parameters, weights=weights, details=self.details)

    def means(self) -> pd.DataFrame:
        """Mean cost and effect of each strategy, with the life years and undiscounted totals it has."""
        totals = {"cost": self._cost, "effect": self._effect} | {
            str(name): values.transpose("draw", "strategy")
            for name, values in self.details.data_vars.items()
            if set(values.dims) == {"draw", "strategy"}
        }
        columns = {name: self.sampling.mean(values.values) for name, values in totals.items()}
        return pd.DataFrame(columns, index=pd.Index(self.strategies, name="strategy"))

    def _heading(self) -> str:
        return (
            f"PSA: {self.draws:,} draws, {len(self.strategies)} "
            f"strategies, {len(self._parameters)} parameters"
        )

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.means()}"

    def _repr_html_(self) -> str:
        return f"<p>{self._heading()}</p>{self.means().to_html()}"


def _outcome_frame(table: Table, name: str) -> pd.DataFrame:
    """Floats, with a distinct label for each draw and a distinct name for each strategy."""
    if isinstance(table, Mapping):
        try:
            table = pd.DataFrame({key: np.atleast_1d(values) for key, values in table.items()})
        except ValueError:
            raise InputError(f"Each strategy's {name} must be a flat list of the same length.") from None
    if isinstance(table, xr.DataArray) and set(table.dims) == {"draw", "strategy"}:
        values = table.variable.transpose("draw", "strategy").values
        table = pd.DataFrame(values, table.get_index("draw"), table.get_index("strategy"), copy=False)
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"{name} must be a DataFrame with a column for each "
            "strategy, or a DataArray over draw and strategy."
        )
    _check_size(name, *table.shape)
    strategies = pd.Index([str(each) for each in table.columns], dtype=object)
    if strategies.has_duplicates:
        raise InputError(f"{name} names {listing(strategies[strategies.duplicated()])} more than once.")
    return pd.DataFrame(_frame_values(table, name), row_labels(table.index), strategies, copy=False)


def _frame_values(frame: pd.DataFrame, name: str) -> np.ndarray:
    try:
        return frame.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        try:
            return np.column_stack([numbers(frame, label) for label in frame.columns])
        except InputError as error:
            raise InputError(f"In the {name}: {error}") from None


def _check_size(name: str, draws: int, strategies: int) -> None:
    if not (0 < draws <= MAX_DRAWS and 0 < strategies <= MAX_STRATEGIES):
        raise InputError(
            f"{name} has {draws:,} draws of {strategies:,} strategies. Give 1 to {MAX_DRAWS:,} draws "
            f"as rows and 1 to {MAX_STRATEGIES:,} strategies as columns."
        )


def _in_order(strategies: pd.Index, effect: pd.DataFrame) -> pd.DataFrame:
    if set(strategies) != set(effect.columns):
        raise InputError(
            f"cost has the strategies {listing(strategies)} but effect "
            f"has {listing(effect.columns)}. Give both the same names."
        )
    return effect if strategies.equals(effect.columns) else effect[strategies]


def _positions(draws: pd.Index, theirs: pd.Index, name: str) -> Any:
    """Where each of the cost's draws lies among another table's."""
    if len(draws) != len(theirs):
        raise InputError(
            f"cost has {len(draws):,} draws but {name} has {len(theirs):,}. "
            "Each needs one row for every draw."
        )
    if draws.equals(theirs):
        return slice(None)
    positions = theirs.get_indexer(draws)
    if (positions < 0).any():
        raise InputError(
            f"Draw {draws[positions < 0][0]} is in cost but not in {name}. Give both the same row labels; "
            "if the rows pair up by position, call reset_index(drop=True) on each."
        )
    return positions


def _frozen(frame: pd.DataFrame, coords: xr.Coordinates, name: str) -> xr.DataArray:
    # Draws innermost: sums over them are pairwise, and do not depend on the other strategies.
    values = np.array(frame.to_numpy(), order="F")
    values.flags.writeable = False
    array = xr.DataArray(values, coords, ("draw", "strategy"), name)
    require_finite(array, f"The {name}")
    return array


def parameters_from(source: Any) -> xr.Dataset:
    """θ from a PSA, or from anything that `as_draws` takes."""
    return source.parameters if isinstance(source, PSA) else as_draws(source)
