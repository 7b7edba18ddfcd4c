"""The table of how well each parameter's chains converged."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from ..core.convergence import STATISTICS
from ..core.draws import element_names
from ..core.origin import origin_of
from ..core.psa import parameters_from


def diagnostics(theta: Any) -> pd.DataFrame:
    """How well did the chains converge for each parameter that was sampled by MCMC?

    The figures are read from the record that each variable carries, so stored results have them too.
    Parameters that were drawn directly, or changed or thinned since they were sampled, are not listed. A
    table with a `chain` column is diagnosed here.

    Args:
        theta: The parameters θ, or a PSA that has them.

    Returns:
        A row for each scalar: `r_hat`, which is near 1 if the chains agree; the effective sample sizes
        `ess_bulk` and `ess_tail` (Vehtari and others 2021); and the run's `divergences`, `sampler` and
        `chains`. A constant has no R-hat or effective sample size.

    Examples:
        >>> trial = pd.DataFrame({"events": [12], "n": [40]})  # invented
        >>> table = hta.diagnostics(hta.fit(hta.models.proportions(trial)))
        >>> bool(table.loc["p", "r_hat"] <= 1.01), int(table.loc["p", "divergences"])
        (True, 0)
    """
    tables = []
    for name, values in parameters_from(theta, check=False).items():
        recorded = origin_of(values).diagnostics
        if recorded is not None:
            tables.append(pd.DataFrame(asdict(recorded), index=element_names(str(name), values)))
    columns = [*STATISTICS, "divergences", "sampler", "chains"]
    table = pd.concat(tables)[columns] if tables else pd.DataFrame(columns=columns)
    return table.astype(dict.fromkeys(STATISTICS, float)).rename_axis("parameter")
