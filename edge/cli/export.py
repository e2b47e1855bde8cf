"""`earshot export`: hold an incident from expiry, and pack it as evidence."""

import logging
import os
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from edge.cli.site_option import add_site_option
from edge.durable import sha256_of
from edge.errors import EarshotError
from edge.journal import edits
from edge.journal.entries import StoredFile
from edge.journal.evidence import pack
from edge.journal.incident import files_around, incident_around
from edge.journal.reader import Reader
from edge.site import load_site

STILL_S = 10  # a file that has not grown for this long has lost its listener

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", help="any of its alarms in `earshot events --alarm`, or `last`")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("-o", "--output", type=Path, metavar="ZIP", help="default: incident-NAME.zip")
    what.add_argument("--release", action="store_true", help="let its audio expire again instead")
    add_site_option(parser)


def run(arguments: Namespace) -> int:
    site = load_site(arguments.config)
    reader = Reader(site)
    journal, event = reader.settings.path, reader.event(arguments.name)
    clips = files_around(reader, event)
    if arguments.release:
        edits.hold(reader.settings, clips, held=False)
        edits.note(journal, "audio", f"{edits.user()} released incident {event.name}")
        print(f"Audio files free to expire: {len(clips)}.")
        return 0

    try:
        edits.hold(reader.settings, clips, held=True)
        held = True
    except EarshotError as error:  # a failing card is when the evidence most needs copying
        log.error("the audio is NOT held from expiry: %s", error)
        held = False
    path = arguments.output or Path(f"incident-{event.name}.zip")
    if path.exists():
        raise EarshotError(f"{path} exists; give another name with -o")
    if not os.access(path.absolute().parent, os.W_OK):
        raise EarshotError(f"{path}: cannot write there; give a folder such as /var/tmp with -o")
    if _are_growing(reader, clips):
        log.warning("the incident is still being recorded; waiting (Ctrl-C packs what there is)")
        with suppress(KeyboardInterrupt):
            while _are_growing(reader, files_around(reader, event)):
                time.sleep(1)
    incident = incident_around(reader, event)
    try:
        warnings, intact = pack(path, incident, site, arguments.config)
    except OSError as error:
        raise EarshotError(f"{error.filename or path}: {error.strerror}") from error
    for warning in warnings:
        log.warning("%s", warning)
    digest = sha256_of(path)
    print(f"Wrote {path}. Events: {len(incident.events)}. Audio files: {len(incident.clips)}.")
    print(f"SHA-256 {digest}")
    if held:
        edits.note(journal, "audio", f"{edits.user()} exported {event.name}, SHA-256 {digest}")
        if incident.clips:
            print(f"The audio stays on the box until `earshot export {event.name} --release`.")
    return 0 if held and intact else 1


def _are_growing(reader: Reader, clips: list[StoredFile]) -> bool:
    unsealed = [reader.path_of(clip) for clip in clips if not clip.sha256]
    return any(abs(time.time() - path.stat().st_mtime) < STILL_S for path in unsealed)
