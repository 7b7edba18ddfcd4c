"""A report section on the choice between statistical models."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from ... import comparison
from ...core.arguments import choice
from ...core.origin import origin_of
from ...decision.acceptability import ceac, evpi
from ...decision.net_benefit import eib
from ..appraisal import Analysis, Appraisal
from ..document import Block, Section, Table
from ..formats import show
from .side_by_side import Columns, at, headed, headline, in_words

PROBABILITIES: Columns = {
    "log_marginal_likelihood": ("Log marginal likelihood", "number"),
    "se": ("SE", "number"),
    "bayes_factor": ("Bayes factor", "number"),
    "prior": ("Prior probability", "probability"),
    "probability": ("Posterior probability", "probability"),
    "method": ("Method", "text"),
}
STACKING: Columns = {
    "elpd": ("ELPD", "number"),
    "effective_parameters": ("Effective parameters", "number"),
    "difference": ("Difference", "number"),
    "difference_se": ("SE", "number"),
    "weight": ("Stacking weight", "probability"),
    "unreliable": ("Unreliable terms", "integer"),
}


def model_comparison(
    models: Mapping[str, Any],
    *,
    prior: Any = None,
    method: Literal["bayes_factor", "loo"] = "bayes_factor",
    wtp: float | None = None,
) -> Analysis:
    """The support for each named model or fitted θ, by Bayes factors from `prior` probabilities or by LOO.

    If the study averages over these models, the section also gives the decision under each.
    """
    choice("method", method, ("bayes_factor", "loo"))

    def section(result: Appraisal) -> Section:
        blocks = (
            _by_loo(models, result.seed) if method == "loo" else _by_bayes_factor(models, prior, result.seed)
        )
        if _averages_over(result, list(models)):
            blocks.append(_decisions(result, list(models), headline(result, wtp)))
        return Section("Comparison of models", blocks)

    return section


def _by_bayes_factor(models: Mapping[str, Any], prior: Any, seed: int) -> list[Block]:
    table = comparison.model_probabilities(models, prior, seed=seed)
    second, first = table["log_marginal_likelihood"].sort_values().index[-2:]
    with np.errstate(over="ignore"):
        factor = np.exp(np.ptp(table.loc[[first, second], "log_marginal_likelihood"].to_numpy()))
    words = (
        f"The data favour “{first}” over “{second}” by a Bayes factor of "
        f"{show(factor) if factor < 1e6 else 'more than a million'}. Its probability moves from "
        f"{show(table.loc[first, 'prior'], 'probability')} to "
        f"{show(table.loc[first, 'probability'], 'probability')}."
    )
    note = f"Bayes factors are against “{table.index[0]}” and depend on the priors. SE: Monte Carlo error."
    return [words, headed("Probability of each model", table, PROBABILITIES, note)]


def _by_loo(models: Mapping[str, Any], seed: int) -> list[Block]:
    table = comparison.compare(models, seed=seed)
    best = table["elpd"].idxmax()
    close = table.index[(-table["difference"] < 2 * table["difference_se"]) & (table.index != best)]
    words = f"“{best}” best predicts observations that were left out."
    if len(close):
        words += f" Within two standard errors of it: {in_words(f'“{name}”' for name in close)}."
    note = "ELPD: leave-one-out expected log predictive density; higher is better. SE: of the difference."
    return [words, headed("Predictive accuracy of each model", table, STACKING, note)]


def _averages_over(result: Appraisal, names: list[str]) -> bool:
    if "model" not in result.theta:
        return False
    return list(origin_of(result.theta["model"]).choice_among) == list(map(str, names))


def _decisions(result: Appraisal, names: list[str], wtp: float) -> Table:
    weights, model = result.psa.sampling.weights, result.theta["model"].values
    weights = np.full(len(model), 1 / len(model)) if weights is None else weights
    parts = {name: weights * (model == position) for position, name in enumerate(names)}
    rows = {}
    for name, part in [*parts.items(), ("Averaged", weights)]:
        if part.any():
            psa = result.psa.reweight(part)
            gain = (
                eib(psa, wtp, comparator=result.comparator)["estimate"]
                .to_series()
                .reindex(psa.strategies, fill_value=0)
            )
            best = gain.idxmax()
            sure = ceac(psa, wtp)["estimate"].sel(strategy=best).item()
            rows[name] = [part.sum(), best, gain[best], sure, evpi(psa, wtp)["estimate"].item()]
    columns: Columns = {
        "weight": ("Weight", "probability"),
        "best": ("Best strategy", "text"),
        "gain": (f"Net benefit over {result.comparator}", "money"),
        "sure": ("Probability best", "probability"),
        "evpi": ("EVPI", "money"),
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=list(columns)).rename_axis("model")
    return headed(f"The decision under each model, {at(result, wtp)}", table, columns)
