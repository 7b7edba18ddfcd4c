"""The best continuous action, such as a threshold or a dose, given draws of the value it aims at."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core.arguments import Floats
from ..core.draws import draw_weights
from ..core.errors import InputError, ModelWarning
from ..core.monte_carlo import FEWEST_BATCHES
from ..core.weights import effective_sample_size, normalised
from .losses import Linex, Loss, NamedLoss, absolute, linex, quantile, squared

SEARCH_POINTS = 101
# The search looks this many ranges of the draws beyond their ends.
SEARCH_BEYOND = 2.0 ** np.arange(-4, 21)

# Whether the scale reaches 0 is judged from this share of its smallest draws, if there are enough of them.
SMALLEST_SCALES = 0.05
FEWEST_SMALL_SCALES = 10
# A LINEX action is unreliable if it rests on fewer draws than this, and also on less than this share of all.
FEW_DRAWS = 100
SMALL_SHARE_OF_DRAWS = 0.05


def optimal_action(
    draws: ArrayLike, loss: Loss, *, scale: ArrayLike | None = None, weights: ArrayLike | None = None
) -> float:
    """Which level of a continuous action, such as a dose or a safety limit, has the least expected loss?

    This is the action d with the least mean of `loss(d / scale, draws / scale)`. The built-in losses are
    solved exactly. For any other, a grid over and beyond the draws is searched, and the best point refined.

    Args:
        draws: One-dimensional draws of the value that the action aims at.
        loss: A result of `hta.linex`, or of `squared`, `absolute` or `quantile` in `hta.utility`, or any
            function `loss(action, values)` of arrays.
        scale: A positive number, or one for each draw, in whose units the error is measured. By default 1.
        weights: Importance weights. By default those that `draws` carries, or equal.

    Returns:
        The action, in the units of `draws`.

    Examples:
        If too much is three times as bad as too little, the best action is the lower quartile.

        >>> safe_dose = np.arange(101)  # invented draws
        >>> def loss(dose, safe):
        ...     return np.where(dose > safe, 3 * (dose - safe), safe - dose)
        >>> round(hta.optimal_action(safe_dose, loss), 3)
        25.0
    """
    target = Target.of(draws, scale, weights)
    action = target.best(loss)
    target.warn_if_unstable(loss, action)
    return action


def compare_actions(
    draws: ArrayLike,
    losses: Mapping[str, Loss],
    *,
    scale: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> pd.DataFrame:
    """How does the best continuous action depend on the loss?

    Args:
        draws: One-dimensional draws of the value that the action aims at.
        losses: Losses by name, each as `hta.optimal_action` takes it.
        scale: A positive number, or one for each draw, in whose units the error is measured. By default 1.
        weights: Importance weights. By default those that `draws` carries, or equal.

    Returns:
        A row for each loss, with the best `action`, its Monte Carlo standard error `se`, and its
        `expected_loss`. The error comes from solving again in 20 batches of consecutive draws.

    Examples:
        >>> losses = {"Mean": hta.utility.squared(), "Median": hta.utility.absolute()}
        >>> table = hta.utility.compare_actions([1, 2, 9], losses)  # invented draws
        >>> table[["action", "expected_loss"]].round(2)
                action  expected_loss
        loss
        Mean       4.0          12.67
        Median     2.0           2.67
    """
    target = Target.of(draws, scale, weights)
    rows = {name: minimax_action([target], loss) for name, loss in losses.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("loss")


def minimax_action(targets: Sequence["Target"], loss: Loss) -> dict[str, float]:
    """The `action` whose largest `expected_loss` over `targets` is least, with its `se`, as a table's row.

    The error comes from solving again in batches of consecutive draws, which allows for autocorrelation.
    """
    action = _minimax(targets, loss)
    for target in targets:
        target.warn_if_unstable(loss, action)
    batches = min(FEWEST_BATCHES, *(len(target.values) for target in targets))
    by_batch = []
    for index in range(batches):
        by_batch.append(_minimax([target.batch(index, batches) for target in targets], loss))
    return {
        "action": action,
        "se": float(np.std(by_batch, ddof=1) / np.sqrt(batches)) if batches > 1 else np.nan,
        "expected_loss": max(target.risk(loss, action) for target in targets),
    }


@dataclass(frozen=True, eq=False)
class Target:
    """Draws of the value that an action aims at, each with a positive scale and a positive weight."""

    values: Floats
    scale: Floats
    weights: Floats  # They add up to one.

    @classmethod
    def of(
        cls, draws: ArrayLike, scale: ArrayLike | None = None, weights: ArrayLike | None = None
    ) -> "Target":
        """Check the arguments of `optimal_action`, and drop the draws that have no weight."""
        values = _finite("draws", draws)
        if values.ndim != 1 or not values.size:
            raise InputError(
                f"draws must be a flat list of at least one number, but has shape {values.shape}."
            )

        scales = _finite("scale", 1.0 if scale is None else _in_order_of(draws, scale))
        if scales.shape not in ((), values.shape):
            raise InputError(f"There are {scales.size:,} scales for {values.size:,} draws.")
        if (scales <= 0).any():
            raise InputError(f"scale must be above 0, but holds {scales.min():g}.")
        scales = np.broadcast_to(scales, values.shape)

        if weights is None and isinstance(draws, xr.DataArray):
            weights = draw_weights(draws)
        if weights is None:
            weights = np.ones(values.size)
        shares = normalised(_in_order_of(draws, weights), values.size)
        kept = shares > 0
        return cls(values[kept], scales[kept], shares[kept])

    def batch(self, index: int, batches: int) -> "Target":
        """One of `batches` runs of consecutive draws."""
        draws = len(self.values)
        rows = slice(index * draws // batches, (index + 1) * draws // batches)
        weights = self.weights[rows]
        return Target(self.values[rows], self.scale[rows], weights / weights.sum())

    def risk(self, loss: Loss, action: float) -> float:
        """The expected loss of an action. It is infinite where the loss is undefined."""
        with np.errstate(all="ignore"):
            losses = np.asarray(loss(action / self.scale, self.values / self.scale), dtype=float)
            if losses.shape != self.values.shape:
                raise InputError("loss(action, values) must return one loss for each draw.")
            mean = float(self.weights @ losses)
        return np.inf if np.isnan(mean) else mean

    def best(self, loss: Loss) -> float:
        """The action with the least expected loss."""
        if isinstance(loss, NamedLoss):
            return float(loss.solve(self.values, self.scale, self.weights))
        # These four make a loss when they are called, and are easily passed by mistake.
        if not callable(loss) or loss in (linex, squared, absolute, quantile):
            raise InputError("loss must be a function of an action and values, such as hta.linex(alpha=1.5).")
        return _search(lambda action: self.risk(loss, action), self.values)

    def warn_if_unstable(self, loss: Loss, action: float) -> None:
        """Warn where a scaled loss may have no finite mean, since the draws give an answer all the same."""
        cause = self._cause_of_instability(loss, action)
        if cause:
            warnings.warn(f"The best action is unreliable: {cause}.", ModelWarning, stacklevel=3)

    def _cause_of_instability(self, loss: Loss, action: float) -> str | None:
        if np.ptp(self.scale) == 0:
            return None
        if self._scale_reaches_zero():
            return (
                f"the scale falls to {self.scale.min():.2g}, and near 0 a scaled loss has no finite mean. "
                "Add data, or use a prior that keeps the scale away from 0"
            )
        if isinstance(loss, Linex):
            # The action depends on the mean of exp(z), to which a few draws can give almost everything.
            exponents = loss.exponent(action, self.values, self.scale)
            draws = effective_sample_size(self.weights * np.exp(exponents - exponents.max()))
            if draws < min(FEW_DRAWS, SMALL_SHARE_OF_DRAWS * effective_sample_size(self.weights)):
                return (
                    f"it rests on about {draws:.0f} of {len(self.values):,} draws. "
                    "Use more, or a smaller alpha"
                )
        return None

    def _scale_reaches_zero(self) -> bool:
        """Whether P(scale < s) falls more slowly than s², by Hill's estimator on the smallest scales."""
        edge = np.quantile(self.scale, SMALLEST_SCALES, weights=self.weights, method="inverted_cdf")
        small = self.scale < edge
        if small.sum() < FEWEST_SMALL_SCALES:
            return False
        one_over_power = np.average(np.log(edge / self.scale[small]), weights=self.weights[small])
        return bool(one_over_power > 1 / 2)


