import numpy as np
import pandas as pd
import pytest

import hta
from hta import agency


def test_all_published_life_expectancies(shared, published):
    folder = shared / "data/shortfall"
    life = hta.read_table(folder / "ons_life_table_england_2017_2019.csv")
    norms, table = (
        hta.read_table(folder / name) for name in ("eq5d_norms_england.csv", "qale_published.csv")
    )
    ours = np.array(
        [
            agency.qale(life, norms, x.age, x.sex, utility=x.norms, discount=x.discount_rate)
            for x in table.itertuples()
        ]
    )
    errors, source = np.abs(ours - table["qale"]), "QALY shortfall calculator (McNamara et al.)"
    assert len(errors) == 1200
    from_rates = agency.qale(
        hta.LifeTable(life, probability="qx"), norms, 0, "female", utility=table["norms"][2]
    )
    assert from_rates == pytest.approx(ours[2], abs=1e-4)
    published(
        "QALE, England",
        "Largest difference in 1,200 values",
        expected=0,
        ours=errors.max(),
        tolerance=0.005,
        source=source,
    )
    published(
        "QALE, England", "Women at birth, 3.5%", expected=23.61, ours=ours[2], tolerance=0.005, source=source
    )


def test_qale_is_a_geometric_series_under_constant_mortality():
    life = hta.LifeTable(pd.DataFrame({"age": [0], "q": [0.1]}), probability="q")
    norms = pd.DataFrame({"Age": [70, 18], "u": [0.5, 0.8]})
    ratio = 0.9 / 1.035
    expected = 0.95 * (0.8 * (1 - ratio**10) + 0.5 * (ratio**10 - ratio**41)) / (1 - ratio)
    assert agency.qale(life, norms, 60) == pytest.approx(expected, rel=1e-12)
    assert agency.qale(life, norms, 100) == pytest.approx(0.95 * 0.5)
    assert agency.qale(life, norms, 60.25) == pytest.approx(
        0.75 * expected + 0.25 * agency.qale(life, norms, 61)
    )


def test_a_mix_of_sexes_with_ara_and_braziers_norms(life_table):
    assert agency.ara_brazier(50, "Male") == pytest.approx(0.9508566 + 0.0212126 - 0.012935 - 0.083)
    women, men, mix = (
        agency.qale(life_table, agency.ara_brazier, 50, sex)
        for sex in ("female", "male", {"female": 0.3, "male": 0.7})
    )
    assert men > women and mix == pytest.approx(0.3 * women + 0.7 * men)


@pytest.mark.parametrize(
    ("absolute", "proportional", "weight"),
    [(11.99, 0.849, 1), (12, 0.5, 1.2), (5, 0.85, 1.2), (17.99, 0.949, 1.2), (18, 0.7, 1.7), (3, 0.95, 1.7),
     (12, 0.96, 1.7), (-1, -0.1, 1), (9, (11 - 1.65) / 11, 1.2), (9, (7 - 0.35) / 7, 1.7)],
)  # fmt: skip
def test_the_higher_weight_wins(absolute, proportional, weight):
    assert agency.severity_weight(absolute, proportional) == weight


def test_severity_of_weighted_draws(life_table):
    general = agency.qale(life_table, agency.ara_brazier, 70, "male")
    qalys = general * np.array([0.04, 0.1, 0.2])
    psa = hta.PSA({"New": [9, 9, 9], "Old": [0, 0, 0]}, {"New": qalys + 1, "Old": qalys}, weights=[1, 2, 1])
    found = agency.severity(psa, life_table, agency.ara_brazier, 70, "male", comparator="Old")
    assert (found.proportional, found.weight) == (pytest.approx(0.89), 1.2)
    assert found.probabilities == {1: 0.25, 1.2: 0.5, 1.7: 0.25}
    heavier = agency.weighted(psa, found.weight)
    assert hta.pairwise(heavier, "Old")["icer"].item() == pytest.approx(9 / 1.2)
    assert np.array_equal(heavier.sampling.weights, psa.sampling.weights)


def test_bad_input(life_table, economics, theta):
    norms = pd.DataFrame({"age": [18, 18], "sex": ["female", "male"], "a": 0.8, "b": 80})
    psa = hta.evaluate(lambda p: economics(p, rate=0.015), theta[:3])
    for message, call in {
        "one of 'a', 'b'": lambda: agency.qale(life_table, norms, 50, "male"),
        "at most 1": lambda: agency.qale(life_table, norms, 50, "male", utility="b"),
        "start at age 18": lambda: agency.qale(life_table, norms, 5, "male", utility="a"),
        "'female', 'male'": lambda: agency.qale(life_table, norms, 50, utility="a"),
        "add up to 1": lambda: agency.qale(life_table, norms, 50, {"male": 54, "female": 46}, utility="a"),
        "0 to 100": lambda: agency.qale(life_table, norms, 101, "male", utility="a"),
        "0.035": lambda: agency.qale(life_table, norms, 50, "male", utility="a", discount=3.5),
        "0.85 for 85%": lambda: agency.severity_weight(10, 85),
        "at 1.50% but the shortfall at 3.50%": lambda: agency.severity(
            psa, life_table, agency.ara_brazier, 60, "male"
        ),
    }.items():
        with pytest.raises(hta.InputError, match=message):
            call()


def test_a_horizon_that_many_outlive_gives_no_weight():
    table = hta.LifeTable(pd.DataFrame({"age": [0], "mx": [0.01]}), rate="mx")

    def severity(cycles, dying, remainder=0, stages=1):
        rows = {"ill": {"dead": dying}, "dead": {}}
        model = hta.markov(rows, start="ill", cycles=cycles, utilities={"ill": 0.7}, discount=0.035)
        if stages == 2:
            model = model.then(model * (1 - dying) ** cycles, after=cycles)
        psa = hta.evaluate(lambda p: {"Old": model + hta.Outcome(0, remainder)}, {"x": [1, 2]})
        return hta.agency.severity(psa, table, hta.agency.ara_brazier, 30, "female")

    for short in ({"cycles": 10}, {"cycles": 10, "remainder": 0.7}, {"cycles": 5, "stages": 2}):
        with pytest.raises(hta.InputError, match="81.7% of those on 'Old' are alive.*at 10 years"):
            severity(dying=0.02, **short)
    assert severity(70, 0.02).weight == severity(10, 0.02, remainder=7).weight == 1
    assert severity(10, 0.5).absolute == pytest.approx(severity(70, 0.5).absolute, abs=0.01)
