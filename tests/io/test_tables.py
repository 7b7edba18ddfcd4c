import math

import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st

import hta
from hta.io.cell_text import read_number

HEADER = ["study", "treatment", "r", "n"]
ROWS = [["Smith 2001", "None", 3, 39], ["Smith 2001", "Drug", 5, 38], ["Jones", "None", 14, 1160]]
STUDIES = pd.DataFrame(ROWS, columns=HEADER)


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *ROWS],
        [["Table 1. Trials"], [], HEADER, *ROWS, [], ["Abbreviations: r, responders"]],
        [HEADER, *ROWS, ["All studies", "", 22, 1237], ["* unpublished"]],
        [["", *HEADER], *([i, *row] for i, row in enumerate(ROWS))],
        [["", "", "Counts", ""], HEADER, *ROWS],
        [[f" {name} " for name in HEADER], *([f" {cell} " for cell in row] for row in ROWS)],
    ],
)
def test_studies(save, rows):
    pd.testing.assert_frame_equal(hta.read_table(save(rows)), STUDIES)


def test_a_study_may_be_called_total(s):
    assert hta.read_table(s.csv([HEADER, *ROWS, ["TOTAL", "Drug", 9, 70]]))["study"].iloc[-1] == "TOTAL"


def test_a_merged_study_name_covers_its_arms(s):
    rows = [HEADER, ROWS[0], ["", *ROWS[1][1:]], ROWS[2]]
    pd.testing.assert_frame_equal(hta.read_table(s.xlsx(rows, merge=["A2:A3"])), STUDIES)


def test_patients_with_missing_values_are_kept(save):
    rows = [
        ["id", "cost", "died"],
        ["P 1", "NA", ""],
        ["P 2", 5.5, "TRUE"],
        ["P 3", 7, "FALSE"],
        ["P 4", "", ""],
    ]
    table = hta.read_table(save(rows))
    assert table["id"].tolist() == ["P 1", "P 2", "P 3", "P 4"]
    assert table["cost"].isna().tolist() == [True, False, False, True]


def test_a_life_table_with_years_as_headings_and_an_open_last_age(s):
    table = hta.read_table(s.csv("Age;2019;2020\n0;0,004;0,003\n1;0,0002;0,0003\n2;0,1;0,2\n110+;1;1\n"))
    assert table.to_dict("list") == {
        "Age": [0, 1, 2, "110+"],
        "2019": [0.004, 0.0002, 0.1, 1],
        "2020": [0.003, 0.0003, 0.2, 1],
    }


def test_text_among_numbers_is_kept_for_the_model_to_name(save):
    rows = [HEADER, ["A", "x", "not reported", "not reported"], *ROWS, ["B", "y", "unclear", "n.r."]]
    assert hta.read_table(save(rows))["r"].tolist() == ["not reported", 3, 5, 14, "unclear"]


def test_small_and_odd_tables(s):
    assert hta.read_table(s.csv("x\n1.5\n2\n")).to_dict("list") == {"x": [1.5, 2]}
    assert hta.read_table(s.csv("unit cost\n1,5\n2,25\n"), separator=";").to_dict("list") == {
        "unit cost": [1.5, 2.25]
    }
    assert hta.read_table(s.csv("a,b\nx,y\n")).to_dict("list") == {"a": ["x"], "b": ["y"]}
    assert hta.read_table(s.csv("  Year  Age   mx\n  2015    0  0.5\n  2015   10  0.25\n")).shape == (2, 3)
    assert hta.read_table(s.csv("id,x\n12345678901234567891,1\n12345678901234567892,2\n"))["id"].is_unique
    assert hta.read_table(s.csv("name,value\nmean,1.5\nsd,2\nalpha,3\nn,40\n"))["name"].size == 4


def test_a_mark_typed_as_text_in_a_workbook_is_not_guessed(s):
    with pytest.raises(hta.InputError, match="--decimal"):
        hta.read_table(s.xlsx([HEADER, *ROWS[:2], ["C", "x", 14, "1.160"]]))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.integers(-(10**12), 10**12),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["", "£", "SEK "]),
)
def test_any_amount_reads_back(pence, marks, sign):
    digits = f"{abs(pence) / 100:,.2f}".translate(str.maketrans(",.", marks))
    for negative in ("-{}{}", "({}{})", "{}-{}"):
        assert read_number((negative if pence < 0 else "{}{}").format(sign, digits), marks[1]) == (
            pence / 100,
            sign.strip(),
        )


@pytest.mark.parametrize(
    "text", ["1,23", "1 2", "1.2.3", "0,123", "(5", "--5", "5k", "1/2", "2020-01", "1_000", "0x10", "-"]
)
def test_what_is_not_a_number(text):
    assert math.isnan(read_number(text, ".")[0])


@pytest.mark.parametrize(
    ("name", "cells"),
    [("study", ["1.1", "1.10", "2"]), ("x", ["01", "001", "2"]), ("x", ["1.1", "1.1", "1.10", "1.10"])],
)
def test_codes_do_not_merge(s, name, cells):
    assert hta.read_table(s.csv([["n", name], *([9, cell] for cell in cells)]))[name].tolist() == cells


def test_a_measurement_may_be_typed_in_two_ways(s):
    path = s.csv("n,se\n9,0.5\n9,0.50\n9,1.25\n")
    assert hta.read_table(path)["se"].tolist() == [0.5, 0.5, 1.25]
    assert hta.read_table(path, text="se")["se"].tolist() == ["0.5", "0.50", "1.25"]


