"""Training examples: a varied recording in a room, cut where the box's own detector fires."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from edge.capture.ring import Ring
from edge.detect.detector import HOP, Change, Detector
from edge.errors import EarshotError
from edge.geometry import Vector
from edge.recognise.loudness import hop_powers, loudest_dbfs
from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from edge.records import BEAM_PRESSURE_SHARE, LEAD, NOTABLE, Samples, Sound
from edge.simulate import sounds
from tools.training import acoustics, bangs
from tools.training.augment import colouring, vary
from tools.training.corpus import MIXED_SUBCLASSES, OUTDOOR_SUBCLASSES, Clip

SPAN = 90 * HOP  # the longest look
BEFORE, DRY = 48 * HOP, 160 * HOP
WET = DRY + acoustics.ROOM_TAPS
MOST_UNHEARD = 500  # plays in a row
SHARES = {
    "gunshot": 0.16, "scream": 0.15, "shout": 0.06, "glass": 0.04, "speech": 0.09,
    "stamp": 0.035, "chair": 0.02, "beep": 0.015, "other": 0.43,
}  # fmt: skip
# Each model of a sound, with its label and its share of that label's examples.
MODELLED = [
    (sounds.gunshot, "gunshot", 0.15), (sounds.scream, "scream", 0.1),
    (sounds.speech, "speech", 0.04), (sounds.stamp, "stamp", 0.15), (sounds.beep, "beep", 0.3),
    (sounds.clatter, "other", 0.03), (sounds.clap, "other", 0.015), (sounds.siren, "other", 0.02),
    (sounds.static, "other", 0.02), (bangs.report, "gunshot", 0.35), (bangs.crunch, "other", 0.06),
    (bangs.slam, "other", 0.06), (bangs.rush, "other", 0.05),
]  # fmt: skip
# These, and sharp bangs, are what is taken for a threat, so they are played twice as often.
VOICED_SUBCLASSES = {
    "adult_crying", "baby_cry", "cheer", "cough", "dog", "laughter", "singing", "siren", "sneeze",
    "squeak", "whistle", "yawn",
}  # fmt: skip
MURMURED = {"gasp", "grunt", "interjection", "moan", "sigh"}
_BINS_HZ = fft.rfftfreq(WET, 1 / RATE_HZ).astype(np.float32)


@dataclass(frozen=True)
class Source:
    samples: Samples
    label: str
    kind: str  # a finer class, which the network also learns
    weight: float

    @property
    def is_voiced(self) -> bool:
        kind = self.kind.removeprefix("modelled ")
        return self.label in ("scream", "shout", "speech") or kind in VOICED_SUBCLASSES | MURMURED


@dataclass(frozen=True)
class Example:
    sound: Sound
    label: str
    source: int
    evident_hops: int  # from the onset until the window holds the sound that is labelled


def recorded_sources(clips: list[Clip]) -> list[Source]:
    """Weighted so that no voice, recording or subclass with many clips dominates its label."""
    clips = [c for c in clips if c.label in SHARES and c.subclass not in MIXED_SUBCLASSES]
    groups = Counter((clip.label, clip.group) for clip in clips)
    kinds = Counter((clip.label, clip.subclass) for clip in clips)
    weights = [
        groups[clip.label, clip.group] ** -0.5
        * (max(kinds[clip.label, clip.subclass], 25) ** -0.3 if clip.label == "other" else 1)
        * (0.25 if clip.subclass in OUTDOOR_SUBCLASSES else 1)
        * (2 if _is_confusable(clip) else 1)
        for clip in clips
    ]
    totals: Counter[str] = Counter()
    for clip, weight in zip(clips, weights, strict=True):
        totals[clip.label] += weight
    return [
        Source(
            clip.samples,
            clip.label,
            clip.subclass if clip.label == "other" else clip.label,
            SHARES[clip.label] * weight / totals[clip.label],
        )
        for clip, weight in zip(clips, weights, strict=True)
    ]


def _is_confusable(clip: Clip) -> bool:
    return clip.label == "other" and (clip.is_bang or clip.subclass in VOICED_SUBCLASSES)


def modelled_sources(count: int, clips: list[Clip], rng: Generator) -> list[Source]:
    # A recording that starts in a room's murmur starts as abruptly as a shot.
    murmurs = [acoustics.background(clips, DRY, rng, takes=1)[0] for _ in range(count // 4)]
    return [Source(murmur, "other", "murmur", 0.01 / len(murmurs)) for murmur in murmurs] + [
        Source(make(rng), label, f"modelled {make.__name__}", SHARES[label] * share / count)
        for make, label, share in MODELLED
        for _ in range(count)
    ]


class Studio:
    """Plays sources in rooms and hears them as the box would."""

    def __init__(
        self, clips: list[Clip], measured: list[tuple[Vector, Vector]], rooms: int, rng: Generator
    ) -> None:
        self._rng = rng
        responses = [acoustics.simulated_room(rng) for _ in range(rooms // 2)] * 2
        if measured:
            responses += [measured[i] for i in rng.integers(len(measured), size=rooms * 2 // 3)]
        self._rooms = [self._spectra(*response) for response in responses]
        self._backgrounds = [acoustics.background(clips, 2 * WET, rng) for _ in range(rooms // 6)]

    def examples(self, sources: list[Source]) -> Iterator[Example]:
        """Without end, in proportion to the sources' weights."""
        shares = np.cumsum([source.weight for source in sources])
        unheard = 0
        while unheard < MOST_UNHEARD:
            first, second = np.searchsorted(shares, self._rng.uniform(0, shares[-1], 2))
            example = self._hear(sources[first], int(first), sources[second])
            unheard = 0 if example else unheard + 1
            if example:
                yield example
        raise EarshotError("the detector hears nothing in these recordings; are they too short?")

    def _spectra(self, response: Vector, toward: Vector) -> np.ndarray:
        """Of the pressure, and of a figure of eight aimed a little off the source."""
        rng = self._rng
        aim = toward + rng.normal(0, 0.08 if rng.random() < 0.9 else 0.6, 3)
        aim *= 10 ** rng.normal(0, 0.04) / np.linalg.norm(aim)
        pair = np.stack([response[:, 0], response[:, 1:] @ aim])[:, : acoustics.ROOM_TAPS]
        taps = acoustics.remodelled(pair, rng) if rng.random() < 0.8 else pair.astype(np.float32)
        return fft.rfft(taps, WET)

    def _played(self, source: Source, *, in_room: bool) -> Samples:
        rng = self._rng
        spectrum = fft.rfft(vary(source.samples, source.label, DRY, rng), WET)
        spectrum *= colouring(_BINS_HZ, rng)
        room = self._rooms[rng.integers(len(self._rooms))] if in_room else np.ones((2, 1), "f4")
        pair = fft.irfft(spectrum * room, WET)
        return pair * np.float32(10 ** (-loudest_dbfs(hop_powers(pair[0])) / 20))

    def _hear(self, source: Source, index: int, other: Source) -> Example | None:
        rng = self._rng
        as_recorded = rng.random() < 0.15  # someone analyses a plain clip
        played = self._played(source, in_room=not as_recorded)
        snr_db = rng.uniform(20, 80) if as_recorded else 6 + 50 * rng.random() ** 1.8
        takes = self._backgrounds[rng.integers(len(self._backgrounds))]
        noise = takes[:, rng.integers(WET - BEFORE) :][:, : BEFORE + WET]
        pair = noise * np.array([[1], [3**-0.5]], np.float32) * np.float32(10 ** (-snr_db / 20))
        pair[:, BEFORE:] += played
        covers = other.label not in NOTABLE or (source.label, other.label) == ("gunshot", "scream")
        if covers and rng.random() < 0.1 + 0.3 * (other.label == "scream"):
            pair[:, :WET] += self._played(other, in_room=True) * 10 ** -rng.uniform(0.4, 1.5)

        # A real shot can be 30 dB past full scale, which nothing else is but a fault.
        most_db = 35 if source.label == "gunshot" or source.kind == "modelled static" else 12
        drive_db = rng.uniform(0, most_db) if rng.random() < 0.1 + most_db / 200 else -1.0
        pair *= np.float32(10 ** (drive_db / 20) / np.abs(pair).max())
        np.clip(pair, -1, 1, out=pair)
        if as_recorded and rng.random() < 0.6:
            pair[:, : BEFORE + rng.integers(-2 * HOP, HOP)] = 0

        onset = self._onset(pair[0])
        if onset is None:
            return None
        label, powers = source.label, hop_powers(played[0])
        if rng.random() < 0.08:  # as when a long sound is examined afresh
            onset = min(onset + HOP * int(rng.integers(30, 85)), BEFORE + WET - SPAN)
        hop = max(onset - BEFORE, 0) // HOP
        evident = powers[hop:][: SPAN // HOP] > powers.max() / 10
        if label == "gunshot" and hop > 12:  # a shot's tail is not another shot
            evident &= powers[hop:][: SPAN // HOP] > 4 * powers[hop - 4 : hop].mean()
        if not evident.any():
            if label in NOTABLE and label != "gunshot":
                return None
            label = "other" if label == "gunshot" else label
        window = pair[:, onset - LEAD : onset + SPAN]
        pressure = beam = window[0]
        if not as_recorded and rng.random() < 0.85:
            beam = BEAM_PRESSURE_SHARE * pressure + (1 - BEAM_PRESSURE_SHARE) * window[1]
        evident_hops = int(evident.argmax()) if label in NOTABLE else 0
        return Example(Sound(pressure, beam, LEAD, 0.0, None, None), label, index, evident_hops)

    def _onset(self, pressure: Samples) -> int | None:
        ring = Ring(BEFORE + SPAN, 1)
        ring.write(pressure[: BEFORE + SPAN, None])
        onsets = [
            mark.at
            for mark in Detector().hear(ring)
            if mark.change not in (Change.SWELLS, Change.ENDS) and mark.at >= BEFORE - 12 * HOP
        ]
        if not onsets:
            return None
        return onsets[0] if self._rng.random() < 0.75 else int(self._rng.choice(onsets))
