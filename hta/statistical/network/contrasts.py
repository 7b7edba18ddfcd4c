"""A study of K arms as K - 1 independent contrasts.

Random effects with variance tau² and covariance tau² / 2 are what independent noise of variance tau² / 2 on
each arm gives. So any orthogonal contrasts of squared length 2 are independent with variance tau², and
among them is one set whose sampling errors are independent too. A multi-arm study then needs no matrices.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert
from scipy.sparse import csr_array

from ...core.arguments import Floats
from .evidence import Arms, Indices


@dataclass(frozen=True, eq=False)
class Contrasts:
    """The contrasts of all studies. Call it on values by arm to get their contrasts.

    Attributes:
        matrix: The weight of each arm (column) in each contrast (row).
        study: Each contrast's study.
        variance: Each contrast's sampling variance.
        first_arm: For each arm, the first arm of its study.
    """

    matrix: csr_array
    study: Indices
    variance: Floats
    first_arm: Indices

    @classmethod
    def of(cls, arms: Arms, variance: Floats) -> "Contrasts":
        """The contrasts that are independent when the arms have this sampling `variance`."""
        sizes = np.bincount(arms.study)
        weights, rows, columns = [], [], []
        for size in np.unique(sizes):  # All studies with the same number of arms are handled together.
            studies = np.flatnonzero(sizes == size)
            own_arms = arms.starts[studies, None] + np.arange(size)
            own_contrasts = arms.contrast_starts[studies, None] + np.arange(size - 1)

            # Helmert's contrasts are orthogonal. Rotating them to the eigenvectors of their sampling
            # covariance keeps them so, and makes that covariance diagonal.
            orthogonal = np.sqrt(2) * helmert(size)
            covariance = orthogonal * variance[own_arms][:, None, :] @ orthogonal.T
            rotated = np.linalg.eigh(covariance).eigenvectors.mT @ orthogonal  # by study, contrast and arm

            weights.append(rotated.ravel())
            rows.append(np.broadcast_to(own_contrasts[:, :, None], rotated.shape).ravel())
            columns.append(np.broadcast_to(own_arms[:, None, :], rotated.shape).ravel())
        matrix = csr_array((np.concatenate(weights), (np.concatenate(rows), np.concatenate(columns))))
        study = np.repeat(np.arange(len(sizes)), sizes - 1)
        return cls(matrix, study, matrix.power(2) @ variance, arms.starts[arms.study])

    def __call__(self, values: Floats) -> Floats:
        """Contrasts of `values`, whose first axis is the arm."""
        # Rows add up to zero only within rounding, which a large common level would magnify.
        return self.matrix @ (values - values[self.first_arm])

    def to_arms(self, contrasts: Floats) -> Floats:
        """The arms' departures from their study's average."""
        return self.matrix.T @ contrasts / 2
