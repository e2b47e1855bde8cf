"""Gradient descent, from the labels or from other networks, with checkpoints."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from edge.detect.detector import HOP
from edge.durable import replacing
from edge.recognise.spectrogram import HOPS_PER_STEP
from edge.records import LABELS, LEAD
from tools.training.batches import Batch, Batches
from tools.training.network import Network
from tools.training.pool import HOPS

BATCH = {"cpu": 64, "cuda": 256}
CHECKPOINT_STEPS = 500
SOFTENING = 2.0  # of the teachers' logits, so that their doubts are taught too
# Hops from the onset to the end of each of the network's steps.
STEP_ENDS = torch.arange(HOPS_PER_STEP, HOPS + 1, HOPS_PER_STEP) - LEAD // HOP


class Course(NamedTuple):
    passes: float
    rate: float  # of learning, at its peak


def fit(
    network: Network,
    batches: Batches,
    course: Course,
    teachers: list[Network],
    path: Path,
    seed: int,
) -> Network:
    """With teachers it learns their mean answer, and so matches them all at the cost of one."""
    device, size = batches.device, BATCH[batches.device]
    steps, ends = round(course.passes * len(batches) / size), STEP_ENDS.to(device)
    network.to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, course.rate, steps + 1, pct_start=0.1)
    parts = [network, optimiser, schedule]
    if path.exists():
        for part, state in zip(parts, torch.load(path), strict=True):
            part.load_state_dict(state)

    # Early looks count for more: they are harder, and they set the delay.
    step_weights = (ends > 0) / (ends.clamp(min=16) / 16).sqrt()
    # bfloat16 is three times as fast where the CPU has it, and far slower where it is emulated.
    halved = device == "cuda" or torch.cpu._is_avx512_bf16_supported()
    progress = tqdm(desc=path.stem, total=steps, initial=schedule.last_epoch, mininterval=5)
    while (done := schedule.last_epoch) < steps:
        torch.manual_seed(seed + done + 1)  # a resumed run draws the same batches
        for _ in range(min(CHECKPOINT_STEPS, steps - done)):
            batch = batches.draw(size)
            with torch.autocast(device, torch.bfloat16, enabled=halved):
                losses = _taught(network, teachers, batch) if teachers else _told(network, batch)
            weights = step_weights * (batch.evident_hops[:, None] < ends)
            optimiser.zero_grad()
            ((losses * weights).sum() / weights.sum()).backward()
            optimiser.step()
            schedule.step()
            progress.update()
        with replacing(path) as file:
            torch.save([part.state_dict() for part in parts], file)
    return network.eval()


def _told(network: Network, batch: Batch) -> Tensor:
    """Telling a dog from a drill, the kinds, teaches features that `other` alone would not."""
    return sum(
        functional.cross_entropy(
            logits, truths[:, None].expand_as(logits[:, 0]), reduction="none", label_smoothing=0.002
        )
        for logits, truths in zip(
            _heads(network(batch.features)), (batch.labels, batch.kinds), strict=True
        )
    )


def _taught(network: Network, teachers: list[Network], batch: Batch) -> Tensor:
    """On blends of two examples, where the teachers cannot answer from memory."""
    share = torch.rand_like(batch.features[:, :1, :1, :1]) / 2
    features = batch.features.lerp(batch.features.roll(1, 0), share)
    with torch.no_grad():
        answers = sum(teacher(features).float() for teacher in teachers) / len(teachers)
    label, kind = (
        functional.cross_entropy(logits, wanted.softmax(1), reduction="none")
        for logits, wanted in zip(
            _heads(network(features) / SOFTENING), _heads(answers / SOFTENING), strict=True
        )
    )
    return SOFTENING**2 * label + kind


def _heads(logits: Tensor) -> tuple[Tensor, ...]:
    """Those of the labels and those of the kinds, each shaped (examples, classes, steps)."""
    return logits.float().transpose(1, 2).tensor_split([len(LABELS)], dim=1)
