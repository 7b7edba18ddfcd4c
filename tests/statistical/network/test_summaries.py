import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import integrate, special, stats

import hta
from hta.statistical.fitted import fits_of
from tests.statistical.monte_carlo import (
    assert_mean,
)

ARMS = pd.DataFrame(
    {
        "study": [1, 1, 2, 2, 3, 3, 4, 4, 5, 5],
        "treatment": list("ABABACBCAC"),
        "events": [10, 20, 0, 6, 12, 9, 15, 8, 30, 28],
        "n": [100, 100, 30, 30, 80, 80, 60, 60, 200, 200],
    }
)
D = xr.DataArray(np.log([[1, 2, 4], [1, 0.5, 1]]), {"draw": [0, 1], "treatment": list("ABC")})


@pytest.fixture(scope="module")
def theta():
    return hta.fit(hta.network_meta_analysis(ARMS, likelihood="binomial", tau_prior=hta.dist.uniform(0, 1)))


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("logit", [1 / 3, 1 / 9]),
        ("cloglog", [0.36, 1 - 0.8**0.5]),
        ("log", [0.4, 0.1]),
        ("identity", 0.2 + D[:, 1]),
    ],
)
def test_absolute_outcomes_draw_by_draw(link, expected):
    assert hta.network.absolute(D, "B", baseline=0.2, link=link).values == pytest.approx(np.array(expected))


def test_a_baseline_on_another_treatment():
    risks = hta.network.absolute(D, baseline=0.2, link="logit", on="B")
    assert risks.isel(draw=0).values == pytest.approx([1 / 9, 0.2, 1 / 3])
    assert hta.network.ratio(D, "C", versus="B").values == pytest.approx([2, 2])


def test_effects_name_what_is_wrong():
    with pytest.raises(hta.InputError, match="Unknown treatment 'D'"):
        hta.network.contrast(D, "D")
    with pytest.raises(hta.InputError, match="such as p.d"):
        hta.network.ratio(D.to_dataset(name="d"), "B")
    with pytest.raises(hta.InputError, match="needs draws from hta.fit.hta.network_meta_analysis"):
        hta.network.league_table(D.to_dataset(name="d"))


def test_the_league_table_is_the_row_against_the_column(theta):
    league, d = hta.network.league_table(theta, level=0.8), theta["d"].values
    assert league.index.tolist() == [(a, b) for a in "ABC" for b in "ABC" if a != b]
    expected = np.quantile(np.exp(d[:, 1] - d[:, 2]), [0.5, 0.1, 0.9])
    assert league.loc[("B", "C"), ["median", "lower", "upper"]].tolist() == pytest.approx(expected)
    assert league.loc[("B", "C"), "lower"] > 1


def test_ranks_follow_the_stated_direction(theta):
    d = theta["d"].values
    higher = hta.network.rank_probabilities(theta, better="higher")
    assert higher[1].tolist() == pytest.approx(np.bincount(d.argmax(axis=1), minlength=3) / len(d))
    assert higher.to_numpy()[:, ::-1] == pytest.approx(hta.network.rank_probabilities(theta, better="lower"))
    table = hta.network.rank_table(theta, better="higher")
    assert table["probability_best"].tolist() == pytest.approx(higher[1].tolist())
    assert table["sucra"].tolist() == pytest.approx(higher.cumsum(axis=1)[[1, 2]].mean(axis=1).tolist())
    with pytest.raises(hta.InputError, match="lower or a higher odds ratio is better"):
        hta.network.rank_table(theta)


def test_tables_use_the_weights_of_draws(theta):
    odds = np.exp(theta["d"].values[:, 2])
    weighted = theta.assign_coords(draw_weight=("draw", 1.0 * (odds > 1)))
    assert hta.network.relative_effects(weighted).loc["C", "mean"] == pytest.approx(odds[odds > 1].mean())
    assert hta.network.rank_probabilities(weighted, better="higher").loc["A", 1] == 0


def test_a_study_by_itself_is_woolfs_estimate(theta):
    own = hta.network.study_estimates(theta)
    margin = 1.959964 * np.sqrt(1 / 10 + 1 / 90 + 1 / 20 + 1 / 80)
    assert own.loc[("B", 1)].tolist() == pytest.approx(2.25 * np.exp([0, -margin, margin]))
    assert own.loc[("B", 2), "estimate"] == pytest.approx(6.5 / 24.5 * 30.5 / 0.5)
    assert hta.network.study_estimates(theta, versus="C").index.tolist() == [("A", 3), ("B", 4), ("A", 5)]


def test_a_studys_likelihood_integrates_out_its_baseline_and_its_effect(theta):
    fit = fits_of(theta)[0]
    one = fit.posterior.isel(draw=[0] * 400)
    estimates = np.exp(fit.model.pointwise_log_likelihood(one))
    d, tau = one["d"].values[0], one["tau"].values[0]
    baseline, z = np.linspace(-14, 2, 801)[:, None], np.linspace(-7, 7, 201)
    for study, (_, arms) in enumerate(ARMS.groupby("study")):
        (r0, r1), (n0, n1), (t0, t1) = arms["events"], arms["n"], arms["treatment"].map("ABC".index)
        risks = special.expit(baseline), special.expit(baseline + d[t1] - d[t0] + tau * z)
        joint = stats.binom.pmf(r0, n0, risks[0]) * stats.binom.pmf(r1, n1, risks[1]) * stats.norm.pdf(z)
        exact = integrate.trapezoid(integrate.trapezoid(joint, z), baseline[:, 0])
        pooled = (r0 + r1) / (n0 + n1)
        assert_mean(estimates[:, study], exact * pooled * (1 - pooled))


def test_a_table_of_ratios_leads_with_the_median(theta):
    table = hta.network.relative_effects(theta)
    assert table.columns[:3].tolist() == ["median", "lower", "upper"]
    assert table["median"].tolist() == pytest.approx(np.median(np.exp(theta["d"].values), axis=0)[1:])
