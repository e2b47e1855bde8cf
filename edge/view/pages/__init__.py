"""Whole pages, with their style and script inside."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

import jinja2
import msgspec


def render(page: str, data: object = None, /, **values: object) -> bytes:
    """Fill `page`.html. Its script finds `data` as JSON in `#data`.

    The page's own policy lets it run that one script and fetch from nowhere but its own server.
    """
    json = msgspec.json.encode(data).decode().replace("<", "\\u003c")  # so no text ends the element
    own = page if page in ("live", "report") else "review"
    script = "".join(_source(f"{name}.js") for name in ("draw", "labels", "map", own))
    template = _templates().get_template(f"{page}.html")
    text = template.render(style=_source("page.css"), script=script, json=json, **values)
    return text.encode(errors="replace")  # a file's name need not be UTF-8


@cache
def _source(name: str) -> str:
    return (files(__name__) / name).read_text("utf-8")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = _base64
    templates.filters["digest"] = lambda text: _base64(hashlib.sha256(text.encode()).digest())
    return templates


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
