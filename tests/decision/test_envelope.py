"""The walk along the envelope, against trying every strategy at every threshold."""

from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hta.decision import envelope

PROPERTY = settings(max_examples=300, derandomize=True, deadline=None)
# Quarters are exact in floating point, and so few of them often give ties, twins and collinear strategies.
QUARTERS = st.integers(-8, 8).map(lambda whole: whole / 4)
STRATEGIES = st.integers(1, 7)
ONE_SET_OF_LINES = arrays(float, st.tuples(st.just(2), STRATEGIES), elements=QUARTERS)
MANY_DRAWS = arrays(float, st.tuples(st.just(2), STRATEGIES, st.integers(1, 6)), elements=QUARTERS)
THRESHOLDS = st.lists(st.integers(0, 40), min_size=1, max_size=25, unique=True).map(lambda k: np.sort(k) / 8)


def shares_of_wins(cost, effect, wtp, **options):
    """By (strategy, draw, threshold), from the walk."""
    ranges = envelope.winning_ranges(cost, effect, wtp, **options)
    group = ranges.strategy * cost.shape[1] + ranges.draw
    return ranges.totals(ranges.share, group, (cost.size, len(wtp))).reshape(*cost.shape, len(wtp))


def shares_by_brute_force(cost, effect, wtp):
    benefit = wtp * effect[..., None] - cost[..., None]
    wins = benefit == benefit.max(axis=0)
    return wins / wins.sum(axis=0)


def exact_winners(cost, effect, wtp):
    benefit = [wtp * Fraction(e) - Fraction(c) for c, e in zip(cost, effect, strict=True)]
    return [i for i, each in enumerate(benefit) if each == max(benefit)]


def switches_by_brute_force(cost, effect):
    """Try a threshold between every two neighbouring points at which any two lines cross."""
    crossings = {Fraction(0)}
    for i, j in combinations(range(len(cost)), 2):
        if effect[i] != effect[j]:
            crossings.add(max(Fraction(cost[i] - cost[j]) / Fraction(effect[i] - effect[j]), Fraction(0)))
    points = [*sorted(crossings), max(crossings) + 1]
    best = [exact_winners(cost, effect, (low + high) / 2)[0] for low, high in pairwise(points)]
    changes = zip(points[1:-1], pairwise(best), strict=True)
    return best[0], [(wtp, below, above) for wtp, (below, above) in changes if below != above]


@PROPERTY
@given(MANY_DRAWS, THRESHOLDS)
def test_every_draw_has_the_winners_that_brute_force_finds(outcomes, wtp):
    expected = shares_by_brute_force(*outcomes, wtp)
    np.testing.assert_allclose(shares_of_wins(*outcomes, wtp), expected, atol=1e-12)


@PROPERTY
@given(MANY_DRAWS, THRESHOLDS, st.data())
def test_a_strategy_is_beaten_only_where_it_has_no_share_in_the_win(outcomes, wtp, data):
    current = data.draw(st.integers(0, outcomes.shape[1] - 1))
    expected = shares_by_brute_force(*outcomes, wtp)
    expected *= expected[current] == 0
    np.testing.assert_allclose(shares_of_wins(*outcomes, wtp, beating=current), expected, atol=1e-12)


@PROPERTY
@given(st.integers(0, 2**32), st.integers(-6, 9), st.integers(-6, 3))
def test_the_winners_do_not_depend_on_the_units(seed, cost_power, effect_power):
    rng = np.random.default_rng(seed)
    cost, effect = rng.normal(size=(2, 5, 40))
    wtp = np.sort(rng.exponential(size=30))
    money, health = 10.0**cost_power, 10.0**effect_power
    found = shares_of_wins(cost * money, effect * health, wtp * money / health)
    np.testing.assert_array_equal(found, shares_by_brute_force(cost, effect, wtp))


def test_draws_keep_their_places_when_they_are_walked_in_blocks():
    cost, effect = np.random.default_rng(1).normal(size=(2, 4, envelope.VALUES_IN_CACHE + 1))
    wtp = np.array([0, 0.5, 2])
    np.testing.assert_array_equal(shares_of_wins(cost, effect, wtp), shares_by_brute_force(cost, effect, wtp))


@PROPERTY
@given(ONE_SET_OF_LINES)
def test_the_switches_are_those_that_brute_force_finds(outcomes):
    first, expected = switches_by_brute_force(*outcomes)
    assert envelope.cheapest(*outcomes) == first
    assert list(envelope.switches(*outcomes, first)) == [(float(wtp), *pair) for wtp, *pair in expected]


@PROPERTY
@given(ONE_SET_OF_LINES)
def test_with_collinear_strategies_the_walk_visits_all_that_are_ever_best(outcomes):
    cost, effect = outcomes
    first, switches = switches_by_brute_force(cost, effect)
    ever_best = [first, *(i for wtp, _, _ in switches for i in exact_winners(cost, effect, wtp))]
    walk = envelope.switches(cost, effect, first, keep_collinear=True)
    visited = [first, *(switch.above for switch in walk)]
    assert [(cost[i], effect[i]) for i in visited] == sorted({(cost[i], effect[i]) for i in ever_best})
