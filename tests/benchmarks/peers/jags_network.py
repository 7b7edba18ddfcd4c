"""The binomial random-effects network in JAGS, for trials of two or three arms."""

import shutil
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from hta.core.chains import mixing

from ..harness import cpu_seconds

CHAINS = 4
WARM_UP = 500
MODEL = """model {{
  for (j in 1:length(r)) {{ r[j] ~ dbin(p[j], n[j]); logit(p[j]) <- mu[study[j]] + delta[j] }}
  for (i in 1:length(first)) {{ mu[i] ~ dnorm(0, 1.0E-4); delta[first[i]] <- 0; gap[first[i]] <- 0 }}
  for (m in 1:length(later)) {{
    expected[m] <- d[treatment[later[m]]] - d[treatment[first[study[later[m]]]]]
    {effects}
  }}
  d[1] <- 0
  for (t in 2:max(treatment)) {{ d[t] ~ dnorm(0, 0.01) }}
  tau ~ dunif(0, 5)
}}"""
# A third arm given the second has half the second's departure as its mean, and 3/4 of the variance.
EFFECTS = {
    "centred": """delta[later[m]] ~ dnorm(expected[m] + gap[later[m] - 1] / 2, pow(tau * scale[m], -2))
    gap[later[m]] <- delta[later[m]] - expected[m]""",
    "non-centred": """z[m] ~ dnorm(0, 1)
    gap[later[m]] <- gap[later[m] - 1] / 2 + tau * scale[m] * z[m]
    delta[later[m]] <- expected[m] + gap[later[m]]""",
}


def best_seconds(frame, draws, per):
    """CPU seconds of sampling for `per` effective draws: the best of both forms, with and without `glm`."""
    if shutil.which("jags") is None:
        return None
    runs = (sample(frame, form, glm, draws) for form, glm in product(EFFECTS, (False, True)))
    return min(seconds * per / np.nanmin(mixing(values)[1]) for values, seconds in runs)


def sample(frame, form, glm, draws):
    """Draws (chain, draw, d and then tau) and their CPU seconds, less those of start-up and compilation."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.bug").write_text(MODEL.format(effects=EFFECTS[form]))
        (folder / "data.R").write_text(_dump(_data(frame)))
        start = ["load glm"] * glm + [
            'model in "model.bug"',
            'data in "data.R"',
            f"compile, nchains({CHAINS})",
        ]
        for chain in range(1, CHAINS + 1):
            seeding = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {chain}\n"tau" <- 0.5\n'
            (folder / f"start{chain}.R").write_text(seeding)
            start.append(f'parameters in "start{chain}.R", chain({chain})')
        start.append("initialize")
        run = [f"adapt {WARM_UP}", "monitor d", "monitor tau", f"update {draws}", "coda *"]
        seconds = _seconds(folder, start + run) - _seconds(folder, start)
        chains = [np.loadtxt(folder / f"CODAchain{chain}.txt")[:, 1] for chain in range(1, CHAINS + 1)]
    return np.reshape(chains, (CHAINS, -1, draws)).transpose(0, 2, 1), seconds


def _data(frame):
    frame = frame.sort_values(["study", "trt"])
    arm = frame.groupby("study").cumcount().to_numpy() + 1
    return {
        "r": frame["r"],
        "n": frame["n"],
        "study": np.cumsum(arm == 1),
        "treatment": frame["trt"],
        "first": np.flatnonzero(arm == 1) + 1,
        "later": np.flatnonzero(arm > 1) + 1,
        "scale": np.sqrt(arm[arm > 1] / (2 * arm[arm > 1] - 2)),
    }


def _dump(data):
    return "".join(f'"{name}" <- c({", ".join(map(str, values))})\n' for name, values in data.items())


def _seconds(folder, commands):
    (folder / "script").write_text("\n".join([*commands, "exit\n"]))
    start = cpu_seconds()
    subprocess.run(["jags", "script"], cwd=folder, capture_output=True, check=True)
    return cpu_seconds() - start
