"""`earshot self-test`."""

import argparse

from edge.cli.site_option import add_site_option
from edge.install.loudspeaker_calibration import run_self_test


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)
    parser.epilog = "A failure signals FAULT and exits 1. A pass clears it."


def run(arguments: argparse.Namespace) -> int:
    result = run_self_test(arguments.config)
    print(f"The self-test {result}.")
    return int(result.failures > 0)
