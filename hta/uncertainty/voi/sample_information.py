"""The expected value of sample information (EVSI), as a curve over sample size."""

from collections.abc import Callable

import numpy as np
import scipy
import xarray as xr
from numpy.typing import ArrayLike

from ...core.arguments import Floats, like_wtp, thresholds
from ...core.errors import InputError
from ...core.psa import PSA
from ...statistical.streams import stream
from .designs import Design, Simulate, Sizes, TrackedTheta, sample_sizes
from .partial import evppi
from .prepared import Method, PreparedPSA, one_thread
from .regression import Variable, is_constant

Curve = Callable[[Sizes], Floats]

MOST_CELLS = 2_000_000  # sizes × thresholds
MOST_SIMULATED_SIZES = 14

# The curve is a sum of parts (n / (n + n₀))^γ. These are the values of γ, the number of values of n₀, and the
# factor by which those reach beyond the simulated sizes.
POWERS = (0.5, 1, 2, 4, 8)
PRIOR_SIZES = 30
PRIOR_SIZE_REACH = 30
MOST_MISFIT = 1.5  # standard errors between the smooth curve and any one estimate
CONSTRAINT_WEIGHT = 100.0  # of the equation that makes the parts' shares add up to one


@one_thread()
def evsi(
    psa: PSA,
    design: Design | Simulate,
    sizes: ArrayLike,
    wtp: ArrayLike,
    *,
    seed: int = 1,
    method: Method = "adaptive",
) -> xr.Dataset:
    """The expected value of sample information (EVSI): what is running a study before deciding worth?

    This is the mean of the highest net benefit to be expected once the study's data are known, less the
    highest expected net benefit now. One data set is simulated for each draw, and net benefit is regressed on
    its summaries as in `hta.evppi` (Strong, Oakley, Brennan and Breeze 2015). That is done at up to 14 of the
    sizes, and a rising curve is fitted through the results.

    Args:
        psa: The result of a probabilistic sensitivity analysis, with its parameters.
        design: A result of `binary`, `count`, `normal` or `survival` in `hta.voi`, a `hta.voi.Design`, or a
            function `simulate(p, n, rng)` as `Design` describes it.
        sizes: The number of people in each arm: one number or many.
        wtp: One or more thresholds, in money for a unit of effect.
        seed: Fixes the simulated data.
        method: "adaptive", or "gam" for the field's standard generalised additive model as a cross-check.
            That takes a design with up to four summaries, which reads up to four parameters.

    Returns:
        `estimate` and its standard error `se`, in money per person, over `size` and `wtp`. The coordinate
        `evppi` is the upper bound: the value of learning exactly the parameters that the design reads.
        `attrs["informs"]` lists those, and the coordinate `informs` names them in one text. The coordinates
        `design` and `arms` hold the design's name and its number of arms.

    Examples:
        In these simulated draws, what is known of the gain is worth a study of 100 people. A study of `n` is
        then worth √(n / (n + 100)) of learning the gain exactly.

        >>> gain = np.random.default_rng(1).normal(0.1, 0.05, 20_000)
        >>> def economics(p):
        ...     return {"Old": hta.Outcome(), "New": hta.Outcome(cost=2_000, effect=p.gain)}
        >>> psa = hta.evaluate(economics, {"gain": gain})
        >>> value = hta.evsi(psa, hta.voi.normal("gain", sd=0.5), [100, 400], 20_000)
        >>> (value.estimate / value.evppi).round(1).values.tolist()
        [0.7, 0.9]
    """
    design = Design.of(design)
    values = thresholds(wtp)
    psa.require_thresholds(values)
    asked = sample_sizes(sizes)
    if len(asked) * len(values) > MOST_CELLS:
        raise InputError(f"Sizes × thresholds must be at most {MOST_CELLS:,}. Use fewer of either.")
    distinct, order = np.unique(values, return_inverse=True)

    simulated = _sizes_to_simulate(asked)
    raw_estimate, raw_se, informs = _value_at_each_size(psa, design, simulated, distinct, seed, method)
    bound = evppi(psa, informs, distinct, method=method)["estimate"].values
    estimate = np.empty((len(asked), len(distinct)))
    se = np.empty_like(estimate)
    for k in range(len(distinct)):
        raw = np.minimum(raw_estimate[:, k], bound[k])
        curve = _smooth_curve(simulated, raw, raw_se[:, k], bound[k])
        if (np.abs(curve(simulated) - raw) > MOST_MISFIT * raw_se[:, k]).any():
            curve = _close_curve(simulated, raw)
        estimate[:, k] = np.minimum(curve(asked), bound[k])
        error = np.hypot(raw_se[:, k], curve(simulated) - raw)
        se[:, k] = np.interp(np.log1p(asked), np.log1p(simulated), error)
    se[asked == 0] = 0

    dims = ("size", "wtp")
    result = xr.Dataset(
        {"estimate": (dims, estimate[:, order]), "se": (dims, se[:, order])},
        coords={
            "size": asked,
            "wtp": values,
            "evppi": ("wtp", bound[order]),
            "design": design.name,
            "arms": design.arms,
            "informs": ", ".join(informs),
        },
        attrs={"informs": informs},
    )
    if np.ndim(sizes) == 0:
        result = result.isel(size=0)
    return like_wtp(result, wtp)


