"""Train a model bundle: python -m tools.train CORPUS... -o OUT.model"""

import argparse
from pathlib import Path

from edge.errors import EarshotError
from edge.recognise.bundle import DEFAULT, Bundle, read_bundle, write_bundle
from edge.recognise.model import load_model
from tools.command import at_least, run_tool
from tools.papers.recipes import train_bank_hall, train_shot_gmm
from tools.training.acoustics import measured_rooms
from tools.training.corpus import REQUIRED, Clip, is_noncommercial, read_corpus


def train_network(clips: list[Clip], arguments: argparse.Namespace) -> Bundle:
    from tools.training.recipe import Recipe  # only this model needs PyTorch

    measured = measured_rooms(arguments.rooms) if arguments.rooms else []
    settings = arguments.examples, arguments.teachers, arguments.seed, arguments.work
    start = load_model(arguments.start_from).bundle if arguments.start_from else None
    if start and not arguments.noncommercial and is_noncommercial(start.manifest.sources):
        raise EarshotError(
            f"{arguments.start_from} learnt from non-commercial recordings: start from"
            " earshot-open, or accept their terms with --noncommercial"
        )
    recipe = Recipe(clips, measured, *settings, start)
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
    add("--version", type=at_least(1), default=newer, help="boxes refuse one older than theirs")
    add("--noncommercial", action="store_true", help="also train on clips with such terms")
    add("--rooms", type=Path, help="a folder of measured AmbiX responses with manifest.csv")
    add("--examples", type=at_least(1000), default=192_000, help="how many to render, 19 kB each")
    add("--teachers", type=at_least(0), default=0, help="fit this many, and distil one from them")
    add("--start-from", metavar="NAME_OR_FILE", help="teach this model further")
    add("--seed", type=at_least(0), default=0)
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
