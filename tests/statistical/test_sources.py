import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta
from hta import dist
from hta.core.monte_carlo import Sampling


def chains(offset=0.0, divergences=0):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(4, 500, 2)) + offset * np.arange(4)[:, None, None] * [0, 1]
    posterior = xr.Dataset({"d": (("chain", "draw", "arm"), values)}, {"arm": ["A", "B"]})
    diverging = np.arange(2000).reshape(4, 500) < divergences
    stats = xr.Dataset({"diverging": (("chain", "draw"), diverging)})
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})


def test_parameters_are_independent_and_unmoved_by_their_neighbours():
    alone = hta.combine({"a": dist.normal(0, 1)})
    both = hta.combine({"b": dist.normal(0, 1)}, {"a": dist.normal(0, 1, source="Table 2"), "k": 3})
    assert (alone.a == both.a).all()
    assert abs(np.corrcoef(both.a, both.b)[0, 1]) < 4.5 / np.sqrt(4000)
    assert not (hta.combine({"a": dist.normal(0, 1)}, seed=2).a == alone.a).any()
    assert tuple(hta.origins(both).loc["a", ["distribution", "source"]]) == (
        "Normal(mu=0, sigma=1)",
        "Table 2",
    )
    assert both.k.dims == ()


def test_existing_draws_set_the_length_and_stay_paired():
    frame = pd.DataFrame({"x": np.arange(2000.0), "y": -np.arange(2000.0)})
    theta = hta.combine(frame, chains(), {"c": dist.gamma(mean=5, se=1), "prices": {"old": 1, "new": 2}})
    assert theta.sizes["draw"] == 2000
    assert (theta.x == -theta.y).all()
    assert (theta.d.values == chains()["posterior"]["d"].values.reshape(2000, 2)).all()
    assert (theta["chain"] == np.repeat(range(4), 500)).all()
    assert theta.prices.values.tolist() == [1, 2]
    assert hta.diagnostics(theta).index.tolist() == ["d[A]", "d[B]"]
    assert hta.diagnostics(theta.sel(arm=["B"])).index.tolist() == ["d[B]"]


def test_a_shared_dimension_is_matched_by_label():
    first, second = ({"A": 1, "B": 2}, {"B": 20, "A": 10})
    theta = hta.combine({"x": dist.normal(first, 1e-9, dim="arm"), "y": dist.normal(second, 1e-9, dim="arm")})
    assert np.allclose(theta.y, 10 * theta.x)


def test_constants_alone_are_one_draw():
    assert hta.combine({"k": 3}).sizes["draw"] == 1
    assert hta.combine({"k": 3}, draws=7).sizes["draw"] == 7


def test_weights_of_draws_are_kept():
    weighted = xr.Dataset({"x": ("draw", [1.0, 2, 3])}, {"draw_weight": ("draw", [0.2, 0.3, 0.5])})
    assert hta.combine({"y": dist.normal(0, 1)}, weighted)["draw_weight"].values.tolist() == [0.2, 0.3, 0.5]


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        ([{"a": 1}, {"a": 2}], {}, "Both source 1 and source 2 have a parameter called 'a'"),
        ([{"a": [1, 2]}, pd.DataFrame({"b": [1, 2, 3]})], {}, "has 2, source 2 .* has 3"),
        ([pd.DataFrame({"b": [1, 2, 3]})], {"draws": 2}, "draws asks for 2"),
        ([pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"b": [1, 2]}, [1, 0])], {}, "another order"),
        ([chains(), {"x": dist.normal({"A": 1, "C": 2}, 1, dim="arm")}], {}, "Dimension 'arm'"),
        ([chains(), {"arm": 1}], {}, "both a parameter and a dimension"),
        ([{"a": [1.0, np.nan]}], {}, "draw 1"),
        ([{"a": {"x": dist.normal(0, 1)}}], {}, "put the labels inside"),
        ([dist.normal(0, 1)], {}, "Evidence must be"),
        ([], {}, "no evidence"),
    ],
)
def test_nothing_is_trimmed_or_overwritten(sources, options, words):
    with pytest.raises(hta.InputError, match=words):
        hta.combine(*sources, **options)


def test_chains_from_elsewhere_must_have_converged():
    with pytest.raises(hta.ConvergenceError, match=r"R-hat .* for 'd\[B\]'\. "):
        hta.combine(chains(offset=1))
    with pytest.raises(hta.ConvergenceError):
        hta.combine(chains(offset=1)["posterior"].to_dataset())
    with pytest.raises(hta.ConvergenceError, match="3 transitions diverged"):
        hta.combine(chains(divergences=3))
    assert (hta.diagnostics(hta.combine(chains(divergences=1)))["divergences"] == 1).all()
    assert hta.diagnostics(hta.combine(chains(offset=1), check=False)).loc["d[B]", "r_hat"] > 1.3


