"""The names of the columns of a network's table."""

from dataclasses import dataclass

# The column of comparators that is made for a table with an empty row for each baseline arm.
BASELINE_ARM = "baseline arm"


@dataclass(frozen=True)
class Columns:
    """The names of the table's columns. `network_meta_analysis` says what each holds."""

    study: str
    treatment: str
    mean: str
    se: str
    sd: str | None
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
