import pickle

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import optimize, stats

import hta
from hta import dist, robust

Y, SE = np.array([0.9, 0.2]), 0.5
# The errors come from 31 batches, and a t distribution passes this as rarely as a normal passes 4.5.
STANDARD_ERRORS = 5.4


def gain(name):
    """The incremental net benefit of New at a threshold of 1 is the parameter itself."""
    return lambda p: {"Old": hta.Outcome(), "New": hta.Outcome(effect=p[name])}


def assert_means(found, expected):
    result = found.eib(1).sel(strategy="New", alternative=list(expected))
    assert (np.abs(result["estimate"] - list(expected.values())) < STANDARD_ERRORS * result["se"]).all(), (
        result
    )
    assert (result["se"] < 0.037).all()


def conjugate(mean=0, sd=1, weights=(1, 1)):
    precision = 1 / sd**2 + sum(weights) / SE**2
    return (mean / sd**2 + np.dot(weights, Y) / SE**2) / precision


@pytest.fixture(scope="module")
def model():
    with pm.Model(coords={"study": ["A", "B"]}) as model:
        mean, sd = pm.Data("mean", 0.0), pm.Data("sd", 1.0)
        effect = pm.Normal("effect", mean, sd)
        pm.Deterministic("scaled", effect * pm.Data("factor", 1.0))
        weights = pm.Data("weights", np.ones(2), dims="study")
        pm.Normal("y", effect, SE / pm.math.sqrt(weights), observed=Y)
    return model


@pytest.fixture(scope="module")
def theta(model):
    return hta.combine(model, {"price": dist.gamma(mean=0.1, se=0.02)})


ALTERNATIVES = {
    "Sceptical": {"sd": 0.3},
    "One element": {"weights[B]": 0.7},
    "By label": {"weights": {"B": 2, "A": 1.5}},
    "Far": {"mean": 5, "sd": 0.3},
    "Near that": {"mean": 4.9, "sd": 0.3},
    "Distrustful": {"weights": 0.05},
}
EXACT = {
    "Base case": conjugate(),
    "Sceptical": conjugate(sd=0.3),
    "One element": conjugate(weights=(1, 0.7)),
    "By label": conjugate(weights=(1.5, 2)),
    "Far": conjugate(5, 0.3),
    "Near that": conjugate(4.9, 0.3),
    "Distrustful": conjugate(weights=(0.05, 0.05)),
}


@pytest.mark.parametrize("reweight", [True, False])
def test_reweighted_and_refitted_answers_are_the_conjugate_ones(model, theta, reweight):
    found = robust.analyse(gain("effect"), theta, ALTERNATIVES, reweight=reweight)
    assert_means(found, EXACT)
    methods = found.methods["method"]
    assert methods.value_counts().get("refitted") == (2 if reweight else 6)
    assert methods["Distrustful"] == "refitted"
    assert all((psa.parameters.price == theta.price).all() for psa in found.psas.values())
    assert model["sd"].get_value() == 1


def test_a_derived_variable_follows_the_data_and_is_evaluated_only_if_read(theta):
    alternatives = robust.grid({"factor": [2, 3, 4], "sd": [0.5]})
    expected = {name: each["factor"] * conjugate(sd=0.5) for name, each in alternatives.items()}
    assert_means(robust.analyse(gain("scaled"), theta, alternatives), expected)
    sizes = []

    def counted(p):
        sizes.append(p.effect.size)
        return gain("effect")(p)

    found = robust.analyse(counted, theta, alternatives)
    assert sum(sizes) < 3 * theta.sizes["draw"]
    np.testing.assert_allclose(found.psas["factor = 3, sd = 0.5"].parameters.scaled, 3 * theta.effect)


def test_a_tipping_point_between_distant_alternatives_is_the_exact_one(theta):
    def economics(p):
        return {"Old": hta.Outcome(), "New": hta.Outcome(cost=0.3, effect=p.effect)}

    tip = robust.analyse(economics, theta, robust.grid({"sd": [0.02, 10]})).tipping_points(1).squeeze()
    assert tip["se"] < 0.014
    assert tip["value"] == pytest.approx(
        optimize.brentq(lambda sd: conjugate(sd=sd) - 0.3, 0.1, 1), abs=STANDARD_ERRORS * tip["se"]
    )