def _sizes_to_simulate(sizes: Sizes) -> Sizes:
    """Some of the sizes, evenly spread on the log scale. A design may be valid at no others."""
    distinct = np.unique(sizes[sizes > 0])
    if len(distinct) <= MOST_SIMULATED_SIZES:
        return distinct
    evenly_spread = np.linspace(np.log(distinct[0]), np.log(distinct[-1]), MOST_SIMULATED_SIZES)
    nearest = np.abs(np.log(distinct) - evenly_spread[:, None]).argmin(axis=1)
    return np.unique(distinct[nearest])


def _value_at_each_size(
    psa: PSA, design: Design, sizes: Sizes, wtp: Floats, seed: int, method: Method
) -> tuple[Floats, Floats, list[str]]:
    """Separate estimates and their errors by (size, threshold), and the parameters that the design read."""
    prepared = PreparedPSA.of(psa)
    theta = TrackedTheta(psa.parameters)
    estimate = np.empty((len(sizes), len(wtp)))
    se = np.empty_like(estimate)
    informs: list[str] = []
    for row, n in enumerate(sizes.tolist()):
        summaries = design.run(theta, n, stream(seed, "evsi", str(n)))[:, prepared.rows]
        if not theta.read_:
            raise InputError("The design reads no parameter, so its data say nothing. Simulate them from p.")
        if list(theta.read_) != informs:  # This holds at the first size, and if a larger study reads more.
            informs = list(theta.read_)
            group = prepared.group(informs, method)
        variables = [Variable(summary, prepared.weights) for summary in summaries if not is_constant(summary)]
        estimate[row], se[row], _ = prepared.value(variables, group, wtp)
    return estimate, se, informs


def _smooth_curve(simulated: Sizes, estimate: Floats, se: Floats, bound: float) -> Curve:
    """The curve Σ a × (n / (n + n₀))^γ nearest the estimates, with every a ≥ 0 and Σ a ≤ `bound`.

    The ratio is the share of the variance that n observations resolve against a prior that is worth n₀.
    """
    if bound == 0:
        return lambda n: np.zeros(len(n))
    prior_sizes = np.geomspace(simulated[0] / PRIOR_SIZE_REACH, simulated[-1] * PRIOR_SIZE_REACH, PRIOR_SIZES)

    def parts(n: Sizes) -> Floats:
        resolved = n[:, None] / (n[:, None] + prior_sizes)
        return np.hstack([resolved**power for power in POWERS])

    # A last part, which is 0 at every size, takes up the share of the bound that no study resolves.
    basis = np.column_stack([parts(simulated), np.zeros(len(simulated))])
    weight = se.mean() / (se + 0.1 * se.mean())  # No one estimate gets a huge weight.
    equations = np.vstack([basis * weight[:, None], np.full(basis.shape[1], CONSTRAINT_WEIGHT)])
    targets = np.append(estimate / bound * weight, CONSTRAINT_WEIGHT)
    shares, _ = scipy.optimize.nnls(equations, targets, maxiter=5_000)
    return lambda n: parts(n) @ (bound * shares[:-1] / shares.sum())


def _close_curve(simulated: Sizes, estimate: Floats) -> Curve:
    """A rising curve that stays as near the estimates as any can.

    A study of a narrow band or a far tail is worth nothing until it is large enough to tell where the
    parameter lies. Its value then rises more abruptly than `_smooth_curve` can.
    """
    rising = scipy.optimize.isotonic_regression(estimate).x
    spline = scipy.interpolate.PchipInterpolator(np.log1p([0, *simulated]), [0, *rising])
    return lambda n: spline(np.log1p(n))
