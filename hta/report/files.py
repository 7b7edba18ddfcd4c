"""Every file of a result, as bytes by name."""

from collections.abc import Iterable

from ..core.arguments import choice
from ..io import store
from . import html, results_json
from .appraisal import Appraisal
from .document import Figure, Report
from .drawing import Drawing

FORMATS = ("word", "excel", "figures")


def render_files(result: Appraisal, report: Report, formats: Iterable[str]) -> dict[str, bytes | memoryview]:
    wanted = {choice("format", name, FORMATS) for name in formats}
    drawings = {
        number: Drawing(block, number, report.wtp)
        for _, blocks in report.numbered()
        for number, block in blocks
        if isinstance(block, Figure)
    }
    files: dict[str, bytes | memoryview] = {
        "report.html": html.render(report, drawings),
        "results.json": results_json.render(result, report),
        store.FILE_NAME: store.to_bytes(result.psa),
    }
    if "word" in wanted:
        from . import word

        files["report.docx"] = word.render(report, drawings)
    if "excel" in wanted:
        from . import excel

        files["report.xlsx"] = excel.render(report, drawings)
    if "figures" in wanted:
        for number, drawing in drawings.items():
            files |= {f"figures/figure-{number:02}.{kind}": drawing.image(kind) for kind in ("svg", "png")}
    return files
