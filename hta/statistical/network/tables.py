"""The columns of the tables that the compiled density reads.

Compiled code takes plain arrays, so a column is a number. These records name the numbers, as in
`contrasts[row, CONTRAST.variance]`. The last field of most is where a block of several columns starts.
`layout.py` fills the tables in this order, and `density.py` explains the maps that they describe.

Numba compiles the numbers into `density.py`, and notices a change only to that file. Touch it after changing
one here.
"""

from typing import NamedTuple

# The kernel's codes for the likelihoods. PRIOR asks it for the prior density in place of a likelihood.
NORMAL, LOGIT, CLOGLOG, POISSON, PRIOR = range(5)
FAMILY_CODES = {"normal": NORMAL, "logit": LOGIT, "cloglog": CLOGLOG, "poisson": POISSON}


class MapColumns(NamedTuple):
    """The map from `z` to the coefficients. Row k describes both coefficient k and axis k."""

    centre: int = 0  # the coefficient's posterior mean if tau is 0
    growth: int = 1  # how fast the posterior variance along the axis grows with tau²
    drift: int = 2  # how fast the posterior mean moves along the axis with tau²
    log_scale: int = 3  # These add up to the log determinant of the axes.
    axes: int = 4  # the change in the coefficient for a unit step along each axis


class CoefficientColumns(NamedTuple):
    """That map, with the coefficients' normal priors."""

    prior_mean: int = 0
    prior_sd: int = 1
    centre: int = 2
    growth: int = 3
    drift: int = 4
    log_constant: int = 5  # the map's log scale, and the constant of the prior's log density
    axes: int = 6


class ContrastColumns(NamedTuple):
    """A row for each of the independent contrasts of `contrasts.py`, study by study."""

    estimate: int = 0  # For counts, this and the variance are those of a normal approximation.
    variance: int = 1  # the sampling variance, before any quality weight
    at_mode: int = 2  # for counts, the study's own contrast at the posterior mode
    expected_bias: int = 3
    design: int = 4  # the weight of each coefficient in the pooled contrast


class StudyColumns(NamedTuple):
    """A row for each study. The columns from `sign` on are for counts."""

    arms_end: int = 0  # the row after the study's last in the table of arms
    tau_multiplier: int = 1  # 1 / √weight, if weights act on the heterogeneity
    power: int = 2  # the weight, if weights act on the likelihood
    sign: int = 3  # 1 if events are the rarer outcome, or else −1
    root_centre: int = 4  # what is added to the baseline's `z` to give the root of the expected events
    exponent: int = 5  # which root that is: 2, for a square root, where events are rare
    log_root_at_mode: int = 6
    log_height: int = 7  # that of the baseline's flat prior, with the constant of its map's Jacobian
    log_constant: int = 8  # the part of the log likelihood that depends on the data alone


class ArmColumns(NamedTuple):
    """A row for each arm, for counts."""

    events: int = 0
    total: int = 1  # the number of patients
    at_mode: int = 2  # the linear predictor at the posterior mode
    share: int = 3  # the arm's share of its study's information
    loadings: int = 4  # the change in the predictor for a unit change in each of its study's contrasts


MAP = MapColumns()
COEFFICIENT = CoefficientColumns()
CONTRAST = ContrastColumns()
STUDY = StudyColumns()
ARM = ArmColumns()
