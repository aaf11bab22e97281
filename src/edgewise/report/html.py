"""Pages that open offline: one file, with pictures inside it and all text escaped."""

import base64
import io
from pathlib import Path

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from edgewise.core.files import atomic_file


def render(package: str, template: str, path: Path, **values: object) -> None:
    """Fill a template from the package's `templates` folder."""
    environment = Environment(
        loader=PackageLoader(package), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["svg_uri"] = lambda svg: (
        f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    )
    environment.filters["count"] = "{:,}".format
    with atomic_file(path) as scratch:
        scratch.write_text(environment.get_template(template).render(values), encoding="utf-8")


def svg_of(figure: Figure) -> str:
    """The same figure always gives the same text."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "edgewise"}):
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
