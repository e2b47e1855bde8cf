"""`earshot analyze`: the events in recordings. It touches no relay, camera, broker or journal."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import msgspec

from edge.analysis import FaultPeriod, merge_tracks, note_faults
from edge.capture.files import FIRST, Recording
from edge.cli.recordings import add_site_arguments, hear_with_progress, site_and_model, verifier_of
from edge.errors import EarshotError
from edge.formats import WRITERS, Row
from edge.records import Event
from edge.update.verifier_file import NO_VERIFIER

STYLES = {
    "json": "print one JSON object per event, and nothing else",
    "csv": "print CSV",
    "vtt": "print WebVTT subtitles, to play over the recording",
    "audacity": "print an Audacity label track",
}
Extras = dict[str, object]

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="sound or video")
    add_site_arguments(parser)
    parser.add_argument(
        "--faults",
        type=Path,
        metavar="FILE",
        help="write the periods in which the sensor would have signalled FAULT, as JSON lines",
    )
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
    verifier, failed = verifier_of(arguments), False

    def events(recording: Recording, extras: Extras) -> Iterator[Event]:
        nonlocal failed
        periods: list[FaultPeriod] = []
        for step in hear_with_progress(recording, site, model, verifier):
            note_faults(periods, step)
            yield from step.ended
        failed |= bool(recording.damage)
        lines = [extras | msgspec.structs.asdict(period) for period in periods]
        faults.write(msgspec.json.Encoder().encode_lines(lines))

    def rows(path: Path) -> Iterator[Row]:
        extras: Extras = {"file": os.fsencode(path).decode(errors="replace")} if several else {}
        with noting_failure(), Recording(path, arguments.track or FIRST) as first:
            if not first.track_name:
                yield from ((event, extras) for event in events(first, extras))
                return
            by_track = {}
            for track in [first.track] if arguments.track else first.tracks:
                with noting_failure(), Recording(path, track) as recording:
                    by_track[track] = list(events(recording, extras | {"track": track}))
                    log.info("%s: %s", path, recording.account)
            for track, event in merge_tracks(by_track):
                yield event, extras | {"track": track}

    @contextmanager
    def noting_failure() -> Iterator[None]:
        nonlocal failed
        try:
            yield
        except EarshotError as error:
            log.error("%s", error)
            failed = True

    with _open_faults(arguments.faults or Path(os.devnull)) as faults:
        found = chain.from_iterable(map(rows, arguments.files))
        first = list(islice(found, 1))
        if first or not failed:  # "No events" must never be said of a file that was not heard
            WRITERS[arguments.style](chain(first, found), sys.stdout)
    if not (failed or verifier or arguments.verifier):
        log.info("%s", NO_VERIFIER)
    return int(failed)


def _open_faults(path: Path) -> BinaryIO:
    """`--faults *.wav` names a recording by mistake, and must not destroy it."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(1) not in (b"", b"{"):
                raise EarshotError(f"--faults: {path} holds something else; choose another name")
    return path.open("wb")
