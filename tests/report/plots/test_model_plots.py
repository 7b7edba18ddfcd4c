import numpy as np
import pandas as pd
import pytest

import hta
from hta.economic.tree import REST, chance

THETA = pd.DataFrame({"risk": [0.1, 0.3]})


def economics(p):
    def model(saving):
        rows = {"$well$": {"_ill": p.risk}, "_ill": {"$well$": 0.5, "dead": 0.2}, "dead": {}}
        return hta.markov(
            rows, start="$well$", cycles=2, entry_cost={"Drug": 30, "Rebate": saving, "Tests": 5}
        )

    return {"Old": model(0), "New": model(-10)}


def test_trace():
    ax = hta.plots.trace(hta.evaluate(economics, THETA), "New")
    ax.figure.canvas.draw()
    np.testing.assert_allclose([line.get_ydata()[1] for line in ax.lines], [0.8, 0.2, 0])
    assert len(ax.get_legend().texts) == 3


def test_the_trace_takes_a_psa_by_the_usual_name():
    psa = hta.evaluate(economics, THETA)
    by_position, by_name = hta.plots.trace(psa, "New"), hta.plots.trace(psa=psa, strategy="New")
    np.testing.assert_array_equal(by_name.lines[0].get_xydata(), by_position.lines[0].get_xydata())
    with pytest.raises(hta.InputError, match="one PSA or Outcome"):
        hta.plots.trace(psa, psa=psa)


def test_savings_are_stacked_left_of_zero():
    ax = hta.plots.cost_components(hta.evaluate(economics, THETA))
    assert [(bars[1].get_x(), bars[1].get_width()) for bars in ax.containers] == [(0, 30), (0, -10), (30, 5)]
    assert list(ax.lines[0].get_xdata()) == [35, 25]


@pytest.mark.parametrize("whole", [False, True])
def test_the_diagram_has_each_state_and_move(whole):
    strategies = economics(THETA.rename_axis("draw").to_xarray())
    ax = hta.plots.transition_diagram(strategies if whole else strategies["Old"])
    ax.figure.canvas.draw()
    assert sorted(hasattr(text, "arrow_patch") for text in ax.texts) == [False] * 3 + [True] * 3


def test_the_tree_shows_each_paths_totals():
    inner = chance({"Works": (0.25, hta.Outcome(100, 2)), "Fails": (REST, hta.Outcome(300, 1))}, cost=20)
    ax = hta.plots.decision_tree({"Wait": hta.Outcome(0, 0.5), "Treat": inner})
    rows = {text.get_text(): text.get_position()[1] for text in ax.texts}
    assert [rows["£0"], rows["£120"], rows["£320"], rows["2.000"]] == [0, 1, 2, 1]
    assert {"0.250", "0.750", "Treat"} <= set(rows)


@pytest.mark.parametrize("plot", ["trace", "cost_components", "transition_diagram", "decision_tree"])
def test_results_that_lack_what_a_plot_needs(plot):
    with pytest.raises(hta.InputError):
        getattr(hta.plots, plot)(hta.PSA({"A": [1]}, {"A": [1]}))
