"""The likelihoods of counts, as functions of the linear predictor `eta` (offset included).

`family` is "logit", "cloglog" or "poisson". `total` is the number of patients, which Poisson data lack.
"""

import numpy as np
from scipy.special import expit, gammaln, kl_div, logit

from ...core.arguments import Floats
from .evidence import Arms

# An arm that expects almost no events would otherwise get an almost infinite variance.
LEAST_INFORMATION = 1e-3


def constant(family: str, arms: Arms) -> Floats:
    """The part of the log likelihood that depends on the data alone."""
    events, total = arms["events"], arms["total"]
    if family == "poisson":
        return -gammaln(events + 1)
    return gammaln(total + 1) - gammaln(events + 1) - gammaln(total - events + 1)


def baseline_density(family: str, arms: Arms) -> Floats:
    """The log height of each study's flat prior: that of a uniform risk, so that links can be compared."""
    risk = arms.by_study(arms["events"]) / arms.by_study(arms["total"])
    if family == "poisson":
        return np.zeros(len(risk))
    # The height is the slope of the risk in the linear predictor.
    if family == "logit":
        return np.log((1 - risk) * risk)
    return np.log((1 - risk) * -np.log1p(-risk))


def expected(family: str, total: Floats, eta: Floats) -> Floats:
    """The expected number of events."""
    if family == "poisson":
        return np.exp(eta)
    risk = expit(eta) if family == "logit" else -np.expm1(-np.exp(eta))
    return total * risk


def predictor(family: str, total: Floats, events: Floats) -> Floats:
    """The inverse of `expected`."""
    if family == "poisson":
        return np.log(events)
    risk = events / total
    return logit(risk) if family == "logit" else np.log(-np.log1p(-risk))


def deviance(family: str, arms: Arms, fitted: Floats) -> Floats:
    """Twice the log likelihood ratio of the saturated model against `fitted` events, for each arm."""
    events, total = arms["events"], arms["total"]
    without_event = 0 if family == "poisson" else kl_div(total - events, np.maximum(total - fitted, 0))
    return 2 * (kl_div(events, fitted) + without_event)


def empirical(family: str, arms: Arms) -> tuple[Floats, Floats]:
    """Each arm's own predictor and its variance. A study with an empty cell gets half an event in each cell.

    It starts the sampler's approximation and places studies on the forest plot. The model never uses it.
    """
    has_empty_cell = (arms["events"] == 0) | (arms["events"] == arms["total"])
    added = 0.5 * np.logical_or.reduceat(has_empty_cell, arms.starts)[arms.study]
    total = arms["total"] + 2 * added
    eta = predictor(family, total, arms["events"] + added)
    _, information = _slope_and_information(family, total, eta)
    return eta, 1 / information


def linearised(family: str, arms: Arms, eta: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of the normal likelihood that Fisher scoring matches at `eta`."""
    slope, information = _slope_and_information(family, arms["total"], eta)
    score = slope * (arms["events"] - expected(family, arms["total"], eta))
    return eta + score / information, 1 / information


def _slope_and_information(family: str, total: Floats, eta: Floats) -> tuple[Floats, Floats]:
    """The slope of the canonical parameter in `eta`, and Fisher's information about `eta`."""
    if family == "poisson":
        slope = np.ones_like(eta)
        information = np.exp(eta)
    elif family == "logit":
        slope = np.ones_like(eta)
        information = total * expit(eta) * expit(-eta)
    else:
        hazard = np.exp(eta)
        slope = hazard / -np.expm1(-hazard)
        information = total * slope * hazard * np.exp(-hazard)
    return slope, np.maximum(information, LEAST_INFORMATION)
