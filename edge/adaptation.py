"""Teaches a model a site's harmless sounds, from nothing but the bundle and those sounds.

It adds rectified units on the network's embedding. Each lowers one threat in sounds like one false
alarm, and is silent for nearly all of the threat examples that the bundle carries.
"""

import heapq
import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import soxr
from msgspec.structs import replace
from numpy.random import Generator

from edge.analysis import hear
from edge.capture.files import Recording
from edge.errors import EarshotError
from edge.geometry import Vector
from edge.journal.adaptation import Excerpt
from edge.recognise.bundle import THREAT_EXAMPLES, Bundle, Manifest
from edge.recognise.model import Model, adapted_logits, predict, probe_sound, seal
from edge.recognise.verifier import Verifier
from edge.records import ANALYSIS_RATE_HZ, THREATS, Label, Prediction, Sound
from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.site import Site

SUSPECT_MARGIN = 2.0  # log-odds short of an alarm
MOST_SUSPECTS, MOST_VARIANTS = 300, 3000
MOST_NEW_UNITS = 16  # for each threat
CLEARANCE = 3.0  # log-odds under the threshold, to which the harmless are lowered
NEIGHBOURS_SHARE = 0.25  # of the variants, which one unit is fitted to
TOUCHED_SHARE = 0.01  # of threats, for which a unit fires at all
REACHED_SHARE = 0.8  # of the harmless sounds that it fires for, which it lowers far enough
SHRINKAGE = 0.05
THREATS_ON_SITE = 120


@dataclass(order=True)
class Suspect:
    margin: float  # log-odds past the nearest alarm threshold
    sound: Sound = field(compare=False)


def suspects_in(
    excerpts: list[Excerpt], site: Site, model: Model, verifier: Verifier | None
) -> list[Sound]:
    """The decision windows that come nearest to alarming."""
    suspects: list[Suspect] = []
    for path, of_file in groupby(sorted(excerpts, key=lambda e: e.path), lambda e: e.path):
        collector, spans = _Collector(model, verifier), list(of_file)
        with Recording(path) as recording:
            for step in hear(recording, site, collector):
                now_s = step.pipeline.elapsed_s
                # A step lasts a second, and its windows reach back as far again.
                inside = (e.start_s <= max(now_s - 2, 0) and now_s <= e.end_s for e in spans)
                if collector.heard and any(inside):
                    suspects = heapq.nlargest(MOST_SUSPECTS, suspects + collector.heard)
                collector.heard = []
    return [suspect.sound for suspect in suspects]


def alarms_in(suspects: list[Sound], model: Model, verifier: Verifier | None) -> int:
    """Vetoes do not count, since the verifier may fail, and has none on an overloaded sensor."""
    margins = (_margins(model.classify(sound), sound, verifier) for sound in suspects)
    return sum(max(each.values()) >= 0 for each in margins)