def _minimax(targets: Sequence[Target], loss: Loss) -> float:
    """The action whose largest expected loss over `targets` is least."""
    own_best = [target.best(loss) for target in targets]
    if len(own_best) == 1:
        return own_best[0]

    def worst_risk(action: float) -> float:
        return max(target.risk(loss, action) for target in targets)

    if isinstance(loss, NamedLoss):
        # The loss is convex, so the answer lies between the targets' own best actions.
        return _minimise_near_grid(worst_risk, np.linspace(min(own_best), max(own_best), 5))
    return _search(worst_risk, np.concatenate([own_best, *(target.values for target in targets)]))


def _search(risk: Callable[[float], float], values: Floats) -> float:
    """The action of least risk, from a grid that covers `values` and reaches far beyond them."""
    low, high = values.min(), values.max()
    width = high - low or abs(high) or 1.0
    beyond = SEARCH_BEYOND * width
    at_quantiles = np.quantile(values, np.linspace(0, 1, SEARCH_POINTS))
    evenly_spaced = np.linspace(low, high, SEARCH_POINTS)
    grid = np.unique(np.concatenate([low - beyond, at_quantiles, evenly_spaced, high + beyond]))
    action = _minimise_near_grid(risk, grid)
    if not grid[1] <= action <= grid[-2]:
        raise InputError(
            "The expected loss has no minimum: it keeps falling, or is flat. Check the loss's sign."
        )
    return action


