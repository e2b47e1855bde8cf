"""Fetch the training recordings: python -m tools.gather_recordings models/recordings.csv OUT"""

import argparse
from pathlib import Path

from tools.command import run_tool
from tools.training.gathering import gather


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", type=Path, help="the list of recordings")
    parser.add_argument("out", type=Path, help="folder for the clips and manifest.csv")
    parser.add_argument("--clones", type=Path, help="folder of <owner>+<name> clones (OUT/clones)")


def run(args: argparse.Namespace) -> None:
    count = gather(args.recordings, args.out, args.clones or args.out / "clones")
    print(f"{count} recordings in {args.out}")


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
