"""The order of a report's sections, its notes, and what the CHEERS checklist points to."""

import warnings

import pytest

import hta
from hta.report.document import Section


def economics(p):
    return {"Old": hta.Outcome(), "New": hta.Outcome(cost=100, effect=p.gain)}


def report(*sections):
    study = hta.Study(evidence={"gain": [0.1, 0.3, 0.2]}, economics=economics, wtp=1_000, sections=sections)
    return study.run().report


def own(title, **fields):
    return lambda result: Section(title, ["Words."], **fields)


def test_sections_come_in_order_with_the_appendices_last():
    titles = [section.title for section in report(own("Extra", appendix=True), own("Mine")).sections]
    assert titles == [
        "Decision",
        "Results",
        "Decision uncertainty",
        "Mine",
        "Extra",
        "Parameters",
        "Convergence of the probabilistic analysis",
        "Validation of the model",
        "CHEERS 2022 checklist",
    ]


def test_the_checklist_goes_by_a_sections_kind_and_not_by_its_title():
    checklist = report(own("By age", kind="subgroups"), own("Why there are no subgroups")).sections[-1]
    answers = checklist.blocks[0].frame["Reported"]
    assert answers[18] == "See “By age”."
    assert answers[24] == "See “Decision uncertainty”."


@pytest.mark.parametrize("asked", [hta.sections.validation(), own("Our checks", kind="validation")])
def test_a_requested_validation_takes_the_place_of_the_usual_one(asked):
    assert [section.kind for section in report(asked).sections].count("validation") == 1


def test_an_unknown_kind_is_refused():
    with pytest.raises(hta.InputError, match="Did you mean 'subgroups'"):
        Section("By age", [], kind="subgroup")


@pytest.mark.parametrize("appendix", [False, True])
def test_a_warning_is_noted_in_its_section_and_one_from_an_appendix_on_the_first_page_too(appendix):
    def doubtful(result):
        warnings.warn("Take care.", hta.ModelWarning, stacklevel=1)
        return Section("Doubtful", [], appendix=appendix)

    with pytest.warns(hta.ModelWarning, match="Take care"):
        noted = [each.title for each in report(doubtful).sections if "Note: Take care." in each.blocks]
    assert noted == (["Decision", "Doubtful"] if appendix else ["Doubtful"])


def test_an_unstable_mean_gives_way_to_the_median():
    theta = hta.combine(
        {"ratio": hta.dist.lognormal(median=26, sigma=3), "cost": hta.dist.gamma(mean=9, se=9)}
    )
    result = hta.Study(evidence=theta, economics=lambda p: {"A": hta.Outcome(p.cost, 1)}, wtp=1).run()
    table = next(each for each in result.report.sections if each.title == "Parameters").blocks[0].frame
    assert table["Mean"].isna().to_dict() == {"ratio": True, "cost": False}
    assert table.loc["ratio", "Median"] == pytest.approx(float(theta["ratio"].median()), rel=0.01)
