"""One round's examples, rendered into an array."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from edge.geometry import Vector
from edge.recognise.spectrogram import PLANES, Spectrogram
from edge.records import LABELS
from tools.training.corpus import Clip
from tools.training.examples import Studio
from tools.training.sources import (
    HARMLESS,
    DrySound,
    all_kinds,
    crashes,
    excerpts,
    modelled_sources,
    recorded_sources,
)

FRONTEND = Spectrogram()
HOPS = 100
LOWEST, STEPS_PER_DECADE = -6.2, 30.0  # a byte holds a feature to a third of a decibel
TARGETS = (*LABELS, HARMLESS)
UNKNOWN_KIND = -1
ROW = np.dtype(
    [
        ("features", "u1", (HOPS, FRONTEND.bands, PLANES)),
        ("target", "i2"),
        ("kind", "i2"),
        ("evident_hops", "i2"),
        ("voiced", "?"),
        ("overheard", "?"),  # in a long harmless sound
    ]
)
GUNFIRE_SHARE = 0.035  # as many as this of the played examples come from long recordings of shots


class Schedule(Struct, frozen=True, forbid_unknown_fields=True):
    examples: Annotated[int, Meta(ge=100)]
    passes: Annotated[float, Meta(ge=1)]  # how often each network sees each example
    learning_rate: Annotated[float, Meta(gt=0)]  # at its peak
    overheard_share: Annotated[float, Meta(ge=0, le=0.9)]
    heard_per_kept: Annotated[float, Meta(ge=1)]
    sounder_share: Annotated[float, Meta(ge=0, le=1)] = 0  # of the onsets that are scored
    shot_weight: Annotated[float, Meta(gt=0)] = 1  # how much more often recorded shots are played
    crash_share: Annotated[float, Meta(ge=0, le=1)] = 0  # of the sounds that are played


@dataclass(frozen=True)
class Renderer:
    clips: list[Clip]
    measured: list[tuple[Vector, Vector]]
    modelled: bool = True
    shot_weight: float = 1
    crash_share: float = 0

    @cached_property
    def kinds(self) -> list[str]:
        return all_kinds(self.clips)

    @cached_property
    def recorded(self) -> list[DrySound]:
        return recorded_sources(self.clips, self.shot_weight)

    def render(self, played: int, overheard: int, sounders: int, seed: list[int]) -> np.ndarray:
        rng = np.random.default_rng(seed)
        sources = self.recorded + modelled_sources(self.modelled * (1 + played // 250), rng)
        studio = Studio(self.clips, self.measured, 6 + played // 80, rng)
        gunfire = [clip for clip in self.clips if clip.shots_s]
        harmless = [clip for clip in self.clips if clip.label == "background"]
        sources += excerpts(harmless, 1 + played // 12, rng)
        sources += crashes(self.clips, 1 + played // 40, self.crash_share, rng)
        parts = [
            islice(studio.played(sources), played),
            islice(studio.overheard(gunfire), round(GUNFIRE_SHARE * played)),
            chain(
                islice(studio.overheard(harmless), overheard), islice(studio.sounders(), sounders)
            ),
        ]
        rows = []
        for part in parts:
            for example in part:
                steps = (FRONTEND.features(example.sound) - LOWEST) * STEPS_PER_DECADE + 0.5
                kind = self.kinds.index(example.kind) if example.kind else UNKNOWN_KIND
                tags = TARGETS.index(example.label), kind, example.evident_hops, example.voiced
                rows.append((steps.clip(0, 255).astype(np.uint8), *tags, part is parts[-1]))
        return np.array(rows, ROW)
