import lifelines
import numpy as np
import pandas as pd
import pytest

import hta

from .simulated import weibull_trial


def published_figure(frame, risk_times):
    steps = hta.survival.kaplan_meier(frame)
    return steps[["time", "survival"]], {time: int((frame["time"] >= time).sum()) for time in risk_times}


def test_kaplan_meier_with_ties_and_late_entry_against_lifelines():
    frame = weibull_trial(200).assign(
        time=lambda f: np.ceil(f["time"] * 5) / 5, entry=lambda f: (f.index % 2) * 0.45 * f["time"] + 0
    )
    ours = hta.survival.kaplan_meier(frame, entry="entry")
    theirs = lifelines.KaplanMeierFitter().fit(frame["time"], frame["event"], entry=frame["entry"])
    np.testing.assert_allclose(ours["survival"], theirs.predict(ours["time"]))
    np.testing.assert_allclose(ours[["lower", "upper"]], theirs.confidence_interval_.loc[ours["time"]])


def test_bonner_2006(shared, published):
    folder = shared / "data" / "survival"
    curve, at_risk = (pd.read_csv(folder / f"km_bonner2006_{name}.csv") for name in ("curve", "at_risk"))
    with pytest.warns(hta.ModelWarning, match="jitter"):
        frame = hta.survival.reconstruct(
            curve, at_risk, time="months", survival="survival_percent", arm="arm"
        )
    for arm, own in frame.groupby("arm"):
        assert [(own["time"] >= time).sum() for time in at_risk["months"]] == at_risk[arm].tolist()
    cox = (
        lifelines.CoxPHFitter().fit(frame.assign(arm=frame["arm"] != "radiotherapy"), "time", "event").summary
    )
    figures = {
        "Hazard ratio": ("exp(coef)", 0.68),
        "Its lower limit": ("exp(coef) lower 95%", 0.52),
        "Its upper limit": ("exp(coef) upper 95%", 0.89),
    }
    for quantity, (column, expected) in figures.items():
        published(
            "Reconstructed Kaplan-Meier curves",
            quantity,
            expected=expected,
            ours=cox[column].item(),
            tolerance=0.05,
            source="Bonner et al. 2006",
        )
    swapped = at_risk.set_axis(at_risk.columns[[0, 2, 1]], axis=1)
    with pytest.raises(hta.InputError, match="same arm"):
        hta.survival.reconstruct(curve, swapped, time="months", survival="survival_percent", arm="arm")


@pytest.mark.parametrize("seed", range(12))
def test_a_known_trial_is_recovered_from_its_figure(seed):
    frame = weibull_trial([40, 200, 1500][seed % 3], seed=seed, follow_up=[6, 15][seed % 2])
    curve, at_risk = published_figure(frame, np.arange(0, frame["time"].max(), 1.0))
    found = hta.survival.reconstruct(curve, at_risk)
    assert published_figure(found, at_risk)[1] == at_risk
    assert found["event"].sum() == pytest.approx(frame["event"].sum(), abs=2 + 0.01 * len(frame))
    assert found["time"].sum() == pytest.approx(frame["time"].sum(), rel=0.02)


def test_without_censoring_the_times_come_back_exactly():
    frame = weibull_trial(60).assign(event=1)
    found = hta.survival.reconstruct(published_figure(frame, [])[0], 60)
    np.testing.assert_array_equal(found["time"], np.sort(frame["time"]))
    assert found["event"].all()


def test_the_total_of_events_stands_in_for_numbers_at_risk():
    frame = weibull_trial(300)
    found = hta.survival.reconstruct(published_figure(frame, [])[0], 300, events=frame["event"].sum())
    assert (len(found), found["event"].sum()) == (300, frame["event"].sum())


def test_jitter_is_smoothed_and_reported_but_a_real_rise_names_its_row():
    curve = pd.DataFrame({"time": [0, 1, 2, 3, 4], "survival": [1, 0.8, 0.803, 0.6, 0.5]})
    with pytest.warns(hta.ModelWarning, match="survival values: 1, by at most 0.003"):
        found = hta.survival.reconstruct(curve, 100)
    assert found.query("event == 1")["time"].value_counts().to_dict() == {1: 20, 3: 20, 4: 10}
    assert found.attrs["adjustments"]
    with pytest.raises(hta.InputError, match="rises from 0.8 to 0.86 in row 2"):
        hta.survival.reconstruct(curve.replace(0.803, 0.86), 100)


@pytest.mark.parametrize(
    ("at_risk", "message"),
    [
        ({1: 50}, "start at time 0"),
        ({0: 50, 2: 60}, "no greater than"),
        ({0: 50, 2: 20.5}, "whole number"),
        ({0: 100, 2: 99}, "same arm"),
    ],
)
def test_impossible_numbers_at_risk(at_risk, message):
    with pytest.raises(hta.InputError, match=message):
        hta.survival.reconstruct(pd.DataFrame({"time": [0, 1, 3], "survival": [1, 0.7, 0.5]}), at_risk)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.filterwarnings("ignore:Digitiser jitter")
def test_the_points_of_a_thick_vertical_step_may_come_in_any_order(seed):
    rng = np.random.default_rng(seed)
    rows = [(0.0, 1.0)]
    for time, top, bottom in [(2.0, 1.0, 0.9), (5.0, 0.9, 0.7), (9.0, 0.7, 0.55)]:
        for pixel in (-0.02, 0.0, 0.02):
            rows += [(time + pixel, level) for level in rng.permutation(np.linspace(bottom, top, 30))]
    points = pd.DataFrame([*rows, (12.0, 0.55)], columns=["time", "survival"])
    events = hta.survival.reconstruct(points, {0: 100, 12: 55}).query("event == 1")
    assert events["time"].round().value_counts().to_dict() == {2: 10, 5: 20, 9: 15}


@pytest.mark.parametrize("factor", [12, 4.35, 30.4, 1 / 12, 1 / 4.35, 1 / 365])
@pytest.mark.parametrize("rate", [0.04, 0.15])
def test_a_curve_and_a_table_in_different_units_are_refused(factor, rate):
    years = np.linspace(0, 5, 41)
    points = pd.DataFrame({"time": years, "survival": np.exp(-rate * years)})
    at_risk = {0: 400, 1: 310, 2: 230, 3: 150, 4: 80}
    assert len(hta.survival.reconstruct(points, at_risk)) == 400
    with pytest.raises(hta.InputError, match="one unit of time"):
        hta.survival.reconstruct(points, {factor * time: number for time, number in at_risk.items()})
