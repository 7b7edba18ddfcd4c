"""Studies that could be run: how each turns θ and a sample size into a summary of its data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from ...core.arguments import Floats, count
from ...core.draws import scalar_table
from ...core.errors import InputError

MOST_SUMMARIES = 200
MOST_ARMS = 1_000
MOST_SIZES = 100_000
LARGEST_SIZE = 10**9

Simulate = Callable[[Any, int, np.random.Generator], Any]
SignificanceTest = Callable[[Floats, int, float | None], Floats]
Sizes = NDArray[np.int64]


@dataclass(frozen=True)
class Design:
    """A study that could be run, for `hta.evsi` and `hta.voi.assurance`.

    Args:
        simulate: A function `simulate(p, n, rng)` of θ, the number of people in each arm and a NumPy
            generator. It simulates one data set for each draw of `p` and returns its summaries: an array or
            DataArray over draws, or a list, dict or DataFrame of them. They should hold all that the data say
            about the parameters, as sufficient statistics or estimates do.
        arms: The number of arms. The study recruits `arms × n` people.
        name: What plots and reports call the study.
        test: For `assurance`, a function `test(summaries, n, null)` that returns a z statistic for each draw.
            `summaries` has a row for each summary.

    Examples:
        In these simulated draws, what is known of a risk is worth 10 people. An invented survey of 30
        resolves three quarters of its variance, which is worth about 0.4 × 10,000 × 0.138 × √0.75.

        >>> def survey(p, n, rng):
        ...     return {"share with the event": rng.binomial(n, p.risk) / n}
        >>> design = hta.voi.Design(survey, name="Survey")
        >>> risk = np.random.default_rng(1).beta(3, 7, 10_000)
        >>> def economics(p):
        ...     return {"Old": hta.Outcome(), "New": hta.Outcome(cost=3_000, effect=p.risk / 2)}
        >>> value = hta.evsi(hta.evaluate(economics, {"risk": risk}), design, 30, 20_000)
        >>> value.design.item(), value.informs.item(), round(float(value.estimate), -2)
        ('Survey', 'risk', 500.0)
    """

    simulate: Simulate
    arms: int = 1
    name: str = "Study"
    test: SignificanceTest | None = None

    def __post_init__(self) -> None:
        count("arms", self.arms, most=MOST_ARMS)
        if not callable(self.simulate):
            raise InputError(
                "A design is one such as hta.voi.binary('p'), or a function simulate(p, n, rng), "
                f"not {self.simulate!r}."
            )

    @classmethod
    def of(cls, design: "Design | Simulate") -> "Design":
        """A design as it is, or a one-arm design from a function `simulate(p, n, rng)`."""
        return design if isinstance(design, Design) else cls(design)

    def run(self, p: "TrackedTheta", n: int, rng: np.random.Generator) -> Floats:
        """Simulate the study with `n` people in each arm, and return checked summaries by (summary, draw)."""
        summaries = _summary_rows(self.simulate(p, n, rng), p.theta_.sizes["draw"])
        if len(summaries) > MOST_SUMMARIES:
            raise InputError(
                f"The design returns {len(summaries):,} numbers for each draw. Return at most "
                f"{MOST_SUMMARIES} summaries of the data, such as counts, means or estimates."
            )
        finite = np.isfinite(summaries)
        if not finite.all():
            summary, draw = np.argwhere(~finite)[0]
            raise InputError(
                f"At n = {n:,}, summary {summary + 1} of the design is {summaries[summary, draw]} in draw "
                f"{p.theta_['draw'].values[draw]}. Keep summaries finite, for instance by returning counts."
            )
        return summaries


class TrackedTheta:
    """θ as a design sees it. It notes the parameters that are read, which are those that the study informs.

    Its own attributes end in an underscore, so that they hide no parameter.
    """

    def __init__(self, theta: xr.Dataset) -> None:
        self.theta_ = theta
        self.read_: dict[str, None] = {}  # The keys are a set of names that keeps their order.

    def __getitem__(self, key: str | list[str]) -> xr.DataArray | xr.Dataset:
        if not isinstance(key, str):
            self.read_.update(dict.fromkeys(key))
            return self.theta_[key]
        if key in self.theta_.coords:
            return self.theta_[key]
        self.read_[key] = None
        if key in self.theta_:
            return self.theta_[key].copy()  # A copy keeps the design from altering θ.
        # The key is one element, such as "d[B]", or the shared name of columns such as "d[1]" and "d[2]".
        table = scalar_table(self.theta_, [key])
        values = xr.DataArray(table.to_numpy(), {"draw": table.index, key: table.columns}, ("draw", key))
        return values.squeeze(key, drop=True) if table.shape[1] == 1 else values

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self.theta_.data_vars or not hasattr(self.theta_, name):
            return self[name]
        if name not in ("sizes", "dims", "coords", *self.theta_.coords):
            # A method of the Dataset, such as `sel`, could read any parameter.
            self.read_.update(dict.fromkeys(map(str, self.theta_.data_vars)))
        return getattr(self.theta_, name)


def sample_sizes(sizes: ArrayLike) -> Sizes:
    """Sample sizes as whole numbers, in the order given."""
    given = np.atleast_1d(np.asarray(sizes))
    if given.ndim != 1 or not 0 < given.size <= MOST_SIZES:
        raise InputError(f"sizes must be a flat list of 1 to {MOST_SIZES:,} sample sizes.")
    whole = np.array([count("A sample size", n, least=0, most=LARGEST_SIZE) for n in given.tolist()])
    if not whole.any():
        raise InputError("Give at least one sample size above 0.")
    return whole


def _summary_rows(summaries: Any, draws: int) -> Floats:
    """Whatever a design returned, as a new array by (summary, draw)."""
    if isinstance(summaries, Mapping):
        summaries = list(summaries.values())
    if isinstance(summaries, list | tuple) and summaries and not isinstance(summaries[0], Real):
        return np.concatenate([_summary_rows(each, draws) for each in summaries])
    if isinstance(summaries, xr.DataArray) and "draw" in summaries.dims:
        summaries = summaries.transpose("draw", ...)
    try:
        if isinstance(summaries, pd.DataFrame):
            summaries = summaries.astype(float)
        values = np.array(summaries, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"A design must return numbers, not {type(summaries).__name__}.") from None
    if values.ndim == 0 or len(values) != draws:
        raise InputError(
            f"A design must return summaries with one row for each of the {draws:,} draws, "
            f"but gave the shape {values.shape}."
        )
    return values.reshape(draws, -1).T