def test_a_prior_of_another_family(theta):
    x = np.linspace(1e-6, 6, 20_001)
    likelihood = stats.norm.pdf(Y[:, None], x, SE).prod(axis=0)
    priors = {
        "Gamma": (dist.gamma(shape=2, rate=3), stats.gamma(2, scale=1 / 3)),
        "Half-normal": (pm.HalfNormal.dist(0.5), stats.halfnorm(0, 0.5)),
        "Far": (dist.gamma(shape=100, rate=30), stats.gamma(100, scale=1 / 30)),
    }
    found = robust.analyse(
        gain("effect"), theta, {name: {"effect": ours} for name, (ours, _) in priors.items()}
    )
    assert_means(
        found, {name: np.average(x, weights=likelihood * each.pdf(x)) for name, (_, each) in priors.items()}
    )
    assert found.methods["method"].tolist() == ["as given", "reweighted", "reweighted", "refitted"]


def test_literature_values_combine_with_priors(theta):
    def economics(p):
        return {"Old": hta.Outcome(), "New": hta.Outcome(cost=p.price, effect=p.effect)}

    dearer = dist.gamma(mean=0.6, se=0.1)
    found = robust.analyse(
        economics, theta, {"Mine": {}, "Dear": {"price": dearer}, "Both": {"price": dearer, "sd": 0.5}}
    )
    assert_means(
        found, {"Mine": conjugate() - 0.1, "Dear": conjugate() - 0.6, "Both": conjugate(sd=0.5) - 0.6}
    )
    assert found.methods["method"].tolist() == ["as given", "redrawn", "reweighted"]


def test_renamed_variables_and_other_weights_are_kept(theta):
    weighted = theta.rename(effect="benefit").assign_coords(draw_weight=("draw", theta.price.values > 0.1))
    found = robust.analyse(
        gain("benefit"), weighted, {name: ALTERNATIVES[name] for name in ("Sceptical", "Far")}
    )
    assert_means(found, {name: EXACT[name] for name in ("Sceptical", "Far")})
    for psa in found.psas.values():
        assert not psa.sampling.weights[theta.price <= 0.1].any()


def test_a_variable_computed_from_the_draws_never_goes_stale(theta):
    extended = theta.assign(ratio=np.exp(theta.effect))
    found = robust.analyse(gain("effect"), extended, {"Far": ALTERNATIVES["Far"]})
    assert "ratio" not in found.psas["Far"].parameters
    with pytest.raises(hta.InputError, match="'ratio' was computed from a fitted model's draws"):
        robust.analyse(gain("ratio"), extended, {"Far": ALTERNATIVES["Far"]})


def test_some_of_the_draws_are_refused(theta):
    with pytest.raises(hta.InputError, match="as they were fitted"):
        robust.analyse(gain("effect"), theta.isel(draw=slice(1000)), {"Sceptical": {"sd": 0.5}})


@pytest.mark.parametrize(
    ("change", "mean", "method"),
    [
        ({"upper": 0.5}, 0.25, "reweighted"),
        ({"upper": 1.2}, 0.6, "refitted"),
        ({"x": dist.uniform(0.2, 0.8)}, 0.5, "reweighted"),
        ({"x": dist.gamma(mean=0.8, se=0.3)}, 0.8, "refitted"),
        ({"x": pm.Normal.dist(0.9, 0.3)}, 0.9, "refitted"),
    ],
)
def test_a_prior_with_wider_support_is_refitted(change, mean, method):
    with pm.Model() as model:
        pm.Uniform("x", 0, pm.Data("upper", 1.0))
    found = robust.analyse(gain("x"), hta.fit(model), {"Other": change})
    assert_means(found, {"Other": mean})
    assert found.methods.loc["Other", "method"] == method


