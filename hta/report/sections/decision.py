"""The opening section: what to choose, and how sure that is."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...decision.acceptability import ceaf, evpi
from ...decision.increments import break_even
from ...decision.net_benefit import net_benefit
from ...decision.precision import Z_95, lead_of_best
from ..appraisal import Appraisal
from ..document import Block, Section, Table
from ..formats import money

GRID_STEPS = 200


def decision(result: Appraisal) -> Section:
    blocks: list[Block] = [*_switches(result), *_close_calls(result), threshold_table(result)]
    blocks += [
        " ".join(paragraph.split()) for paragraph in result.description.split("\n\n") if paragraph.strip()
    ]
    return Section("Decision", blocks)


def threshold_grid(result: Appraisal) -> list[float]:
    """Round thresholds from 0 to past those stated, reaching nearby changes of decision too."""
    switches, highest = break_even(result.psa)["wtp"], max(result.wtp)
    nearby = switches[switches <= 4 * highest] if highest else switches
    reach = max([2 * highest, *(1.25 * nearby)]) or 1
    power = 10 ** np.floor(np.log10(reach / GRID_STEPS))
    step = power * min(each for each in (1, 2, 2.5, 5, 10) if each * power * GRID_STEPS >= reach)
    grid = [float(f"{each:.12g}") for each in np.arange(np.ceil(reach / step) + 1) * step]
    return sorted({*grid, *result.wtp})


def choices(result: Appraisal, wtp: Sequence[float]) -> pd.DataFrame:
    """By threshold: the `best` strategy and, given uncertainty, its `probability` and the `evpi`."""
    if result.psa.draws == 1:
        best = net_benefit(result.psa, wtp)["estimate"].values.argmax(axis=1)
        return pd.DataFrame({"best": [result.psa.strategies[i] for i in best]}, index=wtp)
    sure, value = ceaf(result.psa, wtp), evpi(result.psa, wtp)
    columns = {
        "best": sure["best"],
        "probability": sure["estimate"],
        "probability_se": sure["se"],
        "evpi": value["estimate"],
        "evpi_se": value["se"],
    }
    return pd.DataFrame({name: each.values for name, each in columns.items()}, index=wtp)


def verdicts(result: Appraisal, wtp: Sequence[float]) -> dict[float, str]:
    """The recommendation in words, at each threshold."""
    sentences = {}
    for k, row in zip(wtp, choices(result, wtp).to_dict("records"), strict=True):
        sentences[k] = f"At {_per_unit(result, k)}, choose {row['best']}."
        if "probability" in row:
            sentences[k] += (
                f" It is best with probability {row['probability']:.3f}, and perfect information"
                f" would be worth {money(row['evpi'], result.currency)} per person."
            )
    return sentences


def threshold_table(result: Appraisal) -> Table:
    names = {
        "best": "Best strategy",
        "probability": "Probability best",
        "probability_se": "SE of probability",
        "evpi": "EVPI",
        "evpi_se": "SE of EVPI",
    }
    frame = choices(result, result.wtp).rename(columns=names).rename_axis("Threshold")
    note = "The best strategy has the highest expected net benefit."
    if result.psa.draws > 1:
        note += " EVPI: expected value of perfect information, per person. SE: Monte Carlo standard error."
    return Table(
        "The decision at each threshold",
        frame,
        {
            "Threshold": "money",
            "EVPI": "money",
            "SE of EVPI": "money",
            "Probability best": "probability",
            "SE of probability": "probability",
        },
        note,
    )


def _per_unit(result: Appraisal, wtp: float) -> str:
    return f"{money(wtp, result.currency)} per {result.effect_unit}"


def _switches(result: Appraisal) -> list[str]:
    switches = break_even(result.psa)
    if switches.empty:
        return [f"{choices(result, [1.0])['best'].iloc[0]} is best at every threshold."]
    later = [f"{row.above} from {_per_unit(result, row.wtp)}" for row in switches.itertuples()]
    return [f"{switches['below'].iloc[0]} is best at the lowest thresholds, then {', then '.join(later)}."]


def _close_calls(result: Appraisal) -> list[str]:
    if len(result.psa.strategies) < 2:
        return []
    calls = []
    for wtp in result.wtp:
        best, second, lead = lead_of_best(result.psa, wtp)
        mean = result.psa.sampling.mean(lead)
        if mean == 0:
            calls.append(f"At {_per_unit(result, wtp)}, {best} and {second} are equally good.")
        elif mean < Z_95 * result.psa.sampling.se(lead):
            calls.append(
                f"At {_per_unit(result, wtp)}, the lead of {best} over {second} is within Monte Carlo error. "
                "More draws could reverse it."
            )
    return calls
