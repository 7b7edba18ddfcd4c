from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure as Canvas

import hta
from hta import voi
from hta.report.document import Figure, Table
from tests.uncertainty.voi.problems import psa_of

NAME = "_a $\\frac$ <b>"


def section(analysis, psa, wtp=1):
    """The blocks of a section, once each figure has been drawn."""
    blocks = analysis(hta.Study(psa=psa, wtp=wtp).run()).blocks
    for block in blocks:
        if isinstance(block, Figure):
            block.draw(Canvas().subplots()).figure.draw_without_rendering()
    kinds = {"text": str, "tables": Table, "figures": Figure}
    return SimpleNamespace(**{key: [b for b in blocks if isinstance(b, kind)] for key, kind in kinds.items()})


@pytest.fixture(scope="module")
def psa():
    x, y = np.random.default_rng(1).standard_normal((2, 2_000))
    return psa_of(x + 3 * y, {"x": x, NAME: y, "fixed": 0 * x})


def test_the_default_section_ranks_what_varies(psa):
    found = section(hta.sections.value_of_information(), psa)
    ranking = found.tables[0].frame
    assert ranking["EVPPI"].to_dict() == voi.ranking(psa, 1)["evppi"].drop("fixed").to_dict()
    assert f"most valuable single parameter is {NAME}" in found.text[0]
    assert len(found.figures) == 2


@pytest.mark.parametrize(
    ("draws", "spread", "words"),
    [(1, 1, "at least 50"), (100, 0, "constant"), (100, 1, "best in every draw")],
)
def test_the_section_says_when_there_is_nothing_to_rank(draws, spread, words):
    x = spread * np.random.default_rng(1).random(draws)
    assert words in section(hta.sections.value_of_information(), psa_of(1 + x, {"x": x})).text[0]


@pytest.mark.parametrize(("cost", "words"), [(10, "The best study is"), (1e9, "No study")])
def test_research_design(psa, cost, words):
    population = voi.Population(1_000, 5, discount=0)
    analysis = hta.sections.research_design(
        voi.normal(0, NAME, sd=3), [5, 50, 500], population=population, fixed_cost=cost, cost_per_person=5
    )
    found = section(analysis, psa)
    assert found.text[1].startswith(words)
    assert found.tables[1].frame["Best size"].item() == (50 if cost == 10 else 0)
    assert len(found.tables) == 3
    with pytest.raises(hta.InputError, match="together"):
        hta.sections.research_design(voi.binary("x"), [5], population=population)


def test_plots_show_the_numbers_they_are_given(psa):
    curve = hta.evppi(psa, "x", [2, 1])
    assert hta.plots.evppi(curve).lines[1].get_ydata().tolist() == curve["estimate"].values[::-1].tolist()
    table = voi.ranking(psa, 1)
    assert [bar.get_width() for bar in hta.plots.evppi_ranking(table).patches] == table["evppi"].tolist()
    values = hta.evsi(psa, voi.normal("x", sd=1), [1, 10], [1, 2])
    assert hta.plots.evsi(values).lines[2].get_ydata().tolist() == values["estimate"][:, 1].values.tolist()
    with pytest.raises(hta.InputError, match="hta.voi.enbs"):
        hta.plots.enbs(values)


def test_the_evppi_plots_take_a_psa_as_the_evpi_plot_does(psa):
    direct = hta.plots.evppi(psa, parameters="x", wtp=2).lines[1].get_xydata()
    from_result = hta.plots.evppi(hta.evppi(psa, "x", np.linspace(0, 2, 201))).lines[1].get_xydata()
    assert direct.tolist() == from_result.tolist()
    bars = hta.plots.evppi_ranking(psa, wtp=1).patches
    assert [bar.get_width() for bar in bars] == voi.ranking(psa, 1)["evppi"].tolist()
    for call in (
        lambda: hta.plots.evppi(psa, "x"),
        lambda: hta.plots.evppi(hta.evppi(psa, "x", [1, 2]), wtp=1),
        lambda: hta.plots.evppi_ranking(psa),
        lambda: hta.plots.evppi_ranking(voi.ranking(psa, 1), wtp=1),
    ):
        with pytest.raises(hta.InputError, match="wtp="):
            call()


def test_sections_take_their_own_threshold(psa):
    design = voi.normal("x", sd=1)
    for make in hta.sections.value_of_information, partial(hta.sections.research_design, design, [5, 50]):
        own, from_study = section(make(wtp=2), psa).tables[0], section(make(), psa, wtp=2).tables[0]
        assert own.caption == from_study.caption
        assert own.frame.equals(from_study.frame)
