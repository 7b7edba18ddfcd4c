"""Mean costs and effects: the incremental tables, and where the totals come from."""

from functools import partial

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from ...core.psa import PSA
from ...decision.increments import incremental, pairwise
from ...decision.net_benefit import net_benefit
from ..appraisal import Appraisal
from ..document import Block, Figure, Format, Section, Table
from ..plots import decision as plots
from ..plots.cohort import trace

TRACES_SHOWN = 4


def results(result: Appraisal) -> Section:
    psa, units = result.psa, {"currency": result.currency, "effect_unit": result.effect_unit}
    blocks: list[Block] = [incremental_table(result, psa, "Fully incremental analysis")]
    if len(psa.strategies) > 1:
        blocks += [_pairwise_table(result), _net_benefit_table(result)]
    if len(psa.strategies) > 2 or psa.draws == 1:
        blocks.append(
            Figure(
                "Mean costs and effects, and the efficiency frontier",
                lambda ax: plots.frontier(psa, ax=ax, **units),
            )
        )
    if psa.draws > 1:
        blocks.append(_spread_table(result))
    return Section("Results", blocks)


def confidential(result: Appraisal) -> Section | None:
    if result.at_list_values is None:
        return None
    words = (
        "Everywhere else this report uses the confidential values. These are the same draws at list values."
    )
    return Section(
        "Results at list values",
        [
            words,
            incremental_table(result, result.at_list_values, "Fully incremental analysis at list values"),
        ],
    )


def breakdown(result: Appraisal) -> Section | None:
    psa, effects = result.psa, f"{result.effect_unit}s"
    blocks: list[Block] = []
    means = psa.means()
    if "undiscounted_cost" in means and not means["undiscounted_cost"].equals(means["cost"]):
        names = {
            "undiscounted_cost": "Cost",
            "undiscounted_effect": effects,
            "undiscounted_life_years": "Life years",
        }
        frame = (
            means.filter(list(names)).rename(columns=names).rename_axis("Strategy").dropna(axis=1, how="all")
        )
        blocks.append(Table("Undiscounted totals", frame, _formats(frame)))
    parts: list[tuple[str, str, Format]] = [
        ("cost_by_component", "Cost by component", "money"),
        ("cost_by_state", "Cost by state", "money"),
        ("effect_by_state", f"{effects} by state", "effect"),
        ("life_years_by_state", "Life years by state", "effect"),
    ]
    for name, caption, kind in parts:
        if name in psa.averages:
            blocks.append(_parts_table(caption, psa.averages[name], kind))
        elif name in psa.details and psa.details.sizes["component"] > 1:
            values = psa.details[name].transpose("draw", ...)
            blocks.append(_parts_table(caption, values[0].copy(data=psa.sampling.mean(values.values)), kind))
    if "trace" in psa.averages:
        traced = psa.averages["trace"].dropna("strategy", how="all")["strategy"].values[:TRACES_SHOWN]
        blocks += [
            Figure(f"Mean share of people in each state: {name}", partial(_trace, psa, name), 2.6)
            for name in traced
        ]
    return Section("Where costs and effects arise", blocks) if blocks else None


def _trace(psa: PSA, strategy: str, ax: Axes) -> Axes:
    return trace(psa, strategy, ax=ax)


def incremental_table(result: Appraisal, psa: PSA, caption: str) -> Table:
    table, effects = incremental(psa), f"{result.effect_unit}s"
    status = [
        f"dominated by {row.dominated_by}" if row.status == "dominated" else row.status
        for row in table.itertuples()
    ]
    columns = {
        "Cost": table["cost"],
        **_life_years(result, psa.means(), "Life years"),
        effects: table["effect"],
        "Extra cost": table["incremental_cost"],
        f"Extra {effects}": table["incremental_effect"],
        "ICER": table["icer"],
        "Against": table["comparator"],
        "Status": status,
    }
    frame = pd.DataFrame(columns).sort_values("Cost", kind="stable").rename_axis("Strategy")
    note = (
        "Means, in order of cost. The ICER is the extra cost per "
        f"{result.effect_unit} gained over the previous strategy on the frontier."
    )
    return Table(caption, frame, _formats(frame), note)


