"""Bounds for comparing a simulation with an exact answer, which hold whatever its random numbers are."""

import numpy as np

# A right answer exceeds either of these about once in a million comparisons. The second is for a standard
# error that is itself estimated, as `Outcome.noise` is from 31 batches: it is Student's t on 30 degrees.
KNOWN_ERRORS = 5
ESTIMATED_ERRORS = 6


def assert_within_noise(simulated, measure, exact):
    error = abs(getattr(simulated, measure) - exact)
    assert (error < ESTIMATED_ERRORS * np.sqrt(simulated.noise[measure])).all()


def share_tolerance(patients):
    """For every share in a trace. A binomial standard error is largest at one half."""
    return 5.5 * 0.5 / np.sqrt(patients)


def deviation_tolerance(degrees_of_freedom):
    """The relative tolerance for a standard deviation that is estimated from normal values."""
    return KNOWN_ERRORS / np.sqrt(2 * degrees_of_freedom)
