"""Bounds that follow from the Monte Carlo error of the draws, so that they hold for any stream of them."""

import numpy as np
import pytest

from hta.statistical.chains import effective_size

STANDARD_ERRORS = 4.5


def error_of_mean(draws):
    """The standard error of the mean of a series of draws, which may be autocorrelated."""
    values = np.asarray(draws, dtype=float)
    return values.std() / np.sqrt(effective_size(values.reshape(1, 1, -1))[0])


def assert_mean(draws, expected):
    assert float(np.mean(draws)) == pytest.approx(expected, abs=STANDARD_ERRORS * error_of_mean(draws))


def assert_mean_and_sd(draws, mean, sd):
    assert_mean(draws, mean)
    assert_mean(np.square(draws - mean), sd**2)
