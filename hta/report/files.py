"""Every file of a result, made in memory. `folder` then writes them all or none."""

from collections.abc import Iterable

from ..core.arguments import choice
from ..io import store
from . import html, results_json
from .appraisal import Appraisal
from .document import Report
from .drawing import draw_figures
from .sections.validation import with_failures

FORMATS = ("word", "excel", "figures")
ALWAYS_WRITTEN = ("report.html", "results.json", store.FILE_NAME)


def render_files(result: Appraisal, report: Report, formats: Iterable[str]) -> dict[str, bytes]:
    """The content of each file by its name: those that are `ALWAYS_WRITTEN`, and those of `formats`."""
    wanted = {choice("format", name, FORMATS) for name in formats}
    drawings = draw_figures(report)
    files: dict[str, bytes] = {
        "report.html": html.render(report, drawings),
        "results.json": results_json.render(result, report),
        store.FILE_NAME: store.to_bytes(with_failures(result)),
    }
    # The libraries for Word and Excel are imported only if they are needed.
    if "word" in wanted:
        from . import word

        files["report.docx"] = word.render(report, drawings)
    if "excel" in wanted:
        from . import excel

        files["report.xlsx"] = excel.render(report, drawings)
    if "figures" in wanted:
        for number, drawing in drawings.items():
            files[f"figures/figure-{number:02}.svg"] = drawing.image("svg")
            files[f"figures/figure-{number:02}.png"] = drawing.image("png")
    return files
