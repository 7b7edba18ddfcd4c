import numpy as np
import pandas as pd
import pytest

import hta
from hta import dist, robust

NOISE = np.tile([-1.0, 1.0], 50)


def psa(**benefits):
    effect = pd.DataFrame(benefits, index=range(100))
    return hta.PSA(effect * 0, effect)


@pytest.fixture
def three():
    """Safe has the best worst case, and Hedge, which is never best, the least regret."""
    return robust.Robustness(
        {
            "Boom": psa(Safe=10, Bold=30 + NOISE, Hedge=22),
            "Bust": psa(Hedge=7, Safe=10, Bold=6 * NOISE),
        }
    )


def test_bounds_by_hand(three):
    eib = three.eib([1, 2])
    np.testing.assert_allclose(eib["lower"], [[0, -10, -3], [0, -20, -6]])
    np.testing.assert_allclose(eib["upper"].sel(wtp=1), [0, 20, 12])
    assert eib["lower_se"].sel(wtp=1, strategy="Bold") == hta.eib(three.psas["Bust"], 1)["se"].sel(
        strategy="Bold"
    )
    np.testing.assert_allclose(three.ceac(1)["upper"], [1, 1, 0])
    np.testing.assert_allclose(
        three.expected_loss(1)[["lower", "upper"]].to_dataarray(), [[0, 0, 3], [20, 10, 8]]
    )


def test_the_two_cautious_rules_by_hand(three):
    choice = three.choice(1)
    assert three.best(1).to_dict() == {"Boom": "Bold", "Bust": "Safe"}
    assert not three.holds(1)
    np.testing.assert_allclose(choice[["worst_utility", "greatest_regret"]], [[10, 20], [0, 10], [7, 8]])
    assert (choice["maximin"].idxmax(), choice["minimax_regret"].idxmax()) == ("Safe", "Hedge")
    assert choice["regret_under"].tolist() == ["Boom", "Bust", "Boom"]


def test_the_rules_take_any_utility(three):
    assert (
        three.choice(1, utility=lambda cost, effect, wtp: np.minimum(effect, 11))["minimax_regret"].idxmax()
        == "Safe"
    )


def test_maximin_holds_where_exponential_utilities_round_to_one_number(three):
    choice = three.choice(1_000, utility=hta.utility.exponential(0.008))
    assert choice["maximin"].tolist() == [True, False, False]
    assert choice.loc["Safe", "worst_utility"] == 10_000


def economics(p):
    return {
        "Old": hta.Outcome(),
        "New": hta.Outcome(cost=p.price, effect=p.gain * p.years),
        "Middle": hta.Outcome(cost=p.price / 2 - 10, effect=p.gain * p.years / 2),
    }


@pytest.fixture(scope="module")
def theta():
    return hta.combine({"gain": dist.normal(100, 20), "price": 50, "years": 1})


def test_tipping_points_include_a_strategy_that_is_best_only_between_alternatives(theta):
    tips = robust.analyse(economics, theta, robust.grid({"price": [0, 200]})).tipping_points(1)
    np.testing.assert_allclose(tips["value"], float(theta.gain.mean()) + np.array([-20, 20]))
    np.testing.assert_allclose(tips["se"], float(theta.gain.std(ddof=1)) / np.sqrt(4_000))
    assert tips[["below", "above"]].to_numpy().tolist() == [["New", "Middle"], ["Middle", "Old"]]


def test_a_tipping_point_on_a_steep_curve(theta):
    def steep(p):
        return {"Old": hta.Outcome(), "New": hta.Outcome(cost=p.years**5, effect=32)}

    tips = robust.analyse(steep, theta, robust.grid({"years": [50]})).tipping_points(1)
    assert tips["value"].tolist() == [pytest.approx(2, rel=1e-4)]


def test_a_region_over_two_settings(theta):
    found = robust.analyse(economics, theta, robust.grid({"price": [300, 0, 150], "years": [2, 0.5]}))
    region = found.region(1)
    expected = float(theta.gain.mean()) * region["y"] - region["x"]
    np.testing.assert_allclose(region["incremental_net_benefit"].sel(strategy="New"), expected.T)
    assert (region["x_base"].item(), region["y_parameter"].item()) == (50, "years")
    assert set(found.tipping_points(1).query("setting == 'price'")["given"]) == {"years = 2", "years = 0.5"}


def test_an_uncertain_parameter_can_be_an_axis(theta):
    found = robust.analyse(economics, theta, robust.grid({"gain": [0, 100]}))
    assert found.region(1)["best"].values.tolist() == ["Old", "New"]
    np.testing.assert_allclose(found.tipping_points(1)["value"], [30, 70])


def test_bad_input(theta):
    scattered = robust.analyse(economics, theta, {"A": {"price": 1}, "B": {"years": 2}})
    with pytest.raises(hta.InputError, match="needs a grid"):
        scattered.region(1)
    with pytest.raises(hta.InputError, match="same strategies"):
        robust.Robustness({"One": psa(A=1, B=2), "Two": psa(A=1, C=2)})
    with pytest.raises(hta.InputError, match="1,000,000 alternatives"):
        robust.grid({"a": range(1000), "b": range(1000)})


def test_the_plot_of_acceptability_uses_its_comparator(three):
    ax = hta.plots.robust_bounds(three, [1, 2], comparator="Safe")
    assert ax.get_ylabel() == "Probability of beating Safe"
    assert {line.get_label(): line.get_ydata()[0] for line in ax.lines} == {"Bold": 1, "Hedge": 1}
    with pytest.raises(hta.InputError, match="no comparator"):
        hta.plots.robust_bounds(three, [1, 2], measure="expected_loss", comparator="Safe")
