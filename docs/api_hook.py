"""An MkDocs hook that fills the API page from the package's public names."""

import inspect

import hta
from hta.report import document


def on_page_markdown(markdown, **_):
    namespaces = [name for name in hta.__all__ if inspect.ismodule(getattr(hta, name))]
    parts = entries("hta", hta, hta.__all__)
    for name in namespaces:
        module = getattr(hta, name)
        parts += entries(f"hta.{name}", module, module.__all__)
    parts += entries("hta.report.document", document, ["Section", "Table", "Figure"])
    return markdown.replace("<!-- api -->", "\n\n".join(parts))


def entries(title, module, names):
    """The heading of a namespace, and an instruction to mkdocstrings for each function and class in it."""
    parts = [f"## {title}", inspect.getdoc(module)]
    for name in names:
        member = getattr(module, name)
        if module is not hta and getattr(hta, name, None) is member:
            continue  # It is listed already, under its shorter name.
        if inspect.isfunction(member) or inspect.isclass(member):
            path = f"{member.__module__}.{member.__qualname__}"
            label = f"{title}.{name}"
            parts.append(f"::: {path}\n    options: {{heading: {label}, toc_label: {label}}}")
    return parts
