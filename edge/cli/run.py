"""`earshot run`."""

import argparse
import signal
import sys
from functools import partial
from pathlib import Path

from edge.act.pins import check_pins
from edge.cli.site_option import add_site_option
from edge.site import load_site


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
    from edge.listen.assembly import open_listener
    from edge.listen.service import Service

    opener = partial(
        open_listener,
        site_file=arguments.config,
        model=arguments.model,
        recording=arguments.input,
        live_contacts=arguments.live_contacts,
        json=arguments.json,
    )
    service = Service(arguments.config, opener)
    signal.signal(signal.SIGTERM, lambda *_: service.stop())
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal, unless under nohup
        signal.signal(signal.SIGHUP, lambda *_: service.stop())
    sys.setswitchinterval(0.001)  # the longest that another thread can keep the audio waiting
    service.run()
