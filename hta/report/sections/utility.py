"""Report sections that go beyond expected net benefit."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...decision import utility
from ...decision.acceptability import evpi
from ...decision.losses import Loss
from ...uncertainty.robust.alternatives import Alternatives, analyse
from ...uncertainty.robust.robustness import Robustness
from ...uncertainty.sensitivity.scenario import BASE_CASE
from ..appraisal import Analysis, Appraisal
from ..document import Block, Figure, Section
from ..formats import money, show
from ..plots.robust import action_loss
from .sensitivity import economics_of
from .side_by_side import Columns, at, capital, headed, headline, in_words

FEW_EFFECTIVE_DRAWS = 100


def risk_aversion(r: float | Sequence[float], *, wtp: float | None = None) -> Analysis:
    """The decision of a risk-neutral payer and at each degree of risk aversion `r`, per unit of money."""

    def section(result: Appraisal) -> Section:
        k, rates = headline(result, wtp), list(dict.fromkeys([0.0, *np.atleast_1d(r).tolist()]))
        table = utility.risk_aversion(result.psa, rates, k, comparator=result.comparator)
        best = table[table["best"]].reset_index("strategy")["strategy"].groupby("r", sort=False).first()
        changed = [f"{name} at r = {rate:g}" for rate, name in best.items() if name != best.iloc[0]]
        words = f"{capital(at(result, k))}, a risk-neutral payer chooses {best.iloc[0]}. " + (
            f"The choice becomes {in_words(changed)}."
            if changed
            else "So does one with any attitude to risk below."
        )
        fewest = table["effective_draws"].groupby("r").min()
        if len(shaky := fewest.index[fewest < min(FEW_EFFECTIVE_DRAWS, fewest[0] / 2)]):
            words += (
                f" At r = {in_words(f'{rate:g}' for rate in shaky)} the result rests on fewer than "
                f"{FEW_EFFECTIVE_DRAWS} extreme draws, and is unreliable."
            )
        columns: Columns = {
            "r": ("Risk aversion r", "number"),
            "certainty_equivalent": ("Certainty equivalent", "money"),
            "risk_premium": ("Risk premium", "money"),
            "incremental": (f"Gain over {result.comparator}", "money"),
            "se": ("SE", "money"),
            "best": ("Best", "text"),
            "evpi": ("EVPI", "money"),
        }
        note = (
            "Utility is (1 − exp(−r × net benefit)) / r. A certainty equivalent is the sure net benefit of "
            "equal utility, and EVPI the most worth paying for perfect information. "
            "SE: Monte Carlo error of the gain."
        )
        return Section(
            "Risk aversion", [words, headed("The decision by attitude to risk", table, columns, note)]
        )

    return section


def utilities(named: Mapping[str, utility.Utility], *, wtp: float | None = None) -> Analysis:
    """The decision under each named function `utility(cost, effect, wtp)`."""

    def section(result: Appraisal) -> Section:
        k, tables = headline(result, wtp), {}
        for name, function in named.items():
            gain = utility.eib(result.psa, function, k, comparator=result.comparator).to_dataframe()
            level = utility.expected_utility(result.psa, function, k)["estimate"].values
            tables[name] = gain.assign(level=level, best=gain["estimate"] == gain["estimate"].max())
        columns: Columns = {
            "level": ("Expected utility", "number"),
            "estimate": (f"Gain over {result.comparator}", "number"),
            "se": ("SE", "number"),
            "best": ("Best", "text"),
        }
        table = headed(
            f"Expected utility {at(result, k)}",
            pd.concat(tables, names=["utility"]),
            columns,
            "SE: Monte Carlo standard error of the gain.",
        )
        return Section("Other utility functions", [table])

    return section


def market_shares(shares: utility.Shares) -> Analysis:
    """What is lost while the strategies share the market, at each of the study's thresholds."""

    def section(result: Appraisal) -> Section:
        psa = result.psa
        table = utility.mixed_loss(psa, shares, result.wtp).to_dataframe()
        table["evpi"] = evpi(psa, result.wtp)["estimate"].values
        table["avoidable"] = (table["estimate"] - table["evpi"]).clip(lower=0)
        split = zip(psa.strategies, utility.market_shares(psa, shares), strict=True)
        stated = ", ".join(f"{name} {show(share, 'percent')}" for name, share in split if share)
        words = (
            f"With shares of {stated}, moving everyone to the best strategy {at(result, result.wtp[0])} "
            f"would gain {money(table['avoidable'].iloc[0], result.currency)} per person."
        )
        columns: Columns = {
            "wtp": ("Threshold", "money"),
            "estimate": ("Expected loss", "money"),
            "se": ("SE", "money"),
            "evpi": ("From uncertainty (EVPI)", "money"),
            "avoidable": ("From the mix", "money"),
        }
        note = "Per person, against always using the strategy that is truly best. SE: Monte Carlo error."
        return Section("Mixed strategies", [words, headed("Expected loss of the mix", table, columns, note)])

    return section


def actions(
    parameter: str,
    losses: Mapping[str, Loss],
    *,
    scale: str | None = None,
    alternatives: Alternatives | None = None,
    title: str = "The best action",
) -> Analysis:
    """The best continuous action aimed at `parameter` under each named loss; the figure shows the first.

    The error is measured in units of the parameter `scale`. With `alternatives`, as for
    `robustness`, the table gives the action under each and the minimax action.
    """
    if not isinstance(losses, Mapping) or not losses:
        raise InputError("Give the losses as a dict by name, such as {'LINEX': hta.linex(alpha=1.5)}.")

    def section(result: Appraisal) -> Section:
        found = Robustness({BASE_CASE: result.psa})
        if alternatives:
            found = analyse(economics_of(result), result.psa, alternatives, seed=result.seed)
        table = pd.concat(
            {name: found.actions(parameter, loss, scale=scale) for name, loss in losses.items()},
            names=["loss"],
        )
        units = f", divided by {scale}" if scale else ""
        note = f"The loss is of the action less {parameter}{units}. SE: Monte Carlo error."
        if alternatives:
            note += " The minimax action has the lowest worst expected loss over the alternatives."
        else:
            table = table.xs(BASE_CASE, level="alternative")
        columns: Columns = {
            "action": ("Action", "number"),
            "se": ("SE", "number"),
            "expected_loss": ("Expected loss", "number"),
        }
        name, loss = next(iter(losses.items()))
        blocks: list[Block] = [
            headed("The action with the least expected loss", table, columns, note),
            Figure(
                f"Expected loss of each action: {name}",
                lambda ax: action_loss(found, parameter, loss, scale=scale, ax=ax),
                3.4,
            ),
        ]
        return Section(title, blocks)

    return section
