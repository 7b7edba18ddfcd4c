"""The models of reference/survival.json, and its estimates in our parameters."""

import numpy as np
import pandas as pd

import hta
from hta.core.curves.spline import spline_map

FAMILIES = [
    "exp",
    "weibull",
    "weibullPH",
    "gompertz",
    "lnorm",
    "llogis",
    "gamma",
    "gengamma",
    "spline1",
    "spline2",
]


def flexsurv_model(shared, data, family):
    frame = pd.read_csv(shared / "data" / "survival" / f"{data}.csv")
    columns = ("time", "censored", "arm") if data == "survtrial" else ("recyrs", "censrec", "group")
    options = {"family": "spline", "knots": int(family[-1])} if "spline" in family else {"family": family}
    return hta.survival_model(frame, *columns, arms="joint", **options)


def flexsurv_values(model, estimates):
    name = model.evidence.form.family.name
    effects = np.array([value for key, value in estimates.items() if key.startswith("x")])
    given = np.array([value for key, value in estimates.items() if not key.startswith("x")])
    if name == "spline":
        level, *slopes = np.linalg.solve(spline_map(model.evidence.breaks), given)
        return {"level": level, "slopes": slopes, "arm_effect": effects}
    unlogged = {"gompertz": [0], "lognormal": [0], "generalised_gamma": [0, 2]}.get(name, [])
    values = [value if i in unlogged else np.exp(value) for i, value in enumerate(given)]
    family = model.evidence.form.family
    if family.typical_time:
        values[1] = family.to_time(np, *values)
    if name == "gamma":
        effects = -effects  # flexsurv's act on the rate
    names = [parameter.name for parameter in family.sampled_parameters()]
    return dict(zip(names, values, strict=True)) | {"arm_effect": effects}
