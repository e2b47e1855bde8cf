"""`earshot status`."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from edge.cli.site_option import add_site_option
from edge.errors import EarshotError
from edge.formats import write_table
from edge.listen.client import Client, NotRunning
from edge.listen.status import Status
from edge.site import load_site

EXIT_CODES = {"ok": 0, "warning": 1, "fault": 2}
NO_ANSWER = 3


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.epilog = "Exit status: 0 armed and well, 1 warning or test mode, 2 fault, 3 no answer."


def run(arguments: argparse.Namespace) -> int:
    try:
        status = _ask(arguments.config)
    except EarshotError as error:
        if arguments.json:
            print(msgspec.json.encode({"health": "no answer", "faults": [str(error)]}).decode())
        print(f"earshot: {error}", file=sys.stderr)
        return NO_ANSWER
    if arguments.json:
        print(msgspec.json.encode({"health": status.health} | msgspec.to_builtins(status)).decode())
    else:
        for heading, text in _lines(status):
            print(f"{heading:<9} {text}")
        print()
        write_table(
            [(status.localised(e), {"why": e.reason}) for e in status.events[-5:]], sys.stdout
        )
    return EXIT_CODES[status.health]


def _ask(site_file: Path) -> Status:
    try:
        return Client(site_file, timeout_s=5).status()
    except NotRunning:
        load_site(site_file)  # a missing or bad site file is the likeliest reason, so name it
        raise


def _lines(status: Status) -> Iterator[tuple[str, str]]:
    yield status.health.upper(), f"{status.site}: {'' if status.listening else 'not '}listening"
    yield from (("Fault", fault) for fault in status.faults)
    yield from (("Warning", warning) for warning in status.warnings)
    if not (status.model or status.boxes):  # it is still starting
        return
    yield "Mode", status.arming
    hours = "closed" if status.closed else "open"
    if status.boxes:
        well = [box.name for box in status.boxes if box.state == "ok"]
        yield "Boxes", f"{len(well)} of {len(status.boxes)} armed and well"
    else:
        yield "Alarm on", f"{', '.join(status.alarm_labels) or 'nothing'} (rules while {hours})"
    contacts = [name.upper() for name in status.wired if status.contacts[name]]
    unwired = [name.upper() for name in status.contacts if name not in status.wired]
    aside = f"; not wired: {', '.join(unwired)}" if unwired else ""
    yield "Contacts", f"{' and '.join(contacts) or 'none'} signalling{aside}"
    if alarm := status.alarm:
        kind = ("replayed " * alarm.test) + ("CONFIRMED" if alarm.confirmed else "ALARM")
        yield "Standing", f"{kind} within the last hour, not yet acknowledged"
    if status.listening and status.levels:
        last = status.levels[-1]
        yield "Level", f"{last.level_dbfs:.0f} dBFS, threshold {last.threshold_dbfs:.0f} dBFS"
    for camera in status.cameras:
        aim = f", aimed at azimuth {camera.aim.azimuth_deg:.0f}°" if camera.aim else ""
        yield "Camera", f"{camera.name}: {camera.words}{aim}"
    if status.recording_s:
        yield "Recording", f"audio, for {status.recording_s / 60:.0f} minutes more"
    if status.model:
        yield "Model", status.model
    yield "Clock", f"{status.time:%Y-%m-%d %H:%M:%S %Z} ({status.clock})"
    dropped = [f"{count} for {name}" for name, count in status.dropped.items() if count]
    yield "Lost", f"{status.gaps} gaps in the audio; dropped {', '.join(dropped) or 'nothing'}"
