"""Train a model bundle: python -m tools.train CORPUS... -o OUT.model"""

import argparse
from pathlib import Path

from edge.errors import EarshotError
from edge.recognise.bundle import DEFAULT, Bundle, read_bundle, write_bundle
from tools.command import run_tool
from tools.papers.recipes import train_bank_hall, train_shot_gmm
from tools.training.acoustics import measured_rooms
from tools.training.corpus import REQUIRED, Clip, read_corpus


def train_network(clips: list[Clip], arguments: argparse.Namespace) -> Bundle:
    from tools.training.recipe import Recipe  # only this model needs PyTorch

    measured = measured_rooms(arguments.rooms) if arguments.rooms else []
    settings = arguments.examples, arguments.teachers, arguments.seed, arguments.work
    recipe = Recipe(clips, measured, *settings, arguments.start_from)
    return recipe.bundle(arguments.output.stem, arguments.version)


TRAINERS = {DEFAULT: train_network, "bank-hall": train_bank_hall, "shot-gmm": train_shot_gmm}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "corpora",
        nargs="+",
        type=Path,
        metavar="CORPUS",
        help="manifest.csv, or a folder per class",
    )
    add("-o", "--output", type=Path, required=True, help="the bundle; its stem names the model")
    add("--model", choices=TRAINERS, default=DEFAULT)
    newer = read_bundle().manifest.version + 1
    add("--version", type=int, default=newer, help="boxes refuse a version older than theirs")
    add("--noncommercial", action="store_true", help="also train on clips with such terms")
    add("--rooms", type=Path, help="a folder of measured AmbiX responses with manifest.csv")
    add("--examples", type=int, default=192_000, help="how many to render, 19 kB each")
    add("--teachers", type=int, default=0, help="fit this many, and distil one from them")
    add("--start-from", type=Path, metavar="WEIGHTS", help="an earlier run's, from its --work")
    add("--seed", type=int, default=0)
    add("--work", type=Path, default=Path("build/training"), help="keeps checkpoints for resuming")


def run(arguments: argparse.Namespace) -> None:
    terms = {"open", "noncommercial"} if arguments.noncommercial else {"open"}
    clips = [clip for clip in read_corpus(arguments.corpora) if clip.terms in terms]
    if lacking := REQUIRED - {clip.label for clip in clips}:
        raise EarshotError(f"there are no recordings of {' or '.join(sorted(lacking))} to train on")
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    write_bundle(arguments.output, TRAINERS[arguments.model](clips, arguments))
    print(f"Wrote {arguments.output}, trained on {len(clips)} recordings.")


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
