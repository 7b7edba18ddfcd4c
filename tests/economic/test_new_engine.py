"""An engine written against the interface in `hta.economic.valuation` works with the rest of the package."""

import doctest

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta
from hta.economic import valuation
from hta.economic.context import model_labels
from hta.economic.rewards import read_rewards
from hta.economic.timeline import Timeline
from hta.economic.trace import CohortTrace
from hta.economic.valuation import value

THETA = pd.DataFrame({"cured": [0.1, 0.3, 0.6], "rate": [0.2, 0.5, 0.9]})
YEARS, DISCOUNT = 10, 0.035


def cure_model(cured, rate, *, cycles, cycle_length, costs=None, utilities=None, discount=None):
    """A share are cured at once, and the others die at a constant rate."""
    timeline = Timeline.regular(cycles, cycle_length, "simpson")
    labels = model_labels(timeline)
    cured = labels.take(cured, "The share cured", ["draw"])
    rate = labels.take(rate, "The rate of death", ["draw"])
    time = xr.Variable("time", timeline.times)
    ill = (1 - cured) * np.exp(-rate * time)
    occupancy = {"cured": cured + 0 * time, "ill": ill, "dead": 1 - cured - ill}
    model = CohortTrace(timeline, occupancy, dead=["dead"], moves=[("ill", "dead")])
    rewards = read_rewards(labels, model.states, costs=costs, utilities=utilities)
    return value(model, rewards, labels, discount)


def economics(p):
    values = {"costs": {"ill": 1_000}, "utilities": {"cured": 0.9, "ill": 0.5}, "discount": DISCOUNT}
    outcome = cure_model(p.cured, p.rate, cycles=12 * YEARS, cycle_length=1 / 12, **values)
    return {"Now": outcome, "Later": outcome.delayed(2)}


def discounted_years(rate):
    force = rate + np.log1p(DISCOUNT)
    return (1 - np.exp(-force * YEARS)) / force


def test_it_gives_the_closed_form_through_evaluate():
    psa = hta.evaluate(economics, THETA, chunk_size=2)
    cured = THETA["cured"] * discounted_years(0)
    ill = (1 - THETA["cured"]) * discounted_years(THETA["rate"])
    delay = [1, (1 + DISCOUNT) ** -2]
    # The relative error of Simpson's rule is (rate × cycle length)⁴ / 180, which is at most 2.1e-7 here.
    np.testing.assert_allclose(psa.cost, np.outer(1_000 * ill, delay), rtol=3e-7)
    np.testing.assert_allclose(psa.effect, np.outer(0.9 * cured + 0.5 * ill, delay), rtol=3e-7)
    np.testing.assert_allclose(psa.details["life_years"], np.outer(cured + ill, delay), rtol=3e-7)


def test_validation_and_the_plots_need_nothing_more():
    table = hta.validation.check(lambda p: {"Now": economics(p)["Now"]}, THETA)
    assert table["status"].value_counts().to_dict() == {"passed": 7, "to review": 1, "not applicable": 3}
    assert len(hta.plots.trace(hta.evaluate(economics, THETA)).lines) == 3
    diagram = hta.plots.transition_diagram(economics(THETA.rename_axis("draw").to_xarray()))
    assert [text.get_text() for text in diagram.texts] == ["cured", "ill", "dead", ""]


def test_its_inputs_are_checked():
    with pytest.raises(hta.InputError, match="The share cured varies over 'cycle'"):
        hta.evaluate(lambda p: economics(p | {"cured": hta.cycle(3)}), THETA)


def test_the_engine_in_the_documentation_works():
    failed, tried = doctest.testmod(valuation)
    assert tried > 0
    assert failed == 0
