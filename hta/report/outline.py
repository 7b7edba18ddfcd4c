"""Which sections a report has, and in what order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from ..core.errors import InputError
from . import cheers
from .appraisal import Appraisal
from .document import Report, Section
from .notes import model_warnings
from .sections import decision, inputs, models, results, uncertainty


def build(result: Appraisal) -> Report:
    uncertain = result.psa.draws > 1
    compared = uncertain and len(result.psa.strategies) > 1
    notes = list(result.notes)

    def run(analyses: Iterable[Callable[[Appraisal], Section | None]]) -> list[Section]:
        """A warning is noted in the section that raised it; one from a check, on the first page."""
        sections = []
        for analysis in analyses:
            with model_warnings(notes) as raised:
                section = analysis(result)
            if section is not None:
                notes.extend(raised * section.appendix)
                sections.append(_noted(section, raised))
        return sections

    requested = run(partial(_requested, position) for position in range(len(result.analyses)))
    rest = [
        *run(
            [results.results, results.confidential, *[uncertainty.uncertainty] * compared, results.breakdown]
        ),
        *run(models.model_sections(result.theta)),
        *requested,
        *run([inputs.parameters, inputs.diagnostics, *[uncertainty.convergence] * compared]),
        *run(_checks(result, [section.title for section in requested])),
    ]
    present = [_noted(decision.decision(result), notes), *sorted(rest, key=lambda each: each.appendix)]
    draws = f"{result.psa.draws:,} draws" if uncertain else "Deterministic analysis"
    return Report(
        title=result.title,
        subtitle=f"{draws} · {len(result.psa.strategies)} strategies · comparator: {result.comparator}",
        marking=_marking(result),
        currency=result.currency,
        wtp=result.wtp[0],
        verdicts=decision.verdicts(result, decision.threshold_grid(result)),
        sections=[*present, cheers.checklist(result, present)],
    )


def _marking(result: Appraisal) -> str:
    if result.redacted:
        return "Redacted: every figure is at list values. Results at confidential values are withheld."
    return "" if result.at_list_values is None else "Confidential: results use confidential values."


def _noted(section: Section, notes: list[str]) -> Section:
    return replace(section, blocks=[*section.blocks, *(f"Note: {note}" for note in dict.fromkeys(notes))])


def _requested(position: int, result: Appraisal) -> Section:
    try:
        section = result.analyses[position](result)
    except InputError as error:
        error.add_note(f"This is in item {position + 1} of the study's sections.")
        raise
    if not isinstance(section, Section):
        raise InputError(
            f"Item {position + 1} of `sections` gave a {type(section).__name__}, not a Section. "
            "Call each one, as in hta.sections.tornado()."
        )
    return section


def _checks(result: Appraisal, requested: list[str]) -> Iterator[Callable[[Appraisal], Section | None]]:
    if result.reference_case is not None:
        from .sections.agency import reference_case

        yield reference_case
    if result.economics is not None:
        from .sections.noise import patient_noise
        from .sections.validation import TITLE, validation

        yield patient_noise
        if TITLE not in requested:
            yield validation()
