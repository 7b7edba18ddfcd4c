"""Random economic models whose value of information is known without a regression.

In each model a new strategy has a steady advantage over usual care, which a shape in the studied parameters
overturns in some draws; or the reverse. Other parameters add noise, multiply the shape, or move with a
studied one. Every parameter is a function of a standard normal score, so the expected net benefit given the
studied parameters is a formula, and quadrature over their scores gives the exact value.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import special, stats

import hta

WTP = 20_000
FILE_EVERY = 4  # One model in this many goes through a file.
QUADRATURE_SPREAD = 1.6  # Points are spread more widely than the scores, to reach far into heavy tails.


@cache
def quadrature(dimensions):
    """Normal scores by (dimension, point), and the weight of each point."""
    if dimensions == 1:
        scores = np.linspace(-9, 9, 60_001)[None]
        density = stats.norm.pdf(scores[0])
    else:
        points = stats.qmc.Sobol(dimensions, seed=1).random_base2(18).T
        scores = QUADRATURE_SPREAD * special.ndtri(points.clip(1e-12, 1 - 1e-12))
        density = np.exp(-np.square(scores).sum(axis=0) / 2 * (1 - QUADRATURE_SPREAD**-2))
    return scores, density / density.sum()


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def positive_parameter(rng):
    """A cost, a probability, a share or a duration, as a rising function of its normal score."""
    spread = rng.uniform(0.2, 0.8)
    kinds = [
        lambda z: 100 * np.exp(spread * z),
        lambda z: special.expit(2 * spread * z - 1),
        special.ndtr,
        lambda z: 12 + z,
    ]
    return kinds[rng.integers(len(kinds))]


def cut_points(rng, parameter, rarest=0.02):
    """A value that cuts off one tail of a parameter, and +1 if that is the upper tail or −1 if the lower."""
    side = rng.choice([-1, 1])
    return parameter(-side * special.ndtri(log_uniform(rng, rarest, 0.4))), side


# Each of these returns a function of the parameter that is 0 for most of its values and positive elsewhere.
def hinge(rng, parameter, rarest=0.02):
    cut, side = cut_points(rng, parameter, rarest)
    cap = np.inf if rng.random() < 0.7 else abs(parameter(0.5) - parameter(0))
    return lambda x: np.clip(side * (x - cut), 0, cap)


def step(rng, parameter, rarest=0.02):
    cut, side = cut_points(rng, parameter, rarest)
    return lambda x: 1.0 * (side * (x - cut) > 0)


def band(rng, parameter, rarest=0.02):
    width = log_uniform(rng, rarest, 0.3)
    start = rng.uniform(0.01, 0.99 - width)
    low, high = parameter(special.ndtri(np.array([start, start + width])))
    return lambda x: 1.0 * ((x > low) & (x < high))


def any_shape(rng, parameter, rarest=0.02):
    return (hinge, step, band)[rng.integers(3)](rng, parameter, rarest)


# Each family returns the studied parameters, and for each new strategy a function of all their values.
def one_parameter(shape):
    def family(rng):
        parameter = positive_parameter(rng)
        shapes = [shape(rng, parameter) for _ in range(rng.choice([1, 1, 2]))]
        return [parameter], [lambda x, each=each: each(x[0]) for each in shapes]

    return family


def switches(rng):
    """A choice among two to six scenarios, of which the last is the rarest."""
    levels = rng.integers(2, 7)
    rare = log_uniform(rng, 0.02, 0.3)
    edges = special.ndtri(np.linspace(0, 1 - rare, levels)[1:])
    codes = rng.permutation(levels)
    amounts = np.empty(levels)
    amounts[codes] = [0, *(rng.random(levels - 2) * (rng.random(levels - 2) < 0.4)), 1]
    return [lambda z: 1.0 * codes[np.searchsorted(edges, z)]], [lambda x: amounts[x[0].astype(int)]]


def interactions(rng):
    """Two parameters: one scales the other's shape, or both or either must be in a tail."""
    parameters = [positive_parameter(rng), positive_parameter(rng)]
    first, second = (any_shape(rng, each, rarest=0.15) for each in parameters)
    either = [step(rng, each) for each in parameters]
    kinds = [
        lambda x: first(x[0]) * x[1],
        lambda x: first(x[0]) * second(x[1]),
        lambda x: np.maximum(either[0](x[0]), either[1](x[1])),
    ]
    return parameters, [kinds[rng.integers(len(kinds))]]


