"""From named alternatives to a PSA for each, with as few new fits as will do."""

import warnings
from collections.abc import Iterable, Mapping
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ...core.arguments import hidden
from ...core.errors import InputError, ModelWarning, listing
from ...core.psa import PSA
from ...statistical.built_in import is_model
from ..sensitivity.design import Economics
from ..sensitivity.scenario import BASE_CASE, base_psa, naming, same_outcomes
from .changes import Reader
from .robustness import Robustness, describe
from .sampling import Evaluator

Alternatives = Mapping[str, Any]

MAX_ALTERNATIVES = 2_000


def grid(ranges: Mapping[str, Iterable[Any]]) -> dict[str, dict[str, Any]]:
    """An alternative for every combination of the values given for each setting."""
    try:
        values = {name: list(each) for name, each in ranges.items()}
    except (AttributeError, TypeError):
        raise InputError("Give a list of values for each setting, as in {'weight': [0.1, 0.5, 1]}.") from None
    _require_number(prod(map(len, values.values())) if values else 0)
    alternatives: dict[str, dict[str, Any]] = {}
    for position, combination in enumerate(product(*values.values()), 1):
        changes = dict(zip(values, combination, strict=True))
        name = describe(changes)
        alternatives[f"{name} ({position})" if name in alternatives else name] = changes
    return alternatives


def analyse(
    economics: Economics,
    theta: Any,
    alternatives: Alternatives,
    *,
    reweight: bool = True,
    seed: int = 1,
    progress: bool | None = None,
) -> Robustness:
    """The decision under the base case and each named alternative.

    An alternative is a dict of changes. An empty one names the base case, and a `pm.Model` replaces the
    fitted model that has its variables. Each change is to one of these:

    - a fitted model's `pm.Data`, such as quality weights or a prior's settings: a number, a list, a dict by
      label, or one element as in `"weights[Registry]"`;
    - a fitted model's free variable: another prior, from `hta.dist` or such as `pm.HalfNormal.dist(1)`;
    - any other parameter: another distribution or value, as in a scenario.

    Existing draws are reweighted where that is reliable, and the model is fitted again where it is not, or
    throughout if `reweight` is False. `theta` may be the base case's PSA, which is then reused.
    """
    if not isinstance(alternatives, Mapping):
        raise InputError("Give alternatives as a dict by name, such as {'Sceptical': {'prior_sd': 0.1}}.")
    _require_number(len(alternatives))
    base = base_psa(economics, theta)
    reader, changes, models = Reader(base.parameters), {}, {}
    for name, given in alternatives.items():
        with naming("alternative", name):
            if is_model(given):
                models[name] = given
            elif not isinstance(given, Mapping):
                raise InputError(f"It must be a dict of changes or a pm.Model, not {given!r}.")
            elif given:
                changes[name] = reader.read(given)
    first = next((name for name in alternatives if name not in {*changes, *models}), BASE_CASE)
    if first in {*changes, *models}:
        raise InputError(
            f"{BASE_CASE!r} is the name of the analysis as it stands. Give the alternative another."
        )
    evaluator = Evaluator(economics, base, reader.models, seed, reweight)
    psas, methods = {}, {}
    with tqdm(
        total=len(changes) + len(models), desc="Alternatives", disable=hidden(progress), leave=False, delay=2
    ) as bar:
        for name, anchor, weighting in evaluator.covered(changes):
            with naming("alternative", name):
                psas[name] = evaluator.psa(anchor, changes[name], weighting)
            method = (
                "reweighted"
                if weighting
                else "refitted"
                if anchor is not evaluator.base
                else "redrawn"
                if changes[name].literature
                else "as given"
            )
            methods[name] = (describe(changes[name].settings), method, weighting.k if weighting else np.nan)
            bar.update()
        for name, model in models.items():
            with naming("alternative", name):
                psas[name], methods[name] = evaluator.replaced(model), ("Another model", "refitted", np.nan)
            bar.update()
    _warn_if_idle(base, psas)
    psas = {name: psas.get(name, base) for name in [first, *alternatives]}
    table = pd.DataFrame(
        [
            (*methods.get(name, ("", "as given", np.nan)), psa.sampling.effective_draws)
            for name, psa in psas.items()
        ],
        pd.Index(list(psas), name="alternative"),
        ["changes", "method", "pareto_k", "effective_draws"],
    )
    stated = {name: each.settings for name, each in changes.items()} | {
        name: {"model": name} for name in models
    }

    def varied(name: str, setting: str, value: float) -> PSA:
        others = {key: each for key, each in alternatives.get(name, {}).items() if key != setting}
        changed = reader.read({**others, setting: value})
        [(_, anchor, weighting)] = evaluator.covered({name: changed})
        return evaluator.psa(anchor, changed, weighting)

    return Robustness(psas, _settings(list(psas), stated, reader.base), table, varied)


def _settings(
    names: list[str], stated: Mapping[str, Mapping[str, Any]], base: Mapping[str, float]
) -> pd.DataFrame:
    columns = list(dict.fromkeys(key for each in stated.values() for key in each))
    rows = [[stated.get(name, {}).get(key, base.get(key)) for key in columns] for name in names]
    return pd.DataFrame(rows, pd.Index(names, name="alternative"), columns, dtype=object)


def _warn_if_idle(base: PSA, psas: Mapping[str, PSA]) -> None:
    def idle(psa: PSA) -> bool:
        return same_outcomes(psa, base) and psa.sampling.effective_draws == base.sampling.effective_draws

    if psas and all(map(idle, psas.values())):
        warnings.warn(
            f"The results under {listing(psas)} are exactly those of the base case, so they say nothing "
            "about robustness. Check that the model reads the settings that they change.",
            ModelWarning,
            stacklevel=3,
        )


def _require_number(alternatives: int) -> None:
    if not 1 <= alternatives <= MAX_ALTERNATIVES:
        raise InputError(f"There are {alternatives:,} alternatives; give from 1 to {MAX_ALTERNATIVES:,}.")
