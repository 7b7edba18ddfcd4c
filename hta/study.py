"""One analysis, from evidence to report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from .core.arguments import choice, count, thresholds
from .core.errors import InputError, unknown
from .core.origin import Origin, attach, lasting_origin
from .core.psa import PSA
from .report import cheers, outline
from .report.appraisal import Analysis, Appraisal
from .report.document import Report
from .report.files import FORMATS, render_files
from .report.folder import publish
from .report.notes import model_warnings
from .report.sections.models import notes_on_models
from .report.terminal import summary

MAX_REPORTED_THRESHOLDS = 50


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """An evaluation, as `hta run` finds it in a script.

    Args:
        title: The report's title.
        wtp: One or more thresholds. The first is the headline.
        evidence: One source of parameters or a list of them: anything that `hta.combine` takes.
        economics: The economic function, as `hta.evaluate` takes it.
        psa: A finished PSA, in place of `evidence` and `economics`.
        currency: A symbol or code, for labels only.
        effect_unit: The unit of effect, in the singular.
        comparator: The strategy that increments are against; the first by default.
        draws: The total number of draws; by default as `hta.combine` chooses.
        seed: Fixes every random number of the study.
        description: The question and its context. A blank line starts a new paragraph.
        sections: Further analyses from `hta.sections`, or your own functions from a `Result` to a `Section`.
        reference_case: A preset from `hta.agency`. The report flags departures from it.
        confidential: Values that replace list values in `evidence`. A redacted run never uses them.
        cheers: Text for CHEERS 2022 items that the study cannot fill in itself, by item number or topic.
        formats: What to write beside the HTML report: any of "word", "excel" and "figures".
    """

    title: str = "Economic evaluation"
    wtp: float | Sequence[float]
    evidence: Any = None
    economics: Callable[..., Any] | None = None
    psa: PSA | None = None
    currency: str = "£"
    effect_unit: str = "QALY"
    comparator: str | None = None
    draws: int | None = None
    seed: int = 1
    description: str = ""
    sections: Sequence[Analysis] = ()
    reference_case: Any = None
    confidential: Mapping[str, float] = field(default_factory=dict)
    cheers: Mapping[int | str, str] = field(default_factory=dict)
    formats: Sequence[str] = ()

    def __post_init__(self) -> None:
        if thresholds(self.wtp).size > MAX_REPORTED_THRESHOLDS:
            raise InputError(
                f"A study reports at most {MAX_REPORTED_THRESHOLDS} thresholds; "
                "its curves cover those between."
            )
        count("seed", self.seed, least=0, most=2**63 - 1)
        if self.psa is None and not callable(self.economics):
            raise InputError("A study needs `economics`, a function of the parameters, or a finished `psa`.")
        if self.psa is not None:
            if not isinstance(self.psa, PSA):
                raise InputError(f"`psa` must be an hta.PSA, not {type(self.psa).__name__}.")
            if self.economics or self.evidence is not None or self.confidential or self.draws:
                raise InputError(
                    "A study with a finished `psa` takes no evidence, "
                    "economics, draws or confidential values."
                )
        if callable(self.sections) or not all(map(callable, self.sections)):
            raise InputError("`sections` must be a list such as [hta.sections.tornado()].")
        if isinstance(self.formats, str):
            raise InputError(f"`formats` must be a list, such as [{self.formats!r}].")
        for name in self.formats:
            choice("format", name, FORMATS)
        cheers.by_number(self.cheers)

    def run(self, *, redact: bool = False) -> "Result":
        """Draw the parameters and evaluate them. With `redact`, at list values only."""
        if redact and not self.confidential:
            raise InputError("There is nothing to redact: the study names no `confidential` values.")
        sources = list(self.evidence) if isinstance(self.evidence, list | tuple) else [self.evidence]
        sources = [source for source in sources if source is not None]
        confidential = {} if redact else dict(self.confidential)
        with model_warnings() as notes:
            psa, at_list = (self.psa, None) if self.psa is not None else self._evaluate(sources, confidential)
        return Result(
            psa=psa,
            wtp=list(dict.fromkeys(thresholds(self.wtp).tolist())),
            comparator=psa.strategies[psa.index(self.comparator, "comparator")],
            title=self.title,
            currency=self.currency,
            effect_unit=self.effect_unit,
            seed=self.seed,
            economics=self.economics,
            evidence=sources,
            description=self.description,
            analyses=self.sections,
            reference_case=self.reference_case,
            at_list_values=at_list,
            redacted=redact,
            cheers=self.cheers,
            formats=self.formats,
            notes=[*notes, *notes_on_models(psa.parameters)],
        )

    def _evaluate(self, sources: list[Any], confidential: Mapping[str, float]) -> tuple[PSA, PSA | None]:
        from .economic.evaluation import evaluate
        from .statistical.sources import combine

        assert self.economics is not None
        theta = (
            combine(*sources, draws=self.draws, seed=self.seed)
            if sources
            else xr.Dataset(coords={"draw": [0]})
        )
        at_list = evaluate(self.economics, theta)
        if not confidential:
            return at_list, None
        for name, value in confidential.items():
            if name not in theta.data_vars:
                raise InputError(
                    f"{unknown('parameter', name, theta.data_vars)} Give its list value in `evidence`."
                )
            theta = theta.assign({name: _confidential(theta[name], value)})
        return evaluate(self.economics, theta), at_list


def _confidential(at_list: xr.DataArray, value: float) -> xr.DataArray:
    """A parameter fixed at its confidential value. It keeps its meaning, but not its distribution."""
    listed = lasting_origin(at_list)
    origin = Origin(
        label=listed.label,
        unit=listed.unit,
        survival=listed.survival,
        trial=listed.trial,
        distribution="Fixed",
        source="Confidential",
    )
    return attach(xr.full_like(at_list, value, dtype=float), origin)


class Result(Appraisal):
    """A study that has run: its `psa`, its parameters `theta`, and its report."""

    @cached_property
    def report(self) -> Report:
        """Every section, computed once."""
        return outline.build(self)

    def write(self, folder: str | PathLike[str], *, formats: Sequence[str] = ()) -> None:
        """Write the report, `results.json` and the draws. Only `hta run` output can be verified."""
        publish(
            Path(folder),
            render_files(self, self.report, [*self.formats, *formats]),
            {"redacted": self.redacted},
        )

    def __repr__(self) -> str:
        return summary(self)