def joint_limits(rng):
    """A hinge or a step in the product or the sum of two or three parameters, as a budget cap is."""
    parameters = [positive_parameter(rng) for _ in range(rng.integers(2, 4))]
    scales = np.array([each(1) - each(-1) for each in parameters])
    multiply = rng.random() < 0.5

    def total(x):
        return np.prod(x, axis=0) if multiply else (1 / scales) @ x

    sample = total(np.array([each(rng.standard_normal(2_000)) for each in parameters]))
    shape = (hinge, step)[rng.integers(2)](rng, lambda z: np.quantile(sample, special.ndtr(z)), rarest=0.05)
    return parameters, [lambda x: shape(total(x))]


def heavy_tails(rng):
    """A lognormal with σ from 1 to 1.5, as it is, past an excess, or times a second parameter."""
    sigma = rng.uniform(1, 1.5)
    excess = rng.choice([0, np.exp(sigma * rng.uniform(0, 1.5))])
    parameters = [lambda z: np.exp(sigma * z)]
    if rng.random() < 0.3:
        parameters.append(positive_parameter(rng))
    return parameters, [lambda x: np.maximum(x[0] - excess, 0) * np.prod(x[1:], axis=0)]


def several_parameters(rng):
    """Two to four parameters, whose shapes add up."""
    parameters = [positive_parameter(rng) for _ in range(rng.integers(2, 5))]
    shapes = [any_shape(rng, each) for each in parameters]
    scores, weights = quadrature(1)
    sizes = [
        size_where_it_acts(f(each(scores[0])), weights) for f, each in zip(shapes, parameters, strict=True)
    ]
    return parameters, [lambda x: sum(shapes[j](x[j]) / sizes[j] for j in range(len(shapes)))]


def many_strategies(rng):
    """Four to six strategies, with different shapes in one or two parameters."""
    parameters = [positive_parameter(rng) for _ in range(rng.integers(1, 3))]
    shapes = []
    for j in rng.integers(len(parameters), size=rng.integers(3, 6)):
        shape = any_shape(rng, parameters[j])
        shapes.append(lambda x, j=j, shape=shape: shape(x[j]))
    return parameters, shapes


def other_shapes(rng):
    """Price tiers, a peak, a soft switch, the scarcer of two resources, or a race between two parameters."""
    first, second = positive_parameter(rng), positive_parameter(rng)
    middle = rng.uniform(0.3, 1.5)
    cut, scale = first(middle), first(middle + 0.3) - first(middle)
    limit, unit = second(-0.3), second(0.5) - second(-0.5)
    kinds = [
        ([first], lambda x: np.ceil((x[0] - cut) / scale).clip(0, 4)),
        ([first], lambda x: np.maximum(1 - np.abs(x[0] - cut) / scale, 0)),
        ([first], lambda x: special.expit(4 * (x[0] - cut) / scale).round(2)),
        ([first, second], lambda x: np.minimum((x[0] - cut) / scale, (x[1] - limit) / unit).clip(0)),
        ([first, second], lambda x: np.tanh((x[0] - cut) / scale - (x[1] - limit) / unit).clip(0)),
    ]
    parameters, shape = kinds[rng.integers(len(kinds))]
    return parameters, [shape]


FAMILIES = {
    "hinges": one_parameter(hinge),
    "steps": one_parameter(step),
    "bands": one_parameter(band),
    "switches": switches,
    "interactions": interactions,
    "joint limits": joint_limits,
    "heavy tails": heavy_tails,
    "several parameters": several_parameters,
    "many strategies": many_strategies,
    "other shapes": other_shapes,
    "studies (EVSI)": one_parameter(any_shape),
}


def size_where_it_acts(values, weights):
    return (weights @ values) / (weights @ (values > 0))


@dataclass
class Strategy:
    """A new strategy. Its expected net benefit over usual care is `margin − size × shape + drift × score`."""

    shape: Callable
    margin: float
    size: float
    drift: float  # through a parameter that moves with the first studied one
    noise: float
    on_cost: bool


