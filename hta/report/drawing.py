"""Figures as images, which look the same whatever the user's matplotlib settings."""

import io
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Literal

from matplotlib import style as matplotlib_style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as MatplotlibFigure

from .document import Figure, Report
from .plots import style

WIDTH = 7.0  # inches
SVG_POINTS_PER_INCH = 72
# In an SVG, only the parts that are rasterised, such as a dense scatter, have a resolution.
DOTS_PER_INCH = {"svg": 150, "png": 220}
# Without its date and software, a file has the same bytes in every run.
METADATA_LEFT_OUT = {"svg": ["Date", "Creator", "Format", "Type"], "png": ["Software"]}


class Drawing:
    """A figure that is drawn and laid out once, for any number of formats.

    If its x axis is the willingness to pay, a line marks the threshold `wtp`.
    """

    def __init__(self, figure: Figure, number: int, wtp: float) -> None:
        self._number = number
        with self._settings():
            self._figure = MatplotlibFigure(figsize=(WIDTH, figure.height), layout="constrained")
            FigureCanvasAgg(self._figure)  # This attaches itself, so that no window or pyplot is needed.
            self._ax = self._figure.add_subplot()
            figure.draw(self._ax)
            if style.has_threshold_axis(self._ax):
                self._ax.set_xlim(self._ax.get_xlim())  # Fixed limits do not stretch to the marker.
                self._ax.axvline(wtp, **style.threshold_marker())
            # The layout is worked out now and then frozen, so that `geometry` holds for every image.
            self._figure.get_layout_engine().execute(self._figure)  # type: ignore[union-attr]
            self._figure.set_layout_engine(None)

    def image(self, kind: Literal["svg", "png"]) -> bytes:
        """The content of an image file."""
        buffer = io.BytesIO()
        metadata = dict.fromkeys(METADATA_LEFT_OUT[kind])
        with self._settings():
            self._figure.savefig(buffer, format=kind, dpi=DOTS_PER_INCH[kind], metadata=metadata)
        return buffer.getvalue()

    def geometry(self) -> dict[str, Any]:
        """What the page's slider needs to move the threshold's marker.

        `x` and `y` each have an axis's two limits, and then where these lie in the SVG, whose y runs
        downwards. The marker is `vertical`, or else it is a line through the origin with the slope `wtp`.
        """
        box = self._ax.get_position()
        width, height = self._figure.get_size_inches() * SVG_POINTS_PER_INCH
        return {
            "vertical": style.has_threshold_axis(self._ax),
            "x": [*self._ax.get_xlim(), box.x0 * width, box.x1 * width],
            "y": [*self._ax.get_ylim(), (1 - box.y0) * height, (1 - box.y1) * height],
        }

    def _settings(self) -> AbstractContextManager[None]:
        """Matplotlib's defaults, with text kept as text, and with ids that differ only between figures."""
        return matplotlib_style.context(
            ["default", {"svg.hashsalt": str(self._number), "svg.fonttype": "none"}]
        )


# The drawing of each figure, by the figure's number.
Drawings = Mapping[int, Drawing]


def draw_figures(report: Report) -> Drawings:
    """Draw every figure of a report."""
    drawings = {}
    for section in report.numbered():
        for number, block in section.blocks:
            if isinstance(block, Figure):
                drawings[number] = Drawing(block, number, report.wtp)
    return drawings
