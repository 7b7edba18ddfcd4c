import numpy as np
import pytest
from scipy import stats

import hta
from hta import dist, sensitivity
from hta.sensitivity import Scenario
from tests.statistical.monte_carlo import assert_mean, assert_moments


def economics(p, years=10):
    value = (p.mix * p.utility).sum("state")
    return {
        "Old": hta.Outcome(cost=p.noise),
        "New": hta.Outcome(cost=p.noise + p.price, effect=years * p.gain * value),
    }


@pytest.fixture(scope="module")
def theta():
    return hta.combine(
        {
            "gain": dist.normal(mean=0.05, se=0.02),
            "noise": dist.gamma(mean=1e4, se=5e3),
            "mix": dist.dirichlet({"well": 30, "ill": 15, "worse": 5}, dim="state"),
            "utility": dist.beta(mean={"well": 0.9, "ill": 0.6, "worse": 0.3}, se=0.05, dim="state"),
            "price": 200,
        },
        draws=2_000,
    )


def changed(theta, **parameters):
    return sensitivity.run_scenarios(economics, theta, {"x": parameters})["x"].parameters


def test_one_table_on_common_random_numbers(theta):
    named = {
        "Dearer": {"price": 500},
        "Short": Scenario(options={"years": 5}),
        "Rebate": Scenario(
            economics=lambda p: economics(p | {"price": p.price - p.rebate}), parameters={"rebate": 50}
        ),
    }
    table = sensitivity.scenarios(economics, theta, named, 1_000)
    new = table.xs("New", level="strategy")
    effect = new.loc["Base case", "effect"]
    assert new.index.tolist() == ["Base case", *named]
    np.testing.assert_allclose(new["change"], [0, -300, -500 * effect, 50])
    np.testing.assert_allclose(new["icer"], np.array([200, 500, 400, 150]) / effect)
    assert new.loc["Dearer", "change_se"] < 1e-9 < new.loc["Dearer", "se"]
    assert new["best"].tolist() == [True, False, False, True]


def test_a_new_distribution_keeps_the_ranks_of_the_old(theta):
    new = changed(theta, gain=dist.gamma(mean=0.1, se=0.05))
    assert stats.spearmanr(new.gain, theta.gain).statistic == pytest.approx(1)
    assert stats.kstest(new.gain, stats.gamma(4, scale=0.025).cdf).pvalue > 2 * stats.norm.sf(4.5)
    fresh = hta.combine({"gain": dist.gamma(mean=0.1, se=0.05)}, draws=2_000)
    np.testing.assert_array_equal(np.sort(new.gain), np.sort(fresh.gain))
    assert (new.noise == theta.noise).all()


def test_a_new_distribution_holds_under_weights(theta):
    weighted = theta.assign_coords(draw_weight=("draw", np.exp(40 * theta.gain.values)))
    new = changed(weighted, gain=dist.normal(mean=1, se=0.1))
    assert np.average(new.gain, weights=new.draw_weight) == pytest.approx(1, abs=4.5 * 0.1 / np.sqrt(2_000))


def test_the_forms_of_a_new_value(theta):
    assert (changed(theta, gain=lambda p: p.gain / 2).gain == theta.gain / 2).all()
    price = changed(theta, price=dist.gamma(mean=200, se=20)).price
    assert_moments(price, 200, 20)
    assert (changed(theta, utility=[1, 0.5, 0]).utility.values == [1, 0.5, 0]).all()
    by_label = changed(theta, utility={"ill": 0.5}).utility
    assert (by_label.sel(state="ill") == 0.5).all()
    assert (by_label.sel(state="well") == theta.utility.sel(state="well")).all()
    reordered = changed(theta, mix=dist.dirichlet({"worse": 800, "ill": 100, "well": 100})).mix
    assert_mean(reordered.sel(state="worse"), 0.8)


def test_changing_one_share_rescales_the_rest(theta):
    mix = changed(theta, **{"mix[well]": 0.2}).mix
    np.testing.assert_allclose(mix.sum("state"), 1)
    np.testing.assert_allclose(mix[:, 1] / mix[:, 2], theta.mix[:, 1] / theta.mix[:, 2])
    assert (mix[:, 0] == 0.2).all()


