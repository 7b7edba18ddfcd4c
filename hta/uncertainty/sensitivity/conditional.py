"""Probabilistic one-way analysis: the decision given one parameter, with all the others still uncertain."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from ...core.arguments import Floats, count, threshold
from ...core.errors import InputError
from ...core.monte_carlo import Sampling
from ...core.psa import PSA
from .deterministic_model import one_scalar
from .summary import axis_coordinates, benefit_by_draw, best_of

FEWEST_IN_A_BIN = 10
MOST_BINS = 1_000


def probabilistic_one_way(
    psa: PSA, parameter: str, wtp: float, *, comparator: str | None = None, bins: int = 20
) -> xr.Dataset:
    """How does the expected incremental net benefit depend on one parameter, with the others uncertain?

    The draws are split into equally likely bands of the parameter, and averaged within each. The other
    parameters keep their joint distribution given the band, so any correlation is respected and the model is
    not run again.

    Args:
        psa: The result of a probabilistic sensitivity analysis, with its parameters.
        parameter: The parameter, or one element such as `"d[B]"`.
        wtp: One threshold, in money for a unit of effect.
        comparator: The strategy that increments are against; by default the first.
        bins: The number of bands, each of which needs 10 draws. A parameter with no more distinct values than
            this has a band for each.

    Returns:
        Results over `value`, the parameter's mean in each band, for `hta.plots.one_way`. By `strategy` there
        are the expected incremental net benefit `estimate` and `probability_best`, with the Monte Carlo
        standard errors `se` and `probability_best_se`. Each band also has its `best` strategy and its `share`
        of the draws. The coordinates `parameter`, `wtp` and `comparator` record those arguments, and `base`
        is the parameter's mean over all the draws.

    Examples:
        The invented gains are 0 to 99. In the lower half they average 24.5, which is short of the cost of 40.

        >>> def economics(p):
        ...     return {"Old": hta.Outcome(), "New": hta.Outcome(cost=40, effect=p.gain)}
        >>> psa = hta.evaluate(economics, {"gain": np.arange(100.0)})
        >>> result = hta.sensitivity.probabilistic_one_way(psa, "gain", 1, bins=2).sel(strategy="New")
        >>> result["estimate"].round(1).values.tolist(), result["probability_best"].round(2).values.tolist()
        ([-15.5, 34.5], [0.19, 1.0])
    """
    wtp = threshold(wtp)
    theirs = psa.index(comparator, "comparator")
    sampling = psa.sampling
    scalar = one_scalar(psa.parameters, parameter)
    values = scalar.to_numpy()
    if np.ptp(values) == 0:
        raise InputError(f"Parameter {parameter!r} is a constant. Use one_way, with a range.")
    bins = count("bins", bins, least=2, most=MOST_BINS)
    if sampling.effective_draws < FEWEST_IN_A_BIN * bins:
        raise InputError(f"{bins} bins need {FEWEST_IN_A_BIN * bins:,} draws. Use fewer bins or more draws.")

    bands = _bands(values, bins, sampling)
    benefit = benefit_by_draw(psa, wtp)
    gains = benefit - benefit[:, [theirs]]
    is_best = benefit == benefit.max(axis=1, keepdims=True)
    wins = is_best / is_best.sum(axis=1, keepdims=True)  # Strategies that tie share the win.
    means, errors = _means_by_band(np.stack([gains, wins], axis=1), bands, sampling)
    gain, probability = means.swapaxes(0, 1)
    gain_se, probability_se = errors.swapaxes(0, 1)

    dims = ("value", "strategy")
    strategies = np.array(psa.strategies, dtype=object)
    variables = {
        "estimate": (dims, gain),
        "se": (dims, gain_se),
        "probability_best": (dims, probability),
        "probability_best_se": (dims, probability_se),
        "best": ("value", strategies[best_of(gain)]),
        "share": ("value", [band.share for band in bands]),
    }
    band_means = np.array([sampling.mean(band.holds * values) / band.share for band in bands])
    coords = axis_coordinates("value", str(scalar.name), band_means, float(sampling.mean(values)))
    coords |= {"strategy": strategies, "wtp": wtp, "comparator": strategies[theirs]}
    return xr.Dataset(variables, coords)


class _Band(NamedTuple):
    """The draws in which the parameter lies between two of its quantiles."""

    holds: np.ndarray  # True for each draw that is in the band
    share: float  # of the weight of all the draws


def _bands(values: Floats, bins: int, sampling: Sampling) -> list[_Band]:
    """The bands in rising order, without any that has no weight."""
    distinct, band_of_draw = np.unique(values, return_inverse=True)
    if len(distinct) > bins:
        edges = sampling.quantile(values, np.arange(1, bins) / bins)
        band_of_draw = np.searchsorted(edges, values)
    bands = []
    for number in np.unique(band_of_draw):
        holds = band_of_draw == number
        share = float(sampling.mean(holds.astype(float)))
        if share > 0:
            bands.append(_Band(holds, share))
    return bands


def _means_by_band(values: Floats, bands: list[_Band], sampling: Sampling) -> tuple[Floats, Floats]:
    """The mean of values by (draw, measure, strategy) within each band, and its standard error.

    Each is taken as a mean over all the draws, with 0 outside the band. The draws then stay in their order,
    so that the error allows for their autocorrelation.
    """
    means = []
    errors = []
    for band in bands:
        factor = (band.holds / band.share)[:, None, None]
        mean = sampling.mean(factor * values)
        means.append(mean)
        errors.append(sampling.se(factor * (values - mean)))
    return np.array(means), np.array(errors)
