"""`earshot commission`."""

import argparse

from edge.cli.site_option import add_site_option
from edge.install.commissioning import commission


def configure(parser: argparse.ArgumentParser) -> None:
    add_site_option(parser)


def run(arguments: argparse.Namespace) -> None:
    print(f"Saved as {commission(arguments.config)}.")
