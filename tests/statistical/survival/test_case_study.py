import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate

import hta

from .. import estimates

STUDY = Path(__file__).parents[3] / "case_studies" / "survival_extrapolation" / "study.py"


@pytest.mark.long
def test_the_extrapolation_case_study_covers_the_simulated_truth():
    script = runpy.run_path(str(STUDY))
    psa = script["study"].run().psa
    assert sorted(script["comparison"].fits) == sorted(hta.survival.STANDARD)
    years = [
        integrate.quad(lambda t, s=scale: np.exp(-((t / s) ** 1.25)) / 1.035**t, 0, 20)[0]
        for scale in (2.0, 2.8)
    ]
    sd = psa.effect.std("draw").values
    estimates.assert_agrees(estimates.mean(psa.effect), 0.72 * np.array(years), approximation=sd)
