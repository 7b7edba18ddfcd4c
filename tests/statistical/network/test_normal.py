"""Normal data, where generalised least squares gives the answer."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hta
from tests.statistical.monte_carlo import (
    assert_mean,
    assert_quantiles,
    assert_same_mean,
)

ARMS = pd.DataFrame(
    {
        "study": ["s1", "s1", "s2", "s2", "s2", "s3", "s3", "s4", "s4", "s5", "s5", "s6", "s6", "s7", "s7"],
        "treatment": list("ABABCBCCDADABAC"),
        "mean": [10.0, 8.1, 12.0, 10.5, 11.1, 7.0, 8.2, 5.0, 3.1, 9.0, 6.4, 4.0, 1.2, 6.0, 5.9],
        "se": [0.4, 0.5, 0.3, 0.6, 0.4, 0.2, 0.5, 0.6, 0.3, 0.5, 0.4, 0.3, 0.3, 0.5, 0.2],
    }
)


def least_squares(frame, treatments, extra_variance=0.0):
    """The mean and covariance of d, with a free baseline for each study."""
    columns = np.column_stack([frame["treatment"] == each for each in treatments[1:]])
    design = np.hstack([columns, pd.get_dummies(frame["study"])]).astype(float)
    weighted = design.T / (frame["se"] ** 2 + extra_variance).to_numpy()
    covariance, size = np.linalg.inv(weighted @ design), len(treatments) - 1
    return (covariance @ weighted @ frame["mean"].to_numpy())[:size], covariance[:size, :size]


def assert_matches(d, treatments, mean, covariance):
    assert d.dims == ("draw", "treatment")
    assert (d.sel(treatment=treatments[0]) == 0).all()
    others = d.sel(treatment=list(treatments[1:]))
    assert_mean(others, mean)
    centred = others.values - mean
    # A tau that is "known" has a range of 0.0001, which moves a variance by less than this share of itself.
    assert_mean(centred[:, :, None] * centred[:, None, :], covariance, rounding=0.001 * covariance.max())


def fixed(frame, **options):
    return hta.fit(hta.network_meta_analysis(frame, likelihood="normal", effects="fixed", **options))


@pytest.mark.parametrize(("scale", "level"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e9), (-300, 5e4)])
def test_any_scale(scale, level):
    frame = ARMS.assign(mean=ARMS["mean"] * scale + level, se=ARMS["se"] * abs(scale))
    mean, covariance = least_squares(ARMS, "ABCD")
    assert_matches(fixed(frame, reference="A")["d"], "ABCD", mean * scale, covariance * scale**2)


def test_effects_far_larger_than_their_errors():
    frame = ARMS.assign(mean=ARMS["mean"] + 1e5 * ARMS["treatment"].map("ABCD".index))
    assert_matches(fixed(frame)["d"], "ABCD", *least_squares(frame, "ABCD"))


@pytest.mark.parametrize(
    "labels", [["<b>", "=1+1", "A (10 mg)", "nan"], [30, 2, 10, 0], [0.5, 0.25, 2.0, 1.0]]
)
def test_any_labels_row_order_and_reference(labels):
    frame = ARMS.assign(treatment=ARMS["treatment"].map(dict(zip("ABCD", labels, strict=True))))
    frame = frame.sample(frac=1, random_state=3).set_axis([7] * len(frame))
    order = labels[2:] + labels[:2]
    d = fixed(frame, reference=order[0])["d"]
    assert d["treatment"].values[0] == order[0]
    assert_matches(d, order, *least_squares(frame, order))


def test_categories_give_the_order_and_column_names_are_options():
    frame = ARMS.assign(treatment=pd.Categorical(ARMS["treatment"], list("DXCBA"))).set_axis(
        list("abcd"), axis=1
    )
    d = fixed(frame, study="a", treatment="b", mean="c", se="d")["d"]
    assert d["treatment"].values.tolist() == list("DCBA")
    assert_matches(d, "DCBA", *least_squares(ARMS, "DCBA"))


def test_one_study():
    d = fixed(ARMS[:2])["d"]
    assert_matches(d, "AB", [-1.9], np.array([[0.41]]))


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_random_effects_follow_the_scale(scale):
    frame = ARMS.assign(mean=ARMS["mean"] * scale, se=ARMS["se"] * scale)
    plain, scaled = (hta.fit(hta.network_meta_analysis(each)) for each in (ARMS, frame))
    for name in ("d", "tau"):
        assert_same_mean(scaled[name] / scale, plain[name])


@pytest.mark.parametrize("weighting", ["heterogeneity", "likelihood"])
def test_what_a_weight_means(weighting):
    weights = dict(zip(ARMS["study"].unique(), [1, 0.2, 0.5, 0.1, 1, 0.05, 0.8], strict=True))
    known = hta.dist.uniform(0.6, 0.6001)
    theta = hta.fit(hta.network_meta_analysis(ARMS, weights=weights, weighting=weighting, tau_prior=known))
    weight = ARMS["study"].map(weights)
    extra = 0.18 / weight if weighting == "heterogeneity" else 0.18 + ARMS["se"] ** 2 * (1 / weight - 1)
    assert_matches(theta["d"], "ABCD", *least_squares(ARMS, "ABCD", extra))


def test_a_stated_bias_is_taken_out_and_adds_its_variance():
    frame = ARMS.assign(bias=np.nan, doubt=np.nan)
    frame.loc[[1, 3, 12], ["bias", "doubt"]] = [(-1, 0.5), (-0.5, 0), (0, 2)]
    adjusted = frame.assign(mean=frame["mean"] - frame["bias"].fillna(0))
    expected = least_squares(adjusted, "ABCD", frame["doubt"].fillna(0) ** 2)
    assert_matches(fixed(frame, bias="bias", bias_sd="doubt")["d"], "ABCD", *expected)


def test_a_labelled_prior_reaches_its_treatment_only():
    prior = hta.dist.normal({"C": 1.0}, sd={"C": 0.2})
    as_study = pd.DataFrame(
        {"study": "prior", "treatment": ["A", "C"], "mean": [0, 1.0], "se": 0.2 / np.sqrt(2)}
    )
    expected = least_squares(pd.concat([ARMS, as_study]), "ABCD")
    assert_matches(fixed(ARMS, effect_prior=prior)["d"], "ABCD", *expected)


def test_contrasts_alone_or_beside_arms_give_what_the_arms_give():
    base = ARMS.groupby("study").transform("last")
    contrasts = ARMS.assign(
        versus=base["treatment"],
        mean=ARMS["mean"] - base["mean"],
        se=np.hypot(ARMS["se"], base["se"]),
        shared=base["se"] ** 2,
    ).query("treatment != versus")
    mixed = pd.concat([contrasts.query("study < 's4'"), ARMS.query("study >= 's4'")])
    for frame, points in ((contrasts, 8), (mixed, 12)):
        theta = fixed(frame, versus="versus", base_variance="shared", reference="A")
        assert_matches(theta["d"], "ABCD", *least_squares(ARMS, "ABCD"))
        assert hta.network.model_fit(theta)["data_points"] == points


def test_published_hazard_ratios():
    frame = pd.DataFrame(
        [("One", "A", "B", 0.8, 0.64, 1.0), ("Two", "B", "C", 0.5, 0.25, 1.0)],
        columns=["study", "control", "treatment", "hr", "lower", "upper"],
    )
    theta = fixed(frame, versus="control", ratio="hr", measure="log hazard ratio", level=0.9)
    first, second = (np.log([1.25, 2]) / stats.norm.ppf(0.95)) ** 2
    assert_matches(theta["d"], "ABC", np.log([0.8, 0.4]), np.array([[first, first], [first, first + second]]))
    table = hta.network.relative_effects(theta, versus="B", level=0.9)
    assert table.columns.name == "hazard ratio against B"
    ratios = hta.network.ratio(theta["d"], "C", versus="B")
    shown = table.loc["C", ["median", "lower", "upper"]].tolist()
    assert shown == pytest.approx(np.quantile(ratios, [0.5, 0.05, 0.95]))
    assert_quantiles(ratios, [0.5, 0.05, 0.95], [0.5, 0.25, 1])


def test_a_new_study_adds_tau_squared_to_every_contrast():
    model = hta.network_meta_analysis(ARMS, predictive=True, tau_prior=hta.dist.uniform(0.6, 0.6001))
    mean, covariance = least_squares(ARMS, "ABCD", 0.18)
    assert_matches(hta.fit(model)["d_new"], "ABCD", mean, covariance + 0.18 * (1 + np.eye(3)))


def test_two_networks_feed_one_economic_function():
    other = ARMS.query("treatment != 'D' and study not in ('s4', 's5')").assign(mean=lambda x: 2 * x["mean"])
    first, second = (
        hta.network_meta_analysis(frame, effects="fixed", name=name)
        for name, frame in (("pain", ARMS), ("sleep", other))
    )
    theta = hta.combine(first, second)
    assert set(theta.data_vars) == {"pain_d", "sleep_d"}
    assert_matches(theta["sleep_d"].rename(sleep_treatment="treatment"), "ABC", *least_squares(other, "ABC"))
    noise = [hta.network.contrast(theta[name], "B") for name in theta.data_vars]
    assert_mean(np.prod([each - each.mean() for each in noise], axis=0), 0)

    def economics(p):
        effects = {x: hta.network.contrast(p.pain_d, x) + hta.network.contrast(p.sleep_d, x) for x in "AB"}
        return {name: hta.Outcome(cost=1, effect=effect) for name, effect in effects.items()}

    psa = hta.evaluate(economics, theta)
    assert psa.effect.sel(strategy="B").values == pytest.approx(sum(noise).values)
    assert hta.network.relative_effects(psa, name="sleep").index.tolist() == ["B", "C"]
    with pytest.raises(hta.InputError, match="'pain', 'sleep'. Choose one with name="):
        hta.network.relative_effects(theta)
