"""From named alternatives to a PSA for each, with as few new fits as will do."""

import warnings
from collections.abc import Iterable, Mapping
from itertools import product
from math import prod
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from ...core.arguments import hidden
from ...core.errors import InputError, ModelWarning, listing
from ...core.psa import PSA
from ...statistical.built_in import is_model
from ..sensitivity.deterministic_model import Economics
from ..sensitivity.scenario import BASE_CASE, Scenario, base_psa, named_in_messages, same_outcomes
from .changes import Assumptions, Changes
from .robustness import Robustness
from .sampling import AlternativeRunner, Computed
from .settings import describe, settings_table

Alternatives = Mapping[str, Any]

MAX_ALTERNATIVES = 2_000


def grid(ranges: Mapping[str, Iterable[Any]]) -> dict[str, dict[str, Any]]:
    """An alternative for every combination of the values that are given for each setting.

    A grid of one or two numeric settings lets `Robustness.region` map where each strategy is best.

    Args:
        ranges: A list of values for each setting, named as in `analyse`. There may be 2,000 combinations.

    Returns:
        The alternatives for `analyse`, each named after its values.

    Examples:
        >>> alternatives = hta.robust.grid({"prior_sd": [0.1, 1], "weights[Registry]": [0.5]})
        >>> list(alternatives)
        ['prior_sd = 0.1, weights[Registry] = 0.5', 'prior_sd = 1, weights[Registry] = 0.5']
    """
    try:
        values = {setting: list(own) for setting, own in ranges.items()}
    except (AttributeError, TypeError):
        raise InputError("Give a list of values for each setting, as in {'weight': [0.1, 0.5, 1]}.") from None
    _check_number(prod(len(own) for own in values.values()) if values else 0)

    alternatives: dict[str, dict[str, Any]] = {}
    for number, combination in enumerate(product(*values.values()), start=1):
        settings = dict(zip(values, combination, strict=True))
        name = describe(settings)
        if name in alternatives:  # Different values can be the same in words.
            name = f"{name} ({number})"
        alternatives[name] = settings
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
    """Does the decision survive other priors, quality weights and literature values?

    An alternative is a dict of changes, each to one of these:

    - a fitted model's `pm.Data`, such as quality weights or a prior's settings: a number, a list, a dict by
      label, or one element as in `"weights[Registry]"`;
    - a fitted model's free variable: another prior, from `hta.dist` or such as `pm.HalfNormal.dist(1)`;
    - any other parameter: another distribution or value, as in a scenario.

    Existing draws are reweighted where Pareto-smoothed importance sampling (Vehtari and others 2024) is
    reliable, and the model is fitted again where it is not.

    Args:
        economics: The economic function, as `hta.evaluate` takes it.
        theta: Draws of the parameters, or the base case's probabilistic sensitivity analysis (PSA), to reuse
            it. A prior can change only if its model was fitted in this process.
        alternatives: The alternatives by name, as from `grid`. An empty dict names the base case. A
            `pm.Model` replaces the fitted model that has its variables. An `hta.sensitivity.Scenario` that
            has only `parameters` stands for those.
        reweight: False fits the model again for every alternative that changes it.
        seed: Fixes the draws from any new distribution. A new fit has the seed of the first.
        progress: Whether to show a bar. By default one shows in a terminal or notebook.

    Returns:
        A `Robustness`, with a PSA for the base case and for each alternative.

    Examples:
        An invented trial finds a gain of 0.2 with a standard error of 0.1. A sceptical prior with that same
        standard deviation halves the gain, which is then worth 2,000 and no longer covers the cost.

        >>> import pymc as pm
        >>> with pm.Model() as model:
        ...     gain = pm.Normal("gain", 0, pm.Data("prior_sd", 1.0))
        ...     estimate = pm.Normal("estimate", gain, 0.1, observed=0.2)
        >>> def economics(p):
        ...     return {"Old": hta.Outcome(), "New": hta.Outcome(cost=3_000, effect=p.gain)}
        >>> robust = hta.robust.analyse(economics, hta.fit(model), {"Sceptical": {"prior_sd": 0.1}})
        >>> robust.best(20_000).to_dict()
        {'Base case': 'New', 'Sceptical': 'Old'}
    """
    if not isinstance(alternatives, Mapping):
        raise InputError("Give alternatives as a dict by name, such as {'Sceptical': {'prior_sd': 0.1}}.")
    _check_number(len(alternatives))
    base = base_psa(economics, theta)
    assumptions = Assumptions(base.parameters)

    # Every alternative is checked before the first is run, which may take a while.
    other_models = {name: given for name, given in alternatives.items() if is_model(given)}
    stated: dict[str, Mapping[str, Any]] = {}
    changes: dict[str, Changes] = {}
    for name, given in alternatives.items():
        if name not in other_models:
            with named_in_messages("alternative", name):
                stated[name] = _stated_settings(given)
                if stated[name]:
                    changes[name] = assumptions.changes_in(stated[name])
    base_name = _name_of_base_case(alternatives, changed=[*changes, *other_models])

    runner = AlternativeRunner(economics, base, assumptions.models, seed, reweight)
    computed = _run(runner, changes, other_models, progress)
    _warn_if_nothing_changed(base, computed)

    results = {name: computed.get(name, Computed(base, "as given")) for name in [base_name, *alternatives]}
    settings = {name: own.settings for name, own in changes.items()}
    descriptions = {name: describe(own) for name, own in settings.items()}
    for name in other_models:
        settings[name] = {"model": name}
        descriptions[name] = "Another model"

    def varied(name: str, setting: str, value: float) -> PSA:
        # The setting comes last, so that it overrides any value that is given for its whole vector.
        others = {key: given for key, given in stated.get(name, {}).items() if key != setting}
        return runner.run_one(name, assumptions.changes_in({**others, setting: value}))

    return Robustness(
        psas={name: result.psa for name, result in results.items()},
        settings=settings_table(list(results), settings, assumptions.base_values),
        methods=_methods_table(results, descriptions),
        varied=varied,
    )


