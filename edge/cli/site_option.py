"""Options that commands share: the site file, which also finds its listener, and the verifier."""

import argparse
from pathlib import Path

from edge.site.paths import BOX_SITE_FILE


def default_site_file() -> Path:
    """The box's; on any other machine, the one that `earshot init` writes in this folder."""
    return BOX_SITE_FILE if BOX_SITE_FILE.parent.is_dir() else Path("site.toml")


def add_site_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        default=default_site_file(),
        metavar="SITE",
        help="the site file (default: %(default)s)",
    )


def add_verifier_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verifier",
        metavar="FILE",
        help="YAMNet's file, or `none` (default: the one from `earshot model fetch`, if any)",
    )
