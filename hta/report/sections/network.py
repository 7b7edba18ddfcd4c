"""The report's account of a network meta-analysis."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ... import network as tables
from ...core.draws import element_names
from ...statistical.fitted import evidence_of, fit_behind
from ...statistical.fitting import Fit, fit
from ...statistical.network.evidence import Network
from ...statistical.network.summaries import draws_of, summary
from ..appraisal import Analysis, Appraisal
from ..document import Block, Figure, Format, Section, Table
from ..plots import network as plots

LARGEST_LEAGUE = 8
LIKELIHOODS = {
    "normal": "a normal likelihood",
    "logit": "a binomial likelihood and the logit link",
    "cloglog": "a binomial likelihood and the complementary log-log link",
    "poisson": "a Poisson likelihood and the log link",
}
WEIGHTINGS = {
    "heterogeneity": "A study of weight w has the between-study variance tau² / w and its whole likelihood.",
    "likelihood": "The likelihood of a study of weight w is raised to the power w.",
}
SUMMARY = {
    "mean": "Mean",
    "se": "Monte Carlo error",
    "sd": "SD",
    "median": "Median",
    "lower": "2.5%",
    "upper": "97.5%",
}
FIT = {
    "residual_deviance": "Residual deviance",
    "se": "Monte Carlo error",
    "data_points": "Data points",
    "pD": "pD",
    "DIC": "DIC",
}
FIT_NOTE = "A good fit has a residual deviance near the number of data points. pD uses mean fitted values."


def model_section(fitted: Fit, result: Appraisal) -> Section:
    """The model, the pooled effects, ranks, and goodness of fit."""
    network = fitted.evidence
    # The study's own draws may have weights. They serve unless they have been changed or renamed.
    intact = all(name in result.theta and fit_behind(result.theta[name]) is fitted for name in fitted.theta)
    theta = result.theta if intact else fitted.theta
    name, is_network = network.name, len(network.treatments) > 2
    blocks: list[Block] = [_description(network)]
    if is_network:
        caption = "The network. Lines give the number of studies that compare two treatments directly."
        blocks.append(Figure(caption, lambda ax: plots.network_graph(fitted.theta, ax=ax), 4.5))
    blocks += _weights(network)
    if network.consistent:
        blocks += _effects(network, theta)
    if network.consistent and is_network:
        blocks += _league_and_ranks(network, theta)
    blocks += _other_parameters(network, theta)
    blocks.append(_fit_table("Goodness of fit", {"This model": tables.model_fit(theta, name=name)}))
    return Section(
        _title("Network meta-analysis" if is_network else "Meta-analysis", network), blocks, kind="methods"
    )


def inconsistency(name: str | None = None) -> Analysis:
    """Node splits and unrelated mean effects for the study's network, or for the one called `name`."""

    def section(result: Appraisal) -> Section:
        network = evidence_of(result.theta, Network, name)
        splits = tables.node_splits(result.theta, seed=result.seed, name=name)
        title = _title("Direct and indirect evidence", network)
        if splits.empty:
            return Section(title, ["No comparison has both direct and indirect evidence."])
        splits.index = pd.Index([f"{a} against {b}" for a, b in splits.index], name="Comparison")
        shown = {
            "direct": "Direct",
            "direct_sd": "Direct SD",
            "indirect": "Indirect",
            "indirect_sd": "Indirect SD",
        }
        shown |= {"omega": "Difference", "omega_sd": "Difference SD", "p": "p"}
        unrelated = fit(tables.unrelated_mean_effects(result.theta, name=name), seed=result.seed)
        fits = {"Consistency": result.theta, "Unrelated mean effects": unrelated}
        note = "p is twice the smaller tail probability of the difference. Such checks have little power."
        return Section(
            title,
            [
                f"Of {len(splits)} comparisons with both kinds of evidence, {(splits['p'] < 0.05).sum()} "
                "show a difference with p below 0.05.",
                Table(f"Node splits: {network.measure}", _renamed(splits, shown), {"p": "probability"}, note),
                _fit_table(
                    "Fit with and without consistency",
                    {label: tables.model_fit(theta, name=network.name) for label, theta in fits.items()},
                ),
            ],
        )

    return section


def _title(title: str, network: Network) -> str:
    return f"{title}: {network.name}" if network.name else title


