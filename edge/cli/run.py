"""`earshot run`."""

import argparse
import signal
import sys
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from edge.act.pins import check_pins
from edge.cli.site_option import add_site_option, add_verifier_option
from edge.errors import EarshotError
from edge.site import Site, load_site

if TYPE_CHECKING:
    from edge.listen.listener import Listener


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument(
        "--input",
        type=Path,
        metavar="FILE",
        help="replay a recording in real time in place of the sensor; its events are tests",
    )
    parser.add_argument(
        "--live-contacts",
        action="store_true",
        help="let a replay drive real relays; tell the monitoring centre first",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object per report")
    parser.add_argument(
        "--model",
        metavar="NAME_OR_FILE",
        help="a shipped model's name, or a bundle (default: the site's)",
    )
    add_verifier_option(parser)
    parser.add_argument(
        "--release",
        action="store_true",
        help="only release the relays and exit, as systemd does after a crash",
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.release:
        check_pins(load_site(arguments.config).relay)
        return

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    from edge.listen.service import Service

    service = Service(arguments.config, partial(_open, arguments))
    signal.signal(signal.SIGTERM, lambda *_: service.stop())
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal, unless under nohup
        signal.signal(signal.SIGHUP, lambda *_: service.stop())
    sys.setswitchinterval(0.001)  # the longest that another thread can keep the audio waiting
    service.run()


def _open(arguments: argparse.Namespace, site: Site) -> "AbstractContextManager[Listener]":
    """A site file that lists boxes is a hub's, so one unit serves both kinds of board."""
    if not site.boxes:
        from edge.listen.assembly import open_listener

        return open_listener(
            site,
            site_file=arguments.config,
            model=arguments.model,
            verifier=arguments.verifier,
            recording=arguments.input,
            live_contacts=arguments.live_contacts,
            json=arguments.json,
        )
    if arguments.input:
        raise EarshotError("a hub hears no sound; replay the recording on one of its boxes")
    from edge.hub.source import open_hub

    return open_hub(site, site_file=arguments.config, json=arguments.json)
