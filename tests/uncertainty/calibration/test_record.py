"""The account of a calibration outlives a change to its draws, and the report then says so."""

import pickle

import pytest

import hta
from hta import calibration, dist


@pytest.fixture(scope="module")
def theta():
    priors = {"a": dist.uniform(0, 1), "b": dist.uniform(0, 1), "known": 2}
    targets = {"a": calibration.normal(0.3, 0.1), "b": calibration.binomial(6, 10)}
    return calibration.calibrate(lambda p: {"a": p.a, "b": p.b}, priors, targets, method="sir", draws=400)


def psa_of(theta):
    return hta.evaluate(lambda p: {"Old": hta.Outcome(cost=p.b)}, theta)


def thin(theta):
    return theta.isel(draw=slice(None, None, 4))


def stored(theta, folder):
    hta.save(psa_of(theta), folder / "psa.nc")
    return hta.load(folder / "psa.nc")


@pytest.mark.parametrize("read", [calibration.summary, calibration.target_fit])
def test_the_account_is_of_the_run_whatever_has_become_of_the_draws(theta, read, tmp_path):
    for later in [
        thin(theta),
        psa_of(theta),
        psa_of(thin(theta)).parameters,
        pickle.loads(pickle.dumps(thin(theta))),
        stored(thin(theta), tmp_path),
        theta.assign(c=2 * theta.a),
    ]:
        assert read(later).equals(read(theta))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda theta: theta, None),
        (lambda theta: theta.rename(a="risk"), None),
        (lambda theta: theta.drop_vars("a"), None),
        (lambda theta: theta.assign(doubled=2 * theta.a), None),
        (lambda theta: theta.assign(a=2 * theta.a), "'a'"),
        (lambda theta: theta.assign(a=0.5), "'a'"),
        (lambda theta: theta.assign(risk=2 * theta.a).drop_vars("a"), "'a'"),
        (thin, "'a', 'b'"),
    ],
)
def test_the_report_says_when_the_draws_are_no_longer_the_calibrated_ones(theta, change, named):
    section = hta.sections.calibration()(hta.Study(psa=psa_of(change(theta)), wtp=1).run())
    notes = [block for block in section.blocks if isinstance(block, str) and "after calibration" in block]
    assert [note.partition(" were ")[0] for note in notes] == ([f"The draws of {named}"] if named else [])


def test_draws_that_were_never_calibrated():
    with pytest.raises(hta.InputError, match="No parameter here comes from"):
        calibration.summary({"a": [1, 2]})
