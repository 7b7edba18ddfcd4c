"""Decision uncertainty across thresholds, and the Monte Carlo error of it."""

from typing import Any

import pandas as pd

from ...decision.acceptability import ceac
from ...decision.precision import draws_needed, lead_of_best
from ..appraisal import Appraisal
from ..document import Block, Figure, Section, Table
from ..formats import money
from ..plots import decision as plots
from .decision import threshold_grid


def uncertainty(result: Appraisal) -> Section:
    psa, grid, base = result.psa, threshold_grid(result), result.comparator
    units: dict[str, Any] = {"currency": result.currency, "effect_unit": result.effect_unit}
    probability = ceac(psa, result.wtp)["estimate"].to_pandas().T.rename_axis("Strategy")
    probability.columns = [f"At {money(wtp, result.currency)}" for wtp in result.wtp]
    blocks: list[Block] = [
        Figure(
            "Cost-effectiveness plane. Dots are draws and large marks are means; "
            f"those below the threshold line are cost-effective against {base}",
            lambda ax: plots.plane(psa, result.wtp[0], base, ax=ax, **units),
        ),
        Figure(
            f"Expected incremental benefit (EIB) over {base}, with its 95% credible band",
            lambda ax: plots.eib(psa, grid, base, ax=ax, **units),
            3.4,
        ),
        Figure(
            "Cost-effectiveness acceptability curves (CEAC). "
            "The frontier follows the strategy with the highest expected net benefit",
            lambda ax: plots.ceac(psa, grid, ax=ax, **units),
            3.4,
        ),
        Table("Probability of being best", probability, dict.fromkeys(probability.columns, "probability")),
        Figure(
            "Expected value of perfect information (EVPI), with a band for Monte Carlo error",
            lambda ax: plots.evpi(psa, grid, ax=ax, **units),
            3.0,
        ),
    ]
    if len(psa.strategies) > 2:
        blocks.append(
            Figure(
                "Expected loss from choosing each strategy",
                lambda ax: plots.expected_loss(psa, grid, ax=ax, **units),
                3.4,
            )
        )
    return Section("Decision uncertainty", blocks)


def convergence(result: Appraisal) -> Section:
    psa, wtp = result.psa, result.wtp[0]
    best, second, _ = lead_of_best(psa, wtp)
    table = draws_needed(psa, wtp)
    table.index = pd.Index(
        [f"Net benefit of {best} over {second}", f"Probability that {best} is best", "EVPI"], name="Quantity"
    )
    table.columns = pd.Index(["Estimate", "Monte Carlo SE", "Precision sought, ±", "Draws needed"])
    note = (
        f"The analysis has {psa.draws:,} draws. Precision is sought with 95% confidence: 5% of the value, "
        "or 0.01 for a probability. Standard errors allow for autocorrelation and weights."
    )
    return Section(
        "Convergence of the probabilistic analysis",
        [
            Table(f"Draws needed at {money(wtp, result.currency)}", table, {"Draws needed": "integer"}, note),
            Figure(
                f"Running mean at {money(wtp, result.currency)}, with a band for Monte Carlo error",
                lambda ax: plots.convergence(psa, wtp, currency=result.currency, ax=ax),
                2.8,
            ),
        ],
        appendix=True,
    )
