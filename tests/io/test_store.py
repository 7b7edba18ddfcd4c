from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta
from hta.core.origin import origin_of


def awkward_psa():
    """Stored as `format_1.nc`, which every later version must open whole. Do not change it."""
    values = np.arange(6.0).reshape(3, 2) / 7
    names, draws = ["A/B (10 mg)", "=1+1 €"], [7, 8, 11]
    theta = xr.Dataset(
        {
            "cost/dose": (
                "draw",
                values[:, 0],
                {"units": "days since 2000", "knots": [1.5], "source": "Trial"},
            ),
            "d": (("draw", "arm"), values),
            " flag.": ("draw", [True, False, True]),
            "strategy": ("draw", [1, 2, 3]),
            "fixed": 4.5,
        },
        {"draw": draws, "arm": np.array([1, "two"], dtype=object), "chain": ("draw", [0, 0, 1])},
    )
    labels = {"draw": draws, "strategy": np.array(names, dtype=object)}
    return hta.PSA(
        pd.DataFrame(values, draws, names),
        pd.DataFrame(1 - values, draws, names),
        theta,
        weights=[1, 2, 5],
        details=xr.Dataset({"life_years": (("draw", "strategy"), values)}, labels),
        averages=xr.Dataset(
            {"cost_by_state": (("state", "strategy"), values * [1, np.nan])},
            {"state": ["a", "", "NA"], "strategy": labels["strategy"]},
        ),
    )


def assert_same(loaded, psa):
    for part in ("cost", "effect", "parameters", "details", "averages"):
        xr.testing.assert_identical(getattr(loaded, part), getattr(psa, part))
    assert hta.incremental(loaded).equals(hta.incremental(psa))


@pytest.mark.parametrize("psa", [awkward_psa(), hta.PSA({"A": 1}, {"A": 2})])
def test_a_psa_loads_back_whole(tmp_path, psa):
    hta.save(psa, tmp_path / "psa.nc")
    assert_same(hta.load(tmp_path / "psa.nc"), psa)


def test_format_1_still_opens():
    assert_same(hta.load(Path(__file__).with_name("format_1.nc")), awkward_psa())


def test_saving_never_replaces_a_file_unasked(tmp_path):
    (tmp_path / "mine.nc").write_text("mine")
    with pytest.raises(hta.InputError, match="already exists"):
        hta.save(awkward_psa(), tmp_path / "mine.nc")
    assert (tmp_path / "mine.nc").read_text() == "mine"


def test_damaged_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "psa.nc"
    hta.save(awkward_psa(), path)
    with h5py.File(path, "r+") as file:
        file.attrs["hta_format"] = 99
    with pytest.raises(hta.InputError, match="format 99.*Upgrade"):
        hta.load(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(hta.InputError, match="damaged"):
        hta.load(path)


@pytest.mark.parametrize("file", ["format_1_fitted.nc", "format_2.nc"])
def test_stored_fits_keep_their_records_and_give_the_curves_that_made_the_results(file, tmp_path):
    """Each file holds 20 draws of three survival models of simulated patients, mixed with themselves."""
    psa = hta.load(Path(__file__).with_name(file))
    theta = psa.parameters

    overall = hta.survival.curve(theta, "os", covariates={"age": 65, "stage": "III"})
    progression = hta.survival.curve(theta, "pfs")
    effect = (overall.survival(2.0) + progression.survival(2.0)).transpose("draw", "arm")
    np.testing.assert_allclose(effect, psa.effect, rtol=1e-12)
    cost = theta["cost"] * hta.survival.curve(theta, "tot").survival(1.0)
    np.testing.assert_allclose(cost, psa.cost.sel(strategy="Old"), rtol=1e-12)

    np.testing.assert_allclose(theta.pfs_gamma_rate * theta.pfs_gamma_mean, theta.pfs_gamma_shape)
    shape, time_scale = theta.os_weibull_ph_joint_shape, theta.os_weibull_ph_joint_time_scale
    np.testing.assert_allclose(theta.os_weibull_ph_joint_scale, time_scale**-shape)

    recorded = hta.origins(psa)
    assert recorded.loc["cost"].tolist() == ["", "", "Gamma(shape=100, rate=1)", "Invented"]
    assert recorded.loc["risk", "distribution"] == "Calibrated, from Uniform(lower=0, upper=1)"
    assert origin_of(theta["model"]).choice_among == ["Base (first)", "Other"]
    assert hta.diagnostics(psa).loc["pfs_gamma_shape[New]", "chains"] == 4
    assert hta.calibration.target_fit(theta)["observed"].tolist() == [0.3]

    hta.save(psa, tmp_path / "again.nc")
    assert_same(hta.load(tmp_path / "again.nc"), psa)


def test_the_migration_keeps_every_stored_draw():
    path = Path(__file__).with_name("format_1_fitted.nc")
    loaded = hta.load(path).parameters
    for name, stored in xr.load_dataset(path, group="parameters", engine="h5netcdf").items():
        np.testing.assert_array_equal(loaded[name.replace("joint_scale", "joint_time_scale")], stored)


def test_only_a_psa_can_be_saved(tmp_path):
    with pytest.raises(hta.InputError, match="takes a PSA.*to_netcdf"):
        hta.save(awkward_psa().parameters, tmp_path / "theta.nc")
