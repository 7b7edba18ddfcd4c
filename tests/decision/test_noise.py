import numpy as np
import pytest
import xarray as xr

import hta
from hta import patient_noise, without_noise
from hta.report.document import Table
from hta.report.sections import noise as section

# Net benefit has a standard deviation of 1 from parameters, and of 2 between runs of 45 patients.
PATIENTS = xr.Dataset({"own": ("patient", np.linspace(-500, 500, 45))})
DRAWS = 16_000
THETA = {"gain": np.random.default_rng(3).normal(size=DRAWS)}

# These are 4.5 relative standard errors: of the noise's standard deviation, from 31 batches in each draw, and
# of the total variance, 5.
NOISE_TOLERANCE = 4.5 / np.sqrt(2 * 30 * DRAWS)
VARIANCE_TOLERANCE = 4.5 * np.sqrt(2 / DRAWS)


def economics(p):
    def bill(me):
        return me.own - me.gain + (me.random("luck") - 0.5) * 2 * (12 * 45) ** 0.5

    options = {"start": "well", "patients": PATIENTS, "parameters": p, "cycles": 1, "counting": "start"}
    new = hta.microsimulation({"well": {}}, costs={"well": bill}, **options)
    return {"Old": hta.Outcome(), "New": new, "Dearer": new + hta.Outcome(cost=5)}


@pytest.fixture(scope="module")
def psa():
    return hta.evaluate(economics, THETA, workers=1)


def test_noise_is_told_from_parameters_and_from_fixed_differences_between_patients(psa):
    table = patient_noise(psa, 1000)
    assert table.loc["New", "extra_net_benefit"] == pytest.approx(2, rel=NOISE_TOLERANCE)
    assert table.loc["New", "parameter_sd"] ** 2 == pytest.approx(1, abs=5 * VARIANCE_TOLERANCE)
    assert table.loc["New", "noise_share"] == pytest.approx(0.8, rel=VARIANCE_TOLERANCE)
    assert table.loc["Old", "cost"] == 0
    assert patient_noise(psa, 1000, "New").loc["Dearer", "extra_cost"] == pytest.approx(0, abs=1e-6)


def test_evpi_without_noise_is_that_of_the_parameters(psa):
    quiet = without_noise(psa)
    noisy = hta.evpi(psa, 1000)
    assert abs(noisy["estimate"] - 0.3989 * 5**0.5) < 4.5 * noisy["se"]
    # The mean keeps the error of the noisy draws, and the standard deviation takes that of their variance.
    tolerance = np.hypot(4.5 * float(noisy["se"]), 0.3989 * 5 * VARIANCE_TOLERANCE / 2)
    assert hta.evpi(quiet, 1000)["estimate"] == pytest.approx(0.3989, abs=tolerance)
    np.testing.assert_allclose(quiet.cost.mean("draw"), psa.cost.mean("draw"), atol=1e-12)


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_parameter_that_acts_in_one_tail_keeps_its_value(better, tmp_path):
    def with_a_limit(p):
        def bill(me):
            return 5 * (me.demand > 0.9) + (me.random("luck") - 0.5) * 2 * (12 * 45) ** 0.5

        options = {"start": "well", "patients": 45, "parameters": p, "cycles": 1, "counting": "start"}
        new = hta.microsimulation({"well": {}}, costs={"well": bill}, **options)
        return {"Old": hta.Outcome(cost=1), "New": new}

    noisy = hta.evaluate(with_a_limit, {"demand": np.random.default_rng(1).random(DRAWS)}, workers=1)
    if better == "lower":  # The same harm and noise, as DALYs.
        swapped = noisy.details.rename(cost_by_batch="effect_by_batch", effect_by_batch="cost_by_batch")
        noisy = hta.PSA(noisy.effect, noisy.cost, noisy.parameters, better="lower", details=swapped)
    hta.save(without_noise(noisy), tmp_path / "quiet.nc")
    quiet = hta.load(tmp_path / "quiet.nc")

    exact = 0.1 * (5 - 1)  # One time in ten the new strategy costs 5, and the old one costs 1.
    before, after = (hta.evppi(each, "demand", 1) for each in (noisy, quiet))
    assert abs(after["estimate"] - exact) < 4.5 * after["se"] < 0.15 * exact
    assert after["se"] == pytest.approx(float(before["se"]))  # The noise still limits what the draws can say.
    assert abs(after["evpi"] - exact) < 4.5 * after["se"]


def test_weighted_draws(psa):
    weighted = psa.reweight(np.exp(-(THETA["gain"] ** 2) / 2))
    tolerance = NOISE_TOLERANCE * np.sqrt(DRAWS / weighted.sampling.effective_draws)
    assert patient_noise(weighted, 1000).loc["New", "extra_cost"] == pytest.approx(2, rel=tolerance)
    assert np.allclose(without_noise(weighted).means()["cost"], weighted.means()["cost"])


def test_one_threshold_is_checked_as_everywhere_else(psa):
    assert patient_noise(psa, [1000]).equals(patient_noise(psa, 1000))
    with pytest.raises(hta.InputError, match="single threshold"):
        patient_noise(psa, [1000, 2000])


def test_the_section_appears_only_for_simulations(psa):
    def made_for(psa):
        return section.patient_noise(hta.Study(psa=psa, wtp=1000).run())

    tables = [block.frame for block in made_for(psa).blocks if isinstance(block, Table)]
    assert tables[1].iloc[0, 0] > 1.5 * tables[1].iloc[0, 1]
    assert len(made_for(hta.evaluate(economics, {"gain": 0})).blocks) == 2
    plain = hta.PSA(psa.cost, psa.effect)
    assert made_for(plain) is None
    with pytest.raises(hta.InputError, match="no simulated patients"):
        patient_noise(plain, 1000)
