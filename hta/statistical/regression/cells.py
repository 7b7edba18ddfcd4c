"""Patients laid out as a matrix with a row for each arm, so that an arm's parameters simply broadcast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.arguments import Floats
from .design import Groups, Mask


class Cells:
    """Some of the patients, merged into cells of those who add the same term to the likelihood.

    The term is then computed once for a cell and multiplied by its number of patients. The cells form a
    matrix over (arm, cell), in which shorter arms are padded with cells of no patients.

    Args:
        name: What the names of these cells' data start with in the model.
        arms: The arm of every patient.
        chosen: Which patients to lay out.
        keys: Arrays with a row for every patient. Those of one arm who agree on all of them share a cell.

    Attributes:
        patients: The positions of the chosen patients among all patients.
        shape: The number of arms, and the greatest number of cells in an arm.
    """

    def __init__(self, name: str, arms: Groups, chosen: Mask, keys: Sequence[NDArray[Any]]) -> None:
        self.name = name
        self.patients = np.flatnonzero(chosen)

        # The arm is the first column, so the distinct rows come out sorted by arm.
        rows = np.column_stack([arms.codes, *keys])[self.patients]
        _, first_row, cell_of_patient = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        first_patient = self.patients[first_row]
        arm = arms.codes[first_patient]
        position_in_arm = np.arange(len(arm)) - np.searchsorted(arm, arm)
        self.shape = (len(arms), int(position_in_arm.max()) + 1)

        flat_position = np.ravel_multi_index((arm, position_in_arm), self.shape)
        self._flat_position_of_patient = flat_position[cell_of_patient.ravel()]
        # Padding borrows a real patient's values, so that every formula stays finite there.
        self._representative = np.full(self.shape, self.patients[0])
        self._representative[arm, position_in_arm] = first_patient

    def take(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for every patient, the one that each cell's patients have in common."""
        return values[self._representative]

    def total(self, values: Floats) -> Floats:
        """From a value for every patient, the sum over each cell's patients."""
        cells = self.shape[0] * self.shape[1]
        totals = np.bincount(self._flat_position_of_patient, values[self.patients], minlength=cells)
        return totals.reshape(self.shape).astype(float)

    def by_patient(self, values: Floats) -> Floats:
        """From a value for each cell, in the last two axes, to one for each chosen patient."""
        return values.reshape(*values.shape[:-2], -1)[..., self._flat_position_of_patient]
