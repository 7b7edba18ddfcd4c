"""Warnings about a model, caught so that the report can state them."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from ..core.errors import ModelWarning


@contextmanager
def model_warnings(known: Collection[str] = ()) -> Iterator[list[str]]:
    """Collect the text of each `ModelWarning` in the block that is not already `known`.

    The list is filled when the block ends. Each new warning, of any kind, is then also shown once.
    """
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ModelWarning)
        yield notes
    by_text = {str(warning.message): warning for warning in caught}
    for text, warning in by_text.items():
        if text in known:
            continue
        if issubclass(warning.category, ModelWarning):
            notes.append(text)
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
