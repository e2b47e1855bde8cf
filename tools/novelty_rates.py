"""How often familiar and foreign sounds are called unusual: python -m tools.novelty_rates CORPUS"""

import argparse
from pathlib import Path

from tools.command import at_least, run_tool
from tools.evaluation.novelty import print_novelty_rates
from tools.training.corpus import read_corpus


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--split", default="test")
    parser.add_argument("--seed", type=at_least(0), default=0)


def run(arguments: argparse.Namespace) -> None:
    print_novelty_rates(read_corpus(arguments.corpora, arguments.split), arguments.seed)


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
