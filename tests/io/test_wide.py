"""A wide PSA as people save it: the clean file's result, or a message that names the cause."""

# ruff: noqa: E501  (one file to a line reads best)

import numpy as np
import pytest

import hta

A, B = "Usual care", "Test & treat (10 mg)"

ARRANGEMENTS = {
    "plain": lambda s: [s.header, *s.rows],
    "unnamed index": lambda s: [["", *s.header], *s.numbered],
    "index from zero": lambda s: [["Unnamed: 0", *s.header], *([i, *r] for i, r in enumerate(s.rows))],
    "unknown counter": lambda s: [["Lauf", *s.header], *s.numbered],
    "titles": lambda s: [["PSA results"], ["Model v2.1, 2026"], [], s.header, *s.rows],
    "settings above": lambda s: [["Draws", 30], ["Threshold", 20000], ["Author", "Team"], s.header, *s.rows],
    "offset": lambda s: [[], [], *(["", "", *row] for row in [s.header, *s.rows])],
    "empty columns": lambda s: [[*row[:2], "", *row[2:], "", ""] for row in [s.header, *s.rows]],
    "empty rows": lambda s: [s.header, [], *s.rows[:9], [""] * 5, *s.rows[9:], [], [" "]],
    "footer": lambda s: [s.header, *s.rows, [], ["Source: the model"], ["Run on", "4 May"]],
    "footer at once": lambda s: [s.header, *s.rows, ["End of report"]],
    "footer with a number": lambda s: [s.header, *s.rows, [], ["Threshold", 20000]],
    "mean above": lambda s: [["Sim", *s.header], ["Mean", *s.mean], *s.numbered],
    "mean above the header": lambda s: [["Mean", *s.mean], ["Sim", *s.header], *s.numbered],
    "statistics above": lambda s: [["", *s.header], ["Deterministic", *s.rows[3]], ["PSA mean", *s.mean], ["Std. Dev.", *s.sd], [], *s.numbered],
    "statistics below": lambda s: [["Run", *s.header], *s.numbered, [], ["Average", *s.mean], ["2.5%", *s.sd], ["97.5%", *s.sd], ["95% CI lower", *s.sd]],
    "statistics in a spare column": lambda s: [["", *s.header], *(["", *r] for r in s.rows), ["Mean:", *s.mean], ["SD", *s.sd]],
    "statistics labelled on the right": lambda s: [*([*r, ""] for r in [s.header, *s.rows]), [*s.mean, "Mean"], [*s.sd, "SD"]],
    "statistics under a heading": lambda s: [["Run", *s.header], *s.numbered, [], ["Summary"], ["", *s.header], ["Mean", *s.mean]],
    "label in a cost column": lambda s: [s.header, *s.rows, ["Total", *s.mean[1:]]],
    "named draws": lambda s: [["Sim", *s.header], *([f"sim {r[0]}", *r[1:]] for r in s.numbered), ["SD", *s.sd]],
    "unlabelled mean above": lambda s: [s.header, s.mean, *s.rows],
    "unlabelled rounded mean": lambda s: [s.header, *s.rows, np.round(s.mean, 2).tolist()],
    "unlabelled mean and sd": lambda s: [s.header, *s.rows, [], s.mean, s.sd],
    "unlabelled mean and sd above": lambda s: [s.header, s.mean, s.sd, *s.rows],
    "unlabelled total": lambda s: [s.header, *s.rows, np.sum(s.rows, axis=0).tolist()],
    "mean in another language": lambda s: [["Nr", *s.header], ["Mittelwert", *s.mean], *s.numbered],
    "mean as draw zero": lambda s: [["Sim", *s.header], [0, *s.mean], *s.numbered],
    "results table above": lambda s: [["Strategy", "Cost", "QALYs", "ICER", "NMB"], [A, 1, 2, 3, 4], [B, 5, 6, 7, 8], [], s.header, *s.rows],
    "table at the side": lambda s: [[*s.header, "", "Statistic", "Value"], [*s.rows[0], "", "Mean", 3.5], [*s.rows[1], "", "SD", 1], *([*r, "", "", ""] for r in s.rows[2:])],
    "table at the left": lambda s: [["", "", "", *s.header], ["Mean", 3.5, "", *s.rows[0]], *(["", "", "", *r] for r in s.rows[1:])],
    "units": lambda s: [s.header, ["£", "£", "QALYs", "QALYs", ""], *s.rows],
    "header repeated": lambda s: [s.header, *s.rows[:12], s.header, *s.rows[12:]],
    "measures above strategies": lambda s: [["", "Costs", "", "QALYs", "", "Parameters"], ["Sim", A, B, A, B, "risk"], *s.numbered],
    "groups without one for parameters": lambda s: [["Title"], ["Sim", "Total cost (£)", "", "Total QALYs", "", ""], ["", A, B, A, B, "risk"], ["Mean", *s.mean], *s.numbered],
    "strategies above measures": lambda s: [[A, "", B, "", ""], ["Cost", "QALY", "Cost", "QALY", "risk"], *([r[0], r[2], r[1], r[3], r[4]] for r in s.rows)],
    "increments under their own group": lambda s: [["Costs", "", "QALYs", "", "Incremental", "", "Inputs"], [A, B, A, B, "Costs", "QALYs", "risk"], *([*r[:4], r[1] - r[0], r[3] - r[2], r[4]] for r in s.rows)],
    "mean of the draws before rounding": lambda s: [s.header, *s.rows, np.add(s.mean, [4e-4, 4e-4, 4e-6, 4e-6, 0]).tolist()],
    "results beside": lambda s: [[*s.header, "Incremental cost", "Incremental QALYs", "ICER", "NMB_B"], *([*r, r[1] - r[0], r[3] - r[2], "Dominant", r[0]] for r in s.rows)],
    "increments as a strategy": lambda s: [[*s.header, "cost_diff", "qaly_diff"], *([*r, r[1] - r[0], r[3] - r[2]] for r in s.rows)],
    "effects in another order": lambda s: [[r[i] for i in (0, 1, 3, 2, 4)] for r in [s.header, *s.rows]],
}  # fmt: skip


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_arrangements(s, save, arrangement):
    s.check(hta.read_psa(save(ARRANGEMENTS[arrangement](s))))


