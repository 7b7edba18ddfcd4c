"""The chance that a study gives a significant result."""

from math import ceil
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import Floats, choice, tails
from ...core.draws import draw_weights
from ...core.errors import InputError
from ...core.monte_carlo import Sampling
from ...core.psa import parameters_from
from ...statistical.streams import stream
from .designs import Design, TrackedTheta, sample_sizes

SIMULATED_STUDIES = 20_000
MOST_SIZES = 2_000


def assurance(
    theta: Any,
    design: Design,
    sizes: ArrayLike,
    *,
    direction: Literal["either", "lower", "higher"] = "either",
    null: float | None = None,
    level: float = 0.95,
    seed: int = 1,
) -> pd.DataFrame:
    """How likely is a study to give a significant result? Bayesian assurance beside classical power.

    Assurance is the probability of a significant result, averaged over what is known of the parameters
    (O'Hagan, Stevens and Campbell 2005). Power is the same probability if they are exactly at their means.
    Each is the share of at least 20,000 simulated studies.

    Args:
        theta: Draws of the parameters, or a PSA that holds them.
        design: A result of `binary`, `count`, `normal` or `survival`, or a `Design` that has a test.
        sizes: The number of people in each arm: one number or many.
        direction: Which significant results count: the second arm "lower" or "higher" than the first, or
            "either". The test is two-sided in every case.
        null: For one arm, the value that it is tested against.
        level: The confidence level of the test. At 0.95, significance is at 5%.
        seed: Fixes the simulated studies.

    Returns:
        A row for each `size`, with `assurance` and `power` and their Monte Carlo standard errors,
        `assurance_se` and `power_se`.

    Examples:
        An invented trial has 90% power for the expected difference. But the difference is uncertain, and the
        real chance of success is Φ((5 − 1.96 × 1.54) / √(1.54² + 3.5²)), or 70%.

        >>> theta = {"difference": np.random.default_rng(1).normal(5, 3.5, 20_000)}
        >>> table = hta.voi.assurance(theta, hta.voi.normal(0, "difference", sd=10), 84, direction="higher")
        >>> table.loc[84, ["assurance", "power"]].round(1).tolist()
        [0.7, 0.9]
    """
    theta = parameters_from(theta)
    design = Design.of(design)
    asked = sample_sizes(sizes)
    _, upper_tail = tails(level)
    critical_z = NormalDist().inv_cdf(upper_tail)
    choice("direction", direction, ("either", "lower", "higher"))
    test = design.test
    if test is None:
        raise InputError("This design has no test. Give one as hta.voi.Design(simulate, test=...).")
    needs_null = design.arms == 1
    if needs_null != (null is not None):
        raise InputError("A single arm needs null, the value to test it against; two arms test each other.")
    if len(asked) > MOST_SIZES:
        raise InputError(f"Assurance is simulated at every size. Give at most {MOST_SIZES:,} sizes.")

    def significant(p: xr.Dataset, n: int) -> Floats:
        """Simulate a study in each draw of `p`, and give 1 if it is significant and 0 if not."""
        if n == 0:
            return np.zeros(p.sizes["draw"])
        summaries = design.run(TrackedTheta(p), n, stream(seed, "assurance"))
        z = np.asarray(test(summaries, n, null), dtype=float)
        if direction == "either":
            z = np.abs(z)
        elif direction == "lower":
            z = -z
        return (z > critical_z).astype(float)

    draws = theta.sizes["draw"]
    weights = draw_weights(theta)
    studies_per_draw = ceil(SIMULATED_STUDIES / draws)
    repeated = theta.isel(draw=np.repeat(np.arange(draws), studies_per_draw))
    repeated = repeated.assign_coords(draw=np.arange(draws * studies_per_draw))
    at_means = _means(theta, weights).expand_dims(draw=SIMULATED_STUDIES)

    rows = []
    for n in asked.tolist():
        chance_by_draw = significant(repeated, n).reshape(draws, studies_per_draw).mean(axis=1)
        sampling = Sampling.of(chance_by_draw, weights=weights, mcmc="chain" in theta.coords)
        power = significant(at_means, n).mean()
        rows.append(
            {
                "assurance": float(sampling.mean(chance_by_draw)),
                "assurance_se": float(sampling.se(chance_by_draw)),
                "power": power,
                "power_se": np.sqrt(power * (1 - power) / SIMULATED_STUDIES),
            }
        )
    return pd.DataFrame(rows, index=pd.Index(asked, name="size"))


def _means(theta: xr.Dataset, weights: Floats | None) -> xr.Dataset:
    """The weighted mean of each numeric parameter."""
    numeric = [name for name, values in theta.data_vars.items() if values.dtype.kind in "fiub"]
    if weights is None:
        weights = np.ones(theta.sizes["draw"])
    return theta[numeric].weighted(xr.DataArray(weights, dims="draw")).mean("draw")
