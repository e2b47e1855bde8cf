"""`earshot walk-test`."""

import argparse
import signal

from edge.cli.site_option import add_site_option
from edge.install.walk_test import walk_test
from edge.listen.client import Client
from edge.listen.status import LONGEST_TEST_S


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument("--detach", action="store_true", help="start it, and return at once")
    parser.add_argument("--end", action="store_true", help="end a walk test that is in progress")


def run(arguments: argparse.Namespace) -> None:
    client = Client(arguments.config)
    if arguments.end:
        client.set_mode("walk test", 0)
    elif arguments.detach:
        client.set_mode("walk test", LONGEST_TEST_S)
    else:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        walk_test(arguments.config)
    print(client.status().arming)
