"""Turn a kit and a stock Raspberry Pi OS Lite image (64-bit) into an image that is ready to flash.

Run it as root, on a machine that runs aarch64 programs (natively or by qemu-user-static).
"""

import argparse
import os
from pathlib import Path

from edge.errors import EarshotError
from tools.appliance.image import build_image
from tools.command import run_tool


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kit", type=Path)
    parser.add_argument("stock", type=Path, help="the .img or .img.xz, as downloaded")
    parser.add_argument("image", type=Path, help="the file to create")


def run(arguments: argparse.Namespace) -> None:
    if os.geteuid():
        raise EarshotError("run this as root")
    build_image(arguments.kit, arguments.stock, arguments.image)
    print(f"Flash {arguments.image}, then put the site file and keys on its boot partition.")


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