def adapt(parent: Bundle, suspects: list[Sound], site: str, verifier: Verifier | None) -> Bundle:
    """Refuses to make a model that would miss more of the threat examples."""
    model, manifest, rng = Model(parent), parent.manifest, np.random.default_rng(0)
    each = min(MOST_VARIANTS // len(suspects), 60)
    heard = [variant for sound in suspects for variant in _variants(sound, each, rng)]
    outputs = _outputs(model, heard)
    units, embedding = dict(manifest.units), np.s_[:, len(manifest.labels) :]
    margins = [
        _margins(_predicted(manifest, row, sound), sound, verifier)
        for row, sound in zip(outputs, heard, strict=True)
    ]
    for label, (examples, _) in _threat_examples(parent).items():
        excess = np.array([each[label] for each in margins]) + CLEARANCE
        if excess.max() > 0:
            on_site = _outputs(model, _threats_on_site(label, suspects, rng))
            new = _units(outputs[embedding], excess, examples[embedding], on_site[embedding])
            units[label] = [*units.get(label, []), *new]
    name = f"{manifest.name.removesuffix(f' for {manifest.adapted_to}')} for {site}"
    adapted = replace(
        manifest,
        name=name,
        version=manifest.version + 1,
        adapted_to=site,
        parent=model.name,
        units=units,
    )
    extras = {THREAT_EXAMPLES: parent.extras[THREAT_EXAMPLES]}
    child = replace(seal(adapted, parent.weights), bearings=parent.bearings, extras=extras)
    unadapted = _missed_examples(replace(child, manifest=replace(adapted, units={})))
    for label, missed in _missed_examples(child).items():
        if missed > unadapted[label]:
            raise EarshotError(
                f"refused: it would miss more threats ({label}s {unadapted[label]} -> {missed});"
                " check that no real shot or scream is among the harmless recordings"
            )
    return child


def _outputs(model: Model, heard: Iterable[Sound]) -> Vector:
    return np.array([model.outputs(sound) for sound in heard], float)


def _missed_examples(bundle: Bundle) -> dict[Label, int]:
    """Of the threat examples that no unit is fitted to."""
    sound = probe_sound()  # it gives them all one level and one length
    return {
        label: sum(
            _margins(_predicted(bundle.manifest, row, sound), sound, None)[label] < 0
            for row in checked
        )
        for label, (_, checked) in _threat_examples(bundle).items()
    }


def _threat_examples(bundle: Bundle) -> dict[Label, list[Vector]]:
    """For each threat, the network's outputs to fit units to, and others to check them on."""
    arrays = np.load(io.BytesIO(bundle.extras[THREAT_EXAMPLES]))
    rows = {label: arrays[label].astype(float) for label in sorted(THREATS)}
    return {label: np.split(rows[label], [2 * len(rows[label]) // 3]) for label in rows}


class _Collector:
    """Keeps the windows that come near an alarm. It is never sure, so it hears every one."""

    def __init__(self, model: Model, verifier: Verifier | None) -> None:
        self.name, self.windows_s, self._model = model.name, model.windows_s, model
        self._verifier = verifier
        self.heard: list[Suspect] = []

    def classify(self, sound: Sound) -> Prediction:
        prediction = self._model.classify(sound)
        margin = max(_margins(prediction, sound, self._verifier).values())
        if margin > -SUSPECT_MARGIN:
            kept = replace(sound, pressure=sound.pressure.copy(), beam=sound.beam.copy())
            self.heard.append(Suspect(margin, kept))
        return replace(prediction, threshold=2.0)


def _predicted(manifest: Manifest, outputs: np.ndarray, sound: Sound) -> Prediction:
    return predict(manifest, adapted_logits(manifest, outputs), sound)


def _margins(alone: Prediction, sound: Sound, verifier: Verifier | None) -> dict[Label, float]:
    """The log-odds by which each threat passes its threshold, with what the verifier may add."""
    verified = verifier.review(sound, alone, may_veto=True) if verifier else alone
    return {
        label: _log_odds(max(alone.scores[label], verified.scores[label])) - _log_odds(needed)
        for label, needed in alone.threat_thresholds.items()
    }


def _log_odds(share: float) -> float:
    return math.log(max(share, 1e-12) / max(1 - share, 1e-12))


def _variants(sound: Sound, count: int, rng: Generator) -> Iterator[Sound]:
    """The sound, and as it may be heard next time: at another speed, colour and distance."""
    yield sound
    length = len(sound.beam)
    for _ in range(count - 1):
        speed = 2 ** rng.normal(0, 0.06)
        pair = soxr.resample(np.stack([sound.pressure, sound.beam], axis=1), speed, 1)
        first = length + round(sound.onset * (1 / speed - 1) + rng.normal(0, 50))
        pair = np.pad(pair, [(length, length), (0, 0)], "reflect")[first:][:length]
        yield _heard_as(sound, _in_a_room(pair, rng, rng.uniform(0, 1.2) ** 2))


def _threats_on_site(label: Label, suspects: list[Sound], rng: Generator) -> Iterator[Sound]:
    """Modelled threats over the site's background, so that no unit learns the site itself."""
    make = sounds.gunshot if label == "gunshot" else sounds.scream
    for index in rng.integers(len(suspects), size=THREATS_ON_SITE):
        like = suspects[index]
        length, lead = len(like.beam), like.pressure[: like.onset]
        dry = np.pad(make(rng), (like.onset, length))[:length]
        pair = _in_a_room(np.stack([dry, dry], axis=1), rng, rng.uniform(0.3, 3))
        pair *= np.abs(like.pressure).max() / np.abs(pair).max()
        yield _heard_as(like, pair + np.resize(np.append(lead, lead[::-1]), length)[:, None])


def _in_a_room(pair: Vector, rng: Generator, echo_gain: float) -> Vector:
    """Pressure and beam, with reverberation and another colour."""
    size, hall = 2 * len(pair), Hall(reverberation_s=rng.uniform(0.4, 1.2))
    envelope = hall.diffuse_envelope(np.ones(1), ANALYSIS_RATE_HZ)[: len(pair), None]
    echoes = rng.standard_normal(envelope.shape) * envelope / np.linalg.norm(envelope)
    room = 1 + np.fft.rfft(echoes, size, axis=0) * [1, 0.5] * echo_gain
    bins_hz = np.fft.rfftfreq(size, 1 / ANALYSIS_RATE_HZ)
    gains_db = np.interp(bins_hz, np.geomspace(100, 8000, 16), rng.normal(0, 2.5, 16))
    spectra = np.fft.rfft(pair, size, axis=0) * room * 10 ** (gains_db[:, None] / 20)
    return np.fft.irfft(spectra, axis=0)[: len(pair)]


def _heard_as(like: Sound, pair: Vector) -> Sound:
    pressure, beam = pair.T.astype(np.float32)
    is_mono = np.array_equal(like.pressure, like.beam)
    return replace(like, pressure=pressure, beam=pressure if is_mono else beam)


def _units(
    harmless: Vector, excess: Vector, examples: Vector, on_site: Vector
) -> Iterator[list[float]]:
    """Weights and a bias: Fisher's discriminant of the worst remaining sound and those like it."""
    threats = np.vstack([examples, *[on_site] * 3])
    among_threats = np.cov(threats.T)
    floor = SHRINKAGE * np.diag(among_threats.diagonal() + among_threats.diagonal().mean())
    for _ in range(MOST_NEW_UNITS):
        if not len(near := np.flatnonzero(excess > 0)):
            return
        worst = harmless[excess.argmax()]
        by_likeness = near[np.linalg.norm(harmless[near] - worst, axis=1).argsort()]
        members = by_likeness[: max(int(NEIGHBOURS_SHARE * len(near)), 8)]
        spread = among_threats + np.cov(harmless[members].T, bias=True) / 2 + floor
        weights = np.linalg.solve(spread, harmless[members].mean(axis=0) - threats.mean(axis=0))
        bias = -max(np.quantile(rows @ weights, 1 - TOUCHED_SHARE) for rows in (examples, on_site))
        fired = np.maximum(harmless @ weights + bias, 0)
        if len(reached := members[fired[members] > 0]):
            gain = np.quantile(excess[reached] / fired[reached], REACHED_SHARE)
            excess -= gain * fired
            yield (np.append(weights, bias) * gain).round(5).tolist()
        excess[members[fired[members] == 0]] = 0  # these are too like threats to be helped
