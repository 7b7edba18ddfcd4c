"""What a report is about: the one record that every section reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from ..core.psa import PSA
from .document import Section


@dataclass(frozen=True, eq=False, repr=False)
class Appraisal:
    """A study's settings, with the PSA that it gave. The fields are those of `hta.Study`, except as noted."""

    psa: PSA
    wtp: Sequence[float]
    comparator: str
    title: str = ""
    currency: str = "£"
    effect_unit: str = "QALY"
    seed: int = 1
    economics: Callable[..., Any] | None = None  # None for a PSA made elsewhere
    evidence: Sequence[Any] = ()
    description: str = ""
    analyses: Sequence["Analysis"] = ()
    reference_case: Any = None
    at_list_values: PSA | None = None  # the same draws without the confidential values that `psa` has
    redacted: bool = False
    cheers: Mapping[int | str, str] = field(default_factory=dict)
    formats: Sequence[str] = ()
    notes: Sequence[str] = ()

    @property
    def theta(self) -> xr.Dataset:
        return self.psa.parameters


# A section of a report, before it has been run.
Analysis = Callable[[Appraisal], Section]
