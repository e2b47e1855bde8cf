"""What training plays, and how often: recorded clips, single shots, and modelled sounds."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator

from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from edge.records import THREATS, VOICES, Samples
from edge.simulate import sounds
from tools.training import modelled
from tools.training.acoustics import looped
from tools.training.augment import excerpt
from tools.training.corpus import MIXED_SUBCLASSES, OUTDOOR_SUBCLASSES, Clip

SHARES = {
    "gunshot": 0.14, "scream": 0.19, "shout": 0.045, "glass": 0.03, "speech": 0.06,
    "stamp": 0.035, "chair": 0.015, "beep": 0.015, "other": 0.46,
}  # fmt: skip
# Each model of a sound, with its label and its share of that label's examples.
MODELLED = [
    (sounds.gunshot, "gunshot", 0.1), (modelled.report, "gunshot", 0.2),
    (modelled.blast, "gunshot", 0.08), (sounds.scream, "scream", 0.07),
    (modelled.long_scream, "scream", 0.04),
    (sounds.speech, "speech", 0.04), (sounds.stamp, "stamp", 0.25), (sounds.beep, "beep", 0.3),
    (sounds.clatter, "other", 0.03), (sounds.clap, "other", 0.015), (sounds.siren, "other", 0.015),
    (sounds.static, "other", 0.015), (modelled.crunch, "other", 0.04),
    (modelled.slam, "other", 0.06), (modelled.rush, "other", 0.04),
    (modelled.sounder, "other", 0.04), (modelled.tune, "other", 0.025),
    (modelled.bark, "other", 0.025), (modelled.steps, "other", 0.025),
]  # fmt: skip
# These, and sharp bangs, are what is taken for a threat, so they are played twice as often.
VOICED_SUBCLASSES = {
    "adult_crying", "baby_cry", "bark", "cheer", "cough", "dog", "horn", "laughter", "singing",
    "siren", "sneeze", "squeak", "whistle", "yawn",
}  # fmt: skip
MURMURED = {"gasp", "grunt", "interjection", "moan", "sigh"}
TIMED_SHOTS_SHARE = 0.25  # of the recorded shots: they are many, but from few guns and ranges
FIRST_SHOT_GAP_S = 0.6
HARMLESS = "harmless"  # the label of a sound that is known only to be an everyday one
EXCERPT, EXCERPT_SHARE = 5 * RATE_HZ // 2, 0.07
DEBRIS = {"crash", "dishes", "door_slam", "impact", "metal_impact", "tools", "wood_impact"}


@dataclass(frozen=True)
class DrySound:
    samples: Samples
    label: str
    kind: str  # a finer class, which the network also learns
    weight: float

    @property
    def is_voiced(self) -> bool:
        kind = self.kind.removeprefix("modelled ")
        return self.label in VOICES | {HARMLESS} or kind in VOICED_SUBCLASSES | MURMURED


def recorded_sources(clips: list[Clip], shot_weight: float = 1) -> list[DrySound]:
    """Weighted so that no voice, collection or subclass with many clips dominates its label."""
    timed = _timed_shots(clips)
    clips = [
        c
        for c in clips
        if c.label in SHARES and c.subclass not in MIXED_SUBCLASSES and not c.shots_s
    ]
    groups = Counter((clip.label, clip.group) for clip in clips)
    kinds = Counter((clip.label, clip.subclass) for clip in clips)
    collections = Counter((clip.label, clip.dataset) for clip in clips)
    weights = [
        groups[clip.label, clip.group] ** -0.5
        * (max(kinds[clip.label, clip.subclass], 25) ** -0.4 if clip.label == "other" else 1)
        * (max(collections[clip.label, clip.dataset], 25) ** -0.3 if clip.label in THREATS else 1)
        * (0.4 if clip.subclass in OUTDOOR_SUBCLASSES else 1)
        * (2 if _is_confusable(clip) else 1)
        * (
            2 if clip.subclass.startswith(("door", "dog", "clap", "cough")) else 1
        )  # few, and common causes
        for clip in clips
    ]
    totals: Counter[str] = Counter()
    for clip, weight in zip(clips, weights, strict=True):
        totals[clip.label] += weight
    untimed_share = SHARES["gunshot"] - sum(shot.weight for shot in timed)
    shares = SHARES | {"gunshot": shot_weight * untimed_share}
    return timed + [
        DrySound(
            clip.samples,
            clip.label,
            kind_of(clip),
            shares[clip.label] * weight / totals[clip.label],
        )
        for clip, weight in zip(clips, weights, strict=True)
    ]


def modelled_sources(count: int, rng: Generator) -> list[DrySound]:
    return [
        DrySound(make(rng), label, f"modelled {make.__name__}", SHARES[label] * share / count)
        for make, label, share in MODELLED
        for _ in range(count)
    ]


def excerpts(recordings: list[Clip], count: int, rng: Generator) -> list[DrySound]:
    """Of long harmless recordings. Played in a room, each starts as abruptly as a machine does."""
    if not recordings:
        return []
    weights = np.array([len(clip.samples) ** 0.5 for clip in recordings])
    drawn = rng.choice(len(recordings), count, p=weights / weights.sum())
    cuts = [(looped(recordings[i].samples, EXCERPT, rng), kind_of(recordings[i])) for i in drawn]
    return [DrySound(cut, HARMLESS, kind, EXCERPT_SHARE / count) for cut, kind in cuts if cut.any()]


def crashes(clips: list[Clip], count: int, share: float, rng: Generator) -> list[DrySound]:
    """Few are recorded, so these are heaps of recorded blows: shelves fall, or cars collide."""
    blows = [clip.samples for clip in clips if clip.subclass in DEBRIS]
    made = []
    for _ in range(count if blows and share else 0):
        heap, lasts_s = np.zeros(EXCERPT, np.float32), sounds.spread(rng, 0.2, 1.2)
        for delay in [0, *rng.random(rng.integers(5, 30)) ** 1.5]:
            blow = excerpt(blows[rng.integers(len(blows))], RATE_HZ // 2, rng)
            blow = soxr.resample(blow, 1, sounds.spread(rng, 0.8, 2.2), "LQ")
            gain = sounds.spread(rng, 0.3, 1) * (1 - 0.6 * delay)
            heap[int(delay * lasts_s * RATE_HZ) :][: len(blow)] += gain * blow
        made.append(DrySound(heap, HARMLESS, "", share / count))
    return made


def kind_of(clip: Clip) -> str:
    return clip.subclass if clip.label in ("other", "background") else clip.label


def all_kinds(clips: list[Clip]) -> list[str]:
    made = {f"modelled {make.__name__}" for make, _, _ in MODELLED}
    return sorted(made | {kind_of(clip) for clip in clips})


def _timed_shots(clips: list[Clip]) -> list[DrySound]:
    """From long recordings of gunfire: the first shot of each string, with those that follow."""
    cuts = [
        clip.samples[max(round((shot_s - 0.05) * RATE_HZ), 0) :][: RATE_HZ * 3 // 2]
        for clip in clips
        for shot_s, gap_s in zip(clip.shots_s, np.diff(clip.shots_s, prepend=-np.inf), strict=True)
        if gap_s > FIRST_SHOT_GAP_S
    ]
    cuts = [cut for cut in cuts if cut.any()]
    share = SHARES["gunshot"] * TIMED_SHOTS_SHARE
    return [DrySound(cut, "gunshot", "gunshot", share / len(cuts)) for cut in cuts]


def _is_confusable(clip: Clip) -> bool:
    return clip.label == "other" and (clip.is_bang or clip.subclass in VOICED_SUBCLASSES)
