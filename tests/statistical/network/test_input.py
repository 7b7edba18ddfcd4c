"""Input that cannot give a right answer is refused by name."""

import numpy as np
import pandas as pd
import pytest

import hta

ARMS = pd.DataFrame(
    {
        "study": [1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5],
        "treatment": list("ABABABCBCAC"),
        "events": [3, 5, 10, 12, 7, 9, 4, 2, 6, 8, 1],
        "n": 40,
        "mean": np.arange(11.0) ** 1.5,
        "se": 0.5,
        "grade": ["High"] * 4 + ["low "] * 3 + ["Very low"] * 2 + ["High"] * 2,
        "year": [1, 1, 2, 2, 5, 5, 5, 3, 3, 4, 4],
    }
)
CONTRASTS = pd.DataFrame(
    {"study": [1, 1, 2], "control": "A", "treatment": list("BCB"), "mean": 0.5, "se": 0.3, "shared": 0.04}
)
BINOMIAL = {"likelihood": "binomial"}
VERSUS = {"versus": "control", "base_variance": "shared"}


def changed(frame, row, **values):
    frame = frame.astype(dict.fromkeys(values, object))
    frame.loc[row, list(values)] = list(values.values())
    return frame


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (ARMS.to_dict(), {}, "Expected a pandas DataFrame"),
        (ARMS[:0], {}, "0 rows"),
        (pd.concat([ARMS] * 2000), {}, "22,000 rows"),
        (ARMS.drop(columns="se"), {}, "Unknown column 'se'"),
        (ARMS, {"reference": "a"}, "Did you mean 'A'"),
        (ARMS, {"likelihood": "binomal"}, "Did you mean 'binomial'"),
        (ARMS, {"effects": "mixed"}, "'fixed', 'random'"),
        (ARMS, {"link": "logit"}, "link for normal data"),
        (ARMS, {"name": "a b"}, "name must be"),
        (ARMS, {"better": "more"}, "'lower', 'higher'"),
        (ARMS, {"measure": "hazard ratio"}, "Did you mean 'log hazard ratio'"),
        (ARMS, BINOMIAL | {"exposure": "n"}, "exposure needs Poisson data"),
        (ARMS, BINOMIAL | {"versus": "treatment"}, "versus needs likelihood='normal'"),
        (changed(ARMS, 3, mean=np.nan), {}, "'mean', row 3, is empty"),
        (changed(ARMS, 4, se=0), {}, "'se', row 4, holds '0'"),
        (changed(ARMS, 2, treatment=None), {}, "'treatment', row 2, is empty"),
        (changed(ARMS, 2, treatment="A "), {}, "differ only by spaces"),
        (changed(ARMS, 5, events=41), BINOMIAL, "'events', row 5, holds '41'; it must be at most"),
        (changed(ARMS, 5, events=0.2), BINOMIAL, "row 5.*whole number"),
        (changed(ARMS, 5, n=0), BINOMIAL, "'n', row 5"),
        (ARMS.drop(index=1), {}, "Study '1' has only one treatment"),
        (pd.concat([ARMS, ARMS[2:3]], ignore_index=True), {}, "Row 11 repeats an earlier row of study '2'"),
        (ARMS.assign(treatment=list("ABABABCDEAC")), {}, r"2 parts.*\('A', 'B', 'C'\), \('D', 'E'\)"),
        (ARMS.assign(events=0), BINOMIAL, "No study carries information.*no events"),
        (changed(ARMS, 1, year=9), {"covariates": "year"}, "'year', row 1.*same in every row of its study"),
        (ARMS, {"covariates": "n"}, "cannot tell the effect of 'n'"),
        (ARMS.assign(age=2 * ARMS["year"]), {"covariates": ["year", "age"]}, "cannot tell the effect"),
        (ARMS, {"covariates": {"year": "mid"}}, "centre of covariate 'year'"),
        (ARMS, {"weights": "year"}, "Study '2' has the weight 2"),
        (ARMS, {"weights": {1: 1, 2: 1}}, "must name each study once"),
        (ARMS, {"weights": [1] * 5}, "column's name or a dict"),
        (ARMS, {"weights": "se", "effects": "fixed"}, "no between-study variance to widen"),
        (ARMS, {"weights": "grade", "grades": {"high": 1, "low": 0.3}}, "row 7, holds 'Very low'"),
        (ARMS, {"grades": {"high": 1}}, "name the column of ratings"),
        (ARMS.assign(doubt=-1), {"bias_sd": "doubt"}, "'doubt', row 0"),
        (ARMS, {"tau_prior": hta.dist.uniform(-1, 1)}, "'tau' must stay above 0"),
        (ARMS, {"tau_prior": hta.dist.normal(-4, 1)}, "cannot lie below 0"),
        (ARMS, {"tau_prior": 0.5}, "tau_prior must be one"),
        (ARMS, {"tau_prior": hta.dist.uniform(0, 1), "effects": "fixed"}, "tau_prior needs effects='random'"),
        (ARMS, {"effect_prior": hta.dist.normal({"A": 1}, sd=1)}, "label in the prior of 'd': 'A'"),
        (CONTRASTS, {}, "name the comparator's column as versus="),
        (CONTRASTS, {"versus": "control"}, "within study '1' share a comparator.*base_variance="),
        (CONTRASTS.assign(shared=0.1), VERSUS, "'shared', row 0.*less than the variance"),
        (changed(CONTRASTS, 0, control="C"), VERSUS, "each of its 3 pairs once.*base_variance="),
        (changed(CONTRASTS, 1, control=None), VERSUS, "'control', row 1.*every row of its study"),
        (changed(ARMS, 2, treatment="a"), {}, "'A', 'a' differ only by spaces or letter case"),
        (CONTRASTS.assign(control="b"), VERSUS, "'b', 'B' differ only by"),
        (changed(ARMS, 3, mean=-99), {}, "'mean', row 3, holds '-99'.*code for a missing"),
        (ARMS.assign(sd=2), {"se": "sd"}, "Name it as sd="),
        (CONTRASTS.drop(columns="se").assign(sd=2, n=50), VERSUS, "contrast's standard error as se="),
        (ARMS.drop(columns="se").assign(sd=2), {"measure": "standardised mean difference"}, "give mean diff"),
        (changed(CONTRASTS, 2, control="B"), VERSUS, "'control', row 2.*another treatment"),
        (
            CONTRASTS.assign(hr=0.5, lower=0.6, upper=0.9),
            VERSUS | {"ratio": "hr"},
            "between 'lower' and 'upper'",
        ),
    ],
)
def test_bad_input_is_named(frame, options, message):
    with pytest.raises(hta.InputError, match=message):
        hta.network_meta_analysis(frame, **options)


