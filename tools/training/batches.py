"""Batches of rendered examples, each bent a little so that no recording is learnt by heart."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edge.detect.detector import HOP
from edge.records import LEAD
from tools.training.pool import HOPS, LOWEST, STEPS_PER_DECADE, TAGS

STRETCH_OCTAVES = 0.45
# A bang is the same bang some bands higher or lower, but a laugh moved as far is a scream.
SHIFT_BANDS, VOICED_SHIFT_BANDS = 6, 3


class Batch(NamedTuple):
    features: Tensor  # (examples, hops, bands, planes)
    labels: Tensor
    kinds: Tensor
    evident_hops: Tensor


class Batches:
    def __init__(self, features: np.ndarray, tags: np.ndarray, device: str) -> None:
        self.device, self.kinds = device, 1 + int(tags["kind"].max())
        self._features = torch.from_numpy(features).to(device)
        self._tags = {name: torch.from_numpy(tags[name].copy()).to(device) for name, _ in TAGS}

    def __len__(self) -> int:
        return len(self._features)

    def plain(self, rows: Tensor) -> Batch:
        features = self._features[rows] / STEPS_PER_DECADE + LOWEST
        return Batch(features, *(self._tags[n][rows] for n in ("label", "kind", "evident_hops")))

    def draw(self, size: int) -> Batch:
        """Stretched in time and shifted in frequency; half have a run of bands flattened."""
        rows = torch.randint(len(self), (size,), device=self.device)
        batch, bands = self.plain(rows), self._features.shape[2]
        speed, up, down, first, width, masked = torch.rand(6, size, 1, device=self.device)
        hop, band = (torch.arange(count, device=self.device) for count in (HOPS, bands))

        hops = (hop - LEAD // HOP) * 2 ** (STRETCH_OCTAVES * (2 * speed - 1)) + LEAD // HOP
        reach = torch.where(self._tags["voiced"][rows, None], VOICED_SHIFT_BANDS, SHIFT_BANDS)
        features = batch.features[
            torch.arange(size, device=self.device)[:, None, None],
            hops.clamp(0, HOPS - 1).round().long()[:, :, None],
            (band + reach * (up - down)).clamp(0, bands - 1).round().long()[:, None, :],
        ]
        offset = band - first * bands
        run = ((offset >= 0) & (offset < 2 + 10 * width) & (masked < 0.5))[:, None, :, None]
        mean = (features * run).sum(2, keepdim=True) / run.sum(2, keepdim=True).clamp(min=1)
        return batch._replace(features=torch.where(run, mean, features))
