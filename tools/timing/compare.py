"""Earshot's CPU time beside the peer's, on the same recordings."""

import io
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

from edge.analysis import events_in
from edge.capture.files import Recording
from edge.errors import EarshotError
from edge.formats import write_json
from edge.recognise.model import Model
from edge.recognise.verifier import Verifier
from edge.site import load_site
from tools.timing.peer import RATE_HZ, Peer, only_read
from tools.timing.stages import costs_by_module_s

ROUNDS = 5


def compare(name: str, costs_s: np.ndarray) -> None:
    """Each row is a round: a second of audio's cost to Earshot, the peer and the bare reader."""
    net_ms = 1000 * (costs_s[:, :2] - costs_s[:, 2:])
    (ours, peer), ratios = net_ms.mean(axis=0), net_ms[:, 0] / net_ms[:, 1]
    print(
        f"{name}: {ours:.2f} ms/s against the peer's {peer:.2f}, both over a floor of"
        f" {1000 * costs_s[:, 2].mean():.2f}: {ours / peer:.2f} × the peer"
        f" (by round: {', '.join(f'{ratio:.2f}' for ratio in ratios)})",
        flush=True,
    )


def compare_on(name: str, paths: list[Path], model: Model, verifier: Verifier, peer: Peer) -> None:
    """The three take turns at each file in this process, so that start-up blurs none of them."""

    def analyze(path: Path) -> None:
        events = events_in(path, load_site(path.with_suffix(".toml")), model, verifier)
        write_json(((event, {}) for event in events), io.StringIO())

    def cost_s(work: Callable[[Path], None], path: Path) -> float:
        began_s = time.process_time()
        work(path)
        return time.process_time() - began_s

    def reading(hear: Callable[..., None]) -> Callable[[Path], None]:
        def work(path: Path) -> None:
            with Recording(path) as recording:
                hear(recording.blocks())

        return work

    works = analyze, reading(peer.hear), reading(only_read)
    seconds = sum(soundfile.info(path).duration for path in paths)
    analyze(paths[0])  # loads the kernels
    costs_s = np.zeros((ROUNDS, len(works)))
    for path in paths:
        reading(only_read)(path)  # or whoever came first would pay for the disk
        costs_s += [[cost_s(work, path) for work in works] for _ in range(ROUNDS)]
    compare(name, costs_s / seconds)
    for module, spent_s in costs_by_module_s(lambda: list(map(analyze, paths))).most_common(12):
        print(f"  {1000 * spent_s / seconds:6.3f} ms/s  {module}")


def scenes_in(folder: Path) -> list[Path]:
    paths = [path for path in sorted(folder.glob("*.wav")) if path.with_suffix(".toml").exists()]
    if {soundfile.info(path).samplerate for path in paths} != {RATE_HZ}:
        raise EarshotError(f"{folder}: it must hold WAV files at 48 kHz, each with its site file")
    return paths
