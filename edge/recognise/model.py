"""A bundle at work: features, the network in LiteRT, and the evidence of level."""

import hashlib
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from msgspec.structs import replace

from edge.errors import EarshotError
from edge.recognise.bundle import (
    DEFAULT,
    DEFAULT_THRESHOLD,
    SHIPPED_BEARINGS,
    Bundle,
    Curve,
    Manifest,
    read_bundle,
)
from edge.records import ANALYSIS_RATE_HZ, NOTABLE, THREATS, Label, Prediction, Samples, Sound

ANSWER_TOLERANCE = 0.2  # logits; each CPU's 8-bit kernels round in their own way
ADAPTED_GAIN = 0.1  # log-odds for an adapted threat, to make up for those that its units catch


class Network:
    """Weights in LiteRT, with one input and one output."""

    def __init__(self, weights: bytes) -> None:
        self._interpreter = Interpreter(model_content=weights, num_threads=1)
        self._input = self._interpreter.get_input_details()[0]["index"]
        self.stated_shape = self._interpreter.get_input_details()[0]["shape"][1:]
        self._output = self._interpreter.get_output_details()[0]["index"]
        self._batch = (1,) * bool(len(self.stated_shape))  # YAMNet takes bare samples
        self._shape: tuple[int, ...] = ()
        with _no_native_chatter():
            self._interpreter.allocate_tensors()

    def logits(self, features: Samples) -> Samples:
        if features.shape != self._shape:  # a longer window has more frames
            self._interpreter.resize_tensor_input(self._input, self._batch + features.shape)
            self._interpreter.allocate_tensors()
            self._shape = features.shape
        self._interpreter.set_tensor(self._input, features.reshape(self._batch + features.shape))
        self._interpreter.invoke()
        return self._interpreter.get_tensor(self._output).ravel()


class Model:
    """Classifies sounds. One thread at a time may use it."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.manifest = manifest = bundle.manifest
        self.name = f"{manifest.name} {manifest.version}"
        self.windows_s, self.bearings = manifest.windows_s, bundle.bearings
        self._network = Network(bundle.weights)

    def outputs(self, sound: Sound) -> Samples:
        """The logits and then any embedding, none of which depends on the level."""
        return self._network.logits(self.manifest.frontend.features(sound))

    def logits(self, sound: Sound) -> Samples:
        return adapted_logits(self.manifest, self.outputs(sound))

    def classify(self, sound: Sound) -> Prediction:
        return predict(self.manifest, self.logits(sound), sound)


def adapted_logits(manifest: Manifest, outputs: np.ndarray) -> Samples:
    """An adapted model's units lower a threat in sounds like its site's false alarms."""
    logits, embedding = outputs[: len(manifest.labels)].copy(), outputs[len(manifest.labels) :]
    for label, units in manifest.units.items():
        lowered = np.maximum(np.array(units) @ np.append(embedding, 1), 0).sum()
        logits[manifest.labels.index(label)] += ADAPTED_GAIN - lowered
    return logits


def predict(manifest: Manifest, logits: Samples, sound: Sound) -> Prediction:
    with_level = logits + level_evidence(manifest, sound)
    odds = np.exp(with_level - with_level.max())
    scores = dict(zip(manifest.labels, (odds / odds.sum()).tolist(), strict=True))
    label = max(scores, key=scores.__getitem__)
    doubted = None
    # Shouts and glass turn a camera, so a doubtful one takes the likeliest everyday name.
    if label in NOTABLE - THREATS:
        notable = sum(score for name, score in scores.items() if name in NOTABLE)
        if notable < (needed := threshold(manifest, label, sound)):
            doubted = label, needed
            label = max(scores, key=lambda name: (name not in NOTABLE, scores[name]))
    of_threats = {threat: threshold(manifest, threat, sound) for threat in THREATS & scores.keys()}
    own = of_threats.get(label) or threshold(manifest, label, sound)
    return Prediction(label, scores, own, of_threats, doubted)


@contextmanager
def _no_native_chatter() -> Iterator[None]:
    """LiteRT announces its delegate on standard error, and has no setting to stop that."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def level_evidence(manifest: Manifest, sound: Sound) -> np.ndarray:
    """The log-odds that the sound's level adds to each label."""
    if sound.source_db_spl is not None:
        curves, level_db = manifest.source_level_evidence, sound.source_db_spl
    elif sound.prominence_db is not None:
        curves, level_db = manifest.prominence_evidence, sound.prominence_db
    else:
        curves, level_db = manifest.clip_level_evidence, sound.level_dbfs
    return np.array([_read(curves.get(label), level_db) for label in manifest.labels])


def threshold(manifest: Manifest, label: Label, sound: Sound) -> float:
    usual = manifest.thresholds_for(calibrated=sound.source_db_spl is not None).get(
        label, DEFAULT_THRESHOLD
    )
    raised = usual * math.exp(threshold_offset(manifest, label, sound))
    return raised / (raised + 1 - usual)


def threshold_offset(manifest: Manifest, label: Label, sound: Sound) -> float:
    """The log-odds by which a label must pass its threshold, after so little of the sound."""
    return _read(manifest.threshold_offsets.get(label), heard_s(sound))


def heard_s(sound: Sound) -> float:
    return (len(sound.beam) - sound.onset) / ANALYSIS_RATE_HZ


def _read(curve: Curve | None, measure: float) -> float:
    if not curve:
        return 0.0
    return float(np.interp(measure, [x for x, _ in curve], [y for _, y in curve]))


def probe_sound() -> Sound:
    """A fixed burst of noise and tone. Every bundle records its own answer to it."""
    onset, time_s = 1600, np.arange(8000) / ANALYSIS_RATE_HZ
    noise = np.random.RandomState(0).standard_normal(onset + len(time_s))  # a frozen generator
    samples = 0.001 * noise
    samples[onset:] += (0.2 * noise[onset:] + 0.1 * np.sin(5000 * time_s)) * np.exp(-8 * time_s)
    pressure = samples.astype(np.float32)
    return Sound(pressure, pressure, onset, -19.0, -60.0, None)


def seal(manifest: Manifest, weights: bytes) -> Bundle:
    """A bundle with its checksum and known answer filled in."""
    answer = Model(Bundle(manifest, weights)).logits(probe_sound()).tolist()
    digest = hashlib.sha256(weights).hexdigest()
    return Bundle(replace(manifest, weights_sha256=digest, known_answer=answer), weights)


def load_model(name_or_path: str | Path = DEFAULT) -> Model:
    """Read a bundle, and check that it gives its known answer on this machine."""
    bundle = read_bundle(name_or_path)
    try:
        model = Model(bundle)
        answer = model.logits(probe_sound())
        _check_bearing_network(bundle.bearings)
    except (ValueError, RuntimeError, IndexError) as error:
        raise EarshotError(f"{name_or_path}: the model does not run ({error})") from error
    expected = bundle.manifest.known_answer
    fits = len(answer) == len(expected) == len(bundle.manifest.labels)
    if not (fits and np.allclose(answer, expected, atol=ANSWER_TOLERANCE)):
        raise EarshotError(f"{name_or_path}: the model fails its known-answer test")
    return model


def _check_bearing_network(weights: bytes | None) -> None:
    """It must take and give what the shipped one does, or it would fail at the first sound."""
    if weights is not None:
        shipped = Network(SHIPPED_BEARINGS.read_bytes())
        probe = np.ones(shipped.stated_shape, np.float32)
        answer = Network(weights).logits(probe)
        if answer.shape != shipped.logits(probe).shape or not np.isfinite(answer).all():
            raise ValueError("its bearing network does not fit this release")
