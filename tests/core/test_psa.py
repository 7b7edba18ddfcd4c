import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta
from hta.core.draws import scalar_table, stack_chains


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).random((500, 2)), columns=["Old", "New"])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_located(frame, bad):
    broken = frame.copy()
    broken.loc[17, "New"] = bad
    with pytest.raises(hta.InputError, match="effect is .* draw 17, strategy 'New'"):
        hta.PSA(frame, broken)
    with pytest.raises(hta.InputError, match="'New' is .* draw 17"):
        hta.PSA(frame, frame, broken)


def test_text_among_the_costs_is_located(frame):
    broken = frame.astype(object)
    broken.loc[3, "Old"] = "n/a"
    with pytest.raises(hta.InputError, match="'Old', row 3, holds 'n/a'"):
        hta.PSA(broken, frame)


def test_mismatches_are_never_trimmed(frame):
    with pytest.raises(hta.InputError, match="500 draws but parameters has 1,000"):
        hta.PSA(frame, frame, pd.DataFrame({"a": np.zeros(1000)}))
    with pytest.raises(hta.InputError, match="Draw 0 is in cost but not in effect"):
        hta.PSA(frame, frame.set_axis(range(1, 501)))
    with pytest.raises(hta.InputError, match="'Newer'"):
        hta.PSA(frame, frame.rename(columns={"New": "Newer"}))
    with pytest.raises(hta.InputError, match="'A' more than once"):
        hta.PSA(frame.set_axis(["A", "A"], axis=1), frame)


def test_rows_pair_up_by_label(frame):
    psa = hta.PSA(frame, frame.iloc[::-1], frame.sample(frac=1, random_state=1))
    assert (psa.effect.values == frame.values).all()
    assert (psa.parameters["Old"].values == frame["Old"].values).all()


def test_another_psa_gives_its_parameters(frame):
    psa = hta.PSA(frame, frame, frame)
    assert hta.PSA(2 * frame, frame, psa).parameters.equals(psa.parameters)


def test_a_psa_does_not_change_with_its_input(frame):
    psa, first = hta.PSA(frame, frame), frame.iloc[0, 0]
    frame.iloc[0, 0] = 99
    assert psa.cost[0, 0] == first
    with pytest.raises(ValueError, match="read-only"):
        psa.cost.values[0, 0] = 99


def test_weights_act_like_repeated_draws(frame):
    repeats = np.arange(500) % 3
    repeated = frame.loc[frame.index.repeat(repeats)]
    weighted = hta.PSA(frame, frame, pd.DataFrame({"draw_weight": repeats})).select(["New"])
    assert weighted.means().cost["New"] == pytest.approx(repeated["New"].mean())


def test_chains_are_laid_end_to_end():
    theta = stack_chains(
        xr.Dataset({"d": (("chain", "draw", "arm"), np.arange(12).reshape(2, 3, 2))}, {"arm": ["A", "B"]})
    )
    assert theta.chain.values.tolist() == [0, 0, 0, 1, 1, 1]
    assert scalar_table(theta, ["d[B]"])["d[B]"].tolist() == [1, 3, 5, 7, 9, 11]


def test_a_mixture_weights_models_whatever_their_number_of_draws():
    def certain(value, draws):
        table = {"A": np.zeros(draws), "B": np.full(draws, value)}
        return hta.PSA(
            {"A": table["A"], "B": table["A"]}, table, {"x": table["B"], f"only{value}": table["A"]}
        )

    mixed = hta.mixture(
        {"works": certain(3.0, 100), "harms": certain(-1.0, 700)}, {"harms": 0.6, "works": 0.4}
    )
    assert hta.ceac(mixed, 1).estimate.values == pytest.approx([0.6, 0.4])
    assert hta.evpi(mixed, 1).estimate == pytest.approx(0.6)
    assert list(mixed.parameters) == ["x", "model"]
    assert (mixed.parameters["x"] == mixed.effect.sel(strategy="B")).all()
    with pytest.raises(hta.InputError, match="add up to 1"):
        hta.mixture({"a": certain(1.0, 5), "b": certain(2.0, 5)}, [0.5, 0.6])


def test_draws_along_another_dimension_are_not_taken_for_one_draw(frame):
    with pytest.raises(hta.InputError, match="'index'. Rename"):
        hta.PSA(frame, frame, frame.to_xarray())
