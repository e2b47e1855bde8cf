"""How often familiar and foreign sounds are called unusual."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from edge.pipeline import Pipeline
from edge.recognise.model import load_model
from edge.records import ANALYSIS_RATE_HZ
from tools.evaluation.week import DAY
from tools.training.corpus import Clip
from tools.training.programme import everyday
from tools.training.scenes import Scene, Setting, in_turn

OFFICE = {"footsteps", "keyboard", "mouse_click", "cough", "sneeze", "drinking", "clock_tick"}
FOREIGN = ("siren", "car_horn", "dog", "baby_cry", "drill", "chainsaw", "glass", "explosion")
SETTLING, PROBED, PLAYS_OF_FOREIGN = 300, 400, 10


def print_novelty_rates(clips: list[Clip], seed: int) -> None:
    rng = np.random.default_rng(seed)
    scene = Scene(Setting(calibrated=True, racket_share=0), clips, rng)
    pipeline = Pipeline(scene.site, load_model(), rate_hz=ANALYSIS_RATE_HZ, channels=4)
    for _ in range(2):
        pipeline.process(scene.quiet())
    played, flagged = defaultdict(set), defaultdict(set)
    for turn, (kind, clip) in enumerate(tqdm(list(_programme(clips, rng)), disable=None)):
        played[kind].add(turn)
        if any(event.unusual for event in pipeline.process(scene.play(clip)[0])):
            flagged[kind].add(turn)
    print("| Sounds | Played | Called unusual |\n|---|---|---|")
    for kind in sorted(played):
        print(f"| {kind} | {len(played[kind])} | {len(flagged[kind])} |")


def _programme(clips: list[Clip], rng: Generator) -> Iterator[tuple[str, Clip]]:
    """A bank's day. Once it has settled, new recordings and foreign sounds come in among it."""
    bank = [clip for clip in everyday(clips) if clip.label != "other" or clip.subclass in OFFICE]
    own = [clip for clip in bank if not clip.is_held_out(0.3)]
    new = [clip for clip in bank if clip.is_held_out(0.3)]
    yield from (("bank: while settling", clip) for clip in _day(own, SETTLING, rng))
    rest = [("bank: the day goes on", clip) for clip in _day(own, PROBED, rng)]
    rest += [("bank: new recordings", clip) for clip in _day(new, PROBED // 4, rng)]
    for kind in FOREIGN:
        alike = [clip for clip in clips if kind in (clip.label, clip.subclass)]
        rest += [(f"foreign: {kind}", clip) for clip in in_turn(alike, PLAYS_OF_FOREIGN, rng)]
    yield from (rest[index] for index in rng.permutation(len(rest)))


def _day(clips: list[Clip], count: int, rng: Generator) -> list[Clip]:
    sounds: list[Clip] = []
    for label, daily in DAY.items():
        alike = [clip for clip in clips if clip.label == label]
        sounds += in_turn(alike, round(count * daily / sum(DAY.values())), rng)
    return [sounds[index] for index in rng.permutation(len(sounds))]
