"""The reference case, severity, equal-value life years, prices and budget impact."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ... import agency
from ...agency.equal_value import US_POPULATION_UTILITY
from ...agency.reference_case import DEPARTS, UNKNOWN
from ...agency.shortfall import Mortality, Norms, Sex
from ...core.discount import Discount, Rate
from ...core.errors import InputError
from ...core.psa import PSA
from ...decision.acceptability import ceac
from ...decision.increments import pairwise
from ...decision.net_benefit import net_benefit
from ..appraisal import Analysis, Appraisal
from ..document import Block, Figure, Section, Table
from ..formats import money, show
from ..plots import agency as plots
from .sensitivity import economics_of
from .side_by_side import Columns, at, capital, headed, in_words


def reference_case(result: Appraisal) -> Section:
    """Where the study follows its `reference_case`, and where it departs from it."""
    preset = result.reference_case
    if not isinstance(preset, agency.ReferenceCase):
        raise InputError(f"reference_case must be a preset such as hta.agency.NICE, not {preset!r}.")
    table = preset.check(result.psa, result.wtp, currency=result.currency, effect_unit=result.effect_unit)
    departures, unknown = (table[table["status"] == status] for status in (DEPARTS, UNKNOWN))
    found = [f"the {row.Index} is {row.study}, not {row.reference}" for row in departures.itertuples()]
    words = f"The study was checked against the preset for {preset.document}, dated {preset.dated}. "
    words += f"It departs from it: {'; '.join(found)}." if found else "No departure was found."
    if len(unknown):
        words += f" The {in_words(unknown.index)} could not be checked."
    headings = {"reference": preset.name, "study": "This study", "status": "Status", "source": "Source"}
    columns: Columns = {name: (heading, "text") for name, heading in headings.items()}
    note = (
        "Discount rates are those that the models applied at the start. Check the agency's current guidance."
    )
    shown = headed(
        f"The study against the {preset.name} reference case", table.rename(capital), columns, note
    )
    return Section("Reference case", [words, shown])


def severity(
    life_table: Mortality,
    norms: Norms,
    age: float,
    sex: Sex = None,
    *,
    utility: Hashable | None = None,
    discount: Discount | Rate = 0.035,
) -> Analysis:
    """The comparator's QALY shortfall, NICE's weight, and results with it. See `hta.agency.severity`."""

    def analyse(result: Appraisal) -> Section:
        _require_qalys(result, "The severity weight")
        found = agency.severity(
            result.psa,
            life_table,
            norms,
            age,
            sex,
            utility=utility,
            discount=discount,
            comparator=result.comparator,
        )
        words = (
            f"At age {age:g} the general population expects {found.general:.2f} discounted QALYs. With "
            f"{found.comparator}, patients expect {found.with_condition:.2f}. The shortfall of "
            f"{found.absolute:.2f} QALYs, or {found.proportional:.1%}, gives a weight of {found.weight:g}."
        )
        if result.psa.draws > 1:
            words += f" That weight applies in {found.probabilities[found.weight]:.1%} of draws."
        columns: Columns = {
            "general": ("General population", "effect"),
            "with_condition": ("With the condition", "effect"),
            "absolute": ("Absolute shortfall", "effect"),
            "se": ("SE", "effect"),
            "proportional": ("Proportional shortfall", "percent"),
            "weight": ("Weight", "number"),
        }
        row = pd.DataFrame([{name: getattr(found, name) for name in columns}], [found.comparator])
        note = "The weight is 1.2 from a shortfall of 12 QALYs or 85%, and 1.7 from 18 or 95%."
        blocks: list[Block] = [
            words,
            headed("QALY shortfall", row.rename_axis("current care"), columns, note),
        ]
        if found.weight > 1 and len(result.psa.strategies) > 1:
            psa = agency.weighted(result.psa, found.weight)
            blocks += [_choices(result, psa), _against_comparator(result, psa, "weighted QALY")]
        return Section("Severity", blocks)

    return analyse


def equal_value_life_years(*, utility: float = US_POPULATION_UTILITY, by_cycle: bool = True) -> Analysis:
    """Results in equal-value life years. Totals are used for a finished PSA, or if not `by_cycle`."""

    def analyse(result: Appraisal) -> Section:
        _require_qalys(result, "The equal-value life year")
        words = (
            f"An equal-value life year (evLY) counts all life gained over {result.comparator} at a "
            f"utility of {utility:g}, whatever the patient's health; other time counts as in a QALY. "
        )
        if by_cycle and result.economics is not None:
            psa = agency.equal_value_life_years(
                result.economics, result.psa, comparator=result.comparator, utility=utility
            )
            words += "It is computed cycle by cycle."
        else:
            psa = agency.equal_value_from_totals(result.psa, comparator=result.comparator, utility=utility)
            words += "It is approximated from lifetime totals, as if mean utility were the same at all times."
        return Section("Equal-value life years", [words, _against_comparator(result, psa, "evLY")])

    return analyse


def price(
    parameter: str | None = None,
    *,
    strategy: str | None = None,
    units: Any = None,
    current: float | None = None,
    weight: float = 1.0,
) -> Analysis:
    """The highest cost-effective price at each of the study's thresholds.

    Name the `parameter` that holds the price. For a finished PSA, give instead the `strategy`, its discounted
    `units` for each patient and the `current` unit price in its costs. `weight` is a severity weight.
    """
    if (parameter is None) == (units is None) or (parameter is None and None in (strategy, current)):
        raise InputError(
            "Name the parameter that holds the price, or else give strategy=, units= and current=."
        )

    def analyse(result: Appraisal) -> Section:
        wtp, psa = weight * np.array(result.wtp), result.psa
        if parameter is not None:
            table = agency.highest_price(economics_of(result), psa, parameter, wtp, strategy=strategy)
        else:
            assert strategy is not None and current is not None
            table = agency.highest_unit_price(psa, strategy, wtp, units=_of(units, result), current=current)
        name, first = table.attrs["strategy"], table.iloc[0]
        where = at(result, result.wtp[0]) + f", with a severity weight of {weight:g}" * (weight != 1)
        if np.isfinite(first["price"]):
            words = f"{name} is the best choice up to a price of {money(first['price'], result.currency)}."
        elif np.isnan(first["price"]):
            words = f"no price makes {name} the best choice, even 0: {first['against']} is better."
        else:
            words = f"{name} is the best choice at any price."
        words = (
            f"{capital(where)}, {words} The analysis uses {money(table.attrs['current'], result.currency)}."
        )
        shown = table.assign(
            price=[x if np.isfinite(x) else "none" if np.isnan(x) else "any" for x in table["price"]],
            discount=table["discount"].where(np.isfinite(table["discount"])).clip(lower=0),
        ).set_axis(pd.Index([money(k, result.currency) for k in result.wtp], name="threshold"))
        columns: Columns = {
            "price": ("Highest price", "money"),
            "se": ("SE", "money"),
            "discount": ("Discount needed", "percent"),
            "against": ("Set by", "text"),
        }
        note = "At this price the strategy's expected net benefit equals that of its closest rival."
        return Section(
            "Highest cost-effective price", [words, headed(f"Highest price of {name}", shown, columns, note)]
        )

    return analyse


def budget_impact(
    *,
    uptake: Mapping[str, Any],
    starting: Any = None,
    treated: Any = None,
    current: Mapping[str, Any] | None = None,
    costs: Mapping[str, Any] | None = None,
    years: int = 5,
    limit: float | None = None,
) -> Analysis:
    """The budget impact, with the arguments of `hta.agency.budget_impact`.

    Any yearly value may be a function of the parameters, such as `lambda p: p.incidence * 56e6`. By default
    the costs are the model's own, and everyone is currently on the comparator.
    """
    if costs is None and starting is None:
        raise InputError(
            "The model's costs follow a cohort from its start. Give starting=, or your own costs=."
        )

    def analyse(result: Appraisal) -> Section:
        table = agency.budget_impact(
            agency.yearly_costs(economics_of(result), result.psa, years=years)
            if costs is None
            else _of(costs, result),
            uptake=_of(uptake, result),
            starting=_of(starting, result),
            treated=_of(treated, result),
            current=_of(current or {result.comparator: 1.0}, result),
            years=years,
            limit=limit,
        )
        total, sums = table.iloc[-1], partial(money, currency=result.currency)
        change = "raises" if total["impact"] >= 0 else "lowers"
        words = f"Over {years} years, the uptake of {in_words(uptake)} {change} spending by "
        words += sums(abs(total["impact"]))
        uncertain = total["lower"] < total["upper"]
        words += (
            f" (95% interval of the change: {sums(total['lower'])} to {sums(total['upper'])})."
            if uncertain
            else "."
        )
        if limit is not None and "probability_above" in table:
            chance = show(total["probability_above"], "probability")
            words += f" The probability that it passes {sums(limit)} in some year is {chance}."
        columns: Columns = {
            "patients": ("Patients treated" if starting is None else "Patients starting", "integer"),
            "cost_without": ("Spending without", "money"),
            "cost_with": ("Spending with", "money"),
            "impact": ("Impact", "money"),
            "se": ("SE", "money"),
            "lower": ("2.5%", "money"),
            "upper": ("97.5%", "money"),
            "probability_above": ("Probability above limit", "probability"),
        }
        note = f"Costs are not discounted. Patients are those on {in_words(uptake)}. SE: Monte Carlo error."
        figure = Figure(
            "Extra spending in each year" + ", with 95% intervals" * bool(uncertain),
            lambda ax: plots.budget_impact(table, currency=result.currency, ax=ax),
            3.2,
        )
        return Section(
            "Budget impact",
            [words, headed("Budget impact by year", table.rename(str), columns, note), figure],
        )

    return analyse


def _of(value: Any, result: Appraisal) -> Any:
    """A value, or a dict of values, with each function of the parameters applied."""
    if isinstance(value, Mapping):
        return {name: _of(each, result) for name, each in value.items()}
    return value(result.theta) if callable(value) else value


def _require_qalys(result: Appraisal, what: str) -> None:
    if result.effect_unit.casefold() != "qaly":
        raise InputError(
            f"{what} is defined for QALYs, but this study's effect unit is {result.effect_unit!r}."
        )


def _choices(result: Appraisal, psa: PSA) -> str:
    best = net_benefit(psa, result.wtp)["estimate"].values.argmax(axis=1)
    chances = ceac(psa, result.wtp)["estimate"].values if psa.draws > 1 else None
    parts = [
        f"{psa.strategies[i]} {at(result, k)}"
        + ("" if chances is None else f" (probability {show(chances[row, i], 'probability')})")
        for row, (k, i) in enumerate(zip(result.wtp, best, strict=True))
    ]
    return f"With the weight, the best strategy is {in_words(parts)}. The rest of this report is unweighted."


def _against_comparator(result: Appraisal, psa: PSA, unit: str) -> Table:
    ours, plain = pairwise(psa, result.comparator), pairwise(result.psa, result.comparator)

    def ratio(table: pd.DataFrame) -> pd.Series:
        return table["icer"].astype(object).where(table["dominance"] == "trade-off", table["dominance"])

    frame = ours.assign(qalys=plain["incremental_effect"], per_qaly=ratio(plain), per_unit=ratio(ours))
    columns: Columns = {
        "incremental_cost": ("Extra cost", "money"),
        "qalys": ("Extra QALYs", "effect"),
        "per_qaly": ("Cost per QALY", "money"),
        "incremental_effect": (f"Extra {unit}s", "effect"),
        "per_unit": (f"Cost per {unit}", "money"),
        "icer_se": ("SE", "money"),
    }
    note = "Where a strategy is cheaper and less effective, the ratio is the saving for each unit given up."
    cheaper = ((ours["incremental_cost"] < 0) & (ours["dominance"] == "trade-off")).any()
    return headed(f"Results in {unit}s against {result.comparator}", frame, columns, note * bool(cheaper))
