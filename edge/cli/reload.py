"""`earshot reload`."""

import argparse

from edge.cli.site_option import add_site_option
from edge.listen.client import Client


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.epilog = "FAULT signals for a second or so. A bad file is refused, and nothing changes."


def run(arguments: argparse.Namespace) -> None:
    Client(arguments.config).reload_site()
    print(f"The listener has taken up {arguments.config}.")
