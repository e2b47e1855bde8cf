"""Measure the bearing methods in simulated halls: python -m tools.compare_bearings [CORPUS]"""

import argparse
from itertools import chain
from pathlib import Path

import numpy as np

from tools.bearings.tables import TABLES
from tools.bearings.trials import TrialMaker
from tools.command import at_least, run_tool
from tools.training.corpus import read_corpus


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpora", nargs="*", type=Path, metavar="CORPUS", help="without one, sounds are synthetic")
    add("--split", default="test")
    add("--tables", nargs="+", choices=TABLES, default=TABLES)
    add("--sounds", type=at_least(3), default=100, help="for each figure")
    add("--seed", type=at_least(0), default=0)


def run(arguments: argparse.Namespace) -> None:
    clips = read_corpus(arguments.corpora, arguments.split) if arguments.corpora else []
    for name in arguments.tables:
        rows = TABLES[name](
            TrialMaker(clips, arguments.sounds, np.random.default_rng(arguments.seed))
        )
        head = next(rows)
        print(f"\n{TABLES[name].__doc__}:\n")
        for row in chain([head, ["---"] * len(head)], rows):
            print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