def test_rows_of_data_are_no_summaries(s):
    costs = [[kind, 0.03, i, 10 * i + len(kind), 1] for kind in ("drug", "total") for i in range(1, 6)]
    assert len(hta.read_table(s.csv([["category", "dr", "sample", "costs", "grp"], *costs]))) == 10
    for last in (["All-comers", 2020, 1, 7.5], ["Total hip", 2020, 1, 3.5]):
        rows = [["name", "year", "site", "x"], ["a", 2020, 1, 1.5], ["b", 2020, 1, 2.25], last]
        assert len(hta.read_table(s.csv(rows))) == 3
    assert len(hta.read_table(s.csv("scenario,x\nBase case,1.5\n1,2.5\n2,3.5\n"))) == 3


def test_factors_stay_categories(s):
    frame = pd.DataFrame(
        {"stage": pd.Categorical(["3", "1", None, "2"], ["3", "2", "1"]), "x": [1.5, 2, 3, 4]}
    )
    rdata.write_rds(s.folder / "t.rds", frame.fillna("1"))  # rdata cannot write a factor's NA.
    frame.to_parquet(s.folder / "t.parquet")
    for name, codes in (("t.rds", [0, 2, 2, 1]), ("t.parquet", [0, 2, -1, 1])):
        stage = hta.read_table(s.folder / name)["stage"]
        assert stage.cat.categories.tolist() == [3, 2, 1] and stage.cat.codes.tolist() == codes


def test_stata_sas_and_spss(s):
    frame = pd.DataFrame({"arm": [2.0, 1, 2], "cost": [0, 980.25, None], "age": [61.0, 99, 70]})
    labels = {"arm": {1: "Usual", 2: "New"}, "age": {99: "99 or over"}}
    pyreadstat.write_dta(frame, str(s.folder / "t.dta"), variable_value_labels=labels)
    pyreadstat.write_sav(frame, str(s.folder / "t.sav"), variable_value_labels=labels)
    pyreadstat.write_xport(frame, str(s.folder / "t.xpt"))
    for name, arms in (
        ("t.dta", ["New", "Usual", "New"]),
        ("t.sav", ["New", "Usual", "New"]),
        ("t.xpt", [2, 1, 2]),
    ):
        table = hta.read_table(s.folder / name)
        assert table["arm"].tolist() == arms and table["age"].tolist() == [61, 99, 70]
        pd.testing.assert_series_equal(table["cost"], frame["cost"])


@pytest.mark.parametrize("line", ["{}, {}", "{}\t{}", "{} {}", "{};{}"])
def test_a_digitisers_points(s, line):
    points = [[0, 1], [0.52, 0.93], [2.25, 0.81]]
    path = s.csv("".join(line.format(*point) + "\n" for point in points), "curve.txt")
    assert hta.read_table(path)[["x", "y"]].values.tolist() == points
    assert hta.read_table(path, columns=["time", "survival"])["time"].tolist() == [0, 0.52, 2.25]


def test_any_other_table_without_a_header_needs_its_names(save):
    with pytest.raises(hta.InputError, match="--columns"):
        hta.read_table(save(ROWS))
    for rows in (ROWS, [["Trials"], list("abcd"), *ROWS]):
        pd.testing.assert_frame_equal(hta.read_table(save(rows), columns=HEADER), STUDIES)


def test_a_bugs_data_file(s):
    text = (
        "list(ns=2, nt=3)\nt[,1] t[,2]\tt[,3] r[,1] na[] # Study\n"
        "1 2\tNA  14 2 # Lee, Kim and Ali 2001\n\n1 2 3 7 3\nEND\n\nlist(d=c(NA, 0, 0))\n"
    )
    table = hta.read_table(s.csv(text, "data.txt"))
    assert list(table) == ["t[,1]", "t[,2]", "t[,3]", "r[,1]", "na[]", "comment"]
    assert table["r[,1]"].tolist() == [14, 7] and table["comment"][0] == "Lee, Kim and Ali 2001"
    with pytest.raises(hta.InputError, match="row 3, does not have the header's 5 values"):
        hta.read_table(s.csv(text.replace("NA ", "", 1), "data.txt"))


def test_life_tables_as_they_are_published(s):
    """Invented figures, laid out as by the Human Mortality Database, the WHO and the ONS."""
    ages = [*range(8), "110+"]
    lines = [f"  2020  {age:>8}   0.010000      . " for age in ages]
    title = "Nowhere, Death rates (period 1x1), \tLast modified: 1 May 2022;  Methods Protocol: v6 (2017)"
    table = hta.read_table(s.csv("\n".join([title, "", "  Year  Age   Female   Male", *lines]), "Mx.txt"))
    assert table["Age"].tolist() == ages and list(table) == ["Year", "Age", "Female", "Male"]

    rows = [["", "", 2019, 2019, 2015, 2015], ["Indicator", "Age Group", *["Male", "Female"] * 2]]
    table = hta.read_table(
        s.csv([*rows, *(["nMx", age, 0.1, 0.2, 0.3, 0.4] for age in ("<1 year", "85+ years"))])
    )
    assert table["Age Group"].tolist() == ["<1 year", "85+ years"] and table["2015 Male"][0] == 0.3

    rows = [
        ["National life tables"],
        [],
        ["Age", "Males", "", "", "Females", ""],
        ["x", "mx", "qx", "", "mx", "qx"],
    ]
    table = hta.read_table(s.xlsx([*rows, *([age, 0.1, 0.2, "", 0.3, 0.4] for age in range(4))]))
    assert list(table) == ["Age", "Males mx", "Males qx", "Females mx", "Females qx"]
