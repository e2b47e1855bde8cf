"""Train the default bearing method's network: python -m tools.train_bearings CORPUS..."""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from tqdm import tqdm

from edge.recognise.bundle import DEFAULT, SHIPPED_BEARINGS, SUFFIX, read_bundle, write_bundle
from tools.bearings.examples import SOUNDS
from tools.command import at_least, run_tool
from tools.training.acoustics import measured_rooms
from tools.training.corpus import describe_sources, read_corpus

HELD_OUT = 0.05


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpora", nargs="*", type=Path, metavar="CORPUS", help="without one, sounds are synthetic")
    add("--rooms", type=Path, help="a folder of measured AmbiX responses")
    add("--examples", type=at_least(100), default=30_000)
    add("--epochs", type=at_least(1), default=20)
    add("--seed", type=at_least(0), default=0)
    add("-o", "--output", type=Path, default=SHIPPED_BEARINGS, help=f"a .tflite or {SUFFIX} file")
    add("--model", default=DEFAULT, help=f"a {SUFFIX} file is the next version of this")


def run(arguments: argparse.Namespace) -> None:
    from tools.bearings import fit  # only the work needs PyTorch

    rng, wanted = np.random.default_rng(arguments.seed), arguments.examples
    parent = read_bundle(arguments.model)
    clips = read_corpus(arguments.corpora) if arguments.corpora else []
    clips = [clip for clip in clips if clip.terms == "open" and clip.label in SOUNDS]
    clips = [clip for clip in clips if not clip.is_held_out(0.25)]
    print(*describe_sources(clips), sep="\n")
    rooms = measured_rooms(arguments.rooms) if arguments.rooms else []
    drawn = islice(fit.draw_examples(clips, rooms, rng), wanted)
    examples, held_out = (
        list(tqdm(drawn, "drawing", wanted, disable=None)),
        round(HELD_OUT * wanted),
    )
    weights = fit.export(fit.fit(examples[held_out:], arguments.epochs, rng))
    if arguments.output.suffix == SUFFIX:
        manifest = replace(parent.manifest, version=parent.manifest.version + 1)
        write_bundle(arguments.output, replace(parent, manifest=manifest, bearings=weights))
    else:
        arguments.output.write_bytes(weights)

    errors_deg, radii_deg = fit.errors_and_radii_deg(weights, examples[:held_out])
    print("held out: {:.1f}° / {:.1f}°,".format(*np.percentile(errors_deg, [50, 90])), end=" ")
    print(f"and the radius held {np.mean(errors_deg <= radii_deg):.0%}")


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
