"""How often do the intervals of EVPPI and EVSI cover the exact value, in random economic models?

`python -m tests.benchmarks.voi_coverage [--draws N ...] [--families NAME ...]` prints the figures in
docs/methods/value-of-information.md. Keep to seeds below 2,000 when changing the estimator.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np

import hta
from tests.uncertainty.voi.random_models import FAMILIES, trials

FIRST_SEED = 2_000
MODELS = {1_000: 200, 4_000: 150, 40_000: 60}  # by the number of draws


def row(family, draws, folder):
    found = trials(family, range(FIRST_SEED, FIRST_SEED + MODELS[draws]), draws, folder)
    error = found["estimate"] - found["exact"]
    coverage = (error.abs() <= 1.96 * found["se"]).mean()
    bias = error.sum() / found["exact"].sum()
    relative_se = (found["se"] / found["exact"]).median()
    error_over_se = np.sqrt(np.square(error / found["se"]).mean())
    return (
        f"| {family} | {draws:,} | {coverage:.1%} | {bias:+.1%} | {relative_se:.1%} | {error_over_se:.2f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", nargs="+", type=int, choices=MODELS, default=list(MODELS))
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    asked = parser.parse_args()
    print("| Family | Draws | Coverage | Bias | Standard error | Error / standard error |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", hta.ModelWarning)
        for family in asked.families:
            for draws in asked.draws:
                print(row(family, draws, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
