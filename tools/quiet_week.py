"""Stream simulated working days and count false alarms: python -m tools.quiet_week CORPUS..."""

import argparse
from pathlib import Path

from edge.recognise.bundle import DEFAULT
from edge.recognise.model import load_model
from tools.command import at_least, run_tool
from tools.evaluation.week import print_week
from tools.training.corpus import read_corpus


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--model", default=DEFAULT, metavar="NAME_OR_FILE")
    parser.add_argument("--split", default="test")
    parser.add_argument("--days", type=at_least(1), default=5)
    parser.add_argument("--seed", type=at_least(0), default=0)


def run(arguments: argparse.Namespace) -> None:
    clips = read_corpus(arguments.corpora, arguments.split)
    print_week(load_model(arguments.model), clips, arguments.days, arguments.seed)


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
