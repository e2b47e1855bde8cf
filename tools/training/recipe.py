"""How the default model is made: render examples, fit networks, choose an operating point."""

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from scipy.optimize import minimize_scalar
from torch.nn import functional

from edge import __version__
from edge.errors import EarshotError
from edge.geometry import Vector
from edge.recognise.bundle import Bundle, Manifest
from edge.recognise.model import seal
from edge.records import LABELS, NOTABLE
from tools.training.batches import Batches
from tools.training.corpus import REQUIRED, Clip, describe_sources
from tools.training.fit import Course, fit
from tools.training.network import Network
from tools.training.operating_point import choose_operating_point
from tools.training.pool import FRONTEND, Pool
from tools.training.trials import everyday

WINDOWS_S = [0.18, 0.34, 0.5, 0.9]
# From the labels and from teachers. More passes over labels would learn the recordings by heart.
AFRESH = Course(4, 5e-3), Course(8, 5e-3)
ONWARD = Course(1.5, 1e-3), Course(2, 1e-3)
MOST_SPARED = 0.05  # a group with more of its label's clips than this is never held out
FEW_HELD_OUT = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    clips: list[Clip]
    measured: list[tuple[Vector, Vector]]
    examples: int
    teachers: int
    seed: int
    work: Path  # holds the examples and checkpoints; a rerun takes up where it stopped
    start: Bundle | None = None  # a model to teach further

    def bundle(self, name: str, version: int) -> Bundle:
        taught, held_out = self._parts()
        self._check(taught, held_out)
        network = self._fitted(taught).cpu()
        log.info("calibrating on %d recordings that were held out", len(held_out))
        manifest = Manifest(
            name=name,
            version=version,
            frontend=FRONTEND,
            labels=list(LABELS),
            windows_s=WINDOWS_S,
            thresholds={},
            sources=describe_sources(self.clips, self.start.manifest.sources if self.start else []),
        )
        sealed = seal(manifest, network.export(self._temperature(network, held_out)))
        return choose_operating_point(sealed, held_out, self.measured, self.examples // 16)

    def _parts(self) -> tuple[list[Clip], list[Clip]]:
        """Taught and held out. Thresholds need many everyday sounds; the others are scarce."""
        labels = Counter(clip.label for clip in self.clips)
        groups = Counter((clip.label, clip.group) for clip in self.clips)
        parts: tuple[list[Clip], list[Clip]] = [], []
        for clip in self.clips:
            spared = groups[clip.label, clip.group] <= max(MOST_SPARED * labels[clip.label], 1)
            parts[spared and clip.is_held_out(0.08 if clip.label in NOTABLE else 0.2)].append(clip)
        return parts

    def _check(self, taught: list[Clip], held_out: list[Clip]) -> None:
        """Before the fit, whatever would fail after it."""
        lacking = REQUIRED - {clip.label for clip in taught}
        if lacking or not (count := len(everyday(held_out))):
            label = min(lacking, default="other")
            raise EarshotError(f"too few recordings of {label} to hold some out; give 20 or more")
        start = self.start and self.start.manifest
        if start and (start.frontend != FRONTEND or start.adapted_to):
            raise EarshotError(f"--start-from: {start.name} is adapted to a site, or is no network")
        if count < FEW_HELD_OUT:
            log.warning("the thresholds will rest on only %d everyday recordings", count)

    @cached_property
    def _folder(self) -> Path:
        """A run resumes only from this release's work on the same recordings and settings."""
        clips = [
            (c.path.name, c.path.stat().st_size, c.label, c.subclass, c.group) for c in self.clips
        ]
        start = self.start and self.start.manifest.weights_sha256
        settings = [clips, len(self.measured), start, self.examples, self.seed, __version__]
        key = hashlib.sha256(repr(settings).encode()).hexdigest()
        return self.work / key[:12]

    def _fitted(self, taught: list[Clip]) -> Network:
        pool = Pool(self._folder / "taught", taught, self.measured, self.examples, self.seed)
        batches = Batches(*pool.render(), "cuda" if torch.cuda.is_available() else "cpu")
        told, distilled = ONWARD if self.start else AFRESH

        def fitted(name: str, number: int, course: Course, teachers: list[Network]) -> Network:
            torch.manual_seed(seed := self.seed + (number << 24))
            network = Network(len(LABELS) + batches.kinds).to(batches.device)
            if self.start:
                network.adopt(self.start.weights, batches.draw(256).features)
            path = self._folder / f"{name}-{number}.pt"
            return fit(network, batches, course, teachers, path, seed)

        networks = [fitted("network", number, told, []) for number in range(max(self.teachers, 1))]
        if len(networks) == 1:
            return networks[0]
        return fitted("pupil", self.teachers, distilled, networks)

    def _temperature(self, network: Network, held_out: list[Clip]) -> float:
        """The divisor of the logits that makes them honest about recordings never heard."""
        count = min(self.examples // 10, 4000)
        pool = Pool(self._folder / "held", held_out, self.measured, count, self.seed, False)
        batch = Batches(*pool.render(), "cpu").plain(torch.arange(count))
        with torch.no_grad():
            parts = [network(part)[:, -1, : len(LABELS)] for part in batch.features.split(64)]
        logits = torch.cat(parts)
        return minimize_scalar(
            lambda divisor: functional.cross_entropy(logits / divisor, batch.labels).item(),
            bounds=(0.5, 4),
        ).x
