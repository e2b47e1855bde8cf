"""Training examples: recordings through rooms and gear, cut where the box's own detector fires."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft, signal

from edge.capture.ring import Ring
from edge.detect.detector import Detector, Onset
from edge.errors import EarshotError
from edge.geometry import Vector
from edge.recognise.loudness import hop_powers, loudest_dbfs
from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from edge.records import BEAM_PRESSURE_SHARE, HOP, LEAD, NOTABLE, Samples, Sound
from tools.training import acoustics, modelled
from tools.training.augment import SPEED_OCTAVES, USUAL_OCTAVES, colouring, vary
from tools.training.corpus import Clip
from tools.training.gear import through_gear
from tools.training.sources import HARMLESS, DrySound, kind_of

SPAN = 90 * HOP  # the longest decision window
BEFORE, DRY, AFTER = 48 * HOP, 160 * HOP, 176 * HOP
WET = DRY + acoustics.ROOM_TAPS
STRETCH = 512 * HOP  # of a long recording
TALK = {"meeting", "reading", "talk"}  # subclasses of long recordings
MOST_UNHEARD = 500  # plays in a row
SHOT_OVERLOAD_DB, OVERLOAD_DB = 35, 12  # only a shot or a fault goes far past full scale
_DIFFUSE = np.array([[1], [3**-0.5]], np.float32)


@dataclass(frozen=True)
class Example:
    sound: Sound
    label: str
    kind: str
    voiced: bool
    evident_hops: int = 0  # from the onset until the window holds the sound that is labelled


class Studio:
    """Hears sounds as a box would. Two channels are the pressure and a figure of eight."""

    def __init__(
        self, clips: list[Clip], measured: list[tuple[Vector, Vector]], rooms: int, rng: Generator
    ) -> None:
        self._rng = rng
        responses = [acoustics.simulated_room(rng) for _ in range(rooms // 2)] * 2
        if measured:
            responses += [measured[i] for i in rng.integers(len(measured), size=rooms * 2 // 3)]
        self._rooms = [self._taps(*response) for response in responses]
        self._room_spectra = [fft.rfft(taps, WET) for taps in self._rooms]
        self._babbles = [acoustics.background(clips, 2 * WET, rng) for _ in range(rooms // 8 + 1)]
        self._places = [clip for clip in clips if clip.label == "background"]
        self._place_shares = _cumulative([len(clip.samples) ** 0.6 for clip in self._places])

    def played(self, sources: list[DrySound]) -> Iterator[Example]:
        """Without end, in proportion to the sources' weights."""
        shares, unheard = _cumulative([source.weight for source in sources]), 0
        while unheard < MOST_UNHEARD:
            first, second = np.searchsorted(shares, self._rng.random(2))
            examples = list(self._play(sources[first], sources[second]))
            unheard = 0 if examples else unheard + 1
            yield from examples
        raise EarshotError("the detector hears nothing in these recordings; are they too short?")

    def overheard(self, recordings: list[Clip]) -> Iterator[Example]:
        """Onsets in long recordings, without end: the shots of gunfire, or all of harmless ones."""
        rng, unheard = self._rng, 0
        shares = _cumulative([len(clip.samples) ** 0.6 for clip in recordings])
        while recordings and unheard < MOST_UNHEARD:
            clip = recordings[np.searchsorted(shares, rng.random())]
            examples = list(self._overhear(clip))
            unheard = 0 if examples else unheard + 1
            yield from examples

    def sounders(self) -> Iterator[Example]:
        """Onsets in the midst of modelled sirens, which go on long enough to give hundreds."""
        rng, length = self._rng, BEFORE + AFTER
        while True:
            channels = int(rng.integers(1, 3))
            dry = modelled.sounder(rng, (length + RATE_HZ) / RATE_HZ)
            horn = signal.butter(
                rng.integers(1, 9), rng.uniform(2500, 7800), fs=RATE_HZ, output="sos"
            )
            dry = signal.sosfilt(horn, dry).astype(np.float32)
            room = self._rooms[rng.integers(len(self._rooms))][:channels]
            wet = signal.fftconvolve(dry[None], room, axes=1)[:, RATE_HZ // 2 :][:, :length]
            noise = self._background(channels) * np.float32(10 ** -rng.uniform(0.5, 3))
            audio = through_gear(wet / wet[0].std() + noise, rng, OVERLOAD_DB)
            for onset in HOP * rng.integers(LEAD // HOP, (length - SPAN) // HOP, 3):
                yield Example(_cut(audio, onset), "other", "modelled sounder", True)

    def _play(self, source: DrySound, other: DrySound) -> Iterator[Example]:
        rng = self._rng
        in_room = rng.random() < 0.68 or source.kind == "modelled blast"
        channels = 2 if in_room and rng.random() < 0.7 else 1
        dry = vary(source.samples, source.label, DRY, rng)
        clean = not in_room and rng.random() < 0.5  # someone analyses a plain clip
        snr_db = rng.uniform(25, 80) if clean else 5 + 50 * rng.random() ** 1.8
        audio = self._background(channels) * np.float32(10 ** (-snr_db / 20))
        audio[:, BEFORE:] += self._heard(dry, channels, in_room=in_room)[:, :AFTER]
        covers = other.label not in NOTABLE or (source.label, other.label) == ("gunshot", "scream")
        if covers and not clean and rng.random() < 0.1 + 0.3 * (other.label == "scream"):
            cover = self._heard(vary(other.samples, other.label, DRY, rng), channels, in_room=True)
            audio += cover[:, : BEFORE + AFTER] * 10 ** -rng.uniform(0.4, 1.5)
        if channels == 2 and rng.random() < 0.05:  # the pressure channel has failed
            audio = audio[1:]
        overloads = source.label == "gunshot" or source.kind == "modelled static"
        audio = through_gear(audio, rng, SHOT_OVERLOAD_DB if overloads else OVERLOAD_DB)
        if clean and rng.random() < 0.6:
            audio[:, : BEFORE + rng.integers(-12 * HOP, HOP)] = 0

        onsets = [at for at in _onsets(audio[0], rng) if at >= BEFORE - 12 * HOP]
        later = [*onsets[1:], BEFORE + HOP * int(rng.integers(30, 86))]
        powers = hop_powers(np.pad(dry, (BEFORE, BEFORE + AFTER)))
        for onset in onsets[:1] + [rng.choice(later)] * (bool(onsets) and rng.random() < 0.45):
            if truth := truth_at(source.label, powers, onset // HOP):
                label, evident_hops = truth
                kind = source.kind if label == source.label else ""
                yield Example(_cut(audio, onset), label, kind, source.is_voiced, evident_hops)

    def _overhear(self, clip: Clip) -> Iterator[Example]:
        rng = self._rng
        slowest, fastest = SPEED_OCTAVES["speech"] if clip.subclass in TALK else USUAL_OCTAVES
        speed = 2 ** rng.triangular(slowest, 0, fastest)
        length = int(STRETCH * speed)
        start = int(rng.integers(max(len(clip.samples) - length, 0) + 1))
        stretch = soxr.resample(clip.samples[start:][:length], RATE_HZ * speed, RATE_HZ, "LQ")
        spectra = fft.rfft(stretch, STRETCH)[None] * colouring(_bins_hz(STRETCH), rng)
        if rng.random() < 0.25:
            spectra = spectra * fft.rfft(self._rooms[rng.integers(len(self._rooms))], STRETCH)
        audio = through_gear(fft.irfft(spectra), rng, OVERLOAD_DB)
        if not clip.shots_s and rng.random() < 0.15:  # a recording starts as abruptly as a shot
            audio[:, : rng.integers(LEAD, 2 * LEAD)] = 0

        onsets = np.array([at for at in _onsets(audio[0], rng) if at >= LEAD], int)
        if not clip.shots_s:  # a quieter room would let more of this through
            onsets = np.append(onsets, HOP * rng.integers(LEAD // HOP, (STRETCH - SPAN) // HOP))
        shots = (np.array(clip.shots_s) * RATE_HZ - start) / speed
        for onset in rng.permutation(onsets)[:10]:
            if not clip.shots_s:
                yield Example(_cut(audio, onset), HARMLESS, kind_of(clip), True)
            elif np.abs(shots - onset).min() < 5 * HOP:  # the rest may be other people's shots
                yield Example(_cut(audio, onset), "gunshot", "gunshot", False, 4)

    def _background(self, channels: int) -> Samples:
        """Of unit power: babble and hum, or a real place or its music with all that happens."""
        rng, length = self._rng, BEFORE + AFTER
        babble = self._babbles[rng.integers(len(self._babbles))]
        takes = babble[:channels, rng.integers(2 * WET - length) :][:, :length]
        if self._places and rng.random() < (0.7 if channels == 1 else 0.4):
            place = self._places[np.searchsorted(self._place_shares, rng.random())].samples
            real = np.stack([acoustics.looped(place, length, rng) for _ in range(channels)])
            takes = real / (real.std(axis=1, keepdims=True) + np.float32(1e-6)) + 0.01 * takes
        return takes * _DIFFUSE[:channels]

    def _heard(self, dry: Samples, channels: int, *, in_room: bool) -> Samples:
        """At unit power over its loudest 200 ms."""
        rng = self._rng
        spectra = fft.rfft(dry, WET)[None] * colouring(_bins_hz(WET), rng)
        if in_room:
            spectra = spectra * self._room_spectra[rng.integers(len(self._rooms))][:channels]
        wet = fft.irfft(spectra, WET)
        return wet * np.float32(10 ** (-loudest_dbfs(hop_powers(wet[0])) / 20))

    def _taps(self, response: Vector, toward: Vector) -> Samples:
        """The figure of eight is aimed a little off the source."""
        rng = self._rng
        aim = toward + rng.normal(0, 0.08 if rng.random() < 0.9 else 0.6, 3)
        aim *= 10 ** rng.normal(0, 0.04) / np.linalg.norm(aim)
        pair = np.stack([response[:, 0], response[:, 1:] @ aim])[:, : acoustics.ROOM_TAPS]
        taps = acoustics.remodelled(pair, rng) if rng.random() < 0.8 else pair
        return taps.astype(np.float32)


def truth_at(label: str, powers: Samples, hop: int) -> tuple[str, int] | None:
    """The label of a window that starts at `hop` of the dry sound, and when that becomes evident.

    None if either answer would do, as for a window that a threat enters late.
    """
    loud = powers > powers.max() / 16
    ahead = loud[hop:][: SPAN // HOP]
    if not ahead.any():
        is_echo_of_voice = label in ("scream", "shout") and loud[:hop].any()
        return None if is_echo_of_voice else (HARMLESS, 0)
    if label not in NOTABLE:
        return label, 0
    if label == "gunshot":
        attacks = loud & (powers > 3 * np.convolve(powers, [0, *[0.25] * 4])[: len(powers)])
        near = attacks[hop - 3 : hop + 13]
        return (label, max(int(near.argmax()) - 3, 0)) if near.any() else None
    first = int(ahead.argmax())
    is_ending = loud[:hop].any() and ahead.sum() < 15
    return None if first > 40 or is_ending else (label, first)


def _onsets(pressure: Samples, rng: Generator) -> list[int]:
    """Those that leave room for the longest window."""
    ring = Ring(len(pressure), 1)
    ring.write(pressure[:, None] * (1 if rng.random() < 0.15 else 0.1))  # overload adds onsets
    changes = Detector().hear(ring)
    return [c.at for c in changes if isinstance(c, Onset) and c.at <= len(pressure) - SPAN]


def _cut(audio: Samples, onset: int) -> Sound:
    pressure, *toward = audio[:, onset - LEAD : onset + SPAN]
    beam = pressure
    if toward:
        beam = BEAM_PRESSURE_SHARE * pressure + (1 - BEAM_PRESSURE_SHARE) * toward[0]
    return Sound(pressure, beam, LEAD, 0.0, None, None)


def _cumulative(weights: list[float]) -> Vector:
    return np.cumsum(weights) / (sum(weights) or 1)


@cache
def _bins_hz(length: int) -> Samples:
    return fft.rfftfreq(length, 1 / RATE_HZ).astype(np.float32)