def test_literature_values_and_diagnostics_load_nothing_heavy():
    code = (
        "import hta, sys; from hta.statistical.reuse import reusing_fits\n"
        "hta.diagnostics(hta.combine({'a': hta.dist.beta(interval=(0.1, 0.2))}))\n"
        "assert not {'pymc', 'pytensor', 'arviz', 'numba', 'matplotlib', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def averaged(name, weights, sizes=(2000, 2000)):
    """A parameter that is near 0 under one model and near 1 under the other."""
    rng = np.random.default_rng(ord(name))
    models = {str(k): hta.combine({name: rng.normal(k, 0.01, size)}) for k, size in enumerate(sizes)}
    return hta.comparison.average(models, weights)


def assert_expectations(theta, first, second):
    values = np.column_stack([theta["x"], theta["y"], theta["x"] * theta["y"]])
    sampling = Sampling.of(values, weights=theta["draw_weight"].values)
    # A mean of independent values between 0 and 1 has a standard error of at most 0.5 / √n.
    bound = 4.5 * 0.5 / np.sqrt(sampling.effective_draws)
    assert sampling.mean(values) == pytest.approx([first, second, first * second], abs=bound)


@pytest.mark.parametrize("shares", [(0.2, 0.7), (0.2, 0.2), (0.5, 0.5)])
@pytest.mark.parametrize("sizes", [(2000, 2000), (1000, 3000)])
def test_two_model_averages_keep_their_own_weights_and_are_independent(shares, sizes):
    x, y = (averaged(name, [1 - share, share], sizes) for name, share in zip("xy", shares, strict=True))
    both = hta.combine(x, y.rename(model="model_of_y"))
    assert_expectations(both, *shares)
    assert hta.origins(both).loc["y", "distribution"].startswith("Averaged")
    assert_expectations(hta.combine(x[["x"]], y[["y"]]), *shares)


def test_weighted_tables_that_are_sorted_by_model_are_independent():
    model = np.repeat([0.0, 1.0], 2000)
    x = pd.DataFrame({"x": model, "draw_weight": np.where(model, 0.2, 0.8)})
    y = pd.DataFrame({"y": model, "draw_weight": np.where(model, 0.7, 0.3)})
    assert_expectations(hta.combine(x, y), 0.2, 0.7)


def test_parts_of_one_weighted_theta_stay_paired_and_count_their_weights_once():
    theta = averaged("x", [0.8, 0.2])
    joined = hta.combine(theta[["x"]], theta[["model"]])
    assert (joined["x"].round() == joined["model"]).all()
    assert np.average(joined["model"], weights=joined["draw_weight"]) == pytest.approx(0.2)


def test_a_short_list_does_not_set_the_number_of_draws():
    evidence = {"utility": [0.9, 0.6, 0.3], "x": dist.normal(0, 1)}
    with pytest.raises(hta.InputError, match="3 values of 'utility'.*label them.*draws=3"):
        hta.combine(evidence)
    assert hta.combine(evidence, draws=3)["x"].shape == (3,)
    assert hta.combine(evidence | {"utility": np.linspace(0, 1, 500)})["x"].shape == (500,)


def test_runs_that_shared_a_seed_are_independent_but_parts_of_one_run_are_not():
    noise = np.random.default_rng(1).normal(size=(4, 1000))

    def run(name, mean, log_density):
        groups = {"posterior": {name: mean + noise}, "sample_stats": {"lp": log_density - noise**2 / 2}}
        return xr.DataTree.from_dict(
            {
                group: xr.Dataset({key: (("chain", "draw"), values) for key, values in arrays.items()})
                for group, arrays in groups.items()
            }
        )

    theta = hta.combine(run("a", 0, 0), run("b", 5, -1), run("c", 9, -2))
    correlations = theta[["a", "b", "c"]].to_dataframe()[["a", "b", "c"]].corr().to_numpy()
    assert np.abs(correlations - np.eye(3)).max() < 4.5 / np.sqrt(4000)
    assert hta.diagnostics(theta).index.tolist() == ["a", "b", "c"]
    parts = hta.combine(run("a", 0, 0), run("b", 5, 0))
    assert np.allclose(parts["b"] - parts["a"], 5)
