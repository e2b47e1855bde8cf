"""Plays the held-out recordings through the box's own pipeline, and keeps every decision window."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import soxr

from edge.geometry import Vector
from edge.recognise.loudness import at_level
from edge.recognise.model import Model
from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from edge.records import Samples
from tools.training.augment import excerpt
from tools.training.corpus import Clip
from tools.training.programme import EVERYDAY, programme
from tools.training.scenes import LONGEST_SOUND, Setting
from tools.training.sources import VOICED_SUBCLASSES
from tools.training.trials import WINDOW, LoggedModel, in_rooms, windows_in

HARMLESS = EVERYDAY | {"background"}
# Of sharp bangs, and of other everyday sounds, this many are as loud as a scream.
RACKET_SHARES = {True: 0.1, False: 0.02}
CALL_S = 10  # alarms closer together reach an operator as one call
LOUD_ROOM_DB_SPL = 78
# Long recordings are also played at these speeds. Quickened talk stands in for children's.
SPEEDS = [0.87, 1.45]
OUTBURST_SHARE = 0.4  # of the voices in chatter: laughs, cheers, cries and the like
CHATTER_DBFS = -28, 4  # their mean and spread


@dataclass
class Trials:
    """Sounds of known label, each with the decision windows in which the network heard it."""

    labels: list[str] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    windows: list[np.ndarray] = field(default_factory=list)

    def add(self, label: str, windows: np.ndarray, weight: float = 1.0) -> None:
        self.labels.append(label)
        self.weights.append(weight)
        self.windows.append(windows)

    def of(self, labels: frozenset[str], measure: str) -> "Table":
        """With the windows that have this measure. The weights sum to one."""
        chosen = [index for index, label in enumerate(self.labels) if label in labels]
        rows = np.concatenate([np.empty(0, WINDOW), *(self.windows[index] for index in chosen)])
        trials = np.repeat(np.arange(len(chosen)), [len(self.windows[index]) for index in chosen])
        known = (
            np.isnan(rows["prominence_db"])
            if measure == "level_dbfs"
            else np.isfinite(rows[measure])
        )
        weights = np.array(self.weights)[chosen]
        return Table(rows[known], trials[known], weights / (weights.sum() or 1))


@dataclass
class Table:
    rows: np.ndarray
    trials: np.ndarray  # of each row
    weights: Vector  # of each trial

    def best(self, of_rows: Vector) -> Vector:
        best = np.full(len(self.weights), -50.0)
        np.maximum.at(best, self.trials, of_rows)
        return best


@dataclass
class HeldOutTrials:
    """What the box's own pipeline made of the held-out recordings."""

    halls: Trials  # calibrated, at lifelike levels
    rooms: Trials  # every sound a little over the background
    places: Trials  # long harmless recordings as they are, CALL_S at a time
    chatter: Trials  # the same, of voices that follow one another at about one level
    clips: Trials  # short files as they are


def hear_held_out(
    model: Model, clips: list[Clip], measured: list[tuple[Vector, Vector]], plays: int
) -> HeldOutTrials:
    recorder = LoggedModel(model, patient=True)
    sounds = programme(clips, plays, np.random.default_rng(0))
    return HeldOutTrials(
        _in_halls(recorder, sounds, clips),
        _in_rooms(recorder, sounds, clips, measured),
        _as_places(recorder, (clip.as_recorded for clip in clips if clip.label == "background")),
        _as_places(recorder, _chatter(sounds, plays // 200)),
        _as_clips(recorder, sounds),
    )


def _in_halls(recorder: LoggedModel, sounds: list[Clip], surroundings: list[Clip]) -> Trials:
    """Rackets are rare and cause most false alarms, so half of the plays are, at a low weight."""
    heard = Trials()
    for loud in (0, 1):
        setting = Setting(True, racket_share=loud)
        for trial in in_rooms(recorder, sounds[loud::2], surroundings, setting, 2 + loud):
            share = RACKET_SHARES[trial.clip.is_bang] if trial.clip.label in HARMLESS else 0.5
            heard.add(trial.clip.label, trial.windows, share if loud else 1 - share)
    return heard


def _in_rooms(
    recorder: LoggedModel,
    sounds: list[Clip],
    surroundings: list[Clip],
    measured: list[tuple[Vector, Vector]],
) -> Trials:
    heard = Trials()
    for trial in in_rooms(recorder, sounds, surroundings, Setting(False, measured=measured), 1):
        heard.add(trial.clip.label, trial.windows)
    return heard


def _as_places(recorder: LoggedModel, recordings: Iterable[Samples]) -> Trials:
    heard = Trials()
    for plain in recordings:
        for samples in plain, _by_telephone(plain), *(soxr.resample(plain, s, 1) for s in SPEEDS):
            full_scale_db_spl = LOUD_ROOM_DB_SPL - 20 * float(np.log10(samples.std()))
            windows = windows_in(recorder, samples, full_scale_db_spl)
            for call in range(round(len(samples) / RATE_HZ / CALL_S)):
                heard.add("background", windows[windows["at_s"] // CALL_S == call])
    return heard


def _chatter(sounds: list[Clip], minutes: int) -> Iterator[Samples]:
    """Stands in for playgrounds and lively broadcasts, of which no open recording was found."""
    rng = np.random.default_rng(0)
    talk = [clip for clip in sounds if clip.label == "speech"]
    outbursts = [clip for clip in sounds if clip.subclass in VOICED_SUBCLASSES]
    for _ in range(minutes if talk and outbursts else 0):
        minute = rng.normal(0, 1e-3, 60 * RATE_HZ + LONGEST_SOUND).astype(np.float32)
        for start in rng.integers(60 * RATE_HZ, size=rng.integers(40, 120)):
            voices = outbursts if rng.random() < OUTBURST_SHARE else talk
            part = excerpt(voices[rng.integers(len(voices))].samples, LONGEST_SOUND, rng)
            minute[start:][: len(part)] += at_level(part, rng.normal(*CHATTER_DBFS))
        yield minute


def _as_clips(recorder: LoggedModel, sounds: list[Clip]) -> Trials:
    heard, rng = Trials(), np.random.default_rng(0)
    for index, clip in enumerate(sounds):
        samples = clip.as_recorded * np.float32(10 ** -rng.uniform(0, 0.5))
        samples = _by_telephone(samples) if index % 2 else samples
        heard.add(clip.label, windows_in(recorder, samples, None))
    return heard


def _by_telephone(samples: Samples) -> Samples:
    return soxr.resample(soxr.resample(samples, RATE_HZ, 8000), 8000, RATE_HZ)
