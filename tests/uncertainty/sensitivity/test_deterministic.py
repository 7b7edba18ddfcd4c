import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import hta
from hta import dist, sensitivity

WTP = 1_000


def linear(p):
    """The incremental net benefit of New is 1,000 × gain × utility − price − extra."""
    return {
        "Old": hta.Outcome(cost=p.shared, effect=1.0),
        "New": hta.Outcome(cost=p.shared + p.price + p.extra, effect=1 + p.gain * p.utility),
    }


@pytest.fixture(scope="module")
def theta():
    return hta.combine(
        {
            "gain": dist.normal(mean=0.5, se=0.2),
            "utility": dist.beta(mean=0.95, se=0.05),
            "extra": dist.gamma(mean=100, se=10),
            "shared": dist.gamma(mean=500, se=100),
            "unused": dist.normal(mean=0, se=1),
            "price": 200,
        },
        draws=20_000,
    )


def recording(economics, seen):
    def recorded(p):
        seen.append(p)
        return economics(p)

    return recorded


def test_the_base_case_is_at_the_means(theta):
    means = theta.mean()
    psa = sensitivity.base_case(linear, theta)
    assert psa.draws == 1
    assert psa.effect.values[0, 1] == pytest.approx(float(1 + means.gain * means.utility), rel=1e-12)


def test_the_base_case_uses_weights_and_keeps_discrete_parameters_valid():
    frame = pd.DataFrame({"x": [0.0, 1, 2], "arm": [0, 2, 2], "kind": list("aab"), "draw_weight": [1, 1, 8]})
    base = sensitivity.base_case(lambda p: {"A": hta.Outcome(cost=p.x)}, frame).parameters.isel(draw=0)
    assert (base.x.item(), base.arm.item(), base.kind.item()) == (pytest.approx(1.7), 2, "b")
    assert base.arm.dtype.kind == "i"


def test_tornado_against_arithmetic(theta):
    table, means = sensitivity.tornado(linear, theta, WTP, ranges={"price": (100, 600)}), theta.mean()
    assert table.index.tolist() == ["gain", "price", "utility", "extra", "shared"]
    ends = np.quantile(theta.gain, [0.025, 0.975])
    expected = WTP * ends * float(means.utility) - 200 - float(means.extra)
    np.testing.assert_allclose(table.loc["gain", ["at_low", "at_high"]].to_numpy(float), expected)
    assert table.loc["price", "swing"] == pytest.approx(500)
    assert table.loc["price", ["best_at_low", "best_at_high"]].tolist() == ["New", "Old"]
    at_base = pytest.approx(float(WTP * means.gain * means.utility - 200 - means.extra))
    compared = {"strategy": "New", "comparator": "Old", "wtp": WTP}
    assert table.loc["price", ["at_base", "best_at_base"]].tolist() == [at_base, "New"]
    assert table.loc["price", list(compared)].to_dict() == compared
    assert table.attrs == {"base": at_base, "best": "New", **compared}


def test_a_range_for_a_utility_of_095_stays_within_its_support(theta):
    row = sensitivity.tornado(linear, theta, WTP, level=0.999).loc["utility"]
    assert 0 < row["low"] < 0.95 < row["high"] <= 1
    row = sensitivity.tornado(linear, theta, WTP).loc["utility"]
    assert [row["low"], row["high"]] == pytest.approx(np.quantile(theta.utility, [0.025, 0.975]))
    levels = stats.beta(17.1, 0.9).cdf([row["low"], row["high"]])
    assert levels == pytest.approx([0.025, 0.975], abs=4.5 * np.sqrt(0.025 * 0.975 / theta.sizes["draw"]))
    with pytest.raises(hta.InputError, match="leaves its support, 0 to 1"):
        sensitivity.tornado(linear, theta, WTP, ranges={"utility": (0.76, 1.14)})


