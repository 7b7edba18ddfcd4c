import io

import pandas as pd
import pytest

import hta
from hta import calibration


@pytest.fixture(scope="module")
def theta():
    return calibration.calibrate(
        lambda p: {"curve": p.x.expand_dims(year=[1, 2, 3]), "$one$": p.x},
        {"x": hta.dist.uniform(0, 1)},
        {"curve": calibration.normal({3: 0.6, 1: 0.4, 2: 0.5}, 0.1), "$one$": calibration.normal(0.5, 0.1)},
        method="grid",
    )


def test_one_target_is_shown_in_its_own_units(theta):
    model, observed = hta.plots.calibration_fit(theta, "curve").lines
    assert model.get_ydata() == pytest.approx([0.5] * 3, abs=4.5 * 0.05 / 4_000**0.5)
    assert observed.get_xydata().tolist() == [[1, 0.4], [2, 0.5], [3, 0.6]]
    with pytest.raises(hta.InputError, match="Did you mean 'curve'"):
        hta.plots.calibration_fit(theta, "curves")


@pytest.mark.parametrize("target", [None, "$one$"])
def test_the_table_of_the_fit_plots_too_even_from_a_file(theta, target):
    expected = hta.plots.calibration_fit(theta, target).lines[0].get_xydata()
    table = calibration.target_fit(theta)
    for given in table, pd.read_csv(io.StringIO(table.to_csv())):
        assert hta.plots.calibration_fit(given, target).lines[0].get_xydata() == pytest.approx(expected)


def test_several_are_shown_in_standard_errors(theta):
    ax = hta.plots.calibration_fit(theta)
    ax.figure.draw_without_rendering()
    assert ax.lines[0].get_xdata() == pytest.approx([-1, 1, 0, 0], abs=4.5 * 0.5 / 4_000**0.5)
