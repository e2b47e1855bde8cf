"""The hub's merge on what `earshot analyze --json` printed for each box."""

import math
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge.errors import EarshotError
from edge.hub.hearing import checked
from edge.hub.merge import Merge
from edge.records import Event
from edge.site import Site


def read_events(path: Path) -> list[Event]:
    events, files = [], set()
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    fields = msgspec.json.decode(line, type=dict)
                    files.add(str(fields.get("file")))
                    events.append(checked(msgspec.convert(fields | {"id": number}, Event)))
    except OSError as error:
        raise EarshotError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise EarshotError(f"{path}: not UTF-8 text from `earshot analyze --json`") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        problem = f"line {number} is no event from `earshot analyze --json` ({error})"
        raise EarshotError(f"{path}: {problem}") from error
    if len(files) > 1:
        raise EarshotError(f"{path}: it holds the events of several recordings; analyze each alone")
    return events


def merge_recordings(site: Site, heard: Mapping[str, list[Event]]) -> list[Event]:
    """`heard` has each box's events, by its name, from recordings that began at one instant."""
    merge, updates = Merge(site), []
    reports = [(box, event) for box in site.boxes for event in heard.get(box.name, [])]
    for box, event in sorted(reports, key=lambda report: report[1].decided_s):
        merge.add(box, replace(event, end_s=event.end_s or event.decided_s), event.decided_s)
        updates += merge.updates(event.decided_s)
    ended = [event for event in updates + merge.updates(math.inf) if event.end_s is not None]
    ended.sort(key=lambda event: event.start_s)
    return [replace(event, id=number) for number, event in enumerate(ended, 1)]
