"""Every public function explains itself, and its examples give the output that they show."""

import doctest
import inspect
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hta


def public_objects():
    """Each public function and class once, under its shortest name."""
    top = {name: getattr(hta, name) for name in hta.__all__}
    named = dict(top)
    for prefix, module in top.items():
        if inspect.ismodule(module):
            named |= {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    found = {}
    for name, member in named.items():
        if inspect.isfunction(member) or inspect.isclass(member):
            found.setdefault(member, name)
    return {name: member for member, name in found.items()}


PUBLIC = public_objects()
FUNCTIONS = {name: member for name, member in PUBLIC.items() if inspect.isfunction(member)}
CLASSES = {name: member for name, member in PUBLIC.items() if inspect.isclass(member)}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_its_arguments_its_result_and_an_example(name):
    text, signature = inspect.getdoc(FUNCTIONS[name]), inspect.signature(FUNCTIONS[name])
    listed = re.findall(r"^    \**(\w+):", text.partition("\nArgs:\n")[2].partition("\n\n")[0], re.M)
    assert listed == list(signature.parameters)
    assert "\nReturns:\n" in text or signature.return_annotation is None
    assert ">>> " in text.partition("\nExamples:\n")[2]


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_and_its_methods_have_docstrings(name):
    methods = inspect.getmembers(CLASSES[name], inspect.isfunction)
    assert CLASSES[name].__doc__
    assert [key for key, method in methods if not key.startswith("_") and not inspect.getdoc(method)] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    imported = {"hta": hta, "np": np, "pd": pd, "xr": xr}
    for example in doctest.DocTestFinder().find(PUBLIC[name], name, globs=imported):
        assert runner.run(example).failed == 0
