import numpy as np

from hta.core.rounding import varies


def test_rounding_is_not_variation_at_any_scale():
    for scale in (1e-200, 1, -1e200):
        assert not varies(scale * np.array([0.3, 0.1 + 0.2]))
        assert varies(scale * np.array([0.3, 0.3 + 1e-12]))


def test_each_series_is_judged_alone():
    series = np.array([[0, 0], [0, 1e-300], [1, np.nan]])
    assert varies(series, axis=1).tolist() == [False, True, False]
    assert varies(np.array([True, False]))
