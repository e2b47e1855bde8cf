"""How the two papers' bundles are made: in the default model's rooms, and to its budgets."""

import argparse
import dataclasses
from collections.abc import Iterable
from itertools import islice

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from edge.errors import EarshotError
from edge.recognise.bundle import Bundle, Manifest
from edge.recognise.descriptors import Descriptors
from edge.recognise.frontends import Frontend
from edge.recognise.model import seal
from edge.recognise.shot_frames import ShotFrames
from edge.records import ANALYSIS_RATE_HZ, LABELS, Label, Samples, Sound
from tools.papers.machines import Machines
from tools.papers.mixture import Mixture, fit_mixture
from tools.papers.shot_detector import Projection, ShotDetector, WeaponTree, weapon_of
from tools.training.acoustics import measured_rooms
from tools.training.corpus import REQUIRED, Clip, describe_sources
from tools.training.examples import SHARES, Studio, recorded_sources
from tools.training.operating_point import choose_operating_point

HELD_OUT_SHARE = 0.2
MOST_EXAMPLES = 6500  # nearly every one becomes a support vector, which the box must store
NEAREST_CLASS = {"shout": "speech", "glass": "other"}  # the paper has neither
SVM_LOOKS_S = [0.5]
GMM_WINDOWS_S = [0.4, 0.65]  # with the 100 ms before the onset: two windows that overlap by half


class Workshop:
    """What both recipes need: examples from either side of a split by group, and a bundle."""

    def __init__(self, clips: list[Clip], arguments: argparse.Namespace) -> None:
        self.count = min(arguments.examples, MOST_EXAMPLES)
        self.held_out = [clip for clip in clips if clip.is_held_out(HELD_OUT_SHARE)]
        self.taught = [clip for clip in clips if not clip.is_held_out(HELD_OUT_SHARE)]
        for side in (self.taught, self.held_out):
            if lacking := REQUIRED - {clip.label for clip in side}:
                raise EarshotError(f"too few recordings of {min(lacking)} to hold a fifth out")
        self._arguments = arguments
        self._measured = measured_rooms(arguments.rooms) if arguments.rooms else []
        rng = np.random.default_rng(arguments.seed)
        self._studio = Studio(self.taught, self._measured, 10 + self.count // 50, rng)

    def hear(self, clips: list[Clip], count: int, window_s: float) -> list[tuple[Sound, str]]:
        """Sounds as they stand at one look, each with its label."""
        stop = round(window_s * ANALYSIS_RATE_HZ)
        # More even than the network's diet: so small a cost never lets a rare class win.
        sources = [
            dataclasses.replace(source, weight=source.weight / SHARES[source.label] ** 0.5)
            for source in recorded_sources(clips)
        ]
        examples = self._studio.examples(sources)
        evident = (example for example in examples if example.evident_hops < 100 * window_s)
        return [(_until(e.sound, stop), e.label) for e in islice(evident, count)]

    def bundle(
        self, weights: bytes, frontend: Frontend, labels: list[Label], windows_s: list[float]
    ) -> Bundle:
        manifest = Manifest(
            name=self._arguments.output.stem,
            version=self._arguments.version,
            frontend=frontend,
            labels=labels,
            windows_s=windows_s,
            thresholds={},
            sources=describe_sources(self.taught + self.held_out),
        )
        sealed = seal(manifest, weights)
        plays = self.count // 10
        return _pruned(choose_operating_point(sealed, self.held_out, self._measured, plays))


def train_bank_hall(clips: list[Clip], arguments: argparse.Namespace) -> Bundle:
    workshop, frontend = Workshop(clips, arguments), Descriptors()

    def described(side: list[Clip], count: int) -> tuple[Samples, np.ndarray]:
        heard = workshop.hear(side, count, SVM_LOOKS_S[0])
        names = [NEAREST_CLASS.get(label, label) for _, label in heard]
        features = np.stack([frontend.features(sound) for sound, _ in heard])
        return features, np.array([LABELS.index(name) for name in names])

    machines = Machines(*described(workshop.taught, workshop.count))
    machines.calibrate(*described(workshop.held_out, workshop.count // 3))
    labels = [LABELS[index] for index in machines.classes]
    return workshop.bundle(machines.export(), frontend, labels, SVM_LOOKS_S)


def train_shot_gmm(clips: list[Clip], arguments: argparse.Namespace) -> Bundle:
    """Live, only events are judged, so the normal class is the other events and not the murmur."""
    workshop, frontend = Workshop(clips, arguments), ShotFrames()

    def windows(side: list[Clip], count: int, *, of_shots: bool) -> list[Samples]:
        """Shots are learnt from their first window. Other sounds must pass in any."""
        windows_s = GMM_WINDOWS_S[:1] if of_shots else GMM_WINDOWS_S
        side = [clip for clip in side if (clip.label == "gunshot") == of_shots]
        return [
            frontend.features(sound)
            for window_s in windows_s
            for sound, label in workshop.hear(side, count // len(windows_s), window_s)
            if (label == "gunshot") == of_shots
        ]

    guns = [clip for clip in workshop.taught if clip.label == "gunshot"]
    shots = []
    for weapon in sorted({weapon_of(clip) for clip in guns}):
        own = [clip for clip in guns if weapon_of(clip) == weapon]
        count = 10 + workshop.count // 5 * len(own) // len(guns)
        shots += [(weapon, frames) for frames in windows(own, count, of_shots=True)]
    normal = windows(workshop.taught, workshop.count // 2, of_shots=False)
    detector = fit_detector(normal, shots)

    sides = [windows(workshop.held_out, workshop.count // n, of_shots=n > 5) for n in (5, 25)]
    ratios = [[detector.log_ratio(frames)] for side in sides for frames in side]
    odds = LogisticRegression().fit(ratios, np.repeat([0, 1], [len(side) for side in sides]))
    weights = detector.export(odds.coef_.item(), odds.intercept_.item())
    return workshop.bundle(weights, frontend, ["gunshot", "other"], GMM_WINDOWS_S)


def fit_detector(normal: list[Samples], shots: list[tuple[str, Samples]]) -> ShotDetector:
    projection = Projection(np.vstack(normal + [frames for _, frames in shots]))

    def fitted(windows: Iterable[Samples]) -> Mixture:
        return fit_mixture(projection(np.vstack(list(windows))))

    subclasses = WeaponTree(shots).subclasses
    mixtures = [fitted(f for weapon, f in shots if weapon in merged) for merged in subclasses]
    return ShotDetector(projection, fitted(normal), mixtures)


def _until(sound: Sound, stop: int) -> Sound:
    pressure = sound.pressure[: sound.onset + stop].copy()
    return replace(sound, pressure=pressure, beam=pressure)


def _pruned(bundle: Bundle) -> Bundle:
    """Without the settings of labels that the model never gives."""
    manifest = bundle.manifest
    kept = {
        field: {k: v for k, v in getattr(manifest, field).items() if k in manifest.labels}
        for field in ("thresholds", "calibrated_thresholds", "source_level_evidence")
    }
    return Bundle(replace(manifest, **kept), bundle.weights)
