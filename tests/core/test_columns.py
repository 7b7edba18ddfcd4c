import pandas as pd
import pytest

import hta
from hta.core.columns import labels, numbers
from hta.statistical.models.table import grouping


def table(values):
    return pd.DataFrame({"x": values})


@pytest.mark.parametrize("values", [pd.to_timedelta([3, 4], unit="D"), pd.to_datetime(["2020-01-01"])])
def test_times_are_not_nanoseconds(values):
    with pytest.raises(hta.InputError, match="dates or durations"):
        numbers(table(values), "x")


def test_a_code_for_a_missing_value_is_told_from_a_true_one():
    with pytest.raises(hta.InputError, match="row 2, holds '-999.0'"):
        numbers(table([0.7, -0.2, -999, 0.5, None, 0.6]), "x", allow_missing=True)
    assert numbers(table([120, -40, -99, 15, 300]), "x")[2] == -99


@pytest.mark.parametrize(
    "other", ["placebo", "Placebo ", "Pla cebo", "Placebo.", "Placebo\N{NO-BREAK SPACE}"]
)
def test_names_that_are_nearly_the_same(other):
    with pytest.raises(hta.InputError, match="differ only by"):
        labels(table(["Placebo", "Drug", other]), "x")


def test_a_total_is_no_group():
    frame = pd.DataFrame({"site": ["North", "South", "Total"], "n": [10, 25, 35]})
    with pytest.raises(hta.InputError, match="'Total' is the total of the other rows"):
        grouping(frame, "site")
    assert grouping(frame.assign(n=[10, 25, 12]), "site").names[-1] == "Total"
