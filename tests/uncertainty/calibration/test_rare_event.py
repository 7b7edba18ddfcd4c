import numpy as np
import pytest
from scipy import stats

import hta
from hta import calibration, dist
from tests.statistical.monte_carlo import ERRORS, mean_and_error

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
Z = stats.norm.isf
STANDARD_ERRORS = 4.5


def normals(size):
    return {"x": dist.normal(mean=[0] * size, sd=1, dim="i")}


ONE_IN_A_MILLION = {
    "a sum of 50 normals": (lambda p: p.x.sum("i"), normals(50), Z(1e-6) * 50**0.5),
    "either tail": (lambda p: abs(p.x.sum("i")), normals(4), 2 * Z(5e-7)),
    "the largest of 4": (lambda p: p.x.max("i"), normals(4), Z(1e-6 / 4)),
    "the smallest of 5": (lambda p: p.x.min("i"), normals(5), Z(1e-6**0.2)),
    "a sum of 20 squares": (lambda p: (p.x**2).sum("i"), normals(20), stats.chi2.isf(1e-6, 20)),
    "a sum of 8 exponentials": (
        lambda p: p.x.sum("i"),
        {"x": dist.gamma(mean=[1] * 8, sd=1, dim="i")},
        stats.gamma.isf(1e-6, 8),
    ),
    "whole numbers": (lambda p: np.floor(p.x), {"x": dist.normal(mean=0, sd=5 / Z(1e-6))}, 4),
}


@pytest.mark.parametrize("name", ONE_IN_A_MILLION)
def test_one_in_a_million(name, published):
    outcome, evidence, limit = ONE_IN_A_MILLION[name]
    sizes = []
    found = calibration.rare_event(lambda p: sizes.append(p.draw.size) or outcome(p), evidence, above=limit)
    assert found.evaluations == sum(sizes) < 100_000
    assert found.se < 0.09e-6
    assert (outcome(found.theta) > limit).all()
    ours = 1e6 * found.probability
    published(
        "Rare events",
        f"Chances in a million: {name}",
        expected=1,
        ours=ours,
        tolerance=1e6 * STANDARD_ERRORS * found.se,
        source="closed form",
    )


@pytest.mark.parametrize("chance", [0.9, 0.01, 1e-12])
def test_common_and_far_rarer_events(chance):
    found = calibration.rare_event(lambda p: p.x.sum("i"), normals(2), below=-Z(chance) * 2**0.5)
    assert abs(found.probability - chance) < STANDARD_ERRORS * found.se
    assert found.se < 0.025 * chance


def test_many_separate_ways_into_the_event_keep_an_honest_error():
    found = calibration.rare_event(lambda p: p.x.max("i"), normals(25), above=Z(1e-6 / 25))
    # A product of shares has an error that is normal on the log scale.
    relative_error = found.se / found.probability
    assert abs(np.log(found.probability / 1e-6)) < STANDARD_ERRORS * relative_error
    assert relative_error < 0.25


def test_the_drivers_are_the_parameters_given_the_event():
    evidence = dict.fromkeys("abc", dist.normal(mean=0, sd=1)) | {"fixed": 2}
    found = calibration.rare_event(lambda p: 0.6 * p.a - 0.8 * p.b, evidence, above=4)
    assert found.drivers.index.tolist() == ["b", "a", "c"]
    expected = stats.truncnorm.mean(4, np.inf) * np.array([-0.8, 0.6, 0])
    _, errors = mean_and_error(np.column_stack([found.theta[name] for name in "bac"]))
    assert (abs(found.drivers["given_event"] - expected) < ERRORS * errors).all()
    assert errors.max() < 0.045


def test_a_study_with_both_draws_and_distributions():
    drawn = np.random.default_rng(1).normal(0, 0.3, 4_000)
    study = hta.Study(
        evidence={"x": dist.normal(mean=0, sd=1), "y": drawn},
        economics=lambda p: {"a": hta.Outcome(), "b": hta.Outcome(cost=p.x + p.y)},
        wtp=1,
    )
    section = hta.sections.rare_event(lambda psa: psa.cost.sel(strategy="b"), above=5, name="the cost")(
        study.run()
    )
    stated = float(section.blocks[0].split(" (")[0].split()[-1])
    assert stated == pytest.approx(stats.norm.sf(5 - drawn).mean(), rel=0.1)
    assert section.blocks[1].frame.index.tolist() == ["x", "y"]


def test_an_event_that_rests_on_a_few_draws_says_so():
    with pytest.warns(hta.ModelWarning, match="about 4 of the 2,000"):
        found = calibration.rare_event(lambda p: p.y, {"y": np.arange(2_000.0)}, above=1995.5)
    # Most of the error is that of counting 4 cases among 2,000 draws, and the rest is the sampler's own.
    assert found.se == pytest.approx(found.probability / np.sqrt(4), rel=0.1)
    assert found.probability == pytest.approx(0.002, abs=STANDARD_ERRORS * np.sqrt(0.002 / 80_000))


def test_the_budget_may_be_given_as_in_calibrate():
    arguments = lambda p: p.x.sum("i"), normals(1)
    assert calibration.rare_event(*arguments, above=3, max_evaluations=6_000).evaluations == 6_000
    with pytest.raises(hta.InputError, match="not both"):
        calibration.rare_event(*arguments, above=3, evaluations=7_000, max_evaluations=6_000)


def test_bad_input():
    evidence = {"x": dist.uniform(0, 1)}
    with pytest.raises(hta.ConvergenceError, match="never passed"):
        calibration.rare_event(lambda p: p.x, evidence, above=2)
    with pytest.raises(hta.InputError, match="one finite limit"):
        calibration.rare_event(lambda p: p.x, evidence)
    with pytest.raises(hta.InputError, match="one number for each draw"):
        calibration.rare_event(lambda p: p.x, normals(2), above=1)
