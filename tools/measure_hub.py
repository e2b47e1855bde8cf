"""Measure a hub: how well it places shots, or how it copes with many boxes.

Run it from a checkout as `python -m tools.measure_hub`, with the test packages installed.
"""

import argparse
import os
import tempfile
from pathlib import Path

from edge.recognise.bundle import DEFAULT
from edge.recognise.model import load_model
from tools.command import at_least, run_tool
from tools.hub import places, scale
from tools.training.corpus import read_corpus


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=["places", "scale"])
    parser.add_argument("corpora", nargs="*", type=Path, help="for places: real shots to play")
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--shots", type=at_least(1), default=200, help="for places, in each hall")
    parser.add_argument("--boxes", type=at_least(1), nargs="+", default=[10, 100], help="for scale")
    parser.add_argument("--bursts", type=at_least(1), default=80, help="for scale, 2.5 s apart")


def run(arguments: argparse.Namespace) -> None:
    if arguments.what == "places":
        clips = read_corpus(arguments.corpora, arguments.split) if arguments.corpora else []
        shots = [clip for clip in clips if clip.label == "gunshot"]
        places.measure(arguments.shots, load_model(DEFAULT), shots)
        return
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs")
    for count in arguments.boxes:
        with tempfile.TemporaryDirectory() as folder:
            scale.measure(count, arguments.bursts, Path(folder))


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
