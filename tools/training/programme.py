"""Which recordings are played to a model, and how often each."""

from collections import Counter

import numpy as np
from numpy.random import Generator

from edge.records import LABELS, NOTABLE, THREATS
from tools.training.corpus import MIXED_SUBCLASSES, OUTDOOR_SUBCLASSES, Clip
from tools.training.scenes import in_turn

EVERYDAY = frozenset(LABELS) - NOTABLE
BANG_SHARE = 0.3  # of the everyday sounds


def everyday(clips: list[Clip]) -> list[Clip]:
    unscored = MIXED_SUBCLASSES | OUTDOOR_SUBCLASSES
    return [clip for clip in clips if clip.label in EVERYDAY and clip.subclass not in unscored]


def programme(clips: list[Clip], count: int, rng: Generator) -> list[Clip]:
    """About `count` short sounds in random order, three quarters of them everyday ones."""
    sounds = _everyday_sounds(clips, 3 * count // 4)
    for label in sorted(NOTABLE):
        of_label = [clip for clip in clips if clip.label == label and not clip.shots_s]
        sounds += in_turn(of_label, count // (10 if label in THREATS else 40), rng)
    return [sounds[index] for index in rng.permutation(len(sounds))]


def _everyday_sounds(clips: list[Clip], count: int) -> list[Clip]:
    """Drawn so that no kind of sound dominates because many recordings of it were to be had."""
    if not (clips := everyday(clips)):
        return []
    kinds = Counter((clip.label, clip.subclass) for clip in clips)
    weights = np.array([max(kinds[clip.label, clip.subclass], 8) ** -0.7 for clip in clips])
    bangs = np.array([clip.is_bang for clip in clips])
    for members, share in [(bangs, BANG_SHARE), (~bangs, 1 - BANG_SHARE)]:
        weights[members] *= share / weights[members].sum().clip(1e-9)
    # Even steps through the weights give each clip its due, without the noise of a lottery.
    drawn = np.searchsorted(weights.cumsum() / weights.sum(), (np.arange(count) + 0.5) / count)
    return [clips[index] for index in drawn]
