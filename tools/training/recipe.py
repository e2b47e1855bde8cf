"""The recipe file, and what every kind of model is made from."""

import hashlib
import logging
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from edge.durable import sha256_of
from edge.errors import EarshotError
from edge.geometry import Vector
from edge.recognise.bundle import Bundle, Manifest, Provenance
from edge.recognise.model import Model, seal
from edge.records import NOTABLE
from tools.training.corpus import REQUIRED, Clip, describe_sources
from tools.training.operating_point import Budgets, choose_operating_point
from tools.training.programme import everyday
from tools.training.shards import Schedule

ROOT = Path(__file__).parents[2]
SHIPPED_RECIPE = ROOT / "models" / "recipe.toml"
MOST_HELD_OUT_SHARE = 0.05  # a group with more of its label's clips than this is never drawn
FEW_HELD_OUT = 100

log = logging.getLogger(__name__)


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    version: Annotated[int, Meta(ge=1)]
    seed: Annotated[int, Meta(ge=0)]
    networks: Annotated[int, Meta(ge=1, le=6)]  # more would not fit in a bundle
    windows_s: Annotated[list[Annotated[float, Meta(ge=0.08, le=0.9)]], Meta(min_length=1)]
    schedule: Schedule
    further: Schedule  # for weights that have been trained already
    budgets: Budgets


def read_recipe(path: Path) -> Recipe:
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Recipe)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise EarshotError(f"{path}: {error}") from error


@dataclass
class Training:
    """What every kind of model is made from."""

    name: str
    recipe: Recipe
    clips: list[Clip]
    measured: list[tuple[Vector, Vector]]

    def __post_init__(self) -> None:
        self.taught, self.held_out = _split(self.clips)
        lacking = REQUIRED - {clip.label for clip in self.taught}
        if lacking or not (count := len(everyday(self.held_out))):
            label = min(lacking, default="other")
            raise EarshotError(f"too few recordings of {label} to hold some out; give 20 or more")
        if count < FEW_HELD_OUT:
            log.warning("the thresholds will rest on only %d everyday recordings", count)

    def manifest(self, **fields: Any) -> Manifest:
        recipe = self.recipe
        provenance = Provenance(
            msgspec.to_builtins(recipe), recipe.seed, _commit(), self.data_sha256
        )
        sources = describe_sources(self.clips, fields.pop("sources", []))
        return Manifest(
            name=self.name,
            version=recipe.version,
            thresholds={},
            sources=sources,
            provenance=provenance,
            **fields,
        )

    def finished(self, manifest: Manifest, weights: bytes, most_plays: int = 10**9) -> Bundle:
        log.info("choosing thresholds on %d recordings that were held out", len(self.held_out))
        budgets = replace(self.recipe.budgets, plays=min(self.recipe.budgets.plays, most_plays))
        model = Model(seal(manifest, weights))
        manifest = choose_operating_point(model, self.held_out, self.measured, budgets)
        return replace(model.bundle, manifest=manifest)

    @cached_property
    def data_sha256(self) -> str:
        """Of every recording's bytes and labels, wherever the corpus lies."""
        described = [
            (sha256_of(c.path), c.label, c.subclass, c.group, c.dataset, c.held_out, c.shots_s)
            for c in self.clips
        ]
        digest = hashlib.sha256(repr(described).encode())
        for response, _ in self.measured:
            digest.update(response.tobytes())
        return digest.hexdigest()


def _split(clips: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Taught and held out. Thresholds need many everyday sounds; the others are scarce."""
    labels = Counter(clip.label for clip in clips)
    groups = Counter((clip.label, clip.group) for clip in clips)
    parts: tuple[list[Clip], list[Clip]] = [], []
    for clip in clips:
        is_small = groups[clip.label, clip.group] <= max(
            MOST_HELD_OUT_SHARE * labels[clip.label], 1
        )
        drawn = is_small and clip.is_held_out(0.12 if clip.label in NOTABLE else 0.2)
        parts[drawn if clip.held_out is None else clip.held_out].append(clip)
    return parts


def _commit() -> str | None:
    """Of the clone that is training, with `-dirty` if it has changes."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return (
            subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip() or None
        )
    except FileNotFoundError:
        return None
