"""The black-box tests pass a sound model, and each catches the faults planted for it."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hta
from hta import Outcome
from hta.economic import valuation
from hta.economic.cohort import stepping
from hta.economic.tree import REST, chance
from hta.uncertainty.validation import information

RNG = np.random.default_rng(1)


def evenly_spread(distribution):
    """400 quantiles in random order, so that the tails are there whatever the random numbers."""
    return RNG.permutation(distribution.ppf((np.arange(400) + 0.5) / 400))


THETA = pd.DataFrame(
    {
        "onset": evenly_spread(stats.beta(20, 80)),
        "ratio": evenly_spread(stats.lognorm(0.2, scale=np.exp(-0.4))),
        "u_well": evenly_spread(stats.beta(90, 10)),
        "u_ill": evenly_spread(stats.beta(60, 40)),
        "care": evenly_spread(stats.gamma(9, scale=100)),
        "drug": 500.0,
    }
)
TABLE = hta.LifeTable(pd.DataFrame({"age": [60, "70+"], "mx": [0.01, 0.04]}), rate="mx")
OTHER_TABLE = hta.LifeTable(pd.DataFrame({"age": [60], "mx": [0.02]}), rate="mx")
KNOWN = {
    "equal_when": {"ratio": 1, "drug": 0},
    "cost_parameters": ["care", "drug"],
    "utility_parameters": ["u_well", "u_ill"],
}


def arm(p, ratio=1, drug=0, rows=None, **changes):
    settings = {
        "start": "well",
        "cycles": 40,
        "costs": {"well": drug, "ill": p.care},
        "utilities": {"well": p.u_well, "ill": p.u_ill},
        "discount": hta.Discount(0.04, 0.015),
        "life_table": TABLE,
        "age": 60,
    }
    moves = {"well": {"ill": p.onset * ratio}, "ill": {"dead": 0.1}, "dead": {}}
    return hta.markov(moves | (rows or {}), **(settings | changes))


def new(p, **changes):
    return arm(p, p.ratio, p.drug, **changes)


def flagged(strategy, theta=THETA, **options):
    table = hta.validation.check(lambda p: {"Old": arm(p), "New": strategy(p)}, theta, **options)
    return table[table["status"].isin(["failed", "to review"])]


def test_a_sound_model_passes_every_test():
    def economics(p):
        return {"Old": arm(p), "New": new(p)}

    table = hta.validation.check(economics, hta.evaluate(economics, THETA), 20_000, **KNOWN)
    assert table["status"].tolist() == ["passed"] * 11


SOUND = {
    "one-off amounts": lambda p: new(p) + Outcome({"Surgery": 50}, -0.1) + Outcome(90, -0.2).delayed(3, 0.04),
    "rebuilt": lambda p: Outcome(new(p).cost + 5, new(p).effect),
    "tree": lambda p: chance({"Lives": (0.98, new(p)), "Dies": (REST, Outcome(100))}, cost=7),
    "tree with a summary": lambda p: chance(
        {"Lives": (0.5, new(p)), "Cured": (REST, Outcome(1, 9, life_years=12))}
    ),
    "in two parts": lambda p: new(p, cycles=5).then(arm(p, cycles=35, age=65) * 0.8, after=5),
    "a copy of the life table": lambda p: new(p, life_table=deepcopy(TABLE)),
    "the rule as weights": lambda p: new(p, counting=[0.5, *[1] * 39, 0.5]),
    "a first year undiscounted": lambda p: (
        new(p, cycles=1, discount=0) + arm(p, cycles=39, age=61).delayed(1)
    ),
    "given": lambda p: Outcome(p.care, p.u_ill),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_compositions_raise_no_alarm(name):
    assert flagged(SOUND[name]).empty


def doubled(p):
    return Outcome(new(p).cost, 2 * new(p).effect, life_years=new(p).life_years)


def mislabelled(p):
    return Outcome(new(p).cost, new(p).effect, undiscounted_cost=new(p).cost)


PLANTED = [
    ("Occupancy", "to review", "add up to 0.9", lambda p: new(p) * 0.3 + arm(p) * 0.6, {}),
    (
        "The dead",
        "failed",
        "from 'dead' to 'well'",
        lambda p: new(p, rows={"dead": {"well": 0.01}}, life_table=None, age=None),
        {},
    ),
    ("The dead", "failed", "yearly cost", lambda p: new(p, costs={"dead": 2000}), {}),
    (
        "The dead",
        "failed",
        "has a utility",
        lambda p: new(p, utilities={"well": 1, "ill": 1, "dead": 0.1}),
        {},
    ),
    (
        "Costs and",
        "failed",
        "'well' reaches 1.0",
        lambda p: new(p, utilities={"well": p.u_well + 0.04, "ill": 0}),
        {},
    ),
    ("Costs and", "to review", "no utility is given for 'ill'", lambda p: new(p, utilities={"well": 1}), {}),
    ("Costs and", "to review", "negative", lambda p: new(p, costs={"ill": p.care - 500}), {}),
    ("Strategies share", "failed", "discount rates", lambda p: new(p, discount=None), {}),
    ("Strategies share", "to review", "45 years for 'New'", lambda p: new(p, cycles=45), {}),
    ("Strategies share", "failed", "5 years for 'New'", lambda p: new(p, cycles=5), {}),
    ("Strategies share", "failed", "age is 60 for 'Old' and 62", lambda p: new(p, age=62), {}),
    ("Strategies share", "failed", "left out for 'New'", lambda p: new(p, life_table=None, age=None), {}),
    ("Strategies share", "failed", "rate of 0.02 at 60", lambda p: new(p, life_table=OTHER_TABLE), {}),
    ("Strategies share", "failed", "'start' for 'New'", lambda p: new(p, counting="start"), {}),
    ("Strategies share", "failed", "for age is not made", lambda p: new(p, utility_norms={60: 0.8}), {}),
    ("Strategies share", "to review", "'ill' for 'New'", lambda p: new(p, start="ill"), {}),
    ("Strategies share", "to review", "cycle length", lambda p: new(p, cycles=80, cycle_length=0.5), {}),
    ("Strategies share", "to review", "62 in another", lambda p: Outcome(0, new(p, age=62).effect), {}),
    (
        "Strategies share",
        "to review",
        "start years apart",
        lambda p: new(p, cycles=5).then(arm(p, cycles=35) * 0.8, after=5),
        {},
    ),
    ("The horizon", "to review", "alive at the 5-year horizon", lambda p: new(p, cycles=5), {}),
    ("Survival", "to review", "more in 100", lambda p: new(p, mortality_ratios={"well": 0.5}), {}),
    (
        "Survival",
        "failed",
        "model of 'New'",
        lambda p: new(p, life_table=None, age=None),
        {"life_table": TABLE, "age": 60},
    ),
    ("Zero discounting", "failed", "undiscounted cost", mislabelled, {}),
    ("Utilities of one", "failed", "'New'", doubled, {}),
    ("Utilities of one", "to review", "rescales", lambda p: Outcome(new(p).cost, new(p).effect / 12), {}),
    (
        "Utilities of one",
        "failed",
        "'New'",
        lambda p: new(p, utilities={"well": p.u_well, "ill": 0.6}),
        KNOWN,
    ),
    ("Zero costs", "failed", "'New' still", lambda p: new(p, entry_cost=40), KNOWN),
    ("Equal inputs", "failed", "effect of 'New'", lambda p: new(p, counting="end"), KNOWN),
    ("Equal inputs", "failed", "cost of 'New'", lambda p: new(p, costs={"well": p.drug}), KNOWN),
]


@pytest.mark.parametrize(("test", "status", "words", "strategy", "options"), PLANTED)
def test_a_planted_fault_is_caught(test, status, words, strategy, options):
    [(_, found)] = flagged(strategy, **options).filter(regex=f"^{test}", axis=0).iterrows()
    assert found["status"] == status
    assert words in found["detail"]


def test_faults_planted_in_the_engine_are_caught(monkeypatch):
    step = stepping.ProbabilityStage.step

    def leaky(self, cohort, cycle, flows):
        step(self, cohort, cycle, flows)
        cohort["dead"] *= 0.9

    monkeypatch.setattr(stepping.ProbabilityStage, "step", leaky)
    monkeypatch.setattr(valuation, "UNDISCOUNTED", hta.Discount(0.01).cost)
    assert [name.split()[1] for name in flagged(new).index] == ["sums", "dead", "discounting"]


def test_a_misordered_value_of_information_is_caught(monkeypatch):
    psa = hta.evaluate(lambda p: {"Old": arm(p), "New": new(p)}, THETA)
    monkeypatch.setattr(information, "evsi", lambda *_, **__: {"estimate": 1e6, "se": 1})
    status, detail = information.information_is_ordered(psa, 5_000, 1)
    assert (status, detail) == ("to review", "For 'ratio', EVSI is above EVPPI.")


def test_code_for_one_draw_at_a_time():
    economics = hta.per_draw(lambda p: {"Old": arm(p), "New": new(p, discount=0.1) + Outcome(3)})
    table = hta.validation.check(economics, THETA[:3], equal_when={"ratio": 1}, equal_in="cost")
    assert table.index[table["status"] == "failed"].str.split().str[0].tolist() == ["Strategies", "Equal"]


def test_a_simulation():
    def simulated(p, **options):
        return hta.microsimulation(
            {"well": {"ill": p.onset}, "ill": {}, "dead": {}},
            patients=300,
            start="well",
            cycles=40,
            costs={"ill": lambda me: 10 * me.time_in_state},
            utilities={"well": 1, "ill": p.u_ill},
            discount=hta.Discount(0.04, 0.015),
            life_table=TABLE,
            age=60,
            **options,
        )

    assert flagged(simulated).empty
    assert flagged(lambda p: simulated(p, mortality_ratios={"ill": 0.1})).index.str.startswith("Surv").any()
    assert flagged(simulated, life_table=TABLE, age=60).empty
    assert len(flagged(simulated, life_table=TABLE, age=70)) == 1


def test_the_appendix_warns_of_a_failure():
    study = hta.Study(evidence=THETA[:5], economics=lambda p: {"Old": arm(p), "New": doubled(p)}, wtp=20_000)
    with pytest.warns(hta.ModelWarning, match="fails the test 'Utilities of one give life years'"):
        section = hta.sections.validation()(study.run())
    assert section.appendix
    assert "1 failed" in section.blocks[0]


def test_what_the_strategies_share_can_still_be_doubted():
    def economics(p):
        return {"Old": arm(p, discount=hta.Discount(0.04, 0)), "New": new(p, discount=hta.Discount(0.04, 0))}

    status, detail = hta.validation.check(economics, THETA).loc["Strategies share their settings"]
    assert (status, detail) == ("to review", "Effects are not discounted over 40 years.")


def test_strategies_of_different_sexes():
    table = hta.validation.check(lambda p: {"Old": arm(p, sex="F"), "New": new(p, sex="male")}, THETA)
    assert "100% female for 'Old'" in table.loc[table["status"] == "failed", "detail"].item()


def test_the_dead_may_accrue_years_of_life_lost():
    def economics(p):
        weights = {"ill": 1 - p.u_ill, "dead": 1}
        return {"Old": arm(p, utilities=weights).lower_is_better(), "New": new(p, utilities=weights)}

    table = hta.validation.check(economics, hta.evaluate(economics, THETA), 20_000)
    assert set(table["status"]) == {"passed", "not applicable"}


def test_a_misspelt_parameter():
    with pytest.raises(hta.InputError, match="Did you mean 'ratio'"):
        flagged(new, equal_when={"ration": 1})
