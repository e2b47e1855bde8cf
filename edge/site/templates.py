"""A webhook's templates. Each value is escaped for where it goes, so that names stay text."""

import json
import re
from collections.abc import Callable, Mapping
from string import Template
from urllib.parse import quote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from edge.records import Event

TEXT_FIELDS = ("summary", "site", "place", "floor", "room", "zone", "label", "name", "time")
NUMBER_FIELDS = ("time_ms", "score", "azimuth_deg", "x_m", "y_m", "alarm", "confirmed", "test")
CONTENT_TYPES = {
    "json": "application/json",
    "xml": "text/xml; charset=utf-8",
    "form": "application/x-www-form-urlencoded",
    "text": "text/plain; charset=utf-8",
}
ESCAPES: dict[str, Callable[[str], str]] = {
    "json": lambda text: json.dumps(text)[1:-1],
    "xml": lambda text: escape(text, {'"': "&quot;", "'": "&apos;"}),
    "form": lambda text: quote(text, safe=""),
    "url": lambda text: "_" if text in (".", "..") else quote(text, safe=""),  # dots climb a path
    "text": str,
}
SAMPLE = dict.fromkeys(TEXT_FIELDS, "a b") | dict.fromkeys(NUMBER_FIELDS, "1")


def place_of(event: Event) -> str:
    return ", ".join(filter(None, (event.zone, event.room, event.floor)))


def summary_of(event: Event) -> str:
    """Such as "ALARM: gunshot at Counter, Hall"."""
    grade = "CONFIRMED ALARM" if event.confirmed else "ALARM" if event.alarm else "Heard"
    grade = "DRILL" if event.drill else "TEST" if event.test else grade
    place = place_of(event)
    return f"{grade}: {event.label}" + f" at {place}" * bool(place)


def fields_of(event: Event, site_name: str) -> dict[str, str]:
    assert event.time
    x_m, y_m = event.best_position_m or (None, None)
    values = {
        "summary": summary_of(event),
        "site": site_name,
        "place": place_of(event),
        "time": event.time.isoformat(timespec="milliseconds"),
        "time_ms": round(1000 * event.time.timestamp()),
        "x_m": x_m,
        "y_m": y_m,
    }
    values |= {name: getattr(event, name) for name in SAMPLE if name not in values}
    texts = {name: str(values[name] or "") for name in TEXT_FIELDS}
    return texts | {name: json.dumps(values[name]) for name in NUMBER_FIELDS}


def fill(template: str, fields: Mapping[str, str], form: str) -> str:
    printable = {name: re.sub("[\0-\x1f\ufffe\uffff]", " ", text) for name, text in fields.items()}
    try:
        return Template(template).substitute({n: ESCAPES[form](t) for n, t in printable.items()})
    except (KeyError, ValueError):
        raise ValueError(
            f"a $ in `{'url' if form == 'url' else 'body'}` names no field; "
            f"write $$ for a dollar sign, or choose from {', '.join(SAMPLE)}"
        ) from None


def check_url(url: str) -> None:
    """The complaints do not repeat it: it may hold a token."""
    fill(url, SAMPLE, "url")
    start = re.match(r"https?://(?:[\w.-]+|\[[\w:.]+\])(?::(\d+))?(?:[/?]|$)", url, re.IGNORECASE)
    if not start or int(start[1] or 0) > 65535:
        raise ValueError(
            "`url` must begin like http://HOST:PORT/; put a login in `username` and `password_file`"
        )


def check_body(body: str, form: str) -> None:
    sample = fill(body, SAMPLE, form)
    try:
        if form == "json":
            json.loads(sample)
        elif form == "xml":
            ElementTree.fromstring(sample.strip())
    except (ValueError, ElementTree.ParseError) as error:
        raise ValueError(
            f"`body` is not {form.upper()} ({error}); check `format`, and put text fields in quotes"
        ) from None
