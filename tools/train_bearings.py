"""Fit the weights of the default bearing method: python -m tools.train_bearings CORPUS..."""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge.errors import EarshotError
from edge.geometry import angle_between_deg
from edge.locate.first_arrival import count
from edge.locate.network import SHIPPED
from tools.bearing_lessons import SOUNDS
from tools.command import at_least, run_tool
from tools.training.acoustics import measured_rooms
from tools.training.corpus import describe_sources, read_corpus

HELD_OUT = 0.05


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpora", nargs="*", type=Path, metavar="CORPUS", help="without one, sounds are synthetic")
    add("--rooms", type=Path, help="a folder of measured AmbiX responses")
    add("--lessons", type=at_least(1), default=30_000)
    add("--epochs", type=at_least(1), default=20)
    add("--seed", type=at_least(0), default=0)
    add("-o", "--output", type=Path, default=SHIPPED)


def run(arguments: argparse.Namespace) -> None:
    from tools.bearing_fit import examples, fit  # only the work needs PyTorch

    if arguments.lessons < 100 or arguments.epochs < 1:
        raise EarshotError("it takes at least 100 lessons and one epoch")
    rng, wanted = np.random.default_rng(arguments.seed), arguments.lessons
    clips = read_corpus(arguments.corpora) if arguments.corpora else []
    clips = [clip for clip in clips if clip.terms == "open" and clip.label in SOUNDS]
    clips = [clip for clip in clips if not clip.is_held_out(0.25)]
    print(*describe_sources(clips), sep="\n")
    rooms = measured_rooms(arguments.rooms) if arguments.rooms else []
    drawn = list(tqdm(islice(examples(clips, rooms, rng), wanted), "drawing", wanted, disable=None))
    held_out, taught = drawn[: round(HELD_OUT * wanted)], drawn[round(HELD_OUT * wanted) :]
    network = fit(taught, arguments.epochs, rng)
    np.save(arguments.output, network)

    errors_deg, radii_deg = np.transpose(
        [
            (angle_between_deg(estimate.direction, toward), estimate.error_deg)
            for ballot, compass, toward in held_out
            if (estimate := count(ballot, compass, network))
        ]
    )
    print("held out: {:.1f}° / {:.1f}°,".format(*np.percentile(errors_deg, [50, 90])), end=" ")
    print(f"and the radius held {np.mean(errors_deg <= radii_deg):.0%}")


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
