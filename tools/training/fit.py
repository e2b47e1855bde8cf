"""Gradient descent in rounds. Each renders new examples, mines them, learns and saves."""

import dataclasses
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from edge.durable import replacing
from edge.recognise.spectrogram import HOPS_PER_STEP
from edge.records import HOP, LABELS, LEAD, NOTABLE, THREATS
from tools.training.batches import Batch, bent_batch, plain_batch
from tools.training.muon import Muon
from tools.training.network import CausalNetwork
from tools.training.shards import HOPS, UNKNOWN_KIND, Renderer, Schedule

BATCH = 64
WEIGHT_DECAY = 0.1
WARM_UP_SHARE = 0.03
ROUND = 5000  # new examples
ROUNDS_KEPT = 12  # batches are drawn from this many of the latest
SHORT_HOPS = 60  # every other batch ends here: later windows cost as much, and teach less
# Hops from the onset to the end of each of the network's steps.
STEP_ENDS = torch.arange(HOPS_PER_STEP, HOPS + 1, HOPS_PER_STEP) - LEAD // HOP
_EVERYDAY = [index for index, label in enumerate(LABELS) if label not in NOTABLE]
_THREATS = [index for index, label in enumerate(LABELS) if label in THREATS]


def fit(
    network: CausalNetwork, renderer: Renderer, schedule: Schedule, seed: int, work: Path
) -> None:
    """A run that was stopped takes up after its last whole round, and ends as it would have."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    rounds = -(-schedule.examples // ROUND)
    size = schedule.examples // rounds
    steps, kept = round(schedule.passes * size / BATCH), round(schedule.overheard_share * size)
    optimisers = _optimisers(network.to(device), schedule.learning_rate)
    rates = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: _rate(step / (rounds * steps)))
        for each in optimisers
    ]
    parts, checkpoint = [network, *optimisers, *rates], work / "checkpoint.pt"
    work.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        for part, state in zip(parts, torch.load(checkpoint, device), strict=True):
            part.load_state_dict(state)
    done = rates[0].last_epoch // steps
    shards = [np.load(work / f"{number}.npy") for number in range(done)[-ROUNDS_KEPT:]]

    heard = round(kept * schedule.heard_per_kept)
    sounders = round(heard * schedule.sounder_share)
    counts = size - kept, heard - sounders, sounders
    renderer = dataclasses.replace(
        renderer, shot_weight=schedule.shot_weight, crash_share=schedule.crash_share
    )
    rendered = _rendered(renderer, counts, seed, range(done, rounds))
    for number, shard in enumerate(tqdm(rendered, "rounds", rounds, initial=done), done):
        rng = np.random.default_rng([seed, number, 1])
        torch.manual_seed(int(rng.integers(2**31)))
        shard = _mined(network, shard, kept, device)
        shards = [*shards, shard][-ROUNDS_KEPT:]
        network.train()
        for step in range(steps):
            network.zero_grad()
            batch = bent_batch(shards, BATCH, device, rng)
            _loss(network, batch, SHORT_HOPS if step % 2 else HOPS).backward()
            for part in (*optimisers, *rates):
                part.step()
        with replacing(work / f"{number}.npy") as file:
            np.save(file, shard)
        with replacing(checkpoint) as file:
            torch.save([part.state_dict() for part in parts], file)
        (work / f"{number - ROUNDS_KEPT}.npy").unlink(missing_ok=True)
    network.cpu().eval()


def _optimisers(network: CausalNetwork, rate: float) -> list[torch.optim.Optimizer]:
    """Muon learns far more than Adam does in a step, but is only for the hidden matrices."""
    hidden: list[Tensor] = []
    rest: list[Tensor] = []
    for name, weights in network.named_parameters():
        (hidden if weights.ndim == 2 and name != "head.weight" else rest).append(weights)
    return [
        Muon(hidden, rate, WEIGHT_DECAY),
        torch.optim.AdamW(rest, rate, weight_decay=WEIGHT_DECAY, fused=True),
    ]


def _rate(progress: float) -> float:
    """As a share of the peak: it rises briefly, and then falls to nothing."""
    return min(0.04 + progress / WARM_UP_SHARE, 1 - progress)


def _rendered(
    renderer: Renderer, counts: tuple[int, int, int], seed: int, numbers: range
) -> Iterator[np.ndarray]:
    """Given several threads, other processes render the next rounds meanwhile."""
    if not (workers := min(torch.get_num_threads() - 1, 4)):
        yield from (renderer.render(*counts, [seed, number]) for number in numbers)
        return
    with ProcessPoolExecutor(workers, initializer=_adopted.append, initargs=(renderer,)) as pool:
        jobs: list[Future[np.ndarray]] = []
        for number in numbers:
            jobs.append(pool.submit(_render, *counts, [seed, number]))
            if len(jobs) > workers:
                yield jobs.pop(0).result()
        yield from (job.result() for job in jobs)


_adopted: list[Renderer] = []  # in a worker, so that the clips are not sent again with each round


def _render(played: int, overheard: int, sounders: int, seed: list[int]) -> np.ndarray:
    return _adopted[0].render(played, overheard, sounders, seed)


@torch.no_grad()
def _mined(network: CausalNetwork, shard: np.ndarray, kept: int, device: str) -> np.ndarray:
    """Of the overheard onsets, keep those most like a threat, and half as many of the rest."""
    overheard, odds = np.flatnonzero(shard["overheard"]), [torch.zeros(0)]
    for first in range(0, len(overheard), BATCH):
        features = plain_batch(shard[overheard[first : first + BATCH]], device).features
        scores = _logits(network.eval(), features)[:, STEP_ENDS > 12, : len(LABELS)].softmax(2)
        odds.append(scores[..., _THREATS].amax((1, 2)).cpu())
    ranked, hard = overheard[torch.cat(odds).argsort(descending=True).numpy()], 2 * kept // 3
    return np.delete(shard, np.sort(ranked[hard:])[kept - hard :])


def _logits(network: CausalNetwork, features: Tensor) -> Tensor:
    # bfloat16 is three times as fast where the CPU has it, and far slower where it is emulated.
    halved = features.is_cuda or torch.cpu._is_avx512_bf16_supported()
    with torch.autocast(features.device.type, torch.bfloat16, enabled=halved):
        return network(features).float()


def _loss(network: CausalNetwork, batch: Batch, hops: int) -> Tensor:
    """Telling a dog from a drill, the kinds, teaches features that `other` alone would not."""
    logits = _logits(network, batch.features[:, :hops])
    labels, kinds = logits.transpose(1, 2).tensor_split([len(LABELS)], 1)
    scores = labels.log_softmax(1)
    with_harmless = torch.cat([scores, scores[:, _EVERYDAY].logsumexp(1, keepdim=True)], dim=1)
    targets, kind_targets = (
        t[:, None].expand_as(scores[:, 0]) for t in (batch.targets, batch.kinds)
    )
    losses = functional.nll_loss(with_harmless, targets, reduction="none") - 0.001 * scores.mean(1)
    losses += 0.5 * functional.cross_entropy(
        kinds, kind_targets, ignore_index=UNKNOWN_KIND, reduction="none"
    )
    # Early windows count for more: they are harder, and they set the delay.
    ends = STEP_ENDS[: scores.shape[2]].to(scores.device)
    weights = (batch.evident_hops[:, None] + HOPS_PER_STEP < ends) / ends.clamp(min=16).sqrt()
    return (losses * weights).sum() / weights.sum()