def test_the_arguments_go_by_the_same_keywords_in_every_analysis(theta):
    shared = {"economics": linear, "theta": hta.evaluate(linear, theta), "wtp": WTP}
    table = sensitivity.tornado(parameters="gain", level=0.8, comparator="Old", **shared)
    curve = sensitivity.one_way(parameter="gain", level=0.8, comparator="Old", points=2, **shared)
    ends = curve["incremental_net_benefit"].sel(strategy="New").values
    assert table[["at_low", "at_high"]].to_numpy().tolist() == [pytest.approx(ends)]
    assert sensitivity.thresholds(parameters="gain", **shared).index.tolist() == ["gain"]


def test_the_number_of_calls_does_not_grow_with_the_parameters():
    calls = []
    for size in (3, 60):
        seen = []
        theta = {"x": np.random.default_rng(1).normal(size=(100, size))}
        economics = recording(lambda p: {"A": hta.Outcome(), "B": hta.Outcome(cost=p.x.sum("x_dim_0"))}, seen)
        assert len(sensitivity.tornado(economics, theta, WTP)) == size
        calls.append(len(seen))
    assert calls[0] == calls[1]


def share_model(p):
    return {
        "A": hta.Outcome(cost=1.0),
        "B": hta.Outcome(cost=sum(i * each for i, each in enumerate(shares_of(p)))),
    }


def shares_of(p):
    if "row" in p:
        return [p.row.isel(to=i, origin=1, drop=True) for i in range(4)]
    return [p[name] for name in ("well", "ill", "never", "dead")]


@pytest.fixture(params=["array", "transposed", "columns", "rounded"])
def shares(request):
    rng = np.random.default_rng(1)
    rows = np.insert(rng.dirichlet([20, 8, 3], (500, 2)), 2, 0, axis=2)
    if request.param in ("array", "transposed"):
        row = xr.DataArray(rows, dims=["draw", "origin", "to"])
        return xr.Dataset({"row": row if request.param == "array" else row.transpose("draw", "to", "origin")})
    frame = pd.DataFrame(rows[:, 1], columns=["well", "ill", "never", "dead"])
    frame[["a", "b"]] = rng.dirichlet([3, 3], 500)
    frame["other"] = rng.beta(2, 2, 500)
    return frame.round(4) if request.param == "rounded" else frame


def test_shares_keep_adding_up_to_one(shares):
    seen = []
    table = sensitivity.tornado(recording(share_model, seen), shares, WTP)
    assert len(table) == 3
    for p in seen:
        np.testing.assert_allclose(sum(shares_of(p)), 1, atol=1e-5)
        assert (shares_of(p)[2] == 0).all()
    base = sensitivity.base_case(share_model, shares).parameters
    well, ill, _, dead = (each.item() for each in shares_of(base))
    row = table[np.isclose(table["base"], well)].iloc[0]
    assert row["at_low"] == pytest.approx(1 - (1 - row["low"]) * (ill + 3 * dead) / (ill + dead), abs=1e-4)


def test_two_shares_that_pass_one_have_no_result():
    theta = pd.DataFrame(
        np.random.default_rng(1).dirichlet([5, 5, 5, 5], 200), columns=["well", "ill", "never", "dead"]
    )
    grid = sensitivity.two_way(
        share_model, theta, "well", "ill", WTP, ranges={"well": (0, 1), "ill": (0, 1)}, points=5
    )
    np.testing.assert_array_equal(grid["best"].isnull(), grid["x"] + grid["y"] > 1)


def test_one_way_and_two_way_against_arithmetic(theta):
    means = theta.mean()
    curve = sensitivity.one_way(linear, theta, "price", WTP, ranges={"price": (0, 500)}, points=6)
    expected = float(WTP * means.gain * means.utility - means.extra) - np.arange(0, 501, 100)
    np.testing.assert_allclose(curve["incremental_net_benefit"].sel(strategy="New"), expected)
    grid = sensitivity.two_way(linear, theta, "gain", "extra", WTP, points=7)
    expected = WTP * grid["x"] * means.utility - 200 - grid["y"]
    np.testing.assert_allclose(grid["incremental_net_benefit"].sel(strategy="New"), expected)
    np.testing.assert_array_equal(grid["best"] == "New", expected > 0)