class RandomModel:
    """The model of a family that a seed gives."""

    def __init__(self, family, seed):
        rng = np.random.default_rng([seed, crc32(family.encode())])
        self.seed = seed
        self.parameters, shapes = FAMILIES[family](rng)
        self.group = [f"x{j}" for j in range(len(self.parameters))]
        self.severity_sigma = rng.choice([0, rng.uniform(0.1, 0.6)])
        self.correlation = rng.choice([0, 0, 0, rng.uniform(0.2, 0.7)]) if family != "switches" else 0
        self.study_sd = log_uniform(rng, 0.1, 1) if family == "studies (EVSI)" else None

        scores, self.weights = quadrature(len(self.parameters))
        values = self.studied(scores)
        self.strategies = []
        benefits = [np.zeros(len(self.weights))]
        for shape in shapes:
            at_points = shape(values)
            margin = rng.choice([-1, 1]) * rng.uniform(1_000, 4_000)
            size = margin * rng.uniform(1.5, 6) / size_where_it_acts(at_points, self.weights)
            drift = 500 * self.correlation
            noise = abs(margin) * log_uniform(rng, 0.1, 1.5)
            self.strategies.append(Strategy(shape, margin, size, drift, noise, on_cost=rng.random() < 0.6))
            benefits.append(margin - size * at_points + drift * scores[0])
        self.exact = self._value(np.array(benefits))

    def studied(self, scores):
        return np.array([parameter(z) for parameter, z in zip(self.parameters, scores, strict=True)])

    def _value(self, benefits):
        """The value of information, from expected net benefits by (strategy, point)."""
        if self.study_sd is not None:
            # The study sees the score with noise. Its posterior is normal, about a normal posterior mean.
            resolved = 1 / (1 + self.study_sd**2)
            scores = quadrature(1)[0][0, ::10]
            means = np.sqrt(resolved) * scores[::10]
            posterior = np.exp(-np.square(scores[:, None] - means) / (2 * (1 - resolved)))
            benefits = benefits[:, ::10] @ (posterior / posterior.sum(axis=0))
            weights = self.weights[::100] / self.weights[::100].sum()
        else:
            weights = self.weights
        return benefits.max(axis=0) @ weights - (benefits @ weights).max()

    def draw(self, draws):
        """θ, as a table."""
        rng = np.random.default_rng([self.seed, draws])
        scores = rng.standard_normal((len(self.parameters), draws))
        theta = dict(zip(self.group, self.studied(scores), strict=True))
        theta["severity"] = rng.lognormal(-(self.severity_sigma**2) / 2, self.severity_sigma, draws)
        own = np.sqrt(1 - self.correlation**2) * rng.standard_normal(draws)
        theta["saving"] = 500 * (self.correlation * scores[0] + own)
        theta["idle"] = rng.random(draws)
        for d, strategy in enumerate(self.strategies):
            theta[f"gain{d}"] = rng.normal(6_000 + strategy.margin, strategy.noise, draws) / WTP
            theta[f"price{d}"] = rng.gamma(60, 100, draws)
        return pd.DataFrame(theta)

    def economics(self, p):
        values = np.array([p[name].values for name in self.group])
        outcomes = {"Usual care": hta.Outcome(cost=10_000 + 1_000 * p.idle, effect=5)}
        for d, strategy in enumerate(self.strategies):
            harm = strategy.size * strategy.shape(values) * p.severity
            cost = 10_000 + 1_000 * p.idle + p[f"price{d}"] - p.saving + (harm if strategy.on_cost else 0)
            effect = 5 + p[f"gain{d}"] - (0 if strategy.on_cost else harm / WTP)
            outcomes[f"New {d}"] = hta.Outcome(cost=cost, effect=effect)
        return outcomes

    def psa(self, draws, folder=None):
        """The PSA from `evaluate`; or, given a folder, from a file that is rounded and lacks the prices."""
        theta = self.draw(draws)
        psa = hta.evaluate(self.economics, theta, check=False, progress=False, workers=1)
        if folder is None:
            return psa
        columns = [psa.cost.to_pandas().add_prefix("cost_"), psa.effect.to_pandas().add_prefix("effect_")]
        table = pd.concat([*columns, theta.loc[:, ~theta.columns.str.startswith("price")]], axis=1)
        path = folder / "psa.csv"
        np.savetxt(path, table, fmt="%.6g", delimiter=",", header=",".join(table), comments="")
        return hta.read_psa(path)

    def study(self, p, n, rng):
        """A measurement of the studied parameter's normal score."""
        scores = quadrature(1)[0][0]
        score = np.interp(p.x0, self.parameters[0](scores), scores)
        return rng.normal(score, self.study_sd / np.sqrt(n))

    def estimate(self, psa, **options):
        """The estimate and its standard error."""
        if self.study_sd is None:
            result = hta.evppi(psa, self.group, WTP, **options)
        else:
            result = hta.evsi(psa, self.study, 1, WTP, seed=self.seed, **options)
        return float(result["estimate"]), float(result["se"])


def trials(family, seeds, draws, folder):
    """A row for each seed's model: the `exact` value, and the `estimate` and its `se` from one PSA."""
    rows = []
    for seed in seeds:
        model = RandomModel(family, seed)
        psa = model.psa(draws, folder if seed % FILE_EVERY == 0 else None)
        rows.append([model.exact, *model.estimate(psa)])
    return pd.DataFrame(rows, columns=["exact", "estimate", "se"])
