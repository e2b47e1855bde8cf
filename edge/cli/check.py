"""`earshot check`."""

import argparse

import msgspec

from edge.cli.site_option import add_site_option
from edge.install.checks import Checks


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object per part")
    parser.epilog = "Each camera is nudged and put back. The exit status is 1 if anything failed."


def run(arguments: argparse.Namespace) -> int:
    failed = False
    for result in Checks(arguments.config).run():
        print(msgspec.json.encode(result).decode() if arguments.json else result, flush=True)
        failed |= result.state == "failed"
    return int(failed)
