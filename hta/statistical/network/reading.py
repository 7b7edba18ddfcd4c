"""From a user's table to checked arms."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ...core.arguments import Floats
from ...core.columns import (
    column,
    has_column,
    labels,
    names_a_summary,
    numbers,
    positives,
    require,
    require_one_spelling,
)
from ...core.errors import InputError, listing
from .column_names import BASELINE_ARM, Columns
from .evidence import Arms, Indices, position
from .pairs import arms_from_pairs
from .ratios import log_ratios

MAX_ROWS = 20_000
MAX_TREATMENTS = 500
MAX_ARMS = 50
# The comparator of a row that is an arm and not a contrast.
NO_COMPARATOR = -1
# With fewer other studies than this, a study could equal their total by chance.
FEWEST_IN_TOTAL = 3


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

    @property
    def has_standard_deviations(self) -> bool:
        """Whether some standard errors come from the standard deviations between patients."""
        names = self.columns
        if names.ratio is not None or not (names.sd or has_column(self.frame, "sd")):
            return False
        return not has_column(self.frame, names.se) or bool(column(self.frame, names.se).isna().any())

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
        self._refuse_summaries(values)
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
            mean, se = numbers(self.frame, names.mean), self._standard_errors()
        else:
            mean, se = log_ratios(self.frame, names.ratio, names)
        return {"mean": mean, "variance": se**2, "reported": np.ones(len(mean))}

    def _standard_errors(self) -> Floats:
        """Each row's standard error. An arm that has none gets its standard deviation over √n."""
        names = self.columns
        is_arm = self.versus == NO_COMPARATOR
        if str(names.se).casefold() == "sd" and is_arm.all() and has_column(self.frame, names.n):
            raise InputError(
                f"Column {names.se!r} reads as a standard deviation between patients, and not a standard "
                "error. Name it as sd=, or rename it if it does hold standard errors."
            )
        if not self.has_standard_deviations:
            return positives(self.frame, names.se)

        se = np.full(len(self.frame), np.nan)
        if has_column(self.frame, names.se):
            se = numbers(self.frame, names.se, allow_missing=True).copy()
            require(self.frame, names.se, ~(se <= 0), "above 0")
        lacking = np.isnan(se)
        sd = names.sd or "sd"
        require(self.frame, sd, is_arm | ~lacking, "an arm's. Give a contrast's standard error as se=")
        arms = self.frame[lacking]
        se[lacking] = positives(arms, sd) / np.sqrt(positives(arms, names.n))
        return se

    def _count_values(self, family: str) -> dict[str, Floats]:
        names = self.columns
        events = self._whole(names.events, least=0)
        if family == "poisson":
            offset = np.log(positives(self.frame, names.exposure or "exposure"))
            return {"events": events, "total": np.full(len(events), np.inf), "offset": offset}
        offset = np.log(positives(self.frame, names.exposure)) if names.exposure else np.zeros(len(events))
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
        if versus != BASELINE_ARM:  # A study that lists its arms may have two of one treatment.
            require(self.frame, versus, self.versus != self.treatment, "another treatment than the row's own")
        is_contrast = self.versus != NO_COMPARATOR
        is_like_first = is_contrast == is_contrast[self.first_rows][self.study]
        require(self.frame, versus, is_like_first, "filled in every row of its study, or in none")
        studies_in_pairs = np.unique(self.study[self.versus != self.versus[self.first_rows][self.study]])
        in_pairs = np.isin(self.study, studies_in_pairs)
        is_contrast &= ~in_pairs
        comparator_variance = np.where(is_contrast, values["variance"] / 2, 0)
        multi_arm = is_contrast & (np.bincount(self.study)[self.study] > 1)
        if multi_arm.any():
            comparator_variance[multi_arm] = self._base_variance(multi_arm, values["variance"])[multi_arm]

        rows = self.first_rows[is_contrast[self.first_rows]]  # one for each study that needs a comparator
        of_comparators = dict.fromkeys(values, np.zeros(len(rows))) | {"variance": comparator_variance[rows]}
        of_rows = values | {"variance": values["variance"] - comparator_variance}
        kept = ~in_pairs
        parts = [
            Arms(self.study[kept], self.treatment[kept], {name: of_rows[name][kept] for name in values}),
            Arms(self.study[rows], self.versus[rows], of_comparators),
            *(self._from_pairs(study, values) for study in studies_in_pairs),
        ]
        return Arms(
            np.concatenate([part.study for part in parts]),
            np.concatenate([part.treatment for part in parts]),
            {name: np.concatenate([part[name] for part in parts]) for name in values},
        )

    def _from_pairs(self, study: int, values: dict[str, Floats]) -> Arms:
        """The arms of a study that has a row for every pair of them."""
        rows = self.study == study
        treatments, mean, variance = arms_from_pairs(
            self.studies[study],
            self.treatment[rows],
            self.versus[rows],
            values["mean"][rows],
            values["variance"][rows],
        )
        if values["bias"][rows].any() or values["bias_sd"][rows].any():
            raise InputError(
                f"Study {listing([self.studies[study]])} has a bias, so give each of its treatments against "
                "one comparator, with base_variance=, and not every pair."
            )
        zeros = np.zeros(len(treatments))
        reported = np.append(
            0, np.ones(len(treatments) - 1)
        )  # The pairs amount to one contrast fewer than arms.
        of_arms = dict.fromkeys(values, zeros) | {
            "mean": mean - mean[0],
            "variance": variance,
            "reported": reported,
        }
        return Arms(np.full(len(treatments), study), treatments, of_arms)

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
        numbered = {"study": self.study, "treatment": self.treatment, "versus": self.versus}
        repeated = pd.DataFrame(numbered | values).duplicated()
        if repeated.any():
            row = int(repeated.argmax())
            raise InputError(
                f"Row {self.frame.index[row]} repeats an earlier row of study "
                f"{listing([self.studies[self.study[row]]])}. Remove it; if they really are two arms with "
                "the same results, merge them into one."
            )

    def _refuse_summaries(self, values: dict[str, Floats]) -> None:
        """Stop at a row of totals or a pooled estimate, which would count every patient twice."""
        is_summary = np.array([names_a_summary(name) for name in self.studies])
        if "events" in values:
            # Counts show whether a study is a total, whatever it is called, and some trials are called TOTAL.
            is_summary &= [not str(name).isupper() for name in self.studies]
            is_summary |= self._equals_the_rest(values)
        if is_summary.any() and len(self.studies) > 1:
            raise InputError(
                f"Study {listing(self.studies[is_summary])} reads as a summary of the other studies. Remove "
                "its rows. If it is a study in its own right, add its year to its name."
            )

    def _equals_the_rest(self, values: dict[str, Floats]) -> np.ndarray:
        """Which studies have in every arm the events and the patients of several others together."""
        adds_up = values["events"] > 0
        for counts in (values["events"], values["total"]):
            adds_up &= 2 * counts == np.bincount(self.treatment, counts)[self.treatment]
        others = np.bincount(self.treatment)[self.treatment] - 1
        is_named = np.array([names_a_summary(name) for name in self.studies])
        has_enough_others = np.bincount(self.study, others >= FEWEST_IN_TOTAL) > 0
        return (np.bincount(self.study, ~adds_up) == 0) & (is_named | has_enough_others)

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
    require_one_spelling(names, f"The {kind} names")
    has_order = isinstance(names.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(names)
    positions, found = pd.factorize(names if has_order else names.astype(str), sort=has_order)
    distinct = pd.Index(found.tolist())
    if not pd.api.types.is_numeric_dtype(distinct):
        distinct = pd.Index(map(str, distinct), dtype=object)
    return positions, distinct
