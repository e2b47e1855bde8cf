"""`earshot export`: hold an incident from expiry, and pack it as evidence."""

import logging
import os
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path

from edge.cli.site_option import add_site_option
from edge.durable import sha256_of
from edge.errors import EarshotError
from edge.journal import edits
from edge.journal.entries import StoredFile
from edge.journal.evidence_key import evidence_fingerprint
from edge.journal.incident import files_around
from edge.journal.reader import Reader
from edge.site import load_site
from edge.view.export import export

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
    files, user = files_around(reader, event), edits.user()
    if arguments.release:
        edits.hold(reader.settings, files, held=False)
        edits.note(journal, "audio", f"{user} released incident {event.name}")
        print(f"Files free to expire: {len(files)}.")
        return 0

    path = arguments.output or Path(f"incident-{event.name}.zip")
    if path.exists():
        raise EarshotError(f"{path} exists; give another name with -o")
    if not os.access(path.absolute().parent, os.W_OK):
        raise EarshotError(f"{path}: cannot write there; give a folder such as /var/tmp with -o")
    if _are_growing(reader, files):
        log.warning("the incident is still being recorded; waiting (Ctrl-C packs what there is)")
        with suppress(KeyboardInterrupt):
            while _are_growing(reader, files_around(reader, event)):
                time.sleep(1)
    edit = partial(edits.apply, site=site, site_file=arguments.config)
    try:
        incident, manifest = export(path, event.name, site, arguments.config, user=user, edit=edit)
    except OSError as error:
        raise EarshotError(f"{error.filename or path}: {error.strerror}") from error
    for text in manifest.warnings + manifest.errors:
        log.warning("%s", text)
    digest = sha256_of(path)
    print(
        f"Wrote {path}. Events: {len(incident.events)}. Audio files: {len(incident.clips)}. "
        f"Pictures: {len(incident.pictures)}.\nSHA-256 {digest}"
    )
    with suppress(EarshotError, OSError):  # it has been said that the pack is not signed
        print(f"Signed by {evidence_fingerprint(arguments.config)}")
    edits.note(journal, "audio", f"{user} exported {event.name}, SHA-256 {digest}")
    if files:
        print(f"Its files stay on the box until `earshot export {event.name} --release`.")
    return int(bool(manifest.errors))


def _are_growing(reader: Reader, clips: list[StoredFile]) -> bool:
    unsealed = [reader.path_of(clip) for clip in clips if not clip.sha256]
    return any(p.exists() and abs(time.time() - p.stat().st_mtime) < STILL_S for p in unsealed)
