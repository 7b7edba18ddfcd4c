"""The compiled density against the model as it is stated, written plainly with SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import expit

import hta
from hta.statistical.network.density import log_density, study_densities
from hta.statistical.network.layout import coefficient_table, coefficients, likelihood_tables, sampled_size
from hta.statistical.network.tables import CONTRAST, PRIOR

FRAME = pd.DataFrame(
    {
        "study": [1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 5, 5],
        "treatment": list("ABABCBCABCDAD"),
        "events": [3, 0, 12, 20, 7, 30, 25, 5, 9, 2, 14, 1, 4],
        "n": [20, 22, 50, 55, 40, 30, 31, 60, 60, 58, 61, 9, 9],
        "time": [1, 1, 2, 2, 2, 0.5, 0.5, 3, 3, 3, 3, 1, 1.2],
        "mean": [3.0, 2.1, 5, 4.4, 6, -1, 0.2, 1, 0, 2.5, 1.1, 7, 8],
        "se": [0.3, 0.5, 0.2, 0.9, 0.4, 0.1, 0.7, 0.3, 0.3, 0.6, 1.0, 0.2, 0.5],
        "year": [1, 1, 4, 4, 4, 2, 2, 9, 9, 9, 9, 3, 3],
        "weight": [1, 1, 0.5, 0.5, 0.5, 0.2, 0.2, 0.7, 0.7, 0.7, 0.7, 1, 1],
        "bias": [0, -0.2, 0, 0, 0.4, 0, 0, 0, 0, 0, 0, 0, 0],
        "bias_sd": [0, 0.3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    }
)
FAMILIES = {
    "normal": {},
    "logit": {"likelihood": "binomial"},
    "cloglog": {"likelihood": "binomial", "link": "cloglog", "exposure": "time"},
    "poisson": {"likelihood": "poisson", "exposure": "time"},
}
KINDS = {
    "fixed": {"effects": "fixed", "weighting": "likelihood"},
    "widened": {"weighting": "heterogeneity"},
    "powered": {"weighting": "likelihood"},
}
STUDY, FIRST = FRAME["study"].to_numpy() - 1, np.array([0, 2, 5, 7, 11])
LATER = np.setdiff1d(np.arange(len(FRAME)), FIRST)


@pytest.fixture(params=[(family, kind) for family in FAMILIES for kind in KINDS], ids="-".join)
def network(request):
    family, kind = request.param
    return hta.network_meta_analysis(
        FRAME,
        reference="A",
        covariates={"year": 3},
        weights="weight",
        bias="bias",
        bias_sd="bias_sd",
        effect_prior=hta.dist.normal(0.3, sd=2),
        beta_prior=hta.dist.normal(-0.1, sd=0.5),
        **FAMILIES[family],
        **KINDS[kind],
    ).evidence


def ours(network, z, tau):
    family, *tables = likelihood_tables(network.data, np)
    tables = [coefficient_table(network.data, np), *tables]
    prior, likelihood = (log_density(z, tau, each, *tables) for each in (PRIOR, int(family)))
    return prior[0] + likelihood[0], prior[1] + likelihood[1]


def expected_contrasts(values):
    """From B, C, D, beta and two standardised biases."""
    treatment = FRAME["treatment"].map("ABCD".index).to_numpy()
    arms = np.append(0, values[:3])[treatment] + values[3] * (FRAME["year"].to_numpy() - 3) * (treatment > 0)
    arms += FRAME["bias"].to_numpy() + FRAME["bias_sd"].to_numpy() * values[4]
    return arms - arms[FIRST][STUDY]


def stated_parameters(network, z, tau):
    """The coefficients, and then every arm's predictor or, under fixed effects, each first arm's."""
    values = coefficients(z, tau, network.data["_coordinates"], np)
    if network.family == "normal":
        return values
    family, contrasts, studies, arms = likelihood_tables(network.data, np)
    pooled = contrasts[:, CONTRAST.expected_bias] + contrasts[:, CONTRAST.design :] @ values
    eta = study_densities(z[6:], pooled, tau, int(family), contrasts, studies, arms)[1]
    eta -= np.log(FRAME["time"].to_numpy()) * (network.family != "logit")
    return np.append(values, eta if network.random else eta[FIRST])


def stated_density(network, parameters, tau):
    weight, one = FRAME["weight"].to_numpy(), np.ones(len(FRAME))
    power, widening = (weight, one) if network.weighting == "likelihood" else (one, 1 / weight)
    values, eta = parameters[:6], parameters[6:]
    expected = expected_contrasts(values)
    total = stats.norm.logpdf(values, [0.3, 0.3, 0.3, -0.1, 0, 0], [2, 2, 2, 0.5, 1, 1]).sum()
    for study, first in enumerate(FIRST):
        later = LATER[STUDY[LATER] == study]
        between = tau**2 * widening[first] * (np.eye(len(later)) + 1) / 2
        if network.family == "normal":
            mean, variance = FRAME["mean"].to_numpy(), FRAME["se"].to_numpy() ** 2 / power
            covariance = between + np.diag(variance[later]) + variance[first]
            total += stats.multivariate_normal.logpdf(mean[later] - mean[first], expected[later], covariance)
        elif network.random:
            total += stats.multivariate_normal.logpdf(eta[later] - eta[first], expected[later], between)
    if network.family == "normal":
        return total
    eta = eta if network.random else eta[STUDY] + expected
    hazard = np.exp(eta) * FRAME["time"]
    if network.family == "poisson":
        return total + power @ stats.poisson.logpmf(FRAME["events"], hazard)
    risk = expit(eta) if network.family == "logit" else 1 - np.exp(-hazard)
    pooled = FRAME.groupby("study")["events"].sum() / FRAME.groupby("study")["n"].sum()
    total += np.log((1 - pooled) * (pooled if network.family == "logit" else -np.log(1 - pooled))).sum()
    return total + power @ stats.binom.logpmf(FRAME["events"], FRAME["n"], risk)


def points(network):
    rng = np.random.default_rng(1)
    return [(rng.normal(size=sampled_size(network)), tau * network.random) for tau in (0.05, 0.4, 1.5)]


def test_it_is_the_stated_model_times_the_jacobian(network):
    gaps = []
    for z, tau in points(network):
        jacobian = approx_fprime(z, lambda x, tau=tau: stated_parameters(network, x, tau), 1e-7)
        stated = stated_density(network, stated_parameters(network, z, tau), tau)
        gaps.append(ours(network, z, tau)[0][0] - stated - np.linalg.slogdet(jacobian)[1])
    # What is left is the same under every model of these data: the volume of the rotated contrasts.
    arms = np.bincount(STUDY)
    rotation = ((arms - 1) * np.log(2) - np.log(arms)).sum() / 2
    assert gaps == pytest.approx([-rotation * (network.family == "normal")] * 3, abs=1e-3)


def test_the_gradient_is_that_of_the_density(network):
    for z, tau in points(network):
        totals, by_z = ours(network, z, tau)
        steps = 1e-5 * np.eye(len(z) + 1)
        up, down = (
            np.array([ours(network, z + x[1:], tau + x[0])[0][0] for x in each]) for each in (steps, -steps)
        )
        assert np.append(totals[1], by_z) == pytest.approx((up - down) / 2e-5, rel=1e-5, abs=1e-5)
