"""A multi-arm study that is reported as every pair of its arms, which is how netmeta takes one.

The pairs are not independent: K arms give only K - 1 contrasts. But each pair's difference is that of two
arms' means, and its variance is the sum of theirs, so the arms can be recovered (Rücker 2012).
"""

import numpy as np

from ...core.arguments import Floats
from ...core.errors import InputError
from .evidence import Indices

# Rounding, or a model fitted to each pair, leaves the pairs slightly at odds with any set of arms. These
# are the most that is allowed: in standard errors of a difference, and as a share of its variance.
MEAN_TOLERANCE = 0.15
VARIANCE_TOLERANCE = 0.2
LEAST_SHARE_OF_VARIANCE = 1e-6


def arms_from_pairs(
    study: object, treatment: Indices, versus: Indices, difference: Floats, variance: Floats
) -> tuple[Indices, Floats, Floats]:
    """The treatments of one study, with means and variances that give its pairs, by least squares."""
    treatments = np.union1d(treatment, versus)
    pairs = {frozenset(pair) for pair in zip(treatment, versus, strict=True)}
    needed = len(treatments) * (len(treatments) - 1) // 2
    if not len(pairs) == len(treatment) == needed:
        raise InputError(
            f"Study {str(study)!r} has {len(treatments)} treatments in {len(treatment)} rows with different "
            f"comparators. Give each of its {needed} pairs once. Or give each treatment against one "
            "comparator, and name the column with that arm's variance as base_variance=."
        )

    signs = (treatment[:, None] == treatments).astype(float) - (versus[:, None] == treatments)
    means = np.linalg.lstsq(signs, difference)[0]
    if (np.abs(signs @ means - difference) > MEAN_TOLERANCE * np.sqrt(variance)).any():
        raise InputError(
            f"The differences in study {str(study)!r} do not add up: A against B and B against C must give "
            "A against C. Check their signs, and which treatment of each row is the comparator."
        )

    variances = np.linalg.lstsq(np.abs(signs), variance)[0]
    variances = np.maximum(variances, LEAST_SHARE_OF_VARIANCE * variance.min())
    if (np.abs(np.abs(signs) @ variances - variance) > VARIANCE_TOLERANCE * variance).any():
        raise InputError(
            f"The standard errors in study {str(study)!r} cannot come from its arms: each pair's variance "
            "must be the sum of two arms' variances. Check them, or give a row for each arm."
        )
    return treatments, means, variances
