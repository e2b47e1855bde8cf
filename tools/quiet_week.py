"""Stream simulated working days and count false alarms: python -m tools.quiet_week CORPUS..."""

import argparse
from pathlib import Path

from edge.cli.site_option import add_verifier_option
from edge.recognise.bundle import DEFAULT
from edge.recognise.model import load_model
from edge.update.verifier_file import choose_verifier
from tools.command import at_least, run_tool
from tools.evaluation.week import print_week
from tools.training.corpus import read_corpus


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--model", default=DEFAULT, metavar="NAME_OR_FILE")
    add_verifier_option(parser)
    parser.add_argument("--split", default="test")
    parser.add_argument("--days", type=at_least(1), default=5)
    parser.add_argument("--seed", type=at_least(0), default=0)


def run(arguments: argparse.Namespace) -> None:
    clips = read_corpus(arguments.corpora, arguments.split)
    model, verifier = load_model(arguments.model), choose_verifier(arguments.verifier)
    print_week(model, verifier, clips, arguments.days, arguments.seed)


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
