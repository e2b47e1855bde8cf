"""Rerun the shot-detection paper's two experiments: python -m tools.shot_experiments CORPUS"""

import argparse
from pathlib import Path

from tools.command import at_least, run_tool
from tools.papers.experiments import run_experiments
from tools.training.corpus import read_corpus


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpora", nargs="+", type=Path, metavar="CORPUS", help="with weapons in `subclass`")
    add("-o", "--output", type=Path, default=Path("build/shot-experiments.png"), help="the figure")
    add("--shots", type=at_least(2), default=134, help="how many to draw; the paper had 134")
    add("--seed", type=at_least(0), default=0)


def run(arguments: argparse.Namespace) -> None:
    clips = read_corpus(arguments.corpora)
    run_experiments(clips, arguments.shots, arguments.seed, arguments.output)


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
