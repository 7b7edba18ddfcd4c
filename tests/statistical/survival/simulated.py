"""Simulated patients, and models evaluated at chosen parameters without sampling."""

import numpy as np
import pandas as pd
import xarray as xr

from hta.core.origin import attach_all
from hta.statistical.engine.arrays import Program


def weibull_trial(size=300, *, seed=1, shapes=(1.4, 0.9), scales=(3.0, 5.0), follow_up=6.0):
    rng = np.random.default_rng(seed)
    arm = np.arange(size) % len(shapes)
    times = np.array(scales)[arm] * rng.weibull(np.array(shapes)[arm])
    censoring = rng.uniform(follow_up / 3, follow_up, size)
    return pd.DataFrame(
        {
            "time": np.minimum(times, censoring),
            "event": (times <= censoring).astype(int),
            "arm": np.array(["Usual care", "New", "Other"])[arm],
            "age": rng.normal(62, 8, size),
            "sex": rng.choice(["female", "male"], size),
        }
    )


def at(model, **values):
    """θ with one draw, from values of the free variables by their short names."""
    prefix = model.evidence.form.prefix
    dims = model.named_vars_to_dims
    arrays = [
        np.broadcast_to(
            values[each.name.removeprefix(prefix)],
            [len(model.coords[dim]) for dim in dims.get(each.name, ())],
        ).astype(float)
        for each in model.free_RVs
    ]
    named = model.free_RVs + model.deterministics
    found = Program(model.free_RVs, named)(*arrays)
    variables = {
        each.name: (("draw", *dims.get(each.name, ())), np.asarray(x)[None])
        for each, x in zip(named, found, strict=True)
    }
    theta = xr.Dataset(variables, {dim: list(labels) for dim, labels in model.coords.items()})
    return attach_all(theta, {name: model.origin(name) for name in variables})


def evaluated(model, theta, outputs):
    return Program(model.free_RVs, outputs)(*(theta[each.name].values[0, ...] for each in model.free_RVs))
