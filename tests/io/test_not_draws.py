"""What stands among or beside the draws on a sheet never becomes a draw or a parameter."""

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import hta

A, B = "Usual care", "Test & treat (10 mg)"
LIVE = [880.25, 2870.5, 3.01, 3.23, 0.2]


def frame(s):
    return pd.DataFrame(s.rows, columns=s.header)


def read(s, table, **options):
    table.to_csv(s.folder / "psa.csv", index=False)
    return hta.read_psa(s.folder / "psa.csv", **options)


def beside(rows, side, gap=1):
    """Two tables side by side, from the same row."""
    height = max(len(rows), len(side))
    left, right = ([*each, *[[""] * len(each[0])] * (height - len(each))] for each in (rows, side))
    return [[*a, *[""] * gap, *b] for a, b in zip(left, right, strict=True)]


def curve(points):
    return [["Threshold", "Share"], *([5000 * i, i / points] for i in range(points))]


SHEETS = {
    "live row": lambda s: [s.header, LIVE, [], *s.rows],
    "live row below": lambda s: [s.header, *s.rows, [], LIVE],
    "live row and mean": lambda s: [["Run", *s.header], ["", *LIVE], ["Mean", *s.mean], *s.numbered],
    "live row with the last number": lambda s: [["Run", *s.header], [30, *LIVE], *s.numbered],
    "live row as zero": lambda s: [["Run", *s.header], [0, *LIVE], [], *s.numbered],
    "live row with the last values": lambda s: [s.header, s.rows[-1], *s.rows],
    "a gap after the first draw": lambda s: [["Run", *s.header], s.numbered[0], [], *s.numbered[1:]],
    "curve that starts higher": lambda s: beside([s.header, [""] * 5, *s.rows], curve(9)),
    "curve that touches": lambda s: beside([s.header, [""] * 5, *s.rows], curve(9), gap=0),
    "curve of over half the rows": lambda s: beside([s.header, *s.rows], curve(20)),
    "curve that is longer": lambda s: beside(curve(101), [s.header, *s.rows]),
    "means": lambda s: beside([s.header, *s.rows], [["Strategy", "Cost", "QALYs"], [A, 1, 2], [B, 3, 4]]),
}


@pytest.mark.parametrize("name", SHEETS)
def test_the_sheet_of_a_working_model(s, save, name):
    s.check(hta.read_psa(save(SHEETS[name](s))))


def test_a_strategy_with_most_draws_missing_is_no_side_table(large):
    half = [["cost_C", "qaly_C"], *(row[1:3] for row in large.rows[:100])]
    with pytest.raises(hta.InputError, match="row 102, column 'cost_C', is empty"):
        hta.read_psa(large.csv(beside([large.header, *large.rows], half)))


def stacked(s, first, second):
    cheaper = frame(s).assign(**{s.header[1]: s.cost[:, 1] - 500})
    return pd.concat([frame(s).assign(**first), cheaper.assign(**second)])


NUMBERS = {"sim": range(1, 31)}
CYCLES = pd.DataFrame(
    {name: k * 0.9 ** np.arange(40) for k, name in enumerate(["cost_A", "cost_B", "ly_A", "ly_B"], 1)}
)
NOT_DRAWS = {
    "differ by 'scenario'": lambda s: stacked(s, {"scenario": 1}, {"scenario": 2}),
    "row 32, 'price' changes": lambda s: stacked(s, {"price": 100}, {"price": 70}),
    "row 32, 'case' changes": lambda s: stacked(s, {"case": "list"}, {"case": "net"}),
    "numbers repeat": lambda s: stacked(s, NUMBERS, NUMBERS).sort_values("sim"),
    "row 22 has 0 for every cost and effect": lambda s: frame(s).mul(np.arange(30) < 20, axis=0),
    "same costs and effects": lambda s: frame(s).iloc[[0] * 30],
    "differ by 'Cycle'": lambda s: CYCLES[:5].assign(Cycle=range(5)),
    "Markov trace": lambda s: CYCLES,
}


@pytest.mark.parametrize("message", NOT_DRAWS)
def test_rows_that_are_no_draws(s, message):
    table = NOT_DRAWS[message](s)
    with pytest.raises(hta.InputError, match=f"{message}.*--all-draws"):
        read(s, table)
    assert read(s, table, all_draws=True).draws == len(table)