def _stated_settings(alternative: Any) -> Mapping[str, Any]:
    """The settings of an alternative that is not a whole model."""
    if isinstance(alternative, Scenario):
        if alternative.economics is not None or alternative.options:
            raise InputError(
                "An alternative cannot change the economic function. To compare such scenarios, use "
                "hta.robust.Robustness(hta.sensitivity.run_scenarios(...))."
            )
        return alternative.parameters
    if not isinstance(alternative, Mapping):
        raise InputError(f"It must be a dict of changes or a pm.Model, not {alternative!r}.")
    return alternative


def _name_of_base_case(alternatives: Alternatives, changed: list[str]) -> str:
    """The name of the first alternative that changes nothing, or else the usual one."""
    for name in alternatives:
        if name not in changed:
            return name
    if BASE_CASE in changed:
        raise InputError(
            f"{BASE_CASE!r} is the name of the analysis as it stands. Give the alternative another."
        )
    return BASE_CASE


def _run(
    runner: AlternativeRunner,
    changes: Mapping[str, Changes],
    other_models: Mapping[str, Any],
    progress: bool | None,
) -> dict[str, Computed]:
    computed = {}
    total = len(changes) + len(other_models)
    with tqdm(total=total, desc="Alternatives", disable=hidden(progress), leave=False, delay=2) as bar:
        for name, result in runner.run_all(changes):
            computed[name] = result
            bar.update()
        for name, model in other_models.items():
            with named_in_messages("alternative", name):
                computed[name] = runner.run_with_model(model)
            bar.update()
    return computed


def _methods_table(results: Mapping[str, Computed], descriptions: Mapping[str, str]) -> pd.DataFrame:
    rows = []
    for name, result in results.items():
        row = {
            "changes": descriptions.get(name, ""),
            "method": result.method,
            "pareto_k": result.pareto_k,
            "effective_draws": result.psa.sampling.effective_draws,
        }
        rows.append(row)
    return pd.DataFrame(rows, pd.Index(list(results), name="alternative"))


def _warn_if_nothing_changed(base: PSA, computed: Mapping[str, Computed]) -> None:
    def is_as_base(psa: PSA) -> bool:
        return same_outcomes(psa, base) and psa.sampling.effective_draws == base.sampling.effective_draws

    if computed and all(is_as_base(result.psa) for result in computed.values()):
        warnings.warn(
            f"The results under {listing(computed)} are exactly those of the base case, so they say nothing "
            "about robustness. Check that the model reads the settings that they change.",
            ModelWarning,
            stacklevel=3,
        )


def _check_number(alternatives: int) -> None:
    if not 1 <= alternatives <= MAX_ALTERNATIVES:
        raise InputError(f"There are {alternatives:,} alternatives; give from 1 to {MAX_ALTERNATIVES:,}.")