def test_a_category_that_was_impossible_is_refitted():
    with pm.Model() as model:
        pm.Categorical("x", pm.Data("p", np.array([0.5, 0.5, 0])))
    assert_means(robust.analyse(gain("x"), hta.fit(model), {"Other": {"p": [0.3, 0.4, 0.3]}}), {"Other": 1})


def test_non_centred_vectors_two_models_and_another_model():
    def centred_on(mean, name="x", labels=("a", "b")):
        with pm.Model(coords={"arm": list(labels)}) as model:
            z = pm.Normal(f"{name}_z", dims="arm")
            pm.Deterministic(name, pm.Data(f"{name}_mean", np.array(mean), dims="arm") + z, dims="arm")
        return model

    def economics(p):
        return {"Old": hta.Outcome(), "New": hta.Outcome(effect=(p.x + p.w).sel(arm="b", drop=True))}

    theta = hta.combine(centred_on([0.0, 1]), centred_on([10.0, 0], "w", "ba"))
    alternatives = {
        "Both": {"x_mean[b]": 2, "w_mean": xr.DataArray([0, 20], {"arm": ["a", "b"]})},
        "Vector prior": {"w_z": dist.normal({"b": 5, "a": 0}, 1)},
        "Model": centred_on([7.0, 0], labels="ba"),
    }
    assert_means(
        robust.analyse(economics, theta, alternatives), {"Both": 22, "Vector prior": 16, "Model": 17}
    )


def test_alternatives_that_change_nothing_give_a_warning(theta):
    with pytest.warns(hta.ModelWarning, match="exactly those of the base case"):
        robust.analyse(gain("effect"), theta, {"Dear": {"price": 5}})


@pytest.mark.parametrize(
    ("alternative", "message"),
    [
        ({"weight": 1}, "In alternative 'x': Unknown setting 'weight'. Did you mean 'weights'"),
        ({"weights[C]": 1}, r"Choose from 'weights\[A\]'"),
        ({"weights": [1, 1, 1]}, r"shape \(2,\)"),
        ({"sd": dist.gamma(mean=1, se=1)}, "takes one number"),
        ({"sd": np.nan}, "takes a number"),
        ({"sd": -1}, "In alternative 'x'"),
        ({"effect": 0.5}, "takes another prior"),
        ({"scaled": dist.normal(0, 1)}, "no prior of its own"),
        (0.5, "dict of changes"),
    ],
)
def test_bad_input(theta, alternative, message):
    with pytest.raises(hta.InputError, match=message):
        robust.analyse(gain("effect"), theta, {"x": alternative})


def test_a_normal_prior_for_a_positive_quantity_is_never_cut_silently():
    with pm.Model() as model:
        pm.HalfNormal("x", 1)
    with pytest.raises(hta.InputError, match="starts at 0"):
        robust.analyse(gain("x"), hta.fit(model), {"Other": {"x": dist.normal(0, 2)}})


def test_draws_sampled_elsewhere_have_no_prior_to_change(theta):
    with pytest.raises(hta.InputError, match="sampled elsewhere"):
        robust.analyse(
            gain("effect"), pickle.loads(pickle.dumps(theta)), {"x": {"effect": dist.normal(0, 2)}}
        )


def test_a_prior_can_be_swapped_in_a_model_with_constants():
    with pm.Model() as model:
        price = pm.Deterministic("price", pm.Data("list_price", 3.0))
        pm.Deterministic("same_price", price)
        pm.Deterministic("gain", pm.Normal("x", 0, 1))

    def economics(p):
        return {"Old": hta.Outcome(), "New": hta.Outcome(cost=p.price + p.same_price, effect=p.gain)}

    alternative = {"Far": {"x": dist.normal(50, 1e-6), "list_price": 4.0}}
    found = robust.analyse(economics, hta.fit(model), alternative).psas["Far"].means().loc["New"]
    assert found[["cost", "effect"]].tolist() == pytest.approx([8, 50])
