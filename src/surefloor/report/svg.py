"""A chart as inline SVG, with the same bytes whatever the user's matplotlib settings."""

import io
import re
import threading
import warnings
from collections.abc import Callable

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes

from surefloor.report.charts.style import INK, BrowserFigure

# Narrow, so that the text is still legible when a phone shrinks it.
_WIDTH = 5.0
_HEIGHT = 3.4
_SETTINGS = {
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
}
# matplotlib takes these settings from nowhere but its globals, which are put back afterwards.
_DRAWING = threading.Lock()


def as_svg(draw: Callable[[Axes], None], name: str, height: float = _HEIGHT) -> Markup:
    """`name` keeps the ids apart from those of the page's other charts."""
    settings = _SETTINGS | {"svg.hashsalt": name}
    with _DRAWING, matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = BrowserFigure(figsize=(_WIDTH, height), layout="constrained")
        draw(figure.add_subplot())
        text = io.StringIO()
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", dpi=144, metadata=metadata)
    svg = "<svg" + text.getvalue().partition("<svg")[2]
    return Markup(re.sub(r">\n\s*<", "><", re.sub(r'<g id="[^"]*"', "<g", svg)))
