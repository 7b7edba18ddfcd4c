"""A NICE-style submission for an invented cancer drug. The trial and the life table are simulated."""

import numpy as np
import pandas as pd

import hta
from hta.sensitivity import Scenario

NICE, OLD, NEW, AGE = hta.agency.NICE, "Chemotherapy", "New drug", 62

# The trial: 500 patients, followed for two to three years. Deaths come after progression.
rng = np.random.default_rng(7)
arm = np.repeat([OLD, NEW], 250)
progression = np.where(arm == NEW, 1.05, 0.6) * rng.weibull(1.3, 500)
death = progression + np.where(arm == NEW, 1.25, 1.1) * rng.weibull(1.1, 500)
cutoff = rng.uniform(2, 3, 500)
trial = pd.DataFrame({"arm": arm, "progressed": progression < cutoff, "died": death < cutoff})
trial = trial.assign(pfs=np.minimum(progression, cutoff), os=np.minimum(death, cutoff))
ages = np.arange(101)
life_table = hta.LifeTable(pd.DataFrame({"age": ages, "mx": 2.5e-5 * np.exp(0.095 * ages)}), rate="mx")

# Extrapolating overall survival drives the result, so the plausible families are averaged.
pfs = hta.survival_model(trial, "pfs", "progressed", "arm", family="weibull", name="pfs")
families = hta.survival.compare(
    trial, "os", "died", "arm", families=["weibull", "loglogistic", "lognormal"], name="os", horizon=20
)
assumed = {
    "utility_stable": hta.dist.beta(mean=0.76, se=0.02, source="Assumed"),
    "utility_progressed": hta.dist.beta(mean=0.60, se=0.04, source="Assumed"),
    "care_stable": hta.dist.gamma(mean=2_400, se=400, source="Assumed; a year"),
    "care_progressed": hta.dist.gamma(mean=7_200, se=1_200, source="Assumed; a year"),
    "end_of_life": hta.dist.gamma(mean=6_000, se=900, source="Assumed"),
    "chemotherapy": 4_000,
    "price": 30_000,  # the list price of a year's treatment
}


def economics(p, years=20, discount=NICE.discount, waning=False):
    progression_free, overall = hta.survival.curve(p, "pfs"), hta.survival.curve(p, "os")

    def strategy(name, drug_cost):
        alive = overall.sel(arm=name)
        return hta.partitioned_survival(
            {
                "Progression-free": progression_free.sel(arm=name),
                "Progressed": alive.wane(overall.sel(arm=OLD), start=2, stop=4) if waning else alive,
            },
            costs={
                "Drug": {"Progression-free": drug_cost},
                "Care": {"Progression-free": p.care_stable, "Progressed": p.care_progressed},
            },
            death_cost=p.end_of_life,
            utilities={"Progression-free": p.utility_stable, "Progressed": p.utility_progressed},
            dead="Dead",
            life_table=life_table,
            age=AGE,
            cycles=12 * years,
            cycle_length=1 / 12,
            discount=discount,
        )

    return {OLD: strategy(OLD, p.chemotherapy), NEW: strategy(NEW, p.price)}


study = hta.Study(
    title="Cost-utility analysis of a new drug for advanced cancer",
    description="""An illustration of a single technology appraisal. The drug and its prices are invented, the
    trial and the life table are simulated, and the other inputs are assumed.""",
    evidence=[pfs, families.average(), assumed],
    economics=economics,
    wtp=NICE.wtp,
    reference_case=NICE,
    confidential={"price": 12_800},
    formats=["word", "excel", "figures"],
    sections=[
        hta.sections.survival_comparison(families),
        hta.sections.severity(life_table, hta.agency.ara_brazier, AGE, {"female": 0.5, "male": 0.5}),
        hta.sections.tornado(),
        hta.sections.scenarios(
            {
                "Effect on survival wanes from year 2 to 4": Scenario(options={"waning": True}),
                "5-year horizon": Scenario(options={"years": 5}),
                "Discounting at 1.5%": Scenario(options={"discount": 0.015}),
            }
        ),
        hta.sections.value_of_information({"Utilities": ["utility_stable", "utility_progressed"]}),
        hta.sections.price("price"),
        hta.sections.budget_impact(starting=900, uptake={NEW: [0.15, 0.3, 0.45, 0.55, 0.6]}),
    ],
    cheers={
        "Study population": f"Adults aged {AGE} with advanced cancer, half of them women.",
        "Setting and location": "Secondary care in England.",
        "Perspective": "The NHS and personal social services.",
        "Rationale and description of model": "Three-state partitioned survival, in monthly cycles.",
    },
)
