"""From a user's table to checked arms."""

from collections.abc import Hashable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from ...core.arguments import Floats, tails
from ...core.columns import column, labels, numbers, require
from ...core.errors import InputError, listing
from .evidence import Arms, Indices, position

MAX_ROWS = 20_000
MAX_TREATMENTS = 500
MAX_ARMS = 50
# The comparator of a row that is an arm and not a contrast.
NO_COMPARATOR = -1


@dataclass(frozen=True)
class Columns:
    """The names of the table's columns. `network_meta_analysis` says what each holds."""

    study: str
    treatment: str
    mean: str
    se: str
    events: str
    n: str
    exposure: str | None
    versus: str | None
    base_variance: str | None
    ratio: str | None
    lower: str
    upper: str
    level: float
    bias: str | None
    bias_sd: str | None


class Rows:
    """A table with a row for each arm or contrast, with its studies and treatments numbered.

    Attributes:
        studies: The studies' names.
        treatments: The treatments' names, with the reference first.
        study: The position of each row's study.
        treatment: The position of each row's treatment.
        versus: The position of each row's comparator, or `NO_COMPARATOR`.
        first_rows: Each study's first row.
    """

    def __init__(self, frame: pd.DataFrame, columns: Columns, reference: Hashable | None) -> None:
        study_names = labels(frame, columns.study)
        treatment_names = labels(frame, columns.treatment)
        if not 0 < len(frame) <= MAX_ROWS:
            raise InputError(f"The table has {len(frame):,} rows; give from 1 to {MAX_ROWS:,}.")
        self.frame = frame
        self.columns = columns
        self.study, self.studies = _numbered(study_names, "study")
        _, self.first_rows = np.unique(self.study, return_index=True)

        # Comparators are numbered together with the treatments, and before them.
        is_contrast = np.zeros(len(frame), dtype=bool)
        if columns.versus is not None:
            comparator_names = column(frame, columns.versus)
            is_contrast = comparator_names.notna().to_numpy()
            if is_contrast.any():
                treatment_names = pd.concat([comparator_names.dropna(), treatment_names])
        positions, self.treatments = _numbered_treatments(treatment_names, reference)
        comparators, self.treatment = np.split(positions, [is_contrast.sum()])
        self.versus = np.full(len(frame), NO_COMPARATOR)
        self.versus[is_contrast] = comparators

    def of_study(self, name: str) -> Floats:
        """A numeric column that holds one value for each study."""
        values = numbers(self.frame, name)
        self.require_constant(name, values)
        return values[self.first_rows]

    def arms(self, family: str) -> Arms:
        """The checked data for a likelihood, as arms in order."""
        values = self._normal_values() if family == "normal" else self._count_values(family)
        values |= self._bias_values()
        self._refuse_repeats(values)
        unsorted = Arms(self.study, self.treatment, values)
        if self.columns.versus is not None:
            unsorted = self._with_comparators(self.columns.versus, values)
        order = np.lexsort((unsorted.treatment, unsorted.study))
        sorted_values = {name: each[order] for name, each in unsorted.values.items()}
        arms = Arms(unsorted.study[order], unsorted.treatment[order], sorted_values)
        self._check_sizes(arms)
        return arms

    def _normal_values(self) -> dict[str, Floats]:
        names = self.columns
        if names.ratio is None:
            mean = numbers(self.frame, names.mean)
            se = self._positive(names.se)
        else:
            mean = np.log(self._positive(names.ratio))
            lower = np.log(self._positive(names.lower))
            upper = np.log(self._positive(names.upper))
            is_inside = (lower <= mean) & (mean <= upper) & (lower < upper)
            require(self.frame, names.ratio, is_inside, f"between {names.lower!r} and {names.upper!r}")
            _, upper_level = tails(names.level)
            se = (upper - lower) / (2 * NormalDist().inv_cdf(upper_level))
        return {"mean": mean, "variance": se**2, "reported": np.ones(len(mean))}

    def _count_values(self, family: str) -> dict[str, Floats]:
        names = self.columns
        events = self._whole(names.events, least=0)
        if family == "poisson":
            offset = np.log(self._positive(names.exposure or "exposure"))
            return {"events": events, "total": np.full(len(events), np.inf), "offset": offset}
        offset = np.log(self._positive(names.exposure)) if names.exposure else np.zeros(len(events))
        total = self._whole(names.n, least=1)
        require(self.frame, names.events, events <= total, f"at most the arm's {names.n!r}")
        return {"events": events, "total": total, "offset": offset}

    def _bias_values(self) -> dict[str, Floats]:
        bias = self._zero_if_empty(self.columns.bias)
        bias_sd = self._zero_if_empty(self.columns.bias_sd)
        require(self.frame, self.columns.bias_sd, bias_sd >= 0, "at least 0")
        return {"bias": bias, "bias_sd": bias_sd}

    def _zero_if_empty(self, name: str | None) -> Floats:
        if name is None:
            return np.zeros(len(self.frame))
        return np.nan_to_num(numbers(self.frame, name, allow_missing=True))

    def _with_comparators(self, versus: str, values: dict[str, Floats]) -> Arms:
        """Turn contrasts into arms that have the same differences, variances and covariances.

        The comparator becomes an arm with a mean of 0, and takes its part of each contrast's variance. With
        two arms it does not matter how the variance is divided, so each gets half.
        """
        self.require_constant(versus, self.versus)
        require(self.frame, versus, self.versus != self.treatment, "another treatment than the row's own")
        is_contrast = self.versus != NO_COMPARATOR
        comparator_variance = np.where(is_contrast, values["variance"] / 2, 0)
        multi_arm = is_contrast & (np.bincount(self.study)[self.study] > 1)
        if multi_arm.any():
            comparator_variance[multi_arm] = self._base_variance(multi_arm, values["variance"])[multi_arm]

        rows = self.first_rows[is_contrast[self.first_rows]]  # one for each study that needs a comparator
        of_comparators = dict.fromkeys(values, np.zeros(len(rows))) | {"variance": comparator_variance[rows]}
        of_rows = values | {"variance": values["variance"] - comparator_variance}
        return Arms(
            np.append(self.study, self.study[rows]),
            np.append(self.treatment, self.versus[rows]),
            {name: np.append(of_rows[name], of_comparators[name]) for name in values},
        )

    def _base_variance(self, multi_arm: np.ndarray, variance: Floats) -> Floats:
        """The checked column with the comparator's variance, which the `multi_arm` rows need."""
        name = self.columns.base_variance
        if name is None:
            raise InputError(
                f"The contrasts within study {listing(self.studies[np.unique(self.study[multi_arm])])} share "
                "a comparator arm, so they are correlated. Name the column with that arm's variance as "
                "base_variance=. With arms of equal size it is about half the variance of a contrast."
            )
        shared = numbers(self.frame, name, allow_missing=True)
        valid = (shared >= 0) & (shared < variance)
        require(self.frame, name, valid | ~multi_arm, "at least 0 and less than the variance of the contrast")
        self.require_constant(name, np.where(multi_arm, shared, 0))
        return shared

    def _refuse_repeats(self, values: dict[str, Floats]) -> None:
        repeated = pd.DataFrame({"study": self.study, "treatment": self.treatment} | values).duplicated()
        if repeated.any():
            row = int(repeated.argmax())
            raise InputError(
                f"Row {self.frame.index[row]} repeats an earlier row of study "
                f"{listing([self.studies[self.study[row]]])}. Remove it; if they really are two arms with "
                "the same results, merge them into one."
            )

    def _check_sizes(self, arms: Arms) -> None:
        alone = np.maximum.reduceat(arms.treatment, arms.starts) == arms.treatment[arms.starts]
        if alone.any():
            raise InputError(
                f"Study {listing(self.studies[alone])} has only one treatment, so it compares nothing. Add "
                "its other arms or remove it. If rows are contrasts, name the comparator's column as versus=."
            )
        crowded = np.bincount(arms.study) > MAX_ARMS
        if crowded.any():
            raise InputError(
                f"Study {listing(self.studies[crowded])} has more than {MAX_ARMS} arms. "
                "Give a row for each arm, not for each patient."
            )

    def require_constant(self, name: str, values: np.ndarray) -> None:
        """Stop unless the `values` from a column are the same within each study."""
        same = values == values[self.first_rows][self.study]
        require(self.frame, name, same, "the same in every row of its study")

    def _positive(self, name: str) -> Floats:
        values = numbers(self.frame, name)
        require(self.frame, name, values > 0, "above 0")
        return values

    def _whole(self, name: str, *, least: int) -> Floats:
        values = numbers(self.frame, name)
        valid = (values >= least) & (values == np.round(values))
        require(self.frame, name, valid, f"a whole number, at least {least}")
        return values


