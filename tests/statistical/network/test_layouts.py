"""Each published layout gives the estimates of the same studies with a row for each arm."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from scipy.stats.contingency import odds_ratio

import hta
from hta.statistical.network.column_names import Columns
from hta.statistical.network.ratios import log_ratios

DESIGNS = [(1, 2), (2, 1, 3), (3, 4), (4, 2, 1, 3), (1, 3)]


@pytest.fixture
def arms():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        [(i + 1, each, k + 1) for i, design in enumerate(DESIGNS) for k, each in enumerate(design)],
        columns=["study", "treatment", "arm"],
    )
    n = rng.integers(40, 200, len(frame))
    sd = rng.uniform(1, 4, len(frame))
    return frame.assign(
        mean=rng.normal(5, 1, len(frame)), se=sd / np.sqrt(n), sd=sd, n=n, events=rng.binomial(n, 0.3)
    )


def network(frame, **options):
    return hta.network_meta_analysis(frame, effects="fixed", **options).evidence


def estimates(study, treatment, mean, variance):
    """The effects against treatment 1 and their covariance, by weighted least squares."""
    design = np.column_stack([pd.get_dummies(treatment).iloc[:, 1:], pd.get_dummies(study)]).astype(float)
    covariance = np.linalg.inv(design.T / variance @ design)
    return np.column_stack([covariance @ (design.T @ (mean / variance)), covariance[:, :3]])[:3]


def check_normal(found, arms):
    ours = estimates(
        found.arms.study, found.treatments[found.arms.treatment], found.arms["mean"], found.arms["variance"]
    )
    expected = estimates(
        arms["study"], arms["treatment"], arms["mean"].to_numpy(), arms["se"].to_numpy() ** 2
    )
    np.testing.assert_allclose(ours, expected, atol=1e-10)


def by_study(arms, stems, pattern="{}[,{}]"):
    wide = arms.pivot(index="study", columns="arm", values=list(stems)).astype(float)
    wide.columns = [pattern.format(stems[name], arm) for name, arm in wide.columns]
    return wide.reset_index(drop=True)


def against_first_arm(arms):
    first = arms.groupby("study").transform("first")
    is_first = arms["arm"] == 1
    return arms[["study", "treatment", "arm"]].assign(
        mean=(arms["mean"] - first["mean"]).mask(is_first),
        se=np.hypot(arms["se"], first["se"]).mask(is_first, first["se"]),
    )


def all_pairs(arms):
    rows = []
    for study, own in arms.groupby("study"):
        for a, b in combinations(own.itertuples(), 2):
            difference = (a.mean - b.mean, np.hypot(a.se, b.se))
            rows.append((study, a.treatment, b.treatment, *difference, a.events, a.n, b.events, b.n))
    return pd.DataFrame(
        rows, columns=["studlab", "treat1", "treat2", "TE", "seTE", "event1", "n1", "event2", "n2"]
    )


@pytest.mark.parametrize("pattern", ["{}[,{}]", "{}..{}.", "{}{}", "{}_{}"])
def test_a_row_for_each_study(arms, pattern):
    check_normal(network(by_study(arms, {"treatment": "t", "mean": "y", "se": "se"}, pattern)), arms)
    arms["years"] = arms["study"] / 2
    wide = by_study(arms, {"treatment": "t", "events": "r", "n": "n", "years": "E"}, pattern)
    for options in ({"likelihood": "poisson"}, {"likelihood": "binomial", "link": "cloglog"}):
        found, expected = network(wide, **options), network(arms, exposure="years", **options)
        assert list(found.treatments) == [1, 2, 3, 4] and list(found.studies) == [1, 2, 3, 4, 5]
        for name in ("events", "total", "offset"):
            assert np.array_equal(found.arms[name], expected.arms[name])


def test_columns_of_the_study_beside_its_arms(arms):
    wide = by_study(arms, {"treatment": "t", "events": "deaths", "n": "n"})
    wide = wide.assign(**{"time[]": [1, 2, 3, 4, 5], "na[]": [2, 3, 2, 4, 2], "x[]": [3, 1, 4, 1, 5]})
    options = {"likelihood": "binomial", "link": "cloglog", "events": "deaths"}
    found = network(wide, covariates={"x": 0}, **options)
    assert np.allclose(np.exp(found.arms["offset"]), arms["study"])
    assert found.covariates["x"].tolist() == [3, 1, 4, 1, 5]
    with pytest.raises(hta.InputError, match=r"'na\[\]', row 1.*number of treatments"):
        network(wide.assign(**{"na[]": 2}), **options)
    with pytest.raises(hta.InputError, match="row 1.*arm 3 has no treatment"):
        network(wide.assign(**{"t[,3]": np.nan}), **options)


def test_differences_with_an_empty_baseline(arms):
    differences = against_first_arm(arms)
    check_normal(network(differences), arms)
    check_normal(network(differences.sample(frac=1, random_state=1)), arms)
    wide = by_study(differences, {"treatment": "t", "mean": "y", "se": "se"})
    wide["V[]"] = wide["se[,1]"] ** 2
    check_normal(network(wide.drop(columns=["y[,1]", "se[,1]"])), arms)
    with pytest.raises(hta.InputError, match="baseline arm, squared', row 3, is empty"):
        network(differences.assign(se=differences["se"].mask(differences["arm"] == 1)))


def test_a_missing_mean_is_no_baseline(arms):
    arms.loc[0, ["mean", "se"]] = np.nan
    with pytest.raises(hta.InputError, match="'mean', row 0, is empty.*versus="):
        network(arms)


def test_ratios_with_a_baseline_of_one():
    rows = [("s", "Old", 1, None, None), ("s", "New", 0.5, 0.25, 1)]
    found = network(pd.DataFrame(rows, columns=["study", "treatment", "hr", "lower", "upper"]), ratio="hr")
    assert list(found.treatments) == ["Old", "New"] and found.arms["mean"] == pytest.approx([0, np.log(0.5)])


def test_every_pair(arms):
    pairs = all_pairs(arms)
    found = network(pairs)
    check_normal(found, arms)
    assert found.arms["reported"].sum() == len(arms) - len(DESIGNS)
    counts, expected = (network(each, likelihood="binomial") for each in (pairs, arms))
    assert np.array_equal(counts.arms["events"], expected.arms["events"])

    with pytest.raises(hta.InputError, match="study '2' do not add up"):
        network(pairs.assign(TE=pairs["TE"].mask(pairs.index == 1, pairs["TE"] + 1)))
    with pytest.raises(hta.InputError, match="study '2' cannot come from its arms"):
        network(pairs.assign(seTE=pairs["seTE"].mask(pairs.index == 1, 5)))


def test_standard_deviations(arms):
    check_normal(network(arms.drop(columns="se")), arms)
    check_normal(network(arms.drop(columns="se").rename(columns={"sd": "spread"}), sd="spread"), arms)
    mixed = arms.assign(se=arms["se"].where(arms["study"] < 3), sd=arms["sd"].where(arms["study"] >= 3))
    check_normal(network(mixed), arms)


@pytest.mark.parametrize("name", ["Total", "TOTAL", "All studies", "Gesamt"])
def test_totals_are_no_study(arms, name):
    totals = arms.groupby("treatment", as_index=False)[["events", "n"]].sum().assign(study=name)
    with pytest.raises(hta.InputError, match=f"'{name}' reads as a summary"):
        network(pd.concat([arms, totals]), likelihood="binomial")


def test_a_pooled_estimate_is_no_study_but_a_trial_may_be_called_total(arms):
    with pytest.raises(hta.InputError, match="reads as a summary"):
        network(arms.assign(study=arms["study"].astype(str).replace("5", "Random effects model")))
    named = arms.assign(study=arms["study"].astype(str).replace("5", "TOTAL"))
    assert network(named, likelihood="binomial").studies[-1] == "TOTAL"


def ratios(rows):
    names = dict.fromkeys(Columns.__annotations__) | {"lower": "lower", "upper": "upper", "level": 0.95}
    return log_ratios(pd.DataFrame(rows, columns=["hr", "lower", "upper"]), "hr", Columns(**names))


@pytest.mark.parametrize(
    "row", [(0.94, 0.57, 0.96), (0.74, 0.57, 9.6), (0.74, 0.057, 0.96), (1.1, 1.05, 1.9)]
)
def test_a_mistyped_ratio(row):
    with pytest.raises(hta.InputError, match="is centred on.*mean= and se="):
        ratios([row])


def test_rounded_and_exact_intervals_pass():
    rng = np.random.default_rng(1)
    true = np.exp(rng.normal(0, 0.6, (3000, 1)) + rng.uniform(0.01, 0.7, (3000, 1)) * [0, -1.96, 1.96])
    rows = [row for places in (1, 2, 3) for row in true.round(places) if 0 < row[1] < row[2]]
    for a, b in 1 + binom.rvs(40, rng.uniform(0.01, 0.4, (40, 2)), random_state=rng):
        exact = odds_ratio([[a, 50 - a], [b, 50 - b]])
        rows.append(np.round([exact.statistic, *exact.confidence_interval()], 4))
    assert np.allclose(np.exp(ratios(rows)[0]), np.array(rows)[:, 0])
