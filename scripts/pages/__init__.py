"""Self-contained HTML pages, from the templates in this folder."""

import base64
import io
import re
import warnings
from typing import Any

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure

from ..text import printable

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""With those that reverse the text after them. Tabs, line breaks, and the joiners that some scripts need, stay."""


def image(figure: Figure, kind: str) -> bytes:
    """PNG, or SVG whose text the browser sets, in whatever script the names are written."""
    buffer = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayestwin"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=kind, dpi=130, metadata={"Date": None} if kind == "svg" else None)
    return buffer.getvalue()


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{'svg+xml' if kind == 'svg' else kind};base64,{base64.b64encode(content).decode()}"


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return _CONTROLS.sub(lambda found: printable(found[0]), environment.get_template(template).render(**values))