@pytest.mark.parametrize(
    ("cost", "effect"),
    [
        ("COST_{}", "Effect_{}"),
        (" Cost {} ", "QALYs {}"),
        ("Cost\n({})", "Effectiveness\n({})"),
        ("cost[{}]", "eff[{}]"),
        ("Costs: {}", "QALYs - {}"),
        ("{} total cost", "{} total QALYs"),
        ("{}_cost", "{}_qaly"),
        ("c.{}", "e.{}"),
        ("Cost (£) {}", "QALY {}"),
        ("Cost {} (USD)", "QALY {}"),
        ("Discounted cost {}", "Discounted QALYs {}"),
        ("cost{}", "effect{}"),
        ("cost_{}", "ly_{}"),
    ],
)
def test_spellings_of_the_header(s, cost, effect):
    header = [pattern.format(name) for pattern in (cost, effect) for name in s.strategies]
    s.check(hta.read_psa(s.csv([[*header, "risk"], *s.rows])))


@pytest.mark.parametrize(
    "names",
    [["<b>", "=1+1"], ["A", "a"], ["(a) or (b)", "A (10 mg)"], ["0.50", "01"], ["Total hip", "Delta arm"],
     ["None", "NA"], ["Dépistage", "筛查"], ["low_cost", "high_cost"], ["A+B", "A-B"], ["Base case", "Max dose"],
     ["Drug, 5 mg", 'The "new" one'], ["-5%", "+5%"], ["Disc replacement", "Fusion"], ["Acme Inc", "Save $"],
     ["List price", "Discounted price"]],
)  # fmt: skip
def test_names_keep_their_spelling(s, names):
    header = [f"{role}_{name}" for role in ("cost", "effect") for name in names]
    s.check(hta.read_psa(s.csv([[*header, "risk"], *s.rows])), strategies=names)
    rows = [[r[0], names[i % 2], *r[2:]] for i, r in enumerate(s.long)]
    s.check(hta.read_psa(s.csv([["draw", "strategy", "cost", "qaly", "risk"], *rows])), strategies=names)


