"""The parameters: their values, where they came from, and how well they were sampled."""

import pandas as pd

from ...core.draws import element_names, scalar_table
from ..appraisal import Appraisal
from ..document import Section, Table

ROWS_SHOWN = 400


def parameters(result: Appraisal) -> Section | None:
    theta, sampling = result.theta, result.psa.sampling
    table = scalar_table(theta)
    if table.columns.empty:
        return None
    attrs = {
        each: values.attrs
        for name, values in theta.data_vars.items()
        for each in element_names(str(name), values)
    }
    rows = {}
    for name in table.columns[:ROWS_SHOWN]:
        values = table[name].to_numpy()
        varies = values.min() < values.max()
        lower, upper = sampling.quantile(values, [0.025, 0.975]) if varies else (None, None)
        rows[name] = {
            "Mean": float(sampling.mean(values) if varies else values[0]),
            "SD": float(sampling.sd(values)) if varies else None,
            "2.5%": lower,
            "97.5%": upper,
            "Distribution": attrs[name].get("distribution"),
            "Source": attrs[name].get("source"),
        }
    frame = pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all").rename_axis("Parameter")
    note = f"The first {ROWS_SHOWN} of {table.shape[1]:,}; the file of draws has them all." * (
        table.shape[1] > ROWS_SHOWN
    )
    return Section(
        "Parameters", [Table("Inputs, summarised from their draws", frame, note=note)], appendix=True
    )


def was_sampled(result: Appraisal) -> bool:
    return any("sampler" in values.attrs for values in result.theta.data_vars.values())


def diagnostics(result: Appraisal) -> Section | None:
    if not was_sampled(result):
        return None
    from ...statistical.fitting import diagnostics as sampler_diagnostics

    names = {
        "r_hat": "R-hat",
        "ess_bulk": "Bulk ESS",
        "ess_tail": "Tail ESS",
        "divergences": "Divergences",
        "chains": "Chains",
        "sampler": "Sampler",
    }
    frame = (
        sampler_diagnostics(result.theta).filter(list(names)).rename(columns=names).rename_axis("Parameter")
    )
    note = (
        "R-hat near 1 means that the chains agree. ESS: "
        "effective sample size. A vector shows its worst element."
    )
    table = Table(
        "Convergence of MCMC",
        frame.head(ROWS_SHOWN),
        {"R-hat": "probability", "Bulk ESS": "integer", "Tail ESS": "integer"},
        note,
    )
    return Section("Sampler diagnostics", [table], appendix=True)
