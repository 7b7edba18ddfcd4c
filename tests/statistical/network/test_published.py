"""Every table of the NICE DSU examples, read from the reference file, within Monte Carlo error."""

import re

import numpy as np
import pandas as pd
import pytest

import hta
from hta.statistical.network.summaries import summary
from tests.statistical.monte_carlo import (
    ERRORS,
)
from tests.statistical.network.simulated import first_attempt

from .. import estimates

DRAWS = 12_000
COLUMNS = {
    "blocker": {"likelihood": "binomial", "events": "r"},
    "smoking": {"likelihood": "binomial", "events": "r"},
    "bcg": {"likelihood": "binomial", "events": "r"},
    "dietary_fat": {"likelihood": "poisson", "events": "r", "exposure": "person_years"},
    "parkinsons_arm": {"mean": "y"},
    "parkinsons_contrast": {
        "versus": "base_trt",
        "mean": "diff",
        "se": "se_diff",
        "base_variance": "base_arm_variance",
    },
}
TABLES = {
    "blocker_FE": ("blocker", "fixed"),
    "blocker_RE": ("blocker", "random"),
    "smoking_RE": ("smoking", "random"),
    "smoking_UME_RE": ("smoking", "random"),
    "smoking_split_1_2": ("smoking", "random"),
    "smoking_split_1_3": ("smoking", "random"),
    "dietary_fat_FE": ("dietary_fat", "fixed"),
    "dietary_fat_RE": ("dietary_fat", "random"),
    "parkinsons_FE": ("parkinsons_arm", "fixed"),
    "parkinsons_RE": ("parkinsons_arm", "random"),
    "bcg_RE": ("bcg", "random"),
    "bcg_latitude_RE": ("bcg", "random"),
}
NUMBER = r"-?\d+\.?\d*"


@pytest.fixture
def model(shared):
    def build(data, effects, *, reference_priors=True, **options):
        frame = pd.read_csv(shared / "data" / "synthesis" / f"nma_{data}.csv")
        if reference_priors:
            options["effect_prior"] = hta.dist.normal(0, sd=100)
            options["beta_prior"] = hta.dist.normal(0, sd=100) if "covariates" in options else None
            options["tau_prior"] = hta.dist.uniform(0, 5) if effects == "random" else None
        return hta.network_meta_analysis(frame, effects=effects, treatment="trt", **COLUMNS[data], **options)

    return build


@pytest.fixture
def reference(shared):
    """The numbers in each cell of each row, by the heading of the table."""
    found = {}
    for part in (shared / "cases" / "network_meta_analysis.md").read_text().split("### ")[1:]:
        rows = [line.strip("|").split("|") for line in part.splitlines() if line.startswith("|")][2:]
        found[part.split()[0]] = {
            name.strip(): [[float(x) for x in re.findall(NUMBER, cell)] for cell in cells]
            for name, *cells in rows
        }
    return found


def quantities(table, theta):
    found = {name: theta[name] for name in ("tau", "omega", "beta") if name in theta}
    if "UME" in table:
        pairs = theta["comparison"].values
        return found | {f"d{pair[-1]}{pair[0]}": theta["d_direct"].sel(comparison=pair) for pair in pairs}
    found |= {f"d1{code}": hta.network.contrast(theta["d"], code) for code in theta["treatment"].values}
    if "split" in table:
        found["indirect"] = found[f"d1{table[-1]}"]
        found["direct"] = found["indirect"] + theta["omega"]
    return found


@pytest.mark.parametrize("table", TABLES)
def test_tables_against_jags_and_the_published_figures(table, model, reference, published):
    built = model(*TABLES[table], **({"covariates": {"latitude": 33.46}} if "latitude" in table else {}))
    if "UME" in table:
        built = hta.network.unrelated_mean_effects(built)
    if "split" in table:
        built = hta.network.node_split(built, int(table[-1]), versus=1)
    theta, rows = first_attempt(built, draws=DRAWS), reference[table]

    goodness = hta.network.model_fit(theta)
    _, (deviance,), (error,) = rows.pop("resdev")
    margin = ERRORS * np.hypot(error, goodness["se"]) + 0.05
    assert goodness["residual_deviance"] == pytest.approx(deviance, abs=margin)
    (printed_leverage,), (leverage,), _ = rows.pop("pD")
    assert goodness["pD"] == pytest.approx(leverage, abs=margin)
    assert goodness["DIC"] == pytest.approx(rows.pop("DIC")[1][0], abs=2 * margin)
    if table in ("smoking_RE", "smoking_UME_RE"):  # TSD 4 plugs in the mean predictor
        leverage = hta.network.model_fit(theta, plug_in="predictor")["pD"]
        assert leverage == pytest.approx(printed_leverage, abs=margin)
    if "split" in table:
        _, (p,), (error,) = rows.pop("omega_positive")
        above = summary(1.0 * (theta["omega"] > 0), 0.95).iloc[0]
        margin = 2 * ERRORS * np.hypot(error, above["se"]) + 0.005
        assert 2 * min(above["mean"], 1 - above["mean"]) == pytest.approx(p, abs=margin)

    draws = quantities(table, theta)
    for name, (printed, jags, (error,)) in rows.items():
        ours = summary(draws[name], 0.95).iloc[0]
        margin = ERRORS * np.hypot(error, ours["se"]) + 0.0005
        assert ours["mean"] == pytest.approx(jags[0], abs=margin), name
        if name == "tau":
            assert ours["median"] == pytest.approx(jags[4], abs=1.5 * margin)
        # Heavy tails make the sd and the outer quantiles of these posteriors noisier than their means.
        assert ours["sd"] == pytest.approx(jags[1], abs=2 * margin), name
        assert [ours["lower"], ours["upper"]] == pytest.approx(jags[2:4], abs=5 * margin), name
        if name in ("d12", "beta", "direct"):
            case, source = f"Network: {table}", "NICE DSU TSD 2 to 4, or multinma's rerun"
            published(
                case, name, expected=printed[0], ours=ours["mean"], tolerance=margin + 0.01, source=source
            )


