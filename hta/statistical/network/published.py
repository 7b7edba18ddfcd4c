"""From the layouts in which networks are published to a table with a row for each arm or contrast."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ...core.columns import column, has_column, labels, numbers, require
from .column_names import BASELINE_ARM, Columns

# What the code of NICE's Technical Support Documents calls each column, and then what netmeta does.
USUAL_STEMS = {
    "treatment": ("t", "treat"),
    "events": ("r", "event"),
    "mean": ("y",),
    "se": (),
    "sd": (),
    "n": (),
    "exposure": ("E", "time"),
}
NETMETA_COLUMNS = {"study": "studlab", "treatment": "treat1", "versus": "treat2", "mean": "TE", "se": "seTE"}

# An arm's column: t[,1] in BUGS, t..1. once R has read that, or t1, t.1 or t_1.
_OF_ARM = re.compile(r"(?P<stem>.+?)(?:\[\s*,\s*|\.\.|[._ ]?)(?P<arm>\d{1,2})[\].]?")


def as_arms_or_contrasts(frame: pd.DataFrame, columns: Columns, family: str) -> tuple[pd.DataFrame, Columns]:
    """The table with a row for each arm, or for each contrast with its comparator, and its columns' names."""
    if not has_column(frame, columns.treatment):
        if family == "normal" and all(has_column(frame, name) for name in NETMETA_COLUMNS.values()):
            # netmeta's TE is the effect of treat1 against treat2.
            return frame, replace(columns, **NETMETA_COLUMNS)  # type: ignore[arg-type]
        by_stem = _columns_by_stem(frame)
        if "treatment" in _stems_in_use(by_stem, columns):
            frame, columns = _one_row_for_each_arm(frame, columns, by_stem, family)
    if family == "normal":
        return _without_baseline_rows(frame, columns)
    return frame, columns


# A row for each study, as BUGS takes it


def _columns_by_stem(frame: pd.DataFrame) -> dict[str, dict[int, str]]:
    """The numbered columns by their stem in lower case and their arm, such as {"t": {1: "t[,1]"}}."""
    by_stem: dict[str, dict[int, str]] = {}
    for name in frame.columns:
        parts = _OF_ARM.fullmatch(str(name).strip())
        if parts:
            by_stem.setdefault(parts["stem"].casefold(), {})[int(parts["arm"])] = name
    return by_stem


def _stems_in_use(by_stem: dict[str, dict[int, str]], columns: Columns) -> dict[str, str]:
    """For each of the `columns` that the table has for every arm, the stem: the user's, or a usual one."""
    found = {}
    for role, usual in USUAL_STEMS.items():
        stated = getattr(columns, role) or role
        stems = (stated, *usual) if stated == role else (stated,)
        present = [stem for stem in stems if stem.casefold() in by_stem]
        if present:
            found[role] = present[0]
    return found


def _one_row_for_each_arm(
    frame: pd.DataFrame, columns: Columns, by_stem: dict[str, dict[int, str]], family: str
) -> tuple[pd.DataFrame, Columns]:
    """Stack the arms. Each keeps its study's row label, so that a message names the user's own row."""
    stems = _stems_in_use(by_stem, columns)
    if family in ("normal", "logit"):
        stems.pop("exposure", None)
    treatments = by_stem[stems["treatment"].casefold()]
    # BUGS needs a number in the size of an arm that is not there, so published data often have a 1.
    results = [by_stem[stem.casefold()] for role, stem in stems.items() if role not in ("n", "exposure")]
    _check_arms(frame, treatments, results)

    of_study = frame.reset_index(drop=True)
    # BUGS writes a study's column as time[], which R turns into time.. and which answers to "time" too.
    for name in frame.columns:
        if str(name).endswith(("[]", "..")) and name[:-2] not in frame.columns:
            of_study[name[:-2]] = of_study[name]
    if columns.study == "study" and not has_column(frame, "study"):
        of_study["study"] = of_study.get(NETMETA_COLUMNS["study"], np.arange(1, len(frame) + 1))

    parts = []
    for arm, treatment in sorted(treatments.items()):
        part = of_study.copy()
        for stem, by_arm in by_stem.items():
            # As objects, whole numbers and empty columns stack without a change of type.
            part[stem] = (of_study[by_arm[arm]] if arm in by_arm else pd.Series(np.nan, part.index)).astype(
                object
            )
        parts.append(part[of_study[treatment].notna()])
    arms = pd.concat(parts).sort_index(kind="stable").infer_objects()
    arms.index = frame.index[arms.index]

    columns = replace(columns, **{role: stem.casefold() for role, stem in stems.items()})  # type: ignore[arg-type]
    if family == "cloglog" and columns.exposure is None and has_column(of_study, "time"):
        columns = replace(columns, exposure="time")
    if family == "normal" and columns.base_variance is None and has_column(of_study, "V"):
        columns = replace(columns, base_variance="V")
    codes = arms[columns.treatment]
    if pd.api.types.is_float_dtype(codes) and (codes % 1 == 0).all():
        arms[columns.treatment] = codes.to_numpy(dtype=int)
    # Where a study has a row for each pair of its arms, each arm comes more than once.
    identifying = pd.concat(
        [column(arms, columns.study), arms[[each.casefold() for each in stems.values()]]], axis=1
    )
    is_repeat = identifying.duplicated().to_numpy() & ~identifying.reset_index().duplicated().to_numpy()
    return arms[~is_repeat], columns