def test_a_scenario_may_drop_a_strategy_or_add_one(theta):
    named = {
        "Other": Scenario(
            economics=lambda p: {"Third": hta.Outcome(cost=p.noise - 1), "Old": economics(p)["Old"]}
        )
    }
    row = sensitivity.scenarios(economics, theta, named, 1_000).loc["Other", "Third"]
    assert (row["incremental_net_benefit"], row["dominance"]) == (pytest.approx(1), "dominant")
    assert np.isnan(row["change"])


def test_a_scenario_that_changes_nothing_gives_a_warning(theta):
    with pytest.warns(hta.ModelWarning, match="exactly the costs and effects"):
        changed(theta, price=200)


@pytest.mark.parametrize("others", [{}, {"price": 5}])
def test_a_scenario_on_a_parameter_that_is_never_read_is_refused(others):
    def economics(p):
        return {"A": hta.Outcome(p.price, p.ratio)}

    theta = {"price": 1, "log_ratio": np.log([0.5, 0.7]), "ratio": [0.5, 0.7]}
    with pytest.raises(hta.InputError, match="scenario 'No effect'.*never reads 'log_ratio'"):
        sensitivity.run_scenarios(economics, theta, {"No effect": {"log_ratio": 0, **others}})


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"prize": 1}, "In scenario 'x': Unknown parameter 'prize'. Did you mean 'price'"),
        ({"price": np.nan}, "finite"),
        ({"price": "high"}, "must be numbers"),
        ({"mix": [0.5, 0.4, 0.3]}, "add up to one"),
        ({"mix[well]": 1.2}, "less than nothing"),
        ({"gain": lambda p: p.gain[:5]}, "along 'draw'"),
        (Scenario(options={"horizon": 5}), "cannot take the options 'horizon'"),
        (economics, "must be a dict of parameters"),
    ],
)
def test_bad_input(theta, scenario, message):
    with pytest.raises(hta.InputError, match=message):
        sensitivity.scenarios(economics, theta, {"x": scenario}, 1_000)


def test_a_warning_names_its_scenario():
    def crossing(p):
        states = {"stable": hta.curves.exponential(p.rate), "ill": hta.curves.exponential(0.5)}
        return {"Old": hta.Outcome(), "New": hta.partitioned_survival(states, cycles=5, costs={"ill": 1})}

    with pytest.warns(hta.ModelWarning, match="^In scenario 'Slow': .*2 of 2 draws"):
        sensitivity.run_scenarios(crossing, {"rate": [1.0, 2.0]}, {"Slow": {"rate": 0.45}})


def test_a_psa_stands_for_its_parameters(theta):
    from_psa = sensitivity.tornado(economics, hta.evaluate(economics, theta), 20_000)
    assert from_psa.equals(sensitivity.tornado(economics, theta, 20_000))


def test_scenarios_and_alternatives_are_given_alike(theta):
    named = {"Dearer": Scenario(parameters={"price": 500}), "Cheaper": {"price": 100}}
    table = sensitivity.scenarios(economics, theta, alternatives=named, wtp=1_000)
    assert table.equals(sensitivity.scenarios(economics, theta, named, 1_000))
    robust = hta.robust.analyse(economics, theta, alternatives=named).table(wtp=1_000)
    assert robust.equals(table[robust.columns])
    with pytest.raises(hta.InputError, match="not both"):
        sensitivity.run_scenarios(economics, theta, named, alternatives=named)
    with pytest.raises(hta.InputError, match="Give wtp"):
        sensitivity.scenarios(economics, theta, named)
    with pytest.raises(hta.InputError, match="cannot change the economic function"):
        hta.robust.analyse(economics, theta, {"Short": Scenario(options={"years": 5})})


def test_a_function_of_narrow_integers_does_not_overflow():
    theta = {"doses": np.array([2, 3], "int8"), "price": 1.0}
    named = {"By dose": {"price": lambda p: 100 * p.doses}}
    psas = sensitivity.run_scenarios(lambda p: {"New": hta.Outcome(p.price)}, theta, named)
    assert psas["By dose"].cost[:, 0].values.tolist() == [200, 300]
