"""The beta-gamma and hurdle models of the MenSS trial in JAGS, with the arm means left out of its work."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from hta.core.chains import mixing

from .jags_network import CHAINS, _dump, _seconds

SHARED_PART = """
  for (i in 1:length(e)) {
    logit(mu[i]) <- a[e_arm[i]] + b * e_x[i]
    e[i] ~ dbeta(mu[i] * nu[e_arm[i]], (1 - mu[i]) * nu[e_arm[i]])
  }
  for (i in 1:length(c)) { c[i] ~ dgamma(k[c_arm[i]], k[c_arm[i]] / exp(m[c_arm[i]] + g * (c_e[i] - 0.9))) }
  for (t in 1:2) { a[t] ~ dnorm(0, 0.04)  m[t] ~ dnorm(0, 0.04)  nu[t] ~ dexp(0.02)  k[t] ~ dexp(0.2) }
  b ~ dnorm(0, 0.04)
  g ~ dnorm(0, 0.04)
"""
HURDLES = """
  for (i in 1:length(one)) { one[i] ~ dbern(ilogit(h[arm[i]] + hx * x[i]))  zero[i] ~ dbern(q[arm[i]]) }
  for (t in 1:2) { h[t] ~ dlogis(0, 1)  q[t] ~ dbeta(1, 1) }
  hx ~ dnorm(0, 0.01)
"""


def seconds(frame, name, draws, per):
    """CPU seconds of sampling, warm-up included, for `per` effective draws of the slowest parameter."""
    if shutil.which("jags") is None:
        return None
    hurdle = name == "hurdle"
    watched = ["a", "m", "nu", "k", "b", "g", *["h", "q", "hx"] * hurdle]
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        (folder / "model.bug").write_text("model {" + SHARED_PART + HURDLES * hurdle + "}")
        (folder / "data.R").write_text(_dump(_data(frame, hurdle)))
        start = ['model in "model.bug"', 'data in "data.R"', f"compile, nchains({CHAINS})"]
        for chain in range(1, CHAINS + 1):
            (folder / f"start{chain}.R").write_text(
                f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {chain}\n'
            )
            start.append(f'parameters in "start{chain}.R", chain({chain})')
        start.append("initialize")
        run = ["adapt 500", *(f"monitor {each}" for each in watched), f"update {draws}", "coda *"]
        spent = _seconds(folder, start + run) - _seconds(folder, start)
        chains = [np.loadtxt(folder / f"CODAchain{chain}.txt")[:, 1] for chain in range(1, CHAINS + 1)]
    return spent * per / np.nanmin(mixing(np.reshape(chains, (CHAINS, -1, draws)).transpose(0, 2, 1))[1])


def _data(frame, hurdle):
    seen = frame.assign(x=frame["u.0"] - frame["u.0"].mean()).dropna(subset=["e", "c"])
    effects, costs = (seen[seen["e"] < 1], seen[seen["c"] > 0]) if hurdle else (seen, seen)
    data = {"e": effects["e"] - 0.01 * (not hurdle), "e_arm": effects["trt"], "e_x": effects["x"]}
    data |= {"c": costs["c"] + 0.001 * (not hurdle), "c_arm": costs["trt"], "c_e": costs["e"]}
    hurdles = {"one": (seen["e"] == 1) * 1, "zero": (seen["c"] == 0) * 1, "arm": seen["trt"], "x": seen["x"]}
    return data | hurdles if hurdle else data
