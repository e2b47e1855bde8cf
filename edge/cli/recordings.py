"""What the commands that read recordings share."""

import argparse
import logging
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from edge.analysis import Step, hear
from edge.capture.files import Recording
from edge.cli.site_option import add_verifier_option
from edge.errors import EarshotError
from edge.formats import one_line
from edge.recognise.model import Model, load_model
from edge.recognise.verifier import Verifier
from edge.records import Recogniser
from edge.site import Site, load_site
from edge.site.sensor import LAYOUTS
from edge.update.store import site_model
from edge.update.verifier_file import choose_verifier

LONG_S = 60

log = logging.getLogger(__name__)


def add_site_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="SITE", help="the site file")
    parser.add_argument(
        "--layout",
        metavar="NAME",
        help=f"the order of the channels: {', '.join(LAYOUTS)}; without one there is no bearing",
    )
    parser.add_argument("--track", type=int, metavar="N", help="only this sound track, from 1")
    parser.add_argument(
        "--model",
        metavar="NAME_OR_FILE",
        help="a shipped model's name, or a bundle (default: the one the site listens with)",
    )
    add_verifier_option(parser)


def site_and_model(arguments: argparse.Namespace) -> tuple[Site, Model]:
    site = load_site(arguments.config) if arguments.config else Site()
    if arguments.layout is not None:
        try:
            site.sensor = replace(site.sensor, layout=arguments.layout)
            site.sensor.__post_init__()
        except ValueError as error:
            raise EarshotError(f"--layout: {error}") from error
    return site, load_model(arguments.model) if arguments.model else site_model(site)


def verifier_of(arguments: argparse.Namespace) -> Verifier | None:
    verifier = choose_verifier(arguments.verifier)
    if verifier and verifier.failure:
        log.warning("going on without the verifier: %s", verifier.failure)
    return verifier


def hear_with_progress(
    recording: Recording, site: Site, model: Recogniser, verifier: Verifier | None
) -> Iterator[Step]:
    """`hear`, with a progress bar on a terminal, and then the recording's notes and damage."""
    steps = hear(recording, site, model, verifier)
    shown = sys.stderr.isatty() and (recording.duration_s or LONG_S) >= LONG_S
    yield from _with_bar(steps, recording) if shown else steps
    for line in recording.notes + recording.damage:
        log.warning("%s: %s", recording.name, line)


def _with_bar(steps: Iterator[Step], recording: Recording) -> Iterator[Step]:
    from tqdm import tqdm

    total_s = recording.duration_s and round(recording.duration_s)
    width = (shutil.get_terminal_size().columns or 80) - 1  # a serial console reports no size
    name = one_line(recording.path.name)
    with tqdm(desc=name, total=total_s, unit="s", leave=False, ncols=width, nrows=2) as bar:
        for step in steps:
            if step.ended:
                bar.clear()  # an event is about to be printed
            yield step
            bar.update(int(step.pipeline.elapsed_s) - bar.n)
