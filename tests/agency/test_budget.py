import numpy as np
import pytest
import xarray as xr

import hta
from hta import agency

UPTAKE = [0.1, 0.2, 0.3, 0.4, 0.5]


def test_patients_under_treatment():
    table = agency.budget_impact(
        {"A": 100, "B": 300, "New": 1000},
        treated=2000,
        current={"A": 0.75, "B": 0.25},
        uptake={"New": UPTAKE},
    )
    assert table["impact"].tolist() == pytest.approx([2000 * share * 850 for share in [*UPTAKE, 1.5]])
    assert table.loc[1, "cost_without"] == 300_000 and table["lower"].isna().all()


def test_cohorts_stack_up_against_a_plain_loop(economics, theta):
    people = xr.DataArray(theta["people"].to_numpy(), dims="draw")
    costs = agency.yearly_costs(economics, theta)
    impact = np.zeros((len(theta), 5))
    for start in range(5):
        for age in range(5 - start):
            old = 500 * (1 - theta["death"]) ** age
            new = 3500 * (1 - theta["death"] * theta["ratio"]) ** age + 800 * (age == 0)
            impact[:, start + age] += theta["people"] * UPTAKE[start] * (new - old)
    impact = np.column_stack([impact, impact.sum(axis=1)])
    limit = np.quantile(impact[:, 4], 0.7)
    table = agency.budget_impact(costs, starting=people, uptake={"New": UPTAKE}, limit=limit)
    np.testing.assert_allclose(table["impact"], impact.mean(axis=0), rtol=1e-11)
    np.testing.assert_allclose(table["se"], impact.std(axis=0, ddof=1) / 20, rtol=1e-9)
    np.testing.assert_allclose(table[["lower", "upper"]].T, np.quantile(impact, [0.025, 0.975], axis=0))
    assert table.loc["Total", "probability_above"] == pytest.approx(0.3)


def test_cycles_that_straddle_years_are_shared(economics, theta):
    immortal = theta[:2].assign(death=0.0)
    costs = agency.yearly_costs(lambda p: economics(p, cycles=100, length=21 / 365.25), immortal)
    np.testing.assert_allclose(costs.sel(strategy="New", draw=0), [4300, 3500, 3500, 3500, 3500])
    with pytest.raises(hta.InputError, match="ends after 2 years"):
        agency.yearly_costs(lambda p: economics(p, cycles=2), immortal)
    costs = agency.yearly_costs(lambda p: economics(p, cycles=2), immortal, costs_end=True)
    np.testing.assert_allclose(costs.sel(strategy="New", draw=0), [4300, 3500, 0, 0, 0])


def test_weights_of_draws_count(economics, theta):
    costs = agency.yearly_costs(economics, theta[:2].assign(price=[1000.0, 2000.0], draw_weight=[3.0, 1.0]))
    table = agency.budget_impact(costs, starting=1, uptake={"New": 1})
    assert table.loc[1, "impact"] == pytest.approx(800 + 1250)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treated": None}, "either starting"),
        ({"uptake": {"New": 20}}, "0 to 1"),
        ({"uptake": {"Nwe": 0.2}}, "Did you mean 'New'"),
        ({"uptake": {"New": [0.1, 0.2]}}, "2 entries"),
        ({"uptake": {"New": 0.7, "Old": 0.7}}, "add up to 1.4"),
        ({"uptake": {"Old": 0.5}}, "No current strategy is left"),
        ({"current": {"Old": 0.5}}, "add up to 1, not 0.5"),
        ({"treated": -1}, "number of patients"),
        (
            {
                "treated": xr.DataArray([1.0, 2.0], dims="draw"),
                "uptake": {"New": xr.DataArray([0.1] * 3, dims="draw")},
            },
            "draw",
        ),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(hta.InputError, match=message):
        agency.budget_impact({"Old": 1, "New": 2}, **{"treated": 10, "uptake": {"New": 0.5}, **options})


def test_a_sorted_or_shortened_table_still_plots():
    table = agency.budget_impact({"Old": 0, "New": 10}, treated=10, uptake={"New": UPTAKE})
    for rows, heights in (
        (table.sort_values("impact", ascending=False), [10, 20, 30, 40, 50]),
        (table.head(2), [10, 20]),
    ):
        assert [bar.get_height() for bar in hta.plots.budget_impact(rows).patches] == pytest.approx(heights)
