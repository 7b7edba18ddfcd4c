"""How well the chains of Markov chain Monte Carlo (MCMC) have mixed, for many quantities at once.

The statistics are the rank-normalised split R-hat and the bulk and tail effective sample sizes (ESS) of
Vehtari and others (2021). ArviZ gives the same, but one quantity at a time and after a slow import.

Throughout, `series` is an array over (quantity, chain, draw).
"""

import numpy as np
import scipy

from .arguments import Floats

VALUES_AT_ONCE = 500_000
FEWEST_DRAWS = 8
TAIL_LEVELS = (0.05, 0.95)


def mixing(values: np.ndarray) -> Floats:
    """Rows of R-hat, bulk ESS and tail ESS for `values` (chain, draw, ...); NaN for a constant."""
    chains, draws = values.shape[:2]
    series = np.moveaxis(values.reshape(chains, draws, -1), -1, 0)
    statistics = np.full((3, len(series)), np.nan)
    varying = np.flatnonzero(_varies(series))
    batch_size = max(1, VALUES_AT_ONCE // (chains * draws))
    with np.errstate(invalid="ignore", divide="ignore"):
        for first in range(0, varying.size, batch_size):
            batch = varying[first : first + batch_size]
            statistics[:, batch] = _mixing(series[batch].astype(float))
    return statistics


def effective_size(series: np.ndarray) -> Floats:
    """How many independent draws would estimate the mean of each quantity as well as these do."""
    _, chains, draws = series.shape
    chain_means = series.mean(axis=2, keepdims=True)
    autocovariance = _autocovariance(series - chain_means)

    # Differences between the chains count as correlation at every lag.
    within_variance = autocovariance[:, :1] * draws / (draws - 1)
    between_variance = chain_means.var(axis=1, ddof=1) if chains > 1 else 0
    variance = autocovariance[:, :1] + between_variance
    autocorrelation = 1 - (within_variance - autocovariance) / np.where(variance > 0, variance, np.nan)
    autocorrelation[:, 0] = 1

    # Draws that alternate can be worth more than their number, but the estimate of that needs a limit.
    shortest_time = 1 / np.log10(chains * draws)
    time = np.maximum(_autocorrelation_time(autocorrelation), shortest_time)
    return chains * draws / np.where(variance[:, 0] > 0, time, 1)


def _autocovariance(centred: Floats) -> Floats:
    """By quantity and lag, averaged over the chains. The Fourier transform gives every lag at once."""
    draws = centred.shape[2]
    padded_length = scipy.fft.next_fast_len(2 * draws, real=True)
    spectrum = scipy.fft.rfft(centred, padded_length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    return scipy.fft.irfft(power, padded_length)[:, :draws] / draws


def _autocorrelation_time(autocorrelation: Floats) -> Floats:
    """The draws that are worth one independent draw: 1 + 2 × the sum of the autocorrelations.

    Those at long lags are noise. Geyer's rule adds them in pairs, stops at the first pair that is not
    positive, and lets no pair exceed the one before.
    """
    quantities, lags = autocorrelation.shape
    even_lags = autocorrelation[:, 0 : lags - 2 : 2]
    odd_lags = autocorrelation[:, 1 : lags - 1 : 2]
    pairs = even_lags + odd_lags
    is_counted = np.logical_and.accumulate(pairs > 0, axis=1)
    is_counted[:, -1] = False
    counted_pairs = np.where(is_counted, np.minimum.accumulate(pairs, axis=1), 0)
    next_even_lag = even_lags[np.arange(quantities), is_counted.sum(axis=1)]
    return 2 * counted_pairs.sum(axis=1) - 1 + np.maximum(next_even_lag, 0)


def _varies(series: np.ndarray) -> np.ndarray:
    """Whether each quantity moves by more than rounding error."""
    low = series.min(axis=(1, 2)).astype(float)
    high = series.max(axis=(1, 2)).astype(float)
    return ~np.isclose(low, high, rtol=1e-13, atol=0) & ~np.isnan(low)


def _mixing(series: Floats) -> Floats:
    # Each half of a chain counts as a chain, so that a drift within one shows as disagreement.
    half = series.shape[2] // 2
    halves = np.concatenate([series[:, :, :half], series[:, :, -half:]], axis=1)
    scores, ordered = _normal_scores(halves)
    size = ordered.shape[1]

    # Distances from the median show chains that agree in location but not in spread.
    median = ordered[:, (size - 1) // 2 : size // 2 + 1].mean(axis=1)
    distance_scores, _ = _normal_scores(np.abs(halves - median[:, None, None]))
    r_hat = np.fmax(_r_hat(scores), _r_hat(distance_scores))

    tail_sizes = []
    for level in TAIL_LEVELS:
        quantile = ordered[:, int(level * (size - 1))]
        is_below = halves <= quantile[:, None, None]
        tail_sizes.append(effective_size(is_below.astype(float)))
    return np.array([r_hat, effective_size(scores), np.minimum(*tail_sizes)])


def _normal_scores(series: Floats) -> tuple[Floats, Floats]:
    """Each draw's rank over all chains as a standard normal quantile; and each quantity's draws, sorted."""
    flat = series.reshape(len(series), -1)
    size = flat.shape[1]
    order = np.argsort(flat, axis=1)
    ordered = np.take_along_axis(flat, order, axis=1)

    # Tied draws share the mean of the first and the last position among them.
    position = np.arange(size)
    is_boundary = np.pad(ordered[:, 1:] != ordered[:, :-1], ((0, 0), (1, 1)), constant_values=True)
    starts_of_ties = np.where(is_boundary[:, :-1], position, 0)
    ends_of_ties = np.where(is_boundary[:, 1:], position, size)
    first = np.maximum.accumulate(starts_of_ties, axis=1)
    last = np.minimum.accumulate(ends_of_ties[:, ::-1], axis=1)[:, ::-1]

    # That mean is a whole or a half number, so one table of quantiles serves every quantity.
    possible_positions = np.arange(2 * size - 1) / 2
    quantiles = scipy.special.ndtri((possible_positions + 5 / 8) / (size + 1 / 4))
    scores = np.empty_like(flat)
    np.put_along_axis(scores, order, quantiles[first + last], axis=1)
    return scores.reshape(series.shape), ordered


def _r_hat(series: Floats) -> Floats:
    """The standard deviation over all chains, relative to that within one."""
    within_variance = series.var(axis=2, ddof=1).mean(axis=1)
    between_variance = series.mean(axis=2).var(axis=1, ddof=1)
    r_hat = np.sqrt(1 - 1 / series.shape[2] + between_variance / within_variance)
    return np.where(_varies(series), r_hat, np.nan)
