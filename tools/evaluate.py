"""Measure a model on recordings it has not heard: python -m tools.evaluate CORPUS... [-o DIR]"""

import argparse
from pathlib import Path

import numpy as np

from edge.recognise.bundle import DEFAULT
from edge.recognise.model import load_model
from tools.command import at_least, run_tool
from tools.evaluation import scoring
from tools.training.acoustics import measured_rooms
from tools.training.corpus import read_corpus
from tools.training.programme import everyday, programme
from tools.training.scenes import Setting
from tools.training.trials import LoggedModel, as_recorded, in_rooms

SETTINGS = ("calibrated", "uncalibrated", "clips")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpora", nargs="+", type=Path, metavar="CORPUS")
    add("--model", default=DEFAULT, metavar="NAME_OR_FILE")
    add("--split", default="test", help="of a manifest; a folder per class is taken whole")
    add("--settings", nargs="+", choices=SETTINGS, default=SETTINGS)
    add("--sounds", type=at_least(25), default=1500, help="to play in each kind of room")
    add("--rooms", type=Path, help="measured responses, for the uncalibrated setting")
    add("--calibration-error-db", type=float, default=0.0, help="added to `full_scale_db_spl`")
    add("-o", "--output", type=Path, metavar="DIR", help="also draw the miss curves there")
    add("--seed", type=at_least(0), default=0, help="one seed gives every model the same scenes")


def run(arguments: argparse.Namespace) -> None:
    model, clips = load_model(arguments.model), read_corpus(arguments.corpora, arguments.split)
    measured = measured_rooms(arguments.rooms, arguments.split) if arguments.rooms else []
    sounds = programme(clips, arguments.sounds, np.random.default_rng(arguments.seed))
    notable = [clip for clip in clips if clip.label in scoring.SCORED]

    for name in arguments.settings:
        setting = Setting(name == "calibrated", arguments.calibration_error_db, measured=measured)

        def trials(*, patient: bool, name: str = name, setting: Setting = setting) -> list:
            watched = LoggedModel(model, patient=patient)
            if name == "clips":
                return [as_recorded(watched, clip) for clip in notable + everyday(clips)]
            return list(in_rooms(watched, sounds, clips, setting, arguments.seed))

        print(f"# {model.name}, {name}\n\n{scoring.report(trials(patient=False))}", flush=True)
        if arguments.output:
            arguments.output.mkdir(parents=True, exist_ok=True)
            # Curves need every window, and a model that is sure stops early.
            scoring.draw_curves(trials(patient=True), arguments.output / f"{name}.png")


if __name__ == "__main__":
    run_tool(__doc__, configure, run)
