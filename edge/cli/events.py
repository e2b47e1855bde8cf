"""`earshot events`: search the journal, and label CCTV from it."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from edge.cli.site_option import add_site_option
from edge.cli.times import add_span_options, parse_duration_s, span
from edge.errors import EarshotError
from edge.formats import WRITERS, Row, in_zone, one_line
from edge.journal.entries import LONGEST_SOUND, Note, StoredEvent
from edge.journal.reader import Reader
from edge.records import LABELS
from edge.site import Site, load_site


def configure(parser: ArgumentParser) -> None:
    add_site_option(parser)
    add_span_options(parser)
    parser.add_argument("--label", action="append", default=[], help="such as gunshot,scream")
    parser.add_argument("--zone", action="append", default=[], help="a [[zone]]; may be repeated")
    parser.add_argument("--alarm", action="store_true", help="alarms only")
    parser.add_argument("--last", type=int, metavar="N", help="only the latest N")
    parser.add_argument(
        "--notes", action="store_true", help="faults, gaps, modes and model pushes instead"
    )
    styles = parser.add_mutually_exclusive_group()
    for style, text in {
        "json": "one object a line",
        "csv": "for a spreadsheet",
        "vtt": "WebVTT subtitles; needs --video-start",
        "audacity": "Audacity labels; needs --video-start",
    }.items():
        styles.add_argument(
            f"--{style}", dest="style", action="store_const", const=style, help=text
        )
    parser.set_defaults(style="table")
    video = parser.add_argument_group("labels for a span of CCTV")
    video.add_argument("--video-start", metavar="TIME", help="the time of its first frame")
    video.add_argument("--video-length", metavar="LENGTH", help="such as 15m; or give --to")


def run(arguments: Namespace) -> None:
    site = load_site(arguments.config)
    reader = Reader(site)
    if arguments.last is not None and not 0 < arguments.last < 2**62:
        raise EarshotError("--last takes a count of 1 or more")
    if arguments.notes:
        return _print_notes(reader.notes(*span(arguments, site)), arguments, site)

    origin, start, end = _video_span(arguments, site)
    labels = [label for text in arguments.label for label in text.replace(",", " ").split()]
    entries = reader.events(
        start,
        end,
        labels=_known("label", labels, LABELS),
        zones=_known("zone", arguments.zone, [zone.name for zone in site.zones]),
        alarms_only=arguments.alarm,
        last=arguments.last,
    )
    if origin:
        entries = _timed_from(origin, entries)
    return WRITERS[arguments.style]((_row(e, arguments.style, site) for e in entries), sys.stdout)


def _video_span(arguments: Namespace, site: Site) -> tuple[datetime | None, ...]:
    """The video's first frame, if there is a video, and the span to search."""
    if not arguments.video_start:
        if arguments.video_length or arguments.style in ("vtt", "audacity"):
            raise EarshotError("give the time of the video's first frame with --video-start")
        return None, *span(arguments, site)
    if arguments.start or arguments.day or bool(arguments.end) == bool(arguments.video_length):
        raise EarshotError("give --video-start with either --video-length or --to")
    origin, end = span(Namespace(day=None, start=arguments.video_start, end=arguments.end), site)
    assert origin
    end = end or origin + timedelta(seconds=parse_duration_s(arguments.video_length))
    return origin, origin - LONGEST_SOUND, end


def _timed_from(origin: datetime, entries: Iterable[StoredEvent]) -> Iterator[StoredEvent]:
    for entry in entries:
        if entry.end > origin:
            start_s = (entry.time - origin).total_seconds()
            decided_s = round(start_s + entry.decided_s - entry.start_s, 6)
            end_s = round(start_s + entry.length_s, 6)
            yield replace(entry, start_s=start_s, decided_s=decided_s, end_s=end_s)


def _known(what: str, typed: list[str], names: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(names))
    found = []
    for text in typed:
        spelt = [name for name in names if name.strip().casefold() == text.strip().casefold()]
        if not spelt:
            options = ", ".join(map(repr, names)) or "none; add a [[zone]] to the site file"
            raise EarshotError(f"no {what} is named {text!r}; there are {options}")
        found += spelt
    return found


def _row(entry: StoredEvent, style: str, site: Site) -> Row:
    if style == "json":
        documented = {"true": True, "false": False}.get(entry.mark or "", entry.mark)
        return replace(entry, mark=documented), {}
    zone, mark = ", ".join(dict.fromkeys(entry.zones)), entry.mark or ""
    done = [f"{outcome.output} {outcome.action}" for outcome in entry.outcomes]
    remarks = [f"clock {entry.clock}"] * (entry.clock != "set") + [f"marked {mark}"] * bool(mark)
    extras: dict[str, object] = {"name": entry.name, "zone": zone}
    if style == "table":
        extras["remarks"] = "; ".join(remarks + done)
    elif style == "csv":
        extras |= {"mark": mark, "clock": entry.clock, "test": entry.test}
        extras["outputs"] = "; ".join(done)
    else:
        extras = {"zone": zone, "remarks": ", ".join(remarks)}
    return in_zone(entry, site.rules.zone()), extras


def _print_notes(notes: list[Note], arguments: Namespace, site: Site) -> None:
    filters = (arguments.label, arguments.zone, arguments.alarm, arguments.video_start)
    if any(filters) or arguments.style not in ("table", "json"):
        raise EarshotError("--notes goes only with --from, --to, --day, --last and --json")
    for note in notes[-(arguments.last or 0) :]:
        if arguments.style == "json":
            print(msgspec.json.encode(note).decode())
        else:
            doubt = "" if note.clock == "set" else f" (clock {note.clock})"
            time = site.local(note.time).isoformat(" ", "seconds")
            print(one_line(f"{time}  {note.kind:9}  {note.text}{doubt}"))
    if not notes and arguments.style == "table":
        print("No notes.")
