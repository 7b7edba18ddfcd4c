import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

import hta
from hta.decision.actions import Target, compare_actions, minimax_action
from hta.decision.losses import absolute, quantile, squared

NORMAL = special.ndtri((np.arange(20_000) + 0.5) / 20_000)
SKEWED = np.random.default_rng(1).gamma(2, 1, 501)
SCALES = np.random.default_rng(2).uniform(0.5, 2, 501)
LOSSES = [hta.linex(1.5), hta.linex(-0.7), squared(), absolute(), quantile(0.05)]


@pytest.mark.parametrize("alpha", [1.5, -1.5, 0.15, 1e-9])
def test_linex_action_of_a_normal_is_its_mean_less_half_alpha_times_variance(alpha):
    action = hta.optimal_action(3 + 0.5 * NORMAL, loss=hta.linex(alpha=alpha))
    assert type(action) is float
    assert action == pytest.approx(3 - alpha * 0.25 / 2, abs=1e-4 * abs(alpha) + 1e-14)


@pytest.mark.parametrize(
    ("draws", "alpha", "expected"),
    [
        (1e6 + np.array([0.0, 1.0]), 1.5, 1e6 - np.log((1 + np.exp(-1.5)) / 2) / 1.5),
        (-1e6 + np.array([0.0, 1.0]), 1.5, -1e6 - np.log((1 + np.exp(-1.5)) / 2) / 1.5),
        ([-5000, 0, 5000], 2.0, -5000 + np.log(3) / 2),
        ([-5000, 0, 5000], -2.0, 5000 - np.log(3) / 2),
        ([-1.7e308, 1.7e308], 1.5, -1.7e308),
        ([1.7e308, 1.7e308], -1e300, 1.7e308),
        ([1e-300, 3e-300], 1e-200, 2e-300),
        ([1e-300, 3e-300], 1e300, 1e-300 - np.log((1 + np.exp(-2)) / 2) * 1e-300),
        ([0, 1e300], 1.0, np.log(2)),
        ([7], 1.5, 7),
    ],
)
def test_linex_never_overflows(draws, alpha, expected):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert hta.optimal_action(draws, hta.linex(alpha)) == pytest.approx(expected, rel=1e-13, abs=0)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6),
    st.floats(allow_nan=False, allow_infinity=False).filter(bool),
)
def test_any_linex_action_lies_among_the_draws(draws, alpha):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert min(draws) <= hta.optimal_action(draws, hta.linex(alpha)) <= max(draws)


def test_the_textbook_actions():
    assert hta.optimal_action(SKEWED, squared()) == pytest.approx(SKEWED.mean())
    assert hta.optimal_action(SKEWED, absolute()) == np.median(SKEWED)
    assert hta.optimal_action(SKEWED[:500], absolute()) == pytest.approx(np.median(SKEWED[:500]))
    assert hta.optimal_action(SKEWED, quantile(0.05)) == np.quantile(SKEWED, 0.05, method="inverted_cdf")


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("scale", [None, 3.0, SCALES])
def test_exact_actions_agree_with_a_search(loss, scale):
    def plain(action):
        return loss((action - SKEWED) / (1 if scale is None else scale), 0).mean()

    expected = optimize.minimize_scalar(plain, bounds=(0, 10), options={"xatol": 1e-10}).x
    assert hta.optimal_action(SKEWED, loss, scale=scale) == pytest.approx(expected, abs=1e-5)
    assert hta.optimal_action(SKEWED, lambda d, x: loss(d, x), scale=scale) == pytest.approx(
        expected, abs=1e-5
    )


def test_a_scaled_linex_action_does_not_overflow():
    with pytest.warns(hta.ModelWarning, match="rests on about . of 501 draws"):
        action = hta.optimal_action(SKEWED * 1e6, hta.linex(2), scale=SCALES)
    assert action == pytest.approx(SKEWED.min() * 1e6, abs=10)


@pytest.mark.parametrize("loss", LOSSES)
def test_weights_act_as_repeats(loss):
    repeats = np.arange(501) % 4
    weighted = xr.DataArray(SKEWED, dims="draw", coords={"draw_weight": ("draw", repeats)})
    expected = hta.optimal_action(SKEWED.repeat(repeats), loss, scale=SCALES.repeat(repeats))
    assert hta.optimal_action(weighted, loss, scale=SCALES) == pytest.approx(expected)


def test_scales_pair_with_draws_by_label():
    draws, scale = pd.Series(SKEWED), pd.Series(SCALES)
    expected = hta.optimal_action(SKEWED, squared(), scale=SCALES)
    assert hta.optimal_action(draws, squared(), scale=scale[::-1]) == pytest.approx(expected)
    with pytest.raises(hta.InputError, match="labelled differently"):
        hta.optimal_action(draws, squared(), scale=scale.set_axis(range(1, 502)))


def test_a_users_loss_may_be_best_outside_the_draws():
    assert hta.optimal_action(SKEWED, lambda d, x: (d - x - 100) ** 2) == pytest.approx(SKEWED.mean() + 100)


def test_the_standard_error_of_a_mean_action():
    samples = np.random.default_rng(3).normal(size=(50, 10_000))
    rows = pd.concat([compare_actions(draws, {"mean": squared()}) for draws in samples])
    # Each squared error comes from 20 batches, so it is a χ² with 19 degrees of freedom.
    assert (rows["se"] ** 2).mean() == pytest.approx(1 / 10_000, rel=4.5 * np.sqrt(2 / 19 / 50))
    assert rows["expected_loss"].tolist() == pytest.approx(samples.var(axis=1))


def test_minimax_action_equalises_two_squared_losses():
    # 1 + d² = 4 + (d − 3)² at d = 2
    found = minimax_action([Target.of(NORMAL), Target.of(3 + 2 * NORMAL)], squared())
    assert (found["action"], found["expected_loss"]) == pytest.approx((2, 5), abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hta.linex(0), "other than 0"),
        (lambda: quantile(5), "between 0 and 1"),
        (lambda: hta.optimal_action([], squared()), "at least one"),
        (lambda: hta.optimal_action([[1, 2]], squared()), r"shape \(1, 2\)"),
        (lambda: hta.optimal_action([1, np.nan], squared()), "nan at draw 1"),
        (lambda: hta.optimal_action([1, 2], squared(), scale=[1, 0]), "above 0"),
        (lambda: hta.optimal_action([1, 2], squared(), scale=[1, 2, 3]), "3 scales for 2 draws"),
        (lambda: hta.optimal_action([1, 2], "linex"), "must be a function"),
        (lambda: hta.optimal_action([1, 2], hta.linex), "must be a function"),
        (lambda: hta.optimal_action([1, 2], lambda d, x: x - d), "no minimum"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(hta.InputError, match=message):
        call()
