"""HTML from the templates beside this file. Users' text is escaped."""

import base64
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

SHOWN_ROWS = 60


def render(template: str, **values: Any) -> str:
    """Fill in one of the Jinja templates in `runs/templates`, and return the HTML."""
    return _environment().get_template(template).render(shown_rows=SHOWN_ROWS, **values)


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("recolab.runs")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.globals |= {"asset": _asset, "bokeh": _bokeh}
    return environment


def _asset(name: str) -> Markup:
    """Return a script or style sheet of the templates' folder, as it is."""
    return Markup((Path(__file__).parent / "templates" / name).read_text(encoding="utf-8"))


def _bokeh() -> Markup:
    """Return BokehJS from its Python package, which would take half a second to import."""
    folder = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    files = folder / "bokeh.min.js", folder / "bokeh-api.min.js"
    return Markup("\n".join(file.read_text(encoding="utf-8") for file in files))
