import math

import pandas as pd
import pytest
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
