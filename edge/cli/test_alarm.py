"""`earshot test-alarm`."""

import argparse

from edge.cli.site_option import add_site_option
from edge.install.questions import require_centre_told
from edge.listen.client import Client


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument(
        "--contact",
        action="append",
        type=str.lower,
        choices=["alarm", "confirmed", "fault"],
        help="which to signal; may be repeated (default: alarm)",
    )
    parser.add_argument("--seconds", type=float, default=5.0, help="1 to 300 (default: 5)")
    parser.add_argument(
        "--centre-told", action="store_true", help="do not ask: the monitoring centre knows"
    )
    parser.add_argument(
        "--reset", action="store_true", help="instead, release ALARM and CONFIRMED, even if latched"
    )


def run(arguments: argparse.Namespace) -> None:
    client = Client(arguments.config)
    if arguments.reset:
        client.reset_alarm()
        print("ALARM and CONFIRMED are released.")
        return
    client.status()  # say that no listener runs before asking anything
    contacts = arguments.contact or ["alarm"]
    names = " and ".join(contacts).upper()
    if not arguments.centre_told:
        require_centre_told(names)
    client.test_alarm(contacts, arguments.seconds)
    print(
        f"Signalling {names} for {arguments.seconds:g} s. Check that the panel and centre see it."
    )
