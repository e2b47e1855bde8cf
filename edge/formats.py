"""Events as text: a table, JSON lines, CSV, WebVTT subtitles and Audacity labels."""

import csv
import html
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import tzinfo
from typing import TextIO

import msgspec
from msgspec.structs import replace

from edge.records import Event

# An event, and more to say about it, such as its file or zone. Only `track` may come and go.
Row = tuple[Event, Mapping[str, object]]

SHORTEST_CUE_S = 2.0  # a subtitle must stay up long enough to be read
CSV_FIELDS = (
    *("id", "time", "start_s", "end_s", "decided_s", "label", "score", "alarm", "azimuth_deg"),
    *("elevation_deg", "bearing_error_deg", "x_m", "y_m", "level_dbfs", "source_db_spl"),
    *("clipped", "unusual", "reason", "model", "confirmed", "track"),
)
# A spreadsheet may split cells at semicolons or tabs instead, and then takes no notice of quotes.
FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-=+@－＝＋＠])")
TABLE_WIDTHS = {"label": -7, "score": 5, "alarm": -9, "azimuth": 10, "elevation": 9, "position": 12}


def write_json(rows: Iterable[Row], out: TextIO) -> None:
    for event, extras in rows:
        fields = {**msgspec.to_builtins(event), **extras} if extras else event
        out.write(msgspec.json.encode(fields).decode() + "\n")


def write_table(rows: Iterable[Row], out: TextIO) -> None:
    """Columns have fixed widths, so that rows can be printed as they come."""
    widths: list[int] = []
    for event, extras in rows:
        cells = _cells(event) | {key: one_line(value) for key, value in extras.items()}
        if track := cells.pop("track", None):
            cells["notes"] = f"track {track} {cells['notes']}"
        if not widths:
            widths = [TABLE_WIDTHS.get(key, -max(len(cell), 15)) for key, cell in cells.items()]
            widths[0] = -len(cells["time"])
            out.write(_table_line(cells, widths))
        out.write(_table_line(cells.values(), widths))
    if not widths:
        out.write("No events.\n")


def write_csv(rows: Iterable[Row], out: TextIO) -> None:
    writer, keys = csv.writer(out), None
    for event, extras in rows:
        if not keys:
            writer.writerow(keys := [*(key for key in extras if key != "track"), *CSV_FIELDS])
        x_m, y_m = event.position_m or (None, None)
        fields = {**msgspec.to_builtins(event), **extras, "x_m": x_m, "y_m": y_m}
        writer.writerow([_inert(fields.get(key)) for key in keys])
    if not keys:
        writer.writerow(CSV_FIELDS)


def write_vtt(rows: Iterable[Row], out: TextIO) -> None:
    out.write("WEBVTT\n")
    for event, extras in rows:
        start_s, end_s = _span(event)
        times = f"{clock(start_s)} --> {clock(max(end_s, start_s + SHORTEST_CUE_S))}"
        out.write(f"\n{times}\n{html.escape(_caption(event, extras), quote=False)}\n")


def write_audacity(rows: Iterable[Row], out: TextIO) -> None:
    for event, extras in rows:
        start_s, end_s = _span(event)
        out.write(f"{start_s:.6f}\t{end_s:.6f}\t{_caption(event, extras)}\n")


WRITERS: dict[str, Callable[[Iterable[Row], TextIO], None]] = {
    "table": write_table,
    "json": write_json,
    "csv": write_csv,
    "vtt": write_vtt,
    "audacity": write_audacity,
}


def in_zone(event: Event, zone: tzinfo | None) -> Event:
    return replace(event, time=event.time and event.time.astimezone(zone))


def clock(time_s: float) -> str:
    """Such as 01:02:03.450."""
    minutes, milliseconds = divmod(round(1000 * time_s), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _cells(event: Event) -> dict[str, str]:
    time = event.time and event.time.isoformat(" ", "milliseconds")
    doubt = "" if event.bearing_error_deg is None else f" ±{event.bearing_error_deg:.0f}°"
    notes = {"test": event.test, "clipped": event.clipped, "unusual": event.unusual}
    return {
        "time": time or clock(event.start_s),
        "label": event.label,
        "score": f"{event.score:.2f}",
        "alarm": _contact(event),
        "azimuth": "-" if event.azimuth_deg is None else f"{round(event.azimuth_deg)}°{doubt}",
        "elevation": "-" if event.elevation_deg is None else f"{round(event.elevation_deg)}°",
        "position": "{:.1f}, {:.1f} m".format(*event.position_m) if event.position_m else "-",
        "notes": " ".join(note for note, applies in notes.items() if applies),
    }


def _contact(event: Event) -> str:
    """The gravest that it calls for."""
    return "CONFIRMED" if event.confirmed else "ALARM" * event.alarm


def _table_line(cells: Iterable[str], widths: list[int]) -> str:
    columns = zip(cells, widths, strict=True)
    return "  ".join("%*s" % (width, cell) for cell, width in columns).rstrip() + "\n"  # noqa: UP031


def _span(event: Event) -> tuple[float, float]:
    start_s = max(event.start_s, 0.0)
    return start_s, max(event.decided_s if event.end_s is None else event.end_s, start_s)


def _caption(event: Event, extras: Mapping[str, object]) -> str:
    words = "TEST" * event.test, _contact(event), event.label, f"{event.score:.0%}"
    parts = [" ".join(filter(None, words))]
    if event.azimuth_deg is not None:
        parts.append(f"azimuth {round(event.azimuth_deg)}°")
    more = (f"track {value}" if key == "track" else value for key, value in extras.items())
    return ", ".join(parts + [one_line(value) for value in more if value])


def one_line(value: object) -> str:
    """Tabs and line breaks would end a field, and escape codes would drive the terminal."""
    text = "" if value is None else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _inert(value: object) -> object:
    """Spreadsheets run text that starts like a formula, unless an apostrophe leads it."""
    return FORMULA.sub("'", value) if isinstance(value, str) else value
