import numpy as np
import pytest
from scipy import interpolate, optimize, stats

import hta
from hta.uncertainty.voi.gam import fit_gam
from tests.uncertainty.voi.problems import psa_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
HALF_NORMAL = 1 / np.sqrt(2 * np.pi)


def normals(draws=10_000):
    return np.random.default_rng(1).standard_normal((5, draws))


def test_the_fit_is_that_of_a_plain_penalised_spline():
    x, noise, *_ = normals(200)
    y = 0.3 * np.sin(x) + noise
    knots = np.quantile(x, np.linspace(0, 1, 5))
    spline = interpolate.CubicSpline(knots, np.eye(5), bc_type="natural")
    grid = np.linspace(knots[0], knots[-1], 20_001)
    penalty = spline(grid, 2).T @ spline(grid, 2) * (grid[1] - grid[0])

    def hat_matrix(log_smoothing):
        design = spline(x)
        return design @ np.linalg.solve(design.T @ design + np.exp(log_smoothing) * penalty, design.T)

    def gcv(log_smoothing):
        hat = hat_matrix(log_smoothing)
        return np.square(y - hat @ y).sum() / (200 - hat.trace()) ** 2

    best = optimize.brute(lambda each: gcv(each[0]), [(-10, 15)], Ns=50)[0]
    ours = fit_gam([x], y[None], np.full(200, 1 / 200))
    np.testing.assert_allclose(ours.fitted[0], hat_matrix(best) @ y, atol=0.01)


@pytest.mark.parametrize(
    ("benefit", "group", "expected"),
    [
        (lambda x, y: x * y, ["x", "y"], 1 / np.pi),
        (lambda x, y: x * x - 1, ["x"], 2 * stats.norm.pdf(1)),
        (lambda x, y: 4 * (x > 1.3) - 1, ["x"], 3 * stats.norm.sf(1.3)),  # Five knots cannot follow this.
        (lambda x, y: np.sign(x), ["switch"], 0.5),
        (lambda x, y: x, ["x", "twice"], HALF_NORMAL),
    ],
)
def test_closed_forms(benefit, group, expected):
    x, y, noise, *_ = normals()
    psa = psa_of(benefit(x, y) + noise, {"x": x, "y": y, "switch": 1.0 * (x > 0), "twice": 2 * x})
    result = hta.evppi(psa, group, 1, method="gam")
    assert abs(result["estimate"] - expected) < 4.5 * result["se"] < 0.2 * expected


def test_weighted_draws():
    z, noise, *_ = normals()
    x = 0.7 + 1.5 * z
    psa = psa_of(x + noise, {"x": x}, weights=stats.norm.pdf(x) / stats.norm.pdf(z))
    result = hta.evppi(psa, "x", 1, method="gam")
    assert abs(result["estimate"] - HALF_NORMAL) < 4.5 * result["se"] < 0.06


def test_studies_rankings_and_sections_take_the_method():
    x, y, *_ = normals()
    psa = psa_of(x + 0.5 * y, {"x": x, "y": y})
    design, sizes = hta.voi.normal("x", sd=4), np.array([4, 16, 64])
    study = hta.evsi(psa, design, sizes, 1, method="gam")
    assert (abs(study["estimate"] - HALF_NORMAL * np.sqrt(sizes / (sizes + 16))) < 4.5 * study["se"]).all()
    ranking = hta.voi.ranking(psa, 1, method="gam")
    assert ranking.loc["x", "evppi"] == study["evppi"] != hta.evppi(psa, "x", 1)["estimate"]

    result = hta.Study(psa=psa, wtp=1).run()
    information = hta.sections.value_of_information(method="gam")(result)
    research = hta.sections.research_design(design, sizes, method="gam")(result)
    assert information.title == "Value of information, by generalised additive model"
    assert information.blocks[2].frame["EVPPI"].tolist() == ranking["evppi"].tolist()
    assert research.blocks[2].frame.iloc[:, 0].tolist() == study["estimate"].values.tolist()


def test_what_the_gam_cannot_fit_is_refused():
    theta = dict(zip("abcde", normals(300), strict=True))
    psa = psa_of(theta["a"], theta)
    with pytest.raises(hta.InputError, match="at most 4 parameters"):
        hta.evppi(psa, list("abcde"), 1, method="gam")
    with pytest.raises(hta.InputError, match="needs 512 effective draws"):
        hta.evppi(psa, list("abcd"), 1, method="gam")
    with pytest.raises(hta.InputError, match="Did you mean 'gam'"):
        hta.evppi(psa, "a", 1, method="GAM")
