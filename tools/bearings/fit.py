"""Trains the bearing network on simulated scenes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from edge.capture.layouts import Layout
from edge.capture.ring import Ring
from edge.geometry import Vector, angle_between_deg
from edge.locate.arrivals import CELLS
from edge.locate.first_arrival import STEPS, FirstArrival, vote
from edge.locate.image_sources import ImageSources
from edge.locate.intensity import AGREEMENT, IntensityVectors, intensity_vectors, mode, residuals
from edge.locate.network import COLUMNS, BearingNetwork, one_hot_bins
from tools.bearings.examples import SOUNDS, draw_scene
from tools.bearings.export import to_litert
from tools.bearings.network import TorchBearingNetwork
from tools.training.corpus import Clip

BATCH = 32
CLOSE_DEG = 1.5  # the loss is the logarithm of this plus the error
HELD = 0.9  # the share that the radius should hold
FIRST_SIZES = {"hidden": 1.4, "features": 1, "own": 1, "parts": 1, "echoes": 0.1, "radius": 0.05}


class BearingExample(NamedTuple):
    vectors: IntensityVectors
    images: ImageSources
    toward: Vector


def draw_examples(clips: list[Clip], rooms: list, rng: Generator) -> Iterator[BearingExample]:
    by_label = {label: [clip for clip in clips if clip.label == label] for label in SOUNDS}
    unused = BearingNetwork()
    while True:
        if scene := draw_scene(by_label, rooms, rng):
            site, frames, onset, quiet_since, toward = scene
            layout, ring = Layout(site.sensor, frames.shape[1]), Ring(*frames.shape)
            method = FirstArrival(site, layout, site.sensor.rate_hz, unused)
            ring.write(frames)
            if found := method.finder.find(ring, layout.room_mix, onset, len(frames), quiet_since):
                yield BearingExample(intensity_vectors(found, method.array), method.images, toward)


def fit(examples: list[BearingExample], epochs: int, rng: Generator) -> TorchBearingNetwork:
    torch.set_num_threads(1)
    # The features are logarithms of like things, and it is their differences that matter.
    features = np.vstack([example.vectors.features[::8] for example in examples]).astype(float)
    variances, axes = np.linalg.eigh(np.cov(features.T))
    whitening = axes / np.sqrt(variances + 0.02) @ axes.T
    network = TorchBearingNetwork(_tensor(features.mean(axis=0)), _tensor(whitening))
    for name, values in network.named_parameters():
        size = FIRST_SIZES.get(name.removesuffix(".weight"), 0.4) / values.shape[-1] ** 0.5
        values.data = _tensor(rng.normal(0, size, values.shape))

    batches = len(examples) // BATCH
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.03)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.008, epochs * batches, pct_start=0.15)
    for _ in tqdm(range(epochs), "fitting", disable=None):
        for batch in rng.permutation(len(examples))[: batches * BATCH].reshape(batches, -1):
            optimiser.zero_grad()
            _loss(network, [examples[index] for index in batch]).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1, error_if_nonfinite=True)
            optimiser.step()
            rates.step()
    return network


def export(network: TorchBearingNetwork) -> bytes:
    return to_litert(network, CELLS, sum(COLUMNS))


def errors_and_radii_deg(weights: bytes, examples: list[BearingExample]) -> Vector:
    """As the box would find them."""
    network = BearingNetwork(weights)
    found = [(vote(vectors, images, network), toward) for vectors, images, toward in examples]
    return np.transpose([(angle_between_deg(e.direction, t), e.error_deg) for e, t in found if e])


def _loss(network: TorchBearingNetwork, batch: list[BearingExample]) -> Tensor:
    vectors, images, towards = zip(*batch, strict=True)
    bins = _tensor(list(map(one_hot_bins, vectors)))
    normals = _tensor([np.zeros(3) if each.normal is None else each.normal for each in images])
    flat = normals.any(1)

    def measurable(directions: Tensor) -> Tensor:
        return directions - (directions * normals).sum(1, keepdim=True) * normals

    def off_plane(directions: Tensor) -> Tensor:
        return (1.02 - directions.square().sum(1).clamp(max=1)).sqrt()

    truths, votes = measurable(_tensor(towards)), [each.votes for each in vectors]
    weights, state = network.weigh(_tensor([each.features for each in vectors]), bins)
    misses = (_tensor(votes) - truths[:, None]).square().sum(2)
    total = -(weights[..., 0] / (1 + AGREEMENT * misses)).sum(1).log() / 2
    centres = list(map(mode, votes, weights[..., 0].detach().numpy()))
    for _ in range(STEPS):
        guesses = list(map(ImageSources.guess, images, centres))
        axes, lengths, _, geometries = map(_tensor, zip(*guesses, strict=True))
        left = _tensor(list(map(residuals, vectors, guesses)))
        steps, radii_deg = network.refine(state, bins, left, geometries[:, None])
        moved = measurable(lengths[:, None] * axes[:, 0] + (steps @ axes)[:, 0])
        moved = torch.where(flat[:, None], moved, moved / moved.norm(dim=1, keepdim=True))
        squares = (moved - truths).square().sum(1) + 1e-8
        squares += 0.3 * flat * (off_plane(moved) - off_plane(truths)) ** 2
        total += (squares.sqrt().rad2deg() + CLOSE_DEG).log() / STEPS
        centres = list(moved.detach().double().numpy())
    errors_deg = list(map(angle_between_deg, map(ImageSources.direction, images, centres), towards))
    excess = (_tensor(errors_deg) + 0.2).log() - radii_deg.ravel().log()
    return (total + torch.maximum(HELD * excess, (HELD - 1) * excess) / 2).mean()


def _tensor(rows: object) -> Tensor:
    return torch.from_numpy(np.array(rows, np.float32))
