"""What the real pipeline makes of sounds whose truth is known."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit
from tqdm import tqdm

from edge.pipeline import Pipeline
from edge.recognise.model import Model, caution
from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from edge.records import LABELS, NOTABLE, Event, Prediction, Sound
from edge.site import Site
from tools.training.corpus import MIXED_SUBCLASSES, OUTDOOR_SUBCLASSES, Clip
from tools.training.scenes import ONSET, SLOT, Scene, Setting, in_turn

SOUNDS_PER_SCENE = 60
EVERYDAY = frozenset(LABELS) - NOTABLE
SHARES = {"gunshot": 0.12, "scream": 0.12, "shout": 0.04, "glass": 0.04}


@dataclass(frozen=True)
class Trial:
    clip: Clip
    onset_s: float
    snr_db: float
    events: list[Event]
    looks: list[Prediction]

    @property
    def answer(self) -> Event | None:
        """The first alarm, or else the event nearest the onset."""
        alarms = [event for event in self.events if event.alarm]
        nearest = sorted(self.events, key=lambda event: abs(event.start_s - self.onset_s))
        return next(iter(alarms or nearest), None)

    def best_score(self, label: str) -> float:
        return max(
            (s for v in self.looks for name, s in v.scores.items() if name == label), default=0
        )


class Watched:
    """A model whose every verdict is kept. A patient one is never sure, so it takes every look."""

    def __init__(self, model: Model, *, patient: bool) -> None:
        self.name, self.windows_s = model.name, model.windows_s
        self._looks: list[Prediction] = []
        self._glances: list[Prediction] = []
        self._model, self._patient = model, patient

    def classify(self, sound: Sound) -> Prediction:
        prediction = self._model.classify(sound)
        manifest = self._model.manifest
        scores = {
            label: expit(logit(score) - caution(manifest, label, sound))
            for label, score in prediction.scores.items()
        }
        looks = self._glances if sound.beam is sound.pressure else self._looks
        looks.append(Prediction(prediction.label, scores, prediction.threshold))
        return Prediction(prediction.label, prediction.scores, 2.0) if self._patient else prediction

    def take(self) -> list[Prediction]:
        """Scores net of caution. Glances cannot alarm, so count only where there was no beam."""
        predictions, self._looks, self._glances = self._looks or self._glances, [], []
        return predictions


def everyday(clips: list[Clip]) -> list[Clip]:
    unscored = MIXED_SUBCLASSES | OUTDOOR_SUBCLASSES
    return [clip for clip in clips if clip.label in EVERYDAY and clip.subclass not in unscored]


def programme(clips: list[Clip], count: int, rng: Generator) -> list[Clip]:
    """About `count` sounds in random order, two thirds of them everyday ones."""
    sounds = list(in_turn(everyday(clips), round(count * (1 - sum(SHARES.values()))), rng))
    for label, share in SHARES.items():
        sounds += in_turn([c for c in clips if c.label == label], round(count * share), rng)
    return [sounds[index] for index in rng.permutation(len(sounds))]


def in_rooms(
    model: Watched, sounds: list[Clip], surroundings: list[Clip], setting: Setting, seed: int
) -> Iterator[Trial]:
    """The same seed gives every model the same scenes."""
    for first in tqdm(range(0, len(sounds), SOUNDS_PER_SCENE), "scenes", disable=None, leave=False):
        scene = Scene(setting, surroundings, np.random.default_rng([seed, first]))
        pipeline = Pipeline(scene.site, model, rate_hz=RATE_HZ, channels=4)
        played, events = [], []
        for _ in range(2):
            events += pipeline.process(scene.quiet())
        model.take()
        for clip in sounds[first : first + SOUNDS_PER_SCENE]:
            start_s = pipeline.elapsed_s
            samples, snr_db = scene.play(clip)
            events += pipeline.process(samples)
            played.append((clip, start_s, snr_db, model.take()))
        ended = _ended(events + pipeline.finish())
        for clip, start_s, snr_db, looks in played:
            own = [event for event in ended if 0 <= event.start_s - start_s < SLOT / RATE_HZ]
            yield Trial(clip, start_s + ONSET / RATE_HZ, snr_db, own, looks)


def as_recorded(model: Watched, clip: Clip) -> Trial:
    """A plain mono clip, analysed with no site file."""
    pipeline = Pipeline(Site(), model, rate_hz=RATE_HZ, channels=1)
    events = pipeline.process(clip.samples[:, None]) + pipeline.finish()
    loudest = max(events, key=lambda event: event.level_dbfs, default=None)
    return Trial(clip, loudest.start_s if loudest else 0.0, np.inf, _ended(events), model.take())


def _ended(updates: list[Event]) -> list[Event]:
    return [event for event in updates if event.end_s is not None]