def _renamed(table: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    return table[list(columns)].rename(columns=columns).rename_axis(columns=None)


def _description(network: Network) -> str:
    priors, studies = network.priors, len(network.studies)
    effects = {
        f"Normal({mean:g}, sd {sd:.4g})"
        for mean, sd in zip(priors.effect_mean, priors.effect_sd, strict=True)
    }
    parts = [
        f"{studies:,} {'study' if studies == 1 else 'studies'} of {len(network.treatments)} treatments, "
        f"pooled with {'random' if network.random else 'fixed'} effects and {LIKELIHOODS[network.family]}. "
        f"Each effect is a {network.measure} against {network.treatments[0]}, "
        f"with the prior {' or '.join(sorted(effects))}."
    ]
    if network.random:
        cut = ", cut at 0" * (priors.tau.support[0] < 0)
        parts.append(f"The between-study standard deviation, tau, has the prior {priors.tau!r}{cut}.")
    parts += [f"Effects are those at {name} = {centre:.4g}." for name, centre in network.centres.items()]
    if biased := len(network.arms.biased):
        parts.append(f"A stated bias, with its uncertainty, is taken out of {biased:,} of the results.")
    parts += [f"Study {study} is left out: {reason}." for study, reason in network.left_out.items()]
    return " ".join(parts)


def _weights(network: Network) -> Iterator[Block]:
    if (network.weights != 1).any():
        grades = ", ".join(f"{rating} {weight:g}" for rating, weight in network.grades.items())
        note = WEIGHTINGS[network.weighting] + f" Ratings became weights as follows: {grades}." * bool(grades)
        table = pd.DataFrame({"Weight": network.weights}, network.studies.astype(str).rename("Study"))
        yield Table("Quality weights", table, note=note)


def _effects(network: Network, theta: Any) -> Iterator[Block]:
    heading = f"{network.shown_measure.capitalize()} against {network.treatments[0]}"
    for predictive in (False, True)[: 1 + network.predictive]:
        table = _renamed(tables.relative_effects(theta, predictive=predictive, name=network.name), SUMMARY)
        yield Table(
            heading + " in a new study" * predictive, table.rename(index=str).rename_axis("Treatment")
        )
    rows = plots.forest_rows(theta, name=network.name)
    caption = f"{heading}: posterior medians and 95% intervals."
    caption += " Squares are the studies' own unadjusted results." * bool((rows["kind"] == "study").any())
    yield Figure(caption, lambda ax: plots.forest(theta, name=network.name, ax=ax), plots.forest_height(rows))


def _league_and_ranks(network: Network, theta: Any) -> Iterator[Block]:
    if len(network.treatments) <= LARGEST_LEAGUE:
        league = tables.league_table(theta, name=network.name)[["median", "lower", "upper"]]
        cells = league.apply(lambda row: plots.interval_text(*row, ratio=network.is_ratio), axis=1)
        square = cells.unstack().reindex(index=network.treatments, columns=network.treatments).fillna("")
        caption = (
            f"League table: {network.shown_measure} of the row against the column (median, 95% interval)"
        )
        yield Table(
            caption, square.rename(index=str, columns=str).rename_axis(index="Treatment", columns=None)
        )
    options: dict[str, Any] = {"better": network.better or "lower", "name": network.name}
    shown = {"probability_best": "Probability of rank 1", "probability_best_se": "Monte Carlo error"}
    shown |= {"mean_rank": "Mean rank", "lower": "2.5%", "upper": "97.5%", "sucra": "SUCRA"}
    table = _renamed(tables.rank_table(theta, **options), shown).rename(index=str).rename_axis("Treatment")
    formats: dict[str, Format] = dict.fromkeys(
        ["Probability of rank 1", "Monte Carlo error", "SUCRA"], "probability"
    )
    note = "Ranks concern this outcome alone: they ignore costs and the size of the differences."
    note += " The study does not say which direction is better." * (network.better is None)
    yield Table(f"Ranks, with {options['better']} {network.shown_measure}s first", table, formats, note)
    height = plots.ranks_height(len(table))
    yield Figure("The probability of each rank", lambda ax: plots.ranks(theta, ax=ax, **options), height)


def _other_parameters(network: Network, theta: Any) -> Iterator[Block]:
    parts = []
    for variable in ("d_direct", "tau", "beta", "omega"):
        if network.variable(variable) in theta:
            draws = draws_of(theta, network, variable)
            parts.append(summary(draws, 0.95).set_axis(element_names(str(draws.name), draws)))
    if parts:
        table = _renamed(pd.concat(parts), SUMMARY).rename_axis("Parameter")
        yield Table(f"Other parameters, on the scale of the {network.measure}", table)


def _fit_table(caption: str, fits: dict[str, pd.Series]) -> Table:
    table = _renamed(pd.DataFrame(fits).T, FIT).rename_axis("Model")
    return Table(caption, table, {"Data points": "integer"}, FIT_NOTE)
