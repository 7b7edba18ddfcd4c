import numpy as np
import pandas as pd
import pytest

import hta
from hta import agency


def doses(p, paid=lambda price: 10 * price):
    return {"Old": hta.Outcome(cost=0, effect=1), "New": hta.Outcome(cost=2000 + paid(p.price), effect=1.5)}


def test_the_worked_example(published):
    table = agency.highest_price(doses, {"price": 1400.0}, "price", [25_000, 4000, 3000])
    assert table["price"].tolist() == pytest.approx([1050, 0, np.nan], nan_ok=True)
    assert table.loc[25_000, "discount"] == pytest.approx(0.25)
    psa = hta.evaluate(doses, {"price": 1400.0})
    ours = agency.highest_unit_price(psa, "New", 25_000, units=10, current=1400)["price"].item()
    published(
        "Highest price",
        "A dose, at 25,000 per QALY",
        expected=1050,
        ours=ours,
        tolerance=1e-9,
        source="Closed form",
    )


def test_a_model_against_its_closed_form(economics, theta, years):
    lead = (30_000 * theta["u"] - 500) * (years[1] - years[0]) - 800
    price = lead.mean() / years[1].mean()
    row = agency.highest_price(economics, theta, "price", 30_000).iloc[0]
    assert row["price"] == pytest.approx(price, rel=1e-10)
    assert row["se"] == pytest.approx((lead - price * years[1]).std() / 20 / years[1].mean(), rel=1e-8)
    at_price = hta.evaluate(economics, theta.assign(price=row["price"]))
    assert hta.pairwise(at_price)["icer"].item() == pytest.approx(30_000)


@pytest.mark.parametrize(
    ("paid", "price"),
    [
        (lambda x: 10 * np.minimum(x, 500) + 2 * np.maximum(x - 500, 0), 3250),
        (lambda x: np.minimum(10 * x, 9000), np.inf),
    ],
)
def test_rebates_and_caps(paid, price):
    table = agency.highest_price(lambda p: doses(p, paid), {"price": 100.0}, "price", 25_000)
    assert table["price"].item() == pytest.approx(price)


def test_the_closest_rival_sets_the_price():
    def three(p, extra=0):
        return {**doses(p), "Generic": hta.Outcome(cost=1000 + extra * p.price, effect=1.4)}

    row = agency.highest_price(three, {"price": 1400.0}, "price", 25_000).iloc[0]
    assert (row["price"], row["against"]) == (pytest.approx(150), "Generic")
    assert agency.highest_price(three, {"price": 1.0}, "price", 25_000, comparator="Old")[
        "price"
    ].item() == pytest.approx(1050)
    with pytest.raises(hta.InputError, match="strategy="):
        agency.highest_price(lambda p: three(p, 10), {"price": 1.0}, "price", 25_000)
    shared = agency.highest_price(
        lambda p: three(p, 10), {"price": 1.0}, "price", [25_000, 9000], strategy="New"
    )
    assert shared["price"].tolist() == pytest.approx([1050, np.nan], nan_ok=True)


def test_a_price_that_no_cost_depends_on():
    with pytest.raises(hta.InputError, match="No cost depends on 'other'"):
        agency.highest_price(doses, pd.DataFrame({"price": [1.0], "other": [2.0]}), "other", 25_000)


def test_list_and_confidential_prices_share_their_draws(economics, theta, years):
    table = agency.list_and_confidential(economics, theta, {"price": 1800}, 30_000)
    at_list, actual = table.loc["List", "New"], table.loc["Confidential", "New"]
    assert actual["effect"] == at_list["effect"]
    assert actual["change"] == pytest.approx(1200 * years[1].mean())
    assert actual["change_se"] == pytest.approx(1200 * years[1].std(ddof=1) / 20)


def test_the_table_names_the_strategy_and_its_current_price():
    psa = hta.evaluate(doses, {"price": 1400.0})
    tables = [
        agency.highest_price(doses, psa, "price", 25_000),
        agency.highest_unit_price(psa, "New", 25_000, units=10, current=1400),
    ]
    assert pd.concat(tables)[["strategy", "current"]].values.tolist() == [["New", 1400]] * 2
