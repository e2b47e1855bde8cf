"""What the real pipeline makes of sounds whose truth is known."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from tqdm import tqdm

from edge.pipeline import Pipeline
from edge.recognise.model import Model, heard_s, predict, threshold_offset
from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from edge.records import LABELS, Event, Label, Prediction, Samples, Sound
from edge.site import Site
from edge.site.sensor import Sensor
from tools.training.corpus import Clip
from tools.training.scenes import ONSET, SLOT, Scene, Setting

SOUNDS_PER_SCENE = 60
NEVER_SURE = 2.0
WINDOW = np.dtype(
    [
        ("logits", "f4", len(LABELS)),  # in the model's own order
        ("scores", "f8", len(LABELS)),  # of LABELS, less the threshold's offset
        ("at_s", "f4"),
        ("heard_s", "f4"),
        ("source_db_spl", "f4"),  # each level is NaN if it is unknown
        ("prominence_db", "f4"),
        ("level_dbfs", "f4"),
    ]
)


@dataclass(frozen=True)
class Trial:
    clip: Clip
    onset_s: float
    snr_db: float
    events: list[Event]
    windows: np.ndarray

    @property
    def answer(self) -> Event | None:
        """The first alarm, or else the event nearest the onset."""
        alarms = [event for event in self.events if event.alarm]
        nearest = sorted(self.events, key=lambda event: abs(event.start_s - self.onset_s))
        return next(iter(alarms or nearest), None)

    def best_score(self, label: Label) -> float:
        return float(self.windows["scores"][:, LABELS.index(label)].max(initial=0))


class LoggedModel:
    """A model whose every window is kept. A patient one is never sure, so it hears them all."""

    def __init__(self, model: Model, *, patient: bool) -> None:
        self.name, self.windows_s = model.name, model.windows_s
        self.bearings, self.now_s = model.bearings, 0.0
        self._model, self._patient = model, patient
        self._rows: list[tuple] = []

    def classify(self, sound: Sound) -> Prediction:
        manifest, logits = self._model.manifest, self._model.logits(sound)
        prediction = predict(manifest, logits, sound)
        scores = [
            expit(logit(prediction.scores.get(label, 0)) - threshold_offset(manifest, label, sound))
            for label in LABELS
        ]
        prominence_db = np.nan if sound.prominence_db is None else sound.prominence_db
        levels = sound.source_db_spl or np.nan, prominence_db, sound.level_dbfs
        padded = np.pad(logits, (0, len(LABELS) - len(logits)))
        self._rows.append((padded, scores, self.now_s, heard_s(sound), *levels))
        if not self._patient:
            return prediction
        # Evidence that is yet to be fitted may lift a low score, so the scheduler is shown more.
        lifted = {label: score**0.5 for label, score in prediction.scores.items()}
        return Prediction(prediction.label, lifted, NEVER_SURE)

    def take(self) -> np.ndarray:
        rows, self._rows = self._rows, []
        return np.array(rows, WINDOW)


def in_rooms(
    model: LoggedModel, sounds: list[Clip], surroundings: list[Clip], setting: Setting, seed: int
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
        for clip, start_s, snr_db, windows in played:
            own = [event for event in ended if 0 <= event.start_s - start_s < SLOT / RATE_HZ]
            yield Trial(clip, start_s + ONSET / RATE_HZ, snr_db, own, windows)


def as_recorded(model: LoggedModel, clip: Clip) -> Trial:
    """A plain mono clip, analysed with no site file."""
    pipeline = Pipeline(Site(), model, rate_hz=RATE_HZ, channels=1)
    events = pipeline.process(clip.as_recorded[:, None]) + pipeline.finish()
    loudest = max(events, key=lambda event: event.level_dbfs, default=None)
    return Trial(clip, loudest.start_s if loudest else 0.0, np.inf, _ended(events), model.take())


def windows_in(model: LoggedModel, samples: Samples, full_scale_db_spl: float | None) -> np.ndarray:
    """Of a mono recording of any length."""
    site = Site(sensor=Sensor(full_scale_db_spl=full_scale_db_spl))
    pipeline = Pipeline(site, model, rate_hz=RATE_HZ, channels=1)
    for start in range(0, len(samples), RATE_HZ):
        model.now_s = start / RATE_HZ
        pipeline.process(samples[start : start + RATE_HZ, None].clip(-1, 1))
    pipeline.finish()
    return model.take()


def _ended(updates: list[Event]) -> list[Event]:
    return [event for event in updates if event.end_s is not None]