def _pairwise_table(result: Appraisal) -> Table:
    table, means = pairwise(result.psa, result.comparator), result.psa.means()
    columns = {
        "Extra cost": table["incremental_cost"],
        **_life_years(result, (means - means.loc[result.comparator]).loc[table.index], "Extra life years"),
        f"Extra {result.effect_unit}s": table["incremental_effect"],
        "ICER": table["icer"].astype(object).where(table["dominance"] == "trade-off", table["dominance"]),
        **({"SE of ICER": table["icer_se"]} if result.psa.draws > 1 else {}),
        "Quadrant": table["quadrant"],
    }
    frame = pd.DataFrame(columns).rename_axis("Strategy")
    saves = (table["quadrant"] == "less costly, less effective").any()
    note = (
        "For a less costly, less effective strategy the ICER is "
        f"the saving per {result.effect_unit} lost: higher is better."
    )
    return Table(f"Each strategy against {result.comparator}", frame, _formats(frame), note * bool(saves))


def _net_benefit_table(result: Appraisal) -> Table:
    benefit = net_benefit(result.psa, result.wtp)["estimate"]
    extra = benefit - benefit.sel(strategy=result.comparator, drop=True)
    wtp = benefit["wtp"].where(benefit["wtp"] > 0)
    columns = {"NMB": benefit, "Extra NMB": extra, "NHB": benefit / wtp, "Extra NHB": extra / wtp}
    frame = xr.Dataset(columns).to_dataframe(["wtp", "strategy"]).rename_axis(["Threshold", "Strategy"])
    note = (
        "NMB: net monetary benefit. NHB: "
        f"net health benefit, in {result.effect_unit}s. Extra: over {result.comparator}."
    )
    formats: dict[str, Format] = {
        "Threshold": "money",
        "NMB": "money",
        "Extra NMB": "money",
        "NHB": "effect",
        "Extra NHB": "effect",
    }
    return Table("Expected net benefit", frame, formats, note)


def _spread_table(result: Appraisal) -> Table:
    psa = result.psa
    columns: dict[str, object] = {}
    for name, values in (("Cost", psa.cost.values), (f"{result.effect_unit}s", psa.effect.values)):
        lower, upper = psa.sampling.quantile(values, [0.025, 0.975])
        columns |= {f"{name}, 2.5%": lower, f"{name}, 97.5%": upper, f"{name}, SE": psa.sampling.se(values)}
    frame = pd.DataFrame(columns, pd.Index(psa.strategies, name="Strategy"))
    return Table(
        "95% credible intervals, and Monte Carlo standard errors of the means", frame, _formats(frame)
    )


def _life_years(result: Appraisal, means: pd.DataFrame, heading: str) -> dict[str, pd.Series]:
    known = "life_years" in means and means["life_years"].notna().any()
    return {heading: means["life_years"]} if known and "life" not in result.effect_unit.lower() else {}


def _formats(frame: pd.DataFrame) -> dict[str, Format]:
    return {name: "money" if "cost" in name.lower() or "ICER" in name else "effect" for name in frame.columns}


def _parts_table(caption: str, values: xr.DataArray, kind: Format) -> Table:
    (part,) = set(values.dims) - {"strategy"}
    frame = values.transpose(part, "strategy").to_pandas().rename_axis(str(part).capitalize())
    frame = frame[frame.fillna(0).ne(0).any(axis=1)]
    total = frame.sum(min_count=1).to_frame("Total").T
    frame = pd.concat([frame, total]).rename_axis(frame.index.name)
    return Table(caption, frame, dict.fromkeys(frame.columns, kind))
