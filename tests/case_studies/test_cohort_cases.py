"""The HIV, Sick-Sicker and migraine studies against their published and independently computed results."""

import runpy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta

DARTH = "Alarid-Escudero et al. 2023"
SICK_SICKER = {
    ("constant_rates", "published"): (
        [151579.865957, 284804.513371, 259100.410617, 378875.198394],
        [20.711331464, 21.498662808, 22.184465141, 23.136844135],
    ),
    ("constant_rates", "trapezoid"): (
        [152262.290718, 285676.923020, 259991.515270, 379955.447347],
        [21.038150923, 21.828836410, 22.511198143, 23.466845590],
    ),
    ("constant_rates", "simpson"): (
        [152281.754738, 285889.452912, 260222.079374, 380377.893552],
        [21.031890368, 21.825936870, 22.504903829, 23.463830963],
    ),
    ("by_age", "published"): (
        [116374.448012, 218789.359228, 202536.459939, 296300.325943],
        [18.879195307, 19.635555987, 20.198925519, 21.096526558],
    ),
    ("by_age", "end"): (
        [116083.974069, 218689.820929, 202455.653678, 296409.585688],
        [18.705981983, 19.465699479, 20.025692777, 20.926567882],
    ),
    ("by_time_in_state", "published"): (
        [103112.077097, 198058.145085, 186262.233602, 274408.034177],
        [20.004846815, 20.881844159, 21.103579308, 22.097690400],
    ),
    ("by_time_in_state", "end"): (
        [102825.709536, 197961.697360, 186183.410972, 274518.741735],
        [19.831600190, 20.711861944, 20.930341858, 21.927672162],
    ),
}


@cache
def script(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "case_studies" / name / "study.py"))


def sick_sicker(shared, model, counting, file="base_sicksicker.csv"):
    theta = pd.read_csv(shared / "data/models" / file).rename_axis("draw").to_xarray()
    theta["log_weibull"] = np.log(theta[["r_S1S2_scale", "r_S1S2_shape"]].to_dataarray())
    options = {} if counting == "published" else {"counting": counting}
    return hta.evaluate(partial(script("sick_sicker")[model], **options), theta)


def assert_means(psa, costs, effects):
    """Against means of 100,000 independent draws, whose own error adds to ours."""
    for values, expected in ((psa.cost.values, costs), (psa.effect.values, effects)):
        error = psa.sampling.se(values) * np.sqrt(1 + psa.draws / 100_000)
        assert (np.abs(values.mean(axis=0) - expected) < 4 * error).all()


@pytest.mark.parametrize(("model", "counting"), SICK_SICKER)
def test_sick_sicker_base_cases(shared, model, counting):
    psa = sick_sicker(shared, model, counting)
    np.testing.assert_allclose([psa.cost[0], psa.effect[0]], SICK_SICKER[model, counting], rtol=1e-10)


@pytest.mark.parametrize(
    ("model", "case", "icers"),
    [
        ("constant_rates", "Sick-Sicker", [72_988, 125_764]),
        ("by_age", "Sick-Sicker by age", [65_288, 104_461]),
    ],
)
def test_sick_sicker_published_icers(shared, published, model, case, icers):
    table = hta.incremental(sick_sicker(shared, model, "published"))
    assert table.loc["A", "status"] == "dominated"
    for name, icer in zip(["B", "AB"], icers, strict=True):
        published(
            case, f"ICER of {name}", expected=icer, ours=table.loc[name, "icer"], tolerance=0.5, source=DARTH
        )


def test_sick_sicker_draw_by_draw(shared, published):
    psa = sick_sicker(shared, "by_age", "end", "draws_sicksicker.csv")
    theirs = pd.read_csv(shared / "reference/sick_sicker_per_draw.csv").to_numpy()
    worst = np.abs(np.hstack([psa.cost, psa.effect]) / theirs - 1).max()
    quantity = "Largest relative difference in 1,000 draws"
    published("Sick-Sicker by age", quantity, expected=0, ours=worst, tolerance=1e-12, source="hesim")


def test_sick_sicker_psa():
    found = script("sick_sicker")
    psa = found["study"].run().psa
    assert_means(psa, [151446.84, 284320.11, 258729.20, 378273.63], [20.55542, 21.37662, 21.97038, 22.96368])
    later = hta.evaluate(found["by_time_in_state"], psa.parameters.isel(draw=slice(2000)), workers=1)
    assert_means(
        later, [102596.43, 197008.11, 185587.28, 273411.99], [19.81692, 20.73423, 20.86380, 21.90204]
    )


def test_hiv_base_case(published):
    found = script("hiv")
    base = {
        **{f"from_{s}": pd.Series(row) / sum(row.values()) for s, row in found["COUNTS"].items()},
        "direct_cost": pd.Series(found["DIRECT"]),
        "community_cost": pd.Series(found["COMMUNITY"]),
    }
    labelled = {
        name: xr.DataArray(x, dims="state" if "cost" in name else f"to_{name}") for name, x in base.items()
    }
    fixed = {"relative_risk": 0.509, "zidovudine": 2278, "lamivudine": 2086.5}
    psa = hta.evaluate(found["economics"], labelled | fixed)
    np.testing.assert_allclose(psa.cost[0], [44663.453564, 50601.651331], rtol=1e-10)
    np.testing.assert_allclose(psa.effect[0], [7.991206646, 8.937388892], rtol=1e-10)
    icer = hta.incremental(psa).loc["Combination", "icer"]
    published("HIV", "ICER", expected=6275.955604, ours=icer, tolerance=1e-6, source="Briggs et al. 2006")


def test_hiv_psa_and_its_validation():
    study = script("hiv")["study"]
    result = study.run()
    assert_means(result.psa, [44714.26, 50614.57], [8.00197, 8.93294])
    statuses = study.sections[0](result).blocks[1].frame["Status"]
    assert statuses.value_counts().to_dict() == {"passed": 9, "to review": 1, "not applicable": 1}


@pytest.mark.parametrize(("relief", "icer"), [(0.558, 29363.0229), (0.647, 19618.7573), (0.47, 58457.6848)])
def test_migraine(relief, icer, published):
    study = script("migraine")["study"]
    psa = replace(study, evidence=study.evidence | {"relief_sumatriptan": relief}).run().psa
    ours = hta.incremental(psa).loc["Sumatriptan", "icer"]
    assert ours == pytest.approx(icer, rel=1e-8)
    if relief == 0.558:
        np.testing.assert_allclose(psa.cost[0], [4.71497244, 22.05805736], rtol=1e-10)
        np.testing.assert_allclose(365 * psa.effect[0], [0.201275956, 0.416860912], rtol=1e-8)
        published(
            "Migraine tree", "ICER", expected=29_366, ours=ours, tolerance=5, source="Evans et al. 1997"
        )