def _check_arms(frame: pd.DataFrame, treatments: dict[int, str], results: list[dict[int, str]]) -> None:
    """Stop if an arm has results but no treatment, or if `na[]` counts other arms than there are."""
    for by_arm in results:
        for arm, name in by_arm.items():
            is_arm = frame[treatments[arm]].notna() if arm in treatments else False
            require(
                frame, name, (frame[name].isna() | is_arm).to_numpy(), f"empty, as arm {arm} has no treatment"
            )
    arms = frame[list(treatments.values())].notna().sum(axis=1).to_numpy()
    for name in ("na[]", "na..", "na", "narms"):
        if has_column(frame, name):
            require(frame, name, numbers(frame, name) == arms, "the number of treatments in its row")


# Contrasts with an empty row for the baseline arm, as gemtc, multinma and BUGSnet take them


def _without_baseline_rows(frame: pd.DataFrame, columns: Columns) -> tuple[pd.DataFrame, Columns]:
    """If every study has one row without a result, name that row's treatment as the others' comparator.

    A standard error in that row is the baseline arm's own, so its square is the contrasts' covariance.
    """
    is_baseline = _has_no_result(frame, columns)
    if not is_baseline.any():
        return frame, columns
    study, _ = pd.factorize(labels(frame, columns.study))
    if (np.bincount(study, is_baseline) != 1).any():
        # The empty cell could as well be a missing result, so the user must say which studies are contrasts.
        expected = (
            "a number, unless every study has one such row, for its baseline arm. To mix contrasts with "
            "arms, leave those rows out and name the comparator's column as versus="
        )
        require(frame, columns.ratio or columns.mean, ~is_baseline, expected)
    require(frame, columns.study, np.bincount(study)[study] > 1, "a study with more than its baseline arm")

    baseline_row = np.flatnonzero(is_baseline)[np.argsort(study[is_baseline])][study]
    table = frame.copy()
    comparators = labels(frame, columns.treatment).array[baseline_row]
    if columns.versus is None:
        columns = replace(columns, versus=BASELINE_ARM)
        table[columns.versus] = comparators
    else:
        agrees = column(frame, columns.versus).to_numpy() == np.asarray(comparators)
        require(frame, columns.versus, agrees | is_baseline, "the treatment of its study's empty row")

    if columns.base_variance is not None:
        stated = pd.Series(numbers(frame, columns.base_variance, allow_missing=True))
        in_study = stated.groupby(study).transform("first")
        table[column(frame, columns.base_variance).name] = stated.fillna(in_study).to_numpy()
    elif has_column(frame, columns.se):
        columns = replace(columns, base_variance=f"{columns.se} of the baseline arm, squared")
        table[columns.base_variance] = numbers(frame, columns.se, allow_missing=True)[baseline_row] ** 2
    return table[~is_baseline], columns


def _has_no_result(frame: pd.DataFrame, columns: Columns) -> np.ndarray:
    """Which rows are empty, or say only that an arm does not differ from itself."""
    if columns.ratio is None:
        result, no_difference, uncertainty = columns.mean, 0, columns.se
    else:
        result, no_difference, uncertainty = columns.ratio, 1, columns.lower
    values = numbers(frame, result, allow_missing=True)
    if not has_column(frame, uncertainty) or has_column(frame, columns.sd or "sd"):
        return np.isnan(values)
    return np.isnan(values) | ((values == no_difference) & column(frame, uncertainty).isna().to_numpy())
