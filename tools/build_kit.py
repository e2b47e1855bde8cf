"""Build the kit that installs Earshot on an aarch64 box with no network.

Run it as root, on a machine that runs aarch64 programs (natively or by qemu-user-static).
"""

import argparse
import os
from pathlib import Path

from edge.errors import EarshotError
from edge.update.verifier_file import URL, obtain
from tools.appliance.kit import PROJECT, TARGETS, build_kit
from tools.command import run_tool


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", choices=TARGETS, help="a Raspberry Pi OS release, or JetPack 6")
    parser.add_argument("kit", type=Path, help="the folder to create")
    parser.add_argument("--mirror", action="append", default=[], help="of Debian's packages")
    parser.add_argument("--cache", type=Path, default=PROJECT / "build/kit-cache")
    parser.add_argument("--verifier", default=URL, help="a file, a URL or `none` (default: Kaggle)")


def run(arguments: argparse.Namespace) -> None:
    if os.geteuid():
        raise EarshotError("run this as root")
    verifier = None if arguments.verifier == "none" else obtain(arguments.verifier)
    build_kit(TARGETS[arguments.target], arguments.kit, arguments.cache, arguments.mirror, verifier)
    print(f"Copy {arguments.kit} to the box and run `sudo sh install.sh` in it.")


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
