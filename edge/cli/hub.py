"""`earshot hub`: the listener with boxes in place of a sensor, or their merge on recordings."""

import argparse
import sys
from pathlib import Path

from edge.cli.run import run as listen
from edge.cli.site_option import add_site_option
from edge.errors import EarshotError
from edge.formats import WRITERS
from edge.hub.recordings import merge_recordings, read_events
from edge.records import Event
from edge.site import Site, load_site


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument(
        "--input",
        action="append",
        metavar="NAME=FILE",
        help="merge what `analyze --json` printed for this box, and touch no output; give one for"
        " each box, from recordings that began at the same instant",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object per event")
    parser.set_defaults(release=False, model=None, verifier=None, live_contacts=False)  # `run`'s


def run(arguments: argparse.Namespace) -> None:
    site = load_site(arguments.config)
    if not site.boxes:
        raise EarshotError(f"{arguments.config}: a hub needs a [[box]] for each of its boxes")
    if not arguments.input:
        listen(arguments)
        return
    events = merge_recordings(site, _inputs(arguments.input, site))
    if arguments.json:
        WRITERS["json"](((event, {}) for event in events), sys.stdout)
    else:
        rows = ((event, {"heard by": ", ".join(event.heard_by)}) for event in events)
        WRITERS["table"](rows, sys.stdout)


def _inputs(typed: list[str], site: Site) -> dict[str, list[Event]]:
    heard, names = {}, [box.name for box in site.boxes]
    for words in typed:
        name, _, file = words.partition("=")
        if name not in names or not file:
            raise EarshotError(f"--input {words}: write NAME=FILE, with one of {', '.join(names)}")
        if name in heard:
            raise EarshotError(f"--input names {name} twice")
        heard[name] = read_events(Path(file).expanduser())
    return heard