def test_ratings_become_the_stated_weights_and_a_weight_of_zero_leaves_a_study_out():
    grades = {"high": 1, "moderate": 0.6, "low": 0.3, "very low": 0}
    with pytest.warns(hta.ModelWarning, match="Study '4' is left out: its weight is 0"):
        model = hta.network_meta_analysis(ARMS, weights="grade", grades=grades)
    assert model.coords["study"] == (1, 2, 3, 5)
    assert model["weights"].get_value().tolist() == [1, 1, 0.3, 1]


def test_a_study_with_no_events_links_nothing():
    frame = pd.concat([ARMS, pd.DataFrame({"study": 6, "treatment": ["A", "D"], "events": 0, "n": 30})])
    with pytest.raises(hta.InputError, match=r"\('D'\). Study '6' links nothing: it has no events"):
        hta.network_meta_analysis(frame, **BINOMIAL)


def test_too_few_studies_for_the_default_prior_of_tau():
    with pytest.warns(hta.ModelWarning, match="too few to estimate tau"):
        hta.network_meta_analysis(ARMS[:4])


def test_only_comparisons_in_a_loop_can_be_split():
    star = hta.network_meta_analysis(ARMS.query("study in (1, 2, 5)"), effects="fixed")
    assert hta.network.node_splits(star).empty
    for treatment, versus in ("BA", "BC", "AA"):
        with pytest.raises(hta.InputError, match="cannot be split"):
            hta.network.node_split(star, treatment, versus=versus)


def test_the_first_row_never_chooses_a_reference_that_is_part_of_the_model():
    studies = np.repeat(np.arange(6), 2)
    arms = pd.DataFrame({"study": studies, "mean": np.arange(12.0) % 5, "se": 1.0, "age": studies**2})
    star = arms.assign(treatment=list("PAPAPAPBPBPB"))
    loop = arms.assign(treatment=list("PAPAPBPBABAB"))
    pair = arms.assign(treatment=list("PA" * 6))
    swapped = [1, 0, *range(2, 12)]

    def reference(frame, **options):
        return hta.network_meta_analysis(frame, effects="fixed", **options).evidence.treatments[0]

    assert reference(star, covariates="age") == reference(pair, covariates="age") == "P"
    assert reference(pair, effect_prior=hta.dist.normal(-0.5, 0.2)) == "P"
    for frame, options in [
        (star.iloc[swapped], {"covariates": "age"}),
        (loop, {"covariates": "age"}),
        (pair.iloc[swapped], {"effect_prior": hta.dist.normal(-0.5, 0.2)}),
    ]:
        with pytest.raises(hta.InputError, match="Name it as reference="):
            reference(frame, **options)
        assert reference(frame, reference="P", **options) == "P"


def test_an_economic_function_cannot_lean_on_a_reference_that_is_first_by_chance():
    arms = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": list("APPA"), "mean": [7, 5, 4, 6], "se": 0.01})
    theta = hta.fit(hta.network_meta_analysis(arms, effects="fixed"))

    def economics(**comparator):
        def outcomes(p):
            effect = hta.network.absolute(p.d, "A", baseline=10, link="identity", **comparator)
            return {"A": hta.Outcome(effect=effect)}

        return outcomes

    with pytest.raises(hta.InputError, match="against 'A' only because it is first"):
        hta.evaluate(economics(), theta)
    assert float(hta.evaluate(economics(on="P"), theta).effect.mean()) == pytest.approx(12, abs=0.01)


def test_sorted_or_shuffled_rows_cannot_choose_the_sign_of_a_covariate():
    arms = pd.DataFrame(
        {
            "study": np.repeat([1, 2, 3], 2),
            "treatment": ["control", "BCG"] * 3,
            "events": [9, 4, 8, 7, 6, 2],
            "n": 50,
        }
    ).assign(latitude=np.repeat([10, 30, 50], 2))
    options = {"likelihood": "binomial", "covariates": ["latitude"]}
    prior = {"beta": hta.dist.normal(mean=-0.03, se=0.005)}
    assert list(hta.network_meta_analysis(arms, priors=prior, **options).evidence.treatments) == [
        "control",
        "BCG",
    ]
    for rows, priors in [
        (arms.sort_values(["study", "treatment"]), prior),
        (arms.iloc[[1, 0, 2, 3, 4, 5]], None),
    ]:
        with pytest.raises(hta.InputError, match="reference="):
            hta.network_meta_analysis(rows, priors=priors, **options)