def _numbered_treatments(names: pd.Series, reference: Hashable | None) -> tuple[Indices, pd.Index]:
    """Like `_numbered`, with the reference moved to the front."""
    positions, treatments = _numbered(names, "treatment")
    if len(treatments) > MAX_TREATMENTS:
        raise InputError(f"There are {len(treatments):,} treatments; the limit is {MAX_TREATMENTS}.")
    first = 0 if reference is None else position(treatments, reference)
    order = np.array([first, *np.delete(np.arange(len(treatments)), first)])
    new_position = np.argsort(order)
    return new_position[positions], treatments[order]


def _numbered(names: pd.Series, kind: str) -> tuple[Indices, pd.Index]:
    """Each name's position among the distinct names, and those.

    They are in the order of their categories, or of their size if they are numbers, or else of their first
    appearance.
    """
    names = names.infer_objects()
    has_order = isinstance(names.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(names)
    positions, found = pd.factorize(names if has_order else names.astype(str), sort=has_order)
    distinct = pd.Index(found.tolist())
    if not pd.api.types.is_numeric_dtype(distinct):
        distinct = pd.Index(map(str, distinct), dtype=object)
    alike = distinct[distinct.astype(str).str.strip().duplicated(keep=False)]
    if len(alike):
        raise InputError(f"The {kind} names {listing(alike)} differ only by spaces. Spell them alike.")
    return positions, distinct
