import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta

WIDE = pd.DataFrame({"Age": [0, 1, 5], "F": [0.01, 0.002, 0.1], "M": [0.02, 0.004, 0.3]})
TABLE = hta.LifeTable(WIDE, rate={"female": "F", "male": "M"}, open_ended=True)


def test_survival_matches_the_published_table(shared, published):
    frame = pd.read_csv(shared / "data/shortfall/ons_life_table_england_2017_2019.csv")
    table = hta.LifeTable(frame.sample(frac=1, random_state=1), probability="qx")
    for sex, rows in frame.groupby("sex"):
        np.testing.assert_allclose(1e5 * table.survival(0, rows["age"].to_numpy(), sex), rows["lx"], atol=1)
    lx = frame.query("sex == 'female' and age == 80")["lx"].item()
    ours = 1e5 * table.survival(0, 80, "female")
    published(
        "Life table", "Women alive at 80, of 100,000", expected=lx, ours=ours, tolerance=1, source="ONS"
    )


def test_bands_and_the_open_last_row():
    assert TABLE.cumulative_hazard(0.5, 19.5, "Female") == pytest.approx(0.005 + 4 * 0.002 + 15 * 0.1)
    assert TABLE.hazard(sum([1 / 12] * 12) - 1e-15, sex="male") == 0.004
    assert TABLE.probability(6, 0.5, "male") == pytest.approx(1 - np.exp(-0.15))


def test_a_mix_shifts_towards_the_longer_lived():
    mix = {"female": 0.4, "male": 0.6}
    women, men = 0.4 * np.exp(-1), 0.6 * np.exp(-3)
    assert TABLE.survival(5, 10, mix) == pytest.approx(women + men)
    assert TABLE.hazard(5, 10, mix) == pytest.approx((0.1 * women + 0.3 * men) / (women + men))


def test_ages_and_sexes_by_subgroup():
    age, sex = xr.DataArray([1, 6], dims="subgroup"), xr.DataArray(["male", "female"], dims="subgroup")
    hazard = TABLE.cumulative_hazard(age, xr.DataArray([1, 2], dims="time"), sex)
    np.testing.assert_allclose(hazard.transpose("subgroup", "time"), [[0.004, 0.008], [0.1, 0.2]])


def test_certain_death_stays_finite():
    table = hta.LifeTable(pd.DataFrame({"age": [99, 100], "qx": [0.5, 1]}), probability="qx")
    np.testing.assert_array_equal(table.probability(np.array([99, 100, 130])), [0.5, 1, 1])


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: hta.LifeTable(WIDE), "rate=.*probability="),
        (lambda: hta.LifeTable(pd.concat([WIDE, WIDE], ignore_index=True), rate="F"), "row 3.*listed once"),
        (lambda: hta.LifeTable(WIDE.assign(F=[1, 2, 100]), probability="F"), "row 1.*probability"),
        (lambda: hta.LifeTable(WIDE.assign(F=[1, 2, 100]), rate="F"), "row 2.*per 1,000"),
        (lambda: hta.LifeTable(WIDE[1:], rate="F").hazard(0.5), "starts at age 1"),
        (lambda: TABLE.hazard(3), "by sex"),
        (lambda: TABLE.hazard(3, sex="femal"), "Did you mean 'female'"),
        (lambda: TABLE.survival(3, 1, {"female": 0.5, "male": 0.6}), "add up to 1"),
    ],
)
def test_bad_input(attempt, words):
    with pytest.raises(hta.InputError, match=words):
        attempt()
