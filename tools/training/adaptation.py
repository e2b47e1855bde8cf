"""Adds units to a network that know a site's harmless sounds, and lower their threat.

The rest of the network is kept as it is, so this needs only the bundle and no PyTorch.
"""

import heapq
from dataclasses import dataclass, field
from itertools import groupby, islice

import numpy as np
from msgspec.structs import replace
from scipy.cluster.vq import kmeans, vq
from scipy.special import logit, softmax

from edge.analysis import hear
from edge.capture.files import Recording
from edge.errors import EarshotError
from edge.geometry import Vector
from edge.journal.adaptation import Excerpt
from edge.recognise.bundle import Bundle
from edge.recognise.model import Model, level_evidence, seal, threshold
from edge.recognise.spectrogram import Spectrogram
from edge.records import ANALYSIS_RATE_HZ, THREATS, Prediction, Sound
from edge.site import Site
from tools.training.corpus import Clip
from tools.training.ending import Ending
from tools.training.examples import Example, Source, Studio, modelled_sources, recorded_sources

SUSPECT_MARGIN = 3.0  # log-odds short of an alarm
MOST_SUSPECTS = 400
UNITS = 12  # for each threat
CLEARANCE = 1.5  # log-odds under the threshold, to which the harmless are lowered
TOUCHED_SHARE = 0.01  # of threats, for which a unit fires at all
REACHED_SHARE = 0.7  # of the harmless sounds that it fires for, which it lowers far enough
SHRINKAGE = 0.05
THREAT_GAIN = 0.1  # log-odds given to every sound, for the threats that units catch by mistake


@dataclass(order=True)
class Suspect:
    margin: float  # log-odds past the nearest alarm threshold
    sound: Sound = field(compare=False)


class _Collector:
    """Keeps the harmless sounds that come nearest to alarming. It is never sure, so it looks on."""

    def __init__(self, model: Model) -> None:
        self.name, self.windows_s, self._model = model.name, model.windows_s, model
        self.heard: list[Suspect] = []

    def classify(self, sound: Sound) -> Prediction:
        prediction, manifest = self._model.classify(sound), self._model.manifest
        margin = max(
            logit(prediction.scores[t]) - logit(threshold(manifest, t, sound)) for t in THREATS
        )
        if margin > -SUSPECT_MARGIN:
            kept = replace(sound, pressure=sound.pressure.copy(), beam=sound.beam.copy())
            self.heard.append(Suspect(margin, kept))
        return Prediction(prediction.label, prediction.scores, 2.0)


def suspects_in(excerpts: list[Excerpt], site: Site, model: Model) -> list[Suspect]:
    if not isinstance(model.manifest.frontend, Spectrogram):
        raise EarshotError(f"{model.name} is not a network, so it cannot be adapted")
    suspects: list[Suspect] = []
    for path, of_file in groupby(sorted(excerpts, key=lambda e: e.path), lambda e: e.path):
        collector, spans = _Collector(model), list(of_file)
        with Recording(path) as recording:
            for step in hear(recording, site, collector):
                now_s = step.pipeline.elapsed_s
                # A step lasts a second, and its looks reach back as far again.
                inside = (e.start_s <= max(now_s - 2, 0) and now_s <= e.end_s for e in spans)
                if collector.heard and any(inside):
                    suspects = heapq.nlargest(MOST_SUSPECTS, suspects + collector.heard)
                collector.heard = []
    return suspects


def adapt(
    parent: Model, suspects: list[Suspect], clips: list[Clip], site: str, count: int
) -> Bundle:
    manifest, rng = parent.manifest, np.random.default_rng(0)
    ending = Ending(parent.bundle)

    def cut(example: Example) -> Sound:
        sound = example.sound
        stop = sound.onset + round(rng.choice(manifest.windows_s) * ANALYSIS_RATE_HZ)
        return replace(sound, pressure=sound.pressure[:stop], beam=sound.beam[:stop])

    # The suspects again from other places and a little changed, as they will be heard next time.
    studio = Studio(clips, [], 100, rng)
    sources = [Source(s.sound.beam[s.sound.onset :], "other", "", 1.0) for s in suspects]
    replays = list(islice(studio.examples(sources), count // 6))
    repeats = max(len(replays) // len(suspects), 1)
    originals = [s.sound for s in suspects] * repeats + [suspects[e.source].sound for e in replays]
    harmless = np.vstack(
        [ending.inputs([s.sound for s in suspects])] * repeats + [ending.inputs(map(cut, replays))]
    )
    logits = ending.logits(harmless) + [level_evidence(manifest, sound) for sound in originals]
    scores = softmax(logits, axis=1).clip(1e-9, 1 - 1e-9)

    for label in sorted(THREATS):
        column = manifest.labels.index(label)
        excess = logit(scores[:, column]) - logit(
            [threshold(manifest, label, s) for s in originals]
        )
        if (near := excess > -CLEARANCE).sum() < repeats:
            continue
        # Modelled threats stand for those that the corpus lacks.
        sources = recorded_sources(clips) + modelled_sources(100, clips, rng)
        examples = studio.examples([source for source in sources if source.label == label])
        threats = ending.inputs(cut(e) for e in islice(examples, count // 3) if e.label == label)
        ending.subtract(column, _units(harmless[near], excess[near], threats), THREAT_GAIN)
    return seal(replace(manifest, version=manifest.version + 1, adapted_to=site), ending.packed())


def _units(harmless: Vector, excess: Vector, threats: Vector) -> Vector:
    """For each cluster of the harmless, a row of weights and a bias: Fisher's discriminant against
    the threats, which is silent for nearly all of those."""
    among_threats, units = np.cov(threats.T), []
    floor = SHRINKAGE * np.diag(among_threats.diagonal() + among_threats.diagonal().mean())
    clusters = vq(harmless, kmeans(harmless, min(UNITS, len(harmless)), iter=3, seed=0)[0])[0]
    for members in (clusters == number for number in np.unique(clusters)):
        spread = among_threats + np.cov(harmless[members].T, bias=True) / 2 + floor
        weights = np.linalg.solve(spread, harmless[members].mean(axis=0) - threats.mean(axis=0))
        bias = -np.quantile(threats @ weights, 1 - TOUCHED_SHARE)
        fired = harmless[members] @ weights + bias
        if (fired > 0).any():
            needed = (excess[members] + CLEARANCE)[fired > 0] / fired[fired > 0]
            units.append(np.append(weights, bias) * np.quantile(needed, REACHED_SHARE))
    return np.reshape(units, (-1, harmless.shape[1] + 1))