def european(x):
    return f"{x:,}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    ("separator", "money", "plain"),
    [
        (";", lambda x: str(x).replace(".", ","), european),
        (",", european, european),
        (";", lambda x: european(x).replace(".", "\N{NO-BREAK SPACE}") + " €", european),
        ("\t", lambda x: f"£{x:,.2f}", str),
        (",", lambda x: f"(${-x:,.2f})" if x < 0 else f" $ {x:,.2f} ", str),
        ("|", lambda x: f"{x:,.2f}".replace(",", "'").replace("-", "−"), str),
        (";", lambda x: f"{abs(x)}" + "-" * (x < 0), lambda x: f"{x:E}"),
        (" ", str, str),
    ],
)
def test_numbers_as_people_write_them(large, separator, money, plain):
    rows = [[*map(money, row[:2]), *map(plain, row[2:])] for row in large.rows]
    assert (large.cost < 0).any()
    large.check(hta.read_psa(large.csv([large.header, *rows], separator=separator)))


def test_a_long_file_with_a_title_and_footer_keeps_its_row_numbers(large):
    rows = [["Title"], [], large.header, *large.rows[:3000], [], *large.rows[3000:]]
    large.check(hta.read_psa(large.csv([*rows, large.mean, ["The end"]])))
    rows[-2] = ["oops", *rows[-2][1:]]
    with pytest.raises(hta.InputError, match="row 6003, column 'cost_Usual care', holds 'oops'"):
        hta.read_psa(large.csv(rows))


def test_merged_headers_and_currency_formats(s):
    rows = [["Probabilistic results"], [], ["Draw", "Costs", "", "QALYs", "", "risk"], ["", A, B, A, B, ""]]
    path = s.xlsx(
        [*rows, ["Mean", *s.mean], *s.numbered], merge=["A1:F1", "A3:A4", "B3:C3", "D3:E3", "F3:F4"]
    )
    found = hta.io.interpret(path)
    s.check(found.psa)
    assert "row 5 (summary statistics)" in found.summary


def test_row_names_as_r_writes_them(s):
    s.check(hta.read_psa(s.csv([s.header, *s.numbered], "psa.txt", " ")))


def test_the_currency_is_reported_and_may_not_be_mixed(s):
    rows = [[f"${row[0]}", f"${row[1]}", *row[2:]] for row in s.rows]
    assert hta.io.interpret(s.csv([s.header, *rows])).currency == "$"
    rows[4][1] = "€12"
    with pytest.raises(hta.InputError, match="mix the currencies"):
        hta.read_psa(s.csv([s.header, *rows]))


def test_parameters_named_like_outcomes(s):
    extra = ["cost_drug", "c_home", "effect_size", "inc_rate", "weight", "sample"]
    psa = hta.read_psa(s.csv([[*s.header, *extra], *([*row, *[row[4]] * 6] for row in s.rows)]))
    s.check(psa, ["risk", *extra])


def test_life_years_beside_qalys(s):
    psa = hta.read_psa(s.csv([[*s.header, f"LY_{A}", f"LY_{B}"], *([*row, 7, 8.5] for row in s.rows)]))
    s.check(psa)
    assert psa.means()["life_years"].tolist() == [7, 8.5]


