"""Black-box tests of an economic function, of the kind that TECH-VER asks reviewers to run."""

from .uncertainty.validation.findings import FAILED, NOT_APPLICABLE, PASSED, REVIEW
from .uncertainty.validation.suite import check

__all__ = ["FAILED", "NOT_APPLICABLE", "PASSED", "REVIEW", "check"]
