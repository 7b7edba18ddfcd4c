"""The report's account of patient-level noise."""

import pandas as pd

from ...decision import noise
from ...decision.acceptability import evpi
from ..appraisal import Appraisal
from ..document import Block, Format, Section, Table
from ..formats import money, show

TOLERABLE_SHARE = 0.1
COLUMNS: dict[str, tuple[str, Format]] = {
    "cost": ("Cost", "money"),
    "effect": ("Effect", "effect"),
    "extra_cost": ("Extra cost", "money"),
    "extra_effect": ("Extra effect", "effect"),
    "extra_net_benefit": ("Extra net benefit", "money"),
    "parameter_sd": ("The same, from parameters", "money"),
    "noise_share": ("Noise's share of its variance", "percent"),
}


def patient_noise(result: Appraisal) -> Section | None:
    """Noise from simulating patients, apart from parameter uncertainty; None if no patient was simulated."""
    psa, wtp = result.psa, result.wtp[0]
    if not noise.has_noise(psa):
        return None
    table = noise.patient_noise(psa, wtp, result.comparator)
    shown = table.rename(columns={key: name for key, (name, _) in COLUMNS.items()}).rename_axis("Strategy")
    threshold = f"{money(wtp, result.currency)} per {result.effect_unit}"
    note = f"Increments are against {result.comparator}; net benefit is at {threshold}."
    caption = (
        "Standard deviations that patient-level noise gives one draw"
        if psa.draws > 1
        else "Standard errors from patient-level noise"
    )
    blocks: list[Block] = [
        "The model simulates a finite number of patients, so each result holds noise that is no uncertainty "
        "about the decision. Four times as many patients would halve it.",
        Table(caption, shown, dict(COLUMNS.values()), note),
    ]
    if psa.draws > 1:
        blocks += _effect_on_evpi(result, table["noise_share"].fillna(0).max())
    return Section("Patient-level noise", blocks)


def _effect_on_evpi(result: Appraisal, share: float) -> list[Block]:
    words = (
        f"Noise makes up as much as {show(share, 'percent')} of the variance in extra net benefit. It leaves "
        "the means unbiased, but inflates the value of information and blurs the acceptability curves."
    )
    if TOLERABLE_SHARE < share < 0.9:
        factor = share / (1 - share) * (1 - TOLERABLE_SHARE) / TOLERABLE_SHARE
        words += f" About {factor:.1f} times as many patients would bring it to {TOLERABLE_SHARE:.0%}."
    elif share >= 0.9:
        words += " The spread of this PSA is mostly noise: simulate many more patients."
    both = {"As simulated": result.psa, "Without noise": noise.without_noise(result.psa)}
    frame = pd.DataFrame(
        {name: evpi(psa, list(result.wtp))["estimate"].values for name, psa in both.items()},
        index=pd.Index([money(wtp, result.currency) for wtp in result.wtp], name="Threshold"),
    )
    note = "The second column is approximate: it shrinks the draws to the spread that parameters explain."
    return [
        words,
        Table("EVPI per person, with and without noise", frame, dict.fromkeys(both, "money"), note),
    ]
