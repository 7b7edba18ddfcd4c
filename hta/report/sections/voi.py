"""Report sections on what is worth learning, and which study to run."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ... import voi
from ...core.arguments import count
from ...core.errors import InputError
from ...core.psa import PSA
from ...decision.acceptability import evpi
from ...uncertainty.voi.partial import Names
from ...uncertainty.voi.sample import FEWEST_DRAWS, Sample
from ..appraisal import Analysis, Appraisal
from ..document import Block, Figure, Format, Section, Table
from ..formats import money
from ..plots import voi as plots
from .decision import threshold_grid

if TYPE_CHECKING:
    from ...uncertainty.voi.designs import Design, Simulate

TITLE = "Value of information"
BARS = 15
SIZES_LISTED = 8
MOST_WORK = 6_000_000  # draws × groups × later strategies
FEWEST_KEPT = 20_000


def value_of_information(
    groups: Mapping[str, Names] | None = None, *, top: int = 5, population: "voi.Population | None" = None
) -> Analysis:
    """Every parameter ranked by its EVPPI at the headline threshold, and the `top` few over thresholds.

    Args:
        groups: Named groups of parameters to value as well, each learnt together.
        population: Also give each value for everyone whom the decision affects.
    """
    count("top", top, most=20)

    def analysis(result: Appraisal) -> Section:
        psa, wtp, currency = result.psa, result.wtp[0], result.currency
        if not psa.parameters.data_vars or len(psa.strategies) < 2:
            return Section(TITLE, ["This needs parameters and at least two strategies."])
        if psa.sampling.effective_draws < FEWEST_DRAWS:
            return Section(TITLE, [f"Ranking the parameters needs at least {FEWEST_DRAWS} effective draws."])
        psa = _thinned(psa)
        sample = Sample.of(psa)
        if not sample.uncertain:
            return Section(TITLE, ["Every parameter is constant, so there is nothing to learn about them."])
        at = f"{money(wtp, currency)} per {result.effect_unit}"
        table = voi.ranking(psa, wtp, groups={name: name for name in sample.uncertain})
        notes = ["Values do not add up: parameters learnt together can be worth more or less than their sum."]
        if constants := len(sample.names) - len(sample.uncertain):
            notes.append(f"Constants ({constants:,}) are left out.")
        if psa is not result.psa:
            notes.append(f"From {psa.draws:,} of the {result.psa.draws:,} draws, evenly spaced.")
        blocks: list[Block] = [
            _summary(table, float(evpi(psa, wtp)["estimate"]), at, currency, population),
            Figure(
                f"The parameters most worth learning at {at}, with 95% Monte Carlo intervals",
                lambda ax: plots.evppi_ranking(table, top=BARS, currency=currency, ax=ax),
                plots.ranking_height(min(len(table), BARS)),
            ),
            _table(f"EVPPI of each parameter at {at}", table, "Parameter", population, " ".join(notes)),
        ]
        if groups:
            by_group = voi.ranking(psa, wtp, groups=groups)
            members = "; ".join(
                f"{name}: {', '.join(sample.scalars(names))}" for name, names in groups.items()
            )
            blocks.append(
                _table(f"EVPPI of groups of parameters at {at}", by_group, "Group", population, members)
            )
        curves = voi.evppi(psa, groups or {name: name for name in table.index[:top]}, threshold_grid(result))
        blocks.append(
            Figure(
                "EVPPI by threshold, with 95% Monte Carlo intervals",
                lambda ax: plots.evppi(curves, currency=currency, effect_unit=result.effect_unit, ax=ax),
            )
        )
        return Section(TITLE, blocks)

    return analysis


def research_design(
    designs: "Design | Simulate | Mapping[str, Design | Simulate]",
    sizes: ArrayLike,
    *,
    population: "voi.Population | None" = None,
    fixed_cost: float | Mapping[str, float] | None = None,
    cost_per_person: float | Mapping[str, float] | None = None,
    delay: float = 0.0,
    recruitment: float | None = None,
) -> Analysis:
    """EVSI by sample size for one design or a dict of them, with assurance for two-arm trials.

    With a `population` and both costs (each one number, or a dict by design) it also gives the expected net
    benefit of sampling and the best study. The arguments are those of `hta.evsi` and `hta.voi.enbs`.
    """
    given = designs if isinstance(designs, Mapping) else {voi.Design.of(designs).name: designs}
    studies = {name: voi.Design.of(design) for name, design in given.items()}
    if not studies or len({population is None, fixed_cost is None, cost_per_person is None}) > 1:
        raise InputError("Give at least one design, and population, fixed_cost and cost_per_person together.")
    for cost in fixed_cost, cost_per_person:
        if isinstance(cost, Mapping) and set(cost) != set(studies):
            raise InputError(f"Costs are given for {list(cost)}, but the designs are {list(studies)}.")
    tried = np.unique(np.atleast_1d(sizes))
    listed = np.unique(tried[np.geomspace(1, len(tried), SIZES_LISTED).round().astype(int) - 1])
    listed = tried if len(tried) <= 2 * SIZES_LISTED else listed

    def analysis(result: Appraisal) -> Section:
        wtp, currency = result.wtp[0], result.currency
        at = f"{money(wtp, currency)} per {result.effect_unit}"
        values = {
            name: voi.evsi(result.psa, each, tried, wtp, seed=result.seed) for name, each in studies.items()
        }
        columns = {}
        for name, value in values.items():
            columns[name] = value["estimate"].sel(size=listed).to_series()
            columns[f"{name}: SE"] = value["se"].sel(size=listed).to_series()
        informs = " ".join(
            f"{name} informs {', '.join(each.attrs['informs'])}." for name, each in values.items()
        )
        frame = pd.DataFrame(columns).rename_axis("People in each arm")
        blocks: list[Block] = [
            "The expected value of sample information (EVSI) is what a study's results would add to the "
            "expected net benefit of the decision, for each person affected.",
            Figure(f"EVSI by sample size at {at}", lambda ax: plots.evsi(values, currency=currency, ax=ax)),
            Table(f"EVSI per person at {at}", frame, dict.fromkeys(columns, "money"), informs),
        ]
        if population is not None:
            net = {
                name: voi.enbs(
                    value,
                    population,
                    fixed_cost=_for_design(fixed_cost, name),
                    cost_per_person=_for_design(cost_per_person, name),
                    delay=delay,
                    recruitment=recruitment,
                )
                for name, value in values.items()
            }
            best = pd.concat({name: voi.best_size(each) for name, each in net.items()}).droplevel(1)
            blocks += [
                _advice(best, currency),
                Figure(
                    f"Expected net benefit of sampling at {at}",
                    lambda ax: plots.enbs(net, currency=currency, ax=ax),
                ),
                _best_sizes(best, population),
            ]
        for name, study in studies.items():
            if study.arms == 2 and study.test is not None:
                blocks.append(_assurance(name, voi.assurance(result.psa, study, listed, seed=result.seed)))
        return Section("Research design", blocks)

    return analysis


def _thinned(psa: PSA) -> PSA:
    """Fewer draws, where ranking every parameter on all of them would dwarf the rest of the report."""
    scalars = sum(values.size for values in psa.parameters.data_vars.values()) / psa.draws
    kept = max(FEWEST_KEPT, MOST_WORK / max(scalars, 1) / (len(psa.strategies) - 1))
    step = int(psa.sampling.effective_draws // kept)
    if step < 2:
        return psa
    rows = {"draw": slice(None, None, step)}
    return PSA(psa.cost.isel(rows), psa.effect.isel(rows), psa.parameters.isel(rows))


def _summary(
    table: pd.DataFrame, whole: float, at: str, currency: str, population: "voi.Population | None"
) -> str:
    if whole == 0:
        return (
            f"At {at} the same strategy is best in every draw, so no information would change the decision."
        )
    everyone = f" ({money(population.value(whole), currency)} for the whole population)" if population else ""
    opening = (
        "The expected value of partial perfect information (EVPPI) is the most that research on a parameter "
        f"could be worth. At {at}, learning everything is worth "
        f"{money(whole, currency)} per person{everyone}."
    )
    first = table.iloc[0]
    if first["evppi"] <= 2 * first["se"]:
        return f"{opening} No parameter alone has a value clearly above its Monte Carlo error."
    return (
        f"{opening} The most valuable single parameter is {table.index[0]}, at "
        f"{money(first['evppi'], currency)} (standard error {money(first['se'], currency)}), "
        f"or {first['share_of_evpi']:.0%} of that."
    )


def _table(
    caption: str, table: pd.DataFrame, rows: str, population: "voi.Population | None", note: str
) -> Table:
    frame = table.set_axis(["EVPPI", "SE", "Share of EVPI"], axis=1).rename_axis(rows)
    if population is not None:
        frame["Population EVPPI"] = population.value(frame["EVPPI"])
    formats: dict[str, Format] = dict.fromkeys(frame.columns, "money")
    return Table(caption, frame, formats | {"Share of EVPI": "percent"}, note)


def _for_design(cost: float | Mapping[str, float] | None, name: str) -> float:
    assert cost is not None
    return cost[name] if isinstance(cost, Mapping) else cost


def _advice(best: pd.DataFrame, currency: str) -> str:
    name = best["enbs"].idxmax()
    row = best.loc[name]
    if row["size"] == 0:
        return "No study of these sizes is expected to be worth its cost."
    return (
        f"The best study is {name}, with {row['size']:,} people in each arm: it is expected to be worth "
        f"{money(row['enbs'], currency)} more than it costs."
    ) + " That is the largest size tried, so a larger study may be better still." * bool(row["at_limit"])


def _best_sizes(best: pd.DataFrame, population: "voi.Population") -> Table:
    formats: dict[str, Format] = {
        "Best size": "integer",
        "Net benefit": "money",
        "SE": "money",
        "Nearly best from": "integer",
        "Nearly best to": "integer",
    }
    frame = best.drop(columns="at_limit").set_axis(list(formats), axis=1).rename_axis("Design")
    note = f"Sizes are people in each arm; those nearly best reach 95% of the net benefit. {population}."
    return Table("The best sample size of each design", frame, formats, note)


def _assurance(name: str, table: pd.DataFrame) -> Table:
    frame = table.set_axis(["Assurance", "Assurance SE", "Power", "Power SE"], axis=1)
    note = (
        "The probability of a difference between the arms that is significant at 5%, two-sided. Assurance "
        "averages over the uncertainty in the parameters; power takes them at their means."
    )
    formats: dict[str, Format] = dict.fromkeys(frame.columns, "probability")
    return Table(f"Assurance and power: {name}", frame.rename_axis("People in each arm"), formats, note)
