"""An engine's error says where it arose, and the economic function is not run again to find out."""

import re

import pandas as pd
import pytest
import xarray as xr

import hta
from hta import Outcome

THETA = pd.DataFrame({"risk": [0.1, 0.2, -0.1, 0.3]})


def model(risk):
    return hta.markov({"well": {"dead": risk}, "dead": {}}, start="well", cycles=5)


def economics(p):
    return {"Usual care – 1": model(0.1), "New": model(p.risk), "Other": model(0.2)}


def place_of_error(function, **options):
    with pytest.raises(hta.InputError) as error:
        hta.evaluate(function, THETA, **options)
    return str(error.value).partition(" This arose in ")[2]


@pytest.mark.parametrize("function", [economics, hta.per_draw(economics)], ids=["whole", "per draw"])
def test_the_calling_line_shows_which_strategy_used_a_helper(function):
    helper, caller = (each.__code__.co_firstlineno + 1 for each in (model, economics))
    assert place_of_error(function) == (
        f"markov, called from test_error_places.py, line {helper} "
        '(`hta.markov({"well": {"dead": risk}, "dead": {}}, start="well", cycles=5)`), '
        f'called from test_error_places.py, line {caller} (`"New": model(p.risk)`).'
    )


def test_the_function_is_not_run_again_after_an_error():
    calls = []

    def counted(p):
        calls.append(p)
        return {"A": model(-1)}

    place_of_error(counted)
    assert len(calls) == 1


def test_the_engine_named_is_the_one_that_the_user_called():
    def testing(p):
        leaves = dict.fromkeys(
            ["true_positive", "false_negative", "false_positive", "true_negative"], Outcome()
        )
        return {"Test": hta.tree.diagnostic_test(prevalence=p.risk, sensitivity=1, specificity=1, **leaves)}

    assert place_of_error(testing).startswith("diagnostic_test, called from")


def test_a_comprehension_counts_as_one_line():
    place = place_of_error(lambda p: {name: model(p.risk) for name in "AB"})
    assert re.findall(r"`([\w.]+)\(", place) == ["hta.markov", "model"]


def test_an_inner_run_gives_the_place_once():
    place = place_of_error(lambda p: {"A": Outcome(hta.evaluate(economics, THETA).cost.sum().item())})
    assert place.startswith("markov")
    assert "This arose" not in place


def test_code_without_a_file_is_placed_by_its_line():
    typed_in = eval("lambda p: {'A': model(p.risk)}", {"__name__": "__main__", "model": model})
    assert place_of_error(typed_in).endswith("called from <string>, line 1.")


def test_a_fault_in_a_returned_outcome_names_its_strategy():
    by_age = xr.DataArray([1, 2], {"subgroup": ["young", "old"]})
    with pytest.raises(hta.InputError, match="^In strategy 'New': .* have no weights"):
        hta.evaluate(lambda p: {"Old": Outcome(), "New": Outcome(by_age)}, THETA)

    def with_shares(young):
        return Outcome(by_age, subgroups={"young": young, "old": 1 - young})

    with pytest.raises(hta.InputError, match="^In strategy 'New': .* different shares"):
        hta.evaluate(lambda p: {"Old": with_shares(0.5), "New": with_shares(0.4)}, THETA)