def test_options_settle_several_outcomes(s):
    header = [*s.header, f"cost_undisc_{A}", f"cost_undisc_{B}"]
    path = s.csv([header, *([*row, row[0] * 2, row[1] * 2] for row in s.rows)])
    with pytest.raises(hta.InputError, match=r"'cost_\*', 'cost_undisc_\*'.*--cost"):
        hta.read_psa(path)
    s.check(hta.read_psa(path, cost="cost_*"))
    assert np.allclose(hta.read_psa(path, cost="cost_undisc_*").cost, 2 * s.cost)


def test_patterns_subsets_names_and_ranges(s):
    path = s.csv([["Kosten A", "Kosten B", "Nutzen A", "Nutzen B", "risk"], *s.rows, ["x", 1, 2, 3, 4]])
    options = {"cost": "Kosten *", "effect": "nutzen", "cells": "A1:E31"}
    s.check(hta.read_psa(path, names=s.strategies, **options))
    psa = hta.read_psa(path, strategies=["b", "A"], ignore="r*", **options)
    assert psa.strategies == ["B", "A"] and np.array_equal(psa.cost, s.cost[:, ::-1]) and not psa.parameters


def changed(s, row, column, cell):
    rows = [list(each) for each in s.rows]
    rows[row][column] = cell
    return [s.header, *rows]


FAULTS = {
    "row 31, column 'cost_Usual care', holds 'about 3'": lambda s: changed(s, -1, 0, "about 3"),
    "row 2, column 'qaly_Usual care', is empty": lambda s: changed(s, 0, 2, ""),
    "row 6, column 'risk', holds 'NA'.*--ignore": lambda s: changed(s, 4, 4, "NA"),
    "holds '12³'": lambda s: changed(s, 4, 1, "12³"),
    "row 32, column 'cost_Usual care'": lambda s: [s.header, *s.rows, ["#DIV/0!"] * 5],
    "row 2, column 'cost_Usual care'": lambda s: [s.header, ["NA"] * 5, *s.rows],
    "row 32": lambda s: [s.header, *s.rows, s.rows[0][:2]],
    "no matching effect column for 'C'.*--strategies": lambda s: [["cost_A", "cost_B", "cost_C", "qaly_A", "qaly_B"], *s.rows],
    "no matching cost column for 'C'": lambda s: [["cost_A", "cost_B", "qaly_A", "qaly_B", "qaly_C"], *s.rows],
    "no matching effect column for 'Nwe'": lambda s: [["cost_Old", "cost_Nwe", "qaly_Old", "qaly_New", "p"], *s.rows],
    "More than one": lambda s: [["cost_A", "cost_A", "qaly_A", "qaly_B", "p"], *s.rows],
    "no header row": lambda s: s.rows,
    "no rows of data": lambda s: [s.header],
    "row 33 starts a second table.*--cells": lambda s: [s.header, *s.rows, [], s.header, *s.rows],
    "whole units": lambda s: [s.header, ["£000", "£000", "", "", ""], *s.rows],
    "labelled 'Streuung'": lambda s: [["Sim", *s.header], *s.numbered, ["Streuung", *s.sd]],
    "read as statistics": lambda s: [["cost_mean", "cost_sd", "qaly_mean", "qaly_sd", "p"], *s.rows],
    "no pair of cost and effect columns.*--cost": lambda s: [list("vwxyz"), *s.rows],
    "'cost_C' has no matching effect": lambda s: [["cost_A", "cost_B", "effect_A", "effect_B", "cost_C", "qaly_C"], [1, 2, 3, 4, 5, 6]],
    "'£ thousands'": lambda s: [["Costs, £ thousands"], s.header, *s.rows],
    "statistics but no draws": lambda s: [["", *s.header], ["Mean", *s.mean], ["SD", *s.sd]],
    "differ by 'Scenario'.*--ignore": lambda s: [["Scenario", *s.header], ["Main", *s.mean], ["Low price", *s.sd]],
}  # fmt: skip


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(s, save, message):
    with pytest.raises(hta.InputError, match=message):
        hta.read_psa(save(FAULTS[message](s)))