def test_scenarios_in_a_long_file(s):
    rows = [[*row, 1] for row in s.long] + [[row[0] + 30, *row[1:], 2] for row in s.long]
    with pytest.raises(hta.InputError, match="differ by 'Scenario'"):
        hta.read_psa(s.csv([["draw", "strategy", "cost", "qaly", "risk", "Scenario"], *rows]))


@pytest.mark.parametrize("seed", range(5))
def test_batches_sorted_draws_and_drawn_scenarios_are_draws(s, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.lognormal(0, 1.5, (90, 4)), columns=s.header[:4])
    batches = table.assign(sim=np.tile(range(1, 31), 3), seed=np.repeat([5, 7, 9], 30))
    drawn = table.assign(scenario=rng.permutation([1] * 60 + [2] * 30), time=rng.gamma(3, size=90))
    for each in (batches, drawn, table.sort_values(s.header[0])):
        assert read(s, each).draws == 90


@pytest.mark.parametrize("comments", ["# method = optimize\n", ""])
def test_stans_optimiser(s, comments):
    with pytest.raises(hta.InputError, match="optimiser"):
        hta.io.read_draws(s.csv(f"{comments}lp__,x\n-17.5,1.9\n-1.3,1.2\n-0.1,1.1\n"))


def test_the_mean_of_stans_approximation_is_no_draw(s):
    path = s.csv("# method = variational\nlp__,log_p__,x\n0,0,1.5\n0,-1.3,1.2\n0,-0.1,1.9\n")
    assert hta.io.read_draws(path)["x"].values.tolist() == [1.2, 1.9]


@pytest.mark.parametrize(
    ("cost", "effect", "results", "inputs"),
    [
        ("Cost ({})", "Effectiveness ({})", ["t_survive ({})", "Deaths ({})"], ["d_rr"]),
        ("Cost ({})", "QALYs ({})", ["Life expectancy ({})"], ["Response ({})"]),
        ("t_costs_d_{}", "t_qaly_d_{}", ["t_costs_{}", "t_ly_pfs_{}", "t_qaly_ae_new"], ["c_drug_{}"]),
        ("cost_{}", "qaly_{}", ["ae_cost_{}_total", "deviance", "Total cost"], ["p_{}", "ae_qaly_loss_{}"]),
    ],
)
def test_results_are_no_parameters(s, cost, effect, results, inputs):
    def named(patterns):
        return list(dict.fromkeys(each.format(name) for each in patterns for name in ("old", "new")))

    table = frame(s).set_axis([*named([cost, effect]), "risk"], axis=1)
    table = table.assign(**dict.fromkeys(named([*results, *inputs]), s.risk))
    options = {"cost": cost.format("*"), "effect": effect.format("*")}
    assert list(read(s, table, **options).parameters) == ["risk", *named(inputs)]
    chosen = named(results)[0]
    assert list(read(s, table, parameters=["r*k", chosen], **options).parameters) == ["risk", chosen]


def formulas(s, columns, *, with_values=False):
    """A workbook in which some columns are formulas, as a program other than Excel writes them."""
    with xlsxwriter.Workbook(s.folder / "psa.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [*s.header, "ICER"])
        for i, row in enumerate(s.rows, 1):
            for j, value in enumerate([*row, 1]):
                if j in columns:
                    sheet.write_formula(i, j, f"={value}", value=value if with_values else 0)
                else:
                    sheet.write(i, j, value)
    return s.folder / "psa.xlsx"


def test_formulas_that_were_never_calculated(s):
    for reader in (hta.read_psa, hta.read_table):
        with pytest.raises(hta.InputError, match="row 2, column 'cost_Test.*never calculated"):
            reader(formulas(s, [1]))
    with pytest.raises(hta.InputError, match="never calculated"):
        hta.read_table(s.xlsx([["a", "b"], [1, "=A2*2"], [3, "=A3*2"]]))
    s.check(hta.read_psa(formulas(s, [1], with_values=True)))
    s.check(hta.read_psa(formulas(s, [5])))
    s.check(hta.read_psa(s.xlsx([["Run", *s.header], *s.numbered, ["Mean", *["=AVERAGE(B2:B31)"] * 5]])))
