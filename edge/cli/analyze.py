"""`earshot analyze`: the events in recordings. It touches no relay, camera, broker or journal."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from edge.capture.files import Recording
from edge.cli.recordings import add_site_arguments, hear_with_progress, site_and_model
from edge.errors import EarshotError
from edge.formats import WRITERS, Row

STYLES = {
    "json": "print one JSON object per event, and nothing else",
    "csv": "print CSV",
    "vtt": "print WebVTT subtitles, to play over the recording",
    "audacity": "print an Audacity label track",
}

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="sound or video")
    add_site_arguments(parser)
    styles = parser.add_mutually_exclusive_group()
    for style, summary in STYLES.items():
        styles.add_argument(
            f"--{style}", dest="style", action="store_const", const=style, help=summary
        )
    parser.set_defaults(style="table")


def run(arguments: argparse.Namespace) -> int:
    several = len(arguments.files) > 1
    if several and arguments.style in ("vtt", "audacity"):
        raise EarshotError(f"--{arguments.style} labels one recording at a time")
    site, model = site_and_model(arguments)
    failed = False

    def rows() -> Iterator[Row]:
        nonlocal failed
        for path in arguments.files:
            extras = {"file": os.fsencode(path).decode(errors="replace")} if several else {}
            try:
                with Recording(path) as recording:
                    for step in hear_with_progress(recording, site, model):
                        yield from ((event, extras) for event in step.ended)
                failed |= bool(recording.damage)
            except EarshotError as error:
                log.error("%s", error)
                failed = True

    found = rows()
    first = list(islice(found, 1))
    if first or not failed:  # "No events" must never be said of a file that was not heard
        WRITERS[arguments.style](chain(first, found), sys.stdout)
    return int(failed)