def test_a_file_cut_short_anywhere_never_gives_a_wrong_outcome(s):
    text = s.text([s.header, *s.rows])
    for end in range(len(text) - 90, len(text)):
        try:
            psa = hta.read_psa(s.csv(text[:end]))
        except hta.InputError as error:
            assert "row" in str(error)
        else:
            assert np.array_equal(psa.cost, s.cost[: psa.draws]) and np.array_equal(
                psa.effect, s.effect[: psa.draws]
            )


def test_a_last_number_that_stops_midway(s):
    text = s.text([s.header[::-1], *(row[::-1] for row in s.rows)]).rstrip()
    assert hta.read_psa(s.csv(text)).draws == 30
    with pytest.raises(hta.InputError, match=r"row 31 stops at .* cut short"):
        hta.read_psa(s.csv(text[: text.rindex(",") + 3]))


def test_thousands_commas_without_quotes_are_refused(s):
    lines = [",".join(f"{x:,}" for x in row) for row in s.rows]
    with pytest.raises(hta.InputError, match="more fields than the header"):
        hta.read_psa(s.csv(s.text([s.header]) + "\n".join(lines)))


def test_an_ambiguous_mark_needs_the_option(s):
    path = s.csv("cost_A;cost_B;qaly_A;qaly_B\n1.250;2.500;3;4\n1.300;2.100;5;6\n")
    with pytest.raises(hta.InputError, match=r"'1.250'.*--decimal"):
        hta.read_psa(path)
    assert hta.read_psa(path, decimal=",").cost[0, 0] == 1250
    assert hta.read_psa(path, decimal=".").cost[0, 0] == 1.25


@pytest.mark.parametrize("seed", range(12))
def test_true_draws_are_never_taken_for_summaries(s, seed):
    rng = np.random.default_rng(seed)
    draws = [1, 2, 3, 5, 8, 40][seed % 6]
    values = rng.integers(1, 4, (draws, 4)) if seed < 6 else rng.normal(10, 1, (draws, 4)).round(1)
    assert np.array_equal(hta.read_psa(s.csv([s.header[:4], *values.tolist()])).cost, values[:, :2])


@pytest.mark.parametrize("name", ["BvsA", "B-A", "B – A", "B v A"])
def test_a_contrast_is_no_strategy(s, name):
    header = ["cost_A", "cost_B", "qaly_A", "qaly_B", "risk", f"cost_{name}", f"qaly_{name}"]
    rows = [[*row, row[1] - row[0], row[3] - row[2]] for row in s.rows]
    s.check(hta.read_psa(s.csv([header, *rows])), strategies=["A", "B"])
    rows = [[*row, row[1] + 1, row[3] + 1] for row in s.rows]
    assert hta.read_psa(s.csv([header, *rows])).strategies == ["A", "B", name]


@pytest.mark.parametrize("extra", [("cost_Both", "qlay_Both"), ("csot_Both", "qaly_Both")])
def test_a_misspelt_column_never_loses_a_strategy(s, extra):
    with pytest.raises(hta.InputError, match="no matching .* for 'Both'"):
        hta.read_psa(s.csv([[*s.header, *extra], *([*row, row[0], row[2]] for row in s.rows)]))


def test_a_column_called_draw_is_no_parameter(s):
    s.check(hta.read_psa(s.csv([[*s.header, "draw"], *([*row, row[4]] for row in s.rows)])))


def test_parameters_that_share_a_word_are_no_misspelling(s):
    extra = ["cost_drug", "qaly_drug_a", "p_drug", "lost_qaly_drug"]
    psa = hta.read_psa(s.csv([[*s.header, *extra], *([*row, *[row[4]] * 4] for row in s.rows)]))
    s.check(psa, ["risk", *extra])
