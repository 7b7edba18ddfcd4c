"""One decision under several sets of assumptions: bounds, cautious choices and tipping points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import threshold
from ...core.direction import one_direction
from ...core.draws import draw_weights, scalar_table
from ...core.errors import InputError, listing
from ...core.psa import PSA
from ...decision import acceptability, net_benefit
from ...decision import utility as utilities
from ...decision.actions import Target, minimax_action
from ...decision.losses import Loss
from ...decision.utility import Utility
from ..sensitivity.summary import axis_coordinates, benefit_by_draw, best_of, side_by_side
from .settings import describe, full_grid, numeric_axes
from .tipping import DecisionAt, tipping_points_between

TIPPING_COLUMNS = ["setting", "value", "se", "below", "above", "start", "end", "given"]
FEWEST_VALUES_TO_DRAW = 3  # along each axis of a region


class _Neighbours(NamedTuple):
    """Two alternatives that differ in one numeric setting alone, with no other between them."""

    lower: str
    higher: str
    given: str  # their other settings, in words


@dataclass(frozen=True, eq=False, repr=False)
class Robustness:
    """A probabilistic sensitivity analysis (PSA) under each of several sets of assumptions.

    `hta.robust.analyse` makes one, and so does any dict of PSAs, such as scenarios. Its methods say how far
    the results move over these alternatives, and what a cautious decision maker would choose.

    Args:
        psas: A PSA by name, with the base case first. All must have the same strategies.
        settings: What each alternative changed, with a column for each setting. `analyse` fills this in, and
            the next two.
        methods: How each alternative's draws were obtained: its `changes`, the `method`, the `pareto_k` of
            any importance weights, and its `effective_draws`.
        varied: `varied(alternative, setting, value)` gives an alternative's PSA with one setting at another
            value.

    Examples:
        With these invented totals the new drug gains 3,000 if the trial is trusted, and loses 1,000 if not.
        Keeping the old one has the best worst case, but adopting the new one risks less regret.

        >>> cost = {"Old": 0, "New": 2_000}
        >>> trusted = hta.PSA(cost, {"Old": 0, "New": 0.25})
        >>> doubted = hta.PSA(cost, {"Old": 0, "New": 0.05})
        >>> robust = hta.robust.Robustness({"Trusted": trusted, "Doubted": doubted})
        >>> bounds = robust.eib(20_000).sel(strategy="New")
        >>> float(bounds.lower), float(bounds.upper)
        (-1000.0, 3000.0)
        >>> robust.choice(20_000)[["worst_utility", "maximin", "greatest_regret", "minimax_regret"]]
                  worst_utility  maximin  greatest_regret  minimax_regret
        strategy
        Old                 0.0     True           3000.0           False
        New             -1000.0    False           1000.0            True
    """

    psas: Mapping[str, PSA]
    settings: pd.DataFrame = field(default_factory=pd.DataFrame)
    methods: pd.DataFrame = field(default_factory=pd.DataFrame)
    varied: Callable[[str, str, float], PSA] | None = None

    def __post_init__(self) -> None:
        if not self.psas:
            raise InputError("There are no alternatives. Give a dict of PSAs by name.")
        one_direction({f"alternative {name!r}": psa.better for name, psa in self.psas.items()})
        strategies = self.strategies
        in_one_order = {}
        for name, psa in self.psas.items():
            if set(psa.strategies) != set(strategies):
                raise InputError(
                    f"Alternative {name!r} has the strategies {listing(psa.strategies)}, but the first has "
                    f"{listing(strategies)}. Bounds need the same strategies throughout."
                )
            in_one_order[name] = psa if psa.strategies == strategies else psa.select(strategies)
        object.__setattr__(self, "psas", in_one_order)  # A frozen dataclass allows no plain assignment.

    @property
    def base(self) -> PSA:
        """The PSA of the base case."""
        return next(iter(self.psas.values()))

    @property
    def strategies(self) -> list[str]:
        """The names of the strategies, in the base case's order."""
        return self.base.strategies

    # Results under each alternative, and bounds over them.

    def eib(self, wtp: ArrayLike, comparator: str | None = None) -> xr.Dataset:
        """The expected incremental benefit (EIB) under each alternative, and its bounds over them.

        Args:
            wtp: One or more thresholds, in money for a unit of effect.
            comparator: The strategy that increments are against; by default the first.

        Returns:
            `estimate` and its Monte Carlo standard error `se`, over `alternative`, `wtp` and `strategy`. The
            bounds over the alternatives are `lower` and `upper`, with `lower_se` and `upper_se`. The
            coordinate `comparator` names that strategy.
        """
        theirs = self.base.index(comparator, "comparator")

        def gain(psa: PSA) -> xr.Dataset:
            # This is quicker than `hta.eib`, whose credible interval is not wanted here.
            extra_cost = psa.cost - psa.cost.values[:, [theirs]]
            extra_effect = psa.benefit - psa.benefit.values[:, [theirs]]
            return net_benefit.net_benefit(PSA(extra_cost, extra_effect), wtp)

        return self._with_bounds(gain).assign_coords(comparator=self.strategies[theirs])

    def ceac(self, wtp: ArrayLike, comparator: str | None = None) -> xr.Dataset:
        """The cost-effectiveness acceptability curves (CEAC) under each alternative, and their bounds.

        Args:
            wtp: One or more thresholds, in money for a unit of effect.
            comparator: Give the probability of beating this strategy, in place of that of being best.

        Returns:
            The probabilities, laid out as in `eib`.
        """
        return self._with_bounds(lambda psa: acceptability.ceac(psa, wtp, comparator))

    def expected_loss(self, wtp: ArrayLike) -> xr.Dataset:
        """Each strategy's expected loss against perfect information under each alternative, and its bounds.

        Args:
            wtp: One or more thresholds, in money for a unit of effect.

        Returns:
            The losses in money per person, laid out as in `eib`.
        """
        return self._with_bounds(lambda psa: acceptability.expected_loss(psa, wtp))

    def best(self, wtp: float) -> pd.Series:
        """The name of the best strategy under each alternative, at one threshold."""
        wtp = threshold(wtp)
        means = np.array([psa.sampling.mean(benefit_by_draw(psa, wtp)) for psa in self.psas.values()])
        chosen = np.array(self.strategies, dtype=object)[best_of(means)]
        return pd.Series(chosen, self._names, name="best")

    def holds(self, wtp: float) -> bool:
        """Whether the best strategy at one threshold is the same under every alternative."""
        return self.best(wtp).nunique() == 1

    def lead(self, alternative: str, wtp: float, strategy: str, other: str) -> tuple[float, float]:
        """The expected net benefit of `strategy` over `other` in an alternative, and its standard error."""
        psa = self.psas[alternative]
        benefit = benefit_by_draw(psa, wtp)
        gain = benefit[:, psa.index(strategy)] - benefit[:, psa.index(other)]
        return float(psa.sampling.mean(gain)), float(psa.sampling.se(gain))

    def table(self, wtp: float, comparator: str | None = None) -> pd.DataFrame:
        """The results under all the alternatives in one table, for `hta.plots.scenarios`.

        Args:
            wtp: One threshold, in money for a unit of effect.
            comparator: The strategy that increments are against; by default the first.

        Returns:
            A row for each `alternative` and `strategy`, with the columns of `hta.sensitivity.subgroups` other
            than `weight`.
        """
        return side_by_side(self.psas, "alternative", threshold(wtp), comparator)

    # Cautious choices.

    def choice(self, wtp: float, *, utility: Utility | None = None) -> pd.DataFrame:
        """Which strategy has the best worst case over the alternatives, and which the least maximum regret?

        Args:
            wtp: One threshold, in money for a unit of effect.
            utility: A utility from `hta.utility`, or a function `utility(cost, effect, wtp)`. By default it
                is net monetary benefit.

        Returns:
            A row for each strategy. `best_in` counts the alternatives under which it is best.

            - `worst_utility` is its least expected utility, which arises under the alternative `worst_under`.
              For an exponential utility it is given as a certainty equivalent. `maximin` marks the highest.
            - `greatest_regret` is its largest shortfall from an alternative's own best strategy, which arises
              under `regret_under`. `minimax_regret` marks the lowest.

            `worst_utility_se` and `greatest_regret_se` are Monte Carlo standard errors.
        """
        wtp = threshold(wtp)
        utility = utility or utilities.exponential(0)
        worth = self._with_bounds(lambda psa: _worth(psa, utility, wtp))
        regret = self._with_bounds(lambda psa: _regret(psa, utility, wtp))

        worst = worth["lower"].values
        greatest = regret["upper"].values
        regret_under = self._names[regret["estimate"].values.argmax(axis=0)]
        columns = {
            "best_in": (regret["estimate"].values == 0).sum(axis=0),
            "worst_utility": worst,
            "worst_utility_se": worth["lower_se"].values,
            "worst_under": self._names[worth["estimate"].values.argmin(axis=0)],
            "maximin": worst == worst.max(),
            "greatest_regret": greatest,
            "greatest_regret_se": regret["upper_se"].values,
            "regret_under": np.where(greatest > 0, regret_under, np.array(None)),
            "minimax_regret": greatest == greatest.min(),
        }
        return pd.DataFrame(columns, pd.Index(self.strategies, name="strategy"))

    def actions(self, parameter: str, loss: Loss, *, scale: str | None = None) -> pd.DataFrame:
        """The best continuous action under each alternative, and then the one with the best worst case.

        Args:
            parameter: The parameter that the action aims at.
            loss: The loss, as `hta.optimal_action` takes it.
            scale: A parameter in whose units the error is measured.

        Returns:
            A row for each alternative and one called "Minimax", with the `action`, its Monte Carlo standard
            error `se`, and its `expected_loss`.
        """
        targets = self.targets(parameter, scale)
        rows = [minimax_action([target], loss) for target in targets.values()]
        rows.append(minimax_action(list(targets.values()), loss))
        return pd.DataFrame(rows, pd.Index([*targets, "Minimax"], name="alternative"))

    def targets(self, parameter: str, scale: str | None = None) -> dict[str, Target]:
        """By alternative, the weighted draws of what an action aims at. The arguments are as in `actions`."""
        targets = {}
        for name, psa in self.psas.items():
            draws = scalar_table(psa.parameters, parameter).squeeze("columns")
            scales = scalar_table(psa.parameters, scale).squeeze("columns") if scale else None
            targets[name] = Target.of(draws, scales, draw_weights(psa.cost))
        return targets

    # Along numeric settings.

    @property
    def axes(self) -> list[str]:
        """The settings that are a number in every alternative, and not always the same one."""
        return numeric_axes(self.settings)

    def tipping_points(self, wtp: float) -> pd.DataFrame:
        """At what value of each numeric setting does the best strategy change?

        The value is sought between two alternatives that differ in that setting alone, by trying values in
        between. That may need new fits.

        Args:
            wtp: One threshold, in money for a unit of effect.

        Returns:
            A row for each `value` of a `setting` at which the best strategy changes from `below` to `above`,
            with its Monte Carlo standard error `se`. It was sought from `start` to `end`, and is missing if
            the setting takes no value between them. The other settings are under `given`.
        """
        wtp = threshold(wtp)
        rows = []
        for setting in self.axes:
            values = self.settings[setting].astype(float)
            for lower, higher, given in self._neighbours(setting):
                start = DecisionAt(values[lower], self.psas[lower], wtp)
                end = DecisionAt(values[higher], self.psas[higher], wtp)
                for point in tipping_points_between(start, end, partial(self._varied, lower, setting)):
                    below = self.strategies[point.below]
                    above = self.strategies[point.above]
                    rows.append((setting, point.value, point.se, below, above, start.value, end.value, given))
        return pd.DataFrame(rows, columns=TIPPING_COLUMNS)

    @property
    def has_region(self) -> bool:
        """Whether the alternatives form a grid that is fine enough to draw."""
        points = full_grid(self.settings)
        return points is not None and bool(points.nunique().min() >= FEWEST_VALUES_TO_DRAW)

    def region(self, wtp: float, comparator: str | None = None) -> xr.Dataset:
        """Which strategy is best at each point of a grid of one or two settings, from `hta.robust.grid`?

        Args:
            wtp: One threshold, in money for a unit of effect.
            comparator: The strategy that increments are against; by default the first.

        Returns:
            `incremental_net_benefit`, its Monte Carlo standard error `se` and the `best` strategy. The
            dimensions and coordinates are those of `hta.sensitivity.one_way` or `two_way`.
        """
        points = full_grid(self.settings)
        if points is None:
            raise InputError(
                "A region needs a grid of one or two numeric settings. Make it with hta.robust.grid."
            )
        wtp = threshold(wtp)
        gain = self.eib(wtp, comparator).sel(alternative=points.index.to_numpy())
        shape = (*points.nunique(), len(self.strategies))
        benefit = gain["estimate"].values.reshape(shape)

        dims = ("value",) if points.shape[1] == 1 else ("x", "y")
        strategies = np.array(self.strategies, dtype=object)
        variables = {
            "incremental_net_benefit": ((*dims, "strategy"), benefit),
            "se": ((*dims, "strategy"), gain["se"].values.reshape(shape)),
            "best": (dims, strategies[best_of(benefit)]),
        }
        coords: dict[str, Any] = {}
        for dim, setting in zip(dims, points.columns, strict=True):
            base = float(self.settings[setting].iloc[0])
            coords |= axis_coordinates(dim, setting, np.unique(points[setting]), base)
        coords |= {"strategy": strategies, "wtp": wtp, "comparator": gain["comparator"].item()}
        return xr.Dataset(variables, coords)

    def __repr__(self) -> str:
        heading = f"Robustness: {len(self.psas):,} alternatives, {len(self.strategies)} strategies"
        return f"{heading}\n{self.methods}"

    @property
    def _names(self) -> pd.Index:
        return pd.Index(list(self.psas), name="alternative", dtype=object)

    def _with_bounds(self, measure: Callable[[PSA], xr.Dataset]) -> xr.Dataset:
        """A measure's `estimate` and `se` under each alternative, with the least and the greatest of them."""
        results = [measure(psa) for psa in self.psas.values()]
        estimate = np.array([result.variables["estimate"].values for result in results])
        se = np.array([result.variables["se"].values for result in results])
        dims = results[0]["estimate"].dims
        variables = {"estimate": (("alternative", *dims), estimate), "se": (("alternative", *dims), se)}
        for bound, which in [("lower", estimate.argmin(axis=0)), ("upper", estimate.argmax(axis=0))]:
            variables[bound] = (dims, np.take_along_axis(estimate, which[None], axis=0)[0])
            variables[f"{bound}_se"] = (dims, np.take_along_axis(se, which[None], axis=0)[0])
        return xr.Dataset(variables, results[0].coords).assign_coords(alternative=self._names)

    def _neighbours(self, setting: str) -> list[_Neighbours]:
        other_settings = self.settings.drop(columns=setting).to_dict("index")
        in_words = np.array([describe(own) for own in other_settings.values()])
        neighbours = []
        for given, values in self.settings[setting].astype(float).groupby(in_words, sort=False):
            rising = values.dropna().drop_duplicates().sort_values().index
            neighbours += [_Neighbours(lower, higher, given) for lower, higher in pairwise(rising)]
        return neighbours

    def _varied(self, alternative: str, setting: str, value: float) -> PSA:
        if self.varied is None:
            raise InputError("These PSAs cannot be run at other settings. Make them with hta.robust.analyse.")
        return self.varied(alternative, setting, value)


def _worth(psa: PSA, utility: Utility, wtp: float) -> xr.Dataset:
    """Each strategy's expected utility, or a number that ranks the strategies in the same way."""
    if isinstance(utility, utilities.Exponential):  # Its expected utilities can all round to 1 / r.
        return utilities.certainty_equivalent(psa, utility.r, wtp)
    return utilities.expected_utility(psa, utility, wtp)


def _regret(psa: PSA, utility: Utility, wtp: float) -> xr.Dataset:
    """How far each strategy's expected utility falls short of the best one's."""
    best = psa.strategies[int(utilities.eib(psa, utility, wtp)["estimate"].values.argmax())]
    gain = utilities.eib(psa, utility, wtp, comparator=best)
    return gain.assign(estimate=abs(gain["estimate"]))
