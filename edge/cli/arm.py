"""`earshot arm`."""

import argparse
from typing import get_args

from edge.act.state import TestMode
from edge.cli.site_option import add_site_option
from edge.listen.client import Client


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)


def run(arguments: argparse.Namespace) -> int:
    client = Client(arguments.config)
    for name in get_args(TestMode):
        client.set_mode(name, 0)
    status = client.status()
    print(status.arming)
    return int(bool(status.modes))
