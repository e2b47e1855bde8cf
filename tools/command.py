"""The command line that every tool shares."""

import argparse
import sys
from collections.abc import Callable

from edge.cli import run_politely


def at_least(fewest: int) -> Callable[[str], int]:
    """The type of an option that takes a whole number."""

    def number(text: str) -> int:
        if int(text) < fewest:
            raise argparse.ArgumentTypeError(f"must be {fewest} or more")
        return int(text)

    return number


def run_tool(
    summary: str | None,
    configure: Callable[[argparse.ArgumentParser], None],
    run: Callable[[argparse.Namespace], int | None],
) -> None:
    parser = argparse.ArgumentParser(description=summary)
    configure(parser)
    sys.exit(run_politely(run, parser.parse_args()))