def _minimise_near_grid(risk: Callable[[float], float], grid: Floats) -> float:
    """The best point of an ascending grid, improved by Brent's method between its two neighbours."""
    from scipy.optimize import minimize_scalar

    risks = [risk(action) for action in grid]
    best = int(np.argmin(risks))
    if not np.isfinite(risks[best]):
        raise InputError(
            "The expected loss is not a finite number for any action. Check the loss and its scale."
        )
    low = grid[max(best - 1, 0)]
    high = grid[min(best + 1, len(grid) - 1)]
    # The search is over the share of the way from low to high, so that its tolerance suits any units.
    with np.errstate(invalid="ignore", over="ignore"):
        found = minimize_scalar(
            lambda share: risk(low + share * (high - low)), bounds=(0, 1), options={"xatol": 1e-10}
        )
    if found.fun < risks[best]:
        return float(low + found.x * (high - low))
    return float(grid[best])


def _finite(name: str, given: ArrayLike) -> Floats:
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers only.") from None
    finite = np.isfinite(values)
    if not finite.all():
        at = int(np.argmin(finite))
        raise InputError(f"{name} holds {values.flat[at]} at draw {at}. Every value must be a finite number.")
    return values


def _in_order_of(draws: ArrayLike, other: ArrayLike) -> ArrayLike:
    """`other` in the order of `draws`, where both have labels."""
    ours, theirs = _labelled(draws), _labelled(other)
    if ours is None or theirs is None or ours.index.equals(theirs.index):
        return other
    if not theirs.index.is_unique or set(ours.index) != set(theirs.index):
        raise InputError(
            "The draws and their scales or weights are labelled differently. Take them from one θ."
        )
    return theirs.loc[ours.index].to_numpy()


def _labelled(values: ArrayLike) -> pd.Series | None:
    """`values` as a Series, or None if they have no labels."""
    if isinstance(values, xr.DataArray) and values.ndim == 1:
        return values.to_series()
    return values if isinstance(values, pd.Series) else None
