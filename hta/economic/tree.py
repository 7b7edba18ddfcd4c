"""Decision trees. A node is an `Outcome`, and any `Outcome` can be a leaf.

The choices are the strategies that the economic function returns. A later choice makes further strategies,
such as "test, then treat if positive": choosing within a draw would assume that its parameters are known.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

import pandas as pd
import xarray as xr

from ..core.errors import InputError, listing
from ..core.labels import Labels, Value
from ..core.outcome import Outcome, Subgroups, require_whole
from .batch import draw_labels, engine
from .rewards import PEOPLE

Remainder = Enum("Remainder", ["REST"])
REST = Remainder.REST
"""In place of a probability: whatever the node's other branches leave."""

Cost = Value | Mapping[str, Value]


@dataclass(frozen=True, eq=False)
class Branch:
    name: str
    probability: xr.DataArray
    outcome: Outcome


class Node(Outcome):
    """The expected Outcome of a chance node: `own`, which all who reach it incur, and its `branches`."""

    def __init__(self, own: Outcome, branches: list[Branch]) -> None:
        expected = sum((branch.outcome * branch.probability for branch in branches), own)
        self.terms, self.labels, self.shares = expected.terms, expected.labels, expected.shares
        self.own, self.branches = own, branches


@engine
def chance(
    branches: Mapping[str, tuple[Value | Remainder, Outcome]],
    *,
    cost: Cost = 0.0,
    effect: Value = 0.0,
    subgroups: Subgroups | None = None,
) -> Outcome:
    """A chance node, from `{name: (probability, outcome)}`.

    The probabilities must add up to one in every draw; one of them may be `REST`. Everyone who reaches the
    node incurs `cost` and `effect`. Give `subgroups` if probabilities vary by subgroup and no leaf has them.
    """
    if not isinstance(branches, Mapping) or not branches:
        raise InputError("A chance node needs a dict of branches, as in {'Cured': (0.7, outcome), ...}.")
    for name, branch in branches.items():
        if not (isinstance(branch, tuple | list) and len(branch) == 2 and isinstance(branch[1], Outcome)):
            raise InputError(f"Branch {name!r} must be a pair (probability, hta.Outcome(...)).")
    labels = draw_labels()
    chances = {
        name: _probability(labels, probability, f"The probability of branch {name!r}")
        for name, (probability, _) in branches.items()
        if probability is not REST
    }
    total = sum(chances.values(), xr.Variable((), 0.0))
    what = f"The sum of the probabilities of {listing(chances)}"
    rest = [name for name in branches if name not in chances]
    if len(rest) > 1:
        raise InputError(f"Only one branch can take the REST, but {listing(rest)} do.")
    if rest:
        chances[rest[0]] = 1 - labels.probability(total, what, "It must be at most 1.")
    else:
        require_whole(total, labels, what)
    return Node(
        Outcome(cost, effect, subgroups=subgroups),
        [Branch(str(name), labels.attach(chances[name]), outcome) for name, (_, outcome) in branches.items()],
    )


@engine
def diagnostic_test(
    *,
    prevalence: Value,
    sensitivity: Value,
    specificity: Value,
    true_positive: Outcome,
    false_negative: Outcome,
    false_positive: Outcome,
    true_negative: Outcome,
    cost: Cost = 0.0,
    effect: Value = 0.0,
    subgroups: Subgroups | None = None,
) -> Outcome:
    """A node for a test that everyone takes, at `cost`, with an Outcome for each of its four results."""
    _accuracy(prevalence, sensitivity, specificity)
    ill = chance({"True positive": (sensitivity, true_positive), "False negative": (REST, false_negative)})
    well = chance({"False positive": (REST, false_positive), "True negative": (specificity, true_negative)})
    branches: dict[str, Any] = {"Condition": (prevalence, ill), "No condition": (REST, well)}
    return chance(branches, cost=cost, effect=effect, subgroups=subgroups)


def predictive_values(*, prevalence: Value, sensitivity: Value, specificity: Value) -> xr.Dataset:
    """Bayes' rule for a test: the share who test `positive`, the `ppv` and the `npv`.

    A second test on the positives has the `ppv` as its prevalence, if the two err independently. For a
    result that no one gets, the predictive value is that before testing.
    """
    ill, sensitive, specific = _accuracy(prevalence, sensitivity, specificity)
    true_positive, true_negative = ill * sensitive, (1 - ill) * specific
    positive = true_positive + (1 - ill) * (1 - specific)
    negative = true_negative + ill * (1 - sensitive)
    ppv = (true_positive / positive).where(positive > 0, ill)
    npv = (true_negative / negative).where(negative > 0, 1 - ill)
    return xr.Dataset({"positive": positive.clip(max=1), "ppv": ppv, "npv": npv})


def paths(node: Outcome) -> pd.DataFrame:
    """Each path's probability, and its cost and effect given that it is taken, averaged over the draws.

    The products add up to the node's mean cost and effect.
    """

    def mean(outcome: Outcome, measure: str) -> float:
        return float(node.labels.mean(xr.DataArray(node.average(outcome.lines(measure)[None]))))

    names, rows = [], []
    for path, probability, incurred in _leaves(node, (), 1.0, Outcome()):
        share = mean(Outcome(probability), "cost")
        totals = [
            mean(incurred * probability, name) / share if share else None for name in ("cost", "effect")
        ]
        names.append(" → ".join(path))
        rows.append([share, *totals])
    index = pd.Index(names, name="path")
    return pd.DataFrame(rows, index, ["probability", "cost", "effect"], dtype=float)


def _leaves(
    node: Outcome, path: tuple[str, ...], probability: Value, incurred: Outcome
) -> Iterator[tuple[tuple[str, ...], Value, Outcome]]:
    if not isinstance(node, Node):
        yield path, probability, incurred + node
        return
    for branch in node.branches:
        reached = probability * branch.probability
        yield from _leaves(branch.outcome, (*path, branch.name), reached, incurred + node.own)


def _probability(labels: Labels, value: Any, what: str) -> xr.Variable:
    return labels.probability(labels.take(value, what, PEOPLE), what)


def _accuracy(prevalence: Value, sensitivity: Value, specificity: Value) -> list[xr.DataArray]:
    labels = draw_labels()
    given = {"prevalence": prevalence, "sensitivity": sensitivity, "specificity": specificity}
    return [labels.attach(_probability(labels, value, f"The {name}")) for name, value in given.items()]