def test_thresholds_against_arithmetic(theta):
    table, means = sensitivity.thresholds(linear, theta, WTP, ranges={"price": (0, 1000)}), theta.mean()
    assert table.loc["price", "value"] == pytest.approx(float(WTP * means.gain * means.utility - means.extra))
    gain = table.loc["gain"]
    assert gain["value"] == pytest.approx(float((200 + means.extra) / WTP / means.utility))
    assert (gain["below"], gain["above"]) == ("Old", "New")
    assert gain["probability"] == pytest.approx(float((theta.gain < gain["value"]).mean()))
    assert "extra" not in table.index


def test_every_switch_is_found_even_between_grid_points():
    def economics(p):
        return {
            "Curve": hta.Outcome(effect=p.x**2 - 2),
            "Twin": hta.Outcome(effect=p.x**2 - 2),
            "Nothing": hta.Outcome(),
            "Narrow": hta.Outcome(effect=1e-3 + (p.x - np.sqrt(2))),
        }

    table = sensitivity.thresholds(economics, {"x": 0}, 1, ranges={"x": (-3, 3)})
    upper = (1 + np.sqrt(1 + 4 * (2 + 1e-3 - np.sqrt(2)))) / 2
    np.testing.assert_allclose(table["value"], [-np.sqrt(2), np.sqrt(2) - 1e-3, upper], rtol=1e-9)
    assert table["above"].tolist() == ["Nothing", "Narrow", "Curve"]


def test_a_count_switches_at_a_whole_number():
    def economics(p):
        assert p.doses.dtype.kind == "i"
        return {"A": hta.Outcome(cost=370.5), "B": hta.Outcome(cost=p.doses)}

    assert sensitivity.thresholds(economics, {"doses": np.arange(1000)}, 1)["value"].tolist() == [371]


def test_a_range_that_breaks_the_model_is_named():
    def economics(p):
        model = {"transitions": {"well": {"dead": p.die}, "dead": {}}, "start": "well", "cycles": 3}
        return {"A": hta.markov(**model, costs={"well": p.cost}, utilities={"well": 1}), "B": hta.Outcome()}

    with pytest.raises(hta.InputError, match=r"With die = 1\.5, the model fails.*well"):
        sensitivity.tornado(economics, {"die": 0.1, "cost": 5}, 1, ranges={"cost": (1, 9), "die": (0, 1.5)})


def test_a_parameter_that_does_nothing_gives_a_warning_and_one_that_is_never_read_an_error(theta):
    with pytest.warns(hta.ModelWarning, match="do not change with 'unused'"):
        sensitivity.one_way(lambda p: linear(p | {"price": p.price + 0 * p.unused}), theta, "unused", WTP)
    with pytest.raises(hta.InputError, match="never reads 'unused'"):
        sensitivity.one_way(linear, theta, "unused", WTP)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": ["gian"]}, "Did you mean 'gain'"),
        ({"parameters": ["price"]}, "is a constant"),
        ({"ranges": {"price": (5, 1)}}, "lower first"),
        ({"ranges": {"price": 5}}, "two numbers"),
        ({"strategy": "Old"}, "compared with itself"),
    ],
)
def test_bad_input(theta, options, message):
    with pytest.raises(hta.InputError, match=message):
        sensitivity.tornado(linear, theta, WTP, **options)


def test_simulated_patients_are_the_same_in_every_row():
    def economics(p):
        moves = {"well": {"dead": 0.2}, "dead": {}}
        costs = {"well": p.price}
        return {
            "None": hta.Outcome(),
            "Drug": hta.microsimulation(moves, start="well", patients=50, cycles=10, costs=costs),
        }

    cost = sensitivity.one_way(economics, {"price": 1}, "price", 1, ranges={"price": (1, 5)}, points=5)[
        "cost"
    ]
    np.testing.assert_allclose(cost[:, 1] / cost[0, 1], [1, 2, 3, 4, 5])
