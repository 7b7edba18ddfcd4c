"""Life tables in the layouts that their publishers use. The numbers are simulated."""

import numpy as np
import pandas as pd
import pytest

import hta

STARTS = np.array([0, 1, *range(5, 90, 5)])
WIDTHS = np.diff(STARTS)
RATES = 5e-5 * np.exp(0.095 * STARTS)
RISKS = np.append(1 - np.exp(-RATES[:-1] * WIDTHS), 1)
BANDS = [f"{first}-{first + width - 1}" for first, width in zip(STARTS[1:-1], WIDTHS[1:], strict=True)]
# From 60 to 100, which is five closed bands and 15 years of the open one.
SURVIVAL = np.exp(-5 * RATES[-6:-1].sum() - 15 * RATES[-1])

HMD = pd.DataFrame({"Year": 2019, "Age": ["0", *BANDS, "85+"], "mx": RATES, "qx": RISKS})
WHO = pd.concat(
    pd.DataFrame(
        {
            "Indicator": indicator,
            "Age Group": ["&lt;1 year", *(f"{band} years" for band in BANDS), "85+ years"],
            "2019 Male": values / 2,
            "2019 Female": values,
        }
    )
    for indicator, values in {"nMx - death rate": RATES, "nqx - probability": RISKS, "ex": 9 + RATES}.items()
)
ONS = pd.DataFrame({"Males age": STARTS, "Males mx": 2 * RATES, "Females age": STARTS, "Females mx": RATES})


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (HMD, {"rate": "mx"}),
        (HMD, {"probability": "qx"}),
        (pd.concat([HMD, HMD.assign(Year=2020, mx=0.5)]), {"rate": "mx", "year": 2019}),
        (HMD.assign(Age=["Under 1", *BANDS, "85 and over"]).sample(frac=1, random_state=1), {"rate": "mx"}),
        (HMD.assign(qx=1 - np.exp(-RATES)), {"probability": "qx"}),
        (HMD.assign(q=1 - np.exp(-RATES)), {"probability": "q", "probability_over": "year"}),
        (WHO, {"rate": "nMx"}),
        (WHO, {"probability": "nqx"}),
        (WHO, {"rate": "2019 Female"}),
        (WHO.assign(**{"2015 Female": 0.1}), {"rate": "nMx", "year": 2019}),
        (ONS, {"rate": "mx"}),
    ],
)
def test_every_layout_gives_the_same_survival(frame, options):
    assert hta.LifeTable(frame, **options).survival(60, 40, "F") == pytest.approx(SURVIVAL)


def test_an_abridged_table_with_no_rates_ends_at_its_open_band():
    table = hta.LifeTable(pd.DataFrame({"age": STARTS, "nqx": RISKS}), probability="nqx")
    assert table.survival(60, 25) == pytest.approx(np.prod(1 - RISKS[-6:-1]))
    for use in (lambda: table.survival(60, 26), lambda: hta.curves.population(table, 60).survival(26)):
        with pytest.raises(hta.InputError, match="open_ended"):
            use()


def test_extreme_ages_without_deaths_are_left_out():
    frame = pd.DataFrame({"age": ["100", "101", "102", "103+"], "mx": ["0.5", "0.6", ".", "0"]})
    assert hta.LifeTable(frame, rate="mx").hazard(110) == 0.6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hta.LifeTable(HMD.drop(columns="mx"), probability="qx"), "probability_over="),
        (lambda: hta.LifeTable(HMD, rate="qx"), "as probability="),
        (lambda: hta.LifeTable(HMD, probability="mx"), "as rate="),
        (lambda: hta.LifeTable(pd.concat([HMD, HMD.assign(Year=2020)]), rate="mx"), "year="),
        (lambda: hta.LifeTable(HMD.assign(**{"mx.1": RATES}), rate="mx"), "two sexes"),
        (lambda: hta.LifeTable(WHO.assign(**{"2015 Male": 0.1}), rate="nMx"), "for one sex"),
        (lambda: hta.LifeTable(ONS, rate="Males mx").hazard(60, sex="female"), "Unknown sex"),
        (lambda: hta.LifeTable(HMD.replace("1-4", "01-Apr"), rate="mx"), "'01-Apr'.*a band such as"),
    ],
)
def test_what_a_table_does_not_settle_is_refused(call, message):
    with pytest.raises(hta.InputError, match=message):
        call()