@pytest.mark.parametrize("effects", ["fixed", "random"])
def test_contrast_data_against_quadrature(effects, model, reference, published):
    theta = first_attempt(model("parkinsons_contrast", effects), draws=2 * DRAWS)
    *cells, deviance, leverage, dic = reference["Parkinson's"][effects]
    draws = quantities("", theta)
    for name, (mean, sd) in zip(["d12", "d13", "d14", "d15", "tau"], cells, strict=True):
        if name in draws:
            ours = summary(draws[name], 0.95).iloc[0]
            assert ours["mean"] == pytest.approx(mean, abs=ERRORS * ours["se"]), name
            # Tau's long tail makes its spread far less certain than a normal's.
            variance = summary((draws[name] - mean) ** 2, 0.95).iloc[0]
            assert variance["mean"] == pytest.approx(sd**2, abs=ERRORS * variance["se"]), name
    goodness = hta.network.model_fit(theta)
    assert goodness[["residual_deviance", "pD", "data_points"]].tolist() == pytest.approx(
        [*deviance, *leverage, 8], abs=ERRORS * goodness["se"] + 0.005
    )
    case, tolerance = f"Network: Parkinson's contrasts, {effects}", 2 * ERRORS * goodness["se"] + 0.005
    published(case, "DIC", expected=dic[0], ours=goodness["DIC"], tolerance=tolerance, source="quadrature")


@pytest.mark.parametrize("effects", ["fixed", "random"])
@pytest.mark.parametrize("data", COLUMNS)
def test_defaults_converge_and_agree_with_the_reference_priors(data, effects, model):
    by_default = summary(first_attempt(model(data, effects, reference_priors=False))["d"], 0.95)
    stated = summary(first_attempt(model(data, effects), seed=2)["d"], 0.95)
    assert ((by_default - stated)["mean"].abs() <= ERRORS * np.hypot(by_default["se"], stated["se"])).all()


@pytest.mark.long
def test_every_split_of_the_smoking_network(model):
    splits = hta.network.node_splits(model("smoking", "random"))
    assert splits.index.tolist() == [(2, 1), (3, 1), (4, 1), (3, 2), (4, 2), (4, 3)]
    # The 4,000 draws are worth at least half their number. The reference's own error is far smaller.
    row = splits.loc[(3, 1)]
    for name, expected in {"direct": 0.882, "indirect": 0.577, "omega": 0.305}.items():
        assert row[name] == pytest.approx(expected, abs=4.5 * row[f"{name}_sd"] / 2_000**0.5)
    assert row["p"] == pytest.approx(0.62, abs=ERRORS * row["p_se"] + 0.005)
    # The deviance of 50 points has an sd of about 10, and the DIC has twice the error of its mean.
    assert row["DIC"] == pytest.approx(98.1, abs=4.5 * 2 * 10 / 2_000**0.5 + 0.05)


def test_bugs_data_may_pad_the_size_of_a_missing_arm():
    columns = ["r[,1]", "n[,1]", "r[,2]", "n[,2]", "r[,3]", "n[,3]", "t[,1]", "t[,2]", "t[,3]", "na[]"]
    rows = [[9, 100, 20, 100, 15, 90, 1, 2, 3, 3], [30, 200, 50, 210, np.nan, 1, 1, 2, np.nan, 2]]
    model = hta.network_meta_analysis(
        pd.DataFrame(rows, columns=columns), likelihood="binomial", effects="fixed"
    )
    assert model.evidence.arms.treatment.tolist() == [0, 1, 2, 0, 1]


def test_a_second_arm_may_have_the_baseline_arms_treatment():
    """With arms of variance 0.02, the pooled effect is 0.9 less the mean of 0 and 0.2."""
    rows = {"study": 1, "treatment": ["Wait", "Wait", "CBT"], "mean": [np.nan, 0.2, 0.9]}
    frame = pd.DataFrame(rows | {"se": np.sqrt([0.02, 0.04, 0.04])})
    d = hta.fit(hta.network_meta_analysis(frame, effects="fixed", reference="Wait"))["d"].sel(treatment="CBT")
    estimates.assert_agrees(estimates.mean(d.values), 0.8, approximation=0.002)
