import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hta
from hta import species
from hta.report.document import Table
from tests.statistical.monte_carlo import (
    ERRORS,
    assert_moments,
)

SCRIPT = Path(__file__).parents[2] / "case_studies" / "chemical_hazard" / "study.py"
CASE, SOURCE = "Chemical hazard", "Quadrature of Sahlin's (2016) model"
FACTORS = {
    3: [7.6559, 1.9384, 0.6391, 1.5138, 2.2842, 3.5157],
    5: [4.2027, 1.7793, 0.8178, 1.5809, 1.9746, 2.4107],
    10: [2.9110, 1.7016, 1.0173, 1.6175, 1.7936, 1.9495],
    50: [2.0650, 1.6549, 1.3294, 1.6400, 1.6724, 1.6972],
}


@pytest.mark.parametrize("n", FACTORS)
def test_the_closed_form_factors(n):
    ours = [species.quantile_factor(n, q) for q in (0.05, 0.5, 0.95)]
    ours += [species.linex_factor(n, alpha) for alpha in (0.15, 1.5, 2.5)]
    np.testing.assert_allclose(ours, FACTORS[n], atol=5e-5)


@pytest.mark.parametrize("alpha", [0.15, 1.5, -1])
def test_the_scaled_action_on_exact_posterior_draws_is_the_closed_form(alpha):
    rng, n = np.random.default_rng(1), 10
    sigma = np.sqrt((n - 1) / rng.chisquare(n - 1, 100_000))
    log_hc = rng.normal(0, sigma / np.sqrt(n)) - 1.6448536 * sigma
    row = hta.utility.compare_actions(log_hc, {"": hta.linex(alpha)}, scale=sigma).iloc[0]
    assert row["action"] == pytest.approx(-species.linex_factor(n, alpha), abs=ERRORS * row["se"])


def test_the_case_study(published):
    result = runpy.run_path(str(SCRIPT))["study"].run()
    limits, _, boron = (
        next(block.frame for block in analysis(result).blocks if isinstance(block, Table))
        for analysis in result.analyses
    )
    expected = {
        "LINEX 1.5": [(0.784, 0.1527), (0.498, 0.1269), (0.665, 0.1744)],
        "LINEX 0.15": [(0.855, 0.001454), (0.559, 0.001199), (0.734, 0.001712)],
    }
    for loss, figures in expected.items():
        for (prior, row), (action, risk) in zip(limits.loc[loss].iterrows(), figures, strict=True):
            tolerance = ERRORS * row["SE"] + 0.0005
            published(
                CASE,
                f"log10 limit, {loss}, {prior}",
                expected=action,
                ours=row["Action"],
                tolerance=tolerance,
                source=SOURCE,
            )
            assert row["Expected loss"] == pytest.approx(risk, rel=0.03)
    np.testing.assert_allclose(boron["HC5, mg/L"], [0.7575, 1.582, 2.709, 1.638, 1.52, 1.434], atol=5e-4)
    published(
        CASE,
        "Median HC5 of boron, mg/L",
        expected=1.582,
        ours=boron["HC5, mg/L"].iloc[1],
        tolerance=5e-4,
        source="Aldenberg-Jaworska factor on CCME (2009) data",
    )


def test_the_posterior_of_twenty_species(shared):
    frame = pd.read_csv(shared / "data" / "synthesis" / "ssd_sahlin_k20.csv")
    theta = hta.fit(species.sensitivity_model(frame, weight="weight"), draws=20_000)
    assert_moments(theta["mu"], 2.156, 0.192, rounding=0.0005)
    assert_moments(theta["sigma"], 0.834, 0.152, rounding=0.0005)


def test_four_species_give_a_warning(shared):
    frame = pd.read_csv(shared / "data" / "synthesis" / "ssd_sahlin_k4.csv")
    theta = hta.fit(species.sensitivity_model(frame), check=False)
    for alpha in (0.15, 1.5):
        with pytest.warns(hta.ModelWarning, match="no finite mean"):
            hta.optimal_action(theta.log_hc, hta.linex(alpha), scale=theta.sigma)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"se": [0.1, 0, 0.1]}, "Column 'se', row 1"),
        ({"weight": [1, 1, -1]}, "Column 'weight', row 2"),
        ({"species": "a"}, "number of species"),
        ({"y": [10, 200, 30]}, "log10 concentrations"),
    ],
)
def test_bad_records(change, message):
    frame = pd.DataFrame({"species": list("abc"), "y": [1, 2, 3], "se": 0.1, "weight": 1} | change)
    with pytest.raises(hta.InputError, match=message):
        species.sensitivity_model(frame, weight="weight")
