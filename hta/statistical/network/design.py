"""Which coefficients each arm's expected result depends on, and whether the data can tell them apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...core.arguments import Floats
from ...core.errors import InputError, listing
from .evidence import Indices, Network

MAX_COEFFICIENTS = 2_000
PARTS_SHOWN = 6
NEARLY_FIXED = 1e-9


@dataclass(frozen=True, eq=False)
class Term:
    """A block of coefficients, with their columns of the design matrix, which has a row for each arm.

    `mean` and `sd` are those of their priors. They describe a normal prior fully, and any other well enough
    for `approximation.py`.
    """

    name: str
    columns: Floats
    mean: Floats
    sd: Floats

    def standardised(self) -> "Term":
        """The coefficients less their prior means, in units of their prior sd, which may be 0."""
        return Term(self.name, self.columns * self.sd, np.zeros_like(self.mean), np.ones_like(self.sd))


def terms(network: Network) -> list[Term]:
    """`d`, `beta`, `omega` and `bias`, in the order of the coefficients. Any may have no columns but `d`."""
    before_bias = [_effects(network), _slopes(network), _inconsistency(network)]
    arms = network.arms
    biased = arms.biased
    _check_size(sum(len(term.mean) for term in before_bias) + len(biased))
    is_own_arm = np.equal.outer(np.arange(len(arms)), biased)
    return [
        *before_bias,
        Term("bias", is_own_arm.astype(float), arms["bias"][biased], arms["bias_sd"][biased]),
    ]


def _effects(network: Network) -> Term:
    """An effect for each treatment but the reference, or without consistency one for each comparison."""
    if network.consistent:
        has_treatment = np.equal.outer(network.arms.treatment, np.arange(1, len(network.treatments)))
        return Term("d", has_treatment.astype(float), *network.priors.effects.moments())
    pairs = comparisons(network)
    _check_size(len(pairs))
    makes_comparison = (_against_first_arm(network)[:, None] == pairs).all(axis=2)
    return _vague_term(network, "d", makes_comparison)


def _slopes(network: Network) -> Term:
    """A covariate acts on every arm but those of the reference."""
    arms = network.arms
    columns = network.covariates.to_numpy()[arms.study] * (arms.treatment > 0)[:, None]
    mean, sd = network.priors.slopes.moments()
    # A slope that is fixed has an sd of 0, which the approximation cannot divide by.
    return Term("beta", columns, mean, np.where(sd > 0, sd, NEARLY_FIXED * network.priors.vague_sd))


def _inconsistency(network: Network) -> Term:
    """A node split's `omega` acts on the split treatment's arm, in the studies that make the comparison."""
    arms = network.arms
    if network.split is None:
        return _vague_term(network, "omega", np.zeros((len(arms), 0)))
    has = network.membership()
    is_direct = has[:, network.split.treatment] & has[:, network.split.versus]
    is_split_arm = is_direct[arms.study] & (arms.treatment == network.split.treatment)
    return _vague_term(network, "omega", is_split_arm[:, None])


def _vague_term(network: Network, name: str, columns: np.ndarray) -> Term:
    size = columns.shape[1]
    return Term(name, columns.astype(float), np.zeros(size), np.full(size, network.priors.vague_sd))


def comparisons(network: Network) -> Indices:
    """The (first arm, other arm) pairs of treatments that studies compare, a row for each."""
    pairs = _against_first_arm(network)
    first, other = pairs.T
    return np.unique(pairs[first != other], axis=0)


def comparison_names(network: Network) -> list[str]:
    """The labels of `comparisons`, such as "B vs A"."""
    names = network.treatments
    return [f"{names[other]} vs {names[first]}" for first, other in comparisons(network)]


def identified(network: Network) -> bool:
    """Whether differences within studies determine every coefficient except the stated biases."""
    columns = np.hstack([term.columns for term in terms(network) if term.name != "bias"])
    differences = columns - columns[network.arms.starts][network.arms.study]
    lengths = np.linalg.norm(differences, axis=0)
    return bool(lengths.all() and np.linalg.matrix_rank(differences / lengths) == len(lengths))


def require_connected(network: Network) -> None:
    """Stop unless a chain of studies leads from every treatment to every other."""
    first, other = _against_first_arm(network).T
    size = len(network.treatments)
    links = coo_array((np.ones(len(first)), (first, other)), shape=(size, size))
    count, part_of = connected_components(links, directed=False)
    if count == 1:
        return
    parts = [f"({listing(network.treatments[part_of == part])})" for part in pd.unique(part_of)[:PARTS_SHOWN]]
    left_out = [f" Study {str(study)!r} links nothing: {why}." for study, why in network.left_out.items()]
    raise InputError(
        f"The network falls into {count} parts that no study links: {', '.join(parts)}.{''.join(left_out)} "
        "Check the spelling of the treatments, add a study that links the parts, or analyse each alone."
    )


def _against_first_arm(network: Network) -> Indices:
    """For each arm, the treatment of its study's first arm and its own."""
    arms = network.arms
    return np.column_stack([arms.treatment[arms.starts][arms.study], arms.treatment])


def _check_size(coefficients: int) -> None:
    if coefficients > MAX_COEFFICIENTS:
        raise InputError(
            f"There are {coefficients:,} effects, covariates and biases; the limit is {MAX_COEFFICIENTS:,}."
        )
